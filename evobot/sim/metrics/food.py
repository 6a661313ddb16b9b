"""Food measures. A food item is consumed when the robot's centre comes within its radius."""

from dataclasses import dataclass

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.metrics.sweeps import has_passed_within
from evobot.sim.program import Component
from evobot.world.arena import Arena


@dataclass(frozen=True)
class FoodData(NativeStruct):
    """The termination setting of the food component."""

    ends_episode: bool  # when no food remains


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component that consumes and counts food."""
    data = FoodData("food" in world.episode.end_on)
    return Component(
        data, step=_consume_food, begin=_reset_food, measure=_write_measures, measures=("eaten", "food_left")
    )


def _reset_food(scene: ArenaScene, state: ArenaState, data: FoodData, lane: int) -> None:
    for index in range(scene.food.shape[1]):
        state.eaten[state.slots[lane], index] = 0


def _consume_food(scene: ArenaScene, state: ArenaState, data: FoodData) -> None:
    """Consume the food that each robot reached. Ties within a step are broken by robot declaration order."""
    for lane in range(len(state.episodes)):
        if not state.episodes[lane].running:
            continue
        food_items = scene.food[state.episodes[lane].start]
        slot = state.slots[lane]
        row = state.rows[lane, 0]
        for index in range(len(food_items)):
            is_present = not (state.eaten[slot, index] or state.absent[slot, scene.entities.first_food + index])
            if is_present and has_passed_within(
                state, row, food_items[index].x, food_items[index].y, food_items[index].radius
            ):
                state.eaten[slot, index] = 1 + state.bodies[lane].index
                state.measures[lane].eaten += 1
                if data.ends_episode and not _count_remaining_food(state, lane):
                    state.episodes[lane].ended = 1


def _write_measures(scene: ArenaScene, state: ArenaState, data: FoodData, lane: int) -> None:
    state.measures[lane].food_left = _count_remaining_food(state, lane)


@inlined
def _count_remaining_food(state: ArenaState, lane: int) -> int:
    count = 0
    for consumer_id in state.eaten[state.slots[lane]]:
        count += consumer_id == 0
    return count

"""The `at_fault` measure: whether the robot was moving towards the first pedestrian or mover that it touched."""

import math
from dataclasses import dataclass

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import find_entity_indices
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.program import Component
from evobot.sim.queries.nearest import compute_entity_offset
from evobot.world.arena import Arena

_MIN_SPEED_FRACTION = 0.05  # of `max_speed`


@dataclass(frozen=True)
class BlameData(NativeStruct):
    """The entities that move by themselves, and whether each lane has touched one."""

    min_speed: float
    entities: np.ndarray
    has_touched: np.ndarray  # (lanes,)


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component for `at_fault`. It must run after the `personal_space` component."""
    entities = find_entity_indices(world, None, "mover", "pedestrian")
    data = BlameData(_MIN_SPEED_FRACTION * world.robot.max_speed, entities, allocate_aligned(lane_count, np.uint8))
    return Component(data, step=_judge_first_contact, begin=_reset_contact, measures=("at_fault",))


def _reset_contact(scene: ArenaScene, state: ArenaState, data: BlameData, lane: int) -> None:
    data.has_touched[lane] = 0


def _judge_first_contact(scene: ArenaScene, state: ArenaState, data: BlameData) -> None:
    for lane in range(len(state.episodes)):
        robot = state.robots[lane]
        if data.has_touched[lane] or not (state.episodes[lane].running and robot.touched_mover):
            continue
        data.has_touched[lane] = 1
        body = state.bodies[lane]
        # The commanded velocity, as the contact itself may have stopped the robot.
        vx = robot.commanded_speed * body.cos - robot.commanded_lateral * body.sin
        vy = robot.commanded_speed * body.sin + robot.commanded_lateral * body.cos
        for entity in data.entities:
            dx, dy = (
                compute_entity_offset(scene, state, lane, entity) if state.touched[lane, entity] else (math.inf, 0.0)
            )
            if dx < math.inf and vx * dx + vy * dy > data.min_speed * length(dx, dy):
                state.measures[lane].at_fault = 1

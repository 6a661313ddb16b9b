"""Collision, clearance and stall measures, and the terminations that they trigger."""

import math
from dataclasses import dataclass

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.arrays import load_vector, store_vector
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import GROUP_SIZE, LaneTable, get_lane_group, make_lane_table
from evobot.sim.jit.native_struct import NativeStruct, Row, make_float_fields
from evobot.sim.jit.vector import Vector, broadcast, minimum, reduce_minimum, where
from evobot.sim.program import Component
from evobot.world.arena import Arena

_TOUCH_MEASURES = ("touched_wall", "touched_object", "touched_mover", "touched_robot")
_MEASURES = ("touched", "touching", "clearance", "stalled", *_TOUCH_MEASURES)
_MIN_COMMAND_FRACTION = 0.01  # of `max_speed`, at the faster wheel
_STALL_SPEED_FRACTION = 0.1  # of the commanded speed


@dataclass(frozen=True)
class ContactData(NativeStruct):
    """Stall thresholds, termination flags and per-lane stall counters."""

    blocked: LaneTable  # consecutive steps in which each robot was below the stall speed
    stall_steps: float  # the number of such steps that counts as a stall
    half_axle: float
    min_commanded_speed: float  # cm/s; a robot commanded at or below this speed is not blocked
    end_on_stall: float
    end_on_touch: float


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component that detects contacts and stalls."""
    data = ContactData(
        make_lane_table(make_float_fields("steps"), lane_count),
        stall_steps=world.count_steps(world.episode.stall_seconds),
        half_axle=world.robot.axle / 2,
        min_commanded_speed=_MIN_COMMAND_FRACTION * world.robot.max_speed,
        end_on_stall="stall" in world.episode.end_on,
        end_on_touch="touch" in world.episode.end_on,
    )
    return Component(
        data, step=_update_terminations, begin=_reset_contacts, measure=_write_measures, measures=_MEASURES
    )


def _reset_contacts(scene: ArenaScene, state: ArenaState, data: ContactData, lane: int) -> None:
    data.blocked[lane].steps = 0
    store_vector(state.clearances, lane, 0, broadcast(math.inf))


def _update_terminations(scene: ArenaScene, state: ArenaState, data: ContactData) -> None:
    for first_lane in range(0, len(state.episodes), GROUP_SIZE):
        episodes = get_lane_group(state.episodes, first_lane)
        robots = get_lane_group(state.robots, first_lane)
        blocked = get_lane_group(data.blocked, first_lane)
        commanded_speed = (
            abs(robots.commanded_speed) + abs(robots.commanded_lateral) + abs(robots.commanded_turn) * data.half_axle
        )
        is_stationary = robots.moved + robots.turned * data.half_axle < commanded_speed * (
            _STALL_SPEED_FRACTION * scene.dt
        )
        blocked.steps = where(
            is_stationary & (commanded_speed > data.min_commanded_speed),
            blocked.steps + 1,
            blocked.steps * (1 - episodes.running),
        )
        episodes.finished = where(blocked.steps >= data.stall_steps, data.end_on_stall, 0.0)
        episodes.ended = minimum(episodes.ended + _count_touched_kinds(robots) * data.end_on_touch, 1.0)


@inlined
def _count_touched_kinds(robot: Row) -> Vector:
    """Return the number of entity kinds that `robot` has touched. `robot` is one row or a lane group."""
    return robot.touched_wall + robot.touched_object + robot.touched_mover + robot.touched_robot


def _write_measures(scene: ArenaScene, state: ArenaState, data: ContactData, lane: int) -> None:
    measures = state.measures[lane]
    robot = state.robots[lane]
    measures.touched_wall = robot.touched_wall
    measures.touched_object = robot.touched_object
    measures.touched_mover = robot.touched_mover
    measures.touched_robot = robot.touched_robot
    measures.touched = _count_touched_kinds(robot) > 0
    measures.touching = measures.touched and robot.touching_wall + robot.touching_body + robot.touching_pedestrian > 0
    measures.stalled = data.blocked[lane].steps >= data.stall_steps
    clearance = reduce_minimum(load_vector(state.clearances, lane, 0))
    measures.clearance = clearance if clearance < math.inf else 0.0

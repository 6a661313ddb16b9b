"""Bearing sensors: the direction and distance to the goal, or to the nearest of a set of entities."""

import math
from dataclasses import dataclass

import numpy as np

from evobot.config.sensors import Bearing
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import find_entity_indices
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import minimum
from evobot.sim.metrics.distances import is_carrying_any
from evobot.sim.program import Component
from evobot.sim.queries.nearest import find_nearest_entity
from evobot.sim.sensors.frames import compute_local_direction
from evobot.sim.sensors.localization import apply_pose_error
from evobot.world.arena import Arena
from evobot.world.names import KINDS


@dataclass(frozen=True)
class BearingSensorData(NativeStruct):
    """The settings of a bearing sensor."""

    first_input: int
    range: float  # the distance that reads 1
    targets: np.ndarray  # entity indices
    absent_reading: float  # the distance reading while no target is present


def build_component(world: Arena, sensor: Bearing, first_input: int, lane_count: int) -> Component:
    """Return the component for a goal, object, food or bearing sensor."""
    targets = find_entity_indices(world, sensor.of, *(KINDS if sensor.type == "bearing" else [sensor.type]))
    is_unconditional_goal = sensor.type == "goal" and world.goal and world.goal.when is None  # selects the fast path
    absent_reading = sensor.list_inputs()[2].blank if len(targets) else 0.0
    data = BearingSensorData(first_input, sensor.range, targets, absent_reading)
    if sensor.type == "goal" and world.robot.has_pose_faults:
        return Component(data, step=_read_estimated_bearing)
    return Component(data, step=_read_goal_bearing if is_unconditional_goal else _read_nearest_bearing)


def _read_goal_bearing(scene: ArenaScene, state: ArenaState, sensor: BearingSensorData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].changed:
            body = state.bodies[lane]
            robot = state.robots[lane]
            _write_readings(state, sensor, lane, (robot.goal_x - body.x, robot.goal_y - body.y))


def _read_nearest_bearing(scene: ArenaScene, state: ArenaState, sensor: BearingSensorData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].changed:
            _write_readings(state, sensor, lane, find_nearest_entity(scene, state, lane, sensor.targets))


def _read_estimated_bearing(scene: ArenaScene, state: ArenaState, sensor: BearingSensorData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].changed:
            offset = find_nearest_entity(scene, state, lane, sensor.targets)
            _write_readings(state, sensor, lane, apply_pose_error(state, lane, offset))


@inlined
def _write_readings(state: ArenaState, sensor: BearingSensorData, lane: int, offset: tuple[float, float]) -> None:
    """Write the readings for `offset`, the world-frame vector from the robot to the target (inf if there is none)."""
    dx, dy = offset
    readings = state.readings
    first_input = sensor.first_input
    if abs(dx) < math.inf:
        readings[lane, first_input], readings[lane, first_input + 1] = compute_local_direction(
            state.bodies[lane], dx, dy
        )
        readings[lane, first_input + 2] = minimum(length(dx, dy) / sensor.range, 1.0)
    else:
        readings[lane, first_input] = readings[lane, first_input + 1] = 0
        readings[lane, first_input + 2] = 0.0 if is_carrying_any(state, lane, sensor.targets) else sensor.absent_reading

"""The path sensor: the bearing and distance of a waypoint on a planned path to the goal, or to another entity."""

import math
from dataclasses import dataclass

import numpy as np

from evobot.config.planner_sensors import PathSensor
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import find_entity_indices
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.planning.guidance import discard_path
from evobot.sim.program import Component
from evobot.sim.queries.nearest import compute_entity_offset, is_entity_present
from evobot.sim.sensors.waypoints import (
    WaypointData,
    build_waypoint_data,
    get_goal_position,
    plan_waypoint,
    reset_map,
    write_waypoint,
)
from evobot.world.arena import Arena


@dataclass(frozen=True)
class PathSensorData(NativeStruct):
    """The planner and the targets of a path sensor."""

    waypoints: WaypointData
    targets: np.ndarray  # the entity indices that `of` selects
    selections: np.ndarray  # (lanes,): the entity that each lane's path leads to, or -1


def build_component(world: Arena, sensor: PathSensor, first_input: int, lane_count: int) -> Component:
    """Return the path sensor component. It must run after the range sensors and their noise."""
    targets = find_entity_indices(world, sensor.of, *sensor.selectable_kinds) if sensor.of else np.zeros(0, np.int64)
    data = PathSensorData(
        build_waypoint_data(world, sensor, first_input, lane_count), targets, allocate_aligned(lane_count, np.int64)
    )
    return Component(data, step=_read_waypoint, begin=_reset_sensor, restart=_discard_path)


def _reset_sensor(scene: ArenaScene, state: ArenaState, sensor: PathSensorData, lane: int) -> None:
    reset_map(scene, state, sensor.waypoints, sensor.waypoints.planner, lane)
    sensor.selections[lane] = -1


def _discard_path(scene: ArenaScene, state: ArenaState, sensor: PathSensorData, lane: int) -> None:
    discard_path(sensor.waypoints.planner, lane)
    sensor.selections[lane] = -1


def _read_waypoint(scene: ArenaScene, state: ArenaState, sensor: PathSensorData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].changed:
            waypoint = plan_waypoint(scene, state, sensor.waypoints, lane, _locate_target(scene, state, sensor, lane))
            write_waypoint(state, sensor.waypoints, lane, waypoint)


@inlined
def _locate_target(scene: ArenaScene, state: ArenaState, sensor: PathSensorData, lane: int) -> tuple[float, float]:
    """Return the position of the selected target, or of the goal if no target is present.

    The nearest target stays selected while it is present. Otherwise a detour would alternate between two of them.
    """
    if sensor.selections[lane] < 0 or not is_entity_present(scene, state, lane, sensor.selections[lane]):
        sensor.selections[lane] = -1
        min_squared_distance = math.inf
        for entity in sensor.targets:
            dx, dy = compute_entity_offset(scene, state, lane, entity)
            if is_entity_present(scene, state, lane, entity) and dx * dx + dy * dy < min_squared_distance:
                min_squared_distance = dx * dx + dy * dy
                sensor.selections[lane] = entity
    if sensor.selections[lane] < 0:
        return get_goal_position(scene, state, lane)
    dx, dy = compute_entity_offset(scene, state, lane, sensor.selections[lane])
    return state.bodies[lane].x + dx, state.bodies[lane].y + dy

"""Runs a robot's planner in the simulator, for the sensors whose first three inputs describe a waypoint."""

import math
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from evobot.config.planner_sensors import PlannerSensor
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.planning.data import Planner, create_planner
from evobot.sim.planning.guidance import compute_waypoint, discard_path, reset_lane
from evobot.sim.planning.static_maps import get_grid_extent, get_planner_settings, list_planner_sensors
from evobot.sim.sensors.localization import get_estimated_pose
from evobot.world.arena import Arena


@dataclass(frozen=True)
class WaypointData(NativeStruct):
    """The robot's planner, and the settings of the waypoint's inputs."""

    first_input: int
    range: float  # the distance that reads 1
    first_cell: int  # the range of the sensor's static map in a row of `scene.static_maps`
    end_cell: int
    planner: Planner


def build_waypoint_data(world: Arena, sensor: PlannerSensor, first_input: int, lane_count: int) -> WaypointData:
    """Return the planner of `sensor` for `lane_count` lanes."""
    first_cell = 0
    for view, other in list_planner_sensors(world):
        if view.team == world.team and other == sensor:
            break
        other_extent = get_grid_extent(view, get_planner_settings(view, other))
        first_cell += other_extent.column_count * other_extent.row_count
    settings = get_planner_settings(world, sensor)
    planner = create_planner(settings, get_grid_extent(world, settings), lane_count)
    return WaypointData(first_input, sensor.range, first_cell, first_cell + len(planner.costs), planner)


@runtime_checkable
class WaypointSensor(Protocol):
    """The data of any sensor that runs the robot's planner."""

    @property
    def waypoints(self) -> WaypointData: ...


def discard_sensor_path(scene: ArenaScene, state: ArenaState, sensor: WaypointSensor, lane: int) -> None:
    """Discard the path of `lane`, whose robot has returned to its start."""
    discard_path(sensor.waypoints.planner, lane)


@inlined
def reset_map(scene: ArenaScene, state: ArenaState, data: WaypointData, planner: Planner, lane: int) -> None:
    """Reset `lane` of `planner` to the sensor's static map for the episode's layout."""
    reset_lane(planner, lane, scene.static_maps[int(state.episodes[lane].layout)][data.first_cell : data.end_cell])


@inlined
def get_goal_position(scene: ArenaScene, state: ArenaState, lane: int) -> tuple[float, float]:
    """Return the position of the goal or the next waypoint of a route. It is infinite if there is none."""
    robot = state.robots[lane]
    is_absent = robot.goal_x == math.inf or state.absent[state.slots[lane], scene.entities.goal] != 0
    return (math.inf, math.inf) if is_absent else (robot.goal_x, robot.goal_y)


@compiled
def plan_waypoint(
    scene: ArenaScene, state: ArenaState, data: WaypointData, lane: int, target: tuple[float, float]
) -> tuple[float, float]:
    """Advance the robot's planner by one step, and return its waypoint on the path to `target`."""
    static_map = scene.static_maps[int(state.episodes[lane].layout)][data.first_cell : data.end_cell]
    pose = get_estimated_pose(state, lane)
    return compute_waypoint(data.planner, lane, static_map, pose, target, state.readings[lane])


@inlined
def write_waypoint(state: ArenaState, data: WaypointData, lane: int, waypoint: tuple[float, float]) -> None:
    """Write the bearing and distance of `waypoint` from the estimated pose, or zeros if it is infinite."""
    x, y, cos, sin = get_estimated_pose(state, lane)
    readings = state.readings[lane]
    dx = waypoint[0] - x
    dy = waypoint[1] - y
    distance = length(dx, dy)
    has_bearing = 0 < distance < math.inf
    readings[data.first_input] = (cos * dx + sin * dy) / distance if has_bearing else 0.0
    readings[data.first_input + 1] = (cos * dy - sin * dx) / distance if has_bearing else 0.0
    readings[data.first_input + 2] = min(distance / data.range, 1.0) if has_bearing else 0.0

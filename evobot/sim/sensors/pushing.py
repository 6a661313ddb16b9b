"""The delivery sensor of a robot that pushes.

A second planner finds the object's own path, far enough from the walls for the robot to get behind it. The robot's path
leads to the pose behind the object, and from there its waypoint is through the object.
"""

import math
from dataclasses import dataclass

import numpy as np

from evobot.config.planner_sensors import DeliverySensor
from evobot.config.shapes import Disc
from evobot.geometry.shape_geometry import compute_bounding_radius
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import find_entity_indices
from evobot.sim.jit.decorators import compiled
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import NativeStruct, Row, make_record_dtype
from evobot.sim.physics.bodies import get_body
from evobot.sim.planning.data import CLEARANCE_UNIT, Planner, create_planner
from evobot.sim.planning.guidance import compute_waypoint, discard_path, exclude_disc
from evobot.sim.planning.maneuvers import set_approach
from evobot.sim.planning.mapping import is_inside_grid, locate_cell
from evobot.sim.planning.static_maps import get_grid_extent, get_planner_settings
from evobot.sim.program import Component
from evobot.sim.sensors.delivery import compute_standoff, select_object
from evobot.sim.sensors.waypoints import (
    WaypointData,
    build_waypoint_data,
    discard_sensor_path,
    get_goal_position,
    plan_waypoint,
    reset_map,
    write_waypoint,
)
from evobot.world.arena import Arena

# The distances, in standoffs, and the radians from the push direction at which a push begins and ends.
_ENGAGE_STANDOFFS = 1.4
_ENGAGE_ANGLE = 0.45
_RELEASE_STANDOFFS = 1.8
_RELEASE_ANGLE = 1.0
# A round robot turns away from the push direction to get behind the object. A flat front carries the object with it.
_ROUND_STEERING_GAIN = 1.2
_FLAT_STEERING_GAIN = -0.7
_DIRECTION_STEP = 0.3  # radians between the push directions that are tried beside a wall
_DIRECTION_COUNT = 11
_CAR_ENGAGE_COSINE = 0.85  # of the object's bearing from a car, which cannot turn to face it
_CAR_RELEASE_COSINE = 0.6
_LANE_STATE = make_record_dtype(entity="i8", is_engaged="i8")  # an entity of 0 is no object


@dataclass(frozen=True)
class PushingData(NativeStruct):
    """The planners and the per-lane state of a delivery sensor that pushes."""

    waypoints: WaypointData
    object_planner: Planner
    robot_radius: float
    steering_gain: float
    objects: np.ndarray  # entity indices
    lanes: np.ndarray  # (lanes,) of _LANE_STATE


def build_component(world: Arena, sensor: DeliverySensor, first_input: int, lane_count: int) -> Component:
    """Return the sensor's component. It must run after the range sensors and their noise."""
    settings = get_planner_settings(world, sensor)
    half_width = min(max(map(compute_bounding_radius, world.objects)), settings.inflation_radius / 2)
    object_settings = settings._replace(
        half_width=half_width,
        contact_distance=half_width,
        safe_distance=0.95 * settings.inflation_radius,
        turning_radius=0.0,
        stall_timeout=2**40,
        beams=[],
    )
    data = PushingData(
        waypoints=build_waypoint_data(world, sensor, first_input, lane_count),
        object_planner=create_planner(object_settings, get_grid_extent(world, settings), lane_count),
        robot_radius=world.robot.radius,
        steering_gain=_ROUND_STEERING_GAIN if isinstance(world.robot.body, Disc) else _FLAT_STEERING_GAIN,
        objects=find_entity_indices(world, None, "object"),
        lanes=allocate_aligned(lane_count, _LANE_STATE),
    )
    return Component(data, _read_waypoint, begin=_reset_sensor, restart=discard_sensor_path)


def _reset_sensor(scene: ArenaScene, state: ArenaState, sensor: PushingData, lane: int) -> None:
    reset_map(scene, state, sensor.waypoints, sensor.waypoints.planner, lane)
    reset_map(scene, state, sensor.waypoints, sensor.object_planner, lane)
    sensor.lanes[lane].entity = 0
    sensor.lanes[lane].is_engaged = 0


def _read_waypoint(scene: ArenaScene, state: ArenaState, sensor: PushingData) -> None:
    data = sensor.waypoints
    for lane in range(len(state.episodes)):
        if not state.episodes[lane].changed:
            continue
        lane_state = sensor.lanes[lane]
        entity = select_object(scene, state, lane, sensor.objects, lane_state.entity)
        if entity != lane_state.entity:
            lane_state.entity = entity
            discard_path(sensor.object_planner, lane)
            lane_state.is_engaged = 0
        target = waypoint = (math.inf, math.inf)
        error = 0.0
        exclude_disc(data.planner, lane, 0.0, 0.0, 0.0)
        if entity:
            robot = state.bodies[lane]
            body = get_body(state, lane, entity)
            standoff = compute_standoff(scene, entity, sensor.robot_radius)
            direction = _choose_push_direction(scene, state, sensor, lane, body, standoff)
            bearing = math.atan2(body.y - robot.y, body.x - robot.x)
            error = (bearing - direction + math.pi) % math.tau - math.pi
            max_standoffs = _RELEASE_STANDOFFS if lane_state.is_engaged else _ENGAGE_STANDOFFS
            max_angle = _RELEASE_ANGLE if lane_state.is_engaged else _ENGAGE_ANGLE
            is_near = length(body.x - robot.x, body.y - robot.y) < max_standoffs * standoff
            min_cosine = _CAR_RELEASE_COSINE if lane_state.is_engaged else _CAR_ENGAGE_COSINE
            can_face = not data.planner.turning_radius or math.cos(bearing - robot.angle) > min_cosine
            lane_state.is_engaged = is_near and can_face and abs(error) < max_angle
            set_approach(data.planner, lane, 0.0, math.cos(direction), math.sin(direction))
            if lane_state.is_engaged:
                exclude_disc(data.planner, lane, body.x, body.y, scene.shapes.solids[entity].radius)
                heading = bearing + sensor.steering_gain * error
                waypoint = (robot.x + data.range * math.cos(heading), robot.y + data.range * math.sin(heading))
            else:
                target = (body.x - standoff * math.cos(direction), body.y - standoff * math.sin(direction))
        planned_waypoint = plan_waypoint(scene, state, data, lane, target)
        write_waypoint(state, data, lane, waypoint if lane_state.is_engaged else planned_waypoint)
        state.readings[lane, data.first_input + 3] = lane_state.is_engaged
        state.readings[lane, data.first_input + 4] = error / _RELEASE_ANGLE if lane_state.is_engaged else 0.0


@compiled
def _choose_push_direction(
    scene: ArenaScene, state: ArenaState, sensor: PushingData, lane: int, body: Row, standoff: float
) -> float:
    """Return the direction of the object's path, or the nearest one for which the robot fits behind the object."""
    data = sensor.waypoints
    planner = sensor.object_planner
    static_map = planner.distance_fields[lane]  # which stays equal to the static map, as this planner has no beams
    goal = get_goal_position(scene, state, lane)
    x, y = compute_waypoint(planner, lane, static_map, (body.x, body.y, 1.0, 0.0), goal, state.readings[lane])
    path_direction = math.atan2(y - body.y, x - body.x)
    for index in range(_DIRECTION_COUNT):
        direction = path_direction + _DIRECTION_STEP * ((index + 1) // 2) * (1 if index % 2 else -1)
        column = (body.x - standoff * math.cos(direction) - planner.origin_x) / planner.cell_size
        row = (body.y - standoff * math.sin(direction) - planner.origin_y) / planner.cell_size
        is_inside = is_inside_grid(planner, column, row)
        if is_inside and static_map[locate_cell(planner, column, row)] // CLEARANCE_UNIT >= data.planner.safe_clearance:
            return direction
    return path_direction

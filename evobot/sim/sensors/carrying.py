"""The delivery sensor of a robot with a gripper: its path leads to an object, and then to the goal."""

import math
from dataclasses import dataclass

import numpy as np

from evobot.config.planner_sensors import DeliverySensor
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.metrics.gripper import list_liftable_objects
from evobot.sim.physics.bodies import get_body
from evobot.sim.planning.guidance import exclude_disc
from evobot.sim.planning.maneuvers import set_approach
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

_APPROACH_STANDOFFS = 2.0  # within this distance, the robot drives straight at the object
_DROP_RADIUS_FRACTION = 0.8  # of the goal's radius


@dataclass(frozen=True)
class CarryingData(NativeStruct):
    """The planner and the selected objects of a delivery sensor that carries."""

    waypoints: WaypointData
    robot_radius: float
    front: float
    objects: np.ndarray  # the entity indices of the objects that the robot can lift
    selections: np.ndarray  # (lanes,): the entity that each lane fetches, or 0


def build_component(world: Arena, sensor: DeliverySensor, first_input: int, lane_count: int) -> Component:
    """Return the sensor's component. It must run after the range sensors and their noise."""
    data = CarryingData(
        waypoints=build_waypoint_data(world, sensor, first_input, lane_count),
        robot_radius=world.robot.radius,
        front=world.robot.front,
        objects=list_liftable_objects(world),
        selections=allocate_aligned(lane_count, np.int64),
    )
    return Component(data, _read_waypoint, begin=_reset_sensor, restart=discard_sensor_path)


def _reset_sensor(scene: ArenaScene, state: ArenaState, sensor: CarryingData, lane: int) -> None:
    reset_map(scene, state, sensor.waypoints, sensor.waypoints.planner, lane)
    sensor.selections[lane] = 0


def _read_waypoint(scene: ArenaScene, state: ArenaState, sensor: CarryingData) -> None:
    data = sensor.waypoints
    for lane in range(len(state.episodes)):
        if not state.episodes[lane].changed:
            continue
        robot = state.bodies[lane]
        cargo = state.robots[lane].cargo
        entity = 0 if cargo else select_object(scene, state, lane, sensor.objects, sensor.selections[lane])
        sensor.selections[lane] = entity
        offset = sensor.front + scene.shapes.solids[max(cargo, entity)].radius  # from the pose to a held object
        set_approach(data.planner, lane, offset, 0.0, 0.0)
        target = (math.inf, math.inf)
        is_approaching = is_over_goal = False
        exclude_disc(data.planner, lane, 0.0, 0.0, 0.0)
        if cargo:
            target = get_goal_position(scene, state, lane)
            drop_error = length(robot.x + offset * robot.cos - target[0], robot.y + offset * robot.sin - target[1])
            is_over_goal = drop_error < _DROP_RADIUS_FRACTION * scene.goal_radius
        elif entity:
            body = get_body(state, lane, entity)
            target = (body.x, body.y)
            exclude_disc(data.planner, lane, body.x, body.y, scene.shapes.solids[entity].radius)
        waypoint = plan_waypoint(scene, state, data, lane, target)
        if entity and data.planner.states[lane].path_length <= 1:
            distance = length(target[0] - robot.x, target[1] - robot.y)
            is_approaching = distance < _APPROACH_STANDOFFS * compute_standoff(scene, entity, sensor.robot_radius)
        write_waypoint(state, data, lane, waypoint)
        state.readings[lane, data.first_input + 3] = is_approaching
        state.readings[lane, data.first_input + 4] = is_over_goal

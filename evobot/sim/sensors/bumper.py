"""The bumper: for each edge that the robot touches, the switch best aligned with the contact direction reads 1."""

from dataclasses import dataclass

import numpy as np

from evobot.config.sensors import SOLID_KINDS, Bumper
from evobot.sim.collision.distance import (
    TOUCH_TOLERANCE,
    SegmentEndpoints,
    compute_edge_distance,
    find_closest_point,
    transform_edge_to_world,
)
from evobot.sim.collision.wall_grid import RADIUS, get_edge_endpoints, get_edge_range, locate_cell
from evobot.sim.core.crowd_data import ENTITY, MOTION_ROWS, X, Y
from evobot.sim.core.crowd_data import RADIUS as CROWD_RADIUS
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import make_entity_mask
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.native_struct import NativeStruct, Row
from evobot.sim.physics.bodies import get_body
from evobot.sim.physics.broad_phase import find_bodies
from evobot.sim.physics.robot_grid import find_robots
from evobot.sim.program import Component
from evobot.sim.sensors.frames import compute_local_direction, compute_unit_vectors
from evobot.world.arena import Arena


@dataclass(frozen=True)
class BumperData(NativeStruct):
    """The switch directions and entity filter of a bumper."""

    first_input: int
    directions: np.ndarray  # (2, inputs)
    detectable: np.ndarray  # (entities,): 1 for each entity that the bumper detects


def build_component(world: Arena, sensor: Bumper, first_input: int, lane_count: int) -> Component:
    """Return the bumper component."""
    data = BumperData(
        first_input, compute_unit_vectors(sensor.directions), make_entity_mask(world, sensor.of, *SOLID_KINDS)
    )
    return Component(data, step=_read_bumper)


def _read_bumper(scene: ArenaScene, state: ArenaState, sensor: BumperData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].changed:
            for index in range(sensor.directions.shape[1]):
                state.readings[lane, sensor.first_input + index] = 0
            if state.robots[lane].touching_wall and sensor.detectable[scene.entities.other_walls]:
                _detect_wall_contacts(scene, state, sensor, lane)
            elif state.robots[lane].touching_wall:
                _detect_named_wall_contacts(scene, state, sensor, lane)
            if state.robots[lane].touching_body or state.episodes[lane].step == 0:
                _detect_body_contacts(scene, state, sensor, lane)
            if state.robots[lane].touching_pedestrian:
                _detect_pedestrian_contacts(scene, state, sensor, lane)


@inlined
def _detect_pedestrian_contacts(scene: ArenaScene, state: ArenaState, sensor: BumperData, lane: int) -> None:
    crowd = state.crowd
    for index in range(crowd.count):
        if sensor.detectable[int(crowd.constants[ENTITY, index])]:
            dx = crowd.motion[state.slots[lane] * MOTION_ROWS + X, index] - state.bodies[lane].x
            dy = crowd.motion[state.slots[lane] * MOTION_ROWS + Y, index] - state.bodies[lane].y
            _detect_edge_contact(
                scene, state, sensor, lane, (dx, dy, dx, dy), float(crowd.constants[CROWD_RADIUS, index])
            )


@inlined
def _detect_wall_contacts(scene: ArenaScene, state: ArenaState, sensor: BumperData, lane: int) -> None:
    cell, x, y = locate_cell(scene.grid, state.episodes[lane].layout, state.bodies[lane].x, state.bodies[lane].y)
    first_edge, end_edge = get_edge_range(scene.grid, cell)
    for index in range(first_edge, end_edge):
        _detect_edge_contact(
            scene, state, sensor, lane, get_edge_endpoints(scene.grid, index, x, y), scene.grid.edges[RADIUS, index]
        )


@inlined
def _detect_named_wall_contacts(scene: ArenaScene, state: ArenaState, sensor: BumperData, lane: int) -> None:
    entities = scene.entities
    x = state.bodies[lane].x
    y = state.bodies[lane].y
    for entity in range(entities.first_wall, entities.other_walls):
        if sensor.detectable[entity]:
            for index in range(entities.table[entity].first_edge, entities.table[entity].end_edge):
                edge = entities.segments[index]
                _detect_edge_contact(
                    scene, state, sensor, lane, (edge.ax - x, edge.ay - y, edge.bx - x, edge.by - y), edge.radius
                )


@inlined
def _detect_body_contacts(scene: ArenaScene, state: ArenaState, sensor: BumperData, lane: int) -> None:
    robot = state.bodies[lane]
    shapes = scene.shapes
    circle = robot.x, robot.y, shapes.solids[robot.solid_index].radius
    for entity in state.physics.candidates[: find_bodies(scene, state, lane, circle, shapes.first_object, 0.0)]:
        _detect_outline_contacts(scene, state, sensor, lane, get_body(state, lane, entity))
    if state.members.shape[1] > 1:
        for row in state.multi_robot.found[: find_robots(scene, state, lane, circle)]:
            _detect_outline_contacts(scene, state, sensor, lane, state.all_bodies[row])


@inlined
def _detect_outline_contacts(scene: ArenaScene, state: ArenaState, sensor: BumperData, lane: int, body: Row) -> None:
    robot = state.bodies[lane]
    solid = scene.shapes.solids[body.solid_index]
    if sensor.detectable[body.solid_index]:
        for index in range(solid.first_edge, solid.end_edge):
            edge = scene.shapes.outlines[index]
            _detect_edge_contact(
                scene, state, sensor, lane, transform_edge_to_world(body, edge, robot.x, robot.y), edge.radius
            )


@compiled
def _detect_edge_contact(
    scene: ArenaScene, state: ArenaState, sensor: BumperData, lane: int, endpoints: SegmentEndpoints, radius: float
) -> None:
    """Set the best-aligned switch to 1 if the robot touches an edge. `endpoints` are relative to the robot's centre."""
    robot = state.bodies[lane]
    if (
        compute_edge_distance(scene.shapes, scene.shapes.solids[robot.solid_index], robot, endpoints, radius)
        >= TOUCH_TOLERANCE
    ):
        return
    x, y, _ = find_closest_point(endpoints[0], endpoints[1], endpoints[2], endpoints[3])
    forward, left = compute_local_direction(robot, x, y)
    best_index = -1
    best_alignment = -1e-6  # a contact more than 90 degrees from every switch triggers none
    for index in range(sensor.directions.shape[1]):
        alignment = forward * sensor.directions[0, index] + left * sensor.directions[1, index]
        if alignment > best_alignment:
            best_index = index
            best_alignment = alignment
    if best_index >= 0:
        state.readings[lane, sensor.first_input + best_index] = 1

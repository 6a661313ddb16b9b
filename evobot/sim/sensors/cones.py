"""The range sensor with conical beams or a maximum incidence angle: a sonar, or a lidar that is read as sectors.

Each cone finds the exact nearest point of every edge inside it. A surface beyond `max_incidence` returns no echo, nor
does an entity excluded by `of`, but both still occlude what is behind them.
"""

import math
from dataclasses import dataclass

import numpy as np

from evobot.config.randomization import get_value_range
from evobot.config.sensors import SOLID_KINDS, RangeSensor
from evobot.sim.collision.distance import SegmentEndpoints, transform_edge_to_world
from evobot.sim.collision.wall_grid import DISTANCE, RADIUS, get_edge_range, load_edge_endpoints, locate_cell
from evobot.sim.core.crowd_data import ENTITY, MOTION_ROWS, X, Y
from evobot.sim.core.crowd_data import RADIUS as CROWD_RADIUS
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import make_entity_mask
from evobot.sim.jit.arrays import load_vector, store_vector
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import clip, sample_episode_value
from evobot.sim.jit.memory import count_trailing_zeros
from evobot.sim.jit.native_struct import NativeStruct, Row
from evobot.sim.jit.vector import VECTOR_WIDTH, broadcast, make_index_vector, minimum, pack_mask_bits, where
from evobot.sim.physics.bodies import get_body
from evobot.sim.physics.broad_phase import find_bodies
from evobot.sim.physics.raycast import has_line_of_sight, is_sensor_occluded
from evobot.sim.physics.robot_grid import find_robots
from evobot.sim.program import Component
from evobot.sim.queries.nearest import is_entity_present
from evobot.sim.sensors.cone_blocks import (
    ECHO,
    ECHO_X,
    ECHO_Y,
    NEAREST,
    OCCLUDED_DISTANCE,
    ConeBlocks,
    clear_hits,
    intersect_edges,
    is_any_cone_longer,
    make_cone_blocks,
    rotate_cones,
)
from evobot.sim.sensors.frames import transform_to_world
from evobot.sim.sensors.sight import FOOD_RADIUS_FRACTION
from evobot.world.arena import Arena

_MAX_ATTEMPTS = 4  # searches per reading; an occluded echo requires another search
_OCCLUSION_TOLERANCE = 0.02  # centimetres; a point is visible unless a surface is nearer by more than this
_FIRST_SAMPLE_INDEX = 100  # lower indices belong to the drive


@dataclass(frozen=True)
class ConeSensorData(NativeStruct):
    """The settings and scratch buffers of a range sensor with conical beams."""

    first_input: int
    cone_count: int
    forward: float  # mount position in the robot's frame
    left: float
    offset: float
    range: float
    incidence: np.ndarray  # (2,): the sampling range of `max_incidence`, in radians
    min_cosines: np.ndarray  # (lanes,): the cosine of each episode's `max_incidence`
    detectable: np.ndarray  # (entities,): 1 for each entity that returns an echo
    blocks: ConeBlocks


def build_component(world: Arena, sensor: RangeSensor, first_input: int, lane_count: int) -> Component:
    """Return the component for a range sensor that has a `width` or a `max_incidence`."""
    kinds = (*SOLID_KINDS, "food") if sensor.of else SOLID_KINDS
    is_filtered = bool(sensor.of) or get_value_range(sensor.max_incidence)[0] < 90
    cones = ConeSensorData(
        first_input,
        len(sensor.directions),
        *sensor.position,
        offset=sensor.offset,
        range=sensor.range,
        incidence=np.radians(get_value_range(sensor.max_incidence)),
        min_cosines=allocate_aligned(lane_count),
        detectable=make_entity_mask(world, sensor.of, *kinds),
        blocks=make_cone_blocks(sensor.directions, sensor.width, is_filtered),
    )
    return Component(cones, step=_read_cones, begin=_sample_incidence if is_filtered else None)


def _sample_incidence(scene: ArenaScene, state: ArenaState, cones: ConeSensorData, lane: int) -> None:
    incidence = sample_episode_value(
        cones.incidence[0], cones.incidence[1], state.episodes[lane].seed, _FIRST_SAMPLE_INDEX + cones.first_input
    )
    cones.min_cosines[lane] = math.cos(incidence) - 1e-6


def _read_cones(scene: ArenaScene, state: ArenaState, cones: ConeSensorData) -> None:
    for lane in range(len(state.episodes)):
        if not state.episodes[lane].changed:
            continue
        x, y = transform_to_world(state.bodies[lane], cones.forward, cones.left)
        if is_sensor_occluded(scene, state, lane, x, y):
            for cone_index in range(cones.cone_count):
                state.readings[lane, cones.first_input + cone_index] = 0
            continue
        rotate_cones(cones.blocks, state.bodies[lane].cos, state.bodies[lane].sin)
        for _ in range(_MAX_ATTEMPTS):
            _find_hits(scene, state, cones, lane, x, y, cones.min_cosines[lane])
            if not (cones.blocks.is_filtered and _discard_occluded_echoes(scene, state, cones, lane, x, y)):
                break
        _write_readings(scene, state, cones, lane)


@compiled
def _find_hits(
    scene: ArenaScene, state: ArenaState, cones: ConeSensorData, lane: int, x: float, y: float, min_cosine: float
) -> None:
    """Fill `cones.blocks.hits` for a sensor at (x, y). `min_cosine` is the cosine of the maximum incidence angle."""
    grid = scene.grid
    entities = scene.entities
    max_distance = cones.offset + cones.range
    clear_hits(cones.blocks, max_distance)
    cell, cell_x, cell_y = locate_cell(grid, state.episodes[lane].layout, x, y)
    first_edge, end_edge = get_edge_range(grid, cell)
    wall_min_cosine = min_cosine if cones.detectable[entities.other_walls] else math.inf
    while first_edge < end_edge and is_any_cone_longer(
        cones.blocks, grid.edges[DISTANCE, first_edge] - abs(cell_x) - abs(cell_y)
    ):
        endpoints = load_edge_endpoints(grid, first_edge, cell_x, cell_y)
        radius = load_vector(grid.edges, RADIUS, first_edge)
        intersect_edges(cones.blocks, endpoints, radius, end_edge - first_edge, wall_min_cosine)
        first_edge += VECTOR_WIDTH
    candidate_count = find_bodies(scene, state, lane, (x, y, max_distance), scene.shapes.first_object, 0.0)
    for entity in state.physics.candidates[:candidate_count]:
        _intersect_body(scene, cones, get_body(state, lane, entity), x, y, min_cosine)
    if state.members.shape[1] > 1:
        for row in state.multi_robot.found[: find_robots(scene, state, lane, (x, y, max_distance))]:
            _intersect_body(scene, cones, state.all_bodies[row], x, y, min_cosine)
    crowd = state.crowd
    first_row = state.slots[lane] * MOTION_ROWS
    for index in range(crowd.count):
        dx = crowd.motion[first_row + X, index] - x
        dy = crowd.motion[first_row + Y, index] - y
        if dx * dx + dy * dy < (max_distance + crowd.constants[CROWD_RADIUS, index]) ** 2:
            cosine = min_cosine if cones.detectable[int(crowd.constants[ENTITY, index])] else math.inf
            _intersect_edge(cones, (dx, dy, dx, dy), float(crowd.constants[CROWD_RADIUS, index]), cosine)
    for entity in range(entities.first_wall, entities.other_walls):
        if cones.detectable[entity] and not cones.detectable[entities.other_walls]:
            for index in range(entities.table[entity].first_edge, entities.table[entity].end_edge):
                edge = entities.segments[index]
                _intersect_edge(cones, (edge.ax - x, edge.ay - y, edge.bx - x, edge.by - y), edge.radius, min_cosine)
    for entity in range(entities.first_food, entities.first_light):
        if cones.detectable[entity] and is_entity_present(scene, state, lane, entity):
            food = scene.food[state.episodes[lane].start, entity - entities.first_food]
            _intersect_edge(
                cones, (food.x - x, food.y - y, food.x - x, food.y - y), food.radius * FOOD_RADIUS_FRACTION, min_cosine
            )


@inlined
def _intersect_body(scene: ArenaScene, cones: ConeSensorData, body: Row, x: float, y: float, min_cosine: float) -> None:
    for index in range(
        scene.shapes.solids[body.solid_index].first_edge, scene.shapes.solids[body.solid_index].end_edge
    ):
        edge = scene.shapes.outlines[index]
        _intersect_edge(
            cones,
            transform_edge_to_world(body, edge, x, y),
            1.0 * edge.radius,
            min_cosine if cones.detectable[body.solid_index] else math.inf,
        )


@compiled
def _intersect_edge(cones: ConeSensorData, edge: SegmentEndpoints, radius: float, min_cosine: float) -> None:
    vectors = broadcast(edge[0]), broadcast(edge[1]), broadcast(edge[2]), broadcast(edge[3])
    intersect_edges(cones.blocks, vectors, broadcast(radius), 1, min_cosine)


@inlined
def _discard_occluded_echoes(
    scene: ArenaScene, state: ArenaState, cones: ConeSensorData, lane: int, x: float, y: float
) -> bool:
    """Remove each echo that a solid occludes, and exclude it from the next search. Return whether there was any."""
    hits = cones.blocks.hits
    is_any_occluded = False
    for first_cone in range(0, cones.cone_count, VECTOR_WIDTH):
        distances = 1 / load_vector(hits, ECHO, first_cone)
        is_suspect = (1 / load_vector(hits, NEAREST, first_cone) + _OCCLUSION_TOLERANCE < distances) & (
            distances < cones.offset + cones.range
        )
        mask = pack_mask_bits(is_suspect & (make_index_vector() < cones.cone_count - first_cone))
        while mask:
            cone_index = first_cone + count_trailing_zeros(mask)
            mask &= mask - 1
            distance = 1 / hits[ECHO, cone_index]
            dx = hits[ECHO_X, cone_index] * (distance - _OCCLUSION_TOLERANCE)
            dy = hits[ECHO_Y, cone_index] * (distance - _OCCLUSION_TOLERANCE)
            if not has_line_of_sight(scene, state, lane, x, y, dx, dy):
                hits[OCCLUDED_DISTANCE, cone_index] = distance + _OCCLUSION_TOLERANCE
                hits[ECHO, cone_index] = 0
                is_any_occluded = True
    return is_any_occluded


@inlined
def _write_readings(scene: ArenaScene, state: ArenaState, cones: ConeSensorData, lane: int) -> None:
    hits = cones.blocks.hits
    for first_cone in range(0, cones.cone_count, VECTOR_WIDTH):
        nearest_distances = distances = 1 / load_vector(hits, NEAREST, first_cone) - cones.offset
        if cones.blocks.is_filtered:
            distances = 1 / load_vector(hits, ECHO, first_cone) - cones.offset
        column = cones.first_input + first_cone
        is_cone = make_index_vector() < cones.cone_count - first_cone
        readings = where(is_cone, clip(distances / cones.range, 0.0, 1.0), load_vector(state.readings, lane, column))
        store_vector(state.readings, lane, column, readings)
        if cones.detectable[scene.entities.other_walls]:
            clearances = minimum(clip(nearest_distances, 0.0, cones.range), load_vector(state.clearances, lane, 0))
            store_vector(state.clearances, lane, 0, clearances)

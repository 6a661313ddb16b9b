"""Sensors that identify entities: the camera, and the range sensor with an `of` filter.

The standard ray cast returns only distances. Each entity that is distinguishable from an unnamed wall is therefore
intersected again individually, and it is the ray's hit if the distances match.
"""

from dataclasses import dataclass

import numpy as np

from evobot.config.sensors import SOLID_KINDS, Camera, RangeSensor
from evobot.sim.collision.intersections import intersect_circle
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import get_entity_colors, make_entity_mask
from evobot.sim.jit.arrays import load_vector, store_vector
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import clip
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import VECTOR_WIDTH, broadcast, maximum, where
from evobot.sim.physics.bodies import get_body
from evobot.sim.physics.broad_phase import find_bodies
from evobot.sim.physics.raycast import (
    DX,
    DY,
    INVERSE_DISTANCE,
    ROBOT_HIT,
    cast_rays,
    intersect_edge,
    intersect_outline,
    intersect_pedestrians,
    is_sensor_occluded,
    set_ray_origin,
)
from evobot.sim.program import Component
from evobot.sim.queries.nearest import is_entity_present
from evobot.sim.sensors.frames import transform_to_world
from evobot.sim.sensors.rangefinder import RangefinderData, build_rangefinder_data, rotate_rays
from evobot.world.arena import Arena

_NO_HIT = -1.0
_MATCH_FACTOR = 1 - 1e-3  # the two casts round differently
FOOD_RADIUS_FRACTION = 0.5  # the detectable fraction of a food item's radius


@dataclass(frozen=True)
class VisionSensorData(NativeStruct):
    """The rays, entity filter and scratch buffer of a camera or filtered range sensor."""

    rays: RangefinderData
    is_camera: bool
    visible: np.ndarray  # (entities,): 1 for each entity that it detects
    colors: np.ndarray  # (entities, 3)
    hits: np.ndarray  # (3, WIDTH): each hit's inverse distance, entity index, and body row if it is a robot


def build_component(world: Arena, sensor: Camera | RangeSensor, first_input: int, lane_count: int) -> Component:
    """Return the component for a camera, or for a range sensor with an `of` filter."""
    rays = build_rangefinder_data(sensor, first_input)
    visible = make_entity_mask(world, sensor.of, *SOLID_KINDS, "food")
    data = VisionSensorData(
        rays, sensor.type == "camera", visible, get_entity_colors(world), allocate_aligned((3, VECTOR_WIDTH), "f4")
    )
    return Component(data, step=_read_rays)


def _read_rays(scene: ArenaScene, state: ArenaState, sensor: VisionSensorData) -> None:
    rays = sensor.rays
    for lane in range(len(state.episodes)):
        if not state.episodes[lane].changed:
            continue
        for index in range(rays.ray_count * (3 if sensor.is_camera else 1)):
            state.readings[lane, rays.first_input + index] = 0 if sensor.is_camera else 1
        x, y = transform_to_world(state.bodies[lane], rays.forward, rays.left)
        if is_sensor_occluded(scene, state, lane, x, y):
            continue
        set_ray_origin(
            scene, state.rays.origins[lane], state.episodes[lane].layout, x, y, 1 / rays.miss_inverse_distance
        )
        state.rays.origins[lane].active = 1
        for block_index in range(rays.directions.shape[1] // VECTOR_WIDTH):
            rotate_rays(state, rays, block_index, lane)
            store_vector(state.rays.vectors, lane, INVERSE_DISTANCE, broadcast(rays.miss_inverse_distance))
            cast_rays(scene, state, lane, lane + 1)
            _identify_hits(scene, state, sensor, lane, x, y)
            _write_readings(state, sensor, lane, block_index * VECTOR_WIDTH)


@compiled
def _identify_hits(
    scene: ArenaScene, state: ArenaState, sensor: VisionSensorData, lane: int, x: float, y: float
) -> None:
    """Fill `sensor.hits` for the block of rays that was last cast from (x, y)."""
    entities = scene.entities
    vectors = state.rays.vectors
    miss_inverse_distance = np.float32(sensor.rays.miss_inverse_distance)
    dx = load_vector(vectors, lane, DX)
    dy = load_vector(vectors, lane, DY)
    inverse_distance = load_vector(vectors, lane, INVERSE_DISTANCE)
    hit_entity = where(inverse_distance > miss_inverse_distance, entities.other_walls, _NO_HIT)
    threshold = maximum(inverse_distance * _MATCH_FACTOR, miss_inverse_distance)
    for entity in range(entities.first_wall, entities.other_walls):
        entity_inverse_distance = broadcast(0)
        for index in range(entities.table[entity].first_edge, entities.table[entity].end_edge):
            edge = entities.segments[index]
            entity_inverse_distance = intersect_edge(
                entity_inverse_distance, dx, dy, (edge.ax - x, edge.ay - y, edge.bx - x, edge.by - y), edge.radius
            )
        hit_entity = where(entity_inverse_distance > threshold, entity, hit_entity)
    circle = x, y, 1 / sensor.rays.miss_inverse_distance
    for entity in state.physics.candidates[: find_bodies(scene, state, lane, circle, scene.shapes.first_object, 0.0)]:
        entity_inverse_distance = intersect_outline(
            broadcast(0), dx, dy, scene.shapes, get_body(state, lane, entity), x, y
        )
        hit_entity = where(entity_inverse_distance > threshold, entity, hit_entity)
    if state.crowd.count:
        _, pedestrian_entity = intersect_pedestrians(state, lane, threshold)
        hit_entity = where(pedestrian_entity >= 0, pedestrian_entity, hit_entity)
    robot_row = load_vector(vectors, lane, ROBOT_HIT) if state.members.shape[1] > 1 else broadcast(_NO_HIT)
    for entity in range(entities.first_food, entities.first_light):
        if sensor.visible[entity] and is_entity_present(scene, state, lane, entity):
            food = scene.food[state.episodes[lane].start, entity - entities.first_food]
            entity_inverse_distance = intersect_circle(
                inverse_distance, dx, dy, food.x - x, food.y - y, food.radius * FOOD_RADIUS_FRACTION
            )
            hit_entity = where(entity_inverse_distance > inverse_distance, entity, hit_entity)
            robot_row = where(entity_inverse_distance > inverse_distance, _NO_HIT, robot_row)
            inverse_distance = entity_inverse_distance
    store_vector(sensor.hits, 0, 0, inverse_distance)
    store_vector(sensor.hits, 1, 0, hit_entity)
    store_vector(sensor.hits, 2, 0, robot_row)


@inlined
def _write_readings(state: ArenaState, sensor: VisionSensorData, lane: int, first_ray: int) -> None:
    rays = sensor.rays
    readings = state.readings
    for ray in range(first_ray, min(first_ray + VECTOR_WIDTH, rays.ray_count)):
        inverse_distance = sensor.hits[0, ray - first_ray]
        robot_row = int(sensor.hits[2, ray - first_ray])
        hit_entity = int(sensor.hits[1, ray - first_ray]) if robot_row < 0 else state.all_bodies[robot_row].solid_index
        if hit_entity < 0 or not sensor.visible[hit_entity]:
            continue
        if sensor.is_camera:
            color = sensor.colors[hit_entity] if robot_row < 0 else state.multi_robot.colors[robot_row]
            for channel in range(3):
                readings[lane, rays.first_input + 3 * ray + channel] = color[channel]
        else:
            readings[lane, rays.first_input + ray] = clip(
                (1 / inverse_distance - rays.offset) * rays.inverse_range, 0.0, 1.0
            )

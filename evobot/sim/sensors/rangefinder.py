"""The range sensor: rays from one point, which are cast 16 at a time in each lane."""

import math
from dataclasses import dataclass

import numpy as np

from evobot.config.sensors import Camera, RangeSensor
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.arrays import load_vector, store_vector
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import GROUP_SIZE, get_lane_group
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import VECTOR_WIDTH, broadcast, maximum, minimum, multiply_add
from evobot.sim.physics.raycast import DX, DY, INVERSE_DISTANCE, cast_rays, is_sensor_occluded, set_ray_origin
from evobot.sim.program import Component
from evobot.sim.sensors.frames import compute_unit_vectors, transform_to_world
from evobot.world.arena import Arena

_LANES_PER_CHUNK = 32  # so that the rays of a chunk fit in the L1 cache


@dataclass(frozen=True)
class RangefinderData(NativeStruct):
    """The ray geometry of a range sensor or camera."""

    first_input: int
    ray_count: int
    forward: float  # mount position in the robot's frame
    left: float
    offset: float  # the distance that reads 0
    inverse_range: float  # 1 / range, where offset + range is the distance that reads 1
    miss_inverse_distance: float  # the inverse distance of a ray that hits nothing
    directions: np.ndarray  # (2, n), padded to a multiple of the vector width
    skip_if_stuck: float  # 1 if a stuck robot's readings cannot change, so its rays need not be cast


def build_rangefinder_data(
    sensor: RangeSensor | Camera, first_input: int, is_deterministic: bool = False
) -> RangefinderData:
    """Return the ray geometry of `sensor`. If `is_deterministic`, the readings depend only on the pose."""
    offset = getattr(sensor, "offset", 0)
    ray_count = len(sensor.directions)
    return RangefinderData(
        first_input,
        ray_count,
        *sensor.position,
        offset=offset,
        inverse_range=1 / sensor.range,
        miss_inverse_distance=0.9999 / (offset + sensor.range),  # slightly out of range, so a miss reads exactly 1
        directions=compute_unit_vectors(
            np.resize(sensor.directions, math.ceil(ray_count / VECTOR_WIDTH) * VECTOR_WIDTH)
        ),
        skip_if_stuck=is_deterministic,
    )


def build_component(world: Arena, sensor: RangeSensor, first_input: int, lane_count: int) -> Component:
    """Return the component for a range sensor with unfiltered rays."""
    has_bodies = world.objects or world.has_traffic or world.doors or world.is_multi_robot
    can_change = has_bodies or any(
        other.noise or other.dropout or other.until is not None for other in world.robot.sensors
    )
    data = build_rangefinder_data(sensor, first_input, is_deterministic=not can_change)
    return Component(data, step=_read_off_center_ranges if any(sensor.position) else _read_ranges)


@inlined
def rotate_rays(state: ArenaState, sensor: RangefinderData, block_index: int, lane: int) -> None:
    """Rotate block `block_index` of the sensor's directions to the robot's heading, and store it for casting."""
    forward = load_vector(sensor.directions, 0, block_index * VECTOR_WIDTH)
    left = load_vector(sensor.directions, 1, block_index * VECTOR_WIDTH)
    body = state.bodies[lane]
    store_vector(state.rays.vectors, lane, DX, multiply_add(forward, body.cos, -left * body.sin))
    store_vector(state.rays.vectors, lane, DY, multiply_add(forward, body.sin, left * body.cos))


@inlined
def _read_ranges(scene: ArenaScene, state: ArenaState, sensor: RangefinderData) -> None:
    for first_lane in range(0, len(state.episodes), _LANES_PER_CHUNK):
        end_lane = min(first_lane + _LANES_PER_CHUNK, len(state.episodes))
        for group_start in range(first_lane, end_lane, GROUP_SIZE):
            episodes = get_lane_group(state.episodes, group_start)
            origins = get_lane_group(state.rays.origins, group_start)
            origins.active = episodes.changed * (
                1 - get_lane_group(state.robots, group_start).stuck * sensor.skip_if_stuck
            )
            x, y = transform_to_world(get_lane_group(state.bodies, group_start), sensor.forward, sensor.left)
            set_ray_origin(scene, origins, episodes.layout, x, y, 1 / sensor.miss_inverse_distance)
        for block_index in range(-(-sensor.ray_count // VECTOR_WIDTH)):
            _cast_block(scene, state, sensor, block_index, first_lane, end_lane)
            _write_block(state, sensor, block_index, first_lane, end_lane)


def _read_off_center_ranges(scene: ArenaScene, state: ArenaState, sensor: RangefinderData) -> None:
    """Write the readings of an off-centre `sensor`, which are 0 if the sensor's origin is beyond a wall."""
    _read_ranges(scene, state, sensor)
    for lane in range(len(state.episodes)):
        origin = state.rays.origins[lane]
        if origin.active and is_sensor_occluded(scene, state, lane, origin.x, origin.y):
            for index in range(sensor.ray_count):
                state.readings[lane, sensor.first_input + index] = 0


@inlined
def _cast_block(
    scene: ArenaScene, state: ArenaState, sensor: RangefinderData, block_index: int, first_lane: int, end_lane: int
) -> None:
    """Cast the 16 rays of block `block_index` in each lane of [`first_lane`, `end_lane`)."""
    for lane in range(first_lane, end_lane):
        rotate_rays(state, sensor, block_index, lane)
        store_vector(state.rays.vectors, lane, INVERSE_DISTANCE, broadcast(sensor.miss_inverse_distance))
    cast_rays(scene, state, first_lane, end_lane)


@inlined
def _write_block(state: ArenaState, sensor: RangefinderData, block_index: int, first_lane: int, end_lane: int) -> None:
    """Write a full vector of readings per lane. Later sensors overwrite the elements past this sensor's inputs."""
    column = sensor.first_input + block_index * VECTOR_WIDTH
    offset = np.float32(sensor.offset)
    inverse_range = np.float32(sensor.inverse_range)
    for lane in range(first_lane, end_lane):
        if state.rays.origins[lane].active:
            distances = maximum(1 / load_vector(state.rays.vectors, lane, INVERSE_DISTANCE) - offset, 0.0)
            clearances = load_vector(state.clearances, lane, 0)
            store_vector(state.readings, lane, column, minimum(distances * inverse_range, 1.0))
            store_vector(state.clearances, lane, 0, minimum(distances, clearances))

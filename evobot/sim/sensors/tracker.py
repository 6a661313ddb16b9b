"""The tracker sensor: the positions and velocities of the nearest pedestrians and movers, in the robot's frame."""

import math
from dataclasses import dataclass

import numpy as np

from evobot.config.sensors import TRACK_SPEED_SCALE, Tracker
from evobot.sim.core.crowd_data import MOTION_ROWS, RADIUS, VX, VY, X, Y
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import find_entity_indices
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import clip
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.physics.bodies import compute_mover_position, get_body
from evobot.sim.physics.broad_phase import update_mover
from evobot.sim.physics.raycast import has_line_of_sight
from evobot.sim.program import Component
from evobot.world.arena import Arena

_VELOCITY_SECONDS = 0.01  # over which a mover's velocity is differenced
_SIGHT_MARGIN = 0.5  # cm short of its bounding circle, so that a body does not hide itself


@dataclass(frozen=True)
class TrackerData(NativeStruct):
    """The settings of a tracker, and its list of the nearest tracks."""

    first_input: int
    range: float
    speed_scale: float
    has_occlusion: bool
    tracks_pedestrians: bool
    movers: np.ndarray  # entity indices
    tracks: np.ndarray  # scratch, (count + 1, 5): the squared distance, dx, dy, vx and vy, nearest first


def build_component(world: Arena, sensor: Tracker, first_input: int, lane_count: int) -> Component:
    """Return the tracker component."""
    data = TrackerData(
        first_input=first_input,
        range=sensor.range,
        speed_scale=TRACK_SPEED_SCALE,
        has_occlusion=sensor.occlusion,
        tracks_pedestrians=sensor.of in (None, "pedestrian"),
        movers=find_entity_indices(world, sensor.of, "mover"),
        tracks=allocate_aligned((sensor.count + 1, 5)),
    )
    return Component(data, step=_read_tracks)


def _read_tracks(scene: ArenaScene, state: ArenaState, sensor: TrackerData) -> None:
    motion = state.crowd.motion
    for lane in range(len(state.episodes)):
        if not state.episodes[lane].changed:
            continue
        count = 0
        row = state.slots[lane] * MOTION_ROWS
        for index in range(state.crowd.count if sensor.tracks_pedestrians else 0):
            track = motion[row + X, index], motion[row + Y, index], motion[row + VX, index], motion[row + VY, index]
            count = _insert_track(scene, state, sensor, lane, count, track, state.crowd.constants[RADIUS, index])
        for entity in sensor.movers:
            if not state.absent[state.slots[lane], entity]:
                update_mover(scene, state, lane, entity)
                mover = get_body(state, lane, entity)
                seconds = state.physics.lanes[lane].steps * scene.dt + _VELOCITY_SECONDS
                x, y = compute_mover_position(scene.shapes, mover, seconds)
                mover_track = mover.x, mover.y, (x - mover.x) / _VELOCITY_SECONDS, (y - mover.y) / _VELOCITY_SECONDS
                count = _insert_track(
                    scene, state, sensor, lane, count, mover_track, scene.shapes.solids[entity].radius
                )
        _write_tracks(state, sensor, lane, count)


@inlined
def _insert_track(
    scene: ArenaScene,
    state: ArenaState,
    sensor: TrackerData,
    lane: int,
    count: int,
    track: tuple[float, float, float, float],
    radius: float,
) -> int:
    """Insert `track`, (x, y, vx, vy), into the `count` sorted tracks if it is visible. Return the new count."""
    body = state.bodies[lane]
    tracks = sensor.tracks
    dx = track[0] - body.x
    dy = track[1] - body.y
    squared_distance = dx * dx + dy * dy
    if squared_distance > (tracks[count - 1, 0] if count == len(tracks) - 1 else sensor.range**2):
        return count
    if sensor.has_occlusion:
        fraction = 1 - (radius + _SIGHT_MARGIN) / math.sqrt(squared_distance)
        if fraction > 0 and not has_line_of_sight(scene, state, lane, body.x, body.y, fraction * dx, fraction * dy):
            return count
    rank = count
    while rank and tracks[rank - 1, 0] > squared_distance:
        for field in range(5):
            tracks[rank, field] = tracks[rank - 1, field]
        rank -= 1
    tracks[rank, 0] = squared_distance
    tracks[rank, 1] = dx
    tracks[rank, 2] = dy
    tracks[rank, 3] = track[2]
    tracks[rank, 4] = track[3]
    return min(count + 1, len(tracks) - 1)


@inlined
def _write_tracks(state: ArenaState, sensor: TrackerData, lane: int, count: int) -> None:
    body = state.bodies[lane]
    readings = state.readings[lane]
    for rank in range(len(sensor.tracks) - 1):
        first = sensor.first_input + 5 * rank
        readings[first] = rank < count
        for field, scale in ((1, sensor.range), (3, sensor.speed_scale)):
            x = sensor.tracks[rank, field] / scale if rank < count else 0.0
            y = sensor.tracks[rank, field + 1] / scale if rank < count else 0.0
            readings[first + field] = clip(x * body.cos + y * body.sin, -1.0, 1.0)
            readings[first + field + 1] = clip(y * body.cos - x * body.sin, -1.0, 1.0)

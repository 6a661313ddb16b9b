"""Operations on one body: lookup, its pose at any time in a move, and the path of its moves."""

import numpy as np

from evobot.sim.collision.distance import SegmentEndpoints
from evobot.sim.collision.shapes import Shapes
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import clip, cos_sin, length
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import maximum


@inlined
def get_body(state: ArenaState, lane: int, solid_index: int) -> Row:
    """Return the body with `solid_index` in the episode of `lane`.

    The pose of a mover is stale until a broad-phase query updates it.
    """
    return state.all_bodies[state.rows[lane, solid_index]]


@inlined
def is_robot(scene: ArenaScene, body: Row) -> bool:
    """Return whether `body` is a robot."""
    return body.solid_index < scene.shapes.first_object


@inlined
def is_mover(scene: ArenaScene, body: Row) -> bool:
    """Return whether `body` is a mover or a door."""
    return body.solid_index >= scene.shapes.first_mover


@inlined
def is_door(scene: ArenaScene, body: Row) -> bool:
    """Return whether `body` is a door: a wall that can be deactivated, simulated as a stationary mover."""
    return body.solid_index >= scene.shapes.first_door


@inlined
def is_object(scene: ArenaScene, body: Row) -> bool:
    """Return whether `body` is a pushable object."""
    return scene.shapes.first_object <= body.solid_index < scene.shapes.first_mover


@inlined
def set_body_angle(body: Row, angle: float) -> None:
    """Set the orientation of `body` to `angle` in radians, and update its cached cosine and sine."""
    body.angle = angle
    body.cos, body.sin = cos_sin(angle)


@inlined
def start_move(body: Row) -> None:
    """Start the next move of `body` at the end pose and end time of its previous move. The caller sets the rates."""
    body.from_x = body.x
    body.from_y = body.y
    body.from_angle = body.angle
    body.from_cos, body.from_sin = body.cos, body.sin
    body.from_wall_distance = body.wall_distance
    body.from_remaining_seconds = body.remaining_seconds


@inlined
def compute_max_point_speed(shapes: Shapes, body: Row) -> float:
    """Return an upper bound on the speed of any outline point of `body` in its current move, in cm/s."""
    solid = shapes.solids[body.solid_index]
    return length(body.rate_x, body.rate_y) + abs(body.rate_angle) * solid.rotation_radius + solid.speed


@inlined
def extrapolate_pose(target: Row, body: Row, elapsed_seconds: float) -> None:
    """Set `target` to the pose of the robot or object `body` at `elapsed_seconds` into its move.

    `target` may be `body` itself.
    """
    target.x = body.from_x + body.rate_x * elapsed_seconds
    target.y = body.from_y + body.rate_y * elapsed_seconds
    set_body_angle(target, body.from_angle + body.rate_angle * elapsed_seconds)


@inlined
def compute_episode_time(scene: ArenaScene, state: ArenaState, lane: int, remaining_seconds: float) -> float:
    """Return the episode time in seconds at `remaining_seconds` before the end of the current step."""
    return state.physics.lanes[lane].steps * scene.dt + (scene.dt - remaining_seconds)


@inlined
def compute_mover_path_distance(shapes: Shapes, mover: Row, seconds: float) -> float:
    """Return the distance in cm that `mover` has covered along its path at the episode time `seconds`.

    The distance is a function of time only, so a distant mover does not need to be stepped.
    """
    return mover.along + shapes.solids[mover.solid_index].speed * mover.speed_fraction * maximum(
        seconds - mover.along_seconds, 0.0
    )


@inlined
def compute_mover_position(shapes: Shapes, mover: Row, seconds: float) -> tuple[float, float]:
    """Return the position of `mover` at the episode time `seconds`.

    The segment search starts at the cached `mover.waypoint_index`, which is nearly always correct, and updates that
    index.
    """
    solid = shapes.solids[mover.solid_index]
    path_distance = compute_mover_path_distance(shapes, mover, seconds)
    path_distance = clip(
        path_distance - np.floor(path_distance / solid.path_length) * solid.path_length, 0.0, solid.path_length
    )
    index = (
        mover.waypoint_index
        if shapes.waypoints[mover.waypoint_index].path_distance < path_distance
        else solid.first_waypoint
    )
    while shapes.waypoints[index + 1].path_distance < path_distance:
        index += 1
    start = shapes.waypoints[index]
    mover.waypoint_index = index
    offset = path_distance - start.path_distance
    return start.x + start.cos * offset, start.y + start.sin * offset


@compiled
def set_probe_pose(
    scene: ArenaScene, state: ArenaState, lane: int, body: Row, remaining_seconds: float, probe_index: int
) -> Row:
    """Set probe `probe_index` (0 or 1) to the pose of `body` at `remaining_seconds`, and return the probe."""
    probe = state.physics.probes[probe_index]
    probe.solid_index = body.solid_index
    probe.x = body.x
    probe.y = body.y
    probe.cos = body.cos
    probe.sin = body.sin
    probe.index = body.index
    probe.wall_distance = body.wall_distance
    if is_mover(scene, body):
        probe.x, probe.y = compute_mover_position(
            scene.shapes, body, compute_episode_time(scene, state, lane, remaining_seconds)
        )
    elif body.awake and remaining_seconds > body.remaining_seconds:
        extrapolate_pose(probe, body, body.from_remaining_seconds - remaining_seconds)
        probe.wall_distance = body.from_wall_distance - compute_max_point_speed(scene.shapes, body) * (
            body.from_remaining_seconds - remaining_seconds
        )
    return probe


@inlined
def record_contact(scene: ArenaScene, state: ArenaState, lane: int, body: Row, other: Row) -> None:
    """Record a contact between `body` and `other` if either is the robot of `lane`."""
    if is_robot(scene, body):
        record_robot_contact(scene, state, lane, other)
    elif is_robot(scene, other):
        record_robot_contact(scene, state, lane, body)


@inlined
def record_robot_contact(scene: ArenaScene, state: ArenaState, lane: int, other: Row) -> None:
    """Record a contact between the robot of `lane` and the body `other`."""
    state.touched[lane, other.solid_index] = 1
    if is_door(scene, other):
        state.robots[lane].touched_wall = 1
    elif is_mover(scene, other):
        state.robots[lane].touched_mover = 1
    elif is_object(scene, other):
        state.robots[lane].touched_object = 1
    else:
        state.robots[lane].touched_robot = 1


@inlined
def append_path_vertex(state: ArenaState, row: int) -> None:
    """Append the position of the body in `row` to its path. If the path is full, drop every second vertex first."""
    body = state.bodies[row]
    path = state.physics.paths[row]
    count = int(body.corners)
    if count == len(path):
        count //= 2
        for index in range(count):
            path[index, 0] = path[2 * index + 1, 0]
            path[index, 1] = path[2 * index + 1, 1]
    path[count, 0] = body.x
    path[count, 1] = body.y
    body.corners = count + 1


@inlined
def count_path_segments(state: ArenaState, row: int) -> int:
    """Return the number of segments in the last step's centre path of the robot or object in `row`."""
    return int(state.all_bodies[row].corners) + 1


@inlined
def get_path_segment(state: ArenaState, row: int, index: int) -> SegmentEndpoints:
    """Return segment `index` of the path of the body in `row`. The robot of a lane is in `state.rows[lane, 0]`."""
    body = state.all_bodies[row]
    paths = state.physics.paths
    ax, ay = (paths[row, index - 1, 0], paths[row, index - 1, 1]) if index else (body.last_x, body.last_y)
    bx, by = (paths[row, index, 0], paths[row, index, 1]) if index < body.corners else (body.x, body.y)
    return ax, ay, bx, by

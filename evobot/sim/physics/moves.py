"""One move of one island: Pymunk solves its contacts, and its bodies advance within the penetration limits.

Pymunk detects a contact only when two shapes overlap. A move therefore continues until an overlap approaches the
maximum penetration, and the next move starts with a solve at that pose. No move is long enough to carry the centre of a
body across a wall. These limits depend only on the bodies in the island.

An island is an array of rows of `state.bodies`. Its contacts are the first `pair_count` entries of
`state.physics.pairs`. A single robot is a tuple of one row, for which the same code compiles without loops.
"""

import math

import numpy as np

from evobot.sim.collision.distance import (
    CONTACT_MARGIN,
    NARROW_PHASE_DISTANCE,
    TOUCH_TOLERANCE,
    compute_separation,
    update_wall_distance,
)
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.physics_data import MAX_PAIR_TRAVEL_FRACTION, MAX_TRAVEL_FRACTION
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import maximum, minimum
from evobot.sim.physics.bodies import (
    append_path_vertex,
    compute_episode_time,
    compute_max_point_speed,
    compute_mover_path_distance,
    compute_mover_position,
    extrapolate_pose,
    is_mover,
    is_object,
    is_robot,
    start_move,
)
from evobot.sim.physics.chipmunk.engine import Engine
from evobot.sim.physics.contact_solver import solve_island, solve_robot
from evobot.sim.physics.steady_pushing import (
    MAX_STEADY_MOVE_SECONDS,
    discard_push,
    find_pushed_row,
    is_push_steady,
    record_push,
    request_warm_start,
)
from evobot.sim.physics.swept_contacts import detect_swept_wall_contact

type IslandRows = np.ndarray | tuple[int]

TIME_EPSILON = 1e-6  # seconds
# Floor friction changes the velocity of an object continuously, so it makes several short moves per step.
_MIN_OBJECT_MOVES_PER_STEP = 2
_MAX_SLIDE_SECONDS = 0.05
_MAX_IMPACTS_PER_STEP = 4  # Above this count, the bodies are treated as jammed.
_BISECTION_ITERATIONS = 6
# Static friction: a robot stops if walls limit it to below both this fraction of its command and this speed in cm/s.
_STICTION_FRACTION = 0.1
_STICTION_SPEED = 0.1


@inlined
def move_robot(scene: ArenaScene, state: ArenaState, engine: Engine, lane: int) -> None:
    """Execute the next move of the robot of `lane`, which touches no other body."""
    body = state.bodies[lane]
    robot = state.robots[lane]
    lane_state = state.physics.lanes[lane]
    solid = scene.shapes.solids[body.solid_index]
    island = (lane,)
    duration = body.remaining_seconds
    start_move(body)
    is_same_command = robot.commanded_speed == lane_state.stuck_speed and robot.commanded_turn == lane_state.stuck_turn
    is_same_command &= robot.commanded_lateral == lane_state.stuck_lateral
    if robot.stuck and is_same_command and not state.options.full_physics:
        body.remaining_seconds = 0.0  # The solver inputs would be identical to those of the last step.
        return
    set_commanded_rates(state, lane)
    robot.stuck = 0
    discard_push(state, lane)
    max_travel = MAX_TRAVEL_FRACTION * solid.half_thickness
    duration = limit_move_duration(scene, state, island, duration, max_travel)
    if body.wall_distance < CONTACT_MARGIN or state.options.full_physics:
        solve_robot(scene, state, engine, lane, duration)
        solved_speed = abs(body.rate_x) + abs(body.rate_y) + abs(body.rate_angle) * solid.half_axle
        commanded_speed = (
            abs(robot.commanded_speed) + abs(robot.commanded_lateral) + abs(robot.commanded_turn) * solid.half_axle
        )
        if solved_speed < minimum(_STICTION_SPEED, _STICTION_FRACTION * commanded_speed):
            body.vx = body.vy = body.spin = body.rate_x = body.rate_y = body.rate_angle = 0.0
            lane_state.stuck_speed = robot.commanded_speed
            lane_state.stuck_lateral = robot.commanded_lateral
            lane_state.stuck_turn = robot.commanded_turn
            robot.stuck = body.remaining_seconds == scene.dt
            duration = body.remaining_seconds
        duration = limit_move_duration(scene, state, island, duration, 1.25 * max_travel)
    else:
        body.vx = body.rate_x
        body.vy = body.rate_y
        body.spin = body.rate_angle
    _advance_island(scene, state, lane, island, 0, duration, minimum(-solid.max_penetration, body.wall_distance))


@compiled
def move_island(
    scene: ArenaScene, state: ArenaState, engine: Engine, lane: int, island: np.ndarray, pair_count: int
) -> None:
    """Execute the next move of an `island` that is not a single robot."""
    duration = state.bodies[island[0]].remaining_seconds
    min_half_thickness = math.inf
    max_penetration = math.inf
    distance = math.inf
    is_at_rest = len(island) == 1
    pushed_row = find_pushed_row(scene, state, lane, island)
    is_steady = is_push_steady(state, lane, pushed_row)
    max_slide_duration = MAX_STEADY_MOVE_SECONDS if is_steady else get_max_slide_duration(scene)
    for row in island:
        body = state.bodies[row]
        solid = scene.shapes.solids[body.solid_index]
        min_half_thickness = minimum(min_half_thickness, solid.half_thickness)
        max_penetration = minimum(max_penetration, solid.max_penetration)
        distance = minimum(distance, body.wall_distance)
        start_move(body)
        if is_robot(scene, body):
            state.robots[row].stuck = 0
            set_commanded_rates(state, row)
            if pushed_row < 0:
                discard_push(state, lane)
        elif is_object(scene, body):
            body.rate_x = body.vx
            body.rate_y = body.vy
            body.rate_angle = body.spin
            is_at_rest &= body.vx == 0 and body.vy == 0 and body.spin == 0
            duration = duration if is_at_rest else minimum(duration, max_slide_duration)
    for index in range(pair_count):
        distance = minimum(distance, state.physics.pairs[index].distance)
    for row in island:
        if is_mover(scene, state.bodies[row]):  # A mover pauses while it presses on a body that does not yield.
            set_mover_velocity(
                scene, state, lane, state.bodies[row], pair_count > 0 and distance < -max_penetration / 2
            )
    if not is_at_rest:
        max_travel = min_half_thickness * (
            MAX_PAIR_TRAVEL_FRACTION if pair_count and not is_steady else MAX_TRAVEL_FRACTION
        )
        duration = limit_move_duration(scene, state, island, duration, max_travel)
        if pushed_row >= 0:
            request_warm_start(scene, state, engine, lane, pushed_row)
        solve_island(scene, state, engine, lane, island, pair_count, duration)
        if pushed_row >= 0:
            record_push(state, engine, lane, pushed_row)
        duration = limit_move_duration(scene, state, island, duration, 1.25 * max_travel)
    _advance_island(scene, state, lane, island, pair_count, duration, minimum(-max_penetration, distance))


@compiled
def truncate_move(scene: ArenaScene, state: ArenaState, lane: int, body: Row, remaining_seconds: float) -> None:
    """End the move of `body` early, at `remaining_seconds` before the end of the step."""
    set_body_pose_at(scene, state, lane, body, body.from_remaining_seconds - remaining_seconds, True)
    body.remaining_seconds = remaining_seconds


@inlined
def finish_move(scene: ArenaScene, state: ArenaState, lane: int, row: int) -> None:
    """Append the move of the body in `row` to its path, and record the wall contacts of a robot.

    Call this function only when the move can no longer be truncated.
    """
    body = state.bodies[row]
    if TIME_EPSILON < body.remaining_seconds < body.from_remaining_seconds:
        append_path_vertex(state, row)
    if is_robot(scene, body):
        robot = state.robots[row]
        robot.touching_wall = body.wall_distance < (
            TOUCH_TOLERANCE if abs(body.from_wall_distance) < TOUCH_TOLERANCE else 0.0
        )
        if not robot.touched_wall:
            robot.touched_wall = robot.touching_wall or detect_swept_wall_contact(scene, state, lane, body)


@inlined
def get_max_slide_duration(scene: ArenaScene) -> float:
    """Return the maximum duration in seconds of one move of a sliding object."""
    return minimum(scene.dt / _MIN_OBJECT_MOVES_PER_STEP, _MAX_SLIDE_SECONDS)


@inlined
def set_commanded_rates(state: ArenaState, lane: int) -> None:
    """Set the rates of the robot of `lane` to its commanded speed and turn rate."""
    body = state.bodies[lane]
    robot = state.robots[lane]
    lane_state = state.physics.lanes[lane]
    body.rate_x = robot.commanded_speed * lane_state.next_cos - robot.commanded_lateral * lane_state.next_sin
    body.rate_y = robot.commanded_speed * lane_state.next_sin + robot.commanded_lateral * lane_state.next_cos
    body.rate_angle = robot.commanded_turn


@inlined
def set_mover_velocity(scene: ArenaScene, state: ArenaState, lane: int, mover: Row, is_paused: bool) -> None:
    """Set the velocity of `mover` from its path, or stop it for this move if `is_paused`."""
    start_seconds = compute_episode_time(scene, state, lane, mover.from_remaining_seconds)
    mover.waiting = is_paused
    if is_paused:
        mover.along = compute_mover_path_distance(scene.shapes, mover, start_seconds)
        mover.along_seconds = start_seconds
        mover.vx = mover.vy = 0.0
    else:
        x, y = compute_mover_position(scene.shapes, mover, start_seconds + 1e-4)
        mover.vx, mover.vy = (x - mover.x) * 1e4, (y - mover.y) * 1e4


@inlined
def limit_move_duration(
    scene: ArenaScene, state: ArenaState, island: IslandRows, duration: float, max_travel: float
) -> float:
    """Return `duration`, reduced so that no point of a body in `island` moves more than `max_travel` cm."""
    for row in island:
        speed = compute_max_point_speed(scene.shapes, state.bodies[row])
        if speed * duration > max_travel:
            duration = maximum(max_travel / speed, TIME_EPSILON)
    return duration


@inlined
def _advance_island(
    scene: ArenaScene,
    state: ArenaState,
    lane: int,
    island: IslandRows,
    pair_count: int,
    duration: float,
    min_allowed_distance: float,
) -> None:
    """Move `island` for `duration` seconds, or until a distance would fall below `min_allowed_distance`."""
    if _set_island_poses(scene, state, lane, island, pair_count, duration) < min_allowed_distance:
        impact_count = 0
        for row in island:
            state.bodies[row].impacts += 1
            impact_count = max(impact_count, state.bodies[row].impacts)
        elapsed_seconds = (
            _bisect_contact_time(scene, state, lane, island, pair_count, duration, min_allowed_distance)
            if impact_count <= _MAX_IMPACTS_PER_STEP
            else 0.0
        )
        if elapsed_seconds > 0:
            duration = elapsed_seconds
        else:
            _move_jammed_bodies(scene, state, lane, island, pair_count, duration, min_allowed_distance)
    for row in island:
        state.bodies[row].remaining_seconds = state.bodies[row].from_remaining_seconds - duration


@compiled
def _bisect_contact_time(
    scene: ArenaScene,
    state: ArenaState,
    lane: int,
    island: IslandRows,
    pair_count: int,
    duration: float,
    min_allowed_distance: float,
) -> float:
    """Move `island` to a time with a new contact no deeper than `min_allowed_distance`, and return that time.

    The time is found by bisection, in seconds from the start of the move.
    """
    lower_seconds = 0.0
    upper_seconds = duration
    for _ in range(_BISECTION_ITERATIONS):
        elapsed_seconds = (lower_seconds + upper_seconds) / 2
        distance = _set_island_poses(scene, state, lane, island, pair_count, elapsed_seconds)
        if distance < min_allowed_distance:
            upper_seconds = elapsed_seconds
        elif distance < min_allowed_distance / 4:
            return elapsed_seconds
        else:
            lower_seconds = elapsed_seconds
    _set_island_poses(scene, state, lane, island, pair_count, lower_seconds)
    return lower_seconds


@compiled
def _move_jammed_bodies(
    scene: ArenaScene,
    state: ArenaState,
    lane: int,
    island: IslandRows,
    pair_count: int,
    duration: float,
    min_allowed_distance: float,
) -> None:
    """Move each body of a jammed `island` separately at its velocity; stop those that exceed the penetration limit."""
    _set_island_poses(scene, state, lane, island, pair_count, 0.0)
    for row in island:
        body = state.bodies[row]
        if not is_mover(scene, body):
            body.rate_x = body.vx
            body.rate_y = body.vy
            body.rate_angle = body.spin
        set_body_pose_at(scene, state, lane, body, duration, True)
        if _update_island_distances(scene, state, lane, island, pair_count) < min_allowed_distance:
            body.vx = body.vy = body.spin = body.rate_x = body.rate_y = body.rate_angle = 0.0
            if is_mover(scene, body):
                set_mover_velocity(scene, state, lane, body, True)
            set_body_pose_at(scene, state, lane, body, duration, True)
    _update_island_distances(scene, state, lane, island, pair_count)


@inlined
def _set_island_poses(
    scene: ArenaScene, state: ArenaState, lane: int, island: IslandRows, pair_count: int, elapsed_seconds: float
) -> float:
    """Set `island` to its poses at `elapsed_seconds` into the move, and return the minimum distance there."""
    for row in island:
        body = state.bodies[row]
        set_body_pose_at(scene, state, lane, body, elapsed_seconds, pair_count == 0 and is_robot(scene, body))
    return _update_island_distances(scene, state, lane, island, pair_count)


@inlined
def set_body_pose_at(
    scene: ArenaScene, state: ArenaState, lane: int, body: Row, elapsed_seconds: float, is_exact: bool
) -> None:
    """Set `body` to its pose at `elapsed_seconds` into its move, and update its wall distance.

    Unless `is_exact` is true, the distance to distant walls may be a lower bound.
    """
    if is_mover(scene, body):
        seconds = compute_episode_time(scene, state, lane, body.from_remaining_seconds - elapsed_seconds)
        body.along_seconds = seconds if body.waiting else body.along_seconds
        body.x, body.y = compute_mover_position(scene.shapes, body, seconds)
        return
    extrapolate_pose(body, body, elapsed_seconds)
    body.cached_other = -1
    if not (is_exact or state.options.full_physics or body.near_walls):
        body.wall_distance = body.from_wall_distance - compute_max_point_speed(scene.shapes, body) * elapsed_seconds
        if body.wall_distance > NARROW_PHASE_DISTANCE:
            return
    update_wall_distance(scene.grid, scene.shapes, state.physics.distances, state.episodes[lane].layout, body)


@inlined
def _update_island_distances(
    scene: ArenaScene, state: ArenaState, lane: int, island: IslandRows, pair_count: int
) -> float:
    """Update the pair distances of `island`, and return the minimum of its pair and wall distances."""
    min_distance = math.inf
    for row in island:
        min_distance = minimum(min_distance, state.bodies[row].wall_distance)
    if len(island) > 1:
        for index in range(pair_count):
            pair = state.physics.pairs[index]
            body_a = state.bodies[pair.first]
            body_b = state.bodies[pair.second]
            pair.distance = compute_separation(scene.grid, scene.shapes, state.episodes[lane].layout, body_a, body_b)
            body_a.cached_other = body_b.solid_index
            body_b.cached_other = body_a.solid_index
            body_a.cached_other_distance = body_b.cached_other_distance = pair.distance
            min_distance = minimum(min_distance, pair.distance)
    return min_distance

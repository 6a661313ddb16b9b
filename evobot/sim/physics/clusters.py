"""Motion of a cluster: a set of bodies and the pairs of them that could collide.

In each move, Pymunk solves the existing contacts, and all bodies advance together until an overlap is deep enough to be
a new contact. A move is never shorter than the time that a new contact needs to reach that depth. The move of any body
that would then penetrate too deeply is rolled back, so no overlap exceeds its limit, regardless of the forces.

The pairs form a linked list in `state.multi_robot.pairs`, terminated by -1.
"""

import math

import numpy as np

from evobot.sim.collision.distance import CONTACT_MARGIN, TOUCH_TOLERANCE, compute_separation
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.physics_data import MAX_PAIR_TRAVEL_FRACTION, MAX_TRAVEL_FRACTION
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import maximum, minimum
from evobot.sim.physics.bodies import (
    compute_max_point_speed,
    is_mover,
    is_object,
    is_robot,
    record_robot_contact,
    start_move,
)
from evobot.sim.physics.broad_phase import set_bounding_circle
from evobot.sim.physics.chipmunk.engine import Engine
from evobot.sim.physics.contact_solver import REST_SPEED, solve_island
from evobot.sim.physics.moves import (
    TIME_EPSILON,
    finish_move,
    get_max_slide_duration,
    limit_move_duration,
    set_body_pose_at,
    set_commanded_rates,
    set_mover_velocity,
)
from evobot.sim.physics.swept_contacts import detect_swept_pair_contact

_CONTACT_DEPTH_FRACTION = 0.5  # Depth of a new contact, as a fraction of the maximum penetration.


@compiled
def move_cluster(
    scene: ArenaScene,
    state: ArenaState,
    engine: Engine,
    lane: int,
    cluster: np.ndarray,
    first_pair: int,
    window: tuple[float, float],
) -> None:
    """Advance the bodies in the rows `cluster` through the time `window`.

    `window` is (start, end), each in seconds before the end of the step. `lane` is any lane of the episode, and
    `first_pair` is the head of the cluster's pair list.
    """
    remaining_seconds = window[0]
    speed_limit = state.multi_robot.grids[state.slots[lane]].speed_limit
    pair_index = first_pair
    layout = state.episodes[lane].layout
    while pair_index >= 0:
        pair = state.multi_robot.pairs[pair_index]
        pair.distance = compute_separation(
            scene.grid, scene.shapes, layout, state.bodies[pair.first], state.bodies[pair.second]
        )
        pair_index = pair.next
    while remaining_seconds > window[1] + TIME_EPSILON:
        duration, max_travel, max_penetration = _start_cluster_move(
            scene, state, lane, cluster, first_pair, remaining_seconds
        )
        body_count, pair_count = _collect_contacts(scene, state, cluster, first_pair)
        duration = _predict_move_duration(
            scene, state, cluster, minimum(duration, remaining_seconds - window[1]), max_travel
        )
        solved_duration = duration
        if body_count:
            solve_island(scene, state, engine, lane, state.physics.island[:body_count], pair_count, duration)
            for row in state.physics.island[:body_count]:
                _cancel_resting_drift(scene, state.bodies[row])
                _clamp_speed(scene, state.bodies[row], speed_limit)
            duration = limit_move_duration(scene, state, cluster, duration, 1.25 * max_travel)
        fraction = _try_move(scene, state, lane, cluster, first_pair, duration)
        if fraction < 1:
            duration = maximum(
                fraction * duration, limit_move_duration(scene, state, cluster, duration, max_penetration / 2)
            )
            if _try_move(scene, state, lane, cluster, first_pair, duration) < 1:
                _rollback_penetrations(scene, state, lane, cluster, first_pair)
        if duration < solved_duration and scene.shapes.first_object < scene.shapes.first_mover:
            _scale_velocity_changes(state, state.physics.island[:body_count], duration / solved_duration)
        remaining_seconds -= duration
        _commit_cluster_move(scene, state, lane, cluster, first_pair, remaining_seconds)


@inlined
def _start_cluster_move(
    scene: ArenaScene, state: ArenaState, lane: int, cluster: np.ndarray, first_pair: int, remaining_seconds: float
) -> tuple[float, float, float]:
    """Start the move of each body in `cluster`, and return the maximum duration, travel and penetration of the move."""
    duration = remaining_seconds
    max_travel = math.inf
    max_penetration = math.inf
    for row in cluster:
        body = state.bodies[row]
        solid = scene.shapes.solids[body.solid_index]
        body.remaining_seconds = remaining_seconds
        body.island_mark = 0
        max_travel = minimum(
            max_travel,
            solid.half_thickness * (MAX_PAIR_TRAVEL_FRACTION if solid.rotation_radius else MAX_TRAVEL_FRACTION),
        )
        max_penetration = minimum(max_penetration, solid.max_penetration)
        start_move(body)
        if is_robot(scene, body):
            set_commanded_rates(state, row)
        elif is_object(scene, body):
            body.rate_x = body.vx
            body.rate_y = body.vy
            body.rate_angle = body.spin
            duration = minimum(duration, get_max_slide_duration(scene)) if body.vx or body.vy or body.spin else duration
        else:
            set_mover_velocity(scene, state, lane, body, _is_mover_blocked(scene, state, row, first_pair))
    return duration, max_travel, max_penetration


@inlined
def _predict_move_duration(
    scene: ArenaScene, state: ArenaState, cluster: np.ndarray, duration: float, max_travel: float
) -> float:
    """Return `duration`, reduced so that no body is expected to move more than `max_travel` cm.

    A robot that touches another body is expected to keep its last velocity, so a deadlock needs few solves.
    """
    for row in cluster:
        body = state.bodies[row]
        speed = compute_max_point_speed(scene.shapes, body)
        if body.island_mark and is_robot(scene, body):
            rotation_radius = scene.shapes.solids[body.solid_index].rotation_radius
            speed = minimum(speed, length(body.vx, body.vy) + abs(body.spin) * rotation_radius)
        if speed * duration > max_travel:
            duration = maximum(max_travel / speed, TIME_EPSILON)
    return duration


@inlined
def _is_mover_blocked(scene: ArenaScene, state: ArenaState, row: int, pair_index: int) -> bool:
    """Return whether the mover in `row` is blocked by a body that it cannot displace, and must therefore pause."""
    while pair_index >= 0:
        pair = state.multi_robot.pairs[pair_index]
        if pair.second == row and pair.distance < -_CONTACT_DEPTH_FRACTION * _get_max_penetration(scene, state, pair):
            return True
        pair_index = pair.next
    return False


@inlined
def _get_max_penetration(scene: ArenaScene, state: ArenaState, pair: Row) -> float:
    """Return the maximum penetration of `pair` in cm."""
    solid_a = scene.shapes.solids[state.bodies[pair.first].solid_index]
    solid_b = scene.shapes.solids[state.bodies[pair.second].solid_index]
    return minimum(solid_a.max_penetration, solid_b.max_penetration)


@inlined
def _collect_contacts(scene: ArenaScene, state: ArenaState, cluster: np.ndarray, pair_index: int) -> tuple[int, int]:
    """Fill `state.physics.island` and `state.physics.pairs` for the solver, and return the length of each.

    If the world has objects, pairs with a very small separation are included. An omitted robot would return to full
    speed immediately, and its repeated impacts would exceed its motor force.
    """
    physics = state.physics
    body_count = 0
    pair_count = 0
    has_objects = scene.shapes.first_object < scene.shapes.first_mover
    while pair_index >= 0:
        pair = state.multi_robot.pairs[pair_index]
        if pair.distance < (_get_max_penetration(scene, state, pair) if has_objects else CONTACT_MARGIN):
            physics.pairs[pair_count].first = pair.first
            physics.pairs[pair_count].second = pair.second
            pair_count += 1
            state.bodies[pair.first].island_mark = state.bodies[pair.second].island_mark = 1
        pair_index = pair.next
    for row in cluster:
        body = state.bodies[row]
        is_sliding = is_object(scene, body) and (body.vx != 0 or body.vy != 0 or body.spin != 0)
        if body.island_mark or is_sliding or (is_robot(scene, body) and body.wall_distance < CONTACT_MARGIN):
            physics.island[body_count] = row
            body_count += 1
            state.multi_robot.nodes[body.index].vx = body.vx
            state.multi_robot.nodes[body.index].vy = body.vy
        elif is_robot(scene, body):
            body.vx = body.rate_x
            body.vy = body.rate_y
            body.spin = body.rate_angle
            body.fx = body.fy = body.torque = 0.0
    return body_count, pair_count


@inlined
def _cancel_resting_drift(scene: ArenaScene, body: Row) -> None:
    """Cancel the overlap correction of `body` if it is an object at rest.

    The correction ignores friction, so it would let robots displace an object that is too heavy for their motors.
    """
    if is_object(scene, body) and abs(body.vx) + abs(body.vy) <= REST_SPEED:
        body.rate_x = 0.0
        body.rate_y = 0.0
        body.rate_angle = body.spin


@inlined
def _scale_velocity_changes(state: ArenaState, rows: np.ndarray, fraction: float) -> None:
    """Scale the velocity change of the bodies in `rows` by `fraction`.

    In a truncated move, the motors and floor friction act for only that fraction of the solved duration.
    """
    for row in rows:
        body = state.bodies[row]
        previous = state.multi_robot.nodes[body.index]
        body.vx = previous.vx + fraction * (body.vx - previous.vx)
        body.vy = previous.vy + fraction * (body.vy - previous.vy)


@inlined
def _clamp_speed(scene: ArenaScene, body: Row, speed_limit: float) -> None:
    """Limit the rates of `body` to `speed_limit`, so that it cannot collide with a body outside the cluster."""
    speed = compute_max_point_speed(scene.shapes, body)
    if speed > speed_limit and not is_mover(scene, body):
        fraction = speed_limit / speed
        body.rate_x = fraction * body.rate_x
        body.rate_y = fraction * body.rate_y
        body.rate_angle = fraction * body.rate_angle


@inlined
def _compute_move_fraction(start_distance: float, end_distance: float, max_penetration: float) -> float:
    """Return 1 if the change in distance is allowed, else the approximate move fraction that creates a new contact."""
    return (
        1.0
        if end_distance >= minimum(-max_penetration, start_distance)
        else (start_distance + _CONTACT_DEPTH_FRACTION * max_penetration) / (start_distance - end_distance)
    )


@inlined
def _compute_wall_move_fraction(scene: ArenaScene, body: Row) -> float:
    """Return the fraction of the move of `body` that the walls allow."""
    return _compute_move_fraction(
        body.from_wall_distance, body.wall_distance, scene.shapes.solids[body.solid_index].max_penetration
    )


@inlined
def _compute_pair_move_fraction(scene: ArenaScene, state: ArenaState, lane: int, pair: Row) -> float:
    """Update `pair.after`, and return the fraction of the move that `pair` allows."""
    layout = state.episodes[lane].layout
    pair.after = compute_separation(
        scene.grid, scene.shapes, layout, state.bodies[pair.first], state.bodies[pair.second]
    )
    return _compute_move_fraction(pair.distance, pair.after, _get_max_penetration(scene, state, pair))


@compiled
def _try_move(
    scene: ArenaScene, state: ArenaState, lane: int, cluster: np.ndarray, pair_index: int, duration: float
) -> float:
    """Set `cluster` to its poses at `duration` seconds into the move, and return the minimum allowed move fraction."""
    fraction = 1.0
    for row in cluster:
        set_body_pose_at(scene, state, lane, state.bodies[row], duration, False)
        fraction = minimum(fraction, _compute_wall_move_fraction(scene, state.bodies[row]))
    while pair_index >= 0:
        fraction = minimum(
            fraction, _compute_pair_move_fraction(scene, state, lane, state.multi_robot.pairs[pair_index])
        )
        pair_index = state.multi_robot.pairs[pair_index].next
    return fraction


@compiled
def _rollback_penetrations(
    scene: ArenaScene, state: ArenaState, lane: int, cluster: np.ndarray, first_pair: int
) -> None:
    """Roll back the moves in `cluster` that exceed a penetration limit, then those that hit a rolled-back body."""
    for row in cluster:
        state.bodies[row].island_mark = _compute_wall_move_fraction(scene, state.bodies[row]) < 1
    has_rollback = True
    while has_rollback:
        pair_index = first_pair
        has_rollback = False
        while pair_index >= 0:
            pair = state.multi_robot.pairs[pair_index]
            if _compute_pair_move_fraction(scene, state, lane, pair) < 1:
                state.bodies[pair.first].island_mark |= 1
                state.bodies[pair.second].island_mark |= 1
            pair_index = pair.next
        for row in cluster:
            body = state.bodies[row]
            if body.island_mark == 1:
                body.island_mark = 3
                has_rollback = True
                body.vx = body.vy = body.spin = body.rate_x = body.rate_y = body.rate_angle = 0.0
                set_body_pose_at(scene, state, lane, body, 0.0, True)


@inlined
def _commit_cluster_move(
    scene: ArenaScene, state: ArenaState, lane: int, cluster: np.ndarray, pair_index: int, remaining_seconds: float
) -> None:
    """Commit the last trial move of `cluster`, and record its contacts."""
    for row in cluster:
        body = state.bodies[row]
        body.remaining_seconds = remaining_seconds
        if is_mover(scene, body):
            if body.island_mark > 1:
                set_mover_velocity(scene, state, lane, body, True)
                set_body_pose_at(scene, state, lane, body, body.from_remaining_seconds - remaining_seconds, True)
            continue
        if is_robot(scene, body):
            state.robots[row].touching_body = 0
        else:
            set_bounding_circle(scene, state, lane, body)
        finish_move(scene, state, lane, row)
    while pair_index >= 0:
        pair = state.multi_robot.pairs[pair_index]
        body_a = state.bodies[pair.first]
        body_b = state.bodies[pair.second]
        if is_robot(scene, body_a) and (
            pair.after < TOUCH_TOLERANCE or _has_new_swept_contact(scene, state, lane, pair)
        ):
            _record_cluster_contact(scene, state, pair.first, body_b, pair.after < TOUCH_TOLERANCE)
            if is_robot(scene, body_b):
                _record_cluster_contact(scene, state, pair.second, body_a, pair.after < TOUCH_TOLERANCE)
        pair.distance = pair.after
        pair_index = pair.next


@inlined
def _record_cluster_contact(scene: ArenaScene, state: ArenaState, lane: int, other: Row, is_persistent: bool) -> None:
    """Record a contact of the robot of `lane` with `other`, which lasts to the end of the move if `is_persistent`."""
    record_robot_contact(scene, state, lane, other)
    state.robots[lane].touching_body = maximum(state.robots[lane].touching_body, 1.0 * is_persistent)


@inlined
def _has_new_swept_contact(scene: ArenaScene, state: ArenaState, lane: int, pair: Row) -> bool:
    """Return whether `pair`, whose first body is a robot, overlapped in mid-move and has no contact recorded yet."""
    body_a = state.bodies[pair.first]
    body_b = state.bodies[pair.second]
    is_recorded = state.touched[pair.first, body_b.solid_index] != 0
    if is_robot(scene, body_b):
        is_recorded &= state.touched[pair.second, body_a.solid_index] != 0
    return not is_recorded and detect_swept_pair_contact(scene, state, lane, pair)

"""Island search: finds the sets of bodies that are connected by contacts.

A sleeping object or mover is woken when it joins an island.
"""

import numpy as np

from evobot.sim.collision.distance import CONTACT_MARGIN, TOUCH_TOLERANCE, compute_separation, update_wall_distance
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.physics_data import UNMEASURED
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.native_struct import Row
from evobot.sim.physics.bodies import get_body, is_mover, record_contact, set_probe_pose, start_move
from evobot.sim.physics.broad_phase import find_bodies
from evobot.sim.physics.moves import finish_move, truncate_move

_UNVISITED, _QUEUED, _VISITED = range(3)  # Values of `body.search`.


@inlined
def find_least_advanced_body(state: ArenaState, lane: int) -> int:
    """Return the row of the awake body with the most remaining step time. Ties resolve to the lowest row."""
    best_row = state.physics.awake[lane, 0]
    for index in range(1, state.physics.lanes[lane].awake):
        row = state.physics.awake[lane, index]
        remaining_seconds = state.bodies[row].remaining_seconds
        best_remaining_seconds = state.bodies[best_row].remaining_seconds
        if remaining_seconds > best_remaining_seconds or (
            remaining_seconds == best_remaining_seconds and row < best_row
        ):
            best_row = row
    return best_row


@compiled
def wake_body(scene: ArenaScene, state: ArenaState, lane: int, row: int, remaining_seconds: float) -> None:
    """Wake the body in `row`, and truncate its move at `remaining_seconds` before the end of the step."""
    body = state.bodies[row]
    physics = state.physics
    if not body.awake:
        physics.awake[lane, physics.lanes[lane].awake] = row
        physics.lanes[lane].awake += 1
        body.awake = 1
        body.waiting = 0
        body.impacts = 0
        body.remaining_seconds = scene.dt
        body.rate_x = body.rate_y = body.rate_angle = 0.0
        if body.wall_distance == UNMEASURED:
            update_wall_distance(scene.grid, scene.shapes, physics.distances, state.episodes[lane].layout, body)
        start_move(body)
    if body.remaining_seconds != remaining_seconds:
        truncate_move(scene, state, lane, body, remaining_seconds)


@compiled
def find_island(scene: ArenaScene, state: ArenaState, lane: int, seed_row: int) -> tuple[int, int]:
    """Fill `state.physics.island` and `state.physics.pairs` from the body in `seed_row`, at the end of its move.

    The last move of each member is finished, and members that have advanced further in time are rolled back.

    Returns:
        The body count and the pair count.
    """
    physics = state.physics
    remaining_seconds = state.bodies[seed_row].remaining_seconds
    physics.island[0] = seed_row
    visited_count = 0
    body_count = 1
    pair_count = 0
    while visited_count < body_count:
        row = physics.island[visited_count]
        body = state.bodies[row]
        body.island_mark = _VISITED
        visited_count += 1
        if remaining_seconds < scene.dt:
            finish_move(scene, state, lane, row)
        circle = body.x, body.y, scene.shapes.solids[body.solid_index].radius
        for solid_index in physics.candidates[: find_bodies(scene, state, lane, circle, 0, 1.0)]:
            other = get_body(state, lane, solid_index)
            if other.island_mark == _VISITED or (is_mover(scene, body) and is_mover(scene, other)):
                continue
            distance = _compute_distance_at(scene, state, lane, body, other, remaining_seconds)
            if distance >= CONTACT_MARGIN:
                continue
            if other.island_mark == _UNVISITED:
                wake_body(scene, state, lane, state.rows[lane, solid_index], remaining_seconds)
                other.island_mark = _QUEUED
                physics.island[body_count] = state.rows[lane, solid_index]
                body_count += 1
            pair = physics.pairs[pair_count]
            pair_count += 1
            pair.first = row
            pair.second = state.rows[lane, solid_index]
            pair.distance = distance
            if distance < TOUCH_TOLERANCE and remaining_seconds < scene.dt:
                record_contact(scene, state, lane, body, other)
    return body_count, pair_count


@inlined
def release_island(state: ArenaState, island: np.ndarray) -> None:
    """Reset the search state of the bodies in `island`."""
    for row in island:
        state.bodies[row].island_mark = _UNVISITED


@compiled
def record_body_contacts(scene: ArenaScene, state: ArenaState, lane: int) -> None:
    """Record the bodies that the robot of `lane` touches at the end of a step."""
    body = state.bodies[lane]
    state.robots[lane].touching_body = 0
    circle = body.x, body.y, scene.shapes.solids[body.solid_index].radius
    for solid_index in state.physics.candidates[
        : find_bodies(scene, state, lane, circle, scene.shapes.first_object, 1.0)
    ]:
        other = get_body(state, lane, solid_index)
        if _compute_distance_at(scene, state, lane, body, other, body.remaining_seconds) < TOUCH_TOLERANCE:
            state.robots[lane].touching_body = 1
            record_contact(scene, state, lane, body, other)


@inlined
def _compute_distance_at(
    scene: ArenaScene, state: ArenaState, lane: int, body: Row, other: Row, remaining_seconds: float
) -> float:
    """Return the signed distance in cm from `body`, at the end of its move, to `other` at `remaining_seconds`."""
    is_cached = body.cached_other == other.solid_index and other.cached_other == body.solid_index
    if (
        is_cached
        and not (is_mover(scene, body) or is_mover(scene, other))
        and not (other.awake and remaining_seconds > other.remaining_seconds)
    ):
        return body.cached_other_distance
    posed_other = (
        other if other.island_mark == _QUEUED else set_probe_pose(scene, state, lane, other, remaining_seconds, 0)
    )
    return compute_separation(scene.grid, scene.shapes, state.episodes[lane].layout, body, posed_other)

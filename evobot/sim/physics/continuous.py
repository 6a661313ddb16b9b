"""Continuous collision detection between bodies, by conservative advancement.

Two bodies cannot collide within their distance divided by their maximum closing speed. Time is repeatedly advanced by
that interval, until the moves end or the overlap is deep enough for Pymunk to solve. All times are in seconds before
the end of the step, so a larger value is earlier.
"""

import numpy as np

from evobot.sim.collision.distance import CONTACT_MARGIN, SWEEP_TOLERANCE, compute_separation
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import maximum, minimum
from evobot.sim.physics.bodies import (
    compute_max_point_speed,
    get_body,
    is_mover,
    is_robot,
    record_contact,
    set_probe_pose,
)
from evobot.sim.physics.broad_phase import find_bodies, set_bounding_circle
from evobot.sim.physics.moves import truncate_move

NO_IMPACT = -1.0
_IMPACT_DEPTH_FRACTION = 0.5  # Maximum depth of an impact, as a fraction of the penetration that both bodies allow.


@compiled
def stop_at_first_impact(scene: ArenaScene, state: ArenaState, lane: int, island: np.ndarray, pair_count: int) -> None:
    """Truncate the move of `island` at the first impact of a member with a body that it was not touching."""
    impact_time = NO_IMPACT
    for row in island:
        body = state.bodies[row]
        if not is_mover(scene, body):
            set_bounding_circle(scene, state, lane, body, length(body.x - body.from_x, body.y - body.from_y))
    if 2 * pair_count == len(scene.shapes.solids) * (len(scene.shapes.solids) - 1):
        return  # All pairs are already in contact, as when a robot pushes the only box.
    for row in island:
        impact_time = maximum(impact_time, find_first_impact(scene, state, lane, row, pair_count, False))
    if impact_time > state.bodies[island[0]].remaining_seconds:
        for row in island:
            truncate_move(scene, state, lane, state.bodies[row], impact_time)


@compiled
def find_first_impact(
    scene: ArenaScene, state: ArenaState, lane: int, row: int, pair_count: int, may_start_in_contact: bool
) -> float:
    """Return the remaining step time at the first impact of the body in `row`, or `NO_IMPACT`.

    The first `pair_count` pairs are skipped. Bodies that have not moved yet are also skipped, because their sweeps test
    against the body in `row`. If `may_start_in_contact` is true, a contact at the start of the move is an impact.
    """
    body = state.bodies[row]
    shapes = scene.shapes
    impact_time = NO_IMPACT
    contact_time = NO_IMPACT
    contact_index = 0
    circle = (
        body.x,
        body.y,
        shapes.solids[body.solid_index].radius
        + compute_max_point_speed(shapes, body) * (body.from_remaining_seconds - body.remaining_seconds),
    )
    # Other bodies that might hit a sleeping object test against it in their own sweeps.
    start_index = 0 if body.awake else shapes.first_mover
    for solid_index in state.physics.candidates[: find_bodies(scene, state, lane, circle, start_index, 1.0)]:
        other = get_body(state, lane, solid_index)
        if solid_index == body.solid_index or (is_mover(scene, body) and is_mover(scene, other)):
            continue
        end_time = maximum(body.remaining_seconds, other.remaining_seconds) if other.awake else body.remaining_seconds
        if (end_time < body.from_remaining_seconds or may_start_in_contact) and not _is_listed_pair(
            state, pair_count, row, state.rows[lane, solid_index]
        ):
            depth = _IMPACT_DEPTH_FRACTION * minimum(
                shapes.solids[body.solid_index].max_penetration, shapes.solids[solid_index].max_penetration
            )
            if _is_contact_unrecorded(scene, state, lane, body, other):
                overlap_time = _find_overlap_time(scene, state, lane, body, other, end_time, 0.0, may_start_in_contact)
                if overlap_time < 0:
                    continue
                contact_time, contact_index = (
                    (overlap_time, solid_index) if overlap_time > contact_time else (contact_time, contact_index)
                )
            impact_time = maximum(
                impact_time, _find_overlap_time(scene, state, lane, body, other, end_time, depth, may_start_in_contact)
            )
    if maximum(impact_time, 0.0) <= contact_time < body.from_remaining_seconds:
        record_contact(scene, state, lane, body, get_body(state, lane, contact_index))
    return impact_time


@inlined
def _is_contact_unrecorded(scene: ArenaScene, state: ArenaState, lane: int, body: Row, other: Row) -> bool:
    """Return whether `body` or `other` is the robot, and no contact between them is recorded yet."""
    has_robot = is_robot(scene, body) or is_robot(scene, other)
    return has_robot and not state.touched[lane, max(body.solid_index, other.solid_index)]


@inlined
def _is_listed_pair(state: ArenaState, pair_count: int, row: int, other_row: int) -> bool:
    """Return whether `row` and `other_row` form one of the first `pair_count` pairs, in either order."""
    found = False
    for index in range(pair_count):
        pair = state.physics.pairs[index]
        found |= (pair.first == row and pair.second == other_row) or (pair.first == other_row and pair.second == row)
    return found


@compiled
def _find_overlap_time(
    scene: ArenaScene,
    state: ArenaState,
    lane: int,
    body: Row,
    other: Row,
    end_time: float,
    depth: float,
    may_start_in_contact: bool,
) -> float:
    """Return the remaining step time at which `body` first overlaps `other`, or `NO_IMPACT`.

    The search runs from the start of the move of `body` to `end_time`. If `depth` is 0, any overlap counts. Otherwise
    the overlap is between `depth` / 4 and `depth`, or of any depth at `end_time`.
    """
    solid = scene.shapes.solids[body.solid_index]
    other_solid = scene.shapes.solids[other.solid_index]
    awake_factor = 1.0 * other.awake  # The rates of a sleeping body are stale.
    speed = (
        length(body.rate_x - other.rate_x * awake_factor, body.rate_y - other.rate_y * awake_factor)
        + solid.speed
        + other_solid.speed
    )
    speed += (
        abs(body.rate_angle) * solid.rotation_radius
        + abs(other.rate_angle) * other_solid.rotation_radius * awake_factor
    )
    remaining_seconds = body.from_remaining_seconds
    threshold = CONTACT_MARGIN if may_start_in_contact else -np.inf
    while True:
        probe = set_probe_pose(scene, state, lane, body, remaining_seconds, 0)
        other_probe = set_probe_pose(scene, state, lane, other, remaining_seconds, 1)
        distance = compute_separation(scene.grid, scene.shapes, state.episodes[lane].layout, probe, other_probe)
        if distance < threshold:
            return remaining_seconds
        if remaining_seconds <= end_time or not distance < speed * (remaining_seconds - end_time):
            return NO_IMPACT
        remaining_seconds = maximum(
            remaining_seconds - maximum(distance + depth, maximum(distance, 0.0) + SWEEP_TOLERANCE) / speed, end_time
        )
        threshold = -depth / 4 if remaining_seconds > end_time else 0.0

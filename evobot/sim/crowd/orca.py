"""Optimal reciprocal collision avoidance (van den Berg and others, 2011), for a block of 16 pedestrians at a time.

Each neighbour excludes a half-plane of velocities. Only a few of those bind, so the solver repeatedly finds the most
violated one, and adds it to a short list. The optimum is that of the full program.
"""

import math
from dataclasses import dataclass

import numpy as np

from evobot.sim.crowd.linear_program import (
    NEVER_VIOLATED,
    TOLERANCE,
    HalfPlane,
    Velocity,
    load_plane,
    measure_violation,
    minimize_violation,
    optimize_on_boundary,
    select_velocities,
    solve_program,
    store_plane,
)
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import VECTOR_WIDTH, Vector, broadcast, is_any_true, maximum, where

MAX_HARD_PLANES = 256
_MAX_BINDING_PLANES = 64


@dataclass(frozen=True)
class OrcaScratch(NativeStruct):
    """The half-planes of one block of pedestrians, in the layout of `linear_program`."""

    neighbour_planes: np.ndarray
    planes: np.ndarray  # the walls' half-planes, which are never relaxed, and then those that may bind
    projected_planes: np.ndarray


def make_orca_scratch(agent_count: int) -> OrcaScratch:
    """Allocate the half-planes for a block of pedestrians among `agent_count` pedestrians and robots."""
    plane_count = MAX_HARD_PLANES + _MAX_BINDING_PLANES
    # An odd row length, in cache lines, keeps the three rows out of the same cache sets.
    shapes = ((3, (count | 1) * VECTOR_WIDTH) for count in (agent_count, plane_count, plane_count))
    return OrcaScratch(*(allocate_aligned(shape, np.float32) for shape in shapes))


@inlined
def compute_half_plane(
    relative_motion: tuple[Vector, Vector, Vector, Vector],
    combined_radius: Vector,
    velocity: Velocity,
    settings: tuple[Vector, float, float],
) -> HalfPlane:
    """Return the half-plane that one neighbour imposes on each pedestrian.

    Args:
        relative_motion: The neighbour's x and y minus the pedestrian's, and the pedestrian's vx and vy minus its.
        combined_radius: The distance at which they would collide.
        velocity: The pedestrian's current velocity.
        settings: 1 / the pedestrian's horizon, 1 / the time step, and the pedestrian's fraction of the evasion.
    """
    px, py, vx, vy = relative_motion
    inverse_horizon, inverse_dt, responsibility = settings
    squared_distance = px * px + py * py
    squared_radius = combined_radius * combined_radius
    is_overlapping = squared_distance <= squared_radius
    inverse_time = where(is_overlapping, inverse_dt, inverse_horizon)
    # The nearest point of the velocity obstacle is on its cut-off circle, or on one of the two legs of its cone.
    wx = vx - px * inverse_time
    wy = vy - py * inverse_time
    squared_offset = wx * wx + wy * wy
    projection = wx * px + wy * py
    is_on_circle = is_overlapping | ((projection < 0) & (projection * projection > squared_radius * squared_offset))
    root = np.sqrt(where(is_on_circle, squared_offset, squared_distance - squared_radius))
    leg = where(px * wy > py * wx, root, -root)
    scale = 1 / maximum(where(is_on_circle, squared_offset, squared_distance), 1e-18)  # need not wait for `root`
    nx = where(is_on_circle, wx * root, -(py * leg + px * combined_radius)) * scale
    ny = where(is_on_circle, wy * root, px * leg - py * combined_radius) * scale
    evasion = where(is_on_circle, combined_radius * inverse_time - root, -(vx * nx + vy * ny))
    return nx, ny, nx * velocity[0] + ny * velocity[1] + evasion * responsibility


@inlined
def _find_most_violated(planes: np.ndarray, count: int, velocity: Velocity) -> tuple[HalfPlane, Vector]:
    """Return the one of the first `count` half-planes that `velocity` violates most, and the violation."""
    nx = ny = broadcast(0)
    offset = max_violation = broadcast(NEVER_VIOLATED)
    for index in range(count):
        plane = load_plane(planes, index)
        violation = measure_violation(plane, velocity)
        is_worse = violation > max_violation
        nx, ny, offset = where(is_worse, plane[0], nx), where(is_worse, plane[1], ny), where(is_worse, plane[2], offset)
        max_violation = maximum(violation, max_violation)
    return (nx, ny, offset), max_violation


@inlined
def solve_orca(
    scratch: OrcaScratch, hard_count: int, neighbour_count: int, speed: Vector, preferred: Velocity
) -> Velocity:
    """Return the permitted velocity nearest to `preferred`, or else the one whose worst violation is least.

    It is within `speed`, and satisfies the first `hard_count` of `scratch.planes`, all of which must permit 0.
    """
    planes = scratch.planes
    velocity = solve_program(planes, hard_count, speed, preferred)
    is_active = velocity[0] == velocity[0]
    velocity = select_velocities(is_active, velocity, (broadcast(0), broadcast(0)))
    relaxation = broadcast(0)  # the least possible violation of the half-planes so far
    for index in range(hard_count, hard_count + min(neighbour_count, _MAX_BINDING_PLANES)):
        plane, violation = _find_most_violated(scratch.neighbour_planes, neighbour_count, velocity)
        is_active = is_active & (violation > relaxation + TOLERANCE)
        if not is_any_true(is_active):
            break
        store_plane(planes, index, plane)
        candidate = optimize_on_boundary(planes, index, where(relaxation > 0, math.nan, speed), preferred)
        is_infeasible = is_active & ~(candidate[0] == candidate[0])
        if is_any_true(is_infeasible):
            relaxed_speed = where(is_infeasible, speed, math.nan)
            relaxed = minimize_violation(planes, scratch.projected_planes, hard_count, index, relaxed_speed)
            candidate = select_velocities(is_infeasible, relaxed, candidate)
            relaxation = where(is_infeasible, maximum(measure_violation(plane, relaxed), 1e-9), relaxation)
            is_active = is_active & (candidate[0] == candidate[0])
        velocity = select_velocities(is_active, candidate, velocity)
    return velocity

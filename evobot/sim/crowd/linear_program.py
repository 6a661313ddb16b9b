"""The two-dimensional linear programs that select a velocity within half-planes and a speed limit, 16 at a time.

A half-plane (nx, ny, b) has a unit normal, and permits the velocities v with n . v >= b. An array of half-planes has
those three rows, and one vector of columns for each half-plane, with one element per program. A program with no
solution, or whose `speed` is NaN, has NaN as its velocity.
"""

import math

import numpy as np

from evobot.sim.jit.arrays import load_vector, store_vector
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.maths import length
from evobot.sim.jit.vector import VECTOR_WIDTH, Vector, is_any_true, maximum, minimum, where

type Velocity = tuple[Vector, Vector]
type HalfPlane = tuple[Vector, Vector, Vector]

_PARALLEL_SINE = 1e-5
TOLERANCE = 1e-3  # cm/s by which a half-plane may be violated
NEVER_VIOLATED = -1e30  # the b of a half-plane that permits every velocity


@inlined
def load_plane(planes: np.ndarray, index: int) -> HalfPlane:
    """Return half-plane `index` of each program."""
    column = index * VECTOR_WIDTH
    return load_vector(planes, 0, column), load_vector(planes, 1, column), load_vector(planes, 2, column)


@inlined
def store_plane(planes: np.ndarray, index: int, plane: HalfPlane) -> None:
    """Set half-plane `index` of each program."""
    store_vector(planes, 0, index * VECTOR_WIDTH, plane[0])
    store_vector(planes, 1, index * VECTOR_WIDTH, plane[1])
    store_vector(planes, 2, index * VECTOR_WIDTH, plane[2])


@inlined
def measure_violation(plane: HalfPlane, velocity: Velocity) -> Vector:
    """Return the distance from `velocity` to `plane`, which is negative inside it."""
    return plane[2] - plane[0] * velocity[0] - plane[1] * velocity[1]


@inlined
def select_velocities(mask: Vector, first: Velocity, second: Velocity) -> Velocity:
    """Return `first` where `mask` is true, and `second` elsewhere."""
    return where(mask, first[0], second[0]), where(mask, first[1], second[1])


@inlined
def optimize_on_boundary(planes: np.ndarray, index: int, speed: Vector, target: Velocity) -> Velocity:
    """Return the point nearest to `target` on the boundary of half-plane `index`.

    The point is within `speed` and all the preceding half-planes.
    """
    nx, ny, offset = load_plane(planes, index)
    high = np.sqrt(speed * speed - offset * offset)  # NaN if the boundary is beyond `speed`
    low = -high
    for other_index in range(index):
        other = load_plane(planes, other_index)
        slope = other[0] * ny - other[1] * nx
        deficit = measure_violation(other, (offset * nx, offset * ny))
        low = maximum(where(slope > _PARALLEL_SINE, deficit / slope, -math.inf), low)
        high = minimum(where(slope < -_PARALLEL_SINE, deficit / slope, math.inf), high)
        high = where((abs(slope) <= _PARALLEL_SINE) & (deficit > TOLERANCE), math.nan, high)
    along = where(low <= high, minimum(maximum(target[0] * ny - target[1] * nx, low), high), math.nan)
    return offset * nx + along * ny, offset * ny - along * nx


@inlined
def solve_program(planes: np.ndarray, count: int, speed: Vector, target: Velocity) -> Velocity:
    """Return the velocity nearest to `target` within `speed` and the first `count` half-planes."""
    scale = speed / maximum(length(target[0], target[1]) + 1e-12, speed)
    velocity = target[0] * scale, target[1] * scale
    for index in range(count):
        is_violated = measure_violation(load_plane(planes, index), velocity) > TOLERANCE
        if is_any_true(is_violated):
            velocity = select_velocities(is_violated, optimize_on_boundary(planes, index, speed, target), velocity)
    return velocity


@inlined
def minimize_violation(planes: np.ndarray, scratch: np.ndarray, hard_count: int, index: int, speed: Vector) -> Velocity:
    """Return the velocity that violates half-plane `index` least, or NaN after a rounding error.

    It satisfies the first `hard_count` half-planes, and violates none of the others before `index` by more.
    """
    plane = load_plane(planes, index)
    for other_index in range(index):
        weight = 0.0 if other_index < hard_count else 1.0
        other = load_plane(planes, other_index)
        nx = other[0] - weight * plane[0]
        ny = other[1] - weight * plane[1]
        norm = length(nx, ny)
        scale = 1 / maximum(norm, _PARALLEL_SINE)
        offset = where(norm > _PARALLEL_SINE, (other[2] - weight * plane[2]) * scale, NEVER_VIOLATED)
        store_plane(scratch, other_index, (nx * scale, ny * scale, offset))
    # The point nearest to a remote target is the farthest one in its direction.
    return solve_program(scratch, index, speed, (1e9 * plane[0], 1e9 * plane[1]))

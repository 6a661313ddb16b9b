"""Intersections of 16 rays from a common origin with one segment or circle.

Rays are unit vectors, and edges are relative to the origin. `inverse_distance` is 1 / the distance to the current
nearest hit. The reciprocal avoids a division per ray, and is negative for a hit behind the origin.
"""

import numpy as np

from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.vector import Vector, broadcast, maximum, multiply_add, where

_MIN_SUBTENDED_ANGLE = 1e-5  # radians
_ROUNDING_ERROR = 3e-7
PreparedSegments = tuple[Vector, Vector, Vector, Vector]


@inlined
def prepare_segments(ax: Vector, ay: Vector, bx: Vector, by: Vector) -> PreparedSegments:
    """Return b - a and b + a, each divided by the cross product of a and b, for `intersect_prepared_segment`.

    The cross product of a ray with the first vector is its inverse distance. The ray hits if its cross product with the
    second vector is no larger in magnitude. Each segment is extended by a rounding error, so that no ray passes between
    two segments that share an endpoint. A segment collinear with the origin is never hit, because rounding error would
    dominate its distance.
    """
    sum_x = ax + bx
    sum_y = ay + by
    area = multiply_add(ax, by, -ay * bx)
    squared_sum = multiply_add(sum_x, sum_x, sum_y * sum_y)
    scale = where(abs(area) > squared_sum * (_MIN_SUBTENDED_ANGLE / 4), 1 / area, 0)
    reduced_scale = scale * multiply_add(abs(scale), squared_sum * -_ROUNDING_ERROR, 1 - 4 * _ROUNDING_ERROR)
    return (bx - ax) * scale, (by - ay) * scale, sum_x * reduced_scale, sum_y * reduced_scale


@inlined
def intersect_prepared_segment(inverse_distance: Vector, dx: Vector, dy: Vector, segment: PreparedSegments) -> Vector:
    """Return `inverse_distance`, updated for the rays (`dx`, `dy`) that hit a `segment` from `prepare_segments`."""
    edge_x, edge_y, middle_x, middle_y = segment
    candidate = multiply_add(dx, edge_y, -dy * edge_x)
    midpoint_offset = multiply_add(dx, middle_y, -dy * middle_x)
    return maximum(where(abs(midpoint_offset) <= candidate, candidate, 0), inverse_distance)


@inlined
def intersect_segment(
    inverse_distance: Vector, dx: Vector, dy: Vector, endpoints: tuple[float, float, float, float]
) -> Vector:
    """Return `inverse_distance`, updated for the rays (`dx`, `dy`) that hit the segment with `endpoints`."""
    return intersect_prepared_segment(
        inverse_distance,
        dx,
        dy,
        prepare_segments(
            broadcast(endpoints[0]), broadcast(endpoints[1]), broadcast(endpoints[2]), broadcast(endpoints[3])
        ),
    )


@inlined
def intersect_circle(inverse_distance: Vector, dx: Vector, dy: Vector, x: float, y: float, radius: float) -> Vector:
    """Return `inverse_distance`, updated for the rays (`dx`, `dy`) that hit the circle at (`x`, `y`)."""
    longitudinal = multiply_add(dx, x, dy * y)
    lateral = multiply_add(dx, y, dy * -x)
    half_chord = np.sqrt(radius * radius - lateral * lateral)  # NaN for a miss, which `maximum` ignores.
    return maximum(1 / (longitudinal - half_chord), inverse_distance)

"""The nearest points of edges in cones that share one apex, computed for a block of 16 cones at a time.

Edges arrive 16 at a time. One vector test removes those that are too distant for a block or outside its sector, and
each remaining edge is then intersected with all of the block's cones.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evobot.sim.collision.distance import SegmentEndpoints, find_closest_point
from evobot.sim.collision.intersections import intersect_prepared_segment, prepare_segments
from evobot.sim.jit.arrays import load_vector, store_vector
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import length
from evobot.sim.jit.memory import count_trailing_zeros
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import (
    VECTOR_WIDTH,
    Vector,
    broadcast,
    is_any_true,
    make_index_vector,
    maximum,
    pack_mask_bits,
    reduce_minimum,
    where,
)
from evobot.sim.sensors.frames import compute_unit_vectors

type Direction = tuple[Vector, Vector]

_MIN_WIDTH_DEGREES = 0.02  # a ray is modelled as the narrowest cone that float32 resolves
_MIN_DISTANCE = 1e-9  # centimetres; that of a circle that contains the apex
_CULLING_MARGIN = 0.1  # centimetres, above the rounding error of an intersection
# Rows of `ConeBlocks.hits`: 1 / the distance of the nearest point and of the nearest echo, the echo's direction, and
# the distance up to which echoes are ignored.
NEAREST, ECHO, ECHO_X, ECHO_Y, OCCLUDED_DISTANCE = range(5)
# Rows of `ConeBlocks.edges`: a prepared segment, its closest point or a circle's centre, 1 / the distance to that
# point, the distance to the segment's line, and the circle's radius.
_EDGE_X, _EDGE_Y, _MIDDLE_X, _MIDDLE_Y, _CLOSEST_X, _CLOSEST_Y, _CLOSEST_INVERSE, _LINE_DISTANCE, _RADIUS = range(9)
_RIGHT, _LEFT = 0, 2  # the first rows of each boundary's x and y


@dataclass(frozen=True)
class ConeBlocks(NativeStruct):
    """The geometry and the scratch buffers of cones. The last cone is repeated to fill the last block."""

    is_filtered: bool  # whether any surface can fail to return an echo; if not, only `NEAREST` is computed
    boundaries: np.ndarray  # (4, cones): the unit vectors of each cone's right and left boundary, in the robot's frame
    sectors: np.ndarray  # (4, blocks): the same for the sector that contains each block, or 0 if it exceeds 180 degrees
    world_boundaries: np.ndarray  # `boundaries` in the world frame
    world_sectors: np.ndarray
    hits: np.ndarray  # (5, cones)
    edges: np.ndarray  # (9, 16)


def make_cone_blocks(directions: Sequence[float], width: float, is_filtered: bool) -> ConeBlocks:
    """Return the cones with the axes `directions` and the full angle `width`, both in degrees."""
    half_width = max(width, _MIN_WIDTH_DEGREES) / 2
    axes = np.pad(np.array(directions, float), (0, -len(directions) % VECTOR_WIDTH), "edge")
    boundaries = np.vstack([compute_unit_vectors(axes - half_width), compute_unit_vectors(axes + half_width)])
    sectors = np.hstack([_compute_sector(block, half_width) for block in axes.reshape(-1, VECTOR_WIDTH)])
    return ConeBlocks(
        is_filtered,
        boundaries,
        sectors,
        world_boundaries=allocate_aligned(boundaries.shape, np.float32),
        world_sectors=allocate_aligned(sectors.shape, np.float32),
        hits=allocate_aligned((OCCLUDED_DISTANCE + 1, len(axes)), np.float32),
        edges=allocate_aligned((_RADIUS + 1, VECTOR_WIDTH), np.float32),
    )


def _compute_sector(axes: np.ndarray, half_width: float) -> np.ndarray:
    """Return the (4, 1) boundaries of the narrowest sector that contains the cones, or 0 if it is not convex."""
    angles = np.sort(axes % 360)
    gaps = np.diff(angles, prepend=angles[-1] - 360)
    right = angles[gaps.argmax()] - half_width
    span = 360 - gaps.max() + 2 * half_width
    return np.vstack([compute_unit_vectors([right]), compute_unit_vectors([right + span])]) * bool(span <= 180)


@inlined
def rotate_cones(blocks: ConeBlocks, cos: float, sin: float) -> None:
    """Rotate the cones to the heading with `cos` and `sin`, and reset their `OCCLUDED_DISTANCE`."""
    for block_index in range(blocks.sectors.shape[1]):
        first_cone = block_index * VECTOR_WIDTH
        store_vector(blocks.hits, OCCLUDED_DISTANCE, first_cone, broadcast(0))
        for row in range(_RIGHT, _LEFT + 1, 2):
            forward, left = _load_direction(blocks.boundaries, row, first_cone)
            store_vector(blocks.world_boundaries, row, first_cone, forward * cos - left * sin)
            store_vector(blocks.world_boundaries, row + 1, first_cone, forward * sin + left * cos)
            sector_forward, sector_left = blocks.sectors[row, block_index], blocks.sectors[row + 1, block_index]
            blocks.world_sectors[row, block_index] = sector_forward * cos - sector_left * sin
            blocks.world_sectors[row + 1, block_index] = sector_forward * sin + sector_left * cos


@inlined
def _load_direction(array: np.ndarray, row: int, first_cone: int) -> Direction:
    return load_vector(array, row, first_cone), load_vector(array, row + 1, first_cone)


@inlined
def clear_hits(blocks: ConeBlocks, max_distance: float) -> None:
    """Set every cone's nearest point and echo to slightly beyond `max_distance`."""
    for first_cone in range(0, blocks.hits.shape[1], VECTOR_WIDTH):
        store_vector(blocks.hits, NEAREST, first_cone, broadcast(0.9999 / max_distance))
        store_vector(blocks.hits, ECHO, first_cone, broadcast(0.9999 / max_distance))


@inlined
def is_any_cone_longer(blocks: ConeBlocks, distance: float) -> bool:
    """Return whether any cone has no echo within `distance`."""
    is_longer = False
    for first_cone in range(0, blocks.hits.shape[1], VECTOR_WIDTH):
        is_longer |= is_any_true(_load_echoes(blocks, first_cone) * distance < 1)
    return is_longer


@inlined
def _load_echoes(blocks: ConeBlocks, first_cone: int) -> Vector:
    return load_vector(blocks.hits, ECHO if blocks.is_filtered else NEAREST, first_cone)


@inlined
def intersect_edges(
    blocks: ConeBlocks, endpoints: SegmentEndpoints, radius: Vector, edge_count: int, min_cosine: float
) -> None:
    """Update `blocks.hits` with the first `edge_count` edges of the vectors `endpoints`, given relative to the apex.

    An edge with a positive `radius` is a circle, whose endpoints are both its centre. A surface returns an echo if the
    cosine of its incidence angle is at least `min_cosine`.
    """
    ax, ay, bx, by = endpoints
    squared_distances = _prepare_edges(blocks.edges, endpoints, radius)
    margin = radius + _CULLING_MARGIN
    sectors = blocks.world_sectors
    for block_index in range(sectors.shape[1]):
        first_cone = block_index * VECTOR_WIDTH
        right_x, right_y = sectors[_RIGHT, block_index], sectors[_RIGHT + 1, block_index]
        left_x, left_y = sectors[_LEFT, block_index], sectors[_LEFT + 1, block_index]
        reach = margin + 1 / reduce_minimum(_load_echoes(blocks, first_cone))
        mask = pack_mask_bits(
            (make_index_vector() < edge_count)
            & (squared_distances < reach * reach)
            & (maximum(right_x * ay - right_y * ax, right_x * by - right_y * bx) > -margin)
            & (maximum(left_y * ax - left_x * ay, left_y * bx - left_x * by) > -margin)
        )
        right = _load_direction(blocks.world_boundaries, _RIGHT, first_cone)
        left = _load_direction(blocks.world_boundaries, _LEFT, first_cone)
        nearest = load_vector(blocks.hits, NEAREST, first_cone)
        while mask:
            edge_index = count_trailing_zeros(mask)
            mask &= mask - 1
            if blocks.edges[_RADIUS, edge_index] > 0:
                inverse, cosine, dx, dy = _intersect_circle(blocks.edges, edge_index, right, left)
            elif blocks.is_filtered:
                inverse, cosine, dx, dy = _intersect_segment(blocks.edges, edge_index, right, left)
            else:  # a separate call, from which the compiler removes the unused results
                nearest = maximum(_intersect_segment(blocks.edges, edge_index, right, left)[0], nearest)
                continue
            nearest = maximum(inverse, nearest)
            if blocks.is_filtered:
                _update_echoes(blocks.hits, first_cone, cosine >= min_cosine, inverse, (dx, dy))
        store_vector(blocks.hits, NEAREST, first_cone, nearest)


@inlined
def _prepare_edges(edges: np.ndarray, endpoints: SegmentEndpoints, radius: Vector) -> Vector:
    """Fill `edges`, and return the squared distance to each segment or circle's centre."""
    ax, ay, bx, by = endpoints
    edge_x, edge_y, middle_x, middle_y = prepare_segments(ax, ay, bx, by)
    closest_x, closest_y, _ = find_closest_point(ax, ay, bx, by)
    squared_distances = closest_x * closest_x + closest_y * closest_y
    store_vector(edges, _EDGE_X, 0, edge_x)
    store_vector(edges, _EDGE_Y, 0, edge_y)
    store_vector(edges, _MIDDLE_X, 0, middle_x)
    store_vector(edges, _MIDDLE_Y, 0, middle_y)
    store_vector(edges, _CLOSEST_X, 0, closest_x)
    store_vector(edges, _CLOSEST_Y, 0, closest_y)
    store_vector(edges, _CLOSEST_INVERSE, 0, 1 / np.sqrt(squared_distances))
    store_vector(edges, _LINE_DISTANCE, 0, abs(ax * by - ay * bx) / length(bx - ax, by - ay))
    store_vector(edges, _RADIUS, 0, radius)
    return squared_distances


@inlined
def _update_echoes(hits: np.ndarray, first_cone: int, has_echo: Vector, inverse: Vector, direction: Direction) -> None:
    """Store the points at 1 / `inverse` in `direction` in the cones where they are the nearest echo so far."""
    is_best = (
        has_echo
        & (inverse * load_vector(hits, OCCLUDED_DISTANCE, first_cone) < 1)
        & (inverse > load_vector(hits, ECHO, first_cone))
    )
    store_vector(hits, ECHO, first_cone, where(is_best, inverse, load_vector(hits, ECHO, first_cone)))
    store_vector(hits, ECHO_X, first_cone, where(is_best, direction[0], load_vector(hits, ECHO_X, first_cone)))
    store_vector(hits, ECHO_Y, first_cone, where(is_best, direction[1], load_vector(hits, ECHO_Y, first_cone)))


@inlined
def _is_inside_cone(x: float, y: float, right: Direction, left: Direction) -> Vector:
    """Return the mask of the cones whose boundaries `right` and `left` enclose the point (`x`, `y`)."""
    return (right[0] * y >= right[1] * x) & (left[1] * x >= left[0] * y)


@inlined
def _intersect_segment(
    edges: np.ndarray, edge_index: int, right: Direction, left: Direction
) -> tuple[Vector, Vector, Vector, Vector]:
    """Return the inverse distance, incidence cosine and direction (x, y) of a segment's nearest point in each cone.

    The point is the segment's closest point overall, or else lies on a boundary.
    """
    segment = (
        edges[_EDGE_X, edge_index],
        edges[_EDGE_Y, edge_index],
        edges[_MIDDLE_X, edge_index],
        edges[_MIDDLE_Y, edge_index],
    )
    x, y = edges[_CLOSEST_X, edge_index], edges[_CLOSEST_Y, edge_index]
    is_inside = _is_inside_cone(x, y, right, left)
    right_inverse = intersect_prepared_segment(broadcast(0), right[0], right[1], segment)
    inverse = intersect_prepared_segment(right_inverse, left[0], left[1], segment)
    inverse = where(is_inside, edges[_CLOSEST_INVERSE, edge_index], inverse)
    dx = where(is_inside, inverse * x, where(inverse == right_inverse, right[0], left[0]))
    dy = where(is_inside, inverse * y, where(inverse == right_inverse, right[1], left[1]))
    return inverse, inverse * edges[_LINE_DISTANCE, edge_index], dx, dy


@inlined
def _intersect_circle(
    edges: np.ndarray, edge_index: int, right: Direction, left: Direction
) -> tuple[Vector, Vector, Vector, Vector]:
    """Return the results of `_intersect_segment` for a circle.

    The point lies towards the centre if the centre is in the cone, and otherwise on the boundary nearer the centre.
    """
    x, y, radius = edges[_CLOSEST_X, edge_index], edges[_CLOSEST_Y, edge_index], edges[_RADIUS, edge_index]
    is_inside = _is_inside_cone(x, y, right, left)
    is_right = right[0] * x + right[1] * y > left[0] * x + left[1] * y
    dx = where(is_inside, x * edges[_CLOSEST_INVERSE, edge_index], where(is_right, right[0], left[0]))
    dy = where(is_inside, y * edges[_CLOSEST_INVERSE, edge_index], where(is_right, right[1], left[1]))
    along = dx * x + dy * y
    across = dx * y - dy * x
    half_chord = np.sqrt(radius * radius - across * across)
    inverse = where((along > 0) & (abs(across) <= radius), 1 / maximum(along - half_chord, _MIN_DISTANCE), 0.0)
    return inverse, half_chord / radius, dx, dy

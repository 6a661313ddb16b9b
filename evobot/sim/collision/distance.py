"""Narrow phase: signed distances between shapes, in cm.

In an overlap, the distance is the negated penetration depth. Otherwise it is a lower bound on the true distance.
Distances determine when Pymunk must be called and how long a move may be. They never change a velocity.
"""

import math

import numpy as np

from evobot.sim.collision.shapes import Shapes
from evobot.sim.collision.wall_grid import (
    DISTANCE,
    RADIUS,
    WallGrid,
    get_edge_endpoints,
    get_edge_range,
    load_edge_endpoints,
    locate_cell,
)
from evobot.sim.jit.arrays import load_vector, store_vector
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import clip, length
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import (
    VECTOR_WIDTH,
    Vector,
    count_true,
    is_any_true,
    make_index_vector,
    maximum,
    minimum,
    pack_mask_bits,
    reduce_minimum,
    where,
)

CONTACT_MARGIN = 1e-3  # cm. Pymunk is called below this distance, which is well above the float32 rounding error.
# With round coordinates, Pymunk can hold two shapes at distance 0, up to this rounding error in cm.
TOUCH_TOLERANCE = 1e-5
SWEEP_TOLERANCE = 0.02  # cm. An overlap between the endpoints of a move is always detected if it is half this deep.
# Beyond this distance in cm, the bounding circle is tested instead of the outline.
NARROW_PHASE_DISTANCE = 2.0
SegmentEndpoints = tuple[float, float, float, float]  # ax, ay, bx, by


@inlined
def find_closest_point(ax: Vector, ay: Vector, bx: Vector, by: Vector) -> tuple[Vector, Vector, Vector]:
    """Return x and y of the point on segment a-b closest to the origin, and its fraction of the segment in [0, 1].

    The arguments may be scalars or vectors.
    """
    edge_x, edge_y = bx - ax, by - ay
    fraction = clip(-(ax * edge_x + ay * edge_y) / (edge_x * edge_x + edge_y * edge_y + 1e-30), 0.0, 1.0)
    return ax + fraction * edge_x, ay + fraction * edge_y, fraction


@inlined
def transform_edge_to_world(body: Row, edge: Row, x: float, y: float) -> SegmentEndpoints:
    """Return the endpoints of an outline `edge` of `body` in world axes, relative to the point (`x`, `y`)."""
    x = body.x - x
    y = body.y - y
    cos = body.cos
    sin = body.sin
    ax, ay = x + cos * edge.ax - sin * edge.ay, y + sin * edge.ax + cos * edge.ay
    return ax, ay, x + cos * edge.bx - sin * edge.by, y + sin * edge.bx + cos * edge.by


@inlined
def _compute_piece_segment_distance(shapes: Shapes, piece: Row, ax: float, ay: float, bx: float, by: float) -> float:
    """Return the signed distance from a convex `piece` to segment a-b, by the separating axis test.

    The axes are the face normals of `piece` and the two normals of the segment.
    """
    axis_separation = -math.inf
    min_offset = math.inf
    max_offset = -math.inf
    for index in range(piece.first_face, piece.end_face):
        face = shapes.faces[index]
        distance_a = (ax - face.x) * face.normal_x + (ay - face.y) * face.normal_y
        distance_b = (bx - face.x) * face.normal_x + (by - face.y) * face.normal_y
        offset = (face.x - ax) * (ay - by) + (face.y - ay) * (bx - ax)
        axis_separation = maximum(axis_separation, minimum(distance_a, distance_b))
        min_offset = minimum(min_offset, offset)
        max_offset = maximum(max_offset, offset)
    return maximum(maximum(min_offset, -max_offset) / length(bx - ax, by - ay), axis_separation)


@inlined
def _compute_piece_point_distance(shapes: Shapes, piece: Row, x: float, y: float) -> float:
    """Return the signed distance from a convex `piece` to the point (`x`, `y`) in the body frame."""
    axis_separation = -math.inf
    min_squared_distance = math.inf
    for index in range(piece.first_face, piece.end_face):
        face = shapes.faces[index]
        axis_separation = maximum(axis_separation, (x - face.x) * face.normal_x + (y - face.y) * face.normal_y)
        closest_x, closest_y, _ = find_closest_point(face.x - x, face.y - y, face.next_x - x, face.next_y - y)
        min_squared_distance = minimum(min_squared_distance, closest_x * closest_x + closest_y * closest_y)
    return math.sqrt(min_squared_distance) if axis_separation > 0 else axis_separation


@compiled
def _compute_polygon_distance(
    shapes: Shapes, solid: Row, body: Row, endpoints: SegmentEndpoints, radius: float
) -> float:
    """Return the signed distance from a polygonal `body` to a segment, or to a circle if `radius` is positive."""
    cos, sin = body.cos, body.sin
    ax = cos * endpoints[0] + sin * endpoints[1]
    ay = cos * endpoints[1] - sin * endpoints[0]
    bx = cos * endpoints[2] + sin * endpoints[3]
    by = cos * endpoints[3] - sin * endpoints[2]
    distance = math.inf
    for index in range(solid.first_piece, solid.end_piece):
        if radius > 0:
            distance = minimum(distance, _compute_piece_point_distance(shapes, shapes.pieces[index], ax, ay) - radius)
        else:
            distance = minimum(distance, _compute_piece_segment_distance(shapes, shapes.pieces[index], ax, ay, bx, by))
    return distance


@inlined
def compute_edge_distance(shapes: Shapes, solid: Row, body: Row, endpoints: SegmentEndpoints, radius: float) -> float:
    """Return the signed distance from `body` to an edge whose `endpoints` are relative to the centre of `body`."""
    x, y, _ = find_closest_point(endpoints[0], endpoints[1], endpoints[2], endpoints[3])
    distance = length(x, y) - radius - solid.radius
    if solid.end_piece == solid.first_piece or distance > NARROW_PHASE_DISTANCE:
        return distance
    return _compute_polygon_distance(shapes, solid, body, endpoints, radius)


@compiled
def update_wall_distance(grid: WallGrid, shapes: Shapes, scratch: np.ndarray, layout: float, body: Row) -> None:
    """Set `body.wall_distance` to the distance to the nearest wall, and record the edges within `CONTACT_MARGIN`.

    `scratch` is a float32 array of shape (1, WIDTH).
    """
    solid = shapes.solids[body.solid_index]
    cell, x, y = locate_cell(grid, layout, body.x, body.y)
    block_start, end = get_edge_range(grid, cell)
    distance = solid.lookahead
    contact_count = 0
    near_mask = 0
    cell_start = block_start
    while block_start < end:
        ax, ay, bx, by = load_edge_endpoints(grid, block_start, x, y)
        closest_x, closest_y, _ = find_closest_point(ax, ay, bx, by)
        # Measured from the bounding circle.
        lower_bounds = length(closest_x, closest_y) - load_vector(grid.edges, RADIUS, block_start) - solid.radius
        lower_bounds = where(make_index_vector() < end - block_start, lower_bounds, math.inf)
        if solid.rotation_radius and is_any_true(lower_bounds <= NARROW_PHASE_DISTANCE):
            store_vector(scratch, 0, 0, lower_bounds)
            for i in range(min(end - block_start, VECTOR_WIDTH)):
                edge_distance = scratch[0, i] * 1.0
                if edge_distance <= NARROW_PHASE_DISTANCE:
                    endpoints = get_edge_endpoints(grid, block_start + i, x, y)
                    edge_distance = _compute_polygon_distance(
                        shapes, solid, body, endpoints, grid.edges[RADIUS, block_start + i]
                    )
                distance = minimum(distance, edge_distance)
                contact_count += edge_distance < CONTACT_MARGIN
                near_mask |= (edge_distance < CONTACT_MARGIN) << ((block_start - cell_start + i) & 63)
        else:
            distance = minimum(distance, reduce_minimum(lower_bounds))
            contact_count = contact_count + count_true(lower_bounds < CONTACT_MARGIN)
            near_mask |= pack_mask_bits(lower_bounds < CONTACT_MARGIN) << ((block_start - cell_start) & 63)
        block_start += VECTOR_WIDTH
        if block_start < end and grid.edges[DISTANCE, block_start] - abs(x) - abs(y) - solid.radius > maximum(
            distance, CONTACT_MARGIN
        ):
            break  # The list is sorted, so the remaining edges are farther.
    body.cell = int(cell)
    body.tested_edge_count = min(block_start, end) - cell_start
    body.near_walls = near_mask
    body.wall_distance = distance
    body.wall_contacts = contact_count


@inlined
def compute_separation(grid: WallGrid, shapes: Shapes, layout: float, body_a: Row, body_b: Row) -> float:
    """Return the signed distance between `body_a` and `body_b`, independent of the argument order.

    Two bodies on opposite sides of a thin wall can both penetrate it slightly. Those penetrations are added to the
    distance, so that the bodies are not reported as overlapping.
    """
    body, other = (body_a, body_b) if body_a.index < body_b.index else (body_b, body_a)
    solid = shapes.solids[body.solid_index]
    other_solid = shapes.solids[other.solid_index]
    distance = length(other.x - body.x, other.y - body.y) - solid.radius - other_solid.radius
    if solid.rotation_radius + other_solid.rotation_radius and distance <= NARROW_PHASE_DISTANCE:
        distance = _compute_outline_distance(shapes, solid, body, other_solid, other)
    may_straddle_wall = distance < CONTACT_MARGIN and minimum(body.wall_distance, other.wall_distance) < CONTACT_MARGIN
    if may_straddle_wall and _is_wall_between(grid, layout, body, other):
        distance += clip(-body.wall_distance, 0.0, solid.max_penetration) + 2 * CONTACT_MARGIN
        distance += clip(-other.wall_distance, 0.0, other_solid.max_penetration)
    return distance


@compiled
def _is_wall_between(grid: WallGrid, layout: float, body: Row, other: Row) -> bool:
    """Return whether a wall segment crosses the line between the centres of `body` and `other`."""
    cell, x, y = locate_cell(grid, layout, body.x, body.y)
    start, end = get_edge_range(grid, cell)
    dx, dy = other.x - body.x, other.y - body.y
    for index in range(start, end):
        if grid.edges[DISTANCE, index] > length(dx, dy) + abs(x) + abs(y):
            break
        ax, ay, bx, by = get_edge_endpoints(grid, index, x, y)
        straddles_line = (dx * ay - dy * ax) * (dx * by - dy * bx) <= 0
        if straddles_line and (ax * by - ay * bx) * ((ax - dx) * (by - dy) - (ay - dy) * (bx - dx)) < 0:
            return True
    return False


@compiled
def _compute_outline_distance(shapes: Shapes, solid: Row, body: Row, other_solid: Row, other: Row) -> float:
    """Return the minimum signed distance from `body` to the outline edges of `other`."""
    distance = math.inf
    for index in range(other_solid.first_edge, other_solid.end_edge):
        edge = shapes.outlines[index]
        endpoints = transform_edge_to_world(other, edge, body.x, body.y)
        distance = minimum(distance, compute_edge_distance(shapes, solid, body, endpoints, edge.radius))
    return distance

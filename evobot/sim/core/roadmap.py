"""Roadmaps: visibility graphs whose size depends on the number of wall corners, and not on the area of the world.

A k-d tree divides the world into leaves with few corners each. A leaf lists the wall edges that cross it and the graph
nodes near it, so a line-of-sight test or a distance query reads only local data. See `roadmap_builder.py`.
"""

import math
from dataclasses import dataclass

import numpy as np

from evobot.sim.collision.distance import find_closest_point
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import NativeStruct, Row, make_float_fields, make_record_dtype
from evobot.sim.jit.vector import maximum, minimum

# A cell of the k-d tree. Its children are `first_child` and the next cell; in a leaf, `first_child` is 0.
CELL = make_record_dtype(
    **make_float_fields("left bottom right top"),
    **dict.fromkeys(("first_child", "first_edge", "end_edge", "first_node", "end_node"), "i8"),
)
EDGE = make_record_dtype(**make_float_fields("ax ay bx by radius"))
NODE = make_record_dtype(**make_float_fields("x y"), node_index="i8")
LEAF_MARGIN = 0.2  # of a leaf's shorter side; within it, a route can cross a boundary without using a portal
_TOLERANCE = 1e-6  # cm


@dataclass(frozen=True)
class Roadmaps(NativeStruct):
    """Roadmap arrays with one row per roadmap, zero-padded to equal length."""

    clearance: float  # the minimum distance in cm from a route to a wall
    cells: np.ndarray  # (roadmaps, cells) of CELL
    edges: np.ndarray  # (roadmaps, listings) of EDGE, leaf by leaf
    nodes: np.ndarray  # (roadmaps, listings) of NODE, leaf by leaf


@inlined
def find_leaf(roadmaps: Roadmaps, roadmap_index: int, x: float, y: float) -> Row:
    """Return the k-d tree leaf that contains (`x`, `y`), or the nearest leaf for a point outside the world."""
    cells = roadmaps.cells
    index = 0
    while cells[roadmap_index, index].first_child:
        index = cells[roadmap_index, index].first_child
        low, high = cells[roadmap_index, index], cells[roadmap_index, index + 1]
        index += x >= high.left if high.left > low.left else y >= high.bottom
    return cells[roadmap_index, index]


@compiled
def is_passable(roadmaps: Roadmaps, roadmap_index: int, x: float, y: float, dx: float, dy: float) -> bool:
    """Return whether the segment from (x, y) to (x + dx, y + dy) keeps `roadmaps.clearance` from every wall."""
    fraction = 0.0
    fraction_step = _TOLERANCE / (length(dx, dy) + _TOLERANCE)
    while fraction < 1:
        leaf = find_leaf(roadmaps, roadmap_index, x + fraction * dx, y + fraction * dy)
        for index in range(leaf.first_edge, leaf.end_edge):
            if _is_blocked_by(roadmaps.edges[roadmap_index, index], roadmaps.clearance, x, y, dx, dy):
                return False
        exit_x = ((leaf.right if dx > 0 else leaf.left) - x) / dx if dx else math.inf
        exit_y = ((leaf.top if dy > 0 else leaf.bottom) - y) / dy if dy else math.inf
        fraction = maximum(minimum(exit_x, exit_y), fraction) + fraction_step
    return True


@inlined
def _is_blocked_by(edge: Row, clearance: float, x: float, y: float, dx: float, dy: float) -> bool:
    """Return whether the segment from (x, y) to (x + dx, y + dy) crosses `edge` or is within `clearance` of its ends.

    A segment that starts or ends within `clearance` of the edge is blocked only if it passes closer than that
    distance.
    """
    ax, ay, bx, by = edge.ax - x, edge.ay - y, edge.bx - x, edge.by - y
    side_a, side_b = dx * ay - dy * ax, dx * by - dy * bx
    min_distance = clearance + edge.radius
    if side_a * side_b < 0:
        if (ax * by - ay * bx) * ((ax - dx) * (by - dy) - (ay - dy) * (bx - dx)) < 0:
            return True
    elif minimum(side_a**2, side_b**2) >= min_distance**2 * (dx**2 + dy**2):
        return False
    passing_distance = minimum(
        _compute_distance(-ax, -ay, dx - ax, dy - ay), _compute_distance(-bx, -by, dx - bx, dy - by)
    )
    if passing_distance >= min_distance:
        return False
    end_distance = minimum(_compute_distance(ax, ay, bx, by), _compute_distance(ax - dx, ay - dy, bx - dx, by - dy))
    return passing_distance < end_distance - _TOLERANCE


@inlined
def _compute_distance(ax: float, ay: float, bx: float, by: float) -> float:
    """Return the distance from the origin to the segment from (`ax`, `ay`) to (`bx`, `by`)."""
    x, y, _ = find_closest_point(ax, ay, bx, by)
    return length(x, y)


@inlined
def measure_direct_route(roadmaps: Roadmaps, goal: Row, x: float, y: float) -> float:
    """Return the Euclidean distance from (`x`, `y`) to the centre of `goal`, or infinity if a wall blocks its disc."""
    dx, dy = goal.x - x, goal.y - y
    distance = length(dx, dy)
    if distance <= goal.radius:
        return distance
    scale = 1 - goal.radius / distance
    return distance if is_passable(roadmaps, goal.roadmap_index, x, y, scale * dx, scale * dy) else math.inf


@compiled
def measure_roadmap_route(roadmaps: Roadmaps, goal: Row, distances: np.ndarray, x: float, y: float) -> float:
    """Return the length in cm of the shortest route from (`x`, `y`) to `goal`, or infinity if there is none.

    `distances` holds the route length from each graph node to `goal`.
    """
    shortest = measure_direct_route(roadmaps, goal, x, y)
    if shortest < math.inf:
        return shortest
    home_leaf = find_leaf(roadmaps, goal.roadmap_index, x, y)
    margin = LEAF_MARGIN * minimum(home_leaf.right - home_leaf.left, home_leaf.top - home_leaf.bottom)
    for side_x, side_y in ((0, 0), (-1, -1), (1, -1), (1, 1), (-1, 1)):
        leaf = find_leaf(roadmaps, goal.roadmap_index, x + side_x * margin, y + side_y * margin)
        if side_x and leaf.first_node == home_leaf.first_node:
            continue
        for index in range(leaf.first_node, leaf.end_node):
            node = roadmaps.nodes[goal.roadmap_index, index]
            total = distances[node.node_index] + length(node.x - x, node.y - y)
            if total < shortest and is_passable(roadmaps, goal.roadmap_index, x, y, node.x - x, node.y - y):
                shortest = total
    return shortest

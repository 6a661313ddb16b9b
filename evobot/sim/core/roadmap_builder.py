"""Builds the roadmap of a layout, and finds the distance from each of its nodes to a goal.

The nodes are the corners that a route can bend around, and portals on the boundaries of the k-d tree's leaves. Nodes
of one leaf are linked if the segment between them is passable, and tangent to the walls at both ends.
"""

import math
from dataclasses import dataclass

import numpy as np
import shapely
lazy from scipy import sparse

from evobot.geometry.walls import Walls
from evobot.sim.collision.grid_builder import build_edge_array
from evobot.sim.core.roadmap import CELL, EDGE, LEAF_MARGIN, NODE, Roadmaps, is_passable, measure_direct_route
from evobot.sim.jit.decorators import inlined, kernel
from evobot.sim.jit.native_struct import make_float_fields, make_record_dtype, make_records

GOAL = make_record_dtype(**make_float_fields("x y radius"), roadmap_index="i8")
_MAX_LEAF_CORNERS = 400  # including those in the leaf's margin
_PORTALS_PER_SIDE = 16
# These two are fractions of the body's half width. Boundaries are simplified by less than the remaining clearance.
_SIMPLIFICATION_FRACTION = 0.08
_CLEARANCE_FRACTION = 0.88
_GOALS_PER_SEARCH = 16  # limits the size of SciPy's float64 result


@dataclass(frozen=True)
class RoadmapGraph:
    """The roadmap of one layout, and the graph of its nodes."""

    roadmap: Roadmaps  # with one row
    links: np.ndarray  # (2, n) node indices, each pair once
    link_lengths: np.ndarray  # (n,) in cm
    node_count: int

    def compute_distances(self, centers: np.ndarray, radius: float) -> np.ndarray:
        """Return the (goals, nodes) route lengths to goals with (goals, 2) `centers`; infinite where there is none."""
        distances = np.empty((len(centers), self.node_count), np.float32)
        shape = self.node_count, self.node_count + _GOALS_PER_SEARCH
        directed_links = np.hstack([self.links, self.links[::-1]])
        graph = sparse.csr_array((np.tile(self.link_lengths, 2), tuple(directed_links)), shape)
        for start in range(0, len(centers), _GOALS_PER_SEARCH):
            batch = centers[start : start + _GOALS_PER_SEARCH]
            direct = np.full((_GOALS_PER_SEARCH, shape[1]), math.inf)
            _link_goals(
                self.roadmap, make_records(GOAL, len(batch), x=batch[:, 0], y=batch[:, 1], radius=radius), direct
            )
            linked = np.nonzero(np.isfinite(direct))
            with_goals = sparse.vstack([graph, sparse.csr_array((direct[linked], linked), direct.shape)])
            goal_distances = sparse.csgraph.dijkstra(with_goals, indices=self.node_count + np.arange(len(batch)))
            distances[start : start + len(batch)] = goal_distances[:, : self.node_count]
        return distances


def build_roadmap(walls: Walls, half_width: float) -> RoadmapGraph:
    """Return the roadmap among `walls` for a body that needs `half_width` cm on each side."""
    regions = walls.get_regions(half_width)
    rings = shapely.simplify(shapely.get_rings(shapely.orient_polygons(regions)), _SIMPLIFICATION_FRACTION * half_width)
    corners, boundary = _find_corners(rings)
    cells = _build_tree(walls.size, corners[:, :2], minimum_side=8 * half_width)
    leaf_indices = np.flatnonzero(cells["first_child"] == 0)
    bounds = np.column_stack([cells[side][leaf_indices] for side in ("left", "bottom", "right", "top")])
    portals = _find_portals(bounds, regions, boundary) if len(bounds) > 1 else np.empty((0, 2))
    nodes = np.vstack([corners, np.pad(portals, ((0, 0), (0, 4)))])

    corner_listings = _list_in_boxes(shapely.points(corners[:, :2]), _add_margin(bounds))
    portal_listings = _list_in_boxes(shapely.points(portals), _expand_bounds(bounds, 1e-6))
    portal_listings[1] += len(corners)
    node_indices = _assign_to_leaves(cells, leaf_indices, np.hstack([corner_listings, portal_listings]), "node")

    edges = build_edge_array(walls).astype(float)
    circles = shapely.box(*_expand_bounds(edges[:, :4], edges[:, 4:]).T)
    figures = np.where(edges[:, 4] > 0, circles, shapely.linestrings(edges[:, :4].reshape(-1, 2, 2)))
    edge_indices = _assign_to_leaves(
        cells, leaf_indices, _list_in_boxes(figures, _expand_bounds(bounds, half_width)), "edge"
    )

    roadmap = Roadmaps(
        clearance=_CLEARANCE_FRACTION * half_width,
        cells=cells[None],
        edges=edges[edge_indices].view(EDGE).reshape(1, -1),
        nodes=make_records(
            NODE, (1, len(node_indices)), x=nodes[node_indices, 0], y=nodes[node_indices, 1], node_index=node_indices
        ),
    )
    links = _find_links(roadmap, nodes, cells[leaf_indices])
    lengths = np.linalg.norm(nodes[links[0], :2] - nodes[links[1], :2], axis=1)
    return RoadmapGraph(roadmap, links, lengths, len(nodes))


def _find_corners(rings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the reflex vertices and all (n, 2, 2) segments of `rings`, which have free space on their left.

    Each vertex is a row of its position, the offset to the previous vertex and the offset to the next.
    """
    points, ring_indices = shapely.get_coordinates(rings, return_index=True)
    starts = np.flatnonzero(ring_indices[:-1] == ring_indices[1:])
    ring_ends = np.searchsorted(ring_indices, ring_indices[starts], side="right")
    is_ring_start = starts == np.searchsorted(ring_indices, ring_indices[starts])
    to_previous = points[np.where(is_ring_start, ring_ends - 2, starts - 1)] - points[starts]
    to_next = points[starts + 1] - points[starts]
    is_reflex = to_previous[:, 0] * to_next[:, 1] > to_previous[:, 1] * to_next[:, 0]
    corners = np.hstack([points[starts], to_previous, to_next])[is_reflex]
    return corners, np.stack([points[starts], points[starts + 1]], axis=1)


def _expand_bounds(bounds: np.ndarray, margin: float | np.ndarray) -> np.ndarray:
    return bounds + margin * np.array([-1, -1, 1, 1])


def _add_margin(bounds: np.ndarray) -> np.ndarray:
    return _expand_bounds(bounds, LEAF_MARGIN * (bounds[..., 2:] - bounds[..., :2]).min(axis=-1, keepdims=True))


def _build_tree(size: tuple[float, float], corners: np.ndarray, minimum_side: float) -> np.ndarray:
    """Return the CELL records of a k-d tree that halves the longer side of each cell with too many `corners`."""
    cells = []
    pending = [(np.array([0.0, 0.0, *size]), corners)]
    for bounds, candidates in pending:  # breadth first: the loop also visits the children that it appends
        outer = _add_margin(bounds)
        nearby = candidates[((outer[:2] <= candidates) & (candidates <= outer[2:])).all(axis=1)]
        sides = bounds[2:] - bounds[:2]
        is_leaf = len(nearby) <= _MAX_LEAF_CORNERS or sides.max() < minimum_side
        cells.append((*bounds, 0 if is_leaf else len(pending), 0, 0, 0, 0))
        if not is_leaf:
            axis = sides.argmax()
            low, high = bounds.copy(), bounds.copy()
            low[2 + axis] = high[axis] = bounds[axis] + sides[axis] / 2
            pending += [(low, nearby), (high, nearby)]
    return np.array(cells, CELL)


def _find_portals(bounds: np.ndarray, regions: np.ndarray, boundary: np.ndarray) -> np.ndarray:
    """Return (n, 2) portals on the sides of `bounds`: evenly spaced points in `regions`, and `boundary` crossings."""
    starts = bounds[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    ends = np.roll(starts, -1, axis=1)
    spaced = np.linspace(starts, ends, _PORTALS_PER_SIDE, endpoint=False).reshape(-1, 2)
    free_indices = shapely.STRtree(shapely.points(spaced)).query(regions, predicate="contains")[1]
    sides = shapely.linestrings(np.stack([starts, ends], axis=2).reshape(-1, 2, 2))
    segments = shapely.linestrings(boundary)
    side_indices, segment_indices = shapely.STRtree(segments).query(sides, predicate="intersects")
    crossings = shapely.get_coordinates(shapely.intersection(sides[side_indices], segments[segment_indices]))
    return np.unique(np.vstack([spaced[free_indices], crossings]).round(7), axis=0)


def _list_in_boxes(figures: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return the (2, n) pairs of an index into `bounds` and an index into `figures` that intersect."""
    return shapely.STRtree(figures).query(shapely.box(*bounds.T), predicate="intersects")


def _assign_to_leaves(cells: np.ndarray, leaf_indices: np.ndarray, listings: np.ndarray, kind: str) -> np.ndarray:
    """Return the items of (leaf, item) `listings` sorted by leaf, and store each leaf's `kind` range in `cells`."""
    counts = np.bincount(listings[0], minlength=len(leaf_indices))
    cells[f"end_{kind}"][leaf_indices] = counts.cumsum()
    cells[f"first_{kind}"][leaf_indices] = counts.cumsum() - counts
    return listings[1, np.argsort(listings[0], kind="stable")]


def _find_links(roadmap: Roadmaps, nodes: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """Return the (2, n) index pairs of the `nodes` that are linked within any of `leaves`."""
    keys = []
    for leaf in leaves:
        indices = np.sort(roadmap.nodes["node_index"][0, leaf["first_node"] : leaf["end_node"]])
        is_linked = np.zeros((len(indices), len(indices)), bool)
        _link_nodes(roadmap, nodes[indices], is_linked)
        low, high = np.nonzero(is_linked)
        keys.append(indices[low] * len(nodes) + indices[high])
    return np.array(np.divmod(np.unique(np.concatenate(keys)), max(len(nodes), 1)), np.int32)


@kernel
def _link_nodes(roadmap: Roadmaps, nodes: np.ndarray, is_linked: np.ndarray) -> None:
    """Fill the upper triangle of the adjacency matrix `is_linked`."""
    for i in range(len(nodes)):
        for j in range(i + 1, len(nodes)):
            dx, dy = nodes[j, 0] - nodes[i, 0], nodes[j, 1] - nodes[i, 1]
            if _is_tangent(nodes, i, dx, dy) and _is_tangent(nodes, j, dx, dy):
                is_linked[i, j] = is_passable(roadmap, 0, nodes[i, 0], nodes[i, 1], dx, dy)


@inlined
def _is_tangent(nodes: np.ndarray, index: int, dx: float, dy: float) -> bool:
    """Return whether both neighbours of node `index` are on one side of the line through it along (`dx`, `dy`).

    The result is always true for a portal.
    """
    previous_side = dx * nodes[index, 3] - dy * nodes[index, 2]
    next_side = dx * nodes[index, 5] - dy * nodes[index, 4]
    return previous_side * next_side >= 0 or min(abs(previous_side), abs(next_side)) < 1e-6 * (abs(dx) + abs(dy))


@kernel
def _link_goals(roadmap: Roadmaps, goals: np.ndarray, direct: np.ndarray) -> None:
    """Set `direct[goal, node]` to the Euclidean distance for the unobstructed nodes of the leaves near each goal."""
    for goal_index in range(len(goals)):
        goal = goals[goal_index]
        for cell_index in range(roadmap.cells.shape[1]):
            cell = roadmap.cells[0, cell_index]
            gap = max(cell.left - goal.x, goal.x - cell.right, cell.bottom - goal.y, goal.y - cell.top)
            if gap <= goal.radius + LEAF_MARGIN * min(cell.right - cell.left, cell.top - cell.bottom):
                for index in range(cell.first_node, cell.end_node):
                    node = roadmap.nodes[0, index]
                    direct[goal_index, node.node_index] = measure_direct_route(roadmap, goal, node.x, node.y)

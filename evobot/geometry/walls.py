"""The static walls of one layout: their segments for the simulator, and the free space between them."""

import functools
import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import shapely

from evobot.config.base import Point
from evobot.config.shapes import Disc, Shape
from evobot.geometry.maze_lattice import MazeLattice, find_lattice
from evobot.geometry.shape_geometry import compute_box_outline, make_footprint, make_geometries
from evobot.threads import map_parallel

_MIN_POINT_BUFFER_CIRCLES = 50  # from this count, equal circles are buffered as points
_MIN_LATTICE_LINES = 50  # with fewer, GEOS is about as fast
_MAX_JOINT_BUFFER_GEOMETRIES = 200  # the time to buffer a collection is quadratic in its disjoint parts
_LAYOUTS_PER_CHUNK = 16


class Walls:
    """The static geometry of one layout, including the border."""

    def __init__(self, size: tuple[float, float], shapes: Iterable[Shape]) -> None:
        self.size = size
        self.shapes = tuple(shapes)
        self._has_only_boxes = all(shape.type == "box" for shape in self.shapes)
        self._regions: dict[float, np.ndarray] = {}
        self._region_trees: dict[float, shapely.STRtree] = {}
        self._best_regions: dict[tuple[float, ...], shapely.Polygon] = {}

    def _select_shapes(self, *types: str) -> list[Shape]:
        return [shape for shape in self.shapes if shape.type in types]

    def _make_geometries(self) -> list[shapely.Geometry]:
        """Return every wall except the border, with the circles last. Not cached, as there can be many layouts."""
        geometries = list(make_geometries([*self._select_shapes("box"), *self._select_shapes("line", "polygon")]))
        return geometries + self._make_discs()

    def _make_discs(self) -> list[shapely.Geometry]:
        discs: list[shapely.Geometry] = []
        for radius in dict.fromkeys(self.circles[:, 2].tolist()):
            outline = shapely.get_coordinates(make_footprint(Disc(type="circle", radius=radius), (0, 0, 0)))
            discs += list(shapely.polygons(self.circles[self.circles[:, 2] == radius, None, :2] + outline))
        return discs

    @property
    def _border(self) -> list[Point]:
        width, height = self.size
        return [(0, 0), (width, 0), (width, height), (0, height), (0, 0)]

    @functools.cached_property
    def outlines(self) -> shapely.MultiLineString:
        """The outlines of the border and the walls, indexed for distance queries from points outside the walls.

        Interiors are omitted, as shapely cannot index the distance to a mixed collection. `find_overlaps` tests them.
        """
        return _build_outlines([self])[0]

    @functools.cached_property
    def _shape_tree(self) -> shapely.STRtree:
        return shapely.STRtree(make_geometries(self.shapes))

    def find_overlaps(self, geometry: shapely.Geometry) -> list[int]:
        """Return the indices of the `shapes` that intersect `geometry`, in ascending order."""
        return sorted(self._shape_tree.query(geometry, predicate="intersects").tolist())

    @functools.cached_property
    def _lattice(self) -> MazeLattice | None:
        """The lattice of the two-point lines, if their count is large and they form a maze."""
        ends = [shape.points for shape in self.shapes if shape.type == "line" and len(shape.points) == 2]
        if len(ends) < _MIN_LATTICE_LINES:
            return None
        coordinates = itertools.chain.from_iterable(itertools.chain.from_iterable(ends))
        return find_lattice(self.size, np.fromiter(coordinates, float).reshape(-1, 2, 2))

    @functools.cached_property
    def _shapes_off_lattice(self) -> Sequence[Shape]:
        if not self._lattice:
            return self.shapes
        return [shape for shape in self.shapes if shape.type != "line" or len(shape.points) > 2]

    @functools.cached_property
    def _chain_points(self) -> tuple[np.ndarray, list[int]]:
        """The (n, 2) points of all the `chains`, and the point count of each chain."""
        shapes = self.shapes if self._has_only_boxes else self._shapes_off_lattice
        rectangles = [self._border, *(compute_box_outline(shape) for shape in shapes if shape.type == "box")]
        coordinates = itertools.chain.from_iterable(itertools.chain.from_iterable(rectangles))
        points = np.fromiter(coordinates, float).reshape(-1, 2)
        point_counts = [5] * len(rectangles)
        if self._has_only_boxes:
            return points, point_counts
        outlines = list(make_geometries([shape for shape in shapes if shape.type == "polygon"]))
        if lines := [shape for shape in shapes if shape.type == "line"]:
            outlines += list(shapely.get_parts(shapely.line_merge(shapely.multilinestrings(make_geometries(lines)))))
        if outlines:
            vertices, outline_indices = shapely.get_coordinates(
                shapely.remove_repeated_points(outlines), return_index=True
            )
            is_corner = _find_corners(vertices, outline_indices)
            points = np.vstack([points, vertices[is_corner]])
            point_counts += np.bincount(outline_indices[is_corner]).tolist()
        if self._lattice:
            segments = self._lattice.merge_walls()
            points = np.vstack([points, segments.reshape(-1, 2)])
            point_counts += [2] * len(segments)
        return points, point_counts

    @property
    def chains(self) -> list[list[Point]]:
        """Every straight wall, as polylines. Collinear segments are merged, which makes contact tests cheaper."""
        points, point_counts = self._chain_points
        point_list = points.tolist()
        return [point_list[start:end] for start, end in itertools.pairwise([0, *itertools.accumulate(point_counts)])]

    @property
    def segments(self) -> list[tuple[Point, Point, Point, Point]]:
        """The segments of `list_segments`, as lists."""
        return list_segments([self])[0].tolist()

    @functools.cached_property
    def circles(self) -> np.ndarray:
        """The circular walls, as (n, 3) rows of x, y and radius."""
        return np.array([(*shape.center, shape.radius) for shape in self.shapes if shape.type == "circle"]).reshape(
            -1, 3
        )

    def get_regions(self, clearance: float) -> np.ndarray:
        """Return the connected regions whose points are at least `clearance` from every wall, largest first."""
        if clearance not in self._regions:
            _cache_regions([self], clearance)
        return self._regions[clearance]

    def _compute_free_space(self, clearance: float) -> shapely.Geometry:
        """Return the union of the regions of `get_regions(clearance)`."""
        width, height = self.size
        if min(width, height) <= 2 * clearance:
            return shapely.Polygon()
        if self._lattice and (maze := self._lattice.trace_region(clearance)):
            others = self._shapes_off_lattice
            return maze.difference(Walls(self.size, others)._buffer_walls(clearance)) if others else maze
        floor = shapely.box(clearance, clearance, width - clearance, height - clearance)
        return floor.difference(self._buffer_walls(clearance))

    def _buffer_walls(self, clearance: float) -> shapely.Geometry:
        """Return the points within `clearance` of any wall except the border."""
        radii = set(self.circles[:, 2])
        if len(self.circles) >= _MIN_POINT_BUFFER_CIRCLES and len(radii) == 1 and max(radii) <= clearance:
            others = make_geometries([*self._select_shapes("box"), *self._select_shapes("line", "polygon")])
            discs = shapely.buffer(shapely.points(self.circles[:, :2]), max(radii) + clearance, quad_segs=4)
            return shapely.union_all([*shapely.buffer(others, clearance, quad_segs=4), *discs])
        geometries = self._make_geometries()
        if len(geometries) > _MAX_JOINT_BUFFER_GEOMETRIES:
            return shapely.disjoint_subset_union_all(shapely.buffer(geometries, clearance, quad_segs=4))
        return shapely.buffer(shapely.geometrycollections(geometries or [shapely.Point()]), clearance, quad_segs=4)

    def find_nearest_region(self, point: Sequence[float] | np.ndarray, clearance: float) -> shapely.Polygon | None:
        """Return the region of `get_regions(clearance)` that is nearest to `point`, or None if there is none."""
        regions = self.get_regions(clearance)
        if len(regions) < 2:
            return next(iter(regions), None)
        if clearance not in self._region_trees:
            self._region_trees[clearance] = shapely.STRtree(regions)
        tree = self._region_trees[clearance]
        position = shapely.Point(point[0], point[1])
        candidates = tree.query(position)
        containing = candidates[shapely.intersects(regions[candidates], position)]
        return regions[(containing if len(containing) else tree.query_nearest(position)).min()]

    def find_largest_region(self, clearance: float, within: Sequence[Sequence[float]] | None) -> shapely.Polygon | None:
        """Return the largest region, or the one that overlaps most with the rectangle `within`, or None if none."""
        regions = self.get_regions(clearance)
        if len(regions) < 2 or not within:
            return next(iter(regions), None)
        if (key := (clearance, *within[0], *within[1])) not in self._best_regions:
            overlaps = shapely.intersection(regions, shapely.MultiPoint(within).envelope.buffer(0.1))
            self._best_regions[key] = regions[shapely.area(overlaps).argmax()]
        return self._best_regions[key]


def _find_corners(points: np.ndarray, outline_indices: np.ndarray) -> np.ndarray:
    """Return the mask of the `points` of concatenated outlines that are not collinear with both their neighbours."""
    steps = np.diff(points, axis=0)
    before, after = steps[:-1], steps[1:]
    cross = before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0]
    is_collinear = (np.abs(cross) < 1e-9 * (before * after).sum(axis=1)) & (outline_indices[:-2] == outline_indices[2:])
    return np.concatenate([[True], ~is_collinear, [True]])


def precompute_regions(layouts: Iterable[Walls], clearance: float) -> None:
    """Compute and cache the regions of many `layouts` in parallel, so that `Walls.get_regions` is a lookup."""
    pending = [walls for walls in dict.fromkeys(layouts) if clearance not in walls._regions]
    chunks = [pending[start : start + _LAYOUTS_PER_CHUNK] for start in range(0, len(pending), _LAYOUTS_PER_CHUNK)]
    map_parallel(functools.partial(_cache_regions, clearance=clearance), chunks)


def _cache_regions(layouts: Sequence[Walls], clearance: float) -> None:
    is_room = np.array(
        [walls._has_only_boxes and len(walls.shapes) <= _MAX_JOINT_BUFFER_GEOMETRIES for walls in layouts]
    )
    free_spaces = np.full(len(layouts), None)
    free_spaces[~is_room] = [walls._compute_free_space(clearance) for walls in itertools.compress(layouts, ~is_room)]
    if is_room.any():
        free_spaces[is_room] = _erode_floors(list(itertools.compress(layouts, is_room)), clearance)
    regions, layout_indices = shapely.get_parts(free_spaces, return_index=True)
    areas = shapely.area(regions)
    order = np.lexsort([-areas, layout_indices])
    order = order[areas[order] > 0]
    regions = regions[order]
    shapely.prepare(regions)
    bounds = np.searchsorted(layout_indices[order], np.arange(len(layouts) + 1)).tolist()
    for walls, (start, end) in zip(layouts, itertools.pairwise(bounds), strict=True):
        walls._regions[clearance] = regions[start:end].copy()


def _erode_floors(layouts: Sequence[Walls], clearance: float) -> np.ndarray:
    """Return the free space of each of `layouts`, whose walls are all boxes.

    The boxes are the holes of one polygon. They may overlap each other and the border, because a buffer is computed
    from winding numbers. This takes a third of the time of subtracting the buffered boxes from the floor.
    """
    points, _, layout_indices = _concatenate_chains(layouts)
    floors = shapely.polygons(shapely.linearrings(points.reshape(-1, 5, 2)), indices=layout_indices)
    return shapely.buffer(floors, -clearance, quad_segs=4)


def _concatenate_chains(layouts: Sequence[Walls]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the points of all chains of `layouts`, and the point count and the layout index of each chain."""
    points, point_counts = zip(*(walls._chain_points for walls in layouts), strict=True)
    layout_indices = np.repeat(np.arange(len(layouts)), list(map(len, point_counts)))
    return np.concatenate(points), np.fromiter(itertools.chain.from_iterable(point_counts), int), layout_indices


def _build_outlines(layouts: Sequence[Walls]) -> np.ndarray:
    """Return `Walls.outlines` of each of `layouts`, without caching them."""
    points, point_counts, layout_indices = _concatenate_chains(layouts)
    lines = shapely.linestrings(points, indices=np.repeat(np.arange(len(point_counts)), point_counts))
    discs = [walls._make_discs() if len(walls.circles) else [] for walls in layouts]
    lines = np.concatenate([lines, shapely.get_exterior_ring(list(itertools.chain.from_iterable(discs)))])
    layout_indices = np.concatenate([layout_indices, np.repeat(np.arange(len(layouts)), list(map(len, discs)))])
    order = np.argsort(layout_indices, kind="stable")
    outlines = shapely.multilinestrings(lines[order], indices=layout_indices[order])
    shapely.prepare(outlines)
    return outlines


def get_outlines(layouts: Sequence[Walls]) -> np.ndarray:
    """Return `Walls.outlines` of each of `layouts`. Those that are not yet cached are built together."""
    if pending := [walls for walls in dict.fromkeys(layouts) if "outlines" not in vars(walls)]:
        for walls, outlines in zip(pending, _build_outlines(pending), strict=True):
            walls.outlines = outlines
    return np.array([walls.outlines for walls in layouts])


def list_segments(layouts: Sequence[Walls]) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, 4, 2) straight segments of `layouts`, and the layout index of each.

    A segment is its two endpoints, then the previous and the next vertex of its chain. Without the adjacent vertices, a
    sliding body would collide with the joints between segments.
    """
    points, point_counts, layout_indices = _concatenate_chains(layouts)
    last = point_counts.cumsum() - 1
    first = last + 1 - point_counts
    is_closed = (points[first] == points[last]).all(axis=1)
    previous_indices, next_indices = np.arange(-1, len(points) - 1), np.arange(1, len(points) + 1)
    previous_indices[first] = np.where(is_closed, last - 1, first)
    next_indices[last] = np.where(is_closed, first + 1, last)
    starts = np.delete(np.arange(len(points)), last)
    indices = np.column_stack([starts, starts + 1, previous_indices[starts], next_indices[starts + 1]])
    return points.take(indices, axis=0), np.repeat(layout_indices, point_counts - 1)


def order_edges(segment_layouts: np.ndarray, circle_layouts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the permutation that groups all segments and then all circles by layout, and the sorted layout indices.

    The wall grid and the Pymunk shapes both number a layout's edges in this order.
    """
    layout_indices = np.concatenate([segment_layouts, circle_layouts])
    order = np.argsort(layout_indices, kind="stable")
    return order, layout_indices[order]


def list_circles(layouts: Sequence[Walls]) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, 3) `Walls.circles` of `layouts`, and the layout index of each."""
    circles = [walls.circles for walls in layouts]
    return np.concatenate(circles), np.repeat(np.arange(len(layouts)), list(map(len, circles)))

"""Converts shapes to outlines for the simulator, and to shapely geometries for clearance and reachability tests."""

import cmath
import itertools
import math
from collections.abc import Sequence

import numpy as np
import shapely

from evobot.config.base import Point
from evobot.config.entities import Mover
from evobot.config.shapes import Box, Disc, Line, Polygon, Rectangle, Shape

Solid = Disc | Rectangle | Polygon
_LINE_WIDTH_CM = 0.02  # of a line wall with a `when` condition
_UNIT_SQUARE_VERTICES = ((-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5))


def transform_points(points: np.ndarray, pose: Sequence[float] | np.ndarray) -> np.ndarray:
    """Return (n, 2) `points` transformed to the world frame from that of a body at `pose`, [x, y, degrees]."""
    cos, sin = math.cos(math.radians(pose[2])), math.sin(math.radians(pose[2]))
    return points @ [[cos, sin], [-sin, cos]] + [pose[0], pose[1]]


def compute_vertices(solid: Rectangle | Polygon) -> np.ndarray:
    """Return the anticlockwise vertices of `solid`, relative to its centre of mass or, for a robot, to its pose."""
    if isinstance(solid, Rectangle):
        return np.multiply(_UNIT_SQUARE_VERTICES, solid.size) + np.array([getattr(solid, "offset", 0), 0])
    polygon = shapely.orient_polygons(shapely.Polygon(solid.points).simplify(0))
    return shapely.get_coordinates(polygon)[:-1] - compute_centroid(solid)


def compute_centroid(polygon: Polygon) -> tuple[float, float]:
    """Return the centroid of `polygon`."""
    return shapely.Polygon(polygon.points).centroid.coords[0]


def compute_bounding_radius(solid: Solid) -> float:
    """Return the distance from the centre of `solid` to its farthest point."""
    return solid.radius if isinstance(solid, Disc) else float(np.hypot(*compute_vertices(solid).T).max())


def decompose_into_convex_polygons(solid: Rectangle | Polygon) -> list[np.ndarray]:
    """Return the anticlockwise vertices of convex polygons that partition `solid`, relative to its centre."""
    if isinstance(solid, Rectangle):
        return [compute_vertices(solid)]
    pending = list(shapely.constrained_delaunay_triangles(shapely.Polygon(compute_vertices(solid))).geoms)
    merged: list[shapely.Polygon] = []
    while pending:
        polygon = pending.pop()
        unions = ((other, polygon.union(other)) for other in merged if polygon.intersects(other))
        for other, union in unions:
            if union.geom_type == "Polygon" and union.convex_hull.area <= union.area * (1 + 1e-9):
                merged.remove(other)
                pending.append(union)
                break
        else:
            merged.append(polygon)
    return [shapely.get_coordinates(shapely.orient_polygons(polygon.convex_hull))[:-1] for polygon in merged]


def compute_half_thickness(solid: Solid) -> float:
    """Return the radius of the largest disc that fits in every convex polygon of the decomposition of `solid`."""
    if isinstance(solid, Polygon):
        return min(
            shapely.maximum_inscribed_circle(shapely.Polygon(vertices)).length
            for vertices in decompose_into_convex_polygons(solid)
        )
    if isinstance(solid, Disc):
        return solid.radius
    offset = abs(getattr(solid, "offset", 0))  # of a robot's body from its pose
    return min(solid.size[0] / 2 - offset, solid.size[1] / 2)


def convert_to_solids(wall: Shape) -> list[tuple[Solid, tuple[float, float, float]]]:
    """Return the bodies of `wall`, each with its [x, y, degrees]. A line gives one thin box per segment."""
    if isinstance(wall, Line):
        segments = [(complex(*a), complex(*b)) for a, b in itertools.pairwise(wall.points) if a != b]
        return [
            (
                Rectangle.model_construct(type="box", size=(abs(b - a), _LINE_WIDTH_CM)),
                ((a + b).real / 2, (a + b).imag / 2, math.degrees(cmath.phase(b - a))),
            )
            for a, b in segments
        ]
    if isinstance(wall, Polygon):
        return [(wall, (*compute_centroid(wall), 0))]
    return [(wall, (*wall.center, getattr(wall, "angle", 0)))]


def make_footprint(solid: Solid, pose: Sequence[float] | np.ndarray) -> shapely.Polygon:
    """Return the area that `solid` covers at `pose`, [x, y, degrees]. A disc is accurate to about 0.01 cm."""
    if isinstance(solid, Disc):
        return shapely.Point(pose[0], pose[1]).buffer(solid.radius, quad_segs=math.ceil(6 * math.sqrt(solid.radius)))
    return shapely.polygons(transform_points(compute_vertices(solid), pose))


def make_geometry(shape: Shape) -> shapely.Geometry:
    """Return the shapely geometry of a wall or marking, in world coordinates."""
    if isinstance(shape, Line):
        return shapely.LineString(shape.points)
    if isinstance(shape, Polygon):
        return shapely.Polygon(shape.points)
    return (
        shapely.Polygon(compute_box_outline(shape))
        if isinstance(shape, Box)
        else make_footprint(shape, (*shape.center, 0))
    )


def make_geometries(shapes: Sequence[Shape]) -> np.ndarray:
    """Return `make_geometry` of each shape. Lines and boxes are built in bulk, which is several times faster."""
    geometries = np.full(len(shapes), None)
    lines: dict[int, Sequence[Point]] = {}
    boxes: dict[int, list[Point]] = {}
    for index, shape in enumerate(shapes):
        if shape.type == "line":
            lines[index] = shape.points
        elif shape.type == "box":
            boxes[index] = compute_box_outline(shape)
        else:
            geometries[index] = make_geometry(shape)
    if lines:
        line_indices = np.repeat(list(lines), [len(points) for points in lines.values()])
        shapely.linestrings(list(itertools.chain.from_iterable(lines.values())), indices=line_indices, out=geometries)
    if boxes:
        geometries[list(boxes)] = shapely.polygons(list(boxes.values()))
    return geometries


def compute_box_outline(box: Box) -> list[Point]:
    """Return the four vertices of `box`, followed by the first again.

    For so few values, scalar arithmetic is several times faster than NumPy.
    """
    x, y = box.center
    length, width = box.size
    rotation = cmath.rect(1, math.radians(box.angle))
    offsets = [complex(along * length, across * width) * rotation for along, across in _UNIT_SQUARE_VERTICES]
    return [(x + offset.real, y + offset.imag) for offset in (*offsets, offsets[0])]


def compute_closed_path(mover: Mover) -> np.ndarray:
    """Return the closed path of `mover`, as (n, 3) rows of x, y and cumulative distance."""
    path = [point for point, _ in itertools.groupby(mover.path)]
    points = np.array(path if path[0] == path[-1] else path + path[-2::-1])
    return np.column_stack([points, np.concatenate([[0], np.hypot(*np.diff(points, axis=0).T).cumsum()])])


class MoverPaths:
    """The closed paths of several movers, concatenated so that one interpolation gives all their positions."""

    def __init__(self, movers: Sequence[Mover]) -> None:
        paths = [compute_closed_path(mover) for mover in movers]
        self._x, self._y = np.concatenate([np.empty((0, 2)), *(path[:, :2] for path in paths)]).T
        self._keys = np.concatenate([[], *(2 * i + path[:, 2] / path[-1, 2] for i, path in enumerate(paths))])
        self._angles = np.array([getattr(mover, "angle", 0) for mover in movers])

    def compute_poses(self, phases: np.ndarray) -> np.ndarray:
        """Return (..., movers, 3) [x, y, degrees] for (..., movers) `phases`, which are fractions of each path."""
        keys = 2 * np.arange(len(self._angles)) + phases
        coordinates = [np.interp(keys, self._keys, axis) if keys.size else keys for axis in (self._x, self._y)]
        return np.stack([*coordinates, np.broadcast_to(self._angles, keys.shape)], axis=-1)

"""Computes the centre line of a closed road, and the waypoints of a lap along it.

The centre line is the curve that is equidistant from the road's inner and outer edges. It consists of the ridges that
separate the two edges in the Voronoi diagram of points on them, so it has no branches, whatever the edges' shapes.
"""

import math
from typing import NamedTuple, Self

import numpy as np
import shapely
lazy from scipy import spatial

from evobot.config import limits

_SAMPLES_PER_WIDTH = 8
_MAX_SAMPLE_COUNT = 20_000  # on one ring
_SMOOTHING_PASS_COUNT = 8  # equivalent to a Gaussian whose standard deviation is a quarter of the road's width
_MAX_SMOOTHING_SHIFT = 0.12  # of the local width
_MAX_WAYPOINT_TURN = math.radians(25)
_MIN_WAYPOINT_COUNT = limits.ROUTED_WAYPOINTS + 4  # the legs of so dense a route need no distance grids
_WAYPOINT_RADIUS_RATIO = 0.6  # of the greatest width


class Centerline(NamedTuple):
    """A closed, evenly spaced curve. The last point precedes the first."""

    points: np.ndarray  # (n, 2)
    widths: np.ndarray  # (n,): the diameter of the largest disc that fits on the road at each point

    @property
    def length(self) -> float:
        return float(shapely.LinearRing(self.points).length)

    @property
    def median_width(self) -> float:
        return float(np.median(self.widths))

    @property
    def waypoint_radius(self) -> float:
        """A radius with which a waypoint's disc spans the road everywhere."""
        return round(_WAYPOINT_RADIUS_RATIO * float(self.widths.max()), 1)

    def compute_regularity(self, road_area: float) -> float:
        """Return 1 for a road of constant width, and less if its width varies or it has areas far from this line."""
        narrow, wide = np.percentile(self.widths, [15, 85])
        return float(narrow / wide * min(1.0, self.length * self.widths.mean() / road_area))

    def reverse_direction(self) -> Self:
        """Return the same curve in the opposite direction."""
        return type(self)(self.points[::-1], self.widths[::-1])

    def align_with_pose(self, x: float, y: float, heading: float) -> Self:
        """Return the same curve, starting nearest to (`x`, `y`) and running towards `heading`, in degrees."""
        count = len(self.points)
        index = int(np.hypot(*(self.points - (x, y)).T).argmin())
        tangent = self.points[(index + 1) % count] - self.points[index - 1]
        step = 1 if tangent @ (math.cos(math.radians(heading)), math.sin(math.radians(heading))) >= 0 else -1
        indices = (index + step * np.arange(count)) % count
        return type(self)(self.points[indices], self.widths[indices])

    def select_waypoints(self) -> list[tuple[float, float]]:
        """Return the waypoints of one lap, at most a width apart and closer in bends. The last is `points[0]`."""
        closed = np.append(self.points, self.points[:1], axis=0) @ (1, 1j)
        steps = np.diff(closed)
        turns = np.abs(np.angle(steps * np.roll(steps, 1).conj()))
        densities = np.maximum(np.abs(steps) / self.widths, turns / _MAX_WAYPOINT_TURN)
        cumulative = np.concatenate([[0], densities.cumsum()])
        count = min(max(math.ceil(cumulative[-1]), _MIN_WAYPOINT_COUNT), limits.WAYPOINTS)
        waypoints = np.interp(np.linspace(0, cumulative[-1], count + 1)[1:], cumulative, closed)
        return [(round(point.real, 2), round(point.imag, 2)) for point in waypoints.tolist()]


def compute_centerline(road: shapely.Polygon, infield_index: int | None = None) -> Centerline | None:
    """Return the anticlockwise centre line of `road`, or None if the road has no hole or is pinched shut.

    Args:
        road: The drivable surface.
        infield_index: The index of the hole that the line encircles; by default the one with the largest convex hull.
            The line passes each other hole on the side that has more room.
    """
    holes = shapely.get_rings(road)[1:]
    if not len(holes):
        return None
    if infield_index is None:
        infield_index = int(shapely.area(shapely.convex_hull(holes)).argmax())
    infield = holes[infield_index]
    mean_width = 2 * road.area / road.length
    edge_spacing = min(mean_width / _SAMPLES_PER_WIDTH, max(infield.distance(road.exterior) / 2, mean_width / 24))
    is_inner = shapely.distance(holes, infield) < shapely.distance(holes, road.exterior)
    curve = _trace_bisector(holes[is_inner], [road.exterior, *holes[~is_inner]], infield, edge_spacing)
    if curve is None or not road.contains_properly(curve):
        return None
    boundary = road.boundary
    shapely.prepare(boundary)
    points = sample_ring(curve, mean_width / _SAMPLES_PER_WIDTH)
    widths = 2 * shapely.length(shapely.shortest_line(boundary, shapely.points(points)))
    smoothed = _smooth_curve(points, _MAX_SMOOTHING_SHIFT * widths)
    closed = np.append(smoothed, smoothed[:1], axis=0) @ (1, 1j)
    arc_lengths = np.concatenate([[0], np.abs(np.diff(closed)).cumsum()])
    positions = np.linspace(0, arc_lengths[-1], len(points), endpoint=False)
    even = np.interp(positions, arc_lengths, closed)
    return Centerline(np.column_stack([even.real, even.imag]), np.interp(positions, arc_lengths[:-1], widths))


def sample_ring(ring: shapely.LinearRing, spacing: float) -> np.ndarray:
    """Return (n, 2) evenly spaced points on `ring`, about `spacing` apart."""
    vertices = shapely.get_coordinates(ring) @ (1, 1j)
    arc_lengths = np.concatenate([[0], np.abs(np.diff(vertices)).cumsum()])
    count = min(max(math.ceil(arc_lengths[-1] / spacing), 8), _MAX_SAMPLE_COUNT)
    points = np.interp(np.linspace(0, arc_lengths[-1], count, endpoint=False), arc_lengths, vertices)
    return np.column_stack([points.real, points.imag])


def compute_voronoi_diagram(sites: np.ndarray) -> spatial.Voronoi:
    """Return the Voronoi diagram of the (n, 2) `sites`, followed by four distant ones that make their cells finite."""
    extent = np.ptp(sites, axis=0).max()
    corners = sites.mean(axis=0) + 3 * extent * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    # Qhull takes quadratic time to merge the facets of cocircular sites, so it perturbs them, with a fixed seed.
    return spatial.Voronoi(np.vstack([sites, corners]), qhull_options="Qbb QJ")


def _trace_bisector(
    inner_rings: np.ndarray, outer_rings: list[shapely.LinearRing], infield: shapely.LinearRing, spacing: float
) -> shapely.LinearRing | None:
    """Return the anticlockwise ring around `infield` that is equidistant from `inner_rings` and `outer_rings`."""
    if not len(inner_rings):
        return None
    inner_sites = np.vstack([sample_ring(ring, spacing) for ring in inner_rings])
    outer_sites = np.vstack([sample_ring(ring, spacing) for ring in outer_rings])
    diagram = compute_voronoi_diagram(np.vstack([inner_sites, outer_sites]))
    is_inner = diagram.ridge_points < len(inner_sites)
    ridges = np.array(diagram.ridge_vertices)[is_inner[:, 0] != is_inner[:, 1]]
    for line in shapely.get_parts(shapely.line_merge(shapely.multilinestrings(diagram.vertices[ridges]))):
        if line.is_closed and len(line.coords) > 3 and shapely.contains_xy(shapely.Polygon(line), *infield.coords[0]):
            ring = shapely.LinearRing(line).normalize()
            return ring.reverse()  # a normalized ring is clockwise, and starts at its leftmost vertex
    return None


def _smooth_curve(points: np.ndarray, max_shifts: np.ndarray) -> np.ndarray:
    """Return the closed curve `points` after binomial smoothing that moves no point further than its `max_shifts`."""
    smoothed = points
    for _ in range(_SMOOTHING_PASS_COUNT):
        shifts = (np.roll(smoothed, 1, axis=0) + 2 * smoothed + np.roll(smoothed, -1, axis=0)) / 4 - points
        smoothed = points + shifts * (max_shifts / np.maximum(np.hypot(*shifts.T), max_shifts))[:, None]
    return smoothed

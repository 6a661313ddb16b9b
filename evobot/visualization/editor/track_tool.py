"""Turns a centre line that the user draws into a race track: two walls, a looped route and a car."""

import math
from typing import Any

import numpy as np
import shapely

from evobot.geometry.centerline import sample_ring
from evobot.importers.track_car import build_track_car
from evobot.visualization.editor.elements import to_json_numbers

_MAX_ROAD_WIDTH_CM = 160.0
_MIN_ROAD_WIDTH_CM = 8.0
_WIDTH_FRACTION = 0.16  # of the geometric mean of the arena's sides
_WIDTH_DECAY = 0.9
_MIN_WIDTH_RATIO = 0.3  # of the preferred width
_CLEARANCE_RATIO = 1.1  # leaves a gap between adjacent stretches of road, and between the road and the border
_SUBDIVISION_COUNT = 4


def add_track(data: dict[str, Any], points: np.ndarray, size: tuple[float, float]) -> bool:
    """Add a track along the closed path `points` to the world `data`, whose arena has `size`.

    The track replaces any layout, goal, starts, robot and earlier track. In a world with teams, their robots and starts
    remain.

    Returns:
        Whether a road fits. If not, `data` is unchanged.
    """
    if len(points) < 3 or not shapely.LinearRing(points).length:
        return False
    preferred_width = min(_WIDTH_FRACTION * math.sqrt(math.prod(size)), _MAX_ROAD_WIDTH_CM)
    centerline = _smooth_path(points, preferred_width)
    width = _fit_road_width(centerline, preferred_width, size)
    if width is None:
        return False
    road = centerline.buffer(width / 2).simplify(width / 200)
    walls = data.get("walls") or []
    if (data.get("goal") or {}).get("route") == "track":
        walls = [wall for wall in walls if wall["type"] != "line" or wall["points"][0] != wall["points"][-1]]
    edges = [shapely.get_coordinates(ring) for ring in shapely.get_rings(road)]
    data["walls"] = [*walls, *({"type": "line", "points": to_json_numbers(edge)} for edge in edges)]
    data["goal"] = {"route": "track", "loop": True}
    data.pop("layout", None)
    if not data.get("teams"):
        data.pop("starts", None)
        data["robot"] = build_track_car(width, width)
    return True


def _smooth_path(points: np.ndarray, width: float) -> shapely.LinearRing:
    """Return a smooth ring near the closed path `points`, without its details that are shorter than `width` / 2."""
    vertices = [points[0]]
    for point in points[1:]:
        if math.dist(point, vertices[-1]) >= width / 2:
            vertices.append(point)
    # A stroke often ends at its start, or a little beyond it.
    tail_distances = [math.dist(vertex, vertices[0]) for vertex in vertices[:2:-1][:4]]
    if tail_distances and min(tail_distances) < width / 2:
        del vertices[-1 - int(np.argmin(tail_distances)) :]
    ring = shapely.LinearRing(vertices if len(vertices) >= 3 else points)
    # Corners are cut over a few road widths at most, so that long straights stay where they were drawn.
    curve = shapely.get_coordinates(ring.segmentize(3 * width))[:-1]
    for _ in range(_SUBDIVISION_COUNT):  # Chaikin's algorithm
        following = np.roll(curve, -1, axis=0)
        curve = np.stack([0.75 * curve + 0.25 * following, 0.25 * curve + 0.75 * following], axis=1).reshape(-1, 2)
    return shapely.LinearRing(sample_ring(shapely.LinearRing(curve), width / 8))


def _fit_road_width(centerline: shapely.LinearRing, width: float, size: tuple[float, float]) -> float | None:
    """Return the largest width up to `width` at which the road touches neither itself nor the border, if any."""
    if not centerline.is_simple:
        return None
    arena = shapely.box(0, 0, *size)
    min_width = max(_MIN_ROAD_WIDTH_CM, _MIN_WIDTH_RATIO * width)
    while width >= min_width:
        roads = shapely.buffer(centerline, [width / 2, _CLEARANCE_RATIO * width / 2], quad_segs=16)
        is_ring = (shapely.get_num_interior_rings(roads) == 1).all()
        # Where two stretches merge side by side, the road's area is less than its length times its width.
        if is_ring and roads[0].area > 0.98 * centerline.length * width and arena.contains(roads[1]):
            return width
        width *= _WIDTH_DECAY
    return None

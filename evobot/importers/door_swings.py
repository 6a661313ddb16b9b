"""Recognizes the symbol for a door in a floor plan: a thin leaf and arc across a gap in a thick wall."""

import itertools
from typing import NamedTuple

import numpy as np
import shapely

from evobot.importers.outlines import compute_mean_width, extract_polygons

_MIN_DIAMETER_CM = 60.0  # of the whole symbol
_MAX_DIAMETER_CM = 300.0
_MAX_VERTEX_COUNT = 30_000  # of the walls; a noisy scan with more would take too long to buffer


class DoorSwing(NamedTuple):
    """The leaf and arc of a door, and the line between its jambs."""

    symbol: shapely.Polygon
    doorway: shapely.LineString


def find_door_swings(solid: shapely.Geometry, pixel_size: float) -> list[DoorSwing]:
    """Return the parts of `solid` that are door swings. `pixel_size` is in centimetres."""
    if solid.is_empty or shapely.get_num_coordinates(solid) > _MAX_VERTEX_COUNT:
        return []
    radius = 0.3 * float(compute_mean_width(max(extract_polygons(solid), key=shapely.area)))
    if radius < 0.6 * pixel_size:
        return []
    walls = solid.buffer(-radius, join_style="mitre").buffer(radius + pixel_size / 100, join_style="mitre")
    lines = extract_polygons(solid.difference(walls))
    diameters = 2 * shapely.minimum_bounding_radius(lines)
    is_drawn = compute_mean_width(lines) > pixel_size / 3  # excludes slivers that opening removed from curved walls
    candidates = lines[is_drawn & (diameters > _MIN_DIAMETER_CM) & (diameters < _MAX_DIAMETER_CM)]
    return [
        DoorSwing(line, doorway)
        for line in candidates
        if _has_arc(line, pixel_size) and (doorway := _find_doorway(line, walls, pixel_size))
    ]


def _has_arc(line: shapely.Polygon, pixel_size: float) -> bool:
    """Return whether the convex hull of `line` is wide and partly curved, unlike a window or cupboard symbol."""
    hull = line.convex_hull.simplify(pixel_size / 2)
    edges = np.diff(shapely.get_coordinates(hull), axis=0) @ (1, 1j)
    turns = np.degrees(np.abs(np.angle(edges * np.roll(edges, 1).conj())))
    return bool(hull.area > 0.7 * shapely.minimum_bounding_radius(hull) ** 2 and turns[turns < 35].sum() > 40)


def _find_doorway(line: shapely.Polygon, walls: shapely.Geometry, pixel_size: float) -> shapely.LineString | None:
    """Return the line between two jambs at which `line` touches `walls`, with no wall between them, or None."""
    contacts = shapely.centroid(extract_polygons(line.buffer(2 * pixel_size).intersection(walls)))
    for jamb_a, jamb_b in itertools.combinations(contacts, 2):
        doorway = shapely.LineString([jamb_a, jamb_b])
        if (
            doorway.length > shapely.minimum_bounding_radius(line)
            and walls.distance(doorway.centroid) > 0.4 * doorway.length
        ):
            return doorway
    return None

"""Restores the surface of a road where paint hides it: lane dashes, lettering, and start lines that cut it.

A start line is told from a thin wall between two stretches of road by the medial axis. Two ends of the axis face each
other across a start line, whereas it runs alongside a wall.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import shapely
lazy from scipy import ndimage

from evobot.geometry.centerline import Centerline
from evobot.importers.medial_axis import MedialAxis, RoadEnd
from evobot.importers.outlines import compute_mean_width, extract_polygons
from evobot.importers.roads import close_notches

# Lengths are multiples of the road's width.
_MAX_MARKING_AREA = 0.8
_MAX_MARKING_LENGTH = 2.5
_MAX_GAP_LENGTH = 1.6
_MAX_NOTCH_LENGTH = 1.5
_MAX_END_WIDTH_RATIO = 1.8  # between the two sides of a gap
_MIN_END_ALIGNMENT = math.cos(math.radians(50))


def fill_markings(section: shapely.Polygon) -> shapely.Polygon:
    """Return `section` without the holes that are too small, relative to its width, to be an infield or an island."""
    holes = shapely.get_rings(section)[1:]
    areas = shapely.area(shapely.polygons(holes))
    width = compute_mean_width(shapely.Polygon(section.exterior, list(holes[areas > 0.02 * section.area])))
    lengths = 2 * shapely.minimum_bounding_radius(holes)
    is_marking = (areas < _MAX_MARKING_AREA * width**2) & (lengths < _MAX_MARKING_LENGTH * width)
    return shapely.Polygon(section.exterior, list(holes[~is_marking]))


def find_bridges(sections: Sequence[shapely.Polygon]) -> list[shapely.Polygon]:
    """Return a piece of road for each short gap across which two ends of `sections` face each other."""
    ends = [end for section in sections for end in MedialAxis(section).find_ends()]
    pairs = [pair for pair in itertools.combinations(range(len(ends)), 2) if _are_facing(ends[pair[0]], ends[pair[1]])]
    pairs.sort(key=lambda pair: math.dist(ends[pair[0]].center, ends[pair[1]].center))
    joined: set[int] = set()
    bridges = []
    for pair in pairs:
        if joined.isdisjoint(pair):
            joined.update(pair)
            bridges.append(_connect_discs([ends[i].center for i in pair], [ends[i].radius for i in pair]))
    return bridges


def _are_facing(end_a: RoadEnd, end_b: RoadEnd) -> bool:
    offset = end_b.center - end_a.center
    distance = math.hypot(*offset)
    return bool(
        max(end_a.radius, end_b.radius) < _MAX_END_WIDTH_RATIO * min(end_a.radius, end_b.radius)
        and distance < (1 + _MAX_GAP_LENGTH) * (end_a.radius + end_b.radius)
        and min(end_a.direction @ offset, -end_b.direction @ offset) > _MIN_END_ALIGNMENT * distance
    )


def _connect_discs(centers: Sequence[np.ndarray] | np.ndarray, radii: Sequence[float] | np.ndarray) -> shapely.Polygon:
    return shapely.multipolygons(shapely.buffer(shapely.points(centers), radii)).convex_hull


def fill_notches(road: shapely.Polygon, centerline: Centerline, marks: shapely.Geometry) -> shapely.Polygon:
    """Return `road` without the short constrictions that chequered lines leave in its straights, beside `marks`."""
    points, widths = centerline
    spacing = centerline.length / len(points)
    window = 2 * round(_MAX_NOTCH_LENGTH * centerline.median_width / spacing / 2) + 1
    deficits = 1 - widths / ndimage.grey_closing(widths, size=window, mode="wrap")
    shift = int(deficits.argmin())  # so that no notch wraps around the end of the array
    labels, _ = ndimage.label(np.roll(deficits, -shift) > 0.02)
    patches = []
    for (span,) in ndimage.find_objects(labels):
        indices = (np.arange(span.start - 2, span.stop + 2) + shift) % len(points)
        ends = indices[[0, -1]]
        is_straight = math.dist(*points[ends]) > 0.95 * spacing * (len(indices) - 1)
        patch = _connect_discs(points[ends], widths[ends] / 2)
        if is_straight and deficits[indices].max() > 0.12 and patch.intersects(marks):
            width = widths[ends].mean()
            # A constriction that is not a narrow notch is the road's real shape.
            patches.append(patch.intersection(close_notches(road.intersection(patch.buffer(width / 4)), width)))
    if not patches:
        return road
    return fill_markings(max(extract_polygons(shapely.union_all([road, *patches])), key=shapely.area))

"""Recognizes a road, which is a long band of uniform width, and its markings. Lengths are centimetres.

A road must not be classified as a thick wall, and a start line across it must not be classified as a barrier.
"""

from typing import NamedTuple

import numpy as np
import shapely

from evobot.importers.outlines import compute_mean_width, extract_polygons

_MIN_WIDTH = 24.0  # the default robot's diameter, and some clearance
_MIN_LENGTH_RATIO = 8.0  # length / width
_MAX_WIDTH_RATIO = 1.9  # greatest width / mean width; a crossing has 1.41
_MIN_CURVED_WIDTH_FRACTION = 0.018  # of the road's extent
_MIN_ANGULAR_WIDTH_FRACTION = 0.08  # higher, because a ring with sharp corners is usually a wall
_MIN_ANGULAR_WIDTH = 50.0
_MAX_CURVE_TURN = np.radians(40)  # at one vertex; a larger turn is a corner
_MAX_VERTEX_COUNT = 10_000  # buffering more is slow, and a road has far fewer


class Road(NamedTuple):
    """A recognized road."""

    surface: shapely.Geometry  # including the markings
    markings: np.ndarray  # polygons: start lines, lane dashes and arrows
    width: float
    is_loop: bool


def find_road(area: shapely.Geometry, pixel_size: float) -> Road | None:
    """Return `area` as a road, or None if it is not one.

    Args:
        area: The candidate surface, in which markings are holes or gaps.
        pixel_size: The side of a pixel of the traced image, in centimetres.
    """
    if area.area < 25 * pixel_size**2 or shapely.get_num_coordinates(area) > _MAX_VERTEX_COUNT:
        return None
    width = float(compute_mean_width(_fill_small_holes(_close_narrow_gaps(area, pixel_size))))
    extent = max(np.subtract(area.bounds[2:], area.bounds[:2]))
    if width < max(_MIN_WIDTH, _MIN_CURVED_WIDTH_FRACTION * extent) or area.area < _MIN_LENGTH_RATIO * width**2:
        return None
    if not area.buffer(-_MAX_WIDTH_RATIO * width / 2).is_empty:
        return None
    markings = _find_markings(area, width, pixel_size)
    surface = shapely.union_all([area, *shapely.buffer(markings, pixel_size / 100, join_style="mitre")])
    band = _fill_small_holes(max(extract_polygons(_close_narrow_gaps(surface, pixel_size)), key=shapely.area))
    if band.area < 0.9 * area.area or band.buffer(-0.3 * width).buffer(0.3 * width).area < 0.93 * band.area:
        return None
    infields = shapely.polygons(shapely.get_rings(band)[1:])
    is_wide = width >= max(_MIN_ANGULAR_WIDTH, _MIN_ANGULAR_WIDTH_FRACTION * extent)
    is_wide_ring = is_wide and len(infields) == 1 and infields[0].area > 0.8 * infields[0].convex_hull.area
    if is_wide_ring or is_curved(close_notches(band, width), max(1.5 * pixel_size, width / 40)):
        return Road(surface, markings, width, is_loop=len(infields) > 0)
    return None


def is_curved(area: shapely.Geometry, tolerance: float) -> bool:
    """Return whether the outline of `area`, simplified by `tolerance`, has smooth curves rather than corners."""
    curve_turn = total_turn = 0.0
    for ring in shapely.get_rings(extract_polygons(area.simplify(tolerance))):
        edges = np.diff(shapely.get_coordinates(ring), axis=0) @ (1, 1j)
        turns = np.abs(np.angle(edges * np.roll(edges, 1).conj()))
        curve_turn += turns[turns < _MAX_CURVE_TURN].sum()
        total_turn += turns.sum()
    return bool(curve_turn > max(1.5 * np.pi, 0.4 * total_turn))


def _close_narrow_gaps(area: shapely.Geometry, pixel_size: float) -> shapely.Geometry:
    """Return `area` without the narrow gaps that drawing programs leave at the joints of a thick line."""
    radius = 2.5 * pixel_size
    return area.buffer(radius, quad_segs=2).buffer(-radius, quad_segs=2)


def close_notches(band: shapely.Geometry, width: float) -> shapely.Geometry:
    """Return `band` without the notches in its edges, which would count as corners. Real corners are preserved."""
    radius = width / 5
    closed = band.buffer(radius).buffer(-radius)
    notches = extract_polygons(closed.difference(band))
    # A notch is mostly enclosed by the band. The fillet in a corner is not.
    is_notch = shapely.length(
        shapely.intersection(shapely.boundary(notches), band.buffer(radius / 100))
    ) > 0.62 * shapely.length(notches)
    return shapely.union_all([band, *shapely.buffer(notches[is_notch], radius / 100)])


def _fill_small_holes(area: shapely.Geometry) -> shapely.Geometry:
    """Return `area` without the holes that are too small to be an infield."""
    parts = []
    for part in extract_polygons(area):
        holes = [ring for ring in part.interiors if shapely.Polygon(ring).area > 0.03 * part.area]
        parts.append(shapely.Polygon(part.exterior, holes))
    return shapely.union_all(parts)


def _find_markings(area: shapely.Geometry, width: float, pixel_size: float) -> np.ndarray:
    """Return the gaps in `area` that span the road, or that are thin strokes clear of its edges.

    Compact obstacles, partial barriers and the walls between adjacent sections of the road are not markings.
    """
    closed = area.buffer(width / 2).buffer(-width / 2)
    center = closed.buffer(-0.3 * width)
    # Opening removes the slivers that closing leaves along the edges, which would join separate gaps.
    sliver = pixel_size / 4
    gaps = closed.difference(area).buffer(-sliver, join_style="mitre").buffer(2 * sliver, join_style="mitre")
    gaps = extract_polygons(gaps.buffer(pixel_size).buffer(-pixel_size).intersection(closed))
    lengths = 2 * shapely.minimum_bounding_radius(gaps)
    adjacent_sections = closed.buffer(-0.75 * width)
    is_candidate = shapely.intersects(center, gaps) & (
        (lengths < 2 * width) | ~shapely.intersects(adjacent_sections, gaps)
    )
    gaps, lengths = gaps[is_candidate], lengths[is_candidate]
    thicknesses = compute_mean_width(gaps)
    is_isolated = shapely.distance(closed.boundary, gaps) > pixel_size
    is_stroke = is_isolated & (thicknesses < width / 6) & (lengths > 4 * thicknesses)
    is_across = np.array([_is_across_road(gap, area, width) for gap in gaps], bool)
    return gaps[is_stroke | (is_across & (lengths > 0.8 * width) & (lengths < 2 * width))]


def _is_across_road(gap: shapely.Polygon, area: shapely.Geometry, width: float) -> bool:
    """Return whether `gap` separates two sections of `area` that meet end to end, rather than side by side."""
    nearby = area.intersection(gap.centroid.buffer(1.5 * width))
    clearance = _MIN_WIDTH / 3
    sections = extract_polygons(nearby.buffer(-clearance))
    sections = sections[shapely.dwithin(sections, gap, 2 * clearance) & (shapely.area(sections) > 0.1 * width**2)]
    # One road through the middle of the disc covers 2.9 width**2 of it, and two side by side over 4.
    return len(sections) == 2 and shapely.area(shapely.buffer(sections, clearance)).sum() < 3.6 * width**2

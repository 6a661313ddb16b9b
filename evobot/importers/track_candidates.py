"""Finds the long bands in a mask, each of which may be a race track's road. Lengths are pixels."""

import itertools
from typing import NamedTuple

import numpy as np
import shapely
lazy from scipy import ndimage

from evobot.geometry.centerline import Centerline, compute_centerline
from evobot.importers.medial_axis import MedialAxis, RoadPath
from evobot.importers.outlines import compute_mean_width, extract_polygons, trace_mask
from evobot.importers.track_markings import fill_markings, find_bridges

_MIN_WIDTH = 3.0
_MIN_WIDTH_FRACTION = 0.004  # of the band's extent; a thinner one is an outline
_MIN_LENGTH_RATIO = 4.5  # length / width
_MIN_SECTION_FRACTION = 0.0005  # of the mask's size
_MIN_HULL_FRACTION = 0.01  # likewise
_MAX_SECTION_COUNT = 40
_MAX_SPECK_PIXEL_COUNT = 12
_OPENING_RADIUS = 0.12  # of the width; removes spurs, and the links between the squares of a chequered line
_MAX_VERTEX_COUNT = 20_000  # a section with more is a texture


class RoadCandidate(NamedTuple):
    """A connected band. It has a `centerline` if it is closed, and otherwise an `axis`."""

    surface: shapely.Polygon
    centerline: Centerline | None = None
    axis: RoadPath | None = None
    unpainted_area: shapely.Geometry | None = None  # the traced mask, in which markings are holes and gaps

    @property
    def widths(self) -> np.ndarray:
        path = self.centerline or self.axis
        assert path
        return path.widths


def find_candidates(mask: np.ndarray, has_markings: bool) -> list[RoadCandidate]:
    """Return the bands in `mask`. If `has_markings`, small holes and short gaps are paint, and become road.

    Raises:
        InputError: `mask` has too much detail to trace.
    """
    traced = _trace_area(mask, has_markings)
    sections = _split_sections(traced, has_markings)
    if has_markings:
        if bridges := find_bridges(sections):
            sections = [fill_markings(part) for part in extract_polygons(shapely.union_all([*sections, *bridges]))]
        sections = [section for section in sections if section.convex_hull.area > _MIN_HULL_FRACTION * mask.size]
    candidates = [candidate for section in sections if (candidate := _measure_band(section))]
    if not has_markings:
        return candidates
    return [candidate._replace(unpainted_area=traced) for candidate in candidates + _merge_lanes(candidates)]


def _trace_area(mask: np.ndarray, has_markings: bool) -> shapely.Geometry:
    """Return the set pixels of `mask` as polygons, without specks."""
    min_area = _MIN_SECTION_FRACTION * mask.size if has_markings else _MAX_SPECK_PIXEL_COUNT
    solid = ~_remove_small_components(mask, min_area, connectivity=1)
    if has_markings:
        solid = _remove_small_components(solid, _MAX_SPECK_PIXEL_COUNT, connectivity=2)
    # The complement is traced, so that a thin diagonal line separates the areas on its two sides.
    return shapely.box(0, 0, *mask.shape[::-1]).difference(trace_mask(solid, 1.0))


def _split_sections(area: shapely.Geometry, has_markings: bool) -> list[shapely.Polygon]:
    """Return the largest connected parts of `area`, without their spurs."""
    sections = []
    for part in sorted(extract_polygons(area), key=lambda part: -part.area)[:_MAX_SECTION_COUNT]:
        section = fill_markings(part) if has_markings else part
        width = float(compute_mean_width(section))
        if width >= _MIN_WIDTH and shapely.get_num_coordinates(section) <= _MAX_VERTEX_COUNT:
            radius = _OPENING_RADIUS * width
            opened = section.buffer(-radius, quad_segs=4).buffer(radius, quad_segs=4).simplify(0.2)
            sections += [piece for piece in extract_polygons(opened) if piece.area > 0.5 * width**2]
    return sorted(sections, key=lambda section: -section.area)[:_MAX_SECTION_COUNT]


def _remove_small_components(mask: np.ndarray, min_pixel_count: float, connectivity: int) -> np.ndarray:
    labels, _ = ndimage.label(mask, ndimage.generate_binary_structure(2, connectivity))
    return mask & (np.bincount(labels.ravel()) >= min_pixel_count)[labels]


def _measure_band(surface: shapely.Polygon) -> RoadCandidate | None:
    """Return `surface` with its centre line or its axis, or None if it is too thin or too short to be a road."""
    extent = max(np.subtract(surface.bounds[2:], surface.bounds[:2]))
    if compute_mean_width(surface) < max(_MIN_WIDTH, _MIN_WIDTH_FRACTION * extent):
        return None
    centerline = compute_centerline(surface)
    if centerline and centerline.length * centerline.median_width > 0.25 * surface.area:
        is_long = centerline.length > _MIN_LENGTH_RATIO * centerline.median_width
        return RoadCandidate(surface, centerline) if is_long else None
    axis = MedialAxis(surface).find_longest_path()
    if axis and axis.length > _MIN_LENGTH_RATIO * np.median(axis.widths):
        return RoadCandidate(surface, axis=axis)
    return None


def _merge_lanes(candidates: list[RoadCandidate]) -> list[RoadCandidate]:
    """Return a road for each run of concentric loops of similar width that only continuous lines separate."""
    loops = [candidate for candidate in candidates if candidate.centerline]
    loops.sort(key=lambda loop: -shapely.Polygon(loop.surface.exterior).area)
    roads = []
    outermost = None
    for outer, inner in itertools.pairwise(loops):
        narrower, wider = sorted(np.median(lane.widths) for lane in (outer, inner))
        is_adjacent = inner.surface.exterior.within(outer.surface.buffer(0.4 * narrower))
        if not is_adjacent or wider > 1.5 * narrower:
            outermost = None
            continue
        outermost = outermost or outer
        if road := _measure_band(shapely.Polygon(outermost.surface.exterior, inner.surface.interiors)):
            roads.append(road)
    return roads

"""Selects a race track's road from the candidates, or reports why there is no single closed one. Lengths are pixels.

A candidate's score is its area, reduced by whatever is unusual in a road: an uneven width, a mixture of colours, a
strong colour, the background's colour, or a lack of a loop.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import shapely

from evobot.config.base import Point
from evobot.errors import InputError
from evobot.geometry.centerline import Centerline, compute_centerline
from evobot.importers.pixels import Pixels, get_border
from evobot.importers.track_candidates import RoadCandidate

_MAX_BORDER_FRACTION = 0.5  # of the page's border; an area that covers more is the background
_MIN_PAGE_FRACTION = 0.03  # for the convex hull; a smaller ring is a letter or a decoration
_MIN_FRAME_FILL = 0.97  # of its bounding box
_MAX_MARGIN_REGULARITY = 0.7
_MIN_REGULARITY = 0.33
_OPEN_ROAD_WEIGHT = 0.25
_AMBIGUOUS_SCORE_RATIO = 0.6
_MIN_LOOP_AREA_RATIO = 0.25  # of the largest hole; a smaller one is an island, as beside a pit lane
_MIN_COLOR_TOLERANCE = 24
_SAMPLE_SIDE = 250


class ScoredRoad(NamedTuple):
    """A candidate, and its plausibility as the road."""

    candidate: RoadCandidate
    score: float


class SelectedRoad(NamedTuple):
    """The road of a track."""

    surface: shapely.Polygon
    centerline: Centerline
    unpainted_area: shapely.Geometry | None


def score_shape(candidate: RoadCandidate) -> float:
    """Return the score of `candidate` by its shape alone."""
    area = candidate.surface.area
    if candidate.centerline:
        return area * candidate.centerline.compute_regularity(area) ** 2
    narrow, wide = np.percentile(candidate.widths, [15, 85])
    return _OPEN_ROAD_WEIGHT * area * (narrow / wide) ** 4


def score_colors(candidate: RoadCandidate, pixels: Pixels) -> float:
    """Return a factor of at most 1 for how much the `pixels` within `candidate` resemble a road's."""
    stride = -(-max(pixels.luma.shape) // _SAMPLE_SIDE)
    rows, columns = np.mgrid[: pixels.luma.shape[0] : stride, : pixels.luma.shape[1] : stride]
    is_inside = shapely.contains_xy(candidate.surface, columns + 0.5, len(pixels.luma) - rows - 0.5)
    colors = pixels.rgb[::stride, ::stride][is_inside]
    if not len(colors):
        return 0.0
    color = np.median(colors, axis=0)
    deviations = np.abs(colors - color).max(axis=1)
    purity = np.mean(deviations <= _MIN_COLOR_TOLERANCE + 2 * np.percentile(deviations, 30))
    is_background = np.abs(np.median(get_border(pixels.rgb), axis=0) - color).max() < _MIN_COLOR_TOLERANCE
    is_green = color[1] > max(color[0], color[2]) + 15
    hue_factor = 0.15 if is_green else 0.4 if np.ptp(color) > 40 else 1.0
    return float(purity**2 * hue_factor * (0.4 if is_background else 1.0))


def select_road(
    roads: Sequence[ScoredRoad],
    page: shapely.Polygon,
    point: Point | None,
    format_point: Callable[[Point], str],
    hint: str,
) -> SelectedRoad:
    """Return the best of `roads`.

    Args:
        roads: The candidates of every mask.
        page: The whole image.
        point: The value of --inside: a point on the road, or in the infield that the lap encircles.
        format_point: Formats a point as a value of --inside.
        hint: For error messages: how to read other pixels as road.

    Raises:
        InputError: There is no closed road, or there are several roads or loops.
    """
    ranked = sorted(roads, key=lambda road: -road.score)
    if point is None:
        ranked = _discard_surroundings(ranked, page, format_point, hint)
    else:
        ranked = _filter_by_point(ranked, point, format_point)
    best = ranked[0].candidate
    if best.axis:
        ends = " and ".join(format_point(tuple(best.axis.find_end(is_last).center)) for is_last in (False, True))
        raise InputError(
            f"the road is not a closed loop: it ends near {ends}. Join its ends, or import it without --track. {hint}"
        )
    rivals = [road.candidate for road in ranked[1:] if road.score > _AMBIGUOUS_SCORE_RATIO * ranked[0].score]
    for rival in rivals if point is None else ():
        overlap = rival.surface.intersection(best.surface).area
        if rival.centerline and overlap < 0.3 * min(rival.surface.area, best.surface.area):
            options = " or ".join(f"--inside {format_point(_get_road_point(road))}" for road in (best, rival))
            raise InputError(f"more than one closed band could be the road; select one with {options}")
    infield_index = _select_infield(best.surface, point, format_point)
    centerline = compute_centerline(best.surface, infield_index)
    if centerline is None:
        raise InputError(f"the road around the infield is pinched shut; widen it. {hint}")
    if point is None and centerline.compute_regularity(best.surface.area) < _MIN_REGULARITY:
        raise InputError(
            "found no road: the likeliest closed band is too uneven in width. "
            f"If it is the road, add --inside {format_point(_get_road_point(best))}. {hint}"
        )
    return SelectedRoad(best.surface, centerline, best.unpainted_area)


def _get_road_point(candidate: RoadCandidate) -> Point:
    assert candidate.centerline
    x, y = candidate.centerline.points[candidate.widths.argmax()].tolist()
    return x, y


def _discard_surroundings(
    roads: list[ScoredRoad], page: shapely.Polygon, format_point: Callable[[Point], str], hint: str
) -> list[ScoredRoad]:
    """Return `roads` without the background and the small rings."""
    large = [road for road in roads if road.candidate.surface.convex_hull.area > _MIN_PAGE_FRACTION * page.area]
    interior = [road for road in large if not _is_background(road.candidate, page)]
    if interior:
        return interior
    for candidate, _ in roads:
        if candidate.centerline:
            raise InputError(
                "found no road: the only closed band is very small, or follows the image's border or frame like "
                f"a background. If it is the road, add --inside {format_point(_get_road_point(candidate))}. {hint}"
            )
    raise InputError(f"found no road: no area is a long band around an infield. {hint}")


def _is_background(candidate: RoadCandidate, page: shapely.Polygon) -> bool:
    """Return whether `candidate` follows the border of `page`, or is the uneven margin inside a rectangular frame."""
    surface = candidate.surface
    if surface.exterior.intersection(page.exterior.buffer(1)).length > _MAX_BORDER_FRACTION * page.length:
        return True
    is_rectangle = shapely.Polygon(surface.exterior).area > _MIN_FRAME_FILL * surface.envelope.area
    centerline = candidate.centerline
    return bool(is_rectangle and centerline and centerline.compute_regularity(surface.area) < _MAX_MARGIN_REGULARITY)


def _filter_by_point(roads: list[ScoredRoad], point: Point, format_point: Callable[[Point], str]) -> list[ScoredRoad]:
    """Return the closed `roads` that contain `point`, or else those that encircle it, or else the open ones at it."""
    closed = [road for road in roads if road.candidate.centerline]
    matches = (
        [road for road in closed if shapely.contains_xy(road.candidate.surface, *point)]
        or [road for road in closed if shapely.contains_xy(shapely.Polygon(road.candidate.surface.exterior), *point)]
        or [road for road in roads if shapely.contains_xy(road.candidate.surface, *point)]
    )
    if not matches:
        raise InputError(f"--inside {format_point(point)} is neither on a closed road nor in the infield of one")
    return matches


def _select_infield(surface: shapely.Polygon, point: Point | None, format_point: Callable[[Point], str]) -> int:
    """Return the index of the hole of `surface` that contains `point`, or else that of its only large hole."""
    holes = shapely.polygons(shapely.get_rings(surface)[1:])
    if point is not None and (contains_point := shapely.contains_xy(holes, *point)).any():
        return int(contains_point.argmax())
    areas = shapely.area(shapely.convex_hull(holes))
    infields = holes[areas > _MIN_LOOP_AREA_RATIO * areas.max()]
    if len(infields) > 1:
        centers = shapely.get_coordinates(shapely.get_point(shapely.maximum_inscribed_circle(infields[:4]), 0))
        options = " or ".join(f"--inside {format_point(tuple(center))}" for center in centers)
        raise InputError(
            f"the road crosses itself or branches, so it has {len(infields)} loops and no single lap. "
            f"Select the infield to lap with {options}"
        )
    return int(areas.argmax())

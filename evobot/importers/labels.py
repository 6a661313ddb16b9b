"""Recognizes text in a floor plan, such as the names and areas of rooms.

A label is a horizontal or vertical row of small marks on one baseline, of which several are different letter shapes.
Rows of furniture, pillars and racks are not labels, because their outlines are convex or all the same.
"""

import numpy as np
import shapely
lazy from scipy import sparse

from evobot.importers.outlines import compute_mean_width, extract_polygons

_MAX_HEIGHT_FRACTION = 0.045  # of the drawing's longer side
_MIN_HEIGHT_PIXELS = 5
_MAX_MARK_ASPECT_RATIO = 8  # letters that touch form one mark
_MAX_LETTER_SOLIDITY = 0.92  # the area within a letter's outline, as a fraction of its convex hull
_MIN_SHAPE_DIFFERENCE = 0.1  # between the areas or the widths of two different letters, as a fraction
# As fractions of a mark's height:
_MAX_GAP = 1.25  # between adjacent marks, which may be in different words
_MAX_STROKE_WIDTH = 0.3
_BASELINE_TOLERANCE = 0.1
_MAX_PUNCTUATION_DISTANCE = 0.6
_MAX_ACCENT_DISTANCE = 0.35


def find_labels(solid: shapely.Geometry, pixel_size: float) -> list[shapely.MultiPolygon]:
    """Return the parts of `solid` that form each line of text. `pixel_size` is in centimetres."""
    marks = extract_polygons(solid)
    if len(marks) < 2:
        return []
    max_height = _MAX_HEIGHT_FRACTION * np.ptp(np.reshape(solid.bounds, (2, 2)), axis=0).max()
    labels = []
    for axis_order in ([0, 1, 2, 3], [1, 0, 3, 2]):  # horizontal text, and then vertical text
        bounds = shapely.bounds(marks)[:, axis_order]
        widths, heights = (bounds[:, 2:] - bounds[:, :2]).T
        is_small = (heights < max_height) & (widths < _MAX_MARK_ASPECT_RATIO * heights + 2 * pixel_size)
        is_unused = np.ones(len(marks), bool)
        for row in _group_into_rows(bounds, np.flatnonzero(is_small & (heights >= _MIN_HEIGHT_PIXELS * pixel_size))):
            if _is_text(marks[row], bounds[row], pixel_size):
                is_member = is_unused & _find_marks_in_row(bounds, row)
                labels.append(shapely.multipolygons(marks[is_member]))
                is_unused &= ~is_member
        marks = marks[is_unused]
    return [label for label in labels if label]


def _group_into_rows(bounds: np.ndarray, indices: np.ndarray) -> list[np.ndarray]:
    """Return the groups of `indices` whose `bounds` are side by side and of similar heights."""
    left, bottom, right, top = bounds[indices].T
    heights = top - bottom
    reach = shapely.box(left - _MAX_GAP * heights, bottom, right + _MAX_GAP * heights, top)
    first, second = shapely.STRtree(shapely.box(left, bottom, right, top)).query(reach)
    overlap = np.minimum(top[first], top[second]) - np.maximum(bottom[first], bottom[second])
    is_adjacent = overlap > 0.45 * np.maximum(heights[first], heights[second])
    edges = sparse.coo_array((is_adjacent[is_adjacent], (first[is_adjacent], second[is_adjacent])), (len(indices),) * 2)
    groups = sparse.csgraph.connected_components(edges, directed=False)[1]
    return [indices[groups == group] for group in np.flatnonzero(np.bincount(groups) > 1)]


def _is_text(marks: np.ndarray, bounds: np.ndarray, pixel_size: float) -> bool:
    """Return whether most of `marks` share a baseline, and at least two are different letters."""
    widths, heights = (bounds[:, 2:] - bounds[:, :2]).T
    tolerance = _BASELINE_TOLERANCE * heights.max() + pixel_size / 2
    # Vertical text reads upwards or downwards, so its baseline may be on either side.
    aligned_count = max((np.abs(edges - edges[:, None]) <= tolerance).sum(axis=1).max() for edges in bounds.T[1::2])
    outlines = shapely.polygons(shapely.get_exterior_ring(marks))
    is_concave = shapely.area(outlines) < _MAX_LETTER_SOLIDITY * shapely.area(shapely.convex_hull(marks))
    is_thin = compute_mean_width(marks) < _MAX_STROKE_WIDTH * heights
    is_letter = is_concave & is_thin
    if aligned_count <= 0.5 * len(marks) or is_thin.mean() < 0.7 or is_letter.sum() < max(2, 0.25 * len(marks)):
        return False
    sizes = np.column_stack([shapely.area(marks), widths, heights])[is_letter]
    return bool((np.ptp(sizes, axis=0) > _MIN_SHAPE_DIFFERENCE * sizes.max(axis=0)).any())


def _find_marks_in_row(bounds: np.ndarray, row: np.ndarray) -> np.ndarray:
    """Return the mask of the marks `row` and of their dots, accents and punctuation."""
    low, high = bounds[row, :2].min(axis=0), bounds[row, 2:].max(axis=0)
    margin = (high[1] - low[1]) * np.array([_MAX_PUNCTUATION_DISTANCE, _MAX_ACCENT_DISTANCE])
    is_member = ((bounds[:, :2] >= low - margin) & (bounds[:, 2:] <= high + margin)).all(axis=1)
    is_member &= (bounds[:, 2:] - bounds[:, :2]).min(axis=1) < 0.5 * (high[1] - low[1])
    is_member[row] = True
    return is_member

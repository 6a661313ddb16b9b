"""Converts a mask of blocked pixels to polygons, and polygons to the walls of a world."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from evobot.config import limits
from evobot.errors import InputError
from evobot.importers.pixels import find_bounding_box

_MAX_VERTEX_COUNT = 200_000  # before the outlines are simplified
_MAX_OUTLINE_COUNT = 8_000  # the time of overlay operations is quadratic in this
_SIMPLIFY_TOLERANCE_PIXELS = 0.9  # the aliasing of a diagonal wall is 0.71 pixels deep
_PRECISION_CM = 0.01  # vertices are rounded to multiples of this
_DETAIL_LIMIT_MESSAGE = "too much fine detail to trace: over {:,} {}. Remove noise, texture and hatching from the image"


def trace_mask(mask: np.ndarray, scale: float) -> shapely.Geometry:
    """Return the set pixels of `mask` as polygons, in centimetres from the bottom left corner.

    A pixel is `scale` cm wide. Outlines follow the pixel edges at full resolution, and are then simplified with a
    tolerance of less than one pixel.
    """
    if not mask.any():
        return shapely.MultiPolygon()
    rows, columns = find_bounding_box(mask)
    grid = np.pad(mask[rows, columns][::-1], 1)
    _join_diagonals(grid)
    edges = np.concatenate([_find_horizontal_edges(grid), _find_horizontal_edges(grid.T)[..., ::-1]])
    faces = shapely.get_parts(shapely.polygonize(shapely.linestrings(edges)))
    if len(faces) > _MAX_OUTLINE_COUNT:
        raise InputError(_DETAIL_LIMIT_MESSAGE.format(_MAX_OUTLINE_COUNT, "outlines"))
    x, y = shapely.get_coordinates(shapely.point_on_surface(faces)).astype(int).T
    # Simplifying keeps a ring's first point, and normalizing makes that an outer corner.
    solid = shapely.multipolygons(faces[grid[y, x]]).normalize().simplify(_SIMPLIFY_TOLERANCE_PIXELS)
    corner = (columns.start - 1, len(mask) - rows.stop - 1)
    return shapely.transform(repair_geometry(solid), lambda points: (points + corner) * scale)


def _join_diagonals(grid: np.ndarray) -> None:
    """Set a pixel wherever two set pixels touch only diagonally, so that a thin diagonal line is one connected wall."""
    for view in (grid, grid[:, ::-1]):
        view[:-1, 1:] |= view[:-1, :-1] & view[1:, 1:] & ~view[1:, :-1]


def _find_horizontal_edges(grid: np.ndarray) -> np.ndarray:
    """Return the boundary segments between adjacent rows of `grid`, as (n, 2, 2) endpoints."""
    steps = np.diff(grid.view(np.int8), axis=0)
    changes = steps[:, 1:] != steps[:, :-1]
    if np.count_nonzero(changes) > _MAX_VERTEX_COUNT:
        raise InputError(_DETAIL_LIMIT_MESSAGE.format(_MAX_VERTEX_COUNT, "vertices"))
    rows, columns = np.nonzero(changes)
    points = np.column_stack([columns, rows]) + 1.0
    starts = np.flatnonzero(steps[rows, columns + 1])
    return np.stack([points[starts], points[starts + 1]], axis=1)


def repair_geometry(area: shapely.Geometry) -> shapely.Geometry:
    """Return a valid geometry that covers the same area as `area`."""
    return area if area.is_valid else shapely.make_valid(area, method="structure", keep_collapsed=False)


def extract_polygons(geometry: shapely.Geometry | np.ndarray) -> np.ndarray:
    """Return the polygons in `geometry`, without the lines and points that an overlay operation can produce."""
    parts = shapely.get_parts(geometry)
    return parts[shapely.area(parts) > 0]


def compute_mean_width(shapes: shapely.Geometry | np.ndarray) -> np.ndarray:
    """Return the mean width of each of `shapes`, which are assumed to be long and thin."""
    return 2 * shapely.area(shapes) / shapely.length(shapes)


def check_world_size(size: Sequence[float], hint: str) -> None:
    """Raise InputError, ending with `hint`, if a side of `size` (centimetres) exceeds the world size limit."""
    if max(size) > limits.LENGTH:
        raise InputError(
            f"the size is {size[0] / 100:,.6g} x {size[1] / 100:,.6g} m, but the limit is {limits.LENGTH / 100:,g} m "
            f"({limits.LENGTH:,} cm) per side. Crop the map, or correct its scale: {hint}"
        )


def convert_to_walls(solid: shapely.Geometry) -> list[dict[str, Any]]:
    """Return polygon walls that cover `solid`. A wall cannot have holes, so a polygon is split through each hole."""
    if shapely.get_num_coordinates(solid) > limits.EDGES // 2:
        raise InputError(f"the outlines exceed the limit of {limits.EDGES // 2:,} vertices; use a simpler image")
    pending = list(extract_polygons(shapely.set_precision(solid, _PRECISION_CM)))
    walls = []
    while pending:
        polygon = pending.pop()
        spans = [hole.bounds[::2] for hole in polygon.interiors]
        if hole_centers := sorted((left + right) / 2 for left, right in spans if right - left > 3 * _PRECISION_CM):
            left, bottom, right, top = polygon.bounds
            split_x = round(hole_centers[len(hole_centers) // 2], 2)
            pending += list(
                extract_polygons(polygon.intersection(shapely.box([left, split_x], bottom, [split_x, right], top)))
            )
        else:
            points = shapely.get_coordinates(polygon.exterior)[:-1].round(2) + 0.0
            walls.append({"type": "polygon", "points": points.tolist()})
    return walls

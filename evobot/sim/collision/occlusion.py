"""Occlusion culling: finds the edges that a wall occludes from every point of a grid cell."""

import math

import numpy as np

from evobot.config.shapes import Line
from evobot.geometry.walls import Walls, list_segments

# Entry-occluder tests. The longest occluders are tested first, and the rest are skipped.
_MAX_OCCLUSION_TESTS = 1_000_000
_MARGIN = 0.01  # cm, well above the rounding error.


def find_occluded_edges(walls: Walls, centers: np.ndarray, cell_size: float, endpoints: np.ndarray) -> np.ndarray:
    """Return a boolean mask of the n grid entries that `walls` occlude.

    Args:
        walls: The layout that supplies the occluders.
        centers: The centre of each entry's cell, shape (n, 2).
        cell_size: The side length of a cell, in cm.
        endpoints: The endpoints of each entry's segment, shape (n, 2, 2).
    """
    occluders = [shape.points for shape in walls.shapes if isinstance(shape, Line) and len(shape.points) > 2]
    # The first four segments are the border, which occludes nothing.
    occluders += list_segments([walls])[0][4:, :2].tolist()
    occluders = [points for points in occluders if math.dist(points[0], points[-1]) > cell_size]
    occluders.sort(key=lambda points: -math.dist(points[0], points[-1]))
    is_occluded = np.zeros(len(centers), bool)
    for occluder in occluders[: _MAX_OCCLUSION_TESTS // max(len(centers), 1)]:
        is_occluded |= _find_edges_behind(np.array(occluder), centers, cell_size, endpoints)
    return is_occluded


def _find_edges_behind(
    occluder: np.ndarray, centers: np.ndarray, cell_size: float, endpoints: np.ndarray
) -> np.ndarray:
    """Return a boolean mask of the entries that the polyline `occluder` occludes.

    A polyline blocks every line that crosses its chord from one side of its bounding strip to the other.
    """
    length = math.dist(occluder[0], occluder[-1])
    cos, sin = (occluder[-1] - occluder[0]) / length

    def transform_to_chord_frame(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coordinates of `points` parallel and perpendicular to the chord."""
        x, y = points[..., 0] - occluder[0, 0], points[..., 1] - occluder[0, 1]
        return x * cos + y * sin, y * cos - x * sin

    strip_half_width = np.abs(transform_to_chord_frame(occluder)[1]).max() + _MARGIN
    cell_half_extent = cell_size / 2 * (abs(cos) + abs(sin)) + _MARGIN
    cell_position, height = transform_to_chord_frame(centers[:, None])
    endpoint_position, depth = transform_to_chord_frame(endpoints)
    depth = depth * -np.sign(height)
    height = np.abs(height)
    is_behind = (height - cell_half_extent > strip_half_width) & (depth > strip_half_width)
    for corner_height in (height - cell_half_extent, height + cell_half_extent):
        is_behind &= (cell_position - cell_half_extent) * depth + endpoint_position * corner_height > 0
        is_behind &= (cell_position + cell_half_extent) * depth + endpoint_position * corner_height < length * (
            corner_height + depth
        )
    return is_behind.all(axis=1)

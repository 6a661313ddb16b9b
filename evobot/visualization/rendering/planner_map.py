"""Draws the state of a robot's planner: the floor that it has observed, the obstacles on its map, and its path."""

import numpy as np

from evobot.sim.planning.data import FIRST_HIT, FREE, Planner
from evobot.visualization.rendering.arena import ArenaPainter
from evobot.visualization.rendering.canvas import BLUE, FLOOR_COLOR, GREEN, ORANGE, Color, blend_colors
from evobot.visualization.rendering.cell_masks import draw_cell_mask

OBSERVED_COLOR = blend_colors(BLUE, FLOOR_COLOR, 0.14)
OBSTACLE_COLOR = ORANGE
PATH_COLOR = GREEN
_MIN_OBSTACLE_BLOCK_PIXELS = 1.5
_MAX_OBSTACLE_PIXELS = 4.0  # so that the walls remain visible under the obstacles of a small world


def draw_observed_floor(painter: ArenaPainter, planner: Planner, lane: int) -> None:
    """Tint the cells that the beams of `lane` have passed through. A known map has no unobserved cells to contrast."""
    if not planner.has_known_map:
        _draw_cells(painter, planner, planner.observations[lane] == FREE, OBSERVED_COLOR)


def draw_plan(painter: ArenaPainter, planner: Planner, lane: int, pose: np.ndarray) -> None:
    """Draw the sensed obstacles of `lane`, and its path from the robot's `pose` through the waypoint to the goal."""
    is_obstacle = planner.observations[lane] >= FIRST_HIT
    _draw_cells(painter, planner, is_obstacle, OBSTACLE_COLOR, _MIN_OBSTACLE_BLOCK_PIXELS, _MAX_OBSTACLE_PIXELS)
    rows, columns = np.divmod(planner.paths[lane, : planner.states["path_length"][lane]], planner.column_count)
    if len(rows):
        points = painter.camera(
            np.column_stack([columns, rows]) * planner.cell_size + (planner.origin_x, planner.origin_y)
        )
        painter.canvas.draw_line([*points, painter.camera(pose)], PATH_COLOR, 2)
        painter.canvas.draw_circle(points[-1], 3.5, PATH_COLOR)


def _draw_cells(painter: ArenaPainter, planner: Planner, mask: np.ndarray, color: Color, *pixel_limits: float) -> None:
    corner = (planner.origin_x - planner.cell_size / 2, planner.origin_y - planner.cell_size / 2)
    draw_cell_mask(painter, mask.reshape(planner.row_count, -1), planner.cell_size, corner, color, *pixel_limits)

"""Draws the selected cells of a grid with few shapes, so that a report can record every frame."""

import math

import numpy as np

from evobot.visualization.rendering.arena import ArenaPainter
from evobot.visualization.rendering.canvas import Color


def draw_cell_mask(
    painter: ArenaPainter,
    mask: np.ndarray,
    cell_size: float,
    corner: tuple[float, float],
    color: Color,
    min_pixels: float = 3,
    max_pixels: float = math.inf,
) -> None:
    """Draw the cells of the (rows, columns) `mask` as horizontal runs of square blocks.

    Args:
        painter: The painter of the world.
        mask: The cells to draw.
        cell_size: The side of a cell in centimetres.
        corner: The world position of the grid's bottom left corner.
        color: The fill color.
        min_pixels: Cells are merged into blocks of at least this size.
        max_pixels: A run is shrunk equally on all sides to at most this height.
    """
    cell_pixels = cell_size * painter.camera.scale
    block_size = math.ceil(min_pixels / cell_pixels)
    rows, columns = np.nonzero(mask)
    blocks = np.zeros((mask.shape[0] // block_size + 1, mask.shape[1] // block_size + 3), np.int8)
    blocks[rows // block_size, columns // block_size + 1] = 1
    run_rows, run_ends = np.nonzero(np.diff(blocks, axis=1))
    top_left_corners = np.column_stack([run_ends[::2], run_rows[::2] + 1]) * (block_size * cell_size) + corner
    block_pixels = block_size * cell_pixels
    inset = max(block_pixels - max_pixels, 0) / 2
    widths = (run_ends[1::2] - run_ends[::2]) * block_pixels - 2 * inset
    height = block_pixels - 2 * inset + 0.5  # the overlap hides the seams that rounding leaves between rows
    for (left, top), width in zip((painter.camera(top_left_corners) + inset).tolist(), widths.tolist(), strict=True):
        painter.canvas.draw_box((left, top, width, height), color)

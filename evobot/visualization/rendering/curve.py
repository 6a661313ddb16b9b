"""A small live chart of a run's fitness."""

import numpy as np
from pygame import Rect

from evobot.evaluation.outcomes import format_percentage
from evobot.training.run import Run
from evobot.visualization.rendering.canvas import BLUE, BORDER_COLOR, MUTED_COLOR, PANEL_COLOR, Canvas, blend_colors

_MAX_POINT_COUNT = 300


def draw_fitness_curve(canvas: Canvas, rect: Rect, run: Run, is_stale: bool = False) -> None:
    """Draw the fitness history of `run`. `is_stale` indicates that the world was edited after the run."""
    canvas.draw_box(rect, PANEL_COLOR, 8)
    canvas.draw_text(f"Generation {run.generation}", (rect.left + 12, rect.top + 9), 13, bold=True)
    if run.world.fitness.success is None:
        success = "before your edit" if is_stale else ""
    else:
        success = (
            f"{format_percentage(run.success)}% before your edit"
            if is_stale
            else f"succeeds in {format_percentage(run.success)}%"
        )
    canvas.draw_text(success, (rect.right - 12, rect.top + 10), 12, MUTED_COLOR if is_stale else BLUE, "topright")
    header_height = 36
    if run.opponents:
        caption = f"{run.team} against {run.opponents}"
        canvas.draw_text(caption, (rect.right - 12, rect.top + 27), 10, MUTED_COLOR, "topright")
        header_height += 14
    plot = Rect(rect.left + 46, rect.top + header_height, rect.width - 60, rect.height - header_height - 14)
    history = run.history[:: run.generation // _MAX_POINT_COUNT + 1]
    values = np.array([[row["full_length"], row["champion"]] for row in history])
    finite = values[np.abs(values) < 1e300]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
    low = min(low, high - 0.05 * abs(high))  # a minimum range, so that noise on a flat curve is not magnified
    canvas.draw_text("fitness", (plot.left - 5, plot.centery), 10, MUTED_COLOR, "midright")
    for value, y in ((high, plot.top), (low, plot.bottom)):
        canvas.draw_line([(plot.left, y), (plot.right, y)], BORDER_COLOR)
        tick_label = f"{value:.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"
        canvas.draw_text(tick_label, (plot.left - 5, y), 10, MUTED_COLOR, "midright")
    heights = (np.clip(values, low, high) - low) / (high - low or 1)
    x_positions = np.linspace(plot.left, plot.right, len(values))
    for column, color, width in ((0, blend_colors(BLUE, PANEL_COLOR, 0.35), 1), (1, BLUE, 2)):
        canvas.draw_line(np.column_stack([x_positions, plot.bottom - heights[:, column] * plot.height]), color, width)

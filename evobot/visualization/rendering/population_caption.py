"""The caption above a population's episode, in the training window and in a film."""

import numpy as np
from pygame import Rect

from evobot.visualization.rendering.canvas import BLUE, BORDER_COLOR, GREEN, MUTED_COLOR, Canvas
from evobot.visualization.rendering.population import PopulationEpisode

CAPTION_HEIGHT = 48  # pixels
_MARGIN = 14  # pixels


def format_population_counts(population: PopulationEpisode, population_size: int) -> str:
    """Return a text such as "37 of 200 left, 5 succeeded". `population_size` includes undisplayed individuals."""
    slot_count = len(population.chromosomes)
    text = f"{population.remaining_count} of {slot_count} left"
    if success_count := np.count_nonzero(population.is_successful):
        text += f", {success_count} succeeded"
    if population_size > slot_count:
        text += f" (a sample of {population_size:,})"
    return f"{population.run.team}: {text}" if population.run.team else text


def draw_population_caption(
    canvas: Canvas, rect: Rect, population: PopulationEpisode, population_size: int, speed: float
) -> None:
    """Draw the generation, the counts, the time and the playback `speed` in `rect`, above a bar of the counts."""
    y = rect.top + 21
    title = canvas.draw_text(
        f"Generation {population.run.generation}", (rect.left + _MARGIN, y), 19, anchor="midleft", bold=True
    )
    clock_width = 104
    clock = f"{population.seconds:.1f} s" + ("" if speed == 1 else f"  x{speed:g}")
    canvas.draw_text(clock, (rect.right - _MARGIN, y + 1), 13, MUTED_COLOR, "midright")
    counts_rect = Rect(title.right + 18, y - 9, rect.right - _MARGIN - clock_width - title.right - 18, 20)
    canvas.draw_fitted_text(format_population_counts(population, population_size), counts_rect, 15)
    bar = Rect(rect.left + _MARGIN, rect.top + 39, rect.width - 2 * _MARGIN, 5)
    canvas.draw_box(bar, BORDER_COLOR)
    is_shown = population.is_successful | ~population.is_terminated
    for mask, color in ((is_shown, BLUE), (population.is_successful, GREEN)):
        if mask.any():
            canvas.draw_box((bar.left, bar.top, bar.width * mask.mean(), bar.height), color)

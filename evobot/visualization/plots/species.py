"""The chart of NEAT's species."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from evobot.io.paths import escape_control_characters

_MAX_COLUMNS = 1000  # generations that are drawn; a longer run is sampled


def plot_species(world_name: str, history: np.ndarray) -> Figure:
    """Plot each species' size as a band, from `history`, whose rows are a generation, an identifier and a size."""
    history = history[history[:, 0] % (history[-1, 0] // _MAX_COLUMNS + 1) == 0]
    generations, columns = np.unique(history[:, 0], return_inverse=True)
    identifiers, rows = np.unique(history[:, 1], return_inverse=True)
    sizes = np.zeros((len(identifiers), len(generations)))
    sizes[rows, columns] = history[:, 2]
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.stackplot(generations, sizes, colors=colormaps["tab20"](identifiers % 20), linewidth=0)
    axes.margins(0)
    axes.set_title(f"{escape_control_characters(world_name)[:60]}: {len(identifiers)} species", parse_math=False)
    axes.set(xlabel="generation", ylabel="genomes in each species")
    return figure

"""Plots of a sweep: a measure over the course of training, or each run's final score."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator

from evobot.errors import InputError, suggest_choice
from evobot.evaluation.statistics import Row, estimate_median
from evobot.io.paths import escape_control_characters, expand_user_path
from evobot.training.sweeps.directory import CURVES_CSV, RUNS_CSV, read_table
from evobot.training.sweeps.results import SweepTables
from evobot.training.sweeps.settings import SEARCH_KEYS, format_label
from evobot.visualization.plots import charts
from evobot.visualization.plots.charts import CURVE_LABELS, PlotOptions

_FITNESS_MEASURES = ("fitness", "champion", "best", "mean")
_RUN_COST_LABELS = {
    "training_steps": "simulated steps of a run",
    "evaluations": "evaluations of a run",
    "generations": "generations of a run",
    "wall_seconds": "seconds of a run",
}
_UNPLOTTED_COLUMNS = ("team", "opponents", "success", "folder", "scored_on", "test_episodes")


@dataclass(frozen=True, kw_only=True)
class Sweep(SweepTables):
    """The tables of a sweep, which can also be plotted."""

    def plot(
        self,
        out: str | os.PathLike[str] | None = None,
        *,
        measure: str | None = None,
        x: str | None = None,
        title: str | None = None,
        size: tuple[float, float] | None = None,
        force: bool = False,
    ) -> Figure:
        """Return a matplotlib figure of one measure.

        Args:
            out: A `.png`, `.svg` or `.pdf` file to write.
            measure: "champion" (the default), "champion_success_rate", "best" or "mean" for curves over training, or
                a column of `runs`, such as "fitness" or "success_rate", for each run's final score.
            x: The x axis of curves: "steps", "evaluations" or "generation". Default: steps if searches are varied.
            title: The title, or "" for none. Default: the world's name.
            size: The width and the height, in inches.
            force: Whether to overwrite a file that evobot did not write.

        Raises:
            InputError: An argument is invalid, or the sweep has no values of `measure` or `x`.
        """
        options = PlotOptions(measure=measure, x=x, title=title, size=size)
        figure = _plot_curves(self.curves, options) if options.is_curve else _plot_final_scores(self.runs, options)
        if out is not None:
            charts.save_figure(figure, expand_user_path(out), force)
        return figure


def plot_sweep_directory(directory: Path, options: PlotOptions) -> Figure:
    """Plot the sweep whose tables are in `directory`. Raise InputError if the table is malformed."""
    path = directory / (CURVES_CSV if options.is_curve else RUNS_CSV)
    rows = read_table(path)
    try:
        return _plot_curves(rows, options) if options.is_curve else _plot_final_scores(rows, options)
    except InputError:
        raise
    except KeyError, IndexError, TypeError, ValueError:
        raise InputError(f"{path}: is malformed; run the sweep again to rewrite it") from None


def _plot_curves(rows: Sequence[Row], options: PlotOptions) -> Figure:
    measure = options.measure or "champion"
    has_steps = all(_parse_number(row.get("steps")) > 0 for row in rows)
    x = options.x or ("steps" if has_steps and rows[0].keys() & SEARCH_KEYS else "evaluations")
    panels: dict[str, dict[str, list[list[Row]]]] = defaultdict(lambda: defaultdict(list))
    sources = defaultdict(set)
    history: list[Row] | None = None
    for row in rows:
        if history is None or int(row["generation"]) == 0:
            history = []
            title = _format_panel_title(row, measure)
            panels[title][format_label(row)].append(history)
            sources[title].add(row.get("champion_scored_on") or "validation episodes")
        history.append({name: _parse_number(row.get(name)) for name in (x, measure)})
    y_labels = {title: CURVE_LABELS[measure].format(episodes=_join_sources(sources[title])) for title in panels}
    return charts.plot_run_groups(panels, PlotOptions(measure, x, options.title, options.size), y_labels)


def _plot_final_scores(rows: Sequence[Row], options: PlotOptions) -> Figure:
    columns = list(rows[0])
    measures = [name for name in columns[columns.index("seed") + 1 :] if name not in _UNPLOTTED_COLUMNS]
    measure = str(options.measure)
    if measure not in measures:
        hint = suggest_choice(measure, [*CURVE_LABELS, *measures])
        raise InputError(f"measure: the sweep has no measure {measure!r}; {hint}")
    if options.x is not None:
        raise InputError(f"x: applies only to the curves {', '.join(CURVE_LABELS)}, and not to {measure!r}")
    panels: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    sources = defaultdict(set)
    for row in rows:
        if row[measure] not in (None, ""):
            title = _format_panel_title(row, measure)
            panels[title][format_label(row)].append(float(row[measure]))
            sources[title].add(row.get("scored_on") or "test episodes")
    if not panels:
        raise InputError(f"measure: no run of the sweep has a value of {measure!r}")
    height = sum(1.3 + 0.35 * len(groups) for groups in panels.values())
    figure, panel_axes = charts.create_panels(list(panels), options, (7, min(height, 50)))
    for (title, groups), axes in zip(panels.items(), panel_axes, strict=True):
        _draw_final_scores(axes, groups)
        name = "fraction of episodes that succeed" if measure.endswith("success_rate") else measure
        label = _RUN_COST_LABELS.get(measure, f"{name}\nin {_join_sources(sources[title])}")
        axes.set_xlabel(escape_control_characters(label), parse_math=False)
        if measure.endswith("success_rate"):
            axes.xaxis.set_major_formatter(lambda fraction, _: f"{100 * fraction:g}%")
    has_intervals = all(len(values) >= 6 for groups in panels.values() for values in groups.values())
    interval = "95% interval" if has_intervals else "range"
    figure.supxlabel(f"dots: runs; bars: median and {interval}", x=0.97, ha="right", fontsize="x-small")
    return figure


def _draw_final_scores(axes: Axes, groups: dict[str, list[float]]) -> None:
    """Draw a row for each setting: a dot for each run, and below the dots the median with its interval."""
    for index, values in enumerate(groups.values()):
        color = charts.get_series_color(index)
        offsets = np.linspace(-0.28, -0.04, len(values))
        axes.plot(values, index + offsets, "o", color=color, markersize=3.5, alpha=0.6, markeredgewidth=0)
        median, low, high = estimate_median([-math.inf if math.isnan(value) else value for value in values])
        axes.plot([low, high], [index + 0.18] * 2, color=color, linewidth=1.5)
        axes.plot(median, index + 0.18, "|", color=color, markersize=9, markeredgewidth=2.5)
    axes.set_yticks(range(len(groups)), map(escape_control_characters, groups), parse_math=False)
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.xaxis.set_major_locator(AutoLocator())
    axes.yaxis.grid(False)


def _format_panel_title(row: Row, measure: str) -> str:
    """Return a row's world and opponents. Fitness functions have different scales, so each gets its own panel."""
    title = f"{row['world']}: {row['team']} against {row['opponents']}" if row.get("opponents") else row["world"]
    if measure in _FITNESS_MEASURES and "setting.fitness" in row:
        return f"{title}, fitness {row['setting.fitness']}"
    return str(title)


def _join_sources(sources: Iterable[str]) -> str:
    """Return one description of several, such as "128 or 512 validation episodes"."""
    ordered = sorted(sources, key=lambda source: (len(source), source))
    counts, nouns = zip(*(source.split(" ", 1) for source in ordered), strict=True)
    return f"{' or '.join(counts)} {nouns[0]}" if len(set(nouns)) == 1 else " or ".join(ordered)


def _parse_number(cell: str | float | None) -> float:
    return math.nan if cell is None or cell == "" else float(cell)

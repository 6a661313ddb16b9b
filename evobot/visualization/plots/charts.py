"""Charts of runs, sweeps and archives."""

import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter
from matplotlib.transforms import ScaledTranslation

from evobot.errors import InputError, suggest_choice, validate_suffix
from evobot.evaluation.outcomes import EpisodeOutcome, Outcome
from evobot.geometry.entities import get_permanent_walls
from evobot.io.overwrite_policy import write_output
from evobot.io.paths import escape_control_characters
from evobot.training.tournament import Tournament
from evobot.world import World
from evobot.world.arena import Arena
lazy from evobot.evaluation.assessment import Assessment

History = Sequence[Mapping[str, Any]]
FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
_COLORS = ("#2b6cb0", "#dd6b20", "#2f855a", "#c53030", "#6b46c1", "#975a16", "#d53f8c", "#4a5568")
_FAILURE_COLORS = tuple(_COLORS[index] for index in (3, 1, 4, 5, 6, 0))
CURVE_LABELS = {
    "champion": "champion's fitness\nin {episodes}",
    "champion_success_rate": "champion's success rate\nin {episodes}",
    "best": "generation's best fitness\nin its training episodes",
    "mean": "population's mean fitness\nin its training episodes",
}
_X_LABELS = {"steps": "simulated steps", "evaluations": "evaluations", "generation": "generation"}
_MAX_CURVE_POINTS = 1000
_MIN_INCHES = 1
_MAX_INCHES = 50
_SCREEN_DPI = 130
_LEGEND_OFFSET_INCHES = 0.4
_PRINT_DPI = 300  # of a figure whose size the user has chosen
_COLUMN_INCHES = 5  # a narrower figure gets smaller text


@dataclass(frozen=True)
class PlotOptions:
    """The user's choices for a plot, as `Sweep.plot` describes them. None selects the default."""

    measure: str | None = None
    x: str | None = None
    title: str | None = None
    size: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.x is not None and self.x not in _X_LABELS:
            raise InputError(f"x: unknown axis {self.x!r}; {suggest_choice(str(self.x), _X_LABELS)}")
        if self.size is not None and not (
            np.shape(self.size) == (2,)
            and all(isinstance(length, Real) and _MIN_INCHES <= float(length) <= _MAX_INCHES for length in self.size)
        ):
            raise InputError(
                f"size: must be a width and a height from {_MIN_INCHES} to {_MAX_INCHES} inches, not {self.size!r}"
            )

    @property
    def is_curve(self) -> bool:
        """Whether the measure has a value in each generation, and not only at the end of a run."""
        return self.measure is None or self.measure in CURVE_LABELS


def plot_fitness_history(
    world: World, history: History, unseen_fitness: float | None = None, subtitle: str | None = None
) -> Figure:
    """Plot one run's fitness in full-length episodes. The population mean starts when episodes reach full length."""
    figure, axes = _create_chart(
        "\n".join(filter(None, [world.name, subtitle])), "generation", "fitness in full-length episodes"
    )
    generation = _get_column(history, "generation")
    seconds = _get_column(history, "episode_seconds")
    is_full_length = seconds > world.episode.seconds - world.step_seconds / 2
    marker = "o" if len(history) < 3 else ""
    if is_full_length.any() and not is_full_length.all():
        end = generation[~is_full_length].max()
        axes.axvspan(0, end, facecolor="#edf2f7", edgecolor="#cbd5e0", label="training episodes are shorter")
    training, validation = (", in training episodes", ", in validation episodes") if world.is_random else ("", "")
    if is_full_length.any():
        axes.plot(
            generation[is_full_length],
            _get_column(history, "mean")[is_full_length],
            color="#a0aec0",
            marker=marker,
            label=f"population mean{training}",
        )
    axes.plot(
        generation,
        _get_column(history, "full_length"),
        color="#90cdf4",
        linewidth=1,
        label=f"best candidate{validation}",
    )
    axes.plot(
        generation,
        _get_column(history, "champion"),
        color=_COLORS[0],
        linewidth=2,
        marker=marker,
        label=f"champion{validation}",
    )
    if unseen_fitness is not None:
        axes.plot(
            generation[-1],
            unseen_fitness,
            "D",
            color=_COLORS[1],
            label=f"champion, in unseen episodes: {unseen_fitness:.4g}",
        )
    _add_legend(axes)
    return figure


def plot_run_groups(
    panels: Mapping[str, Mapping[str, Sequence[History]]],
    options: PlotOptions | None = None,
    y_labels: Mapping[str, str] | None = None,
) -> Figure:
    """Plot the median and interquartile range of a measure for each group of runs.

    Args:
        panels: The runs' histories, by panel title and then by group label.
        options: The default is the champion's fitness against evaluations.
        y_labels: The label of each panel's y axis, by title.

    Raises:
        InputError: The histories lack the measure or the x values.
    """
    options = options or PlotOptions()
    measure = options.measure or "champion"
    x = options.x or "evaluations"
    last_rows = [run[-1] for groups in panels.values() for runs in groups.values() for run in runs]
    if x == "steps" and not all(row.get(x, 0) > 0 for row in last_rows):
        raise InputError("x: some runs were stored without their step counts; use 'evaluations' or 'generation'")
    if not options.is_curve or (options.measure and all(np.isnan(row.get(measure, np.nan)) for row in last_rows)):
        raise InputError(f"measure: the runs have no curve of {measure!r}; use 'champion', 'best' or 'mean'")
    figure, panel_axes = create_panels(
        list(panels), options, (7, 1 + sum(3.4 + 0.2 * len(groups) for groups in panels.values()))
    )
    for (title, groups), axes in zip(panels.items(), panel_axes, strict=True):
        axes.set_xlabel(_X_LABELS[x])
        axes.set_ylabel(y_labels[title] if y_labels else CURVE_LABELS[measure].format(episodes="validation episodes"))
        if x != "generation":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        if measure == "champion_success_rate":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        _draw_quartile_bands(axes, groups, x, measure, "x-small" if _is_narrow(figure) else "small")
    return figure


def create_panels(
    titles: Sequence[str], options: PlotOptions, default_size: tuple[float, float]
) -> tuple[Figure, list[Axes]]:
    """Return a figure with a column of empty panels, one for each of `titles`."""
    figure = Figure(figsize=options.size or default_size, layout="constrained")
    panel_axes = list(figure.subplots(len(titles), squeeze=False)[:, 0])
    for title, axes in zip(titles, panel_axes, strict=True):
        _style_axes(axes, title, "", "")
    apply_title_and_size(figure, options)
    return figure, panel_axes


def apply_title_and_size(figure: Figure, options: PlotOptions) -> None:
    """Resize `figure`, and replace the title of its only panel or add one above its several panels."""
    titled_axes = [axes for axes in figure.axes if axes.get_title()]
    if options.size:
        figure.set_size_inches(options.size)
        figure.set_dpi(_PRINT_DPI)
    if options.title is not None and len(titled_axes) == 1:
        titled_axes[0].set_title(escape_control_characters(options.title), parse_math=False)
    elif options.title:
        figure.suptitle(escape_control_characters(options.title), parse_math=False)
    for axes in figure.axes if _is_narrow(figure) else ():
        axes.tick_params(labelsize=7)
        axes.title.set_fontsize(9)
        axes.xaxis.label.set_fontsize(8)
        axes.yaxis.label.set_fontsize(7)


def get_series_color(index: int) -> str:
    """Return the colour of the series at `index`."""
    return _COLORS[index % len(_COLORS)]


def _is_narrow(figure: Figure) -> bool:
    return figure.get_figwidth() < _COLUMN_INCHES


def _draw_quartile_bands(
    axes: Axes, groups: Mapping[str, Sequence[History]], x: str, measure: str, font_size: str
) -> None:
    """Draw each group from where all its runs have a value. A run that has ended keeps its last value."""
    for index, (label, runs) in enumerate(groups.items()):
        run_positions = [_get_column(run, x) for run in runs]
        positions = np.unique(np.concatenate(run_positions))
        positions = positions[positions >= max(values[0] for values in run_positions)]
        if len(positions) > _MAX_CURVE_POINTS:
            positions = np.linspace(positions[0], positions[-1], _MAX_CURVE_POINTS)
        curves = [
            _get_column(run, measure)[np.searchsorted(values, positions, "right") - 1]
            for run, values in zip(runs, run_positions, strict=True)
        ]
        low, median, high = np.percentile(curves, (25, 50, 75), axis=0)
        color = get_series_color(index)
        has_band = len(runs) > 1
        style_index = index if has_band else index // len(_COLORS)  # overlapping bands stay distinct in greyscale
        axes.plot(
            positions,
            median,
            color=color,
            linestyle=("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)))[style_index % 5],
            linewidth=1.6,
            drawstyle="steps-post" if has_band else "default",
            marker="o" if len(positions) < 3 else "",
            label=escape_control_characters(label),
        )
        axes.fill_between(positions, low, high, step="post", color=color, alpha=0.15, linewidth=0)
    run_counts = {len(runs) for runs in groups.values()}
    count_range = "-".join(map(str, sorted({min(run_counts), max(run_counts)})))
    title = f"median and quartiles of {count_range} runs" if max(run_counts) > 1 else ""
    _add_legend(axes, title, font_size=font_size)
    if legend := axes.get_legend():  # below the label of the x axis, where it covers no curve
        legend.set_loc("upper center")
        legend.set_bbox_to_anchor(
            (0.5, 0), axes.transAxes + ScaledTranslation(0, -_LEGEND_OFFSET_INCHES, axes.figure.dpi_scale_trans)
        )


def _group_failures(result: Assessment) -> dict[EpisodeOutcome, list[int]]:
    """Return the indices of the episodes with each failure outcome, in order of first occurrence."""
    groups: dict[EpisodeOutcome, list[int]] = {}
    for episode, outcome in enumerate(result.episode_outcomes):
        if outcome.is_failure:
            groups.setdefault(outcome, []).append(episode)
    return groups


def plot_failure_positions(result: Assessment) -> Figure:
    """Plot the final position of each episode by outcome, over the world's fixed walls."""
    world: Any = result.world
    figure, axes = _create_chart("Where episodes ended", "x (cm)", "y (cm)")
    _draw_walls(axes, world)
    groups = {EpisodeOutcome(Outcome.SUCCEEDED): np.flatnonzero(result.succeeded).tolist()} | _group_failures(result)
    for index, (outcome, episodes) in enumerate(groups.items()):
        positions = (result.values[axis][episodes[:5000]] for axis in "xy")
        color = _FAILURE_COLORS[(index - 1) % len(_FAILURE_COLORS)] if index else "#cbd5e0"
        axes.plot(
            *positions,
            "X" if index else ".",
            color=color,
            markersize=7 if index else 4,
            label=escape_control_characters(str(outcome))[:60],
        )
    _add_legend(axes, "layouts differ between episodes" if world.layout else "", below=True)
    return figure


def plot_failure_times(result: Assessment) -> Figure:
    """Plot a histogram of the termination times of failed episodes, stacked by outcome."""
    figure, axes = _create_chart("When the failures ended", "seconds into the episode", "episodes")
    groups = _group_failures(result)
    colors = [_FAILURE_COLORS[index % len(_FAILURE_COLORS)] for index in range(len(groups))]
    times = [np.minimum(result.values["seconds"][episodes], result.seconds) for episodes in groups.values()]
    axes.hist(times, np.linspace(0, result.seconds, 21).tolist(), stacked=True, color=colors)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    for outcome, color in zip(groups, colors, strict=True):
        axes.plot([], "s", color=color, label=escape_control_characters(str(outcome))[:60])
    _add_legend(axes, below=True)
    return figure


def plot_episode_values(title: str, measure: str, values: Mapping[str, np.ndarray]) -> Figure:
    """Plot the per-episode `values` of one measure, for several models on the same episodes."""
    figure, axes = _create_chart(title, "episode", measure)
    for index, (label, series) in enumerate(values.items()):
        axes.plot(
            series, "o", markersize=4, color=_COLORS[index % len(_COLORS)], label=escape_control_characters(label)
        )
    axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    _add_legend(axes)
    return figure


def plot_archive(world: World, archive: Mapping[str, np.ndarray]) -> Figure:
    """Plot the first two behaviours of each chromosome in `archive`, over the walls for a final-position behaviour."""
    names = world.evolution.behaviour
    behaviours = archive["behaviours"]
    fitness = archive["fitness"]
    figure, axes = _create_chart(
        f"{world.name}: {len(fitness)} in the archive", names[0], names[1] if len(names) > 1 else "fitness"
    )
    order = np.argsort(fitness)
    y = behaviours[:, 1] if len(names) > 1 else fitness
    figure.colorbar(axes.scatter(behaviours[order, 0], y[order], c=fitness[order], s=22, zorder=3), label="fitness")
    if isinstance(world, Arena) and names[:2] == ("x", "y"):
        _draw_walls(axes, world)
        if isinstance(world.starts, tuple):
            axes.plot(*np.reshape(world.starts, (-1, 3))[:, :2].T, "s", color=_COLORS[1], zorder=4)
        if world.goal and isinstance(world.goal.center, tuple):
            axes.plot(*world.goal.center, "*", markersize=16, color=_COLORS[3], zorder=4)
    return figure


def _draw_walls(axes: Axes, world: Arena) -> None:
    angles = np.linspace(0, 2 * np.pi, 60)
    walls = get_permanent_walls(world)
    rings = [(x, y) + radius * np.column_stack([np.cos(angles), np.sin(angles)]) for x, y, radius in walls.circles]
    axes.add_collection(LineCollection([*walls.chains, *rings], color="#2d3748", linewidth=2))
    axes.set_aspect("equal")
    axes.grid(False)


def plot_tournament(world: World, tournament: Tournament) -> Figure:
    """Plot each team's fitness in `tournament`. If both teams improve, fitness rises upward and falls rightward."""
    figure = Figure(figsize=(0.6 + 4.4 * len(tournament.fitness), 4), layout="constrained")
    figure.suptitle(escape_control_characters(world.name)[:80] + ": the tournament of champions", parse_math=False)
    ticks = range(0, len(tournament.generations), 1 + len(tournament.generations) // 7)
    panels = figure.subplots(1, len(tournament.fitness), squeeze=False)[0]
    for (team, fitness), axes in zip(tournament.fitness.items(), panels, strict=True):
        _style_axes(axes, team, "opponent generation", "champion generation").grid(False)
        figure.colorbar(axes.imshow(fitness, origin="lower"), label="fitness", shrink=0.85)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_ticks(ticks, tournament.generations[ticks])
    return figure


def encode_figure(figure: Figure, suffix: str = ".png") -> bytes:
    """Return `figure` encoded in the file format of `suffix`."""
    file = io.BytesIO()
    with warnings.catch_warnings(), rc_context({"pdf.fonttype": 42}):  # TrueType: publishers reject Type 3 fonts
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        figure.savefig(file, format=suffix[1:], dpi=max(figure.dpi, _SCREEN_DPI))
    return file.getvalue()


def save_figure(figure: Figure, path: Path, force: bool) -> None:
    """Write `figure` to `path`, in the format of its suffix. Overwriting a user's file requires `force`."""
    write_output(path, encode_figure(figure, validate_suffix(path, FIGURE_SUFFIXES)), force)


def _create_chart(title: str, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    return figure, _style_axes(figure.subplots(), title, x_label, y_label)


def _style_axes(axes: Axes, title: str, x_label: str, y_label: str) -> Axes:
    axes.set_title(escape_control_characters(title)[:80], parse_math=False)
    axes.set_xlabel(escape_control_characters(x_label), parse_math=False)
    axes.set_ylabel(escape_control_characters(y_label), parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e2e8f0", linewidth=0.6)
    axes.set_axisbelow(True)
    return axes


def _add_legend(axes: Axes, title: str = "", below: bool = False, font_size: str = "small") -> None:
    """Add a legend. The artists are passed explicitly, since matplotlib otherwise omits labels that start with _."""
    artists: list[Any] = [*axes.lines[::-1], *(patch for patch in axes.patches if not axes.containers)]
    placement: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.14), "ncols": 2} if below else {}
    labels = [artist.get_label() for artist in artists]
    legend = axes.legend(
        artists, labels, frameon=False, fontsize=font_size, title=title, title_fontsize=font_size, **placement
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def _get_column(history: History, name: str) -> np.ndarray:
    """Return the column `name` of `history`, with non-finite values replaced by NaN, which is not plotted."""
    values = np.array([row[name] for row in history], float)
    return np.where(np.abs(values) < 1e300, values, np.nan)

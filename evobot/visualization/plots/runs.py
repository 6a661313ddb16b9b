"""Plots and images of runs, for the run directory, `evobot plot` and notebooks."""

import io
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from PIL import Image

from evobot.algorithms.neat.algorithm import SPECIES_HISTORY
from evobot.errors import InputError
from evobot.evaluation.assessment import assess
from evobot.evaluation.evaluator import Result
from evobot.evaluation.outcomes import format_headline
from evobot.io import serialization
from evobot.io.overwrite_policy import write_output
from evobot.training.checkpoint import Checkpoint
from evobot.training.opponents import describe_opponents
from evobot.training.run import Run
from evobot.training.run_directory import (
    ARCHIVE,
    ARCHIVE_PNG,
    CHECKPOINT,
    FITNESS_PNG,
    PATHS_PNG,
    SPECIES_PNG,
    TOURNAMENT_PNG,
    read_checkpoint,
    warn_if_unwritable,
)
from evobot.training.sweeps.directory import CURVES_CSV
from evobot.visualization.plots import charts
from evobot.visualization.plots.initial_state import render_initial_state
from evobot.visualization.plots.paths import render_assessment, render_paths
from evobot.visualization.plots.species import plot_species
from evobot.visualization.plots.sweeps import plot_sweep_directory
from evobot.visualization.rendering.canvas import PANEL_COLOR, Canvas
from evobot.visualization.rendering.network import draw_network
from evobot.visualization.rendering.registry import create_renderer
from evobot.world import World


def save_run_images(run: Run, directory: Path) -> None:
    """Write the plots of `run` to `directory`. Existing files are overwritten, since `run` owns `directory`."""
    with warn_if_unwritable(directory / FITNESS_PNG) as path:
        charts.save_figure(_plot_run_fitness(run), path, force=True)
    with warn_if_unwritable(directory / PATHS_PNG) as path:
        write_output(path, _render_run_paths(run, 900).encode_png(), force=True)
    if run.opponent_archive:
        with warn_if_unwritable(directory / TOURNAMENT_PNG) as path:
            charts.save_figure(charts.plot_tournament(run.world, run.tournament()), path, force=True)
    if SPECIES_HISTORY in run.algorithm_state:
        with warn_if_unwritable(directory / SPECIES_PNG) as path:
            charts.save_figure(plot_species(run.world.name, run.algorithm_state[SPECIES_HISTORY]), path, force=True)
    if archive := run.archive:
        with warn_if_unwritable(directory / ARCHIVE_PNG) as path:
            charts.save_figure(charts.plot_archive(run.world, archive), path, force=True)


def plot_runs(directories: list[Path], archive: bool, options: charts.PlotOptions) -> Figure:
    """Plot the fitness in run `directories` or in one sweep directory, or with `archive`, one run's archive."""
    if sweeps := [
        directory
        for directory in directories
        if (directory / CURVES_CSV).is_file() and not (directory / CHECKPOINT).exists()
    ]:
        if len(directories) > 1 or archive:
            raise InputError(
                f"{sweeps[0]}: is a sweep directory, which cannot be combined with other runs or with --archive"
            )
        return plot_sweep_directory(sweeps[0], options)
    runs = {str(directory): read_checkpoint(directory) for directory in directories}
    first_checkpoint = runs[str(directories[0])]
    if archive:
        if len(directories) > 1 or not (directories[0] / ARCHIVE).exists():
            raise InputError("--archive requires exactly one finished run of novelty search or MAP-Elites")
        if options.measure or options.x:
            raise InputError("--archive plots behaviours, so it cannot be combined with --measure or --x")
        arrays = serialization.read_file(directories[0] / ARCHIVE, "archive")[0]
        figure = charts.plot_archive(first_checkpoint.world, arrays)
    elif len(runs) == 1 and not (options.measure or options.x):
        figure = plot_training(first_checkpoint)
    else:
        title = ", ".join(dict.fromkeys(run.world.name for run in runs.values()))
        groups = {_format_label_with_opponents(name, run.world): [run.history] for name, run in runs.items()}
        return charts.plot_run_groups({title: groups}, options)
    charts.apply_title_and_size(figure, options)
    return figure


def plot_training(checkpoint: Checkpoint) -> Figure:
    """Plot the fitness history in `checkpoint`, with one panel per team in co-evolution."""
    return _plot_teams(checkpoint) if checkpoint.others else _plot_one_team(checkpoint)


def _plot_one_team(checkpoint: Checkpoint) -> Figure:
    subtitle = _format_label_with_opponents("", checkpoint.world).strip()
    return charts.plot_fitness_history(checkpoint.world, checkpoint.history, subtitle=subtitle)


def _format_label_with_opponents(label: str, world: World) -> str:
    opponents = describe_opponents(world, is_final=False)
    return f"{label} against {opponents}" if opponents else label


def render_notebook_png(value: Any) -> bytes | None:
    """Return a PNG of a world, a built-in controller, a run or a result, or None for a result with no recording."""
    if isinstance(value, World):
        return render_initial_state(value, create_renderer(value).notebook_width).encode_png()
    if isinstance(value, Result):
        return render_paths([value], 640).encode_png() if value.poses is not None and value.poses.size else None
    if isinstance(value, Run):
        return _stack_images(
            Image.open(io.BytesIO(charts.encode_figure(_plot_run_fitness(value)))),
            _render_run_paths(value, 640).to_image(),
        )
    canvas = Canvas(480, 340)
    weights = {name: parameter.detach().numpy() for name, parameter in value.named_parameters()}
    draw_network(canvas, canvas.rect.inflate(-8, -8), value.world, weights)
    return canvas.encode_png()


def _plot_run_fitness(run: Run) -> Figure:
    if run.others:
        return _plot_teams(run.checkpoint)
    unseen = run.fitness if run.assessment and run.assessment.unseen else None
    return charts.plot_fitness_history(
        run.world, run.history, unseen, format_headline(run.assessment) if run.assessment else None
    )


def _plot_teams(checkpoint: Checkpoint) -> Figure:
    teams = {team.world.team_name: team.history for team in (checkpoint, *checkpoint.others)}
    return charts.plot_run_groups({name: {"against the archive, at that generation": [teams[name]]} for name in teams})


def _render_run_paths(run: Run, width: int) -> Canvas:
    return render_assessment(run.assessment or assess(run.model, fitness=run.config.fitness_function), width)


def _stack_images(top: Image.Image, bottom: Image.Image) -> bytes:
    combined = Image.new("RGB", (top.width, top.height + bottom.height), PANEL_COLOR)
    file = io.BytesIO()
    combined.paste(top)
    combined.paste(bottom, ((top.width - bottom.width) // 2, top.height))
    combined.save(file, "png")
    return file.getvalue()

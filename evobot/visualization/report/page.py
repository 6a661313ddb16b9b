"""The `report` function, which renders the HTML template."""

import base64
import os
from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources
from pathlib import Path
from string import Template
from typing import cast

from matplotlib.figure import Figure
lazy from torch import nn

from evobot.config.json_text import format_json
from evobot.controllers.model import Model, ModelSource, open_model
from evobot.errors import validate_suffix
from evobot.evaluation.assessment import Assessment, assess
from evobot.evaluation.evaluator import FitnessFunction
from evobot.evaluation.outcomes import compute_failure_fractions, format_percentage, format_summary
from evobot.io import serialization
from evobot.io.overwrite_policy import validate_replaceable, write_output
from evobot.io.paths import escape_control_characters, expand_user_path
from evobot.resolve.loader import WorldSource, load_world
from evobot.sim.sensor_binding import Sensors
from evobot.training.checkpoint import Checkpoint
from evobot.training.run import Run
from evobot.training.run_directory import CHECKPOINT
from evobot.visualization.plots import charts
from evobot.visualization.plots.paths import render_assessment, select_representative_episodes
from evobot.visualization.plots.runs import plot_training
from evobot.visualization.rendering.replay import create_replay_view
from evobot.visualization.rendering.vector import VectorCanvas
from evobot.visualization.report.recording import encode_episode_recording, encode_image_recording

_MAX_PAGE_BYTES = 2_900_000  # small enough for an email attachment
_MAX_EPISODES = 8
_MAX_FRAMES = 200
_MIN_FRAMES = 8
_MAX_WORLD_CHARACTERS = 60_000


def report(
    model: ModelSource | Run,
    out: str | os.PathLike[str],
    world: WorldSource | None = None,
    *,
    episodes: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    controller: nn.Module | None = None,
    sensors: Sensors | None = None,
    fitness: FitnessFunction | None = None,
    force: bool = False,
) -> Path:
    """Write a self-contained HTML report of a model or a run to `out`, and return its path.

    The model is scored as by `assess`, with the same arguments. Training curves are included for a run, and for a model
    file in its run directory. `force` allows overwriting a file that evobot did not write.
    """
    validate_suffix(path := expand_user_path(out), (".html",))
    validate_replaceable(path, force)
    resolved_world = None if world is None else load_world(world)
    loaded_model = open_model(model.model if isinstance(model, Run) else model, controller, resolved_world, sensors)
    fitness = fitness or (model.config.fitness_function if isinstance(model, Run) else None)
    result = assess(loaded_model, resolved_world, episodes=episodes, seconds=seconds, seed=seed, fitness=fitness)
    checkpoint = model.checkpoint if isinstance(model, Run) else _find_checkpoint(loaded_model)
    episode_indices = select_representative_episodes(result, _MAX_EPISODES)
    files = resources.files("evobot.visualization.report")
    fields = {
        "title": _escape_text(result.world.name),
        "description": _escape_text(result.world.description[:2000]),
        "success": _format_success(result),
        "summary": _escape_text(format_summary(result)),
        "method": _format_method(result, loaded_model),
        "failures": _format_failures(result),
        "curves": _embed_figure(plot_training(checkpoint), "The fitness in each generation")
        if checkpoint
        else "<p>This controller has no checkpoint, so there are no curves.</p>",
        "measures": _format_table(
            ("Measure", "Mean", "Deviation", "95% from", "to"),
            ((name, *(f"{value:.4g}" for value in row)) for name, row in result.estimates.items()),
        ),
        "world": _format_world(result),
        "paths": _format_paths(result),
        "script": (files / "player.js").read_text("utf-8"),
    }
    page = Template((files / "page.html").read_text("utf-8"))
    remaining_bytes = _MAX_PAGE_BYTES - len(page.substitute(fields, episodes="").encode())
    content = page.substitute(
        fields, episodes=_format_episode_buttons(result, loaded_model, episode_indices, remaining_bytes)
    )
    write_output(path, content.encode(), force)
    return path


def _find_checkpoint(model: Model) -> Checkpoint | None:
    is_champion = (
        model.path
        and model.path.name == serialization.CHAMPION_FILE_NAME
        and model.path.with_name(CHECKPOINT).is_file()
    )
    return Checkpoint.read_file(model.path.with_name(CHECKPOINT)) if model.path and is_champion else None


def _format_success(result: Assessment) -> str:
    """Return the success rate of `result` as a percentage, or as a count if the episodes use fixed starts."""
    if result.world.fitness.success is None:
        return ""
    return f"{format_percentage(result.success)}%" if result.unseen else f"{result.succeeded.sum()}/{result.episodes}"


def _escape_text(text: str) -> str:
    return escape(escape_control_characters(text))


def _format_method(result: Assessment, model: Model) -> str:
    controller_description = f"a {result.world.controller.type} network" if model.is_compiled else f"a {model.module}"
    episode_description = "that were not used in training" if result.unseen else "from the world's fixed starts"
    return _escape_text(
        f"The controller is {controller_description}. It was scored in {result.episodes:,} episodes "
        f"{episode_description}, each of at most {result.seconds:g} s, with seed {result.seed}. Success "
        f"condition: {result.world.fitness.success or 'not defined'}"
    )


def _format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["".join(f"<th>{_escape_text(cell)}</th>" for cell in header)]
    lines += ["".join(f"<td>{_escape_text(cell)}</td>" for cell in row) for row in rows]
    return '<div class="scrollable"><table>' + "".join(f"<tr>{line}</tr>" for line in lines) + "</table></div>"


def _embed_figure(figure: Figure, description: str) -> str:
    return _embed_png(charts.encode_figure(figure), description)


def _embed_png(content: bytes, description: str) -> str:
    return f'<img alt="{_escape_text(description)}" src="data:image/png;base64,{base64.b64encode(content).decode()}">'


def _format_paths(result: Assessment) -> str:
    """Return the HTML of the path image: vector shapes, or a PNG if the shapes exceed 1/6 of the page size limit."""
    shapes = encode_image_recording(cast(VectorCanvas, render_assessment(result, 900, canvas_class=VectorCanvas)))
    if len(shapes) < _MAX_PAGE_BYTES // 6:
        return f'<canvas id="paths" data-recording="{shapes}"></canvas>'
    return _embed_png(render_assessment(result, 900).encode_png(), "The paths of some episodes")


def _format_failures(result: Assessment) -> str:
    if result.world.fitness.success is None:
        return "<p>The world has no fitness.success, so no episode counts as a failure.</p>"
    if not (fractions := compute_failure_fractions(result)):
        return f"<p>None of the {result.episodes:,} episodes failed.</p>"
    rows = (
        (outcome, f"{round(fraction * result.episodes):,}", f"{format_percentage(fraction)}%")
        for outcome, fraction in fractions.items()
    )
    figures = (
        [_embed_figure(charts.plot_failure_positions(result), "Where episodes ended")]
        if {"x", "y"} <= set(result.world.measures)
        else []
    )
    figures.append(_embed_figure(charts.plot_failure_times(result), "When the failed episodes ended"))
    return (
        _format_table(("Episodes that", "Count", "Fraction"), rows) + f'<div class="figures">{"".join(figures)}</div>'
    )


def _format_world(result: Assessment) -> str:
    text = format_json(result.world.to_dict())
    return _escape_text(
        text
        if len(text) <= _MAX_WORLD_CHARACTERS
        else f"{text[:_MAX_WORLD_CHARACTERS]}\n... and {len(text) - _MAX_WORLD_CHARACTERS:,} more characters"
    )


def _format_episode_buttons(result: Assessment, model: Model, episode_indices: list[int], remaining_bytes: int) -> str:
    """Return HTML buttons that embed the recordings of `episode_indices`.

    To fit in `remaining_bytes`, the frame count is reduced first, and then the episode count.
    """
    buttons: list[str] = []
    frame_count = _MAX_FRAMES
    for index, episode_index in enumerate(episode_indices):
        step_count = int(result.replay(episode_index).steps.item())
        episode_bytes = remaining_bytes / min(len(episode_indices) - index, 3)
        while (
            len(
                data := encode_episode_recording(
                    create_replay_view(result, model, episode_index), step_count, frame_count
                )
            )
            > episode_bytes
        ):
            if frame_count == _MIN_FRAMES:
                return "".join(buttons) or "<p>This world has too many shapes for an episode to fit in the report.</p>"
            frame_count = max(int(0.8 * min(frame_count, step_count) * episode_bytes / len(data)), _MIN_FRAMES)
        outcome = str(result.outcomes[episode_index])
        css_class = "failure" if result.failed[episode_index] else "success"
        buttons.append(
            f'<button class="{css_class}" data-recording="{data}">#{episode_index} {_escape_text(outcome)}</button>'
        )
        remaining_bytes -= len(buttons[-1].encode())
    return "".join(buttons)

"""The `render` function, which renders an image or a video of a world without a display."""

import base64
import math
import os
import warnings
from dataclasses import dataclass, field

import numpy as np
lazy from torch import nn

from evobot.config import limits
from evobot.controllers.model import Model, ModelSource, open_model
from evobot.errors import InputError, validate_integer, validate_suffix
from evobot.evaluation.assessment import Assessment, assess
from evobot.evaluation.evaluate import evaluate, resolve_step_count
from evobot.io.overwrite_policy import validate_replaceable, write_output
from evobot.io.paths import expand_user_path
from evobot.resolve.loader import WorldSource, load_world
from evobot.seeds import EVALUATE
from evobot.sim.builders import sample_episodes
from evobot.sim.sensor_binding import Sensors, add_sensors
from evobot.sim.stream import EpisodeStream
from evobot.visualization.plots.initial_state import compute_image_height, render_initial_state
from evobot.visualization.plots.paths import MAX_PANELS, interleave_failures_by_outcome, render_assessment, render_paths
from evobot.visualization.plots.video import VIDEO_SUFFIXES, render_video
from evobot.visualization.rendering.canvas import Canvas
from evobot.visualization.rendering.episode import EpisodeView
from evobot.visualization.rendering.live import LiveEpisodeView
from evobot.visualization.rendering.registry import create_renderer
from evobot.visualization.rendering.replay import create_replay_view, select_episode_indices
from evobot.visualization.rendering.vector import VectorCanvas
from evobot.world import World
from evobot.world.comparison import find_world_differences
lazy from evobot.visualization.plots.charts import encode_figure
lazy from evobot.visualization.plots.figures import convert_to_figure

_IMAGE_SUFFIXES = (".png", ".svg", ".pdf")
_MAX_RANDOM_STARTS = 8  # per image of paths
_MAX_RECORDED_STEPS = 400_000  # per image; reduces the episode count, never the episode length
_MAX_TOTAL_ROBOTS = 100  # over all panels


@dataclass(frozen=True)
class RenderedMedia:
    """An encoded image or video, which a notebook displays inline.

    Attributes:
        suffix: The file suffix of the format.
        content: The encoded bytes.
    """

    suffix: str
    content: bytes = field(repr=False)

    def _repr_html_(self) -> str:
        tag, media_type = ("video controls", "video") if self.suffix == ".mp4" else ("img", "image")
        subtype = "svg+xml" if self.suffix == ".svg" else self.suffix[1:]
        return f'<{tag} src="data:{media_type}/{subtype};base64,{base64.b64encode(self.content).decode()}">'


def render(
    world: WorldSource,
    out: str | os.PathLike[str] | None = None,
    model: ModelSource | None = None,
    *,
    seconds: float | None = None,
    seed: int | None = None,
    episode: int | str | None = None,
    episodes: int | None = None,
    start: int = 0,
    width: int = 800,
    net: bool = True,
    controller: nn.Module | None = None,
    sensors: Sensors | None = None,
    force: bool = False,
) -> RenderedMedia:
    """Render an image of `world`, with the paths of `model` if given, or a video of one episode.

    Args:
        world: A bundled name, a path, a dict or a world.
        out: A `.png`, `.svg`, `.pdf`, `.gif` or `.mp4` file. If None, the result is a GIF with a model, else a PNG.
        model: The model to run, if any.
        seconds: The episode duration in seconds.
        seed: The seed for sampling episodes, as in `evaluate`, or for a replay as in `assess`.
        episode: The index of an episode to replay, or "worst", among those that `assess` scores with the same
            `episodes`, `seconds` and `seed`.
        episodes: The episode count of the assessment that `episode` indexes.
        start: The index of the start that a video shows.
        width: The width in pixels.
        net: Whether a video includes the network panel.
        controller: The module that matches a custom model's weights.
        sensors: The functions of the model's Python sensors, by name.
        force: Whether to overwrite a file that evobot did not write.
    """
    path = expand_user_path(out) if out else None
    if path:
        suffix = validate_suffix(path, _IMAGE_SUFFIXES + VIDEO_SUFFIXES)
        validate_replaceable(path, force)
    else:
        suffix = ".png" if model is None else ".gif"
    if controller is not None and model is None:
        raise InputError("controller: requires `model`, whose weights it loads; to run a module, pass it as model=")
    world = load_world(world)
    loaded_model = None if model is None else open_model(model, controller, world, sensors)
    world = loaded_model.adapt_world(world) if loaded_model else add_sensors(world, sensors)
    validate_integer("width", width, 200, limits.CANVAS_PIXELS)
    if start and (suffix in _IMAGE_SUFFIXES or episode is not None):
        raise InputError(f"start: {start} selects the episode of a video; omit it for an image or a replay")
    if (episode is None and episodes is not None) or (episode is not None and not loaded_model):
        raise InputError("a replay requires --model and either --episode or --worst (in Python, model= and episode=)")
    if loaded_model and episode is not None:
        _warn_if_world_differs(world, loaded_model)
        assessment = assess(loaded_model, world, episodes=episodes, seconds=seconds, seed=seed)
        if suffix in _IMAGE_SUFFIXES:
            content = _render_replay_image(assessment, episode, width, suffix)
        else:
            content = _render_replay_video(assessment, loaded_model, episode, width, net, suffix)
    elif suffix in _IMAGE_SUFFIXES:
        seed = validate_integer("seed", 0 if seed is None else seed)
        if loaded_model:
            canvas = _render_model_paths(world, loaded_model, width, seed, seconds, _get_canvas_class(suffix))
        else:
            canvas = render_initial_state(world, width, seed, _get_canvas_class(suffix))
        content = _encode_image(canvas, suffix)
    else:
        if seconds is None:
            seconds = min(world.episode.seconds, create_renderer(world).video_seconds)
        step_count = resolve_step_count(world, seconds)
        seed = validate_integer("seed", 0 if seed is None else seed)
        episode_batch = sample_episodes(world, (EVALUATE, 0, seed), world.start_count)
        start = validate_integer("start", start, 0, episode_batch.count - 1)
        live = LiveEpisodeView(world, episode_batch, start, step_count, loaded_model)
        content = render_video(live, step_count, width, net and loaded_model is not None, suffix)
    if path:
        write_output(path, content, force)
    return RenderedMedia(suffix, content)


def _get_canvas_class(suffix: str) -> type[Canvas]:
    return Canvas if suffix == ".png" else VectorCanvas


def _render_replay_image(assessment: Assessment, episode: int | str, width: int, suffix: str) -> bytes:
    """Return an image of one episode, or for "worst", of the worst episodes of each failure outcome."""
    indices = select_episode_indices(assessment, episode)[: MAX_PANELS if episode == "worst" else 1]
    if episode == "worst":
        failure_indices = interleave_failures_by_outcome(assessment, assessment.worst.tolist())
        indices = list(dict.fromkeys(failure_indices + indices))[:MAX_PANELS]
    return _encode_image(render_assessment(assessment, width, indices, _get_canvas_class(suffix)), suffix)


def _render_replay_video(
    assessment: Assessment, model: Model, episode: int | str, width: int, show_network: bool, suffix: str
) -> bytes:
    """Return a video of `episode`, truncated to the last `Renderer.video_seconds` seconds."""
    index = select_episode_indices(assessment, episode)[0]
    live = create_replay_view(assessment, model, index)
    step_count = int(assessment.replay(index).steps.item())
    video_seconds = create_renderer(assessment.world).video_seconds
    video_steps = (
        step_count if video_seconds == math.inf else min(step_count, assessment.world.count_steps(video_seconds))
    )
    for _ in range(step_count - video_steps):
        live.step()
    return render_video(live, video_steps, width, show_network, suffix)


def _warn_if_world_differs(world: World, model: Model) -> None:
    """Warn if `world` differs from `model.world`, as after an edit or --set, since `eval` scores other episodes."""
    differences = find_world_differences(model.world, world)
    changed = [difference for difference in differences if not difference.is_within(("evolution",))]
    if changed and world.name == model.world.name:
        warnings.warn(
            "replaying the episodes of `eval --world`, because the world differs from the model's own world: "
            f"{changed[0]}",
            stacklevel=3,
        )


def _encode_image(canvas: Canvas, suffix: str) -> bytes:
    if not isinstance(canvas, VectorCanvas):
        return canvas.encode_png()
    return encode_figure(convert_to_figure(canvas), suffix)


def _render_model_paths(
    world: World, model: Model, width: int, seed: int, seconds: float | None, canvas_class: type[Canvas]
) -> Canvas:
    start_count = min(world.start_count, _MAX_RANDOM_STARTS if world.is_random else 4 * _MAX_RANDOM_STARTS)
    start_count = min(start_count, create_renderer(world).max_path_episodes)
    start_count = min(start_count, max(_MAX_TOTAL_ROBOTS // sum(world.team_sizes), 1))
    start_count = min(
        start_count, max(_MAX_RECORDED_STEPS // (resolve_step_count(world, seconds) * sum(world.team_sizes)), 1)
    )
    return render_paths(
        [evaluate(world, model, seed, record=True, starts=start_count, seconds=seconds)],
        width,
        canvas_class=canvas_class,
    )


def render_lane(stream: EpisodeStream, lane: int, width: int) -> np.ndarray:
    """Return the current state of the lane with index `lane` as a (height, width, 3) uint8 image."""
    canvas = Canvas(width, compute_image_height(stream.simulation.world, width))
    view = EpisodeView(stream.simulation, lane, *stream.get_episode_source(lane))
    create_renderer(view.world).draw_episode(canvas, canvas.rect, view)
    return np.array(canvas.to_image())

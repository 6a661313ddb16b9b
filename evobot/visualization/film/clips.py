"""Renders a film with one clip per generation. Every clip shows the same episode, so that generations compare."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from PIL import Image
from pygame import Rect

from evobot.training.run import Run
from evobot.visualization.plots.video import encode_video
from evobot.visualization.rendering.arena import OBJECT_COLOR
from evobot.visualization.rendering.canvas import FLOOR_COLOR, GREEN, Canvas, Color, blend_colors
from evobot.visualization.rendering.population import PopulationEpisode
from evobot.visualization.rendering.population_caption import CAPTION_HEIGHT, draw_population_caption
from evobot.visualization.rendering.population_colors import (
    FAILED_COLOR,
    LEADER_COLOR,
    OBJECT_OPACITY,
    SUCCEEDED_COLOR,
    compute_tints,
)
from evobot.visualization.rendering.registry import create_renderer
from evobot.visualization.rendering.renderer import get_scene_height
from evobot.world import World

_FILM_SECONDS = 23.0  # the maximum
_OUTCOME_SECONDS = 0.5  # how long a clip displays the last step of its episode
_LAST_CLIP_WEIGHT = 2  # its duration relative to each other clip
_MAX_SCENE_ASPECT_RATIO = 0.75


class _VideoFormat(NamedTuple):
    width: int  # pixels
    frame_seconds: float


_VIDEO_FORMATS = {".gif": _VideoFormat(640, 0.06), ".mp4": _VideoFormat(960, 1 / 30)}


class Snapshot(NamedTuple):
    """One generation of a film.

    Attributes:
        run: The generation, whose `population` has only the displayed individuals.
        population_size: The number of individuals in training.
    """

    run: Run
    population_size: int


def render_film(snapshots: Sequence[Snapshot], suffix: str) -> bytes:
    """Return a `.gif` or `.mp4` video, according to `suffix`, with a clip for each of `snapshots`."""
    width, frame_seconds = _VIDEO_FORMATS[suffix]
    world = snapshots[0].run.world
    scene_height = min(get_scene_height(create_renderer(world), width), int(_MAX_SCENE_ASPECT_RATIO * width))
    canvas = Canvas(width, (CAPTION_HEIGHT + scene_height) // 2 * 2)
    frames = _generate_film_frames(canvas, snapshots, frame_seconds)
    return encode_video(frames, frame_seconds, canvas.rect.size, suffix, _list_palette_colors(world))


def _generate_film_frames(canvas: Canvas, snapshots: Sequence[Snapshot], frame_seconds: float) -> Iterator[Image.Image]:
    """Yield the frames of all clips. The time that a short episode does not use goes to the later clips."""
    remaining_frame_count = int(_FILM_SECONDS / frame_seconds)
    weights = [1] * (len(snapshots) - 1) + [_LAST_CLIP_WEIGHT]
    for index, snapshot in enumerate(snapshots):
        max_frame_count = remaining_frame_count * weights[index] // sum(weights[index:])
        for frame in _generate_clip_frames(canvas, snapshot, max_frame_count, frame_seconds):
            remaining_frame_count -= 1
            yield frame


def _generate_clip_frames(
    canvas: Canvas, snapshot: Snapshot, max_frame_count: int, frame_seconds: float
) -> Iterator[Image.Image]:
    """Yield at most `max_frame_count` frames of one generation.

    The playback speed is the lowest integer that fits the episode, up to the renderer's maximum. If the episode is
    longer than that, the clip cuts to its last step.
    """
    episode = PopulationEpisode(snapshot.run, 0)
    renderer = create_renderer(episode.world)
    outcome_frame_count = round(_OUTCOME_SECONDS / frame_seconds)
    motion_frame_count = max_frame_count - outcome_frame_count
    episode.skip_to_end()
    speed = min(math.ceil(episode.seconds / (motion_frame_count * frame_seconds)), round(renderer.get_max_film_speed()))

    def render_frame(interpolation: float) -> Image.Image:
        canvas.clear()
        width, height = canvas.rect.size
        draw_population_caption(canvas, Rect(0, 0, width, CAPTION_HEIGHT), episode, snapshot.population_size, speed)
        scene = Rect(0, CAPTION_HEIGHT, width, height - CAPTION_HEIGHT)
        with canvas.clip_to(scene):
            renderer.draw_population(canvas, scene, episode, interpolation)
        return canvas.to_image()

    outcome_frame = render_frame(1)
    episode.restart()
    for frame_index in range(motion_frame_count):
        elapsed_steps = frame_index * frame_seconds * speed / episode.world.step_seconds
        while episode.step_count < elapsed_steps and not episode.is_over:
            episode.step()
        if episode.is_over:
            break
        yield render_frame(1 + elapsed_steps - episode.step_count)
    yield from [outcome_frame] * outcome_frame_count


def _list_palette_colors(world: World) -> list[Color]:
    """Return the population's colors, which the first frame lacks because the leader covers the other individuals."""
    colors = [
        LEADER_COLOR,
        FAILED_COLOR,
        SUCCEEDED_COLOR,
        GREEN,
        blend_colors(OBJECT_COLOR, FLOOR_COLOR, OBJECT_OPACITY),
    ]
    for team_color in create_renderer(world).list_team_colors():
        colors += compute_tints(team_color)
    return colors

"""Renders the paths of recorded episodes, with a title, their outcomes and a legend."""

import collections
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from pygame import Rect

from evobot.config import limits
from evobot.config.scene import expand_by_count
from evobot.config.shapes import COLORS, TEAM_COLORS
from evobot.evaluation.assessment import Assessment
from evobot.evaluation.evaluator import Result
from evobot.evaluation.outcomes import EpisodeOutcome, Outcome, classify_episodes, format_headline
from evobot.sim.core.entities import get_team_color
from evobot.visualization.plots.initial_state import compute_image_height
from evobot.visualization.rendering.arena import ArenaPainter
from evobot.visualization.rendering.arena_renderer import draw_static_scene
from evobot.visualization.rendering.canvas import (
    BACKGROUND_COLOR,
    BLUE,
    FLOOR_COLOR,
    GREEN,
    MUTED_COLOR,
    RED,
    TEXT_COLOR,
    Canvas,
    Color,
    blend_colors,
    get_entity_color,
)
from evobot.visualization.rendering.registry import create_renderer
from evobot.visualization.rendering.runner import RunnerPainter
from evobot.world import World
from evobot.world.arena import Arena
from evobot.world.runner import Runner

MAX_PANELS = 6
_MAX_PATHS = 200
_MAX_INDIVIDUAL_PATHS = 16  # above this count, paths are coloured by outcome
_MAX_MULTI_ROBOT_PATHS = 16
_RUNNER_STRIP_COUNT = 4
_MAX_TOTAL_ROBOTS = 200  # in all the panels of an assessment
_LINE_HEIGHT = 20  # pixels, for a line of text
_OUTCOME_COLORS = {Outcome.SUCCEEDED: GREEN, Outcome.ENDED: BLUE}  # any other outcome is a failure


class _Episode(NamedTuple):
    result: Result
    result_index: tuple[int, int]  # the chromosome index and the start index in `result`
    outcome: EpisodeOutcome

    @property
    def start(self) -> int:
        return self.result.start_index_offset + self.result_index[1]

    @property
    def label(self) -> str:
        return f"{self.name} {self.outcome}, {self.result.measures['seconds'][self.result_index]:.4g} s"

    @property
    def name(self) -> str:
        return f"start {self.result_index[1]}:" if self.result.episode is None else f"#{self.result.episode}"


def render_assessment(
    assessment: Assessment,
    width: int,
    episode_indices: Sequence[int] | None = None,
    canvas_class: type[Canvas] = Canvas,
) -> Canvas:
    """Render the paths of `episode_indices`, or by default of a selection of successful and failed episodes."""
    world = assessment.world
    max_episodes = min(create_renderer(world).max_path_episodes, max(_MAX_TOTAL_ROBOTS // sum(world.team_sizes), 1))
    if episode_indices is None:
        episode_indices = select_representative_episodes(
            assessment, MAX_PANELS if assessment.unseen else _MAX_INDIVIDUAL_PATHS
        )
    # Sorted, so that each batch is sampled only once.
    results = {index: assessment.replay(index) for index in sorted(episode_indices[:max_episodes])}
    ordered_results = [results[episode_index] for episode_index in episode_indices[:max_episodes]]
    return render_paths(ordered_results, width, f"{world.name}: {format_headline(assessment)}", canvas_class)


def select_representative_episodes(assessment: Assessment, count: int) -> list[int]:
    """Return up to `count` episode indices: failures, followed by the first successes.

    The worst episode of each failure outcome comes first. The fraction of `count` allocated to failures is at most
    the larger of 0.5 and the failure rate.
    """
    worst = assessment.worst
    batch_size = assessment.source.batch_size
    cached_indices = worst[worst // batch_size == worst[0] // batch_size].tolist()  # their layouts are in memory
    failures = interleave_failures_by_outcome(assessment, cached_indices)
    successes = sorted(set(cached_indices) - set(failures))
    proportional_count = round(count * assessment.failed.mean()) - bool(successes)
    failures = failures[: max(count // 2, proportional_count, count - len(successes))]
    return failures + successes[: count - len(failures)]


def interleave_failures_by_outcome(assessment: Assessment, episode_indices: Sequence[int]) -> list[int]:
    """Return the failures among `episode_indices`, in round-robin order over their outcomes."""
    indices_by_outcome: dict[EpisodeOutcome, list[int]] = collections.defaultdict(list)
    for episode_index in episode_indices:
        if assessment.failed[episode_index]:
            indices_by_outcome[assessment.episode_outcomes[episode_index]].append(episode_index)
    return [
        episode_index
        for group in itertools.zip_longest(*indices_by_outcome.values())
        for episode_index in group
        if episode_index is not None
    ]


def render_paths(results: Sequence[Result], width: int, title: str = "", canvas_class: type[Canvas] = Canvas) -> Canvas:
    """Render the recorded `results`. Episodes with the same layout share a panel.

    For a runner world, only the first episode is rendered.
    """
    world = results[0].world
    episodes = [episode for result in results for episode in _list_episodes(result)]
    panels, column_count, panel_size, legend, draw_panel = _create_layout(world, episodes, width)
    legend_offsets = _wrap_into_rows([Canvas.measure_text(text, 11)[0] + 38 for _, _, text in legend], width)
    caption_height = _LINE_HEIGHT if len(panels[0]) == 1 else 0
    bottom = 30 + (panel_size[1] + caption_height) * math.ceil(len(panels) / column_count)
    canvas = canvas_class(width, min(bottom + legend_offsets[-1][1] + _LINE_HEIGHT + 6, limits.CANVAS_PIXELS))
    canvas.draw_fitted_text(title or world.name, Rect(10, 4, width - 20, 24), 14, bold=True)
    for index, panel in enumerate(panels):
        rect = Rect(
            (
                index % column_count * panel_size[0],
                30 + index // column_count * (panel_size[1] + caption_height) + caption_height,
            ),
            panel_size,
        )
        if caption_height:
            color = _OUTCOME_COLORS.get(panel[0].outcome.kind, RED)
            canvas.draw_fitted_text(
                panel[0].label,
                Rect(rect.left + 10, rect.top - _LINE_HEIGHT + 4, panel_size[0] - 16, _LINE_HEIGHT),
                12,
                color,
            )
        draw_panel(canvas, rect, panel)
    for (color, marker, text), (x, y) in zip(legend, legend_offsets, strict=True):
        center = (x + 8, bottom + y + _LINE_HEIGHT / 2)
        if marker == "line":
            canvas.draw_line([(x, center[1]), (x + 16, center[1])], color, 2)
        else:
            canvas.draw_circle(center, 6, color, 2 if marker == "ring" else 0)
        canvas.draw_text(text, (x + 22, center[1]), 11, TEXT_COLOR, "midleft")
    return canvas


class _Layout(NamedTuple):
    """The layout properties of a path image that depend on the world type."""

    panels: list[list[_Episode]]
    column_count: int
    panel_size: tuple[int, int]
    legend: list[tuple[Color, str, str]]
    draw_panel: Callable[[Canvas, Rect, list[_Episode]], None]


def _create_layout(world: World, episodes: list[_Episode], width: int) -> _Layout:
    match world:
        case Arena():
            return _create_arena_layout(world, episodes, width)
        case Runner():
            return _create_runner_layout(world, episodes, width)


def _create_arena_layout(world: Arena, episodes: list[_Episode], width: int) -> _Layout:
    panels = _group_into_panels(world, episodes)
    column_count = 1 if len(panels) == 1 else 2 if len(panels) in (2, 4) else 3
    height = min(compute_image_height(world, width / column_count), limits.CANVAS_PIXELS // 3)
    return _Layout(
        panels=panels,
        column_count=column_count,
        panel_size=(width // column_count, height),
        legend=_create_legend(world, panels),
        draw_panel=lambda canvas, rect, panel: _draw_arena_panel(canvas, rect, world, panel),
    )


def _create_runner_layout(world: Runner, episodes: list[_Episode], width: int) -> _Layout:
    return _Layout(
        panels=[episodes[:1]],
        column_count=1,
        panel_size=(width, (compute_image_height(world, width) // 4 + 7) * _RUNNER_STRIP_COUNT),
        legend=[(BLUE, "line", "the dino's path, in the final section of its course")],
        draw_panel=lambda canvas, rect, panel: _draw_runner_panel(canvas, rect, world, panel[0]),
    )


def _list_episodes(result: Result) -> list[_Episode]:
    shape = result.steps.shape
    world = result.world
    result_indices = [
        (row, start) for row in range(min(shape[0], _MAX_PATHS)) for start in range(min(shape[1], _MAX_PATHS))
    ][:_MAX_PATHS]
    values = {
        name: np.array([array[result_index] for result_index in result_indices])
        for name, array in result.measures.items()
    }
    outcomes = classify_episodes(world, values, result.readings.shape[2] * world.step_seconds)
    return [
        _Episode(result, result_index, outcome) for result_index, outcome in zip(result_indices, outcomes, strict=True)
    ]


def _group_into_panels(world: Arena, episodes: list[_Episode]) -> list[list[_Episode]]:
    sampled_layout = episodes[0].result.episode_batch.sample
    has_shared_layout = not (world.layout or world.objects or world.has_traffic or world.is_multi_robot)
    if has_shared_layout and all(
        (positions == positions[0]).all()
        for positions in (sampled_layout.goal, sampled_layout.food, sampled_layout.lights)
    ):
        return [episodes]
    episodes_by_name: dict[str, list[_Episode]] = {}
    for episode in episodes:
        episodes_by_name.setdefault(episode.name, []).append(episode)
    return [group[: 1 if world.is_multi_robot else None] for group in episodes_by_name.values()][:MAX_PANELS]


def _assign_path_colors(panel: list[_Episode]) -> list[Color]:
    """Return one colour per episode: distinct up to `_MAX_INDIVIDUAL_PATHS` episodes, and otherwise by outcome."""
    if len(panel) <= _MAX_INDIVIDUAL_PATHS:
        return [TEAM_COLORS[index % len(TEAM_COLORS)] for index in range(len(panel))]
    failures = list(dict.fromkeys(episode.outcome for episode in panel if episode.outcome.is_failure))
    colors = dict(zip(failures, (RED, *TEAM_COLORS[3:], TEAM_COLORS[1]) * len(failures), strict=False))
    return [colors.get(episode.outcome, BLUE) for episode in panel]


def _create_legend(world: Arena, panels: list[list[_Episode]]) -> list[tuple[Color, str, str]]:
    first_panel = panels[0]
    colors = _assign_path_colors(panels[0])
    if world.teams:
        entries = [
            (get_team_color(world, team_index), "line", name) for team_index, name in enumerate(world.team_names)
        ]
    elif len(first_panel) > _MAX_INDIVIDUAL_PATHS:
        counts = collections.Counter(zip(colors, (episode.outcome for episode in first_panel), strict=True))
        entries = [(color, "line", f"{count} {outcome}") for (color, outcome), count in counts.items()]
    elif len(panels) == 1 < len(first_panel):
        entries = [(color, "line", episode.label) for color, episode in zip(colors, first_panel, strict=True)]
    else:
        entries = [(colors[0], "line", "path")]
    if len(first_panel) <= _MAX_INDIVIDUAL_PATHS:
        entries += [(blend_colors(MUTED_COLOR, BACKGROUND_COLOR, 0.35), "dot", "start"), (colors[0], "dot", "end")]
        if any(_has_contact_marker(world, episode) for panel in panels for episode in panel):
            entries.append((RED, "ring", "ring around the robot: contact"))
    entries += [
        (blend_colors(get_entity_color(food, COLORS["food"]), FLOOR_COLOR, 0.7), "ring", f"{food.name or 'food'} eaten")
        for food in {food.name: food for food in world.food}.values()
    ]
    if world.pedestrians:
        color = get_entity_color(world.pedestrians[0], COLORS["pedestrian"])
        entries.append((color, "dot", "pedestrian, pale at the start"))
    if world.goal:
        entries.append((GREEN, "ring", "goal"))
    return entries


def _wrap_into_rows(widths: list[int], max_width: int) -> list[tuple[int, int]]:
    """Return the (x, y) pixel offsets of items with `widths`, wrapped into rows of `max_width`."""
    margin = 10
    x, y = margin, 0
    offsets = []
    for width in widths:
        if x > margin and x + width > max_width:
            x = margin
            y += _LINE_HEIGHT
        offsets.append((x, y))
        x += width
    return offsets


def _has_contact_marker(world: Arena, episode: _Episode) -> bool:
    measures = episode.result.measures
    result_index = episode.result_index
    ended_on_contact = measures["touched"][result_index] and "touch" in world.episode.end_on
    return bool(measures["touching"][result_index] or ended_on_contact) and not measures["touched_object"][result_index]


def _compute_eaten_mask(world: Arena, positions: np.ndarray, poses: np.ndarray) -> np.ndarray:
    paths = shapely.multilinestrings(shapely.linestrings(poses[..., :2].transpose(1, 0, 2)))
    distances = shapely.distance(paths, shapely.points(positions[:, :2]))
    return distances <= [food.radius for food in expand_by_count(world.food)]


def _draw_arena_panel(canvas: Canvas, rect: Rect, world: Arena, panel: list[_Episode]) -> None:
    result, result_index, _ = panel[0]
    start = panel[0].start
    sampled_layout = result.episode_batch.sample
    objects = result.objects[result_index]
    eaten = (
        _compute_eaten_mask(world, sampled_layout.food[start], result.robots[result_index]) if len(panel) == 1 else None
    )
    robot_paths = result.robots[result_index][: result.steps[result_index] + 1].transpose(1, 0, 2)
    swept_paths = robot_paths if world.brush_width and len(panel) == 1 else ()
    painter = draw_static_scene(canvas, rect, world, sampled_layout, start, eaten, swept_paths)
    painter.draw_bodies(objects[0], faded=not world.gripper)  # a gripper may remove objects by the last step
    for path in objects.transpose(1, 0, 2)[: objects.shape[1] - len(world.movers) - world.pedestrian_count]:
        painter.draw_trail(path, blend_colors(MUTED_COLOR, FLOOR_COLOR, 0.7))
    painter.draw_bodies(objects[-1])
    if world.is_multi_robot:
        return _draw_multi_robot_paths(painter, result.robots[result_index])
    paths = [
        episode.result.poses[episode.result_index][: episode.result.steps[episode.result_index] + 1]
        for episode in panel
    ]
    has_individual_paths = len(panel) <= _MAX_INDIVIDUAL_PATHS
    marked_count = len(panel) if has_individual_paths else 0
    for path in paths[:marked_count]:
        painter.draw_robot(path[0], MUTED_COLOR, faded=True)
    for path, color in zip(paths, _assign_path_colors(panel), strict=True):
        painter.draw_trail(path, color, 2 if has_individual_paths else 1)
    for episode, path, color in zip(panel[:marked_count], paths, _assign_path_colors(panel), strict=False):
        painter.draw_robot(path[-1], color)
        if _has_contact_marker(world, episode):
            painter.draw_contact_ring(path[-1])


def _draw_multi_robot_paths(painter: ArenaPainter, poses: np.ndarray) -> None:
    """Draw one episode's (steps, robots, 3) `poses`. A large swarm is subsampled to reduce path overlap."""
    world = painter.world
    teams = np.repeat(range(len(world.team_sizes)), world.team_sizes).tolist()
    painter.draw_robots(poses[0], faded=True)
    for robot in range(0, len(teams), math.ceil(len(teams) / _MAX_MULTI_ROBOT_PATHS)):
        painter.draw_trail(poses[:, robot], blend_colors(get_team_color(world, teams[robot]), FLOOR_COLOR, 0.5), 1.5)
    painter.draw_robots(poses[-1])


def _draw_runner_panel(canvas: Canvas, rect: Rect, world: Runner, episode: _Episode) -> None:
    """Draw the final section of the course, which has the highest speed and any collision."""
    result, result_index, _ = episode
    screen = world.spawn.screen
    steps = result.steps[result_index]
    strip_length = 4 * screen
    height = rect.height // _RUNNER_STRIP_COUNT
    poses = result.poses[result_index][: steps + 1]
    obstacles = result.objects[result_index][: steps + 1]
    start_x = max(0, poses[-1, 0] + 0.36 * screen - _RUNNER_STRIP_COUNT * strip_length)
    is_visible = poses[:, 0] >= start_x
    for strip in range(_RUNNER_STRIP_COUNT):
        painter = RunnerPainter(canvas, Rect(0, rect.top + 3 + strip * height, rect.width, height - 6), world)
        painter.draw_course(
            poses[is_visible],
            obstacles[is_visible],
            start_x + strip * strip_length,
            not result.measures["alive"][result_index],
        )

"""The `Renderer` of an arena."""

import math
import sys
from collections.abc import Iterable

import numpy as np
from pygame import Rect

from evobot.geometry.sampling import ArenaSample, sample_arena
from evobot.sim.core.entities import get_team_color
from evobot.visualization.rendering.arena import SWEPT_COLOR, ArenaPainter
from evobot.visualization.rendering.arena_population import draw_arena_population
from evobot.visualization.rendering.canvas import Camera, Canvas, Color
from evobot.visualization.rendering.dashboard import draw_dashboard, get_dashboard_height
from evobot.visualization.rendering.episode import EpisodeView
from evobot.visualization.rendering.population import PopulationEpisode
from evobot.visualization.rendering.renderer import Renderer, get_scene_height
from evobot.world.arena import Arena

_MAX_DRAWN_STARTS = 200
_FINAL_STEP_COUNT = 40  # a report includes all final steps, because failures occur at the end
_MAX_FILM_CROSSINGS_PER_SECOND = 0.8  # of the arena's longer side, by a robot at its maximum speed
_CAPTION_MEASURES = (
    "covered_fraction",
    "waypoints",
    "reached",
    "eaten",
    "followed",
    "light",
    "cluster",
    "coverage",
    "score",
    "cleared",
)


class ArenaRenderer(Renderer):
    """Draws a top-down view of the arena, with the network diagram on its right."""

    caption_height = 24
    window_size = (1080, 640)
    notebook_width = 480
    video_seconds = math.inf
    max_path_episodes = sys.maxsize

    def __init__(self, world: Arena) -> None:
        self.world = world
        self.dashboard_height = get_dashboard_height(world)

    def get_aspect_ratio(self) -> float:
        return self.world.size[1] / self.world.size[0]

    def get_caption_measures(self) -> list[str]:
        """Return the first of `_CAPTION_MEASURES` that applies to the world."""
        applicable = set(self.world.measures)
        if not any(marking.type == "line" for marking in self.world.markings):
            applicable.discard("followed")
        if self.world.robot.count == 1:
            applicable.discard("cluster")
        return [name for name in _CAPTION_MEASURES if name in applicable][:1]

    def list_team_colors(self) -> list[Color]:
        return [get_team_color(self.world, index) for index in range(len(self.world.team_sizes))]

    def split_area(self, rect: Rect, show_network: bool) -> tuple[Rect, Rect]:
        scene = Rect(rect.left, rect.top + self.caption_height, rect.width, rect.height - self.caption_height)
        if show_network:
            scene.width -= int(min(0.34 * rect.width, 340))
        panel = Rect(scene.right, scene.top + 14, rect.right - scene.right - 12, scene.height - 28)
        scene.height -= min(self.dashboard_height, scene.height // 2)
        return scene, panel

    def split_training_panel(self, scene: Rect, panel: Rect) -> tuple[Rect, Rect]:
        curve = Rect(panel.topleft, (panel.width, min(panel.height // 4, 190)))
        return curve, Rect(panel.left, curve.bottom + 10, panel.width, panel.height - curve.height - 10)

    def get_video_height(self, width: int, show_network: bool) -> int:
        return get_scene_height(self, width * (0.66 if show_network else 1)) + self.caption_height

    def get_gif_stride(self) -> int:
        return 1

    def get_max_film_speed(self) -> float:
        max_speed = max(team.robot.max_speed for team in self.world.all_teams)
        return max(_MAX_FILM_CROSSINGS_PER_SECOND * max(self.world.size) / max_speed, 1)

    def select_report_steps(self, step_count: int, max_frames: int) -> set[int]:
        """Return evenly spaced step indices, plus every index in a final window of up to `_FINAL_STEP_COUNT` steps."""
        final_count = min(_FINAL_STEP_COUNT, max_frames // 2)
        stride = math.ceil(step_count / (max_frames - final_count))
        return {*range(0, step_count, stride), *range(max(step_count - final_count, 0), step_count + 1)}

    def draw_initial_state(self, canvas: Canvas, seed: int) -> None:
        world = self.world
        episodes = sample_arena(world, np.random.default_rng(seed), min(world.start_count, _MAX_DRAWN_STARTS))
        painter = draw_static_scene(canvas, canvas.rect, world, episodes, 0)
        painter.draw_bodies(episodes.get_body_poses(0))
        shows_all_starts = world.has_fixed_starts and not world.is_multi_robot
        for poses in episodes.robot[::-1] if shows_all_starts else episodes.robot[:1]:
            painter.draw_robots(poses)

    def draw_episode(
        self,
        canvas: Canvas,
        rect: Rect,
        view: EpisodeView,
        interpolation: float = 1,
        dragged_pose: np.ndarray | None = None,
    ) -> None:
        painter = ArenaPainter(canvas, Camera.fit_to_rect(self.world.size, rect), self.world)
        painter.draw_floor()
        view.draw_arena(painter, interpolation, dragged_pose)

    def draw_population(self, canvas: Canvas, rect: Rect, population: PopulationEpisode, interpolation: float) -> None:
        painter = ArenaPainter(canvas, Camera.fit_to_rect(self.world.size, rect), self.world)
        draw_arena_population(painter, population, interpolation)

    def draw_dashboard(self, canvas: Canvas, rect: Rect, view: EpisodeView) -> None:
        with canvas.clip_to(rect):
            values = {name: view[name] for name in self.world.variables}
            draw_dashboard(canvas, rect, self.world, view.readings, values)


def draw_static_scene(
    canvas: Canvas,
    rect: Rect,
    world: Arena,
    episode_sample: ArenaSample,
    episode_index: int,
    eaten: np.ndarray | None = None,
    swept_paths: Iterable[np.ndarray] = (),
) -> ArenaPainter:
    """Draw the floor, static entities and walls of one episode in `rect`, and return the painter.

    The floor is tinted at the brush's width along each (steps, 3) path of `swept_paths`.
    """
    painter = ArenaPainter(canvas, Camera.fit_to_rect(world.size, rect, 10), world)
    painter.draw_floor()
    for path in swept_paths:
        painter.draw_trail(path, SWEPT_COLOR, (world.brush_width or 0) * painter.camera.scale)
    painter.draw_static_entities(episode_sample, episode_index, eaten)
    painter.draw_walls(episode_sample.get_walls(episode_index).shapes)
    return painter

"""The `Renderer` of a runner."""

import numpy as np
from pygame import Rect

from evobot.visualization.rendering.canvas import Canvas, Color, get_entity_color
from evobot.visualization.rendering.episode import EpisodeView
from evobot.visualization.rendering.population import PopulationEpisode
from evobot.visualization.rendering.renderer import Renderer
from evobot.visualization.rendering.runner.painter import DINO_COLOR, RunnerPainter, compute_view_height
from evobot.visualization.rendering.runner.population import draw_runner_population
from evobot.world.runner import Runner

_GIF_FRAME_RATE = 15
_REPORT_FRAME_RATE = 30
_MAX_FILM_SPEED = 2
_SCENE_ASPECT_RATIO = 0.32  # of a scene that has the network diagram below it
_VIDEO_NET_HEIGHT = 250


class RunnerRenderer(Renderer):
    """Draws a side view of the course above the network diagram."""

    caption_height = 34
    dashboard_height = 0
    window_size = (1000, 700)
    notebook_width = 800
    video_seconds = 20  # a full episode lasts minutes
    max_path_episodes = 1

    def __init__(self, world: Runner) -> None:
        self.world = world

    def get_aspect_ratio(self) -> float:
        return compute_view_height(self.world) / self.world.spawn.screen

    def get_caption_measures(self) -> list[str]:
        return ["score", "cleared"]

    def list_team_colors(self) -> list[Color]:
        return [get_entity_color(self.world.dino, DINO_COLOR)]

    def split_area(self, rect: Rect, show_network: bool) -> tuple[Rect, Rect]:
        scene = Rect(rect.left, rect.top + self.caption_height, rect.width, rect.height - self.caption_height)
        if show_network:
            scene.height = min(scene.height, int(_SCENE_ASPECT_RATIO * rect.width))
        panel_height = rect.bottom - scene.bottom - 20
        return scene, Rect(rect.left + rect.width // 5, scene.bottom + 10, rect.width * 3 // 5, panel_height)

    def split_training_panel(self, scene: Rect, panel: Rect) -> tuple[Rect, Rect]:
        curve = Rect(12, panel.top, scene.width // 2 - 18, panel.height)
        return curve, curve.move(scene.width // 2 - 6, 0)

    def get_video_height(self, width: int, show_network: bool) -> int:
        return int(_SCENE_ASPECT_RATIO * width) + self.caption_height + (_VIDEO_NET_HEIGHT if show_network else 0)

    def get_gif_stride(self) -> int:
        return self._get_stride(_GIF_FRAME_RATE)

    def get_max_film_speed(self) -> float:
        return _MAX_FILM_SPEED

    def select_report_steps(self, step_count: int, max_frames: int) -> set[int]:
        """Return up to `max_frames` step indices that end at `step_count`, sampled at `_REPORT_FRAME_RATE`."""
        stride = self._get_stride(_REPORT_FRAME_RATE)
        return set(range(step_count, max(step_count - stride * max_frames, -1), -stride))

    def _get_stride(self, frame_rate: int) -> int:
        return max(1, round(1 / (frame_rate * self.world.step_seconds)))

    def draw_initial_state(self, canvas: Canvas, seed: int) -> None:
        RunnerPainter(canvas, canvas.rect, self.world).draw_preview()

    def draw_episode(
        self,
        canvas: Canvas,
        rect: Rect,
        view: EpisodeView,
        interpolation: float = 1,
        dragged_pose: np.ndarray | None = None,
    ) -> None:
        RunnerPainter(canvas, rect, self.world).draw_scene(view.poses, not view["alive"], readings=view.readings)

    def draw_population(self, canvas: Canvas, rect: Rect, population: PopulationEpisode, interpolation: float) -> None:
        draw_runner_population(RunnerPainter(canvas, rect, self.world), population)

    def draw_dashboard(self, canvas: Canvas, rect: Rect, view: EpisodeView) -> None:
        """Draw nothing: a runner has no cameras and no variables."""

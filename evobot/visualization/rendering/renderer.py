"""The interface through which images, videos, reports and windows draw every kind of world."""

from typing import Protocol

import numpy as np
from pygame import Rect

from evobot.config import limits
from evobot.visualization.rendering.canvas import Canvas, Color
from evobot.visualization.rendering.episode import EpisodeView
from evobot.visualization.rendering.population import PopulationEpisode


class Renderer(Protocol):
    """Draws and lays out one world. Sizes are in pixels.

    Attributes:
        caption_height: The height of the caption above the scene.
        dashboard_height: The height of the dashboard below the scene.
        window_size: The initial size of the viewer's window.
        notebook_width: The width of the world's image in a notebook.
        video_seconds: The default maximum video duration in seconds. A longer replay is truncated at the start.
        max_path_episodes: The maximum episode count of one path image.
    """

    caption_height: int
    dashboard_height: int
    window_size: tuple[int, int]
    notebook_width: int
    video_seconds: float
    max_path_episodes: int

    def get_aspect_ratio(self) -> float:
        """Return the ratio of the scene's height to its width."""

    def get_caption_measures(self) -> list[str]:
        """Return the measures that the caption shows after the time."""

    def list_team_colors(self) -> list[Color]:
        """Return the color of each team's robots."""

    def split_area(self, rect: Rect, show_network: bool) -> tuple[Rect, Rect]:
        """Return the areas of the scene and the network diagram, which may overlap unless `show_network`."""

    def split_training_panel(self, scene: Rect, panel: Rect) -> tuple[Rect, Rect]:
        """Return the areas of the fitness curve and of the network, given `scene` and `panel` from `split_area`."""

    def get_video_height(self, width: int, show_network: bool) -> int:
        """Return the pixel height of a video frame of `width` pixels, with the network diagram if `show_network`."""

    def get_gif_stride(self) -> int:
        """Return the number of control steps between two frames of a GIF."""

    def get_max_film_speed(self) -> float:
        """Return the highest playback speed, relative to real time, at which the motion in a film is easy to follow."""

    def select_report_steps(self, step_count: int, max_frames: int) -> set[int]:
        """Return the step indices, from 0 to `step_count`, that a report's player shows."""

    def draw_initial_state(self, canvas: Canvas, seed: int) -> None:
        """Draw the world's initial state on `canvas`. Random positions are sampled with `seed`."""

    def draw_episode(
        self,
        canvas: Canvas,
        rect: Rect,
        view: EpisodeView,
        interpolation: float = 1,
        dragged_pose: np.ndarray | None = None,
    ) -> None:
        """Draw the current step of an episode.

        Args:
            canvas: The target canvas.
            rect: The area of the scene.
            view: The view of the episode to draw.
            interpolation: The interpolation factor from the previous step, 0, to the current one, 1.
            dragged_pose: The pose of a robot that the user is dragging.
        """

    def draw_population(self, canvas: Canvas, rect: Rect, population: PopulationEpisode, interpolation: float) -> None:
        """Draw every individual of `population` in `rect`, and highlight the leader. See `draw_episode`."""

    def draw_dashboard(self, canvas: Canvas, rect: Rect, view: EpisodeView) -> None:
        """Draw the readings and variables that the scene does not show."""


def get_scene_height(renderer: Renderer, width: float) -> int:
    """Return the height in pixels of a scene that is `width` pixels wide, excluding panels."""
    return int(min(max(width * min(renderer.get_aspect_ratio(), 1.3), 60), limits.CANVAS_PIXELS - 400))

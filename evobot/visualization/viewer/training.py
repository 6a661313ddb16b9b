"""The window of `evobot train --watch`, which only reads the run and does not affect the training result."""

from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import pygame
from pygame import Rect

from evobot.evaluation.outcomes import format_headline
from evobot.threads import count_threads_with_window
from evobot.training.evolve import evolve
from evobot.training.run import Run
from evobot.visualization.rendering.canvas import MUTED_COLOR
from evobot.visualization.rendering.curve import draw_fitness_curve
from evobot.visualization.rendering.live import LiveEpisodeView
from evobot.visualization.rendering.network import draw_network
from evobot.visualization.rendering.population import PopulationEpisode
from evobot.visualization.rendering.population_caption import CAPTION_HEIGHT, draw_population_caption
from evobot.visualization.rendering.registry import create_renderer
from evobot.visualization.viewer.champion import ChampionPlayback
from evobot.visualization.viewer.population import PopulationPlayback
from evobot.visualization.viewer.population_channel import PopulationChannel
from evobot.visualization.viewer.window import Window

_PANEL_REFRESH_FRAMES = 6  # the panels take longer to draw than 200 cars


class TrainingWindow(Window):
    """Shows the population in motion during training, and the champion afterwards.

    Args:
        is_real_time: Whether training initially waits until the window has played each generation.

    Attributes:
        latest: The last completed generation.
    """

    def __init__(self, is_real_time: bool = True) -> None:
        super().__init__("training", (1080, 640))
        self.latest: Run | None = None
        self.channel = PopulationChannel(is_blocking=is_real_time)
        self.playback = PopulationPlayback(self.channel)
        self.is_paused = False
        self._champion_playback = ChampionPlayback(speed=2)
        self._panel_pixels: pygame.Surface | None = None
        self._panel_frame_count = 0

    def publish_run(self, run: Run) -> None:
        """Display the generation of `run`. Called on the training thread, which blocks at the real-time pace."""
        self.latest = run
        self.channel.offer_generation(run)

    def handle_event(self, event: pygame.Event) -> None:
        super().handle_event(event)
        if event.type != pygame.KEYDOWN:
            return
        if event.key == pygame.K_f:
            self.is_paused = False
            self.channel.set_blocking(not self.channel.is_blocking)
            self.playback.skip_generation()
        elif event.key == pygame.K_n:
            self.is_paused = False
            self.playback.skip_generation()
        elif event.key in (pygame.K_SPACE, pygame.K_p):
            self.is_paused = not self.is_paused
        elif event.key in (pygame.K_PLUS, pygame.K_EQUALS, pygame.K_KP_PLUS):
            self.playback.change_speed(1)
        elif event.key in (pygame.K_MINUS, pygame.K_KP_MINUS):
            self.playback.change_speed(-1)

    def handle_resize(self) -> None:
        self._panel_pixels = None

    def update_state(self, seconds: float) -> None:
        if (run := self.latest) and run.assessment:
            self._champion_playback.update_state(run, seconds)
        elif not self.is_paused:
            self.playback.update_state(seconds)

    def draw_frame(self) -> None:
        run = self.latest
        if run and run.assessment and (live := self._champion_playback.live):
            self.draw_footer({"Esc": "close"}, f"Finished: it {format_headline(run.assessment)}")
            self._draw_champion(run, live)
            return
        self._draw_training_footer()
        if run and (episode := self.playback.episode):
            self._draw_population(episode.run if self.channel.is_blocking else run, episode)
        else:
            self.draw_banner(
                "Starting", "The first compilation of the simulator takes 10 to 20 s.", self.content_rect.center
            )

    def _draw_training_footer(self) -> None:
        is_real_time = self.channel.is_blocking
        keys = {
            "F": "train at full speed" if is_real_time else "watch every generation",
            "N": "next",
            "+ -": "speed",
            "Space": "resume" if self.is_paused else "pause",
            "Esc": "close and keep training",
        }
        self.draw_footer(keys, "training waits" if is_real_time else "full speed")

    def _draw_population(self, run: Run, episode: PopulationEpisode) -> None:
        """Draw `episode`, the network of its leader, and the fitness curve of `run`."""
        canvas = self.canvas
        renderer = create_renderer(episode.world)
        extra_height = CAPTION_HEIGHT - renderer.caption_height
        content = self.content_rect
        scene, panel = renderer.split_area(Rect(0, extra_height, content.width, content.height - extra_height), True)
        assert episode.run.population is not None
        caption_rect = Rect(0, 0, content.width, CAPTION_HEIGHT)
        draw_population_caption(canvas, caption_rect, episode, len(episode.run.population), self.playback.speed)
        with canvas.clip_to(scene):
            renderer.draw_population(canvas, scene, episode, self.playback.interpolation)
        self._draw_panels(run, episode, *renderer.split_training_panel(scene, panel))

    def _draw_panels(self, run: Run, episode: PopulationEpisode, curve_rect: Rect, network_rect: Rect) -> None:
        """Draw the curve and the network every `_PANEL_REFRESH_FRAMES` frames, and a cached copy in between."""
        canvas = self.canvas
        rect = curve_rect.union(network_rect)
        self._panel_frame_count += 1
        if self._panel_pixels and self._panel_frame_count % _PANEL_REFRESH_FRAMES:
            canvas.paste_area(self._panel_pixels, rect)
            return
        draw_fitness_curve(canvas, curve_rect, run)
        draw_network(canvas, network_rect, episode.world, *episode.get_leader_network())
        self._panel_pixels = canvas.copy_area(rect)

    def _draw_champion(self, run: Run, live: LiveEpisodeView) -> None:
        canvas = self.canvas
        scene, panel = live.renderer.split_area(self.content_rect, True)
        title_rect = canvas.draw_text(run.world.name[:40], (14, 8), 14, bold=True)
        canvas.draw_text("the champion", (title_rect.right + 18, 9), 13, MUTED_COLOR)
        live.draw_scene(canvas, scene, self._champion_playback.interpolation)
        curve_rect, network_rect = live.renderer.split_training_panel(scene, panel)
        draw_fitness_curve(canvas, curve_rect, run)
        live.draw_network(canvas, network_rect)


def evolve_in_window(world: str, settings: dict[str, Any], is_real_time: bool = True) -> tuple[Run, TrainingWindow]:
    """Run `evolve(world, **settings)` on a worker thread, while the main thread runs the window.

    Args:
        world: A bundled name or a path.
        settings: The keyword arguments of `evolve`, including `callback` and `threads`.
        is_real_time: Whether training initially waits until the window has played each generation.

    Returns:
        The run and the window. Unless the user closed it, the window is still open and shows the champion, and the
        caller can run its event loop.
    """
    window = TrainingWindow(is_real_time)
    is_interrupted = False

    def publish_run(run: Run) -> Any:
        should_stop = settings["callback"](run)
        if window.is_open:
            window.publish_run(run)
        if is_interrupted:
            raise KeyboardInterrupt
        return should_stop

    with ThreadPoolExecutor(1) as pool:
        overrides: dict[str, Any] = {
            "callback": publish_run,
            "threads": settings["threads"] or count_threads_with_window(),
        }
        training = pool.submit(evolve, world, **settings | overrides)
        try:
            while window.is_open and not training.done():
                window.run_frame()
            window.channel.set_blocking(False)
            if not window.is_open:
                pygame.display.quit()
            while not wait([training], 0.1).done:  # on Windows, Ctrl-C cannot interrupt a wait without a timeout
                pass
            window.latest = training.result()
            return window.latest, window
        except KeyboardInterrupt:
            is_interrupted = True
            window.is_open = False
            window.channel.set_blocking(False)
            return training.result(), window
        finally:
            is_interrupted = True  # otherwise, after an exception in the window, the pool waits for the run to end
            window.channel.set_blocking(False)

"""Simulates and draws one episode under the control of a model or the user."""

import numpy as np
from numpy.typing import ArrayLike
from pygame import Rect

from evobot.controllers.model import Model
from evobot.evaluation.evaluator import create_model_evaluator
from evobot.sim.simulation import Simulation
from evobot.sim.state import EpisodeBatch
from evobot.visualization.rendering.canvas import MUTED_COLOR, Canvas
from evobot.visualization.rendering.episode import EpisodeView
from evobot.visualization.rendering.network import draw_network
from evobot.visualization.rendering.registry import create_renderer
from evobot.world import World


class LiveEpisodeView(EpisodeView):
    """An `EpisodeView` that owns and steps its simulation."""

    def __init__(
        self, world: World, episode_batch: EpisodeBatch, episode_index: int, step_count: int, model: Model | None
    ) -> None:
        """Start the episode `episode_index` of `episode_batch`. `world` must already be adapted to `model`."""
        compiled_chromosome = model.chromosome if model and model.is_compiled else None
        simulation = Simulation(world, episode_batch, 1, step_count, chromosome=compiled_chromosome)
        simulation.restart_episodes([episode_index])
        super().__init__(simulation, 0, episode_batch, episode_index)
        self.renderer = create_renderer(world)
        self.model = model
        self.is_running = True
        self.commands = np.zeros((len(simulation.readings), len(world.outputs)), np.float32)  # one row per robot
        self.title = world.name[:40]
        self._custom_policy = None
        if model and not model.is_compiled:
            evaluator, chromosome = create_model_evaluator(model, world, None, 1)
            self._custom_policy = evaluator.custom.create_policy(chromosome[None], episode_batch.count, episode_index)
        self._compute_commands()

    def step(self, commands: ArrayLike | None = None) -> None:
        """Advance one control step. `commands`, if given, override the model's commands for the team's first robot."""
        if not self.is_running:
            return
        if commands is not None:
            self.commands[0] = commands
        self.is_running = self.simulation.step(self.commands) > 0
        self.record_step()
        if not self.is_running:
            self.previous_poses = self.poses
        self._compute_commands()

    def _compute_commands(self) -> None:
        if self.simulation.controller:
            self.commands = self.simulation.compute_policy_commands()
        elif self._custom_policy and self.is_running:
            self.commands = self._custom_policy(self.simulation)

    def draw_scene(
        self, canvas: Canvas, rect: Rect, interpolation: float = 1, dragged_pose: np.ndarray | None = None
    ) -> None:
        """Draw the scene in `rect`, without panels. The arguments are those of `Renderer.draw_episode`."""
        self.renderer.draw_episode(canvas, rect, self, interpolation, dragged_pose)

    @property
    def caption(self) -> str:
        measures = self.renderer.get_caption_measures()
        return "    ".join([f"{self['seconds']:.1f} s", *(f"{name} {round(self[name], 2):g}" for name in measures)])

    def draw_network(self, canvas: Canvas, rect: Rect) -> None:
        if self.simulation.controller and self.model:
            draw_network(canvas, rect, self.world, self.model.weights, self.simulation.controller.get_activations(0))
        else:
            label = self.model.module if self.model else "manual control"
            draw_network(canvas, rect, self.world, {}, [self.readings, self.commands[0]], label)

    def draw_with_panels(
        self,
        canvas: Canvas,
        rect: Rect,
        show_network: bool,
        interpolation: float = 1,
        dragged_pose: np.ndarray | None = None,
    ) -> Rect:
        """Draw the scene, its caption and dashboard, and optionally the network. Return the scene's area."""
        scene, panel = self.renderer.split_area(rect, show_network)
        with canvas.clip_to(scene):
            self.draw_scene(canvas, scene, interpolation, dragged_pose)
        dashboard_rect = Rect(scene.left, scene.bottom, scene.width, rect.bottom - scene.bottom)
        self.renderer.draw_dashboard(canvas, dashboard_rect, self)
        if show_network:
            self.draw_network(canvas, panel)
        # The caption's length is rounded, so that the title's width is stable while the caption's values change.
        title_width = rect.width - 46 - canvas.measure_text("0" * (len(self.caption) // 8 * 8 + 4), 13)[0]
        title_rect = canvas.draw_fitted_text(
            self.title, Rect(rect.left + 14, rect.top + 8, max(title_width, 60), 17), 14, bold=True
        )
        canvas.draw_text(self.caption, (title_rect.right + 18, title_rect.centery), 13, MUTED_COLOR, "midleft")
        return scene

"""The window of `evobot watch`, and of `evobot play` for an arena."""

from typing import cast

import numpy as np
import pygame
import shapely
lazy from torch import nn

from evobot.config import limits
from evobot.config.scene import expand_by_count
from evobot.controllers.model import Model, ModelSource, open_model
from evobot.errors import InputError, validate_integer
from evobot.evaluation.assessment import Assessment, assess
from evobot.geometry.entities import get_door_geometry
from evobot.geometry.shape_geometry import make_footprint
from evobot.resolve.loader import WorldSource, load_world
from evobot.seeds import EVALUATE
from evobot.sim.arena.builder import ArenaBuilder
from evobot.sim.builders import get_builder, sample_episodes
from evobot.sim.sensor_binding import Sensors
from evobot.visualization.rendering.canvas import Camera
from evobot.visualization.rendering.live import LiveEpisodeView
from evobot.visualization.rendering.registry import create_renderer
from evobot.visualization.rendering.replay import create_replay_view, select_episode_indices
from evobot.visualization.viewer.window import Window
from evobot.world import World
from evobot.world.arena import Arena

_PLAYBACK_SPEEDS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32)
_RESTART_DELAY_SECONDS = 1.5
_SKIP_MARGIN_SECONDS = 3.0


class Viewer(Window):
    """Plays the episodes of a world under the control of a model or the keyboard."""

    def __init__(
        self,
        world: World,
        model: Model | None,
        seed: int = 0,
        is_manual: bool = False,
        replays: tuple[Assessment, list[int]] | None = None,
    ) -> None:
        """Open the window.

        Args:
            world: The world to simulate.
            model: The controller, or None.
            seed: The seed from which episodes are sampled.
            is_manual: Whether the arrow keys control the team's first robot. Without opponents, the episode does not
                terminate.
            replays: The assessment of `model`, and the indices of its episodes in display order.
        """
        if is_manual and model and world.team_name in model.world.team_names:
            model = model.get_team_model(world.team_name)  # `world` determines the user's team
        world = model.adapt_world(world) if model else world
        is_endless = is_manual and len(world.team_sizes) == 1
        self.world = (
            load_world(world, {"episode.end_on": [], "episode.seconds": limits.SECONDS}) if is_endless else world
        )
        self.model = model
        self.seed = seed
        self.is_manual = is_manual
        self.replays = replays
        super().__init__(world.name, create_renderer(world).window_size)
        self._arena = self.world if isinstance(self.world, Arena) else None  # dragging requires an arena
        self.episode_index = 0
        self.speed_index = _PLAYBACK_SPEEDS.index(1)
        self.is_paused = False
        self.status_message = ""
        self._dragged_pose: np.ndarray | None = None
        self._is_gripping = False
        self._scene_rect = self.content_rect
        self._start_episode()

    def _start_episode(self, pose: np.ndarray | None = None) -> None:
        """Start the episode `episode_index`, with the robot at `pose` unless `pose` is None."""
        world = self.world
        self._pending_seconds = 0.0
        if self.replays and self.model:
            assessment, episode_indices = self.replays
            self.live: LiveEpisodeView = create_replay_view(
                assessment, self.model, episode_indices[self.episode_index % len(episode_indices)]
            )
        else:
            batch_index, start_index = divmod(self.episode_index, world.start_count)
            episode_batch = sample_episodes(world, (EVALUATE, batch_index, self.seed), world.start_count)
            self.live = LiveEpisodeView(
                world, episode_batch, start_index, world.count_steps(world.episode.seconds), self.model
            )
        if pose is not None:
            episode_batch = cast(ArenaBuilder, get_builder(world)).override_robot_pose(
                self.live.episode_batch, self.live.episode_index, tuple(pose)
            )
            self.live = LiveEpisodeView(
                world, episode_batch, self.live.episode_index, world.count_steps(world.episode.seconds), self.model
            )

    def handle_event(self, event: pygame.Event) -> None:
        super().handle_event(event)
        if event.type == pygame.KEYDOWN:
            self._handle_key(event.key)
        elif self._arena is not None:
            self._handle_mouse(event, self._arena)

    def _handle_key(self, key: int) -> None:
        self.status_message = ""
        if key in (pygame.K_SPACE, pygame.K_p):
            self.is_paused = not self.is_paused
        elif key in (pygame.K_PERIOD, pygame.K_s):
            self.is_paused = True
            self._step_episode()
        elif key in (pygame.K_PLUS, pygame.K_EQUALS, pygame.K_KP_PLUS):
            self.speed_index = min(self.speed_index + 1, len(_PLAYBACK_SPEEDS) - 1)
        elif key in (pygame.K_MINUS, pygame.K_KP_MINUS):
            self.speed_index = max(self.speed_index - 1, 0)
        elif key == pygame.K_g:
            self._is_gripping = not self._is_gripping
        elif key == pygame.K_e and not self.is_manual:
            self._skip_to_end()
        elif key in (pygame.K_n, pygame.K_r, pygame.K_b):
            self.episode_index = max(self.episode_index + (key == pygame.K_n) - (key == pygame.K_b), 0)
            self._start_episode()

    def _skip_to_end(self) -> None:
        """Advance a replay to `_SKIP_MARGIN_SECONDS` before its end, where a failure occurs."""
        if self.replays:
            assessment, episode_indices = self.replays
            self._start_episode()
            duration = assessment.values["seconds"][episode_indices[self.episode_index % len(episode_indices)]]
            while self.live["seconds"] < duration - _SKIP_MARGIN_SECONDS:
                self.live.step()

    def _handle_mouse(self, event: pygame.Event, world: Arena) -> None:
        camera = Camera.fit_to_rect(world.size, self._scene_rect)
        robot_pose = self.live.poses[self.live.robot_index]
        if event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            if np.hypot(*(camera.to_world(event.pos) - robot_pose[:2])) <= world.robot.radius + 8 / camera.scale:
                self._dragged_pose = robot_pose.copy()
        elif self._dragged_pose is None:
            return
        elif event.type == pygame.MOUSEMOTION:
            self._dragged_pose[:2] = camera.to_world(event.pos)
        elif event.type == pygame.MOUSEWHEEL:
            self._dragged_pose[2] += 15 * event.y
        elif event.type == pygame.MOUSEBUTTONUP and event.button == pygame.BUTTON_LEFT:
            pose = self._dragged_pose
            self._dragged_pose = None
            if self._is_pose_free(world, pose):
                self.status_message = ""
                self._start_episode(pose)
            else:
                self.status_message = "Invalid pose: the robot overlaps an obstacle or the boundary."

    def _is_pose_free(self, world: Arena, pose: np.ndarray) -> bool:
        """Return whether the robot at `pose` is inside the arena and overlaps no entity's initial pose."""
        sample = self.live.episode_batch.sample
        episode_index = self.live.episode_index
        body = make_footprint(world.robot.body, pose)
        entities = zip(
            (*expand_by_count(world.objects), *world.movers),
            (*sample.objects[episode_index], *sample.movers[episode_index]),
            strict=True,
        )
        if sample.get_walls(episode_index).find_overlaps(body):
            return False
        solids = [get_door_geometry(world), *(make_footprint(entity, entity_pose) for entity, entity_pose in entities)]
        bodies = [team.robot.body for team in world.all_teams for _ in range(team.robot.count)]
        solids += [
            make_footprint(other, sample.robot[episode_index, index])
            for index, other in enumerate(bodies)
            if index != self.live.robot_index
        ]
        return shapely.box(0, 0, *world.size).contains(body) and not shapely.intersects(solids, body).any()

    def _step_episode(self) -> None:
        keys = pygame.key.get_pressed()
        forward = keys[pygame.K_UP] - keys[pygame.K_DOWN]
        turn = 0.6 * (keys[pygame.K_LEFT] - keys[pygame.K_RIGHT])
        match self.world.outputs:
            case ("left", "right", *_):
                commands = [forward - turn / 2, forward + turn / 2]
            case ("forward", "left", "turn", *_):
                commands = [forward, keys[pygame.K_a] - keys[pygame.K_d], turn]
            case _:
                commands = [forward, turn]
        commands += [float(self._is_gripping)] * (len(self.world.outputs) - len(commands))
        self.live.step(commands if self.is_manual else None)

    def update_state(self, seconds: float) -> None:
        if self.is_paused or self._dragged_pose is not None:
            return
        self._pending_seconds += seconds * (_PLAYBACK_SPEEDS[self.speed_index] if self.live.is_running else 1)
        while self.live.is_running and self._pending_seconds >= self.world.step_seconds:
            self._pending_seconds -= self.world.step_seconds
            self._step_episode()
        if not self.live.is_running and self._pending_seconds > _RESTART_DELAY_SECONDS and not self.replays:
            self.episode_index += 1
            self._start_episode()

    def draw_frame(self) -> None:
        interpolation = 1 if self.is_paused else min(self._pending_seconds / self.world.step_seconds, 1)
        self._scene_rect = self.live.draw_with_panels(
            self.canvas, self.content_rect, True, interpolation, self._dragged_pose
        )
        keys = {"Arrows": "drive"} if self.is_manual else {}
        if self.is_manual and isinstance(self.world, Arena):
            keys |= {"A D": "sideways"} if self.world.robot.command == "holonomic" else {}
            extra_outputs = self.world.outputs[len(self.world.drive_outputs) :]
            keys |= {"G": ", ".join(extra_outputs)} if extra_outputs else {}
        keys |= {"Space": "pause", "S": "step", "+ -": "speed", "N": "next", "B": "back", "R": "again"}
        if self.replays:
            keys["E"] = "the end"
        if self._arena is not None:
            keys["Drag"] = "move it"
        state = "paused" if self.is_paused else f"x{_PLAYBACK_SPEEDS[self.speed_index]:g}"
        episode_label = (
            f"{self.episode_index % len(self.replays[1]) + 1} of {len(self.replays[1])}"
            if self.replays
            else f"start {self.episode_index + 1}"
        )
        self.draw_footer(keys, self.status_message or f"{episode_label}   {state}")


def watch(
    model: ModelSource,
    world: WorldSource | None = None,
    *,
    episode: int | str | None = None,
    episodes: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    controller: nn.Module | None = None,
    sensors: Sensors | None = None,
) -> None:
    """Show a model, a module or a function in a window, and block until the window is closed.

    Args:
        model: The controller to show.
        world: The world in which `model` runs. The default is the model's world.
        episode: The index of the first episode to replay, or "worst" to replay from the worst. The replayed episodes
            are those that `assess` scores with the same `episodes`, `seconds` and `seed`.
        episodes: The number of assessed episodes. Requires `episode`.
        seconds: The episode duration in seconds.
        seed: The seed from which episodes are sampled.
        controller: The module into which a custom model's weights are loaded.
        sensors: The functions of the model's Python sensors, by name.

    Raises:
        InputError: If `episodes` is given without `episode`, or if no display is available.
    """
    target_world = None if world is None else load_world(world)
    loaded_model = open_model(model, controller, target_world, sensors)
    if episode is not None:
        assessment = assess(loaded_model, target_world, episodes=episodes, seconds=seconds, seed=seed)
        return Viewer(
            assessment.world, loaded_model, replays=(assessment, select_episode_indices(assessment, episode))
        ).run_event_loop()
    if episodes is not None:
        raise InputError(
            f"episodes={episodes!r} applies only to a replay; add --episode or --worst (in Python, episode=)"
        )
    target_world = load_world(
        target_world or loaded_model.world, None if seconds is None else {"episode.seconds": seconds}
    )
    Viewer(target_world, loaded_model, validate_integer("seed", 0 if seed is None else seed)).run_event_loop()

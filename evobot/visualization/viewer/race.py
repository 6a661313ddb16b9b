"""The window of `evobot play` for a runner world: the user and a model run the same course."""

import numpy as np
import pygame
from pygame import Rect

from evobot.config import limits
from evobot.controllers.model import Model, open_model
from evobot.errors import InputError
from evobot.io.serialization import BOT_MODULE
from evobot.seeds import EVALUATE
from evobot.sim.builders import sample_episodes
from evobot.sim.runner.data import DUCK, JUMP, RUN
from evobot.visualization.rendering.canvas import MUTED_COLOR, PANEL_COLOR, TEXT_COLOR, Color, blend_colors
from evobot.visualization.rendering.live import LiveEpisodeView
from evobot.visualization.rendering.runner import DINO_COLOR, RunnerPainter
from evobot.visualization.viewer.window import Window
from evobot.world import World
from evobot.world.runner import Runner

_OPPONENT_COLOR = (104, 132, 220)
_JUMP_KEYS = (pygame.K_UP, pygame.K_SPACE, pygame.K_w)
_DUCK_KEYS = (pygame.K_DOWN, pygame.K_s)


def find_default_opponent(world: World) -> str | None:
    """Return the first of `world.name` and `BOT_MODULE` that names a model compatible with `world`, or None."""
    for name in (world.name, BOT_MODULE):
        try:
            open_model(name).adapt_world(world)
        except InputError:
            continue
        return name
    return None


class Race(Window):
    """Shows one lane for the user, and one for `opponent` unless it is None."""

    def __init__(self, world: Runner, opponent: Model | None, seed: int = 0) -> None:
        self.world = world
        self.opponent = opponent
        self.seed = seed
        self.frames_per_second = round(world.timing.frames_per_second)
        self._opponent_world = opponent.adapt_world(world) if opponent else world
        super().__init__(world.name, (1100, 724 if opponent else 480))
        self.course_index = 0
        self.best_score = 0.0
        self._start_episode()

    def _start_episode(self) -> None:
        seed = (EVALUATE, self.course_index, self.seed)
        steps = self.world.count_steps(limits.SECONDS)
        players: list[tuple[World, Model | None]] = [(self.world, None)]
        if self.opponent:
            players.append((self._opponent_world, self.opponent))
        self.players = [
            LiveEpisodeView(world, sample_episodes(world, seed, 1), 0, steps, model) for world, model in players
        ]
        self.is_started = self.is_paused = self._is_jump_pending = False
        self._pending_seconds = 0.0

    def handle_event(self, event: pygame.Event) -> None:
        super().handle_event(event)
        if event.type != pygame.KEYDOWN:
            return
        if event.key in (pygame.K_r, pygame.K_n, pygame.K_RETURN):
            if event.key != pygame.K_r:
                self.course_index += 1
            self._start_episode()
        elif event.key == pygame.K_p:
            self.is_paused = self.is_started and not self.is_paused
        elif event.key in _JUMP_KEYS + _DUCK_KEYS:
            self._is_jump_pending = self.is_started and event.key in _JUMP_KEYS  # latch a press between two steps
            self.is_started = True

    def update_state(self, seconds: float) -> None:
        self._pending_seconds = self._pending_seconds + seconds if self.is_started and not self.is_paused else 0
        while self._pending_seconds > self.world.step_seconds / 2:
            self._pending_seconds -= self.world.step_seconds
            pressed_keys = pygame.key.get_pressed()
            is_jumping = self._is_jump_pending or any(pressed_keys[key] for key in _JUMP_KEYS)
            is_ducking = any(pressed_keys[key] for key in _DUCK_KEYS)
            self._is_jump_pending = False
            self.players[0].step(np.eye(3)[JUMP if is_jumping else DUCK if is_ducking else RUN])
            for opponent in self.players[1:]:
                opponent.step()
            self.best_score = max(self.best_score, self.players[0]["score"])

    def draw_frame(self) -> None:
        height = self.content_rect.height // len(self.players)
        opponent_name = "The bot" if self.opponent and self.opponent.module == BOT_MODULE else "The champion"
        for index, (player, name, color) in enumerate(
            zip(self.players, ("You", opponent_name), (DINO_COLOR, _OPPONENT_COLOR), strict=False)
        ):
            self._draw_lane(Rect(0, index * height, self.content_rect.width, height - 2), player, name, color)
        self.draw_footer(
            {"Up": "jump", "Down": "duck", "P": "pause", "R": "same course", "N": "new course", "Esc": "quit"},
            f"your best: {self.best_score:,.0f}",
        )
        user = self.players[0]
        center = (self.content_rect.centerx, height // 2 - 20)
        if not self.is_started:
            points = ", ".join(f"{action} {getattr(self.world.score, action):g}" for action in self.world.outputs)
            self.draw_banner("Ready?", f"Press Up to start. Points for a frame: {points}.", center)
        elif self.is_paused:
            self.draw_banner("Paused", "Press P to resume.", center)
        elif not user.is_running:
            has_won = any(not other.is_running and other["frames"] < user["frames"] for other in self.players[1:])
            self.draw_banner(
                "You win" if has_won else "Game over",
                f"Obstacles cleared: {user['cleared']:.0f}. Press R to try again, or N for a new course.",
                center,
            )

    def _draw_lane(self, rect: Rect, player: LiveEpisodeView, name: str, color: Color) -> None:
        canvas = self.canvas
        RunnerPainter(canvas, rect, self.world).draw_scene(
            player.poses, not player["alive"], color, player.readings if player.model else None
        )
        canvas.draw_text(name, (rect.left + 200, rect.top + 14), 18, blend_colors(TEXT_COLOR, color, 0.5), bold=True)
        canvas.draw_text(
            f"{player['score']:,.0f}", (rect.right - 18, rect.top + 10), 26, TEXT_COLOR, "topright", bold=True
        )
        canvas.draw_text(
            f"{player['cleared']:.0f} cleared", (rect.right - 18, rect.top + 44), 13, MUTED_COLOR, "topright"
        )
        for index, action in enumerate(self.world.outputs):
            is_selected = self.is_started and index == player.poses[0, 2]
            label_rect = Rect(rect.left + 370 + 72 * index, rect.top + 13, 66, 24)
            canvas.draw_box(label_rect, color if is_selected else blend_colors(PANEL_COLOR, color, 0.85), 12)
            canvas.draw_text(
                action,
                label_rect.center,
                12,
                PANEL_COLOR if is_selected else MUTED_COLOR,
                "center",
                bold=bool(is_selected),
            )

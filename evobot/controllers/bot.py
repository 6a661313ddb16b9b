"""The rule-based player of the dino article, as a module without parameters."""

import torch
from torch import Tensor, nn

from evobot.config.runner.sensors import GROUND_Y, GameSensor
from evobot.controllers.sanitizer import Sanitizer

_DINO_X = 80
_DINO_WIDTH = 87
_DUCKING_Y = 350


class DinoBot(nn.Module):
    """Ducks immediately for a bird above the cactuses, and jumps other obstacles within a threshold distance.

    The duck action persists until the next jump. The constants and the five inputs are those of the original game.
    """

    def __init__(self) -> None:
        super().__init__()
        self.sanitizer = Sanitizer(GameSensor(type="game").list_inputs(), has_discrete_actions=True)

    def forward(self, readings: Tensor) -> Tensor:
        """Return one-hot (batch, 3) commands for jump, duck and run from (batch, 5) `readings`."""
        dino_y, obstacle_x, obstacle_y, distance, speed = self.sanitizer.sanitize_readings(readings).unbind(-1)
        obstacle_top = GROUND_Y - obstacle_y
        # A low bird is as tall as a large cactus. Its width, which follows from the distance, distinguishes them.
        width = 2 * ((distance**2 - (obstacle_y - dino_y) ** 2).clamp(min=0).sqrt() + _DINO_X - obstacle_x)
        nominal_width = torch.where(obstacle_top < 90, 34.0, torch.where((width - 97).abs() < 1, 97.0, 48.0))
        is_overhead = obstacle_top > 120
        jump = ~is_overhead & (obstacle_x - _DINO_X <= 10.625 * speed + (_DINO_WIDTH - nominal_width) / 2)
        duck = ~jump & (is_overhead | (dino_y >= _DUCKING_Y))
        return torch.stack([jump, duck, ~jump & ~duck], dim=-1).float()

"""The `mirrored` controller as a torch module. `config/mirror_layout.py` defines its features."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from evobot.config.mirror_layout import HIDDEN_GAIN, OUTPUT_GAIN, SPEED_EPSILON, build_mirror_layout
from evobot.controllers.base import BuiltInController, create_linear_layers
from evobot.controllers.sanitizer import sanitize_state
from evobot.world.arena import Arena


class MirroredController(BuiltInController):
    """One network, applied to the features and to their mirror image. Speed is the sum, and steering the difference."""

    constants: Tensor
    slopes: Tensor
    denominators: Tensor
    mirror_indices: Tensor
    mirror_signs: Tensor
    mixing: Tensor

    def __init__(self, world: Arena) -> None:
        super().__init__(world)
        layout = build_mirror_layout(world)
        self.state_size = world.memory
        self.averaging_rate = layout.averaging_rate
        self.speed_range = layout.speed_range
        self.speed_index = layout.speed_index
        self.braking_scale = layout.braking_scale
        self.steering_limit = layout.steering_limit
        self.hidden, self.out, self.direct = create_linear_layers(world, "hidden", "out", "direct")
        arrays = {
            "constants": layout.numerators[0],
            "slopes": layout.numerators[1],
            "denominators": layout.denominators,
            "mirror_signs": layout.mirror_signs,
            "mixing": layout.mixing,
        }
        for name, array in arrays.items():
            self.register_buffer(name, torch.tensor(array.astype(np.float32)), persistent=False)
        self.register_buffer("mirror_indices", torch.tensor(layout.mirror_indices), persistent=False)

    def forward(self, readings: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return (batch, 2) commands and the next (batch, 2) state."""
        readings = self.sanitizer.sanitize_readings(readings)
        features = torch.cat(
            [(self.constants + self.slopes * readings) / (1 + self.denominators * readings), state], -1
        )
        original = self._compute_outputs(features)
        mirrored = self._compute_outputs(features.index_select(-1, self.mirror_indices) * self.mirror_signs)
        speed = torch.sigmoid(original[..., :1] + mirrored[..., :1])
        speed = (self.speed_range[0] + self.speed_range[1] * speed).clamp(-1, 1)
        steer = torch.tanh(0.5 * (original[..., 1:] - mirrored[..., 1:]))
        average = state[..., 1:] + self.averaging_rate * (steer - state[..., 1:])
        reading = readings[..., self.speed_index : self.speed_index + 1]
        speed = speed + (1 - self.braking_scale) * torch.relu(reading - speed)
        limit = self.steering_limit[0] * (reading * reading + SPEED_EPSILON).reciprocal() + self.steering_limit[1]
        commands = functional.linear(torch.cat([speed, steer * limit.clamp(max=1)], -1), self.mixing)
        return self.sanitizer.sanitize_commands(commands), sanitize_state(torch.cat([steer, average], -1))

    def _compute_outputs(self, features: Tensor) -> Tensor:
        return OUTPUT_GAIN * (self.out(torch.relu(HIDDEN_GAIN * self.hidden(features))) + self.direct(features))

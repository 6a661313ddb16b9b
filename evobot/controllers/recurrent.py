"""The CTRNN and the GRU as torch modules."""

import torch
from torch import Tensor, nn

from evobot.controllers.base import ScaledController, create_linear_layers
from evobot.controllers.sanitizer import sanitize_state
from evobot.world import World


class _RecurrentBase(ScaledController):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.state_size = world.memory
        self.input, self.hidden, self.out = create_linear_layers(world, "input", "hidden", "out")


class CTRNNController(_RecurrentBase):
    """A continuous-time recurrent network, integrated with one Euler step for each call.

    Its equation is tau dy/dt = -y + input(readings) + hidden(tanh(y)), where tau = step * (1 + exp(2 * time)).
    """

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.time = nn.Parameter(torch.zeros(self.state_size))

    def forward(self, readings: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return (batch, outputs) commands and the next (batch, state_size) state."""
        total_input = self.input(self.scale_readings(readings)) + self.hidden(state.tanh())
        state = state + torch.sigmoid(-2 * self.time) * (total_input - state)
        return self.sanitizer.sanitize_commands(self.out(state.tanh()).tanh()), sanitize_state(state)


class GRUController(_RecurrentBase):
    """A GRU with the equations and layout of `nn.GRUCell`, in elementary operations that every exporter supports."""

    def forward(self, readings: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return (batch, outputs) commands and the next (batch, state_size) state."""
        inputs = self.input(self.scale_readings(readings))
        hidden = self.hidden(state)
        size = self.state_size
        gates = torch.sigmoid(inputs[..., : 2 * size] + hidden[..., : 2 * size])
        candidate = torch.tanh(inputs[..., 2 * size :] + gates[..., :size] * hidden[..., 2 * size :])
        state = candidate + gates[..., size:] * (state - candidate)
        return self.sanitizer.sanitize_commands(self.out(state).tanh()), sanitize_state(state)

"""Sanitization of a controller's inputs and outputs, which the built-in modules and every export apply.

The simulator's sensors produce only values in `[low, high]`, and its drive clips commands. A real robot guarantees
neither, so sanitization is part of the torch graph, from which each export format is generated.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from evobot.config.inputs import Input
from evobot.sim.state_limit import STATE_LIMIT

_RUN_COMMANDS = [0.0, 0.0, 1.0]  # jump, duck and run


class Sanitizer(nn.Module):
    """Maps arbitrary readings, commands and state to values that occur in the simulator. Has no `state_dict` keys.

    Args:
        inputs: The controller's inputs, in order.
        has_discrete_actions: Whether the largest command selects an action, as in a runner.
    """

    low: Tensor
    high: Tensor
    blank: Tensor
    run_commands: Tensor

    def __init__(self, inputs: Sequence[Input], *, has_discrete_actions: bool) -> None:
        super().__init__()
        self.has_discrete_actions = has_discrete_actions
        for name in ("low", "high", "blank"):
            values = torch.tensor([getattr(entry, name) for entry in inputs], dtype=torch.float32)
            self.register_buffer(name, values, persistent=False)
        self.register_buffer("run_commands", torch.tensor(_RUN_COMMANDS), persistent=False)

    def sanitize_readings(self, readings: Tensor) -> Tensor:
        """Replace NaN with the input's `blank`, and clip every other value to the input's `[low, high]`."""
        return torch.where(readings.isnan(), self.blank, readings).clamp(self.low, self.high)

    def sanitize_commands(self, commands: Tensor) -> Tensor:
        """In an arena, replace NaN with 0 and clip to [-1, 1]. In a runner, replace a row with a NaN by "run"."""
        if self.has_discrete_actions:
            has_nan = commands.isnan().float().sum(-1, True) > 0
            return torch.where(has_nan, self.run_commands, commands)
        return torch.where(commands.isnan(), 0.0, commands).clamp(-1, 1)

    def format_readings_expression(self) -> str:
        """Return `sanitize_readings` as a Python expression of the tensor `readings`."""
        blank, low, high = (f"readings.new_tensor({values.tolist()})" for values in (self.blank, self.low, self.high))
        return f"readings.where(~readings.isnan(), {blank}).clamp({low}, {high})"

    def format_commands_expression(self, operand: str) -> str:
        """Return `sanitize_commands` as a Python expression of `operand`, which is a name or is in parentheses."""
        if self.has_discrete_actions:
            return f"{operand}.where(~output.isnan().any(-1, True), output.new_tensor({_RUN_COMMANDS}))"
        return f"{operand}.nan_to_num(0).clamp(-1, 1)"


def sanitize_state(state: Tensor) -> Tensor:
    """Reset to 0 each element of `state` that is NaN, or whose magnitude is not below `STATE_LIMIT`."""
    return torch.where(state.abs() < STATE_LIMIT, state, 0.0)


STATE_EXPRESSION = f"state.where(state.abs() < {STATE_LIMIT}, 0)"  # `sanitize_state`, for a manifest


class SanitizedController(nn.Module):
    """A wrapper that sanitizes the readings and commands of a user's stateless module."""

    def __init__(self, controller: nn.Module, sanitizer: Sanitizer) -> None:
        super().__init__()
        self.controller = controller
        self.sanitizer = sanitizer

    def forward(self, readings: Tensor) -> Tensor:
        """Return the sanitized commands for the sanitized `readings`."""
        return self.sanitizer.sanitize_commands(self.controller(self.sanitizer.sanitize_readings(readings)))


class SanitizedRecurrentController(nn.Module):
    """A wrapper that sanitizes the readings, commands and state of a user's recurrent module."""

    def __init__(self, controller: nn.Module, sanitizer: Sanitizer) -> None:
        super().__init__()
        self.controller = controller
        self.sanitizer = sanitizer

    def forward(self, readings: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the sanitized commands and next state for the sanitized `readings`."""
        commands, next_state = self.controller(self.sanitizer.sanitize_readings(readings), state)
        return self.sanitizer.sanitize_commands(commands), sanitize_state(next_state)


def get_user_path(path: str) -> str:
    """Return the dotted `path` of a layer or buffer without the `controller` prefix of the sanitizing wrappers."""
    return "" if path == "controller" else path.removeprefix("controller.")

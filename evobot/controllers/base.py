"""Base classes and layer construction for the built-in torch modules."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from evobot import jupyter
from evobot.controllers.sanitizer import Sanitizer
from evobot.world import World


class BuiltInController(nn.Module, jupyter.PngReprMixin):
    """Base class of the built-in controllers, which hold their world and a sanitizer."""

    fitness_function_name: str | None = None  # set if it was trained with a Python fitness function

    def __init__(self, world: World) -> None:
        super().__init__()
        self.world = world
        self.sanitizer = Sanitizer(world.inputs, has_discrete_actions=world.has_discrete_actions)


class ScaledController(BuiltInController):
    """A controller with constant input scaling, which is not part of the chromosome."""

    center: Tensor
    scale: Tensor

    def __init__(self, world: World) -> None:
        super().__init__(world)
        config: Any = world.controller
        for name, values in (("center", config.input_center), ("scale", config.input_scale)):
            self.register_buffer(name, torch.tensor(np.full(len(world.inputs), values, np.float32)), persistent=False)

    def scale_readings(self, readings: Tensor) -> Tensor:
        """Return the sanitized `readings`, minus `center`, divided by `scale`."""
        return (self.sanitizer.sanitize_readings(readings) - self.center) / self.scale


def create_linear_layers(world: World, *names: str) -> list[nn.Linear]:
    """Return the controller's layers listed in `names`, uninitialized so that torch's global RNG does not advance."""
    shapes = world.parameter_shapes
    return [
        nn.Linear(input_count, output_count, f"{name}.bias" in shapes, device="meta").to_empty(device="cpu")
        for name in names
        for output_count, input_count in [shapes[f"{name}.weight"]]
    ]

"""The built-in controllers as torch modules, and conversion between module parameters and chromosomes."""

import inspect
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from evobot.controllers.base import BuiltInController, ScaledController
from evobot.controllers.graph import GraphController, RecurrentGraphController
from evobot.controllers.mirrored import MirroredController
from evobot.controllers.rays import RaysController
from evobot.controllers.recurrent import CTRNNController, GRUController
from evobot.controllers.sanitizer import sanitize_state
from evobot.controllers.state import (
    copy_module,
    find_shape_differences,
    get_evolved_parameters,
    read_state,
    write_state,
)
from evobot.controllers.velocities import VelocitiesController
from evobot.errors import InputError, validate_finite_array, validate_integer
from evobot.resolve.loader import WorldSource, load_world
from evobot.world import World

_ACTIVATIONS = {"sigmoid": nn.Sigmoid, "tanh": nn.Tanh, "relu": nn.ReLU}
_PROBE_BATCH_SIZE = 64


class _DenseBase(ScaledController):
    """Base class of the feedforward and the recurrent dense controller."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        config = world.controller
        assert config.type == "dense"
        layers: list[nn.Module] = []
        for unit_count, input_count, *_ in config.list_layers(world):
            layers += [
                nn.Linear(input_count, unit_count, config.bias, device="meta"),
                _ACTIVATIONS[config.activation](),
            ]
        layers[-1:] = [] if config.output == "linear" else [_ACTIVATIONS[config.output]()]
        self.layers = nn.Sequential(*layers).to_empty(device="cpu")  # does not advance torch's global RNG
        self.output = config.output

    def _compute_commands(self, outputs: Tensor) -> Tensor:
        return self.sanitizer.sanitize_commands(1 - 2 * outputs if self.output == "sigmoid" else outputs)


class DenseController(_DenseBase):
    """A feedforward dense network."""

    def forward(self, readings: Tensor) -> Tensor:
        """Return (batch, outputs) commands for (batch, inputs) `readings`."""
        return self._compute_commands(self.layers(self.scale_readings(readings)))


class RecurrentController(_DenseBase):
    """A dense network whose first layer also reads its previous output.

    Without a hidden layer, the state is the previous commands. The initial state of an episode is zeros.
    """

    @property
    def state_size(self) -> int:
        """The number of elements in the recurrent state."""
        return self.world.memory

    def forward(self, readings: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return (batch, outputs) commands and the next (batch, state_size) state."""
        signals = torch.cat([self.scale_readings(readings), state], dim=-1)
        if len(self.layers) <= 2:  # no hidden layer
            commands = self._compute_commands(self.layers(signals))
            return commands, sanitize_state(commands)
        first_layer, activation, *remaining_layers = self.layers
        signals = state = activation(first_layer(signals))
        for layer in remaining_layers:
            signals = layer(signals)
        return self._compute_commands(signals), sanitize_state(state)


_MODULE_CLASSES: dict[str, Any] = {
    "dense": DenseController,
    "rays": RaysController,
    "velocities": VelocitiesController,
    "mirrored": MirroredController,
    "ctrnn": CTRNNController,
    "gru": GRUController,
    "neat": GraphController,
}
_RECURRENT_VARIANTS: dict[str, Any] = {"dense": RecurrentController, "neat": RecurrentGraphController}


def make_controller(world: WorldSource, seed: int = 0) -> BuiltInController:
    """Return the world's controller as a torch module, with standard normal weights sampled from `seed`."""
    world = load_world(world)
    controller_type = world.controller.type
    module_class = (_MODULE_CLASSES | _RECURRENT_VARIANTS if world.memory else _MODULE_CLASSES)[controller_type]
    module: BuiltInController = module_class(world)
    unflatten(module, np.random.default_rng(validate_integer("seed", seed)).standard_normal(world.gene_count))
    return module


def extract_built_in_genes(module: nn.Module) -> np.ndarray | None:
    """Return the chromosome that makes the compiled controller equivalent to `module`, or None if there is none.

    The outputs are compared, because a user can replace a layer of a built-in module, add a hook or change its scaling.
    """
    if type(module) not in (*_RECURRENT_VARIANTS.values(), *_MODULE_CLASSES.values()):
        return None
    reference = make_controller(module.world)  # type: ignore[arg-type]
    if repr(reference) != repr(module):
        return None
    weights = read_state(module, include_extras=False)
    if find_shape_differences(reference, weights):
        return None
    candidate = copy_module(module).cpu().float()
    generator = torch.Generator().manual_seed(0)
    zero_arguments = create_example_arguments(reference, len(reference.world.inputs), _PROBE_BATCH_SIZE)
    noise, *state = (torch.randn(argument.shape, generator=generator) for argument in zero_arguments)
    magnitudes = torch.logspace(-2, 1, _PROBE_BATCH_SIZE)[:, None]
    readings = getattr(reference, "center", 0) + getattr(reference, "scale", 1) * noise * magnitudes
    with torch.no_grad():
        expected = write_state(reference, weights)(readings, *state)
        actual = candidate(readings, *state)
        if state:
            expected = torch.hstack(expected)
            actual = torch.hstack(actual)
    return flatten(reference) if torch.equal(expected, actual) else None


def flatten(module: nn.Module) -> np.ndarray:
    """Return a copy of the module's parameters, in `parameters()` order, as one float32 chromosome.

    Parameters with `requires_grad=False` are excluded.
    """
    vectors = [
        parameter.detach().cpu().float().numpy().ravel() for parameter in get_evolved_parameters(module).values()
    ]
    return np.concatenate([np.empty(0, np.float32), *vectors])


def unflatten(module: nn.Module, chromosome: ArrayLike) -> nn.Module:
    """Copy `chromosome` into the evolved parameters of `module`, and return `module`."""
    parameters = get_evolved_parameters(module).values()
    sizes = [parameter.numel() for parameter in parameters]
    genes = validate_finite_array("chromosome", chromosome, sum(sizes), "the module's parameters", np.float32)
    if len(genes) != 1:
        raise InputError(f"chromosome: expected exactly 1 chromosome, not {len(genes)}")
    with torch.no_grad():
        for parameter, values in zip(parameters, torch.tensor(genes[0]).split(sizes), strict=True):
            parameter.copy_(values.view(parameter.shape))
    return module


def create_example_arguments(module: nn.Module, input_count: int, *batch_shape: int) -> tuple[Tensor, ...]:
    """Return zero readings and, for a recurrent module, the zero initial state, with leading axes `batch_shape`."""
    parameters = inspect.signature(module.forward).parameters.values()
    needs_state = (
        sum(
            parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            for parameter in parameters
        )
        > 1
    )
    state_size = getattr(module, "state_size", None)
    if state_size is None and (needs_state or any(parameter.name == "state" for parameter in parameters)):
        raise InputError(
            f"controller: {type(module).__name__} takes a state argument, so it must define a `state_size` attribute"
        )
    readings = torch.zeros(*batch_shape, input_count)
    return (readings,) if state_size is None else (readings, torch.zeros(*batch_shape, state_size))

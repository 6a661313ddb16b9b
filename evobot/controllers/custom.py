"""Batched evaluation of a user's torch module, with the whole population in each call."""

import math
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from evobot.controllers.modules import create_example_arguments, flatten, unflatten
from evobot.controllers.sanitizer import sanitize_state
from evobot.controllers.state import collect_attributes, copy_module, copy_to_numpy, get_evolved_parameters, is_array
from evobot.controllers.stepping import StepPolicy
from evobot.errors import InputError
from evobot.sim.simulation import Simulation
from evobot.world import World

Weights = dict[str, Tensor]
_SIMD_BLOCK_SIZE = 64  # elements
_PROBE_BATCH_SIZE = 7


class CustomController:
    """A copy of a user's module, in evaluation mode, validated against a world."""

    def __init__(self, module: nn.Module, world: World) -> None:
        self.module = copy_module(module).cpu().float()  # never called, so its attributes keep their initial values
        self.world = world
        self._working_module = copy_module(self.module)
        self.gene_count = len(flatten(self.module))
        self._validate_shapes()
        self._validate_no_hidden_state()
        names = {id(parameter): name for name, parameter in get_evolved_parameters(self.module).items()}
        self._parameter_names_by_path = {  # a tied parameter has one path for each layer that uses it
            f"{path}.{key}".lstrip("."): names[id(parameter)]
            for path, submodule in self.module.named_modules()
            for key, parameter in submodule.named_parameters(recurse=False, remove_duplicate=False)
            if id(parameter) in names
        }
        self._supports_vmap = True
        try:
            self._run_population(
                self._split_chromosomes(np.stack([flatten(self.module)] * 2)), self._create_zero_arguments(2, 2)
            )
        except RuntimeError:  # vmap does not support, for example, data-dependent branches or LSTMCell
            self._supports_vmap = False

    def __reduce__(self) -> tuple[Any, ...]:
        """Return the constructor arguments, since the working module may hold vmap tensors, which cannot be copied."""
        return CustomController, (self.module, self.world)

    @property
    def parameter_shapes(self) -> dict[str, list[int]]:
        """The shape of each evolved parameter, by name."""
        return {name: list(parameter.shape) for name, parameter in get_evolved_parameters(self.module).items()}

    def instantiate_module(self, chromosome: np.ndarray) -> nn.Module:
        """Return a new module whose evolved parameters are `chromosome`."""
        return unflatten(copy_module(self.module), chromosome)

    def create_policy(
        self, chromosomes: np.ndarray, episode_count: int, episode_index: int | None = None
    ) -> StepPolicy:
        """Return the policy for a simulation of `episode_count` episodes of each chromosome.

        If `episode_index` is given, the simulation has only that episode, which is still computed at its index in the
        full batch, because torch's rounding depends on the batch.
        """
        team_size = self.world.team_sizes[self.world.team_index]
        batch_size = episode_count * team_size
        padded_size = self._compute_padded_size(len(chromosomes), batch_size)
        weights = self._split_chromosomes(np.resize(chromosomes, (padded_size, self.gene_count)))
        readings, *state = self._create_zero_arguments(padded_size, batch_size)
        if episode_index is None:
            rows = slice(0, len(chromosomes) * batch_size)
        else:
            rows = slice(episode_index * team_size, (episode_index + 1) * team_size)
        inputs = readings.numpy().reshape(-1, readings.shape[-1])[rows]

        def compute_commands(simulation: Simulation) -> np.ndarray:
            inputs[...] = simulation.readings
            commands, *next_state = self._run_population(weights, (readings, *state))
            state[:] = map(sanitize_state, next_state)
            return commands.numpy().reshape(-1, commands.shape[-1])[rows]

        return compute_commands

    def _compute_padded_size(self, population_size: int, batch_size: int) -> int:
        """Return `population_size`, rounded up so that the episodes fill whole SIMD blocks.

        Torch rounds differently for a batch of one and for the remainder of a vectorized loop. Without padding, a
        chromosome's fitness would depend on the rest of the population.
        """
        multiple = max(2, _SIMD_BLOCK_SIZE // math.gcd(_SIMD_BLOCK_SIZE, batch_size)) if self._supports_vmap else 1
        return multiple * math.ceil(population_size / multiple)

    def _create_zero_arguments(self, *batch_shape: int) -> tuple[Tensor, ...]:
        return create_example_arguments(self.module, len(self.world.inputs), *batch_shape)

    def _split_chromosomes(self, chromosomes: np.ndarray) -> Weights:
        parameters = get_evolved_parameters(self.module)
        columns = torch.tensor(chromosomes).split([parameter.numel() for parameter in parameters.values()], dim=1)
        return {
            name: values.reshape(-1, *parameter.shape).contiguous()
            for (name, parameter), values in zip(parameters.items(), columns, strict=True)
        }

    def _run_population(self, weights: Weights, arguments: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        with torch.no_grad(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "There is a performance drop")
            return (torch.func.vmap(self._call_module) if self._supports_vmap else self._call_sequentially)(
                weights, *arguments
            )

    def _call_module(self, weights: Weights, *arguments: Tensor) -> tuple[Tensor, ...]:
        weights_by_path = {path: weights[name] for path, name in self._parameter_names_by_path.items()}
        result = torch.func.functional_call(self._working_module, weights_by_path, arguments, tie_weights=False)
        return tuple(result) if len(arguments) > 1 else (result,)

    def _call_sequentially(self, weights: Weights, *arguments: Tensor) -> tuple[Tensor, ...]:
        results = [
            self._call_module(
                {name: values[i] for name, values in weights.items()}, *(argument[i] for argument in arguments)
            )
            for i in range(len(arguments[0]))
        ]
        return tuple(torch.stack(tensors) for tensors in zip(*results, strict=True))

    def _validate_shapes(self) -> None:
        """Raise InputError if the module's input or output shapes do not match the world."""
        class_name = type(self.module).__name__
        arguments = self._create_zero_arguments(_PROBE_BATCH_SIZE)
        try:
            with torch.no_grad():
                result = copy_module(self.module)(*arguments)
        except (RuntimeError, IndexError, ValueError) as error:
            raise InputError(
                f"controller: {class_name} cannot accept this world's {len(self.world.inputs)} inputs: {error}"
            ) from error
        expected = [(_PROBE_BATCH_SIZE, len(self.world.outputs)), *(tuple(state.shape) for state in arguments[1:])]
        outputs = result if isinstance(result, tuple) else [result]
        actual = [tuple(getattr(output, "shape", ())) for output in outputs]
        if actual != expected:
            raise InputError(
                f"controller: for batch size {_PROBE_BATCH_SIZE}, {class_name} must return shape "
                f"{' and '.join(map(str, expected))} (outputs: {', '.join(self.world.outputs)}), "
                f"not {' and '.join(map(str, actual))}"
            )

    def _validate_no_hidden_state(self) -> None:
        """Raise InputError if an earlier call changes the module's output, or its attributes after a later call.

        One module instance runs every episode of the population, so such state would leak between episodes.
        """
        rng = np.random.default_rng(0)
        genes = rng.normal(0, 0.3, self.gene_count)
        fresh_module = self.instantiate_module(genes)
        used_module = self.instantiate_module(genes)
        shapes = [argument.shape for argument in self._create_zero_arguments(_PROBE_BATCH_SIZE)]
        earlier_arguments = [rng.random(shape, np.float32) for shape in shapes]
        later_arguments = [rng.random(shape, np.float32) for shape in shapes]

        _capture_call(used_module, earlier_arguments)
        expected = _capture_call(fresh_module, later_arguments)
        actual = _capture_call(used_module, later_arguments)
        if changed_names := sorted(name for name in expected | actual if expected.get(name) != actual.get(name)):
            location = f" in `self.{changed_names[-1]}`" if changed_names[-1] else ""
            raise InputError(
                f"controller: {type(self.module).__name__} retains state{location} between calls, which would leak "
                "between episodes. For a recurrent module, define a `state_size` attribute and a forward method that "
                "takes (readings, state) and returns (commands, state)"
            )


def _capture_call(module: nn.Module, arguments: list[np.ndarray]) -> dict[str, bytes]:
    """Call `module`, and return the bytes of each numeric attribute by name, and of its output under the key ""."""
    with torch.no_grad(), torch.random.fork_rng(devices=[]):  # the module may sample noise
        torch.manual_seed(0)
        result = module(*map(torch.tensor, arguments))
    values = collect_attributes(module) | {"": torch.hstack(result) if isinstance(result, tuple) else result}
    return {
        name: (copy_to_numpy(value) if is_array(value) else np.array(float(value))).tobytes()
        for name, value in values.items()
        if is_array(value) or isinstance(value, int | float)
    }

"""A model: a controller's weights, its training world and its score. Only `build_module` imports torch."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
lazy from torch import nn

from evobot.config.differences import format_differences
from evobot.errors import InputError, get_callable_name
from evobot.io import serialization
from evobot.io.overwrite_policy import validate_no_content_conflict
from evobot.io.paths import expand_user_path, replace_file
from evobot.io.serialization import BOT_MODULE, NET_MODULE
from evobot.resolve.loader import deserialize_world, serialize_world
from evobot.sim.sensor_binding import Sensors, add_sensors, bind_sensors
from evobot.world import World
lazy from evobot.controllers.bot import DinoBot
lazy from evobot.controllers.modules import extract_built_in_genes, make_controller
lazy from evobot.controllers.state import copy_module, read_state, write_state

type TorchModule = nn.Module  # for a field: `dataclass` evaluates annotations, which would import torch
_SUFFIX_ERRORS = {
    ".json": "is not a model. For a trained world, pass the run name without the .json suffix",
    **dict.fromkeys((".pt2", ".pt", ".onnx", ".h", ".js"), "is an export, not a model; pass its source run"),
    ".py": "is not a model. For an export, pass its source run; for a controller function, pass FILE.py:FUNCTION",
}


@dataclass(frozen=True)
class Model:
    """A controller's weights, with the world that it was trained in and its score.

    Attributes:
        world: The world in which the controller was trained.
        weights: Every array of the module, by name.
        seed: The training seed.
        score: The summary of the assessment on the test set, which is set when training ends.
    """

    world: World
    weights: serialization.Arrays = field(repr=False)
    module: str = NET_MODULE
    seed: int = 0
    score: dict[str, Any] = field(default_factory=dict)
    path: Path | None = None
    template: TorchModule | None = field(default=None, repr=False, compare=False)  # the user's module; not serialized
    function: Callable[..., Any] | None = field(default=None, repr=False)  # a hand-written controller, with no weights

    @classmethod
    def from_genes(cls, world: World, chromosome: np.ndarray, **fields: Any) -> Self:
        """Return a model of the world's built-in controller with the weights in `chromosome`."""
        genes = chromosome.astype(np.float32)
        shapes = world.parameter_shapes
        weights = {name: genes[gene_slice].reshape(shapes[name]) for name, gene_slice in world.gene_slices.items()}
        return cls(world, weights, **fields)

    @classmethod
    def from_module(cls, world: World, module: nn.Module, **fields: Any) -> Self:
        """Return a model that holds a copy of the user's `module`."""
        template = copy_module(module)
        return cls(world, read_state(template), f"custom {type(module).__name__}", template=template, **fields)

    @property
    def is_compiled(self) -> bool:
        """Whether the simulator's compiled controller runs the model, without torch."""
        return self.module == NET_MODULE

    @property
    def chromosome(self) -> np.ndarray:
        """The genes of a built-in controller."""
        return np.concatenate([self.weights[name].ravel() for name in self.world.parameter_shapes])

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Write the model to `path`.

        Raises:
            InputError: `path` exists with different content, and `force` is not set.
        """
        self._require_weights()
        path = expand_user_path(path)
        metadata = serialize_world(self.world) | {"module": self.module, "seed": self.seed, "score": self.score}
        content = serialization.serialize_file("model", self.weights, metadata)
        validate_no_content_conflict(path, content, force)
        replace_file(path, content)

    def build_module(self) -> nn.Module:
        """Return a new torch module with the model's weights, in evaluation mode."""
        self._require_weights()
        if self.template is None and self.module not in (NET_MODULE, BOT_MODULE):
            raise InputError(
                f"{self.path or 'the model'}: contains only the weights of a {self.module} module. In Python, pass "
                "an instance as controller=, as in evobot.load_model(path, controller=module)"
            )
        if self.template is not None:
            return copy_module(self.template)
        if self.module == BOT_MODULE:
            return DinoBot().eval()
        module = make_controller(self.world)
        module.fitness_function_name = self.score.get("function")
        return write_state(module, self.weights).eval()

    def _require_weights(self) -> None:
        if self.function:
            raise InputError(f"{self.module}: has no weights to save or export; it can only be evaluated and rendered")

    def with_controller(self, controller: nn.Module) -> Model:
        """Return this model with its weights loaded into a copy of `controller`."""
        module = write_state(copy_module(controller), self.weights)
        return _create_model(module, self.world, seed=self.seed, score=self.score, path=self.path)

    def get_team_model(self, name: str | None) -> Model:
        """Return the champion of team `name`, with the other teams' champions as its opponents."""
        team_scores = self.score.get("teams", {})
        team_view = self.world.get_team_view(name)
        if name == self.world.team_name:
            default_score = {key: self.score[key] for key in self.score.keys() - {"teams"}}
            return replace(self, score=team_scores.get(name, default_score))
        if not self.is_compiled or team_view.stored_genes is None:
            raise InputError(f"{self.path or 'the model'}: contains no champion for team {name!r}")
        genes = np.array(team_view.stored_genes)
        team_view = team_view.replace_team(self.world.team_name, genes=tuple(self.chromosome.tolist()))
        team_view = team_view.replace_team(name, genes=None)
        return Model.from_genes(team_view, genes, seed=self.seed, score=team_scores.get(name, {}), path=self.path)

    def adapt_world(self, world: World) -> World:
        """Return `world` with this model's controller, and with its sensors if `world` specifies none.

        With teams, the model controls the team with its training team's name, and supplies the opponents for which
        `world` has no genes.

        Raises:
            InputError: The kind, inputs or outputs of `world` differ from the model's. The message lists differences.
        """
        if world is self.world:
            return world
        if world.kind != self.world.kind:
            raise InputError(
                f"kind: the model has kind {self.world.kind!r}, but world {world.name!r} has kind {world.kind!r}"
            )
        if world.step_seconds != self.world.step_seconds:
            warnings.warn(
                f"the model was trained with a control step of {self.world.step_seconds:g} s, and {world.name!r} has "
                f"{world.step_seconds:g} s (episode.step_seconds), so it may behave differently",
                stacklevel=3,
            )
        controlled_team = self.world.team_name if self.world.team_name in world.team_names else world.team_name
        for team_view in world.team_views:
            name = team_view.team_name
            if name != controlled_team and name in self.world.team_names and team_view.stored_genes is None:
                opponent = self.get_team_model(name)
                genes = tuple(opponent.chromosome.tolist())
                world = opponent.adapt_team_view(world.get_team_view(name)).replace_team(name, genes=genes)
        return self.adapt_team_view(
            world.get_team_view(controlled_team) if world.team_name != controlled_team else world
        )

    def adapt_team_view(self, world: World) -> World:
        """Return `world` with this model's controller and sensors for its subject team, whatever its name."""
        world = world.inherit_sensors(self.world)
        if self.world.python_sensors and not world.python_sensors:
            world = world.with_python_sensors(self.world.python_sensors)
        world = world.with_sensor_functions({**self.world.sensor_functions, **world.sensor_functions})
        if differences := world.find_interface_differences(self.world.interface):
            raise InputError(
                f"the model was trained with different sensors or commands than world {world.name!r}: "
                f"{format_differences(differences)}"
            )
        return _copy_controller_config(world, self.world)


type ModelSource = Model | nn.Module | Callable[..., Any] | str | os.PathLike[str]


def open_model(
    source: ModelSource, controller: nn.Module | None = None, world: World | None = None, sensors: Sensors | None = None
) -> Model:
    """Return a model from a file, a module or a function. Reading a file executes no code and needs no torch.

    Args:
        source: A model name, a path, a model, a module or a function.
        controller: A module that matches a custom model's weights. It is not modified.
        world: The world of a function, or of a module without a `world` attribute. Built-in modules define it.
        sensors: The functions of the model's Python sensors. A model that runs in `world` gains them as inputs.
    """
    if isinstance(source, str | os.PathLike):
        model = _read_model(source)
    elif isinstance(source, Model):
        model = source
    elif not callable(source) or isinstance(source, type):
        raise InputError(f"model: expected a name, a path, a run's `model`, a module or a function, not {source!r:.60}")
    elif not hasattr(source, "parameters"):
        name = f"function {get_callable_name(source)}"
        if world is None:
            raise InputError(f"the {name} has no associated world; pass world= or --world")
        model = Model(world, {}, name, function=source)
    elif isinstance(module_world := getattr(source, "world", None), World) or world:
        function_name = getattr(source, "fitness_function_name", None)
        model_world = module_world if isinstance(module_world, World) else cast("World", world)
        score = {"function": function_name} if function_name else {}
        model = _create_model(cast("nn.Module", source), model_world, score=score)
    else:
        raise InputError(f"a {type(source).__name__} has no associated world; pass world=, or use its run's `model`")
    if sensors is not None:
        model = _attach_sensors(model, world, sensors)
    return model if controller is None else model.with_controller(controller)


def _attach_sensors(model: Model, world: World | None, sensors: Sensors) -> Model:
    """Return `model` with the functions of `sensors`. Raise InputError if `world` holds another for the same name."""
    accepts_new_inputs = model.world is world and not model.is_compiled
    model_world = (add_sensors if accepts_new_inputs else bind_sensors)(model.world, sensors)
    for name, function in world.sensor_functions.items() if world else ():
        if name in sensors and function != model_world.sensor_functions[name]:
            raise InputError(f"sensors[{name!r}]: the world already has another function for this sensor; pass one")
    return replace(model, world=model_world)


def _create_model(module: nn.Module, world: World, **fields: Any) -> Model:
    genes = extract_built_in_genes(module)
    if genes is None:
        return Model.from_module(world, module, **fields)
    return Model.from_genes(_copy_controller_config(world, module.world), genes, **fields)  # type: ignore[arg-type]


def _read_model(source: str | os.PathLike[str]) -> Model:
    path, team_name = serialization.find_model(source)
    try:
        weights, metadata = serialization.read_file(path, "model")
    except InputError:
        if path.suffix.lower() not in _SUFFIX_ERRORS:
            raise
        raise InputError(f"{path}: {_SUFFIX_ERRORS[path.suffix.lower()]}") from None
    with serialization.convert_content_errors(path):
        model = Model(
            deserialize_world(metadata), weights, metadata["module"], metadata["seed"], metadata["score"], path
        )
    if (
        model.module == NET_MODULE
        and {name: array.shape for name, array in weights.items()} != model.world.parameter_shapes
    ):
        raise InputError(f"{path}: is damaged: its weight shapes do not match its world's controller")
    return model if team_name is None else model.get_team_model(team_name)


def load_model(source: ModelSource, controller: nn.Module | None = None) -> nn.Module:
    """Return the torch module of a model file, a run directory or a bundled model.

    If `controller` is given, the weights are loaded into that module. A custom model requires `controller`.
    """
    model = open_model(source)
    if controller is None:
        return model.build_module()
    return write_state(controller, model.weights).eval()


def _copy_controller_config(world: World, source: World) -> World:
    if world.controller == source.controller:
        return world
    return world.replace_team(world.team_name, controller=source.controller)

"""Starts a run from a model, a module or chromosomes."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
lazy from torch import nn

from evobot.config.differences import find_differences, format_differences
from evobot.controllers.model import Model, open_model
from evobot.errors import InputError
from evobot.evaluation.evaluator import Evaluator
from evobot.resolve.loader import WorldSource, load_spec, load_world
from evobot.world import World
lazy from evobot.controllers.modules import flatten
lazy from evobot.controllers.state import find_shape_differences, read_state, write_state

type WarmStart = Model | nn.Module | np.ndarray


def open_warm_start(source: Any) -> WarmStart | None:
    """Return `source`, the `start_from` argument of `evolve`, with a model name or path resolved to a model."""
    return open_model(source) if isinstance(source, str | os.PathLike) else source


def get_controller_overrides(model: Model, world: WorldSource, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the overrides that select the controller of `model`, if `world` does not specify one."""
    if not model.is_compiled or load_spec(world, changes).data.keys() & {"controller", "teams"}:
        return {}
    controller = model.world.controller
    return {} if controller == load_world(world, changes).controller else {"controller": controller.to_dict()}


def load_module_state(module: nn.Module, start: WarmStart | None) -> nn.Module:
    """Write the buffers and the parameters of `start` into `module`, and return `module`."""
    if isinstance(start, Model):
        return write_state(module, start.weights)
    if isinstance(start, nn.Module) and not find_shape_differences(module, state := read_state(start)):
        return write_state(module, state)
    return module


def select_team_start(start: WarmStart | None, view: World, is_subject: bool) -> WarmStart | None:
    """Return the warm start of one team: a model's team of the same name, or else `start` for the subject team only."""
    if isinstance(start, Model) and view.team_name in start.world.team_names:
        return start.get_team_model(view.team_name)
    return start if is_subject else None


def get_start_genes(start: WarmStart, evaluator: Evaluator) -> np.ndarray:
    """Return the (n, genes) chromosomes of a warm start.

    Raises:
        InputError: `start` does not match the evaluator's controller, or is a model trained with different sensors.
    """
    genes: Any = start
    if isinstance(start, Model):
        start.adapt_world(evaluator.world)  # which validates the sensors
        genes = evaluator.custom.module if evaluator.custom else _get_model_genes(start, evaluator.world)
    return evaluator.validate_chromosomes(flatten(genes) if hasattr(genes, "parameters") else genes, "start_from")


def _get_model_genes(model: Model, world: World) -> np.ndarray:
    if not model.is_compiled:
        raise InputError(
            f"start_from: the model is a custom {model.module} module, not the world's controller; pass controller="
        )
    if differences := find_differences(model.world.controller.to_dict(), world.controller.to_dict(), ("controller",)):
        raise InputError(
            f"start_from: the model's controller differs from the world's: {format_differences(differences)}"
        )
    return model.chromosome

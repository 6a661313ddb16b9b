"""Removes the unused nodes of a `neat` model, so that an export is only as large as the evolved net."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from evobot.controllers.model import Model


def find_used_nodes(weights: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the ascending indices of the nodes from which a chain of links leads to a command."""
    has_link = (np.tril(weights["hidden.weight"], -1) != 0) | (weights.get("recurrent.weight", np.zeros(1)) != 0)
    is_used = weights["out.weight"].any(axis=0)
    for _ in is_used:
        is_used = is_used | has_link[is_used].any(axis=0)
    return np.flatnonzero(is_used)


def compact_graph_model(model: Model) -> Model:
    """Return `model` without unused nodes if it is a `neat` net, and otherwise unchanged."""
    world = model.world
    if not (model.is_compiled and world.controller.type == "neat"):
        return model
    nodes = np.union1d(find_used_nodes(model.weights), [0])
    weights = dict(model.weights)
    for name, array in weights.items():
        rows = array if name.startswith("out.") else array[nodes]
        weights[name] = np.ascontiguousarray(rows if name.startswith("input.") or rows.ndim == 1 else rows[:, nodes])
    world = world.replace_team(world.team_name, controller=world.controller.with_values(nodes=len(nodes)))
    return dataclasses.replace(model, world=world, weights=weights)

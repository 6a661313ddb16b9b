"""Gives the searches in a sweep the same step budget, initialization and sensors.

Each algorithm has its own defaults, and a world's stopping rules suit its own algorithm. Without equalization a sweep
would compare those, and not the searches. A key that the user sets or varies is never changed.
"""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from evobot.algorithms.base import AlgorithmContext
from evobot.config import limits
from evobot.config.overrides import get_value
from evobot.errors import InputError
from evobot.issues import KeyPath, format_key_path
from evobot.resolve.loader import WorldSource, load_world
from evobot.training.sweeps.settings import SEARCH_KEYS, Setting
from evobot.world import World


def equalize_settings(source: WorldSource, settings: Sequence[Setting], changes: Mapping[str, Any]) -> list[Setting]:
    """Return the `settings` of the world `source`, resolved again with the overrides that make them comparable."""
    base_world = settings[0].world
    with contextlib.suppress(InputError):  # the world may be valid only with the varied settings
        base_world = load_world(source, changes)
    is_heuristic = base_world.evolution.initialization == "heuristic" and all(map(has_heuristic_weights, settings))
    equalized = []
    for setting in settings:
        overrides = {"evolution.initialization": "heuristic" if is_heuristic else "random"}
        overrides |= _get_budget_overrides(setting, base_world)
        overrides |= _get_sensor_overrides(setting, settings)
        overrides = setting.overrides | {key: value for key, value in overrides.items() if not _is_set(key, setting)}
        equalized.append(replace(setting, world=load_world(source, overrides), overrides=overrides))
    return equalized


def has_heuristic_weights(setting: Setting) -> bool:
    """Return whether `setting` starts from hand-set weights if its `evolution.initialization` is `heuristic`."""
    if setting.custom_code.keys() & {"controller", "search"}:
        return False
    world = setting.world.replace(evolution=replace(setting.world.evolution, initialization="heuristic"))
    return AlgorithmContext(world, 0, world.gene_count).create_heuristic_genes() is not None


def _is_set(key: str, setting: Setting) -> bool:
    """Return whether the user has set or varied `key`, a part of it, or a section that states it."""
    for user_key, value in setting.overrides.items():
        user_key = user_key.lower()
        if f"{user_key}.".startswith(f"{key}."):
            return True
        if key.startswith(f"{user_key}.") and get_value(value, tuple(key[len(user_key) + 1 :].split("."))) is not None:
            return True
    return False


def _get_budget_overrides(setting: Setting, base_world: World) -> dict[str, Any]:
    """Return the overrides with which only the step budget or `evolution.target` ends a run."""
    explicit = setting.world.evolution.explicit
    if _is_set("evolution.max_steps", setting):
        max_steps = explicit.max_steps
    elif _is_set("evolution.generations", setting):
        max_steps = None  # the user has chosen a budget in generations
    elif _is_set("evolution.budget", setting):
        max_steps = explicit.budget
    else:
        max_steps = explicit.max_steps or base_world.evolution.step_budget
    if max_steps is None:
        return {}
    overrides = {"evolution.max_steps": max_steps, "evolution.generations": limits.GENERATIONS}
    # These are keys of `es`, so adding one to a world that lacks it could select that algorithm.
    if explicit.budget:
        overrides["evolution.budget"] = max_steps
    if explicit.stop_early:
        overrides["evolution.stop_early"] = False
    return overrides


def _get_sensor_overrides(setting: Setting, settings: Sequence[Setting]) -> dict[str, Any]:
    """Return the overrides that give NEAT the sensors of the controller that it replaces."""
    if setting.world.evolution.algorithm != "neat":
        return {}
    peer_worlds = (
        peer.world
        for peer in settings
        if peer.world.evolution.algorithm != "neat"
        and all(peer.columns[key] == value for key, value in setting.columns.items() if key not in SEARCH_KEYS)
    )
    if (peer_world := next(peer_worlds, None)) is None:
        return {}
    data = setting.world.to_dict()
    peer_data = peer_world.to_dict()
    paths: list[KeyPath] = [("robot", "sensors")]
    paths += [("teams", index, "robot", "sensors") for index in range(len(data.get("teams", ())))]
    return {
        format_key_path(path): get_value(peer_data, path)
        for path in paths
        if get_value(data, path) != get_value(peer_data, path)
    }

"""Expands what a sweep varies into settings: one for each combination of a world and values."""

import contextlib
import itertools
import json
import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evobot.errors import InputError
from evobot.evaluation.statistics import Row
from evobot.names import qualify_name
from evobot.resolve.loader import WorldSource, load_world
from evobot.sim.sensor_binding import add_sensors
from evobot.training.sweeps.custom_code import Arguments
from evobot.world import World

ALGORITHM_KEY = "evolution.algorithm"
SEARCH_KEYS = (ALGORITHM_KEY, "search")
_KEYS_THAT_ARE_COLUMNS = ("fitness", "team")

# A sequence holds the values of a world's key path. A mapping holds custom code by label, with None for the default.
type Choices = Mapping[str, Sequence[Any] | Mapping[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Setting:
    """One combination of a world and the varied values, which is trained once for each seed.

    Attributes:
        world: The resolved world.
        overrides: The overrides from which `world` was resolved.
        custom_code: The functions, factories and modules, by the name of their parameter in `evolve`.
        columns: The world's name and the varied values, as text or numbers. A key that does not apply has "".
    """

    world: World
    overrides: dict[str, Any]
    custom_code: Arguments
    columns: Row

    @property
    def label(self) -> str:
        return format_label(self.columns)


def format_label(row: Row) -> str:
    """Return the label of the setting in a table's `row`, whose columns before `seed` are the world and its values."""
    _, *varied = itertools.takewhile(lambda cell: cell[0] != "seed", row.items())
    return ", ".join(f"{key.rsplit('.', 1)[-1]} {value}" for key, value in varied if value != "") or row["world"]


def compares_searches(choices: Choices) -> bool:
    """Return whether `choices` has more than one algorithm or custom search."""
    return len(_list_searches(choices)) > 1


def count_combinations(choices: Choices) -> int:
    """Return the number of settings for each world."""
    other_counts = (len(values) for key, values in choices.items() if key not in SEARCH_KEYS)
    return len(_list_searches(choices)) * math.prod(other_counts)


def create_settings(source: WorldSource, choices: Choices, changes: Mapping[str, Any]) -> list[Setting]:
    """Return the settings of one world. Raise InputError if one is invalid, or if a key is both set and varied."""
    world_keys = [key for key, values in choices.items() if not isinstance(values, Mapping)]
    if conflicting_keys := sorted(changes.keys() & world_keys):
        raise InputError(f"{conflicting_keys[0]}: is both set and varied; remove it from --set or from --vary")
    settings = []
    for combination in _list_combinations(choices):
        varied = {key: value for key, value in combination.items() if key in world_keys}
        world = load_world(source, {**changes, **varied})
        with contextlib.suppress(InputError):  # the world may be valid only with the varied settings
            _warn_if_method_changes(load_world(source, changes), world, varied)
        columns: Row = {"world": world.name}
        for key in choices:
            value = combination.get(key, "")
            column = qualify_name(key, _KEYS_THAT_ARE_COLUMNS, "setting")
            columns[column] = value if isinstance(value, str | float | int) else json.dumps(value)
        custom_code = {
            key: values[combination[key]]
            for key, values in choices.items()
            if isinstance(values, Mapping) and values.get(combination.get(key, "")) is not None
        }
        settings.append(Setting(world=world, overrides={**changes, **varied}, custom_code=custom_code, columns=columns))
    return settings


def add_python_sensors(setting: Setting, source: WorldSource) -> Setting:
    """Return `setting` with its varied sensors, and any that `source` holds, in its world and its custom code.

    A single sensor that is not in a dict is named by its label.
    """
    sensors = setting.custom_code.get("sensors", {})
    if not isinstance(sensors, Mapping):
        sensors = {setting.columns["sensors"]: sensors}
    sensors = {**(source.sensor_functions if isinstance(source, World) else {}), **sensors}
    if not sensors:
        return setting
    custom_code = setting.custom_code | {"sensors": sensors}
    return replace(setting, world=add_sensors(setting.world, sensors), custom_code=custom_code)


def _list_searches(choices: Choices) -> list[Row]:
    """Return the values of `SEARCH_KEYS`. A custom search replaces the algorithm, so the two are not crossed."""
    searches = choices.get("search")
    if ALGORITHM_KEY not in choices:
        return [{}] if searches is None else [{"search": label} for label in searches]
    algorithms = [{ALGORITHM_KEY: name} for name in choices[ALGORITHM_KEY]]
    if not isinstance(searches, Mapping):
        return [algorithm | ({} if searches is None else {"search": searches}) for algorithm in algorithms]
    return algorithms + [{"search": label} for label, factory in searches.items() if factory is not None]


def _list_combinations(choices: Choices) -> list[Row]:
    """Return each combination's world values and custom labels by key. The first key varies slowest."""
    axes = {}
    for key, values in choices.items():
        if key in SEARCH_KEYS:
            axes["search"] = _list_searches(choices)
        else:
            axes[key] = [{key: value} for value in values]
    return [
        {key: value for part in parts for key, value in part.items()} for parts in itertools.product(*axes.values())
    ]


def _warn_if_method_changes(base_world: World, world: World, varied: Mapping[str, Any]) -> None:
    """Warn if `varied` implicitly selects another controller or algorithm, as dense-network and GA settings do."""
    old, new = ((variant.controller.type, variant.evolution.algorithm) for variant in (base_world, world))
    if old != new and not varied.keys() & {"controller", "controller.type", "evolution", ALGORITHM_KEY}:
        warnings.warn(
            f"{world.name}: varying {', '.join(varied)} implicitly selects controller {new[0]} and algorithm "
            f"{new[1]}, instead of {old[0]} and {old[1]}",
            stacklevel=2,
        )

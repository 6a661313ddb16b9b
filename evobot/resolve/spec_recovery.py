"""Finds a spec that resolves to a given world, so that overrides change that world and nothing else.

A world's own spec may be insufficient: a model's defaults may be those of an earlier release, a model supplies its
controller to a world, and a model file from before format 3 holds no spec at all.
"""

import copy
from collections.abc import Iterator
from dataclasses import replace

from evobot.config.base import JsonObject
from evobot.config.differences import find_differences
from evobot.config.overrides import get_value, set_value
from evobot.config.robot import Robot
from evobot.config.spec import WorldSpec
from evobot.issues import KeyPath, WorldError
from evobot.resolve.resolver import resolve_world
from evobot.world import World

_MAX_RESOLUTIONS = 64  # for one spec; each states one more value
_ROBOT_KEYS_FROM_MODEL = [
    key for key, field in Robot.model_fields.items() if field.json_schema_extra and key != "sensors"
] + ["wheel_limit"]


def recover_spec(world: World) -> WorldSpec:
    """Return a spec that resolves to `world`, and that omits as many defaults as possible."""
    expected = world.to_dict()
    if world.spec and (spec := _override_differences(world.spec, expected)):
        return spec
    spec = WorldSpec(expected)
    for paths in _list_default_sections(expected):
        spec = _override_differences(replace(spec, data=_remove_keys(spec.data, paths)), expected) or spec
    return spec


def _override_differences(spec: WorldSpec, expected: JsonObject) -> WorldSpec | None:
    """Return `spec` with the values of `expected` wherever it resolves to others, or None if that does not converge.

    Values are explicit one at a time, in the resolver's order, since one difference often causes the later ones.
    """
    for _ in range(_MAX_RESOLUTIONS):
        try:
            differences = find_differences(resolve_world(spec).to_dict(), expected)
        except WorldError:
            return None
        if not differences:
            return spec
        path = min((difference.path for difference in differences), key=_get_resolution_rank)
        data = copy.deepcopy(spec.data)
        path = _shorten_to_settable_path(data, expected, path)
        set_value(data, path, get_value(expected, path))
        spec = replace(spec, data=data)
    return None


def _get_resolution_rank(path: KeyPath) -> tuple[int, bool]:
    keys = path[2:] if path[0] == "teams" else path
    section = "sensors" if keys[:2] == ("robot", "sensors") else keys[0] if keys else ""
    ranks = {"robot": 1, "controller": 2, "sensors": 3, "episode": 4, "fitness": 4, "evolution": 5}
    is_selector = keys[-1:] in (("algorithm",), ("type",), ("seconds",), ("formula",))
    return ranks.get(str(section), 0), not is_selector


def _shorten_to_settable_path(data: JsonObject, expected: JsonObject, path: KeyPath) -> KeyPath:
    """Return `path`, or the path of the enclosing value that must be set as a whole."""
    for depth, key in enumerate(path):
        explicit = get_value(data, path[:depth])
        is_other_list = isinstance(key, int) and len(explicit or ()) != len(get_value(expected, path[:depth]))
        if is_other_list or (depth and explicit is not None and not isinstance(explicit, dict | list)):
            return path[:depth]
    if get_value(expected, path) is None and path[-2:-1] == ("controller",):  # a key of another type of controller
        return path[:-1]
    return path


def _list_default_sections(data: JsonObject) -> Iterator[list[KeyPath]]:
    """Yield groups of key paths that may all be defaults."""
    yield [("evolution",)]
    yield [("episode",)]
    prefixes: list[KeyPath] = [("teams", index) for index in range(len(data.get("teams", ())))] or [()]
    for prefix in prefixes:
        yield [(*prefix, "fitness")]
        yield [(*prefix, "controller")]
        yield [(*prefix, "robot", "sensors")]
        yield [(*prefix, "robot", key) for key in _ROBOT_KEYS_FROM_MODEL]


def _remove_keys(data: JsonObject, paths: list[KeyPath]) -> JsonObject:
    data = copy.deepcopy(data)
    for *parent_path, key in paths:
        (get_value(data, tuple(parent_path)) or {}).pop(key, None)
    return data

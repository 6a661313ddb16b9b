"""Resolves the world of a resumed run, whose defaults may be those of an earlier release."""

from dataclasses import replace
from typing import Any

from evobot.config.base import JsonObject
from evobot.config.migrations import migrate_world_data
from evobot.config.spec import WorldSpec
from evobot.errors import InputError
from evobot.resolve.loader import build_world
from evobot.world import World

# A setting that follows from a key of `evolution` is resolved again when that key changes.
_DEPENDENCIES = {
    ("evolution", "islands"): "population",
    ("episode", "growth"): "generations",
    ("evolution", "stop_early"): "generations",
}


def build_resumed_world(spec: WorldSpec, previous: World) -> World:
    """Return the world of `spec`, with the learning settings of `previous` wherever `spec` omits them.

    The learning settings are the episode, the fitness, the controller, the evolution and the sensors.

    Raises:
        InputError: `spec` is invalid.
    """
    try:
        world = build_world(replace(spec, data=_inherit_settings(spec.data, previous.to_dict())))
    except InputError, AttributeError, KeyError, TypeError, ValueError:
        return build_world(spec)  # which shows the invalid value, or the difference from `previous`
    return world.replace(spec=replace(world.spec or spec, data=spec.data))


def _inherit_settings(explicit: JsonObject, old: JsonObject) -> JsonObject:
    if "format" not in explicit:  # the file may be from the release that began the run
        upgraded = migrate_world_data(explicit | {"format": 2})
        explicit = upgraded if _has_same_robots(upgraded, old) else explicit
    old["evolution"].pop("target", None)  # leaving it out is how a run is continued past it
    for (section, key), source in _DEPENDENCIES.items():
        if explicit.get("evolution", {}).get(source, old["evolution"][source]) != old["evolution"][source]:
            old[section].pop(key, None)
    data = explicit | {
        section: _merge_recursively(old[section], explicit.get(section, {})) for section in ("episode", "evolution")
    }
    if "teams" not in old:
        return _inherit_team_settings(data, old)
    pairs = zip(explicit["teams"], old["teams"], strict=True)
    return data | {"teams": [team if "model" in team else _inherit_team_settings(team, old) for team, old in pairs]}


def _inherit_team_settings(explicit: JsonObject, old: JsonObject) -> JsonObject:
    """Return the data of a team, or of a world with no teams, with the old fitness, controller and sensors."""
    data = explicit | {
        section: _merge_recursively(old[section], explicit.get(section, {})) for section in ("fitness", "controller")
    }
    if "robot" in old:
        robot = explicit.get("robot", {})
        data["robot"] = robot | {"sensors": _inherit_sensors(robot.get("sensors"), old["robot"]["sensors"])}
    return data


def _inherit_sensors(explicit: list[JsonObject] | None, old: list[JsonObject]) -> list[JsonObject]:
    """Return the sensors, in which one that gives no directions keeps its old count."""
    if explicit is None:
        return old
    if len(explicit) != len(old):
        return explicit
    return [
        {"count": old_sensor["count"]} | sensor
        if "count" in old_sensor and sensor["type"] == old_sensor["type"] and "angles" not in sensor
        else sensor
        for sensor, old_sensor in zip(explicit, old, strict=True)
    ]


def _merge_recursively(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merge_recursively(old.get(key), value) for key, value in new.items()}


def _has_same_robots(explicit: JsonObject, old: JsonObject) -> bool:
    pairs = zip(explicit.get("teams") or [explicit], old.get("teams") or [old], strict=False)
    return all(_is_subset(team.get("robot", {}), old_team.get("robot", {})) for team, old_team in pairs)


def _is_subset(subset: object, superset: object) -> bool:
    """Return whether every value in `subset` is at the same key path in `superset`."""
    if isinstance(subset, dict) and isinstance(superset, dict):
        return all(_is_subset(value, superset.get(key)) for key, value in subset.items())
    if isinstance(subset, list) and isinstance(superset, list) and len(subset) == len(superset):
        return all(map(_is_subset, subset, superset, strict=True))
    return subset == superset

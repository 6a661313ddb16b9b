"""Compares worlds by the settings that can affect an episode or its score.

Descriptions and the world's own name never can. A colour can if any robot has a camera. An entity's name can if a
formula uses one of its measures, or if an `of` selects it.
"""

from evobot.config.differences import ConfigDifference, find_differences
from evobot.issues import KeyPath
from evobot.world import World
from evobot.world.names import KINDS

_ENTITY_KEYS = frozenset(KINDS.values()) - {"teams"}  # a team's name also identifies its champion, so it always counts


def get_behavior_data(world: World, *, all_names: bool = False) -> dict[str, object]:
    """Return `world.to_dict()` without the keys that affect no episode and no score.

    Args:
        world: A resolved world.
        all_names: Keep every entity's name. A Python fitness function can read the measures of any name.
    """
    return _remove_cosmetic_keys(world, None if all_names else world.referenced_names)


def _remove_cosmetic_keys(world: World, used_names: set[str] | None) -> dict[str, object]:
    """Return the world's data, with only the entity names in `used_names`, or with all of them for None."""

    def is_cosmetic(path: KeyPath, value: object) -> bool:
        match path:
            case ("variables", _):  # the key is the user's name for a variable
                return False
            case ("name",) | ("format",) | (*_, "description"):
                return True
            case (*_, "robot", "sensor_range"):  # only a default, whose effect is each sensor's `range`
                return True
            case (*_, "color"):
                return not world.has_color_sensors
            case (section, *_, "name") if section in _ENTITY_KEYS:
                return used_names is not None and value not in used_names
        return False

    def filter_keys(data: dict[str, object], path: KeyPath) -> dict[str, object]:
        return {
            key: filter_value(value, (*path, key))
            for key, value in data.items()
            if not is_cosmetic((*path, key), value)
        }

    def filter_value(value: object, path: KeyPath) -> object:
        if isinstance(value, list):
            return [filter_value(item, (*path, index)) for index, item in enumerate(value)]
        return filter_keys(value, path) if isinstance(value, dict) else value

    return filter_keys(world.to_dict(), ())


def find_world_differences(old: World, new: World, *, all_names: bool = False) -> list[ConfigDifference]:
    """Return the differences that can affect an episode or its score. `all_names` is as in `get_behavior_data`."""
    used_names = None if all_names else old.referenced_names | new.referenced_names
    differences = find_differences(_remove_cosmetic_keys(old, used_names), _remove_cosmetic_keys(new, used_names))
    if set(old.variable_names) == set(new.variable_names):
        # Variables are updated in the order of their keys.
        differences += find_differences(", ".join(old.variable_names), ", ".join(new.variable_names), ("variables",))
    return differences

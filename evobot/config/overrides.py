"""Sets values in a world's data by key path."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

from evobot.config.base import JsonObject
from evobot.issues import IssueCode, KeyPath, WorldError, format_key_path, parse_key_path


def apply_overrides(
    data: JsonObject, overrides: Mapping[str, object], resolve: Callable[[JsonObject], JsonObject]
) -> JsonObject:
    """Return a copy of `data` with `overrides` set.

    An override of an item of a default list, such as `robot.sensors.0.noise`, first writes that list out. Those
    overrides are applied last, so that the list is the default for all the others.

    Args:
        data: The unresolved JSON data of a world file.
        overrides: Values by key path, such as `{"walls.0.radius": 5}`.
        resolve: A function that returns world data with every default resolved.

    Raises:
        WorldError: A key path does not exist in the world.
    """
    data = copy.deepcopy(data)
    deferred = []
    for key, value in overrides.items():
        path = parse_key_path(key.lower())
        if _find_missing_list(data, path) is None:
            _set_override(data, key, path, value)
        else:
            deferred.append((key, path, value))
    for key, path, value in deferred:
        if (list_path := _find_missing_list(data, path)) and (default := get_value(resolve(data), list_path)):
            _set_override(data, key, list_path, default)
        _set_override(data, key, path, value)
    return data


def get_value(data: Any, path: KeyPath) -> Any:
    """Return the value at `path` in nested dicts and lists, or None if there is none."""
    try:
        for key in path:
            data = data[key]
    except LookupError, TypeError:
        return None
    return data


def set_value(data: Any, path: KeyPath, value: object) -> None:
    """Set the value at `path` in place, creating any missing intermediate dicts.

    Raises:
        ValueError: `path` leads through a value that is not a dict or a list with that index.
    """
    for depth, key in enumerate(path):
        parent = format_key_path(path[:depth])
        if isinstance(key, str) and not isinstance(data, dict):
            raise ValueError(f"{parent!r} is not an object, so it has no key {key!r}")
        if isinstance(key, int) and not isinstance(data, list):
            raise ValueError(f"{parent!r} is not a list in this world, so it has no index {key}")
        if isinstance(key, int) and not -len(data) <= key < len(data):
            raise ValueError(f"index {key} is out of range for {parent!r} (length {len(data)})")
        if depth == len(path) - 1:
            data[key] = copy.deepcopy(value)
        elif isinstance(key, str) and data.get(key, True) is True:  # `true` stands for an object of defaults
            data[key] = {}
            data = data[key]
        else:
            data = data[key]


def _set_override(data: JsonObject, key: str, path: KeyPath, value: object) -> None:
    try:
        set_value(data, path, value)
    except ValueError as error:
        raise WorldError.from_issue((), IssueCode.UNKNOWN_KEY, f"invalid override {key!r}: {error}") from None


def _find_missing_list(data: JsonObject, path: KeyPath) -> KeyPath | None:
    """Return the path of the first list on `path` in which `data` lacks the item, or None."""
    indices = (depth for depth, key in enumerate(path) if isinstance(key, int))
    return next((path[:depth] for depth in indices if get_value(data, path[: depth + 1]) is None), None)

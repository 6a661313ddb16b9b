"""Structured differences between two pieces of JSON-like data, such as worlds or parameter shapes."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from evobot.errors import format_errors
from evobot.issues import KeyPath, format_key_path


@dataclass(frozen=True)
class ConfigDifference:
    """One value that differs.

    Attributes:
        path: The dict keys and list indices that lead to the value.
        old: The value in the old data, or None if the key is absent.
        new: The value in the new data, or None if the key is absent.
    """

    path: KeyPath
    old: object
    new: object

    def is_within(self, *prefixes: KeyPath) -> bool:
        """Return whether `path` equals or lies below one of `prefixes`. Keys are compared whole."""
        return any(self.path[: len(prefix)] == prefix for prefix in prefixes)

    def __str__(self) -> str:
        key = format_key_path(self.path)
        if self.old is None:
            return f"{key}: added, with the value {json.dumps(self.new):.80}"
        if self.new is None:
            return f"{key}: removed; its value was {json.dumps(self.old):.80}"
        return f"{key}: changed from {json.dumps(self.old):.80} to {json.dumps(self.new):.80}"


def find_differences(old: object, new: object, path: KeyPath = ()) -> list[ConfigDifference]:
    """Return the innermost values that differ between `old` and `new`.

    Every key counts, and the order of keys does not. Lists of unequal length are one difference.

    Args:
        old: Nested dicts, lists and scalars.
        new: The data to compare with `old`.
        path: The prefix of every returned path.
    """
    children: list[tuple[str | int, object, object]]
    if old == new:
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        children = [(key, old.get(key), new.get(key)) for key in old | new]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        children = list(zip(range(len(old)), old, new, strict=True))
    else:
        return [ConfigDifference(path, old, new)]
    return [
        difference
        for key, old_child, new_child in children
        for difference in find_differences(old_child, new_child, (*path, key))
    ]


def format_differences(differences: Iterable[ConfigDifference]) -> str:
    """Return `differences` as the text of an error message, one on each line."""
    return format_errors(map(str, differences), "differences")

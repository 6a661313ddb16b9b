"""`InputError`, helpers that format its messages, and argument validation."""

import difflib
import importlib.util
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np

_MAX_LISTED_ERRORS = 20


class InputError(ValueError):
    """A file, setting or argument is invalid. The message gives the location, the value and the fix."""


def suggest_choice(word: str, known: Iterable[str]) -> str:
    """Return a hint for the unknown `word`: its closest match in `known`, or else a list of all of `known`."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(word, choices, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"


def format_errors(lines: Iterable[str], plural_noun: str = "errors") -> str:
    """Return a single line unchanged, or several as a truncated list under a heading such as "3 errors"."""
    lines = list(lines)
    if len(lines) == 1:
        return lines[0]
    listed_lines = lines[:_MAX_LISTED_ERRORS]
    if len(lines) > _MAX_LISTED_ERRORS:
        listed_lines.append(f"and {len(lines) - _MAX_LISTED_ERRORS} more")
    return "\n  ".join([f"{len(lines)} {plural_noun}", *listed_lines])


def validate_integer(name: str, value: object, low: int = 0, high: int = 2**63 - 1) -> int:
    """Return `value` as an int, or raise InputError that names `name` unless it is an integer in [`low`, `high`]."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not low <= int(value) <= high:
        raise InputError(f"{name}: should be an integer from {low} to {high:,}, not {value!r}")
    return int(value)


def validate_finite_array(name: str, value: Any, width: int, row: str, dtype: type) -> np.ndarray:
    """Return `value` as a contiguous (n, `width`) array of `dtype`. A single row is accepted.

    Raises:
        InputError: `value` has another shape or is not finite. The message has `name`, and `row` to describe a row.
    """
    try:
        array: np.ndarray = (
            np.array(value, copy=None, order="C", ndmin=2)
            if getattr(value, "dtype", 0) == dtype
            else _convert_to_array(value, dtype)
        )
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name}: should be rows of {width} numbers ({row}): {error}") from None
    if array.ndim != 2 or array.shape[1] != width:
        raise InputError(f"{name}: each row should have {width} numbers ({row}), but the shape is {np.shape(value)}")
    if np.count_nonzero(np.isfinite(array)) < array.size:
        index, column = np.argwhere(~np.isfinite(array))[0]
        raise InputError(f"{name}[{index}][{column}]: should be finite, not {array[index, column]}")
    return array


def _convert_to_array(value: Any, dtype: type) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(np.atleast_2d(value), dtype)


def validate_suffix(path: Path, known: Collection[str]) -> str:
    """Return the suffix of `path` in lower case, or raise InputError if it is not in `known`."""
    if path.suffix.lower() not in known:
        raise InputError(f"{path}: cannot infer the format from {path.suffix or 'no suffix'}; use {', '.join(known)}")
    return path.suffix.lower()


def require_extra(extra: str, module: str) -> None:
    """Raise InputError, with the command that installs `extra`, if the optional dependency `module` is missing."""
    if importlib.util.find_spec(module) is None:
        raise InputError(
            f'the optional dependency {module} is not installed; in evobot\'s directory, run: pip install ".[{extra}]"'
        )


def get_callable_name(function: Callable[..., Any]) -> str:
    """Return the `__name__` of `function` for messages, or its class name if it has none."""
    return getattr(function, "__name__", type(function).__name__)

"""Validates JSON data with pydantic, and converts its errors into issues that name the key, the value and the fix."""

import difflib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from evobot.errors import suggest_choice
from evobot.issues import IssueCode, KeyPath, ValidationIssue, WorldError

_ISSUE_CODES = {
    "extra_forbidden": IssueCode.UNKNOWN_KEY,
    "missing": IssueCode.MISSING_KEY,
    "union_tag_not_found": IssueCode.MISSING_KEY,
    "too_long": IssueCode.LIMIT_EXCEEDED,
}


def parse_config[Config: BaseModel](
    config_class: type[Config], data: object, path: KeyPath = (), key_hints: Mapping[str, str] | None = None
) -> Config:
    """Validate JSON data as `config_class`.

    Args:
        config_class: The class to create.
        data: The JSON data.
        path: The key path of `data` in the world file.
        key_hints: The fix for each top-level key that belongs elsewhere.

    Raises:
        WorldError: `data` is invalid. It has an issue for each invalid value.
    """
    valid_keys: dict[int, list[str]] = {}  # by the id of each object in `data`
    try:
        return config_class.model_validate(data, context=valid_keys)
    except ValidationError as error:
        issues = _convert_errors(error.errors(), data, valid_keys, key_hints or {})
        raise WorldError(issue.with_prefix(*path) for issue in issues) from None


def _convert_errors(
    errors: list[ErrorDetails], data: object, valid_keys: Mapping[int, list[str]], key_hints: Mapping[str, str]
) -> Iterator[ValidationIssue]:
    for details in errors:
        location = details["loc"]
        if details["type"] == "too_short" and any(e["loc"][: len(location)] == location != e["loc"] for e in errors):
            continue  # a list is "too short" once its invalid items are dropped
        path, parent = _resolve_error_location(data, location)
        code = _ISSUE_CODES.get(details["type"], IssueCode.INVALID_VALUE)
        message = _format_error_message(details, valid_keys.get(id(parent), []))
        if code is IssueCode.UNKNOWN_KEY and len(path) == 1 and path[0] in key_hints:
            message = f"unknown key here; {key_hints[str(path[0])]}"
        yield ValidationIssue(tuple(path), code, message)


def _resolve_error_location(data: Any, location: tuple[str | int, ...]) -> tuple[list[str | int], Any]:
    """Return the key path of a pydantic error `location` without its union tags, and the parent of its last key."""
    path: list[str | int] = []
    parent = None
    is_tag_skipped = False
    for key in location:
        is_type_tag = isinstance(data, dict) and data.get("type") == key and not is_tag_skipped
        if key in ("a list", "a list of lists", "a string", "a number", "an object", "[key]") or is_type_tag:
            is_tag_skipped |= is_type_tag
            continue
        path.append(key)
        parent = data
        is_tag_skipped = False
        try:
            data = data[key]
        except KeyError, IndexError, TypeError:
            data = None
    return path, parent


def _format_error_message(details: ErrorDetails, valid_keys: list[str]) -> str:
    """Return the message for one pydantic error. `valid_keys` are the suggestions for an unknown key."""
    value = details["input"]
    context = details.get("ctx", {})
    value_text = json.dumps(value, ensure_ascii=False, default=str)
    value_text = value_text if len(value_text) <= 60 else value_text[:57] + "..."
    match details["type"]:
        case "extra_forbidden":
            return f"unknown key; {suggest_choice(str(details['loc'][-1]), valid_keys)}"
        case "missing" if isinstance(value, list):
            return f"is missing: {value_text} is too short"
        case "missing":
            return "is missing"
        case "value_error":
            return str(context["error"])
        case "union_tag_not_found" if isinstance(value, dict):
            typos = [key for key in value if difflib.get_close_matches(key, ["type"])]
            return f"unknown key {typos[0]!r}; did you mean 'type'?" if typos else "needs a 'type'"
        case "union_tag_invalid":
            hint = suggest_choice(context["tag"], _extract_quoted_strings(context["expected_tags"]))
            return f"unknown type {context['tag']!r}; {hint}"
        case "literal_error":
            return f"cannot be {value_text}; {suggest_choice(str(value), _extract_quoted_strings(context['expected']))}"
        case "too_short":
            return f"list length must be at least {context['min_length']}, but the value is {value_text}"
        case "too_long" if isinstance(value, dict):
            return f"has {len(value):,} entries; the limit is {context['max_length']:,}"
        case "too_long":
            return f"list length must be at most {context['max_length']:,}, not {context['actual_length']}"
        case "tuple_type":
            return f"should be a list, not {value_text}"
        case "dict_type" | "model_type" | "model_attributes_type" | "union_tag_not_found":
            return f"should be a JSON object, not {value_text}"
        case "int_type":
            return f"should be an integer, not {value_text}"
    return f"{details['msg'].removeprefix('Input ').replace('a valid ', 'a ')}, not {value_text}"


def _extract_quoted_strings(text: str) -> list[str]:
    return re.findall("'([^']*)'", text)

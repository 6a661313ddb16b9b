"""JSON parsing and formatting for world files."""

import json
from pathlib import Path
from typing import Any

from evobot.config import limits
from evobot.errors import InputError
from evobot.issues import format_key_path

_FREE_TEXT_KEYS = {"name", "description", "formula", "$schema"}
_MAX_LINE_LENGTH = 110


class _KeyValuePairs(list[tuple[str, Any]]):
    """A JSON object as an ordered list of pairs, which preserves duplicate keys."""


def read_size_limited(path: Path) -> bytes:
    """Return the content of `path`, or raise InputError if it exceeds `limits.FILE_BYTES`."""
    with path.open("rb") as file:
        content = file.read(limits.FILE_BYTES + 1)
    if len(content) > limits.FILE_BYTES:
        raise InputError(f"the file is larger than the limit of {limits.FILE_BYTES:,} bytes")
    return content


def read_json(path: Path) -> Any:
    """Read the world file `path`, and return its data as `parse_json` does."""
    return parse_json(read_size_limited(path))


def parse_json(content: bytes | str) -> Any:
    """Parse `content`, and convert its keys and keywords to lower case.

    Raises:
        InputError: `content` is invalid. The message has the line number or the key path.
    """
    try:
        return _fold_case(json.loads(content, object_pairs_hook=_KeyValuePairs), ())
    except json.JSONDecodeError as error:
        raise InputError(_format_decode_error(error)) from None
    except UnicodeDecodeError as error:
        raise InputError(f"the file is not UTF-8 text (byte {error.start}); save it as UTF-8 JSON") from None
    except RecursionError:
        raise InputError(f"the file is nested more than {limits.NESTING} levels deep") from None
    except ValueError as error:
        raise InputError(str(error)) from None


def format_json(data: Any, ascii_only: bool = False) -> str:
    """Return `data` as indented JSON, with short values inline, `type` keys first and integral floats as integers."""
    return _format_value(_normalize_for_output(data), 0, 0, ascii_only)


def _format_value(data: Any, indent: int, prefix_length: int, ascii_only: bool) -> str:
    """Return `data` as JSON that starts at column `indent + prefix_length`, on one line if it fits and is nested."""
    inline_text = json.dumps(data, ensure_ascii=ascii_only)
    if (
        not data
        or not isinstance(data, dict | list)
        or (indent and indent + prefix_length + len(inline_text) <= _MAX_LINE_LENGTH)
    ):
        return inline_text
    child_indent = indent + 2
    if isinstance(data, dict):
        rows = [
            f"{json.dumps(key)}: {_format_value(value, child_indent, len(key) + 5, ascii_only)}"
            for key, value in data.items()
        ]
    else:
        rows = [_format_value(value, child_indent, 1, ascii_only) for value in data]
        if not any(isinstance(value, dict) for value in data):
            items_per_row = max(1, (_MAX_LINE_LENGTH - child_indent) // (max(map(len, rows)) + 2))
            rows = [", ".join(rows[i : i + items_per_row]) for i in range(0, len(rows), items_per_row)]
    return (
        inline_text[0] + ",".join(f"\n{' ' * child_indent}{row}" for row in rows) + f"\n{' ' * indent}{inline_text[-1]}"
    )


def _normalize_for_output(data: Any) -> Any:
    """Return `data` with `type` keys first, tuples as lists and integral floats as integers."""
    if isinstance(data, dict):
        return {key: _normalize_for_output(data[key]) for key in sorted(data, key=lambda key: key != "type")}
    if isinstance(data, list | tuple):
        return [_normalize_for_output(value) for value in data]
    return int(data) if isinstance(data, float) and data.is_integer() and abs(data) < 1e15 else data


def _fold_case(value: Any, path: tuple[str | int, ...]) -> Any:
    """Return `value` with dicts for objects and lower-case keys and keywords. Validate its depth and its keys."""
    if len(path) > limits.NESTING:
        raise InputError(f"{format_key_path(path)}: is nested more than {limits.NESTING} levels deep")
    if isinstance(value, _KeyValuePairs):
        result = {}
        for raw_key, item in value:
            if (key := _validate_unicode(raw_key, path).strip().lower()) in result:
                raise InputError(f"{format_key_path((*path, key))}: duplicate key; remove one occurrence")
            result[key] = _fold_case(item, (*path, key))
        return result
    if isinstance(value, list):
        return [_fold_case(item, (*path, i)) for i, item in enumerate(value)]
    if isinstance(value, str):
        return _validate_unicode(value if _is_free_text(path) else value.strip().lower(), path)
    return value


def _is_free_text(path: tuple[str | int, ...]) -> bool:
    """Return whether the string at `path` keeps its case. A team's `model` is a file path, and a robot's a keyword."""
    return bool(path) and (path[-1] in _FREE_TEXT_KEYS or path[::2] == ("teams", "model"))


def _validate_unicode(text: str, path: tuple[str | int, ...]) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"{format_key_path(path)}: {text!a} contains an unpaired Unicode surrogate") from None
    return text


def _format_decode_error(error: json.JSONDecodeError) -> str:
    """Return a message with the line, the column and the probable cause of `error`."""
    remaining_text = error.doc[error.pos :]
    if not error.doc.strip():
        return 'the file is empty; the smallest world is {"size": [200, 150]}'
    if remaining_text.startswith(("//", "/*", "#")):
        cause = 'JSON has no comments; move the text to a "description" key'
    elif remaining_text.startswith("```"):
        cause = "this is a Markdown code fence; delete the lines with ```"
    elif remaining_text.startswith(",") and remaining_text[1:].lstrip().startswith(("]", "}")):
        cause = "JSON allows no comma after the last item; delete it"
    elif remaining_text.startswith(("'", "\u201c", "\u201d", "\u2018")):
        cause = 'JSON needs straight double quotes (")'
    elif not remaining_text.strip():
        cause = "the file ends before its brackets are closed"
    else:
        cause = f"{error.msg.lower()}, found {remaining_text.splitlines()[0][:20]!r}"
    lines = (error.doc[: error.pos] + "^").splitlines()
    return f"line {len(lines)}, column {len(lines[-1])}: {cause}"

"""Creates and saves world files."""

import contextlib
from pathlib import Path
from typing import Any

from evobot.config.base import FORMAT
from evobot.config.json_text import format_json
from evobot.errors import InputError
from evobot.io.overwrite_policy import validate_replaceable
from evobot.io.paths import PACKAGE_DIRECTORY, expand_user_path, replace_file
from evobot.resolve.loader import find_world, load_world, read_world_data

SCHEMA_FILE = "evobot.schema.json"


def create_starter_world() -> dict[str, Any]:
    """Return the data of the minimal world that `evobot new` writes."""
    return {
        "description": "Reach the goal from anywhere. Run `evobot check` on this file to see every setting.",
        "size": [200, 150],
        "walls": [{"type": "box", "center": [100, 75], "size": [20, 50]}],
        "goal": {"center": [170, 75], "radius": 12},
    }


def save_world(path: Path, data: dict[str, Any], link_schema: bool) -> None:
    """Write `data` to `path` atomically, as formatted JSON.

    With `link_schema`, the schema is copied beside the file, so that the link works on any machine. The file gets no
    checksum trailer, because the user is expected to edit it.
    """
    if link_schema:
        header = {"$schema": f"./{SCHEMA_FILE}"}
    else:
        header = {"$schema": data["$schema"]} if "$schema" in data else {}
    replace_file(path, f"{format_json(header | {'format': FORMAT} | data | header)}\n".encode())
    if link_schema:
        schema_path = path.with_name(SCHEMA_FILE)
        with contextlib.suppress(InputError):  # an unrelated file of that name is not overwritten
            validate_replaceable(schema_path, False, _is_schema)
            replace_file(schema_path, (PACKAGE_DIRECTORY / "config/schema.json").read_bytes())


def _is_schema(path: Path) -> bool:
    return b'"title": "evobot world"' in path.read_bytes()


def create_world_file(name: str, source: str | None, force: bool) -> Path:
    """Write the starter world, or a copy of the world `source`, to the file `name`, and return its path."""
    path = expand_user_path(name if name.lower().endswith(".json") else f"{name}.json")
    validate_replaceable(path, force)
    data = read_world_data(find_world(source)) if source else create_starter_world()
    data.pop("name", None)  # the name then defaults to the file's, so its run directory differs from the source's
    load_world(data)
    save_world(path, data, link_schema=True)
    return path

"""Loads a world from a name, a path, a dict or another world."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from evobot.config.base import JsonObject
from evobot.config.json_text import parse_json, read_json
from evobot.config.migrations import migrate_world_data
from evobot.config.overrides import apply_overrides
from evobot.config.spec import WorldSpec
from evobot.errors import InputError, suggest_choice
from evobot.io.paths import expand_user_path, list_bundled_files
from evobot.issues import WorldError
from evobot.resolve.resolver import resolve_world
from evobot.resolve.spec_recovery import recover_spec
from evobot.resolve.stored_teams import load_stored_teams
from evobot.validation.geometry import find_geometry_errors
from evobot.world import Arena, World

type WorldSource = World | Mapping[str, Any] | str | os.PathLike[str]


def load_world(source: WorldSource, changes: Mapping[str, Any] | None = None) -> World:
    """Return a validated, immutable world with every default resolved.

    Args:
        source: A bundled name, a path, a dict or a world.
        changes: Values to set by key path, as in `{"evolution.population": 50, "walls.0.radius": 5}`. They apply to
            the unresolved spec, so derived defaults change too, for every type of `source`.

    Raises:
        InputError: The file cannot be read, or the world is invalid.
    """
    if isinstance(source, World) and not changes:
        return source
    spec = load_spec(source, changes)
    with _prefix_errors_with_path(_find_file(source)):
        world = build_world(spec)
    return world.with_sensor_functions(source.sensor_functions) if isinstance(source, World) else world


def load_spec(source: WorldSource, changes: Mapping[str, Any] | None = None) -> WorldSpec:
    """Return the spec of `source`, with `changes` applied and no defaults. The arguments are as in `load_world`."""
    if not isinstance(source, World | Mapping | str | os.PathLike):
        raise InputError(f"world: should be a bundled name, a path or a dict, not {type(source).__name__}")
    with _prefix_errors_with_path(_find_file(source)):
        spec = _read_spec(source)
        if changes:
            data = apply_overrides(
                spec.data, changes, lambda data: parse_world(replace(spec, data=_normalize_data(data))).to_dict()
            )
            spec = replace(spec, data=_normalize_data(data))
        return spec


def parse_world(spec: WorldSpec) -> World:
    """Return the world of `spec` without validating its geometry, which an editor shows whether or not it is valid."""
    return resolve_world(load_stored_teams(replace(spec, data=migrate_world_data(spec.data))))


def build_world(spec: WorldSpec) -> World:
    """Return the validated world of `spec`, or raise `WorldError`."""
    world = parse_world(spec)
    if isinstance(world, Arena) and (issues := find_geometry_errors(world)):
        raise WorldError(issues)
    return world


def serialize_world(world: World) -> JsonObject:
    """Return the keys under which a model or a checkpoint stores its world: the resolved values and the spec."""
    return {"world": world.to_dict()} | ({"spec": world.spec.to_dict()} if world.spec else {})


def deserialize_world(metadata: JsonObject) -> World:
    """Return the world that `serialize_world` stored in any release, with its resolved values as stored."""
    world = load_world(dict(metadata["world"]))
    if "spec" not in metadata:
        return world.replace(spec=None)
    return world.replace(
        spec=WorldSpec(migrate_world_data(metadata["spec"]["data"]), Path(), metadata["spec"]["stored_teams"])
    )


def find_world(name: str | os.PathLike[str]) -> Path:
    """Return the world file for `name`, which is a path or a bundled name."""
    path, worlds = expand_user_path(name), list_bundled_files("worlds", ".json")
    if path.exists() and not path.is_dir():
        return path
    if str(name) in worlds:
        return worlds[str(name)]
    nearby = [str(file) for file in path.parent.glob("*.json")]
    raise InputError(
        f"there is no file or bundled world {str(name)!r}; {suggest_choice(str(name), [*worlds, *nearby])}"
    )


def read_world_data(path: Path) -> JsonObject:
    """Return the unresolved data of the world file `path`, with only its syntax validated."""
    with _prefix_errors_with_path(path):
        return _require_object(read_json(path))


def _read_spec(source: WorldSource) -> WorldSpec:
    if isinstance(source, World):
        return recover_spec(source)
    if isinstance(source, Mapping):
        return WorldSpec(migrate_world_data(_normalize_data(source)))
    path = find_world(source)
    data = migrate_world_data(_require_object(read_json(path)))
    data.setdefault("name", path.stem.encode(errors="replace").decode()[:200] or "world")
    return WorldSpec(data, path.parent)


def _find_file(source: WorldSource) -> Path | None:
    return find_world(source) if isinstance(source, str | os.PathLike) else None


@contextlib.contextmanager
def _prefix_errors_with_path(path: Path | None) -> Iterator[None]:
    """Prefix the message of any InputError with `path`, unless `path` is None."""
    if path is None:
        yield
        return
    try:
        yield
    except WorldError as error:
        raise WorldError(error.issues, str(path)) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _require_object(data: object) -> JsonObject:
    if not isinstance(data, dict):
        raise InputError('a world must be a JSON object, such as {"size": [200, 150]}')
    return data


def _normalize_data(data: Mapping[str, Any]) -> JsonObject:
    """Return `data` after a JSON round trip: NumPy arrays and scalars become lists and numbers."""

    def convert_value(value: Any) -> Any:
        return dict(value) if isinstance(value, Mapping) else value.tolist()

    try:
        return parse_json(json.dumps(data, default=convert_value))
    except (TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"a world may contain only numbers, strings, lists and dicts: {error}") from None

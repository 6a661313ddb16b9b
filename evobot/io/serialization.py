"""Finds, reads and writes models, checkpoints and archives: arrays and JSON in a safetensors file, never any code."""

import contextlib
import json
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from evobot.errors import InputError, suggest_choice
from evobot.io.paths import RUNS_DIRECTORY, expand_user_path, find_run_directory, list_bundled_files, replace_file

FORMATS = {"model": 3, "checkpoint": 3, "archive": 3}
Arrays = dict[str, np.ndarray]
CHAMPION_FILE_NAME = "champion.safetensors"
# The values of a model's `module`. Any other value is the class name of a user-defined module.
NET_MODULE = "net"
BOT_MODULE = "dino-bot"


def find_model(name: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Return the model file for a path, a run directory or a name, and the team if `name` ends with `/TEAM`.

    Raises:
        InputError: No model matches `name`.
    """
    if model_path := _find_model_file(name):
        return model_path, None
    path = expand_user_path(name)
    if len(path.parts) > 1 and not path.suffix and (model_path := _find_model_file(path.parent)):
        return model_path, path.name.lower()
    if (run_directory := find_run_directory(str(name))).is_dir():
        raise InputError(f"{run_directory}: this run has saved no champion yet")
    known_names = {
        *list_bundled_files("models", ".safetensors"),
        *(champion.parent.name for champion in RUNS_DIRECTORY.glob(f"*/{CHAMPION_FILE_NAME}")),
    }
    raise InputError(
        f"there is no model file, run or bundled model {str(name)!r}; {suggest_choice(str(name), known_names)}"
    )


def _find_model_file(name: str | os.PathLike[str]) -> Path | None:
    """Return the model file for `name`, or None. A run takes precedence over a bundled model of the same name."""
    path = expand_user_path(name)
    run_directory = find_run_directory(str(name))
    model_path = next(
        (file for file in (path, path / CHAMPION_FILE_NAME, run_directory / CHAMPION_FILE_NAME) if file.is_file()), None
    )
    return model_path or (
        None if run_directory.is_dir() else list_bundled_files("models", ".safetensors").get(str(name))
    )


def write_file(path: Path, kind: str, arrays: Arrays, metadata: dict[str, Any]) -> None:
    """Write `arrays` and the JSON `metadata` to `path` atomically, as a file of that `kind`."""
    replace_file(path, serialize_file(kind, arrays, metadata))


def serialize_file(kind: str, arrays: Arrays, metadata: dict[str, Any]) -> bytes:
    """Return the content of a file of that `kind`. Equal arguments give equal bytes."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    text = json.dumps(metadata, default=lambda value: value.tolist())  # a setting may have been a numpy number
    header = {"kind": kind, "format": FORMATS[kind], "checksum": _compute_checksum(arrays, text), "facts": text}
    return safetensors.numpy.save(arrays, {"evobot": json.dumps(header)})


def read_file(path: Path, kind: str) -> tuple[Arrays, dict[str, Any]]:
    """Return the arrays and the metadata in `path`.

    Raises:
        InputError: The file is corrupt, is not of that `kind`, or has a newer format.
    """
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["evobot"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        actual_kind = header["kind"]
        version = int(header["format"])
        is_intact = version > FORMATS[kind] or header["checksum"] == _compute_checksum(arrays, header["facts"])
    except SafetensorError as error:
        raise InputError(f"{path}: is not an evobot {kind}, or is truncated ({error})") from None
    except KeyError, TypeError, ValueError, AttributeError:
        raise InputError(f"{path}: is a safetensors file, but not an evobot {kind}") from None
    if actual_kind != kind:
        raise InputError(f"{path}: is an evobot {actual_kind}, not a {kind}")
    if version > FORMATS[kind]:
        raise InputError(f"{path}: has format {version}, but this evobot reads up to {FORMATS[kind]}; upgrade evobot")
    if not is_intact:
        raise InputError(f"{path}: is damaged: its checksum does not match its content")
    return arrays, json.loads(header["facts"])


def is_valid_file(path: Path, kind: str) -> bool:
    """Return whether `path` is a readable, uncorrupted file of that `kind`."""
    try:
        read_file(path, kind)
    except InputError:
        return False
    return True


@contextlib.contextmanager
def convert_content_errors(path: Path) -> Iterator[None]:
    """Convert the errors that a missing or malformed entry of the file `path` raises in the block to InputError."""
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        cause = f"missing key {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{path}: is damaged: {cause}") from None


def _compute_checksum(arrays: Arrays, text: str) -> int:
    checksum = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(array.tobytes(), zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum))
    return checksum

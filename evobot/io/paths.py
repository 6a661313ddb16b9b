"""The paths of bundled files and run directories, and atomic file replacement."""

import os
import re
import shutil
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parents[1]
RUNS_DIRECTORY = Path("runs")


def list_bundled_files(directory: str, suffix: str) -> dict[str, Path]:
    """Return the bundled files in `directory`, by stem. A wheel has them in the package, and a checkout beside it."""
    root = PACKAGE_DIRECTORY if (PACKAGE_DIRECTORY / directory).is_dir() else PACKAGE_DIRECTORY.parent
    return dict(sorted((path.stem, path) for path in (root / directory).glob(f"*{suffix}")))


def expand_user_path(name: str | os.PathLike[str]) -> Path:
    """Return `name` with `~` expanded. `Path.expanduser` would raise for "~draft", or with no home directory."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def sanitize_file_name(name: str) -> str:
    """Return `name` as a single file name that is valid on every platform and cannot escape its directory."""
    name = re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*]', "_", name).strip(" .")[:60].strip(" .") or "world"
    return f"_{name}" if re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name.lower()) else name


def find_run_directory(name: str) -> Path:
    """Return the entry of `RUNS_DIRECTORY` called `name`, or else the default run directory of a world of that name."""
    exists = name in {directory.name for directory in RUNS_DIRECTORY.glob("*")}
    return RUNS_DIRECTORY / (name if exists else sanitize_file_name(name))


def replace_file(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically. After a crash or a full disk, `path` has the old content or the new."""
    path = path.resolve()
    temporary_path = path.with_name(f".{path.name}.partial")
    try:
        if path.exists() and not path.is_file():  # a device or a pipe is written to, never replaced
            path.write_bytes(content)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if temporary_path.exists():
            temporary_path.unlink()


def escape_control_characters(text: str) -> str:
    """Return `text` with non-printable characters other than newline escaped, so that it cannot control a terminal."""
    return "".join(
        character if character.isprintable() or character == "\n" else ascii(character)[1:-1] for character in text
    )

"""A run's output directory: its lock, its files and their overwrite protection."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from evobot.algorithms.neat.algorithm import SPECIES_HISTORY
from evobot.controllers.model import open_model
from evobot.errors import InputError
from evobot.evaluation.tables import encode_rows
from evobot.io import serialization
from evobot.io.overwrite_policy import has_valid_checksum_trailer
from evobot.io.paths import replace_file
from evobot.io.serialization import CHAMPION_FILE_NAME
from evobot.training.checkpoint import Checkpoint
from evobot.training.opponents import describe_opponents
lazy from evobot.training.run import Run

CHECKPOINT = "checkpoint.safetensors"
HISTORY_CSV = "history.csv"
ARCHIVE = "archive.safetensors"
FITNESS_PNG = "fitness.png"
PATHS_PNG = "paths.png"
ARCHIVE_PNG = "archive.png"
TOURNAMENT_PNG = "tournament.png"
SPECIES_PNG = "species.png"
_RUN_FILE_NAMES = (
    TOURNAMENT_PNG,
    SPECIES_PNG,
    FITNESS_PNG,
    PATHS_PNG,
    ARCHIVE_PNG,
    ARCHIVE,
    HISTORY_CSV,
    CHAMPION_FILE_NAME,
    CHECKPOINT,
)
_LOCK_FILE_NAME = ".lock"
_FINAL_SAVE_ATTEMPTS = 10
_MIN_SAVE_INTERVAL_SECONDS = 1.0  # increased as needed to limit saving to 5% of the run time


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and lock it against other processes. The OS releases the lock if this process terminates."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory}: is a file, not a directory")
    created_directories = [path for path in (directory, *directory.parents) if not path.exists()]
    directory.mkdir(parents=True, exist_ok=True)
    try:
        # On Windows, a release would otherwise delete the file, which may be the user's.
        lock = filelock.FileLock(directory / _LOCK_FILE_NAME, preserve_lock_file=os.name == "nt").acquire(
            blocking=False
        )
    except filelock.Timeout:
        raise InputError(
            f"{directory}: another run is writing to this directory; wait for it to finish, or choose a different --out"
        ) from None
    try:
        with lock:
            yield
    finally:
        # If nothing was saved, remove the directories that were created.
        if created_directories and {path.name for path in directory.iterdir()} <= {_LOCK_FILE_NAME}:
            with suppress(OSError):
                (directory / _LOCK_FILE_NAME).unlink(missing_ok=True)
                for path in created_directories:
                    path.rmdir()


@contextmanager
def warn_if_unwritable(path: Path, quiet: bool = False) -> Iterator[Path]:
    """Log a failure to write `path` as a warning, unless `quiet`. `path` must be a regenerable file."""
    try:
        yield path
    except (OSError, InputError) as error:
        if not quiet:
            cause = getattr(error, "strerror", None) or error
            hint = "Close any program that has the file open; resuming the run rewrites it"
            logging.getLogger("evobot").warning("%s is not up to date: %s. %s", path, cause, hint)


def _encode_history(checkpoint: Checkpoint, generation_count: int | None = None, with_opponents: bool = True) -> bytes:
    """Return history.csv, in which each team that evolves has its own rows.

    Args:
        checkpoint: The state of the run.
        generation_count: The number of generations to include, or None for all.
        with_opponents: Whether a world with teams gets the `opponents` column, which earlier versions did not write.
    """
    rows = []
    for team in (checkpoint, *checkpoint.others):
        world = team.world
        team_column = {"team": world.team_name} if checkpoint.others else {}
        opponents = describe_opponents(world, is_final=False) if with_opponents else ""
        opponents_column = {"opponents": opponents} if opponents else {}
        rows += [team_column | row | opponents_column for row in team.history[:generation_count]]
    return encode_rows(rows)


def _is_run_output(path: Path, checkpoint: Checkpoint) -> bool:
    """Return whether `path` is unchanged since the run in `checkpoint` wrote it, at this or an earlier generation."""
    if path.name == HISTORY_CSV:
        content = path.read_bytes().replace(b"\r\n", b"\n")
        generation_count = max(1, (content.count(b"\n") - 1) // (1 + len(checkpoint.others)))
        return any(content == _encode_history(checkpoint, generation_count, flag) for flag in (True, False))
    if path.name == CHAMPION_FILE_NAME:
        if not serialization.is_valid_file(path, "model"):
            return False
        model = open_model(path)
        gene_paths = [("teams", team.world.team_index, "genes") for team in checkpoint.others]
        gene_paths += [("teams", 1 - checkpoint.world.team_index, "genes")] if checkpoint.world.is_self_play else []
        differences = checkpoint.find_incompatible_changes(model.world)
        return model.seed == checkpoint.seed and all(difference.is_within(*gene_paths) for difference in differences)
    return _is_evobot_file(path)


def _is_evobot_file(path: Path) -> bool:
    """Return whether `path` is an unmodified image or archive, of any run."""
    return serialization.is_valid_file(path, "archive") if path.name == ARCHIVE else has_valid_checksum_trailer(path)


def _list_output_names(checkpoint: Checkpoint) -> list[str]:
    """Return the names of the run's output files, excluding the checkpoint."""
    names = [CHAMPION_FILE_NAME, HISTORY_CSV, FITNESS_PNG, PATHS_PNG]
    if checkpoint.opponent_archive:
        names.append(TOURNAMENT_PNG)
    if SPECIES_HISTORY in checkpoint.search:
        names.append(SPECIES_PNG)
    if checkpoint.world.evolution.options.has_archive:
        names += [ARCHIVE, ARCHIVE_PNG]
    return names


def read_checkpoint(path: Path) -> Checkpoint:
    """Read the checkpoint at `path`, which is a run directory or a checkpoint file."""
    file = path / CHECKPOINT if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"no checkpoint at {file}; pass the output directory of a training run")
    return Checkpoint.read_file(file)


class RunDirectory:
    """Saves one run's checkpoint, champion, history and archive. The caller holds the directory's lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._next_save_time = 0.0
        self._stale_files: list[Path] = []
        self._history_content = b""  # the content of history.csv when this run last read or wrote it

    def prepare_for_run(self, resumed: Checkpoint | None, force: bool) -> None:
        """Check that the run may write to the directory. Existing files remain until its first checkpoint is saved.

        Raises:
            InputError: `force` is False, and the directory has files other than those of `resumed` or its ancestor.
        """
        existing_files = [self.path / name for name in _RUN_FILE_NAMES if (self.path / name).exists()]
        checkpoint_path = self.path / CHECKPOINT
        stored = None
        if resumed and checkpoint_path.is_file() and serialization.is_valid_file(checkpoint_path, "checkpoint"):
            stored = Checkpoint.read_file(checkpoint_path)
        if resumed and stored and stored.is_ancestor_of(resumed):
            if not force:
                self._check_outputs_unchanged(resumed)
        elif existing_files and not force:
            if not checkpoint_path.exists():
                raise InputError(
                    f"{self.path}: already contains {', '.join(file.name for file in existing_files)}. Choose a "
                    "different --out, or overwrite with --force (force=True)"
                )
            description = "an earlier run"
            if stored:
                description = f"a run of {len(stored.history)} generations that this one would replace"
            raise InputError(
                f"{self.path}: contains {description}. Continue it with --resume (resume=True), overwrite it with "
                "--force (force=True), or choose a different --out"
            )
        else:
            self._stale_files = existing_files
        self._history_content = self._read_history()

    def _check_outputs_unchanged(self, resumed: Checkpoint) -> None:
        """Raise InputError if resuming would replace a file that the run did not write, or that was edited."""
        paths = [self.path / name for name in _list_output_names(resumed)]
        foreign_names = [
            path.name for path in paths if path.is_file() and path.stat().st_size and not _is_run_output(path, resumed)
        ]
        if foreign_names:
            raise InputError(
                f"{self.path}: resuming would replace {', '.join(foreign_names)}, which the run did not write or "
                "which was modified. Move these files to another directory, or overwrite them with --force "
                "(force=True)"
            )

    def _read_history(self) -> bytes:
        path = self.path / HISTORY_CSV
        return path.read_bytes() if path.is_file() else b""

    def _write_history(self, checkpoint: Checkpoint) -> None:
        """Replace history.csv. Raise InputError if it was edited since this run last wrote it."""
        path = self.path / HISTORY_CSV
        # Ctrl-C may have come between the last write and the assignment below.
        if self._read_history() not in (b"", self._history_content) and not _is_run_output(path, checkpoint):
            raise InputError("the file was edited during the run, so it is not overwritten; move or rename it")
        content = _encode_history(checkpoint)
        replace_file(path, content)
        self._history_content = content

    def save_if_due(self, run: Run) -> None:
        """Save `run` if the save interval has elapsed.

        A PermissionError defers to the next save: Windows cannot replace a file that another process has open.
        """
        if time.monotonic() >= self._next_save_time:
            with suppress(PermissionError):
                self._write_files(run)

    def save_final_state(self, run: Run) -> None:
        """Save `run`, with retries in case a virus scanner or a reader has the checkpoint or the champion open."""
        for _ in range(_FINAL_SAVE_ATTEMPTS - 1):
            with suppress(PermissionError):
                return self._write_files(run)
            time.sleep(0.2)
        return self._write_files(run)

    def _write_files(self, run: Run) -> None:
        """Write the checkpoint, and then the other files, which can be regenerated from it."""
        start_time = time.monotonic()
        self._next_save_time = start_time + _MIN_SAVE_INTERVAL_SECONDS
        checkpoint = run.checkpoint
        checkpoint.save(self.path / CHECKPOINT)
        while self._stale_files:
            file = self._stale_files.pop()
            with warn_if_unwritable(file):
                # A user's file stays if this run writes none of that name.
                if file.name != CHECKPOINT and (file.name in _list_output_names(checkpoint) or _is_evobot_file(file)):
                    file.unlink(missing_ok=True)
        run.model.save(self.path / CHAMPION_FILE_NAME, force=True)
        with warn_if_unwritable(self.path / HISTORY_CSV, quiet=not run.assessment):
            self._write_history(checkpoint)
        if run.assessment and (archive := run.archive):
            with warn_if_unwritable(self.path / ARCHIVE) as path:
                serialization.write_file(path, "archive", archive, {"world": run.world.to_dict()})
        self._next_save_time = time.monotonic() + max(_MIN_SAVE_INTERVAL_SECONDS, 20 * (time.monotonic() - start_time))

"""The world file being edited: its JSON data, undo history, validation issues and synchronization with the disk."""

import contextlib
import copy
import itertools
from pathlib import Path
from typing import Any

from evobot.config.spec import WorldSpec
from evobot.errors import InputError
from evobot.io.paths import expand_user_path
from evobot.issues import IssueCode, ValidationIssue, get_issues
from evobot.resolve.loader import find_world, parse_world, read_world_data
from evobot.resolve.world_files import save_world
from evobot.validation.geometry import find_geometry_errors
from evobot.world import World
from evobot.world.arena import Arena

Data = dict[str, Any]
_NAME_REFERENCING_KEYS = ("fitness", "episode", "variables", "robot")


class Document:
    """An editable world file. `data` holds only explicit settings, which are saved without added defaults."""

    def __init__(self, name: str) -> None:
        """Open the world `name`.

        A bundled world is saved as a copy in the current directory. A `.json` path that does not exist starts as an
        empty arena.
        """
        is_new = name.lower().endswith(".json") and not expand_user_path(name).exists()
        source = None if is_new else find_world(name)
        self.path = expand_user_path(name) if is_new or source == expand_user_path(name) else Path(f"{name}.json")
        self._owns_file = source == self.path  # whether the data was loaded from `path`
        self.data: Data = read_world_data(source) if source else {"size": [200, 150]}
        # The last world that parsed, and its data. It may still have geometry issues.
        self.world, self._parsed_data = self._parse_initial_world()
        self.issues: list[ValidationIssue] = []
        self.revision = 0  # incremented whenever `data` may have changed
        self.revert_count = 0  # incremented when an undo or a reload replaces `data`
        self.disk_error = ""
        self.conflicting_data: Data | None = None  # an external edit that conflicts with unsaved changes
        self._saved_data = copy.deepcopy(self.data)
        self._file_signature = self._read_file_signature()
        self._history = [copy.deepcopy(self.data)]
        self._history_index = 0
        self.refresh_world()

    def _parse_initial_world(self) -> tuple[World, Data]:
        """Return the initial world and its source JSON data.

        If parsing fails, it is retried without `_NAME_REFERENCING_KEYS`, so that a formula that references a deleted
        entity can be corrected in the editor.
        """
        try:
            return self._parse_data(self.data), copy.deepcopy(self.data)
        except InputError as error:
            with contextlib.suppress(InputError):
                reduced_data = {key: value for key, value in self.data.items() if key not in _NAME_REFERENCING_KEYS}
                return self._parse_data(reduced_data), copy.deepcopy(reduced_data)
            raise error

    @property
    def is_valid(self) -> bool:
        return self.data == self._parsed_data

    @property
    def is_modified(self) -> bool:
        return self.data != self._saved_data

    @property
    def would_overwrite(self) -> bool:
        """Whether saving would overwrite file contents that the editor has not loaded."""
        return self.path.exists() and (
            not self._owns_file or bool(self.disk_error) or self._read_file_signature() != self._file_signature
        )

    def refresh_world(self, check_geometry: bool = True) -> None:
        """Update `world` and `issues` after a change to `data`. `check_geometry` is too slow for use during a drag."""
        self.revision += 1
        try:
            if self.data != self._parsed_data:  # the background trainer compares worlds by identity
                self.world = self._parse_data(self.data)
                self._parsed_data = copy.deepcopy(self.data)
            self.issues = find_geometry_errors(self.world) if check_geometry and isinstance(self.world, Arena) else []
        except InputError as error:
            self.issues = get_issues(error)

    def commit_changes(self) -> None:
        """Record the changes since the last commit as one undo step."""
        if self.data != self._history[self._history_index]:
            self._history[self._history_index + 1 :] = [copy.deepcopy(self.data)]
            self._history_index += 1
        self.refresh_world()

    def commit_if_valid(self, may_break_formulas: bool = False) -> str:
        """Commit the pending changes, or revert them if they introduce a parse error.

        Args:
            may_break_formulas: Whether to accept unknown-name errors. Renaming or removing an entity invalidates the
                references to its name until those references are updated.

        Returns:
            The messages of the new errors, or "" if the changes were committed.
        """
        previous_issues = self._find_parse_issues(self._history[self._history_index])
        new_issues = [issue for issue in self._find_parse_issues(self.data) if issue not in previous_issues]
        if may_break_formulas:
            new_issues = [issue for issue in new_issues if issue.code is not IssueCode.UNKNOWN_NAME]
        if new_issues:
            self.revert_changes()
        else:
            self.commit_changes()
        return " ".join(map(str, new_issues))

    def _find_parse_issues(self, data: Data) -> list[ValidationIssue]:
        try:
            self._parse_data(data)
        except InputError as error:
            return get_issues(error)
        return []

    def undo_edits(self, step_count: int = 1) -> None:
        """Undo `step_count` commits. A negative `step_count` redoes commits."""
        self._history_index = min(max(self._history_index - step_count, 0), len(self._history) - 1)
        self.revert_count += 1
        self.revert_changes()

    def revert_changes(self) -> None:
        """Discard the uncommitted changes to `data`."""
        self.data = copy.deepcopy(self._history[self._history_index])
        self.refresh_world()

    def save_file(self) -> None:
        """Write `data` to `path` atomically.

        Raises:
            OSError: If writing fails. The existing file is unchanged.
        """
        save_world(self.path, self.data, link_schema=not self._owns_file)
        self._owns_file = True
        self.disk_error = ""
        was_valid = self.is_valid
        self.data = read_world_data(self.path)
        self._history[self._history_index] = copy.deepcopy(self.data)
        self._saved_data = copy.deepcopy(self.data)
        if was_valid:
            self._parsed_data = copy.deepcopy(self.data)
        self._file_signature = self._read_file_signature()

    def write_recovery_file(self) -> Path:
        """Write the last committed data to a new file in the directory of `path`, and return the new file's path."""
        paths = (self.path.with_name(f"{self.path.stem}-rescued{index}.json") for index in itertools.count(1))
        path = next(candidate for candidate in paths if not candidate.exists())
        save_world(path, self._history[self._history_index], link_schema=False)
        return path

    def poll_file(self) -> bool:
        """Reload the file at `path` if it changed on disk, and return whether a reload occurred.

        An invalid file sets `disk_error` and leaves the last valid world loaded. If there are unsaved changes, the
        file's data is stored in `conflicting_data` instead.
        """
        signature = self._read_file_signature()
        previous_signature = self._file_signature
        self._file_signature = signature
        if signature in (previous_signature, None) or not self._owns_file:
            return False
        try:
            data = read_world_data(self.path)
            self._parse_data(data)
        except (InputError, OSError) as error:
            self.disk_error = str(error)
            return False
        self.disk_error = ""
        self.conflicting_data = data
        if self.is_modified:
            return False
        self.resolve_conflict(use_disk_version=True)
        return True

    def resolve_conflict(self, use_disk_version: bool) -> None:
        """Apply `conflicting_data` as an undoable edit if `use_disk_version`, or else discard `conflicting_data`."""
        data = self.conflicting_data
        self.conflicting_data = None
        if data is not None:
            self._saved_data = copy.deepcopy(data)
            if use_disk_version:
                self.data = data
                self.revert_count += 1
            self.commit_changes()

    def _parse_data(self, data: Data) -> World:
        return parse_world(WorldSpec({"name": self.path.stem or "world"} | copy.deepcopy(data), self.path.parent))

    def _read_file_signature(self) -> tuple[int, int] | None:
        """Return the file's modification time in ns and size in bytes, or None if it is inaccessible."""
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size

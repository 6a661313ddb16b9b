"""Structured problems in a world, so that callers branch on a path or a code and never on a message."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Self

from evobot.errors import InputError, format_errors

type KeyPath = tuple[str | int, ...]


def format_key_path(path: Iterable[str | int]) -> str:
    """Return `path` as messages show it, such as `walls[0].radius`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")


def parse_key_path(text: str) -> KeyPath:
    """Return the keys and indices of a path such as `walls[0].radius` or `walls.0.radius`."""
    keys = text.replace("[", ".").replace("]", "").split(".")
    return tuple(int(key) if key.removeprefix("-").isdecimal() else key for key in keys)


class IssueCode(StrEnum):
    """The category of a `ValidationIssue`."""

    SYNTAX = auto()
    UNKNOWN_KEY = auto()
    MISSING_KEY = auto()
    INVALID_VALUE = auto()
    CONFLICT = auto()  # two valid settings contradict each other
    LIMIT_EXCEEDED = auto()
    UNKNOWN_NAME = auto()  # a formula or an `of` refers to a name that the world does not define
    MISSING_ENTITY = auto()  # a setting needs a kind of entity that the world does not have
    INCOMPATIBLE_MODEL = auto()
    COLLISION = auto()  # a body overlaps another body or a wall, or is outside the world
    INSUFFICIENT_SPACE = auto()  # sampling found no valid positions or layout
    UNREACHABLE = auto()
    INFEASIBLE = auto()  # the robot lacks the time, the force or the action that the task needs
    SUSPICIOUS_VALUE = auto()  # valid, but unlikely to be intended
    OTHER = auto()


@dataclass(frozen=True)
class ValidationIssue:
    """One error or warning about a world.

    Attributes:
        path: The key path of the setting in the world file. It is empty if the issue concerns the whole file.
        code: The category.
        message: The cause and the fix, without the path.
    """

    path: KeyPath
    code: IssueCode
    message: str

    def with_prefix(self, *prefix: str | int) -> Self:
        """Return a copy whose path begins with `prefix`."""
        return replace(self, path=(*prefix, *self.path))

    def is_within(self, prefix: KeyPath) -> bool:
        """Return whether the issue concerns the setting at `prefix`, or one inside it."""
        return self.path[: len(prefix)] == prefix

    def __str__(self) -> str:
        return f"{format_key_path(self.path)}: {self.message}" if self.path else self.message


class WorldError(InputError):
    """A world is invalid.

    Attributes:
        issues: The errors that were found, without duplicates.
        source: The file that the world was read from, or "".
    """

    def __init__(self, issues: Iterable[ValidationIssue], source: str = "") -> None:
        self.issues = tuple(dict.fromkeys(issues))
        self.source = source
        super().__init__(self.issues, source)

    @classmethod
    def from_issue(cls, path: KeyPath, code: IssueCode, message: str) -> Self:
        """Return an error with one issue."""
        return cls([ValidationIssue(path, code, message)])

    def __str__(self) -> str:
        text = format_errors(map(str, self.issues))
        return f"{self.source}: {text}" if self.source else text


def get_issues(error: InputError) -> list[ValidationIssue]:
    """Return the issues of a `WorldError`, or one issue without a path for any other error."""
    if isinstance(error, WorldError):
        return list(error.issues)
    return [ValidationIssue((), IssueCode.OTHER, str(error))]

"""Checkpoints, which contain all state that is required to resume a run exactly."""

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evobot.config.differences import ConfigDifference, find_differences, format_differences
from evobot.errors import InputError
from evobot.io import serialization
from evobot.io.serialization import CHAMPION_FILE_NAME
from evobot.issues import KeyPath
from evobot.resolve.loader import deserialize_world, serialize_world
from evobot.world import World
from evobot.world.comparison import find_world_differences

HISTORY_COLUMNS = {
    "generation": int,
    "episode_seconds": float,  # the length of that generation's episodes
    "best": float,  # of the generation, in those episodes
    "mean": float,
    "full_length": float,  # the best candidate's fitness in full-length validation episodes
    "champion": float,  # the best `full_length` so far
    "evaluations": int,  # chromosomes that the search has scored so far
    "not_finite": int,  # of the generation's scores
    "steps": int,  # control steps of training and validation so far; absent from rows of older runs
}
_ABSENT = -1
History = list[dict[str, Any]]
EVOLVES_FROZEN = "evolves_frozen"  # a key of `Checkpoint.custom`: parameters with requires_grad=False are genes too
# Old scores and genes keep their meaning when these change.
_RESUMABLE_PATHS = (
    ("evolution", "generations"),
    ("evolution", "max_steps"),
    ("evolution", "target"),
    ("episode", "growth"),
)


@dataclass(frozen=True)
class Checkpoint:
    """The state of a run at the end of a generation."""

    world: World
    seed: int
    history: History
    champion: np.ndarray
    search: serialization.Arrays
    start: np.ndarray | None  # the chromosomes of a warm start
    custom: dict[str, Any]  # the custom module's parameter shapes and the fitness function's name
    changes: dict[str, Any]  # the overrides of the world file
    module: serialization.Arrays  # every array of a custom module, including those that are not genes
    others: tuple[Checkpoint, ...] = ()  # in co-evolution, those of the other teams
    opponent_archive: serialization.Arrays = dataclasses.field(default_factory=dict)  # only in co-evolution
    probe: serialization.Arrays = dataclasses.field(default_factory=dict)  # see code_probe.py

    def save(self, path: Path) -> None:
        arrays = self._get_arrays() | _add_prefix("lineups.", self.opponent_archive) | _add_prefix("probe.", self.probe)
        for other in self.others:
            arrays |= _add_prefix(f"team{other.world.team_index}.", other._get_arrays())
        metadata = serialize_world(self.world) | {"seed": self.seed, "custom": self.custom, "changes": self.changes}
        serialization.write_file(path, "checkpoint", arrays, metadata)

    def _get_arrays(self) -> serialization.Arrays:
        history: serialization.Arrays = {
            name: np.array([row.get(name, _ABSENT) for row in self.history], dtype)
            for name, dtype in HISTORY_COLUMNS.items()
        }
        arrays = (
            _add_prefix("history.", history) | _add_prefix("search.", self.search) | _add_prefix("module.", self.module)
        )
        return arrays | {"champion": self.champion} | ({} if self.start is None else {"start": self.start})

    @classmethod
    def read_file(cls, path: Path) -> Checkpoint:
        arrays, metadata = serialization.read_file(path, "checkpoint")

        def create_team_checkpoint(team_view: World, team_arrays: serialization.Arrays, **fields: Any) -> Checkpoint:
            return cls(
                world=team_view,
                history=_read_history(_select_by_prefix(team_arrays, "history.")),
                champion=team_arrays["champion"],
                search=_select_by_prefix(team_arrays, "search."),
                module=_select_by_prefix(team_arrays, "module."),
                start=team_arrays.get("start"),
                opponent_archive=_select_by_prefix(arrays, "lineups."),
                probe=_select_by_prefix(team_arrays, "probe."),
                **{name: metadata[name] for name in ("seed", "custom", "changes")} | fields,
            )

        with serialization.convert_content_errors(path):
            world = deserialize_world(metadata)
            evolving_views = [
                team_view for team_view in world.team_views if team_view is not world and team_view.stored_genes is None
            ]
            others = tuple(
                create_team_checkpoint(team_view, _select_by_prefix(arrays, f"team{team_view.team_index}."))
                for team_view in evolving_views
                if not world.is_self_play
            )
            checkpoint = create_team_checkpoint(world, arrays, others=others)
        if checkpoint.custom["controller"] and not checkpoint.module:
            return checkpoint._migrate_format_1(path.with_name(CHAMPION_FILE_NAME))
        return checkpoint

    def _migrate_format_1(self, champion_path: Path) -> Checkpoint:
        """Return the checkpoint converted from format 1.

        Format 1 evolved every parameter of a custom module, and stored the module's buffers only in `champion_path`.
        """
        module = (
            serialization.read_file(champion_path, "model")[0]
            if champion_path.is_file() and serialization.is_valid_file(champion_path, "model")
            else {}
        )
        return dataclasses.replace(self, module=module, custom=self.custom | {EVOLVES_FROZEN: True})

    def is_ancestor_of(self, later: Checkpoint) -> bool:
        """Return whether `later` is the same run at an equal or later generation, so may replace this checkpoint."""
        has_same_length = len(self.history) == len(later.history)
        return (
            (self.seed, self.custom, self.history) == (later.seed, later.custom, later.history[: len(self.history)])
            and not self.find_incompatible_changes(later.world)
            and (not has_same_length or np.array_equal(self.champion, later.champion))
        )

    def validate_resumption(self, world: World, seed: int | None, custom: dict[str, Any]) -> Checkpoint:
        """Return the checkpoint with `world` as its world.

        Raises:
            InputError: `world`, `seed` or `custom` differs in a way that invalidates the stored scores or genes.
        """
        differences = self.find_incompatible_changes(world)
        differences += find_differences(self.seed, self.seed if seed is None else seed, ("seed",))
        differences += find_differences(self.custom, custom, ("custom",))
        if differences:
            raise InputError(
                f"cannot resume: these changes invalidate the checkpoint's scores: {format_differences(differences)}"
            )
        return dataclasses.replace(self, world=world)

    def find_incompatible_changes(self, world: World) -> list[ConfigDifference]:
        """Return the differences in `world` that would change the meaning of the stored scores or genes."""
        allowed_paths = [*_RESUMABLE_PATHS, *(("evolution", key) for key in world.evolution.resumable_keys)]
        # A checkpoint stores no success rate: the champion's is computed again on resuming.
        success_paths: list[KeyPath] = [
            ("teams", index, "fitness", "success") for index in range(len(world.team_sizes))
        ]
        success_paths.append(("fitness", "success"))
        differences = find_world_differences(self.world, world, all_names=self.custom["fitness"] is not None)
        return [
            difference
            for difference in differences
            if not difference.is_within(*allowed_paths, *success_paths) and not _is_rounding_error(difference)
        ]


def _read_history(columns: serialization.Arrays) -> History:
    """Return the rows of `columns`. Generations that an earlier release trained have no `steps`."""
    columns = {"steps": np.full_like(columns["generation"], _ABSENT)} | columns
    values = zip(*(columns[name].tolist() for name in HISTORY_COLUMNS), strict=True)
    rows = [dict(zip(HISTORY_COLUMNS, row, strict=True)) for row in values]
    for row in rows:
        if row["steps"] == _ABSENT:
            del row["steps"]
    return rows


def _is_rounding_error(difference: ConfigDifference) -> bool:
    """Return whether `difference` is a floating-point rounding error, as between a computed angle and its literal."""
    old, new = difference.old, difference.new
    return isinstance(old, float) and isinstance(new, float) and math.isclose(old, new, rel_tol=1e-14)


def _select_by_prefix(arrays: serialization.Arrays, prefix: str) -> serialization.Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _add_prefix(prefix: str, arrays: serialization.Arrays) -> serialization.Arrays:
    return {prefix + name: array for name, array in arrays.items()}

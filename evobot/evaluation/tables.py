"""Converts episodes and steps to pandas DataFrames, and encodes tables as CSV."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
lazy import pandas as pd

from evobot.errors import InputError
from evobot.io.overwrite_policy import validate_no_content_conflict
from evobot.io.paths import replace_file
from evobot.names import qualify_name
from evobot.world import World


class Recording(Protocol):
    """The members of an evaluation's `Result` that `build_steps_frame` reads."""

    @property
    def world(self) -> World: ...

    @property
    def episode(self) -> int | None: ...

    @property
    def steps(self) -> np.ndarray: ...

    @property
    def poses(self) -> np.ndarray: ...

    @property
    def robots(self) -> np.ndarray: ...

    @property
    def objects(self) -> np.ndarray: ...

    @property
    def readings(self) -> np.ndarray: ...

    @property
    def commands(self) -> np.ndarray: ...


def encode_csv(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> bytes:
    """Return a UTF-8 CSV file. Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe."""

    def escape_cell(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(escape_cell, header))
    writer.writerows(map(escape_cell, row) for row in rows)
    return text.getvalue().encode()


def encode_rows(rows: Sequence[Mapping[str, object]]) -> bytes:
    """Return the CSV file of one or more rows. A row that lacks a column has an empty cell."""
    columns = dict.fromkeys(key for row in rows for key in row)
    return encode_csv(columns, ([row.get(key, "") for key in columns] for row in rows))


def save_frame(frame: pd.DataFrame, path: Path, force: bool) -> None:
    """Write `frame` as CSV. Overwriting different content requires `force`, since CSV cannot embed a checksum."""
    content = encode_csv(frame.columns, frame.astype(object).where(frame.notna(), "").itertuples(index=False))
    validate_no_content_conflict(path, content, force)
    replace_file(path, content)


def build_episodes_frame(columns: Mapping[str, Any], measures: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return a row for each episode. A measure whose name is a key of `columns` gets the column `measure.NAME`."""
    return pd.DataFrame(dict(columns) | {qualify_name(name, columns): values for name, values in measures.items()})


def build_steps_frame(result: Recording, every_robot: bool) -> pd.DataFrame:
    """Return one row per pose of each recorded episode, with the readings at that pose and the resulting commands."""
    if result.poses is None:
        raise InputError("the result has no recorded steps; call evaluate with record=True")
    world = result.world
    pose_indices = np.nonzero(np.arange(result.poses.shape[2]) <= result.steps[..., None])
    chromosome, start, step = pose_indices
    columns = {"chromosome": chromosome, "episode": start + (result.episode or 0), "step": step}
    columns["seconds"] = np.round(step * world.step_seconds, 9)
    pose_columns = world.pose_columns
    if every_robot:
        robot_count = result.robots.shape[3]
        columns = {name: values.repeat(robot_count) for name, values in columns.items()}
        columns["robot"] = np.tile(np.arange(robot_count), len(step))
        if world.team_names:
            columns["team"] = np.repeat(world.team_names, world.team_sizes)[columns["robot"]]
        return pd.DataFrame(
            columns | dict(zip(pose_columns, result.robots[pose_indices].reshape(-1, 3).T, strict=True))
        )
    columns |= zip(pose_columns, result.poses[pose_indices].T, strict=True)
    is_last = step == result.steps[pose_indices[:2]]
    action_indices = (chromosome, start, np.minimum(step, result.readings.shape[2] - 1))
    for prefix, names, values in (
        ("reading", [entry.name for entry in world.inputs], result.readings),
        ("command", world.outputs, result.commands),
    ):
        columns |= zip(
            (f"{prefix}_{name}" for name in names), np.where(is_last, np.nan, values[action_indices].T), strict=True
        )
    for object_index, poses in enumerate(result.objects[pose_indices].transpose(1, 2, 0)):
        columns |= zip((f"object{object_index}_{column}" for column in world.object_columns), poses, strict=True)
    return pd.DataFrame(columns)

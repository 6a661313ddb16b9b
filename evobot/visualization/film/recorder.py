"""Keeps a sample of a run's generations during training, and writes their film afterwards."""

import dataclasses
import math
import os
import warnings

import numpy as np

from evobot.errors import InputError, validate_suffix
from evobot.io.overwrite_policy import validate_replaceable, write_output
from evobot.io.paths import expand_user_path
from evobot.training.run import Run
from evobot.visualization.film.clips import Snapshot, render_film
from evobot.visualization.plots.video import VIDEO_SUFFIXES, validate_video_encoder
from evobot.visualization.rendering.population import count_displayed_individuals, select_chromosomes

_MAX_CLIP_COUNT = 7
_SNAPSHOT_RATIO = 1.25  # between consecutive generation counts, so a million generations need about 60 snapshots


class FilmRecorder:
    """Records the run whose generations are passed to `record_generation`.

    Args:
        path: The `.gif` or `.mp4` file that `write_film` writes.
        force: Whether to overwrite a file that evobot did not write.

    Attributes:
        snapshots: Geometrically spaced generations, since the run's length is not known in advance.

    Raises:
        InputError: The film cannot be written to `path`.
    """

    def __init__(self, path: str | os.PathLike[str], force: bool) -> None:
        self._path = expand_user_path(path)
        self._suffix = validate_suffix(self._path, VIDEO_SUFFIXES)
        self._force = force
        if self._path.is_dir():
            raise InputError(f"{self._path}: is a directory, not a file")
        if file := next((parent for parent in self._path.parents if parent.is_file()), None):
            raise InputError(f"{self._path}: {file} is a file, not a directory")
        validate_replaceable(self._path, force)
        validate_video_encoder(self._suffix)
        self.snapshots: list[Snapshot] = []
        self._latest: Run | None = None
        self._generation_count = 0
        self._next_snapshot_count = 1

    def record_generation(self, run: Run) -> None:
        """Record the generation of `run`, which follows that of the previous call."""
        self._latest = run
        self._generation_count += 1
        if self._generation_count == self._next_snapshot_count:
            self.snapshots.append(_create_snapshot(run))
            self._next_snapshot_count = math.ceil(_SNAPSHOT_RATIO * self._generation_count)

    def select_snapshots(self) -> list[Snapshot]:
        """Return the film's generations: the first, the last, and others at about equal ratios between them."""
        if not self._latest:
            return []
        earlier = [snapshot for snapshot in self.snapshots if snapshot.run.generation < self._latest.generation]
        if len(earlier) >= _MAX_CLIP_COUNT:
            indices = np.arange(_MAX_CLIP_COUNT - 1) * len(earlier) // (_MAX_CLIP_COUNT - 1)
            earlier = [earlier[index] for index in indices]
        return [*earlier, _create_snapshot(self._latest)]

    def write_film(self) -> None:
        """Render the film and write it, or warn if no generation was recorded."""
        if snapshots := self.select_snapshots():
            write_output(self._path, render_film(snapshots, self._suffix), self._force)
        else:
            warnings.warn(
                f"{self._path} was not written, because the resumed run had no generations left to train; use "
                "`evobot film` (in Python, evobot.film)",
                stacklevel=2,
            )


def _create_snapshot(run: Run) -> Snapshot:
    """Return `run` with only the displayed individuals, and without the algorithm's state and archives."""
    assert run.population is not None
    count = count_displayed_individuals(run)

    def reduce_run(team: Run) -> Run:
        return dataclasses.replace(
            team,
            population=select_chromosomes(team, count),
            algorithm_state={},
            archive=None,
            opponent_archive={},
            others=tuple(map(reduce_run, team.others)),
        )

    return Snapshot(reduce_run(run), len(run.population))

"""Measures how much faster training is on two cores than on one. Requires Linux.

Usage: cores.py [WORLD...]

A shared machine's speed drifts more than the ratio does, so the two runs alternate in short time slices. A
slice ends between generations, when the worker threads are idle.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any

from workloads import TableRow, limit_cpu_affinity, print_table

import evobot

_DEFAULT_WORLDS = ("avoid", "building", "crowd", "dino", "race")
_CALIBRATION_SECONDS = 1.5
_TRAINING_SECONDS = 10  # on two cores; a longer run is truncated
_SLICE_CORE_SECONDS = 0.8  # divided by the core count, so that both runs end at about the same time


def estimate_step_limit(name: str) -> int:
    """Return the number of control steps that the world `name` trains in about `_TRAINING_SECONDS`."""
    samples = []

    def record_progress(run: Any) -> bool:
        samples.append((time.perf_counter(), run.history_rows[-1]["steps"]))
        return samples[-1][0] - samples[0][0] > _CALIBRATION_SECONDS

    evobot.evolve(name, changes={"evolution.validation": 1}, callback=record_progress)
    (start_time, start_steps), (end_time, end_steps) = samples[0], samples[-1]
    return round(_TRAINING_SECONDS * (end_steps - start_steps) / (end_time - start_time))


def train_world(name: str, step_limit: int, core_count: int, connection: Connection) -> None:
    """Warm up, and then train and save in slices. After each, send whether the run is finished, and await a reply."""
    slice_end_time = 0.0

    def end_slice_if_due(run: Any = None) -> None:
        nonlocal slice_end_time
        if time.perf_counter() > slice_end_time:
            connection.send(False)
            connection.recv()
            slice_end_time = time.perf_counter() + _SLICE_CORE_SECONDS / core_count

    warnings.simplefilter("ignore")
    with limit_cpu_affinity(core_count), tempfile.TemporaryDirectory() as directory:
        evobot.evolve(name, changes={"evolution.generations": 0, "evolution.validation": 1}, out=f"{directory}/warm-up")
        end_slice_if_due()
        changes = {"evolution.max_steps": step_limit}
        evobot.evolve(name, changes=changes, out=f"{directory}/run", callback=end_slice_if_due)
        connection.send(True)


def time_interleaved_runs(name: str, step_limit: int) -> tuple[float, float]:
    """Return the seconds of the same run on one core and on two, in processes that are suspended alternately."""
    runs: dict[int, Any] = {}
    for core_count in (1, 2):
        connection, child_connection = multiprocessing.Pipe()
        process = multiprocessing.Process(target=train_world, args=(name, step_limit, core_count, child_connection))
        process.start()
        child_connection.close()
        runs[core_count] = process, connection
    for _, connection in runs.values():
        connection.recv()
    seconds = dict.fromkeys(runs, 0.0)
    while runs:
        for core_count, (process, connection) in list(runs.items()):
            start_time = time.perf_counter()
            os.kill(process.pid, signal.SIGCONT)
            connection.send(None)
            is_finished = connection.recv()  # raises EOFError if the run failed
            seconds[core_count] += time.perf_counter() - start_time
            if is_finished:
                runs.pop(core_count)[0].join()
            else:
                os.kill(process.pid, signal.SIGSTOP)  # so that no background thread works outside its slices
    return seconds[1], seconds[2]


def measure_core_scaling(names: Sequence[str]) -> Iterator[TableRow]:
    for name in names:
        with warnings.catch_warnings(action="ignore"):
            step_limit = estimate_step_limit(name)
        serial_seconds, parallel_seconds = time_interleaved_runs(name, step_limit)
        yield f"`{name}`", serial_seconds, parallel_seconds, serial_seconds / parallel_seconds


def main(names: Sequence[str] = ()) -> None:
    print_table("Two cores", "World | Seconds on one | On two | Ratio", measure_core_scaling(names or _DEFAULT_WORLDS))


if __name__ == "__main__":
    main(sys.argv[1:])

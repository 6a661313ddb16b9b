"""Measures the success rate and training time of the bundled worlds.

Usage: training.py SEEDS [WORLD...]
"""

import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np
from workloads import TableRow, print_table

import evobot
from evobot.io.paths import list_bundled_files
from evobot.sim import rollout
from evobot.training.run import Run


def time_training(name: str, seed: int) -> tuple[Run, float, float]:
    """Return the run, its duration in seconds including saving, and the fraction of time spent in episodes."""
    original_function = rollout.run_parallel
    episode_seconds = 0.0

    def call_with_timer(*arguments: Any) -> None:
        nonlocal episode_seconds
        start_time = time.perf_counter()
        original_function(*arguments)
        episode_seconds += time.perf_counter() - start_time

    with warnings.catch_warnings(action="ignore"):  # a warm-up, which imports modules and loads kernels
        evobot.evolve(name, changes={"evolution.generations": 0, "evolution.validation": 1})
    with mock.patch.object(rollout, "run_parallel", call_with_timer), tempfile.TemporaryDirectory() as output_directory:
        start_time = time.perf_counter()
        run = evobot.evolve(name, seed, out=output_directory)
        seconds = time.perf_counter() - start_time
    return run, seconds, episode_seconds / seconds


def measure_success_rate(run: Run) -> float:
    """Return the champion's success rate in unseen episodes."""
    episodes, seconds = (200, 20_000 * run.world.step_seconds) if run.world.kind == "runner" else (1000, None)
    return evobot.assess(run.model, episodes=episodes, seconds=seconds, seed=1000).success


def format_median_and_range(values: list[float], format_spec: str) -> str:
    median = format(statistics.median(values), format_spec)
    return (
        median
        if min(values) == max(values)
        else f"{median} ({min(values):{format_spec}} to {max(values):{format_spec}})"
    )


def measure_training(seed_count: int, names: list[str]) -> Iterator[TableRow]:
    for name in names:
        runs, seconds, episode_fractions = zip(*(time_training(name, seed) for seed in range(seed_count)), strict=True)
        success = format_median_and_range([measure_success_rate(run) for run in runs], ".1%")
        fitness = format_median_and_range([run.fitness for run in runs], ".5g")
        yield (
            f"`{name}`",
            seed_count,
            statistics.median(seconds),
            f"{np.median(episode_fractions):.0%}",
            fitness,
            success,
        )


if __name__ == "__main__":
    names = sys.argv[2:] or list(list_bundled_files("worlds", ".json"))
    header = "World | Seeds | Seconds | In episodes | Fitness | Success"
    print_table("Training", header, measure_training(int(sys.argv[1]), names))

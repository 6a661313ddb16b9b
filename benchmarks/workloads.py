"""Benchmark worlds that are not bundled, and shared functions for timing and table output."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import evobot
from evobot.world import World

PEERS_DIRECTORY = Path(__file__).parent / "peers"
OPEN_WORLD = json.loads((PEERS_DIRECTORY / "open.json").read_text("utf-8"))
MAZE_WORLD = json.loads((PEERS_DIRECTORY / "maze.json").read_text("utf-8"))

type TableRow = tuple[str | float, ...]


def generate_maze(seed: int, tiles_per_side: int = 1) -> dict[str, Any]:
    """Return a random variant of `MAZE_WORLD`, with nine 4-segment walls per square metre on a 25 cm grid."""
    rng = np.random.default_rng(seed)
    wall_count = 9 if tiles_per_side == 1 else 10  # the tenth wall replaces the border of a tile
    walls = []
    grid_edges = [
        (offset, start, is_vertical)
        for offset in (25, 50, 75)
        for start in (0, 25, 50, 75)
        for is_vertical in (True, False)
    ]
    for x, y in np.ndindex(tiles_per_side, tiles_per_side):
        for index in rng.choice(len(grid_edges), wall_count, replace=False):
            offset, start, is_vertical = grid_edges[index]
            points = np.column_stack([offset + np.array([0, 1, -1, 1, 0]), start + 6.25 * np.arange(5)])
            walls.append(
                {"type": "line", "points": (points[:, :: 1 if is_vertical else -1] + (100 * x, 100 * y)).tolist()}
            )
    starts = (
        MAZE_WORLD["starts"]
        if tiles_per_side == 1
        else [[100 * i + 37.5, 100 * (3 * i % tiles_per_side) + 37.5, 0] for i in range(tiles_per_side)]
    )
    return MAZE_WORLD | {"name": f"maze {seed}", "size": [100 * tiles_per_side] * 2, "walls": walls, "starts": starts}


def add_distant_movers(data: dict[str, Any]) -> dict[str, Any]:
    """Return `data` enclosed in a corner of a 10 x 10 m arena, with 200 movers at 10 to 50 cm/s outside it."""
    rng = np.random.default_rng(0)
    width, height = data["size"]
    border = {"type": "line", "points": [[0, height], [width, height], [width, 0]]}
    movers = [
        {"type": "circle", "radius": 5, "path": rng.uniform(250, 990, (2, 2)).tolist(), "speed": rng.uniform(10, 50)}
        for _ in range(200)
    ]
    return data | {"size": [1000, 1000], "walls": [*data["walls"], border], "movers": movers}


def sample_chromosomes(world: World, count: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((count, world.gene_count)).astype("float32")


def measure_median_seconds(function: Callable[[], Any], repeat_count: int = 3) -> float:
    """Return the median duration of `repeat_count` calls of `function`, after one warm-up call."""
    durations = []
    for _ in range(repeat_count + 1):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return statistics.median(durations[1:])


def measure_throughput(world: World, chromosomes: np.ndarray, **options: Any) -> float:
    """Return the throughput of `evobot.evaluate` in millions of steps per second, counting active episodes only."""
    step_count = evobot.evaluate(world, chromosomes, **options).measures["seconds"].sum() / world.step_seconds
    return step_count / measure_median_seconds(lambda: evobot.evaluate(world, chromosomes, **options)) / 1e6


def run_evobot(*arguments: Any, **options: Any) -> str:
    """Run `evobot` with `arguments` in a subprocess, and return its stdout."""
    command_line = [sys.executable, "-m", "evobot", *map(str, arguments)]
    return subprocess.run(command_line, check=True, capture_output=True, text=True, **options).stdout


@contextmanager
def limit_cpu_affinity(count: int) -> Iterator[None]:
    """Restrict this thread and its child processes to `count` cores. Requires Linux."""
    previous_cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(previous_cores)[-count:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, previous_cores)


def format_cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_table(title: str, header: str, rows: Iterable[TableRow]) -> None:
    """Print a Markdown table, flushing after each row. `header` separates the column names with `|`."""
    print(f"\n### {title}\n\n| {header} |\n|{' --- |' * (header.count('|') + 1)}")
    for row in rows:
        print("|", " | ".join(map(format_cell, row)), "|", flush=True)

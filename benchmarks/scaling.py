"""Measures time and memory when one dimension of a job is scaled by 10. Each job is a new process on one core."""

import json
import math
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from workloads import (
    MAZE_WORLD,
    OPEN_WORLD,
    TableRow,
    generate_maze,
    limit_cpu_affinity,
    print_table,
    sample_chromosomes,
)

import evobot

ROOM_WORLD = {"size": [200, 150], "layout": {"type": "room"}, "goal": {}, "episode": {"seconds": 20, "end_on": []}}


def make_swarm_world(count: int) -> dict[str, Any]:
    return {
        "size": [60 * math.sqrt(count)] * 2,
        "robot": {"count": count},
        "starts": {"random": 1},
        "episode": ROOM_WORLD["episode"],
    }


def make_ray_world(count: int) -> dict[str, Any]:
    return ROOM_WORLD | {"robot": {"sensors": [{"type": "range", "count": count}, {"type": "goal"}]}}


def make_variable_world(count: int) -> dict[str, Any]:
    return OPEN_WORLD | {"variables": {f"v{i}": {"step": f"0.9 * v{i} + abs(speed - {i})"} for i in range(count)}}


def make_wall_world(count: int) -> dict[str, Any]:
    maze = generate_maze(0, math.ceil(math.sqrt(count / 40)))
    return maze | {"walls": maze["walls"][: count // 4], "starts": MAZE_WORLD["starts"]}  # 4 segments per line


def make_long_episode_world(count: int) -> dict[str, Any]:
    return ROOM_WORLD | {"episode": {"seconds": count, "end_on": []}}


class Job(NamedTuple):
    make_world: Callable[[int], dict[str, Any]]
    base_size: int
    population_size: int


# By the dimension that is scaled.
JOBS = {
    "robots": Job(make_swarm_world, 100, 16),
    "rays": Job(make_ray_world, 16, 100),
    "variables": Job(make_variable_world, 6, 10_000),
    "walls": Job(make_wall_world, 360, 10_000),
    "seconds": Job(make_long_episode_world, 60, 32),
}


def measure_job(job: Job, size: int) -> tuple[float, float]:
    """Return the seconds to load the world and evaluate a population, and the increase in peak memory in MB."""
    warmup_world = evobot.load_world(job.make_world(max(job.base_size // 3, 2)))
    evobot.evaluate(warmup_world, sample_chromosomes(warmup_world, 1), seconds=0.1)  # loads the kernels
    initial_peak_kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start_time = time.perf_counter()
    world = evobot.load_world(job.make_world(size))
    evobot.evaluate(world, sample_chromosomes(world, job.population_size))
    return time.perf_counter() - start_time, (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - initial_peak_kilobytes
    ) / 1024


def measure_scaling() -> Iterator[TableRow]:
    for dimension, job in JOBS.items():
        # A child inherits its parent's ru_maxrss, so a shell spawns it.
        command_line = ["sh", "-c", '"$@"; true', "sh", sys.executable, __file__, dimension]
        (base_seconds, base_mb), (scaled_seconds, scaled_mb) = (
            min(json.loads(subprocess.check_output([*command_line, str(size)])) for _ in range(2))
            for size in (job.base_size, 10 * job.base_size)
        )
        label = f"{job.base_size:,} to {10 * job.base_size:,} {dimension}"
        yield label, base_seconds, scaled_seconds, scaled_seconds / base_seconds, base_mb, scaled_mb


def main() -> None:
    with limit_cpu_affinity(1):
        print_table("Ten times as large", "From | Seconds | Then | Ratio | MB | Then", measure_scaling())


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure_job(JOBS[sys.argv[1]], int(sys.argv[2]))))
    else:
        main()

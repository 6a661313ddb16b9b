"""Prints the CPU time and peak memory of jobs in large worlds, at 1x and 10x the base size.

Each job runs in a new process, under limits on CPU time and address space. Arguments select cases by name.
"""

import json
import math
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

type WorldData = dict[str, object]

CPU_LIMIT_SECONDS = 120
ADDRESS_SPACE_LIMIT_BYTES = 6 * 2**30
SHORT_EPISODES = {"episode": {"seconds": 5}}
EIGHT_EVALUATIONS = SHORT_EPISODES | {"evolution": {"generations": 1, "population": 4, "validation": 8}}
GENERATION_ZERO = SHORT_EPISODES | {"evolution": {"generations": 0}}


def make_circle(point_count: int, radius: float, center: float) -> list[list[float]]:
    angles = (math.tau * index / point_count for index in range(point_count))
    return [[center + radius * math.cos(angle), center + radius * math.sin(angle)] for angle in angles]


def make_empty_map(area_m2: int) -> WorldData:
    side = 100 * math.sqrt(area_m2)
    wall = {"type": "line", "points": [[side / 2, 0], [side / 2, side / 2]]}
    return {"size": [side, side], "goal": {}, "walls": [wall]} | EIGHT_EVALUATIONS


def make_lit_maze(cell_count: int) -> WorldData:
    side = 50 * round(math.sqrt(cell_count))
    return {"size": [side, side], "layout": {"type": "maze"}, "lights": [{"center": "random"}]} | GENERATION_ZERO


def make_boxes(box_count: int) -> WorldData:
    columns = math.ceil(math.sqrt(box_count))
    centers = ([100 * (index % columns) + 50, 100 * (index // columns) + 50] for index in range(box_count))
    walls = [{"type": "box", "center": center, "size": [20, 20]} for center in centers]
    return {"size": [100 * columns] * 2, "walls": walls, "goal": {}} | EIGHT_EVALUATIONS


def make_route(point_count: int) -> WorldData:
    radius = 5.0 * point_count
    center = radius + 100
    route = make_circle(point_count, radius, center)
    return {"size": [2 * center] * 2, "goal": {"route": route}} | GENERATION_ZERO


def make_long_polygon(corner_count: int) -> WorldData:
    wall = {"type": "polygon", "points": make_circle(corner_count, 800, 1000)}
    return {"size": [2000, 2000], "walls": [wall], "goal": {}} | EIGHT_EVALUATIONS


def make_long_marking(point_count: int) -> WorldData:
    marking = {"type": "line", "points": make_circle(point_count, 800, 1000)}
    return {"size": [2000, 2000], "markings": [marking]} | GENERATION_ZERO


def make_many_sources(count: int) -> WorldData:
    return make_empty_map(100_000) | {"goal": None, "lights": [{"count": count}], "food": [{"count": count}]}


def make_many_starts(start_count: int) -> WorldData:
    starts = [[100 * (index % 40) + 10, 10 + index / 10, 0] for index in range(start_count)]
    return make_boxes(2_000) | {"starts": starts, "goal": {"center": [100, 100]}}


def make_generated(layout_type: str) -> Callable[[int], WorldData]:
    def make_world(area_m2: int) -> WorldData:
        size = [100 * math.sqrt(area_m2)] * 2
        return {"size": size, "layout": {"type": layout_type}, "goal": {}} | EIGHT_EVALUATIONS

    return make_world


class Case(NamedTuple):
    command: str  # an evobot command, and any arguments that follow the world
    make_world: Callable[[int], WorldData]
    base_size: int


CASES = {
    "empty-map": Case("train", make_empty_map, 10_000),
    "largest-map": Case("train", make_empty_map, 100_000),
    "lit-maze": Case("train", make_lit_maze, 90),
    "check-boxes": Case("check", make_boxes, 2_000),
    "train-boxes": Case("train", make_boxes, 2_000),
    "render-boxes": Case("render picture.png", make_boxes, 2_000),
    "route": Case("train", make_route, 864),
    "long-polygon": Case("train", make_long_polygon, 5_000),
    "long-marking": Case("train", make_long_marking, 2_000),
    "lights-and-food": Case("train", make_many_sources, 20),
    "many-starts": Case("check", make_many_starts, 2_000),
    "large-room": Case("train", make_generated("room"), 10_000),
    "large-flat": Case("train", make_generated("flat"), 100),
}


def set_resource_limits() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_LIMIT_SECONDS, CPU_LIMIT_SECONDS))
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE_LIMIT_BYTES, ADDRESS_SPACE_LIMIT_BYTES))


def measure_job(command: str, world: WorldData) -> str:
    """Run `evobot COMMAND` on `world`, and return its CPU seconds and peak megabytes as two table cells."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "world.json").write_text(json.dumps(world))
        name, *other_arguments = command.split()
        arguments = [sys.executable, "-m", "evobot", name, "world.json", *other_arguments]
        null_device = subprocess.DEVNULL
        process = subprocess.Popen(
            arguments, cwd=directory, stdout=null_device, stderr=null_device, preexec_fn=set_resource_limits
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    failure = f" (exit status {process.returncode})" if process.returncode else ""
    return f"{usage.ru_utime + usage.ru_stime:.1f}{failure} | {usage.ru_maxrss / 1024:.0f}"


def main() -> None:
    print("| Case | Size | CPU seconds | MB | CPU seconds at 10 times | MB at 10 times |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in sys.argv[1:] or CASES:
        case = CASES[name]
        cells = [measure_job(case.command, case.make_world(scale * case.base_size)) for scale in (1, 10)]
        print(f"| {name} | {case.base_size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

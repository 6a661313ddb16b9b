"""Measures the wall time and peak memory of CLI commands, each in a new process that may use all cores."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from workloads import MAZE_WORLD, TableRow, generate_maze, print_table


def measure_process(command_line: list[str]) -> tuple[float, float]:
    """Run `command_line`, and return its wall time in seconds and its peak resident memory in MB."""
    # A child inherits its parent's ru_maxrss, so a minimal launcher process spawns it.
    launcher_source = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    )
    launcher_source += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    start_time = time.perf_counter()
    peak_kilobytes = subprocess.check_output([sys.executable, "-S", "-c", launcher_source, *command_line])
    return time.perf_counter() - start_time, int(peak_kilobytes) / 1024


def build_command_line(arguments: str) -> list[str]:
    return [sys.executable, "-m", "evobot", *arguments.split()]


def write_input_files() -> None:
    Path("maze.json").write_text(json.dumps(MAZE_WORLD | {"evolution": {"generations": 20}}))
    Path("walls.json").write_text(
        json.dumps(
            generate_maze(0, tiles_per_side=10) | {"starts": MAZE_WORLD["starts"], "evolution": {"generations": 20}}
        )
    )
    image = Image.new("L", (2000, 2000), 205)
    rng = np.random.default_rng(0)
    image_draw = ImageDraw.Draw(image)
    image_draw.rectangle((100, 100, 1900, 1900), 254, 0, 3)
    for center in rng.uniform(150, 1850, (300, 2)):
        image_draw.regular_polygon(
            (*center.tolist(), rng.uniform(5, 40)), int(rng.integers(3, 7)), rng.uniform(0, 90), 205, 0
        )
    image.save("map.pgm")
    Path("map.yaml").write_text("image: map.pgm\nresolution: 0.02\n")


def measure_common_commands() -> Iterator[TableRow]:
    single_generation_arguments = "train arena --force --set evolution.generations=0"
    yield (
        '`python -c "import torch"`, for comparison',
        *min(measure_process([sys.executable, "-c", "import torch"]) for _ in range(3)),
    )
    for arguments in (
        "--help",
        "check explore",
        "check walls.json",
        single_generation_arguments,
        "eval dino --episodes 200 --seconds 667",
        "eval navigate --csv a.csv --force",
        "eval push --steps b.csv --force",
        "report push a.html",
        "report navigate a.html",
        "import map.yaml map.json --force",
        "train map.json --force --set evolution.generations=20",
        "render explore a.png --model explore",
        "render poison a.pdf --model poison --worst",
        "render explore a.gif --model explore --seconds 10",
        "render dino a.gif --model dino --seconds 10",
        "render explore a.mp4 --model explore --seconds 10",
        *(f"export explore a.{suffix}" for suffix in ("pt2", "onnx", "h", "js")),
        "sweep notebook --seeds 6 --algorithms ga,cmaes,novelty,map-elites --no-equalize --force",
    ):
        yield f"`{arguments}`", *min(measure_process(build_command_line(arguments)) for _ in range(2))


def measure_large_runs() -> Iterator[TableRow]:
    for label, arguments in (
        ("The benchmark maze: population 2,000, 10 s, 20 generations", "maze.json --set evolution.population=2000"),
        ("Ten times the population", "maze.json --set evolution.population=20000"),
        (
            "`arena` at population 100,000, 3 generations",
            "arena --set evolution.population=100000 --set evolution.generations=3",
        ),
        ("`notebook` for 10,000 generations", "notebook --set evolution.generations=10000"),
    ):
        yield label, *measure_process(build_command_line(f"train --force {arguments}"))


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        write_input_files()
        print_table("Commands", "`evobot ...` | Seconds | Peak MB", measure_common_commands())
        print_table("Larger runs", "`evobot train` | Seconds | Peak MB", measure_large_runs())


if __name__ == "__main__":
    main()

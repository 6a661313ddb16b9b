"""Times Kheperax on a GPU beside evobot on 1 to 16 cores of the same machine: against_gpu.py PYTHON.

PYTHON is an interpreter with a CUDA build of JAX, Flax, Chex and `pip install --no-deps kheperax==0.2.0`.
"""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator

import numpy as np
from workloads import PEERS_DIRECTORY, TableRow, measure_median_seconds, print_table, sample_chromosomes

import evobot

THREAD_COUNTS = (1, 2, 4, 8, 16)
POPULATION_SIZES = (150, 5000, 100_000)
STEP_COUNT = 100
REPEAT_COUNT = 7


def compare_world(name: str) -> Iterator[TableRow]:
    """Yield the rates in millions of steps a second, and the fraction of contact-free episodes that agree."""
    path = PEERS_DIRECTORY / f"{name}.json"
    world = evobot.load_world(path)
    for size in POPULATION_SIZES:
        command_line = [sys.argv[1], PEERS_DIRECTORY / "run_kheperax.py", path, str(size), "--gpu"]
        output = subprocess.check_output(command_line, input="\n" * (REPEAT_COUNT + 1), text=True)
        responses = [json.loads(line) for line in output.splitlines()[1:]]  # the first run is a warm-up
        chromosomes = sample_chromosomes(world, size)
        durations = [statistics.median(response["seconds"] for response in responses)]
        for threads in THREAD_COUNTS:
            durations.append(
                measure_median_seconds(lambda: evobot.evaluate(world, chromosomes, threads=threads), REPEAT_COUNT)  # noqa: B023
            )
        result = evobot.evaluate(world, chromosomes)
        is_contact_free = result.measures["touched"][:, 0] == 0
        agreement = np.mean(np.abs(result.fitness - responses[0]["displacement"])[is_contact_free] < 2)
        yield name, size, *(size * STEP_COUNT / seconds / 1e6 for seconds in durations), f"{agreement:.0%}"


if __name__ == "__main__":
    header = " | ".join(["World", "Population", "Kheperax, GPU", *(f"evobot, {n}" for n in THREAD_COUNTS), "Agreement"])
    print_table("Beside Kheperax on a GPU", header, (row for name in ("open", "maze") for row in compare_world(name)))

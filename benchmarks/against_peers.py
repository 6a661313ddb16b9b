"""Times evobot, Kheperax and aitk alternately, on the same worlds and chromosomes. The peers use a separate venv."""

import functools
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from workloads import (
    MAZE_WORLD,
    OPEN_WORLD,
    PEERS_DIRECTORY,
    TableRow,
    generate_maze,
    limit_cpu_affinity,
    measure_median_seconds,
    print_table,
    sample_chromosomes,
)

import evobot

_TIMED_PAIR_COUNT = 5


@functools.cache
def install_peer_environment() -> str:
    """Create the peers' virtual environment if needed, and return the path of its interpreter."""
    return subprocess.check_output(["bash", PEERS_DIRECTORY / "setup.sh"], text=True).strip()


def compare_with_kheperax(data: dict[str, Any], population_size: int, core_count: int) -> TableRow:
    """Return a table row that compares throughput and results with Kheperax.

    Agreement is the fraction of contact-free episodes whose displacements differ by less than 2 cm.
    """
    world = evobot.load_world(data)
    evobot_seconds = []
    peer_seconds = []
    chromosomes = sample_chromosomes(world, population_size)
    with tempfile.TemporaryDirectory() as directory, limit_cpu_affinity(core_count):
        path = Path(directory) / "world.json"
        path.write_text(json.dumps(data))
        command_line = [install_peer_environment(), PEERS_DIRECTORY / "run_kheperax.py", path, str(population_size)]
        with subprocess.Popen(command_line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
            for _ in range(_TIMED_PAIR_COUNT + 1):  # the first pair is a warm-up
                print(file=peer.stdin, flush=True)
                response = json.loads(peer.stdout.readline())
                start_time = time.perf_counter()
                result = evobot.evaluate(world, chromosomes)
                evobot_seconds.append(time.perf_counter() - start_time)
                peer_seconds.append(response["seconds"])
    is_contact_free = result.measures["touched"][:, 0] == 0
    agreement = np.mean(np.abs(result.fitness - response["displacement"])[is_contact_free] < 2)
    rates = [
        population_size * 100 / statistics.median(durations[1:]) / 1e6 for durations in (evobot_seconds, peer_seconds)
    ]
    ratio = statistics.median(
        peer_time / evobot_time for evobot_time, peer_time in zip(evobot_seconds[1:], peer_seconds[1:], strict=True)
    )
    return world.name, population_size, core_count, *rates, ratio, f"{agreement:.0%}"


def evaluate_in_aitk(chromosomes: np.ndarray) -> dict[str, Any]:
    """Return the `fitness` of `chromosomes` on the `notebook` task in aitk, and the elapsed `seconds`."""
    command_line = [install_peer_environment(), PEERS_DIRECTORY / "run_aitk.py"]
    return json.loads(
        subprocess.check_output(command_line, input=json.dumps(chromosomes.tolist()), text=True).splitlines()[-1]
    )


def compare_with_aitk() -> Iterator[TableRow]:
    """Yield the seconds of the `notebook` run in evobot and in aitk, and their ratio.

    aitk only evaluates the 330 chromosomes that evobot's run produced. evobot also loads the world and runs the GA.
    """
    populations: list[np.ndarray] = []
    evobot.evolve("notebook", callback=lambda run: populations.append(run.population))
    with limit_cpu_affinity(1):
        peer_seconds = evaluate_in_aitk(np.concatenate(populations))["seconds"]
        evobot_seconds = measure_median_seconds(lambda: evobot.evolve("notebook"), 9)
    yield evobot_seconds, peer_seconds, peer_seconds / evobot_seconds


def main() -> None:
    cases = [(data, population_size, 1) for data in (OPEN_WORLD, MAZE_WORLD) for population_size in (150, 5000)]
    cases += [(generate_maze(seed), 1000, 1) for seed in (1, 2, 3, 106)] + [
        (data, 5000, 2) for data in (OPEN_WORLD, MAZE_WORLD)
    ]
    header = "World | Population | Cores | evobot, M steps/s | Kheperax | Ratio | Agreement"
    print_table("Beside Kheperax", header, (compare_with_kheperax(*case) for case in cases))
    print_table("The `notebook` run beside aitk", "evobot, s | aitk, s | Ratio", compare_with_aitk())


if __name__ == "__main__":
    main()

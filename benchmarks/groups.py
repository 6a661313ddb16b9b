"""Measures the throughput and memory of swarms by robot count, and the progress of co-evolution in `chase`."""

import argparse
import tracemalloc
from collections.abc import Iterator

import numpy as np
from workloads import TableRow, limit_cpu_affinity, measure_throughput, print_table, sample_chromosomes

import evobot
from evobot.evaluation.evaluator import EvaluationSpec, Evaluator
from evobot.seeds import UNSEEN


def measure_swarm_scaling() -> Iterator[TableRow]:
    """Yield the throughput and peak memory for each robot count.

    Each robot is an e-puck with 8 rays of 10 cm, a random 8-8-2 network and 625 square cm of floor.
    """
    for robot_count in (10, 100, 1000, 2000):
        robot = {"model": "e-puck", "count": robot_count, "sensors": [{"type": "range", "count": 8, "range": 10}]}
        data = {
            "size": [25 * robot_count**0.5] * 2,
            "robot": robot,
            "controller": {"hidden": [8]},
            "episode": {"seconds": 30},
        }
        world = evobot.load_world(data | {"starts": {"random": max(1000 // robot_count, 1)}})
        throughput = robot_count * measure_throughput(world, sample_chromosomes(world, 8))
        tracemalloc.start()
        evobot.evaluate(data | {"starts": {"random": 1}}, sample_chromosomes(world, 1))
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield robot_count, throughput, peak_bytes / 1e6


def measure_coevolution_progress() -> Iterator[TableRow]:
    """Yield each team's success rates in 1,000 episodes against opponents archived throughout the other seeds' runs."""
    runs = [evobot.evolve("chase", seed) for seed in range(3)]
    for run in runs:
        opponent_genes = np.vstack([other.opponent_archive["genes"] for other in runs if other is not run])
        archive = run.opponent_archive
        evaluation_spec = EvaluationSpec(
            (UNSEEN, 0, 99), 1000, run.world.count_steps(run.world.episode.seconds), opponent_parameters=opponent_genes
        )
        intermediate_indices = [
            np.abs(archive["generations"] - fraction * run.generation).argmin() for fraction in (0.1, 0.3)
        ]
        row_indices = [0, *intermediate_indices, -1]
        gene_offset = 0
        for team_view in run.world.team_views:
            champions = archive["genes"][row_indices, gene_offset : gene_offset + team_view.gene_count]
            gene_offset += team_view.gene_count
            success_rates = Evaluator(team_view).score_population(champions.copy(), evaluation_spec).success
            yield str(run.seed), team_view.team, *(f"{success_rate:.0%}" for success_rate in success_rates)


def main() -> None:
    with limit_cpu_affinity(1):
        print_table("Swarms", "Robots | M robot-steps/s | MB for an episode", measure_swarm_scaling())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["speed", "chase"])
    if parser.parse_args().table == "speed":
        main()
    else:
        header = "Seed | Team | The first champion | After a tenth of the run | After 30% | The last"
        print_table("Chase", header, measure_coevolution_progress())

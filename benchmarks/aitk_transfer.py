"""Trains `arena` with ten seeds, and scores each champion both in evobot and in aitk."""

import numpy as np
from against_peers import evaluate_in_aitk
from workloads import print_table

import evobot

SEEDS = range(10)


def main() -> None:
    runs = [evobot.evolve("arena", seed) for seed in SEEDS]
    aitk_fitness = evaluate_in_aitk(np.array([run.chromosome for run in runs]))["fitness"]
    rows = (
        (str(run.seed), f"{run.fitness:.1f}", f"{fitness:.1f}") for run, fitness in zip(runs, aitk_fitness, strict=True)
    )
    print_table("The `arena` champions in aitk", "Seed | Fitness in evobot | Fitness in aitk", rows)
    print(f"\nMedian in aitk: {np.median(aitk_fitness):.1f}")


if __name__ == "__main__":
    main()

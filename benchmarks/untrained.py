"""Scores the default controller's hand-set initial weights, before any training, in the worlds of defaults.py."""

import argparse
import statistics

from defaults import WORLD_SETS, WorldData
from workloads import print_table

import evobot
from evobot.algorithms.base import AlgorithmContext
from evobot.algorithms.registry import create_algorithm
from evobot.controllers.model import Model

EPISODE_COUNT = 1000


def measure_untrained_success(data: WorldData) -> float:
    """Return the success rate of the evolution strategy's initial mean for seed 0."""
    world = evobot.load_world(data)
    initial_genes = create_algorithm(AlgorithmContext(world, 0, world.gene_count)).state_dict()["mean"]
    return evobot.assess(Model.from_genes(world, initial_genes), episodes=EPISODE_COUNT).success


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=list(WORLD_SETS))
    for set_name in parser.parse_args().sets:
        worlds = WORLD_SETS[set_name]
        success_rates = {name: measure_untrained_success(data) for name, data in worlds.items()}
        rows = (
            (name, "generated" if "layout" in worlds[name] else "fixed", f"{rate:.1%}")
            for name, rate in success_rates.items()
        )
        print_table(set_name, "World | Walls | Untrained success", rows)
        print(f"\nMean: {statistics.mean(success_rates.values()):.1%}")


if __name__ == "__main__":
    main()

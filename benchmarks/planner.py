"""Times a control step with the planner and without it, on one thread.

Without the planner, the same net gets the goal's bearing in place of the waypoint's. Further arguments are world files
with a goal, such as imported buildings, which are timed with their default robot's sensors.
"""

import argparse
import time
from typing import Any

import numpy as np
from workloads import print_table

import evobot
from evobot.controllers.initialization import apply_heuristic_initialization, sample_initial_genes
from evobot.evaluation.evaluator import Evaluator
from evobot.sim.builders import sample_episodes
from evobot.world import World

EPISODE_COUNT = 32
POPULATION = 8
REPETITIONS = 2


def measure_step_seconds(world: World, chromosome: np.ndarray, step_limit: int) -> tuple[float, float]:
    """Return the lowest processor time per step over several runs, and the mean number of steps in an episode."""
    evaluator = Evaluator(world, threads=1)
    episodes = sample_episodes(world, 0, EPISODE_COUNT)
    chromosomes = np.tile(chromosome.astype(np.float32), (POPULATION, 1))
    durations = []
    for _ in range(REPETITIONS):
        start_time = time.process_time()
        result = evaluator.run_chromosomes(chromosomes, episodes, step_limit, 1)
        durations.append(time.process_time() - start_time)
    steps = result.measures["seconds"] / world.step_seconds
    return min(durations) / steps.sum(), steps.mean()


def compare_steps(name: str, map_kind: str) -> tuple[str, ...]:
    """Return a table row for the world `name`, with a path sensor whose map is `map_kind`."""
    data: Any = evobot.load_world(name).to_dict()
    sensors = data["robot"]["sensors"]
    index = next(index for index, sensor in enumerate(sensors) if sensor["type"] == "path")
    planned_world = evobot.load_world(data, {f"robot.sensors.{index}.map": map_kind})
    chromosome = apply_heuristic_initialization(planned_world, sample_initial_genes(planned_world.gene_count, 0))
    with_planner, step_count = measure_step_seconds(
        planned_world, chromosome, planned_world.count_steps(data["episode"]["seconds"])
    )
    sensors[index] = {"type": "goal", "range": sensors[index]["range"]}
    without_planner, _ = measure_step_seconds(evobot.load_world(data), chromosome, round(step_count))
    figures = (1e6 * without_planner, 1e6 * with_planner, without_planner / with_planner)
    return f"`{planned_world.name}`", map_kind, *(f"{figure:.2f}" for figure in figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", metavar="WORLD")
    cases = [("building", "known"), ("building-unmapped", "built"), ("barn", "built")]
    cases += [(name, map_kind) for name in parser.parse_args().worlds for map_kind in ("known", "built")]
    header = "World | Map | Without, µs | With, µs | Relative rate"
    print_table("A step with the planner", header, (compare_steps(*case) for case in cases))


if __name__ == "__main__":
    main()

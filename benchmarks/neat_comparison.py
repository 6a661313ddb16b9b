"""Compares evobot's NEAT with neat-python's: evaluations to solve XOR, and the speed of whole runs.

neat-python has the settings of its own XOR example. In each world it drives each genome through Gymnasium, for the same
population, starts and episode length.
"""

import configparser
import random
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import neat
from workloads import TableRow, print_table

import evobot
from evobot.algorithms.neat.algorithm import Neat
from evobot.gym import WorldEnv

SEED_COUNT = 20
XOR_TARGET = 3.9
XOR_CASES = [((a, b), a != b) for a in (0, 1) for b in (0, 1)]
# The two inputs are the halves of the floor in which the robot starts, and the output is its first command.
XOR_WORLD = {
    "size": [100, 100],
    "starts": [[x, y, 0] for x in (25, 75) for y in (25, 75)],
    "robot": {"sensors": [{"type": "formula", "formula": f"{axis} > 50"} for axis in "xy"]},
    "episode": {"seconds": 0.1, "growth": 0},
    "fitness": {"formula": "1 - mean(((command_forward + 1) / 2 - ((x > 50) != (y > 50))) ** 2)", "combine": "sum"},
    "evolution": {"algorithm": "neat", "population": 150, "generations": 300, "target": XOR_TARGET},
}
PEER_GENERATIONS = {"arena": 6, "avoid": 3}  # since a default run would take neat-python too long


def create_peer_config(input_count: int, output_count: int, population: int, activation: str, **genome: Any) -> Any:
    """Return a `neat.Config` with the settings of neat-python's XOR example, except for the arguments."""
    settings = {"num_inputs": input_count, "num_outputs": output_count, "num_hidden": 0, "feed_forward": True}
    settings |= {"initial_connection": "full_direct", "enabled_default": True, "enabled_mutate_rate": 0.01}
    settings |= {"compatibility_disjoint_coefficient": 1.0, "compatibility_weight_coefficient": 0.5}
    settings |= {"conn_add_prob": 0.5, "conn_delete_prob": 0.5, "node_add_prob": 0.2, "node_delete_prob": 0.2}
    for name, function in (("activation", activation), ("aggregation", "sum")):
        settings |= {f"{name}_default": function, f"{name}_options": function, f"{name}_mutate_rate": 0}
    for name, mean, deviation, rate in (("bias", 0, 1, 0.7), ("weight", 0, 1, 0.8), ("response", 1, 0, 0)):
        values = {"init_mean": mean, "init_stdev": deviation, "min_value": -30, "max_value": 30, "mutate_rate": rate}
        values |= {"mutate_power": 0.5 * deviation, "replace_rate": 0.1 * deviation}
        settings |= {f"{name}_{key}": value for key, value in values.items()}
    general = {"fitness_criterion": "max", "fitness_threshold": XOR_TARGET, "pop_size": population}
    parser = configparser.ConfigParser()
    parser.read_dict(
        {
            "NEAT": general | {"reset_on_extinction": False, "no_fitness_termination": output_count > 1},
            "DefaultGenome": settings | genome,
            "DefaultSpeciesSet": {"compatibility_threshold": 3.0},
            "DefaultStagnation": {"species_fitness_func": "max", "max_stagnation": 20, "species_elitism": 2},
            "DefaultReproduction": {"elitism": 2, "survival_threshold": 0.2},
        }
    )
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "config"
        with path.open("w") as file:
            parser.write(file)
        classes = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
        return neat.Config(*classes, str(path))


def solve_peer_xor(seed: int) -> tuple[bool, int]:
    """Return whether neat-python solves XOR in 300 generations, and its number of evaluations."""
    random.seed(seed)
    counts = []

    def score_genomes(genomes: Any, config: Any) -> None:
        counts.append(len(genomes))
        for _, genome in genomes:
            net = neat.nn.FeedForwardNetwork.create(genome, config)
            genome.fitness = 4 - sum((net.activate(inputs)[0] - expected) ** 2 for inputs, expected in XOR_CASES)

    best = neat.Population(create_peer_config(2, 1, 150, "sigmoid")).run(score_genomes, 300)
    return best.fitness >= XOR_TARGET, sum(counts)


def solve_xor(seed: int) -> tuple[bool, int]:
    run = evobot.evolve(XOR_WORLD, seed)
    return run.reached_target, run.evaluations


def time_peer_run(world: Any) -> tuple[float, int]:
    """Return the seconds and the control steps of neat-python's run in `world`."""
    random.seed(0)
    env = WorldEnv(world)
    step_count = 0

    def score_genomes(genomes: Any, config: Any) -> None:
        nonlocal step_count
        for _, genome in genomes:
            net = neat.nn.FeedForwardNetwork.create(genome, config)
            genome.fitness = 0.0
            for episode in range(world.evolution.episodes):
                readings, _ = env.reset(options=None if world.is_random else {"start": episode})
                is_done = False
                while not is_done:
                    readings, reward, is_terminated, is_truncated, _ = env.step(net.activate(readings.tolist()))
                    genome.fitness += reward
                    step_count += 1
                    is_done = is_terminated or is_truncated

    config = create_peer_config(len(world.inputs), len(world.outputs), world.evolution.population, "tanh")
    start_time = time.perf_counter()
    neat.Population(config).run(score_genomes, world.evolution.generations + 1)
    return time.perf_counter() - start_time, step_count


def time_run(world: Any, threads: int | None) -> tuple[float, int, float]:
    """Return the seconds and the control steps of evobot's run in `world`, and its fraction in breeding."""
    durations = []

    def add_timer(method: Any) -> Any:
        def call_method(*arguments: Any) -> Any:
            start_time = time.perf_counter()
            result = method(*arguments)
            durations.append(time.perf_counter() - start_time)
            return result

        return call_method

    with mock.patch.multiple(Neat, ask=add_timer(Neat.ask), tell=add_timer(Neat.tell)):
        start_time = time.perf_counter()
        run = evobot.evolve(world, threads=threads)
        seconds = time.perf_counter() - start_time
    return seconds, run.latest_history_row["steps"], sum(durations) / seconds


def compare_runs(name: str, generation_count: int) -> TableRow:
    """Return the rates of both in `generation_count` full-length generations, and that of evobot's default run."""
    world = evobot.load_world(name, {"evolution.algorithm": "neat"})
    short_world = evobot.load_world(world, {"evolution.generations": generation_count - 1, "episode.growth": 0})
    time_run(short_world, None)  # compiles
    peer_seconds, peer_step_count = time_peer_run(short_world)
    cells: list[float] = [peer_step_count / peer_seconds]
    for timed_world, threads in ((short_world, 1), (world, None)):
        seconds, step_count, breeding_fraction = time_run(timed_world, threads)
        cells += [step_count / seconds, step_count / seconds / cells[0]]
    return f"`{name}`", *cells, f"{breeding_fraction:.0%}"


def main() -> None:
    rows = []
    for name, solve in (("evobot", solve_xor), ("neat-python", solve_peer_xor)):
        solved, counts = zip(*map(solve, range(SEED_COUNT)), strict=True)
        rows.append((name, f"{sum(solved)} of {SEED_COUNT}", statistics.median(counts)))
    print_table("XOR", "NEAT | Solved | Median evaluations", rows)

    header = "World | neat-python, steps/s | evobot, one thread | Ratio | evobot's default run | Ratio | In breeding"
    print_table("Whole runs", header, (compare_runs(*case) for case in PEER_GENERATIONS.items()))


if __name__ == "__main__":
    main()

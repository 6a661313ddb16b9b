"""Measures single-core throughput, in steps per second, through each interface."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from workloads import (
    MAZE_WORLD,
    OPEN_WORLD,
    TableRow,
    add_distant_movers,
    generate_maze,
    limit_cpu_affinity,
    measure_median_seconds,
    measure_throughput,
    print_table,
    sample_chromosomes,
)

import evobot
import evobot.gym
from evobot.controllers.model import open_model
from evobot.io.paths import list_bundled_files
from evobot.world import World

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from custom_module import Residual

MAX_EPISODE_SECONDS = 60
MAX_POPULATION_SIZE = 4096
MIN_JOB_SECONDS = 0.2
PAIR_COUNT = 7  # of alternating measurements, because one ratio can be wrong by a third
MOTOR_FAULTS = {"latency": 0.15, "lag": 0.1, "dead_band": 0.1, "mismatch": 0.05}
FIVE_VARIABLES = {
    "battery": {"start": 1, "step": "where(x < 20, 1, battery - dt / 20)"},
    "effort": {"step": "effort + (abs(left_wheel) + abs(right_wheel)) * dt"},
    "fastest": {"step": "max(fastest, speed)"},
    "heat": {"start": {"between": [0, 1]}, "step": "0.9 * heat + 0.1 * abs(turn)"},
    "clock": {"step": "(clock + dt) % 3"},
}


def measure_bundled_worlds() -> Iterator[TableRow]:
    for name in list_bundled_files("worlds", ".json"):
        model = open_model(list_bundled_files("models", ".safetensors")[name])
        world = model.world
        options = {"seconds": min(world.episode.seconds, MAX_EPISODE_SECONDS), "starts": min(world.start_count, 4)}
        random_nets = sample_chromosomes(world, MAX_POPULATION_SIZE)
        champions = np.tile(model.chromosome, (MAX_POPULATION_SIZE, 1))
        yield f"`{name}`", *(measure_sized_job(world, genes, **options) for genes in (random_nets, champions))


def measure_sized_job(world: World, chromosomes: np.ndarray, **options: Any) -> float:
    """Return the throughput of the first 16, 64, 256 ... `chromosomes` that take at least `MIN_JOB_SECONDS`."""
    size = 16
    while size < len(chromosomes):
        job = functools.partial(evobot.evaluate, world, chromosomes[:size], **options)
        if measure_median_seconds(job, 1) >= MIN_JOB_SECONDS:
            break
        size *= 4
    return measure_throughput(world, chromosomes[:size], **options)


def measure_world_variants() -> Iterator[TableRow]:
    rays = [{"type": "range", "count": 360, "offset": 0}]
    cones = [{"type": "range", "width": 22.5}]
    boxes = [{"type": "box", "size": [12, 12], "count": 50}]
    for label, data, population in (
        ("The benchmark maze, 40 walls", MAZE_WORLD, 2000),
        ("100 times the area, 4,000 walls", generate_maze(0, tiles_per_side=10), 200),
        ("Generated mazes, 16 of them", {"size": [300, 300], "layout": {"type": "maze"}}, 400),
        ("The benchmark maze, with 200 movers in the next rooms", add_distant_movers(MAZE_WORLD), 2000),
        ("50 boxes to push", {"size": [400, 400], "objects": boxes}, 100),
        ("The open arena", OPEN_WORLD, 5000),
        ("The same with five variables", OPEN_WORLD | {"variables": FIVE_VARIABLES}, 5000),
        (
            "The same with latency, lag, a dead band and mismatch",
            OPEN_WORLD | {"robot": OPEN_WORLD["robot"] | MOTOR_FAULTS},
            5000,
        ),
        ("The same with 16 cones", OPEN_WORLD | {"robot": OPEN_WORLD["robot"] | {"sensors": cones}}, 2000),
        ("The same with `full_physics`", OPEN_WORLD, 2000),
        ("The same with `record`", OPEN_WORLD, 5000),
        ("The same with 360 rays", OPEN_WORLD | {"robot": OPEN_WORLD["robot"] | {"sensors": rays}}, 500),
        ("The same with a 16-64-64-2 net", OPEN_WORLD | {"controller": {"hidden": [64, 64]}}, 1000),
        ("The same with a recurrent 16-8-2 net", OPEN_WORLD | {"controller": {"hidden": [8], "recurrent": True}}, 3000),
    ):
        world = evobot.load_world(data)
        yield (
            label,
            measure_throughput(
                world,
                sample_chromosomes(world, population),
                **{key: key in label for key in ("full_physics", "record")},
            ),
        )


def measure_relative_throughput() -> Iterator[TableRow]:
    """Yield the throughput of the slowest typical jobs, and its ratio to that of the benchmark maze."""
    maze = evobot.load_world(MAZE_WORLD)
    push = open_model(list_bundled_files("models", ".safetensors")["push"])
    rooms = {"size": [200, 150], "layout": {"type": "room"}, "controller": {"type": "dense"}}
    long_world, short_world = (
        evobot.load_world(rooms | {"episode": {"seconds": duration, "end_on": []}}) for duration in (60, 10)
    )
    for label, world, genes, starts in (
        ("The `push` champion", push.world, np.tile(push.chromosome, (100, 1)), None),
        ("4 random nets in 500 new rooms, for 60 s", long_world, sample_chromosomes(long_world, 4), 500),
        ("The same for 10 s", short_world, sample_chromosomes(short_world, 4), 500),
    ):
        pairs = [
            (measure_throughput(world, genes, starts=starts), measure_throughput(maze, sample_chromosomes(maze, 5000)))
            for _ in range(PAIR_COUNT)
        ]
        yield label, np.median([rate for rate, _ in pairs]), np.median([rate / maze_rate for rate, maze_rate in pairs])


def measure_function_controller() -> Iterator[TableRow]:
    world = evobot.load_world(OPEN_WORLD)
    yield (
        "A plain function, 256 episodes",
        measure_throughput(world, lambda readings: (readings[8], readings[7]), starts=256),
    )


def measure_custom_module() -> Iterator[TableRow]:
    torch.set_num_threads(1)
    world = evobot.load_world("arena", {"evolution.population": 1000, "evolution.generations": 9, "episode.growth": 0})
    steps = []

    def count_steps(measures: dict[str, np.ndarray]) -> np.ndarray:
        steps.append(10 * measures["seconds"].sum())
        return measures["displacement"] * (1 - measures["touched"])

    seconds = measure_median_seconds(lambda: evobot.evolve(world, controller=Residual(), fitness=count_steps), 2)
    yield "Training a module with a LayerNorm and a skip, `arena`, population 1,000", sum(steps) / 3 / seconds / 1e6


def measure_gymnasium_environments() -> Iterator[TableRow]:
    single_env = gymnasium.make("evobot/World-v0", world=OPEN_WORLD)
    vector_env = gymnasium.make_vec("evobot/World-v0", 1000, world=OPEN_WORLD)
    actions = np.random.default_rng(0).uniform(-1, 1, (300, 1000, 2)).astype("float32")

    def step_single_env() -> None:
        for action in actions[:10].reshape(-1, 2):
            if any(single_env.step(action)[2:4]):
                single_env.reset()

    for env in (single_env, vector_env):
        env.reset(seed=0)
    yield "Gymnasium, one environment, the open arena", 10_000 / measure_median_seconds(step_single_env) / 1e6
    single_env = gymnasium.make("evobot/World-v0", world={"size": [200, 150], "goal": {}})
    single_env.reset(seed=0)
    yield "The same with a goal and the default formula", 10_000 / measure_median_seconds(step_single_env) / 1e6
    yield (
        "Gymnasium, 1,000 copies of the open arena",
        300_000 / measure_median_seconds(lambda: [vector_env.step(batch) for batch in actions]) / 1e6,
    )


def main() -> None:
    with limit_cpu_affinity(1), contextlib.chdir(Path(__file__).parent):
        print_table("The bundled worlds", "World | Random nets, M steps/s | Its champion", measure_bundled_worlds())
        print_table(
            "Contact and new rooms", "Job | M steps/s | Share of the benchmark maze's", measure_relative_throughput()
        )
        print_table(
            "Other jobs",
            "Job | M steps/s",
            (
                row
                for rows in (
                    measure_world_variants(),
                    measure_custom_module(),
                    measure_function_controller(),
                    measure_gymnasium_environments(),
                )
                for row in rows
            ),
        )


if __name__ == "__main__":
    main()

"""Sweeps over a custom controller, fitness function and search."""

import json
from pathlib import Path

import numpy as np
import pytest
from torch import nn

import evobot

ROOM = {
    "name": "room",
    "size": [200, 150],
    "starts": {"random": 2},
    "episode": {"seconds": 1, "end_on": [], "growth": 0},
    "fitness": {"formula": "x", "success": "x > 100"},
    "evolution": {"population": 4, "episodes": 2, "validation": 4, "generations": 1},
}


class RandomSearch:
    def __init__(self, world, seed, gene_count):
        self.rng = np.random.default_rng(seed)
        self.gene_count = gene_count

    def ask(self):
        return self.rng.standard_normal((6, self.gene_count))

    def tell(self, chromosomes, fitness):
        pass


def create_module(world, seed):
    return nn.Linear(len(world.inputs), 2)


def create_constant_fitness(value):
    return lambda measures: 0 * measures["x"] + value


def test_custom_run_matches_evolve():
    vary = {"controller": {"linear": create_module}, "search": {"random": RandomSearch}}
    row = evobot.sweep(ROOM, seeds=2, vary=vary, episodes=10).runs[1]
    world = evobot.load_world(ROOM)
    search = RandomSearch(world, 1, 2 * len(world.inputs) + 2)
    run = evobot.evolve(world, 1, controller=create_module(world, 1), search=search)
    assert row["fitness"] == evobot.assess(run.model, episodes=10).fitness


def test_custom_search_runs_once_per_seed_beside_algorithms_at_same_budget():
    seeds = []

    def create_search(world, seed):
        seeds.append(seed)
        return RandomSearch(world, seed, world.gene_count)

    vary = {"search": {"random": create_search}}
    sweep = evobot.sweep(ROOM, seeds=2, algorithms=["es", "ga"], vary=vary, changes={"evolution.max_steps": 900})
    assert seeds == [0, 1]
    assert all(900 <= row["training_steps"] < 900 + 6 * 20 + 3 * 40 for row in sweep.runs)
    populations = next(row["values"] for row in sweep.differences if row["key"] == "evolution.population")
    assert populations == {"algorithm es": 4, "algorithm ga": 4, "search random": 6}


def sense_x(state):
    return state.x / 100


@pytest.mark.parametrize("sensors", [sense_x, {"east": sense_x}])
def test_run_with_sensor_matches_evolve(sensors):
    vary = {"sensors": {"east": sensors, "default": None}, "search": {"random": RandomSearch}}
    row = evobot.sweep(ROOM, seeds=1, vary=vary, episodes=10).runs[0]
    search = RandomSearch(None, 0, evobot.add_sensors(ROOM, {"east": sense_x}).gene_count)
    run = evobot.evolve(ROOM, sensors={"east": sense_x}, search=search)
    assert row["fitness"] == evobot.assess(run.model, episodes=10).fitness


def test_sensors_of_world_apply_to_every_algorithm():
    world = evobot.add_sensors(ROOM, {"east": sense_x})
    sweep = evobot.sweep(world, seeds=1, algorithms=["ga", "neat"], changes={"evolution.max_steps": 100})
    description = next(row["value"] for row in sweep.equalized if row["key"] == "sensors")
    assert description == f"{len(evobot.load_world(ROOM).inputs) + 1} inputs, with Python sensors"


def test_different_fitness_functions_are_compared_only_by_success_rate():
    vary = {"fitness": {"three": create_constant_fitness(3), "default": None}}
    with pytest.warns(UserWarning, match="fitness does not compare"):
        sweep = evobot.sweep(ROOM, seeds=1, vary=vary, episodes=8)
    assert sweep.runs[0]["fitness"] == 3
    assert {row["measure"] for row in sweep.comparisons} == {"success_rate", "evaluations"}
    assert [axes.get_title() for axes in sweep.plot().axes] == ["room, fitness three", "room, fitness default"]


def test_changed_code_never_gives_stored_result():
    for value in (3, 4):
        sweep = evobot.sweep(ROOM, seeds=1, vary={"fitness": {"mine": create_constant_fitness(value)}}, out="out")
        assert sweep.runs[0]["fitness"] == value


def test_custom_run_is_not_reused_as_default_run():
    evobot.sweep(ROOM, seeds=1, vary={"fitness": {"mine": create_constant_fitness(3)}}, out="out")
    Path("out/runs.csv").unlink()
    assert evobot.sweep(ROOM, seeds=1, out="out").runs[0]["fitness"] == evobot.evolve(ROOM).fitness


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"serch": {"mine": RandomSearch}}, "did you mean 'search'"),
        ({"search": {"mine": RandomSearch(None, 0, 1)}}, r"must be a function of \(world, seed\)"),
        ({"search": {"mine": lambda: None}}, r"must take \(world, seed\)"),
        ({"controller": {"mine": lambda world, seed: None}}, "returned None"),
        ({"fitness": {1: None}}, "non-empty string"),
    ],
)
def test_invalid_custom_code_is_rejected(vary, message):
    with pytest.raises(evobot.InputError, match=message):
        evobot.sweep(ROOM, seeds=1, vary=vary)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_command_loads_custom_code_from_file(cli):
    Path("room.json").write_text(json.dumps(ROOM))
    Path("mine.py").write_text("def seven(measures):\n    return 0 * measures['x'] + 7\n")
    output = cli("sweep", "room.json", "--seeds", 1, "--vary", "fitness=mine.py:seven,default", "--json")[1]
    row = json.loads(output)["summary"][0]
    assert (row["setting.fitness"], row["fitness"]) == ("seven", 7)

"""Resuming is rejected after any change that affects episodes or scores, and allowed after any other."""

import numpy as np
import pytest
from torch import nn

import evobot
from evobot import InputError

TINY = {"evolution.population": 4, "evolution.generations": 1, "evolution.validation": 4, "episode.seconds": 1}
ROOM = {
    "size": [200, 150],
    "food": [{"name": "apple", "color": "lime"}, {"name": "pear"}],
    "controller": {"hidden": []},
}
ROOM |= {"robot": {"sensors": [{"type": "food"}]}, "fitness": {"formula": "x", "success": "x > 100"}}
SWAPPED_NAMES = {"food.0.name": "pear", "food.1.name": "apple"}


def resume_with_changes(world, initial_changes, later_changes, **options):
    first_run = evobot.evolve(world, changes=TINY | initial_changes, **options)
    return evobot.evolve(world, changes={"evolution.generations": 2} | later_changes, resume=first_run, **options)


@pytest.mark.parametrize(("key", "values"), [("color", ("red", "lime")), ("name", ("poison", "apple"))])
def test_resume_with_swapped_food_reports_difference(key, values):
    with pytest.raises(InputError, match=rf'food\[0\]\.{key}: changed from "{values[1]}" to "{values[0]}"'):
        resume_with_changes("poison", {}, {f"food.0.{key}": values[0], f"food.1.{key}": values[1]})


@pytest.mark.parametrize(
    "initial_changes",
    [
        {"robot.sensors.0.of": "apple"},
        {"fitness.formula": "total(distance_apple)"},
        {"episode.end_when": "eaten_pear"},
        {"variables": {"gap": {"step": "distance_apple"}}},
    ],
)
def test_resume_rejects_renamed_referenced_entity(initial_changes):
    with pytest.raises(InputError, match=r"food\[0\]\.name"):
        resume_with_changes(ROOM, initial_changes, SWAPPED_NAMES)


def test_resume_with_python_fitness_rejects_any_rename():
    with pytest.raises(InputError, match=r"food\[0\]\.name"):
        resume_with_changes(ROOM, {}, SWAPPED_NAMES, fitness=lambda measures: measures["eaten_apple"])


@pytest.mark.parametrize("name", ["name", "color", "description"])
def test_resume_rejects_change_to_variable_with_cosmetic_name(name):
    with pytest.raises(InputError, match=rf"variables\.{name}\.start: changed from 1.0 to 2.0"):
        resume_with_changes(ROOM, {"variables": {name: {"start": 1}}}, {"variables": {name: {"start": 2}}})


def test_resume_rejects_reordered_variables():
    variables = {"a": {"step": "b + 1"}, "b": {"step": "2 * a"}}
    with pytest.raises(InputError, match='variables: changed from "a, b" to "b, a"'):
        resume_with_changes(ROOM, {"variables": variables}, {"variables": dict(reversed(variables.items()))})


def test_resume_with_cosmetic_changes_matches_uninterrupted_run():
    cosmetic_changes = SWAPPED_NAMES | {"food.0.color": "red", "name": "renamed", "robot.description": "New text"}
    resumed_run = resume_with_changes(ROOM, {}, cosmetic_changes)
    assert resumed_run.history == evobot.evolve(ROOM, changes=TINY | {"evolution.generations": 2}).history


def test_resume_accepts_success_change_and_rounding_error():
    later_changes = {"fitness.success": "distance_apple >= 0", "size": [200.00000000000003, 150]}
    assert resume_with_changes(ROOM, {}, later_changes).success == 1


def make_fitness(offset=1000.0, penalty=0.0, noise=0.0):
    rng = np.random.default_rng()

    def compute_fitness(measures):
        distance = measures["displacement"]
        return offset + distance - penalty * (distance < 3) + noise * rng.random(distance.shape)

    return compute_fitness


class ScaledLinear(nn.Linear):
    def __init__(self, gain):
        super().__init__(16, 2)
        self.gain = gain

    def forward(self, readings):
        return (self.gain * super().forward(readings)).tanh()


def resume_with_code(old_code, new_code):
    overrides = TINY | {"evolution.population": 24, "episode.growth": 0}
    evobot.evolve("arena", changes=overrides, out="run", **old_code)
    return evobot.evolve("arena", changes={"evolution.generations": 2}, out="run", resume=True, **new_code)


@pytest.mark.parametrize(
    ("old_options", "new_options"),
    [({}, {"offset": 0}), ({}, {"offset": 1001}), ({}, {"penalty": 5}), ({"noise": 1}, {"noise": 1, "offset": 0})],
)
def test_resume_rejects_changed_fitness_function(old_options, new_options):
    with pytest.raises(InputError, match=r"fitness function.*start_from"):
        resume_with_code({"fitness": make_fitness(**old_options)}, {"fitness": make_fitness(**new_options)})


def test_resume_rejects_changed_module():
    with pytest.raises(InputError, match=r"controller module.*start_from"):
        resume_with_code({"controller": ScaledLinear(1)}, {"controller": ScaledLinear(1.01)})


@pytest.mark.parametrize("noise", [0, 100])
def test_resume_accepts_unchanged_stochastic_code(noise):
    old_code, new_code = ({"fitness": make_fitness(noise=noise), "controller": ScaledLinear(1)} for _ in range(2))
    assert resume_with_code(old_code, new_code).generation == 2

"""Defaults depend on values alone, and overrides give the same world from a file, a loaded world and a model."""

import copy
import pickle
import random

import pytest
from helpers import DATA, WORLDS

import evobot
from evobot.config.overrides import set_value
from evobot.config.spec import WorldSpec
from evobot.controllers.model import Model, open_model
from evobot.issues import IssueCode, WorldError
from evobot.resolve.loader import load_spec, parse_world
from evobot.training.run_directory import read_checkpoint

ROOM = {"size": [200, 150], "goal": {}}
ROBOT_MODELS = ["scribbler", "e-puck", "khepera", "jackal", "sonar-car", "turtlebot3", "thymio"]
MINIMAL_WORLDS = [
    *({"size": [400, 300], "goal": {}, "robot": {"model": model}} for model in ROBOT_MODELS),
    *(
        {"size": [400, 300], "robot": {"model": model, "sensors": [{"type": "range"}]}}
        for model in ("jackal", "turtlebot3")
    ),
    ROOM | {"robot": {"command": "steer", "sensors": [{"type": "camera"}, {"type": "bumper"}]}},
    ROOM | {"evolution": {"algorithm": "novelty"}},
    ROOM | {"evolution": {"mutation": {"rate": 0.1}}},
    {"kind": "runner"},
]
OVERRIDES = [
    {"robot.model": "e-puck"},
    {"robot.max_speed": 31, "episode.wait": 1},
    {"robot.sensors.0.noise": 0.05},
    {"episode.seconds": 17},
    {"evolution.population": 60, "evolution.generations": 12},
    {"evolution.algorithm": "cmaes"},
    {"controller": {"type": "gru"}},
]


def list_values(resolved, explicit, path=()):
    """Yield every (path, value) in `resolved` that can be written into `explicit`, at every depth."""
    if path:
        yield path, resolved
    if isinstance(resolved, dict):
        for key, value in resolved.items():
            yield from list_values(value, explicit.get(key) if isinstance(explicit, dict) else None, (*path, key))
    elif isinstance(resolved, list) and isinstance(explicit, list) and len(explicit) == len(resolved):
        for index, value in enumerate(resolved[:3]):
            if isinstance(value, dict):
                yield from list_values(value, explicit[index], (*path, index))


def resolve_with_values(data, values):
    data = copy.deepcopy(data)
    for path, value in values:
        set_value(data, path, value)
    return parse_world(WorldSpec(data)).to_dict()


def try_load_world(source, changes):
    try:
        return evobot.load_world(source, changes).to_dict()
    except WorldError as error:
        return error.issues


@pytest.mark.parametrize(
    "source", [*WORLDS, *MINIMAL_WORLDS], ids=lambda source: source if isinstance(source, str) else ""
)
def test_writing_resolved_value_is_idempotent(source):
    data = load_spec(source).data
    expected = parse_world(WorldSpec(data)).to_dict()
    values = list(list_values(expected, data))
    for path, value in values:
        assert resolve_with_values(data, [(path, value)]) == expected, path
    rng = random.Random(0)
    for _ in range(5):
        subset = [pair for pair in values if rng.random() < 0.3]
        assert resolve_with_values(data, subset) == expected


@pytest.mark.parametrize("name", WORLDS)
def test_overrides_agree_for_file_loaded_world_and_model(name):
    world = evobot.load_world(name)
    model_world = open_model(name).world
    for overrides in OVERRIDES:
        expected = try_load_world(name, overrides)
        assert try_load_world(world, overrides) == expected, overrides
        actual = try_load_world(model_world, overrides)
        if getattr(world, "self_play", False) and overrides.keys() & {"robot.model", "controller"}:  # of both teams
            assert [issue.path for issue in actual] == [("teams", 1, "genes")]
            continue
        for team in actual.get("teams", ()) if isinstance(actual, dict) else ():
            team.pop("genes", None)  # a co-evolved model also holds its opponents
        if not name.startswith("maze-"):  # those models were trained with further overrides
            assert actual == expected, overrides


def test_override_of_model_without_spec_resolves_its_defaults_again():
    world = open_model(DATA / "format-2/rays").world
    robot = evobot.load_world(world, {"robot.model": "e-puck"}).robot
    assert (robot.extent, robot.max_speed) == ((7.4, 7.4), 12.9)


@pytest.mark.parametrize("directory", sorted(DATA.glob("format-*/*")), ids=str)
def test_override_of_stored_model_preserves_other_settings(directory):
    world = read_checkpoint(directory).world
    assert evobot.load_world(world, {"name": "other"}).to_dict() == world.to_dict() | {"name": "other"}


def test_saved_model_keeps_explicit_value_that_equals_default():
    world = evobot.load_world(ROOM | {"robot": {"max_speed": 20}})
    Model.from_genes(world, evobot.flatten(evobot.make_controller(world))).save("model.safetensors")
    assert evobot.load_world(open_model("model.safetensors").world, {"robot.model": "e-puck"}).robot.max_speed == 20


def test_default_formula_with_other_weights_still_ends_on_collision():
    formula = evobot.load_world(ROOM).fitness.formula.replace("0.5 *", "0.25 *")
    assert evobot.load_world(ROOM, {"fitness.formula": formula}).episode.end_on == ("stall", "goal", "touch")


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, ("rays", "es")),
        ({"controller.units": 6}, ("rays", "es")),
        ({"controller.hidden": [3]}, ("dense", "ga")),
        ({"controller.hidden": [3], "evolution.sigma": 0.1}, ("dense", "es")),
        ({"evolution.elites": 0.1}, ("rays", "ga")),
        ({"evolution.elites": 0.1, "evolution.sigma": 0.1}, ("rays", "ga")),
        ({"evolution.novelty_threshold": 0.1}, ("rays", "novelty")),
    ],
)
def test_key_selects_controller_or_algorithm_that_defines_it(overrides, expected):
    world = evobot.load_world(ROOM, overrides)
    assert (world.controller.type, world.evolution.algorithm) == expected


def test_resolved_world_has_only_keys_of_its_algorithm():
    assert evobot.load_world(ROOM).to_dict()["evolution"].keys().isdisjoint({"mutation", "islands", "cells"})


@pytest.mark.parametrize("overrides", [{"robot.wheel_limit": None}, {"fitness.success": None}])
def test_stated_null_survives_serialization(overrides):
    world = evobot.load_world(ROOM | {"robot": {"model": "turtlebot3"}}, overrides)
    restored = evobot.load_world(world.to_dict())
    assert (restored.robot.wheel_limit, restored.fitness.success) == (world.robot.wheel_limit, world.fitness.success)


def test_resolving_does_not_modify_spec():
    spec = load_spec("chase")
    expected = copy.deepcopy(spec.data)
    parse_world(spec)
    assert spec.data == expected


def test_world_pickles_without_its_derived_data():
    world = evobot.load_world("push")
    evobot.sense(world, [[50, 50, 0]])
    assert pickle.loads(pickle.dumps(world)) == world


def test_issue_in_team_has_its_path_and_code():
    with pytest.raises(WorldError) as error:
        evobot.load_world("chase", {"teams.1.fitness.formula": "missing"})
    (issue,) = error.value.issues
    assert (issue.path, issue.code) == (("teams", 1, "fitness", "formula"), IssueCode.UNKNOWN_NAME)

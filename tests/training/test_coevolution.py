"""Teams: their format, stored opponents, co-evolution, and PettingZoo's interface."""

import copy
import json
from pathlib import Path

import numpy as np
import pettingzoo.test
import pytest
import torch
from helpers import DISC, SHORT_RUN_ARGUMENTS, SHORT_RUN_OVERRIDES, sample_genes

import evobot
from evobot import InputError
from evobot.controllers.model import open_model
from evobot.gym import WorldEnv
from evobot.pettingzoo import parallel_env
from evobot.training.run_directory import read_checkpoint

STILL = {"hidden": [], "output": "linear"}
RAY = {"type": "range", "angles": [0], "offset": 0, "range": 200}
DUEL = {
    "size": [200, 100],
    "teams": [
        {
            "name": "cat",
            "robot": {"body": DISC, "ramp_seconds": 0, "mass": 3, "sensors": [RAY | {"of": "mice"}]},
            "starts": [[30, 50, 0]],
            "controller": STILL,
            "fitness": {"formula": "touched_mice"},
        },
        {
            "name": "mice",
            "robot": {"model": "e-puck", "count": 2, "sensors": [{"type": "bearing", "of": "cat"}, RAY]},
            "starts": [[[71.7, 50, 90], [150, 20, 0]]],
            "controller": STILL,
            "fitness": {"formula": "mean(distance_cat) - touched_cat"},
        },
    ],
    "episode": {"seconds": 3.5},
}


def test_each_team_has_separate_body_sensors_and_measures():
    env = parallel_env(DUEL)
    readings, _ = env.reset(seed=0)
    assert readings["cat_0"] == pytest.approx([38 / 200])
    assert readings["mice_0"] == pytest.approx([0, 1, 41.7 / 200, 0.25], abs=1e-6)
    totals = dict.fromkeys(env.agents, 0.0)
    while env.agents:
        _, rewards, _, truncated, infos = env.step({"cat_0": [1, 0], "mice_0": [0, 0], "mice_1": [0, 0]})
        totals = {name: total + rewards[name] for name, total in totals.items()}
    assert all(truncated.values()) and (infos["cat_0"]["touched_mice"], infos["mice_1"]["touched_cat"]) == (1, 0.5)
    assert infos["cat_0"]["path_length"] == pytest.approx(30 + 40 * 3 / 3.15, abs=0.3)  # momentum is shared
    assert totals["cat_0"] == 1 and totals["mice_0"] == pytest.approx(infos["mice_0"]["mean(distance_cat)"] - 0.5)


@pytest.mark.parametrize("name", ["aggregate", "chase", "crossing", "haul", "arena"])
def test_pettingzoo_api_tests_pass(name):
    pettingzoo.test.parallel_api_test(parallel_env(name), num_cycles=60)
    pettingzoo.test.parallel_seed_test(lambda: parallel_env(name), num_cycles=20)


def test_copied_environment_continues_independently():
    env = parallel_env("chase")
    env.reset(seed=1)
    duplicate, actions = copy.deepcopy(env), dict.fromkeys(env.agents, (1, 0.2))
    ends = [[each.step(actions) for _ in range(10)][-1][0] for each in (duplicate, env)]
    assert all((ends[0][name] == ends[1][name]).all() for name in actions)


def test_team_champions_match_between_torch_and_compiled():
    world = open_model("chase").world
    recorded = evobot.evaluate(world, "chase", starts=1, seconds=2, record=True).robots[0, 0]
    starts = {f"teams.{i}.starts": [recorded[0, i].tolist()] for i in (0, 1)}
    env, nets = (
        parallel_env(evobot.load_world("chase", starts)),
        {n: evobot.load_model(f"chase/{n}") for n in world.team_names},
    )
    readings, _ = env.reset()
    for _ in range(20):
        with torch.no_grad():
            actions = {name: nets[name[:-2]](torch.tensor(row)[None])[0].numpy() for name, row in readings.items()}
        readings, *_ = env.step(actions)
    assert env._stream.simulation.get_poses(0) == pytest.approx(recorded[-1], abs=0.5)


def test_resolved_world_round_trips_for_every_team_view():
    for side in evobot.load_world("chase").team_views:
        repeated = evobot.load_world(side.to_dict())
        assert (
            repeated.to_dict() == side.to_dict() and repeated.robot.max_speed == {"predator": 40, "prey": 50}[side.team]
        )


def test_coevolution_is_identical_across_threads_and_resume():
    overrides = SHORT_RUN_OVERRIDES | {"evolution.generations": 23}
    complete = evobot.evolve("chase", changes=overrides, threads=1)
    evobot.evolve("chase", changes=overrides, out="run", callback=lambda run: run.generation == 13)
    resumed = evobot.evolve("chase", out="run", resume=True)
    for first, second in zip((complete, *complete.others), (resumed, *resumed.others), strict=True):
        assert first.history == second.history and (first.chromosome == second.chromosome).all()
    assert resumed.opponent_archive["generations"].tolist() == [0, 10, 20] and Path("run/tournament.png").exists()
    assert resumed.tournament().fitness["prey"].shape == (3, 3)
    for name, model in resumed.teams.items():
        assert evobot.assess(f"run/{name}").fitness == model.score["fitness"]


def test_opponent_archive_is_bounded_and_evenly_spaced():
    overrides = {
        "evolution.population": 2,
        "evolution.generations": 700,
        "episode.seconds": 0.1,
        "evolution.validation": 1,
    }
    evobot.evolve(DUEL, changes=overrides | {"evolution.episodes": 1}, out="run")
    generations = read_checkpoint(Path("run")).opponent_archive["generations"]
    assert (len(generations), generations[0], generations[-1]) == (32, 0, 700) and np.diff(generations).max() <= 40


@pytest.mark.parametrize("algorithm", ["ga", "cmaes"])
def test_other_algorithms_coevolve_and_resume(algorithm):
    overrides = SHORT_RUN_OVERRIDES | {"evolution.algorithm": algorithm}
    complete = evobot.evolve(DUEL, changes=overrides)
    stopped = evobot.evolve(DUEL, changes=overrides, callback=lambda run: run.generation == 2)
    assert evobot.evolve(DUEL, resume=stopped).others[0].history == complete.others[0].history


def test_stored_opponent_is_embedded_in_run(cli):
    Path("Lab").mkdir()
    open_model("chase/prey").save("Lab/Quick.safetensors")
    data = json.loads(evobot.resolve.loader.find_world("chase").read_text("utf-8"))
    data["teams"][1] = {"name": "prey", "model": "Quick.safetensors", "starts": data["teams"][1]["starts"]}
    Path("Lab/hunt.json").write_text(json.dumps(data), "utf-8")
    assert cli("train", "Lab/hunt.json", *SHORT_RUN_ARGUMENTS)[0] == 0
    assert WorldEnv("Lab/hunt.json").reset()[0].shape == (len(open_model("hunt").world.inputs),)
    assert parallel_env("Lab/hunt.json").possible_agents == ["predator_0"]
    Path("Lab/Quick.safetensors").unlink()
    assert (open_model("hunt/prey").chromosome == open_model("chase/prey").chromosome).all()
    assert cli("eval", "hunt")[0] == cli("export", "hunt", "hunter.pt")[0] == 0


def test_team_champion_exports_by_team_name(cli):
    status, _, stderr = cli("export", "chase", "a.pt2")
    assert status == 2 and "as in chase/predator" in stderr
    assert cli("export", "chase/prey", "a.pt2")[0] == 0
    readings = torch.rand(3, len(open_model("chase/prey").world.inputs))
    assert torch.equal(torch.export.load("a.pt2").module()(readings), evobot.load_model("chase/prey")(readings))
    assert "did you mean 'prey'?" in cli("eval", "chase/pray")[2]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"teams.1.name": "cat"}, r"teams\[1\].name: 'cat' duplicates teams\[0\]"),
        ({"robot.count": 2}, r"robot: must be set per team in a world with teams"),
        ({"team": "dog"}, "has no team named 'dog'"),
        ({"teams.1.fitness.formula": "touched_kat"}, r"teams\[1\].fitness.formula: .*did you mean 'touched_cat'"),
        (
            {"teams.0.starts": [[70, 50, 0]]},
            r"teams\[1\].starts\[0\]: the robot at \[71.7, 50\] overlaps that of teams\[0\]",
        ),
        ({"teams.0.model": "arena"}, r"teams\[0\].model: 'arena' is incompatible with the team 'cat'"),
        ({"teams.0.model": "dino"}, r"teams\[0\].model: .*must be a built-in controller that was trained in an arena"),
        ({"teams.0.model": "nothing"}, r"teams\[0\].model: there is no model file"),
        ({"teams.0.genes": [1, 2]}, r"teams\[0\].genes: has 2 values, but the controller has 4"),
        ({"food": [{"name": "cat"}]}, r"food\[0\].name: 'cat' is a team's"),
    ],
)
def test_invalid_team_setting_raises_error(overrides, message):
    with pytest.raises(InputError, match=message):
        evobot.load_world(DUEL, overrides)


def test_single_team_features_reject_multiple_teams():
    with pytest.raises(InputError, match=r"teams\[1\]: this team has no controller parameters"):
        evobot.evaluate(DUEL, sample_genes(DUEL, 1))
    with pytest.raises(InputError, match="fitness: supports only one evolving team"):
        evobot.evolve(DUEL, fitness=lambda measures: measures["x"])
    with pytest.raises(InputError, match=r"use evobot\.pettingzoo"):
        WorldEnv("crossing")

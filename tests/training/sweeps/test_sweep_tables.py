"""Sweep tables have unique columns and every team's champion, and test only comparable values."""

import json
from pathlib import Path

import pandas as pd
import pytest

import evobot
from evobot.controllers.model import open_model
from evobot.resolve.loader import load_spec

TINY = {"evolution.population": 4, "evolution.generations": 1, "evolution.validation": 4}
ROOM = {"size": [200, 150], "goal": {}, "episode": {"seconds": 1}}
FIXED_SCALE = ROOM | {"fitness": {"formula": "x", "success": "x > 100"}}
ALL_MEASURES = {"fitness", "success_rate", "evaluations"}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def get_tested_measures(world, vary, changes=None):
    sweep = evobot.sweep(world, seeds=1, vary=vary, changes=TINY | (changes or {}))
    return {row["measure"] for row in sweep.comparisons}


def test_variables_do_not_overwrite_sweep_columns():
    starts = {"seed": 9, "world": 10, "evaluations": 11, "success_rate": 5, "folder": 6, "size": 7, "charge": 8}
    world = FIXED_SCALE | {"name": "room", "variables": {name: {"start": value} for name, value in starts.items()}}
    evobot.sweep(world, seeds=2, vary={"size": [[200, 150]]}, changes=TINY, out="sweep")
    row = pd.read_csv("sweep/runs.csv").iloc[1]
    assert row[["seed", "world", "evaluations", "size"]].tolist() == [1, "room", 8, "[200, 150]"]
    assert row["charge"] == starts.pop("charge")
    assert {name: row[f"measure.{name}"] for name in starts} == starts


def test_varied_key_does_not_collide_with_column():
    sweep = evobot.sweep(ROOM, seeds=1, vary={"fitness": [{"formula": "3"}]}, changes=TINY)
    for row in (sweep.runs[0], sweep.summary[0]):
        assert (row["setting.fitness"], row["fitness"]) == ('{"formula": "3"}', 3)


def test_variables_do_not_displace_columns_of_episode_table():
    world = FIXED_SCALE | {"variables": {"episode": {"start": 7}, "episode_": {"start": 8}}}
    frame = evobot.assess(lambda readings: (0, 0), world, episodes=2).to_frame()
    assert frame["episode"].tolist() == [0, 1]
    assert frame.loc[0, ["measure.episode", "episode_"]].tolist() == [7, 8]


def test_sweep_saves_every_team_champion():
    overrides = TINY | {"episode.seconds": 2}
    row = evobot.sweep("chase", seeds=1, changes=overrides, out="sweep").runs[0]
    for team, expected_model in evobot.evolve("chase", changes=overrides).teams.items():
        model = open_model(f"sweep/{row['folder']}/{team}")
        assert model.chromosome.tolist() == expected_model.chromosome.tolist()
        assert row[f"teams.{team}.fitness"] == evobot.assess(model).fitness
    assert (row["team"], row["opponents"]) == ("predator", "the final champion of prey")
    assert evobot.sweep("chase", seeds=1, changes=overrides, out="sweep").runs[0] == row


def test_different_default_formulas_are_not_compared(cli):
    Path("room.json").write_text(json.dumps({"size": [200, 150], "goal": {}}))
    options = [part for key, value in TINY.items() for part in ("--set", f"{key}={value}")]
    _, output, _ = cli("sweep", "room.json", "--seeds", 1, "--vary", "robot.max_speed=20,40", "--json", *options)
    result = json.loads(output)
    assert {row["measure"] for row in result["comparisons"]} == {"evaluations"}
    assert "fitness.formula" in result["not_compared"][0]["differences"]


def test_skipped_comparison_is_reported():
    with pytest.warns(UserWarning, match=r"fitness does not compare.*they differ in fitness\.formula"):
        evobot.sweep(FIXED_SCALE, seeds=1, vary={"fitness.formula": ["x", "y"]}, changes=TINY)


@pytest.mark.parametrize(
    ("vary", "overrides", "untested_measures"),
    [
        ({"robot.max_speed": [20, 40]}, {}, set()),
        ({"fitness.success": ["x > 1", "x > 2"]}, {}, {"success_rate"}),
        ({"fitness.combine": ["mean", "sum"]}, {}, {"fitness"}),
        ({"starts.random": [2, 4]}, {"fitness.combine": "sum"}, {"fitness"}),
        ({"episode.seconds": [1, 2]}, {}, {"fitness", "success_rate"}),
        ({"fitness.formula": ["x", "2 * x"]}, {"evolution.target": 50}, {"fitness", "evaluations"}),
        ({"variables.gain.start": [1, 2]}, {"fitness.formula": "total(gain * x)"}, {"fitness"}),
    ],
)
def test_only_values_with_same_scale_are_compared(vary, overrides, untested_measures):
    assert get_tested_measures(FIXED_SCALE, vary, overrides) == ALL_MEASURES - untested_measures


def test_results_are_compared_only_for_same_opponents():
    world = load_spec("chase", {"episode.seconds": 1}).data
    assert get_tested_measures(world, {"evolution.sigma": [0.1, 0.2]}) == {"evaluations"}
    world["teams"][1] = {"name": "prey", "model": "chase/prey", "starts": world["teams"][1]["starts"]}
    assert get_tested_measures(world, {"evolution.sigma": [0.1, 0.2]}) == ALL_MEASURES
    assert get_tested_measures(world, {"teams.1.robot.max_speed": [20, 50]}) == {"evaluations"}


def test_world_without_success_formula_has_no_success_rate():
    world = ROOM | {"goal": None, "fitness": {"formula": "x"}}
    sweep = evobot.sweep(world, seeds=1, vary={"robot.max_speed": [20, 40]}, changes=TINY)
    assert (sweep.runs[0]["success"], sweep.runs[0]["success_rate"], sweep.summary[0]["success"]) == (None, None, None)
    assert {row["measure"] for row in sweep.comparisons} == {"fitness", "evaluations"}

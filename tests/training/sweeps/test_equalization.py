"""Algorithms in one sweep get the same budget, initialization, sensors and test episodes."""

import json
from pathlib import Path

import pandas as pd
import pytest

import evobot
from evobot.training.sweeps.jobs import create_jobs

# Every episode runs its 10 steps, so a generation of 4 chromosomes with 2 episodes each takes 80.
ROOM = {
    "name": "room",
    "size": [200, 150],
    "starts": {"random": 2},
    "episode": {"seconds": 1, "end_on": [], "growth": 0},
    "fitness": {"formula": "x", "success": "x > 100"},
    "evolution": {"population": 4, "episodes": 2, "validation": 4, "generations": 1},
}


def resolve_worlds(world, algorithms, changes=None, equalize=True):
    choices = {"evolution.algorithm": algorithms}
    return [job.world for job in create_jobs([world], choices, 1, changes or {}, equalize=equalize, test_episodes=None)]


def test_step_budget_replaces_stopping_rules_of_world():
    world = ROOM | {"evolution": ROOM["evolution"] | {"budget": 100, "stop_early": True}}
    sweep = evobot.sweep(world, seeds=1, algorithms=["es", "ga"], changes={"evolution.max_steps": 1000})
    for _, curve in sweep.to_frame("curves").groupby("evolution.algorithm"):
        assert curve["steps"].iloc[-2] < 1000 <= curve["steps"].iloc[-1]
    assert sweep.curves[0]["steps"] == 4 * 2 * 10 + 4 * 10  # training, and the validation of the mean


def test_default_budget_is_that_of_world():
    assert [world.evolution.max_steps for world in resolve_worlds("race", ["es", "ga"])] == [20e6, 20e6]


def test_generations_set_by_user_remain_the_budget():
    worlds = resolve_worlds("race", ["es", "ga"], {"evolution.generations": 3})
    assert [(world.evolution.generations, world.evolution.max_steps) for world in worlds] == [(3, None)] * 2


@pytest.mark.parametrize(
    ("algorithms", "changes", "equalize", "expected"),
    [
        (["es", "ga"], {}, True, ["heuristic", "heuristic"]),
        (["es", "ga"], {}, False, ["heuristic", "random"]),
        (["es", "ga"], {"evolution.initialization": "random"}, True, ["random", "random"]),
        (["es", "neat"], {}, True, ["random", "random"]),
    ],
)
def test_initialization_is_shared(algorithms, changes, equalize, expected):
    worlds = resolve_worlds("race", algorithms, changes, equalize)
    assert [world.evolution.initialization for world in worlds] == expected


@pytest.mark.parametrize("name", ["office", "crossing", "dino"])
def test_neat_gets_sensors_of_other_algorithms(name):
    assert resolve_worlds(name, ["es", "neat"])[1].interface == evobot.load_world(name).interface


def test_stored_run_is_scored_again_in_common_test_episodes():
    evobot.sweep(ROOM, seeds=1, vary={"evolution.validation": [4]}, out="out")
    row = evobot.sweep(ROOM, seeds=1, vary={"evolution.validation": [4, 12]}, out="out").runs[0]
    assert row["scored_on"] == "12 unseen test episodes"
    assert row["fitness"] == evobot.assess(Path("out", row["folder"]), episodes=12).fitness


def test_summary_separates_runs_from_episodes():
    sweep = evobot.sweep(ROOM, seeds=3, episodes=20, out="out")
    rates = sorted(evobot.assess(Path("out", row["folder"]), episodes=20).success for row in sweep.runs)
    assert sweep.summary[0]["episode_success_rate"] == rates[1]
    assert sweep.summary[0]["successful_runs"] == sum(rate >= 0.9 for rate in rates)


def test_conditions_are_printed_and_stored(cli):
    Path("room.json").write_text(json.dumps(ROOM | {"evolution": {"validation": 4, "episodes": 2}}))
    command = ("sweep", "room.json", "--seeds", 1, "--algorithms", "es,ga", "--set", "evolution.max_steps=500")
    assert "evolution.population: 128 (algorithm es); 200 (algorithm ga)" in cli(*command)[1]
    result = json.loads(cli(*command, "--json")[1])
    assert {"world": "room", "key": "evolution.max_steps", "value": 500} in result["equalized"]
    table = pd.read_csv("runs/room-sweep/conditions.csv")
    assert table[table["key"] == "evolution.population"]["value"].tolist() == ["128", "200"]


def test_directory_without_added_columns_can_be_continued_and_plotted(cli):
    first = evobot.sweep(ROOM, seeds=1, out="out")
    Path("out/.evobot-tables.json").unlink()
    for name, columns in {"runs": ["training_steps", "scored_on"], "curves": ["steps", "champion_scored_on"]}.items():
        table = pd.read_csv(f"out/{name}.csv", dtype=str, keep_default_na=False)
        table.drop(columns=columns).to_csv(f"out/{name}.csv", index=False, lineterminator="\n")
    assert cli("plot", "out", "old.png")[0] == 0
    assert "without their step counts" in cli("plot", "out", "old.png", "--x", "steps")[2]
    assert evobot.sweep(ROOM, seeds=2, out="out").runs[0] == first.runs[0]

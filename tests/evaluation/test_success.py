"""A success rate or a fitness is reported only when it is defined for the world."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import evobot
from evobot.controllers.model import open_model

SWARM = {
    "size": [300, 300],
    "goal": {"center": [150, 150], "radius": 30},
    "robot": {"count": 4},
    "starts": [[[150, 150, 0], [30, 30, 0], [30, 270, 0], [270, 30, 0]]],  # one robot of four is on the goal
    "episode": {"seconds": 1},
}


def stand_still(readings):
    return 0, 0


def compute_success(world, formula):
    return evobot.assess(stand_still, evobot.load_world(world, {"fitness.success": formula})).success


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("reached", 0),
        ("reached and not touched_wall", 0),
        ("reached or touched", 0),
        ("not not reached", 0),
        ("where(reached, 1, 0)", 0),
        ("not reached", 0),
        ("reached > 0 and not touched_wall", 1),
        ("reached == 0.25", 1),
    ],
)
def test_team_condition_is_true_only_for_fraction_of_one(formula, expected):
    assert compute_success(SWARM, formula) == expected


@pytest.mark.parametrize(
    ("formula", "expected"), [("where(reached, 8, 4)", 5), ("reached and not touched", 0.25), ("not reached", 0.75)]
)
def test_team_fitness_weights_conditions_by_fraction(formula, expected):
    assert evobot.assess(stand_still, SWARM | {"fitness": {"formula": formula}}).fitness == expected


def test_adding_condition_never_increases_success_rate():
    rng = np.random.default_rng(0)
    operands = ["x / 200", "y / 80 - 1", "not x / 100 - 1", "x > 90", "0.5", "-1", "x < 50 or y / 120"]
    world = {"size": [200, 150], "episode": {"seconds": 0.1}, "evolution": {"validation": 32}}
    for first, second in rng.choice(operands, (12, 2)):
        assert compute_success(world, f"({first}) and ({second})") <= compute_success(world, str(first))


@pytest.mark.parametrize("command", [(1, 1), (1, 0.5), (1, 0.25), (0.5, -1)])
def test_circling_in_empty_room_fails(command):
    assert evobot.assess(lambda readings: command, {"size": [200, 150]}, episodes=16).success == 0


@pytest.mark.parametrize(
    ("content", "formula"),
    [
        ({}, "x"),
        ({"goal": {}}, "path_length"),
        ({"markings": [{"type": "circle", "center": [50, 50], "radius": 9, "name": "dock"}]}, "-distance_dock"),
        ({"food": [{"name": "apple"}, {"name": "poison"}]}, "eaten_apple - eaten_poison"),
    ],
)
def test_custom_formula_without_task_reward_has_no_default_success(content, formula):
    world = {"size": [200, 150], "fitness": {"formula": formula}} | content
    assert evobot.load_world(world).fitness.success is None


def test_custom_formula_keeps_success_of_rewarded_task():
    world = {"size": [200, 150], "goal": {}, "food": [{}], "variables": {"gain": {"step": "route_progress"}}}
    assert evobot.load_world(world, {"fitness.formula": "gain"}).fitness.success == "reached * (1 - touched)"


def test_world_without_success_reports_no_rate(cli):
    teams = [{"name": "predator", "fitness": {"formula": "touched_prey"}}, {"name": "prey", "model": "chase/prey"}]
    evolution = {"generations": 1, "population": 4, "validation": 8}
    world = {"size": [300, 300], "teams": teams, "episode": {"seconds": 2}, "evolution": evolution}
    Path("hunt.json").write_text(json.dumps(world))
    _, output, progress = cli("train", "hunt.json")
    assert "%" not in output + progress
    assert json.loads(cli("eval", "hunt", "--json")[1])["success"] is None
    assert cli("report", "hunt", "hunt.html")[0] == 0


def test_eval_names_opponent_and_episode_count(cli):
    assert "of 8 unseen episodes against the champion of predator" in cli("eval", "chase/prey", "--episodes", 8)[1]


def test_report_of_one_fixed_start_shows_count():
    world = {"size": [100, 100], "starts": [[50, 50, 0]], "episode": {"seconds": 1}, "fitness": {"success": "x > 0"}}
    assert "<strong>1/1</strong>" in evobot.report(stand_still, "report.html", world).read_text("utf-8")


def test_render_runs_all_steps_of_long_episode():
    world = {"size": [100, 100], "starts": [[50, 50, 0]], "episode": {"seconds": 600}}
    step_count = 0

    def count_steps(readings):
        nonlocal step_count
        step_count += 1
        return 0, 0

    evobot.render(world, "paths.png", count_steps)
    assert step_count >= 6000


def test_assess_without_python_fitness_returns_nan_fitness():
    overrides = {"evolution.generations": 0, "evolution.population": 4}
    run = evobot.evolve("arena", changes=overrides, fitness=lambda measures: measures["x"])
    with pytest.warns(UserWarning, match="fitness="):
        assessment = evobot.assess(run.model)
    assert math.isnan(assessment.fitness)


def test_step_table_limit_is_checked_before_scoring(cli, monkeypatch):
    monkeypatch.setattr("evobot.evaluation.assessment.assess_chromosome", lambda *arguments: pytest.fail("scored"))
    overrides = ["--set", "episode.end_on=[]"]
    status, _, error = cli("eval", "arena", "--seconds", 100000, "--episodes", 100, "--steps", "big.csv", *overrides)
    assert status == 2
    assert "the limit is 20,000,000 cells" in error


def test_pdf_has_no_type_3_font(cli):
    cli("compare", "arena", "--plot", "figure.pdf")
    assert b"/Type3" not in Path("figure.pdf").read_bytes()


@pytest.mark.filterwarnings("ignore::evobot.validation.emit.WorldWarning")
def test_variable_name_does_not_change_initial_weights():
    def get_first_champion(name):
        world = {"size": [200, 150], "goal": {}, "variables": {name: {}}, "fitness": {"formula": f"reached + {name}"}}
        overrides = {"evolution.generations": 0, "evolution.population": 2, "episode.seconds": 0.1}
        return open_model(evobot.evolve(world, changes=overrides).model).chromosome.tolist()

    assert get_first_champion("pushed_switch") == get_first_champion("pressed_switch")

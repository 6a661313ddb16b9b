"""Tests self-play: its resolved defaults, training, and the errors for teams that differ."""

import json
from pathlib import Path

import numpy as np
import pygame
import pytest

import evobot
from evobot.controllers.model import open_model
from evobot.visualization.viewer.viewer import Viewer

SHORT_RUN = {"evolution.generations": 12, "evolution.population": 8, "evolution.validation": 4, "episode.seconds": 3}
FIELD = {
    "size": [180, 120],
    "self_play": True,
    "objects": [{"type": "circle", "radius": 3, "name": "ball", "center": [90, 60]}],
    "markings": [
        {"type": "box", "center": [x, 60], "size": [12, 50], "name": name} for x, name in ((6, "west"), (174, "east"))
    ],
    "teams": [
        {"name": "red", "starts": [[40, 50, 20]], "fitness": {"success": "ball_in_east"}},
        {"name": "blue", "starts": [[140, 70, 200]], "fitness": {"success": "ball_in_west"}},
    ],
}


def test_goal_aliases_follow_from_the_successes():
    red, blue = evobot.load_world(FIELD).teams
    assert red.aliases == {"own_goal": "west", "opponent_goal": "east"}
    assert blue.aliases == {"own_goal": "east", "opponent_goal": "west"}


def test_both_sides_score_equally_in_a_point_symmetric_field():
    world = evobot.load_world(FIELD, {"episode.seconds": 1})
    model = evobot.evolve(world, changes={"evolution.generations": 2, "evolution.sigma": 2}).model
    red, blue = (evobot.assess(model.get_team_model(name)) for name in ("red", "blue"))
    assert red.measures["path_length"] > 1
    assert red.measures["path_length"] == pytest.approx(blue.measures["path_length"], rel=1e-4)
    assert red.fitness == pytest.approx(blue.fitness, rel=1e-4)


def test_teams_with_different_inputs_are_rejected():
    teams = [
        team | {"robot": {"sensors": [{"type": "range", "count": 3 + i}]}} for i, team in enumerate(FIELD["teams"])
    ]
    with pytest.raises(evobot.InputError, match="same inputs"):
        evobot.load_world(FIELD | {"teams": teams})


def test_team_setting_overrides_the_shared_one():
    assert [team.robot.mass for team in evobot.load_world("sumo", {"teams.1.robot.mass": 2}).teams] == [0.5, 2]


def test_resumed_run_equals_uninterrupted_run():
    expected = evobot.evolve("sumo", changes=SHORT_RUN)
    evobot.evolve("sumo", changes=SHORT_RUN, out="run", callback=lambda run: run.generation == 10)
    resumed = evobot.evolve("sumo", changes=SHORT_RUN, out="run", resume=True)
    assert np.array_equal(resumed.chromosome, expected.chromosome)
    assert np.array_equal(open_model("run/blue").chromosome, expected.chromosome)


def test_team_named_after_a_color_has_that_color():
    assert [team.robot.color for team in evobot.load_world("sumo").teams] == ["red", "blue"]


def test_command_writes_the_run_and_reports_match_rates(cli):
    overrides = [part for key, value in SHORT_RUN.items() for part in ("--set", f"{key}={value}")]
    status, output, _ = cli("train", "sumo", *overrides, "--json")
    assert status == 0 and Path("runs/sumo/tournament.png").exists()
    assert sum(json.loads(output)[f"{name}_rate"] for name in ("win", "draw", "loss")) == pytest.approx(1)


@pytest.mark.parametrize("algorithm", ["es", "neat"])
def test_cluster_run_equals_local_run(algorithm):
    distributed = pytest.importorskip("distributed")
    changes = SHORT_RUN | {"evolution.algorithm": algorithm}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, processes=False, dashboard_address=None, host="127.0.0.1", protocol="tcp"
    ) as cluster:
        remote = evobot.evolve("sumo", changes=changes, scheduler=cluster.scheduler_address)
    assert remote.history == evobot.evolve("sumo", changes=changes).history


@pytest.mark.parametrize("name", ["sumo", "soccer"])
def test_champion_plays_against_the_keyboard(name, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    viewer = Viewer(evobot.load_world(name), open_model(name), is_manual=True)
    start_poses = viewer.live.poses.copy()
    for _ in range(3):
        pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_s, mod=0, unicode="s"))
    viewer.run_frame()
    assert (viewer.live.poses != start_poses).any(axis=1)[:2].tolist() == [False, True]

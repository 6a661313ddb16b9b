"""Tests wins, draws and losses, and the round robin with its ratings."""

import json
import runpy

import numpy as np
import pytest
from helpers import ROOT

import evobot
from evobot.evaluation.round_robin import compute_ratings

RULES_PATH = ROOT / "examples/match_rules.py"
RULES = runpy.run_path(str(RULES_PATH))
SPRINT = {
    "size": [200, 100],
    "self_play": True,
    "fitness": {"success": "x > opponent.x + 5"},
    "teams": [{"name": "red", "starts": [[20, 25, 0]]}, {"name": "blue", "starts": [[20, 75, 0]]}],
    "episode": {"seconds": 3},
}


def test_faster_player_wins_on_both_sides_and_equal_players_draw():
    players = {"slow": lambda _: (0.3, 0), "fast": lambda _: (1, 0), "twin": lambda _: (0.3, 0)}
    result = evobot.tournament(SPRINT, players, episodes=2)
    assert result.wins.tolist() == [[0, 0, 0], [2, 0, 2], [0, 0, 0]]
    assert [(row["player"], row["draws"]) for row in result.standings] == [("fast", 0), ("slow", 2), ("twin", 2)]


def test_ratings_reproduce_the_scores_of_an_elo_model():
    ratings = np.array([1300, 1500, 1700])
    points = 1e6 / (1 + 10 ** ((ratings - ratings[:, None]) / 400)) * (1 - np.eye(3))
    assert compute_ratings(points) == pytest.approx(ratings, abs=0.01)


@pytest.mark.parametrize(
    ("name", "rule", "min_win_rate"), [("sumo", "stand_still", 0.95), ("soccer", "chase_ball", 0.75)]
)
def test_bundled_champion_beats_a_rule(name, rule, min_win_rate):
    assert evobot.tournament(name, [name, RULES[rule]], episodes=200).matches[0]["win_rate"] >= min_win_rate


def test_one_sides_wins_are_the_others_losses(cli):
    red, blue = (evobot.assess(f"sumo/{team}", episodes=40).match_rates for team in ("red", "blue"))
    assert (red["win_rate"], red["draw_rate"]) == (blue["loss_rate"], blue["draw_rate"])
    assert 0 < red["win_rate"] < 1


def test_command_rates_functions_from_a_file(cli):
    players = [f"{RULES_PATH}:{name}" for name in ("stand_still", "charge")]
    _, output, _ = cli("tournament", "sumo", *players, "--episodes", "10", "--json")
    assert [row["player"] for row in json.loads(output)["standings"]] == players[::-1]


@pytest.mark.parametrize(
    ("world", "players", "message"),
    [
        ("arena", ["arena", "notebook"], "two teams"),
        ("sumo", ["sumo"], "two or more"),
        ("sumo", ["sumo", "dino"], "dino"),
    ],
)
def test_invalid_tournament_is_rejected(world, players, message):
    with pytest.raises(evobot.InputError, match=message):
        evobot.tournament(world, players)

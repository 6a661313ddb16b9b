"""Tests formulas that read another team's values or an entity's position, and objects that respawn."""

import math

import numpy as np
import pytest
from multi_robot_helpers import PLAIN, run_policy

import evobot


def create_world(formula, **more):
    teams = [
        {"name": name, "robot": PLAIN, "starts": [[x, 20, 0]], "fitness": {"formula": formula}}
        for name, x in (("red", 30), ("blue", 130))
    ]
    return {
        "size": [200, 100],
        "objects": [{"type": "circle", "radius": 3, "name": "ball", "center": [70, 80]}],
        "markings": [{"type": "circle", "center": [100, 40], "radius": 5, "name": "spot"}],
        "variables": {"twice_x": {"step": "2 * x"}},
        "teams": teams,
        "episode": {"seconds": 1},
    } | more


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("opponent.x", 130),
        ("blue.twice_x - red.twice_x", 200),
        ("mean(opponent.x - x)", 100),
        ("ball.x + 1000 * ball.y", 80070),
        ("distance(ball, spot)", 50),
        ("distance(opponent, ball)", math.hypot(60, 60)),
    ],
)
def test_reference_has_its_geometric_value(formula, expected):
    model = evobot.evolve(create_world(formula), changes={"evolution.generations": 0, "episode.wait": 5}).model
    assert evobot.assess(model).fitness == pytest.approx(expected)


@pytest.mark.parametrize(
    ("formula", "message"),
    [("opponent.twice", "twice_x"), ("ball.speed", "only .x and .y"), ("distance(ball)", "two"), ("bal.x", "'ball'")],
)
def test_invalid_reference_is_rejected(formula, message):
    with pytest.raises(evobot.InputError, match=message):
        evobot.load_world(create_world(formula))


@pytest.mark.parametrize("respawn", [False, True])
def test_object_respawns_at_its_start(respawn):
    ball = {"type": "circle", "radius": 3, "center": [40, 50], "when": "abs(seconds - 4) > 0.25", "respawn": respawn}
    _, poses = run_policy(
        {"size": [200, 100], "robot": PLAIN, "starts": [[20, 50, 0]], "objects": [ball]}, [[1, 0]], 45
    )
    assert poses[35, 1, 0] > 70
    assert np.array_equal(poses[-1, 1, :2], [40, 50]) == respawn

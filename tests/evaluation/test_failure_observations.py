"""Tests that the hint for a poor result reports what happened."""

import pytest

import evobot
from evobot.evaluation.outcomes import format_summary

WORLD = {
    "size": [300, 200],
    "objects": [{"type": "circle", "radius": 4, "center": [115, 100]}],
    "goal": {"center": [250, 100], "for": "object"},
    "starts": [[100, 100, 0]],
    "robot": {"gripper": True, "sensors": [{"type": "range"}]},
    "episode": {"seconds": 5},
}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ((-0.5, 0, -1), "never touched the object in 100% of episodes"),
        ((0.5, 0, 1), "ended while still carrying in 100% of episodes"),
    ],
)
def test_hint_reports_common_failure(command, expected):
    assert f"the robot {expected}." in format_summary(evobot.assess(lambda readings: command, WORLD))


@pytest.mark.parametrize(("fitness", "expected"), [({}, False), ({"formula": "reached"}, True)])
def test_hint_mentions_only_explicit_formula(fitness, expected):
    world = {key: WORLD[key] for key in ("size", "starts", "episode")} | {
        "goal": {"center": [250, 100]},
        "fitness": fitness,
    }
    assert ("fitness.formula" in format_summary(evobot.assess(lambda readings: (1, 0), world))) == expected

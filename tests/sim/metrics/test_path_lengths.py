"""Tests `spl`, and the lengths of route legs around walls, against values from geometry."""

import math

import pytest
from helpers import build_commands, run_commands

import evobot

ROBOT = {"body": {"type": "circle", "radius": 10}, "ramp_seconds": 0, "max_speed": 20}
DIVIDER = {"type": "line", "points": [[300, 0], [300, 300]]}
# From (100, 100) to (500, 100): two tangents to the 10 cm disc around the divider's end, and the arc between them.
DETOUR_LENGTH = 2 * math.sqrt(2 * 200**2 - 10**2) + 10 * (math.pi / 2 + 2 * math.asin(10 / math.hypot(200, 200)))


def measure_episode(goal, *phases, walls=(), start=(100, 100, 0), end_on=("goal",)):
    world = {
        "size": [600, 400],
        "walls": walls,
        "starts": [start],
        "goal": goal,
        "robot": ROBOT,
        "episode": {"end_on": end_on},
    }
    return run_commands(world, build_commands(*phases))[0].measures[0]


def test_spl_is_shortest_length_over_driven_length():
    measures = measure_episode({"center": [200, 100], "radius": 11}, ((-1, 0), 20), ((1, 0), 100))
    assert measures["spl"] == pytest.approx(89 / (40 + 130))


def test_spl_excludes_motion_after_arrival():
    assert measure_episode({"center": [200, 100]}, ((1, 0), 200), end_on=())["spl"] > 0.97


def test_spl_is_zero_without_arrival():
    assert measure_episode({"center": [500, 100]}, ((1, 0), 20))["spl"] == 0


def test_spl_is_zero_after_collision():
    measures = measure_episode({"center": [200, 100]}, ((-1, 0), 50), ((1, 0), 150))
    assert (measures["reached"], measures["spl"]) == (1, 0)


@pytest.mark.parametrize("stop", [[500, 100], {"one_of": [[500, 100]]}], ids=["fixed", "random"])
def test_route_legs_go_around_walls(stop):
    measures = measure_episode({"route": [stop, [100, 100]]}, ((0, 0), 1), walls=[DIVIDER])
    assert measures["route_distance"] == pytest.approx(2 * DETOUR_LENGTH, rel=0.03)


def test_moving_along_detour_is_route_progress():
    """The move increases the straight distance to the first stop."""
    measures = measure_episode({"route": [[320, 100], [100, 100]]}, ((1, 0), 50), walls=[DIVIDER], start=(280, 100, 90))
    total_length = measures["route_distance"] / (1 - measures["route_progress"])
    assert measures["route_progress"] * total_length == pytest.approx(100, rel=0.05)


@pytest.mark.parametrize("name", ["spl", "covered_fraction"])
def test_format_2_variable_replaces_later_measure(name):
    variables = {name: {"start": 5, "step": f"{name} + 1"}}
    world = {"format": 2, "size": [300, 300], "goal": {}, "variables": variables, "fitness": {"formula": name}}
    assert evobot.assess(lambda readings: (0, 0), world, episodes=1, seconds=1).fitness == 15

"""A lap is counted only when the robot traverses the route, regardless of waypoint overlap."""

import math

import numpy as np
import pytest
from helpers import DISC, build_commands, run_commands

FORWARD, BACKWARD, STOP = (1, 0), (-1, 0), (0, 0)


def run_route(route, start_x, *phases, loop=True):
    """Return the measures of a robot that moves 2 cm along y = 75 in each step, with waypoints of radius 15."""
    world = {
        "size": [300, 150],
        "goal": {"route": [[x, 75] for x in route], "loop": loop, "radius": 15},
        "starts": [[start_x, 75, 0]],
        "robot": {"body": DISC, "ramp_seconds": 0},
    }
    return run_commands(world, build_commands(*phases))[0].measures[0]


@pytest.mark.parametrize("loop", [True, False])
@pytest.mark.parametrize(
    "route", [[100, 110], [105, 105], [100, 100], [104, 104.5, 105], [100, 110, 110, 100], [90, 121]]
)
@pytest.mark.parametrize("phases", [[(STOP, 40)], [(FORWARD, 1), (BACKWARD, 2), (FORWARD, 1)] * 10])
def test_standing_or_oscillating_in_place_completes_no_lap(route, phases, loop):
    assert run_route(route, 105, *phases, loop=loop)["laps"] == 0


def test_stationary_robot_has_zero_progress():
    assert run_route([100, 110], 105, (STOP, 100))["route_progress"] == 0


def test_each_round_trip_between_overlapping_waypoints_is_one_lap():
    assert run_route([100, 110], 110, *[(BACKWARD, 5), (FORWARD, 5)] * 3)["laps"] == 3


def test_each_return_to_single_waypoint_is_one_lap():
    assert run_route([100, 100], 100, *[(FORWARD, 20), (BACKWARD, 20)] * 3)["laps"] == 3


@pytest.mark.parametrize(("route", "expected"), [(range(100, 200, 2), 50), ([190, 100], 1)])
def test_one_step_reaches_waypoints_only_in_their_order(route, expected):
    world = {
        "size": [400, 150],
        "goal": {"route": [[x, 75] for x in route], "radius": 3},
        "starts": [[95, 75, 0]],
        "robot": {"body": DISC, "ramp_seconds": 0, "max_speed": 1000},
    }
    assert run_commands(world, build_commands((FORWARD, 1)))[0].measures["waypoints"][0] == expected


@pytest.mark.parametrize("lateral_offset", [0, 10])
def test_dense_route_counts_every_lap_of_fast_robot(lateral_offset):
    """The waypoints are 3 cm apart, and the robot drives 3.5 circles at 10 cm a step."""
    angles = np.linspace(0, math.tau, 201)[1:]
    radius = 100 - lateral_offset
    world = {
        "size": [300, 300],
        "goal": {"route": (150 + 100 * np.c_[np.cos(angles), np.sin(angles)]).tolist(), "loop": True, "radius": 20},
        "starts": [[150 + radius, 150, 90]],
        "robot": {"body": DISC, "ramp_seconds": 0, "max_speed": 100, "max_turn": math.degrees(100 / radius)},
    }
    step_count = round(3.5 * math.tau * radius / 10)
    assert run_commands(world, build_commands(((1, 1), step_count)))[0].measures["laps"][0] == 3

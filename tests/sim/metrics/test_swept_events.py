"""Crossings of markings, and touches between robots, that begin and end within one step."""

import math

import numpy as np
import pytest
import shapely
from helpers import DISC, build_commands, create_geometry, run_commands

import evobot
from evobot.sim.builders import sample_episodes
from evobot.sim.simulation import Simulation

# The robot's centre is at x = 50, 70, 90 and 110 after each step.
FAST_ROOM = {"size": [200, 100], "starts": [[50, 50, 0]], "robot": {"body": DISC, "ramp_seconds": 0, "max_speed": 200}}
MARKINGS = [
    {"type": "circle", "center": [77, 50], "radius": 2},
    {"type": "circle", "center": [80, 79.5], "radius": 30},
    {"type": "box", "center": [77, 50], "size": [0.1, 30]},
    {"type": "box", "center": [80, 75], "size": [40, 40], "angle": 45},
    {"type": "line", "points": [[72, 20], [82, 80]], "width": 0.1},
]
COUNTER = {"variables": {"visits": {"step": "visits + in_spot"}}}


def run_fast(world):
    return run_commands(FAST_ROOM | world, build_commands(((1, 0), 3)))[0].measures[0]


@pytest.mark.parametrize("marking", MARKINGS)
def test_rule_detects_marking_crossed_within_one_step(marking):
    assert run_fast({"markings": [marking | {"name": "spot"}]} | COUNTER)["visits"] == 1


def test_rule_detects_goal_crossed_within_one_step():
    world = {"goal": {"center": [77, 50], "radius": 2, "name": "spot"}, "episode": {"end_on": []}}
    assert run_fast(world | COUNTER)["visits"] == 1


def test_marking_beside_path_is_not_entered():
    marking = {"type": "circle", "center": [77, 52.01], "radius": 2, "name": "spot"}
    assert run_fast({"markings": [marking]} | COUNTER)["visits"] == 0


@pytest.mark.parametrize("marking", [MARKINGS[1], MARKINGS[3]])
def test_on_marking_counts_crossing_of_edge(marking):
    chord = create_geometry(marking).intersection(shapely.LineString([(50, 50), (110, 50)]))
    assert run_fast({"markings": [marking]})["on_marking"] == pytest.approx(chord.length / 60, rel=0.02)


@pytest.mark.parametrize(("gap", "expected"), [(-0.04, 1), (0.02, 0)])
def test_grazing_contact_between_box_robots_is_detected(gap, expected):
    """Two boxes turn 15 degrees in place. Their corners pass each other in mid-step, `gap` cm apart."""
    headings = -math.degrees(math.atan2(5, 10)) - np.linspace(1, 14, 40)
    starts = [[[50, 50, heading], [50 + math.hypot(20, 10) + gap, 50, heading]] for heading in headings]
    robot = {"body": {"type": "box", "size": [20, 10]}, "count": 2, "ramp_seconds": 0, "max_turn": 150}
    world = evobot.load_world({"size": [150, 100], "robot": robot, "starts": starts})
    simulation = Simulation(world, sample_episodes(world, 0, len(starts)), len(starts), steps=1)
    simulation.restart_episodes(np.arange(len(starts)))
    simulation.step((0, 1))
    assert simulation.measures["touched_robot"].tolist() == [expected] * len(starts)

"""Tests that the planner takes a car through manoeuvres that a point on the grid path would not describe."""

import math

import numpy as np
import pytest
from planner_helpers import make_untrained_model, make_wall

import evobot
from evobot.sim.planning.maneuvers import compute_steering_waypoint

CAR = {"body": {"type": "box", "size": [40, 22]}, "command": "steer", "max_speed": 40}
TURNING_RADIUS = 24 / math.tan(math.radians(30))


def run_episode(**world):
    return evobot.assess(make_untrained_model({"size": [500, 400], "robot": CAR} | world))


def test_car_reverses_out_of_dead_end_narrower_than_its_turning_circle():
    dead_end = make_wall((200, 165), (400, 165), (400, 235), (200, 235))
    result = run_episode(walls=[dead_end], starts=[[350, 200, 0]], goal={"center": [450, 200], "radius": 20})
    assert result.success == 1
    assert result.measures["reversing"] > 150


def test_car_reaches_goal_inside_its_turning_circle():
    goal = {"center": [250, 200 + TURNING_RADIUS], "radius": 10}
    assert run_episode(walls=[make_wall((0, 20), (50, 20))], starts=[[250, 200, 0]], goal=goal).success == 1


def test_car_carries_object_to_goal():
    objects = [{"type": "circle", "radius": 6, "center": [100, 300]}]
    goal = {"center": [400, 100], "radius": 30, "for": "object"}
    assert run_episode(robot=CAR | {"gripper": True}, objects=objects, goal=goal, starts=[[250, 200, 0]]).success == 1


def test_car_sweeps_room():
    result = run_episode(size=[400, 300], robot=CAR | {"brush_width": 40}, starts=[[200, 150, 0]])
    assert result.measures["covered_fraction"] >= 0.95


@pytest.mark.parametrize("gear", [1, -1])
@pytest.mark.parametrize(("point", "radians"), [((50, 0), 0), ((50, 50), 1.4), ((50, -50), -1.4)])
def test_waypoint_bearing_is_maximal_for_point_on_turning_circle(point, radians, gear):
    waypoint = compute_steering_waypoint(50, (0, 0, 1, 0), (gear * point[0], point[1]), gear * 10)
    assert np.allclose(waypoint, (gear * 10 * math.cos(radians), 10 * math.sin(radians)))

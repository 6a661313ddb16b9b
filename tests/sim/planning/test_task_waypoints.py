"""Tests that the heuristic initial weights and the default planner sensors complete jobs around a wall."""

import numpy as np
import pytest
from planner_helpers import DISC_ROBOT, make_untrained_model, make_wall

import evobot

ROOMS = {
    "size": [400, 250],
    "walls": [make_wall((200, 0), (200, 120)), make_wall((200, 210), (200, 250))],
    "starts": [[50, 200, 0]],
    "robot": DISC_ROBOT,
}
DELIVERY = ROOMS | {
    "objects": [{"type": "circle", "radius": 7, "center": [120, 70]}],
    "goal": {"center": [320, 60], "radius": 20, "for": "object"},
}


def run_episode(world):
    return evobot.assess(make_untrained_model(world))


def test_object_is_pushed_through_door():
    assert run_episode(DELIVERY).success == 1


def test_object_is_lifted_once_and_released_in_goal():
    result = run_episode(DELIVERY | {"robot": DISC_ROBOT | {"gripper": True}})
    replay = result.replay(0)
    is_gripping = replay.commands[0, 0, : replay.steps.item(), 2] > 0
    assert result.success == 1
    assert np.count_nonzero(np.diff(is_gripping)) == 1


def test_object_that_is_too_heavy_to_lift_is_skipped():
    objects = [*DELIVERY["objects"], {"type": "circle", "radius": 7, "center": [260, 120], "mass": 5}]
    assert run_episode(DELIVERY | {"objects": objects, "robot": DISC_ROBOT | {"gripper": True}}).success == 1


def test_food_is_eaten_before_goal_ends_episode():
    """The goal is in the door, on the way to the food."""
    food = [{"center": [320, 40]}, {"center": [150, 30]}]
    result = run_episode(ROOMS | {"food": food, "goal": {"center": [200, 165], "radius": 40}})
    assert result.success == 1
    assert result.measures["seconds"] < result.seconds / 2


def test_light_behind_wall_is_found():
    assert run_episode(ROOMS | {"lights": [{"center": [320, 60]}]}).measures["light_distance"] < 20


def test_delivery_sensor_without_object_goal_error_names_cause():
    with pytest.raises(evobot.InputError, match='"for": "object"'):
        evobot.load_world(ROOMS | {"goal": {}, "robot": {"sensors": [{"type": "delivery"}]}})

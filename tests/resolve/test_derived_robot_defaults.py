"""Tests the defaults that follow from a robot's body and speed, and from a user's formulas."""

import pytest

import evobot

LARGE_ROBOT = {"body": {"type": "box", "size": [45, 40.02]}, "max_speed": 80}


def load_robot(robot, **keys):
    return evobot.load_world({"size": [1000, 1000], "robot": robot} | keys).robot


@pytest.mark.parametrize(
    ("robot", "expected"),
    [
        ({}, (13.34, 75)),
        (LARGE_ROBOT, (40.02, 225)),
        ({"max_speed": 40}, (13.34, 75)),
        ({"max_speed": 120}, (13.34, 225)),
        (LARGE_ROBOT | {"axle": 30, "sensor_range": 90}, (30, 90)),
    ],
)
def test_axle_and_range_scale_with_body_and_speed(robot, expected):
    resolved = load_robot(robot)
    assert (resolved.axle, resolved.sensors[0].range) == expected


@pytest.mark.parametrize("version", [1, 2])
def test_released_formats_keep_model_axle_and_range(version):
    resolved = load_robot(LARGE_ROBOT, format=version)
    assert (resolved.axle, resolved.sensors[0].range) == (13.34, 75)


def test_formula_names_get_sensors_except_hidden_parameters():
    robot = load_robot(
        {},
        movers=[{"type": "circle", "radius": 5, "path": [[100, 100], [200, 100]], "name": "cat"}],
        variables={"battery": {"start": 1, "step": "battery - dt / 60"}, "cue": {"start": 1}},
        fitness={"formula": "-distance_cat * cue", "success": "battery > 0"},
    )
    assert [getattr(sensor, "of", None) or getattr(sensor, "formula", None) for sensor in robot.sensors] == [
        None,
        "cat",
        "battery / (1 + abs(battery))",
        None,
    ]

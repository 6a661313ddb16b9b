"""Tests pose noise and odometry drift, through the readings of a goal sensor."""

import numpy as np
import pytest
from helpers import run_commands

import evobot


def make_world(**faults):
    robot = {"ramp_seconds": 0, "max_speed": 100, "sensors": [{"type": "goal", "range": 5000}]} | faults
    episode = {"seconds": 20, "end_on": []}
    return {
        "size": [4000, 1000],
        "starts": [[100, 500, 0]],
        "goal": {"center": [2100, 500]},
        "robot": robot,
        "episode": episode,
    }


def record_readings(world, command, step_count):
    """Return the (episodes, steps, 3) readings under a constant `command`."""
    return run_commands(world, np.tile(command, (400, step_count, 1)))[1].readings


def test_pose_noise_has_stated_deviation_and_correlation_time():
    errors = 5000 * record_readings(make_world(pose_noise=5), (0, 0), 21)[..., 2] - 2000
    assert errors[:, [0, 20]].std(axis=0) == pytest.approx([5, 5], rel=0.12)
    assert np.corrcoef(errors[:, 0], errors[:, 20])[0, 1] == pytest.approx(np.exp(-1), abs=0.12)


def test_heading_noise_has_stated_deviation():
    readings = record_readings(make_world(heading_noise=3), (0, 0), 1)[:, 0]
    assert np.degrees(np.arcsin(readings[:, 1])).std() == pytest.approx(3, rel=0.12)


def test_odometry_drift_grows_with_distance():
    """After 1 m, the distance error is up to 1% of that. The curvature's effect on it is negligible."""
    errors = 5000 * record_readings(make_world(odometry_drift=0.01), (1, 0), 11)[..., 2] - (2000 - 10 * np.arange(11))
    assert abs(errors[:, 0]).max() < 1e-3
    assert np.percentile(errors[:, 10], [0, 25, 100]) == pytest.approx([-1, -0.5, 1], abs=0.12)


def test_pose_faults_do_not_move_robot():
    _, recording = run_commands(make_world(pose_noise=5, odometry_drift=0.1), [[(1, 0)] * 10])
    assert recording.poses[0, -1, 0] == pytest.approx([200, 500, 0])


def test_format_2_turtlebot_has_exact_pose():
    data = {"size": [300, 300], "robot": {"model": "turtlebot3"}}
    assert evobot.load_world(data).robot.pose_noise == 2
    assert not evobot.load_world(data | {"format": 2}).robot.has_pose_faults

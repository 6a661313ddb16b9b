"""Tests the holonomic drive's motion, contacts and faults against values worked out by hand."""

import math

import numpy as np
import pytest

import evobot


def drive(commands, heading=0, seconds=2, world=None, **robot):
    """Return the recorded episode of constant `commands`."""
    robot = {"command": "holonomic", "body": {"radius": 10}, "max_speed": 50, "max_turn": 90, "ramp_seconds": 0} | robot
    data = {"size": [400, 400], "starts": [[200, 200, heading]], "robot": robot, "fitness": {"formula": "seconds"}}
    data |= {
        "controller": {"type": "dense", "hidden": [], "output": "linear"},
        "episode": {"seconds": seconds, "end_on": []},
    }
    loaded = evobot.load_world(data | (world or {}))
    genes = np.zeros((1, loaded.gene_count))
    genes[0, -3:] = commands
    return evobot.evaluate(loaded, genes, record=True)


@pytest.mark.parametrize(
    ("commands", "heading", "expected"),
    [
        ((0, 1, 0), 0, (200, 300, 0)),
        ((0, 1, 0), 90, (100, 200, 90)),
        ((-1, -1, 0), 0, (200 - 50 * math.sqrt(2), 200 - 50 * math.sqrt(2), 0)),
        ((0, 0, 0.5), 0, (200, 200, 90)),
    ],
)
def test_final_pose(commands, heading, expected):
    assert np.allclose(drive(commands, heading).poses[0, 0, -1], expected, atol=1e-4)


def test_translation_is_in_frame_at_start_of_step():
    assert np.allclose(drive((1, 0, 1)).poses[0, 0, 1], (205, 200, 9), atol=1e-4)


def test_ramp_limits_lateral_acceleration():
    assert drive((0, 1, 0), ramp_seconds=1).poses[0, 0, -1, 1] == pytest.approx(200 + 27.5 + 50)


def test_latency_delays_lateral_motion():
    assert drive((0, 1, 0), latency=0.25).poses[0, 0, -1, 1] == pytest.approx(200 + 50 * 1.75)


def test_lag_slows_lateral_motion():
    assert drive((0, 1, 0), lag=0.2).poses[0, 0, -1, 1] == pytest.approx(200 + 50 * 1.8, abs=0.01)


def test_dead_band_applies_to_whole_translation():
    assert drive((0.2, 0.2, 0), dead_band=0.25).measures["displacement"].item() > 28
    assert drive((0.1, 0.1, 0), dead_band=0.25).measures["displacement"].item() == 0


def test_wall_stops_lateral_motion():
    result = drive((0, 1, 0), seconds=6)
    assert result.poses[0, 0, -1, 1] == pytest.approx(390, abs=0.5)
    assert result.measures["stalled"].item() == 1


def test_robot_pushes_object_sideways():
    objects = [{"type": "box", "size": [20, 20], "center": [200, 240]}]
    assert drive((0, 1, 0), world={"objects": objects}).objects[0, 0, -1, 0, 1] == pytest.approx(320, abs=2)

"""Tests `covered_fraction` against areas from geometry, and the default coverage task."""

import math

import numpy as np
import pytest
import shapely
from helpers import build_commands, run_commands, sample_commands

import evobot

ROBOT = {"body": {"type": "circle", "radius": 15}, "brush_width": 30, "ramp_seconds": 0, "sensors": [{"type": "range"}]}
REACHABLE_AREA = 300 * 200 - (4 - math.pi) * 15**2  # the corners are out of reach


def make_world(**keys):
    return {"size": [300, 200], "starts": [[50, 100, 0]], "robot": ROBOT} | keys


def test_straight_sweep_covers_capsule():
    simulation, _ = run_commands(make_world(), build_commands(((1, 0), 50), ((-1, 0), 20)))
    expected = (100 * 30 + math.pi * 15**2) / REACHABLE_AREA
    assert simulation.measures["covered_fraction"][0] == pytest.approx(expected, rel=0.03)


def test_random_sweeps_match_buffered_paths():
    simulation, recording = run_commands(make_world(), sample_commands(np.random.default_rng(0), 6, 200))
    areas = shapely.area(shapely.buffer(shapely.linestrings(recording.poses[:, :, 0, :2]), 15))
    assert simulation.measures["covered_fraction"] == pytest.approx(areas / REACHABLE_AREA, rel=0.04)


def test_unreachable_room_is_not_counted():
    divided = make_world(size=[600, 200], walls=[{"type": "line", "points": [[300, 0], [300, 200]]}])
    fractions = [
        run_commands(world, build_commands(((1, 0), 50)))[0].measures["covered_fraction"][0]
        for world in (divided, make_world())
    ]
    assert fractions[0] == fractions[1]


def test_robots_share_one_floor():
    world = evobot.load_world(
        make_world(robot=ROBOT | {"count": 2}, starts=[[50, 50, 0], [50, 150, 0]], episode={"seconds": 5})
    )
    expected = 2 * (100 * 30 + math.pi * 15**2) / REACHABLE_AREA
    assert evobot.assess(lambda readings: (1, 0), world).measures["covered_fraction"] == pytest.approx(
        expected, rel=0.03
    )


def test_vacuum_sweeps_new_flats_within_twice_ideal_length():
    result = evobot.assess("vacuum", episodes=16, seed=7)
    assert result.success > 0.85
    assert np.median(result.values["path_length"]) < 2 * 0.75 * 700 * 500 / 34


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"size": [30000, 30000]}, "Increase 'brush_width'"),
        ({"robot": {"sensors": [{"type": "sweep"}]}}, "needs robot.brush_width"),
        ({"robot": {}, "fitness": {"formula": "covered_fraction"}}, "'robot.brush_width'"),
    ],
)
def test_invalid_coverage_world_error_names_cause(keys, message):
    with pytest.raises(evobot.InputError, match=message):
        evobot.load_world(make_world(**keys))

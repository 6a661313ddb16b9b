"""Tests the battery, and a sweep that returns to its dock."""

import numpy as np
import pytest
from planner_helpers import DISC_ROBOT, make_untrained_model, make_wall

import evobot
from evobot.controllers.model import Model

DOCK = {"type": "circle", "center": [30, 30], "radius": 15, "name": "charger"}
ROOM = {"size": [250, 150], "walls": [make_wall((125, 0), (125, 90))], "markings": [DOCK], "starts": [[30, 30, 0]]}
ROBOT = DISC_ROBOT | {"brush_width": 20, "dock": "charger"}


def run_stationary_robot(start, seconds):
    robot = ROBOT | {"battery_seconds": 8}
    world = evobot.load_world(
        ROOM | {"robot": robot, "starts": [start], "episode": {"seconds": seconds, "wait": seconds}}
    )
    return evobot.assess(Model.from_genes(world, np.zeros(world.gene_count)))


def test_charge_falls_linearly_off_dock():
    assert run_stationary_robot([80, 80, 0], seconds=2).measures["battery"] == pytest.approx(0.75)


def test_charge_stays_full_on_dock():
    assert run_stationary_robot([30, 30, 0], seconds=20).measures["battery"] == 1


def test_empty_battery_ends_episode():
    result = run_stationary_robot([80, 80, 0], seconds=20)
    assert result.measures["seconds"] == pytest.approx(8)
    assert result.outcomes.tolist() == ["ran out of charge"]


@pytest.mark.parametrize("battery", [{}, {"battery_seconds": 90}])
def test_sweep_ends_on_dock(battery):
    result = evobot.assess(make_untrained_model(ROOM | {"robot": ROBOT | battery}))
    measures = result.measures
    assert measures["covered_fraction"] >= 0.95
    assert np.hypot(measures["x"] - 30, measures["y"] - 30) <= 15
    assert 90 < measures["seconds"] < result.seconds


@pytest.mark.parametrize(
    ("robot", "message"),
    [(ROBOT | {"dock": "chargr"}, "no marking is named 'chargr'"), ({"dock": "charger"}, "needs 'brush_width'")],
)
def test_invalid_dock_error_names_cause(robot, message):
    with pytest.raises(evobot.InputError, match=message):
        evobot.load_world(ROOM | {"robot": robot})

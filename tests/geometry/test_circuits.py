"""Tests the generated circuits' geometry."""

import numpy as np
import pytest
import shapely

import evobot
from evobot.geometry.sampling import sample_arena


@pytest.fixture(scope="module")
def sample():
    world = evobot.load_world("f1tenth", {"layout": {"type": "circuit"}})
    return sample_arena(world, np.random.default_rng(0), 40)


def test_route_stays_between_walls_with_room_for_car(sample):
    for walls, route in zip(sample.layouts, sample.goal, strict=True):
        outer, inner = (shapely.Polygon(shape.points).buffer(0) for shape in walls.shapes)
        points = shapely.points(route[:, :2])
        assert shapely.contains(outer.difference(inner), points).all()
        assert shapely.distance(walls.outlines, points).min() > 50


def test_circuits_run_both_ways_round(sample):
    assert {shapely.LinearRing(route[:, :2]).is_ccw for route in sample.goal} == {True, False}


def test_circuits_have_hairpins_and_long_straights(sample):
    legs = np.diff(sample.goal[..., :2] @ (1, 1j), axis=1)
    turns = np.angle(legs[:, 1:] / legs[:, :-1])
    windows = np.lib.stride_tricks.sliding_window_view
    assert np.degrees(np.abs(windows(turns, 4, axis=1).sum(axis=2))).max() > 160
    assert np.degrees(np.abs(windows(turns, 12, axis=1)).sum(axis=2)).min() < 5


def test_circuit_that_does_not_fit_is_rejected():
    with pytest.raises(evobot.InputError, match="does not fit in 600 x 500"):
        evobot.load_world("f1tenth", {"size": [600, 500]})

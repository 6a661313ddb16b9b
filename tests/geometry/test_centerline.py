"""Centre lines, against the curves from which the roads were made."""

import math

import numpy as np
import pytest
import shapely
from track_pictures import ROAD_WIDTH, sample_centerline

from evobot.geometry.centerline import compute_centerline

ANNULUS = shapely.Point(0, 0).buffer(120, quad_segs=64).difference(shapely.Point(0, 0).buffer(80, quad_segs=64))


def test_annulus_has_mean_radius_and_constant_width():
    points, widths = compute_centerline(ANNULUS)
    assert np.hypot(*points.T) == pytest.approx(100, abs=0.7)
    assert widths == pytest.approx(40, abs=0.2)


def test_eccentric_annulus_has_ellipse_as_centerline():
    road = shapely.Point(0, 0).buffer(120, quad_segs=64).difference(shapely.Point(20, 0).buffer(80, quad_segs=64))
    points, widths = compute_centerline(road)
    assert np.hypot(*points.T) + np.hypot(*(points - (20, 0)).T) == pytest.approx(200, abs=1.5)
    assert (widths.min(), widths.max()) == pytest.approx((20, 60), abs=0.3)


@pytest.mark.parametrize("seed", range(8))
def test_buffered_curve_is_recovered_evenly_and_anticlockwise(seed):
    expected = sample_centerline(seed)
    centerline = compute_centerline(expected.buffer(ROAD_WIDTH / 2))
    ring = shapely.LinearRing(centerline.points)
    steps = np.hypot(*np.diff(centerline.points, axis=0).T)
    assert ring.hausdorff_distance(expected) < 0.06 * ROAD_WIDTH
    assert ring.is_ccw
    assert steps == pytest.approx(steps.mean(), rel=0.02)


@pytest.mark.parametrize("seed", range(8))
def test_waypoints_are_dense_and_near_the_middle(seed):
    expected = sample_centerline(seed)
    waypoints = compute_centerline(expected.buffer(ROAD_WIDTH / 2)).select_waypoints()
    assert shapely.LinearRing(waypoints).hausdorff_distance(expected) < 0.12 * ROAD_WIDTH
    assert max(map(math.dist, waypoints, np.roll(waypoints, 1, axis=0), strict=True)) < 1.05 * ROAD_WIDTH


def test_centerline_rounds_a_thin_wall_without_crossing_it():
    road = shapely.box(0, 0, 500, 100).difference(shapely.box(50, 49.9, 450, 50.1))
    route = shapely.LinearRing(compute_centerline(road).select_waypoints())
    assert route.distance(road.boundary) > 19


@pytest.mark.parametrize(("island_x", "expected_x"), [(90, 106.5), (110, 93.5)])
def test_island_is_passed_on_the_wider_side(island_x, expected_x):
    points, _ = compute_centerline(ANNULUS.difference(shapely.Point(island_x, 0).buffer(3)))
    crossing = shapely.LinearRing(points).intersection(shapely.LineString([(0, 0), (200, 0)]))
    assert crossing.x == pytest.approx(expected_x, abs=3.5)


def test_area_without_hole_has_no_centerline():
    assert compute_centerline(shapely.box(0, 0, 100, 10)) is None

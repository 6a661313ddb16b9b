"""Geometry that is computed for many layouts at once equals that of each layout alone."""

import numpy as np
import pytest
import shapely
from shapely import affinity

from evobot.config.shapes import Box, Circle, Line
from evobot.geometry.walls import Walls, get_outlines, list_segments, precompute_regions

SIZE = 200, 150


def sample_boxes(rng, is_aligned):
    """Return boxes that overlap each other and the border. Aligned ones also share edges and leave exact gaps."""
    values = rng.uniform((-20, -20, 5, 5, 0), (220, 170, 120, 60, 180), (rng.integers(12), 5))
    if is_aligned:
        values = np.ceil(values / (10, 10, 20, 20, 90)) * (10, 10, 20, 20, 90)
    return [Box(type="box", center=(x, y), size=(w, h), angle=angle) for x, y, w, h, angle in values.tolist()]


def make_polygon(box):
    (x, y), (width, height) = box.center, box.size
    return affinity.rotate(shapely.box(x - width / 2, y - height / 2, x + width / 2, y + height / 2), box.angle)


@pytest.mark.parametrize("clearance", [5, 10, 31, 80])
@pytest.mark.parametrize("is_aligned", [False, True])
def test_regions_of_rooms_equal_floor_minus_buffered_boxes(is_aligned, clearance):
    rng = np.random.default_rng(clearance)
    layouts = [Walls(SIZE, sample_boxes(rng, is_aligned)) for _ in range(150)]
    layouts.append(Walls(SIZE, [Box(type="box", center=(100, 75), size=(500, 500))]))
    precompute_regions(layouts, clearance)
    for walls in layouts:
        blocked = shapely.union_all([make_polygon(box).buffer(clearance, quad_segs=4) for box in walls.shapes])
        expected = shapely.box(0, 0, *SIZE).buffer(-clearance).difference(blocked, grid_size=1e-6)
        regions = walls.get_regions(clearance)
        assert shapely.union_all(regions).symmetric_difference(expected, grid_size=1e-6).area < 0.01
        assert list(shapely.area(regions)) == sorted(shapely.area(regions), reverse=True)


def test_segments_list_their_neighbours_and_layouts():
    bend = Line(type="line", points=((10, 10), (20, 10), (20, 30)))
    segments, layout_indices = list_segments([Walls(SIZE, []), Walls(SIZE, [bend])])
    assert layout_indices.tolist() == [0] * 4 + [1] * 6
    assert segments[0].tolist() == [[0, 0], [200, 0], [0, 150], [200, 150]]
    assert segments[3].tolist() == [[0, 150], [0, 0], [200, 150], [200, 0]]
    assert segments[8:].tolist() == [[[10, 10], [20, 10], [10, 10], [20, 30]], [[20, 10], [20, 30], [10, 10], [20, 30]]]


def test_outlines_belong_to_their_layouts():
    disc = Circle(type="circle", center=(100, 75), radius=10)
    box = Box(type="box", center=(100, 70), size=(10, 10))
    outlines = get_outlines([Walls(SIZE, [disc]), Walls(SIZE, []), Walls(SIZE, [box])])
    assert shapely.distance(outlines, shapely.Point(100, 90)) == pytest.approx([5, 60, 15], abs=0.1)

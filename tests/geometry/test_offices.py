"""Property tests of the office layout generator."""

import numpy as np
import pytest
import shapely
from helpers import create_wall_geometry

import evobot
from evobot.config.layouts import Office
from evobot.geometry.offices import generate_office


def sample_office(seed, **settings):
    rng = np.random.default_rng(seed)
    size = tuple(rng.permutation(rng.uniform((620, 300), 3500)).tolist())
    shapes = generate_office(Office(type="office", **settings), size, rng)
    return size, create_wall_geometry({"size": size, "walls": [shape.model_dump() for shape in shapes]})


@pytest.mark.parametrize("seed", range(12))
def test_floor_is_connected_for_disc_as_wide_as_door(seed):
    size, walls = sample_office(seed, furniture=(0, 0))
    assert shapely.get_num_geometries(shapely.box(0, 0, *size).difference(walls.buffer(34))) == 1


@pytest.mark.parametrize("seed", range(6))
def test_furniture_leaves_floor_connected(seed):
    size, walls = sample_office(seed)
    areas = shapely.area(shapely.get_parts(shapely.box(0, 0, *size).difference(walls.buffer(11))))
    assert areas.max() > 0.97 * areas.sum()


@pytest.mark.parametrize("seed", range(6))
def test_corridors_are_only_regions_larger_than_rooms(seed):
    """Erosion by more than half of the widest door separates the rooms from the corridors."""
    size, walls = sample_office(seed, furniture=(0, 0), door=(70, 70))
    regions = shapely.get_parts(shapely.box(0, 0, *size).difference(walls.buffer(40)))
    bounds = shapely.bounds(regions)
    assert (np.max(bounds[:, 2:] - bounds[:, :2], axis=1) > 650).sum() <= 1
    assert len(regions) >= 0.5 * np.prod(size) / 600**2


def test_small_world_error_gives_required_length():
    with pytest.raises(evobot.InputError, match="needs 620 cm"):
        evobot.load_world({"size": [400, 300], "layout": {"type": "office"}})

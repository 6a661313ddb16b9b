"""A runner input's `blank`, which replaces a NaN reading, equals the simulator's reading with no obstacle."""

import numpy as np
import pytest

import evobot


@pytest.mark.parametrize("name", ["dino", "dino-chrome", "dino-rays"])
def test_blank_matches_reading_with_no_obstacle(name):
    world = evobot.load_world(name, {"spawn.wait": 180})
    readings = evobot.evaluate(world, np.zeros(world.gene_count), starts=1, seconds=1, record=True).readings[0, 0, 0]
    indices = [index for index, entry in enumerate(world.inputs) if entry.name not in ("speed", "ahead_speed")]
    assert [world.inputs[index].blank for index in indices] == pytest.approx(readings[indices], abs=0.5)

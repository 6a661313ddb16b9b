"""The floor of a coverage task: a grid of the cells that the robot's brush can reach."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from evobot.geometry.walls import Walls
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.native_struct import NativeStruct
from evobot.world.arena import Arena


@dataclass(frozen=True)
class Floors(NativeStruct):
    """The reachable cells of each distinct floor. The centre of cell [j, i] is at (i + 0.5, j + 0.5) x `cell_size`."""

    cell_size: float
    masks: np.ndarray  # (floors, rows, columns): 1 for a reachable cell


def get_floor_shape(world: Arena) -> tuple[int, int]:
    """Return the row and column counts of the floor's grid, which are 0 in a world with no brush."""
    if not world.brush_width:
        return 0, 0
    return math.ceil(world.size[1] / world.floor_cell_size), math.ceil(world.size[0] / world.floor_cell_size)


def make_floors(world: Arena, layouts: Sequence[Walls], starts: np.ndarray) -> tuple[Floors, np.ndarray]:
    """Return the floors of n episodes, and the (n,) index of each episode's floor.

    `starts` is the (n, 2) start positions. The episodes use `layouts` cyclically.
    """
    if not world.brush_width:
        return Floors(1.0, np.zeros((1, 0, 0), np.uint8)), np.zeros(len(starts), np.int64)
    half_width = world.robot.half_width
    regions = [
        layouts[index % len(layouts)].find_nearest_region(start, half_width) for index, start in enumerate(starts)
    ]
    indices_by_region = {region: index for index, region in enumerate(dict.fromkeys(regions))}
    # Beyond the body's width, a brush would reach through thin walls.
    areas = shapely.buffer(list(indices_by_region), min(world.brush_width / 2, half_width), quad_segs=4)
    shapely.prepare(areas)
    y, x = (np.indices(get_floor_shape(world)) + 0.5) * world.floor_cell_size
    masks = np.array([shapely.contains_xy(area, x, y) for area in areas], np.uint8)
    return Floors(world.floor_cell_size, masks), np.array([indices_by_region[region] for region in regions])


@inlined
def get_cell_range(low: float, high: float, cell_size: float, count: int) -> range:
    """Return the indices, along an axis of `count` cells, of the cells whose centres are from `low` to `high`."""
    return range(max(math.ceil(low / cell_size - 0.5), 0), min(math.floor(high / cell_size - 0.5) + 1, count))

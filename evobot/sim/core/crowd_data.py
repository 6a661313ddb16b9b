"""The state of the pedestrians, which sensors and metrics read 16 at a time, and their routes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evobot.geometry.pedestrians import sample_destinations
from evobot.geometry.walls import Walls
from evobot.sim.core.distance_grids import solve_distance_grids
from evobot.sim.core.entities import find_entity_indices
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import VECTOR_WIDTH
from evobot.world.arena import Arena

# The rows of one slot in `Crowd.motion`.
X, Y, VX, VY, MOTION_ROWS = range(5)
# The rows of `Crowd.constants`.
RADIUS, ENTITY = range(2)
FAR_AWAY = 1e9  # the position of the padding


@dataclass(frozen=True)
class Crowd(NativeStruct):
    """The pedestrians of a batch, with a column for each, padded to whole vectors."""

    count: int
    motion: np.ndarray  # (slots * MOTION_ROWS, columns)
    constants: np.ndarray  # (2, columns)


def make_crowd(world: Arena, slot_count: int) -> Crowd:
    """Allocate the pedestrians of `slot_count` episodes."""
    radii = [radius for group in world.pedestrians for radius in group.list_radii()]
    column_count = math.ceil(len(radii) / VECTOR_WIDTH) * VECTOR_WIDTH
    motion = allocate_aligned((slot_count * MOTION_ROWS, column_count), np.float32)
    motion[X::MOTION_ROWS] = FAR_AWAY
    constants = allocate_aligned((2, column_count), np.float32)
    counts = [group.count for group in world.pedestrians]
    constants[:, : len(radii)] = radii, np.repeat(find_entity_indices(world, None, "pedestrian"), counts)
    return Crowd(len(radii), motion, constants)


def make_walking_routes(world: Arena, layouts: Sequence[Walls]) -> tuple[np.ndarray, np.ndarray]:
    """Return the (layouts, destinations, 2) destinations of all groups, and the distance grid of each.

    The grids have the shape (layouts, destinations, rows, columns), and are empty in a world with no walls.
    """
    destinations = [np.zeros((len(layouts), 0, 2))]
    grids = []
    for group in world.pedestrians:
        points = np.array([sample_destinations(world, group, walls) for walls in layouts])
        destinations.append(points)
        if world.permanent_walls or world.layout:
            cases = [(walls, x, y) for walls, row in zip(layouts, points, strict=True) for x, y in row.tolist()]
            radius = group.max_radius
            fields = solve_distance_grids(world.size, cases, world.walking_grid_spacing, radius, radius)
            grids.append(fields.reshape(*points.shape[:2], *fields.shape[1:]))
    no_grids = np.zeros((len(layouts), 0, 0, 0), np.float32)
    return np.concatenate(destinations, axis=1), np.concatenate(grids, axis=1) if grids else no_grids

"""Samples the start positions and the destinations of pedestrians."""

from collections.abc import Sequence

import numpy as np
import shapely

from evobot.config.pedestrians import Pedestrians, RingCrossing
from evobot.geometry.entities import get_door_geometry, list_placement_items
from evobot.geometry.scatter import filter_overlaps, sample_disc_centers
from evobot.geometry.walls import Walls, precompute_regions
from evobot.issues import IssueCode, WorldError
from evobot.world.arena import Arena

# The distance from a robot at which a pedestrian may start, as a time at its top speed. Each is tried in turn.
_WARNING_SECONDS = (1.5, 0.7, 0.1)
_RANDOM_DESTINATION_COUNT = 24
_GENERATED_DESTINATION_COUNT = 10  # in a generated layout, as each needs a new distance field


def find_walking_region(group: Pedestrians, walls: Walls) -> shapely.Polygon | None:
    """Return the connected region that the centres of `group` can occupy, or None if there is none."""
    if isinstance(group.destinations, tuple):
        return walls.find_nearest_region(group.destinations[0], group.max_radius)
    return walls.find_largest_region(group.max_radius, None)


def sample_pedestrians(world: Arena, rng: np.random.Generator, walls: Sequence[Walls], poses: np.ndarray) -> np.ndarray:
    """Return the (episodes, pedestrians, 3) start poses.

    Args:
        world: The arena.
        rng: The random number generator.
        walls: The walls of each episode.
        poses: The (episodes, items, 3) poses of `list_placement_items(world)`.

    Raises:
        WorldError: A group does not fit.
    """
    items = list_placement_items(world)
    columns = [index for index, item in enumerate(items) if item.kind in ("robot", "objects")]
    is_robot = np.array([items[column].kind == "robot" for column in columns])
    solids = np.dstack([poses[:, columns, :2], np.tile([items[column].radius for column in columns], (len(poses), 1))])
    discs = np.zeros((len(poses), 0, 3))
    for index, group in enumerate(world.pedestrians):
        precompute_regions(walls, group.max_radius)
        regions = np.array([find_walking_region(group, layout) for layout in walls])
        points = np.full((len(poses), group.count, 2), np.nan)
        for seconds in _WARNING_SECONDS:
            rows = np.flatnonzero(np.isnan(points).any(axis=(1, 2)) & shapely.is_geometry(regions))
            if len(rows):
                margins = np.outer(is_robot, (0, 0, seconds * group.max_speed))
                occupied = np.concatenate([solids[rows] + margins, discs[rows]], axis=1)
                points[rows] = _sample_group(world, group, rng, regions[rows], occupied)
        if np.isnan(points).any():
            message = (
                f"{group.count:,} pedestrians with a radius of {group.max_radius:g} cm do not fit beside the robot; "
                "decrease 'count' or 'radius', or increase 'size'. Lengths are centimetres"
            )
            raise WorldError.from_issue(("pedestrians", index), IssueCode.INSUFFICIENT_SPACE, message)
        discs = np.concatenate([discs, np.dstack([points, np.full(points.shape[:2], group.max_radius)])], axis=1)
    return discs * (1, 1, 0)


def _sample_group(
    world: Arena, group: Pedestrians, rng: np.random.Generator, regions: np.ndarray, occupied: np.ndarray
) -> np.ndarray:
    """Return (rows, count, 2) positions that avoid the discs `occupied`, with NaN in a row that is overcrowded."""
    if isinstance(group.destinations, RingCrossing):
        shape = len(regions), 4 * group.count + 16
        angles = rng.uniform(0, 2 * np.pi, shape)
        points = np.divide(world.size, 2) + group.destinations.ring * np.dstack([np.cos(angles), np.sin(angles)])
        points += group.destinations.jitter * rng.random((*shape, 2))
        fits = filter_overlaps(points, group.max_radius + group.margin, np.ones(shape, bool), occupied)
        points[~fits] = np.nan
        return np.take_along_axis(points, np.argsort(~fits, axis=1, stable=True)[:, : group.count, None], axis=1)
    doors = get_door_geometry(world)

    def is_allowed(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        fits = shapely.contains_xy(regions[rows, None], points[..., 0], points[..., 1])
        return fits if doors.is_empty else fits & ~shapely.dwithin(doors, shapely.points(points), group.max_radius)

    return sample_disc_centers(rng, shapely.bounds(regions), is_allowed, occupied, group.count, group.max_radius)


def count_destinations(world: Arena, group: Pedestrians) -> int:
    """Return the number of stored destinations of `group`. With no walls, random ones are not stored."""
    if isinstance(group.destinations, tuple):
        return len(group.destinations)
    if world.layout:
        return _GENERATED_DESTINATION_COUNT
    return _RANDOM_DESTINATION_COUNT if world.permanent_walls else 0


def sample_destinations(world: Arena, group: Pedestrians, walls: Walls) -> np.ndarray:
    """Return the (`count_destinations`, 2) destinations of `group`, which depend only on the arguments."""
    count = count_destinations(world, group)
    region = find_walking_region(group, walls) if count else None
    if isinstance(group.destinations, tuple) or region is None:
        return np.array(group.destinations if isinstance(group.destinations, tuple) else np.zeros((count, 2)), float)
    rng = np.random.default_rng(0)
    points = np.zeros((0, 2))
    while len(points) < count:
        candidates = rng.uniform(region.bounds[:2], region.bounds[2:], (8 * count, 2))
        points = np.vstack([points, candidates[shapely.contains_xy(region, *candidates.T)]])
    return points[:count]

"""Checks that pedestrians can reach their destinations."""

import math
from collections.abc import Iterator

import shapely

from evobot.config import limits
from evobot.config.pedestrians import Pedestrians, RingCrossing
from evobot.geometry.entities import get_permanent_walls
from evobot.geometry.pedestrians import count_destinations, find_walking_region
from evobot.issues import IssueCode, KeyPath, ValidationIssue
from evobot.world.arena import Arena


def find_pedestrian_errors(world: Arena) -> Iterator[ValidationIssue]:
    """Yield an issue for each destination that a group cannot reach, and for distance fields beyond the limit."""
    for index, group in enumerate(world.pedestrians):
        path = ("pedestrians", index, "destinations")
        if isinstance(group.destinations, RingCrossing):
            yield from _find_ring_errors(world, group, group.destinations, path)
        elif isinstance(group.destinations, tuple) and not world.layout:
            region = find_walking_region(group, get_permanent_walls(world))
            for point_index, point in enumerate(group.destinations):
                if region is not None and not shapely.dwithin(region, shapely.Point(point), 0.9 * group.max_radius):
                    message = (
                        f"{list(point)} is in a wall, or a pedestrian with a radius of {group.max_radius:g} cm cannot "
                        "walk there from the first destination"
                    )
                    yield ValidationIssue((*path, point_index), IssueCode.UNREACHABLE, message)
    if world.pedestrians and (world.permanent_walls or world.layout):
        field_count = sum(count_destinations(world, group) for group in world.pedestrians)
        point_count = field_count * math.prod(world.size) / world.walking_grid_spacing**2
        limit = limits.GENERATED_WALKING_POINTS if world.layout else limits.WALKING_POINTS
        if point_count > limit:
            message = (
                f"their routes need {point_count:,.0f} grid points; the limit is {limit:,}. List fewer "
                "'destinations', increase 'radius', or decrease 'size'"
            )
            yield ValidationIssue(("pedestrians",), IssueCode.LIMIT_EXCEEDED, message)


def _find_ring_errors(world: Arena, group: Pedestrians, ring: RingCrossing, path: KeyPath) -> Iterator[ValidationIssue]:
    if world.walls or world.layout:
        yield ValidationIssue(path, IssueCode.CONFLICT, "a 'ring' needs a world with no 'walls' and no 'layout'")
    if (side := 2 * (ring.ring + ring.jitter + group.max_radius)) > min(world.size):
        message = f"the ring, its jitter and a pedestrian need a world of at least {side:g} x {side:g} cm"
        yield ValidationIssue(path, IssueCode.INSUFFICIENT_SPACE, message)

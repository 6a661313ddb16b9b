"""Resolves `"route": "track"` to the centre line of the road that a world's own walls enclose."""

import functools
import math

import numpy as np
import shapely

from evobot.config.arena import ArenaConfig
from evobot.config.base import Point
from evobot.config.entities import RandomStarts
from evobot.config.shapes import Wall
from evobot.geometry.centerline import Centerline, compute_centerline
from evobot.geometry.shape_geometry import make_geometries
from evobot.issues import IssueCode, WorldError

_WALL_MARGIN_CM = 0.5  # gives lines an area, and closes the cracks between walls that nearly meet
_MAX_CANDIDATE_COUNT = 4
_BORDER_WEIGHT = 0.1  # the margin round two closed lines is a ring too, but is not the road
_MIN_INFIELD_FRACTION = 0.1  # of the ring's extent; a smaller hole is an obstacle in a room

type _Pose = tuple[float, float, float]


def resolve_drawn_track(config: ArenaConfig) -> ArenaConfig:
    """Return `config` with the waypoints of its road's centre line as `goal.route`, and the defaults that follow.

    With fixed starts, the road is the one at the first pose, and the route runs in that pose's direction and ends
    beside it. Otherwise the route is anticlockwise, and a single robot starts on it.

    Raises:
        WorldError: The permanent walls enclose no loop, or the first start is not on one.
    """
    assert config.goal
    pose = _get_first_pose(config)
    centerline = _find_centerline(config.size, tuple(config.permanent_walls), pose[:2] if pose else None)
    if pose:
        centerline = centerline.align_with_pose(*pose)
    route = tuple(centerline.select_waypoints())
    goal = config.goal.with_values(route=route).with_defaults(radius=centerline.waypoint_radius)
    config = config.with_values(goal=goal)
    starts = config.starts
    if not isinstance(starts, RandomStarts) or starts.within or starts.ring:
        return config
    if config.teams or config.robot.count > 1 or config.goal_is_for_object:
        return config
    if goal.loop:
        return config.with_values(starts=starts.with_defaults(on_route=True))
    # A single lap has a fixed finish, which is also its start.
    heading = math.degrees(math.atan2(route[0][1] - route[-1][1], route[0][0] - route[-1][0]))
    return config.with_defaults(starts=((*route[-1], round(heading, 1)),))


def _get_first_pose(config: ArenaConfig) -> _Pose | None:
    for starts in [team.starts for team in config.teams] or [config.starts]:
        if isinstance(starts, tuple):
            x, y, heading = np.ravel(starts[0])[:3].tolist()
            return x, y, heading
    return None


@functools.lru_cache(maxsize=8)  # loading a model or applying an override resolves the same walls several times
def _find_centerline(size: Point, walls: tuple[Wall, ...], position: Point | None) -> Centerline:
    """Return the centre line of the ring of free space at `position`, or else of the most road-like ring."""
    floor = shapely.box(0, 0, *size).buffer(-_WALL_MARGIN_CM)
    solid = shapely.union_all(shapely.buffer(make_geometries(walls), _WALL_MARGIN_CM, quad_segs=2))
    rings = [region for region in shapely.get_parts(floor.difference(solid)) if _has_infield(region)]
    if position and rings:
        rings = [ring for ring in rings if shapely.dwithin(ring, shapely.Point(position), 2 * _WALL_MARGIN_CM)]
        if not rings:
            message = (
                "'track' is the closed road at the first start, but [{:g}, {:g}] is not on one; "
                "move that start between the track's walls, or remove 'starts'"
            ).format(*position)
            raise WorldError.from_issue(("goal", "route"), IssueCode.CONFLICT, message)
    candidates = []
    for ring in sorted(rings, key=lambda ring: -ring.area)[:_MAX_CANDIDATE_COUNT]:
        if centerline := compute_centerline(ring):
            weight = _BORDER_WEIGHT if ring.bounds == floor.bounds and ring.exterior.equals(floor.exterior) else 1.0
            candidates.append((weight * centerline.compute_regularity(ring.area) ** 2, centerline))
    if not candidates:
        message = (
            "'track' needs a closed road, but the walls enclose no loop. Draw two closed lines, one inside the other, "
            'or a block clear of the border, or add "layout": {"type": "track"}'
        )
        raise WorldError.from_issue(("goal", "route"), IssueCode.MISSING_ENTITY, message)
    points, widths = max(candidates, key=lambda candidate: candidate[0])[1]
    return Centerline(points, widths + 2 * _WALL_MARGIN_CM)


def _has_infield(region: shapely.Polygon) -> bool:
    radii = shapely.minimum_bounding_radius(shapely.get_rings(region))
    return len(radii) > 1 and bool(radii[1:].max() > _MIN_INFIELD_FRACTION * radii[0])

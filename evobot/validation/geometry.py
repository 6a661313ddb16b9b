"""Finds the validation errors that depend on the geometry of the whole world."""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np
import shapely

from evobot.config import limits
from evobot.config.entities import RandomStarts
from evobot.config.layouts import list_layout_options
from evobot.config.randomization import get_value_range
from evobot.config.robot import Robot
from evobot.config.scene import expand_by_count
from evobot.config.teams import prefix_issue_with_team
from evobot.geometry.entities import get_door_geometry, get_permanent_walls, get_start_paths, list_placement_items
from evobot.geometry.sampling import compute_ring_center, sample_arena
from evobot.geometry.scatter import find_overlapping_discs
from evobot.geometry.shape_geometry import MoverPaths, compute_half_thickness, make_footprint, make_geometry
from evobot.issues import IssueCode, KeyPath, ValidationIssue, WorldError, format_key_path, parse_key_path
from evobot.validation.pedestrians import find_pedestrian_errors
from evobot.world.arena import Arena
from evobot.world.compiled import cache_per_world

_OVERLAP_TOLERANCE_CM = 0.02  # entities may touch, and overlap by this much
_DEFAULT_STEP_SECONDS = 0.1  # always accepted; a longer step limits the robot's distance and turn per step
_MAX_BODY_LENGTHS_PER_STEP = 3  # and at most 180 degrees of turn
_MAX_ERROR_COUNT = 1_000  # per stage, as every pair of a start and a waypoint can be an error
_MIN_THICKNESS_CM = 0.5  # of objects and movers


def find_geometry_errors(world: Arena) -> list[ValidationIssue]:
    """Return the errors of the first validation stage that has any. Each stage assumes that the earlier ones pass."""
    for stage in (
        _find_size_errors,
        _find_overlap_errors,
        _find_reachability_errors,
        find_pedestrian_errors,
        _find_sampling_errors,
    ):
        team_views = world.team_views if stage in (_find_size_errors, _find_reachability_errors) else [world]
        issues = (issue for team_view in team_views for issue in stage(team_view))
        if errors := list(dict.fromkeys(itertools.islice(issues, _MAX_ERROR_COUNT))):
            return errors
    return []


def find_start_errors(world: Arena, starts: np.ndarray) -> Iterator[ValidationIssue]:
    """Yield an issue for each of the team's (n, 3) or (n, robots, 3) `starts` at which a robot would collide."""
    solids = _build_fixed_solids(world)
    path = get_start_paths(world)[world.team_index]
    for index in np.ndindex(starts.shape[:-1]):
        if cause := _describe_collision(world, make_footprint(world.robot.body, starts[index]), solids):
            yield ValidationIssue(
                (*path, *index),
                IssueCode.COLLISION,
                f"the robot at {_format_position(starts[index])} {cause}; move it to a free position",
            )
    for start_index, poses in enumerate(starts if starts.ndim == 3 else ()):
        yield from _find_robot_overlaps([((*path, start_index, i), world.robot, pose) for i, pose in enumerate(poses)])


def _format_position(pose: np.ndarray) -> str:
    return f"[{pose[0]:g}, {pose[1]:g}]"


def _find_robot_overlaps(robots: list[tuple[KeyPath, Robot, np.ndarray]]) -> Iterator[ValidationIssue]:
    """Yield an issue for each overlapping pair of `robots`, which are (key path, robot, pose)."""
    discs = np.array([(*pose[:2], robot.radius) for _, robot, pose in robots])
    for index, other_index in zip(*find_overlapping_discs(discs), strict=True):
        path, robot, pose = robots[index]
        other_path, other, other_pose = robots[other_index]
        eroded_body = make_footprint(robot.body, pose).buffer(-_OVERLAP_TOLERANCE_CM)
        if eroded_body.intersects(make_footprint(other.body, other_pose)):
            yield ValidationIssue(
                other_path,
                IssueCode.COLLISION,
                f"the robot at {_format_position(other_pose)} overlaps that of {format_key_path(path)}; "
                "move them apart",
            )


def _find_team_overlaps(world: Arena) -> Iterator[ValidationIssue]:
    fixed_starts = [
        (path, team.robot, np.array(team.starts))
        for path, team in zip(get_start_paths(world), world.all_teams, strict=True)
        if isinstance(team.starts, tuple)
    ]
    for team_view in world.team_views:
        if isinstance(team_view.starts, tuple):
            yield from find_start_errors(team_view, np.array(team_view.starts))
        elif team_view.starts.ring:
            yield from _find_ring_errors(team_view, team_view.starts)
    for start_index in range(world.start_count if len(fixed_starts) > 1 else 0):
        starts = [(path, robot, poses, start_index % len(poses)) for path, robot, poses in fixed_starts]
        yield from _find_robot_overlaps(
            [((*path, i), robot, pose) for path, robot, poses, i in starts for pose in poses[i].reshape(-1, 3)]
        )


def _find_ring_errors(world: Arena, starts: RandomStarts) -> Iterator[ValidationIssue]:
    """Yield the errors of `starts.ring`. The ring's rotation is random, so the whole annulus must be collision-free."""
    start_paths = get_start_paths(world)
    path = (*start_paths[world.team_index], "ring")
    robot = world.robot
    radius = starts.ring or 0.0
    if robot.count > 1 and radius < (min_radius := robot.radius / math.sin(math.pi / robot.count)):
        yield ValidationIssue(
            path,
            IssueCode.INSUFFICIENT_SPACE,
            f"{robot.count:,} robots do not fit on radius {radius:g}; it must be at least {math.ceil(min_radius)}",
        )
    annulus = shapely.Point(compute_ring_center(world, starts)).buffer(radius).exterior.buffer(robot.radius)
    solids = _build_fixed_solids(world)
    for other in world.team_views:
        if isinstance(other.starts, tuple):
            bodies = [make_footprint(other.robot.body, pose) for pose in np.reshape(other.starts, (-1, 3))]
            solids[format_key_path(start_paths[other.team_index])] = shapely.union_all(bodies)
        elif other.starts.ring and other.team_index < world.team_index:
            ring = shapely.Point(compute_ring_center(world, other.starts)).buffer(other.starts.ring).exterior
            solids[format_key_path((*start_paths[other.team_index], "ring"))] = ring.buffer(other.robot.radius)
    if cause := _describe_collision(world, annulus, solids):
        yield ValidationIssue(path, IssueCode.COLLISION, f"a robot on the ring {cause}; move it to a free position")


def _find_size_errors(world: Arena) -> Iterator[ValidationIssue]:
    if min(world.size) <= 2 * world.robot.half_width:
        width = 2 * world.robot.half_width
        yield ValidationIssue(
            ("size",),
            IssueCode.INSUFFICIENT_SPACE,
            f"{list(world.size)} is too small for a robot {width:g} cm wide. Lengths are centimetres",
        )
    yield from _find_timing_errors(world)
    for key in ("walls", "markings"):
        segment_count = sum(len(getattr(shape, "points", range(4))) for shape in getattr(world, key))
        if segment_count > limits.EDGES:
            yield ValidationIssue(
                (key,), IssueCode.LIMIT_EXCEEDED, f"have {segment_count:,} segments; the limit is {limits.EDGES:,}"
            )
    for layout in list_layout_options(world.layout):
        key = {"maze": "cell", "flat": "door", "office": "door", "track": "width", "circuit": "width"}.get(
            layout.type, ""
        )
        min_width = 2 * world.robot.radius + 4
        if key and (width := np.min(getattr(layout, key))) <= min_width:
            yield ValidationIssue(
                ("layout", key),
                IssueCode.INSUFFICIENT_SPACE,
                f"must be over {min_width:.3g} cm for this robot, not {width:g}",
            )
    if (vertex_count := sum(len(getattr(door, "points", [0])) for door in world.doors)) > limits.CORNERS:
        yield ValidationIssue(
            ("walls",),
            IssueCode.LIMIT_EXCEEDED,
            f"walls with a 'when' have {vertex_count:,} shapes and vertices; the limit is {limits.CORNERS}",
        )
    for key in ("objects", "movers"):
        for i, entity in enumerate(getattr(world, key)):
            if len(getattr(entity, "points", ())) > limits.CORNERS:
                yield ValidationIssue(
                    (key, i, "points"),
                    IssueCode.LIMIT_EXCEEDED,
                    f"has {len(entity.points):,} vertices; the limit is {limits.CORNERS}",
                )
            elif (width := 2 * compute_half_thickness(entity)) < _MIN_THICKNESS_CM:
                yield ValidationIssue(
                    (key, i),
                    IssueCode.INVALID_VALUE,
                    f"is only {width:.2g} cm thick at its thinnest; the minimum is {_MIN_THICKNESS_CM} cm",
                )


def _find_timing_errors(world: Arena) -> Iterator[ValidationIssue]:
    robot = world.robot
    step_seconds = world.step_seconds
    seconds = world.episode.seconds
    if world.count_steps(seconds) > limits.STEPS:
        yield ValidationIssue(
            ("episode", "step_seconds"),
            IssueCode.LIMIT_EXCEEDED,
            f"{step_seconds:g} s produces {world.count_steps(seconds):,} steps; the limit is {limits.STEPS:,}",
        )
    if (latency := get_value_range(robot.latency)[1]) >= seconds:
        message = f"{latency:g} s is no shorter than the episode, {seconds:g} s. The unit is seconds"
        issue = ValidationIssue(("robot", "latency"), IssueCode.CONFLICT, message)
        yield prefix_issue_with_team(issue, world.team_index) if world.teams else issue
    speed = get_value_range(robot.max_speed)[1]
    turn_rate = robot.max_turn_rate
    max_step_seconds = max(
        min(_MAX_BODY_LENGTHS_PER_STEP * robot.extent[0] / speed, 180 / turn_rate), _DEFAULT_STEP_SECONDS
    )
    if step_seconds > max_step_seconds:
        yield (
            ValidationIssue(
                ("episode", "step_seconds"),
                IssueCode.CONFLICT,
                f"{step_seconds:g} is too long for this robot, which could travel {speed * step_seconds:.3g} cm "
                f"or turn {turn_rate * step_seconds:.0f} degrees in one step; set it to at most "
                f"{math.floor(100 * max_step_seconds) / 100:g}, or decrease the robot's speed",
            )
        )


def _build_fixed_solids(world: Arena) -> dict[str, shapely.Geometry]:
    """Return the footprints of the objects and movers that have a fixed initial pose, by key path."""
    objects = zip(
        expand_by_count(world.objects),
        (item for item in list_placement_items(world) if item.kind == "objects"),
        strict=True,
    )
    solids = {
        item.key: make_footprint(entity, (*item.placement, item.angle))
        for entity, item in objects
        if isinstance(item.placement, tuple)
    }
    for i, mover in enumerate(world.movers):
        if mover.phase != "random":
            solids[f"movers[{i}]"] = make_footprint(
                mover, MoverPaths([mover]).compute_poses(np.array([mover.phase]))[0]
            )
    return solids


@cache_per_world
def _list_wall_indices(world: Arena) -> list[int]:
    """Return the index in `world.walls` of each permanent wall."""
    return [index for index, wall in enumerate(world.walls) if wall.when is None]


def _describe_collision(world: Arena, body: shapely.Geometry, solids: dict[str, shapely.Geometry]) -> str:
    """Return a description of the first collision of `body` with the border, a wall or `solids`, or "" if none."""
    eroded_body = body.buffer(-_OVERLAP_TOLERANCE_CM) if body.area else body
    if not shapely.box(0, 0, *world.size).covers(eroded_body):
        return f"is not inside the world, which is {world.size[0]:g} x {world.size[1]:g}"
    wall_indices = [_list_wall_indices(world)[index] for index in get_permanent_walls(world).find_overlaps(eroded_body)]
    if body.area and get_door_geometry(world).intersects(eroded_body):
        wall_indices += [
            i for i, wall in enumerate(world.walls) if wall.when and make_geometry(wall).intersects(eroded_body)
        ]
    if wall_indices:
        return f"is in the wall walls[{min(wall_indices)}]"
    return next((f"overlaps {key}" for key, solid in solids.items() if solid.intersects(eroded_body)), "")


def _find_overlap_errors(world: Arena) -> Iterator[ValidationIssue]:
    yield from itertools.islice(_find_team_overlaps(world), 100)
    solids = _build_fixed_solids(world)
    for item in list_placement_items(world):
        if isinstance(item.placement, tuple):
            body = solids.pop(item.key) if item.kind == "objects" else shapely.Point(item.placement)
            if cause := _describe_collision(world, body, solids if item.kind == "objects" else {}):
                yield ValidationIssue(
                    item.path,
                    IssueCode.COLLISION,
                    f"at [{item.placement[0]:g}, {item.placement[1]:g}] it {cause}; move it to a free position",
                )


def _find_reachability_errors(world: Arena) -> Iterator[ValidationIssue]:
    """Yield an issue for each unreachable goal. The body's minimum width is used, so there are no false positives."""
    goal_positions = world.goal.target_placements if world.goal else {}
    goals = {key: shapely.Point(position) for key, position in goal_positions.items() if isinstance(position, tuple)}
    if not (world.goal and goals):
        return
    walls = get_permanent_walls(world)
    first_goal = next(iter(goals.values())).coords[0]
    # By description, the (start position, half width) of bodies of which at least one must reach each goal.
    groups: dict[str, list[tuple[object, float]]]
    if world.goal_is_for_object:
        objects = zip(
            expand_by_count(world.objects),
            (item for item in list_placement_items(world) if item.kind == "objects"),
            strict=True,
        )
        groups = {"any object": [(item.placement, compute_half_thickness(entity)) for entity, item in objects]}
    elif isinstance(world.starts, tuple):
        starts = np.array(world.starts)
        starts_path = get_start_paths(world)[world.team_index]
        groups = {
            f"the robot from {format_key_path((*starts_path, *index))}": [
                (tuple(starts[index]), world.robot.half_width)
            ]
            for index in np.ndindex(starts.shape[:-1])
        }
    else:
        region = walls.find_largest_region(world.robot.radius, world.starts.within) if world.starts.within else None
        position = region.representative_point().coords[0] if region else "random"
        groups = {"the robot": [(position, world.robot.half_width)]}

    keys = list(goals)
    points = list(goals.values())
    goal_radius = world.goal.radius

    @functools.cache
    def find_unreachable_goals(region_id: int) -> frozenset[int]:
        """Return the indices of the goals unreachable from region `region_id`. Many starts share one region."""
        return frozenset(np.flatnonzero(~shapely.dwithin(regions[region_id], points, goal_radius)).tolist())

    regions: dict[int, shapely.Polygon | None] = {}  # by id, as hashing a polygon reads all its points
    for description, bodies in groups.items():
        unreachable = []
        for position, half_width in bodies:
            region = walls.find_nearest_region(
                position if isinstance(position, tuple) else first_goal, half_width - _OVERLAP_TOLERANCE_CM
            )
            regions[id(region)] = region
            unreachable.append(find_unreachable_goals(id(region)))
        width = 2 * bodies[0][1]
        for index in sorted(frozenset.intersection(*unreachable)):
            path = parse_key_path(keys[index])
            yield ValidationIssue(
                path,
                IssueCode.UNREACHABLE,
                f"cannot be reached by {description}: no path to it is {width:.4g} cm wide; "
                "move it, or widen a passage",
            )


def _find_sampling_errors(world: Arena) -> Iterator[ValidationIssue]:
    if world.is_random:
        try:
            sample_arena(world, np.random.default_rng(0), 2 if world.layout else 8)
        except WorldError as error:
            yield from error.issues

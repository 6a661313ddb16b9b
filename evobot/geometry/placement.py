"""One attempt to place the entities of an arena in several episodes."""

import functools
from collections import Counter
from collections.abc import Sequence

import numpy as np
import shapely

from evobot.config.entities import Area, Placement
from evobot.geometry import layouts
from evobot.geometry.doors import DoorAnalysis
from evobot.geometry.entities import (
    ENTITY_MARGIN_CM,
    find_unreachable_entities,
    get_door_analysis,
    get_door_geometry,
    get_mover_paths,
    get_mover_radii,
    get_permanent_walls,
    get_start_paths,
    list_placement_items,
)
from evobot.geometry.route_starts import get_fixed_loop, sample_route_start
from evobot.geometry.scatter import find_free_lattice_sites, sample_disc_centers
from evobot.geometry.shape_geometry import (
    compute_closed_path,
    make_footprint,
)
from evobot.geometry.tracks import sample_track_route
from evobot.geometry.walls import Walls, get_outlines, precompute_regions
from evobot.issues import IssueCode, ValidationIssue, WorldError, format_key_path
from evobot.world.arena import Arena

_CANDIDATE_COUNTS = (3, 24, 400)  # per entity, in successive rounds
_PREDICTION_FRACTIONS = np.linspace(1 / 8, 1, 8)  # of `clear_start_seconds`
_TEAM_MARGIN_CM = 0.05  # around each robot of a multi-robot world


class PlacementAttempt:
    """One attempt to place all entities in several episodes.

    `poses` has NaN for each position to be sampled, and `walls` has None for each layout to be generated.
    """

    def __init__(self, world: Arena, rng: np.random.Generator, poses: np.ndarray, walls: np.ndarray) -> None:
        self.world = world
        self.rng = rng
        self.poses = poses
        self.items = list_placement_items(world)
        self.radii = np.array([item.radius for item in self.items])
        self.is_item_reachable, self.is_mover_reachable = (~mask for mask in find_unreachable_entities(world))
        self.is_valid = np.ones(len(poses), bool)
        self.failures: Counter[ValidationIssue] = Counter()
        self.walls = np.array([layout or self._generate_walls(row) for row, layout in zip(poses, walls, strict=True)])
        if world.is_track:
            self._place_on_tracks()
        elif world.has_route_starts:
            self._place_on_route()
        self.phases = np.zeros((len(poses), len(world.movers)))
        self.mover_discs = np.zeros((len(poses), len(world.movers), 3))
        if world.movers:
            self._place_movers()
        unplaced = np.flatnonzero(np.isnan(poses[0, :, 0]))
        team_column_count = sum(world.team_sizes) if world.is_multi_robot else 0
        if len(unplaced) or (world.layout and not world.is_track):
            self.regions = self._find_regions()
            self.wall_outlines = get_outlines(self.walls.tolist())
        for column in unplaced[unplaced >= team_column_count].tolist():
            self._place_item(column)
        if world.goal and world.goal.min_distance and not world.is_multi_robot:
            self._separate_goals(world.goal.min_distance, unplaced.tolist())
        for key in map(format_key_path, get_start_paths(world)) if team_column_count else ():
            if columns := [column for column in unplaced.tolist() if self.items[column].key == key]:
                self._place_team(columns)
        self.is_solvable = np.ones(len(poses), bool)  # False where doors make a key or a goal unreachable
        if (analysis := get_door_analysis(world)) and (len(unplaced) or world.layout):
            for row in np.flatnonzero(self.is_valid).tolist():
                self.is_solvable[row] = self._resolve_blockages(analysis, row, unplaced.tolist())

    def _resolve_blockages(self, analysis: DoorAnalysis, row: int, random_columns: list[int]) -> bool:
        """Move sampled items of episode `row` until doors block no required entity. Return True on success.

        A blocked key is moved into the robots' region. If no key can move, a sampled start moves into a key's region.
        Rejecting whole episodes would take a number of attempts that is exponential in the length of a chain of doors.
        """
        walls = self.walls[row]
        poses = self.poses[row]
        robot_columns = [column for column in random_columns if self.items[column].kind == "robot"]
        for _ in range(2 * (len(random_columns) + len(self.world.doors))):
            blockage = analysis.find_blockage(walls, poses)
            if blockage is None:
                return True
            targets = self.rng.permutation(blockage.keys or blockage.blocked).tolist()
            if any(self._move_item(row, column, blockage.region) for column in targets if column in random_columns):
                continue
            if not robot_columns:
                return False
            access_regions = (analysis.find_access_region(walls, poses, target) for target in targets)
            robot_column = int(self.rng.choice(robot_columns))
            if not any(self._move_item(row, robot_column, region) for region in access_regions):
                return False
        return False

    def _move_item(self, row: int, column: int, region: shapely.Geometry) -> bool:
        """Resample item `column` of episode `row` inside `region`. Return whether it fit and was moved."""
        regions = self.regions.copy()
        regions[row] = shapely.intersection(region, regions[row])
        if regions[row] is None or regions[row].is_empty:
            return False
        return not len(self._sample_positions(column, np.array([row]), regions))

    def _record_failure(self, rows: np.ndarray, issue: ValidationIssue) -> None:
        self.is_valid[rows] = False
        self.failures[issue] += len(rows)

    def _generate_walls(self, poses: np.ndarray) -> Walls:
        if not self.world.layout:
            return get_permanent_walls(self.world)
        exclusion_zone = None
        if (is_fixed := ~np.isnan(poses[:, 0])).any():
            centers = shapely.points(poses[is_fixed, :2])
            radii = 1.02 * self.radii[is_fixed] + ENTITY_MARGIN_CM
            exclusion_zone = shapely.union_all(shapely.buffer(centers, radii, quad_segs=4))
        generated = layouts.generate_layout(self.world.layout, self.world.size, exclusion_zone, self.rng)
        return Walls(self.world.size, (*self.world.permanent_walls, *generated))

    def _place_on_tracks(self) -> None:
        """Set each episode's start and waypoints on its track, so that a lap ends at the robot's start."""
        columns = [i for i, item in enumerate(self.items) if item.kind == "goal"]
        for poses, walls in zip(self.poses, self.walls, strict=True):
            route = sample_track_route(walls.shapes, self.rng)
            if np.isnan(poses[0, 0]):
                dx, dy = route[0] - route[-2]
                poses[0] = *route[-1], np.degrees(np.arctan2(dy, dx))
            if self.world.goal and self.world.goal.route == "track":
                start_index = np.hypot(*(route - poses[0, :2]).T).argmin() + 1
                poses[columns, :2] = np.roll(route, -start_index, axis=0)

    def _place_on_route(self) -> None:
        """Set each episode's start to a collision-free pose on the route, and rotate the waypoints to follow it."""
        route = get_fixed_loop(self.world)
        assert route is not None
        columns = [i for i, item in enumerate(self.items) if item.kind == "goal"]
        solids = [i for i, item in enumerate(self.items) if item.kind == "objects"]
        for row in np.flatnonzero(np.isnan(self.poses[:, 0, 0])).tolist():
            poses = self.poses[row]
            poses[0], poses[columns, :2] = sample_route_start(route, self.rng)
            body = make_footprint(self.world.robot.body, poses[0])
            is_clear = not shapely.dwithin(self.walls[row].outlines, body, ENTITY_MARGIN_CM)
            is_clear &= not (self.walls[row].find_overlaps(body) or get_door_geometry(self.world).intersects(body))
            if not (
                is_clear and _has_clearance(poses[None, :1, :2], self.radii[0], poses[None, solids], self.radii[solids])
            ):
                message = "the robot repeatedly overlaps a wall or an object on the route; move the waypoints clear"
                issue = ValidationIssue(("starts", "on_route"), IssueCode.COLLISION, message)
                self._record_failure(np.array([row]), issue)

    def _find_regions(self) -> np.ndarray:
        """Return each episode's reachable region.

        The region is determined by the robot's start, its start area or the goal, or else is the largest region.
        """
        anchors = [i for i, item in enumerate(self.items) if item.kind in ("robot", "goal", "food")]
        anchors = [i for i in anchors if not np.isnan(self.poses[0, i, 0])]
        regions = np.full(len(self.poses), None)
        radius = self.radii[0]
        within = getattr(self.items[0].placement, "within", None)
        precompute_regions(self.walls, radius)
        is_anchored = bool(anchors) and (anchors[0] == 0 or not within)
        for row, (walls, poses) in enumerate(zip(self.walls, self.poses, strict=True)):
            if is_anchored:
                region = walls.find_nearest_region(poses[anchors[0]], radius)
            else:
                region = walls.find_largest_region(radius, within)
            regions[row] = region
            if region is None:
                message = f"the world has no free region for a robot with a diameter of {2 * radius:.3g} cm"
                self._record_failure(
                    np.array([row]), ValidationIssue(("starts",), IssueCode.INSUFFICIENT_SPACE, message)
                )
            elif self.world.layout and any(walls.find_nearest_region(poses[i], radius) is not region for i in anchors):
                self._record_failure(
                    np.array([row]),
                    ValidationIssue(
                        ("layout",),
                        IssueCode.UNREACHABLE,
                        "the generated walls repeatedly separate the robot from a fixed start, goal or food; "
                        "decrease their count or size",
                    ),
                )
        return regions

    def _place_movers(self) -> None:
        movers = self.world.movers
        rows = np.arange(len(self.poses))[:, None]
        fixed_phases = np.array([np.nan if mover.phase == "random" else mover.phase for mover in movers])
        phases = np.tile(fixed_phases, (len(rows), _CANDIDATE_COUNTS[1], 1))
        radii = get_mover_radii(self.world)
        for rng, mask in ((self.rng, self.is_mover_reachable), (self.rng.spawn(1)[0], ~self.is_mover_reachable)):
            sampled_indices = np.flatnonzero(mask & np.isnan(fixed_phases))
            phases[..., sampled_indices] = rng.random((len(sampled_indices), *phases.shape[:2])).transpose(1, 2, 0)
        points = get_mover_paths(self.world).compute_poses(phases)[..., :2]
        solid_columns = [i for i, item in enumerate(self.items) if item.kind in ("robot", "objects")]
        fits = np.ones(phases.shape, bool)
        stays_clear = np.ones(phases.shape, bool)
        for i in (i for i in solid_columns if not np.isnan(self.poses[0, i, 0])):
            distances = np.hypot(*np.moveaxis(points - self.poses[:, i, None, None, :2], -1, 0))
            fits &= (distances >= radii + self.radii[i] + ENTITY_MARGIN_CM) | ~np.isnan(fixed_phases)
            if self.items[i].kind == "robot":
                offsets = self._predict_movers(phases) - self.poses[:, i, None, None, None, :2]
                stays_clear &= np.linalg.norm(offsets, axis=-1).min(axis=-1) >= radii + self.radii[i]
        selection = rows, (fits * (1 + stays_clear)).argmax(axis=1), np.arange(len(movers))
        self.phases = phases[selection]
        self.mover_discs[..., :2] = points[selection]
        self.mover_discs[..., 2] = radii
        for column in np.flatnonzero(~fits.any(axis=1).all(axis=0)).tolist():
            failed_rows = np.flatnonzero(~fits[..., column].any(axis=1))
            self._record_failure(
                failed_rows,
                ValidationIssue(
                    ("movers", column),
                    IssueCode.INSUFFICIENT_SPACE,
                    "every sampled phase overlaps a start or an object; change the mover's 'path'",
                ),
            )

    def _separate_goals(self, min_distance: float, random_columns: list[int]) -> None:
        """Resample the start together with the random goals until they are `min_distance` apart, which is uniform."""
        goal_columns = [column for column in random_columns if self.items[column].kind == "goal"]
        for _ in range(_CANDIDATE_COUNTS[-1]):
            distances = np.linalg.norm(self.poses[:, goal_columns, :2] - self.poses[:, :1, :2], axis=2)
            rows = np.flatnonzero(self.is_valid & (distances < min_distance).any(axis=1))
            if not len(rows):
                return
            for column in [0] * (0 in random_columns) + goal_columns:
                self._sample_positions(column, rows, self.regions)
        message = f"no sampled goal is {min_distance:g} cm from the start; decrease it, or enlarge their areas"
        raise WorldError.from_issue(("goal", "min_distance"), IssueCode.INSUFFICIENT_SPACE, message)

    def _predict_movers(self, phases: np.ndarray) -> np.ndarray:
        """Return the (..., movers, times, 2) positions after the start, for (..., movers) initial `phases`."""
        rates = np.array([mover.speed / compute_closed_path(mover)[-1, 2] for mover in self.world.movers])
        paths = get_mover_paths(self.world)
        times = self.world.clear_start_seconds * _PREDICTION_FRACTIONS
        return np.stack([paths.compute_poses((phases + seconds * rates) % 1)[..., :2] for seconds in times], -2)

    def _place_item(self, column: int) -> None:
        item = self.items[column]
        rows = self._sample_positions(column, np.flatnonzero(self.is_valid), self.regions)
        if len(rows):
            self._record_failure(
                rows,
                ValidationIssue(
                    item.path,
                    IssueCode.INSUFFICIENT_SPACE,
                    f"does not fit: no reachable position is {item.clearance:.3g} cm from every wall and clear of "
                    "other entities; increase 'size' or the 'within' area, or decrease the entity count",
                ),
            )

    def _sample_positions(self, column: int, rows: np.ndarray, regions: np.ndarray) -> np.ndarray:
        """Sample item `column` in each of `rows`, inside `regions[row]`. Return the rows in which it did not fit."""
        item = self.items[column]
        for count in _CANDIDATE_COUNTS:
            if len(rows) == 0:
                break
            points = self._sample_candidates(item.placement, regions[rows], count)
            fits = shapely.contains_xy(regions[rows, None], points[..., 0], points[..., 1])
            others = self.is_item_reachable & ~np.isnan(self.poses[rows[0], :, 0])
            others[column] = False
            fits &= _has_clearance(points, item.radius, self.poses[rows][:, others], self.radii[others])
            if item.kind == "robot" and self.world.movers and count < _CANDIDATE_COUNTS[-1]:  # else any free position
                positions = self._predict_movers(self.phases[rows])[:, self.is_mover_reachable]
                radii = np.repeat(get_mover_radii(self.world)[self.is_mover_reachable], len(_PREDICTION_FRACTIONS))
                fits &= _has_clearance(points, item.radius, positions.reshape(len(rows), len(radii), 2), radii)
            if item.kind in ("robot", "objects"):
                discs = self.mover_discs[rows][:, self.is_mover_reachable]
                fits &= _has_clearance(points, item.radius, discs, discs[0, :, 2])
            outlines = np.broadcast_to(self.wall_outlines[rows, None], fits.shape)
            fits[fits] = ~shapely.dwithin(outlines[fits], shapely.points(points[fits]), item.clearance)
            if not get_door_geometry(self.world).is_empty:
                fits[fits] = ~shapely.dwithin(
                    get_door_geometry(self.world), shapely.points(points[fits]), item.clearance
                )
            has_position = fits.any(axis=1)
            self.poses[rows[has_position], column, :2] = points[has_position, fits[has_position].argmax(axis=1)]
            rows = rows[~has_position]
        return rows

    def _place_team(self, columns: list[int]) -> None:
        """Sample the positions of a team's robots, or use lattice sites if the density is too high for sampling."""
        item = self.items[columns[0]]
        rows = np.flatnonzero(self.is_valid)
        doors = get_door_geometry(self.world)
        within = getattr(item.placement, "within", None)
        clearance = 1.02 * item.radius + _TEAM_MARGIN_CM  # 2% extra, because regions approximate arcs by polygons
        regions = np.array([self._find_team_region(row, clearance, within) for row in rows.tolist()])
        bounds = np.nan_to_num(shapely.bounds(regions))
        if within:
            bounds = np.clip(bounds, *(np.tile(corner, 2) for corner in np.sort(within, axis=0)))

        def is_allowed(row_indices: np.ndarray | list[int], points: np.ndarray) -> np.ndarray:
            fits = shapely.contains_xy(regions[row_indices, None], points[..., 0], points[..., 1])
            return fits if doors.is_empty else fits & ~shapely.dwithin(doors, shapely.points(points), clearance)

        item_discs = np.dstack([self.poses[rows, :, :2], np.tile(self.radii, (len(rows), 1))])
        occupied = np.concatenate([item_discs, self.mover_discs[rows]], axis=1)
        points = sample_disc_centers(
            self.rng, bounds, is_allowed, occupied, len(columns), item.radius + _TEAM_MARGIN_CM
        )
        for index in np.flatnonzero(np.isnan(points).any(axis=(1, 2))).tolist():
            sites = find_free_lattice_sites(
                bounds[index], functools.partial(is_allowed, [index]), occupied[index], item.radius + _TEAM_MARGIN_CM
            )
            if len(sites) < len(columns):
                issue = ValidationIssue(
                    item.path,
                    IssueCode.INSUFFICIENT_SPACE,
                    f"{len(columns):,} robots do not fit; the capacity is {len(sites):,}. Increase 'size' or the "
                    "'within' area, or decrease robot.count",
                )
                if not self.world.layout:
                    raise WorldError([issue])
                return self._record_failure(rows, issue)
            points[index] = self.rng.permutation(sites)[: len(columns)]
        self.poses[rows[:, None], columns, :2] = points

    def _find_team_region(
        self, row: int, clearance: float, within: Sequence[Sequence[float]] | None
    ) -> shapely.Polygon | None:
        """Return the region of the other entities, or the one that best overlaps the team's `within` area."""
        walls = self.walls[row]
        if within or len(walls.get_regions(clearance)) < 2:
            return walls.find_largest_region(clearance, within)
        return walls.find_nearest_region(self.regions[row].point_on_surface().coords[0], clearance)

    def _sample_candidates(self, placement: Placement, regions: np.ndarray, count: int) -> np.ndarray:
        """Return (regions, count, 2) candidate positions for `placement`."""
        if isinstance(placement, Area) and placement.one_of:
            return self.rng.choice(placement.one_of, (len(regions), count))
        fractions = self.rng.random((len(regions), count, 2))
        if isinstance(placement, Area) and placement.within:
            return placement.within[0] + fractions * np.subtract(placement.within[1], placement.within[0])
        bounds = shapely.bounds(regions)[:, None]
        return bounds[..., :2] + fractions * (bounds[..., 2:] - bounds[..., :2])


def _has_clearance(points: np.ndarray, radius: float, others: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Return the mask of the (n, k, 2) `points` whose discs are clear of the (n, m) `others`. NaN means unplaced."""
    offsets = points[:, :, None] - others[:, None, :, :2]
    return ~(np.hypot(offsets[..., 0], offsets[..., 1]) < radius + radii + ENTITY_MARGIN_CM).any(axis=2)

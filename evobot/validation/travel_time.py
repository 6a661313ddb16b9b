"""Checks whether an episode is long enough for the robot to reach its goal."""

import math
from collections.abc import Iterator

import numpy as np
import shapely
lazy from scipy.sparse import csgraph
lazy from scipy.spatial import KDTree

from evobot.geometry.sampling import get_team_slices, sample_arena, sample_preview
from evobot.geometry.walls import Walls
from evobot.issues import IssueCode, ValidationIssue
from evobot.world.arena import Arena

_MAX_GRID_POINTS = 250_000  # for a larger grid, only the straight-line distance is used
_MAX_OCTILE_RATIO = 1.083  # of the length of a path on an 8-connected grid to the Euclidean distance


def find_travel_time_warnings(world: Arena) -> Iterator[ValidationIssue]:
    """Yield a warning if a lower bound on the travel time in a few sampled episodes exceeds `episode.seconds`."""
    if not world.goal or world.goal_is_for_object or world.has_swap_goal:
        return
    if _estimate_longest_route(world) / world.robot.max_speed + world.episode.wait <= world.episode.seconds:
        return
    episode_count = min(world.start_count, 16)
    episodes = sample_arena(world, np.random.default_rng(0), episode_count, max_layouts=1)
    route_length = 0.0
    goals = episodes.goal[:, 0, :2]
    segment_lengths = np.hypot(*np.diff(episodes.goal[..., :2], axis=1).T)
    for goal in np.unique(goals, axis=0)[:2]:
        team_slice = get_team_slices(world)[world.team_index]
        starts = episodes.robot[(goals == goal).all(axis=1), team_slice, :2].reshape(-1, 2)
        bounds = compute_route_lower_bounds(episodes.layouts[0], world.robot.half_width / 2, starts, goal)
        route_length = max(route_length, bounds.max())
    route_length += np.maximum(segment_lengths - 2 * world.goal.radius, 0).sum(axis=0).min()
    seconds = (route_length - world.goal.radius) / world.robot.max_speed + world.episode.wait
    if seconds > world.episode.seconds:
        yield (
            ValidationIssue(
                ("episode", "seconds"),
                IssueCode.INFEASIBLE,
                f"is {world.episode.seconds:g}, but from some starts the goal is at least {seconds:.3g} s "
                "away at robot.max_speed; increase or omit episode.seconds",
            )
        )


def _estimate_longest_route(world: Arena) -> float:
    """Return a fast overestimate of the route length in centimetres.

    The estimate is the sum of the world's diagonal, all wall lengths and the distances between waypoints. An episode
    long enough for that distance needs no graph search. A track's walls are parallel to its route, so are excluded.
    """
    episode = sample_preview(world)
    wall_length = 0.0 if world.is_on_track else episode.layouts[0].outlines.length
    waypoint_length = np.hypot(*np.diff(episode.goal[0, :, :2], axis=0).T).sum()
    return float(math.hypot(*world.size) + wall_length + waypoint_length)


def compute_route_lower_bounds(walls: Walls, spacing: float, starts: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """Return lower bounds in centimetres on the route from each of `starts` to `goal`, by Dijkstra on a grid."""
    euclidean_distances = np.hypot(*(starts - goal).T)
    if not walls.shapes or math.prod(walls.size) > _MAX_GRID_POINTS * spacing**2:
        return euclidean_distances
    grid = np.mgrid[0 : walls.size[0] : spacing, 0 : walls.size[1] : spacing].reshape(2, -1).T
    free_points = KDTree(grid[~shapely.dwithin(walls.outlines, shapely.points(grid), spacing)])
    edges = free_points.sparse_distance_matrix(free_points, 1.5 * spacing, output_type="coo_matrix")
    snap_distances, nodes = free_points.query(np.vstack([goal, starts]))
    path_lengths = (
        csgraph.dijkstra(edges, indices=nodes[0])[nodes[1:]] - snap_distances[0] - snap_distances[1:]
    ) / _MAX_OCTILE_RATIO
    return np.maximum(euclidean_distances, np.nan_to_num(path_lengths, posinf=0))

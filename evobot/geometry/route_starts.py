"""Starts on a looped route, and the test for a route that runs between walls."""

import numpy as np
import shapely

from evobot.config.scene import Scene
from evobot.geometry.shape_geometry import make_geometries

_MIN_ENCLOSED_WAYPOINTS = 8
_MIN_ENCLOSED_FRACTION = 0.8
_MAX_WALL_DISTANCE_RADII = 2.5  # of the goal's radius, or of a leg if that is longer


def sample_route_start(route: np.ndarray, rng: np.random.Generator) -> tuple[tuple[float, float, float], np.ndarray]:
    """Return a uniformly sampled [x, y, degrees] on the looped (n, 2) `route`, and the waypoints that follow it."""
    legs = np.roll(route, -1, axis=0) - route
    lengths = np.hypot(*legs.T)
    index = min(int(np.searchsorted(lengths.cumsum(), rng.uniform(0, lengths.sum()))), len(route) - 1)
    x, y = route[index] + rng.random() * legs[index]
    return (x, y, np.degrees(np.arctan2(legs[index, 1], legs[index, 0]))), np.roll(route, -index - 1, axis=0)


def get_fixed_loop(scene: Scene) -> np.ndarray | None:
    """Return the (n, 2) waypoints of the goal's looped route, or None if it has none or any of them is random."""
    goal = scene.goal
    if not (goal and goal.loop and isinstance(goal.route, tuple)):
        return None
    return np.array(goal.route) if all(isinstance(waypoint, tuple) for waypoint in goal.route) else None


def is_route_enclosed(scene: Scene) -> bool:
    """Return whether most legs of the looped route have a wall close to each side, so that rays show the way."""
    route = get_fixed_loop(scene)
    if route is None or len(route) < _MIN_ENCLOSED_WAYPOINTS or not scene.permanent_walls:
        return False
    assert scene.goal
    legs = np.roll(route, -1, axis=0) - route
    lengths = np.hypot(*legs.T)[:, None] + 1e-9
    normals = legs[:, ::-1] * (-1, 1) / lengths * _MAX_WALL_DISTANCE_RADII * max(scene.goal.radius, lengths.mean() / 2)
    middles = route + legs / 2
    probes = shapely.linestrings([np.stack([middles, middles + side * normals], axis=1) for side in (-1, 1)])
    walls = shapely.GeometryCollection(
        [*make_geometries(scene.permanent_walls), shapely.box(0, 0, *scene.size).exterior]
    )
    shapely.prepare(walls)
    return bool(shapely.intersects(walls, probes).all(axis=0).mean() >= _MIN_ENCLOSED_FRACTION)

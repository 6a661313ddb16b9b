"""Route lengths: the distance to each goal along the shortest path with enough clearance.

A small or dense world has a grid of distances for each goal. A large world has a roadmap (`roadmap.py`), whose cost
does not depend on the area. Route lengths are used only for scoring, and are not sensor inputs.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from evobot.config import limits
from evobot.geometry.entities import get_permanent_walls
from evobot.geometry.sampling import sample_preview
from evobot.geometry.shape_geometry import compute_half_thickness
from evobot.geometry.walls import Walls
from evobot.sim.collision.grid_builder import build_edge_array
from evobot.sim.core.distance_grids import find_best_point, solve_distance_grids
from evobot.sim.core.roadmap import CELL, EDGE, NODE, Roadmaps, measure_roadmap_route
from evobot.sim.core.roadmap_builder import GOAL, RoadmapGraph, build_roadmap
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.native_struct import NativeStruct
from evobot.world.arena import Arena
from evobot.world.compiled import cache_per_world

_TARGET_GRID_POINTS = 10_000  # per grid; more if the body is so narrow that a wall could fall between points
_MAX_TOTAL_GRID_POINTS = 250_000_000  # per episode batch; above this, the grids are made coarser
_SMALL_GRID_POINTS = 40_000  # up to this size, a grid is always used
_MAX_GRID_COUNT = 1_024  # per episode batch in default training, if the goal or the layout varies
_MIN_GRID_COUNT = 64  # each grid gets at most 1 / this of the point budget
# The cost of a roadmap for each wall edge, in grid points: to search it for a goal, and to build it for a layout.
_SEARCH_COST = 20
_BUILD_COST = 1_500
_ROADMAP_ARRAYS = ("cells", "edges", "nodes")


@dataclass(frozen=True)
class Routes(NativeStruct):
    """The route lengths to each goal, as grids or as roadmaps.

    Either `fields`, or `goals` and `node_distances`, have one row per goal. In a world with no walls, all are empty.
    """

    spacing: float
    fields: np.ndarray  # (goals, rows, columns): point [j, i] is at ((i - 0.5), (j - 0.5)) x spacing
    roadmaps: Roadmaps
    goals: np.ndarray  # (goals,) of GOAL
    node_distances: np.ndarray  # (goals, nodes): from each node of the goal's roadmap


_NO_ROUTES = Routes(
    spacing=1.0,
    fields=np.zeros((0, 0, 0), np.float32),
    roadmaps=Roadmaps(0.0, np.zeros((0, 0), CELL), np.zeros((0, 0), EDGE), np.zeros((0, 0), NODE)),
    goals=np.zeros(0, GOAL),
    node_distances=np.zeros((0, 0), np.float32),
)


@cache_per_world
def has_routes(world: Arena) -> bool:
    """Return whether `world` needs grids or roadmaps. Position swaps and dense routes use Euclidean distance."""
    if not world.goal or world.has_swap_goal or not (world.permanent_walls or world.layout):
        return False
    if not world.route:
        return True
    waypoints = list(world.goal.target_placements.values())
    if world.has_route_starts or world.goal.route == "track" or len(waypoints) > limits.ROUTED_WAYPOINTS:
        return False
    if has_varying_routes(world) or world.goal_is_for_object or not isinstance(world.starts, tuple):
        return True
    starts = np.reshape(world.starts, (-1, 3))[:, :2].tolist()
    legs = [(start, waypoints[0]) for start in starts]
    legs += itertools.pairwise(waypoints + waypoints[: world.goal.loop])
    return bool(shapely.intersects(get_permanent_walls(world).outlines, shapely.linestrings(legs)).any())


def has_varying_routes(world: Arena) -> bool:
    """Return whether the walls or the position of the goal or of any waypoint differ between episodes."""
    placements = world.goal.target_placements.values() if world.goal else ()
    return bool(world.layout) or not all(isinstance(placement, tuple) for placement in placements)


def make_routes(
    world: Arena, layouts: Sequence[Walls], layout_indices: np.ndarray, goals: np.ndarray
) -> tuple[Routes, np.ndarray]:
    """Return the routes of n episodes, and the (n,) index in them of each episode's first waypoint.

    `layout_indices` is (n,) indices into `layouts`, and `goals` is (n, waypoints, 2) positions. The waypoints of an
    episode have consecutive indices.
    """
    if not (world.goal and has_routes(world)):
        return _NO_ROUTES, np.zeros(len(goals), np.int64)
    if not has_varying_routes(world):
        return _get_fixed_route(world, layouts[0]), np.zeros(len(goals), np.int64)
    keys = np.column_stack([layout_indices, goals.reshape(len(goals), -1)])
    _, episode_indices, key_indices = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    cases = [(layouts[layout_indices[index]], x, y) for index in episode_indices for x, y in goals[index].tolist()]
    return _solve_routes(world, cases), key_indices.ravel() * goals.shape[1]


@cache_per_world
def _get_fixed_route_cache(world: Arena) -> list[Routes]:
    return []


def _get_fixed_route(world: Arena, walls: Walls) -> Routes:
    """Return the cached routes of a world with one layout and fixed waypoints."""
    assert world.goal
    if not (cache := _get_fixed_route_cache(world)):
        cache.append(_solve_routes(world, [(walls, x, y) for x, y in world.goal.target_placements.values()]))
    return cache[0]


def make_route_slots(template: Routes, count: int) -> Routes:
    """Return routes with `count` slots of the same kind as `template`, for `copy_route` to fill."""
    slots = dataclasses.replace(template, fields=np.repeat(template.fields[:1], count, axis=0))
    if not len(template.goals):
        return slots
    slots = _select_roadmap_routes(slots, np.zeros(count, np.int64))
    slots.goals["roadmap_index"] = np.arange(count)
    return slots


def copy_route(slots: Routes, slot_index: int, source: Routes, goal_index: int) -> Routes:
    """Copy the route data of goal `goal_index` in `source` to slot `slot_index` of `slots`.

    Returns:
        `slots`, or a copy with enlarged arrays if the roadmap exceeds the slot capacity.
    """
    if len(source.fields):
        slots.fields[slot_index] = source.fields[goal_index]
        return slots
    selected = _select_roadmap_routes(source, np.array([goal_index]))
    arrays = {
        name: _replace_row(getattr(slots.roadmaps, name), slot_index, getattr(selected.roadmaps, name)[0])
        for name in _ROADMAP_ARRAYS
    }
    slots.goals[slot_index] = selected.goals[0]
    slots.goals["roadmap_index"][slot_index] = slot_index
    return dataclasses.replace(
        slots,
        roadmaps=Roadmaps(slots.roadmaps.clearance, **arrays),
        node_distances=_replace_row(slots.node_distances, slot_index, selected.node_distances[0]),
    )


def _select_roadmap_routes(routes: Routes, goal_indices: np.ndarray) -> Routes:
    """Return a copy of `routes` restricted to `goal_indices`, with one roadmap row per goal."""
    goals = routes.goals[goal_indices]
    arrays = {name: getattr(routes.roadmaps, name)[goals["roadmap_index"]] for name in _ROADMAP_ARRAYS}
    roadmaps = Roadmaps(routes.roadmaps.clearance, **arrays)
    return Routes(routes.spacing, routes.fields, roadmaps, goals, routes.node_distances[goal_indices])


def _replace_row(array: np.ndarray, index: int, values: np.ndarray) -> np.ndarray:
    """Write `values` to the start of row `index`. Return `array`, or a wider copy if `values` exceeds its width."""
    if len(values) > array.shape[1]:
        array = np.hstack([array, np.zeros((len(array), len(values) - array.shape[1]), array.dtype)], dtype=array.dtype)
    array[index, : len(values)] = values
    return array


def _stack_rows(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Return the one-row `arrays` as one array, zero-padded to the maximum row length."""
    stacked = np.zeros((len(arrays), max(array.size for array in arrays)), arrays[0].dtype)
    for row, array in zip(stacked, arrays, strict=True):
        row[: array.size] = array.ravel()
    return stacked


@cache_per_world
def _get_half_width(world: Arena) -> float:
    """Return the half-width in cm of the narrowest body that can reach the goal."""
    return min(map(compute_half_thickness, world.objects)) if world.goal_is_for_object else world.robot.half_width


def _choose_spacing(world: Arena) -> float:
    half_width = _get_half_width(world)
    return min(max(math.sqrt(math.prod(world.size) / _TARGET_GRID_POINTS), 0.25 * half_width), 1.2 * half_width)


@cache_per_world
def _is_roadmap_preferred(world: Arena) -> bool:
    """Return whether a roadmap costs less than grids, or grids of sufficient resolution exceed the point limit."""
    assert world.goal
    point_count = math.prod(world.size) / _choose_spacing(world) ** 2
    if point_count <= _SMALL_GRID_POINTS:
        return False
    has_one_grid = not has_varying_routes(world)
    grid_count = _MIN_GRID_COUNT if has_one_grid else _MAX_GRID_COUNT * len(world.goal.target_placements)
    if point_count * grid_count > _MAX_TOTAL_GRID_POINTS:
        return True
    walls = sample_preview(world).layouts[0] if world.layout else get_permanent_walls(world)
    return len(build_edge_array(walls)) * (_BUILD_COST if world.layout or has_one_grid else _SEARCH_COST) < point_count


@cache_per_world
def _get_fixed_roadmap(world: Arena) -> RoadmapGraph:
    return build_roadmap(get_permanent_walls(world), _get_half_width(world))


def _solve_routes(world: Arena, cases: list[tuple[Walls, float, float]]) -> Routes:
    """Return the routes for `cases`, which are (layout, goal x, goal y) tuples grouped by layout."""
    return _solve_roadmaps(world, cases) if _is_roadmap_preferred(world) else _solve_grids(world, cases)


def _solve_roadmaps(world: Arena, cases: list[tuple[Walls, float, float]]) -> Routes:
    assert world.goal
    roadmaps: list[Roadmaps] = []
    distances: list[np.ndarray] = []
    goals = []
    for walls, group in itertools.groupby(cases, key=lambda case: case[0]):
        graph = build_roadmap(walls, _get_half_width(world)) if world.layout else _get_fixed_roadmap(world)
        centers = np.array([case[1:] for case in group])
        goals += [(x, y, world.goal.radius, len(roadmaps)) for x, y in centers]
        distances.extend(graph.compute_distances(centers, world.goal.radius))
        roadmaps.append(graph.roadmap)
    arrays = {name: _stack_rows([getattr(roadmap, name) for roadmap in roadmaps]) for name in _ROADMAP_ARRAYS}
    return dataclasses.replace(
        _NO_ROUTES,
        roadmaps=Roadmaps(roadmaps[0].clearance, **arrays),
        goals=np.array(goals, GOAL),
        node_distances=_stack_rows(distances),
    )


def _solve_grids(world: Arena, cases: list[tuple[Walls, float, float]]) -> Routes:
    assert world.goal
    half_width = _get_half_width(world)
    spacing = _choose_spacing(world)
    area = math.prod(world.size)
    radius = world.goal.radius
    spacing = max(spacing, math.sqrt(area * max(len(cases), _MIN_GRID_COUNT) / _MAX_TOTAL_GRID_POINTS))
    clearance = max(half_width - spacing / 2, 0.71 * spacing)  # so that no wall separates adjacent free points
    fields = solve_distance_grids(world.size, cases, spacing, clearance, radius)
    return dataclasses.replace(_NO_ROUTES, spacing=spacing, fields=fields)


@inlined
def compute_route_length(routes: Routes, goal_index: int, x: float, y: float) -> float:
    """Return the route length in cm from (x, y) to goal `goal_index`: infinite if unreachable, 0 with no walls."""
    if len(routes.goals):
        return measure_roadmap_route(routes.roadmaps, routes.goals[goal_index], routes.node_distances[goal_index], x, y)
    if not len(routes.fields):
        return 0.0
    return find_best_point(routes.fields[goal_index], routes.spacing, x, y, 0)[0]

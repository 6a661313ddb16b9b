"""Finds the entities that doors make unreachable for a whole episode, such as a key behind its own door.

A door is a wall with a `when` formula, and its keys are the entities whose measures that formula depends on. All doors
start closed. Each door whose formula can be 0, given the reachable entities, is opened, until a fixed point is reached.
The analysis is conservative: an entity whose reachability is uncertain counts as reachable.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely

from evobot.config.variables import ValueDistribution
from evobot.expressions.formula import Formula
from evobot.geometry.formula_bounds import Interval, compute_bounds, propagate_variables
from evobot.geometry.item import PlacementItem
from evobot.geometry.shape_geometry import make_geometry
from evobot.geometry.walls import Walls
from evobot.world.arena import Arena
from evobot.world.names import KINDS_BY_QUANTITY, Entry, iterate_entity_entries
from evobot.world.rules import Rules

_CONTACT_MARGIN_CM = 0.5  # centimetres
_CACHE_SIZE = 256
# The built-in measures that depend on reaching entities, as (query type, entity kind).
_BUILT_IN_QUERIES = {
    "eaten": ("eaten", "food"),
    "food_left": ("left", "food"),
    "reached": ("in", "goal"),
    "waypoints": ("accumulate", "goal"),
    "laps": ("accumulate", "goal"),
    "goal_distance": ("distance", "goal"),
    "touched_object": ("touched", "object"),
    "carrying": ("carrying", "object"),
    "pushed": ("accumulate", "object"),
    "object_distance": ("distance", "object"),
    "light_distance": ("distance", "light"),
    "on_marking": ("accumulate", "marking"),
}


class _Dependency(NamedTuple):
    """A measure that a door depends on."""

    query_type: str  # as in Query, or "left" for the remaining food, or "accumulate" for any other total
    targets: list[int]  # the indices of the measured entities
    zones: list[int]  # for "count", the indices of the markings or goals


class Blockage(NamedTuple):
    """The entities that the robots cannot reach in one episode. An index below `len(items)` refers to an item."""

    region: shapely.Geometry  # the positions that their centres can reach
    blocked: list[int]  # the indices of the unreachable entities
    keys: list[int]  # those of `blocked` that a closed door next to `region` depends on


class DoorAnalysis:
    """The doors of one world, and the entities that must be reachable: the goal, the keys and all sampled items.

    Attributes:
        is_needed: False if every door can open with no entity reachable, as a timed door does.
        paths: The key path of each entity in the world file.
    """

    def __init__(self, world: Arena, items: Sequence[PlacementItem]) -> None:
        self._world = world
        self._rules = world.rules
        by_path = {entry.key: entry for entry in iterate_entity_entries(world)}
        shapes = [entry for entry in by_path.values() if entry.kind == "wall" and entry.entity.name]
        shapes += [entry for entry in by_path.values() if entry.kind == "marking"]
        self._entities = [by_path.get("goal" if item.kind == "goal" else item.key) for item in items] + shapes
        self.paths = [item.key for item in items] + [entry.key for entry in shapes]
        self._geometries = [make_geometry(entry.entity) for entry in shapes]
        self._robots = [index for index, item in enumerate(items) if item.kind == "robot"]
        self._clearance = 0.99 * min(team.robot.half_width for team in world.all_teams)
        radii = [item.radius for item in items] + [0.0] * len(shapes)
        self._reach_distances = np.array(
            [self._get_reach_distance(*pair) for pair in zip(self._entities, radii, strict=True)]
        )

        self._doors = [
            entry for entry in by_path.values() if entry.kind == "wall" and entry.key in self._rules.presence_conditions
        ]
        self._door_geometries = [make_geometry(door.entity) for door in self._doors]
        door_names = [_find_names(self._rules, self._rules.presence_conditions[door.key]) for door in self._doors]
        self._dependencies = dict(self._find_dependencies(set().union(*door_names)))
        self._door_keys = [self._get_keys(names) for names in door_names]
        self._is_required = np.zeros(len(self._entities), bool)
        self._is_required[list(set().union(*self._door_keys))] = True
        self._is_required[: len(items)] |= [
            item.kind == "goal" or not isinstance(item.placement, tuple) for item in items
        ]
        self._is_required[self._robots] = False

        self._closed_doors: dict[tuple[Interval, ...], frozenset[int]] = {}
        self._layouts: dict[tuple[Walls, frozenset[int]], Walls] = {}
        self.is_needed = bool(self._find_closed_doors(np.full(len(self._entities), math.inf)))

    def find_blockage(self, walls: Walls, poses: np.ndarray) -> Blockage | None:
        """Return the entities that doors block, given `walls` and the (items, 3) `poses`, or None if there are none."""
        geometries = np.array([*shapely.points(poses[:, :2]), *self._geometries])
        starts = poses[self._robots]
        # An entity that is unreachable with all doors open is not blocked by a door.
        is_exempt = ~(shapely.distance(self._find_region(walls, starts), geometries) <= self._reach_distances)
        closed = frozenset(range(len(self._doors)))
        while closed:
            region = self._find_region(self._close_doors(walls, closed), starts)
            distances = np.where(is_exempt, 0.0, np.nan_to_num(shapely.distance(region, geometries)))
            still_closed = closed & self._find_closed_doors(distances)
            if still_closed != closed:
                closed = still_closed
                continue
            blocked = np.flatnonzero(self._is_required & (distances > self._reach_distances)).tolist()
            reach = self._clearance + _CONTACT_MARGIN_CM
            adjacent = [door for door in closed if shapely.dwithin(region, self._door_geometries[door], reach)]
            keys = [index for index in blocked if any(index in self._door_keys[door] for door in adjacent)]
            return Blockage(region, blocked, keys) if blocked else None
        return None

    def find_access_region(self, walls: Walls, poses: np.ndarray, entity_index: int) -> shapely.Geometry:
        """Return the region from which a robot reaches entity `entity_index` while every door is closed."""
        target = [*shapely.points(poses[:, :2]), *self._geometries][entity_index]
        regions = self._close_doors(walls, frozenset(range(len(self._doors)))).get_regions(self._clearance)
        return shapely.union_all(regions[shapely.dwithin(regions, target, self._reach_distances[entity_index])])

    def _get_reach_distance(self, entry: Entry | None, radius: float) -> float:
        """Return the maximum distance at which a robot's centre reaches a shape, or an item of `radius`."""
        if entry is None or entry.kind == "marking":
            return 0.0
        if entry.kind in ("food", "goal"):
            return entry.entity.radius
        return (0.0 if entry.kind == "light" else radius) + self._clearance + _CONTACT_MARGIN_CM

    def _select_entities(self, name: str | None, kinds: Sequence[str]) -> list[int]:
        return [
            index
            for index, entry in enumerate(self._entities)
            if entry and entry.kind in kinds and name in (None, entry.entity.name)
        ]

    def _find_dependencies(self, names: set[str]) -> Iterator[tuple[str, _Dependency]]:
        """Yield each of `names` that measures entities at known positions. Other measures are unbounded."""
        moving_names = {
            entry.entity.name for entry in iterate_entity_entries(self._world) if entry.kind in ("mover", "robot")
        }
        if self._world.goal and self._world.has_swap_goal:
            moving_names.add(self._world.goal.name)
        for name in sorted(names):
            query = self._rules.queries.get(name)
            if query and moving_names.isdisjoint((query.name, query.region)):
                targets = self._select_entities(query.name, KINDS_BY_QUANTITY.get(query.quantity, ["object"]))
                yield (
                    name,
                    _Dependency(query.quantity, targets, self._select_entities(query.region, KINDS_BY_QUANTITY["in"])),
                )
            elif name in _BUILT_IN_QUERIES:
                query_type, kind = _BUILT_IN_QUERIES[name]
                if targets := self._select_entities(None, [kind]):
                    yield name, _Dependency(query_type, targets, [])

    def _get_keys(self, names: set[str]) -> set[int]:
        dependencies = [self._dependencies[name] for name in names & self._dependencies.keys()]
        return {index for dependency in dependencies for index in (*dependency.targets, *dependency.zones)}

    def _compute_measure_bounds(self, dependency: _Dependency, distances: np.ndarray) -> Interval:
        """Return the bounds of `dependency`'s measure, given the entities' `distances` from the reachable region."""
        is_reachable = distances <= self._reach_distances
        count = int(is_reachable[dependency.targets].sum())
        match dependency.query_type:
            case "distance":
                return Interval(0.0 if count else distances[dependency.targets].min(initial=math.inf), math.inf)
            case "eaten":
                return Interval(0, count)
            case "left":
                return Interval(len(dependency.targets) - count, len(dependency.targets))
            case "count":
                return Interval(0, count if is_reachable[dependency.zones].any() else 0)
            case "accumulate":
                return Interval(0, math.inf if count else 0)
            case _:
                return Interval(0, min(count, 1))

    def _find_closed_doors(self, distances: np.ndarray) -> frozenset[int]:
        """Return the indices of the doors whose `when` cannot be 0 while the entities are at least `distances` away."""
        bounds = {name: self._compute_measure_bounds(value, distances) for name, value in self._dependencies.items()}
        cache_key = tuple(bounds.values())
        if (closed := self._closed_doors.get(cache_key)) is None:
            bounds["dt"] = Interval(self._world.step_seconds, self._world.step_seconds)
            bounds["seconds"] = Interval(0, math.inf)
            bounds |= {name: _get_start_bounds(variable.start) for name, variable in self._world.variables.items()}
            bounds = propagate_variables(self._rules.steps, bounds)
            conditions = [compute_bounds(self._rules.presence_conditions[door.key], bounds) for door in self._doors]
            closed = frozenset(index for index, condition in enumerate(conditions) if not condition.contains(0))
            _store_in_bounded_cache(self._closed_doors, cache_key, closed)
        return closed

    def _close_doors(self, walls: Walls, closed: frozenset[int]) -> Walls:
        if (layout := self._layouts.get((walls, closed))) is None:
            layout = Walls(walls.size, (*walls.shapes, *(self._doors[index].entity for index in sorted(closed))))
            _store_in_bounded_cache(self._layouts, (walls, closed), layout)
        return layout

    def _find_region(self, walls: Walls, starts: np.ndarray) -> shapely.Geometry:
        regions = {
            id(region): region for region in (walls.find_nearest_region(start, self._clearance) for start in starts)
        }
        return shapely.union_all(list(regions.values())) if len(regions) > 1 else next(iter(regions.values()))


def _find_names(rules: Rules, formula: Formula) -> set[str]:
    """Return the names that `formula` reads, directly or through any chain of variables."""
    names = set(formula.names)
    for _ in rules.steps:
        names |= {name for variable in names & rules.steps.keys() for name in rules.steps[variable].names}
    return names


def _get_start_bounds(start: float | ValueDistribution) -> Interval:
    values = (start.between or start.one_of or ()) if isinstance(start, ValueDistribution) else (start,)
    return Interval(min(values), max(values))


def _store_in_bounded_cache[Key, Value](cache: dict[Key, Value], key: Key, value: Value) -> None:
    if len(cache) >= _CACHE_SIZE:
        cache.clear()
    cache[key] = value

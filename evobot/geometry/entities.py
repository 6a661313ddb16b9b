"""The geometry of an arena's entities that is the same in every episode."""

import itertools
from typing import Any

import numpy as np
import shapely

from evobot.config.entities import Area, Mover, Placement, PolygonObject
from evobot.config.scene import expand_by_count
from evobot.geometry.doors import DoorAnalysis
from evobot.geometry.item import PlacementItem
from evobot.geometry.shape_geometry import (
    MoverPaths,
    Solid,
    compute_bounding_radius,
    compute_centroid,
    convert_to_solids,
    make_footprint,
    make_geometry,
)
from evobot.geometry.walls import Walls
from evobot.issues import KeyPath, format_key_path
from evobot.world.arena import Arena
from evobot.world.compiled import cache_per_world

ENTITY_MARGIN_CM = 1.0  # between a sampled entity and its neighbours


@cache_per_world
def get_permanent_walls(world: Arena) -> Walls:
    """Return the walls in the world file that have no `when` condition."""
    return Walls(world.size, world.permanent_walls)


@cache_per_world
def get_door_geometry(world: Arena) -> shapely.Geometry:
    """Return the geometry of the walls that have a `when` condition. No sampled position overlaps it."""
    doors = shapely.GeometryCollection([make_geometry(door) for door in world.doors])
    shapely.prepare(doors)
    return doors


def list_door_solids(world: Arena) -> list[tuple[Solid, tuple[float, float, float]]]:
    """Return the bodies that simulate the doors, each with its [x, y, degrees]."""
    return [solid for door in world.doors for solid in convert_to_solids(door)]


@cache_per_world
def get_mover_paths(world: Arena) -> MoverPaths:
    """Return the closed paths of the world's movers."""
    return MoverPaths(world.movers)


@cache_per_world
def get_mover_radii(world: Arena) -> np.ndarray:
    """Return the bounding radius of each mover."""
    return np.array([compute_bounding_radius(mover) for mover in world.movers])


def get_max_robot_radius(world: Arena) -> float:
    """Return the radius of the largest robot in `world`."""
    return max(team.robot.radius for team in world.all_teams)


def get_start_paths(world: Arena) -> list[KeyPath]:
    """Return the key path of each team's starts."""
    return [("teams", index, "starts") for index in range(len(world.teams))] or [("starts",)]


@cache_per_world
def list_placement_items(world: Arena) -> list[PlacementItem]:
    """Return every entity that has a position, with the robots first, in team order."""
    items: list[PlacementItem] = []
    max_radius = get_max_robot_radius(world)
    for key, team in zip(map(format_key_path, get_start_paths(world)), world.all_teams, strict=True):
        within = getattr(team.starts, "within", None)
        radius = team.robot.radius
        area: Placement = Area(within=within) if within else "random"
        items += [PlacementItem(key, "robot", area, radius, radius + ENTITY_MARGIN_CM)] * team.robot.count
    # The extra clearance lets the robot pass between an object and a wall.
    push_clearance = 2 * max_radius if world.goal_is_for_object else 0
    for index, entity in enumerate(world.objects):
        radius = compute_bounding_radius(entity)
        if isinstance(entity, PolygonObject):
            items.append(PlacementItem(f"objects[{index}]", "objects", compute_centroid(entity), radius, radius))
        else:
            angle = getattr(entity, "angle", 0)
            clearance = radius + push_clearance + ENTITY_MARGIN_CM
            item = PlacementItem(f"objects[{index}]", "objects", entity.center, radius, clearance, angle)
            items += [item] * entity.count
    if goal := world.goal:
        object_radius = max(item.radius for item in items if item.kind == "objects") if world.goal_is_for_object else 0
        goal_radius = (
            0.0 if goal.route == "track" or world.has_route_starts else goal.radius
        )  # entities may lie on a track's route
        items += [
            PlacementItem(key, "goal", position, goal_radius, max(goal_radius, object_radius))
            for key, position in world.goal_placements.items()
        ]
    for index, food in enumerate(world.food):
        items += [PlacementItem(f"food[{index}]", "food", food.center, food.radius / 2, max_radius)] * food.count
    for index, light in enumerate(world.lights):
        items += [PlacementItem(f"lights[{index}]", "lights", light.center, max_radius, max_radius)] * light.count
    return items


@cache_per_world
def get_door_analysis(world: Arena) -> DoorAnalysis | None:
    """Return the analysis of the world's doors, or None if no door can make an entity unreachable."""
    if not world.doors:
        return None
    analysis = DoorAnalysis(world, list_placement_items(world))
    return analysis if analysis.is_needed else None


@cache_per_world
def find_unreachable_entities(world: Arena) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the items that are unreachable fixed objects, and of the movers that are never reachable.

    Sampling of other positions ignores these entities, so that an unreachable entity does not affect the episode.
    """
    walls = get_permanent_walls(world)
    radius = get_max_robot_radius(world)
    items = list_placement_items(world)
    if world.is_multi_robot:
        return np.zeros(len(items), bool), np.zeros(len(world.movers), bool)
    objects = [
        make_footprint(entity, (*item.placement, item.angle)) if isinstance(item.placement, tuple) else None
        for entity, item in zip(expand_by_count(world.objects), items[1:], strict=False)
    ]
    swept_areas = [_compute_swept_area(mover) for mover in world.movers]
    geometries = np.array([None, *objects, *[None] * (len(items) - 1 - len(objects)), *swept_areas])
    is_unreachable = np.zeros(len(geometries), bool)
    if not world.layout and any(geometry is not None for geometry in geometries):
        fixed_positions = [
            item.placement for item in items if item.kind in ("goal", "food") and isinstance(item.placement, tuple)
        ]
        within = getattr(world.starts, "within", None)
        anchors: Any = [] if within else fixed_positions[:1]
        if isinstance(world.starts, tuple):
            anchors = world.starts
        regions = [walls.find_nearest_region(position, radius) for position in anchors]
        if not regions:
            regions = [walls.find_largest_region(radius, within)]
        is_unreachable = shapely.distance(shapely.union_all(list(set(regions))), geometries) > 0.97 * radius
    return is_unreachable[: len(items)], is_unreachable[len(items) :]


def _compute_swept_area(mover: Mover) -> shapely.Geometry:
    """Return the union of the convex hulls that `mover` sweeps along each segment of its path."""
    angle = getattr(mover, "angle", 0)
    hulls = []
    for segment in itertools.pairwise(mover.path):
        footprints = [make_footprint(mover, (*endpoint, angle)) for endpoint in segment]
        hulls.append(shapely.union(*footprints).convex_hull)
    return shapely.union_all(hulls)

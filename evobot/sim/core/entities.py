"""Assigns an index to every entity in an arena, so that names, `of` and `when` work uniformly on all kinds.

Bodies have the lowest entity indices, which equal their solid indices: teams, objects, movers, and pieces of
conditional walls. The remaining order is food, lights, goal, markings, groups of pedestrians, walls that have a
name or whose colour a camera reads, and one entity for all other walls.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from evobot.config.shapes import COLORS, TEAM_COLORS, Circle, Entity, Line, Polygon, get_entity_rgb
from evobot.geometry.shape_geometry import compute_box_outline, compute_centroid, convert_to_solids
from evobot.sim.jit.native_struct import NativeStruct, make_float_fields, make_record_dtype
from evobot.world.arena import Arena
from evobot.world.compiled import cache_per_world
from evobot.world.names import Entry, iterate_entity_entries

# The bits of `state.absent`.
HIDDEN = 1
CARRIED = 2

_SEGMENT = make_record_dtype(**make_float_fields("ax ay bx by radius"))  # a nonzero radius means a circle centred on a
_ENTITY = make_record_dtype(first_anchor="u4", end_anchor="u4", first_edge="u4", end_edge="u4")


@dataclass(frozen=True)
class Entities(NativeStruct):
    """The index ranges of each kind of entity, and the geometry of walls and markings."""

    first_food: int
    first_light: int
    goal: int  # equal to `first_marking` if there is no goal
    first_marking: int
    first_pedestrian: int  # each group is one entity
    first_wall: int
    other_walls: int
    table: np.ndarray  # each entity's index ranges in `segments`
    segments: np.ndarray  # the anchors (distance targets) of walls and markings, and the edges of walls
    absent_distance: float  # the distance to an absent entity: the world's diagonal


@cache_per_world
def get_entity_entries(world: Arena) -> list[Entry]:
    """Return one entry per entity index. An entry with a `count` is repeated that many times."""
    all_entries = list(iterate_entity_entries(world))
    has_camera = any(sensor.type == "camera" for team in world.all_teams for sensor in team.robot.sensors)
    walls = [entry for entry in all_entries if entry.kind == "wall"]
    doors = [entry for entry in walls if entry.entity.when is not None for _ in convert_to_solids(entry.entity)]
    distinct_walls = [
        entry
        for entry in walls
        if entry.entity.when is None and (entry.entity.name or (has_camera and entry.entity.color))
    ]

    def expand_entries(*kinds: str) -> list[Entry]:
        return [entry for entry in all_entries if entry.kind in kinds for _ in range(getattr(entry.entity, "count", 1))]

    robot = Entry("robot", "robot", Entity())
    other_walls = Entry("walls", "wall", Entity())
    return [
        *(expand_entries("robot") or [robot]),
        *expand_entries("object", "mover"),
        *doors,
        *expand_entries("food", "light", "goal", "marking", "pedestrian"),
        *distinct_walls,
        other_walls,
    ]


def make_entity_mask(world: Arena, of: str | None, *kinds: str) -> np.ndarray:
    """Return a uint8 mask of the entities that have one of `kinds`, and the name or kind `of`.

    If `of` is None, only `kinds` is tested.
    """
    of = world.aliases.get(of, of) if of else None
    return np.array(
        [entry.kind in kinds and of in (None, entry.kind, entry.entity.name) for entry in get_entity_entries(world)],
        np.uint8,
    )


def find_entity_indices(world: Arena, of: str | None, *kinds: str) -> np.ndarray:
    """Return the indices that `make_entity_mask` selects, except the final entity for all other walls."""
    return np.flatnonzero(make_entity_mask(world, of, *kinds)[:-1])


def get_entity_colors(world: Arena) -> np.ndarray:
    """Return the (entities, 3) RGB colours, from 0 to 1."""
    return (
        np.array(
            [get_entity_rgb(entry.entity, COLORS.get(entry.kind, (0, 0, 0))) for entry in get_entity_entries(world)],
            np.float32,
        )
        / 255
    )


def get_team_color(world: Arena, team_index: int) -> tuple[int, int, int]:
    """Return the RGB colour of the robots of team `team_index`, from 0 to 255."""
    return get_entity_rgb(world.all_teams[team_index].robot, TEAM_COLORS[team_index])


def make_entities(world: Arena, body_count: int) -> Entities:
    """Return the entity tables of `world`, whose first `body_count` entities are bodies."""
    entity_entries = get_entity_entries(world)
    segments: list[tuple[float, ...]] = []
    table = []
    for _, kind, shape in entity_entries[:-1]:
        anchors = _get_anchors(shape) if kind in ("wall", "marking") else []
        edges = _get_edges(shape) if kind == "wall" and shape.when is None else []
        first_anchor = len(segments)
        first_edge = first_anchor + len(anchors)
        table.append((first_anchor, first_edge, first_edge, first_edge + len(edges)))
        segments += anchors + edges
    kinds = [entry.kind for entry in entity_entries]
    start_indices = np.cumsum(
        [body_count, *map(kinds.count, ("food", "light", "goal", "marking", "pedestrian"))]
    ).tolist()
    first_food, first_light, goal, first_marking, first_pedestrian, first_wall = start_indices
    return Entities(
        first_food=first_food,
        first_light=first_light,
        goal=goal,
        first_marking=first_marking,
        first_pedestrian=first_pedestrian,
        first_wall=first_wall,
        other_walls=len(entity_entries) - 1,
        table=np.array(table, _ENTITY),
        segments=np.array(segments, _SEGMENT),
        absent_distance=math.hypot(*world.size),
    )


def _get_anchors(shape: Entity) -> list[tuple[float, ...]]:
    """Return the distance reference segments of `shape`: the edges of a line, or the centre of any other shape."""
    if isinstance(shape, Line):
        return _get_edges(shape)
    center = compute_centroid(shape) if isinstance(shape, Polygon) else shape.center  # type: ignore[attr-defined]
    return [(*center, *center, 0)]


def _get_edges(shape: Entity) -> list[tuple[float, ...]]:
    """Return the outline of `shape` as `_SEGMENT` tuples."""
    if isinstance(shape, Circle):
        return [(*shape.center, *shape.center, shape.radius)]
    points = shape.points if isinstance(shape, Line | Polygon) else compute_box_outline(shape)  # type: ignore[arg-type]
    closed = (*points, points[0]) if isinstance(shape, Polygon) else points
    return [(*a, *b, 0) for a, b in itertools.pairwise(closed) if a != b]

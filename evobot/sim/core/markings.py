"""Floor markings: stripes, discs and polygons, each with a shade."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from evobot.config.shapes import Circle, LineMarking
from evobot.geometry.shape_geometry import make_geometry
from evobot.sim.collision.distance import find_closest_point
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.native_struct import NativeStruct, Row, make_float_fields, make_record_dtype
from evobot.sim.jit.vector import maximum, minimum
from evobot.world.arena import Arena

_CAPSULE = make_record_dtype(**make_float_fields("ax ay bx by radius"))  # a disc is a capsule with equal ends
_TRIANGLE = make_record_dtype(**make_float_fields("ax ay bx by cx cy"))  # anticlockwise
_MARKING = make_record_dtype(first_capsule="u4", end_capsule="u4", first_triangle="u4", end_triangle="u4", shade="f8")


@dataclass(frozen=True)
class Markings(NativeStruct):
    """The markings of an arena. `table` holds the shade of each and its index ranges in `capsules` and `triangles`."""

    table: np.ndarray
    capsules: np.ndarray
    triangles: np.ndarray


def make_markings(world: Arena) -> Markings:
    """Return the markings of `world`, decomposed into capsules and triangles."""
    table = []
    capsules: list[tuple[float, ...]] = []
    triangles: list[tuple[float, ...]] = []
    for marking in world.markings:
        first_capsule, first_triangle = len(capsules), len(triangles)
        if isinstance(marking, LineMarking):
            capsules += [(*a, *b, marking.width / 2) for a, b in itertools.pairwise(marking.points)]
        elif isinstance(marking, Circle):
            capsules.append((*marking.center, *marking.center, marking.radius))
        else:
            pieces = shapely.orient_polygons(shapely.constrained_delaunay_triangles(make_geometry(marking)).geoms)
            triangles += [tuple(shapely.get_coordinates(piece)[:3].ravel()) for piece in pieces]
        table.append((first_capsule, len(capsules), first_triangle, len(triangles), marking.shade))
    return Markings(np.array(table, _MARKING), np.array(capsules, _CAPSULE), np.array(triangles, _TRIANGLE))


@inlined
def _is_in_capsule(capsule: Row, x: float, y: float) -> bool:
    radius = capsule.radius
    if not minimum(capsule.ax, capsule.bx) - radius <= x <= maximum(capsule.ax, capsule.bx) + radius:
        return False
    near_x, near_y, _ = find_closest_point(capsule.ax - x, capsule.ay - y, capsule.bx - x, capsule.by - y)
    return near_x * near_x + near_y * near_y <= radius * radius


@inlined
def is_on_marking(markings: Markings, marking_index: int, x: float, y: float) -> bool:
    """Return whether (x, y) is inside the marking `marking_index`."""
    marking = markings.table[marking_index]
    for index in range(marking.first_capsule, marking.end_capsule):
        if _is_in_capsule(markings.capsules[index], x, y):
            return True
    for index in range(marking.first_triangle, marking.end_triangle):
        triangle = markings.triangles[index]
        ax, ay = triangle.ax - x, triangle.ay - y
        bx, by = triangle.bx - x, triangle.by - y
        cx, cy = triangle.cx - x, triangle.cy - y
        if ax * by >= ay * bx and bx * cy >= by * cx and cx * ay >= cy * ax:
            return True
    return False


@compiled
def compute_floor_shade(scene: Any, state: Any, lane: int, entities: np.ndarray, x: float, y: float) -> float:
    """Return the largest shade among the present marking `entities` that contain (x, y), or 0 if none does."""
    shade = 0.0
    for entity in entities:
        marking_index = entity - scene.entities.first_marking
        if not state.absent[state.slots[lane], entity] and is_on_marking(scene.markings, marking_index, x, y):
            shade = maximum(shade, scene.markings.table[marking_index].shade)
    return shade

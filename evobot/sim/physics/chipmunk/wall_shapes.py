"""The static Chipmunk shapes of walls, stored as arrays of structs.

Each struct is a copy of a shape that Pymunk has made, with another geometry. Generated layouts are rebuilt in every
generation, and one call per shape would take longer than their episodes.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pymunk

from evobot.geometry.walls import Walls, list_circles, list_segments, order_edges
from evobot.sim.physics.chipmunk.structs import CIRCLE, SEGMENT, view_struct


class WallShapes(NamedTuple):
    """The shapes of one layout."""

    addresses: np.ndarray  # of its segments, and then of its circles
    memory: tuple[np.ndarray, ...]  # keeps the structs alive; layouts that were created together share it


def create_wall_shapes(floor: pymunk.Body, layouts: Sequence[Walls], template: Any) -> list[WallShapes]:
    """Return the shapes of each of `layouts` on the static body `floor`, with the material of the shape `template`."""
    segments, segment_layouts = list_segments(layouts)
    segment_structs = _copy_shape(pymunk.Segment(None, (0, 0), (1, 0), 0), SEGMENT, len(segments), floor, template)
    a, b = segments[:, 0], segments[:, 1]
    dx, dy = (b - a).T
    inverse_length = 1 / (np.sqrt(dx * dx + dy * dy) + np.finfo(float).tiny)
    normals = np.column_stack([dy * inverse_length, -dx * inverse_length])
    segment_structs["local"] = segment_structs["world"] = np.stack([a, b, normals], axis=1)
    segment_structs["tangents"] = segments[:, 2:] - segments[:, :2]
    segment_structs["bounds"] = np.hstack([np.minimum(a, b), np.maximum(a, b)])

    circles, circle_layouts = list_circles(layouts)
    circle_structs = _copy_shape(pymunk.Circle(None, 1), CIRCLE, len(circles), floor, template)
    centers, radii = circles[:, :2], circles[:, 2:]
    circle_structs["local"] = circle_structs["world"] = centers
    circle_structs["radius"] = radii[:, 0]
    circle_structs["bounds"] = np.hstack([centers - radii, centers + radii])

    memory = segment_structs, circle_structs
    order, layout_indices = order_edges(segment_layouts, circle_layouts)
    addresses = np.concatenate([array.ctypes.data + array.itemsize * np.arange(len(array)) for array in memory])[order]
    bounds = np.searchsorted(layout_indices, np.arange(len(layouts) + 1)).tolist()
    return [WallShapes(addresses[start:end], memory) for start, end in itertools.pairwise(bounds)]


def _copy_shape(shape: pymunk.Shape, struct: np.dtype, count: int, floor: pymunk.Body, template: Any) -> np.ndarray:
    """Return `count` copies of the `struct` of `shape`, attached to `floor` and with the material of `template`."""
    shape.friction = template.friction
    shape.elasticity = template.elasticity
    shape.filter = template.filter
    shape.body = floor
    words = np.frombuffer(view_struct(struct, shape._shape).base, np.int64)
    copies = np.tile(words, count).view(struct)
    shape.body = None
    return copies

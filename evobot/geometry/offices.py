"""Generates an office floor: corridors divide it into blocks, and each block into one or two rows of rooms.

Each corridor ends at an earlier one, and each room has a door to a corridor, so the floor is connected. The code uses
Python floats, which are much faster than NumPy arrays for so few values.
"""

import itertools
import math
import random
from typing import NamedTuple

import numpy as np

from evobot.config import limits
from evobot.config.base import Point
from evobot.config.layouts import Office
from evobot.config.shapes import Box, Line, Shape
from evobot.issues import IssueCode, WorldError

_MAX_BLOCK_ROOMS = 4  # a block that is longer than this many of the largest rooms gets a cross corridor
_CONNECTING_DOOR_PROBABILITY = 0.2
_TABLE_PROBABILITY = 0.35  # a range sensor sees only the legs of a table
_LEG_SIDE_CM = 4.0
_FURNITURE_SIDES = (0.08, 0.35)  # as fractions of the room's shorter side
_MAX_PLACEMENT_ATTEMPTS = 8


class _Block(NamedTuple):
    """A rectangle of the floor. Each field has one element per axis."""

    spans: tuple[Point, Point]
    has_corridor: tuple[tuple[bool, bool], tuple[bool, bool]]  # at the low and the high end of each span

    def replace_axis(self, axis: int, span: Point, has_corridor: tuple[bool, bool]) -> _Block:
        """Return a copy with another `span` and `has_corridor` along `axis`."""
        return _Block(
            _order_by_axis(axis, span, self.spans[1 - axis]),
            _order_by_axis(axis, has_corridor, self.has_corridor[1 - axis]),
        )

    def get_length(self, axis: int) -> float:
        return self.spans[axis][1] - self.spans[axis][0]


def _order_by_axis[Value](axis: int, along: Value, across: Value) -> tuple[Value, Value]:
    """Return the x and y values, given the values along `axis` and across it."""
    return (across, along) if axis else (along, across)


def generate_office(office: Office, size: tuple[float, float], rng: np.random.Generator) -> list[Shape]:
    """Return the walls and the furniture of an office floor of `size`.

    Raises:
        WorldError: `size` is too small for a corridor between two rooms, or the room count exceeds its limit.
    """
    if max(size) < (min_length := 2 * office.room[0] + office.corridor[0]):
        message = (
            f"a corridor between two rooms needs {min_length:g} cm, and the world's longer side is {max(size):g} cm; "
            "decrease 'room' or 'corridor'"
        )
        raise WorldError.from_issue(("layout",), IssueCode.INSUFFICIENT_SPACE, message)
    if (room_count := int(math.prod(size) / office.room[0] ** 2)) > limits.MAZE_CELLS:
        message = f"yields up to {room_count:,} rooms; the limit is {limits.MAZE_CELLS:,}. Increase its minimum"
        raise WorldError.from_issue(("layout", "room"), IssueCode.LIMIT_EXCEEDED, message)
    builder = _OfficeBuilder(office, random.Random(int(rng.integers(2**63))))
    builder.divide_block(_Block(((0.0, size[0]), (0.0, size[1])), ((False, False), (False, False))))
    return builder.shapes


class _OfficeBuilder:
    """Accumulates the `shapes` of one floor."""

    def __init__(self, office: Office, generator: random.Random) -> None:
        self.shapes: list[Shape] = []
        self._office = office
        self._random = generator

    def divide_block(self, block: _Block) -> None:
        """Divide `block` by a corridor and recurse, or fill it with rooms if they can all adjoin a corridor."""
        min_room = self._office.room[0]
        axis = self._choose_split_axis(block)
        if axis is None:
            self._add_rows(block)
            return
        low, high = block.spans[axis]
        width = min(self._random.uniform(*self._office.corridor), high - low - 2 * min_room)
        start = self._random.triangular(low + min_room, high - min_room - width)
        self.divide_block(block.replace_axis(axis, (low, start), (block.has_corridor[axis][0], True)))
        self.divide_block(block.replace_axis(axis, (start + width, high), (True, block.has_corridor[axis][1])))

    def _choose_split_axis(self, block: _Block) -> int | None:
        """Return the axis whose span the next corridor divides, or None if `block` needs or admits no corridor."""
        min_room, max_room = self._office.room
        axes = [axis for axis in (0, 1) if block.get_length(axis) >= 2 * min_room + self._office.corridor[0]]
        if not any(map(any, block.has_corridor)):
            return min(axes, key=block.get_length)  # the first corridor runs the length of the floor
        axes = [axis for axis in axes if any(block.has_corridor[1 - axis])]
        if _compute_room_depth(block, _choose_depth_axis(block)) <= max_room:
            axes = [axis for axis in axes if block.get_length(axis) > _MAX_BLOCK_ROOMS * max_room]
        return max(axes, key=block.get_length, default=None)

    def _add_rows(self, block: _Block) -> None:
        """Fill `block` with a row of rooms along each corridor of its depth axis."""
        axis = _choose_depth_axis(block)
        low, high = block.spans[axis]
        if not all(block.has_corridor[axis]) or high - low < 2 * self._office.room[0]:
            self._add_row(block, axis)
            return
        middle = (low + high) / 2
        self._add_wall(axis, middle, block.spans[1 - axis], has_door=False)
        self._add_row(block.replace_axis(axis, (low, middle), (True, False)), axis)
        self._add_row(block.replace_axis(axis, (middle, high), (False, True)), axis)

    def _add_row(self, row: _Block, depth_axis: int) -> None:
        """Add the rooms of `row`, each with a door in every corridor at an end of `depth_axis`."""
        axis = 1 - depth_axis
        depth_span = row.spans[depth_axis]
        cuts = self._sample_cuts(*row.spans[axis])
        cut_doors = []
        for index, cut in enumerate(cuts):
            is_outer_wall = index in (0, len(cuts) - 1) and not row.has_corridor[axis][index > 0]
            has_door = self._random.random() < _CONNECTING_DOOR_PROBABILITY
            cut_doors.append([] if is_outer_wall else self._add_wall(axis, cut, depth_span, has_door))
        for index, span in enumerate(itertools.pairwise(cuts)):
            doors = cut_doors[index] + cut_doors[index + 1]
            for position in itertools.compress(depth_span, row.has_corridor[depth_axis]):
                doors += self._add_wall(depth_axis, position, span, has_door=True)
            self._add_furniture(_order_by_axis(axis, span, depth_span), doors)

    def _sample_cuts(self, low: float, high: float) -> list[float]:
        """Return the ascending boundaries of the rooms from `low` to `high`."""
        min_room, max_room = self._office.room
        cuts = [low]
        while high - cuts[-1] > max(max_room, 2 * min_room):
            cuts.append(cuts[-1] + self._random.uniform(min_room, min(max_room, high - cuts[-1] - min_room)))
        return [*cuts, high]

    def _add_wall(self, axis: int, position: float, span: Point, has_door: bool) -> list[Point]:
        """Add a wall at `position` on `axis` that extends over `span`. Return the centre of its door, if it has one."""
        low, high = span
        width = min(self._random.uniform(*self._office.door), high - low)
        jamb = self._random.uniform(low, high - width)
        for start, end in ((low, jamb), (jamb + width, high)) if has_door else (span,):
            if end - start > 0.01:
                points = _order_by_axis(axis, position, start), _order_by_axis(axis, position, end)
                self.shapes.append(Line(type="line", points=points))
        return [_order_by_axis(axis, position, jamb + width / 2)] if has_door else []

    def _add_furniture(self, spans: tuple[Point, Point], doors: list[Point]) -> None:
        """Add cabinets and tables to the room with `spans`, clear of `doors`. Some are against a wall."""
        shorter_side = min(high - low for low, high in spans)
        for _ in range(self._random.randint(*self._office.furniture)):
            for _ in range(_MAX_PLACEMENT_ATTEMPTS):
                dx, dy = (shorter_side * self._random.uniform(*_FURNITURE_SIDES) / 2 for _ in spans)
                x, y = (
                    min(max(self._random.uniform(low - extent, high + extent), low + extent), high - extent)
                    for (low, high), extent in zip(spans, (dx, dy), strict=True)
                )
                distances = (math.hypot(max(abs(a - x) - dx, 0), max(abs(b - y) - dy, 0)) for a, b in doors)
                if min(distances) > self._office.door[1]:
                    self.shapes += self._create_furniture_item(x, y, dx, dy)
                    break

    def _create_furniture_item(self, x: float, y: float, dx: float, dy: float) -> list[Box]:
        """Return a cabinet, or the legs of a table, with its centre at (`x`, `y`) and half sides `dx` and `dy`."""
        if self._random.random() >= _TABLE_PROBABILITY:
            return [Box(type="box", center=(x, y), size=(2 * dx, 2 * dy))]
        corners = itertools.product((x - dx, x + dx), (y - dy, y + dy))
        return [Box(type="box", center=corner, size=(_LEG_SIDE_CM, _LEG_SIDE_CM)) for corner in corners]


def _compute_room_depth(block: _Block, axis: int) -> float:
    """Return the depth of rooms that extend along `axis` from the corridors of `block`, or inf with no corridor."""
    corridor_count = sum(block.has_corridor[axis])
    return block.get_length(axis) / corridor_count if corridor_count else math.inf


def _choose_depth_axis(block: _Block) -> int:
    return int(_compute_room_depth(block, 1) < _compute_room_depth(block, 0))

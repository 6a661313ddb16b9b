"""Generates the walls of random rooms, mazes, flats and caves, and samples a layout from a list."""

import functools
import itertools
import math

import numpy as np
import shapely
lazy from scipy import ndimage

from evobot.config import limits
from evobot.config.base import Point
from evobot.config.layouts import Cave, Circuit, Flat, Layouts, Maze, Office, Room, Track
from evobot.config.shapes import Box, Circle, Line, Shape
from evobot.geometry.circuits import generate_circuit
from evobot.geometry.offices import generate_office
from evobot.geometry.shape_geometry import make_geometries, make_geometry
from evobot.geometry.tracks import generate_track
from evobot.issues import IssueCode, WorldError

_MAX_ATTEMPTS = 50
_CAVE_BATCH_CELL_COUNT = 15_000  # the total over the candidate caves of one batch
Door = tuple[float, float, float]  # x, y and half width


def generate_layout(
    layouts: Layouts, size: tuple[float, float], exclusion_zone: shapely.Geometry | None, rng: np.random.Generator
) -> list[Shape]:
    """Sample the walls of `layouts`, or of a random element if it is a tuple. No wall intersects `exclusion_zone`."""
    layout = layouts[rng.integers(len(layouts))] if isinstance(layouts, tuple) else layouts
    if isinstance(layout, Room):
        return _generate_room(layout, size, exclusion_zone, rng)
    if isinstance(layout, Track):
        return generate_track(layout, size, rng)
    if isinstance(layout, Circuit):
        return generate_circuit(layout, size, rng)
    generators = {Maze: _generate_maze, Flat: _generate_flat, Office: generate_office, Cave: _generate_cave}
    walls = generators[type(layout)](layout, size, rng)  # type: ignore[operator]
    if exclusion_zone is None or not walls:
        return walls
    if isinstance(layout, Cave):
        collisions = shapely.dwithin(exclusion_zone, shapely.points([wall.center for wall in walls]), layout.cell / 2)
    else:
        shapely.prepare(exclusion_zone)
        collisions = shapely.intersects(exclusion_zone, make_geometries(walls))
    return [wall for wall, is_colliding in zip(walls, collisions, strict=True) if not is_colliding]


def _generate_room(
    room: Room, size: tuple[float, float], exclusion_zone: shapely.Geometry | None, rng: np.random.Generator
) -> list[Shape]:
    boxes: list[Shape] = []
    minimum, maximum = room.sides
    for _ in range(rng.integers(*room.boxes, endpoint=True)):
        for _ in range(_MAX_ATTEMPTS):
            x, y, length, width, angle = rng.random(5).tolist()
            sides = minimum + length * (maximum - minimum), minimum + width * (maximum - minimum)
            box = Box(type="box", center=(x * size[0], y * size[1]), size=sides, angle=180 * angle)
            if exclusion_zone is None or not exclusion_zone.intersects(make_geometry(box)):
                boxes.append(box)
                break
    return boxes


def _generate_maze(maze: Maze, size: tuple[float, float], rng: np.random.Generator) -> list[Shape]:
    """Generate a maze by Kruskal's algorithm: in random order, remove each wall between two unconnected cells."""
    columns, rows = (max(1, int(side / maze.cell)) for side in size)
    if columns * rows > limits.MAZE_CELLS:
        raise WorldError.from_issue(
            ("layout", "cell"),
            IssueCode.LIMIT_EXCEEDED,
            f"{maze.cell:g} cm produces {columns * rows:,} maze cells; the limit is {limits.MAZE_CELLS:,}. "
            "Increase 'cell'",
        )
    partitions = _list_partitions(columns, rows, size)
    parents = list(range(columns * rows))
    closed: list[Shape] = []
    for index in rng.permutation(len(partitions)).tolist():
        cell_a, cell_b, wall = partitions[index]
        root_a, root_b = _find_root(parents, cell_a), _find_root(parents, cell_b)
        if root_a == root_b:
            closed.append(wall)
        parents[root_a] = root_b
    return list(itertools.compress(closed, rng.random(len(closed)) >= maze.loops))


@functools.lru_cache(maxsize=8)
def _list_partitions(columns: int, rows: int, size: tuple[float, float]) -> list[tuple[int, int, Line]]:
    """Return the indices of each pair of adjacent cells, and the wall between them. The result is cached by size."""
    width, height = size[0] / columns, size[1] / rows
    partitions = []
    for x, y in itertools.product(range(columns), range(rows)):
        for next_x, next_y in ((x + 1, y), (x, y + 1)):
            if next_x < columns and next_y < rows:
                endpoints = ((next_x * width, next_y * height), ((x + 1) * width, (y + 1) * height))
                partitions.append((x * rows + y, next_x * rows + next_y, Line(type="line", points=endpoints)))
    return partitions


def _find_root(parents: list[int], index: int) -> int:
    """Return the root of `index` in a union-find forest, halving the path to it."""
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index


def _generate_flat(flat: Flat, size: tuple[float, float], rng: np.random.Generator) -> list[Shape]:
    """Generate a flat by binary space partitioning: add a wall with a door until each room is too small to split."""
    if (room_count := int(size[0] * size[1] / flat.room**2)) > limits.MAZE_CELLS:
        raise WorldError.from_issue(
            ("layout", "room"),
            IssueCode.LIMIT_EXCEEDED,
            f"{flat.room:g} cm yields up to {room_count:,} rooms; the limit is {limits.MAZE_CELLS:,}. Increase 'room'",
        )
    walls: list[Shape] = []
    doors: list[Door] = []
    pending: list[tuple[Point, Point, list[Door]]] = [((0.0, 0.0), size, [])]
    finished = []
    while pending:
        low, high, parent_doors = pending.pop()
        axis = int(high[1] - low[1] > high[0] - low[0])
        room_doors = [door for door in parent_doors if low[0] <= door[0] <= high[0] and low[1] <= door[1] <= high[1]]
        *fractions, width_fraction, position_fraction = rng.random(10).tolist()
        cuts = (
            _interpolate_linearly(low[axis] + flat.room, high[axis] - flat.room, fraction) for fraction in fractions
        )
        cut = next((cut for cut in cuts if all(abs(cut - door[axis]) > door[2] for door in room_doors)), None)
        if high[axis] - low[axis] < 2 * flat.room or cut is None:
            finished.append((low, high))
            continue
        wall_start = low[1 - axis]
        wall_end = high[1 - axis]
        width = min(_interpolate_linearly(*flat.door, width_fraction), wall_end - wall_start)
        jamb = _interpolate_linearly(wall_start, wall_end - width, position_fraction)
        offsets = wall_start, jamb, jamb + width / 2, jamb + width, wall_end
        start, near, middle, far, end = ((offset, cut) if axis else (cut, offset) for offset in offsets)
        walls += [
            Line(type="line", points=endpoints)
            for endpoints in ((start, near), (far, end))
            if math.dist(*endpoints) > 0.01
        ]
        doors.append((*middle, width / 2))
        pending += [(low, end, [*room_doors, doors[-1]]), (start, high, [*room_doors, doors[-1]])]
    centers = np.reshape(doors, (-1, 3))[:, :2]
    margin = flat.door[1]
    for low, high in finished:
        is_near = ((centers + margin >= low) & (centers - margin <= high)).all(axis=1)
        walls += _generate_furniture(flat, low, high, [doors[index] for index in np.flatnonzero(is_near)], rng)
    return walls


def _interpolate_linearly(low: float, high: float, fraction: float) -> float:
    return low + fraction * (high - low)


def _generate_furniture(
    flat: Flat, low: Point, high: Point, doors: list[Door], rng: np.random.Generator
) -> list[Shape]:
    """Return boxes that are against a wall or free-standing, and clear of `doors`.

    Uses Python floats, which are much faster than NumPy arrays for so few values.
    """

    def compute_extent(axis: int, size_fraction: float, position_fraction: float) -> tuple[float, float]:
        half_width = min(_interpolate_linearly(0.15, 0.5, size_fraction) * flat.room, high[axis] - low[axis]) / 2
        center = _interpolate_linearly(low[axis] - half_width, high[axis] + half_width, position_fraction)
        return min(max(center, low[axis] + half_width), high[axis] - half_width), half_width

    boxes: list[Shape] = []
    for _ in range(rng.integers(*flat.furniture, endpoint=True)):
        for _ in range(_MAX_ATTEMPTS):
            fractions = rng.random(4).tolist()
            x, dx = compute_extent(0, *fractions[:2])
            y, dy = compute_extent(1, *fractions[2:])
            if all(
                math.hypot(max(abs(a - x) - dx, 0), max(abs(b - y) - dy, 0)) > 1.5 * half_width
                for a, b, half_width in doors
            ):
                boxes.append(Box(type="box", center=(x, y), size=(2 * dx, 2 * dy)))
                break
    return boxes


def _generate_cave(cave: Cave, size: tuple[float, float], rng: np.random.Generator) -> list[Shape]:
    """Generate a cave with a cellular automaton, after Perille et al. (2020).

    A cell becomes occupied with at least 5 occupied neighbours, and free with at most 1.
    """
    low, high = np.sort(cave.within or ((0, 0), size), axis=0)
    columns, rows = ((high - low) / cave.cell + 1e-9).astype(int)
    if not (cave.gap + 2 <= columns and rows > 0 and columns * rows <= limits.CAVE_CELLS):
        raise WorldError.from_issue(
            ("layout", "cell"),
            IssueCode.LIMIT_EXCEEDED,
            f"{cave.cell:g} cm produces {columns:,} x {rows:,} cells; a cave requires at least {cave.gap + 2} columns "
            f"and at most {limits.CAVE_CELLS:,} cells",
        )
    batch_size = max(1, _CAVE_BATCH_CELL_COUNT // (columns * rows))
    for _ in range(_MAX_ATTEMPTS):
        density = rng.uniform(*cave.density)
        iteration_count = rng.integers(2, 4, endpoint=True)
        # Few dense grids are traversable, so without repeats high densities would be under-represented.
        for _ in range(4):
            occupied = _run_automaton(
                rng.random((batch_size, columns, rows), np.float32) < density, int(iteration_count)
            )
            is_passable = ~_dilate_mask(_dilate_mask(occupied, cave.gap, axis=1), cave.gap, axis=2)
            for index in np.flatnonzero(np.all(is_passable.any(axis=1), axis=1)):
                labels = ndimage.label(is_passable[index])[0]
                if (set(labels[:, 0]) & set(labels[:, -1])) - {0}:
                    exposed = occupied[index] & ~ndimage.binary_erosion(occupied[index])
                    centers = low + (np.argwhere(exposed) + 0.5) * cave.cell
                    return [Circle(type="circle", center=(x, y), radius=cave.cell / 2) for x, y in centers.tolist()]
    raise WorldError.from_issue(
        ("layout",),
        IssueCode.UNREACHABLE,
        f"no sampled cave is traversable with gap={cave.gap}; decrease 'density' or 'gap'",
    )


def _run_automaton(occupied: np.ndarray, iteration_count: int) -> np.ndarray:
    """Return the (grids, columns, rows) occupancy after `iteration_count` iterations of the automaton.

    The padding is occupied beyond the first and last column, and free beyond the first and last row.
    """
    cells = np.pad(occupied, ((0, 0), (1, 1), (1, 1))).view(np.uint8)
    cells[:, [0, 1, -2, -1], 1:-1] = cells[:, [0, -1]] = 1
    inner = cells[:, 1:-1, 1:-1]
    for _ in range(iteration_count):
        triple_sums = cells[:, :-2] + cells[:, 1:-1] + cells[:, 2:]
        neighbor_counts = triple_sums[..., :-2] + triple_sums[..., 1:-1] + triple_sums[..., 2:] - inner
        inner[...] = (neighbor_counts >= 5) | (inner & (neighbor_counts > 1))
    return inner > 0


def _dilate_mask(mask: np.ndarray, width: int, axis: int) -> np.ndarray:
    """Return `mask` dilated along `axis` by a window of `width` cells."""
    dilated, mask = (np.swapaxes(cells, 0, axis) for cells in (mask.copy(), mask))
    for shift in range(1, width // 2 + 1):
        dilated[shift:] |= mask[:-shift]
        if 2 * shift < width:
            dilated[:-shift] |= mask[shift:]
    return np.swapaxes(dilated, 0, axis)

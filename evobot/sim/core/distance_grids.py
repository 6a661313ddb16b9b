"""Grids of the distance to a goal round walls. Point [j, i] is at ((i - 0.5), (j - 0.5)) x the spacing."""

import math
from collections.abc import Sequence

import numpy as np

from evobot.geometry.walls import Walls
from evobot.sim.collision.distance import find_closest_point
from evobot.sim.collision.grid_builder import build_edge_array
from evobot.sim.jit.decorators import compiled, inlined, kernel
from evobot.sim.jit.maths import length
from evobot.sim.jit.vector import maximum, minimum
from evobot.threads import resolve_thread_count, run_parallel

_BLOCKED = -1.0


def solve_distance_grids(
    size: tuple[float, float],
    cases: Sequence[tuple[Walls, float, float]],
    spacing: float,
    clearance: float,
    radius: float,
) -> np.ndarray:
    """Return the (cases, rows, columns) grids of `cases`, which are (layout, goal x, goal y).

    Points within `clearance` of a wall are blocked, and a goal is a disc of `radius`.
    """
    fields = np.empty((len(cases), *(math.ceil(side / spacing) + 2 for side in size[::-1])), np.float32)
    edges = {walls: build_edge_array(walls).astype(float) for walls in {walls for walls, _, _ in cases}}

    def solve_cases(case_indices: range, stop_flag: list[bool]) -> None:
        queue = np.empty(fields[0].size, np.int32)
        is_queued = np.zeros(fields[0].size, bool)
        for case_index in case_indices:
            if not stop_flag:
                walls, x, y = cases[case_index]
                goal = float(x), float(y), float(radius)  # an int would compile another overload
                _solve_grid(fields[case_index], edges[walls], float(spacing), float(clearance), goal, queue, is_queued)

    worker_count = min(resolve_thread_count(None), 1 + len(cases) // 16)
    run_parallel(solve_cases, [range(offset, len(cases), worker_count) for offset in range(worker_count)])
    return fields


@inlined
def find_best_point(field: np.ndarray, spacing: float, x: float, y: float, reach: int) -> tuple[float, int, int]:
    """Return the distance from (x, y) to the goal, and the row and column of the point through which it is shortest.

    The points are those of the cell of (x, y), and `reach` more on each side. The distance is infinite with no route.
    """
    grid_x, grid_y = x / spacing + 0.5, y / spacing + 0.5
    column = min(max(int(grid_x), reach), field.shape[1] - 2 - reach)
    row = min(max(int(grid_y), reach), field.shape[0] - 2 - reach)
    best = math.inf, row, column
    for j in range(row - reach, row + 2 + reach):
        for i in range(column - reach, column + 2 + reach):
            if field[j, i] != _BLOCKED:
                distance = field[j, i] + length(i - grid_x, j - grid_y) * spacing
                best = (distance, j, i) if distance < best[0] else best
    return best


@inlined
def compute_descent(field: np.ndarray, spacing: float, x: float, y: float) -> tuple[float, float, float]:
    """Return the distance from (x, y) to the goal, and the unit direction in which to go; zeros with no route."""
    distance, j, i = find_best_point(field, spacing, x, y, 0)
    if distance == math.inf:
        distance, j, i = find_best_point(field, spacing, x, y, 1)
    if distance == math.inf:
        return distance, 0.0, 0.0
    # Aim two spacings beyond the point, down its upwind gradient.
    slope_x = _compute_upwind_slope(field[j, i - 1], field[j, i], field[j, i + 1])
    slope_y = _compute_upwind_slope(field[j - 1, i], field[j, i], field[j + 1, i])
    dx = (i - 0.5) * spacing - x + 2 * slope_x
    dy = (j - 0.5) * spacing - y + 2 * slope_y
    return distance, dx / (length(dx, dy) + 1e-9), dy / (length(dx, dy) + 1e-9)


@inlined
def _compute_upwind_slope(before: float, value: float, after: float) -> float:
    """Return the fall from `value` to its lower neighbour on an axis, negated if that is `before`."""
    fall_before = maximum(value - _replace_blocked(before), 0.0)
    fall_after = maximum(value - _replace_blocked(after), 0.0)
    return fall_after if fall_after > fall_before else -fall_before


@kernel
def _solve_grid(
    field: np.ndarray,
    edges: np.ndarray,
    spacing: float,
    clearance: float,
    goal: tuple[float, float, float],
    queue: np.ndarray,
    is_queued: np.ndarray,
) -> None:
    """Fill `field` by solving the eikonal equation outwards from the disc `goal`, which is (x, y, radius).

    `queue` and `is_queued` are scratch arrays. A point is queued again whenever its distance decreases.
    """
    _initialize_grid(field, edges, spacing, clearance)
    row_count, column_count = field.shape
    head = 0
    queue_length = 0
    # No wall obstructs the goal from the points within this radius.
    seed_radius = max(goal[2], 0.75 * spacing, _compute_wall_distance(edges, goal[0], goal[1]))
    for j in _get_index_range(goal[1] - seed_radius, goal[1] + seed_radius, spacing, row_count):
        for i in _get_index_range(goal[0] - seed_radius, goal[0] + seed_radius, spacing, column_count):
            distance = length((i - 0.5) * spacing - goal[0], (j - 0.5) * spacing - goal[1])
            if distance <= seed_radius and field[j, i] != _BLOCKED:
                field[j, i] = distance
                queue[queue_length] = j * column_count + i
                is_queued[j * column_count + i] = True
                queue_length += 1
    while queue_length:
        row, column = divmod(np.uint32(queue[head]), np.uint32(column_count))
        is_queued[queue[head]] = False
        head = head + 1 if head + 1 < len(queue) else 0
        queue_length -= 1
        for row_offset, column_offset in ((-1, 0), (1, 0), (0, -1), (0, 1)):
            j, i = np.int64(row) + row_offset, np.int64(column) + column_offset  # type: ignore[assignment]
            candidate = _compute_eikonal_update(field, j, i, spacing) if field[j, i] > field[row, column] else math.inf
            if candidate < field[j, i] - 0.02 * spacing:
                field[j, i] = candidate
                if not is_queued[j * column_count + i]:
                    tail = head + queue_length
                    queue[tail if tail < len(queue) else tail - len(queue)] = j * column_count + i
                    is_queued[j * column_count + i] = True
                    queue_length += 1


@inlined
def _get_index_range(low: float, high: float, spacing: float, point_count: int) -> range:
    """Return the indices of the interior points of a grid axis with coordinates from `low` to `high`."""
    return range(max(math.ceil(low / spacing + 0.5), 1), min(math.floor(high / spacing + 0.5) + 1, point_count - 1))


@compiled
def _initialize_grid(field: np.ndarray, edges: np.ndarray, spacing: float, clearance: float) -> None:
    """Set the border points and those within `clearance` of a wall to `_BLOCKED`, and all others to infinity."""
    row_count, column_count = field.shape
    for j in range(row_count):
        for i in range(column_count):
            field[j, i] = math.inf if 0 < j < row_count - 1 and 0 < i < column_count - 1 else _BLOCKED
    for edge in edges:
        ax, ay, bx, by = edge[0], edge[1], edge[2], edge[3]
        blocked_radius = edge[4] + clearance
        for j in _get_index_range(min(ay, by) - blocked_radius, max(ay, by) + blocked_radius, spacing, row_count):
            for i in _get_index_range(
                min(ax, bx) - blocked_radius, max(ax, bx) + blocked_radius, spacing, column_count
            ):
                x, y = (i - 0.5) * spacing, (j - 0.5) * spacing
                near_x, near_y, _ = find_closest_point(ax - x, ay - y, bx - x, by - y)
                if near_x * near_x + near_y * near_y < blocked_radius * blocked_radius:
                    field[j, i] = _BLOCKED


@inlined
def _compute_wall_distance(edges: np.ndarray, x: float, y: float) -> float:
    """Return the distance from (x, y) to the nearest of `edges`."""
    min_distance = math.inf
    for edge in edges:
        near_x, near_y, _ = find_closest_point(edge[0] - x, edge[1] - y, edge[2] - x, edge[3] - y)
        min_distance = minimum(min_distance, length(near_x, near_y) - edge[4])
    return min_distance


@inlined
def _compute_eikonal_update(field: np.ndarray, j: int, i: int, spacing: float) -> float:
    """Return the distance of point [j, i], from the smaller of its two neighbours along each axis."""
    a = minimum(_replace_blocked(field[j, i - 1]), _replace_blocked(field[j, i + 1]))
    b = minimum(_replace_blocked(field[j - 1, i]), _replace_blocked(field[j + 1, i]))
    if maximum(a, b) - minimum(a, b) >= spacing:
        return minimum(a, b) + spacing
    return (a + b + math.sqrt(2 * spacing * spacing - (a - b) ** 2)) / 2


@inlined
def _replace_blocked(value: float) -> float:
    """Return `value`, or infinity if it is `_BLOCKED`."""
    return math.inf if value == _BLOCKED else value

"""Walls on a rectangular lattice, as in a maze. Array operations merge and buffer them many times faster than GEOS."""

from dataclasses import dataclass

import numpy as np
import shapely

_DIRECTIONS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])  # anticlockwise from +x
_LEFT_NORMALS = np.array([1j, -1, -1j, 1])
_ARC = np.exp(-1j * np.pi / 8 * np.arange(9))  # 180 degrees clockwise, in the steps of shapely's quad_segs=4
_TURNS = np.array([1, 0, -1, -2])  # quarter turns, in the order that keeps free space on the left
_POINT_COUNTS = np.array([1, 0, 5, 9])  # boundary points for each of _TURNS
_MAX_VERTICES_PER_WALL = 50  # bounds the size of `has_edge`
_DECIMALS = 6  # coordinates that round to the same value are on one lattice line


@dataclass(frozen=True)
class MazeLattice:
    """Walls that each join two adjacent vertices of a lattice, whose outer lines are the border of the world."""

    xs: np.ndarray  # of the columns of vertices, ascending
    ys: np.ndarray
    has_edge: np.ndarray  # (columns, rows, 4): the directed edges that leave each vertex with free space on the left

    def merge_walls(self) -> np.ndarray:
        """Return the (n, 2, 2) end points of the maximal straight wall segments, without the border."""
        rows, columns = np.nonzero(np.diff(self.has_edge[:, 1:-1, 0].T, prepend=False))
        horizontal = np.column_stack([self.xs[columns], self.ys[rows + 1]])
        columns, rows = np.nonzero(np.diff(self.has_edge[1:-1, :, 1], prepend=False))
        vertical = np.column_stack([self.xs[columns + 1], self.ys[rows]])
        return np.vstack([horizontal, vertical]).reshape(-1, 2, 2)

    def trace_region(self, clearance: float) -> shapely.Polygon | None:
        """Return the points that are at least `clearance` from every wall.

        Returns:
            None unless the cells are all connected, and wider than twice `clearance`.
        """
        if min(np.diff(self.xs).min(), np.diff(self.ys).min()) <= 2 * clearance + 10**-_DECIMALS:
            return None
        column, row, direction = np.nonzero(self.has_edge)
        column = column + _DIRECTIONS[direction, 0]
        row = row + _DIRECTIONS[direction, 1]
        turn = self.has_edge[column[:, None], row[:, None], (direction[:, None] + _TURNS) % 4].argmax(axis=1)
        edge_indices = self.has_edge.cumsum().reshape(self.has_edge.shape) - 1
        order, ring_indices = _find_cycles(edge_indices[column, row, (direction + _TURNS[turn]) % 4].tolist())

        position, point_index = np.nonzero(np.arange(len(_ARC)) < _POINT_COUNTS[turn[order], None])
        edge = order[position]
        offset = clearance * _LEFT_NORMALS[direction[edge]] * np.where(turn[edge] == 0, 1 + 1j, _ARC[point_index])
        x, y = self.xs[column[edge]] + offset.real, self.ys[row[edge]] + offset.imag
        rings = shapely.linearrings(x, y, indices=ring_indices[position])
        is_shell = shapely.is_ccw(rings)
        return shapely.Polygon(rings[is_shell][0], list(rings[~is_shell])) if is_shell.sum() == 1 else None


def find_lattice(size: tuple[float, float], ends: np.ndarray) -> MazeLattice | None:
    """Return the lattice of walls with (n, 2, 2) end points in a world of that `size`, or None if they have none."""
    points = np.vstack([(0, 0), size, ends.reshape(-1, 2)]).round(_DECIMALS)
    xs, columns = np.unique(points[:, 0], return_inverse=True)
    ys, rows = np.unique(points[:, 1], return_inverse=True)
    vertices = np.column_stack([columns, rows])
    starts = vertices[2::2]
    steps = vertices[3::2] - starts
    is_inside = vertices[:2].tolist() == [[0, 0], [len(xs) - 1, len(ys) - 1]]
    is_dense = len(xs) * len(ys) <= _MAX_VERTICES_PER_WALL * len(ends)
    if not (is_inside and is_dense and (np.abs(steps).sum(axis=1) == 1).all()):
        return None
    return MazeLattice(xs, ys, _mark_half_edges((len(xs), len(ys)), starts, steps))


def _mark_half_edges(shape: tuple[int, int], starts: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return `MazeLattice.has_edge` for the border, and for walls from vertices `starts` to `starts + steps`."""
    has_edge = np.zeros((*shape, 4), bool)
    direction = (steps @ _DIRECTIONS.T).argmax(axis=1)
    has_edge[*starts.T, direction] = True
    has_edge[*(starts + steps).T, (direction + 2) % 4] = True
    has_edge[:-1, 0, 0] = has_edge[-1, :-1, 1] = has_edge[1:, -1, 2] = has_edge[0, 1:, 3] = True
    has_edge[:, 0, 2] = has_edge[-1, :, 3] = has_edge[:, -1, 0] = has_edge[0, :, 1] = False
    return has_edge


def _find_cycles(successors: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the elements of a permutation cycle by cycle, and the cycle index of each."""
    order: list[int] = []
    cycle_ends = [0]
    is_visited = [False] * len(successors)
    for start in range(len(successors)):
        element = start
        while not is_visited[element]:
            is_visited[element] = True
            order.append(element)
            element = successors[element]
        if len(order) > cycle_ends[-1]:
            cycle_ends.append(len(order))
    return np.array(order), np.repeat(np.arange(len(cycle_ends) - 1), np.diff(cycle_ends))

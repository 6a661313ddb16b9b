"""Broad phase for walls: each grid cell lists the edges within `reach` of it, nearest first.

Ray casts and distance queries scan the list of one cell and stop once the remaining edges are too far to affect the
result, so distant walls have no cost. An edge is a segment, or a circle if its radius is positive. `grid_builder.py`
fills the lists.
"""

from dataclasses import dataclass

import numpy as np

from evobot.sim.jit.arrays import load_vector
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.maths import clip
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import Vector

# Rows of `WallGrid.edges`: the endpoints relative to the cell centre, the radius, and the distance from the centre.
AX, AY, BX, BY, RADIUS, DISTANCE = range(6)


@dataclass(frozen=True)
class WallGrid(NativeStruct):
    """A uniform grid of edge lists, for one or more wall layouts."""

    cell_size: float
    inverse_cell_size: float  # 1 / cell_size
    columns: float
    rows: float
    reach: float  # An edge is listed in every cell that has a point within this distance of it.
    has_circles: bool
    cells: np.ndarray  # Cell c lists entries cells[c]:cells[c + 1]. Each layout has its own cells and an end sentinel.
    edges: np.ndarray  # (6, entries + padding), float32.
    shape_indices: np.ndarray  # (entries,): the index of each edge among the Pymunk shapes of its layout.


@inlined
def locate_cell(grid: WallGrid, layout: Vector, x: Vector, y: Vector) -> tuple[Vector, Vector, Vector]:
    """Return the index of the cell that contains (`x`, `y`), and the point relative to the centre of that cell.

    The arguments may be scalars or vectors.
    """
    column = np.floor(clip(x * grid.inverse_cell_size, 0.0, grid.columns - 1))
    row = np.floor(clip(y * grid.inverse_cell_size, 0.0, grid.rows - 1))
    cell_index = (layout * grid.rows + row) * grid.columns + column + layout
    return cell_index, x - (column + 0.5) * grid.cell_size, y - (row + 0.5) * grid.cell_size


@inlined
def get_edge_range(grid: WallGrid, cell: float) -> tuple[int, int]:
    """Return the start and end indices of the entries of `cell` in `grid.edges`."""
    index = np.uint32(int(cell))
    return np.int64(grid.cells[index]), np.int64(grid.cells[index + 1])  # type: ignore[return-value]


@inlined
def get_edge_endpoints(grid: WallGrid, index: int, x: float, y: float) -> tuple[float, float, float, float]:
    """Return the endpoints of entry `index`, relative to the point (`x`, `y`) that `locate_cell` returned."""
    edges = grid.edges
    return edges[AX, index] - x, edges[AY, index] - y, edges[BX, index] - x, edges[BY, index] - y


@inlined
def load_edge_endpoints(grid: WallGrid, start_index: int, x: float, y: float) -> tuple[Vector, Vector, Vector, Vector]:
    """Return the endpoints of 16 entries from `start_index` as vectors, relative to (`x`, `y`).

    The caller must ignore the entries past the end of the cell's list.
    """
    edges = grid.edges
    return (
        load_vector(edges, AX, start_index) - x,
        load_vector(edges, AY, start_index) - y,
        load_vector(edges, BX, start_index) - x,
        load_vector(edges, BY, start_index) - y,
    )

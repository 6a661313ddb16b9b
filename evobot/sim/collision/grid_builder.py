"""Construction of wall grids: selects the cell size and fills the edge list of each cell.

An entry is one edge in the list of one cell.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from evobot.geometry.walls import Walls, list_circles, list_segments, order_edges
from evobot.sim.collision.distance import find_closest_point
from evobot.sim.collision.occlusion import find_occluded_edges
from evobot.sim.collision.wall_grid import AX, AY, BX, BY, DISTANCE, RADIUS, WallGrid
from evobot.sim.jit.decorators import kernel
from evobot.sim.jit.maths import length
from evobot.sim.jit.vector import VECTOR_WIDTH, maximum
from evobot.threads import map_parallel

# Approximate limits for fixed walls.
_MAX_ENTRIES = 2_000_000
_MAX_CELLS = 250_000
# Limit on both entries and cells for a generated layout, because hundreds of layouts are in memory at once.
_MAX_LAYOUT_ENTRIES = 25_000
_LARGE_LAYOUT_EDGES = 200  # Above this edge count, the limit shrinks in proportion, because the walls need the memory.
_MIN_ENTRIES_PER_EDGE = 10
_LAYOUT_BATCH_SIZE = 32


def build_edge_array(walls: Walls) -> np.ndarray:
    """Return an (n, 5) array of ax, ay, bx, by and radius: segments, then circles, in Pymunk shape order."""
    return _list_edges([walls])[0]


def _list_edges(layouts: Sequence[Walls]) -> tuple[np.ndarray, np.ndarray]:
    """Return the concatenated `build_edge_array` of each of `layouts`, and the layout index of each edge."""
    segments, segment_layouts = list_segments(layouts)
    circles, circle_layouts = list_circles(layouts)
    segment_edges = np.column_stack([segments[:, 0], segments[:, 1], np.zeros(len(segments))])
    order, layout_indices = order_edges(segment_layouts, circle_layouts)
    return np.vstack([segment_edges, circles[:, [0, 1, 0, 1, 2]]])[order], layout_indices


def plan_grid(walls: Walls, reach: float, cell_size: float, *, generated: bool) -> WallGrid:
    """Return an empty grid for queries up to `reach` cm, enlarging `cell_size` only as the memory limits require.

    If `generated` is true, `walls` is one sample of a generated layout.
    """
    edges = build_edge_array(walls)
    empty = np.zeros(0, np.uint32)
    max_entries = _MAX_ENTRIES
    max_cells = _MAX_CELLS
    if generated:
        budget = _MAX_LAYOUT_ENTRIES * _LARGE_LAYOUT_EDGES // max(len(edges), _LARGE_LAYOUT_EDGES)
        max_entries = max_cells = max(budget, _MIN_ENTRIES_PER_EDGE * len(edges))
    while True:
        columns, rows = (math.ceil(extent / cell_size) for extent in walls.size)
        table = np.zeros((6, VECTOR_WIDTH), np.float32)
        grid = WallGrid(
            cell_size=cell_size,
            inverse_cell_size=1 / cell_size,
            columns=columns,
            rows=rows,
            reach=reach,
            has_circles=len(walls.circles) > 0,
            cells=empty,
            edges=table,
            shape_indices=empty,
        )
        if columns * rows <= max_cells and _compute_cell_spans(grid, edges)[1].prod(axis=1).sum() <= max_entries:
            return grid
        cell_size *= 1.3


def fill_grid(plan: WallGrid, layouts: Sequence[Walls], max_body_radius: float = math.inf) -> WallGrid:
    """Return a grid with the dimensions of `plan` that lists the edges of each of `layouts`.

    `max_body_radius` applies to a single layout only. If it is finite, edges that no body can touch and no ray can hit
    are omitted.
    """
    if len(layouts) > _LAYOUT_BATCH_SIZE:  # The temporary arrays are ten times the size of the result.
        starts = range(0, len(layouts), _LAYOUT_BATCH_SIZE)
        batches = [layouts[start : start + _LAYOUT_BATCH_SIZE] for start in starts]
        return _concatenate_grids(map_parallel(lambda batch: fill_grid(plan, batch), batches))
    edges, layout = _list_edges(layouts)
    cell_size = plan.cell_size
    cell_count = _count_cells_per_layout(plan)
    first_cell, spans = _compute_cell_spans(plan, edges)
    capacity = spans.prod(axis=1).sum()
    entries = np.empty((6, capacity), np.float32)
    edge, cell = np.empty((2, capacity), np.int64)
    entry_count = _list_entries(
        plan, edges, np.column_stack([first_cell, spans, layout * cell_count]), entries, edge, cell
    )
    distance = entries[DISTANCE, :entry_count]
    selected = np.arange(entry_count)
    if max_body_radius < math.inf:
        untouchable = np.flatnonzero((distance > max_body_radius + cell_size) & (entries[RADIUS, :entry_count] == 0))
        centers = (np.column_stack(np.divmod(cell[untouchable], int(plan.columns))[::-1]) + 0.5) * cell_size
        endpoints = edges[edge[untouchable], :4].reshape(-1, 2, 2)
        selected = np.delete(selected, untouchable[find_occluded_edges(layouts[0], centers, cell_size, endpoints)])
    # Order by cell, distance and edge. NumPy has fast sorts for unique keys and for small integers.
    selected = np.sort(distance[selected].view(np.int32).astype(np.int64) << 32 | selected) & 0xFFFFFFFF
    total_cell_count = len(layouts) * cell_count
    selected = selected[np.argsort(cell[selected].astype(np.min_scalar_type(total_cell_count)), kind="stable")]
    table = np.zeros((6, len(selected) + VECTOR_WIDTH), np.float32)  # padded for a vector load at the last entry
    table[:, : len(selected)] = entries.take(selected, axis=1)
    cells = np.searchsorted(cell[selected], np.arange(total_cell_count)).astype(np.uint32)
    shape_indices = (np.arange(len(edges)) - np.searchsorted(layout, layout)).astype(np.uint32)
    return dataclasses.replace(plan, cells=cells, edges=table, shape_indices=shape_indices[edge[selected]])


@kernel
def _list_entries(
    plan: WallGrid,
    edges: np.ndarray,
    spans: np.ndarray,
    entries: np.ndarray,
    edge_indices: np.ndarray,
    cells: np.ndarray,
) -> int:
    """Write an entry for each edge and each cell within its reach, and return the entry count.

    Args:
        plan: The dimensions of the grid.
        edges: The result of `_list_edges`.
        spans: For each edge, the first column and row, the column and row counts, and the first cell of its layout.
        entries: Receives the entries, in the format of `WallGrid.edges`.
        edge_indices: Receives the edge of each entry.
        cells: Receives the cell of each entry.
    """
    count = 0
    for edge in range(len(edges)):
        for row in range(spans[edge, 1], spans[edge, 1] + spans[edge, 3]):
            for column in range(spans[edge, 0], spans[edge, 0] + spans[edge, 2]):
                x, y = (column + 0.5) * plan.cell_size, (row + 0.5) * plan.cell_size
                ax, ay, bx, by = edges[edge, 0] - x, edges[edge, 1] - y, edges[edge, 2] - x, edges[edge, 3] - y
                closest_x, closest_y, _ = find_closest_point(ax, ay, bx, by)
                entries[AX, count], entries[AY, count], entries[BX, count], entries[BY, count] = ax, ay, bx, by
                entries[RADIUS, count] = edges[edge, 4]
                entries[DISTANCE, count] = maximum(length(closest_x, closest_y) - edges[edge, 4], 0.0)
                edge_indices[count] = edge
                cells[count] = spans[edge, 4] + row * plan.columns + column
                count += entries[DISTANCE, count] <= plan.reach + plan.cell_size
    return count


def allocate_grid_slots(plan: WallGrid, slot_count: int) -> WallGrid:
    """Return a grid with `slot_count` empty layout slots, for `copy_layout` to fill."""
    return dataclasses.replace(plan, cells=np.zeros(slot_count * _count_cells_per_layout(plan), np.uint32))


def copy_layout(slots: WallGrid, slot: int, source: WallGrid, layout: int) -> WallGrid:
    """Copy the edge lists of `layout` in `source` into `slot` of `slots`.

    Returns:
        `slots`, or a new grid if the slot capacity had to be increased.
    """
    source_cells = source.cells.reshape(-1, _count_cells_per_layout(source))[layout].astype(np.int64)
    cells = slots.cells.reshape(-1, len(source_cells))
    capacity = len(slots.shape_indices) // len(cells)
    entry_count = source_cells[-1] - source_cells[0]
    if entry_count > capacity:
        extra_capacity = entry_count * 5 // 4 - capacity

        def pad_slots(values: np.ndarray) -> np.ndarray:
            """Return `values` with `extra_capacity` zeros appended to each slot."""
            return np.pad(values.reshape(len(cells), capacity), ((0, 0), (0, extra_capacity))).ravel()

        cells = (cells + extra_capacity * np.arange(len(cells))[:, None]).astype(np.uint32)
        edges = np.array([np.pad(pad_slots(field[:-VECTOR_WIDTH]), (0, VECTOR_WIDTH)) for field in slots.edges])
        slots = dataclasses.replace(
            slots, cells=cells.ravel(), edges=edges, shape_indices=pad_slots(slots.shape_indices)
        )
        capacity += extra_capacity
    cells[slot] = source_cells - source_cells[0] + slot * capacity
    target = slice(slot * capacity, slot * capacity + entry_count)
    source_range = slice(source_cells[0], source_cells[-1])
    slots.edges[:, target] = source.edges[:, source_range]
    slots.shape_indices[target] = source.shape_indices[source_range]
    return slots


def _count_cells_per_layout(grid: WallGrid) -> int:
    """Return the length of one layout's range of `grid.cells`, including the end sentinel."""
    return int(grid.columns * grid.rows) + 1


def _concatenate_grids(grids: list[WallGrid]) -> WallGrid:
    """Return one grid that holds the layouts of all `grids`, in order."""
    offsets = np.cumsum([0, *(len(grid.shape_indices) for grid in grids)]).tolist()
    return dataclasses.replace(
        grids[0],
        cells=np.concatenate([grid.cells + offset for grid, offset in zip(grids, offsets, strict=False)]),
        edges=np.hstack([*(grid.edges[:, :-VECTOR_WIDTH] for grid in grids), grids[-1].edges[:, -VECTOR_WIDTH:]]),
        shape_indices=np.concatenate([grid.shape_indices for grid in grids]),
    )


def _compute_cell_spans(grid: WallGrid, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first column and row within `grid.reach` of each edge, and the column and row counts."""
    margin = grid.reach + edges[:, 4:]
    low = np.minimum(edges[:, :2], edges[:, 2:4]) - margin
    high = np.maximum(edges[:, :2], edges[:, 2:4]) + margin
    max_cell = [grid.columns - 1, grid.rows - 1]
    first_cell = np.clip(low // grid.cell_size, 0, max_cell).astype(int)
    last_cell = np.clip(high // grid.cell_size, 0, max_cell).astype(int)
    return first_cell, last_cell - first_cell + 1

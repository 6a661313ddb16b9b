"""The `coverage` measure: the number of cells of a square grid that the robot's centre has visited."""

import math
from dataclasses import dataclass

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.lanes import GROUP_SIZE, LaneTable, get_lane_group, make_lane_table
from evobot.sim.jit.memory import count_trailing_zeros
from evobot.sim.jit.native_struct import NativeStruct, make_float_fields
from evobot.sim.jit.vector import Vector, pack_mask_bits
from evobot.sim.metrics.bitsets import clear_bitset, insert_element, make_bitsets
from evobot.sim.physics.bodies import count_path_segments, get_path_segment
from evobot.sim.program import Component
from evobot.world.arena import Arena

_CELL_SIZE = 10.0  # centimetres
_CORNER_TOLERANCE = 1e-9  # fraction of a segment; two grid lines crossed within it are crossed simultaneously


@dataclass(frozen=True)
class CoverageData(NativeStruct):
    """The visited cells of each lane."""

    column_count: int
    visited: np.ndarray
    cells: LaneTable  # each robot's current cell index, its visited cell count, and the step at which that last rose


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component that counts visited cells."""
    column_count, row_count = (int(extent / _CELL_SIZE) + 1 for extent in world.size)
    coverage = CoverageData(
        column_count,
        make_bitsets(lane_count, column_count * row_count),
        make_lane_table(make_float_fields("cell_index count last_progress_step"), lane_count),
    )
    return Component(coverage, step=_update_coverage, begin=_reset_coverage, measures=("coverage",))


@inlined
def _compute_grid_index(coordinate: Vector) -> Vector:
    """Return the column of an x coordinate, or the row of a y coordinate."""
    return np.floor(coordinate * (1 / _CELL_SIZE))


def _reset_coverage(scene: ArenaScene, state: ArenaState, coverage: CoverageData, lane: int) -> None:
    clear_bitset(coverage.visited, lane)
    coverage.cells[lane].count = 1
    coverage.cells[lane].last_progress_step = 0
    cell = _compute_grid_index(state.bodies[lane].y) * coverage.column_count + _compute_grid_index(state.bodies[lane].x)
    state.measures[lane].coverage = insert_element(coverage.visited, lane, int(cell))
    coverage.cells[lane].cell_index = cell


def _update_coverage(scene: ArenaScene, state: ArenaState, coverage: CoverageData) -> None:
    """Add the cells that each robot visited in the last step to its lane's bitset.

    A straight move within a cell or to an adjacent one, the common case, crosses no other cell and is not traced.
    """
    for first_lane in range(0, len(state.episodes), GROUP_SIZE):
        bodies = get_lane_group(state.bodies, first_lane)
        running = get_lane_group(state.episodes, first_lane).running > 0
        column = _compute_grid_index(bodies.x)
        row = _compute_grid_index(bodies.y)
        cells = get_lane_group(coverage.cells, first_lane)
        cell_index = row * coverage.column_count + column
        crossing_count = abs(column - _compute_grid_index(bodies.last_x)) + abs(
            row - _compute_grid_index(bodies.last_y)
        )
        trace_mask = pack_mask_bits(running & ((crossing_count > 1) | (bodies.corners > 0)))
        lane_mask = trace_mask | pack_mask_bits(running & (abs(cell_index - cells.cell_index) > 0))
        cells.cell_index = cell_index
        while lane_mask:
            lane = first_lane + count_trailing_zeros(lane_mask)
            if trace_mask & lane_mask & -lane_mask:
                _trace_path(state, coverage, lane)
            state.measures[lane].coverage += insert_element(
                coverage.visited, lane, int(coverage.cells[lane].cell_index)
            )
            lane_mask &= lane_mask - 1
    if scene.no_progress_timeout_steps < math.inf:
        _apply_no_progress_timeout(scene, state, coverage)


@inlined
def _apply_no_progress_timeout(scene: ArenaScene, state: ArenaState, coverage: CoverageData) -> None:
    """Terminate each episode whose coverage has not increased within the no-progress timeout."""
    for lane in range(len(state.episodes)):
        episode = state.episodes[lane]
        cell = coverage.cells[lane]
        if state.measures[lane].coverage > cell.count:
            cell.count = state.measures[lane].coverage
            cell.last_progress_step = episode.step + 1
        elif episode.running and episode.step + 1 - cell.last_progress_step >= scene.no_progress_timeout_steps:
            episode.ended = 1


@compiled
def _trace_path(state: ArenaState, coverage: CoverageData, lane: int) -> None:
    """Mark each cell on the path of the robot in `lane`, by traversing the grid lines in crossing order."""
    for index in range(count_path_segments(state, state.rows[lane, 0])):
        ax, ay, bx, by = get_path_segment(state, state.rows[lane, 0], index)
        column = _compute_grid_index(ax)
        row = _compute_grid_index(ay)
        last_column = _compute_grid_index(bx)
        last_row = _compute_grid_index(by)
        while column != last_column or row != last_row:
            column_crossing = (
                ((column + (bx > ax)) * _CELL_SIZE - ax) / (bx - ax) if column != last_column else math.inf
            )
            row_crossing = ((row + (by > ay)) * _CELL_SIZE - ay) / (by - ay) if row != last_row else math.inf
            if column_crossing <= row_crossing + _CORNER_TOLERANCE:
                column += 1 if bx > ax else -1
            if row_crossing <= column_crossing + _CORNER_TOLERANCE:
                row += 1 if by > ay else -1
            state.measures[lane].coverage += insert_element(
                coverage.visited, lane, int(row * coverage.column_count + column)
            )

"""Broad phase for robots: finds the robots of an episode that may overlap a circle.

After every step, the robots are sorted into the cells of a grid that covers their bounding box. A row of cells is then
a contiguous range of the sorted list, which a query tests 16 robots at a time.
"""

import math

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.physics_data import ROBOTS_PER_CELL
from evobot.sim.jit.arrays import load_vector
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import clip
from evobot.sim.jit.memory import count_trailing_zeros
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import VECTOR_WIDTH, maximum, minimum, pack_mask_bits

_MARGIN = 0.1  # cm, well above the float32 rounding error.
_UNROLL_COUNT = 2  # Entries written unconditionally per iteration, because a branch per robot is often mispredicted.


@compiled
def sort_robots(scene: ArenaScene, state: ArenaState, slot: int) -> None:
    """Sort the robots of `slot` into grid cells with a stable counting sort."""
    multi_robot = state.multi_robot
    members = state.members[slot]
    grid = multi_robot.grids[slot]
    cell_starts = multi_robot.cell_offsets[slot]
    if len(members) <= VECTOR_WIDTH:  # All robots fit in one vector.
        grid.side = math.inf
        grid.columns = 1
        grid.rows = 1
        cell_starts[0] = 0
        cell_starts[1] = len(members)
        for index in range(len(members)):
            _store_sorted_robot(state, slot, index, members[index])
        return
    min_x = math.inf
    min_y = math.inf
    max_x = -math.inf
    max_y = -math.inf
    for row in members:
        body = state.all_bodies[row]
        min_x = minimum(min_x, body.x)
        min_y = minimum(min_y, body.y)
        max_x = maximum(max_x, body.x)
        max_y = maximum(max_y, body.y)
    width = max_x - min_x
    height = max_y - min_y
    cell_fraction = ROBOTS_PER_CELL / len(members)
    grid.side = maximum(maximum(math.sqrt(width * height * cell_fraction), (width + height) * cell_fraction), 1.0)
    grid.x = min_x
    grid.y = min_y
    grid.per_side = 1 / grid.side
    grid.columns = int(width * grid.per_side) + 1
    grid.rows = int(height * grid.per_side) + 1
    for cell in range(grid.columns * grid.rows + 2):
        cell_starts[cell] = 0
    for index in range(len(members)):
        body = state.all_bodies[members[index]]
        multi_robot.cells[index] = _get_row(grid, body.y) * grid.columns + _get_column(grid, body.x)
    for index in range(len(members)):
        cell_starts[multi_robot.cells[index] + 2] += 1
    for cell in range(2, grid.columns * grid.rows + 2):
        cell_starts[cell] += cell_starts[cell - 1]
    for index in range(len(members)):
        _store_sorted_robot(state, slot, cell_starts[multi_robot.cells[index] + 1], members[index])
        cell_starts[multi_robot.cells[index] + 1] += 1


@inlined
def _store_sorted_robot(state: ArenaState, slot: int, rank: int, row: int) -> None:
    """Store the robot in `row` at index `rank` of the sorted list of `slot`."""
    multi_robot = state.multi_robot
    body = state.all_bodies[row]
    multi_robot.order[slot, rank] = row
    multi_robot.ranks[row] = rank
    multi_robot.sorted_positions[2 * slot, rank] = body.x
    multi_robot.sorted_positions[2 * slot + 1, rank] = body.y


@inlined
def _get_column(grid: Row, x: float) -> int:
    """Return the index of the `grid` column that contains `x`, clamped to the grid."""
    return int(clip((x - grid.x) * grid.per_side, 0.0, grid.columns - 1.0))


@inlined
def _get_row(grid: Row, y: float) -> int:
    """Return the index of the `grid` row that contains `y`, clamped to the grid."""
    return int(clip((y - grid.y) * grid.per_side, 0.0, grid.rows - 1.0))


@inlined
def find_robots(scene: ArenaScene, state: ArenaState, lane: int, circle: tuple[float, float, float]) -> int:
    """Write the rows of the other robots that may overlap `circle` to `state.multi_robot.found`, and return the count.

    `circle` is (x, y, radius). Only the episode of `lane` is searched.
    """
    return collect_found_robots(state, query_robot_blocks(scene, state, lane, circle, False, 0))


@inlined
def query_robot_blocks(
    scene: ArenaScene,
    state: ArenaState,
    lane: int,
    circle: tuple[float, float, float],
    skip_lower_ranks: bool,
    block_count: int,
) -> int:
    """Append the hit masks for `circle` to `state.multi_robot.blocks`, and return the new block count.

    Stage 1 of `find_robots`, a separate function because the CPU overlaps consecutive queries if no results
    are collected between them. `block_count` must be less than `MAX_PENDING_BLOCKS`. If `skip_lower_ranks` is true,
    robots that precede the robot of `lane` in the sorted list are skipped, so that each pair is found once.
    """
    multi_robot = state.multi_robot
    slot = state.slots[lane]
    x, y, radius = circle
    grid = multi_robot.grids[slot]
    max_distance = radius + scene.shapes.robot_radius + _MARGIN
    first_column = 0
    end_column = 1
    first_row = 0
    end_row = 1
    if grid.columns * grid.rows > 1:
        first_column = _get_column(grid, x - max_distance)
        end_column = _get_column(grid, x + max_distance) + 1
        first_row = _get_row(grid, y - max_distance)
        end_row = _get_row(grid, y + max_distance) + 1
    query_rank = int(multi_robot.ranks[state.rows[lane, 0]])
    for row in range(first_row, end_row):
        start = int(multi_robot.cell_offsets[slot, row * grid.columns + first_column])
        end = int(multi_robot.cell_offsets[slot, row * grid.columns + end_column])
        for block in range(max(start, query_rank) if skip_lower_ranks else start, end, VECTOR_WIDTH):
            dx = load_vector(multi_robot.sorted_positions, 2 * slot, block) - x
            dy = load_vector(multi_robot.sorted_positions, 2 * slot + 1, block) - y
            entry = multi_robot.blocks[block_count]
            block_count += 1
            entry.lane = lane
            entry.first = block
            candidate_mask = ~(-1 << min(end - block, VECTOR_WIDTH)) & ~(
                (query_rank >= block) << min(max(query_rank - block, 0), VECTOR_WIDTH)
            )
            entry.bits = pack_mask_bits(dx * dx + dy * dy < max_distance * max_distance) & candidate_mask
    return block_count


@inlined
def collect_found_robots(state: ArenaState, block_count: int) -> int:
    """Expand `block_count` hit masks into `state.multi_robot.found`, and return the robot count.

    Stage 2 of `find_robots`. `multi_robot.query_lanes` receives the querying lane of each result.
    """
    multi_robot = state.multi_robot
    count = 0
    for index in range(block_count):
        lane = multi_robot.blocks[index].lane
        start = multi_robot.blocks[index].first
        bits = multi_robot.blocks[index].bits
        order = multi_robot.order[state.slots[lane]]
        while True:
            for _ in range(_UNROLL_COUNT):
                output_index = np.uint64(count)
                multi_robot.found[output_index] = order[
                    np.uint64(start + count_trailing_zeros(bits | 1 << VECTOR_WIDTH))
                ]
                multi_robot.query_lanes[output_index] = lane
                count += bits != 0
                bits = bits & bits - 1
            if not bits:
                break
    return count


@inlined
def compute_next_search_radius(state: ArenaState, lane: int, searched_radius: float) -> float:
    """Return the next radius of a nearest-neighbour search that has covered `searched_radius`, initially 0."""
    grid = state.multi_robot.grids[state.slots[lane]]
    radius = maximum(3 * searched_radius, grid.side)
    return radius if radius < grid.side * max(grid.columns, grid.rows) else math.inf


@compiled
def find_nearest_robots(
    scene: ArenaScene, state: ArenaState, lane: int, team_mask: int, max_distance: float, max_count: int
) -> int:
    """Find up to `max_count` other robots whose centres are within `max_distance`, and return the count.

    The rows are written to `state.multi_robot.nearest`, and the squared distances to `state.multi_robot.distances`.
    `team_mask` has one bit per team.
    """
    body = state.bodies[lane]
    multi_robot = state.multi_robot
    radius = 0.0
    while True:
        radius = minimum(compute_next_search_radius(state, lane, radius), max_distance)
        count = 0
        found = multi_robot.found[: find_robots(scene, state, lane, (body.x, body.y, radius))]
        for row in found:
            other = state.all_bodies[row]
            squared_distance = (other.x - body.x) ** 2 + (other.y - body.y) ** 2
            if team_mask >> other.solid_index & 1 and squared_distance <= radius * radius:
                index = count
                count = min(count + 1, max_count)
                while index and multi_robot.distances[index - 1] > squared_distance:
                    multi_robot.nearest[index] = multi_robot.nearest[index - 1]
                    multi_robot.distances[index] = multi_robot.distances[index - 1]
                    index -= 1
                multi_robot.nearest[index] = row
                multi_robot.distances[index] = squared_distance
        if count == max_count or radius >= max_distance:
            return count

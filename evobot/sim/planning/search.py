"""A* search on the 8-connected grid. Costs are small integers, so the priority queue is an array of buckets.

A bucket is last in, first out. Among the many equally good paths of an open area, the search then follows one.
"""

from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.planning.costs import COLUMN_STEPS, ROW_STEPS, get_cell_cost
from evobot.sim.planning.data import DIAGONAL_COST, LETHAL_COST, STRAIGHT_COST, Planner

_FIRST_DIAGONAL = 4
_CLOSED = 8  # a flag in `Planner.parents`
NO_COST_LIMIT = 1 << 30


@inlined
def scale_diagonal_cost(straight_cost: int) -> int:
    """Return the cost of a diagonal move into a cell, given that of a straight move."""
    return straight_cost * DIAGONAL_COST // STRAIGHT_COST


@compiled
def search_path(
    planner: Planner, lane: int, start: int, end: int, first_index: int, cost_limit: int
) -> tuple[int, int]:
    """Find the cheapest path between the cells `start` and `end`, and store it in the path of `lane`.

    Args:
        planner: The planner.
        lane: The lane whose map is searched.
        start: The cell at which the path begins. It may be lethal.
        end: The cell at which it ends, which is stored at `first_index`.
        first_index: The number of cells of the current path that are retained.
        cost_limit: The search fails once its estimate of the path's cost exceeds this.

    Returns:
        The path's cost, or -1 if there is none and the stored path is unchanged; and the number of visited cells.
    """
    visited_count = _expand_cells(planner, lane, start, end, cost_limit)
    cost = planner.costs[end] - 1 if planner.parents[end] & _CLOSED else -1
    if cost >= 0 and not _store_path(planner, lane, start, end, first_index):
        cost = -1
    for index in range(visited_count):
        planner.costs[planner.visited[index]] = 0
        planner.parents[planner.visited[index]] = 0
    return cost, visited_count


@inlined
def _expand_cells(planner: Planner, lane: int, start: int, end: int, cost_limit: int) -> int:
    """Fill `planner.costs` and `planner.parents` until `end` is closed. Return the number of visited cells."""
    costs = planner.costs
    parents = planner.parents
    buckets = planner.buckets
    entry_cells = planner.entry_cells
    entry_links = planner.entry_links
    column_count = planner.column_count
    end_row, end_column = divmod(end, column_count)
    weight = round(STRAIGHT_COST * planner.heuristic_weight)
    diagonal_excess = scale_diagonal_cost(weight) - weight
    last_bucket = len(buckets) - 1
    costs[start] = 1
    planner.visited[0] = start
    visited_count = 1
    entry_count = 1  # entry 0 terminates a list
    unused_entry = 0
    priority = last_bucket
    max_priority = 0
    cell = start
    while cell >= 0:
        parents[cell] |= _CLOSED
        if cell == end:
            break
        row, column = divmod(cell, column_count)
        for move in range(8):
            neighbour = cell + ROW_STEPS[move] * column_count + COLUMN_STEPS[move]
            min_move_cost = STRAIGHT_COST if move < _FIRST_DIAGONAL else DIAGONAL_COST
            if 0 < costs[neighbour] <= costs[cell] + min_move_cost or parents[neighbour] & _CLOSED:
                continue
            move_cost = get_cell_cost(planner, lane, neighbour)
            cost = costs[cell] + (move_cost if move < _FIRST_DIAGONAL else scale_diagonal_cost(move_cost))
            if move_cost == LETHAL_COST or 0 < costs[neighbour] <= cost:
                continue
            if costs[neighbour] == 0:
                planner.visited[visited_count] = neighbour
                visited_count += 1
            costs[neighbour] = cost
            parents[neighbour] = move
            columns = abs(column + COLUMN_STEPS[move] - end_column)
            rows = abs(row + ROW_STEPS[move] - end_row)
            estimate = cost + weight * max(columns, rows) + diagonal_excess * min(columns, rows)
            if estimate > cost_limit or (unused_entry == 0 and entry_count == len(entry_cells)):
                continue
            entry = unused_entry
            if entry:
                unused_entry = entry_links[entry]
            else:
                entry = entry_count
                entry_count += 1
            bucket = min(estimate, last_bucket)
            entry_cells[entry] = neighbour
            entry_links[entry] = buckets[bucket]
            buckets[bucket] = entry
            priority = min(priority, bucket)
            max_priority = max(max_priority, bucket)
        cell = -1
        while cell < 0 and priority <= max_priority:
            entry = buckets[priority]
            if entry == 0:
                priority += 1
                continue
            buckets[priority] = entry_links[entry]
            entry_links[entry] = unused_entry
            unused_entry = entry
            if not parents[entry_cells[entry]] & _CLOSED:
                cell = entry_cells[entry]
    for bucket in range(priority, max_priority + 1):
        buckets[bucket] = 0
    return visited_count


@inlined
def _store_path(planner: Planner, lane: int, start: int, end: int, first_index: int) -> bool:
    """Store the cells from `end` back to `start`. Return False, with no path left, if they exceed the capacity."""
    path = planner.paths[lane]
    state = planner.states[lane]
    cell = end
    for index in range(first_index, len(path)):
        path[index] = cell
        planner.path_costs[lane][index] = get_cell_cost(planner, lane, cell)
        if cell == start:
            state.path_length = index + 1
            return True
        move = planner.parents[cell] & (_CLOSED - 1)
        cell -= ROW_STEPS[move] * planner.column_count + COLUMN_STEPS[move]
    state.path_length = 0
    return False

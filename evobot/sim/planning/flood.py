"""Breadth-first search over the free cells of a planner's map, in the scratch buffers of its A* search."""

from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.planning.costs import COLUMN_STEPS, ROW_STEPS
from evobot.sim.planning.data import CLEARANCE_UNIT, Planner
from evobot.sim.planning.guidance import select_start_cell
from evobot.sim.planning.mapping import convert_to_grid


@inlined
def start_flood(planner: Planner, lane: int, x: float, y: float) -> int:
    """Make `planner.visited` a queue that holds the cell at (`x`, `y`) in cm, and return its length.

    `planner.costs` is 1 + the number of moves to each queued cell, until `finish_flood`.
    """
    column, row = convert_to_grid(planner, x, y)
    planner.visited[0] = select_start_cell(planner, lane, column, row)
    planner.costs[planner.visited[0]] = 1
    return 1


@compiled
def enqueue_neighbours(planner: Planner, lane: int, cell: int, queue_length: int) -> int:
    """Append the free and new neighbours of `cell` to the queue, and return its new length."""
    for move in range(8):
        neighbour = cell + ROW_STEPS[move] * planner.column_count + COLUMN_STEPS[move]
        is_free = planner.distance_fields[lane, neighbour] // CLEARANCE_UNIT >= planner.min_clearance
        if is_free and not planner.costs[neighbour]:
            planner.costs[neighbour] = planner.costs[cell] + 1
            planner.visited[queue_length] = neighbour
            queue_length += 1
    return queue_length


@inlined
def finish_flood(planner: Planner, queue_length: int) -> None:
    """Clear the scratch buffers."""
    for index in range(queue_length):
        planner.costs[planner.visited[index]] = 0

"""Keeps a path to the goal valid as the map changes, and selects a waypoint on it.

The waypoint is the farthest cell of the path to which a straight line costs no more than the path does, so the robot
does not follow the grid's eight directions. A path whose cost has risen is repaired locally if that is cheap, and is
otherwise searched again in full.
"""

import math

import numpy as np

from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.planning.costs import get_cell_cost
from evobot.sim.planning.data import CLEARANCE_UNIT, IMPASSABLE, LETHAL_COST, STRAIGHT_COST, UNKNOWN, Planner
from evobot.sim.planning.maneuvers import get_maneuver_waypoint, is_maneuver_stale, plan_maneuver
from evobot.sim.planning.mapping import (
    add_obstacle,
    convert_to_grid,
    convert_to_world,
    integrate_readings,
    locate_cell,
    remove_obstacles,
)
from evobot.sim.planning.search import NO_COST_LIMIT, scale_diagonal_cost, search_path

_REJOIN_CELLS = 8  # a repair rejoins the path this far beyond the last cell whose cost has risen
# Costs, as numbers of free cells:
_COST_TOLERANCE_CELLS = 5  # by which a path's cost may rise before it is repaired
_MAX_REPAIR_CELLS = 15  # by which repairs may raise it in total
_LOOKAHEAD_SLACK_CELLS = 3
_MIN_LOOKAHEAD_HALF_WIDTHS = 3
# The spacing of the searches that retry a failed search, or that look for a shortcut:
_MIN_SEARCH_INTERVAL_UPDATES = 4
_VISITED_CELLS_PER_STEP = 25
# A leaky bucket of visited cells bounds the cost of all searches, for a robot that is trapped in a large map.
_MAX_SEARCH_LOAD = 1_000_000
_SEARCH_LOAD_PER_STEP = 50
# A robot in a closed room would otherwise forget and map the walls beside it for ever, and never revisit the door.
_MAX_LOCAL_CLEARINGS = 3
_CLEARING_STALL_TIMEOUTS = 4  # the longest gap between two clearings of one series


@compiled
def reset_lane(planner: Planner, lane: int, static_map: np.ndarray) -> None:
    """Discard the path and the observations of `lane`, and set its map to the (cells,) distance field `static_map`."""
    field = planner.distance_fields[lane]
    observations = planner.observations[lane]
    for cell in range(len(static_map)):
        field[cell] = static_map[cell]
    for cell in range(len(static_map)):
        observations[cell] = UNKNOWN
    state = planner.states[lane]
    state.step_count = 0
    state.obstacle_count = 0
    state.search_load = 0
    state.excluded_radius = 0
    state.anchor_x = state.anchor_y = math.inf  # a new goal leaves the anchor, as it may lie behind the same gap
    state.clearing_count = 0
    state.gear = 0
    state.gear_distance = state.pursuit_x = state.pursuit_y = 0.0
    discard_path(planner, lane)


@inlined
def discard_path(planner: Planner, lane: int) -> None:
    """Make the next `compute_waypoint` of `lane` search for a new path. The map is retained."""
    state = planner.states[lane]
    state.goal_x = state.goal_y = math.inf
    state.path_length = 0


@inlined
def exclude_disc(planner: Planner, lane: int, x: float, y: float, radius: float) -> None:
    """Stop mapping the hits on a body with the bounding circle (`x`, `y`, `radius`). A radius of 0 maps all hits."""
    state = planner.states[lane]
    state.excluded_x, state.excluded_y = convert_to_grid(planner, x, y)
    state.excluded_radius = radius / planner.cell_size + 1 if radius else 0.0


@compiled
def compute_waypoint(
    planner: Planner,
    lane: int,
    static_map: np.ndarray,
    pose: tuple[float, float, float, float],
    goal: tuple[float, float],
    readings: np.ndarray,
) -> tuple[float, float]:
    """Advance the planner by one control step, and return the position to drive to.

    Args:
        planner: The planner.
        lane: The robot's lane.
        static_map: The map that `reset_lane` was given.
        pose: The robot's estimated x and y, and the cosine and sine of its heading.
        goal: The goal's x and y. While they are infinite, only the map is updated.
        readings: The controller's inputs, of which the planner reads those of its beams.

    Returns:
        The waypoint. It is `goal` on the last leg of the path, and if there is no path. A car's is
        described in `compute_steering_waypoint`.
    """
    state = planner.states[lane]
    x, y = convert_to_grid(planner, pose[0], pose[1])
    goal_x, goal_y = convert_to_grid(planner, goal[0], goal[1])
    is_update_due = state.step_count % planner.update_interval == 0
    if is_update_due:
        integrate_readings(planner, lane, static_map, (x, y, pose[2], pose[3]), readings)
    state.step_count += 1
    state.search_load = max(state.search_load - _SEARCH_LOAD_PER_STEP, 0)
    is_new_goal = max(abs(goal_x - state.goal_x), abs(goal_y - state.goal_y)) > 1
    if abs(goal[0]) == math.inf:
        discard_path(planner, lane)
    elif is_new_goal:
        state.goal_x = goal_x
        state.goal_y = goal_y
        _replan_path(planner, lane, static_map, x, y)
        _advance_waypoint(planner, lane, x, y)
    elif is_update_due:
        _detect_stall(planner, lane, x, y)
        if state.search_load < _MAX_SEARCH_LOAD:
            _maintain_path(planner, lane, static_map, x, y)
        _advance_waypoint(planner, lane, x, y)
    return _get_waypoint(planner, planner.nodes, lane, pose, goal, is_new_goal)


@inlined
def _get_waypoint(
    planner: Planner,
    nodes: object,
    lane: int,
    pose: tuple[float, float, float, float],
    goal: tuple[float, float],
    is_new_goal: bool,
) -> tuple[float, float]:
    """Return the result of `compute_waypoint`. A car's search is not compiled if `nodes` is None."""
    state = planner.states[lane]
    if nodes is not None and abs(goal[0]) < math.inf:
        x, y = convert_to_grid(planner, pose[0], pose[1])
        if is_new_goal or is_maneuver_stale(planner, lane, x, y):
            plan_maneuver(planner, lane, (x, y, pose[2], pose[3]))
        return get_maneuver_waypoint(planner, lane, pose)
    if state.path_length <= 1:
        return goal
    row, column = divmod(planner.paths[lane][state.path_length - 1], planner.column_count)
    return convert_to_world(planner, column, row)


@compiled
def _maintain_path(planner: Planner, lane: int, static_map: np.ndarray, x: float, y: float) -> None:
    """Repair or replace the path if its cost has risen, or if a removed obstacle may have opened a cheaper one."""
    state = planner.states[lane]
    if state.step_count >= state.next_search_step and (state.has_removals or not state.path_length):
        _replan_path(planner, lane, static_map, x, y)
        return
    if not state.path_length:
        return
    tolerance = _COST_TOLERANCE_CELLS * STRAIGHT_COST
    last_index = state.path_length - 1
    line_cost = _compute_line_cost(planner, lane, x, y, planner.paths[lane][last_index])
    is_map_changed = state.is_map_changed > 0
    blocked_index = _find_cost_increase(planner, lane, tolerance) if is_map_changed else -1
    state.is_map_changed = 0
    if blocked_index < 0 and line_cost <= state.line_cost + tolerance:
        state.line_cost = min(state.line_cost, line_cost)
        return
    rejoin_index = (last_index if blocked_index < 0 else blocked_index) - _REJOIN_CELLS
    # If only the robot has moved, the rest of the path is still the cheapest, whatever it costs to rejoin.
    allowance = _MAX_REPAIR_CELLS * STRAIGHT_COST - state.repair_cost if is_map_changed else _REJOIN_CELLS * LETHAL_COST
    added_cost = _repair_path(planner, lane, x, y, rejoin_index, allowance) if rejoin_index > 0 else -1.0
    if added_cost < 0:
        _replan_path(planner, lane, static_map, x, y)
    elif is_map_changed:
        state.repair_cost += added_cost


@inlined
def _find_cost_increase(planner: Planner, lane: int, tolerance: float) -> int:
    """Return the lowest index at which the path's cost has risen by more than `tolerance` in total, or -1."""
    increase = 0
    for index in range(planner.states[lane].path_length):
        increase += max(get_cell_cost(planner, lane, planner.paths[lane][index]) - planner.path_costs[lane][index], 0)
        if increase > tolerance:
            return index
    return -1


@inlined
def _repair_path(planner: Planner, lane: int, x: float, y: float, rejoin_index: int, allowance: float) -> float:
    """Replace the path up to `rejoin_index`. Return the added cost, or -1 if that would exceed `allowance`."""
    state = planner.states[lane]
    path = planner.paths[lane]
    planned_cost = state.line_cost
    for index in range(rejoin_index, state.path_length - 1):
        planned_cost += _get_move_cost(planner, path[index + 1], path[index], planner.path_costs[lane][index])
    start = select_start_cell(planner, lane, x, y)
    cost, visited_count = search_path(
        planner, lane, start, path[rejoin_index], rejoin_index, int(planned_cost + allowance)
    )
    state.search_load += visited_count
    state.line_cost = 0
    return max(cost - planned_cost, 0.0) if cost >= 0 else -1.0


@compiled
def _replan_path(planner: Planner, lane: int, static_map: np.ndarray, x: float, y: float) -> None:
    """Search for a path from (`x`, `y`) to the goal.

    If there is none, some sensed obstacle is noise or must move. The search is repeated without those near the robot
    and the goal, and then without any, so the robot returns to each blocked passage until one is open.
    """
    state = planner.states[lane]
    total_visited = 0
    for attempt in range(3):
        start = select_start_cell(planner, lane, x, y)
        end = _select_goal_cell(planner, lane)
        cost = -1
        if end >= 0:
            cost, visited_count = search_path(planner, lane, start, end, 0, NO_COST_LIMIT)
            total_visited += visited_count
        if cost >= 0 or not state.obstacle_count:
            break
        series_steps = _CLEARING_STALL_TIMEOUTS * planner.stall_timeout * planner.update_interval
        is_recent = state.step_count - state.clearing_step < series_steps
        is_local = attempt == 0 and not (is_recent and state.clearing_count >= _MAX_LOCAL_CLEARINGS)
        state.clearing_count = (state.clearing_count * is_recent + 1) * is_local
        state.clearing_step = state.step_count
        radius = 4 * planner.inflation_radius if is_local else planner.column_count + planner.row_count
        remove_obstacles(planner, lane, static_map, x, y, radius)
        remove_obstacles(planner, lane, static_map, state.goal_x, state.goal_y, planner.inflation_radius)
    if cost < 0:
        state.path_length = 0
    state.line_cost = 0
    state.repair_cost = 0
    state.search_load += total_visited
    state.is_map_changed = 0
    state.has_removals = 0
    # Optional searches are spaced in proportion to their cost, which bounds their mean cost per step.
    state.next_search_step = (
        state.step_count
        + _MIN_SEARCH_INTERVAL_UPDATES * planner.update_interval
        + int(total_visited / _VISITED_CELLS_PER_STEP)
    )


@inlined
def select_start_cell(planner: Planner, lane: int, x: float, y: float) -> int:
    """Return the cell with the most clearance among the four around (`x`, `y`), as the nearest may be in a wall."""
    field = planner.distance_fields[lane]
    best_cell = locate_cell(planner, x, y)
    for corner in range(4):
        cell = (int(y) + corner // 2) * planner.column_count + int(x) + corner % 2
        if field[cell] > field[best_cell]:
            best_cell = cell
    return best_cell


@inlined
def _select_goal_cell(planner: Planner, lane: int) -> int:
    """Return the cell in the goal's disc with the lowest sum of its cost and its distance, or -1 if all are lethal."""
    state = planner.states[lane]
    radius = max(planner.goal_radius, 1.0)
    best_cell = -1
    best_cost = math.inf
    extent = math.ceil(min(radius, 2 * planner.inflation_radius))
    for row in range(max(int(state.goal_y) - extent, 1), min(int(state.goal_y) + extent + 2, planner.row_count - 1)):
        first_column = max(int(state.goal_x) - extent, 1)
        for column in range(first_column, min(int(state.goal_x) + extent + 2, planner.column_count - 1)):
            distance = math.sqrt((column - state.goal_x) ** 2 + (row - state.goal_y) ** 2)
            cell_cost = get_cell_cost(planner, lane, row * planner.column_count + column)
            cost = cell_cost + STRAIGHT_COST * distance
            if distance <= radius and cell_cost < LETHAL_COST and cost < best_cost:
                best_cell = row * planner.column_count + column
                best_cost = cost
    return best_cell


@inlined
def _get_move_cost(planner: Planner, cell: int, next_cell: int, straight_cost: int) -> int:
    """Return the cost of the move between two adjacent cells, where a straight one costs `straight_cost`."""
    is_straight = abs(next_cell - cell) == 1 or abs(next_cell - cell) == planner.column_count
    return straight_cost if is_straight else scale_diagonal_cost(straight_cost)


@compiled
def _compute_line_cost(planner: Planner, lane: int, x: float, y: float, cell: int) -> float:
    """Return the cost of the straight line from (`x`, `y`) to the centre of `cell`."""
    row, column = divmod(cell, planner.column_count)
    dx = column - x
    dy = row - y
    step_count = max(math.ceil(max(abs(dx), abs(dy))), 1)
    step_x = dx / step_count
    step_y = dy / step_count
    total = 0
    for index in range(1, step_count + 1):
        total += get_cell_cost(planner, lane, locate_cell(planner, x + index * step_x, y + index * step_y))
    return total * math.sqrt(step_x * step_x + step_y * step_y)


@inlined
def _measure_distance(planner: Planner, x: float, y: float, cell: int) -> float:
    row, column = divmod(cell, planner.column_count)
    return math.sqrt((column - x) ** 2 + (row - y) ** 2)


@compiled
def _advance_waypoint(planner: Planner, lane: int, x: float, y: float) -> None:
    """Move the waypoint along the path for as long as the straight line to it is no more expensive than the path.

    A waypoint near the robot advances despite a small extra cost, since its bearing would otherwise be unstable.
    """
    state = planner.states[lane]
    path = planner.paths[lane]
    index = state.path_length - 1
    if index < 0:
        return
    line_cost = _compute_line_cost(planner, lane, x, y, path[index])
    while index > 0:
        distance = _measure_distance(planner, x, y, path[index])
        next_index = max(index - 1 - int(distance / 5), 0)
        path_cost = line_cost
        for step in range(next_index, index):
            path_cost += _get_move_cost(planner, path[step + 1], path[step], get_cell_cost(planner, lane, path[step]))
        next_cost = _compute_line_cost(planner, lane, x, y, path[next_index])
        slack = (
            _LOOKAHEAD_SLACK_CELLS * STRAIGHT_COST if distance < _MIN_LOOKAHEAD_HALF_WIDTHS * planner.half_width else 1
        )
        if distance > 1.5 and next_cost > path_cost + slack:
            break
        index = next_index
        line_cost = next_cost
    if index < state.path_length - 1 or not state.line_cost:
        state.path_length = index + 1
        state.line_cost = line_cost


@inlined
def _reset_stall_timer(planner: Planner, lane: int, x: float, y: float) -> None:
    state = planner.states[lane]
    state.anchor_x = x
    state.anchor_y = y
    state.anchor_age = 0


@inlined
def _detect_stall(planner: Planner, lane: int, x: float, y: float) -> None:
    """If the robot has stayed in front of a narrow gap until the stall timeout, mark that gap as impassable."""
    state = planner.states[lane]
    state.anchor_age += 1
    if max(abs(x - state.anchor_x), abs(y - state.anchor_y)) > planner.inflation_radius:
        _reset_stall_timer(planner, lane, x, y)
    if state.anchor_age < planner.stall_timeout:
        return
    _reset_stall_timer(planner, lane, x, y)
    field = planner.distance_fields[lane]
    narrowest_cell = -1
    for index in range(max(state.path_length - math.ceil(planner.inflation_radius), 1), state.path_length):
        cell = planner.paths[lane][index]
        if narrowest_cell < 0 or field[cell] < field[narrowest_cell]:
            narrowest_cell = cell
    if narrowest_cell >= 0 and field[narrowest_cell] // CLEARANCE_UNIT <= planner.narrow_clearance:
        add_obstacle(planner, lane, narrowest_cell, IMPASSABLE)

"""A car's local planner: hybrid A* (Dolgov and others, 2008) from its pose to a point a little way along the path.

The grid path ignores the turning circle and the car's length. This search uses arcs in both directions and checks the
whole body, so it swings wide of corners and makes three-point turns. It is repeated about twice in each arc.
"""

import math

from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.planning.costs import estimate_obstacle_distance
from evobot.sim.planning.data import HEADING_COUNT, LATTICE_SIZE, Planner
from evobot.sim.planning.mapping import convert_to_world, is_inside_grid

_ARC_ANGLE = 2 * math.pi / HEADING_COUNT  # of one move at full lock
_RADIUS_FACTOR = 1.15  # planned arcs are wider than the turning circle, which leaves steering for corrections
_REPLAN_MOVES = 0.6
_REPLAN_UPDATES = 6
_HORIZON_RADII = 3.0
_MIN_ARRIVAL_COSINE = 0.7  # between the final heading and the path
_MIN_APPROACH_COSINE = 0.95
_HEURISTIC_WEIGHT = 1.7
_OVERLAP_TOLERANCE = 0.1  # of the half-width
# Costs, relative to that of a forward move:
_REVERSE_COST = 0.8
_GEAR_CHANGE_COST = 3.0
_STEERING_CHANGE_COST = 0.2
_PROXIMITY_COST = 6.0  # at contact; it falls quadratically to 0 at the margin
_OVERLAP_COST = 20.0
_FULL_LOCK_BEARING = 1.4  # radians
# A position, a unit heading or zeros, the distance ahead of the pose that must arrive, and whether it is the goal.
_Target = tuple[float, float, float, float, float, bool]
NO_TARGET = (0.0, 0.0, 0.0, 0.0, 0.0, False)


@inlined
def set_approach(planner: Planner, lane: int, offset: float, cos: float, sin: float) -> None:
    """Make a car bring the point `offset` cm ahead of it to its goal, with a heading; zeros allow any heading."""
    state = planner.states[lane]
    state.approach_offset = offset / planner.cell_size
    state.approach_cos = cos
    state.approach_sin = sin


@inlined
def is_maneuver_stale(planner: Planner, lane: int, x: float, y: float) -> bool:
    """Return whether the car, at (`x`, `y`) in cells, has moved far enough or waited long enough for a new search."""
    state = planner.states[lane]
    max_distance = _REPLAN_MOVES * _ARC_ANGLE * planner.turning_radius
    has_moved = (x - state.search_x) ** 2 + (y - state.search_y) ** 2 > max_distance**2
    return has_moved or state.step_count - state.search_step >= _REPLAN_UPDATES * planner.update_interval


@compiled
def plan_maneuver(planner: Planner, lane: int, pose: tuple[float, float, float, float]) -> None:
    """Set the gear and the pursuit point of `lane`, for the car at `pose`: x and y in cells, cosine and sine."""
    target = _locate_horizon(planner, lane, pose[0], pose[1], _HORIZON_RADII * _RADIUS_FACTOR * planner.turning_radius)
    start_maneuver_search(planner, lane, pose)
    best_index = index = 0
    min_estimate = math.inf
    while index >= 0 and min_estimate > 0:
        index = expand_node(planner, lane, index, target, _HEURISTIC_WEIGHT)
        estimate = _estimate_remaining_moves(planner, index, target) if index >= 0 else math.inf
        if estimate < min_estimate:
            best_index = index
            min_estimate = estimate
    finish_maneuver_search(planner, lane, best_index)


@inlined
def start_maneuver_search(planner: Planner, lane: int, pose: tuple[float, float, float, float]) -> None:
    """Make `pose` node 0 of a new search."""
    root = planner.nodes[0]
    root.x, root.y, root.cos, root.sin = pose
    root.cost = 0.0
    root.heading = root.steering = root.parent = root.lattice_index = 0
    root.gear = planner.states[lane].gear
    root.clearance = measure_body_clearance(planner, lane, pose)
    state = planner.states[lane]
    state.search_x = pose[0]
    state.search_y = pose[1]
    state.search_step = state.step_count
    state.node_count = 1
    state.heap_size = 0


@compiled
def expand_node(planner: Planner, lane: int, index: int, target: _Target, heuristic_weight: float) -> int:
    """Queue the successors of node `index`. Return the next node to expand, or -1 if the search is exhausted."""
    state = planner.states[lane]
    nodes = planner.nodes
    if state.node_count + 6 > len(nodes):
        return -1
    planner.is_closed[nodes[index].lattice_index] = 1
    for move in range(6):
        if _add_successor(planner, lane, index, state.node_count, (1 if move < 3 else -1, move % 3 - 1)):
            child = nodes[state.node_count]
            estimate = _estimate_remaining_moves(planner, state.node_count, target) if heuristic_weight else 0.0
            child.priority = child.cost + heuristic_weight * estimate
            _push_node(planner, state.heap_size, state.node_count)
            state.heap_size += 1
            state.node_count += 1
    while state.heap_size:
        next_index = _pop_node(planner, state.heap_size)
        state.heap_size -= 1
        if not planner.is_closed[nodes[next_index].lattice_index]:
            return next_index
    return -1


@inlined
def _locate_horizon(planner: Planner, lane: int, x: float, y: float, distance: float) -> _Target:
    """Return the target at `distance` along the path, or the goal if that is nearer."""
    state = planner.states[lane]
    for index in range(state.path_length - 1, -1, -1):
        row, column = divmod(planner.paths[lane][index], planner.column_count)
        leg_length = math.sqrt((column - x) ** 2 + (row - y) ** 2)
        if leg_length > distance:
            dx = (column - x) / leg_length
            dy = (row - y) / leg_length
            return x + distance * dx, y + distance * dy, dx, dy, 0.0, False
        distance -= leg_length
        x = float(column)
        y = float(row)
    return state.goal_x, state.goal_y, state.approach_cos, state.approach_sin, state.approach_offset, True


@inlined
def _estimate_remaining_moves(planner: Planner, index: int, target: _Target) -> float:
    """Return an estimate of the moves from node `index` to `target`, which is exactly 0 if the node has arrived."""
    node = planner.nodes[index]
    move_length = _ARC_ANGLE * _RADIUS_FACTOR * planner.turning_radius
    x, y, cos, sin, offset, is_goal = target
    dx = x - node.x - offset * node.cos
    dy = y - node.y - offset * node.sin
    distance = math.sqrt(dx * dx + dy * dy) + 1e-9
    alignment = node.cos * cos + node.sin * sin
    if is_goal and (cos != 0 or sin != 0):
        has_arrived = distance < 0.6 * move_length and alignment > _MIN_APPROACH_COSINE
        return 0.0 if has_arrived else (distance + abs(cos * dy - sin * dx)) / move_length + 3 * (1 - alignment)
    if is_goal:
        has_arrived = distance < max(0.7 * planner.goal_radius * (offset == 0), 0.5 * move_length)
    else:
        has_arrived = distance < move_length and alignment > _MIN_ARRIVAL_COSINE
    return 0.0 if has_arrived else distance / move_length + 2 * (1 - (node.cos * dx + node.sin * dy) / distance)


@inlined
def _add_successor(planner: Planner, lane: int, parent_index: int, index: int, move: tuple[int, int]) -> bool:
    """Write the node after `move`, a gear and a steering of -1, 0 or 1, at `index`. Return whether it is valid."""
    gear, steering = move
    parent = planner.nodes[parent_index]
    root = planner.nodes[0]
    move_length = _ARC_ANGLE * _RADIUS_FACTOR * planner.turning_radius
    half_cos = math.cos(_ARC_ANGLE / 2) if steering else 1.0
    half_sin = math.sin(_ARC_ANGLE / 2) * gear * steering
    chord_cos = parent.cos * half_cos - parent.sin * half_sin
    chord_sin = parent.sin * half_cos + parent.cos * half_sin
    x = parent.x + gear * move_length * chord_cos
    y = parent.y + gear * move_length * chord_sin
    heading = (parent.heading + gear * steering) % HEADING_COUNT
    column = math.floor(1.5 * (x - root.x) / move_length + 0.5) + LATTICE_SIZE // 2
    row = math.floor(1.5 * (y - root.y) / move_length + 0.5) + LATTICE_SIZE // 2
    if not (0 < column < LATTICE_SIZE and 0 < row < LATTICE_SIZE):
        return False
    lattice_index = ((row * LATTICE_SIZE + column) * HEADING_COUNT + heading) * 2 + (gear > 0)
    if planner.is_closed[lattice_index]:
        return False
    pose = x, y, chord_cos * half_cos - chord_sin * half_sin, chord_sin * half_cos + chord_cos * half_sin
    clearance = measure_body_clearance(planner, lane, pose)
    # The map has errors, so a car may move within an overlap.
    if clearance < min(parent.clearance - _OVERLAP_TOLERANCE * planner.half_width * (parent.clearance < 0), 0.0):
        return False
    node = planner.nodes[index]
    node.x, node.y, node.cos, node.sin = pose
    node.heading = heading
    node.gear = gear
    node.steering = steering
    node.parent = parent_index
    node.clearance = clearance
    node.lattice_index = lattice_index
    proximity = max(1 - clearance / planner.body_margin, 0.0)
    node.cost = (
        parent.cost
        + 1
        + _REVERSE_COST * (gear < 0)
        + _GEAR_CHANGE_COST * (gear * parent.gear < 0)
        + _STEERING_CHANGE_COST * abs(steering - parent.steering)
        + _PROXIMITY_COST * proximity * proximity
        + _OVERLAP_COST * (clearance < 0)
    )
    return True


@compiled
def measure_body_clearance(planner: Planner, lane: int, pose: tuple[float, float, float, float]) -> float:
    """Return the distance in cells to the nearest obstacle from a row of discs that covers the body at `pose`.

    Beyond `planner.body_margin`, the result may be a lower bound.
    """
    x, y, cos, sin = pose
    disc_count = math.ceil(planner.body_length / planner.half_width)
    spacing = planner.body_length / disc_count
    center_offset = planner.body_front - planner.body_length / 2
    if not is_inside_grid(planner, x + center_offset * cos, y + center_offset * sin):
        return -math.inf
    center_distance = estimate_obstacle_distance(planner, lane, x + center_offset * cos, y + center_offset * sin)
    lower_bound = center_distance - math.sqrt(planner.half_width**2 + planner.body_length**2 / 4)
    if lower_bound > planner.body_margin:
        return lower_bound
    min_distance = math.inf
    for index in range(disc_count):
        offset = planner.body_front - (index + 0.5) * spacing
        if not is_inside_grid(planner, x + offset * cos, y + offset * sin):
            return -math.inf
        min_distance = min(min_distance, estimate_obstacle_distance(planner, lane, x + offset * cos, y + offset * sin))
    return min_distance - math.sqrt(planner.half_width**2 + spacing**2 / 4)


@inlined
def _push_node(planner: Planner, heap_size: int, index: int) -> None:
    heap = planner.heap
    position = heap_size
    while position and planner.nodes[heap[(position - 1) // 2]].priority > planner.nodes[index].priority:
        heap[position] = heap[(position - 1) // 2]
        position = (position - 1) // 2
    heap[position] = index


@inlined
def _pop_node(planner: Planner, heap_size: int) -> int:
    """Remove the node with the lowest priority from the binary heap, and return its index."""
    heap = planner.heap
    nodes = planner.nodes
    result = heap[0]
    last = heap[heap_size - 1]
    position = 0
    while 2 * position + 1 < heap_size - 1:
        child = 2 * position + 1
        child += nodes[heap[child + 1]].priority < nodes[heap[child]].priority
        if nodes[heap[child]].priority >= nodes[last].priority:
            break
        heap[position] = heap[child]
        position = child
    heap[position] = last
    return result


@inlined
def finish_maneuver_search(planner: Planner, lane: int, last_index: int) -> None:
    """Store the first gear on the way to node `last_index`, the distance in that gear, and a pursuit point.

    With a `last_index` of 0, the previous result is kept.
    """
    state = planner.states[lane]
    for index in range(state.node_count):
        planner.is_closed[planner.nodes[index].lattice_index] = 0
    if not last_index:
        return
    index = pursuit_index = last_index
    move_count = 0
    while index:
        node = planner.nodes[index]
        if node.gear != state.gear:
            state.gear = node.gear
            move_count = 0
        move_count += 1
        if move_count == 1 or node.parent:
            pursuit_index = index
        index = node.parent
    state.pursuit_x = planner.nodes[pursuit_index].x
    state.pursuit_y = planner.nodes[pursuit_index].y
    state.gear_distance = move_count * _ARC_ANGLE * _RADIUS_FACTOR * planner.turning_radius


@inlined
def get_maneuver_waypoint(planner: Planner, lane: int, pose: tuple[float, float, float, float]) -> tuple[float, float]:
    """Return the waypoint that follows the last search of `lane`, for a car at `pose` in centimetres."""
    state = planner.states[lane]
    point = convert_to_world(planner, state.pursuit_x, state.pursuit_y)
    signed_distance = state.gear * state.gear_distance * planner.cell_size
    return compute_steering_waypoint(planner.turning_radius * planner.cell_size, pose, point, signed_distance)


@inlined
def compute_steering_waypoint(
    turning_radius: float, pose: tuple[float, float, float, float], point: tuple[float, float], signed_distance: float
) -> tuple[float, float]:
    """Return a waypoint whose bearing from the car's axis rises with the steering for an arc through `point`.

    Lengths are in centimetres, and `signed_distance`, the waypoint's, is negative to reverse. The arc's own chord
    would deviate only a few degrees from the axis at full lock, which is too weak an input.
    """
    x, y, cos, sin = pose
    dx = point[0] - x
    dy = point[1] - y
    curvature = 2 * (cos * dy - sin * dx) / (dx * dx + dy * dy + 1e-9)
    steering = min(max(curvature * turning_radius, -1.0), 1.0)
    bearing = _FULL_LOCK_BEARING * steering * (0.4 + 0.6 * abs(steering))
    forward = signed_distance * math.cos(bearing)
    left = abs(signed_distance) * math.sin(bearing)
    return x + cos * forward - sin * left, y + sin * forward + cos * left

"""Physics phase for a world with several robots.

In a jam of a hundred robots, a new contact starts at almost every instant. Bodies are therefore not swept against each
other, as they are for a single robot. Every robot first makes a free move at its commanded velocity. Bodies that could
collide within a time window form a cluster. If a cluster may contain a contact, its free moves are rolled back and
`clusters.py` moves it. A window is the whole step, unless the bodies are fast relative to their size.
"""

import math

import numpy as np

from evobot.sim.collision.distance import CONTACT_MARGIN, compute_separation, find_closest_point, update_wall_distance
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.physics_data import MAX_PENDING_BLOCKS, UNMEASURED
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.lanes import GROUP_SIZE, get_lane_group
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import maximum
from evobot.sim.physics.bodies import compute_episode_time, compute_mover_position, get_body, is_mover, is_robot
from evobot.sim.physics.broad_phase import find_bodies
from evobot.sim.physics.chipmunk.engine import Engine
from evobot.sim.physics.clusters import move_cluster
from evobot.sim.physics.motion import apply_free_moves, record_displacement, step_isolated_robot
from evobot.sim.physics.robot_grid import collect_found_robots, query_robot_blocks, sort_robots

_MAX_WINDOW_TRAVEL = 1.5  # Maximum travel per window, in units of the minimum robot half thickness.
_END_OF_LIST = -1


def move_multi_robot_bodies(scene: ArenaScene, state: ArenaState, engine: Engine) -> None:
    """Run the physics phase for a world with several robots."""
    for group_start in range(0, len(state.episodes), GROUP_SIZE):
        bodies = get_lane_group(state.bodies, group_start)
        bodies.from_cos, bodies.from_sin = bodies.cos, bodies.sin
    apply_free_moves(scene, state)
    for slot in range(len(state.members)):
        if state.episodes[state.members[slot, 0]].running:
            _move_episode_bodies(scene, state, engine, slot)
    for group_start in range(0, len(state.episodes), GROUP_SIZE):
        get_lane_group(state.physics.lanes, group_start).steps += get_lane_group(state.episodes, group_start).running
    record_displacement(state)


@inlined
def _move_episode_bodies(scene: ArenaScene, state: ArenaState, engine: Engine, slot: int) -> None:
    """Advance the bodies of the episode in `slot` by one step, one time window at a time."""
    multi_robot = state.multi_robot
    lanes = state.members[slot]
    speed_limit = multi_robot.grids[slot].speed_limit = _compute_speed_limit(scene, state, slot)
    window_count = math.ceil(speed_limit * scene.dt / (_MAX_WINDOW_TRAVEL * scene.shapes.robot_half_thickness))
    if window_count > 1:
        for lane in lanes:
            _rollback_free_move(state, lane)
    entity_count = _list_active_entities(scene, state, slot)
    for window_index in range(window_count):
        window = (
            scene.dt * (window_count - window_index) / window_count,
            scene.dt * (window_count - window_index - 1) / window_count,
        )
        margin = 2 * speed_limit * scene.dt / window_count + CONTACT_MARGIN
        moving_count = entity_count
        isolated_count = 0
        pair_count = _pair_robots(scene, state, slot, margin, window_index == 0)
        if entity_count:
            pair_count = _pair_entities(scene, state, slot, pair_count, entity_count, window[0], margin)
        pair_count = _remove_noncolliding_pairs(scene, state, pair_count)
        for lane in lanes:
            is_paired = (state.bodies[lane].awake > 0) | (window_count > 1)
            multi_robot.moving[moving_count] = lane
            multi_robot.isolated_robots[isolated_count] = lane
            moving_count += is_paired
            isolated_count += (state.physics.lanes[lane].needs_contact_check > 0) > is_paired
        for lane in multi_robot.isolated_robots[:isolated_count]:
            state.robots[lane].touching_body = 0
            step_isolated_robot(scene, state, engine, int(lane))
        for root in multi_robot.roots[: _link_clusters(state, multi_robot.moving[:moving_count], pair_count)]:
            _resolve_cluster(scene, state, engine, lanes[0], multi_robot.nodes[root], window)
        sort_robots(scene, state, slot)


@inlined
def _compute_speed_limit(scene: ArenaScene, state: ArenaState, slot: int) -> float:
    """Return an upper bound in cm/s on the speed of any point of any body in the next step.

    An object can rebound at twice the speed of the body that hits it.
    """
    shapes = scene.shapes
    max_speed = scene.shapes.solids[0].max_penetration / scene.dt
    for lane in state.members[slot]:
        robot = state.robots[lane]
        rotation_radius = shapes.solids[state.bodies[lane].solid_index].rotation_radius
        max_speed = maximum(
            max_speed,
            abs(robot.commanded_speed) + abs(robot.commanded_lateral) + abs(robot.commanded_turn) * rotation_radius,
        )
    for solid_index in range(shapes.first_mover, shapes.first_door):
        max_speed = maximum(max_speed, shapes.solids[solid_index].speed)
    speed_limit = max_speed * (2.0 if shapes.first_object < shapes.first_mover else 1.0)
    for solid_index in range(shapes.first_object, shapes.first_mover):
        body = get_body(state, state.members[slot, 0], solid_index)
        speed_limit = maximum(
            speed_limit, length(body.vx, body.vy) + abs(body.spin) * shapes.solids[solid_index].rotation_radius
        )
    return speed_limit


@inlined
def _rollback_free_move(state: ArenaState, lane: int) -> None:
    """Roll back the free move of the robot of `lane`, if any."""
    body = state.bodies[lane]
    if not state.physics.lanes[lane].needs_contact_check:
        body.x = body.last_x
        body.y = body.last_y
        body.wall_distance = body.from_wall_distance
        body.angle = body.last_angle
        body.cos = body.from_cos
        body.sin = body.from_sin
        state.physics.lanes[lane].needs_contact_check = 1


@inlined
def _list_active_entities(scene: ArenaScene, state: ArenaState, slot: int) -> int:
    """Write the rows of the active objects, movers and doors to `multi_robot.moving`, and return the count."""
    lane = state.members[slot, 0]
    count = 0
    for solid_index in range(scene.shapes.first_object, len(scene.shapes.solids)):
        body = get_body(state, lane, solid_index)
        body.last_x = body.x
        body.last_y = body.y
        body.corners = 0
        if body.wall_distance == UNMEASURED:
            update_wall_distance(scene.grid, scene.shapes, state.physics.distances, state.episodes[lane].layout, body)
        state.multi_robot.moving[count] = state.rows[lane, solid_index]
        count += not state.absent[slot, solid_index]
    return count


@inlined
def _pair_robots(scene: ArenaScene, state: ArenaState, slot: int, margin: float, is_first_window: bool) -> int:
    """Initialize `multi_robot.pairs` with the robots whose bounding circles are within `margin`; return the count.

    The `awake` field of each robot is set to the number of its pairs.
    """
    multi_robot = state.multi_robot
    lanes = state.members[slot]
    pair_count = 0
    block_count = 0
    for lane in lanes:
        state.bodies[lane].awake = 0
    for lane in lanes:
        body = state.bodies[lane]
        x, y = (body.last_x, body.last_y) if is_first_window else (body.x, body.y)
        circle = x, y, scene.shapes.solids[body.solid_index].radius + margin
        block_count = query_robot_blocks(scene, state, lane, circle, True, block_count)
        if block_count >= MAX_PENDING_BLOCKS or lane == lanes[len(lanes) - 1]:
            for index in range(collect_found_robots(state, block_count)):
                pair_count = _add_pair(state, pair_count, multi_robot.query_lanes[index], multi_robot.found[index])
            block_count = 0
    return pair_count


@compiled
def _pair_entities(
    scene: ArenaScene,
    state: ArenaState,
    slot: int,
    pair_count: int,
    entity_count: int,
    remaining_seconds: float,
    margin: float,
) -> int:
    """Append the pairs that include an object, a mover or a door, and return the new pair count."""
    multi_robot = state.multi_robot
    shapes = scene.shapes
    lanes = state.members[slot]
    for index in range(len(lanes) + entity_count):
        row = lanes[index] if index < len(lanes) else multi_robot.moving[index - len(lanes)]
        body = state.bodies[row]
        if is_mover(scene, body):
            break  # The bodies that could hit a mover have already been paired with it.
        # The factor 1.5 allows for a robot that has already made its free move.
        circle = body.x, body.y, shapes.solids[body.solid_index].radius + 1.5 * margin
        start_index = max(shapes.first_object, body.solid_index + 1)
        for solid_index in state.physics.candidates[: find_bodies(scene, state, lanes[0], circle, start_index, 1.0)]:
            other = get_body(state, lanes[0], solid_index)
            if is_mover(scene, other):
                other.x, other.y = compute_mover_position(
                    shapes, other, compute_episode_time(scene, state, lanes[0], remaining_seconds)
                )
            if compute_separation(scene.grid, shapes, state.episodes[lanes[0]].layout, body, other) < 1.5 * margin:
                pair_count = _add_pair(state, pair_count, row, state.rows[lanes[0], solid_index])
    return pair_count


@inlined
def _add_pair(state: ArenaState, pair_count: int, row: int, other_row: int) -> int:
    """Append the pair of `row` and `other_row`, and return the new pair count.

    The count saturates at the list capacity, which is reached only if many robots restart at the same position.
    """
    state.multi_robot.pairs[pair_count].first = row
    state.multi_robot.pairs[pair_count].second = other_row
    state.bodies[row].awake += 1
    state.bodies[other_row].awake += 1
    return min(pair_count + 1, len(state.multi_robot.pairs) - 1)


@inlined
def _remove_noncolliding_pairs(scene: ArenaScene, state: ArenaState, pair_count: int) -> int:
    """Remove the isolated robot pairs that do not collide, which are most pairs, and return the new pair count."""
    multi_robot = state.multi_robot
    lanes = state.physics.lanes
    retained_count = 0
    for index in range(pair_count):
        rows = multi_robot.pairs[index].first, multi_robot.pairs[index].second
        body_a = state.bodies[rows[0]]
        body_b = state.bodies[rows[1]]
        is_retained = True
        if is_robot(scene, body_b):
            is_retained = (body_a.awake + body_b.awake > 2) | (
                lanes[rows[0]].needs_contact_check + lanes[rows[1]].needs_contact_check > 0
            )
            is_retained |= _has_swept_circle_overlap(scene, body_a, body_b)
        body_a.awake = body_a.awake * is_retained
        body_b.awake = body_b.awake * is_retained
        multi_robot.pairs[retained_count].first, multi_robot.pairs[retained_count].second = rows
        retained_count += is_retained
    return retained_count


@inlined
def _find_root(state: ArenaState, row: int) -> int:
    """Return the index of the union-find root of the cluster that contains the body in `row`."""
    nodes = state.multi_robot.nodes
    index = state.bodies[row].index
    while nodes[index].parent != index:
        nodes[index].parent = nodes[nodes[index].parent].parent
        index = nodes[index].parent
    return index


@inlined
def _link_clusters(state: ArenaState, rows: np.ndarray, pair_count: int) -> int:
    """Build each cluster's linked lists of bodies and pairs, fill `multi_robot.roots`, and return the root count."""
    multi_robot = state.multi_robot
    nodes = state.multi_robot.nodes
    for row in rows:
        node = nodes[state.bodies[row].index]
        node.parent = state.bodies[row].index
        node.first_body = _END_OF_LIST
        node.first_pair = _END_OF_LIST
    for index in range(pair_count):
        nodes[_find_root(state, multi_robot.pairs[index].second)].parent = _find_root(
            state, multi_robot.pairs[index].first
        )
    for index in range(pair_count - 1, -1, -1):
        root = nodes[_find_root(state, multi_robot.pairs[index].first)]
        multi_robot.pairs[index].next = root.first_pair
        root.first_pair = index
    root_count = 0
    for row_index in range(len(rows) - 1, -1, -1):
        index = state.bodies[rows[row_index]].index
        root = _find_root(state, rows[row_index])
        nodes[index].next_body = nodes[root].first_body
        nodes[root].first_body = rows[row_index]
        multi_robot.roots[root_count] = root
        root_count += index == root
    return root_count


@inlined
def _resolve_cluster(
    scene: ArenaScene, state: ArenaState, engine: Engine, lane: int, root: Row, window: tuple[float, float]
) -> None:
    """Roll back and move the cluster of `root`, unless it has no possible contact and no sliding object."""
    multi_robot = state.multi_robot
    body_count = 0
    row = root.first_body
    needs_solve = _has_possible_contact(scene, state, root.first_pair)
    while row != _END_OF_LIST:
        body = state.bodies[row]
        multi_robot.cluster[body_count] = row
        body_count += 1
        if is_robot(scene, body):
            needs_solve |= state.physics.lanes[row].needs_contact_check > 0
        elif not is_mover(scene, body):
            needs_solve |= body.vx != 0 or body.vy != 0 or body.spin != 0
        row = multi_robot.nodes[body.index].next_body
    if needs_solve:
        for member in multi_robot.cluster[:body_count]:
            if is_robot(scene, state.bodies[member]):
                _rollback_free_move(state, member)
                state.robots[member].stuck = 0
        move_cluster(scene, state, engine, lane, multi_robot.cluster[:body_count], root.first_pair, window)


@inlined
def _has_possible_contact(scene: ArenaScene, state: ArenaState, pair_index: int) -> bool:
    """Return whether any pair in the linked list from `pair_index` may have collided.

    Pairs of two objects are ignored, because objects at rest do not interact.
    """
    while pair_index != _END_OF_LIST:
        pair = state.multi_robot.pairs[pair_index]
        body_a = state.bodies[pair.first]
        body_b = state.bodies[pair.second]
        if is_robot(scene, body_b):
            if _has_swept_circle_overlap(scene, body_a, body_b):
                return True
        elif is_robot(scene, body_a) or is_mover(scene, body_b):
            return True
        pair_index = pair.next
    return False


@inlined
def _has_swept_circle_overlap(scene: ArenaScene, body_a: Row, body_b: Row) -> bool:
    """Return whether the bounding circles of the robots `body_a` and `body_b` touched during their free moves."""
    x, y, _ = find_closest_point(
        body_b.last_x - body_a.last_x, body_b.last_y - body_a.last_y, body_b.x - body_a.x, body_b.y - body_a.y
    )
    contact_distance = (
        scene.shapes.solids[body_a.solid_index].radius + scene.shapes.solids[body_b.solid_index].radius + CONTACT_MARGIN
    )
    return x * x + y * y < contact_distance**2

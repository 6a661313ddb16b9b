"""Physics phase for a world with one robot: advances every body by one control step.

With one robot, slot index equals lane index. A robot that cannot reach a wall in this step makes a free move at its
commanded velocity, eight lanes at a time. All other bodies are moved one island at a time, where an island is a set of
bodies connected by contacts. Each island has its own move durations, and the least advanced island moves next. Bodies
that never touch therefore do not affect each other.
"""

from evobot.sim.collision.distance import CONTACT_MARGIN
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.lanes import GROUP_SIZE, get_lane_group
from evobot.sim.jit.maths import cos_sin, length
from evobot.sim.jit.vector import where
from evobot.sim.physics.bodies import get_body, is_object, is_robot
from evobot.sim.physics.broad_phase import set_bounding_circle
from evobot.sim.physics.chipmunk.engine import Engine
from evobot.sim.physics.continuous import find_first_impact, stop_at_first_impact
from evobot.sim.physics.islands import (
    find_island,
    find_least_advanced_body,
    record_body_contacts,
    release_island,
    wake_body,
)
from evobot.sim.physics.moves import (
    TIME_EPSILON,
    finish_move,
    move_island,
    move_robot,
    set_commanded_rates,
    truncate_move,
)
from evobot.sim.physics.steady_pushing import discard_push


def move_robots(scene: ArenaScene, state: ArenaState, engine: Engine) -> None:
    """Run the physics phase for a world whose only body is the robot."""
    apply_free_moves(scene, state)
    for lane in range(len(state.episodes)):
        if state.physics.lanes[lane].needs_contact_check:
            step_isolated_robot(scene, state, engine, lane)
    record_displacement(state)


def move_bodies(scene: ArenaScene, state: ArenaState, engine: Engine) -> None:
    """Run the physics phase for a world with objects, movers or doors."""
    apply_free_moves(scene, state)
    for lane in range(len(state.episodes)):
        if state.episodes[lane].running:
            _begin_step(scene, state, lane)
            if state.physics.lanes[lane].awake > 1 or state.physics.lanes[lane].needs_contact_check:
                _move_islands(scene, state, engine, lane)
            state.physics.lanes[lane].steps += 1
    record_displacement(state)


@inlined
def step_isolated_robot(scene: ArenaScene, state: ArenaState, engine: Engine, lane: int) -> None:
    """Advance the robot of `lane`, which can collide only with walls, by a whole step."""
    body = state.bodies[lane]
    body.remaining_seconds = scene.dt
    body.impacts = 0
    while body.remaining_seconds > TIME_EPSILON:
        move_robot(scene, state, engine, lane)
        finish_move(scene, state, lane, lane)


@inlined
def apply_free_moves(scene: ArenaScene, state: ArenaState) -> None:
    """Move the robots that cannot touch a wall in this step, and set `needs_contact_check` in other running lanes.

    Pymunk is skipped because it would not change these moves.
    """
    rotation_radius = scene.shapes.robot_rotation_radius
    dt = scene.dt
    for group_start in range(0, len(state.episodes), GROUP_SIZE):
        robots = get_lane_group(state.robots, group_start)
        bodies = get_lane_group(state.bodies, group_start)
        lanes = get_lane_group(state.physics.lanes, group_start)
        x = bodies.x
        y = bodies.y
        angle = bodies.angle
        speed = robots.commanded_speed
        lateral = robots.commanded_lateral
        turn_rate = robots.commanded_turn
        cos, sin = cos_sin(angle + turn_rate * dt)  # The robot rotates, then translates along its new heading.
        travel = (abs(speed) + abs(lateral) + abs(turn_rate) * rotation_radius) * dt
        is_free = (travel < bodies.wall_distance - CONTACT_MARGIN) & (
            robots.touching_body + state.options.full_physics == 0
        )
        bodies.last_x = x
        bodies.last_y = y
        bodies.last_angle = angle
        bodies.corners = bodies.corners * 0
        lanes.next_cos, lanes.next_sin = cos, sin
        lanes.needs_contact_check = where(is_free, 0.0, get_lane_group(state.episodes, group_start).running)
        bodies.from_wall_distance = bodies.wall_distance
        bodies.wall_distance = where(is_free, bodies.wall_distance - travel, bodies.wall_distance)
        bodies.x = where(is_free, x + (speed * cos - lateral * sin) * dt, x)
        bodies.y = where(is_free, y + (speed * sin + lateral * cos) * dt, y)
        bodies.angle = where(is_free, angle + turn_rate * dt, angle)
        bodies.cos = where(is_free, cos, bodies.cos)
        bodies.sin = where(is_free, sin, bodies.sin)


@inlined
def record_displacement(state: ArenaState) -> None:
    """Store the distance and the absolute angle that each robot moved in this step."""
    for group_start in range(0, len(state.episodes), GROUP_SIZE):
        robots = get_lane_group(state.robots, group_start)
        bodies = get_lane_group(state.bodies, group_start)
        robots.moved = length(bodies.x - bodies.last_x, bodies.y - bodies.last_y)
        robots.turned = abs(bodies.angle - bodies.last_angle)


@inlined
def _begin_step(scene: ArenaScene, state: ArenaState, lane: int) -> None:
    """List the awake bodies: the robot, the sliding objects, and the objects that a mover is about to hit."""
    physics = state.physics
    awake_count = 1
    for index in range(1, physics.lanes[lane].awake):
        row = physics.awake[lane, index]
        body = state.bodies[row]
        body.last_x = body.x
        body.last_y = body.y
        body.corners = 0
        body.remaining_seconds = scene.dt
        body.impacts = 0
        body.awake = is_object(scene, body) and (body.vx != 0 or body.vy != 0 or body.spin != 0)
        physics.awake[lane, awake_count] = row
        awake_count += body.awake
    physics.awake[lane, 0] = lane
    physics.lanes[lane].awake = awake_count
    robot = state.bodies[lane]
    robot.awake = 1
    robot.remaining_seconds = scene.dt
    robot.impacts = 0
    if scene.shapes.first_object < scene.shapes.first_mover < scene.shapes.first_door:
        _wake_objects_hit_by_movers(scene, state, lane)
    if not physics.lanes[lane].needs_contact_check:
        _sweep_free_move(scene, state, lane)


@inlined
def _sweep_free_move(scene: ArenaScene, state: ArenaState, lane: int) -> None:
    """Record the move that `apply_free_moves` made, and truncate it at the first impact with a body."""
    body = state.bodies[lane]
    lane_state = state.physics.lanes[lane]
    discard_push(state, lane)
    body.from_x = body.last_x
    body.from_y = body.last_y
    body.from_angle = body.last_angle
    set_commanded_rates(state, lane)
    body.from_remaining_seconds = scene.dt
    body.remaining_seconds = 0.0
    body.cached_other = -1
    # The row of a robot equals its lane, and no island has listed its contacts.
    row = lane
    pair_count = 0
    may_start_in_contact = True
    impact_time = find_first_impact(scene, state, lane, row, pair_count, may_start_in_contact)
    if impact_time >= 0:
        truncate_move(scene, state, lane, body, impact_time)
        lane_state.needs_contact_check = 1
    if impact_time < scene.dt:
        body.vx = body.rate_x
        body.vy = body.rate_y
        body.spin = body.rate_angle


@compiled
def _wake_objects_hit_by_movers(scene: ArenaScene, state: ArenaState, lane: int) -> None:
    """Wake the sleeping objects that a mover hits in this step.

    A mover is not stepped until it has a contact, so each sleeping object is swept against the movers.
    """
    for solid_index in range(scene.shapes.first_object, scene.shapes.first_mover):
        body = get_body(state, lane, solid_index)
        if not (body.awake or state.absent[lane, solid_index]):
            body.from_remaining_seconds = scene.dt
            body.remaining_seconds = 0.0
            body.rate_x = body.rate_y = body.rate_angle = 0.0
            impact_time = find_first_impact(scene, state, lane, state.rows[lane, solid_index], 0, True)
            if impact_time >= 0:
                wake_body(scene, state, lane, state.rows[lane, solid_index], impact_time)


@compiled
def _move_islands(scene: ArenaScene, state: ArenaState, engine: Engine, lane: int) -> None:
    """Move the least advanced island repeatedly, until all awake bodies of `lane` reach the end of the step."""
    physics = state.physics
    robot = state.bodies[lane]
    set_bounding_circle(scene, state, lane, robot, length(robot.x - robot.last_x, robot.y - robot.last_y))
    while True:
        row = find_least_advanced_body(state, lane)
        if state.bodies[row].remaining_seconds <= TIME_EPSILON:
            break
        body_count, pair_count = find_island(scene, state, lane, row)
        island = physics.island[:body_count]
        if body_count == 1 and is_robot(scene, state.bodies[row]):
            move_robot(scene, state, engine, lane)
        else:
            move_island(scene, state, engine, lane, island, pair_count)
        stop_at_first_impact(scene, state, lane, island, pair_count)
        release_island(state, island)
    finish_move(scene, state, lane, lane)
    record_body_contacts(scene, state, lane)

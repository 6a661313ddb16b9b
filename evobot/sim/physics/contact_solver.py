"""Contact solving: passes an island's bodies and candidate shape pairs to Pymunk, and reads back the velocities.

The velocity of a robot is set to its commanded rate before the solve, so walls remove only the blocked component. While
a robot touches an object, it is driven through force-limited joints instead, so that the motor force determines which
objects it can push.

Setting the velocity acts like a DC motor, whose force is its stall force at a speed error of `max_speed`. A robot with
`side_grip` therefore resists a sideways push up to the impulse that stands for its grip on that scale.
"""

import math

import numpy as np

from evobot.sim.collision.wall_grid import get_edge_range
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import clip, length
from evobot.sim.jit.memory import count_trailing_zeros
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import maximum, minimum
from evobot.sim.physics.bodies import is_mover, is_object, is_robot
from evobot.sim.physics.chipmunk import steps
from evobot.sim.physics.chipmunk.engine import Engine
from evobot.sim.physics.materials import apply_materials

_DEFAULT_ITERATIONS = 10
# With 4 fewer iterations, a box pushed round a bend can end several cm from its position with small time steps.
_LIGHT_LOAD_ITERATIONS = 16
_HEAVY_LOAD_ITERATIONS = 20
MAX_LIGHT_LOAD_FRACTION = 0.25  # Fraction of the motor force.
REST_SPEED = 1e-3  # cm/s


@inlined
def solve_robot(scene: ArenaScene, state: ArenaState, engine: Engine, lane: int, dt: float) -> None:
    """Replace the rates of a robot that touches only walls with the constrained rates for the next `dt` seconds."""
    robot = state.bodies[lane]
    shape = engine.shapes[engine.handles[robot.index].first_shape]  # The shape that collides with walls.
    _write_body_state(engine, robot.index, robot, robot.rate_x, robot.rate_y, robot.rate_angle)
    if len(scene.shapes.materials):
        apply_materials(scene, state, engine, lane, robot)
    steps.add_shape(engine, shape)
    _add_wall_pairs(scene, state, engine, lane, robot, shape)
    iterations = (
        _DEFAULT_ITERATIONS
        if scene.shapes.solids[robot.solid_index].rotation_radius
        else _choose_disc_iterations(robot.wall_contacts)
    )
    steps.step_space(engine, dt, iterations)
    _read_body_state(engine, robot)


@compiled
def solve_island(
    scene: ArenaScene, state: ArenaState, engine: Engine, lane: int, island: np.ndarray, pair_count: int, dt: float
) -> None:
    """Replace the rates of the robots and objects in `island` with the solved rates for the next `dt` seconds.

    The constraints are floor friction, wall contacts and the first `pair_count` entries of `state.physics.pairs`.
    """
    is_pushing = _is_pushing(scene, state, pair_count)
    for row in island:
        _add_body(scene, state, engine, lane, state.bodies[row], is_pushing, dt)
        if scene.shapes.solids[state.bodies[row].solid_index].side_impulse and pair_count:
            _add_side_grip(scene, engine, state.bodies[row], is_pushing, dt)
    for index in range(pair_count):
        handle_a = engine.handles[state.bodies[state.physics.pairs[index].first].index]
        handle_b = engine.handles[state.bodies[state.physics.pairs[index].second].index]
        for shape in range(handle_a.first_shape, handle_a.end_shape):
            for other_shape in range(handle_b.first_shape, handle_b.end_shape):
                # The shape filters reject some pairs.
                steps.add_pair(engine, engine.shapes[shape], engine.shapes[other_shape])
    steps.step_space(engine, dt, _choose_iterations(scene, state, island, pair_count))
    friction_force = friction_torque = 0.0
    for row in island:
        body = state.bodies[row]
        if is_object(scene, body):
            _read_object_state(scene, engine, body, dt)
            friction_force += length(body.fx, body.fy)
            friction_torque += abs(body.torque)
    for row in island:
        if is_robot(scene, state.bodies[row]):
            _read_robot_state(scene, engine, state.bodies[row], is_pushing, friction_force, friction_torque, dt)


@inlined
def _choose_disc_iterations(contact_count: int) -> int:
    """Return the solver iteration count for discs with `contact_count` contacts.

    At a single contact of a disc, the normal and friction impulses are independent, so one iteration is exact.
    """
    return int(clip(3 * contact_count - 2, 1, _DEFAULT_ITERATIONS))


@inlined
def _choose_iterations(scene: ArenaScene, state: ArenaState, island: np.ndarray, pair_count: int) -> int:
    """Return the solver iteration count for `island`. Heavy objects and contact chains converge slowly."""
    load_fraction = 0.0
    wall_contact_count = 0
    are_discs = are_robots = True
    has_grip = False
    for row in island:
        solid = scene.shapes.solids[state.bodies[row].solid_index]
        load_fraction += solid.load_fraction
        wall_contact_count += state.bodies[row].wall_contacts
        are_discs &= solid.rotation_radius == 0
        are_robots &= is_robot(scene, state.bodies[row])
        has_grip |= solid.side_impulse > 0
    if are_discs and are_robots and not has_grip:
        return _choose_disc_iterations(wall_contact_count + pair_count)
    if len(island) == 1 and not wall_contact_count:
        return 1  # The two floor joints of an object are independent.
    if are_discs and has_grip and load_fraction < MAX_LIGHT_LOAD_FRACTION:
        return int(clip(2 * (wall_contact_count + pair_count + 1), 4, _DEFAULT_ITERATIONS))
    if load_fraction == 0:
        return _DEFAULT_ITERATIONS
    return (
        _LIGHT_LOAD_ITERATIONS
        if load_fraction < MAX_LIGHT_LOAD_FRACTION and len(island) + wall_contact_count == 2
        else _HEAVY_LOAD_ITERATIONS
    )


@inlined
def _is_pushing(scene: ArenaScene, state: ArenaState, pair_count: int) -> bool:
    """Return whether any of the first `pair_count` pairs is a contact between a robot and an object."""
    found = False
    for index in range(pair_count):
        body_a = state.bodies[state.physics.pairs[index].first]
        body_b = state.bodies[state.physics.pairs[index].second]
        has_robot = is_robot(scene, body_a) or is_robot(scene, body_b)
        found |= has_robot and (is_object(scene, body_a) or is_object(scene, body_b))
    return found


@inlined
def _add_body(
    scene: ArenaScene, state: ArenaState, engine: Engine, lane: int, body: Row, is_pushing: bool, dt: float
) -> None:
    """Add the shapes, wall pairs, velocity and joints of `body` to the next Pymunk step."""
    handle = engine.handles[body.index]
    if len(scene.shapes.materials) and not is_mover(scene, body):
        apply_materials(scene, state, engine, lane, body)
    for shape in range(handle.first_shape, handle.end_shape):
        steps.add_shape(engine, engine.shapes[shape])
        if not is_mover(scene, body):
            _add_wall_pairs(scene, state, engine, lane, body, engine.shapes[shape])
    if is_robot(scene, body):
        _write_body_state(
            engine, handle.anchor if is_pushing else body.index, body, body.rate_x, body.rate_y, body.rate_angle
        )
    if is_pushing or not is_robot(scene, body):
        _write_body_state(engine, body.index, body, body.vx, body.vy, body.spin)
        if not is_mover(scene, body):
            steps.add_joints(engine, body.index, body.fx, body.fy, body.torque, dt)


@inlined
def _add_side_grip(scene: ArenaScene, engine: Engine, robot: Row, is_pushing: bool, dt: float) -> None:
    """Add the joint that resists a sideways push, with the part of the friction circle that the motors do not use."""
    solid = scene.shapes.solids[robot.solid_index]
    speed_error = (robot.rate_x - robot.vx) * robot.cos + (robot.rate_y - robot.vy) * robot.sin
    unused_fraction = math.sqrt(maximum(1 - (speed_error / solid.slip_speed) ** 2, 0.0))
    max_force = solid.side_force if is_pushing else solid.side_impulse / dt
    if unused_fraction * max_force > 0:
        anchor = engine.handles[robot.index].anchor
        _write_body_state(engine, anchor, robot, robot.rate_x, robot.rate_y, robot.rate_angle)
        steps.add_pin_joint(engine, robot.index, unused_fraction * max_force)


@inlined
def _add_wall_pairs(scene: ArenaScene, state: ArenaState, engine: Engine, lane: int, body: Row, shape: int) -> None:
    """Pair `shape` with the walls that `update_wall_distance` marked as near, or all tested walls if `full_physics`."""
    block_start, _ = get_edge_range(scene.grid, body.cell)
    end = block_start + body.tested_edge_count
    wall_offset = engine.wall_offsets[int(state.episodes[lane].layout)]
    while block_start < end:
        near_mask = -1 if state.options.full_physics else body.near_walls
        while near_mask and block_start + count_trailing_zeros(near_mask) < end:
            steps.add_pair(
                engine,
                shape,
                engine.walls[wall_offset + scene.grid.shape_indices[block_start + count_trailing_zeros(near_mask)]],
            )
            near_mask &= near_mask - 1
        block_start += 64


@inlined
def _write_body_state(
    engine: Engine, handle_index: int, body: Row, vx: float, vy: float, angular_velocity: float
) -> None:
    """Set the Pymunk body at `handle_index` to the pose of `body` and the given velocity."""
    pymunk_body = steps.set_body_pose(engine, handle_index, body.x, body.y, body.cos, body.sin)
    pymunk_body.vx = vx
    pymunk_body.vy = vy
    pymunk_body.spin = angular_velocity


@inlined
def _read_body_state(engine: Engine, body: Row) -> None:
    """Copy the solved velocity to `body`, and set its rates to that velocity plus the overlap correction."""
    pymunk_body = steps.get_pymunk_body(engine, body.index)
    body.vx = pymunk_body.vx
    body.vy = pymunk_body.vy
    body.spin = pymunk_body.spin
    body.rate_x = pymunk_body.vx + pymunk_body.bias_x
    body.rate_y = pymunk_body.vy + pymunk_body.bias_y
    body.rate_angle = pymunk_body.spin + pymunk_body.bias_spin


@inlined
def _read_object_state(scene: ArenaScene, engine: Engine, body: Row, dt: float) -> None:
    """Read the solved velocity and friction forces of the object `body`, and stop it at or below `REST_SPEED`."""
    _read_body_state(engine, body)
    body.fx, body.fy, body.torque = steps.get_joint_forces(engine, body.index, dt)
    speed = abs(body.rate_x) + abs(body.rate_y) + abs(body.rate_angle) * scene.shapes.solids[body.solid_index].radius
    if speed <= REST_SPEED:
        body.vx = body.vy = body.spin = body.rate_x = body.rate_y = body.rate_angle = 0.0


@inlined
def _read_robot_state(
    scene: ArenaScene,
    engine: Engine,
    robot: Row,
    is_pushing: bool,
    friction_force: float,
    friction_torque: float,
    dt: float,
) -> None:
    """Read the solved velocity of `robot`, and store its motor forces to warm-start the next solve.

    The stored forces are limited by `friction_force` and `friction_torque`, which were needed to slide the objects. Any
    excess acted on jammed bodies, and would eject a body that is released from the jam.
    """
    _read_body_state(engine, robot)
    fx, fy, torque = steps.get_joint_forces(engine, robot.index, dt) if is_pushing else (0.0, 0.0, 0.0)
    fraction = minimum(friction_force / length(fx, fy), 1.0)  # With no force this is NaN, which `minimum` ignores.
    friction_torque += friction_force * scene.shapes.solids[robot.solid_index].radius
    robot.fx = fraction * fx
    robot.fy = fraction * fy
    robot.torque = clip(torque, -friction_torque, friction_torque)

"""Construction of the Pymunk objects for the walls and bodies of an arena."""

import functools
import itertools
import math

import pymunk

from evobot.config.entities import GRAVITY, NEWTON
from evobot.config.scene import expand_by_count
from evobot.config.shapes import Disc
from evobot.geometry.entities import list_door_solids
from evobot.geometry.sampling import ArenaSample
from evobot.geometry.shape_geometry import Solid, decompose_into_convex_polygons
from evobot.sim.collision.inertia import compute_friction_arm, compute_moment
from evobot.sim.physics.chipmunk.engine import RigidBody
from evobot.sim.physics.chipmunk.spaces import create_space
from evobot.world.arena import Arena

COLLISION_SLOP = 0.02  # cm. Overlap that remains in a resting contact, so that the next step detects it again.
_WALL_CATEGORY = 1
_ROBOT_CATEGORY = 2
_OBJECT_CATEGORY = 4
_MOVER_CATEGORY = 8


def _apply_wall_material(shape: pymunk.Shape) -> pymunk.Shape:
    """Set the friction, elasticity and collision filter of a wall on `shape`, and return `shape`."""
    shape.friction = 1
    shape.elasticity = 1
    shape.filter = pymunk.ShapeFilter(categories=_WALL_CATEGORY)
    return shape


WALL_TEMPLATE = _apply_wall_material(pymunk.Circle(None, 1))


def create_arena_space() -> pymunk.Space:
    """Return an empty Space with the collision settings of an arena."""
    space = create_space()
    space.collision_slop = COLLISION_SLOP
    space.collision_bias = 0  # An overlap deeper than the slop is corrected in one step.
    return space


def create_rigid_bodies(world: Arena, floor: pymunk.Body | None = None) -> list[RigidBody]:
    """Return the robots, objects, movers and doors of `world`, then the kinematic motor anchor of each robot."""
    robots = [team.robot for team in world.all_teams for _ in range(team.robot.count)]
    motors = [pymunk.Body(body_type=pymunk.Body.KINEMATIC) for _ in robots]
    floor = floor or pymunk.Body(body_type=pymunk.Body.STATIC)
    rigid_bodies = []
    for robot, anchor in zip(robots, motors, strict=True):
        body = pymunk.Body(robot.mass, compute_moment(robot.body, robot.mass))
        # Pymunk multiplies the elasticities of two shapes. A robot has separate shapes for walls and for objects, so
        # that balls rebound from it while it does not rebound from walls.
        shapes = _create_shapes(
            body,
            robot.body,
            robot.friction,
            0,
            pymunk.ShapeFilter(0, _ROBOT_CATEGORY, _WALL_CATEGORY | _MOVER_CATEGORY | _ROBOT_CATEGORY),
        )
        if world.objects:
            shapes += _create_shapes(
                body, robot.body, robot.friction, 1, pymunk.ShapeFilter(0, _ROBOT_CATEGORY, _OBJECT_CATEGORY)
            )
        force = robot.motor_force * NEWTON
        joints = _create_joints(anchor, body, force, force * robot.axle / 2)
        if robot.side_grip:  # a pin from beside the anchor constrains only the sideways velocity
            joints.append(pymunk.PinJoint(anchor, body, (0, 1), (0, 0)))
            joints[-1].max_bias = joints[-1].max_force = 0
        rigid_bodies.append(RigidBody(body, shapes, joints))
    for entity in expand_by_count(world.objects):
        body = pymunk.Body(entity.mass, compute_moment(entity, entity.mass))
        shapes = _create_shapes(
            body, entity, entity.friction, entity.bounce, pymunk.ShapeFilter(categories=_OBJECT_CATEGORY)
        )
        force = entity.floor_friction * entity.mass * GRAVITY
        rigid_bodies.append(
            RigidBody(body, shapes, _create_joints(floor, body, force, force * compute_friction_arm(entity)))
        )
    for mover in (*world.movers, *(piece for piece, _ in list_door_solids(world))):
        body = pymunk.Body(body_type=pymunk.Body.KINEMATIC)
        rigid_bodies.append(
            RigidBody(
                body,
                _create_shapes(
                    body, mover, 1, 1, pymunk.ShapeFilter(0, _MOVER_CATEGORY, _ROBOT_CATEGORY | _OBJECT_CATEGORY)
                ),
            )
        )
    return [*rigid_bodies, *map(RigidBody, motors)]


def create_populated_space(world: Arena, sample: ArenaSample) -> pymunk.Space:
    """Return a standard Pymunk Space with all walls and bodies at their poses in the first episode of `sample`."""
    space = create_arena_space()
    walls = sample.layouts[0]
    space.add(
        *(
            _apply_wall_material(pymunk.Circle(space.static_body, radius, (x, y)))
            for x, y, radius in walls.circles.tolist()
        )
    )
    for a, b, previous_vertex, next_vertex in walls.segments:
        segment = pymunk.Segment(space.static_body, a, b, 0)
        space.add(_apply_wall_material(segment))
        segment.set_neighbors(previous_vertex, next_vertex)
    rigid_bodies = create_rigid_bodies(world, space.static_body)
    door_poses = (pose for _, pose in list_door_solids(world))
    poses = itertools.chain(sample.robot[0], sample.objects[0], sample.movers[0], door_poses)
    for rigid_body, (x, y, angle) in zip(rigid_bodies, poses, strict=False):
        rigid_body.body.position = (x, y)
        rigid_body.body.angle = math.radians(angle)
    for robot in rigid_bodies[: sum(world.team_sizes)]:
        limits = {type(joint): joint.max_force for joint in robot.joints[:2]}
        robot.body.velocity_func = functools.partial(_apply_motor_velocity, limits)
    space.add(*(rigid_body.body for rigid_body in rigid_bodies))
    for rigid_body in rigid_bodies:
        space.add(*rigid_body.shapes, *rigid_body.joints)
    return space


def _apply_motor_velocity(force_limits: dict[type, float], robot: pymunk.Body, *unused: object) -> None:
    """Drive `robot` as `contact_solver.py` does. Pymunk invokes this callback after collision detection.

    The callback runs before the solve.
    """
    contact_categories: list[int] = []
    robot.each_arbiter(lambda contact: contact_categories.append(contact.shapes[1].filter.categories))
    for joint in robot.constraints:
        if joint.a.body_type == pymunk.Body.KINEMATIC and type(joint) in force_limits:
            joint.max_force = force_limits[type(joint)] if _OBJECT_CATEGORY in contact_categories else 0
            if _OBJECT_CATEGORY not in contact_categories:
                robot.velocity = joint.a.velocity
                robot.angular_velocity = joint.a.angular_velocity


def _create_shapes(
    body: pymunk.Body, solid: Solid, friction: float, elasticity: float, shape_filter: pymunk.ShapeFilter
) -> list[pymunk.Shape]:
    """Return the Pymunk shapes of `solid`, attached to `body`: one circle, or one polygon per convex piece."""
    shapes: list[pymunk.Shape] = (
        [pymunk.Circle(body, solid.radius)]
        if isinstance(solid, Disc)
        else [pymunk.Poly(body, piece.tolist()) for piece in decompose_into_convex_polygons(solid)]
    )
    for shape in shapes:
        shape.friction = friction
        shape.elasticity = elasticity
        shape.filter = shape_filter
    return shapes


def _create_joints(
    anchor: pymunk.Body, body: pymunk.Body, max_force: float, max_torque: float
) -> list[pymunk.Constraint]:
    """Return a pivot and a gear joint that match the velocity of `body` to `anchor`, within the given limits."""
    joints = [pymunk.PivotJoint(anchor, body, (0, 0), (0, 0)), pymunk.GearJoint(anchor, body, 0, 1)]
    for joint, limit in zip(joints, (max_force, max_torque), strict=True):
        joint.max_bias = 0
        joint.error_bias = 0
        joint.max_force = limit
    return joints

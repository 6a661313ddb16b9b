"""Initialization of the bodies of an episode, and output of their poses."""

import math

from evobot.sim.collision.distance import update_wall_distance
from evobot.sim.core.crowd_data import MOTION_ROWS, VX, VY, X, Y
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.physics_data import UNMEASURED
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.memory import clear_record
from evobot.sim.jit.native_struct import Row
from evobot.sim.physics.bodies import get_body, set_body_angle
from evobot.sim.physics.broad_phase import set_bounding_circle, update_mover
from evobot.sim.physics.materials import sample_speed_fraction
from evobot.sim.physics.robot_grid import sort_robots
from evobot.sim.physics.steady_pushing import discard_push
from evobot.sim.program import NoData


def initialize_bodies(scene: ArenaScene, state: ArenaState, data: NoData, lane: int) -> None:
    """Initialize the robot of `lane`, with a separate noise seed.

    The lane of the first robot also initializes the objects, movers and doors.
    """
    episode = state.episodes[lane]
    slot = state.slots[lane]
    index = state.bodies[lane].index
    episode.layout = scene.starts[episode.start].layout
    episode.seed = scene.starts[episode.start].seed ^ index << 40
    clear_record(state.robots[lane])
    clear_record(state.physics.lanes[lane])
    state.robots[lane].goal_x = state.robots[lane].goal_y = math.inf
    for entity in range(state.absent.shape[1]):
        state.absent[slot, entity] = state.touched[lane, entity] = 0
    for solid_index in range(scene.shapes.first_object, len(scene.shapes.solids) if index == 0 else 0):
        initialize_body(
            scene, state, lane, get_body(state, lane, solid_index), solid_index, solid_index + scene.shapes.index_shift
        )
    reset_robot(scene, state, data, lane)


@inlined
def reset_robot(scene: ArenaScene, state: ArenaState, data: NoData, lane: int) -> None:
    """Reset the robot of `lane` to its start pose, at rest."""
    robot = state.robots[lane]
    body = state.bodies[lane]
    initialize_body(scene, state, lane, body, body.solid_index, body.index)
    update_wall_distance(scene.grid, scene.shapes, state.physics.distances, state.episodes[lane].layout, body)
    robot.touching_wall = body.wall_distance < 0
    robot.touching_body = robot.touching_pedestrian = 0
    robot.stuck = 0
    discard_push(state, lane)
    robot.best_goal_distance = math.inf


def initialize_robot_grid(scene: ArenaScene, state: ArenaState, data: NoData, lane: int) -> None:
    """Build the robot grid of the episode, if `lane` holds its first robot."""
    if state.bodies[lane].index == 0:
        sort_robots(scene, state, state.slots[lane])


def rebuild_robot_grid(scene: ArenaScene, state: ArenaState, data: NoData, lane: int) -> None:
    """Rebuild the robot grid after the robot of `lane` has restarted."""
    sort_robots(scene, state, state.slots[lane])


@inlined
def initialize_body(
    scene: ArenaScene, state: ArenaState, lane: int, body: Row, solid_index: int, body_index: int
) -> None:
    """Set `body` to the start pose of `body_index`, and reset its physics state."""
    pose = scene.poses[state.episodes[lane].start, body_index]
    if solid_index < scene.shapes.first_mover:
        clear_record(body)
    body.solid_index = solid_index
    body.index = body_index
    body.x = pose.x
    body.y = pose.y
    body.last_x = pose.x
    body.last_y = pose.y
    body.wall_contacts = 0
    body.cached_other = -1
    body.waypoint_index = scene.shapes.solids[solid_index].first_waypoint
    body.last_angle = pose.angle
    body.along = pose.along
    body.along_seconds = 0.0
    body.awake = 0
    # Movers do not collide with walls.
    body.wall_distance = UNMEASURED if solid_index < scene.shapes.first_mover else math.inf
    body.speed_fraction = sample_speed_fraction(scene, state, lane, body)
    set_body_angle(body, pose.angle)
    if len(scene.shapes.solids) > 1:
        set_bounding_circle(scene, state, lane, body)


def write_poses(scene: ArenaScene, state: ArenaState, data: NoData, slot: int) -> None:
    """Write the x, y and degrees of each body except the doors, and each pedestrian, to `state.poses[slot]`."""
    lanes = state.members[slot]
    first_pedestrian = state.poses.shape[1] - state.crowd.count
    motion = state.crowd.motion
    row = slot * MOTION_ROWS
    for index in range(state.crowd.count):
        pose = state.poses[slot, first_pedestrian + index]
        pose[0] = motion[row + X, index]
        pose[1] = motion[row + Y, index]
        pose[2] = math.degrees(math.atan2(motion[row + VY, index], motion[row + VX, index]))
    for body_index in range(first_pedestrian):
        solid_index = body_index - scene.shapes.index_shift
        if solid_index >= scene.shapes.first_mover:
            update_mover(scene, state, lanes[0], solid_index)
        body = state.bodies[lanes[body_index] if body_index < len(lanes) else state.rows[lanes[0], solid_index]]
        pose = state.poses[slot, body_index]
        pose[0] = body.x
        pose[1] = body.y
        pose[2] = math.degrees(body.angle)

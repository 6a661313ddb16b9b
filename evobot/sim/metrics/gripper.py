"""The gripper, which picks up an object, carries it on the robot and releases it."""

import math
from dataclasses import dataclass

import numpy as np

from evobot.sim.collision.distance import update_wall_distance
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import CARRIED, find_entity_indices, get_entity_entries
from evobot.sim.jit.decorators import compiled
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.physics.bodies import get_body, set_body_angle
from evobot.sim.physics.body_activation import deactivate_body, try_activate_body
from evobot.sim.physics.broad_phase import set_bounding_circle
from evobot.sim.physics.raycast import has_line_of_sight
from evobot.sim.program import Component
from evobot.world.arena import Arena

_RELEASE_GAP = 0.5  # centimetres between the robot and a released object


@dataclass(frozen=True)
class GripperData(NativeStruct):
    """The gripper's geometry in cm, and its per-lane state."""

    command_index: int
    reach: float
    front: float
    wait_steps: float
    objects: np.ndarray  # entity indices of the objects that it can lift
    angles: np.ndarray  # (lanes,): the carried object's angle relative to the robot


def list_liftable_objects(world: Arena) -> np.ndarray:
    """Return the entity indices of the objects that the robot's gripper can lift."""
    settings = world.gripper
    entities = get_entity_entries(world)
    assert settings
    objects = find_entity_indices(world, settings.of, "object")
    return np.array([entity for entity in objects if entities[entity].entity.mass <= settings.max_mass], np.int64)


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the gripper component."""
    settings = world.gripper
    assert settings
    wait_steps = round(world.episode.wait / world.step_seconds)
    gripper = GripperData(
        world.outputs.index("grip"),
        settings.reach,
        world.robot.front,
        wait_steps,
        list_liftable_objects(world),
        allocate_aligned(lane_count),
    )
    return Component(gripper, step=_update_gripper, restart=_update_cargo_pose, measures=("carrying",))


def _update_gripper(scene: ArenaScene, state: ArenaState, gripper: GripperData) -> None:
    for lane in range(len(state.episodes)):
        episode = state.episodes[lane]
        robot = state.robots[lane]
        if episode.running and episode.step >= gripper.wait_steps:
            is_closed = state.commands[lane, gripper.command_index] > 0
            if is_closed and not robot.cargo:
                _pick_up_object(scene, state, gripper, lane)
            elif robot.cargo and not is_closed:
                _release_object(scene, state, gripper, lane)
            _update_cargo_pose(scene, state, gripper, lane)
            state.measures[lane].carrying = robot.cargo > 0


@compiled
def _update_cargo_pose(scene: ArenaScene, state: ArenaState, gripper: GripperData, lane: int) -> None:
    if state.robots[lane].cargo:
        robot = state.bodies[lane]
        cargo = get_body(state, lane, state.robots[lane].cargo)
        cargo.x = robot.x + 0.5 * gripper.front * robot.cos
        cargo.y = robot.y + 0.5 * gripper.front * robot.sin
        set_body_angle(cargo, robot.angle + gripper.angles[lane])


@compiled
def _pick_up_object(scene: ArenaScene, state: ArenaState, gripper: GripperData, lane: int) -> None:
    """Pick up the nearest unoccluded object that is within reach and within 45 degrees of the heading, if any."""
    robot = state.bodies[lane]
    shapes = scene.shapes
    nearest_entity = 0
    min_gap = math.inf
    for index in range(len(gripper.objects)):
        entity = gripper.objects[index]
        body = get_body(state, lane, entity)
        dx, dy = body.x - robot.x, body.y - robot.y
        forward = dx * robot.cos + dy * robot.sin
        left = dy * robot.cos - dx * robot.sin
        gap = length(forward - gripper.front, left) - shapes.solids[entity].radius
        if (
            abs(left) <= forward
            and gap <= gripper.reach
            and gap < min_gap
            and not state.absent[state.slots[lane], entity]
        ):
            nearest_entity = entity
            min_gap = gap
    if nearest_entity:
        cargo = get_body(state, lane, nearest_entity)
        vx = cargo.vx
        vy = cargo.vy
        spin = cargo.spin
        deactivate_body(state, lane, cargo)  # so that the object does not occlude the ray to its own centre
        if has_line_of_sight(scene, state, lane, robot.x, robot.y, cargo.x - robot.x, cargo.y - robot.y):
            state.robots[lane].cargo = nearest_entity
            gripper.angles[lane] = cargo.angle - robot.angle
            state.absent[state.slots[lane], nearest_entity] |= CARRIED
        else:
            cargo.vx = vx
            cargo.vy = vy
            cargo.spin = spin
            set_bounding_circle(scene, state, lane, cargo)


@compiled
def _release_object(scene: ArenaScene, state: ArenaState, gripper: GripperData, lane: int) -> None:
    """Release the carried object in front of the robot in `lane`, unless that position is obstructed."""
    robot = state.bodies[lane]
    entity = state.robots[lane].cargo
    cargo = get_body(state, lane, entity)
    forward = gripper.front + scene.shapes.solids[entity].radius + _RELEASE_GAP
    cargo.x = robot.x + forward * robot.cos
    cargo.y = robot.y + forward * robot.sin
    set_body_angle(cargo, robot.angle + gripper.angles[lane])
    update_wall_distance(scene.grid, scene.shapes, state.physics.distances, state.episodes[lane].layout, cargo)
    if cargo.wall_distance > 0 and has_line_of_sight(
        scene, state, lane, robot.x, robot.y, forward * robot.cos, forward * robot.sin
    ):
        is_hidden = state.absent[state.slots[lane], entity] != CARRIED
        if is_hidden or try_activate_body(scene, state, lane, cargo):
            state.robots[lane].cargo = 0
            state.absent[state.slots[lane], entity] -= CARRIED

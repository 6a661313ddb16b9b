"""Queries for the presence and position of entities, and for the entity nearest to a robot."""

import math

import numpy as np

from evobot.sim.collision.distance import find_closest_point
from evobot.sim.core.crowd_data import ENTITY, MOTION_ROWS, X, Y
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.physics.bodies import get_body
from evobot.sim.physics.broad_phase import update_mover
from evobot.sim.physics.robot_grid import find_nearest_robots


@inlined
def is_entity_present(scene: ArenaScene, state: ArenaState, lane: int, entity: int) -> bool:
    """Return whether `entity` is not hidden by its `when`, not carried and not eaten in the episode of `lane`."""
    first_food = scene.entities.first_food
    end_food = scene.entities.first_light
    return not (
        state.absent[state.slots[lane], entity]
        or (first_food <= entity < end_food and state.eaten[state.slots[lane], entity - first_food])
    )


@compiled
def find_nearest_entity(scene: ArenaScene, state: ArenaState, lane: int, entities: np.ndarray) -> tuple[float, float]:
    """Return the (dx, dy) offset in cm from the robot to the nearest present entity in `entities`, or (inf, inf)."""
    best_x = best_y = math.inf
    for index in range(len(entities)):
        if is_entity_present(scene, state, lane, entities[index]):
            dx, dy = compute_entity_offset(scene, state, lane, entities[index])
            if dx * dx + dy * dy < best_x * best_x + best_y * best_y:
                best_x, best_y = dx, dy
    return best_x, best_y


@inlined
def compute_entity_offset(scene: ArenaScene, state: ArenaState, lane: int, entity: int) -> tuple[float, float]:
    """Return the (dx, dy) offset in cm from the robot to `entity`: for a team, to its nearest other robot."""
    entities = scene.entities
    start_index = state.episodes[lane].start
    x, y = state.bodies[lane].x, state.bodies[lane].y
    if entity < scene.shapes.first_object:
        if not find_nearest_robots(scene, state, lane, 1 << entity, math.inf, 1):
            return math.inf, math.inf
        return state.all_bodies[state.multi_robot.nearest[0]].x - x, state.all_bodies[
            state.multi_robot.nearest[0]
        ].y - y
    if entity < scene.shapes.first_door:
        if entity >= scene.shapes.first_mover:
            update_mover(scene, state, lane, entity)
        return get_body(state, lane, entity).x - x, get_body(state, lane, entity).y - y
    if entities.first_food <= entity < entities.first_light:
        food = scene.food[start_index, entity - entities.first_food]
        return food.x - x, food.y - y
    if entities.first_light <= entity < entities.goal:
        light = scene.lights[start_index, entity - entities.first_light]
        return light.x - x, light.y - y
    if entities.goal <= entity < entities.first_marking:
        return state.robots[lane].goal_x - x, state.robots[lane].goal_y - y
    best_x = best_y = math.inf
    for index in range(state.crowd.count if entities.first_pedestrian <= entity < entities.first_wall else 0):
        dx = state.crowd.motion[state.slots[lane] * MOTION_ROWS + X, index] - x
        dy = state.crowd.motion[state.slots[lane] * MOTION_ROWS + Y, index] - y
        if state.crowd.constants[ENTITY, index] == entity and dx * dx + dy * dy < best_x * best_x + best_y * best_y:
            best_x, best_y = dx, dy
    for index in range(entities.table[entity].first_anchor, entities.table[entity].end_anchor):
        anchor = entities.segments[index]
        dx, dy, _ = find_closest_point(anchor.ax - x, anchor.ay - y, anchor.bx - x, anchor.by - y)
        if dx * dx + dy * dy < best_x * best_x + best_y * best_y:
            best_x, best_y = dx, dy
    return best_x, best_y

"""Per-lane operands of formulas: measures, readings, commands, random samples and named-entity queries."""

import math

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.markings import is_on_marking
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import clip, length, sample_uniform
from evobot.sim.jit.memory import get_field_at
from evobot.sim.metrics.crossings import compute_path_overlap
from evobot.sim.metrics.distances import compute_nearest_distance, is_carrying_any
from evobot.sim.metrics.sweeps import has_passed_within
from evobot.sim.queries.nearest import find_nearest_entity
from evobot.sim.rules.bytecode import Opcode

_SAMPLE_CHANNEL = 8189  # a channel that no noise uses


@inlined
def load_operand(scene: ArenaScene, state: ArenaState, lane: int, opcode: int, index: int) -> float:
    """Return the value that `opcode` loads for `lane`. `index` selects the measure, reading, command or sample.

    Readings and commands are those that produced the last move, and 0 before any move. A random sample is the same for
    all the robots of an episode.
    """
    episode = state.episodes[lane]
    if opcode == Opcode.MEASURE:
        return get_field_at(state.measures[lane], index)
    if opcode == Opcode.READING:
        return state.readings[lane, index] if episode.step else 0.0
    if opcode == Opcode.COMMAND:
        command = state.commands[lane, index]
        return clip(command, -1.0, 1.0) if episode.step and command == command else 0.0
    if opcode == Opcode.SHARED:
        return state.shared[state.slots[lane], index]
    if opcode == Opcode.HEADING:
        return 180 - (180 - math.degrees(state.bodies[lane].angle)) % 360
    return (
        sample_uniform(scene.starts[episode.start].seed, index, _SAMPLE_CHANNEL)
        if opcode == Opcode.SAMPLE
        else state.options.steps
    )


@compiled
def evaluate_query(
    scene: ArenaScene, state: ArenaState, lane: int, opcode: int, entities: np.ndarray, regions: np.ndarray
) -> float:
    """Return the result of query `opcode` on `entities`. COUNT counts the entities on one of `regions`."""
    if opcode == Opcode.DISTANCE:
        return compute_nearest_distance(scene, state, lane, entities)
    if opcode >= Opcode.ENTITY_X:
        x, y = _locate_entity(scene, state, lane, entities)
        if opcode != Opcode.SEPARATION:
            return 0.0 if x == math.inf else x if opcode == Opcode.ENTITY_X else y
        other_x, other_y = _locate_entity(scene, state, lane, regions)
        return length(x - other_x, y - other_y) if x + other_x < math.inf else scene.entities.absent_distance
    if opcode == Opcode.IN:
        return 1.0 * _is_in_region(scene, state, lane, entities, state.rows[lane, 0])
    count = 0.0
    for entity in entities:
        if opcode == Opcode.EATEN:
            count += state.eaten[state.slots[lane], entity - scene.entities.first_food] == 1 + state.bodies[lane].index
        elif opcode == Opcode.TOUCHED:
            count = 1.0 if state.touched[lane, entity] else count
        elif opcode == Opcode.CARRYING:
            count += state.robots[lane].cargo == entity
        elif not state.absent[state.slots[lane], entity]:
            count += _is_in_region(scene, state, lane, regions, state.rows[lane, entity])
    return count


@compiled
def _locate_entity(scene: ArenaScene, state: ArenaState, lane: int, entities: np.ndarray) -> tuple[float, float]:
    """Return the position of the nearest of `entities`, or inf. Its own team and its cargo are where the robot is."""
    body = state.bodies[lane]
    if is_carrying_any(state, lane, entities) or (len(entities) and entities[0] == body.solid_index):
        return body.x, body.y
    dx, dy = find_nearest_entity(scene, state, lane, entities)
    return body.x + dx, body.y + dy


@compiled
def _is_in_region(scene: ArenaScene, state: ArenaState, lane: int, regions: np.ndarray, row: int) -> bool:
    """Return whether the centre of the body in `row` is on one of `regions`, or crossed one in the last step.

    `regions` are the entity indices of markings, of any shade, or of the goal.
    """
    robot = state.robots[lane]
    body = state.all_bodies[row]
    for entity in regions:
        if state.absent[state.slots[lane], entity]:
            continue
        index = entity - scene.entities.first_marking
        if index >= 0:
            if compute_path_overlap(scene.markings, index, state, row) > 0 and (
                is_on_marking(scene.markings, index, body.x, body.y)
                or not is_on_marking(scene.markings, index, body.last_x, body.last_y)
            ):
                return True
        elif length(body.x - robot.goal_x, body.y - robot.goal_y) <= scene.goal_radius or (
            length(body.last_x - robot.goal_x, body.last_y - robot.goal_y) > scene.goal_radius
            and has_passed_within(state, row, robot.goal_x, robot.goal_y, scene.goal_radius)
        ):
            return True
    return False

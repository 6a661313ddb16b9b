"""The two phases that rules add to a step: updating variables and terminations, and showing and hiding entities."""

import functools
from dataclasses import dataclass

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import HIDDEN, get_entity_entries
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.lanes import GROUP_SIZE, get_lane_group
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import is_any_true, maximum, where
from evobot.sim.physics.bodies import get_body
from evobot.sim.physics.body_activation import deactivate_body, try_activate_body
from evobot.sim.physics.initialization import initialize_body
from evobot.sim.program import Component, PhaseComponents
from evobot.sim.rules import sharing
from evobot.sim.rules.bytecode import compile_bytecode, is_sharing_in_steps
from evobot.sim.rules.machine import build_interpreter_data, execute_in_lane, execute_in_running_lanes
from evobot.sim.state import get_register, get_register_group
from evobot.world.arena import Arena


@dataclass(frozen=True)
class RuleResults(NativeStruct):
    """The registers that hold the results of the rules. The fields are as in `Bytecode`."""

    non_finite_register: int
    end_register: int
    restart_register: int
    conditions: np.ndarray  # (n, 2)


@dataclass(frozen=True)
class ConditionalEntities(NativeStruct):
    """The entities that have a `when` condition."""

    entities: np.ndarray  # entity indices
    respawns: np.ndarray  # for every entity: 1 if it returns to its start when hidden


def build_rule_components(world: Arena) -> PhaseComponents:
    """Return one team's components of the phases `rules`, `publication` and `activation`."""
    rules = world.rules
    if not (rules.measures or rules.formulas):
        return PhaseComponents()
    bytecode = compile_bytecode(world)
    build_data = functools.partial(build_interpreter_data, bytecode)
    conditions = np.array(bytecode.conditions, np.int64).reshape(-1, 2)
    results = RuleResults(bytecode.non_finite_register, bytecode.end_register, bytecode.restart_register, conditions)
    update = [
        Component(build_data(bytecode.begin_program), begin=execute_in_lane),
        Component(
            build_data(bytecode.update_program),
            step=execute_in_running_lanes,
            required_measures=bytecode.required_measures,
        ),
        Component(results, step=_apply_terminations, measures=("invalid",)),
        Component(build_data(bytecode.measure_program), measure=execute_in_lane, measures=tuple(rules.measures)),
    ]
    activation = []
    if rules.references:
        activation.append(Component(build_data(bytecode.reference_program), measure=execute_in_lane))
    if rules.presence_conditions or rules.sensors:
        activation.append(
            Component(build_data(bytecode.visibility_program), step=execute_in_running_lanes, begin=execute_in_lane)
        )
    if len(conditions):
        activation.append(Component(results, step=_record_running_hide_requests, begin=_record_initial_hide_requests))
    publication = sharing.build_components(bytecode, is_sharing_in_steps(world))
    return PhaseComponents(rules=update, publication=publication, activation=activation)


def build_visibility_components(world: Arena) -> list[Component]:
    """Return the components that show and hide entities, after every team's robots have evaluated the conditions."""
    entities = np.array([entity for entity, _ in compile_bytecode(world).conditions], np.int64)
    if not len(entities):
        return []
    respawns = np.array([getattr(entry.entity, "respawn", False) for entry in get_entity_entries(world)], np.int64)
    data = ConditionalEntities(entities, respawns)
    return [Component(data, step=_update_visibility, begin=_initialize_visibility)]


def _apply_terminations(scene: ArenaScene, state: ArenaState, data: RuleResults) -> None:
    for first_lane in range(0, len(state.episodes), GROUP_SIZE):
        episodes = get_lane_group(state.episodes, first_lane)
        non_finite = get_register_group(state, data.non_finite_register, first_lane).value
        is_invalid = where(non_finite == 0, 0.0, episodes.running)
        terminates = maximum(
            get_register_group(state, data.end_register, first_lane).value * episodes.running, is_invalid
        )
        episodes.ended = maximum(episodes.ended, terminates)
        continues = where(episodes.step < state.options.steps, episodes.running * (1 - episodes.ended), 0.0)
        episodes.restarting = get_register_group(state, data.restart_register, first_lane).value * continues
        if is_any_true(is_invalid > 0):
            for lane in range(first_lane, first_lane + GROUP_SIZE):
                if state.episodes[lane].running and get_register(state, data.non_finite_register, lane).value != 0:
                    state.measures[lane].invalid = 1


def _record_initial_hide_requests(scene: ArenaScene, state: ArenaState, data: RuleResults, lane: int) -> None:
    _record_hide_requests(state, data, lane)


def _record_running_hide_requests(scene: ArenaScene, state: ArenaState, data: RuleResults) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].running:
            _record_hide_requests(state, data, lane)


@inlined
def _record_hide_requests(state: ArenaState, data: RuleResults, lane: int) -> None:
    for index in range(len(data.conditions)):
        state.condition_failed[state.slots[lane], data.conditions[index, 0]] |= (
            get_register(state, data.conditions[index, 1], lane).value == 0
        )


def _initialize_visibility(scene: ArenaScene, state: ArenaState, conditional: ConditionalEntities, lane: int) -> None:
    if state.bodies[lane].index == 0:
        _update_episode_visibility(scene, state, conditional, lane)


def _update_visibility(scene: ArenaScene, state: ArenaState, conditional: ConditionalEntities) -> None:
    for slot in range(len(state.members)):
        if state.episodes[state.members[slot, 0]].running:
            _update_episode_visibility(scene, state, conditional, int(state.members[slot, 0]))


@compiled
def _update_episode_visibility(
    scene: ArenaScene, state: ArenaState, conditional: ConditionalEntities, lane: int
) -> None:
    """Show or hide each conditional entity in the episode of `lane`.

    A solid entity reappears only when its position is unobstructed, so that it never overlaps a robot.
    """
    slot = state.slots[lane]
    for entity in conditional.entities:
        absence_flags = state.absent[slot, entity]
        is_body = entity < scene.entities.first_food
        if state.condition_failed[slot, entity]:
            if is_body and not absence_flags:
                body = get_body(state, lane, entity)
                if conditional.respawns[entity]:
                    initialize_body(scene, state, lane, body, body.solid_index, body.index)
                deactivate_body(state, lane, body)
            state.absent[slot, entity] = absence_flags | HIDDEN
            state.condition_failed[slot, entity] = 0
        elif absence_flags & HIDDEN:
            is_solid = is_body and absence_flags == HIDDEN  # false for a carried object
            if not is_solid or try_activate_body(scene, state, lane, get_body(state, lane, entity)):
                state.absent[slot, entity] = absence_flags - HIDDEN

"""The phases of a control step. Training, Gymnasium, the viewer and human play all use these functions."""

import numpy as np

from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.lanes import GROUP_SIZE, get_lane_group
from evobot.sim.jit.memory import call_checked, clear_record
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import is_any_true, maximum, where
from evobot.sim.program import Program
from evobot.sim.state import State


@inlined
def run_control_step(program: Program, state: State) -> bool:
    """Advance every running lane by one step with the built-in controller. Return whether any episode ended."""
    read_sensors(program, state)
    run_controller(program)
    return advance_episodes(program, state)


@inlined
def read_sensors(program: Program, state: State) -> None:
    """Update `state.readings` in the lanes whose `changed` flag is set, and clear the flags."""
    _run_calls(program, program.sense)
    for first_lane in range(0, len(state.episodes), GROUP_SIZE):
        get_lane_group(state.episodes, first_lane).changed *= 0


@inlined
def run_controller(program: Program) -> None:
    """Compute `state.commands` from `state.readings` with the built-in controller."""
    _run_calls(program, program.act)


@inlined
def advance_episodes(program: Program, state: State) -> bool:
    """Apply `state.commands` and run the remaining phases of the step. Return whether any episode ended."""
    _run_calls(program, program.opponents)  # the other teams' controllers
    _run_calls(program, program.actuate)  # the drive converts the commands to a speed and a turn rate
    _run_calls(program, program.physics)  # the bodies move, and their contacts and paths are recorded
    _run_calls(program, program.task)  # the metrics read those, update their measures, and may end the episode
    _increment_step(state)
    if len(program.rules):
        _apply_rules(program, state)
    _run_calls(program, program.termination)  # synchronizes termination across the robots of an episode
    return _stop_ended_episodes(state)


@compiled
def _apply_rules(program: Program, state: State) -> None:
    for index in range(len(program.rule_inputs)):  # update the measures that formulas read
        for lane in range(program.rule_inputs[index].first_lane, program.rule_inputs[index].end_lane):
            if state.episodes[lane].running:
                _call_in_lane(program, program.rule_inputs[index], lane)
    _run_calls(program, program.publication)  # the values that formulas read from other teams
    _run_calls(program, program.rules)  # the variables and the sums, then `end_when` and `restart_when`
    for lane in range(len(state.episodes)):
        if state.episodes[lane].restarting:
            for index in range(len(program.restart)):
                _call_in_lane(program, program.restart[index], lane)
            state.episodes[lane].restarting = 0
    _run_calls(program, program.publication)
    _run_calls(program, program.activation)  # evaluates each entity's `when`, and the formula sensors


@inlined
def get_slot_episode(state: State, slot: int) -> Row:
    """Return the `EPISODE` record of `slot`, whose step counter and flags are equal in all of its lanes."""
    return state.episodes[state.members[slot, 0]]


@inlined
def begin_episode(program: Program, state: State, slot: int, start_index: int) -> None:
    """Begin an episode in `slot` from the scene's start `start_index`. No state of the previous episode remains."""
    for lane in state.members[slot]:
        episode = state.episodes[lane]
        clear_record(episode)
        clear_record(state.measures[lane])
        episode.start = start_index
        episode.running = True
        episode.changed = True
    _run_calls_in_slot(program, program.begin, state, slot)


@inlined
def update_measures(program: Program, state: State, slot: int) -> None:
    """Update all of `state.measures` for the lanes of `slot`."""
    _run_calls_in_slot(program, program.measure, state, slot)


@inlined
def update_poses(program: Program, slot: int) -> None:
    """Update `state.poses[slot]`."""
    _call_in_lane(program, program.pose[0], slot)


@inlined
def _increment_step(state: State) -> None:
    for first_lane in range(0, len(state.episodes), GROUP_SIZE):
        group = get_lane_group(state.episodes, first_lane)
        group.changed = group.running
        group.step = group.step + group.running
        if state.members.shape[1] == 1:
            group.ended = maximum(group.ended, group.finished)


@inlined
def _stop_ended_episodes(state: State) -> bool:
    """Clear `running` in the lanes that terminated or reached the step limit. Return whether any lane stopped."""
    has_any_ended = False
    for first_lane in range(0, len(state.episodes), GROUP_SIZE):
        group = get_lane_group(state.episodes, first_lane)
        group.running = where(group.step < state.options.steps, group.running * (1 - group.ended), 0.0)
        has_any_ended |= is_any_true(group.running < group.changed)
    return has_any_ended


@inlined
def _run_calls(program: Program, calls: np.ndarray) -> None:
    for index in range(len(calls)):
        call_checked(calls[index].function, program.scene, calls[index].state, calls[index].data)


@inlined
def _run_calls_in_slot(program: Program, calls: np.ndarray, state: State, slot: int) -> None:
    """Run each of `calls` for all the lanes of `slot`, before the next call."""
    for index in range(len(calls)):
        for lane in state.members[slot]:
            _call_in_lane(program, calls[index], int(lane))


@inlined
def _call_in_lane(program: Program, call: Row, lane: int) -> None:
    """Run `call` for the batch's lane `lane`, if the state of `call` covers that lane."""
    if call.first_lane <= lane < call.end_lane:
        call_checked(call.function, program.scene, call.state, call.data, lane - call.first_lane)

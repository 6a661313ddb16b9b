"""The phase in which each team publishes the values that formulas read as `TEAM.NAME`.

All teams publish before any of them updates its variables, and again afterwards, so no team sees another's earlier.
"""

from dataclasses import dataclass

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.program import Component
from evobot.sim.rules.bytecode import Bytecode
from evobot.sim.rules.machine import build_interpreter_data, execute_in_lane, execute_in_running_lanes
from evobot.sim.state import get_register


@dataclass(frozen=True)
class PublishedValues(NativeStruct):
    """The values that one team publishes."""

    columns: np.ndarray  # (values, 2): each one's column in `state.shared`, and its register


def build_components(bytecode: Bytecode, is_read_in_steps: bool) -> list[Component]:
    """Return the components that publish a team's values with the measures, and in every step if `is_read_in_steps`."""
    if not bytecode.published:
        return []
    execution = Component(
        build_interpreter_data(bytecode, bytecode.publish_program), begin=execute_in_lane, measure=execute_in_lane
    )
    publication = Component(PublishedValues(np.array(bytecode.published)), begin=_publish_lane, measure=_publish_lane)
    if is_read_in_steps:
        return [execution._replace(step=execute_in_running_lanes), publication._replace(step=_publish_running_lanes)]
    return [execution, publication]


@inlined
def _write_means(state: ArenaState, values: PublishedValues, slot: int) -> None:
    for index in range(len(values.columns)):
        total = 0.0
        for lane in range(slot * state.team_size, (slot + 1) * state.team_size):
            total += get_register(state, values.columns[index, 1], lane).value
        state.shared[slot, values.columns[index, 0]] = total / state.team_size


def _publish_lane(scene: ArenaScene, state: ArenaState, values: PublishedValues, lane: int) -> None:
    _write_means(state, values, state.slots[lane])


def _publish_running_lanes(scene: ArenaScene, state: ArenaState, values: PublishedValues) -> None:
    for slot in range(len(state.members)):
        if state.episodes[slot * state.team_size].running:
            _write_means(state, values, slot)

"""Signals: publishes a robot's signal commands to other robots' sensors, as values and as the robot's colour."""

from dataclasses import dataclass

import numpy as np

from evobot.config.shapes import get_entity_rgb
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import get_team_color
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.maths import clip
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.program import Component
from evobot.world.arena import Arena


@dataclass(frozen=True)
class SignalData(NativeStruct):
    """The mapping from a team's commands to signal columns and colours."""

    first_command: int
    columns: np.ndarray  # each signal's column in `state.multi_robot.signals`
    base_color: np.ndarray  # red, green and blue
    color_offsets: np.ndarray  # (signals, 3): the offset that each signal adds to `base_color` at full strength


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component that publishes signals."""
    signals = world.robot.signals
    base_color = get_team_color(world, world.team_index)
    columns = np.array([world.signals.index(signal.name) for signal in signals])
    color_offsets = np.subtract([get_entity_rgb(signal, base_color) for signal in signals], base_color) / 255
    data = SignalData(len(world.outputs) - len(signals), columns, np.divide(base_color, 255), color_offsets)
    return Component(data, step=_publish_signals, begin=_reset_signals)


def _reset_signals(scene: ArenaScene, state: ArenaState, signals: SignalData, lane: int) -> None:
    _write_signals(state, signals, lane, False)


def _publish_signals(scene: ArenaScene, state: ArenaState, signals: SignalData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].running:
            _write_signals(state, signals, lane, True)


@inlined
def _write_signals(state: ArenaState, signals: SignalData, lane: int, is_enabled: bool) -> None:
    """Write the signal values and colour of the robot in `lane`. All signals are 0 unless `is_enabled`."""
    multi_robot = state.multi_robot
    row = state.rows[lane, 0]
    for index in range(len(signals.columns)):
        command = state.commands[lane, signals.first_command + index]
        multi_robot.signals[row, signals.columns[index]] = min(command, 1.0) if is_enabled and command > 0 else 0.0
    for channel in range(3):
        total = signals.base_color[channel]
        for index in range(len(signals.columns)):
            total += signals.color_offsets[index, channel] * multi_robot.signals[row, signals.columns[index]]
        multi_robot.colors[row, channel] = clip(total, 0.0, 1.0)

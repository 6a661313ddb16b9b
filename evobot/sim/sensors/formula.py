"""The formula sensor, which copies a register that the rule bytecode computes."""

from dataclasses import dataclass

from evobot.config.sensors import FormulaSensor
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.maths import clip
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.program import Component
from evobot.sim.rules.bytecode import compile_bytecode
from evobot.sim.state import get_register
from evobot.world.arena import Arena


@dataclass(frozen=True)
class FormulaSensorData(NativeStruct):
    """The source register of a formula sensor, and the maximum magnitude of its reading."""

    first_input: int
    register_index: int
    limit: float


def build_component(world: Arena, sensor: FormulaSensor, first_input: int, lane_count: int) -> Component:
    """Return the formula sensor component."""
    data = FormulaSensorData(first_input, compile_bytecode(world).sensors[sensor.formula], sensor.list_inputs()[0].high)
    return Component(data, step=_read_formula)


def _read_formula(scene: ArenaScene, state: ArenaState, sensor: FormulaSensorData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].changed:
            value = get_register(state, sensor.register_index, lane).value
            state.readings[lane, sensor.first_input] = clip(value, -sensor.limit, sensor.limit) if value == value else 0

"""The compass: the cosine and the sine of the robot's heading."""

from dataclasses import dataclass

from evobot.config.sensors import Compass
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.program import Component
from evobot.world.arena import Arena


@dataclass(frozen=True)
class CompassData(NativeStruct):
    """The input index of a compass."""

    first_input: int


def build_component(world: Arena, sensor: Compass, first_input: int, lane_count: int) -> Component:
    """Return the compass component."""
    return Component(CompassData(first_input), step=_read_compass)


def _read_compass(scene: ArenaScene, state: ArenaState, sensor: CompassData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].changed:
            body = state.bodies[lane]
            state.readings[lane, sensor.first_input] = body.cos
            state.readings[lane, sensor.first_input + 1] = body.sin

"""The floor sensor: the shade of the marking under each of its sample points on the robot."""

from dataclasses import dataclass

import numpy as np

from evobot.config.sensors import FloorSensor
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import find_entity_indices
from evobot.sim.core.markings import compute_floor_shade
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.program import Component
from evobot.sim.sensors.frames import transform_to_world
from evobot.world.arena import Arena


@dataclass(frozen=True)
class FloorSensorData(NativeStruct):
    """The sample points and marking filter of a floor sensor."""

    first_input: int
    positions: np.ndarray  # (inputs, 2): forward and left
    markings: np.ndarray  # entity indices of the markings that it detects


def build_component(world: Arena, sensor: FloorSensor, first_input: int, lane_count: int) -> Component:
    """Return the floor sensor component."""
    data = FloorSensorData(
        first_input, np.array(sensor.positions, np.float32), find_entity_indices(world, sensor.of, "marking")
    )
    return Component(data, step=_read_floor_shades)


def _read_floor_shades(scene: ArenaScene, state: ArenaState, sensor: FloorSensorData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].changed:
            for index in range(len(sensor.positions)):
                x, y = transform_to_world(state.bodies[lane], sensor.positions[index, 0], sensor.positions[index, 1])
                state.readings[lane, sensor.first_input + index] = compute_floor_shade(
                    scene, state, lane, sensor.markings, x, y
                )

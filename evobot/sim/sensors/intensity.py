"""The light and smell sensors, which sum the intensity received from each source."""

from dataclasses import dataclass

import numpy as np

from evobot.config.sensors import LightOrSmellSensor
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import find_entity_indices
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.native_struct import NativeStruct, Row
from evobot.sim.jit.vector import maximum, minimum
from evobot.sim.physics.raycast import is_sensor_occluded
from evobot.sim.program import Component
from evobot.sim.queries.nearest import is_entity_present
from evobot.sim.queries.sources import compute_intensity, compute_visible_intensity
from evobot.sim.sensors.frames import compute_local_direction, compute_unit_vectors, transform_to_world
from evobot.world.arena import Arena


@dataclass(frozen=True)
class IntensitySensorData(NativeStruct):
    """The settings of a light or smell sensor."""

    first_input: int
    input_count: int
    forward: float  # mount position in the robot's frame
    left: float
    directional: bool
    directions: np.ndarray  # (2, n)
    sources: np.ndarray  # entity indices of the sources that it detects


def _build_sensor_data(sensor: LightOrSmellSensor, first_input: int, sources: np.ndarray) -> IntensitySensorData:
    directions = compute_unit_vectors(sensor.directions)
    return IntensitySensorData(
        first_input, len(sensor.list_inputs()), *sensor.position, sensor.directional, directions, sources
    )


def build_light_sensor(world: Arena, sensor: LightOrSmellSensor, first_input: int, lane_count: int) -> Component:
    """Return the light sensor component."""
    return Component(
        _build_sensor_data(sensor, first_input, find_entity_indices(world, sensor.of, "light")), step=_read_light
    )


def build_smell_sensor(world: Arena, sensor: LightOrSmellSensor, first_input: int, lane_count: int) -> Component:
    """Return the smell sensor component."""
    return Component(
        _build_sensor_data(sensor, first_input, find_entity_indices(world, sensor.of, "food")), step=_read_smell
    )


def _read_light(scene: ArenaScene, state: ArenaState, sensor: IntensitySensorData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].changed:
            x, y = _reset_readings(state, sensor, lane)
            if not is_sensor_occluded(scene, state, lane, x, y):
                for entity in sensor.sources:
                    if not state.absent[state.slots[lane], entity]:
                        light = scene.lights[state.episodes[lane].start, entity - scene.entities.first_light]
                        _add_source_intensity(
                            state, sensor, lane, light, x, y, compute_visible_intensity(scene, state, lane, light, x, y)
                        )


def _read_smell(scene: ArenaScene, state: ArenaState, sensor: IntensitySensorData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].changed:
            x, y = _reset_readings(state, sensor, lane)
            for entity in sensor.sources:
                if is_entity_present(scene, state, lane, entity):
                    food = scene.food[state.episodes[lane].start, entity - scene.entities.first_food]
                    _add_source_intensity(state, sensor, lane, food, x, y, compute_intensity(food, x, y))


@inlined
def _reset_readings(state: ArenaState, sensor: IntensitySensorData, lane: int) -> tuple[float, float]:
    """Set the readings of `lane` to 0, and return the sensor's world position."""
    for index in range(sensor.input_count):
        state.readings[lane, sensor.first_input + index] = 0
    return transform_to_world(state.bodies[lane], sensor.forward, sensor.left)


@inlined
def _add_source_intensity(
    state: ArenaState, sensor: IntensitySensorData, lane: int, source: Row, x: float, y: float, strength: float
) -> None:
    forward, left = compute_local_direction(state.bodies[lane], source.x - x, source.y - y)
    for index in range(sensor.input_count):
        alignment = maximum(forward * sensor.directions[0, index] + left * sensor.directions[1, index], 0.0)
        total = state.readings[lane, sensor.first_input + index] + strength * (alignment if sensor.directional else 1.0)
        state.readings[lane, sensor.first_input + index] = minimum(total, 1.0)

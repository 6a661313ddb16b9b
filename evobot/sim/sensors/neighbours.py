"""The neighbours sensor: range and bearing to other robots, with their headings and signals."""

from dataclasses import dataclass

import numpy as np

from evobot.config.sensors import Neighbours
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import find_entity_indices
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.physics.robot_grid import find_nearest_robots, find_robots
from evobot.sim.program import Component
from evobot.sim.sensors.frames import compute_local_direction
from evobot.world.arena import Arena


@dataclass(frozen=True)
class NeighborSensorData(NativeStruct):
    """The settings of a neighbours sensor."""

    first_input: int
    inputs_per_neighbor: int
    count: int
    range: float
    team_mask: int  # bit mask of the teams that it detects
    heading: bool
    signals: np.ndarray  # column indices in `state.multi_robot.signals`


def build_component(world: Arena, sensor: Neighbours, first_input: int, lane_count: int) -> Component:
    """Return the neighbours sensor component."""
    team_mask = sum(1 << team_index for team_index in find_entity_indices(world, sensor.of, "robot").tolist())
    signals = np.array([world.signals.index(name) for name in sensor.signals], np.int64)
    inputs_per_neighbor = len(sensor.list_inputs()) // sensor.count
    data = NeighborSensorData(
        first_input, inputs_per_neighbor, sensor.count, sensor.range, team_mask, sensor.heading, signals
    )
    return Component(data, step=_read_neighbor_mean if sensor.mean else _read_nearest_neighbors)


def _read_nearest_neighbors(scene: ArenaScene, state: ArenaState, sensor: NeighborSensorData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].changed:
            rows = state.multi_robot.nearest[
                : find_nearest_robots(scene, state, lane, sensor.team_mask, sensor.range, sensor.count)
            ]
            for rank in range(sensor.count):
                _write_mean_readings(
                    state, sensor, lane, sensor.first_input + rank * sensor.inputs_per_neighbor, rows[rank : rank + 1]
                )


def _read_neighbor_mean(scene: ArenaScene, state: ArenaState, sensor: NeighborSensorData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].changed:
            body = state.bodies[lane]
            count = 0
            rows = state.multi_robot.found[: find_robots(scene, state, lane, (body.x, body.y, sensor.range))]
            for row in rows:
                other = state.all_bodies[row]
                rows[count] = row
                is_in_range = (other.x - body.x) ** 2 + (other.y - body.y) ** 2 <= sensor.range**2
                count += is_in_range & (sensor.team_mask >> other.solid_index & 1)
            _write_mean_readings(state, sensor, lane, sensor.first_input, rows[:count])


@inlined
def _write_mean_readings(
    state: ArenaState, sensor: NeighborSensorData, lane: int, first_input: int, rows: np.ndarray
) -> None:
    """Write the mean readings of the robots in `rows`, which may be empty, starting at `first_input`."""
    body = state.bodies[lane]
    readings = state.readings
    weight = 1 / max(len(rows), 1)
    dx = dy = cos = sin = 0.0
    for row in rows:
        other = state.all_bodies[row]
        dx = dx + (other.x - body.x)
        dy = dy + (other.y - body.y)
        cos = cos + other.cos
        sin = sin + other.sin
    readings[lane, first_input], readings[lane, first_input + 1] = compute_local_direction(body, dx, dy)
    readings[lane, first_input + 2] = length(dx, dy) * weight / sensor.range if len(rows) else 1.0
    if sensor.heading:
        readings[lane, first_input + 3] = (body.cos * cos + body.sin * sin) * weight
        readings[lane, first_input + 4] = (body.cos * sin - body.sin * cos) * weight
    for index in range(len(sensor.signals)):
        total = 0.0
        for row in rows:
            total += state.multi_robot.signals[row, sensor.signals[index]]
        readings[lane, first_input + 3 + 2 * sensor.heading + index] = total * weight

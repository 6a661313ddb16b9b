"""Calls the Python sensors of a batch, validates their results, and stores them after the built-in readings."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evobot.config.python_sensor import PythonSensor
from evobot.errors import InputError
from evobot.sim.python_sensors.arena import ArenaSensorState
from evobot.sim.python_sensors.runner import RunnerSensorState
from evobot.sim.python_sensors.state import SensorState, StateSource
from evobot.world import World
from evobot.world.arena import Arena
from evobot.world.runner import Runner


class PythonSensorReader:
    """The Python sensors of one team, with their memory and their last readings in `slot_count` episodes.

    Raises:
        InputError: `world` has no function for one of its Python sensors.
    """

    def __init__(self, world: World, slot_count: int) -> None:
        require_sensor_functions(world)
        self.world = world
        lane_count = slot_count * world.team_sizes[world.team_index]
        input_count = sum(sensor.size for sensor in world.python_sensors)
        self._columns = {entry.name: column for column, entry in enumerate(world.inputs[:-input_count])}
        self._memories = [np.zeros((lane_count, sensor.memory)) for sensor in world.python_sensors]
        # A separate copy, because a built-in sensor stores whole vectors, which may extend past its own columns.
        self._readings = np.zeros((lane_count, input_count), np.float32)

    def update_readings(
        self, scene: Any, team: Any, slot_mask: np.ndarray, is_start: bool, get_poses: Callable[[], np.ndarray]
    ) -> None:
        """Call each function once for the robots of some slots, and write the results to `team.readings`.

        Args:
            scene: The scene of the episode batch.
            team: The team's `State`.
            slot_mask: The (slots,) mask of the episodes that have just begun or advanced.
            is_start: Whether those episodes have just begun, which clears their memory.
            get_poses: As in `StateSource`.

        Raises:
            InputError: A result has the wrong shape, or is not finite.
        """
        lanes = np.flatnonzero(slot_mask.repeat(team.team_size))
        source = StateSource(self.world, scene, team, lanes, self._columns, get_poses)
        first_column = 0
        for sensor, memory in zip(self.world.python_sensors, self._memories, strict=True) if len(lanes) else ():
            if is_start:
                memory[lanes] = 0
            state = _get_state_class(self.world)(source, sensor.name, memory[lanes])
            self._readings[lanes, first_column : first_column + sensor.size] = self._call_sensor(sensor, state)
            if np.shape(state.memory) != (len(lanes), sensor.memory):
                raise InputError(
                    f"sensors[{sensor.name!r}]: state.memory must keep the shape {(len(lanes), sensor.memory)}, not "
                    f"{np.shape(state.memory)}; set its width with evobot.Sensor(function, memory=...)"
                )
            memory[lanes] = state.memory
            first_column += sensor.size
        team.readings[: len(self._readings), len(self._columns) : len(self.world.inputs)] = self._readings

    def _call_sensor(self, sensor: PythonSensor, state: SensorState) -> np.ndarray:
        """Return the validated and clipped (robots, size) readings of `sensor`."""
        try:
            result = self.world.sensor_functions[sensor.name](state)
        except Exception as error:
            error.add_note(f"raised by the Python sensor {sensor.name!r}")
            raise
        readings = convert_readings(sensor.name, result, len(state), sensor.size)
        if not np.isfinite(readings).all():
            row, column = np.argwhere(~np.isfinite(readings))[0]
            raise InputError(
                f"sensors[{sensor.name!r}]: must return finite values, but column {column} is {readings[row, column]} "
                f"at step {state.step[row]}. An absent entity's position is NaN, which np.nan_to_num replaces"
            )
        return readings.clip(sensor.low, sensor.high)


def convert_readings(name: str, result: Any, robot_count: int, size: int | None = None) -> np.ndarray:
    """Return the `result` of the sensor `name` as a (robot_count, size) array. If `size` is None, any is accepted.

    Raises:
        InputError: `result` is not a real array of that shape, nor of shape (robot_count,) for one reading.
    """
    try:
        array = np.asarray(result)
    except ValueError:  # a ragged list
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise InputError(f"sensors[{name!r}]: must return an array of real numbers, not {result!r:.60}")
    readings = array[:, None] if array.ndim == 1 else array
    if readings.ndim != 2 or len(readings) != robot_count or not readings.size or size not in (None, readings.shape[1]):
        raise InputError(
            f"sensors[{name!r}]: must return shape ({robot_count}, {size or 'n'}), with one row for each robot in the "
            f"state, not {array.shape}. np.column_stack combines several readings"
        )
    return readings.astype(float, copy=False)


def require_sensor_functions(world: World) -> None:
    """Raise InputError if a team of `world` has a Python sensor with no function."""
    declared_names = dict.fromkeys(sensor.name for view in world.team_views for sensor in view.python_sensors)
    if names := [name for name in declared_names if name not in world.sensor_functions]:
        argument = ", ".join(f"{name!r}: function" for name in names)
        raise InputError(
            f"the world {world.name!r} needs the function of the Python sensor {' and '.join(map(repr, names))}, "
            f"which files do not store. In Python, pass sensors={{{argument}}}"
        )


def _get_state_class(world: World) -> type[SensorState]:
    match world:
        case Arena():
            return ArenaSensorState
        case Runner():
            return RunnerSensorState

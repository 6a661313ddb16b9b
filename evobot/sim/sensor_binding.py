"""The `sensors` argument: declares Python sensors in a world, and binds their functions to it.

A world's data holds only each sensor's declaration. No file stores the functions, `world.sensor_functions`.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evobot.config.base import JsonObject
from evobot.config.parsing import parse_config
from evobot.config.python_sensor import PythonSensor
from evobot.errors import InputError, suggest_choice
from evobot.resolve.loader import WorldSource, load_world
from evobot.sim.builders import sample_episodes
from evobot.sim.python_sensors.reader import convert_readings
from evobot.sim.simulation import Simulation
from evobot.world import World

type SensorFunction = Callable[[Any], ArrayLike]
_SAMPLE_SLOT_COUNT = 7  # an unlikely sensor size, so that a transposed result is detected


@dataclass(frozen=True)
class Sensor:
    """A sensor function with its settings. A setting of None is the world's declared value, or else the default.

    Attributes:
        function: Maps the state of the running episodes to (robots, size) readings, or (robots,) for one.
        size: The number of readings for each robot. Default: that of the function's result for a sample state.
        low: The minimum, to which lower readings are clipped. Default: -1e6.
        high: The maximum, to which higher readings are clipped. Default: 1e6.
        memory: The number of columns of `state.memory`. Default: 0.
    """

    function: SensorFunction
    size: int | None = None
    _: KW_ONLY
    low: float | None = None
    high: float | None = None
    memory: int | None = None

    def get_settings(self) -> JsonObject:
        """Return the settings that are not None, as keys of a `PythonSensor`."""
        settings = {"size": self.size, "low": self.low, "high": self.high, "memory": self.memory}
        return {key: np.asarray(value).tolist() for key, value in settings.items() if value is not None}


type Sensors = Mapping[str, SensorFunction | Sensor]


def add_sensors(world: WorldSource, sensors: Sensors | None) -> World:
    """Return `world` with the Python sensors `sensors`, whose inputs follow those of its built-in sensors.

    The result holds the functions, so it needs no `sensors` argument wherever it is used.

    Args:
        world: A bundled name, a path, a dict or a world. With teams, the sensors are added to the subject team.
        sensors: A function or a `Sensor` for each name. A name that `world` already declares keeps its inputs' indices.

    Raises:
        InputError: A name, a setting or a function's result is invalid.
    """
    world = load_world(world)
    return bind_sensors(load_world(world, build_sensor_overrides(world, sensors)), sensors)


def build_sensor_overrides(world: World, sensors: Sensors | None) -> dict[str, Any]:
    """Return the overrides that declare `sensors` in `world`, which are empty if it already declares them."""
    declarations = {declaration.name: declaration for declaration in world.python_sensors}
    other_names = {declaration.name for declaration in _list_declarations(world)} - declarations.keys()
    for name, sensor in _normalize_sensors(sensors).items():
        if name in other_names:
            continue
        settings = (declarations[name].to_dict() if name in declarations else {"name": name}) | sensor.get_settings()
        declaration = parse_config(PythonSensor, settings, ("sensors", name))
        if "size" not in settings:
            settings["size"] = _measure_size(world, declaration, sensor.function)
        declarations[name] = parse_config(PythonSensor, settings, ("sensors", name))
    if tuple(declarations.values()) == world.python_sensors:
        return {}
    return {world.python_sensors_key: [declaration.to_dict() for declaration in declarations.values()]}


def bind_sensors(world: World, sensors: Sensors | None) -> World:
    """Return `world` with the functions of `sensors`, all of which it must already declare.

    Raises:
        InputError: `world` does not declare one of `sensors`, or declares it with other settings.
    """
    declarations = {declaration.name: declaration.to_dict() for declaration in _list_declarations(world)}
    functions = {}
    for name, sensor in _normalize_sensors(sensors).items():
        if name not in declarations:
            hint = suggest_choice(name, declarations) if declarations else "it has none"
            raise InputError(f"sensors[{name!r}]: the model was not trained with this Python sensor; {hint}")
        for key, value in sensor.get_settings().items():
            if value != declarations[name][key]:
                raise InputError(
                    f"sensors[{name!r}]: has {key}={value!r}, but the model was trained with {declarations[name][key]}"
                )
        functions[name] = sensor.function
    return world.with_sensor_functions(functions)


def _list_declarations(world: World) -> list[PythonSensor]:
    """Return the Python sensors of all teams, with those of the subject team last."""
    others = [view for view in world.team_views if view is not world]
    return [declaration for view in (*others, world) for declaration in view.python_sensors]


def _normalize_sensors(sensors: Sensors | None) -> dict[str, Sensor]:
    """Return each of `sensors` as a `Sensor`. Raise InputError unless each is a function of one argument."""
    if sensors is None:
        return {}
    if not isinstance(sensors, Mapping) or not all(isinstance(name, str) for name in sensors):
        raise InputError(f"sensors: must map names to functions, as in {{'name': function}}, not {sensors!r:.60}")
    normalized = {name: value if isinstance(value, Sensor) else Sensor(value) for name, value in sensors.items()}
    for name, sensor in normalized.items():
        try:
            inspect.signature(sensor.function).bind(None)
        except TypeError, ValueError:
            raise InputError(
                f"sensors[{name!r}]: must be a function with the signature (state), not {sensor.function!r:.60}"
            ) from None
    return normalized


def _measure_size(world: World, declaration: PythonSensor, function: SensorFunction) -> int:
    """Return the number of readings that `function` gives for each robot at the start of sample episodes."""
    sizes = []

    def record_size(state: Any) -> np.ndarray:
        sizes.append(convert_readings(declaration.name, function(state), len(state)).shape[1])
        return np.zeros(len(state))

    team_name = world.team_name
    for view in world.team_views:
        if view.team_name != team_name:
            world = world.get_team_view(view.team_name).with_python_sensors(()).get_team_view(team_name)
    world = world.with_python_sensors((declaration,)).with_sensor_functions({declaration.name: record_size})
    episode_batch = sample_episodes(world, 0, 1)
    Simulation(world, episode_batch, _SAMPLE_SLOT_COUNT, steps=1).restart_episodes(np.zeros(_SAMPLE_SLOT_COUNT))
    return sizes[0]

"""The declaration of a sensor whose readings a Python function computes. A world file never holds the function."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from evobot.config import limits
from evobot.config.base import ConfigModel, Number, constrain_integer
from evobot.config.inputs import Input

_MAX_READING = 1e6
_Bound = Annotated[Number, Field(ge=-_MAX_READING, le=_MAX_READING)]


class PythonSensor(ConfigModel):
    """The inputs of a Python function, which is passed as `sensors={name: function}`."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$", max_length=40)]
    """The function's key in `sensors`. It names the input, with the suffixes `_0`, `_1` and so on for several."""
    size: Annotated[int, *constrain_integer(1, limits.INPUTS)] = 1
    """The number of readings for each robot."""
    low: _Bound = -_MAX_READING
    """The minimum, to which lower readings are clipped."""
    high: _Bound = _MAX_READING
    """The maximum, to which higher readings are clipped."""
    memory: Annotated[int, *constrain_integer(0, limits.INPUTS)] = 0
    """The number of values that the function keeps for each robot between the steps of an episode."""

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"'low' ({self.low:g}) must be less than 'high' ({self.high:g})")
        return self

    def list_inputs(self) -> list[Input]:
        return [
            Input(
                self.name if self.size == 1 else f"{self.name}_{index}",
                f"column {index} of the Python sensor {self.name}, from {self.low:g} to {self.high:g}",
                self.low,
                self.high,
                blank=min(max(0.0, self.low), self.high),
            )
            for index in range(self.size)
        ]


def _validate_unique_names(sensors: tuple[PythonSensor, ...]) -> tuple[PythonSensor, ...]:
    names = [sensor.name for sensor in sensors]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"the name {name!r} is used more than once")
    return sensors


PythonSensors = Annotated[
    tuple[PythonSensor, ...], Field(max_length=limits.INPUTS), AfterValidator(_validate_unique_names)
]


def create_python_sensors_field() -> Any:
    """Return the field of a robot's `python_sensors`, which a serialized world omits if it is empty."""
    return Field(default=(), exclude_if=lambda sensors: not sensors)

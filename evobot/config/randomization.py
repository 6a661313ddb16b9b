"""Domain randomization: physical values that are sampled per episode, as in `"mass": {"between": [0.8, 1.2]}`."""

from collections.abc import Callable, Iterator
from typing import Any, Self

from pydantic import BaseModel, PlainSerializer, WrapValidator

from evobot.config.base import ConfigModel, Number


class Range(ConfigModel):
    """A replacement for a number, sampled for each episode and for each robot or entity."""

    between: tuple[Number, Number]
    """The bounds of a uniform distribution. Defaults, checks and exports use the midpoint."""


class RandomizedFloat(float):
    """A float with a sampling range. Only the simulator samples it; other code uses its value, the midpoint."""

    bounds: tuple[float, float]

    def __new__(cls, low: float, high: float) -> Self:
        """Return the midpoint of [`low`, `high`], with that range as its `bounds`."""
        number = super().__new__(cls, (low + high) / 2)
        number.bounds = float(low), float(high)
        return number

    def __reduce__(self) -> tuple[Any, ...]:
        return RandomizedFloat, self.bounds


def get_value_range(number: float) -> tuple[float, float]:
    """Return the minimum and the maximum of `number`, which both equal it unless it is randomized."""
    return getattr(number, "bounds", (number, number))


def iterate_field_values(config: BaseModel) -> Iterator[object]:
    """Yield the field values of `config`, recursing into tuples and nested models."""
    for value in vars(config).values():
        for item in value if isinstance(value, tuple) else [value]:
            yield from iterate_field_values(item) if isinstance(item, BaseModel) else [item]


def _parse_number_or_range(value: Any, validate: Callable[[Any], float]) -> float:
    if not isinstance(value, dict | list):
        return validate(value)
    pair = value["between"] if isinstance(value, dict) and value.keys() - {"description"} == {"between"} else None
    if not isinstance(pair, list) or len(pair) != 2:
        raise ValueError('should be a number, or a range such as {"between": [1, 2]}')
    if (low := validate(pair[0])) > (high := validate(pair[1])):
        raise ValueError(f"'between' must be [minimum, maximum], but {pair} is in descending order")
    return RandomizedFloat(low, high)


def _serialize_number_or_range(number: float) -> Any:
    return {"between": list(number.bounds)} if isinstance(number, RandomizedFloat) else number


def allow_randomization(number_type: Any) -> tuple[Any, ...]:
    """Return the `Annotated` metadata that lets a field of `number_type` also accept a `Range`."""
    return WrapValidator(_parse_number_or_range, json_schema_input_type=number_type | Range), PlainSerializer(
        _serialize_number_or_range
    )

"""The base class of every object in the world format, and the constrained numeric types of its fields."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Strict,
    ValidationInfo,
    WrapValidator,
    model_validator,
)

from evobot.config import limits

type JsonObject = dict[str, Any]
FORMAT = 3


class ConfigModel(BaseModel):
    """An immutable section of a world. Unknown keys are validation errors."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
        defer_build=True,
    )

    description: str = Field(default="", exclude_if=lambda text: not text)
    """Free text. Any object may have one."""

    @model_validator(mode="before")
    @classmethod
    def _record_valid_keys(cls, data: object, info: ValidationInfo) -> object:
        """Store the valid keys of `data` in `info.context`, for the suggestions in unknown-key errors."""
        if info.context is not None:
            info.context[id(data)] = [field.alias or name for name, field in cls.model_fields.items()]
        return data

    def with_defaults(self, **defaults: object) -> Self:
        """Return a copy that has `defaults` for the keys that the world file omits."""
        return self.with_values(**{key: value for key, value in defaults.items() if key not in self.model_fields_set})

    def with_values(self, **values: object) -> Self:
        """Return a copy with resolved `values`, which are not validated or added to `model_fields_set`."""
        return self.model_construct(set(self.model_fields_set), **(vars(self) | values))

    def to_dict(self) -> JsonObject:
        """Return the field values as JSON data, omitting None values."""
        return self.model_dump(mode="json", exclude_none=True)


@dataclass(frozen=True)
class Untyped:
    """An object whose class depends on other settings, so that the resolver validates it."""

    data: JsonObject


def defer_validation(is_incomplete: Callable[[JsonObject], bool]) -> WrapValidator:
    """Return a validator that keeps an object for which `is_incomplete` is true as `Untyped`."""

    def validate_or_defer(value: object, handler: Callable[[object], object]) -> object:
        return Untyped(value) if isinstance(value, dict) and is_incomplete(value) else handler(value)

    return WrapValidator(validate_or_defer)


def derive_default(description: str, placeholder: object = None) -> Any:
    """Return a field whose default the resolver computes from other settings.

    Args:
        description: The default, as the format reference shows it.
        placeholder: The field's value until the world is resolved.
    """
    return Field(default_factory=lambda: placeholder, json_schema_extra={"x-default": description})


def _coerce_integer(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def validate_ascending(pair: tuple[float, float]) -> tuple[float, float]:
    """Return `pair`. Raise ValueError if it is in descending order."""
    if pair[0] > pair[1]:
        raise ValueError(f"must be [minimum, maximum], but {list(pair)} is in descending order")
    return pair


def constrain_integer(low: int, high: int) -> Any:
    """Return the `Annotated` metadata of an integer from `low` to `high`. Integral floats such as 12.0 are accepted."""
    return Field(strict=True, ge=low, le=high), BeforeValidator(_coerce_integer)


Number = Annotated[float, Strict()]
Coordinate = Annotated[Number, Field(ge=-limits.LENGTH, le=limits.LENGTH)]
Length = Annotated[Number, Field(ge=0.01, le=limits.LENGTH)]
NonNegative = Annotated[Number, Field(ge=0, le=limits.LENGTH)]
Angle = Annotated[Number, Field(ge=-3600, le=3600)]
UnitFraction = Annotated[Number, Field(ge=0, le=1)]
Scale = Annotated[Number, Field(ge=1e-6, le=1e6)]
Mass = Annotated[Number, Field(ge=0.001, le=1000)]
Friction = Annotated[Number, Field(ge=0, le=10)]
Speed = Annotated[Number, Field(ge=0.01, le=1000)]
TurnRate = Annotated[Number, Field(ge=0.01, le=3600)]
Force = Annotated[Number, Field(gt=0, le=10_000)]
Delay = Annotated[Number, Field(ge=0, le=100)]
Point = tuple[Coordinate, Coordinate]
Size = tuple[Length, Length]
Pose = tuple[Coordinate, Coordinate, Angle]

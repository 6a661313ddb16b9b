"""The base classes of an arena's sensors."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Self

from evobot.config.base import (
    ConfigModel,
    NonNegative,
    UnitFraction,
    derive_default,
)
from evobot.config.randomization import allow_randomization


class BaseSensor(ConfigModel):
    """The base of every arena sensor."""

    inputs_per_reading: ClassVar[int] = 1  # consecutive inputs that drop out together

    noise: UnitFraction = derive_default("0, or the model's", 0.0)
    """The standard deviation of the noise that is added to each reading."""
    dropout: Annotated[UnitFraction, *allow_randomization(UnitFraction)] = derive_default("0, or the model's", 0.0)
    """The probability that a reading is lost, and reads as if nothing were detected."""
    until: NonNegative | None = None
    """After this many seconds of an episode it reads 0, so the controller needs memory. By default, never."""

    def resolve_defaults(self) -> Self:
        """Return a copy with the defaults that depend only on this sensor's settings."""
        return self


class FilteredSensor(BaseSensor):
    """A sensor that can be restricted to some entities."""

    of: str | None = None
    """An entity's name, or a kind such as `object`. It senses only those. Other solids still block its rays."""

    @property
    @abstractmethod
    def selectable_kinds(self) -> tuple[str, ...]:
        """The kinds of entity that `of` can select."""

    def prefix_input_name(self, base_name: str) -> str:
        """Return `base_name`, prefixed with `of` if that is set."""
        return f"{self.of}_{base_name}" if self.of else base_name

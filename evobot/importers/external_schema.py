"""The base class of third-party file schemas, and the validation of the worlds converted from them."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict

from evobot.config.parsing import parse_config
from evobot.errors import InputError
from evobot.issues import WorldError
from evobot.resolve.loader import load_world


def validate_converted_world(data: dict[str, Any]) -> None:
    """Raise InputError if `data` is not a valid world. Only the first issue is reported, as `data` is generated."""
    try:
        load_world(data)
    except InputError as error:
        raise InputError(f"has no valid evobot equivalent: {get_first_error(error)}") from None


def get_first_error(error: InputError) -> str:
    """Return the text of the first issue of `error`, or its message if it has no issues."""
    return str(error.issues[0] if isinstance(error, WorldError) else error)


class ExternalSchema(BaseModel):
    """A record in a third-party file. Unknown keys are stored in `model_extra`, so that they can be reported."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, defer_build=True)
    cosmetic_keys: ClassVar[tuple[str, ...]] = ()  # keys that affect only appearance, and are dropped silently

    @classmethod
    def from_data(cls, data: object) -> Self:
        return parse_config(cls, data)

    def list_unused_keys(self, key_prefix: str = "") -> list[str]:
        """Return a message for each unknown, non-cosmetic key with a value. `key_prefix` is this record's key path."""
        keys = [key for key, value in (self.model_extra or {}).items() if value and key not in self.cosmetic_keys]
        return [f"{key_prefix}{key}, which evobot does not support" for key in keys]

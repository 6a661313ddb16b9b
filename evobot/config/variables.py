"""The schema of a world's state variables, such as a battery's charge or which side the reward is on."""

import json
import keyword
import re
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from evobot.config import limits
from evobot.config.base import ConfigModel, Number


def _normalize_identifier(text: str) -> str:
    """Return `text` stripped and in lower case, or raise ValueError if it is not a valid name in formulas."""
    name = text.strip().lower()
    if not re.fullmatch("[a-z][a-z0-9_]{0,39}", name) or keyword.iskeyword(name):
        keyword_hint = f", other than the keyword {name}" if keyword.iskeyword(name) else ""
        raise ValueError(
            f"{text!r} is not a valid identifier for formulas; use up to 40 of a-z, 0-9 and _, starting with a letter"
            f"{keyword_hint}"
        )
    return name


def _coerce_formula_text(value: object) -> object:
    """Convert a number or a boolean to formula text, since users omit the quotes around a constant formula."""
    return str(value + 0) if isinstance(value, int | float) else value


Name = Annotated[str, AfterValidator(_normalize_identifier)]
FormulaText = Annotated[str, Field(max_length=limits.FORMULA_CHARACTERS), BeforeValidator(_coerce_formula_text)]
Value = Annotated[Number, Field(ge=-1e15, le=1e15)]


class ValueDistribution(ConfigModel):
    """A number that is sampled for each episode. Set exactly one of the two keys."""

    between: tuple[Value, Value] | None = None
    """The bounds of a uniform distribution."""
    one_of: Annotated[tuple[Value, ...], Field(min_length=1, max_length=limits.ENTITIES)] | None = None
    """Numbers to choose from."""

    @model_validator(mode="after")
    def _validate_exclusive_keys(self) -> Self:
        if (self.between is None) == (self.one_of is None):
            raise ValueError("set exactly one of 'between' and 'one_of'")
        if self.between and self.between[0] > self.between[1]:
            raise ValueError(f"'between' must be [minimum, maximum], but {list(self.between)} is in descending order")
        return self


class Variable(ConfigModel):
    """A state variable of the world. Its key is its name, by which it is also a measure."""

    start: Annotated[
        Annotated[Value, Tag("a number")] | Annotated[ValueDistribution, Tag("an object")],
        Discriminator(lambda value: "an object" if isinstance(value, dict | ValueDistribution) else "a number"),
    ] = 0
    """Its initial value in each episode: a number, or a distribution."""
    step: FormulaText | None = None
    """A formula for its next value, which is evaluated after each move. With none, it is constant."""

    @model_validator(mode="before")
    @classmethod
    def _reject_scalar(cls, data: object) -> object:
        if isinstance(data, int | float | str):
            raise ValueError(
                f"should be an object, as in {json.dumps({'step' if isinstance(data, str) else 'start': data})}"
            )
        return data

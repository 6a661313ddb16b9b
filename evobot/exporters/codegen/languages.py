"""The syntax of C, Python and JavaScript for the statements of a translated controller."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Language(NamedTuple):
    """The syntax of one target language. Most fields are `str.format` templates; comments list their arguments."""

    export_description: str  # names the format in error messages
    float_suffix: str
    array_declaration: str  # name, size
    constant_declaration: str  # name, size, lines of values
    constant_access: str  # an element of a constant array
    variable_declaration: str  # name, initial value
    statement_terminator: str
    loop_header: str  # index variable, iteration count
    loop_footer: tuple[str, ...]
    conditional: str  # condition, value if true, value if false
    logical_and: str
    logical_or: str
    integer_division: str
    index_cast: str  # converts a float to an array index
    division: str  # yields infinity or NaN for a divisor of 0
    is_nan: str  # `@` is a placeholder for `prefix`
    infinity: str
    nan: str
    prefix: str = ""  # of global identifiers

    def format_number(self, value: float) -> str:
        """Return the source text of `value` rounded to float32."""
        with np.errstate(over="ignore"):
            rounded = np.float32(value)
        if math.isnan(rounded):
            return self.nan
        if math.isinf(rounded):
            return self.infinity if rounded > 0 else f"-{self.infinity}"
        return f"{rounded!s}{self.float_suffix}"

    def format_assignment(self, target: str, value: str, operator: str = "=") -> str:
        """Return the statement that assigns `value` to `target` with `operator`."""
        return f"{target} {operator} {value}{self.statement_terminator}"

    def format_loop(self, index: str, count: int, body: Sequence[str]) -> list[str]:
        """Return the lines of a loop that runs `body` for `index` from 0 to `count` - 1."""
        return [self.loop_header.format(index, count), *(f"    {line}" for line in body), *self.loop_footer]


C = Language(
    export_description="a C header",
    float_suffix="f",
    array_declaration="float {0}[{1}];",
    constant_declaration="static const float {0}[{1}] EVOBOT_FLASH = {{{2}\n}};",
    constant_access="EVOBOT_READ({0})",
    variable_declaration="float {0} = {1};",
    statement_terminator=";",
    loop_header="for (int {0} = 0; {0} < {1}; {0}++) {{",
    loop_footer=("}",),
    conditional="({0} ? {1} : {2})",
    logical_and="{0} && {1}",
    logical_or="{0} || {1}",
    integer_division="{0} / {1}",
    index_cast="(int){0}",
    division="{0} / {1}",
    is_nan="(float)@_is_nan({0})",
    infinity="(1.0f / 0.0f)",
    nan="(0.0f / 0.0f)",
)
JAVASCRIPT = C._replace(
    export_description="a .js export",
    float_suffix="",
    array_declaration="const {0} = new Float64Array({1});",
    constant_declaration="const {0} = [{2}\n];",
    constant_access="{0}",
    variable_declaration="let {0} = {1};",
    loop_header="for (let {0} = 0; {0} < {1}; {0}++) {{",
    integer_division="Math.floor({0} / {1})",
    index_cast="{0}",
    is_nan="Number.isNaN({0})",
    infinity="Infinity",
    nan="NaN",
)
PYTHON = Language(
    export_description="a .py export",
    float_suffix="",
    array_declaration="{0} = [0.0] * {1}",
    constant_declaration="{0} = ({2}\n)",
    constant_access="{0}",
    variable_declaration="{0} = {1}",
    statement_terminator="",
    loop_header="for {0} in range({1}):",
    loop_footer=(),
    conditional="({1} if {0} else {2})",
    logical_and="({0} and {1})",
    logical_or="({0} or {1})",
    integer_division="{0} // {1}",
    index_cast="int({0})",
    division="_divide({0}, {1})",
    is_nan="{0} != {0}",
    infinity='float("inf")',
    nan='float("nan")',
)

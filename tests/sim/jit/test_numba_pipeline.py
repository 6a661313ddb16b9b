"""A compiled helper can print, as a contributor does to debug it."""

import numba

from evobot.sim.jit.decorators import compiled
from evobot.sim.jit.numba_pipeline import OPTIONS, EntryPointCompiler


@compiled
def print_values(value):
    print("value", value, int(value), value > 1, (value, 2))


def test_helper_prints_numbers_booleans_and_tuples(capsys):
    numba.njit(**OPTIONS, pipeline_class=EntryPointCompiler)(lambda value: print_values(value))(1.5)
    assert capsys.readouterr().out == "value 1.5 1 True (1.5, 2)\n"

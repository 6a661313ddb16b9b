"""Memoised type resolution gives Python's results, and does not outlast a compilation."""

import itertools
import math

import numba
import numpy as np
import pytest

from evobot.sim.jit.decorators import kernel

VALUES = [-2.75, 3, np.float32(1.5), np.uint16(7), math.nan]


@kernel
def compute_extrema(a, b):
    return min(a, b), max(a, b), max(a, b, 2)


@kernel
def truncate_number(a):
    return int(a)


def test_min_max_and_int_agree_with_python():
    for a, b in itertools.product(VALUES, repeat=2):
        assert compute_extrema(a, b) == pytest.approx((min(a, b), max(a, b), max(a, b, 2)), nan_ok=True)
    assert [truncate_number(value) for value in VALUES[:-1]] == [-2, 3, 1, 7]


def test_other_numba_code_uses_numbas_own_resolution():
    compute_extrema(np.int8(1), np.int8(2))
    assert numba.types.BaseFunction.get_call_type.__module__.startswith("numba.")
    assert numba.njit(lambda a, b: (min(a, b), max([a, b])))(np.int8(1), np.int8(2)) == (1, 2)

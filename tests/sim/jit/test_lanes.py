"""Arrays that a step writes have cache lines of their own."""

import numpy as np
from numpy.lib.array_utils import byte_bounds

from evobot.sim.jit.lanes import allocate_aligned


def test_every_cache_line_of_aligned_array_is_within_its_allocation():
    for size in range(1, 200):
        array = allocate_aligned(size, np.uint8)
        (start, end), (allocation_start, allocation_end) = byte_bounds(array), byte_bounds(array.base)
        assert start % 64 == 0 and allocation_start <= start and end + -end % 64 <= allocation_end

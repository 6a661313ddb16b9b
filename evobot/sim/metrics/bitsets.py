"""A bitset of small non-negative integers for each lane, such as the indices of the visited grid cells.

A lane's row ends with summary words, in reverse order, which have one bit for each nonzero data word. Clearing a set
scans only the summary words, so it does not access every data word of a large set.
"""

import numpy as np

from evobot.config import limits
from evobot.errors import InputError
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.memory import count_trailing_zeros


def make_bitsets(lane_count: int, size: int) -> np.ndarray:
    """Return `lane_count` empty bitsets for the integers in [0, `size`).

    Raises:
        InputError: If the bitsets would exceed the memory limit.
    """
    word_count = size // 64 + 1
    if lane_count * word_count > limits.RECORDED_NUMBERS:
        raise InputError(
            f"{lane_count:,} concurrent episodes exceed the memory limit for a world of this size: their bitsets need "
            f"{lane_count * word_count:,} words (maximum {limits.RECORDED_NUMBERS:,}). Run fewer episodes concurrently."
        )
    return allocate_aligned((lane_count, 65 * (word_count // 64 + 1)), np.int64)


@inlined
def clear_bitset(bitsets: np.ndarray, lane: int) -> None:
    """Remove all elements from the bitset of `lane`."""
    for summary_index in range(bitsets.shape[1] // 65):
        column = bitsets.shape[1] - 1 - summary_index
        while bitsets[lane, column]:
            bitsets[lane, 64 * summary_index + count_trailing_zeros(bitsets[lane, column])] = 0
            bitsets[lane, column] &= bitsets[lane, column] - 1


@inlined
def insert_element(bitsets: np.ndarray, lane: int, element: int) -> int:
    """Add `element` to the bitset of `lane`. Return 1 if `element` was absent, and otherwise 0."""
    word_index = np.uint64(element >> 6)
    bit_index = element & 63
    previous_word = bitsets[lane, word_index]
    bitsets[lane, word_index] = previous_word | 1 << bit_index
    bitsets[lane, bitsets.shape[1] - 1 - (element >> 12)] |= 1 << (element >> 6 & 63)
    return ~previous_word >> bit_index & 1

"""Operations common to the compiled networks. A signal array has a row per unit and a column per lane."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evobot.sim.jit.arrays import load_vector, store_vector, transpose_block
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import VECTOR_WIDTH, Vector, multiply_add
from evobot.sim.state import State


@dataclass(frozen=True)
class InputScaling(NativeStruct):
    """The affine normalisation of a network's inputs."""

    center: np.ndarray  # (inputs,)
    gain: np.ndarray  # (inputs,): 1 / the scale
    readings: np.ndarray  # (inputs + padding, lanes): the transpose of `state.readings`


def build_input_scaling(world: Any) -> InputScaling:
    """Return the input normalisation that `world.controller` specifies."""
    input_count = len(world.inputs)
    settings = world.controller
    center, scale = (
        np.full(input_count, values, np.float32) for values in (settings.input_center, settings.input_scale)
    )
    return InputScaling(center, 1 / scale, allocate_aligned((input_count + 8, VECTOR_WIDTH), np.float32))


@inlined
def scale_readings(state: State, scaling: InputScaling, signals: np.ndarray) -> None:
    """Write the normalised readings to the first rows of `signals`."""
    for first_row in range(0, len(scaling.center), 8):
        transpose_block(state.readings, 0, first_row, scaling.readings)
    for index in range(len(scaling.center)):
        store_vector(
            signals, index, 0, (load_vector(scaling.readings, index, 0) - scaling.center[index]) * scaling.gain[index]
        )


@inlined
def add_weighted_sum(
    total: Vector, genes: np.ndarray, weight_row: int, signals: np.ndarray, first_row: int, count: int
) -> Vector:
    """Return `total` plus the dot product of `count` signals from `first_row` and genes from `weight_row`."""
    for index in range(count):
        total = multiply_add(
            load_vector(genes, weight_row + index, 0), load_vector(signals, first_row + index, 0), total
        )
    return total


@inlined
def write_commands(state: State, signals: np.ndarray, first_row: int) -> None:
    """Copy the rows of `signals` from `first_row` to `state.commands`, transposed."""
    for index in range(state.commands.shape[1]):
        for lane in range(VECTOR_WIDTH):
            state.commands[lane, index] = signals[first_row + index, lane]

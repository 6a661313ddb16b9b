"""The CTRNN and GRU controllers. `controllers/recurrent.py` has the torch implementations and the equations."""

from dataclasses import dataclass

import numpy as np

from evobot.sim.controllers.signals import (
    InputScaling,
    add_weighted_sum,
    build_input_scaling,
    scale_readings,
    write_commands,
)
from evobot.sim.jit.arrays import load_vector, store_vector
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import sigmoid, tanh
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import VECTOR_WIDTH, Vector, broadcast
from evobot.sim.program import Component
from evobot.sim.state import State
from evobot.world import World

_PARAMETER_NAMES = ("time", "input.weight", "input.bias", "hidden.weight", "hidden.bias", "out.weight", "out.bias")


@dataclass(frozen=True)
class RecurrentNetworkData(NativeStruct):
    """The genes and signal buffers of a CTRNN or GRU."""

    genes: np.ndarray  # (genes, lanes)
    time: int  # the first row of each parameter in `genes`, or -1 if absent
    input_weight: int
    input_bias: int
    hidden_weight: int
    hidden_bias: int
    out_weight: int
    out_bias: int
    scaling: InputScaling
    # Signals, with a column for each lane:
    inputs: np.ndarray
    memory: np.ndarray
    units: np.ndarray  # unit outputs: tanh(memory) for a CTRNN, and the memory itself for a GRU
    commands: np.ndarray

    def get_activations(self, lane: int) -> list[np.ndarray]:
        """Return the last step's scaled inputs, unit outputs and commands in `lane`."""
        return [self.inputs[:, lane], self.units[:, lane], self.commands[:, lane]]


def build_component(world: World) -> Component:
    """Return the CTRNN or GRU component."""
    slices = world.gene_slices
    first_rows = {name.replace(".", "_"): slices[name].start if name in slices else -1 for name in _PARAMETER_NAMES}
    net = RecurrentNetworkData(
        genes=allocate_aligned((world.gene_count, VECTOR_WIDTH), np.float32),
        **first_rows,
        scaling=build_input_scaling(world),
        inputs=allocate_aligned((len(world.inputs), VECTOR_WIDTH), np.float32),
        memory=allocate_aligned((world.memory, VECTOR_WIDTH), np.float32),
        units=allocate_aligned((world.memory, VECTOR_WIDTH), np.float32),
        commands=allocate_aligned((len(world.outputs), VECTOR_WIDTH), np.float32),
    )
    return Component(net, step=_step_ctrnn if world.controller.type == "ctrnn" else _step_gru, begin=_reset_memory)


def _reset_memory(scene: NativeStruct, state: State, net: RecurrentNetworkData, lane: int) -> None:
    for unit in range(len(net.memory)):
        net.memory[unit, lane] = net.units[unit, lane] = 0


@inlined
def _compute_input_sum(net: RecurrentNetworkData, row: int) -> Vector:
    input_count = len(net.inputs)
    bias = load_vector(net.genes, net.input_bias + row, 0)
    return add_weighted_sum(bias, net.genes, net.input_weight + row * input_count, net.inputs, 0, input_count)


@inlined
def _compute_recurrent_sum(net: RecurrentNetworkData, row: int) -> Vector:
    unit_count = len(net.units)
    bias = load_vector(net.genes, net.hidden_bias + row, 0) if net.hidden_bias >= 0 else broadcast(0)
    return add_weighted_sum(bias, net.genes, net.hidden_weight + row * unit_count, net.units, 0, unit_count)


@inlined
def _compute_commands(state: State, net: RecurrentNetworkData) -> None:
    unit_count = len(net.units)
    for row in range(len(net.commands)):
        bias = load_vector(net.genes, net.out_bias + row, 0)
        total = add_weighted_sum(bias, net.genes, net.out_weight + row * unit_count, net.units, 0, unit_count)
        store_vector(net.commands, row, 0, tanh(total))
    write_commands(state, net.commands, 0)


def _step_ctrnn(scene: NativeStruct, state: State, net: RecurrentNetworkData) -> None:
    scale_readings(state, net.scaling, net.inputs)
    for unit in range(len(net.memory)):
        previous = load_vector(net.memory, unit, 0)
        rate = sigmoid(-2 * load_vector(net.genes, net.time + unit, 0))
        store_vector(
            net.memory,
            unit,
            0,
            previous + rate * (_compute_input_sum(net, unit) + _compute_recurrent_sum(net, unit) - previous),
        )
    for unit in range(len(net.memory)):
        store_vector(net.units, unit, 0, tanh(load_vector(net.memory, unit, 0)))
    _compute_commands(state, net)


def _step_gru(scene: NativeStruct, state: State, net: RecurrentNetworkData) -> None:
    scale_readings(state, net.scaling, net.inputs)
    unit_count = len(net.memory)
    for unit in range(unit_count):
        reset_gate = sigmoid(_compute_input_sum(net, unit) + _compute_recurrent_sum(net, unit))
        update_gate = sigmoid(
            _compute_input_sum(net, unit_count + unit) + _compute_recurrent_sum(net, unit_count + unit)
        )
        candidate = tanh(
            _compute_input_sum(net, 2 * unit_count + unit)
            + reset_gate * _compute_recurrent_sum(net, 2 * unit_count + unit)
        )
        store_vector(net.memory, unit, 0, candidate + update_gate * (load_vector(net.memory, unit, 0) - candidate))
    for unit in range(unit_count):
        store_vector(net.units, unit, 0, load_vector(net.memory, unit, 0))
    _compute_commands(state, net)

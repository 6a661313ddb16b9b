"""The dense network: fully connected layers, the first of which may also read its own previous output."""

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
from evobot.sim.jit.maths import clip, sigmoid
from evobot.sim.jit.native_struct import NativeStruct, make_record_dtype, make_record_table
from evobot.sim.jit.vector import VECTOR_WIDTH, Vector, broadcast, maximum, where
from evobot.sim.program import Component
from evobot.sim.state import State
from evobot.sim.state_limit import STATE_LIMIT
from evobot.world import World

_LINEAR = 0
_CLIPPED = 1
_SIGMOID = 2
_TANH = 3
_RELU = 4
_SIGMOID_COMMAND = 5
_HIDDEN_ACTIVATIONS = {"sigmoid": _SIGMOID, "tanh": _TANH, "relu": _RELU}
_OUTPUT_ACTIVATIONS = {"sigmoid": _SIGMOID_COMMAND, "tanh": _TANH, "linear": _LINEAR}
# `source` and `target` are rows of `signals`. `weights` and `biases` are rows of `genes`, or -1 if absent.
_LAYER = make_record_dtype(
    source="i8", inputs="i8", target="i8", units="i8", weights="i8", biases="i8", activation="i8"
)


@dataclass(frozen=True)
class DenseNetworkData(NativeStruct):
    """The genes, layer table and signal buffers of a dense network."""

    genes: np.ndarray  # (genes, lanes)
    layers: np.ndarray
    memory_size: int  # the number of first-layer units that are fed back as inputs
    scaling: InputScaling
    signals: np.ndarray  # (rows, lanes): the scaled inputs, the memory, then each layer's units

    def get_activations(self, lane: int) -> list[np.ndarray]:
        """Return the last step's scaled inputs in `lane`, followed by the activations of each layer."""
        signals = self.signals[:, lane]
        return [
            signals[: len(self.scaling.center)],
            *(signals[layer["target"] :][: layer["units"]] for layer in self.layers),
        ]


def build_component(world: World) -> Component:
    """Return the dense network component."""
    settings = world.controller
    gene_slices = world.gene_slices
    assert settings.type == "dense"
    layers = list[dict[str, int]]()
    source_row = 0
    for layer in settings.list_layers(world):
        entry = {
            "source": source_row,
            "inputs": layer.inputs,
            "target": source_row + layer.inputs,
            "units": layer.units,
        }
        entry |= {
            "weights": gene_slices[layer.weight].start,
            "biases": gene_slices[layer.bias].start if settings.bias else -1,
        }
        layers.append(entry | {"activation": _HIDDEN_ACTIVATIONS[settings.activation]})
        source_row += layer.inputs
    is_clipped = settings.output == "linear" and not world.has_discrete_actions
    layers[-1]["activation"] = _CLIPPED if is_clipped else _OUTPUT_ACTIVATIONS[settings.output]
    net = DenseNetworkData(
        genes=allocate_aligned((world.gene_count, VECTOR_WIDTH), np.float32),
        layers=make_record_table(_LAYER, layers),
        memory_size=world.memory,
        scaling=build_input_scaling(world),
        signals=allocate_aligned((source_row + len(world.outputs), VECTOR_WIDTH), np.float32),
    )
    return Component(net, step=_run_forward_pass, begin=_reset_memory if world.memory else None)


def _reset_memory(scene: NativeStruct, state: State, net: DenseNetworkData, lane: int) -> None:
    for unit in range(net.memory_size):
        net.signals[len(net.scaling.center) + unit, lane] = 0


@inlined
def _apply_activation(activation: int, x: Vector) -> Vector:
    if activation == _LINEAR:
        return x
    if activation == _CLIPPED:
        return where(x == x, clip(x, -1.0, 1.0), x)  # NaN stays NaN, as in torch
    if activation == _RELU:
        return maximum(x, 0)
    y = sigmoid(x + x if activation == _TANH else x)
    if activation == _SIGMOID:
        return y
    return y + y - 1 if activation == _TANH else 1 - y - y


def _run_forward_pass(scene: NativeStruct, state: State, net: DenseNetworkData) -> None:
    genes = net.genes
    signals = net.signals
    input_count = len(net.scaling.center)
    scale_readings(state, net.scaling, signals)
    for index in range(len(net.layers)):
        layer = net.layers[index]
        for unit in range(layer.units):
            bias = load_vector(genes, layer.biases + unit, 0) if layer.biases >= 0 else broadcast(0)
            total = add_weighted_sum(
                bias, genes, layer.weights + unit * layer.inputs, signals, layer.source, layer.inputs
            )
            store_vector(signals, layer.target + unit, 0, _apply_activation(layer.activation, total))
    for unit in range(net.memory_size):
        value = load_vector(signals, net.layers[0].target + unit, 0)
        store_vector(signals, input_count + unit, 0, where(abs(value) < STATE_LIMIT, value, 0.0))
    write_commands(state, signals, len(signals) - state.commands.shape[1])

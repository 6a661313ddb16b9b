"""The `mirrored` network: one hidden layer and a linear term, applied to the features and to their mirror image."""

from dataclasses import dataclass

import numpy as np

from evobot.config.mirror_layout import HIDDEN_GAIN, OUTPUT_GAIN, SPEED_EPSILON, build_mirror_layout
from evobot.sim.controllers.signals import write_commands
from evobot.sim.jit.arrays import load_vector, store_vector, transpose_block
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import clip, sigmoid, tanh
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import VECTOR_WIDTH, Vector, broadcast, maximum, minimum, multiply_add, where
from evobot.sim.program import Component
from evobot.sim.state import State
from evobot.world.arena import Arena


@dataclass(frozen=True)
class MirroredNetworkData(NativeStruct):
    """The genes, constants and signal buffers of a `mirrored` network."""

    genes: np.ndarray  # (genes, lanes)
    numerators: np.ndarray
    denominators: np.ndarray
    mirror_indices: np.ndarray
    mirror_signs: np.ndarray
    averaging_rate: float
    hidden_gain: float
    output_gain: float
    speed_range: np.ndarray
    mixing: np.ndarray
    speed_index: int
    braking_scale: float
    steering_limit: np.ndarray  # the layout's, and `SPEED_EPSILON`
    # The first gene of each parameter:
    hidden_weights: int
    hidden_biases: int
    output_weights: int
    output_biases: int
    direct_weights: int
    # Each (rows, lanes):
    readings: np.ndarray
    features: np.ndarray  # the last two are the state
    mirrored_features: np.ndarray
    hidden: np.ndarray  # for the original features
    commands: np.ndarray

    def get_activations(self, lane: int) -> list[np.ndarray]:
        """Return the last step's readings, hidden units and commands in `lane`."""
        return [self.readings[: len(self.denominators), lane], self.hidden[:, lane], self.commands[:, lane]]


def build_component(world: Arena) -> Component:
    """Return the `mirrored` network component."""
    layout = build_mirror_layout(world)
    first_genes = {name: gene_slice.start for name, gene_slice in world.gene_slices.items()}
    unit_count, feature_count = world.parameter_shapes["hidden.weight"]

    def allocate_rows(row_count: int) -> np.ndarray:
        return allocate_aligned((row_count, VECTOR_WIDTH), np.float32)

    net = MirroredNetworkData(
        genes=allocate_rows(world.gene_count),
        numerators=layout.numerators.astype(np.float32),
        denominators=layout.denominators.astype(np.float32),
        mirror_indices=layout.mirror_indices,
        mirror_signs=layout.mirror_signs.astype(np.float32),
        averaging_rate=layout.averaging_rate,
        hidden_gain=HIDDEN_GAIN,
        output_gain=OUTPUT_GAIN,
        speed_range=np.array(layout.speed_range, np.float32),
        mixing=layout.mixing.astype(np.float32),
        speed_index=layout.speed_index,
        braking_scale=layout.braking_scale,
        steering_limit=np.array([*layout.steering_limit, SPEED_EPSILON], np.float32),
        hidden_weights=first_genes["hidden.weight"],
        hidden_biases=first_genes["hidden.bias"],
        output_weights=first_genes["out.weight"],
        output_biases=first_genes["out.bias"],
        direct_weights=first_genes["direct.weight"],
        readings=allocate_rows(feature_count + 8),
        features=allocate_rows(feature_count),
        mirrored_features=allocate_rows(feature_count),
        hidden=allocate_rows(unit_count),
        commands=allocate_rows(2),
    )
    return Component(net, step=_run_forward_pass, begin=_reset_state)


def _reset_state(scene: NativeStruct, state: State, net: MirroredNetworkData, lane: int) -> None:
    for row in range(len(net.denominators), len(net.features)):
        net.features[row, lane] = 0


@inlined
def _compute_features(state: State, net: MirroredNetworkData) -> None:
    for first_row in range(0, len(net.denominators), 8):
        transpose_block(state.readings, 0, first_row, net.readings)
    for row in range(len(net.denominators)):
        reading = load_vector(net.readings, row, 0)
        numerator = multiply_add(reading, net.numerators[1, row], net.numerators[0, row])
        store_vector(net.features, row, 0, numerator / multiply_add(reading, net.denominators[row], 1))
    for row in range(len(net.features)):
        mirrored = load_vector(net.features, net.mirror_indices[row], 0) * net.mirror_signs[row]
        store_vector(net.mirrored_features, row, 0, mirrored)


@inlined
def _compute_weighted_sums(net: MirroredNetworkData, first_gene: int, bias: Vector) -> tuple[Vector, Vector]:
    """Return `bias` plus the dot product of one row of weights with the features, and with their mirror image."""
    original = mirrored = bias
    for row in range(len(net.features)):
        weight = load_vector(net.genes, first_gene + row, 0)
        original = multiply_add(weight, load_vector(net.features, row, 0), original)
        mirrored = multiply_add(weight, load_vector(net.mirrored_features, row, 0), mirrored)
    return original, mirrored


def _run_forward_pass(scene: NativeStruct, state: State, net: MirroredNetworkData) -> None:
    _compute_features(state, net)
    feature_count = len(net.features)
    unit_count = len(net.hidden)
    original, mirrored = _compute_weighted_sums(net, net.direct_weights, load_vector(net.genes, net.output_biases, 0))
    speed = original + mirrored
    original, mirrored = _compute_weighted_sums(net, net.direct_weights + feature_count, broadcast(0))
    steer = original - mirrored
    for unit in range(unit_count):
        bias = load_vector(net.genes, net.hidden_biases + unit, 0)
        original, mirrored = _compute_weighted_sums(net, net.hidden_weights + unit * feature_count, bias)
        original = maximum(original * net.hidden_gain, 0)
        mirrored = maximum(mirrored * net.hidden_gain, 0)
        store_vector(net.hidden, unit, 0, original)
        speed = multiply_add(load_vector(net.genes, net.output_weights + unit, 0), original + mirrored, speed)
        steer = multiply_add(
            load_vector(net.genes, net.output_weights + unit_count + unit, 0), original - mirrored, steer
        )
    steer = tanh(steer * (0.5 * net.output_gain))
    speed = clip(sigmoid(speed * net.output_gain) * net.speed_range[1] + net.speed_range[0], -1.0, 1.0)
    reading = load_vector(net.readings, net.speed_index, 0)
    speed += (1 - net.braking_scale) * maximum(reading - speed, 0)
    limit = net.steering_limit[0] / (reading * reading + net.steering_limit[2]) + net.steering_limit[1]
    for row in range(2):
        command = speed * net.mixing[row, 0] + steer * minimum(limit, 1) * net.mixing[row, 1]
        store_vector(net.commands, row, 0, clip(command, -1.0, 1.0))
    steer = where(steer == steer, steer, 0.0)
    average = load_vector(net.features, feature_count - 1, 0)
    store_vector(net.features, feature_count - 2, 0, steer)
    store_vector(net.features, feature_count - 1, 0, average + net.averaging_rate * (steer - average))
    write_commands(state, net.commands, 0)

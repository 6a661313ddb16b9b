"""The `rays` controller: a shared network scores every ray, and a softmax of the scores blends their commands.

`config/ray_layout.py` defines the network's features, and `controllers/rays.py` is the torch implementation.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evobot.config.ray_layout import DIRECTION_EPSILON, FORWARD_GAIN, SCORE_GAIN, TURN_GAIN, build_ray_layout
from evobot.sim.controllers.signals import write_commands
from evobot.sim.jit.arrays import load_vector, store_vector, transpose_block
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import clip, exp, length, tanh
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import VECTOR_WIDTH, Vector, broadcast, maximum, minimum, multiply_add
from evobot.sim.program import Component
from evobot.sim.state import State
from evobot.world.arena import Arena


@dataclass(frozen=True)
class RayNetworkData(NativeStruct):
    """The genes, ray layout and signal buffers of a `rays` controller."""

    genes: np.ndarray  # (genes, lanes)
    ray_weight: int  # the first row of each parameter in `genes`
    context_weight: int
    context_bias: int
    out_weight: int
    out_bias: int
    direct_weight: int
    reflex_weight: int
    extra_weight: int
    extra_bias: int
    uses_wheel_commands: bool
    drive_output_count: int  # the lateral command of a holonomic drive stays 0
    score_gain: float
    epsilon: float
    softness: float
    inputs: np.ndarray  # this field and the following ones are as in RayLayout
    length: np.ndarray
    exponent: np.ndarray
    cos: np.ndarray
    sin: np.ndarray
    window: np.ndarray
    reflexes: np.ndarray
    reflex_gates: np.ndarray
    factors: np.ndarray
    targets: np.ndarray
    context: np.ndarray
    heading: np.ndarray  # (2, rays): the forward and turn commands that steer along each ray
    # Signals, with a column for each lane:
    readings: np.ndarray
    nearness: np.ndarray  # of each ray, and 0 for a blind spot
    bearings: np.ndarray  # the cosine, sine and distance of each target
    context_sums: np.ndarray  # the context's contribution to each hidden unit
    features: np.ndarray  # of the current ray
    outputs: np.ndarray  # each ray's score, forward and turn
    commands: np.ndarray

    def get_activations(self, lane: int) -> list[np.ndarray]:
        """Return the last step's inputs, softmax weight of each ray, and commands in `lane`."""
        softmax_weights = np.exp(self.outputs[::3, lane] - self.outputs[::3, lane].max())
        return [
            self.readings[: self.factors[0, 0], lane],
            softmax_weights / softmax_weights.sum(),
            self.commands[:, lane],
        ]


def build_component(world: Arena) -> Component:
    """Return the `rays` controller component."""
    layout = build_ray_layout(world)
    shapes = world.parameter_shapes
    row_counts = {"readings": len(world.inputs) + 9, "nearness": len(layout.inputs) + 1, "commands": len(world.outputs)}
    row_counts |= {
        "bearings": 3 * layout.targets.shape[1],
        "context_sums": shapes["context.bias"][0],
        "genes": world.gene_count,
    }
    row_counts |= {"features": layout.features, "outputs": 3 * len(layout.inputs)}
    fields: dict[str, Any] = {
        name: allocate_aligned((count, VECTOR_WIDTH), np.float32) for name, count in row_counts.items()
    }
    fields |= {"extra_weight": 0, "extra_bias": 0}
    fields |= {name.replace(".", "_"): gene_slice.start for name, gene_slice in world.gene_slices.items()}
    for name in ("inputs", "window", "reflex_gates", "factors", "context"):
        fields[name] = np.ascontiguousarray(getattr(layout, name), np.uint32)
    for name in ("length", "exponent", "cos", "sin", "reflexes", "targets"):
        fields[name] = np.ascontiguousarray(getattr(layout, name), np.float32)
    heading = np.array([FORWARD_GAIN * layout.cos, TURN_GAIN * layout.steer], np.float32)
    fields |= {"score_gain": SCORE_GAIN, "epsilon": DIRECTION_EPSILON, "softness": layout.softness, "heading": heading}
    return Component(
        RayNetworkData(
            **fields, uses_wheel_commands=world.robot.command == "wheels", drive_output_count=len(world.drive_outputs)
        ),
        step=_run_forward_pass,
    )


def _run_forward_pass(scene: NativeStruct, state: State, net: RayNetworkData) -> None:
    _compute_shared_features(state, net)
    max_score = broadcast(-np.inf)
    for ray in range(len(net.inputs)):
        _gather_features(net, ray)
        max_score = maximum(_evaluate_ray(net, ray), max_score)
    total = broadcast(0)
    forward = broadcast(0)
    turn = broadcast(0)
    for ray in range(len(net.inputs)):
        weight = exp(load_vector(net.outputs, 3 * ray, 0) - max_score)
        forward = multiply_add(weight, load_vector(net.outputs, 3 * ray + 1, 0) + net.heading[0, ray], forward)
        turn = multiply_add(weight, load_vector(net.outputs, 3 * ray + 2, 0) + net.heading[1, ray], turn)
        total += weight
    braking, avoidance_turn = _compute_reflexes(net)
    first_command = tanh(forward / total - braking)
    second_command = tanh(turn / total - avoidance_turn)
    if net.uses_wheel_commands:
        first_command, second_command = (
            clip(first_command - second_command, -1.0, 1.0),
            clip(first_command + second_command, -1.0, 1.0),
        )
    store_vector(net.commands, 0, 0, first_command)
    store_vector(net.commands, net.drive_output_count - 1, 0, second_command)
    for extra_index in range(len(net.commands) - net.drive_output_count):
        store_vector(net.commands, net.drive_output_count + extra_index, 0, _compute_extra_command(net, extra_index))
    write_commands(state, net.commands, 0)


@inlined
def _compute_extra_command(net: RayNetworkData, extra_index: int) -> Vector:
    """Return a non-drive command, such as the grip, from the context's hidden units and the context inputs."""
    unit_count = len(net.context_sums)
    total = load_vector(net.genes, net.extra_bias + extra_index, 0)
    weight_row = net.extra_weight + extra_index * (unit_count + len(net.context))
    for unit in range(unit_count):
        total = multiply_add(
            load_vector(net.genes, weight_row + unit, 0), maximum(load_vector(net.context_sums, unit, 0), 0), total
        )
    for index in range(len(net.context)):
        total = multiply_add(
            load_vector(net.genes, weight_row + unit_count + index, 0),
            load_vector(net.readings, net.context[index], 0),
            total,
        )
    return tanh(total)


@inlined
def _compute_reflexes(net: RayNetworkData) -> tuple[Vector, Vector]:
    """Return the terms that obstacle proximity subtracts from the forward and turn commands."""
    braking = broadcast(0)
    avoidance_turn = broadcast(0)
    for ray in range(len(net.inputs)):
        proximity = minimum(load_vector(net.nearness, ray, 0), 1.0)
        braking = multiply_add(proximity * proximity * proximity, net.reflexes[0, ray], braking)
        avoidance_turn = multiply_add(proximity * proximity * proximity, net.reflexes[1, ray], avoidance_turn)
    for index in net.reflex_gates:
        braking *= 1 - load_vector(net.readings, index, 0)
        avoidance_turn *= 1 - load_vector(net.readings, index, 0)
    return braking * load_vector(net.genes, net.reflex_weight, 0), avoidance_turn * load_vector(
        net.genes, net.reflex_weight + 1, 0
    )


@inlined
def _compute_shared_features(state: State, net: RayNetworkData) -> None:
    """Compute the values that all rays use: ray nearness, target bearings, and each hidden unit's context sum."""
    readings = net.readings
    constant_row = net.factors[0, 0]
    for first_input in range(0, constant_row, 8):
        transpose_block(state.readings, 0, first_input, readings)
    store_vector(readings, constant_row, 0, broadcast(1))
    for ray in range(len(net.inputs)):
        reading = load_vector(readings, net.inputs[ray], 0)
        store_vector(net.nearness, ray, 0, exp(multiply_add(reading, net.exponent[1, ray], net.exponent[0, ray])))
    for target in range(net.targets.shape[1]):
        x, y = broadcast(0), broadcast(0)
        for term in range(net.factors.shape[1]):
            product = load_vector(readings, net.factors[0, term], 0) * load_vector(readings, net.factors[1, term], 0)
            x = x + product * net.targets[0, target, term]
            y = y + product * net.targets[1, target, term]
        distance = length(x, y)
        store_vector(net.bearings, 3 * target, 0, x / (distance + net.epsilon))
        store_vector(net.bearings, 3 * target + 1, 0, y / (distance + net.epsilon))
        store_vector(net.bearings, 3 * target + 2, 0, distance)
    for unit in range(len(net.context_sums)):
        total = load_vector(net.genes, net.context_bias + unit, 0)
        weight_row = net.context_weight + unit * len(net.context)
        for index in range(len(net.context)):
            total = multiply_add(
                load_vector(net.genes, weight_row + index, 0), load_vector(readings, net.context[index], 0), total
            )
        store_vector(net.context_sums, unit, 0, total)


@inlined
def _gather_features(net: RayNetworkData, ray: int) -> None:
    features = net.features
    window_size = net.window.shape[1]
    cos = net.cos[ray]
    sin = net.sin[ray]
    for index in range(window_size):
        store_vector(features, index, 0, load_vector(net.nearness, net.window[ray, index], 0))
    reading = load_vector(net.readings, net.inputs[ray], 0)
    store_vector(features, window_size, 0, reading)
    store_vector(features, window_size + 1, 0, broadcast(cos))
    store_vector(features, window_size + 2, 0, broadcast(sin))
    free_distance = multiply_add(reading, net.length[1, ray], net.length[0, ray])
    for row in range(0, len(net.bearings), 3):
        x = load_vector(net.bearings, row, 0)
        y = load_vector(net.bearings, row + 1, 0)
        distance = load_vector(net.bearings, row + 2, 0)
        store_vector(features, window_size + 3 + row, 0, x * cos + y * sin)
        store_vector(features, window_size + 4 + row, 0, y * cos - x * sin)
        store_vector(
            features, window_size + 5 + row, 0, clip((free_distance - distance) * (1 / net.softness) + 1, 0.0, 1.0)
        )


@inlined
def _evaluate_ray(net: RayNetworkData, ray: int) -> Vector:
    """Store the three outputs of `ray`, and return its score. Each feature load is reused by four hidden units."""
    genes = net.genes
    feature_count = len(net.features)
    unit_count = len(net.context_sums)
    score = load_vector(genes, net.out_bias, 0)
    forward = load_vector(genes, net.out_bias + 1, 0)
    turn = load_vector(genes, net.out_bias + 2, 0)
    for index in range(feature_count):
        score = multiply_add(
            load_vector(genes, net.direct_weight + index, 0), load_vector(net.features, index, 0), score
        )
    for first_unit in range(0, unit_count, 4):
        for offset, total in enumerate(_compute_unit_block(net, first_unit)):
            if first_unit + offset < unit_count:
                activation = maximum(total, 0)
                weight_row = net.out_weight + first_unit + offset
                score = multiply_add(load_vector(genes, weight_row, 0), activation, score)
                forward = multiply_add(load_vector(genes, weight_row + unit_count, 0), activation, forward)
                turn = multiply_add(load_vector(genes, weight_row + 2 * unit_count, 0), activation, turn)
    store_vector(net.outputs, 3 * ray, 0, score * net.score_gain)
    store_vector(net.outputs, 3 * ray + 1, 0, forward)
    store_vector(net.outputs, 3 * ray + 2, 0, turn)
    return score * net.score_gain


@inlined
def _compute_unit_block(net: RayNetworkData, first_unit: int) -> tuple[Vector, Vector, Vector, Vector]:
    """Return the weighted sums of four hidden units from `first_unit`. Indices are clamped to the last unit."""
    genes = net.genes
    feature_count = len(net.features)
    last_unit = len(net.context_sums) - 1
    second_unit = min(first_unit + 1, last_unit)
    third_unit = min(first_unit + 2, last_unit)
    fourth_unit = min(first_unit + 3, last_unit)
    first_sum, second_sum = load_vector(net.context_sums, first_unit, 0), load_vector(net.context_sums, second_unit, 0)
    third_sum = load_vector(net.context_sums, third_unit, 0)
    fourth_sum = load_vector(net.context_sums, fourth_unit, 0)
    for index in range(feature_count):
        feature = load_vector(net.features, index, 0)
        weight_row = net.ray_weight + index
        first_sum = multiply_add(load_vector(genes, weight_row + first_unit * feature_count, 0), feature, first_sum)
        second_sum = multiply_add(load_vector(genes, weight_row + second_unit * feature_count, 0), feature, second_sum)
        third_sum = multiply_add(load_vector(genes, weight_row + third_unit * feature_count, 0), feature, third_sum)
        fourth_sum = multiply_add(load_vector(genes, weight_row + fourth_unit * feature_count, 0), feature, fourth_sum)
    return first_sum, second_sum, third_sum, fourth_sum

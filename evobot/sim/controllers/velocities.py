"""The `velocities` controller: a shared network scores candidate velocities, and a softmax blends their commands.

`config/velocity_layout.py` defines the features, and `controllers/velocities.py` is the torch implementation.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evobot.config import velocity_layout
from evobot.sim.controllers.signals import add_weighted_sum, write_commands
from evobot.sim.jit.arrays import load_vector, store_vector, transpose_block
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import clip, exp
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import VECTOR_WIDTH, Vector, broadcast, is_any_true, maximum, minimum, multiply_add, where
from evobot.sim.program import Component
from evobot.sim.state import State
from evobot.world.arena import Arena


@dataclass(frozen=True)
class VelocityNetworkData(NativeStruct):
    """The genes, layout and signal buffers of a `velocities` controller."""

    genes: np.ndarray  # (genes, lanes)
    hidden_weight: int  # the first row of each parameter in `genes`
    context_weight: int
    context_bias: int
    out_weight: int
    direct_weight: int
    input_count: int
    score_gain: float
    crowding_slope: float  # 1 / the squared crowding distance
    crowding_gain: float
    absent_distance: float
    miss_reading: float
    commands: np.ndarray  # this field and the following ones are as in VelocityLayout
    facing_gains: np.ndarray
    velocities: np.ndarray
    headings: np.ndarray
    track_inputs: np.ndarray
    track_points: np.ndarray
    track_gains: np.ndarray
    ray_inputs: np.ndarray
    ray_hits: np.ndarray
    wall_points: np.ndarray
    wall_drifts: np.ndarray
    target_inputs: np.ndarray
    speed_inputs: np.ndarray
    context: np.ndarray
    # Signals, with a column for each lane:
    readings: np.ndarray
    points: np.ndarray  # the x and y of each track or ray hit, relative to the robot's drift at one time
    features: np.ndarray  # (candidates * features, lanes)
    context_sums: np.ndarray
    scores: np.ndarray
    outputs: np.ndarray

    def get_activations(self, lane: int) -> list[np.ndarray]:
        """Return the last step's inputs, softmax weight of each candidate, and commands in `lane`."""
        weights = np.exp(self.scores[:, lane] - self.scores[:, lane].max())
        return [self.readings[: self.input_count, lane], weights / weights.sum(), self.outputs[:, lane]]


def build_component(world: Arena) -> Component:
    """Return the `velocities` controller component."""
    layout = velocity_layout.build_velocity_layout(world)
    row_counts = {
        "genes": world.gene_count,
        "readings": len(world.inputs) + 9,
        "points": 2 * max(layout.track_inputs.shape[1], len(layout.ray_inputs)),
        "features": len(layout.commands) * layout.features,
        "context_sums": world.parameter_shapes["context.bias"][0],
        "scores": len(layout.commands),
        "outputs": len(world.outputs),
    }
    fields: dict[str, Any] = {
        name: allocate_aligned((count, VECTOR_WIDTH), np.float32) for name, count in row_counts.items()
    }
    fields |= {name.replace(".", "_"): gene_slice.start for name, gene_slice in world.gene_slices.items()}
    for name, array in layout._asdict().items():
        fields[name] = np.ascontiguousarray(array, np.uint32 if array.dtype.kind == "i" else np.float32)
    data = VelocityNetworkData(
        **fields,
        input_count=len(world.inputs),
        score_gain=velocity_layout.SCORE_GAIN,
        crowding_slope=velocity_layout.CROWDING_DISTANCE**-2,
        crowding_gain=velocity_layout.CROWDING_GAIN,
        absent_distance=velocity_layout.ABSENT_DISTANCE,
        miss_reading=velocity_layout.MISS_READING,
    )
    return Component(data, step=_run_forward_pass)


def _run_forward_pass(scene: NativeStruct, state: State, net: VelocityNetworkData) -> None:
    for first_input in range(0, net.input_count, 8):
        transpose_block(state.readings, 0, first_input, net.readings)
    store_vector(net.readings, net.input_count, 0, broadcast(0))
    for horizon in range(net.track_points.shape[2]):
        _compute_track_features(net, horizon)
    for sample in range(net.wall_points.shape[2]):
        _compute_wall_features(net, sample)
    for unit in range(len(net.context_sums)):
        total = load_vector(net.genes, net.context_bias + unit, 0)
        for index in range(len(net.context)):
            weight = load_vector(net.genes, net.context_weight + unit * len(net.context) + index, 0)
            total = multiply_add(weight, _load_input(net, net.context[index]), total)
        store_vector(net.context_sums, unit, 0, total)
    max_score = broadcast(-np.inf)
    for candidate in range(len(net.scores)):
        _compute_motion_features(net, candidate)
        max_score = maximum(_score_candidate(net, candidate), max_score)
    for output in range(len(net.outputs)):
        total_weight = broadcast(0)
        command = broadcast(0)
        for candidate in range(len(net.scores)):
            weight = exp(load_vector(net.scores, candidate, 0) - max_score)
            command = multiply_add(weight, net.commands[candidate, output], command)
            total_weight += weight
        command = command / total_weight + _load_input(net, net.target_inputs[1]) * net.facing_gains[output]
        store_vector(net.outputs, output, 0, clip(command, -1.0, 1.0))
    write_commands(state, net.outputs, 0)


@inlined
def _load_input(net: VelocityNetworkData, input_index: int) -> Vector:
    return load_vector(net.readings, input_index, 0)


@inlined
def _count_features(net: VelocityNetworkData) -> int:
    return len(net.features) // len(net.scores)


@inlined
def _compute_squared_distance(net: VelocityNetworkData, point: int, x: float, y: float) -> Vector:
    dx = load_vector(net.points, 2 * point, 0) - x
    dy = load_vector(net.points, 2 * point + 1, 0) - y
    return multiply_add(dx, dx, dy * dy)


@inlined
def _compute_track_features(net: VelocityNetworkData, horizon: int) -> None:
    gains = net.track_gains
    point_count = 0
    for track in range(net.track_inputs.shape[1]):
        is_seen = _load_input(net, net.track_inputs[0, track]) > 0.5
        if is_any_true(is_seen):
            for axis in range(2):
                position = _load_input(net, net.track_inputs[1 + axis, track]) * gains[0, horizon]
                position += _load_input(net, net.track_inputs[3 + axis, track]) * gains[1, horizon]
                position -= _load_input(net, net.speed_inputs[axis]) * gains[2, horizon]
                store_vector(net.points, 2 * point_count + axis, 0, where(is_seen, position, net.absent_distance))
            point_count += 1
    slope = np.float32(-net.crowding_slope)
    for candidate in range(len(net.scores)):
        min_squared_distance = broadcast(net.absent_distance**2)
        crowding = broadcast(0)
        x, y = net.track_points[0, candidate, horizon], net.track_points[1, candidate, horizon]
        for point in range(point_count):
            squared_distance = _compute_squared_distance(net, point, x, y)
            min_squared_distance = minimum(squared_distance, min_squared_distance)
            crowding += maximum(multiply_add(squared_distance, slope, 1.0), 0.0)
        row = candidate * _count_features(net) + horizon
        store_vector(net.features, row, 0, 2 / (1 + min_squared_distance))
        store_vector(net.features, row + net.track_points.shape[2], 0, crowding * net.crowding_gain)


@inlined
def _compute_wall_features(net: VelocityNetworkData, sample: int) -> None:
    for ray in range(len(net.ray_inputs)):
        reading = _load_input(net, net.ray_inputs[ray])
        for axis in range(2):
            position = multiply_add(reading, net.ray_hits[2 * axis + 1, ray], net.ray_hits[2 * axis, ray])
            position -= _load_input(net, net.speed_inputs[axis]) * net.wall_drifts[sample]
            store_vector(
                net.points, 2 * ray + axis, 0, where(reading < net.miss_reading, position, net.absent_distance)
            )
    for candidate in range(len(net.scores)):
        min_squared_distance = broadcast(net.absent_distance**2)
        x, y = net.wall_points[0, candidate, sample], net.wall_points[1, candidate, sample]
        for point in range(len(net.ray_inputs)):
            min_squared_distance = minimum(_compute_squared_distance(net, point, x, y), min_squared_distance)
        row = candidate * _count_features(net) + 2 * net.track_points.shape[2] + sample
        store_vector(net.features, row, 0, 2 / (1 + min_squared_distance * min_squared_distance))


@inlined
def _compute_motion_features(net: VelocityNetworkData, candidate: int) -> None:
    row = candidate * _count_features(net) + 2 * net.track_points.shape[2] + net.wall_points.shape[2]
    cos = _load_input(net, net.target_inputs[0])
    sin = _load_input(net, net.target_inputs[1])
    forward, left = net.velocities[0, candidate], net.velocities[1, candidate]
    progress = cos * forward + sin * left
    continuity = _load_input(net, net.speed_inputs[0]) * forward + _load_input(net, net.speed_inputs[1]) * left
    store_vector(net.features, row, 0, progress)
    store_vector(net.features, row + 1, 0, progress * (1 - _load_input(net, net.target_inputs[2])))
    store_vector(net.features, row + 2, 0, abs(cos * left - sin * forward))
    store_vector(net.features, row + 3, 0, continuity)
    store_vector(net.features, row + 4, 0, broadcast(np.sqrt(forward * forward + left * left)))
    store_vector(net.features, row + 5, 0, cos * net.headings[0, candidate] + sin * net.headings[1, candidate])


@inlined
def _score_candidate(net: VelocityNetworkData, candidate: int) -> Vector:
    count = _count_features(net)
    first_row = candidate * count
    score = add_weighted_sum(broadcast(0), net.genes, net.direct_weight, net.features, first_row, count)
    for unit in range(len(net.context_sums)):
        total = load_vector(net.context_sums, unit, 0)
        total = add_weighted_sum(total, net.genes, net.hidden_weight + unit * count, net.features, first_row, count)
        score = multiply_add(load_vector(net.genes, net.out_weight + unit, 0), maximum(total, 0.0), score)
    store_vector(net.scores, candidate, 0, score * net.score_gain)
    return score * net.score_gain

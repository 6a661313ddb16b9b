"""The `neat` network: nodes in order, each of which reads the inputs, the earlier nodes and the last step's nodes.

Absent links are zero weights, so that 16 different topologies run as one vector. Only as many nodes are evaluated as
the largest running net uses; the others have no outgoing weight, so they cannot affect a result.
"""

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
from evobot.sim.jit.maths import clip, sigmoid, tanh
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import VECTOR_WIDTH, Vector, multiply_add
from evobot.sim.program import Component
from evobot.sim.state import State
from evobot.sim.state_limit import MAX_NODE_VALUE
from evobot.world import World

_ACTIVATIONS = ("tanh", "sigmoid", "relu")


@dataclass(frozen=True)
class GraphNetworkData(NativeStruct):
    """The genes and signal buffers of a `neat` network."""

    genes: np.ndarray  # (genes, lanes)
    scaling: InputScaling
    activation: int  # an index into `_ACTIVATIONS`
    max_command: float
    # The first gene of each parameter:
    input_weights: int
    input_biases: int
    hidden_weights: int
    recurrent_weights: int  # or -1
    output_weights: int
    output_biases: int
    used_node_counts: np.ndarray  # (lanes,)
    # Each (rows, lanes):
    inputs: np.ndarray
    nodes: np.ndarray
    last_nodes: np.ndarray
    commands: np.ndarray

    def get_activations(self, lane: int) -> list[np.ndarray]:
        """Return the last step's scaled inputs, node values and commands in `lane`."""
        return [self.inputs[:, lane], self.nodes[:, lane], self.commands[:, lane]]


def build_component(world: World) -> Component:
    """Return the `neat` network component."""
    config = world.controller
    assert config.type == "neat"
    first_genes = {name: gene_slice.start for name, gene_slice in world.gene_slices.items()}
    net = GraphNetworkData(
        genes=allocate_aligned((world.gene_count, VECTOR_WIDTH), np.float32),
        scaling=build_input_scaling(world),
        activation=_ACTIVATIONS.index(config.activation),
        max_command=np.inf if world.has_discrete_actions else 1.0,
        input_weights=first_genes["input.weight"],
        input_biases=first_genes["input.bias"],
        hidden_weights=first_genes["hidden.weight"],
        recurrent_weights=first_genes.get("recurrent.weight", -1),
        output_weights=first_genes["out.weight"],
        output_biases=first_genes["out.bias"],
        used_node_counts=allocate_aligned(VECTOR_WIDTH, np.int64),
        inputs=allocate_aligned((len(world.inputs), VECTOR_WIDTH), np.float32),
        nodes=allocate_aligned((config.nodes, VECTOR_WIDTH), np.float32),
        last_nodes=allocate_aligned((config.nodes, VECTOR_WIDTH), np.float32),
        commands=allocate_aligned((len(world.outputs), VECTOR_WIDTH), np.float32),
    )
    return Component(net, step=_run_forward_pass, begin=_reset_nodes)


def _reset_nodes(scene: NativeStruct, state: State, net: GraphNetworkData, lane: int) -> None:
    """Clear the nodes of `lane`, and find how many of them it uses."""
    capacity = len(net.nodes)
    for node in range(capacity):
        net.nodes[node, lane] = 0
    count = 0
    for output in range(len(net.commands)):
        count = _include_sources(net, lane, net.output_weights + output * capacity, count)
    node = 0
    while net.recurrent_weights >= 0 and node < count:
        count = _include_sources(net, lane, net.recurrent_weights + node * capacity, count)
        node += 1
    net.used_node_counts[lane] = count


@inlined
def _include_sources(net: GraphNetworkData, lane: int, first_gene: int, count: int) -> int:
    """Return `count`, increased to include each node with a nonzero weight in the row from `first_gene`."""
    for node in range(count, len(net.nodes)):
        if net.genes[first_gene + node, lane] != 0:
            count = node + 1
    return count


@inlined
def _apply_activation(activation: int, x: Vector) -> Vector:
    if activation == 0:
        return tanh(x)
    return sigmoid(x) if activation == 1 else clip(x, 0.0, MAX_NODE_VALUE)


def _run_forward_pass(scene: NativeStruct, state: State, net: GraphNetworkData) -> None:
    genes = net.genes
    capacity = len(net.nodes)
    input_count = len(net.inputs)
    node_count = 0
    for lane in range(VECTOR_WIDTH):
        node_count = max(node_count, net.used_node_counts[lane])
    scale_readings(state, net.scaling, net.inputs)
    for node in range(node_count if net.recurrent_weights >= 0 else 0):
        store_vector(net.last_nodes, node, 0, load_vector(net.nodes, node, 0))
    # `nodes` first holds the weighted sums. Each value is then added to the later sums, which are independent, so that
    # only the activation function is on the chain of dependencies from one node to the next.
    for node in range(node_count):
        total = load_vector(genes, net.input_biases + node, 0)
        total = add_weighted_sum(total, genes, net.input_weights + node * input_count, net.inputs, 0, input_count)
        if net.recurrent_weights >= 0:
            total = add_weighted_sum(
                total, genes, net.recurrent_weights + node * capacity, net.last_nodes, 0, node_count
            )
        store_vector(net.nodes, node, 0, total)
    for node in range(node_count):
        value = _apply_activation(net.activation, load_vector(net.nodes, node, 0))
        store_vector(net.nodes, node, 0, value)
        for target in range(node + 1, node_count):
            weight = load_vector(genes, net.hidden_weights + target * capacity + node, 0)
            store_vector(net.nodes, target, 0, multiply_add(weight, value, load_vector(net.nodes, target, 0)))
    for output in range(len(net.commands)):
        total = load_vector(genes, net.output_biases + output, 0)
        total = add_weighted_sum(total, genes, net.output_weights + output * capacity, net.nodes, 0, node_count)
        store_vector(net.commands, output, 0, clip(total, -net.max_command, net.max_command))
    write_commands(state, net.commands, 0)

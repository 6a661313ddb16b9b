"""Scores the genomes of the neat-python package in evobot's compiled simulator, and converts them to models."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
lazy import neat

from evobot.config.controllers import Graph
from evobot.controllers.model import Model
from evobot.errors import InputError
from evobot.evaluation.evaluate import evaluate
from evobot.resolve.loader import WorldSource, load_world
from evobot.world import World
from evobot.world.compiled import cache_per_world

_GAINS = {"sigmoid": 5.0, "tanh": 2.5, "relu": 1.0}  # by which neat-python scales each activation's argument
_NODE_COUNT_STEP = 16  # capacities are multiples of this, so that few variants of a world are built


class _Node(NamedTuple):
    """One entry of a neat-python network's `node_evals`."""

    key: int
    activation: Any
    aggregation: Any
    bias: float
    response: float
    links: list[tuple[int, float]]


def evaluate_genomes(
    world: WorldSource, genomes: Iterable[Any], config: Any, seed: int = 0, **options: Any
) -> np.ndarray:
    """Set the `fitness` of each genome from the world's formula, and return the values.

    A net's inputs are the world's readings, and its outputs are the commands, exactly as with Gymnasium. All genomes
    run in one call, on the same episodes. A non-finite fitness becomes the lowest finite one.

    Args:
        world: A bundled name, a path, a dict or a world. A loaded world is fastest.
        genomes: neat-python genomes, or the (key, genome) pairs that it passes to a fitness function.
        config: The `neat.Config`.
        seed: The seed for sampling episodes. Change it in each generation of a random world.
        **options: Further arguments of `evobot.evaluate`.

    Raises:
        InputError: The nets do not fit the world, or use a function other than one of sigmoid, tanh and relu, and sum.
    """
    genomes = [genome[1] if isinstance(genome, tuple) else genome for genome in genomes]
    world, chromosomes = _convert_genomes(load_world(world), genomes, config)
    fitness = evaluate(world, chromosomes, seed, **options).fitness
    is_finite = np.isfinite(fitness)
    fitness = np.where(is_finite, fitness, fitness[is_finite].min() if is_finite.any() else 0)
    for genome, value in zip(genomes, fitness.tolist(), strict=True):
        genome.fitness = value
    return fitness


def convert_genome(world: WorldSource, genome: Any, config: Any) -> Model:
    """Return a neat-python genome as a model, to assess, watch, save or export."""
    world, chromosomes = _convert_genomes(load_world(world), [genome], config)
    return Model.from_genes(world, chromosomes[0])


def _convert_genomes(world: World, genomes: list[Any], config: Any) -> tuple[World, np.ndarray]:
    """Return `world` with a `neat` controller that can hold each of `genomes`, and their chromosomes."""
    settings = config.genome_config
    if (settings.num_inputs, settings.num_outputs) != (len(world.inputs), len(world.outputs)):
        raise InputError(
            f"config: has num_inputs={settings.num_inputs} and num_outputs={settings.num_outputs}, but the world "
            f"{world.name!r} needs {len(world.inputs)} and {len(world.outputs)}"
        )
    network_class = neat.nn.FeedForwardNetwork if settings.feed_forward else neat.nn.RecurrentNetwork
    networks = [[_Node(*entry) for entry in network_class.create(genome, config).node_evals] for genome in genomes]
    genes = [genome.nodes[node.key] for genome, nodes in zip(genomes, networks, strict=True) for node in nodes]
    activation = _get_activation(genes)
    capacity = (max(map(len, networks), default=0) // _NODE_COUNT_STEP + 1) * _NODE_COUNT_STEP
    controller = Graph(type="neat", nodes=capacity, activation=activation, recurrent=not settings.feed_forward)
    variants = _get_world_variants(world)
    if controller not in variants:
        variants[controller] = world.replace_team(world.team_name, controller=controller)
    world = variants[controller]
    chromosomes = np.zeros((len(genomes), world.gene_count), np.float32)
    for chromosome, nodes in zip(chromosomes, networks, strict=True):
        _write_network(world, nodes, settings, _GAINS[activation], chromosome)
    return world, chromosomes


@cache_per_world
def _get_world_variants(world: World) -> dict[Graph, World]:
    return {}


def _get_activation(node_genes: list[Any]) -> Any:
    activations = {gene.activation for gene in node_genes} or {"tanh"}
    aggregations = {gene.aggregation for gene in node_genes} - {"sum"}
    if len(activations) > 1 or not activations <= _GAINS.keys() or aggregations:
        raise InputError(
            f"genomes: use {', '.join(sorted(activations | aggregations))}, but a compiled net has the aggregation sum "
            "and one of the activations sigmoid, tanh and relu. To score any other net, pass its `activate` method to "
            "evobot.evaluate"
        )
    return activations.pop()


def _write_network(world: World, nodes: list[_Node], settings: Any, gain: float, chromosome: np.ndarray) -> None:
    """Write the weights of `nodes` into the zeroed `chromosome`. A node that is never evaluated has the value 0."""
    shapes = world.parameter_shapes
    weights = {name: chromosome[gene_slice].reshape(shapes[name]) for name, gene_slice in world.gene_slices.items()}
    node_weights = weights["hidden.weight" if settings.feed_forward else "recurrent.weight"]
    input_indices = {key: index for index, key in enumerate(settings.input_keys)}
    positions = {node.key: position for position, node in enumerate(nodes)}
    for position, node in enumerate(nodes):
        weights["input.bias"][position] = gain * node.bias
        for source, weight in node.links:
            if source in input_indices:
                weights["input.weight"][position, input_indices[source]] = gain * node.response * weight
            elif source in positions:
                node_weights[position, positions[source]] = gain * node.response * weight
    for output, key in enumerate(settings.output_keys):
        if key in positions:
            weights["out.weight"][output, positions[key]] = 1

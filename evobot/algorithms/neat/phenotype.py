"""Converts between genomes and chromosomes of the `neat` controller."""

from typing import cast

import numpy as np

from evobot.algorithms.neat.genomes import Genomes
from evobot.algorithms.neat.innovations import NO_NODE, Innovations
from evobot.config.controllers import Graph
from evobot.errors import InputError
from evobot.sim.genome_kernels import scatter_weights
from evobot.world import World

# The weight and the bias that map an output node's range to commands from -1 to 1.
_READOUTS = {"tanh": (1, 0), "sigmoid": (2, -1), "relu": (1, -1)}


def build_chromosomes(world: World, genomes: Genomes, innovations: Innovations) -> np.ndarray:
    """Return the (genomes, genes) chromosomes, in which each genome's nodes are in order of depth."""
    config = cast(Graph, world.controller)
    first_genes = {name: gene_slice.start for name, gene_slice in world.gene_slices.items()}
    input_count = innovations.bias_node
    rows = np.arange(len(genomes.nodes))[:, None]
    nodes = genomes.nodes[:, : genomes.node_counts.max()]
    order = np.argsort(np.append(innovations.depths, np.inf)[nodes], axis=1, kind="stable")
    positions = np.empty((len(nodes), len(innovations.depths) + 1), np.int16)  # the last column is for `NO_NODE`
    positions[rows, nodes[rows, order]] = np.arange(nodes.shape[1])
    positions[:, :input_count] = np.arange(input_count)
    positions[:, input_count] = 0

    # A link's gene is at its matrix's first gene + the target's position x the row length + the source's position.
    sources = innovations.sources
    is_forward = innovations.depths[sources] < innovations.depths[innovations.targets]
    kinds = np.select([sources < input_count, sources == input_count, is_forward], [0, 1, 2], 3)
    names = ("input.weight", "input.bias", "hidden.weight", "recurrent.weight")
    offsets = np.array([first_genes.get(name, 0) for name in names])[kinds]
    row_lengths = np.array([input_count, 1, config.nodes, config.nodes])[kinds]
    link_fields = np.column_stack([sources, innovations.targets, offsets, row_lengths])
    chromosomes = np.zeros((len(nodes), world.gene_count), np.float32)
    scatter_weights(genomes.links, genomes.weights, genomes.enabled, link_fields, positions, chromosomes)
    readout_genes = np.arange(len(world.outputs)) * config.nodes + positions[:, innovations.output_nodes]
    weight, bias = _READOUTS[config.activation]
    chromosomes[rows, first_genes["out.weight"] + readout_genes] = weight
    chromosomes[:, world.gene_slices["out.bias"]] = bias
    return chromosomes


def create_minimal_genomes(world: World, innovations: Innovations, weights: np.ndarray) -> Genomes:
    """Return genomes that link every input and the bias to every output, with (genomes, links) `weights`."""
    sources, targets = np.meshgrid(np.arange(innovations.bias_node + 1), innovations.output_nodes)
    links = innovations.register_links(sources.ravel(), targets.ravel())
    return _create_genomes(world, links, weights, innovations.output_nodes)


def extract_genome(world: World, innovations: Innovations, chromosome: np.ndarray) -> Genomes:
    """Return the one genome that `build_chromosomes` converts to `chromosome`, and register its structure.

    Raises:
        InputError: NEAT did not make `chromosome`, so its commands are not the last of its nodes.
    """
    shapes = world.parameter_shapes
    matrices = {name: chromosome[gene_slice].reshape(shapes[name]) for name, gene_slice in world.gene_slices.items()}
    hidden_count = int(matrices["out.weight"][0].argmax())
    hidden_nodes = innovations.register_nodes(np.linspace(0, 1, hidden_count + 2)[1:-1])
    nodes = np.concatenate([hidden_nodes, innovations.output_nodes])
    size = len(nodes)
    blocks = [matrices["input.weight"][:size], matrices["input.bias"][:size, None]]
    blocks.append((matrices["hidden.weight"] + matrices.get("recurrent.weight", 0))[:size, :size])
    weights = np.hstack(blocks)
    target_indices, source_indices = np.nonzero(weights)
    sources = np.concatenate([np.arange(innovations.bias_node + 1), nodes])[source_indices]
    links = innovations.register_links(sources, nodes[target_indices])
    if size <= shapes["input.bias"][0]:
        genome = _create_genomes(world, links, weights[None, target_indices, source_indices], np.sort(nodes))
        if np.array_equal(build_chromosomes(world, genome, innovations)[0], chromosome):
            return genome
    raise InputError(
        "start_from: NEAT can start only from a net that it evolved; use `es` or `ga` to continue this one"
    )


def _create_genomes(world: World, links: np.ndarray, weights: np.ndarray, nodes: np.ndarray) -> Genomes:
    node_table = np.full((len(weights), cast(Graph, world.controller).nodes), NO_NODE)
    node_table[:, : len(nodes)] = nodes
    genomes = Genomes(
        np.tile(links, (len(weights), 1)), weights.astype(np.float32), np.ones(weights.shape, bool), node_table
    )
    return genomes.select_rows(np.arange(len(weights)))

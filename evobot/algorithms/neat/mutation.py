"""The mutations of weights and of structure. Each modifies the `rows` of a `Genomes` in place."""

import numpy as np

from evobot.algorithms.neat.genomes import Genomes
from evobot.algorithms.neat.innovations import NULL_LINK, Innovations

_MAX_WEIGHT = 8.0  # larger weights saturate a node, which then drifts where mutations have no effect
_REPLACEMENT_RATE = 0.05  # of the mutated weights
_SIGMA_SPREAD = 4.0  # a child's standard deviation is within this factor of the median
_MIN_MUTATED_LINKS = 2  # on average; a child's rate is log-uniform from this many to all of its links
_LINK_CANDIDATE_COUNT = 8
_NEW_LINK_SIGMA = 1.0


def mutate_weights(genomes: Genomes, rows: np.ndarray, sigma: float, rng: np.random.Generator) -> None:
    """Add normal noise to a random fraction of each genome's weights, or occasionally resample one."""
    links = genomes.links[rows]
    spreads, exponents = rng.random((2, len(rows)))
    sigmas = sigma * _SIGMA_SPREAD ** (2 * spreads - 1)
    rates = (_MIN_MUTATED_LINKS / np.maximum(np.count_nonzero(links, axis=1), 1)) ** exponents
    indices, columns = np.nonzero((rng.random(links.shape, np.float32) < rates[:, None]) & (links != NULL_LINK))
    weights = genomes.weights[rows[indices], columns] + sigmas[indices] * rng.standard_normal(len(indices))
    is_replaced = rng.random(len(weights)) < _REPLACEMENT_RATE
    weights[is_replaced] = rng.normal(0, _NEW_LINK_SIGMA, is_replaced.sum())
    genomes.weights[rows[indices], columns] = np.clip(weights, -_MAX_WEIGHT, _MAX_WEIGHT)


def add_nodes(genomes: Genomes, rows: np.ndarray, innovations: Innovations, rng: np.random.Generator) -> None:
    """Replace one feed-forward link of each genome by a node, whose links in and out have weights 1 and the old one."""
    sources = innovations.sources[genomes.links[rows]]
    is_forward = innovations.depths[sources] < innovations.depths[innovations.targets[genomes.links[rows]]]
    is_eligible = genomes.enabled[rows] & is_forward & (sources != innovations.bias_node)
    columns = (rng.random(is_eligible.shape) + is_eligible).argmax(axis=1)
    is_possible = is_eligible.any(axis=1) & (genomes.node_counts[rows] < genomes.nodes.shape[1])
    rows, columns = rows[is_possible], columns[is_possible]
    nodes = innovations.split_links(genomes.links[rows, columns], rng)
    is_new = (genomes.nodes[rows] != nodes[:, None]).all(axis=1)  # a link may have been split, and enabled again
    rows, columns, nodes = rows[is_new], columns[is_new], nodes[is_new]
    links = genomes.links[rows, columns]
    genomes.nodes[rows, genomes.node_counts[rows]] = nodes
    genomes.enabled[rows, columns] = False
    genomes.append_links(rows, innovations.register_links(innovations.sources[links], nodes), 1.0)
    genomes.append_links(rows, innovations.register_links(np.full_like(nodes, innovations.bias_node), nodes), 0.0)
    outgoing = innovations.register_links(nodes, innovations.targets[links])
    genomes.append_links(rows, outgoing, genomes.weights[rows, columns])


def add_links(
    genomes: Genomes, rows: np.ndarray, innovations: Innovations, is_recurrent: bool, rng: np.random.Generator
) -> None:
    """Give each genome the first of several random links that it lacks or has disabled, if there is one."""
    input_count = innovations.bias_node + 1
    node_counts = genomes.node_counts[rows, None]
    shape = len(rows), _LINK_CANDIDATE_COUNT
    targets = genomes.nodes[rows[:, None], rng.integers(node_counts, size=shape)]
    choices = rng.integers(input_count + node_counts, size=shape)
    sources = np.where(
        choices < input_count, choices, genomes.nodes[rows[:, None], np.maximum(choices - input_count, 0)]
    )
    node_count = len(innovations.depths)
    keys = (innovations.sources * node_count + innovations.targets)[genomes.links[rows]]
    matches = (sources * node_count + targets)[..., None] == keys[:, None]
    is_valid = ~(matches & genomes.enabled[rows, None]).any(axis=2)
    if not is_recurrent:
        is_valid &= innovations.depths[sources] < innovations.depths[targets]
    indices = np.flatnonzero(is_valid.any(axis=1))
    selection = indices, is_valid[indices].argmax(axis=1)
    is_disabled = matches[selection].any(axis=1)
    genomes.enabled[rows[indices[is_disabled]], matches[selection][is_disabled].argmax(axis=1)] = True
    links = innovations.register_links(sources[selection][~is_disabled], targets[selection][~is_disabled])
    genomes.append_links(rows[indices[~is_disabled]], links, rng.normal(0, _NEW_LINK_SIGMA, len(links)))

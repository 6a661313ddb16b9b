"""A population of genomes as padded arrays, with crossover and the compatibility distance."""

from typing import NamedTuple

import numpy as np

from evobot.algorithms.neat.innovations import NO_NODE
from evobot.sim.genome_kernels import compare_weights, cross_weights

_WEIGHT_COEFFICIENT = 1.0  # of the mean weight difference in the distance
_LINK_COEFFICIENT = 0.2  # of each link that only one of two genomes has
_SPARE_COLUMNS = 4  # the most links that one generation's mutations can add


class Genomes(NamedTuple):
    """Genomes, one in each row. A row's unused columns are at its end.

    Attributes:
        links: (genomes, columns): innovation numbers, padded with `NULL_LINK`.
        weights: (genomes, columns) float32.
        enabled: (genomes, columns).
        nodes: (genomes, node capacity): the output nodes and then the hidden ones, padded with `NO_NODE`.
    """

    links: np.ndarray
    weights: np.ndarray
    enabled: np.ndarray
    nodes: np.ndarray

    @property
    def link_counts(self) -> np.ndarray:
        return np.count_nonzero(self.links, axis=1)

    @property
    def node_counts(self) -> np.ndarray:
        return np.count_nonzero(self.nodes != NO_NODE, axis=1)

    def select_rows(self, rows: np.ndarray) -> Genomes:
        """Return a copy of the genomes `rows`, with enough unused columns for one generation's mutations."""
        column_count = np.count_nonzero(self.links[rows].any(axis=0)) + _SPARE_COLUMNS
        copied_count = min(column_count, self.links.shape[1])
        arrays = [np.zeros((len(rows), column_count), array.dtype) for array in self[:3]]
        for array, source in zip(arrays, self[:3], strict=True):
            array[:, :copied_count] = source[rows, :copied_count]
        return Genomes(arrays[0], arrays[1], arrays[2], self.nodes[rows])

    def append_links(self, rows: np.ndarray, links: np.ndarray, weights: np.ndarray | float) -> None:
        """Add one enabled link to each of the distinct `rows`, in place."""
        columns = np.count_nonzero(self.links[rows], axis=1)
        self.links[rows, columns] = links
        self.weights[rows, columns] = weights
        self.enabled[rows, columns] = True


def cross_genomes(
    genomes: Genomes, parents: np.ndarray, mates: np.ndarray, link_count: int, rng: np.random.Generator
) -> Genomes:
    """Return children with the structure of the rows `parents`, and each weight that `mates` share from either."""
    children = genomes.select_rows(parents)
    is_from_mate = rng.integers(2, size=children.links.shape, dtype=bool)
    table = np.full(link_count, np.nan, np.float32)
    cross_weights(genomes.links, genomes.weights, mates, children.links, is_from_mate, table, children.weights)
    return children


def compute_distances(representatives: Genomes, genomes: Genomes, link_count: int) -> np.ndarray:
    """Return the (representatives, genomes) compatibility distances. Excess and disjoint links count alike."""
    results = np.empty((2, len(representatives.links), len(genomes.links)))
    table = np.full(link_count, np.nan, np.float32)
    compare_weights(representatives.links, representatives.weights, genomes.links, genomes.weights, table, results)
    shared_counts, total_differences = results
    unshared_counts = representatives.link_counts[:, None] + genomes.link_counts - 2 * shared_counts
    return _LINK_COEFFICIENT * unshared_counts + _WEIGHT_COEFFICIENT * total_differences / np.maximum(shared_counts, 1)

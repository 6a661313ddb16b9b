"""The inner loops of NEAT's breeding, which are here because the compile cache is keyed by the source of `sim`.

`links` and `weights` have a row for each genome, as in `algorithms/neat/genomes.py`, and link 0 pads a row. `table` is
scratch space with an entry for each innovation number, which is NaN between calls.
"""

import math

import numpy as np

from evobot.sim.jit.decorators import inlined, kernel


@inlined
def _fill_table(table: np.ndarray, links: np.ndarray, weights: np.ndarray, row: int, is_clearing: bool) -> None:
    for column in range(links.shape[1]):
        table[links[row, column]] = math.nan if is_clearing else weights[row, column]
    table[0] = math.nan


@kernel
def cross_weights(
    links: np.ndarray,
    weights: np.ndarray,
    mates: np.ndarray,
    child_links: np.ndarray,
    is_from_mate: np.ndarray,
    table: np.ndarray,
    child_weights: np.ndarray,
) -> None:
    """Where `is_from_mate`, replace each child's weight by that of its row of `mates`, if that genome has the link."""
    for child in range(len(mates)):
        _fill_table(table, links, weights, mates[child], False)
        for column in range(child_links.shape[1]):
            weight = table[child_links[child, column]]
            is_replaced = is_from_mate[child, column] & (weight == weight)
            child_weights[child, column] = weight if is_replaced else child_weights[child, column]
        _fill_table(table, links, weights, mates[child], True)


@kernel
def compare_weights(
    reference_links: np.ndarray,
    reference_weights: np.ndarray,
    links: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    results: np.ndarray,
) -> None:
    """Set the (2, references, genomes) `results` to the number of shared links, and their total weight difference."""
    for reference in range(len(reference_links)):
        _fill_table(table, reference_links, reference_weights, reference, False)
        for row in range(len(links)):
            shared_count = 0
            total = 0.0
            for column in range(links.shape[1]):
                if not links[row, column]:
                    break
                difference = abs(table[links[row, column]] - weights[row, column])
                shared_count += difference == difference
                total += difference if difference == difference else 0.0
            results[0, reference, row] = shared_count
            results[1, reference, row] = total
        _fill_table(table, reference_links, reference_weights, reference, True)


@kernel
def scatter_weights(
    links: np.ndarray,
    weights: np.ndarray,
    enabled: np.ndarray,
    link_fields: np.ndarray,
    positions: np.ndarray,
    chromosomes: np.ndarray,
) -> None:
    """Write each enabled link's weight into its genome's chromosome.

    Args:
        links: (genomes, columns).
        weights: (genomes, columns).
        enabled: (genomes, columns).
        link_fields: (innovations, 4): a link's source, its target, and its matrix's first gene and row length.
        positions: (genomes, nodes): each node's row or column in those matrices.
        chromosomes: (genomes, genes).
    """
    for row in range(len(links)):
        for column in range(links.shape[1]):
            if enabled[row, column]:
                link = links[row, column]
                gene = link_fields[link, 2] + positions[row, link_fields[link, 1]] * link_fields[link, 3]
                chromosomes[row, gene + positions[row, link_fields[link, 0]]] = weights[row, column]

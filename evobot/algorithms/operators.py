"""The GA's operators. Each is vectorized over chromosomes, and samples only from its `rng` argument."""

import numpy as np
from numpy.random import Generator

from evobot.config.algorithms import Crossover, Genes, Mutation, Selection


def sample_genes(settings: Genes, rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Return genes of `shape`, sampled from a zero-mean normal or uniform distribution."""
    if settings.type == "normal":
        return settings.scale * rng.standard_normal(shape, np.float32)
    return settings.scale * (2 * rng.random(shape, np.float32) - 1)


def select_parents(settings: Selection, rng: Generator, fitness: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of `count` parents. Non-finite values in `fitness` must already be -inf."""
    if settings.type == "top":
        return rng.choice(argsort_descending(fitness)[: settings.size], count)
    if settings.type == "tournament":
        contestants = rng.integers(len(fitness), size=(count, settings.size))
        return contestants[np.arange(count), fitness[contestants].argmax(axis=1)]
    is_finite = np.isfinite(fitness)
    scaled = np.where(is_finite, fitness, 0) / max(np.abs(fitness[is_finite]).max(initial=0), 1e-300)
    weights = np.where(is_finite, scaled - min(scaled.min(), 0), 0)  # shifted so that the minimum is at least 0
    if not weights.any():
        weights = is_finite + 1e-300
    return rng.choice(len(fitness), count, p=weights / weights.sum())


def apply_crossover(
    settings: Crossover, rng: Generator, first_parents: np.ndarray, second_parents: np.ndarray
) -> np.ndarray:
    """Return one child per pair of (n, genes) parents. Without crossover, a child is a copy of its first parent."""
    children = first_parents.copy()
    crossover_rows = np.flatnonzero(rng.random(len(children)) < settings.rate)
    gene_count = children.shape[1]
    if settings.type == "uniform":
        from_second_parent = rng.integers(2, size=(len(crossover_rows), gene_count), dtype=bool)
    else:
        from_second_parent = np.arange(gene_count) >= rng.integers(1, max(gene_count, 2), size=(len(crossover_rows), 1))
    children[crossover_rows] = np.where(
        from_second_parent, second_parents[crossover_rows], first_parents[crossover_rows]
    )
    return children


def apply_mutation(settings: Mutation, genes: Genes, rng: Generator, children: np.ndarray) -> np.ndarray:
    """Return a copy of the (n, genes) `children`, with each gene mutated with probability `settings.rate`."""
    flat = children.flatten()
    mutated_indices = np.flatnonzero(rng.random(len(flat), np.float32) < settings.rate)
    if settings.type == "redraw":
        flat[mutated_indices] = sample_genes(genes, rng, mutated_indices.shape)
    else:
        noise = Genes.model_construct(type="normal" if settings.type == "gaussian" else "uniform", scale=settings.scale)
        flat[mutated_indices] += sample_genes(noise, rng, mutated_indices.shape)
    return flat.reshape(children.shape)


def argsort_descending(fitness: np.ndarray) -> np.ndarray:
    """Return the indices that sort `fitness` in descending order. The sort is stable."""
    return np.argsort(-fitness, kind="stable")

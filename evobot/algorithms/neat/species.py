"""Divides a population into species, and shares the offspring among them."""

from typing import NamedTuple

import numpy as np

from evobot.algorithms.neat.genomes import Genomes, compute_distances

_THRESHOLD_STEP = 1.08
_PROTECTED_SPECIES_COUNT = 2
_MAX_SPECIES_RATIO = 1.2  # to the target; beyond it a genome joins the nearest species, however distant


class Species(NamedTuple):
    """The species of one generation.

    Attributes:
        members: (genomes,): each genome's species, as an index into the other arrays.
        identifiers: (species,): numbers that stay the same between generations.
        best_fitness: (species,): the best in any generation.
        stagnant_generations: (species,): the number since that fitness.
        threshold: (): the compatibility distance within which a genome joins a species.
        next_identifier: ().
    """

    members: np.ndarray
    identifiers: np.ndarray
    best_fitness: np.ndarray
    stagnant_generations: np.ndarray
    threshold: np.ndarray
    next_identifier: np.ndarray

    def keep_species(self, indices: np.ndarray) -> Species:
        """Return only the ascending `indices`, with `members` renumbered."""
        return self._replace(
            members=np.searchsorted(indices, self.members),
            identifiers=self.identifiers[indices],
            best_fitness=self.best_fitness[indices],
            stagnant_generations=self.stagnant_generations[indices],
        )


def create_first_species(genomes: Genomes, link_count: int) -> Species:
    """Return one species of all `genomes`, with a threshold at which about a tenth of them are outliers."""
    distances = compute_distances(genomes.select_rows(np.array([0])), genomes, link_count)
    return Species(
        members=np.zeros(len(genomes.links), int),
        identifiers=np.array([0]),
        best_fitness=np.array([-np.inf]),
        stagnant_generations=np.array([0]),
        threshold=np.array(max(np.quantile(distances, 0.9), 0.1), float),
        next_identifier=np.array(1),
    )


def assign_species(
    species: Species, representatives: Genomes, genomes: Genomes, link_count: int, target_count: int
) -> Species:
    """Put each of `genomes` in the nearest of `species`. One that is compatible with none founds a new species."""
    distances = compute_distances(representatives, genomes, link_count)
    members = distances.argmin(axis=0)
    nearest_distances = distances.min(axis=0)
    count = len(distances)
    while count < _MAX_SPECIES_RATIO * target_count and nearest_distances.max() > species.threshold:
        founder = genomes.select_rows(nearest_distances.argmax(keepdims=True))
        (founder_distances,) = compute_distances(founder, genomes, link_count)
        members[founder_distances < nearest_distances] = count
        nearest_distances = np.minimum(nearest_distances, founder_distances)
        count += 1
    new_count = count - len(distances)
    occupied = np.unique(members)
    return Species(
        members=members,
        identifiers=np.concatenate([species.identifiers, species.next_identifier + np.arange(new_count)]),
        best_fitness=np.concatenate([species.best_fitness, np.full(new_count, -np.inf)]),
        stagnant_generations=np.concatenate([species.stagnant_generations, np.zeros(new_count, int)]),
        threshold=np.array(species.threshold * _THRESHOLD_STEP ** np.sign(len(occupied) - target_count)),
        next_identifier=np.array(species.next_identifier + new_count),
    ).keep_species(occupied)


def allocate_offspring(species: Species, fitness: np.ndarray, population: int, stagnation: int) -> np.ndarray:
    """Return each species' number of offspring, in proportion to its mean rank squared, or 0 if it is stagnant.

    This is explicit fitness sharing. Ranks make it independent of the fitness formula's offset and scale.
    """
    ranks = (np.searchsorted(np.sort(fitness), fitness, "right") / len(fitness)) ** 2
    shares = np.bincount(species.members, ranks) / np.bincount(species.members)
    best_ranks = np.zeros(len(shares))
    np.maximum.at(best_ranks, species.members, ranks)
    is_alive = species.stagnant_generations < stagnation
    is_alive[np.argsort(-best_ranks, kind="stable")[:_PROTECTED_SPECIES_COUNT]] = True
    boundaries = np.cumsum(shares * is_alive)
    return np.diff(np.rint(boundaries / boundaries[-1] * population).astype(int), prepend=0)

"""The interface between the trainer and an optimization algorithm."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from evobot.controllers.initialization import apply_heuristic_initialization, sample_initial_genes
from evobot.io.serialization import Arrays
from evobot.world import World

_CANDIDATE_COUNT = 3


@dataclass(frozen=True)
class AlgorithmContext:
    """The constructor arguments of an algorithm.

    Attributes:
        world: The world, whose `evolution` has the settings.
        seed: The run's seed. The same seed and scores must give the same chromosomes.
        gene_count: The length of a chromosome.
        start: The (n, gene_count) chromosomes of a warm start, or None.
        has_custom_module: Whether the genes are those of a custom module instead of `world.controller`.
    """

    world: World
    seed: int
    gene_count: int
    start: np.ndarray | None = None
    has_custom_module: bool = False

    def create_heuristic_genes(self) -> np.ndarray | None:
        """Return the hand-set weights, or None if `evolution.initialization` is random or there are none."""
        if self.has_custom_module or self.world.evolution.initialization == "random":
            return None
        genes = sample_initial_genes(self.gene_count, self.seed)
        heuristic_genes = apply_heuristic_initialization(self.world, genes)
        return None if np.array_equal(genes, heuristic_genes) else heuristic_genes


class EpisodeSampling(Enum):
    """The assignment of training episodes to the chromosomes of a generation."""

    SHARED = auto()  # all run the same episodes, which are resampled for each generation
    PER_PAIR = auto()  # each pair of adjacent chromosomes runs its own range of episodes from a pool


class Candidates(NamedTuple):
    """The chromosomes that are compared with the champion in the validation episodes.

    Attributes:
        chromosomes: (n, genes), where n may be 0.
        indices: The row indices of `chromosomes` in the population, or None if the candidates are not population rows.
    """

    chromosomes: np.ndarray
    indices: np.ndarray | None = None


class GenerationFeedback(NamedTuple):
    """The state of a run at the end of a generation.

    Attributes:
        step_count: The control step count of the generation's training episodes.
        champion_fitness: The champion's validation fitness, or None if the opponents are non-stationary.
        champion_success: The champion's validation success rate, or NaN in a world with no `fitness.success`.
    """

    step_count: float
    champion_fitness: float | None
    champion_success: float


class Algorithm(ABC):
    """An ask-and-tell optimizer.

    In each generation the trainer calls `ask`, `tell`, `get_candidates`, `update_schedule` and `state_dict`, in that
    order. `registry.ALGORITHMS` creates one from an `AlgorithmContext`.
    """

    @abstractmethod
    def ask(self) -> np.ndarray:
        """Return the next generation's (population, genes) chromosomes."""

    @abstractmethod
    def tell(self, chromosomes: np.ndarray, fitness: np.ndarray, behaviours: np.ndarray) -> None:
        """Update the state with the scores of the `chromosomes` returned by `ask`.

        Args:
            chromosomes: (population, genes) float32.
            fitness: (population,), where higher is better, and non-finite values are replaced by -inf.
            behaviours: (population, formulas): the values of `evolution.behaviour`.
        """

    @abstractmethod
    def state_dict(self) -> Arrays:
        """Return the state that `load_state_dict` requires to resume exactly. Later calls do not modify the arrays."""

    @abstractmethod
    def load_state_dict(self, state: Arrays) -> None:
        """Restore a `state_dict` into a newly created algorithm.

        Raises:
            KeyError: `state` is from another algorithm.
        """

    def get_episode_sampling(self) -> EpisodeSampling:
        """Return the `EpisodeSampling` that assigns training episodes to chromosomes."""
        return EpisodeSampling.SHARED

    def get_candidates(
        self, chromosomes: np.ndarray, fitness: np.ndarray, generation: int, is_final: bool
    ) -> Candidates:
        """Return the chromosomes to validate after `tell`: by default, the three with the highest fitness.

        `is_final` is true if the run will stop after this generation, at its `generations` or its `max_steps`.
        """
        indices = np.argsort(-fitness, kind="stable")[:_CANDIDATE_COUNT]
        return Candidates(chromosomes[indices], indices)

    def update_schedule(self, feedback: GenerationFeedback) -> None:  # noqa: B027
        """Update any decay schedule from `feedback`. The default implementation does nothing."""

    def get_progress(self) -> float:
        """Return the progress towards the algorithm's own stopping criterion, from 0 to 1. The default is 0."""
        return 0.0

    def get_archive(self) -> Arrays | None:
        """Return the archived `chromosomes`, `fitness` and `behaviours`, or None if the algorithm has no archive."""
        return None

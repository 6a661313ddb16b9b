"""Novelty search, after Lehman and Stanley (2011)."""

import numpy as np
lazy from scipy.spatial import KDTree

from evobot.algorithms.archive import ArchiveAlgorithm
from evobot.algorithms.base import AlgorithmContext
from evobot.config.algorithms import NoveltyConfig

_NEIGHBOUR_COUNT = 15


class NoveltySearch(ArchiveAlgorithm):
    """The GA, selecting for distance from the archived behaviours instead of for fitness."""

    def __init__(self, context: AlgorithmContext) -> None:
        super().__init__(context)
        self._threshold = context.world.evolution.get_options(NoveltyConfig).novelty_threshold

    def ask(self) -> np.ndarray:
        return self._genetic.ask()

    def tell(self, chromosomes: np.ndarray, fitness: np.ndarray, behaviours: np.ndarray) -> None:
        behaviours = self._normalize_behaviours(behaviours)
        novelty = np.full(len(fitness), self._threshold, float)  # so the whole first generation is archived
        if neighbour_count := min(len(self._fitness), _NEIGHBOUR_COUNT):
            distances, _ = KDTree(self._behaviours).query(behaviours, range(1, neighbour_count + 1))
            novelty = distances.mean(axis=1)
        if (is_novel := novelty >= self._threshold).any():
            self._append_entries(chromosomes[is_novel], fitness[is_novel], behaviours[is_novel])
        self._genetic.tell(chromosomes, novelty)

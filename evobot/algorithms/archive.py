"""The base class of novelty search and MAP-Elites: an archive of behaviours, and the GA's operators.

Their archives follow the rules of pyribs' ProximityArchive and GridArchive, as the tests verify. pyribs is not
used because its import takes many times as long as training on a maze.
"""

import numpy as np

from evobot.algorithms.base import Algorithm, AlgorithmContext
from evobot.algorithms.genetic import GA
from evobot.io.serialization import Arrays

_MAX_NORMALIZED_BEHAVIOUR = 1e6


class ArchiveAlgorithm(Algorithm):
    """An algorithm with an archive, whose arrays have one row per entry and are replaced instead of modified."""

    def __init__(self, context: AlgorithmContext) -> None:
        training = context.world.evolution
        self._genetic = GA.from_context(context)
        self._ranges = np.array(training.behaviour_ranges, float)  # (behaviours, 2), or empty until generation 0
        self._chromosomes = np.empty((0, context.gene_count), np.float32)
        self._fitness = np.empty(0)
        self._behaviours = np.empty((0, len(training.behaviour)))  # normalized

    def get_archive(self) -> Arrays:
        low, high = self._ranges.T
        behaviours = low + self._behaviours * (high - low)
        return {"chromosomes": self._chromosomes, "fitness": self._fitness, "behaviours": behaviours}

    def state_dict(self) -> Arrays:
        return self._genetic.state_dict() | {
            "archive.ranges": self._ranges,
            "archive.chromosomes": self._chromosomes,
            "archive.fitness": self._fitness,
            "archive.behaviours": self._behaviours,
        }

    def load_state_dict(self, state: Arrays) -> None:
        self._genetic.load_state_dict(state)
        self._ranges = state["archive.ranges"]
        self._chromosomes = state["archive.chromosomes"]
        self._fitness = state["archive.fitness"]
        self._behaviours = state["archive.behaviours"]

    def _normalize_behaviours(self, behaviours: np.ndarray) -> np.ndarray:
        """Return `behaviours` scaled so that each range is [0, 1].

        An unspecified range defaults to that of the first generation, extended by its width on each side.
        """
        if not self._ranges.size:
            finite = np.nan_to_num(behaviours, posinf=0, neginf=0)
            margin = np.maximum(np.ptp(finite, axis=0), 1e-3)
            self._ranges = np.column_stack([finite.min(axis=0) - margin, finite.max(axis=0) + margin])
        low, high = self._ranges.T
        normalized = np.nan_to_num((behaviours - low) / (high - low))
        return np.clip(normalized, -_MAX_NORMALIZED_BEHAVIOUR, _MAX_NORMALIZED_BEHAVIOUR)

    def _append_entries(self, chromosomes: np.ndarray, fitness: np.ndarray, behaviours: np.ndarray) -> None:
        """Append rows by allocating new arrays, so that earlier references remain unchanged."""
        self._chromosomes = np.concatenate([self._chromosomes, chromosomes])
        self._fitness = np.concatenate([self._fitness, fitness])
        self._behaviours = np.concatenate([self._behaviours, behaviours])

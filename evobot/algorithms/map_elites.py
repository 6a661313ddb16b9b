"""MAP-Elites, after Mouret and Clune (2015)."""

import numpy as np

from evobot.algorithms.archive import ArchiveAlgorithm
from evobot.algorithms.base import AlgorithmContext
from evobot.algorithms.operators import argsort_descending
from evobot.config.algorithms import MapElitesConfig
from evobot.io.serialization import Arrays

_BOUNDARY_TOLERANCE = 1e-6  # of a cell; a behaviour that rounding puts this far below a cell is in it
_EMPTY = -1


class MapElites(ArchiveAlgorithm):
    """Keeps the fittest chromosome in each cell of a grid of behaviours, and samples parents uniformly."""

    def __init__(self, context: AlgorithmContext) -> None:
        super().__init__(context)
        training = context.world.evolution
        self._cells_per_axis = training.get_options(MapElitesConfig).cells
        self._elite_rows = np.full((self._cells_per_axis,) * len(training.behaviour), _EMPTY, np.int32)

    def ask(self) -> np.ndarray:
        if not len(self._fitness):
            return self._genetic.ask()
        rng = self._genetic.create_generator()
        parent_rows = rng.integers(len(self._fitness), size=(2, self._genetic.population_size))
        return self._genetic.breed_children(rng, *self._chromosomes[parent_rows])

    def tell(self, chromosomes: np.ndarray, fitness: np.ndarray, behaviours: np.ndarray) -> None:
        behaviours = self._normalize_behaviours(behaviours)
        order = argsort_descending(fitness)
        cells, first_indices = np.unique(self._find_cells(behaviours[order]), return_index=True)
        candidates = order[first_indices]  # the generation's best in each of `cells`
        is_empty = self._elite_rows.flat[cells] == _EMPTY
        rows = self._elite_rows.flat[cells[~is_empty]]
        new_indices = candidates[is_empty]
        self._elite_rows.flat[cells[is_empty]] = len(self._fitness) + np.arange(len(new_indices))
        # Appending copies the arrays, so the in-place writes below are safe.
        self._append_entries(chromosomes[new_indices], fitness[new_indices], behaviours[new_indices])

        is_better = fitness[candidates[~is_empty]] > self._fitness[rows]
        rows, improved_indices = rows[is_better], candidates[~is_empty][is_better]
        self._chromosomes[rows] = chromosomes[improved_indices]
        self._fitness[rows] = fitness[improved_indices]
        self._behaviours[rows] = behaviours[improved_indices]
        self._genetic.tell(chromosomes, fitness)

    def load_state_dict(self, state: Arrays) -> None:
        super().load_state_dict(state)
        self._elite_rows.flat[self._find_cells(self._behaviours)] = np.arange(len(self._fitness))

    def _find_cells(self, behaviours: np.ndarray) -> np.ndarray:
        """Return the flat index of each normalized behaviour's cell."""
        coordinates = (behaviours * self._cells_per_axis + _BOUNDARY_TOLERANCE).astype(int)
        return np.ravel_multi_index(coordinates.T, self._elite_rows.shape, "clip")

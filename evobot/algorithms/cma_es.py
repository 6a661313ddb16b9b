"""CMA-ES, implemented with the cmaes package."""

import functools

import numpy as np
lazy import cmaes
lazy from threadpoolctl import ThreadpoolController

from evobot.algorithms.base import Algorithm, AlgorithmContext
from evobot.algorithms.operators import argsort_descending
from evobot.config.algorithms import CmaEsConfig
from evobot.io.serialization import Arrays
from evobot.seeds import BREEDING

_MAX_FULL_COVARIANCE_GENES = 100  # above this only the variances adapt, or sampling would take longer than scoring
_MAX_GENE_MAGNITUDE = 1e6
# The attributes of a cmaes optimizer that change. It has no public way to save them without pickle, so its version is
# pinned. The eigendecomposition, `_B` and `_D`, is None until it is needed, and computing it also rounds `_C`.
_OPTIMIZER_ATTRIBUTES = ("_mean", "_sigma", "_C", "_p_sigma", "_pc", "_g", "_funhist_values", "_B", "_D")


@functools.cache
def _get_thread_pools() -> ThreadpoolController:
    """Return the BLAS thread controller. On small matrices, threads give no speed-up and can change rounding."""
    return ThreadpoolController()


class CmaEs(Algorithm):
    """CMA-ES with a restart from the initial distribution after convergence or divergence.

    The initial mean is zero with sigma `genes.scale`, or a warm start or hand-set weights with `mutation.scale`.
    """

    def __init__(self, context: AlgorithmContext) -> None:
        config = context.world.evolution.get_options(CmaEsConfig)
        self._seed = context.seed
        self._population_size = context.world.evolution.population
        start = context.create_heuristic_genes() if context.start is None else context.start[0]
        self._initial_mean = np.zeros(context.gene_count) if start is None else start.astype(float)
        self._initial_sigma = config.genes.scale if start is None else config.mutation.scale
        self._start_optimizer(restart_count=0)

    def ask(self) -> np.ndarray:
        with _get_thread_pools().limit(limits=1):
            return np.array([self._optimizer.ask() for _ in range(self._population_size)], np.float32)

    def tell(self, chromosomes: np.ndarray, fitness: np.ndarray, behaviours: np.ndarray) -> None:
        ranks = np.argsort(argsort_descending(fitness))  # cmaes minimizes, uses only the order, and rejects infinities
        with _get_thread_pools().limit(limits=1):
            self._optimizer.tell(list(zip(chromosomes.astype(float), ranks.astype(float), strict=True)))
            if self._optimizer.should_stop() or np.abs(chromosomes).max() > _MAX_GENE_MAGNITUDE:
                self._start_optimizer(self._restart_count + 1)

    def state_dict(self) -> Arrays:
        attributes = {name: getattr(self._optimizer, name, None) for name in _OPTIMIZER_ATTRIBUTES}
        _, rng_keys, *rng_scalars = self._optimizer._rng.get_state()
        state = {"restart_count": self._restart_count, "rng_keys": rng_keys, "rng_scalars": rng_scalars}
        return {key: np.array(value) for key, value in (state | attributes).items() if value is not None}

    def load_state_dict(self, state: Arrays) -> None:
        self._start_optimizer(int(state["restart_count"]))
        for name in state.keys() & _OPTIMIZER_ATTRIBUTES:
            setattr(self._optimizer, name, state[name].copy() if state[name].ndim else state[name].item())
        position, has_gaussian, gaussian = state["rng_scalars"]
        self._optimizer._rng.set_state(("MT19937", state["rng_keys"], int(position), int(has_gaussian), gaussian))

    def _start_optimizer(self, restart_count: int) -> None:
        seeds = np.random.default_rng((BREEDING, 0, self._seed)).integers(2**32, size=restart_count + 1)
        optimizer_class = cmaes.CMA if len(self._initial_mean) <= _MAX_FULL_COVARIANCE_GENES else cmaes.SepCMA
        self._restart_count = restart_count
        self._optimizer = optimizer_class(
            self._initial_mean.copy(), self._initial_sigma, seed=int(seeds[-1]), population_size=self._population_size
        )
        self._optimizer._funhist_values[:] = 0  # it is uninitialized memory, which would end up in the checkpoint

"""An evolution strategy for noisy tasks, after Salimans and others (2017).

Chromosomes are sampled in antithetic pairs around one mean. Both members of a pair run the same episodes, and episodes
differ between pairs, so an update covers many layouts and the episode noise cancels. Adam updates the mean with the
gradient estimated from the fitness differences within pairs.
"""

from dataclasses import dataclass, replace

import numpy as np

from evobot.algorithms.base import Algorithm, AlgorithmContext, Candidates, EpisodeSampling, GenerationFeedback
from evobot.config.algorithms import EvolutionStrategyConfig
from evobot.controllers.initialization import sample_initial_genes
from evobot.io.serialization import Arrays
from evobot.seeds import BREEDING

_MOMENTUM_DECAY = 0.8
_VARIANCE_DECAY = 0.99
_AVERAGE_DECAY = 0.8  # of the moving average of the mean
# A plateau is a number of generations in which the champion's fitness gains less than this fraction.
_MIN_RELATIVE_GAIN = 0.003
_PLATEAU_GENERATIONS = 150  # long, since a plateau with many failures may still end in a new strategy
_SOLVED_PLATEAU_GENERATIONS = 40
_SOLVED_SUCCESS_RATE = 0.98
_STUCK_SUCCESS_RATE = 0.2  # below this, a plateau restarts the search instead of advancing the decay
_MAX_RESTART_BUDGET_FRACTION = 0.6
_RESTART_SCHEDULE_STEP = 0.1  # so that a run whose episodes end at once also finishes
_PLATEAU_SCHEDULE_STEP = 1 / 3  # the fraction of the step budget that a plateau consumes


@dataclass(frozen=True)
class _State:
    """The state of the Adam optimizer and of the decay schedule."""

    mean: np.ndarray
    average: np.ndarray
    momentum: np.ndarray
    variance: np.ndarray
    update_count: int = 0
    last_gain_update: int = 0
    budget_fraction: float = 0.0
    best_fitness: float = -np.inf
    restart_update: int = 0  # the update count at the last restart, or 0
    restart_budget_fraction: float = 0.0

    @property
    def decay_fraction(self) -> float:
        """The consumed fraction of the budget that was left at the last restart."""
        return min((self.budget_fraction - self.restart_budget_fraction) / (1 - self.restart_budget_fraction), 1)


class EvolutionStrategy(Algorithm):
    """An evolution strategy whose sigma and learning rate decay as `evolution.budget` is consumed."""

    def __init__(self, context: AlgorithmContext) -> None:
        self._training = context.world.evolution
        self._config = self._training.get_options(EvolutionStrategyConfig)
        self._seed = context.seed
        self._context = context
        self._is_noisy = context.world.is_random
        self._noise: tuple[int, np.ndarray] | None = None  # an update count and its noise, from `ask` until `tell`
        mean = _create_initial_mean(context)
        self._state = _State(mean=mean, average=mean, momentum=np.zeros(len(mean)), variance=np.zeros(len(mean)))

    def ask(self) -> np.ndarray:
        """Return (population, genes) chromosomes, with each antithetic pair in adjacent rows."""
        state = self._state
        steps = self._config.sigma * (1 - 0.5 * state.decay_fraction) * self._sample_noise()
        return (state.mean + np.stack([steps, -steps], axis=1)).reshape(2 * len(steps), -1).astype(np.float32)

    def tell(self, chromosomes: np.ndarray, fitness: np.ndarray, behaviours: np.ndarray) -> None:
        state = self._state
        count = state.update_count + 1 - state.restart_update
        gradient = np.einsum("p,pg->g", normalize_pair_differences(fitness), self._sample_noise()) / (len(fitness) // 2)
        momentum = _MOMENTUM_DECAY * state.momentum + (1 - _MOMENTUM_DECAY) * gradient
        variance = _VARIANCE_DECAY * state.variance + (1 - _VARIANCE_DECAY) * gradient**2
        step = momentum / (1 - _MOMENTUM_DECAY**count) / (np.sqrt(variance / (1 - _VARIANCE_DECAY**count)) + 1e-8)
        learning_rate = self._config.learning_rate * (1 - 0.9 * state.decay_fraction)
        mean = state.mean + learning_rate * step
        decay = min(_AVERAGE_DECAY, count / (count + 10))
        average = decay * state.average + (1 - decay) * mean
        self._state = replace(
            state, mean=mean, average=average, momentum=momentum, variance=variance, update_count=state.update_count + 1
        )

    def get_episode_sampling(self) -> EpisodeSampling:
        return EpisodeSampling.PER_PAIR if self._is_noisy else EpisodeSampling.SHARED

    def get_candidates(
        self, chromosomes: np.ndarray, fitness: np.ndarray, generation: int, is_final: bool
    ) -> Candidates:
        if not self._is_noisy:
            return super().get_candidates(chromosomes, fitness, generation, is_final)
        # Each pair runs different episodes, so the top fitness values are biased upward. The moving average is not.
        is_due = generation % self._config.validation_interval == 0 or is_final
        return Candidates(self._state.average.astype(np.float32)[None] if is_due else chromosomes[:0])

    def update_schedule(self, feedback: GenerationFeedback) -> None:
        """Advance the decay by the generation's control steps, and further at the end of a plateau."""
        state, fitness = self._state, feedback.champion_fitness
        state = replace(state, budget_fraction=state.budget_fraction + feedback.step_count / self._config.budget)
        is_solved = feedback.champion_success >= _SOLVED_SUCCESS_RATE
        plateau_length = _SOLVED_PLATEAU_GENERATIONS if is_solved else _PLATEAU_GENERATIONS
        if fitness is None:
            pass
        elif np.isfinite(fitness) and fitness > state.best_fitness + _MIN_RELATIVE_GAIN * abs(fitness):
            state = replace(state, best_fitness=fitness, last_gain_update=state.update_count)
        elif state.update_count - state.last_gain_update < plateau_length:
            pass
        elif self._should_restart(state, feedback):
            state = self._restart_search(state)
        elif self._config.plateau_decay:
            budget_fraction = state.budget_fraction + _PLATEAU_SCHEDULE_STEP
            state = replace(state, budget_fraction=budget_fraction, last_gain_update=state.update_count)
        self._state = state

    def _should_restart(self, state: _State, feedback: GenerationFeedback) -> bool:
        """Return whether a plateau is a failure, with enough budget left for another attempt. A warm start is kept."""
        is_stuck = feedback.champion_success < _STUCK_SUCCESS_RATE
        return is_stuck and state.budget_fraction < _MAX_RESTART_BUDGET_FRACTION and self._context.start is None

    def _restart_search(self, state: _State) -> _State:
        """Return `state` with a new initial mean and optimizer state. The trainer retains the best champion."""
        seed = int(np.random.default_rng((BREEDING, state.update_count, self._seed, 1)).integers(2**31))
        mean = _create_initial_mean(replace(self._context, seed=seed))
        budget_fraction = state.budget_fraction + _RESTART_SCHEDULE_STEP
        return replace(
            state,
            mean=mean,
            average=mean,
            momentum=np.zeros(len(mean)),
            variance=np.zeros(len(mean)),
            last_gain_update=state.update_count,
            restart_update=state.update_count,
            budget_fraction=budget_fraction,
            restart_budget_fraction=budget_fraction,
        )

    def get_progress(self) -> float:
        return min(self._state.budget_fraction, 1.0) if self._config.stop_early else 0.0

    def state_dict(self) -> Arrays:
        state = self._state
        return {
            "mean": state.mean,
            "average": state.average,
            "momentum": state.momentum,
            "variance": state.variance,
            "told": np.array(state.update_count),
            "last_gain": np.array(state.last_gain_update),
            "used": np.array(state.budget_fraction),
            "best": np.array(state.best_fitness),
            "restart_update": np.array(state.restart_update),
            "restart_used": np.array(state.restart_budget_fraction),
        }

    def load_state_dict(self, state: Arrays) -> None:
        self._state = _State(
            mean=state["mean"],
            average=state["average"],
            momentum=state["momentum"],
            variance=state["variance"],
            update_count=int(state["told"]),
            last_gain_update=int(state["last_gain"]),
            budget_fraction=float(state["used"]),
            best_fitness=float(state["best"]),
            restart_update=int(state.get("restart_update", 0)),
            restart_budget_fraction=float(state.get("restart_used", 0)),
        )

    def _sample_noise(self) -> np.ndarray:
        """Return the (pairs, genes) standard normal noise of the current generation."""
        count = self._state.update_count
        if self._noise is None or self._noise[0] != count:
            shape = self._training.population // 2, len(self._state.mean)
            self._noise = count, np.random.default_rng((BREEDING, count, self._seed)).standard_normal(shape, np.float32)
        return self._noise[1]


def _create_initial_mean(context: AlgorithmContext) -> np.ndarray:
    if context.start is not None:
        return context.start[0].astype(float)
    genes = context.create_heuristic_genes()
    return sample_initial_genes(context.gene_count, context.seed) if genes is None else genes


def normalize_pair_differences(fitness: np.ndarray) -> np.ndarray:
    """Return `fitness[0::2] - fitness[1::2]`, normalized to unit RMS.

    Infinite differences are clipped to the largest finite magnitude, and NaN becomes 0. Rank normalization is not used
    because it would weight a small time bonus like a collision penalty.
    """
    with np.errstate(invalid="ignore"):
        differences = np.nan_to_num(fitness[0::2] / 2 - fitness[1::2] / 2, posinf=np.inf, neginf=-np.inf)
    largest = np.abs(differences[np.isfinite(differences)]).max(initial=0) or 1.0
    differences = np.clip(differences, -largest, largest) / largest
    return differences / (np.sqrt(np.mean(differences**2)) or 1.0)

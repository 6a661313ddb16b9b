"""The schedule of a run's training and validation episodes."""

import math

import numpy as np

from evobot.algorithms.base import EpisodeSampling
from evobot.evaluation.evaluator import EvaluationSpec
from evobot.seeds import TRAINING, VALIDATION
from evobot.world import World

_POOL_SIZE = 1024  # episodes
_POOL_GENERATIONS = 80  # how long a pool is used; the first is a quarter as large, and lasts a quarter as long
_ROBOTS_PER_POOL_EPISODE = 16  # a pool for more robots has proportionally fewer episodes


class EpisodeSchedule:
    """The episodes of one team's run.

    Attributes:
        opponents: In co-evolution, the (n, genes of all teams) parameter sets that are assigned to episodes cyclically.
    """

    def __init__(self, world: World, seed: int, sampling: EpisodeSampling) -> None:
        self.opponents: np.ndarray | None = None
        self._world = world
        self._seed = seed
        self._has_pool = sampling is EpisodeSampling.PER_PAIR

    def get_training_spec(self, generation: int) -> EvaluationSpec:
        """Return the `EvaluationSpec` of the training episodes of `generation`."""
        world = self._world
        spec = EvaluationSpec(
            (TRAINING, generation, self._seed), world.evolution.episodes, world.count_training_steps(generation)
        )
        if self.opponents is not None:  # shuffled, as a generation may have fewer episodes than there are opponents
            opponents = np.random.default_rng(spec.seed).permutation(self.opponents)
            spec = spec._replace(opponent_parameters=self._repeat_for_each_start(opponents))
        if not self._has_pool:
            return spec
        pool_index = (generation + _POOL_GENERATIONS * 3 // 4) // _POOL_GENERATIONS
        pool_size = _POOL_SIZE if pool_index else _POOL_SIZE // 4
        pool_size //= math.ceil(sum(world.team_sizes) / _ROBOTS_PER_POOL_EPISODE)
        seed = TRAINING, pool_index, self._seed
        return spec._replace(seed=seed, pool_size=max(pool_size, spec.episodes), assignment_seed=generation)

    def get_upcoming_spec(self, generation: int) -> EvaluationSpec:
        """Return the spec of the next training batch after `generation`, clamped to `evolution.generations`."""
        upcoming = generation + (_POOL_GENERATIONS if self._has_pool else 1)
        return self.get_training_spec(min(upcoming, self._world.evolution.generations))

    def get_validation_spec(self) -> EvaluationSpec:
        """Return the spec of the full-length episodes for champion selection, which are fixed for the run."""
        world = self._world
        opponents = None if self.opponents is None else self._repeat_for_each_start(self.opponents)
        step_count = world.count_steps(world.episode.seconds)
        return EvaluationSpec(
            (VALIDATION, 0, self._seed), world.validation_episodes, step_count, opponent_parameters=opponents
        )

    def _repeat_for_each_start(self, opponents: np.ndarray) -> np.ndarray:
        """Return `opponents` repeated so that each is paired with all of the world's fixed starts."""
        return np.repeat(opponents, self._world.start_count if self._world.has_fixed_starts else 1, axis=0)

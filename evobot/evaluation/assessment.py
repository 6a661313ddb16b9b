"""Evaluation of a model on episodes that were not used for training or validation, with confidence intervals."""

import functools
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
lazy import pandas as pd
lazy from torch import nn

from evobot.config import limits
from evobot.controllers.model import Model, ModelSource, open_model
from evobot.errors import InputError, validate_integer
from evobot.evaluation.evaluate import resolve_step_count
from evobot.evaluation.evaluator import Evaluator, FitnessFunction, Result, create_model_evaluator
from evobot.evaluation.matches import compute_match_rates
from evobot.evaluation.outcomes import EpisodeOutcome, classify_episodes
from evobot.evaluation.priors import list_given_information
from evobot.evaluation.scoring import aggregate_scores, compute_success_mask, compute_success_rate
from evobot.evaluation.statistics import Estimate, estimate_mean
from evobot.evaluation.tables import build_episodes_frame
from evobot.expressions.formula import is_same_expression
from evobot.interrupts import propagate_keyboard_interrupt
from evobot.resolve.loader import WorldSource, load_world
from evobot.seeds import UNSEEN
from evobot.sim.builders import get_builder, prefetch_episodes, sample_episodes
from evobot.sim.sensor_binding import Sensors
from evobot.sim.state import EpisodeBatch
from evobot.world import World

_MAX_BATCH_EPISODES = 256  # limits memory, since each episode may have its own layout
_FIXED_STEP_COLUMN_COUNT = 6  # episode, step, seconds and the pose


class ScoredEpisodes:
    """The unseen episodes of one chromosome, which are sampled in batches and can be replayed individually.

    Attributes:
        cached_batch: One batch with the index of its first episode, or None. Layouts are slow to sample.
    """

    def __init__(
        self, evaluator: Evaluator, chromosome: np.ndarray, seed: int, episodes: int | None, steps: int
    ) -> None:
        world = evaluator.world
        episodes = world.validation_episodes if episodes is None else episodes
        self.evaluator = evaluator
        self.chromosomes = evaluator.validate_chromosomes(chromosome)
        self.seed = validate_integer("seed", seed)
        self.count = world.round_up_episode_count(validate_integer("episodes", episodes, 1, limits.STARTS))
        self.steps = steps
        self.batch_size = world.start_count * max(1, _MAX_BATCH_EPISODES // world.start_count)
        self.cached_batch: tuple[int, EpisodeBatch] | None = None

    def sample_batch(self, first_episode: int) -> EpisodeBatch:
        """Return the batch that starts at the episode index `first_episode`."""
        return sample_episodes(*self._get_sampling_arguments(first_episode))

    def prefetch_batches(self) -> None:
        """Start sampling the first two batches in the background."""
        for first_episode in range(0, min(self.count, 2 * self.batch_size), self.batch_size):
            prefetch_episodes(*self._get_sampling_arguments(first_episode))

    def _get_sampling_arguments(self, first_episode: int) -> tuple[World, tuple[int, ...], int]:
        return (
            self.evaluator.world,
            (UNSEEN, first_episode, self.seed),
            min(self.batch_size, self.count - first_episode),
        )

    def locate_episode(self, episode: int) -> tuple[EpisodeBatch, int]:
        """Return the batch that contains `episode`, and the episode's index in that batch."""
        try:
            batch_index = validate_integer("episode", episode, 0, self.count - 1) % self.batch_size
        except InputError as error:
            raise InputError(f"{error}. Pass the same episode count as in the original evaluation") from None
        if not self.cached_batch or self.cached_batch[0] != episode - batch_index:
            self.cached_batch = episode - batch_index, self.sample_batch(episode - batch_index)
        return self.cached_batch[1], batch_index

    def validate_table_size(self) -> None:
        """Raise InputError if a table of every step would exceed `limits.TABLE_CELLS`.

        Episodes may terminate early, so the step count is measured by running episodes until the limit is exceeded.
        """
        world = self.evaluator.world
        object_count = get_builder(world).bodies - sum(world.team_sizes)
        column_count = _FIXED_STEP_COLUMN_COUNT + len(world.inputs) + len(world.outputs) + 3 * object_count
        remaining_steps = max_steps = limits.TABLE_CELLS // column_count
        if self.count * self.steps <= max_steps:
            return
        for episode in range(self.count):
            episode_batch, batch_index = self.locate_episode(episode)
            result = self.evaluator.run_chromosomes(
                self.chromosomes, episode_batch, min(self.steps, remaining_steps + 1), 1, single_start=batch_index
            )
            remaining_steps -= round(result.measures["seconds"].item() / world.step_seconds)
            if remaining_steps < 0:
                raise InputError(
                    f"the step table of {self.count:,} episodes has more than {max_steps:,} rows of {column_count} "
                    f"cells; the limit is {limits.TABLE_CELLS:,} cells. Reduce --episodes or --seconds"
                )

    def record_episode(self, episode: int) -> Result:
        """Replay the episode with index `episode`, and return its recorded result."""
        episode_batch, batch_index = self.locate_episode(episode)
        result = self.evaluator.run_chromosomes(
            self.chromosomes, episode_batch, self.steps, 1, record=True, single_start=batch_index
        )
        return replace(result, episode=int(episode))


def _argsort_episodes(success: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the episode indices with failures first, and then by ascending score. NaN sorts first."""
    return np.lexsort((np.nan_to_num(scores, nan=-np.inf), success))


@dataclass(frozen=True)
class Assessment:
    """The per-episode results of one model, with their summary statistics.

    Attributes:
        fitness: The model's fitness over all the episodes.
        episodes: The episode count.
        seconds: The maximum duration of an episode.
        seed: The seed from which the episodes were sampled.
        unseen: False in a deterministic world, where every episode was also used in training.
        values: An array for each measure, by name, with one value per episode.
        scores: Each episode's fitness. It is NaN if a fitness function returns only one value per chromosome.
    """

    world: World = field(repr=False)
    fitness: float
    episodes: int
    seconds: float
    seed: int
    unseen: bool
    values: dict[str, np.ndarray] = field(repr=False)
    scores: np.ndarray = field(repr=False)
    source: ScoredEpisodes = field(repr=False, compare=False)

    @property
    def measures(self) -> dict[str, float]:
        """The mean of each measure over the episodes."""
        return {name: float(values.mean()) for name, values in self.values.items()}

    @property
    def estimates(self) -> dict[str, Estimate]:
        """An `Estimate` of the mean of each measure, by name."""
        return {name: estimate_mean(values) for name, values in self.values.items()}

    @property
    def succeeded(self) -> np.ndarray:
        """Whether each episode satisfies `fitness.success`."""
        return compute_success_mask(self.world, self.values)

    @property
    def success(self) -> float:
        """The fraction of the episodes that succeeded, or NaN if the world has no `fitness.success`."""
        return float(compute_success_rate(self.world, self.values))

    @property
    def match_rates(self) -> dict[str, float]:
        """`win_rate`, `draw_rate` and `loss_rate`, or {} unless two teams each have a `fitness.success`."""
        return compute_match_rates(self.world, self.values)

    @property
    def failed(self) -> np.ndarray:
        """Whether each episode failed. All False in a world with no `fitness.success`."""
        return ~self.succeeded & (self.world.fitness.success is not None)

    @property
    def success_estimate(self) -> Estimate:
        """An `Estimate` of the success rate."""
        return estimate_mean(self.succeeded.astype(float))

    @functools.cached_property
    def episode_outcomes(self) -> list[EpisodeOutcome]:
        """The outcome of each episode."""
        return classify_episodes(self.world, self.values, self.seconds)

    @functools.cached_property
    def outcomes(self) -> np.ndarray:
        """The outcome label of each episode."""
        return np.array([str(outcome) for outcome in self.episode_outcomes])

    @property
    def worst(self) -> np.ndarray:
        """The episode indices, with failures before successes, and each group in order of ascending fitness."""
        return _argsort_episodes(self.succeeded, self.scores)

    @propagate_keyboard_interrupt
    def replay(self, episode: int) -> Result:
        """Return the recorded result of the episode with the zero-based index `episode`."""
        result = self.source.record_episode(episode)
        if self.source.evaluator.custom and not all(
            np.array_equal(values[episode], result.measures[name].item(), equal_nan=True)
            for name, values in self.values.items()
        ):
            warnings.warn(
                f"the replay differs from the scored episode {episode}: the controller uses random numbers or "
                "retains state between calls",
                stacklevel=3,
            )
        return result

    def to_frame(self) -> pd.DataFrame:
        """Return a table with one row per episode and one column per measure."""
        success = np.nan if self.world.fitness.success is None else self.succeeded.astype(int)
        columns = {"episode": np.arange(self.episodes), "success": success, "outcome": self.outcomes}
        return build_episodes_frame(columns | {"fitness": self.scores}, self.values)

    def steps_frame(self) -> pd.DataFrame:
        """Replay every episode, and return a table with one row per step."""
        self.source.validate_table_size()
        frames = (self.replay(episode).to_frame() for episode in range(self.episodes))
        return pd.concat(frames, ignore_index=True).drop(columns="chromosome")

    def to_summary(self) -> dict[str, Any]:
        """Return the scores as JSON-compatible data, as stored in a model file."""
        names = ("success", "fitness", "episodes", "seconds", "seed", "unseen", "measures")
        summary = {name: getattr(self, name) for name in names} | {"given": list_given_information(self.world)}
        summary |= self.match_rates
        return summary | {"success": None} if self.world.fitness.success is None else summary


@propagate_keyboard_interrupt
def assess(
    model: ModelSource,
    world: WorldSource | None = None,
    *,
    episodes: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    threads: int | None = None,
    controller: nn.Module | None = None,
    sensors: Sensors | None = None,
    fitness: FitnessFunction | None = None,
) -> Assessment:
    """Evaluate a model on unseen episodes. The default arguments reproduce its reported score.

    Args:
        model: A model, or any module or function.
        world: A world with the same sensors. Default: the model's world.
        episodes: The episode count, rounded up so that fixed starts are used equally often.
        seconds: The episode duration. Default: `episode.seconds`.
        seed: The seed for sampling episodes. Default: the model's seed.
        threads: The thread count. Default: one per core.
        controller: The module that matches a custom model's weights. It is not modified.
        sensors: The functions of the model's Python sensors, by name.
        fitness: The Python fitness function that the model was trained for, if any. If it is omitted, the fitness is
            NaN, unless `world` has a different formula from the model's.
    """
    world = None if world is None else load_world(world)
    model = open_model(model, controller, world, sensors)
    world = model.world if world is None else model.adapt_world(world)
    function_name = model.score.get("function")
    if fitness is None and function_name and is_same_expression(world.fitness.formula, model.world.fitness.formula):
        warnings.warn(
            f"{model.path or 'the model'} was trained for the Python function {function_name}, so its fitness cannot "
            "be computed without it. In Python, pass the function as fitness=",
            stacklevel=3,
        )
        fitness = _compute_unknown_fitness
    evaluator, chromosome = create_model_evaluator(model, world, fitness, threads)
    return assess_chromosome(evaluator, chromosome, model.seed if seed is None else seed, episodes, seconds)


def validate_step_table(
    model: Model, world: World, episodes: int | None, seconds: float | None, seed: int | None
) -> None:
    """Raise InputError, without scoring, if the `steps_frame` of `assess` would exceed `limits.TABLE_CELLS`."""
    world = model.adapt_world(world)
    evaluator, chromosome = create_model_evaluator(model, world, None, None)
    seed = model.seed if seed is None else seed
    ScoredEpisodes(evaluator, chromosome, seed, episodes, resolve_step_count(world, seconds)).validate_table_size()


def _compute_unknown_fitness(measures: dict[str, np.ndarray]) -> np.ndarray:
    return np.full(measures["seconds"].shape, np.nan)


def assess_chromosome(
    evaluator: Evaluator, chromosome: np.ndarray, seed: int, episodes: int | None = None, seconds: float | None = None
) -> Assessment:
    """Evaluate `chromosome` on unseen episodes. `seed`, `episodes` and `seconds` are as in `assess`."""
    world = evaluator.world
    source = ScoredEpisodes(evaluator, chromosome, seed, episodes, resolve_step_count(world, seconds))
    batch_measures = []
    batch_scores = []
    weighted_fitness = []
    lowest_rank = (True, np.inf)
    for first_episode in range(0, source.count, source.batch_size):
        episode_batch = source.sample_batch(first_episode)
        result = evaluator.run_chromosomes(source.chromosomes, episode_batch, source.steps, world.start_count)
        scores = np.full(episode_batch.count, np.nan) if result.scores is None else result.scores[0]
        batch_measures.append(result.measures)
        batch_scores.append(scores)
        weighted_fitness.append(result.fitness[0] * episode_batch.count / source.count)
        success = compute_success_mask(world, result.measures)[0]
        worst_index = _argsort_episodes(success, scores)[0]
        rank = (success[worst_index], scores[worst_index])
        if not source.cached_batch or rank < lowest_rank:  # the worst episode is the most likely to be replayed
            source.cached_batch = (first_episode, episode_batch)
            lowest_rank = rank
    all_scores = np.concatenate(batch_scores)
    if result.scores is None:
        fitness = sum(weighted_fitness)
    else:
        fitness = aggregate_scores(world, all_scores[None], world.start_count)[0]
    return Assessment(
        world=world,
        fitness=float(fitness),
        episodes=source.count,
        seconds=round(source.steps * world.step_seconds, 9),
        seed=seed,
        unseen=world.is_random,
        values={name: np.concatenate([measures[name][0] for measures in batch_measures]) for name in world.measures},
        scores=all_scores,
        source=source,
    )

"""Runs episodes for chromosomes, and computes fitness from their measures."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
lazy import pandas as pd
lazy from torch import nn

from evobot import jupyter
from evobot.controllers.model import Model
from evobot.controllers.stepping import FunctionController, run_episodes
from evobot.errors import InputError, suggest_choice, validate_finite_array
from evobot.evaluation.scoring import (
    aggregate_scores,
    compute_success_rate,
    get_scoring_formulas,
)
from evobot.evaluation.tables import build_steps_frame
from evobot.sim.builders import sample_episodes
from evobot.sim.rollout import run_rollouts
from evobot.sim.state import EpisodeBatch
from evobot.sim.stepped_rollout import run_stepped_rollouts
from evobot.sim.trajectories import NOT_RECORDED, allocate_trajectories
from evobot.threads import resolve_thread_count
from evobot.world import World
lazy from evobot.controllers.custom import CustomController
lazy from evobot.controllers.modules import flatten

FitnessFunction = Callable[..., Any]
_TRAJECTORY_NAMES = ("poses", "robots", "objects", "readings", "commands", "steps")
_MAX_CHUNK_EPISODES = 100_000
_MAX_STEPPED_CHUNK_EPISODES = 8_192
_MAX_CHUNK_RECORDED_STEPS = 1_000_000


@dataclass(frozen=True)
class Result(jupyter.PngReprMixin):
    """The results of every chromosome's episodes.

    The trajectories, from `poses` to `steps`, require `record=True`. After an episode terminates, its last recorded row
    is repeated. In a runner, a pose is the distance run, the height and the action. An object is then an obstacle's x,
    width and row in the obstacle table; obstacles are ordered oldest first and padded with zeros.

    Attributes:
        fitness: (population,): each chromosome's fitness.
        scores: (population, starts): each episode's fitness.
        measures: A (population, starts) array for each measure, by name.
        poses: (population, starts, steps + 1, 3): the x, y and unwrapped heading of the team's first robot.
        robots: (population, starts, steps + 1, robots, 3): the poses of the robots of every team.
        objects: (population, starts, steps + 1, entities, 3): the poses of the objects, movers and pedestrians, in that
            order.
        readings: (population, starts, steps, inputs): the observations of the team's first robot.
        commands: (population, starts, steps, outputs): the actions of the team's first robot.
        steps: (population, starts): each episode's step count.
    """

    world: World = field(repr=False)
    episode_batch: EpisodeBatch = field(repr=False)
    measures: dict[str, np.ndarray] = field(repr=False)
    scores: Any = field(default=None, repr=False)
    fitness: Any = None
    poses: Any = field(default=None, repr=False)
    robots: Any = field(default=None, repr=False)
    objects: Any = field(default=None, repr=False)
    readings: Any = field(default=None, repr=False)
    commands: Any = field(default=None, repr=False)
    steps: Any = field(default=None, repr=False)
    start_index_offset: int = field(default=0, repr=False)  # the first episode's index in `episode_batch`
    episode: int | None = None  # for a replay, the episode's index in its assessment

    def to_frame(self, every_robot: bool = False) -> pd.DataFrame:
        """Return a table with one row per recorded pose, or with `every_robot`, one per robot and pose."""
        return build_steps_frame(self, every_robot)


class EvaluationSpec(NamedTuple):
    """A specification of the episodes to run, small enough to send to a remote worker.

    Attributes:
        seed: The seed for sampling episodes. Its first element identifies their purpose, such as validation.
        episodes: The episode count per chromosome.
        steps: The maximum number of control steps per episode.
        pool_size: If nonzero, this many episodes are sampled, and each pair of chromosomes is assigned a range of them.
        assignment_seed: The seed for assigning episode ranges to chromosome pairs.
        chromosome_offset: The index of the first chromosome in the population.
        opponent_parameters: In co-evolution, the parameter sets that are assigned to episodes cyclically.
    """

    seed: tuple[int, int, int]
    episodes: int
    steps: int
    pool_size: int = 0
    assignment_seed: int = 0
    chromosome_offset: int = 0
    opponent_parameters: np.ndarray | None = None


class Scores(NamedTuple):
    """The scores of a population. Each array has one row per chromosome."""

    fitness: np.ndarray
    behaviours: np.ndarray
    success: np.ndarray  # the fraction of successful episodes
    steps: np.ndarray  # the total number of control steps

    @classmethod
    def concatenate_chunks(cls, chunks: Iterable[Scores]) -> Scores:
        return cls(*map(np.concatenate, zip(*chunks, strict=True)))


class Evaluator:
    """Scores chromosomes in a world, optionally with a custom controller and a custom fitness function."""

    def __init__(
        self,
        world: World,
        controller: nn.Module | Callable[..., Any] | None = None,
        fitness: FitnessFunction | None = None,
        threads: int | None = None,
    ) -> None:
        self.world = world
        self.fitness = fitness
        self.threads = resolve_thread_count(threads)
        self.custom: Any = None  # the controller that replaces the compiled network, if any
        if hasattr(controller, "parameters"):
            self.custom = CustomController(cast("nn.Module", controller), world)
        elif controller is not None:
            self.custom = FunctionController(controller, world)
        self.gene_count = self.custom.gene_count if self.custom else world.gene_count
        self._requested_trajectories = _get_requested_trajectories(fitness) if fitness is not None else []
        self._episode_cache: dict[int, tuple[tuple[Any, ...], EpisodeBatch]] = {}

    def validate_chromosomes(self, chromosomes: Any, name: str = "chromosomes") -> np.ndarray:
        """Return a (population, genes) float32 array. Raise InputError for a wrong length or a non-finite gene."""
        return validate_finite_array(name, chromosomes, self.gene_count, "the controller's genes", np.float32)

    def run_chromosomes(
        self,
        chromosomes: np.ndarray,
        episode_batch: EpisodeBatch,
        steps: int,
        starts: int,
        *,
        record: bool = False,
        full_physics: bool = False,
        episode_ranges: tuple[np.ndarray, int] | None = None,
        opponent_parameters: np.ndarray | None = None,
        single_start: int | None = None,
    ) -> Result:
        """Run every chromosome from every start of `episode_batch`.

        Args:
            chromosomes: The result of `validate_chromosomes`.
            episode_batch: The sampled initial conditions.
            steps: The maximum number of control steps per episode.
            starts: The number of episodes that one fitness value aggregates.
            record: Whether to record trajectories.
            full_physics: Whether to call Pymunk even when no contact is possible.
            episode_ranges: Each chromosome's first start index, and the episode count, to run only those episodes.
            opponent_parameters: In co-evolution, the parameter sets that are assigned to episodes cyclically.
            single_start: Run one chromosome from only this start index, with the same result as in the full batch.
        """
        first_starts, count = episode_ranges or (np.zeros(len(chromosomes), np.int64), episode_batch.count)
        if single_start is not None:
            first_starts = np.array([single_start], np.int64)
            count = 1
        shape = len(chromosomes), count
        recording = NOT_RECORDED
        if record or self._requested_trajectories:
            recording = allocate_trajectories(self.world, shape[0] * shape[1], steps)
        if self.custom and len(chromosomes):
            batch_size = count if single_start is None else episode_batch.count
            driver = self.custom.create_policy(chromosomes, batch_size, single_start)
            start_indices = first_starts[:, None] + np.arange(count)
            records = run_episodes(self.world, episode_batch, start_indices, steps, full_physics, recording, driver)
        elif self.world.has_python_sensors and len(chromosomes):
            records = run_stepped_rollouts(
                self.world,
                episode_batch,
                chromosomes,
                start_indices=first_starts[:, None] + np.arange(count),
                max_steps=steps,
                full_physics=full_physics,
                recording=recording,
                opponent_genes=opponent_parameters,
            )
        else:
            records = run_rollouts(
                self.world,
                episode_batch,
                chromosomes,
                start_offsets=first_starts,
                episodes_per_chromosome=count,
                max_steps=steps,
                full_physics=full_physics,
                thread_count=self.threads,
                recording=recording,
                opponent_genes=opponent_parameters,
            )
        measures = {name: records[name] for name in self.world.measures}
        trajectories: dict[str, Any] = {}
        if recording is not NOT_RECORDED:
            team_sizes = self.world.team_sizes
            arrays = (
                recording.poses[:, :, sum(team_sizes[: self.world.team_index])],
                recording.poses[:, :, : sum(team_sizes)],
                recording.poses[:, :, sum(team_sizes) :],
                recording.readings,
                recording.commands,
                recording.lengths,
            )
            for name, array in zip(_TRAJECTORY_NAMES, arrays, strict=True):
                trajectories[name] = array.reshape(*shape, *array.shape[1:])
        scores = self._compute_scores(measures, trajectories, shape)
        is_per_episode = scores.ndim == 2
        return Result(
            world=self.world,
            episode_batch=episode_batch,
            measures=measures,
            scores=scores if is_per_episode else None,
            fitness=aggregate_scores(self.world, scores, starts) if is_per_episode else scores,
            start_index_offset=single_start or 0,
            **trajectories,
        )

    def _compute_scores(
        self, measures: dict[str, np.ndarray], trajectories: dict[str, np.ndarray], shape: tuple[int, int]
    ) -> np.ndarray:
        """Return (population, starts) scores, or (population,) if the fitness function returns that shape."""
        if self.fitness is None:
            return get_scoring_formulas(self.world)[0](measures)
        arguments = {name: trajectories[name] for name in self._requested_trajectories}
        scores = _validate_scores(self.fitness(measures, **arguments), shape)
        if "invalid" in measures:
            scores[(measures["invalid"] > 0) if scores.ndim == 2 else measures["invalid"].any(axis=1)] = np.nan
        return scores

    def get_episode_batch(self, spec: EvaluationSpec) -> EpisodeBatch:
        """Return the episodes of `spec`.

        The last batch for each purpose is cached, since the validation batch is used in every generation.
        """
        purpose = spec.seed[0]
        key = (spec.seed, spec.pool_size or spec.episodes)
        if purpose not in self._episode_cache or self._episode_cache[purpose][0] != key:
            self._episode_cache.pop(purpose, None)
            self._episode_cache[purpose] = key, sample_episodes(self.world, *key, is_pool=spec.pool_size > 0)
        return self._episode_cache[purpose][1]

    def clear_episode_cache(self) -> None:
        """Release the cached episode batches, whose layouts can dominate memory usage."""
        self._episode_cache.clear()

    def score_population(self, chromosomes: np.ndarray, spec: EvaluationSpec) -> Scores:
        """Return the scores of `chromosomes` on the episodes of `spec`, computed in chunks to bound memory usage."""
        world = self.world
        chunk_size = self._compute_chunk_size(spec)
        first_starts = self._assign_episodes(spec, len(chromosomes))
        chunks = []
        for offset in range(0, len(chromosomes), chunk_size):
            rows = slice(offset, offset + chunk_size)
            result = self.run_chromosomes(
                chromosomes[rows],
                self.get_episode_batch(spec),
                spec.steps,
                world.start_count,
                episode_ranges=(first_starts[rows], spec.episodes),
                opponent_parameters=spec.opponent_parameters,
            )
            behaviours = np.empty((len(result.fitness), len(world.evolution.behaviour)))
            for column, formula in enumerate(get_scoring_formulas(world)[1:]):
                behaviours[:, column] = formula(result.measures).mean(axis=1)
            steps = np.rint(result.measures["seconds"] / world.step_seconds).sum(axis=1)
            chunks.append(Scores(result.fitness, behaviours, compute_success_rate(world, result.measures), steps))
        return Scores.concatenate_chunks(chunks)

    def _compute_chunk_size(self, spec: EvaluationSpec) -> int:
        """Return the number of chromosomes per chunk."""
        is_stepped = self.custom or self.world.has_python_sensors
        max_episodes = _MAX_STEPPED_CHUNK_EPISODES if is_stepped else _MAX_CHUNK_EPISODES
        if self._requested_trajectories:
            max_episodes = min(max_episodes, _MAX_CHUNK_RECORDED_STEPS // spec.steps)
        robot_count = sum(self.world.team_sizes) if is_stepped or self._requested_trajectories else 1
        return max(1, max_episodes // (spec.episodes * robot_count))

    def _assign_episodes(self, spec: EvaluationSpec, count: int) -> np.ndarray:
        """Return the start offsets of `count` chromosomes, aligned to `world.start_count` if the starts are fixed."""
        if not spec.pool_size:
            return np.zeros(count, np.int64)
        stride = self.world.start_count if self.world.has_fixed_starts else 1
        pair_indices = (spec.chromosome_offset + np.arange(count)) // 2
        rng = np.random.default_rng((*spec.seed, spec.assignment_seed))
        fractions = rng.random(pair_indices[-1] + 1)[pair_indices]
        return (fractions * ((spec.pool_size - spec.episodes) // stride + 1)).astype(np.int64) * stride


def create_model_evaluator(
    model: Model, world: World, fitness: FitnessFunction | None, threads: int | None
) -> tuple[Evaluator, np.ndarray]:
    """Return an evaluator for `model` and the model's chromosome. `world` must be from `model.adapt_world`."""
    if model.is_compiled:
        return Evaluator(world, None, fitness, threads), model.chromosome
    if model.function:
        return Evaluator(world, model.function, fitness, threads), np.zeros(0, np.float32)
    module = model.build_module()
    return Evaluator(world, module, fitness, threads), flatten(module)


def _get_requested_trajectories(fitness: FitnessFunction) -> list[str]:
    if not callable(fitness):
        raise InputError(
            f"fitness: must be a function, not {fitness!r}. To use a formula, set the world's fitness.formula"
        )
    parameters = list(inspect.signature(fitness).parameters.values())
    if not parameters or parameters.pop(0).name in _TRAJECTORY_NAMES:
        raise InputError("fitness: its first parameter is always the measures, as in fitness(measures, poses)")
    for parameter in parameters:
        is_variadic = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        if parameter.name not in _TRAJECTORY_NAMES and parameter.default is parameter.empty and not is_variadic:
            raise InputError(
                f"fitness: unknown parameter {parameter.name!r}; {suggest_choice(parameter.name, _TRAJECTORY_NAMES)}"
            )
    return [parameter.name for parameter in parameters if parameter.name in _TRAJECTORY_NAMES]


def _validate_scores(value: Any, shape: tuple[int, int]) -> np.ndarray:
    scores = np.array(value, float)
    if scores.shape not in (shape, shape[:1]):
        raise InputError(
            f"fitness: must return shape (population, starts) {shape} or (population,), not {scores.shape}"
        )
    return scores

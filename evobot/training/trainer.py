"""The training loop of one team: ask, score, tell, and select the champion."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from evobot.algorithms.base import Algorithm, EpisodeSampling, GenerationFeedback
from evobot.algorithms.external import restore_algorithm
from evobot.evaluation.assessment import ScoredEpisodes, assess_chromosome
from evobot.evaluation.evaluator import EvaluationSpec, Evaluator, Scores
from evobot.sim.builders import has_small_layouts, prefetch_episodes
from evobot.training.checkpoint import Checkpoint, History
from evobot.training.code_probe import check_code_unchanged
from evobot.training.run import Run, RunConfig
from evobot.training.schedule import EpisodeSchedule

type ScoreFunction = Callable[[np.ndarray, EvaluationSpec], Scores]


class _ValidationResult(NamedTuple):
    """A chromosome with its result in the validation episodes."""

    chromosome: np.ndarray
    fitness: float
    success: float
    step_count: int = 0


class Trainer:
    """Runs an algorithm one generation at a time, and tracks the run's history and champion.

    Args:
        config: The run's constant settings.
        algorithm: A newly created algorithm.
        evaluator: The evaluator that scores chromosomes locally.
        remote_score: A function that scores chromosomes on a cluster instead, or None.

    Attributes:
        run: The last completed generation, initially None. Updated by the caller of `train_generation`.
    """

    def __init__(
        self, config: RunConfig, algorithm: Algorithm, evaluator: Evaluator, remote_score: ScoreFunction | None = None
    ) -> None:
        self.config = config
        self.evaluator = evaluator
        self.run: Run | None = None
        self._algorithm = algorithm
        self._score = remote_score or evaluator.score_population
        self._is_local = remote_score is None
        self._schedule = EpisodeSchedule(config.world, config.seed, algorithm.get_episode_sampling())
        self._history: History = []
        self._step_count = 0
        self._champion: _ValidationResult | None = None
        self._validation_cache: dict[bytes, _ValidationResult] = {}  # the last candidates, by their genes

    def restore_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Restore the training state from `checkpoint`.

        Raises:
            InputError: The algorithm, the custom module or the custom fitness function does not match `checkpoint`.
        """
        restore_algorithm(self._algorithm, checkpoint.search)
        self._history = list(checkpoint.history)
        self._step_count = self._history[-1].get("steps", 0)
        self._champion = _ValidationResult(checkpoint.champion, -np.inf, 0.0)
        if not checkpoint.opponent_archive:  # otherwise `set_opponents` scores it
            # The simulator may have changed since the checkpoint was written.
            (self._champion,) = self._validate_candidates(checkpoint.champion[None])
            stored_fitness = checkpoint.history[-1]["champion"]
            check_code_unchanged(
                self.evaluator, checkpoint.probe, self.config.probe, stored_fitness, self._champion.fitness
            )
        self.run = self._create_run(self._champion, population=None)

    def set_opponents(self, opponents: np.ndarray) -> None:
        """Set the (n, genes of all teams) `opponents` of later generations, and rescore the champion."""
        self._schedule.opponents = opponents
        self._validation_cache = {}
        if self._champion:
            (self._champion,) = self._validate_candidates(self._champion.chromosome[None])

    def assess_run(self, run: Run) -> Run:
        """Return `run` with its champion's result in unseen episodes."""
        self.evaluator.clear_episode_cache()
        return dataclasses.replace(run, assessment=assess_chromosome(self.evaluator, run.chromosome, self.config.seed))

    def train_generation(self) -> Run:
        """Score one generation in new episodes, and validate the algorithm's candidates against the champion."""
        generation = len(self._history)
        chromosomes = self.evaluator.validate_chromosomes(self._algorithm.ask(), "search.ask()")
        spec = self._schedule.get_training_spec(generation)
        self._prefetch_episodes(generation, spec)
        scores = self._score_chromosomes(chromosomes, spec)
        self._algorithm.tell(chromosomes, scores.fitness, scores.behaviours)
        self._step_count += int(scores.steps.sum())
        best = self._find_best_candidate(chromosomes, scores, spec)
        champion = self._update_champion(best, chromosomes)
        champion_fitness = champion.fitness if self._schedule.opponents is None else None
        feedback = GenerationFeedback(float(scores.steps.sum()), champion_fitness, champion.success)
        self._algorithm.update_schedule(feedback)
        self._history.append(self._create_history_row(scores.fitness, spec, best, champion))
        return self._create_run(champion, chromosomes)

    def _score_chromosomes(self, chromosomes: np.ndarray, spec: EvaluationSpec) -> Scores:
        """Return the scores of `chromosomes`, with non-finite fitness replaced by -inf."""
        scores = self._score(chromosomes, spec)
        return scores._replace(fitness=np.where(np.isfinite(scores.fitness), scores.fitness, -np.inf))

    def _find_best_candidate(
        self, chromosomes: np.ndarray, scores: Scores, spec: EvaluationSpec
    ) -> _ValidationResult | None:
        """Return the candidate with the highest full-length validation fitness, or None if there are no candidates."""
        world = self.config.world
        generation = len(self._history)
        is_final = generation == world.evolution.generations or self._step_count >= (
            world.evolution.max_steps or np.inf
        )
        candidates, indices = self._algorithm.get_candidates(chromosomes, scores.fitness, generation, is_final)
        if generation == 0 and self.config.start is not None:  # so that the champion is never worse than the start
            candidates, indices = np.concatenate([self.config.start[:1], candidates]), None
        is_validation_spec = not world.is_random and spec.steps == world.count_steps(world.episode.seconds)
        if indices is not None and is_validation_spec:
            results = [
                _ValidationResult(chromosomes[i], float(scores.fitness[i]), float(scores.success[i])) for i in indices
            ]
        else:
            results = self._validate_candidates(candidates) if len(candidates) else []
        self._step_count += sum(result.step_count for result in results)  # cached too, as a resumed run has no cache
        return max(results, key=lambda result: result.fitness, default=None)

    def _update_champion(self, best: _ValidationResult | None, chromosomes: np.ndarray) -> _ValidationResult:
        if self._champion is None:
            self._champion = _ValidationResult(chromosomes[0].copy(), -np.inf, 0.0)
        # Ties favour the later chromosome, which has survived more selection.
        if best and best.fitness >= self._champion.fitness:
            self._champion = best._replace(chromosome=best.chromosome.copy())
        return self._champion

    def _validate_candidates(self, chromosomes: np.ndarray) -> list[_ValidationResult]:
        """Return the validation results of `chromosomes`. Results from the previous call are reused."""
        keys = [chromosome.tobytes() for chromosome in chromosomes]
        results = {key: self._validation_cache[key] for key in keys if key in self._validation_cache}
        if new_indices := [index for index, key in enumerate(keys) if key not in results]:
            scores = self._score_chromosomes(chromosomes[new_indices], self._schedule.get_validation_spec())
            for index, fitness, _, success, steps in zip(new_indices, *scores, strict=True):
                results[keys[index]] = _ValidationResult(chromosomes[index], float(fitness), float(success), int(steps))
        self._validation_cache = results
        return [results[key] for key in keys]

    def _prefetch_episodes(self, generation: int, spec: EvaluationSpec) -> None:
        """Sample the next layouts while episodes run, since layout generation is mostly single-threaded Python."""
        world = self.config.world
        run = self.run
        if not (world.has_generated_layouts and self.evaluator.threads > 1 and self._is_local and run):
            return
        upcoming = self._schedule.get_upcoming_spec(generation)
        if upcoming.seed != spec.seed:
            prefetch_episodes(world, upcoming.seed, upcoming.pool_size or upcoming.episodes, upcoming.pool_size > 0)
        if run.progress_fraction > 0.5 and self._schedule.opponents is None and has_small_layouts(world):
            ScoredEpisodes(self.evaluator, run.chromosome, self.config.seed, None, spec.steps).prefetch_batches()

    def _create_history_row(
        self, fitness: np.ndarray, spec: EvaluationSpec, best: _ValidationResult | None, champion: _ValidationResult
    ) -> dict[str, Any]:
        previous = self._history[-1] if self._history else {"full_length": -np.inf, "evaluations": 0}
        finite = fitness[np.isfinite(fitness)]
        return {
            "generation": len(self._history),
            "episode_seconds": round(spec.steps * self.config.world.step_seconds, 9),
            "best": float(fitness.max()),
            "mean": float((finite / len(finite)).sum()) if len(finite) else -np.inf,
            "full_length": best.fitness if best else previous["full_length"],
            "champion": champion.fitness,
            "evaluations": previous["evaluations"] + len(fitness),
            "not_finite": len(fitness) - len(finite),
            "steps": self._step_count,
        }

    def _create_run(self, champion: _ValidationResult, population: np.ndarray | None) -> Run:
        return Run(
            config=self.config,
            generation=len(self._history) - 1,
            chromosome=champion.chromosome,
            population=population,
            history_rows=self._history,
            algorithm_state=self._algorithm.state_dict(),
            algorithm_progress=self._algorithm.get_progress(),
            has_noisy_fitness=self._algorithm.get_episode_sampling() is EpisodeSampling.PER_PAIR,
            archive=self._algorithm.get_archive(),
            validation_success=champion.success,
        )

"""Trains one population that plays both sides of a match, against an archive of its own past champions."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from evobot.evaluation.evaluator import EvaluationSpec, Scores
from evobot.training.checkpoint import Checkpoint
from evobot.training.coevolution import CoevolutionTrainer
from evobot.training.run import Run
from evobot.training.trainer import ScoreFunction, Trainer

_WEAKENED_INTERVAL = 3


def combine_sides(score_functions: Sequence[ScoreFunction]) -> ScoreFunction:
    """Return a function that scores chromosomes on every side, and gives the mean scores and the total steps."""

    def score_sides(chromosomes: np.ndarray, spec: EvaluationSpec) -> Scores:
        sides = [score(chromosomes, spec) for score in score_functions]
        means = Scores(*(np.mean(arrays, axis=0) for arrays in zip(*sides, strict=True)))
        return means._replace(steps=means.steps * len(sides))

    return score_sides


class SelfPlayTrainer(CoevolutionTrainer):
    """Co-evolution in which both teams have the genes of one trainer."""

    def __init__(self, trainer: Trainer, checkpoint: Checkpoint | None) -> None:
        super().__init__([trainer], checkpoint)

    def assess_run(self, run: Run) -> Run:
        """Return `run` with its champion's result against itself."""
        return dataclasses.replace(super().assess_run(run), others=())

    def _sample_opponents(self, entries: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return champions and their mutants in random order, a fraction of them with their genes scaled down.

        Trained champions all attack. Without passive opponents, a policy never learns to finish a match on its own.
        """
        opponents = rng.permutation(super()._sample_opponents(entries, rng))
        weakened = opponents[::_WEAKENED_INTERVAL]
        weakened *= rng.random((len(weakened), 1)) ** 3
        return opponents

    def _concatenate_team_genes(self, chromosomes: Sequence[np.ndarray]) -> np.ndarray:
        return np.tile(chromosomes[0], 2).astype(np.float32)

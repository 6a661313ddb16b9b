"""Evolves several teams against each other.

If a team is scored only against its current opponents, it regresses against earlier ones, and strategies cycle. So each
team is scored against an archive of parameter sets from throughout the run, and its champion is replaced only by one
with higher fitness against all of them, after Nolfi and Pagliuca (2025). A parameter set is the concatenated genes of
every team.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from evobot.controllers.initialization import apply_heuristic_initialization, sample_initial_genes
from evobot.evaluation.assessment import assess_chromosome
from evobot.evaluation.evaluator import Evaluator
from evobot.io.serialization import Arrays
from evobot.seeds import BREEDING
from evobot.training.checkpoint import Checkpoint
from evobot.training.run import Run, RunConfig
from evobot.training.trainer import Trainer

_ARCHIVE_CAPACITY = 32  # parameter sets
_ARCHIVE_INTERVAL = 10  # generations between additions
_OPPONENT_COUNT = 256  # the archive, and then mutants of it
_MAX_MUTATION_SIGMA = 0.4


class CoevolutionTrainer:
    """The trainers of the teams that evolve, with the subject team's trainer first.

    Attributes:
        run: The subject team's last completed generation. `run.others` contains the runs of the other teams.
    """

    def __init__(self, trainers: Sequence[Trainer], checkpoint: Checkpoint | None) -> None:
        self._trainers = trainers
        self._team_views = trainers[0].config.world.team_views
        self.run: Run | None = None
        if checkpoint:
            self._set_archive(checkpoint.opponent_archive)
            self.run = self._combine_runs()
        else:
            parameter_set = self._concatenate_team_genes(
                [_create_initial_genes(trainer.config) for trainer in trainers]
            )
            self._set_archive({"genes": parameter_set[None], "generations": np.array([-1])})

    def train_generation(self) -> Run:
        """Train every team for one generation."""
        runs = []
        for trainer in self._trainers:
            trainer.run = trainer.train_generation()
            runs.append(trainer.run)
        if runs[0].generation % _ARCHIVE_INTERVAL == 0:
            parameter_set = self._concatenate_team_genes([run.chromosome for run in runs])
            self._set_archive(_add_archive_entry(self._archive, parameter_set, runs[0].generation))
        return self._combine_runs()

    def assess_run(self, run: Run) -> Run:
        """Return `run` with each champion's result against the other teams' champions."""
        for trainer in self._trainers:
            trainer.evaluator.clear_episode_cache()
        runs = []
        for team_run in (run, *run.others):
            evaluator = Evaluator(run.model.get_team_model(team_run.team).world, threads=run.config.threads)
            runs.append(
                dataclasses.replace(team_run, assessment=assess_chromosome(evaluator, team_run.chromosome, run.seed))
            )
        return dataclasses.replace(runs[0], others=tuple(runs[1:]))

    def _concatenate_team_genes(self, chromosomes: Sequence[np.ndarray]) -> np.ndarray:
        """Return the parameter set of one chromosome per trainer and the stored genes of the other teams."""
        team_indices = [trainer.config.world.team_index for trainer in self._trainers]
        evolved = dict(zip(team_indices, chromosomes, strict=True))
        team_genes = [evolved.get(index, view.stored_genes or ()) for index, view in enumerate(self._team_views)]
        return np.concatenate(team_genes, dtype=np.float32)

    def _set_archive(self, archive: Arrays) -> None:
        """Set the opponents to the entries of `archive` plus mutants, which prevent overfitting to one lineage."""
        self._archive = archive
        seed = BREEDING, 2**41 + int(archive["generations"][-1]), self._trainers[0].config.seed
        rng = np.random.default_rng(seed)
        opponents = self._sample_opponents(archive["genes"], rng).astype(np.float32)
        for trainer in self._trainers:
            trainer.set_opponents(opponents)

    def _sample_opponents(self, entries: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the parameter sets `entries`, followed by mutants of them."""
        parameter_sets = np.resize(entries, (_OPPONENT_COUNT, entries.shape[1]))
        is_evolved = np.concatenate([np.full(view.gene_count, view.stored_genes is None) for view in self._team_views])
        is_mutant = np.arange(_OPPONENT_COUNT) >= len(entries)
        sigmas = rng.uniform(0, _MAX_MUTATION_SIGMA, (_OPPONENT_COUNT, 1)) * is_mutant[:, None]
        return parameter_sets + sigmas * is_evolved * rng.standard_normal(parameter_sets.shape)

    def _combine_runs(self) -> Run:
        first, *others = (trainer.run for trainer in self._trainers if trainer.run)
        return dataclasses.replace(first, others=tuple(others), opponent_archive=self._archive)


def _create_initial_genes(config: RunConfig) -> np.ndarray:
    if config.start is not None:
        return config.start[0]
    genes = sample_initial_genes(config.world.gene_count, config.seed)
    is_random = config.world.evolution.initialization == "random"
    return genes if is_random else apply_heuristic_initialization(config.world, genes)


def _add_archive_entry(archive: Arrays, parameter_set: np.ndarray, generation: int) -> Arrays:
    """Return `archive` with `parameter_set` appended.

    At capacity, the entry whose removal leaves the shortest gap in generations is dropped.
    """
    is_champion = archive["generations"] >= 0  # the initial genes are used only until there are champions
    parameter_sets = np.vstack([archive["genes"][is_champion], parameter_set])
    generations = np.append(archive["generations"][is_champion], generation)
    dropped_indices = (
        [1 + np.argmin(generations[2:] - generations[:-2])] if len(generations) > _ARCHIVE_CAPACITY else []
    )
    return {
        "genes": np.delete(parameter_sets, dropped_indices, axis=0),
        "generations": np.delete(generations, dropped_indices),
    }

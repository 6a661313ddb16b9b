"""The state and the results of a training run, as immutable data."""

import functools
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
lazy from torch import nn

from evobot import jupyter
from evobot.controllers.model import Model
from evobot.errors import InputError
from evobot.evaluation.assessment import Assessment
from evobot.evaluation.evaluator import FitnessFunction
from evobot.evaluation.outcomes import format_percentage
from evobot.io.serialization import Arrays
from evobot.training.checkpoint import Checkpoint, History
from evobot.training.opponents import describe_opponents
from evobot.training.tournament import Tournament, run_tournament
from evobot.world import World
lazy from evobot.controllers.custom import CustomController

type _CustomController = CustomController  # `dataclass` evaluates annotations, which would import torch


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """The constant settings of one team's run.

    Attributes:
        directory: The run's output directory, or None.
        start: The (n, genes) chromosomes of a warm start, or None.
        changes: The overrides of the world's file.
        custom_controller: The custom module, or None for the world's controller.
        fitness_function: The custom fitness function, or None for the world's formula.
        custom: The module's parameter shapes and the function's name, as a checkpoint stores them.
        probe: The outputs of the module and the function for fixed inputs.
        threads: The thread count for evaluation.
    """

    world: World
    seed: int
    directory: Path | None
    start: np.ndarray | None
    changes: dict[str, Any]
    custom_controller: _CustomController | None
    fitness_function: FitnessFunction | None
    custom: dict[str, Any]
    probe: Arrays
    threads: int


@dataclass(frozen=True, kw_only=True)
class Run(jupyter.PngReprMixin):
    """A run at the end of one generation. Later generations do not modify it.

    Attributes:
        generation: The zero-based generation index.
        chromosome: The champion's genes.
        population: The generation's chromosomes, or None if a resumed run has not yet sampled a population.
        history_rows: An append-only list shared across generations. Only rows up to `generation` apply to this state.
        algorithm_state: The algorithm's `state_dict`.
        algorithm_progress: The progress towards the algorithm's own stopping criterion, from 0 to 1.
        has_noisy_fitness: Whether each chromosome ran too few episodes for a reliable training fitness.
        archive: The `chromosomes`, `fitness` and `behaviours` that the algorithm has archived, if it has an archive.
        validation_success: The champion's success rate in the validation episodes.
        assessment: The champion's result in unseen episodes, once training has ended.
        others: In co-evolution, the runs of the other teams.
        opponent_archive: In co-evolution, the archive of opponents.
    """

    config: RunConfig = field(repr=False)
    generation: int
    chromosome: np.ndarray = field(repr=False)
    population: np.ndarray | None = field(repr=False)
    history_rows: History = field(repr=False)
    algorithm_state: Arrays = field(repr=False)
    algorithm_progress: float = field(repr=False)
    has_noisy_fitness: bool = field(repr=False)
    archive: Arrays | None = field(repr=False)
    validation_success: float
    assessment: Assessment | None = None
    others: tuple[Run, ...] = field(default=(), repr=False)
    opponent_archive: Arrays = field(default_factory=dict, repr=False)

    @property
    def world(self) -> World:
        """The resolved world in which the run trains."""
        return self.config.world

    @property
    def seed(self) -> int:
        """The training seed."""
        return self.config.seed

    @property
    def directory(self) -> Path | None:
        return self.config.directory

    @property
    def history(self) -> History:
        """One dict per generation, with the columns of history.csv."""
        return self.history_rows[: self.generation + 1]

    @property
    def latest_history_row(self) -> dict[str, Any]:
        """The last row of the history."""
        return self.history_rows[self.generation]

    @property
    def evaluations(self) -> int:
        """The number of chromosomes evaluated so far, over all generations."""
        return self.latest_history_row["evaluations"]

    @property
    def fitness(self) -> float:
        """The champion's fitness in unseen episodes after training, or in the validation episodes during training."""
        return self.assessment.fitness if self.assessment else self.latest_history_row["champion"]

    @property
    def success(self) -> float:
        """The champion's success rate in the same episodes as `fitness`, or NaN without `fitness.success`."""
        return self.assessment.success if self.assessment else self.validation_success

    @property
    def opponents(self) -> str:
        """The opponents against which `fitness` and `success` were measured, or "" in a world with no other team."""
        return describe_opponents(self.world, is_final=self.assessment is not None)

    def format_success(self) -> str:
        """Return each evolving team's success rate and opponents, formatted for a progress line."""
        descriptions = []
        for run in (self, *self.others):
            rate = (
                "has no success rate" if math.isnan(run.success) else f"succeeds in {format_percentage(run.success)}%"
            )
            descriptions.append(f"{run.team} {rate} against {run.opponents}" if run.opponents else rate)
        return "; ".join(descriptions)

    @property
    def progress_fraction(self) -> float:
        """The progress from 0 to 1: the maximum over all stopping criteria."""
        last_generation = self.world.evolution.generations
        generation_fraction = self.generation / last_generation if last_generation else 1.0
        step_fraction = self.latest_history_row.get("steps", 0) / (self.world.evolution.max_steps or math.inf)
        return min(max(generation_fraction, step_fraction, self.algorithm_progress, self.reached_target), 1.0)

    @property
    def reached_target(self) -> bool:
        """Whether a chromosome has scored `evolution.target` in full-length episodes."""
        row = self.latest_history_row
        world = self.world
        is_full_length = world.count_steps(row["episode_seconds"]) == world.count_steps(world.episode.seconds)
        best = max(row["champion"], row["best"]) if is_full_length and not self.has_noisy_fitness else row["champion"]
        return world.evolution.target is not None and best >= world.evolution.target

    @functools.cached_property
    def champion(self) -> nn.Module:
        """The champion as a torch module."""
        custom = self.config.custom_controller
        return custom.instantiate_module(self.chromosome) if custom else self.model.build_module()

    @property
    def model(self) -> Model:
        """The champion with its world and score, to save, assess or export."""
        score = self._summarize_assessment()
        if function_name := self.config.custom["fitness"]:
            score["function"] = function_name  # the world's formula did not give this score
        if custom := self.config.custom_controller:
            return Model.from_module(
                self.world, custom.instantiate_module(self.chromosome), seed=self.seed, score=score
            )
        world = self.world
        if self.others:
            score["teams"] = {run.team: run._summarize_assessment() for run in (self, *self.others)}
            for other in self.others:
                world = world.replace_team(other.team, genes=tuple(other.chromosome.tolist()))
        for name in world.team_names if world.is_self_play else ():
            if name != self.team:
                world = world.replace_team(name, genes=tuple(self.chromosome.tolist()))
        return Model.from_genes(world, self.chromosome, seed=self.seed, score=score)

    @property
    def team(self) -> str:
        """The name of the team that this run describes, or "" in a world with no teams."""
        return self.world.team_name

    @property
    def teams(self) -> dict[str, Model]:
        """The champion of each evolved team, with the other teams' champions as opponents."""
        return {run.team: self.model.get_team_model(run.team) for run in (self, *self.others) if run.team}

    def tournament(self) -> Tournament:
        """Evaluate each team's archived champions against those of the other teams.

        Raises:
            InputError: Only one team evolved.
        """
        if not self.opponent_archive:
            raise InputError("tournament() requires self-play or at least two evolving teams, but this run has one")
        worlds = [run.world for run in (self, *self.others)]
        return run_tournament(worlds, self.opponent_archive, self.seed, self.config.threads)

    @property
    def checkpoint(self) -> Checkpoint:
        config = self.config
        return Checkpoint(
            world=config.world,
            seed=config.seed,
            history=self.history,
            champion=self.chromosome,
            search=self.algorithm_state,
            start=config.start,
            custom=config.custom,
            changes=config.changes,
            module=self.model.weights if config.custom_controller else {},
            others=tuple(replace(other, opponent_archive=self.opponent_archive).checkpoint for other in self.others),
            opponent_archive=self.opponent_archive,
            probe=config.probe,
        )

    def _summarize_assessment(self) -> dict[str, Any]:
        return self.assessment.to_summary() if self.assessment else {}


class Interrupted(KeyboardInterrupt):
    """Raised on Ctrl-C during training. `run` is the last completed generation, for `evolve(resume=run)`."""

    def __init__(self, run: Run) -> None:
        super().__init__(f"stopped after generation {run.generation}")
        self.run = run

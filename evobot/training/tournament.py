"""The tournament of champions: each team's champions from throughout a run, against the other teams'.

In co-evolution, a team's fitness can stay constant whether both teams improve or neither does. The tournament
distinguishes these cases.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evobot.evaluation.evaluator import EvaluationSpec, Evaluator
from evobot.io.serialization import Arrays
from evobot.seeds import UNSEEN
from evobot.world import World

_MAX_CHAMPIONS = 12  # of each team
_MAX_MATCH_EPISODES = 32
_BUDGET_FRACTION = 0.05  # of the run's control steps


class Tournament(NamedTuple):
    """The result of a tournament.

    Attributes:
        generations: (n,): the generations of the champions that were evaluated.
        fitness: For each team, its (n champions, n sets of opponents) fitness.
    """

    generations: np.ndarray
    fitness: dict[str, np.ndarray]


def run_tournament(team_worlds: Sequence[World], archive: Arrays, seed: int, threads: int) -> Tournament:
    """Evaluate every pairing of archived champions on the same unseen episodes.

    Args:
        team_worlds: One view of the world per evolved team.
        archive: The run's `genes` of all teams, concatenated, with a row for each of its `generations`.
        seed: The run's seed.
        threads: The thread count.
    """
    world = team_worlds[0]
    step_count = world.count_steps(world.episode.seconds)
    rows = np.unique(np.linspace(0, len(archive["genes"]) - 1, _MAX_CHAMPIONS).round().astype(int))
    parameter_sets = archive["genes"][rows]
    episode_budget = _BUDGET_FRACTION * world.evolution.step_budget / (len(rows) ** 2 * step_count)
    episode_count = world.round_up_episode_count(int(np.clip(episode_budget, 1, _MAX_MATCH_EPISODES)))
    specs = [
        EvaluationSpec((UNSEEN, 0, seed), episode_count, step_count, opponent_parameters=parameter_set[None])
        for parameter_set in parameter_sets
    ]
    offsets = np.cumsum([0, *(view.gene_count for view in world.team_views)])
    fitness = {}
    for view in team_worlds:
        evaluator = Evaluator(view, threads=threads)
        champions = np.ascontiguousarray(parameter_sets[:, offsets[view.team_index] : offsets[view.team_index + 1]])
        fitness[view.team_name] = np.column_stack(
            [evaluator.score_population(champions, spec).fitness for spec in specs]
        )
    return Tournament(archive["generations"][rows], fitness)

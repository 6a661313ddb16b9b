"""A round robin between models and hand-written rules in a world with two teams, with ratings."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from evobot.config import limits
from evobot.controllers.model import Model, ModelSource, open_model
from evobot.controllers.stepping import StepPolicy
from evobot.errors import InputError, get_callable_name, validate_integer
from evobot.evaluation.evaluator import create_model_evaluator
from evobot.evaluation.matches import compute_match_points
from evobot.interrupts import propagate_keyboard_interrupt
from evobot.resolve.loader import WorldSource, load_world
from evobot.seeds import UNSEEN
from evobot.sim.builders import sample_episodes
from evobot.sim.simulation import Simulation
from evobot.world.arena import Arena

_MEAN_RATING = 1500
_RATING_SCALE = 400  # the difference at which the expected score is ten times the opponent's, as with Elo's
_FIT_ITERATIONS = 200


@dataclass(frozen=True)
class RoundRobin:
    """The results of a round robin.

    Attributes:
        names: The players, in the order given.
        wins: (players, players): the number of episodes in which the row's player beat the column's.
        episodes: The number of episodes that each pair of players played, half on each side.
    """

    names: list[str]
    wins: np.ndarray
    episodes: int

    @property
    def draws(self) -> np.ndarray:
        return (self.episodes - self.wins - self.wins.T) * ~np.eye(len(self.names), dtype=bool)

    @property
    def standings(self) -> list[dict[str, Any]]:
        """A row for each player, with the highest rating first."""
        ratings = compute_ratings(self.wins + self.draws / 2)
        episode_count = self.episodes * (len(self.names) - 1)
        rows = []
        for index in np.argsort(-ratings, kind="stable"):
            wins, draws, losses = (int(counts[index].sum()) for counts in (self.wins, self.draws, self.wins.T))
            row = {
                "player": self.names[index],
                "rating": round(ratings[index]),
                "wins": wins,
                "draws": draws,
                "losses": losses,
            }
            rows.append(row | _compute_rates(wins, draws, episode_count))
        return rows

    @property
    def matches(self) -> list[dict[str, Any]]:
        """A row for each pair of players, with the win, draw and loss rates of the first."""
        return [
            {"player": self.names[row], "opponent": self.names[column], "episodes": self.episodes}
            | _compute_rates(int(self.wins[row, column]), int(self.draws[row, column]), self.episodes)
            for row, column in itertools.combinations(range(len(self.names)), 2)
        ]

    def to_frame(self) -> pd.DataFrame:
        """Return `standings` as a DataFrame."""
        return pd.DataFrame(self.standings)


def _compute_rates(wins: int, draws: int, count: int) -> dict[str, float]:
    return {"win_rate": wins / count, "draw_rate": draws / count, "loss_rate": (count - wins - draws) / count}


def compute_ratings(points: np.ndarray) -> np.ndarray:
    """Return Bradley-Terry ratings on the Elo scale, for the (players, players) `points` of each against each.

    Every pair gets one more draw, so that a player who never loses has a finite rating.
    """
    points = points + 0.5 * (1 - np.eye(len(points)))
    strengths = np.ones(len(points))
    for _ in range(_FIT_ITERATIONS):  # Newman's (2023) form of Zermelo's iteration
        for player in range(len(points)):
            totals = strengths[player] + strengths
            strengths[player] = (points[player] * strengths / totals).sum() / (points[:, player] / totals).sum()

    logarithms = np.log10(strengths)
    return _MEAN_RATING + _RATING_SCALE * (logarithms - logarithms.mean())


class _TeamSimulation(NamedTuple):
    """The members of a `Simulation` that a policy reads, for one of its teams."""

    simulation: Simulation
    team_index: int

    @property
    def readings(self) -> np.ndarray:
        return self.simulation.get_team_readings(self.team_index)

    def get_episode_field(self, field: str) -> np.ndarray:
        return self.simulation.get_episode_field(field)


@propagate_keyboard_interrupt
def tournament(
    world: WorldSource,
    players: Sequence[ModelSource] | Mapping[str, ModelSource],
    *,
    episodes: int = 100,
    seed: int = 0,
) -> RoundRobin:
    """Play a match between each pair of `players`, on both sides and from the same unseen starts.

    Each player has the world's robot, with its own controller. A model keeps its sensors if the world lists none.

    Args:
        world: A world with two teams, each of which has a `fitness.success`.
        players: Models, their names or paths, modules, or functions of the readings. A dict gives them labels.
        episodes: The episode count for each pair of players, rounded up to an even number.
        seed: The seed for sampling starts.

    Raises:
        InputError: The world is not a match, or a player cannot control one of its teams.
    """
    arena = load_world(world)
    if not (isinstance(arena, Arena) and arena.is_match):
        raise InputError(
            f"world: a tournament needs two teams that each have a fitness.success, but {arena.name!r} has not"
        )
    arena = arena.get_team_view(arena.team_names[0])
    labelled = (
        list(players.items()) if isinstance(players, Mapping) else [(_get_label(player), player) for player in players]
    )
    names = [name for name, _ in labelled]
    if len(names) < 2 or len(set(names)) < len(names):
        raise InputError(f"players: needs two or more with different names, not {names}")
    side_count = arena.round_up_episode_count(-(-validate_integer("episodes", episodes, 1, limits.STARTS) // 2))
    entrants = [[_enter_team(name, player, view) for view in arena.team_views] for name, player in labelled]
    wins = np.zeros((len(names), len(names)), int)
    for first, second in itertools.permutations(range(len(names)), 2):
        points = _play_match(
            arena, (entrants[first][0], entrants[second][1]), side_count, validate_integer("seed", seed)
        )
        wins[first, second] += np.sum(points > 0)
        wins[second, first] += np.sum(points < 0)
    return RoundRobin(names, wins, 2 * side_count)


def _get_label(player: ModelSource) -> str:
    if isinstance(player, Model):
        return str(player.path or player.world.name)
    return get_callable_name(player) if callable(player) else str(player)


def _enter_team(name: str, player: ModelSource, view: Arena) -> tuple[Model, Arena]:
    """Return the model of `player` for the team `view.team`, and `view` with that model's sensors and controller."""
    try:
        model = open_model(player, world=view)
        if model.world.team_name != view.team_name and view.team_name in model.score.get("teams", ()):
            model = model.get_team_model(view.team_name)
        adapted = model.adapt_team_view(view)
    except InputError as error:
        raise InputError(f"{name} cannot play {view.team!r}: {error}") from None
    assert isinstance(adapted, Arena)
    return model, adapted


def _play_match(world: Arena, entrants: Sequence[tuple[Model, Arena]], episode_count: int, seed: int) -> np.ndarray:
    """Return 1, 0 or -1 for each episode that the first of `entrants` wins, draws or loses."""
    for model, view in entrants:
        genes = tuple(model.chromosome.tolist()) if model.is_compiled else None
        world = world.replace_team(view.team, robot=view.robot, controller=view.controller, genes=genes)
    policies: dict[int, StepPolicy] = {}
    for (model, _), view in zip(entrants, world.team_views, strict=True):
        if not model.is_compiled:
            evaluator, chromosome = create_model_evaluator(model, view, None, None)
            policies[view.team_index] = evaluator.custom.create_policy(chromosome[None], episode_count)
    simulation = Simulation(
        world,
        sample_episodes(world, (UNSEEN, 0, seed), episode_count),
        episode_count,
        world.count_steps(world.episode.seconds),
        chromosome=None if 0 in policies else entrants[0][0].chromosome,
    )
    simulation.restart_episodes(np.arange(episode_count))
    is_running = True
    while is_running:
        if 1 in policies:
            simulation.get_team_commands(1)[...] = policies[1](_TeamSimulation(simulation, 1))  # type: ignore[arg-type]
        is_running = (
            simulation.step(policies[0](simulation) if 0 in policies else simulation.compute_policy_commands()) > 0
        )
    points = compute_match_points(world, {name: simulation.measures[name] for name in world.measures})
    assert points is not None
    return points

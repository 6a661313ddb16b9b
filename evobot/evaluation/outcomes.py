"""Classifies how episodes ended, and summarizes an assessment: its success rate, failures and their likely cause."""

import collections
import itertools
import math
from enum import Enum, auto
from typing import NamedTuple, Protocol

import numpy as np

from evobot.evaluation.lap_times import format_lap_times
from evobot.evaluation.matches import compute_match_points, compute_match_rates
from evobot.evaluation.observations import find_common_failures
from evobot.evaluation.priors import format_given_information
from evobot.evaluation.scoring import compute_success_mask
from evobot.evaluation.statistics import Estimate
from evobot.expressions.formula import Formula, is_same_expression
from evobot.tasks.composition import describe_success, is_default_reward
from evobot.world import World
from evobot.world.arena import Arena

type Measures = dict[str, np.ndarray]

POOR_SUCCESS_RATE = 0.8  # below this rate, `format_summary` names a likely cause


class Outcome(Enum):
    """The category of an episode's outcome."""

    SUCCEEDED = auto()
    ENDED = auto()  # every episode of a world with no `fitness.success`
    INVALID_VARIABLE = auto()
    LOST = auto()  # in self-play
    DREW = auto()
    HIT_OBSTACLE = auto()
    TOUCHED_PEDESTRIAN = auto()
    TOUCHED_MOVER = auto()
    TOUCHED_WALL = auto()
    TOUCHED_ROBOT = auto()
    TOUCHED_OBJECT = auto()
    EMPTY_BATTERY = auto()
    STALLED = auto()
    TIMED_OUT = auto()
    TERMINATED_EARLY = auto()
    UNMET_CLAUSES = auto()  # of a custom `fitness.success`


# `{be}` is "was" or "were".
_PREDICATES = {
    Outcome.SUCCEEDED: "succeeded",
    Outcome.ENDED: "ended",
    Outcome.INVALID_VARIABLE: "had a variable that became NaN or infinite",
    Outcome.LOST: "lost",
    Outcome.DREW: "drew",
    Outcome.HIT_OBSTACLE: "hit an obstacle",
    Outcome.TOUCHED_PEDESTRIAN: "touched a pedestrian",
    Outcome.TOUCHED_MOVER: "{be} touched by a mover",
    Outcome.TOUCHED_WALL: "touched a wall",
    Outcome.TOUCHED_ROBOT: "had a collision between robots",
    Outcome.TOUCHED_OBJECT: "touched an object",
    Outcome.EMPTY_BATTERY: "ran out of charge",
    Outcome.STALLED: "stalled",
    Outcome.TIMED_OUT: "timed out",
    Outcome.TERMINATED_EARLY: "{be} terminated early by episode.end_on or end_when",
    Outcome.UNMET_CLAUSES: "did not meet `{clauses}`",
}
_LIKELY_CAUSES = {
    Outcome.INVALID_VARIABLE: "check each variable's step for a division by 0, or the sqrt or log of a negative number",
    Outcome.HIT_OBSTACLE: (
        "evolution.generations may be too low, or an obstacle may be infeasible, which `evobot check` reports"
    ),
    Outcome.TOUCHED_PEDESTRIAN: "the crowd may be too dense or too fast for the robot; `at_fault` tells who moved",
    Outcome.TOUCHED_MOVER: "movers may be too fast to avoid, or approach from directions that no ray covers",
    Outcome.TOUCHED_WALL: "gaps may be too narrow for the robot, or wall ends may lie between its rays; add more rays",
    Outcome.TOUCHED_ROBOT: "the robots may not sense each other, or may have too little space",
    Outcome.TOUCHED_OBJECT: "objects may lie between the robot's rays",
    Outcome.EMPTY_BATTERY: "robot.battery_seconds may be too short for the task, or for a round trip from robot.dock",
    Outcome.STALLED: "the robot is blocked by obstacles that it may not sense",
    Outcome.TIMED_OUT: "episode.seconds may be too short, or the sensors may be insufficient for the task",
    Outcome.TERMINATED_EARLY: "episode.end_on or end_when terminates episodes before success",
    Outcome.UNMET_CLAUSES: "the sensors may be insufficient for the task, or episode.seconds may be too short",
}
# Further causes, for a formula that the user wrote.
_FORMULA_CAUSES = {
    Outcome.TOUCHED_ROBOT: "fitness.formula may not penalize touched_robot",
    Outcome.TOUCHED_OBJECT: "fitness.formula may not penalize touching an object",
    Outcome.STALLED: "fitness.formula may not penalize stalling",
    Outcome.TIMED_OUT: "fitness.formula may not reward progress",
    Outcome.TERMINATED_EARLY: "fitness.formula may not reward intermediate progress",
    Outcome.UNMET_CLAUSES: "fitness.formula may not reward progress towards that condition",
}
_CONTACT_MEASURES = {
    Outcome.TOUCHED_MOVER: "touched_mover",
    Outcome.TOUCHED_WALL: "touched_wall",
    Outcome.TOUCHED_ROBOT: "touched_robot",
    Outcome.TOUCHED_OBJECT: "touched_object",
}


class EpisodeOutcome(NamedTuple):
    """An `Outcome` with its details. `str` gives the predicate for one episode, such as "touched a wall"."""

    kind: Outcome
    unmet_clauses: tuple[str, ...] = ()

    @property
    def is_failure(self) -> bool:
        return self.kind not in (Outcome.SUCCEEDED, Outcome.ENDED)

    def format_predicate(self, *, is_plural: bool) -> str:
        """Return the outcome as a predicate for one episode or for several."""
        clauses = "` or `".join(self.unmet_clauses)
        return _PREDICATES[self.kind].format(be="were" if is_plural else "was", clauses=clauses)

    def __str__(self) -> str:
        return self.format_predicate(is_plural=False)


class AssessedEpisodes(Protocol):
    """The members of an `Assessment` that a summary reads."""

    @property
    def world(self) -> World: ...
    @property
    def episodes(self) -> int: ...
    @property
    def unseen(self) -> bool: ...
    @property
    def values(self) -> Measures: ...
    @property
    def failed(self) -> np.ndarray: ...
    @property
    def success(self) -> float: ...
    @property
    def success_estimate(self) -> Estimate: ...
    @property
    def episode_outcomes(self) -> list[EpisodeOutcome]: ...


def classify_episodes(world: World, values: Measures, seconds: float) -> list[EpisodeOutcome]:
    """Return the outcome of each episode. A failed episode is classified by the first matching condition.

    Args:
        world: The world that the episodes ran in.
        values: Each measure, with shape (episodes,).
        seconds: The time limit of the episodes.
    """
    if world.fitness.success is None:
        return [EpisodeOutcome(Outcome.ENDED)] * len(values["seconds"])
    success_formula = Formula(world.fitness.success, world.scope, is_success=True)
    conditions = {EpisodeOutcome(Outcome.SUCCEEDED): compute_success_mask(world, values)}
    for kind, mask in _find_failure_masks(world, success_formula, values, seconds).items():
        conditions[EpisodeOutcome(kind)] = mask
    if _describe_default_success(world) is None:
        del conditions[EpisodeOutcome(Outcome.TIMED_OUT)]
        conditions.pop(EpisodeOutcome(Outcome.TOUCHED_OBJECT), None)
        conditions |= _group_by_unmet_clauses(success_formula, values)
        fallback = EpisodeOutcome(Outcome.UNMET_CLAUSES, (" ".join(world.fitness.success.split()),))
    else:
        fallback = EpisodeOutcome(Outcome.TERMINATED_EARLY)
    candidates = [*conditions, fallback]
    indices = np.select(list(conditions.values()), range(len(conditions)), len(conditions))
    return [candidates[index] for index in indices]


def _find_failure_masks(
    world: World, success_formula: Formula, values: Measures, seconds: float
) -> dict[Outcome, np.ndarray]:
    """Return the episodes that meet each failure condition, in order of precedence."""
    zeros = np.zeros(len(values["seconds"]))
    masks = {
        Outcome.INVALID_VARIABLE: values.get("invalid", zeros) > 0,
        **_find_match_masks(world, values),
        Outcome.HIT_OBSTACLE: values.get("alive", zeros + 1) < 1,
        Outcome.TOUCHED_PEDESTRIAN: values["touched_pedestrian"] > 0
        if isinstance(world, Arena) and world.pedestrians
        else zeros > 0,
        Outcome.TOUCHED_MOVER: values.get("touched_mover", zeros) > 0,
        Outcome.TOUCHED_WALL: values.get("touched_wall", zeros) > 0,
        Outcome.TOUCHED_ROBOT: values.get("touched_robot", zeros) > 0,
        Outcome.EMPTY_BATTERY: values["battery"] <= 0
        if isinstance(world, Arena) and world.battery_seconds
        else zeros > 0,
        Outcome.STALLED: values.get("stalled", zeros) > 0,
        Outcome.TIMED_OUT: values["seconds"] > seconds - world.step_seconds / 2,
        Outcome.TOUCHED_OBJECT: values.get("touched_object", zeros) > 0,
    }
    if "touched" in success_formula.names or (isinstance(world, Arena) and "touch" in world.episode.end_on):
        return masks
    harmless_contacts = {kind for kind, measure in _CONTACT_MEASURES.items() if measure not in success_formula.names}
    if success_formula.names.isdisjoint({"touched_mover", "touched_pedestrian"}):
        harmless_contacts.add(Outcome.TOUCHED_PEDESTRIAN)
    return {kind: mask for kind, mask in masks.items() if kind not in harmless_contacts}


def _find_match_masks(world: World, values: Measures) -> dict[Outcome, np.ndarray]:
    points = compute_match_points(world, values) if isinstance(world, Arena) and world.self_play else None
    return {} if points is None else {Outcome.LOST: points < 0, Outcome.DREW: points == 0}


def _group_by_unmet_clauses(success_formula: Formula, values: Measures) -> dict[EpisodeOutcome, np.ndarray]:
    """Return the episodes that fail each combination of the clauses of `success_formula`."""
    if not success_formula.clauses:
        return {}
    texts = [clause.text for clause in success_formula.clauses]
    is_unmet = ~np.column_stack([clause.is_met(values) for clause in success_formula.clauses])
    return {
        EpisodeOutcome(Outcome.UNMET_CLAUSES, tuple(itertools.compress(texts, row))): (is_unmet == row).all(axis=1)
        for row in np.unique(is_unmet, axis=0)
        if row.any()
    }


def format_percentage(fraction: float) -> str:
    """Return `100 * fraction` as an integer, or with enough decimals to distinguish it from 0 and 100."""
    margin = min(fraction, 1 - fraction)
    decimal_count = max(-1 - math.floor(math.log10(margin) + 1), 0) if margin > 1e-9 else 0
    return f"{100 * fraction:.{decimal_count}f}"


def _describe_default_success(world: World) -> str | None:
    """Return a predicate such as "reaches the goal untouched", or None if `fitness.success` is not the default."""
    if isinstance(world, Arena):
        return describe_success(world, world.episode, world.fitness)
    return "survives" if is_same_expression(world.fitness.success or "0", "alive") else None


def format_headline(result: AssessedEpisodes) -> str:
    """Return the success rate as a predicate, with the episode count and any opponents."""
    opponents = _describe_final_opponents(result.world)
    if result.world.fitness.success is None:
        return f"has no success rate{opponents}, as the world has no fitness.success"
    predicate = _describe_default_success(result.world) or "succeeds"
    rate = result.success_estimate
    count = result.episodes
    if not result.unseen:
        starts = "1 fixed start" if count == 1 else f"{count:,} fixed starts"
        return f"{predicate} from {round(rate.mean * count):,} of the world's {starts}{opponents}"
    episodes = "1 unseen episode" if count == 1 else f"{count:,} unseen episodes"
    interval = f"{format_percentage(rate.low)}-{format_percentage(rate.high)}"
    return f"{predicate} in {format_percentage(rate.mean)}% ({interval}) of {episodes}{opponents}"


def _describe_final_opponents(world: World) -> str:
    """Return a phrase such as " against the champion of prey", or "" in a world with one team."""
    if isinstance(world, Arena) and world.self_play:
        return f" as {world.team} against a stored champion"
    names = [name for name in world.team_names if name != world.team] if isinstance(world, Arena) else []
    return f" against the champion{'s' if len(names) > 1 else ''} of {' and '.join(names)}" if names else ""


def count_failures(result: AssessedEpisodes) -> dict[EpisodeOutcome, int]:
    """Return the number of episodes with each failure outcome, most frequent first."""
    return dict(collections.Counter(outcome for outcome in result.episode_outcomes if outcome.is_failure).most_common())


def compute_failure_fractions(result: AssessedEpisodes) -> dict[str, float]:
    """Return the fraction of all episodes per failure outcome, keyed by plural predicate, in descending order."""
    counts = count_failures(result)
    return {outcome.format_predicate(is_plural=True): count / result.episodes for outcome, count in counts.items()}


def format_summary(result: AssessedEpisodes) -> str:
    """Return the headline and failures of `result`, plus a likely cause below `POOR_SUCCESS_RATE` with one team."""
    predicate = format_headline(result)
    text = f"{predicate[0].upper()}{predicate[1:]}."
    is_self_play = isinstance(result.world, Arena) and result.world.self_play  # whose failures are in its match rates
    if not is_self_play and (fractions := compute_failure_fractions(result)):
        breakdown = ", ".join(
            f"{format_percentage(fraction)}% {description}" for description, fraction in fractions.items()
        )
        text += f" Of all episodes, {breakdown}."
    if result.success < POOR_SUCCESS_RATE and len(result.world.team_sizes) == 1:
        most_frequent = next(iter(count_failures(result)))
        text += f" This is a poor result: {_explain_failures(result, most_frequent.kind)}."
    if rates := compute_match_rates(result.world, result.values):
        text += " It wins {}%, draws {}% and loses {}%.".format(*map(format_percentage, rates.values()))
    if lap_times := format_lap_times(result.world, result.values):
        text += f" {lap_times}"
    if given_information := format_given_information(result.world):
        text += f" {given_information}"
    return text


def _explain_failures(result: AssessedEpisodes, most_frequent: Outcome) -> str:
    """Return what the failed episodes had in common, or else the likely causes of the outcome `most_frequent`."""
    world = result.world
    if fractions := find_common_failures(world, result.values, result.failed):
        clauses = (
            f"{predicate} in {format_percentage(fraction)}% of episodes" for predicate, fraction in fractions.items()
        )
        return f"the robot {', and '.join(clauses)}"
    causes = [_LIKELY_CAUSES[most_frequent]]
    has_default_reward = isinstance(world, Arena) and is_default_reward(world, world.episode, world.fitness.formula)
    if most_frequent in _FORMULA_CAUSES and not has_default_reward:
        causes.append(_FORMULA_CAUSES[most_frequent])
    return ", or ".join(causes)

"""Resolves the `evolution` section, and the growth of training episodes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from evobot.config import limits
from evobot.config.algorithms import ALGORITHM_CONFIGS, AlgorithmConfig, RunSize
from evobot.config.settings import Episode, Evolution, SharedEvolutionKeys
from evobot.issues import IssueCode, WorldError
from evobot.resolve.selection import select_by_keys
from evobot.world.training_config import TrainingConfig, resolve_options

_TYPES_WITHOUT_HEURISTIC = ("dense", "neat")
_TARGET_GENERATIONS = 250  # for which the step budget should last
_MIN_GROUP_GENERATIONS = 60  # however large the group
_MIN_GROUP_POPULATION = 16
_LONG_EPISODE_GENERATIONS = 100  # for which the step budget should last where even a success takes many steps
_MIN_LONG_EPISODE_POPULATION = 32
_VALIDATION_COUNTS = (32, 64, 128, 256, 512)
_VALIDATION_BUDGET_FRACTION = 0.03  # for one validation
_MAX_NEAT_STEPS = 5e7  # up to which NEAT's small nets get four times the budget
_MAX_SELF_PLAY_STEPS = 2.5e7
_MAX_SAMPLED_EPISODES = 8
_MIN_REPEATED_EPISODES = 16


@dataclass(frozen=True, kw_only=True)
class TrainingProblem:
    """The properties of a world from which its training defaults are derived.

    Attributes:
        controller_type: The type of the first team's controller.
        robot_count: The total number of robots in all teams.
        is_self_play: Whether each chromosome plays both sides, from weights that have no hand-set strategy.
        step_cost: The cost of a control step, where a robot with 16 rays among walls costs 1.
        episode_steps: The number of control steps in a full episode.
        typical_steps: The number in a typical successful episode, if that can be estimated.
        validation_length_ratio: The length of a validation episode over that of a training episode.
        has_default_reward: Whether the fitness is the default, with which most episodes end early.
        needs_every_start: Whether a fitness is meaningful only over all the starts.
        behaviour_ranges: The default behaviour formulas, each with its minimum and maximum.
    """

    controller_type: str
    robot_count: int = 1
    is_self_play: bool = False
    step_cost: float = 1
    episode_steps: int
    typical_steps: int | None = None
    validation_length_ratio: float = 1
    start_count: int
    has_fixed_starts: bool = False
    is_random: bool = True
    has_default_reward: bool
    needs_every_start: bool
    behaviour_ranges: Mapping[str, tuple[float, float]]


def resolve_training(explicit: Evolution, problem: TrainingProblem) -> TrainingConfig:
    """Return the training settings of a world.

    Raises:
        WorldError: The explicit settings contradict each other or the world.
    """
    default_algorithm = "ga" if problem.controller_type == "dense" and problem.robot_count == 1 else "es"
    algorithm = select_algorithm(explicit, "neat" if problem.controller_type == "neat" else default_algorithm)
    config_class = ALGORITHM_CONFIGS[algorithm]
    step_budget = explicit.budget or explicit.max_steps or _compute_step_budget(problem)
    default_generations = limits.GENERATIONS if explicit.max_steps else config_class.default_generations
    has_heuristic = config_class.starts_from_heuristic and problem.controller_type not in _TYPES_WITHOUT_HEURISTIC
    has_heuristic &= not problem.is_self_play
    size = RunSize(
        population=explicit.population or _compute_population(config_class, problem, step_budget),
        generations=default_generations if explicit.generations is None else explicit.generations,
        step_budget=step_budget,
        is_self_play=problem.is_self_play,
    )
    behaviour, behaviour_ranges = _resolve_behaviour(explicit, config_class, problem)
    return TrainingConfig(
        options=resolve_options(config_class, explicit, size),
        population=size.population,
        generations=size.generations,
        max_steps=explicit.max_steps,
        initialization=explicit.initialization or ("heuristic" if has_heuristic else "random"),
        target=explicit.target,
        episodes=_resolve_episode_count(explicit, config_class, problem, size),
        validation=explicit.validation or _compute_validation_count(config_class, problem, step_budget),
        behaviour=behaviour,
        behaviour_ranges=behaviour_ranges,
        step_budget=step_budget,
        explicit=explicit,
    )


def select_algorithm(explicit: Evolution, default: str) -> str:
    """Return the algorithm that `explicit` names, or else `default` unless one of its keys belongs to another."""
    algorithm_keys = explicit.model_fields_set - SharedEvolutionKeys.model_fields.keys()
    return explicit.algorithm or select_by_keys(ALGORITHM_CONFIGS, algorithm_keys, default, fallback="ga")


def resolve_growth[E: Episode](episode: E, training: TrainingConfig) -> E:
    """Return `episode` with its `growth`: full length by generation 10, or in the first quarter of a short run."""
    generation_count = min(10, training.generations // 4) if training.options.grows_episodes else 0
    return episode.with_defaults(growth=episode.seconds / generation_count if generation_count else 0.0)


def _compute_step_budget(problem: TrainingProblem) -> float:
    """Return the number of control steps that take about 30 seconds on two cores."""
    if problem.robot_count == 1:
        budget = round(1e8 / problem.step_cost, -6)
        return max(budget, min(4 * budget, _MAX_NEAT_STEPS)) if problem.controller_type == "neat" else budget
    if problem.is_self_play:  # the robots are in contact for most of a match
        return float(f"{min(2e8 / problem.step_cost, _MAX_SELF_PLAY_STEPS):.2g}")
    min_steps = _MIN_GROUP_GENERATIONS * _MIN_GROUP_POPULATION * problem.episode_steps
    return float(f"{max(2e8 / problem.step_cost, min_steps):.2g}")


def _compute_population(config_class: type[AlgorithmConfig], problem: TrainingProblem, step_budget: float) -> int:
    """Return the default population. It is smaller for a group, whose episodes are costlier and more informative."""
    if not config_class.samples_episodes:
        return config_class.default_population
    if problem.robot_count == 1:
        episode_count = _count_affordable_episodes(problem, step_budget)
        return 2 * int(min(max(episode_count / 2, _MIN_LONG_EPISODE_POPULATION), config_class.default_population) / 2)
    pair_count = int(step_budget / (3 * _MIN_GROUP_GENERATIONS * problem.episode_steps) // 2)
    return min(max(2 * pair_count, _MIN_GROUP_POPULATION), config_class.default_population)


def _count_affordable_episodes(problem: TrainingProblem, step_budget: float) -> float:
    """Return the number of typical episodes that one generation can run, or infinity if their length is unknown."""
    return step_budget / (_LONG_EPISODE_GENERATIONS * problem.typical_steps) if problem.typical_steps else math.inf


def _compute_validation_count(config_class: type[AlgorithmConfig], problem: TrainingProblem, step_budget: float) -> int:
    if problem.is_self_play:  # on each side, and again whenever the opponents change
        return _VALIDATION_COUNTS[1]
    if problem.robot_count == 1:
        affordable_count = _VALIDATION_BUDGET_FRACTION * step_budget / (problem.typical_steps or 1e-9)
        affordable_count /= problem.validation_length_ratio
        counts = [count for count in _VALIDATION_COUNTS if count <= affordable_count]
        return min(config_class.default_validation, max(counts, default=_VALIDATION_COUNTS[0]))
    return min(max(1024 // problem.robot_count, 8), 256)


def _resolve_episode_count(
    explicit: Evolution, config_class: type[AlgorithmConfig], problem: TrainingProblem, size: RunSize
) -> int:
    """Return the number of training episodes for each chromosome."""
    count = _MIN_REPEATED_EPISODES
    if config_class.samples_episodes:
        affordable = _count_affordable_episodes(problem, size.step_budget) / size.population
        count = max(round(min(affordable, _MAX_SAMPLED_EPISODES)), 1)
        if problem.robot_count > 1 or not problem.has_default_reward:  # episodes then run to their full length
            affordable = size.step_budget / (_TARGET_GENERATIONS * size.population * problem.episode_steps)
            count = min(max(round(affordable), 1), count)
        if problem.is_self_play:  # each episode is played on both sides
            count = 1
        if not problem.has_fixed_starts and not problem.needs_every_start:
            return explicit.episodes or count
    if explicit.episodes and explicit.episodes < problem.start_count:
        message = (
            f"{explicit.episodes} is fewer than the {problem.start_count} starts; use at least one episode for each"
        )
        raise WorldError.from_issue(("evolution", "episodes"), IssueCode.CONFLICT, message)
    round_count = math.ceil(count / problem.start_count) if problem.is_random and problem.has_fixed_starts else 1
    return explicit.episodes or round_count * problem.start_count


def _resolve_behaviour(
    explicit: Evolution, config_class: type[AlgorithmConfig], problem: TrainingProblem
) -> tuple[tuple[str, ...], tuple[tuple[float, float], ...]]:
    """Return the behaviour formulas and their ranges, which are empty if they are to be measured in generation 0."""
    formulas, ranges = explicit.behaviour, explicit.behaviour_ranges
    if formulas is None:
        formulas = tuple(problem.behaviour_ranges) if config_class.has_archive else ()
    if ranges is None:
        has_known_ranges = problem.behaviour_ranges.keys() >= set(formulas)
        ranges = tuple(problem.behaviour_ranges[formula] for formula in formulas) if has_known_ranges else ()
    if config_class.has_archive and not formulas:
        message = f"{config_class.name} needs at least one formula"
        raise WorldError.from_issue(("evolution", "behaviour"), IssueCode.CONFLICT, message)
    if len(ranges) not in (0, len(formulas)):
        message = f"has {len(ranges)} ranges, but needs one for each of the {len(formulas)} behaviours"
        raise WorldError.from_issue(("evolution", "behaviour_ranges"), IssueCode.CONFLICT, message)
    return formulas, ranges

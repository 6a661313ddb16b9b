"""Combines a team's tasks into its default fitness, success and terminations.

`benchmarks/defaults.py` measures these defaults, and they may improve in any release.
"""

from evobot.config.settings import ArenaEpisode, Fitness, TerminationEvent
from evobot.expressions.formula import find_names, is_same_expression
from evobot.tasks.base import (
    REVERSING_FRACTION,
    RewardTerm,
    SuccessCriterion,
    get_clearance_formula,
    get_collision_formula,
)
from evobot.tasks.planning import has_planner
from evobot.tasks.registry import find_tasks
from evobot.world.team_view import TeamView


def count_objectives(view: TeamView) -> int:
    """Return the number of the team's tasks that are objectives."""
    return sum(task.is_objective for task in find_tasks(view))


def _allows_collisions(view: TeamView) -> bool:
    return any(task.allows_collisions for task in find_tasks(view))


def build_default_formula(view: TeamView, episode: ArenaEpisode) -> str:
    """Return the sum of the tasks' reward terms, and of the collision, clearance and reversing terms."""
    terms = [term for task in find_tasks(view) for term in task.get_reward_terms(episode)]
    own_terms = (task.get_safety_terms(episode) for task in find_tasks(view))
    if (safety_terms := next((terms for terms in own_terms if terms is not None), None)) is not None:
        terms += safety_terms
    elif _allows_collisions(view):
        terms.append(RewardTerm(REVERSING_FRACTION, -0.5))
    elif count_objectives(view):
        collision_weight = 0.2 if view.movers else 1  # with a larger one, a robot among movers learns never to start
        # After a collision, a delivery episode continues but can no longer succeed.
        forfeit_factor = 2.5 if view.goal_is_for_object and has_planner(view) else 1
        terms += [
            RewardTerm(get_collision_formula(view), -collision_weight * forfeit_factor),
            RewardTerm(get_clearance_formula(view), 0.3 * collision_weight),
        ]
        if view.robot.command != "holonomic":
            terms.append(RewardTerm(REVERSING_FRACTION, -0.5))
    return " ".join(map(_format_term, terms)).removeprefix("+ ")


def _format_term(term: RewardTerm) -> str:
    sign = "-" if term.weight < 0 else "+"
    return f"{sign} {term.formula}" if abs(term.weight) == 1 else f"{sign} {abs(term.weight):.12g} * {term.formula}"


def is_default_reward(view: TeamView, episode: ArenaEpisode, formula: str) -> bool:
    """Return whether `formula` reads exactly the measures that the default formula does, with any weights."""
    return find_names(formula) == find_names(build_default_formula(view, episode))


def find_rewarded_measures(view: TeamView, formula: str) -> set[str]:
    """Return the names that `formula` reads, directly or through variables."""
    names = find_names(formula)
    for _ in view.variables:
        steps = [variable.step for name, variable in view.variables.items() if name in names and variable.step]
        names = names.union(*map(find_names, steps))
    return names


def build_default_success(view: TeamView, episode: ArenaEpisode, formula: str) -> SuccessCriterion | None:
    """Return the success of the tasks that `formula` rewards, without a collision; or None if it rewards none."""
    rewarded = find_rewarded_measures(view, formula)
    is_default = is_default_reward(view, episode, formula)
    tasks = [task for task in find_tasks(view) if is_default or task.get_measures() & rewarded]
    criteria = [criterion for task in tasks if (criterion := task.get_success(episode))]
    if not criteria:
        return None
    factors = [criterion.formula for criterion in criteria]
    description = " and ".join(criterion.description for criterion in criteria)
    if _allows_collisions(view):
        return SuccessCriterion(" * ".join(factors), description)
    factors.append(f"(1 - {get_collision_formula(view)})")
    return SuccessCriterion(" * ".join(factors), f"{description} {'without a crash' if view.objects else 'untouched'}")


def describe_success(view: TeamView, episode: ArenaEpisode, fitness: Fitness) -> str | None:
    """Return a description of the success criteria, or None if `fitness.success` is not the default."""
    default = build_default_success(view, episode, fitness.formula)
    is_default = default and fitness.success and is_same_expression(fitness.success, default.formula)
    return default.description if default and is_default else None


def _list_combined_end_conditions(view: TeamView) -> list[str]:
    """Return the tasks' end conditions, or none if there is only one and it has an event in `episode.end_on`."""
    conditions = [condition for task in find_tasks(view) if (condition := task.get_end_condition())]
    return [] if len(conditions) == 1 and not view.brush_width else conditions


def build_default_end_condition(view: TeamView) -> str | None:
    """Return the default `episode.end_when`, which ends an episode once every task is done.

    It is None if each of several robots must finish, since `end_when` would end the episode with the first.
    """
    if view.is_multi_robot and any(task.is_per_robot() for task in find_tasks(view)):
        return None
    return " * ".join(_list_combined_end_conditions(view)) or None


def find_default_terminations(view: TeamView, has_default_reward: bool) -> tuple[TerminationEvent, ...]:
    """Return the events that end an episode. With the default reward, they include failure and completion."""
    tasks = find_tasks(view)
    events: set[TerminationEvent] = {"stall"}
    for task in tasks:
        events |= task.get_terminations()
        if has_default_reward:
            events |= task.get_reward_terminations(is_only_objective=count_objectives(view) == 1)
    if has_default_reward and _list_combined_end_conditions(view):
        events.discard("goal")
    if view.is_multi_robot or _allows_collisions(view):  # one robot's failure does not end its team's episode
        events -= {"stall", "touch"}
    if view.objects:  # touching one is not a failure
        events.discard("touch")
    return tuple(sorted(events, key=("stall", "goal", "touch", "food").index))

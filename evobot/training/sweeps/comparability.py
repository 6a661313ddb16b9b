"""Determines whether a sweep's results under two settings have the same scale, as a statistical test requires.

A varied setting can change the scale indirectly: `robot.max_speed` changes the default formula and episode length.
"""

from evobot.config.differences import find_differences
from evobot.expressions.formula import Formula
from evobot.training.sweeps.settings import Setting
from evobot.world import World
from evobot.world.arena import Arena
from evobot.world.comparison import get_behavior_data

type Criteria = dict[str, object]


def get_criteria(setting: Setting) -> dict[str, Criteria | None]:
    """Return, for each measure that a sweep tests, the settings that define its scale, or None if it is not tested."""
    world = setting.world
    conditions = {"episode.seconds": world.episode.seconds} | _get_opponent_criteria(world, setting.label)
    if "fitness" in setting.custom_code:
        fitness = {"fitness": setting.columns["setting.fitness"]} | conditions
    else:
        fitness = _get_formula_criteria(world, "fitness.formula", world.fitness.formula) | conditions
    fitness["fitness.combine"] = world.fitness.combine
    if world.fitness.combine != "mean":  # a sum or a minimum depends on the number of its terms
        fitness["starts"] = world.start_count
    target = world.evolution.target
    success = world.fitness.success
    unconditional_cost: Criteria | None = None if world.evolution.max_steps else {}  # a step budget fixes the cost
    return {
        "fitness": fitness,
        "success_rate": None
        if success is None
        else _get_formula_criteria(world, "fitness.success", success) | conditions,
        "evaluations": unconditional_cost if target is None else fitness | {"evolution.target": target},
        "training_steps": None if target is None else fitness | {"evolution.target": target},
    }


def find_mismatched_keys(first: Criteria, second: Criteria) -> list[str]:
    """Return the keys in which `first` and `second` differ. If none differ, the measure's values are comparable."""
    return list(dict.fromkeys(str(difference.path[0]) for difference in find_differences(first, second)))


def _get_formula_criteria(world: World, key: str, text: str) -> Criteria:
    """Return a formula's text, and the definition of every variable on which it depends."""
    formula = Formula(text, world.scope)
    criteria: Criteria = {key: formula.text.replace(" ", "")}
    if not isinstance(world, Arena):
        return criteria
    definitions = world.rules.steps | formula.sums
    names = set(formula.names)
    for _ in definitions:  # no chain of dependencies is longer than this
        names |= {dependency for name in names & definitions.keys() for dependency in definitions[name].names}
    for name in sorted(names & world.variables.keys()):
        criteria[f"variables.{name}"] = world.variables[name].model_dump(mode="json", exclude={"description"})
    return criteria


def _get_opponent_criteria(world: World, label: str) -> Criteria:
    """Return the opponents of the setting `label`. Those that evolve are specific to it."""
    teams = get_behavior_data(world).get("teams")
    if not isinstance(teams, list):
        return {}
    opponents = [
        team if team_view.stored_genes is not None else label
        for team_view, team in zip(world.team_views, teams, strict=True)
        if team_view.team_index != world.team_index
    ]
    return {"team": world.team_index, "opponents": opponents}

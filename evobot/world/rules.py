"""An arena's rules: every formula that runs in the step, parsed and validated against the world's content."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

from evobot.config import measures
from evobot.config.sensor_base import FilteredSensor
from evobot.config.sensors import FormulaSensor, Neighbours
from evobot.config.settings import ArenaEpisode
from evobot.errors import suggest_choice
from evobot.expressions.formula import FUNCTIONS, Formula, Scope
from evobot.issues import IssueCode, KeyPath, WorldError, parse_key_path
from evobot.world.names import KINDS, Query, build_named_measures, iterate_entity_entries, validate_entity_selector
from evobot.world.references import Target, TeamValue, resolve_reference
from evobot.world.team_view import TeamView

_UNNAMED_ENTITY_HINTS = {
    f"{prefix}_{kind}": f"there is no measure '{prefix}_{kind}'; set the entity's \"name\", and use that"
    for prefix in ("in", "distance", "eaten")
    for kind in KINDS
}


class Rules(NamedTuple):
    """The parsed per-step formulas of one team, and the measures that they define."""

    scope: Scope  # of the formulas over whole episodes
    queries: dict[str, Query]  # the measures that names give
    steps: dict[str, Formula]  # of the variables that have one
    sums: dict[str, Formula]  # the argument of each total(...) and mean(...)
    end_when: Formula | None
    restart_when: Formula | None
    presence_conditions: dict[str, Formula]  # the `when` conditions, by the entity's key path
    sensors: dict[str, Formula]  # by their text
    commands: tuple[str, ...]  # the name in formulas of each output
    references: dict[str, Target]  # by name, from every formula
    measures: tuple[str, ...]  # the variables, the queries, the sums and the references

    @property
    def formulas(self) -> list[Formula]:
        conditions = [formula for formula in (self.end_when, self.restart_when) if formula]
        return [
            *self.steps.values(),
            *self.sums.values(),
            *conditions,
            *self.presence_conditions.values(),
            *self.sensors.values(),
        ]


def compile_rules(view: TeamView, episode: ArenaEpisode, episode_formulas: Mapping[KeyPath, str]) -> Rules:
    """Parse every formula of one team.

    Args:
        view: The scene and the team, with its sensors resolved.
        episode: The source of `end_when` and `restart_when`.
        episode_formulas: The text of the formulas over whole episodes, by key path.

    Raises:
        WorldError: A formula is invalid, or a name is unknown or already in use.
    """
    queries, hints = build_named_measures(view)
    commands = tuple(f"command_{output}" for output in view.outputs)
    step_names = [*measures.STEP, *commands]
    _validate_names(view, queries, step_names)
    hints |= measures.MISSING_MEASURE_HINTS | _UNNAMED_ENTITY_HINTS
    names = [*view.built_in_measures, *view.variables, *queries]
    resolve = functools.partial(resolve_reference, view, functools.partial(_list_step_names, view))
    step_scope = Scope(
        [*names, *step_names], [entry.name for entry in view.inputs], hints=hints, resolve_reference=resolve
    )
    scope = Scope(names, step=step_scope, hints=hints, has_fractions=view.robot.count > 1, resolve_reference=resolve)

    def parse_optional(text: str | None, *path: str | int) -> Formula | None:
        return None if text is None else Formula(text, step_scope, path)

    sums: dict[str, Formula] = {}
    references: dict[str, Target] = {}
    for path, text in episode_formulas.items():
        episode_formula = Formula(text, scope, path)
        sums |= episode_formula.sums
        references |= episode_formula.references
    _validate_selectors(view)
    rules = Rules(
        scope=scope,
        queries=queries,
        sums=sums,
        commands=commands,
        sensors={
            sensor.formula: Formula(sensor.formula, step_scope, ("robot", "sensors", index, "formula"))
            for index, sensor in enumerate(view.robot.sensors)
            if isinstance(sensor, FormulaSensor)
        },
        end_when=parse_optional(episode.end_when, "episode", "end_when"),
        restart_when=parse_optional(episode.restart_when, "episode", "restart_when"),
        steps={
            name: formula
            for name, variable in view.variables.items()
            if (formula := parse_optional(variable.step, "variables", name, "step"))
        },
        presence_conditions={
            entry.key: formula
            for entry in iterate_entity_entries(view)
            if (formula := parse_optional(entry.entity.when, *parse_key_path(entry.key), "when"))
        },
        references={},
        measures=(),
    )
    for step_formula in rules.formulas:
        references |= step_formula.references
    return rules._replace(references=references, measures=(*view.variables, *queries, *sums, *references))


def add_team_values(rules: Rules, team: TeamView, formula: Formula) -> Rules:
    """Return `rules` with a measure `TEAM.NAME` for each name that `formula`, one of `team`'s, reads."""
    values: dict[str, Target] = {}
    for name in sorted(formula.names):
        target = formula.references.get(name)
        values[f"{team.team}.{name}"] = target if isinstance(target, TeamValue) else TeamValue(team.team_index, name)
    added = [name for name in values if name not in rules.references]
    return rules._replace(references=rules.references | values, measures=(*rules.measures, *added))


def _list_step_names(view: TeamView, team_index: int) -> list[str]:
    """Return the names in the per-step formulas of the team with index `team_index`."""
    team = view.teams[team_index]
    scene = {key: getattr(view, key) for key in TeamView.model_fields}
    scene |= {"robot": team.robot, "starts": team.starts, "team": team.name}
    view = TeamView.model_construct(**scene)
    commands = [f"command_{output}" for output in view.outputs]
    return [*view.built_in_measures, *view.variables, *build_named_measures(view)[0], *measures.STEP, *commands]


def _validate_names(view: TeamView, queries: Mapping[str, Query], step_names: list[str]) -> None:
    """Raise WorldError if an entity's or a variable's name collides with a name that formulas already have."""
    owners = dict.fromkeys((*(measures.ARENA.keys() - measures.REPLACEABLE), *step_names), "a measure") | dict.fromkeys(
        FUNCTIONS, "a function"
    )
    for name in queries.keys() & owners.keys():
        message = f"the name {queries[name].name!r} maps to {name!r}, which is already a measure; choose another"
        raise WorldError.from_issue((), IssueCode.CONFLICT, message)
    owners |= {name: f"a measure of the entities named {query.name!r}" for name, query in queries.items()}
    owners |= dict.fromkeys(("fitness", "success"), "a result")
    for name in view.variables:
        if name in owners:
            message = f"is already {owners[name]}; choose another name"
            raise WorldError.from_issue(("variables", name), IssueCode.CONFLICT, message)


def _validate_selectors(view: TeamView) -> None:
    """Raise WorldError if a sensor or the gripper selects an entity or a signal that the world lacks."""
    for index, sensor in enumerate(view.robot.sensors):
        path = ("robot", "sensors", index)
        if isinstance(sensor, FilteredSensor) and sensor.of:
            validate_entity_selector(view, sensor.of, sensor.type, sensor.selectable_kinds, (*path, "of"))
        if isinstance(sensor, Neighbours):
            validate_entity_selector(view, "robot", sensor.type, sensor.selectable_kinds, path)
            for signal in set(sensor.signals) - set(view.signals):
                hint = suggest_choice(signal, view.signals) if view.signals else "add it to robot.signals"
                message = f"no robot has the signal {signal!r}; {hint}"
                raise WorldError.from_issue((*path, "signals"), IssueCode.MISSING_ENTITY, message)
    if view.gripper and view.gripper.of:
        validate_entity_selector(view, view.gripper.of, "object", ("object",), ("robot", "gripper", "of"))

"""Resolves what is particular to two teams that compete: shared settings in self-play, and relative names."""

from collections.abc import Sequence
from typing import Any

from evobot.config.base import JsonObject
from evobot.config.differences import find_differences, format_differences
from evobot.config.teams import Team
from evobot.expressions.formula import find_names
from evobot.issues import IssueCode, WorldError
from evobot.world.arena import Arena
from evobot.world.names import build_named_measures
from evobot.world.team_view import TeamView

_SHARED_KEYS = ("robot", "controller", "fitness")


def share_team_settings(data: JsonObject) -> JsonObject:
    """Return a self-play world's `data` with its top-level robot, controller and fitness moved into each team.

    A key that a team sets itself takes precedence.
    """
    teams = data.get("teams")
    if data.get("self_play") is not True or not isinstance(teams, list):
        return data
    shared = {key: data[key] for key in _SHARED_KEYS if isinstance(data.get(key), dict)}
    merged_teams = []
    for team in teams:
        for section, settings in shared.items() if isinstance(team, dict) else ():
            team = team | {section: _merge_settings(settings, team.get(section, {}))}
        merged_teams.append(team)
    return {key: value for key, value in data.items() if key not in shared} | {"teams": merged_teams}


def _merge_settings(shared: Any, own: Any) -> Any:
    """Return `own` with the keys of `shared` that it lacks, at every depth, unless the two differ in `type`."""
    if not (isinstance(shared, dict) and isinstance(own, dict)):
        return own
    if "type" in shared and own.get("type", shared["type"]) != shared["type"]:
        return own
    return shared | {key: _merge_settings(shared.get(key), value) for key, value in own.items()}


def resolve_aliases(view: TeamView, team: Team) -> Team:
    """Return `team` with its default aliases.

    In self-play, if each team succeeds by getting an object into a region of its own, those regions are the team's
    `opponent_goal` and the other's `own_goal`.
    """
    if not (view.self_play and len(view.teams) == 2):
        return team
    queries, _ = build_named_measures(view)
    own, other = (
        {
            query.region
            for name, query in queries.items()
            if query.region and name in find_names(side.fitness.success or "")
        }
        for side in (team, view.teams[1 - view.team_index])
    )
    has_goals = len(own) == len(other) == 1 and own != other
    return team.with_defaults(aliases={"own_goal": other.pop(), "opponent_goal": own.pop()} if has_goals else {})


def validate_self_play(views: Sequence[Arena]) -> None:
    """Raise WorldError unless one controller can play both of the teams in `views`."""
    first, second = views
    if first.stored_genes is not None or second.stored_genes is not None:
        return
    differences = second.find_interface_differences(first.interface)
    differences += find_differences(first.controller.to_dict(), second.controller.to_dict(), ("controller",))
    if differences:
        message = (
            f"needs the same inputs, commands and controller in both teams, but they differ: "
            f"{format_differences(differences)}. Use 'opponent' and the teams' 'aliases' in place of one side's names"
        )
        raise WorldError.from_issue(("self_play",), IssueCode.CONFLICT, message)

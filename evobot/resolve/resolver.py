"""`resolve_world`: the pure function from a `WorldSpec` to a world with every default resolved.

A default depends on the values of other settings, and never on whether the file states them. So writing any resolved
value into the spec gives the same world. The one exception is in `selection`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from evobot.config.arena import ArenaConfig
from evobot.config.base import FORMAT, JsonObject
from evobot.config.differences import find_differences, format_differences
from evobot.config.parsing import parse_config
from evobot.config.runner.game import RunnerConfig
from evobot.config.shapes import is_color_name
from evobot.config.spec import StoredTeam, WorldSpec, get_stored_team_key
from evobot.config.world import WorldConfig
from evobot.errors import suggest_choice
from evobot.issues import IssueCode, WorldError
from evobot.resolve.arena import resolve_arena
from evobot.resolve.matches import share_team_settings
from evobot.resolve.runner import resolve_runner
from evobot.world import World


class _WorldKind(NamedTuple):
    config_class: type[WorldConfig]
    resolve: Callable[[Any, WorldSpec], World]


_WORLD_KINDS = {"arena": _WorldKind(ArenaConfig, resolve_arena), "runner": _WorldKind(RunnerConfig, resolve_runner)}


def resolve_world(spec: WorldSpec) -> World:
    """Return the resolved world of `spec`, without reading any file or validating the geometry.

    Raises:
        WorldError: A key or a value is invalid, or settings contradict each other.
    """
    data = share_team_settings(spec.data)
    teams = data.get("teams")
    keys = map(get_stored_team_key, teams) if isinstance(teams, list) else ()
    stored_teams = {index: spec.stored_teams[key] for index, key in enumerate(keys) if key}
    if not stored_teams:
        return _resolve_data(data, spec)
    teams = list(data["teams"])
    for index, stored in stored_teams.items():
        teams[index] = _inherit_settings(teams[index], stored)
    # Without the genes, a mismatch is reported as the setting that differs, and not as a wrong gene count.
    views = _resolve_data(data | {"teams": teams}, spec).team_views
    for index, stored in stored_teams.items():
        _validate_stored_team(views[index], stored, teams[index])
        teams[index] = teams[index] | {"genes": stored["genes"]}
    return _resolve_data(data | {"teams": teams}, spec)


def _resolve_data(data: JsonObject, spec: WorldSpec) -> World:
    version = data.get("format", FORMAT)
    kind = data.get("kind", "arena")
    if isinstance(version, int | float) and version > FORMAT:
        message = f"is {version}, but this evobot reads up to {FORMAT}; upgrade evobot"
        raise WorldError.from_issue(("format",), IssueCode.INVALID_VALUE, message)
    if not isinstance(kind, str) or kind not in _WORLD_KINDS:
        raise WorldError.from_issue(
            ("kind",), IssueCode.INVALID_VALUE, f"cannot be {kind!r}; {suggest_choice(str(kind), _WORLD_KINDS)}"
        )
    config_class, resolve = _WORLD_KINDS[kind]
    return resolve(parse_config(config_class, data, key_hints=_build_key_hints(config_class)), spec)


def _build_key_hints(config_class: type[WorldConfig]) -> dict[str, str]:
    """Return the fix for each key that users write at the top level of a file, but that belongs elsewhere."""
    hints = dict.fromkeys(("width", "height"), "did you mean 'size'?") if "size" in config_class.model_fields else {}
    for section, field in config_class.model_fields.items():
        hints |= {key: f"did you mean '{section}.{key}'?" for key in getattr(field.annotation, "model_fields", ())}
    for name, kind in _WORLD_KINDS.items():
        hints |= dict.fromkeys(kind.config_class.model_fields.keys() - hints.keys(), f'it needs "kind": "{name}"')
    return hints


def _inherit_settings(team: JsonObject, stored: StoredTeam) -> JsonObject:
    """Return a team's data without genes, and with the stored robot and controller where it gives none."""
    robot = team.get("robot", {})
    if isinstance(robot, dict) and robot.get("model", stored["robot"]["model"]) == stored["robot"]["model"]:
        robot = stored["robot"] | ({"color": team["name"]} if is_color_name(team.get("name")) else {}) | robot
    controller = team.get("controller", {})
    if isinstance(controller, dict) and controller.get("type") in (None, stored["controller"]["type"]):
        controller = stored["controller"] | controller
    return team | {"robot": robot, "controller": controller, "genes": None}


def _validate_stored_team(view: World, stored: StoredTeam, team: JsonObject) -> None:
    differences = view.find_interface_differences(stored["interface"])
    differences = differences or find_differences(stored["controller"], view.controller.to_dict(), ("controller",))
    if differences:
        message = (
            f"{team['model']!r} is incompatible with the team {team.get('name')!r}: {format_differences(differences)}"
        )
        raise WorldError.from_issue(("teams", view.team_index, "model"), IssueCode.INCOMPATIBLE_MODEL, message)

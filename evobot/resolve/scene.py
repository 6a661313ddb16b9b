"""Resolves an arena's layouts and goal, and validates how its entities and teams combine."""

import math

from evobot.config import limits
from evobot.config.arena import ArenaConfig
from evobot.config.entities import Goal
from evobot.config.layouts import Circuit, Layout, Track, list_layout_options
from evobot.config.scene import expand_by_count
from evobot.config.teams import TEAM_KEYS
from evobot.errors import suggest_choice
from evobot.geometry.route_starts import get_fixed_loop
from evobot.issues import IssueCode, WorldError
from evobot.resolve.drawn_track import resolve_drawn_track
from evobot.world.team_view import TeamView


def resolve_scene(config: ArenaConfig) -> ArenaConfig:
    """Return `config` with the defaults of its layouts and its goal.

    Raises:
        WorldError: The entities or the teams contradict each other, or exceed a limit.
    """
    for key in ("objects", "movers", "food", "lights"):
        if (count := len(expand_by_count(getattr(config, key)))) > limits.ENTITIES:
            raise WorldError.from_issue(
                (key,), IssueCode.LIMIT_EXCEEDED, f"has {count:,} entities; the limit is {limits.ENTITIES}"
            )
    if config.pedestrian_count > limits.PEDESTRIANS:
        message = f"has {config.pedestrian_count:,} pedestrians; the limit is {limits.PEDESTRIANS:,}"
        raise WorldError.from_issue(("pedestrians",), IssueCode.LIMIT_EXCEEDED, message)
    if config.goal_is_for_object and not config.objects:
        raise WorldError.from_issue(
            ("goal", "for"), IssueCode.MISSING_ENTITY, "is 'object', but the world has no objects"
        )
    _validate_teams(config)
    layouts = tuple(map(_resolve_layout, list_layout_options(config.layout)))
    tracks = [layout for layout in layouts if isinstance(layout, Track | Circuit)]
    if tracks and len({layout.type for layout in layouts}) > 1:
        raise WorldError.from_issue(("layout",), IssueCode.CONFLICT, "a list cannot mix tracks with other layouts")
    if layouts:
        config = config.with_values(layout=layouts if isinstance(config.layout, tuple) else layouts[0])
    if config.goal and config.goal.route == "track" and not tracks:
        config = resolve_drawn_track(config)
    return config.with_values(goal=_resolve_goal(config.goal, tracks)) if config.goal else config


def _resolve_layout(layout: Layout) -> Layout:
    return layout.with_defaults(bend=0.75 * layout.width) if isinstance(layout, Track) else layout


def _resolve_goal(goal: Goal, tracks: list[Track | Circuit]) -> Goal:
    if tracks and not goal.has_center:
        goal = goal.with_defaults(route="track")
    if goal.route == "track":
        goal = goal.with_defaults(radius=max(track.waypoint_radius for track in tracks))
    if goal.loop and len(goal.target_placements) < 2:
        raise WorldError.from_issue(("goal", "loop"), IssueCode.CONFLICT, "needs a 'route' of two or more points")
    return goal


def _validate_teams(config: ArenaConfig) -> None:
    if config.self_play and len(config.teams) != 2:
        message = f"needs two 'teams', each with a name and its starts, but the world has {len(config.teams)}"
        raise WorldError.from_issue(("self_play",), IssueCode.CONFLICT, message)
    if not config.teams:
        if config.team:
            raise WorldError.from_issue(
                ("team",), IssueCode.MISSING_ENTITY, f"is {config.team!r}, but the world has no teams"
            )
        return
    for key in sorted(config.model_fields_set & set(TEAM_KEYS)):
        message = f"must be set per team in a world with teams, as in teams[0].{key}"
        raise WorldError.from_issue((key,), IssueCode.UNKNOWN_KEY, message)
    names = [team.name for team in config.teams]
    for index, name in enumerate(names):
        if names.index(name) < index:
            message = f"{name!r} duplicates teams[{names.index(name)}].name; team names must be unique"
            raise WorldError.from_issue(("teams", index, "name"), IssueCode.CONFLICT, message)
    if (count := sum(team.robot.count for team in config.teams)) > limits.ROBOTS:
        message = f"the total robot count is {count:,}; the limit is {limits.ROBOTS:,}"
        raise WorldError.from_issue(("teams",), IssueCode.LIMIT_EXCEEDED, message)


def validate_team_in_scene(view: TeamView) -> None:
    """Raise WorldError if the team's robot or starts are incompatible with the scene."""
    if view.is_track and view.is_multi_robot:
        message = "a 'track' layout supports one robot only; for several, use 'walls' and 'goal.route'"
        raise WorldError.from_issue(("layout",), IssueCode.CONFLICT, message)
    if view.is_track and (isinstance(view.starts, tuple) or view.starts.within):
        message = "a 'track' layout determines the start pose; remove the fixed poses or 'within'"
        raise WorldError.from_issue(("starts",), IssueCode.CONFLICT, message)
    if view.has_route_starts:
        _validate_route_starts(view)
    if view.gripper and not view.objects:
        raise WorldError.from_issue(("robot", "gripper"), IssueCode.MISSING_ENTITY, "the world has no objects to lift")
    if view.brush_width:
        _validate_brush(view)
    if view.robot.dock:
        _validate_dock(view, view.robot.dock)
    for index, signal in enumerate(view.robot.signals):
        if view.outputs.count(signal.name) > 1:
            message = f"{signal.name!r} is already a command; choose another name"
            raise WorldError.from_issue(("robot", "signals", index, "name"), IssueCode.CONFLICT, message)
    if view.has_swap_goal and (view.robot.count < 2 or view.goal_is_for_object):
        message = "'swap' requires a goal for robots, and a robot.count of 2 or more"
        raise WorldError.from_issue(("goal", "center"), IssueCode.CONFLICT, message)


def _validate_route_starts(view: TeamView) -> None:
    if view.is_multi_robot:
        message = "places one robot only; for several, list their poses in 'starts'"
    elif view.goal_is_for_object or (get_fixed_loop(view) is None and not view.is_track):
        message = "needs a 'goal.route' for the robot with fixed waypoints, and \"loop\": true"
    elif getattr(view.starts, "within", None) or getattr(view.starts, "ring", None):
        message = "determines the start pose; remove 'within' and 'ring'"
    else:
        return
    raise WorldError.from_issue(("starts", "on_route"), IssueCode.CONFLICT, message)


def _validate_dock(view: TeamView, dock: str) -> None:
    if not view.brush_width:
        message = "needs 'brush_width'; in another task, model a charger with 'variables'"
        raise WorldError.from_issue(("robot", "dock"), IssueCode.CONFLICT, message)
    names = [marking.name for marking in view.markings if marking.name]
    if dock not in names:
        hint = suggest_choice(dock, names) if names else f'add one with "name": "{dock}" to \'markings\''
        raise WorldError.from_issue(("robot", "dock"), IssueCode.UNKNOWN_NAME, f"no marking is named {dock!r}; {hint}")


def _validate_brush(view: TeamView) -> None:
    if view.teams:
        message = "is not supported in a world with teams; for several robots with brushes, set robot.count"
        raise WorldError.from_issue(("robot", "brush_width"), IssueCode.CONFLICT, message)
    if (cell_count := math.prod(view.size) / view.floor_cell_size**2) > limits.MAP_CELLS:
        message = (
            f"{view.brush_width:g} cm divides the floor into {cell_count:,.0f} cells; the limit is "
            f"{limits.MAP_CELLS:,}. Increase 'brush_width', or decrease 'size'"
        )
        raise WorldError.from_issue(("robot", "brush_width"), IssueCode.LIMIT_EXCEEDED, message)

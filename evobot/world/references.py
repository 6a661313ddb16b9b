"""Names in formulas that refer to another team, to an entity's position, or to the distance between two entities."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from evobot.errors import suggest_choice
from evobot.expressions.formula import Reference
from evobot.world.names import group_kinds_by_name
from evobot.world.team_view import TeamView


class TeamValue(NamedTuple):
    """A team's mean of the measure, variable or per-step value `name`."""

    team_index: int
    name: str


class Coordinate(NamedTuple):
    """The `axis`, "x" or "y", of the nearest entity named `entity`."""

    entity: str
    axis: str


class Separation(NamedTuple):
    """The distance between the nearest entities named `first` and `second`."""

    first: str
    second: str


type Target = TeamValue | Coordinate | Separation


def resolve_reference(view: TeamView, get_team_names: Callable[[int], Collection[str]], reference: Reference) -> Target:
    """Return what `reference` denotes for the team `view.team`.

    Args:
        view: The scene and the team.
        get_team_names: Returns the names in the per-step formulas of the team with a given index.
        reference: An attribute or a distance, as the formula has it.

    Raises:
        ValueError: `reference` names nothing in the world.
    """
    kinds = group_kinds_by_name(view)
    for name in (reference.first, reference.second)[: 1 + reference.is_distance]:
        if name == "opponent" and name not in kinds:
            raise ValueError(f"'opponent' needs a world with two teams, and this one has {len(view.teams)}")
        if name not in kinds:
            hint = suggest_choice(name, kinds) if kinds else 'set an entity\'s "name"'
            raise ValueError(f"no team or entity is named {name!r}; {hint}")
    if reference.is_distance:
        return Separation(reference.first, reference.second)
    if (team_name := view.aliases.get(reference.first, reference.first)) in view.team_names:
        team_index = view.team_names.index(team_name)
        if reference.second not in (names := get_team_names(team_index)):
            hint = suggest_choice(reference.second, names)
            raise ValueError(f"the team {team_name!r} has no measure or variable {reference.second!r}; {hint}")
        return TeamValue(team_index, reference.second)
    if reference.second not in ("x", "y"):
        raise ValueError(f"{reference.first!r} is an entity, which has only .x and .y, not .{reference.second}")
    return Coordinate(reference.first, reference.second)

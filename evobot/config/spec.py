"""The unresolved specification of a world."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from evobot.config.base import JsonObject


class StoredTeam(TypedDict):
    """The settings that a team inherits from the model file that its `model` key names.

    Attributes:
        robot: The resolved robot with which the model was trained.
        controller: Its resolved controller.
        interface: Its inputs and outputs, as `BaseWorld.interface` gives them.
        genes: Its chromosome.
    """

    robot: JsonObject
    controller: JsonObject
    interface: JsonObject
    genes: list[float]


@dataclass(frozen=True)
class WorldSpec:
    """The complete input of `resolve_world`. `data` is never mutated.

    Attributes:
        data: The file's JSON data in the current format, with overrides applied and no defaults.
        directory: The first directory that is searched for the teams' model files.
        stored_teams: The content of those models, by `get_stored_team_key`.
    """

    data: JsonObject
    directory: Path = Path()
    stored_teams: Mapping[str, StoredTeam] = field(default_factory=dict)

    def to_dict(self) -> JsonObject:
        """Return the JSON data that a model file holds. It has no path, and needs no other file."""
        return {"data": self.data, "stored_teams": dict(self.stored_teams)}


def get_stored_team_key(team: object) -> str | None:
    """Return the key in `WorldSpec.stored_teams` of an entry of `teams`, or None if it names no model."""
    if isinstance(team, dict) and isinstance(team.get("model"), str):
        return f"{team.get('name')}:{team['model']}"
    return None

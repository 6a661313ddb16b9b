"""Teams: groups of robots that share a world, each with its own robot, starts, controller and fitness."""

from typing import Annotated

from pydantic import Field

from evobot.config import limits
from evobot.config.base import ConfigModel, Number, derive_default
from evobot.config.controllers import ControllerSpec, create_untyped_controller
from evobot.config.entities import RandomStarts, Starts
from evobot.config.robot import Robot
from evobot.config.settings import Fitness
from evobot.config.variables import Name
from evobot.issues import ValidationIssue

TEAM_KEYS = ("robot", "starts", "controller", "fitness")  # a world with teams has these in each team, not at the top


class Team(ConfigModel):
    """Robots that run copies of one controller, and are scored together."""

    name: Name
    """For `of`, for measures such as `touched_NAME`, and for selecting its champion, as in `runs/chase/NAME`."""
    robot: Robot = Field(default_factory=Robot)
    starts: Starts = Field(default_factory=RandomStarts, json_schema_extra={"default": {"random": 16}})
    """As in an arena."""
    fitness: Fitness = Field(default_factory=Fitness)
    controller: ControllerSpec = Field(default_factory=create_untyped_controller)
    aliases: Annotated[dict[Name, Name], Field(max_length=limits.NAMES, exclude_if=lambda aliases: not aliases)] = (
        derive_default("in self-play, `own_goal` and `opponent_goal` if the successes imply them", {})
    )
    """This team's own names for entities, such as `{"own_goal": "west"}`, for its formulas and sensors."""
    model: str | None = Field(default=None, exclude=True)
    """A stored model that controls it, so that it is not evolved. The model supplies the team's unset settings."""
    genes: Annotated[tuple[Number, ...], Field(max_length=limits.GENES)] | None = None
    """The chromosome that controls it, which `model` fills in. With it, a stored world needs no other file."""


def prefix_issue_with_team(issue: ValidationIssue, team_index: int) -> ValidationIssue:
    """Return `issue` with the key path of a team, if `issue` concerns a per-team key."""
    is_team_key = issue.path and issue.path[0] in (*TEAM_KEYS, "genes", "aliases")
    return issue.with_prefix("teams", team_index) if is_team_key else issue

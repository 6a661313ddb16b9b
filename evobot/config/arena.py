"""The settings of a world of kind `arena`: a walled room, seen from above, with robots in it."""

from typing import Annotated

from pydantic import Field

from evobot.config import limits
from evobot.config.base import derive_default
from evobot.config.entities import RandomStarts, Starts
from evobot.config.robot import Robot
from evobot.config.scene import Scene
from evobot.config.settings import ArenaEpisode
from evobot.config.teams import Team
from evobot.config.variables import Name
from evobot.config.world import WorldConfig


class ArenaConfig(Scene, WorldConfig):
    """Centimetres, seconds, degrees and kilograms. The origin is bottom-left, y points up and heading 0 is +x."""

    robot: Robot = Field(default_factory=Robot)
    starts: Starts = Field(default_factory=RandomStarts, json_schema_extra={"default": {"random": 16}})
    """A list of `[x, y, heading]`, or random starts. With several robots, each start is a list of that many poses."""
    teams: Annotated[tuple[Team, ...], Field(max_length=limits.TEAMS)] = Field(
        default=(), exclude_if=lambda teams: not teams
    )
    """Groups of robots, each with its own `robot`, `starts`, `controller` and `fitness`."""
    team: Name | None = derive_default("the first with no `model`")
    """The team that is scored and shown, and that you or Gymnasium drive."""
    episode: ArenaEpisode = Field(default_factory=ArenaEpisode)

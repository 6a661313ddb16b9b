"""Selects the window of `evobot play` for each kind of world."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from evobot.controllers.model import Model
from evobot.visualization.viewer.race import Race
from evobot.visualization.viewer.viewer import Viewer
from evobot.visualization.viewer.window import Window
from evobot.world import World
from evobot.world.arena import Arena
from evobot.world.runner import Runner


class PlayMode(NamedTuple):
    """The manual play configuration of a world.

    Attributes:
        has_opponent: Whether a model also plays. If so, a default model is loaded when the user specifies none.
        create_window: Returns the window, given the opponent model or None, and the seed.
    """

    has_opponent: bool
    create_window: Callable[[Model | None, int], Window]


def get_play_mode(world: World) -> PlayMode:
    """Return the `PlayMode` of `world`: manual control for an arena, or a race for a runner."""
    match world:
        case Arena():
            return PlayMode(world.is_multi_robot, partial(Viewer, world, is_manual=True))
        case Runner():
            return PlayMode(True, partial(Race, world))

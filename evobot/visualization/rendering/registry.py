"""Selects the renderer for each kind of world."""

from evobot.visualization.rendering.arena_renderer import ArenaRenderer
from evobot.visualization.rendering.renderer import Renderer
from evobot.visualization.rendering.runner import RunnerRenderer
from evobot.world import World
from evobot.world.arena import Arena
from evobot.world.runner import Runner


def create_renderer(world: World) -> Renderer:
    """Return the renderer of `world`."""
    match world:
        case Arena():
            return ArenaRenderer(world)
        case Runner():
            return RunnerRenderer(world)

"""Renders the initial state of a world."""

from evobot.visualization.rendering.canvas import Canvas
from evobot.visualization.rendering.registry import create_renderer
from evobot.visualization.rendering.renderer import get_scene_height
from evobot.world import World


def compute_image_height(world: World, width: float) -> int:
    """Return the height in pixels of an image of `world` that is `width` pixels wide and has no panels."""
    return get_scene_height(create_renderer(world), width)


def render_initial_state(world: World, width: int, seed: int = 0, canvas_class: type[Canvas] = Canvas) -> Canvas:
    """Render `world` with every fixed start, or with one sample of its random values."""
    canvas = canvas_class(width, compute_image_height(world, width))
    create_renderer(world).draw_initial_state(canvas, seed)
    return canvas

"""Tests that a frame shows the planner's map and path at their world positions."""

import pytest
from planner_helpers import make_untrained_model, make_wall, make_world

import evobot
from evobot.visualization.rendering.canvas import FLOOR_COLOR, Camera, Canvas
from evobot.visualization.rendering.planner_map import OBSERVED_COLOR, OBSTACLE_COLOR, PATH_COLOR
from evobot.visualization.rendering.replay import create_replay_view


@pytest.fixture(scope="module")
def list_colors():
    """Return a function that lists the colors in a rectangle of the world, in the first frame of an episode."""
    model = make_untrained_model(make_world([make_wall((300, 0), (300, 300))], "built", start=(200, 100, 0)))
    canvas = Canvas(1228, 828)
    create_replay_view(evobot.assess(model), model, 0).draw_scene(canvas, canvas.rect)
    camera = Camera.fit_to_rect((600, 400), canvas.rect)
    image = canvas.to_image()
    return lambda left, bottom, right, top: {
        color for _, color in image.crop(tuple(camera([(left, top), (right, bottom)]).ravel())).getcolors(100_000)
    }


def test_only_sensed_floor_is_tinted(list_colors):
    assert OBSERVED_COLOR in list_colors(160, 60, 180, 80)
    assert OBSERVED_COLOR not in list_colors(320, 0, 600, 400)
    assert FLOOR_COLOR in list_colors(320, 0, 600, 400)


def test_obstacles_are_drawn_at_sensed_wall(list_colors):
    assert OBSTACLE_COLOR in list_colors(296, 80, 304, 120)


def test_path_is_drawn_beyond_wall(list_colors):
    assert PATH_COLOR in list_colors(380, 0, 420, 400)

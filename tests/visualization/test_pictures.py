"""Static images show each robot and each path at its simulated position."""

import io

import numpy as np
import pytest
from helpers import SHORT_RUN_OVERRIDES, WORLDS
from PIL import Image
from scipy.spatial.distance import cdist

import evobot
from evobot.config.shapes import COLORS, TEAM_COLORS
from evobot.geometry.sampling import sample_arena
from evobot.visualization.rendering.canvas import Canvas

RUNNERS = [name for name in WORLDS if name.startswith("dino")]
ARENAS = [name for name in WORLDS if name not in RUNNERS]
MARGIN_PIXELS = 10
MAGENTA = (255, 0, 255)


def decode_png(content):
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB"), int)


def find_pixels(image, color, tolerance=12):
    """Return the (x, y) centres of the pixels that are within `tolerance` of `color` in every channel."""
    return np.argwhere(np.abs(image - color).max(axis=-1) <= tolerance)[:, ::-1] + 0.5


@pytest.mark.parametrize("name", ARENAS)
def test_arena_image_has_robots_only_at_their_starts(name):
    team_count = len(evobot.load_world(name).teams)
    color_keys = [f"teams.{index}.robot.color" for index in range(team_count)] or ["robot.color"]
    world = evobot.load_world(name, dict.fromkeys(color_keys, "magenta"))
    image = decode_png(evobot.render(world, width=600).content)
    image_size = np.array(image.shape[1::-1])
    pixels_per_cm = ((image_size - 2 * MARGIN_PIXELS) / world.size).min()
    drawn_positions = (find_pixels(image, MAGENTA) - image_size / 2) * (1, -1) / pixels_per_cm
    drawn_positions += np.divide(world.size, 2)
    starts = sample_arena(world, np.random.default_rng(0), min(world.start_count, 200)).robot[..., :2]
    expected_positions = starts.reshape(-1, 2) if world.has_fixed_starts else starts[0]
    distances = cdist(drawn_positions, expected_positions)
    assert distances.min(axis=1).max() <= world.robot.radius + 1 / pixels_per_cm
    assert distances.min(axis=0).max() <= world.robot.radius


@pytest.mark.parametrize("name", ARENAS)
def test_replay_image_has_recorded_path(name, monkeypatch):
    polylines = []
    draw_line = Canvas.draw_line

    def record_line(canvas, points, *arguments):
        polylines.append(np.asarray(points))
        draw_line(canvas, points, *arguments)

    def normalize_path(points):
        return (points - points[0]) / (np.ptp(points, axis=0).max() or 1)

    monkeypatch.setattr(Canvas, "draw_line", record_line)
    result = evobot.assess(name, seconds=8, episodes=1).replay(0)
    evobot.render(result.world, "path.png", name, width=300, seconds=8, episode=0, episodes=1)
    expected = normalize_path(result.poses[0, 0, : result.steps.item() + 1, :2] * (1, -1))
    candidates = [points[: len(expected)] for points in polylines if len(points) >= len(expected)]
    assert min(np.abs(normalize_path(points) - expected).max() for points in candidates) < 1e-4


@pytest.mark.parametrize("name", RUNNERS)
def test_runner_image_has_dino_at_its_position(name):
    world = evobot.load_world(name, {"dino.color": "magenta"})
    image = decode_png(evobot.render(world, width=600).content)
    x = find_pixels(image, MAGENTA)[:, 0] * world.spawn.screen / 600
    expected = world.dino.x, world.dino.x + world.dino.width
    assert (x.min(), x.max()) == pytest.approx(expected, abs=0.15 * world.dino.width)


@pytest.mark.parametrize("name", RUNNERS)
def test_runner_path_image_has_champions_jumps(name):
    def count_path_pixels(model):
        image = evobot.render(name, "path.png", model, width=600, seconds=8)
        return len(find_pixels(decode_png(image.content), TEAM_COLORS[0], tolerance=60))

    assert count_path_pixels(name) > 2 * count_path_pixels(lambda readings: "run")


@pytest.mark.parametrize("source", ["render", "notebook"])
def test_straight_path_is_drawn_to_scale(source):
    """At 20 cm/s for 5 s, the robot drives from (30, 70) to (130, 70). Its front is 5 cm further."""
    robot = {"body": {"type": "circle", "radius": 5}, "max_speed": 20, "ramp_seconds": 0}
    world = {"size": [200, 100], "robot": robot, "starts": [[30, 70, 0]], "episode": {"seconds": 5}}

    def drive_forward(readings):
        return 1, 0

    if source == "render":
        image = decode_png(evobot.render(world, "path.png", drive_forward).content)
    else:
        image = decode_png(evobot.evaluate(world, drive_forward, record=True)._repr_png_())
    is_wall = np.abs(image - COLORS["wall"]).max(axis=-1) <= 12
    top, bottom = np.flatnonzero(is_wall.mean(axis=1) > 0.8)[[0, -1]]
    left, right = np.flatnonzero(is_wall[top])[[0, -1]]
    path_pixels = find_pixels(image[top:bottom, left:right], TEAM_COLORS[0], tolerance=40)
    x, y = (path_pixels / (right - left, bottom - top) * (200, -100) + (0, 100)).T
    assert (x.min(), x.max(), y.min(), y.max()) == pytest.approx((30, 135, 65, 75), abs=1.5)


def test_jupyter_world_image_matches_render():
    world = evobot.load_world("maze-hard")
    assert np.array_equal(decode_png(world._repr_png_()), decode_png(evobot.render(world, width=480).content))


def test_notebook_diagram_depends_on_weights():
    controller = evobot.make_controller("arena")
    genes = evobot.flatten(controller)
    original, negated, restored = (evobot.unflatten(controller, sign * genes)._repr_png_() for sign in (1, -1, 1))
    assert original != negated
    assert original == restored


def test_jupyter_run_image_stacks_curves_above_paths():
    image = decode_png(evobot.evolve("arena", changes=SHORT_RUN_OVERRIDES)._repr_png_())
    best_curve_rows = find_pixels(image, (0x90, 0xCD, 0xF4), tolerance=6)[:, 1]
    last_start_rows = find_pixels(image, TEAM_COLORS[4], tolerance=6)[:, 1]
    assert np.median(best_curve_rows) < last_start_rows.min()


def test_notebook_shows_no_image_of_unrecorded_result():
    assert evobot.evaluate("arena", "arena")._repr_png_() is None

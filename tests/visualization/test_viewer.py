"""Images, videos and window logic, without a display."""

from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pygame
import pytest
from helpers import SHORT_RUN_OVERRIDES, sample_world
from PIL import Image

import evobot
from evobot.controllers.model import Model, open_model
from evobot.visualization.rendering.canvas import Camera
from evobot.visualization.viewer.race import Race, find_default_opponent
from evobot.visualization.viewer.training import evolve_in_window
from evobot.visualization.viewer.viewer import Viewer


@pytest.fixture
def no_screen(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    yield
    pygame.display.quit()


def press_key(window, *keys):
    for key in keys:
        window.handle_event(pygame.Event(pygame.KEYDOWN, key=key, mod=0))


def test_image_shows_entities_at_world_positions():
    walls = [
        {"type": "box", "center": [30, 80], "size": [20, 20], "color": "red"},
        {"type": "circle", "center": [170, 20], "radius": 9, "color": "#00f"},
    ]
    evobot.render({"size": [200, 100], "walls": walls, "starts": [[100, 50, 0]]}, "world.png")
    image = Image.open("world.png")
    assert image.size == (800, 400)
    assert (image.getpixel((140, 90)), image.getpixel((660, 310))) == ((255, 0, 0), (0, 0, 255))
    assert len(image.crop((620, 270, 700, 350)).getcolors()) > 4  # its edge is smoothed


def test_video_duration_matches_episode():
    world = evobot.load_world(sample_world(2))
    evobot.render(world, "arena.gif", Model.from_genes(world, np.ones(world.gene_count)), seconds=2, width=400)
    evobot.render("dino", "dino.gif", "dino-bot", seconds=1, width=300)
    for name, frames, seconds in (("arena.gif", 21, 2), ("dino.gif", 16, 1)):
        recording = Image.open(name)
        assert recording.n_frames == frames
        assert sum(recording.seek(i) or recording.info["duration"] for i in range(frames - 1)) == 1000 * seconds
    evobot.render("arena", "arena.mp4", "arena", width=301)
    assert imageio_ffmpeg.count_frames_and_secs("arena.mp4")[0] == 31


def test_viewer_episode_matches_scored_episode(no_screen):
    model = open_model("remember")
    viewer, expected = Viewer(model.world, model), evobot.evaluate("remember", model.chromosome, record=True)
    press_key(viewer, pygame.K_n, *[pygame.K_s] * 35)
    viewer.update_state(1)
    assert (viewer.live.poses[0] == expected.poses[0, 1, 35]).all()
    press_key(viewer, pygame.K_SPACE, pygame.K_EQUALS)
    viewer.update_state(0.26)
    viewer.run_frame()
    assert (viewer.live.trail[40] == expected.poses[0, 1, 40]).all()


@pytest.mark.parametrize(("target", "fits"), [((60, 30), True), ((99, 30), False)])
def test_robot_can_be_dragged_to_free_position(no_screen, target, fits):
    viewer = Viewer(evobot.load_world("arena"), open_model("arena"))
    viewer.draw_frame()
    start, end = Camera.fit_to_rect((100, 100), viewer._scene_rect)([(20, 80), target])
    for kind, position in ((pygame.MOUSEBUTTONDOWN, start), (pygame.MOUSEMOTION, end), (pygame.MOUSEBUTTONUP, end)):
        viewer.handle_event(pygame.Event(kind, pos=position, button=1))
        viewer.draw_frame()
    assert viewer.live.poses[0, :2] == pytest.approx(target if fits else (20, 80))


def test_race_shares_course_and_key_press_jumps(no_screen):
    world = evobot.load_world("dino")
    race = Race(world, open_model("dino-bot"))
    race.update_state(1)
    assert race.players[0]["frames"] == 0
    press_key(race, pygame.K_UP, pygame.K_UP)
    race.update_state(0.2)
    player_team, opponent = race.players
    assert player_team.poses[0, 1] > 100 and (player_team.poses[1] == opponent.poses[1]).all()
    press_key(race, pygame.K_p)
    race.update_state(1)
    race.draw_frame()
    assert player_team["frames"] == 6
    assert [find_default_opponent(evobot.load_world(source)) for source in ("dino-rays", {"kind": "runner"})] == [
        "dino-rays",
        "dino-bot",
    ]


@pytest.mark.parametrize("name", ["explore", "dino"])
def test_viewer_does_not_affect_training(no_screen, name):
    overrides = SHORT_RUN_OVERRIDES | {"evolution.generations": 150}
    settings = {"changes": overrides, "threads": None, "callback": lambda run: None, "out": Path("run")}
    watched, window = evolve_in_window(name, settings, is_real_time=False)
    assert watched.history == evobot.evolve(name, changes=overrides).history
    window.run_frame()
    assert window.is_open and window.latest.assessment


def test_play_mode_controls_one_robot_and_champions_control_others(no_screen):
    for world, name, own in ((evobot.load_world("chase", {"team": "prey"}), "chase", 1), ("crossing", "crossing", 0)):
        viewer = Viewer(evobot.load_world(world), open_model(name), is_manual=True)
        first = viewer.live.poses.copy()
        press_key(viewer, *[pygame.K_s] * 15)
        viewer.run_frame()
        moved = np.hypot(*(viewer.live.poses - first)[:, :2].T) > 1
        assert np.flatnonzero(~moved).tolist() == [own]

"""The editor's track tool, with synthetic events."""

import json
from pathlib import Path

import numpy as np
import pygame
import pytest
import shapely

from evobot.visualization.editor.window import Editor

ARENA = {"size": [1200, 900], "starts": [[20, 20, 0]]}
CORNERS = [(200, 200), (1000, 200), (1000, 700), (200, 700)]


@pytest.fixture
def editor(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    Path("arena.json").write_text(json.dumps(ARENA))
    editor = Editor("arena.json")
    press_key(editor, ord("i"))
    yield editor
    pygame.display.quit()


def press_key(editor, key, mod=0):
    editor.handle_event(pygame.Event(pygame.KEYDOWN, key=key, mod=mod))
    editor.run_frame()


def drag_along(editor, points):
    positions = editor.gestures.camera(points).tolist()
    editor.handle_event(pygame.Event(pygame.MOUSEBUTTONDOWN, pos=positions[0], button=1))
    for position in positions:
        editor.handle_event(pygame.Event(pygame.MOUSEMOTION, pos=position, buttons=(1, 0, 0)))
    editor.handle_event(pygame.Event(pygame.MOUSEBUTTONUP, pos=positions[-1], button=1))


def click_track(editor, corners):
    for corner in corners:
        drag_along(editor, [corner])
    press_key(editor, pygame.K_RETURN)


@pytest.mark.parametrize("turns", [0.98, 1, 1.02])
def test_stroke_gives_a_valid_track_along_it(editor, turns):
    angles = np.linspace(0, 2 * np.pi * turns, 150)
    drag_along(editor, np.column_stack([600 + 300 * np.cos(angles), 450 + 300 * np.sin(angles)]))
    world = editor.document.world
    assert editor.document.issues == []
    assert np.hypot(*(np.array(world.goal.route) - (600, 450)).T) == pytest.approx(300, abs=15)
    assert world.robot.command == "steer"
    assert world.starts.on_route


def test_clicked_corners_give_two_walls_160_cm_apart(editor):
    click_track(editor, CORNERS)
    outer, inner = (shapely.LinearRing(wall["points"]) for wall in editor.document.data["walls"])
    assert outer.distance(inner) == pytest.approx(160, abs=2)
    assert editor.document.data["goal"] == {"route": "track", "loop": True}


def test_road_narrows_to_clear_the_border(editor):
    click_track(editor, [(50, 50), (1150, 50), (1150, 850), (50, 850)])
    assert 0 < shapely.LinearRing(editor.document.data["walls"][0]["points"]).bounds[1] < 15


def test_track_is_one_undo_step(editor):
    click_track(editor, CORNERS)
    press_key(editor, pygame.K_z, pygame.KMOD_CTRL)
    assert editor.document.data == ARENA


def test_second_track_replaces_the_first(editor):
    click_track(editor, CORNERS)
    click_track(editor, CORNERS[:3])
    assert len(editor.document.data["walls"]) == 2


def test_crossing_centerline_is_reported_and_changes_nothing(editor):
    click_track(editor, [CORNERS[index] for index in (0, 2, 1, 3)])
    assert editor.document.data == ARENA
    assert "crosses itself" in editor.status_message

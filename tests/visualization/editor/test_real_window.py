"""The editor in a real window, with only a real mouse and keyboard."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pygame
import pytest
import torch
from PIL import ImageGrab

import evobot
from evobot.visualization.rendering.canvas import Camera


@pytest.fixture
def screen(monkeypatch):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "800x500x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        monkeypatch.delenv("SDL_VIDEODRIVER", raising=False)
        yield
        server.terminate()


def send_input(*words):
    subprocess.run(["xdotool", *map(str, words), "sleep", "0.25"], check=True)


def click_mouse(x, y):
    send_input("mousemove", x, y, "sleep", 0.1, "mousedown", 1, "sleep", 0.1, "mouseup", 1)


def drag_mouse(start, end):
    camera = Camera.fit_to_rect((200, 150), pygame.Rect(104, 38, 376, 428), 24)
    for position, action in zip(camera([start, end]).round().astype(int), ("mousedown", "mouseup"), strict=True):
        send_input("mousemove", *position, "sleep", "0.05", action, 1)


def enter_value(row, text, top=68):
    click_mouse(700, top + 27 * row + 13)
    subprocess.run(["xdotool", "type", text], check=True)
    send_input("key", "Return")


def capture_screen(box=(0, 0, 800, 500)):
    return np.asarray(ImageGrab.grab(box, xdisplay=os.environ["DISPLAY"]))


def test_editor_creates_trains_saves_and_exports_world(screen):
    def wait_until(condition):
        deadline = time.monotonic() + 180
        while not condition():
            assert time.monotonic() < deadline and process.poll() is None
            time.sleep(0.2)

    process = subprocess.Popen([sys.executable, "-m", "evobot", "edit", "flat.json"])
    try:
        wait_until(lambda: capture_screen().mean() > 200)
        click_mouse(50, 70)  # the Wall button
        drag_mouse((100, 0), (100, 50))
        drag_mouse((100, 100), (100, 150))
        for key, start, end in (("g", (170, 30), (180, 30)), ("o", (30, 110), (45, 125))):
            send_input("key", key)
            drag_mouse(start, end)
        enter_value(4, "0.8")  # the mass
        click_mouse(615, 50)  # the Sensors tab
        click_mouse(700, 81)  # the first, which is the rays
        enter_value(5, "24", top=98)  # their count
        click_mouse(30, 18)  # Save
        send_input("key", "e")
        wait_until(
            lambda: (capture_screen((540, 395, 780, 455)) == (43, 108, 196)).all(axis=2).sum() > 100
        )  # the curve
        time.sleep(3)
        send_input("key", "k")
        wait_until(lambda: Path("runs/flat/paths.png").exists())
        time.sleep(1)
        send_input("key", "1")
        wait_until(lambda: Path("runs/flat/controller.pt2.json").exists())
        send_input("key", "Escape", "key", "ctrl+q")
        assert process.wait(60) == 0
    finally:
        process.kill()
    world = json.loads(Path("flat.json").read_text("utf-8"))
    assert [wall["points"] for wall in world["walls"]] == [[[100, 0], [100, 50]], [[100, 100], [100, 150]]]
    assert world["objects"] == [{"type": "box", "center": [37.5, 117.5], "size": [15, 15], "mass": 0.8}]
    assert world["robot"]["sensors"][0]["count"] == 24
    readings = torch.rand(3, len(evobot.load_world("flat.json").inputs))
    exported = torch.export.load("runs/flat/controller.pt2").module()
    assert torch.allclose(exported(readings), evobot.load_model("flat")(readings), atol=1e-5)

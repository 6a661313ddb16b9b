"""Encodes episodes as lists of shapes, for the report's player. Repeated shapes are stored once."""

import base64
import json
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from pygame import Rect

from evobot.visualization.plots.initial_state import compute_image_height
from evobot.visualization.rendering.canvas import format_hex_color
from evobot.visualization.rendering.live import LiveEpisodeView
from evobot.visualization.rendering.vector import Shape, VectorCanvas

SCENE_WIDTH = 640  # pixels
NETWORK_SIZE = (340, 440)  # pixels
_UNITS_PER_PIXEL = 2  # coordinates are stored as integers in these units
_LINE_CHUNK_LENGTH = 32  # coordinates; chunks let the frames of a growing trail share their common prefix


class _ShapeTable:
    def __init__(self) -> None:
        self.index_by_shape: dict[tuple[str | float, ...], int] = {}

    def add_shapes(self, shapes: list[Shape]) -> list[int]:
        """Add `shapes`, and return their table indices, delta-encoded for better compression."""
        indices = []
        for kind, color, size, values, text in shapes:
            header = (kind, format_hex_color(color), round(float(size), 1), text)
            coordinates = _quantize_coordinates(values)
            chunks = [coordinates]
            if kind == "line":
                offsets = range(0, len(coordinates) - 2, _LINE_CHUNK_LENGTH)
                chunks = [coordinates[offset : offset + _LINE_CHUNK_LENGTH + 2] for offset in offsets]
            for chunk in chunks:
                indices.append(self.index_by_shape.setdefault((*header, *chunk), len(self.index_by_shape)))
        return np.diff(indices, prepend=0).tolist()


def _quantize_coordinates(coordinates: Iterable[float]) -> list[int]:
    return [round(_UNITS_PER_PIXEL * coordinate) if abs(coordinate) < 1e6 else 0 for coordinate in coordinates]


def encode_episode_recording(live: LiveEpisodeView, step_count: int, max_frames: int) -> str:
    """Run an episode of `step_count` steps, and return its encoded recording of at most `max_frames` frames.

    A long arena episode is subsampled, and a long runner episode is truncated to its last frames.
    """
    world = live.world
    table = _ShapeTable()
    frames = []
    renderer = live.renderer
    recorded_steps = renderer.select_report_steps(step_count, max_frames)
    height = (
        min(compute_image_height(world, SCENE_WIDTH), SCENE_WIDTH) + renderer.caption_height + renderer.dashboard_height
    )
    scene = VectorCanvas(SCENE_WIDTH, height)
    network_canvas = VectorCanvas(*NETWORK_SIZE)
    for step in range(step_count + 1):
        if step in recorded_steps:
            scene.clear()
            network_canvas.clear()
            live.draw_with_panels(scene, scene.rect, show_network=False)
            live.draw_network(network_canvas, Rect(network_canvas.rect).inflate(-8, -8))
            frames.append(
                [
                    round(step * world.step_seconds, 4),
                    table.add_shapes(scene.shapes),
                    table.add_shapes(network_canvas.shapes),
                ]
            )
        live.step()
    return _encode_recording(table, [scene.rect.size, NETWORK_SIZE], frames)


def encode_image_recording(canvas: VectorCanvas) -> str:
    """Return `canvas` as an encoded recording of one frame."""
    table = _ShapeTable()
    return _encode_recording(table, [canvas.rect.size], [[0, table.add_shapes(canvas.shapes)]])


def _encode_recording(table: _ShapeTable, sizes: list[Any], frames: list[Any]) -> str:
    """Return base64 of compressed JSON for `player.js`. A frame is its time in seconds, then each canvas's shapes."""
    data = {"unitsPerPixel": _UNITS_PER_PIXEL, "sizes": sizes, "shapes": list(table.index_by_shape), "frames": frames}
    return base64.b64encode(zlib.compress(json.dumps(data, separators=(",", ":")).encode())).decode()

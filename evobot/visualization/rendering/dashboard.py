"""The dashboard below a live arena: each camera's row of pixels, and the values of the variables."""

from collections.abc import Mapping

import numpy as np
from pygame import Rect

from evobot.visualization.rendering.canvas import MUTED_COLOR, TEXT_COLOR, Canvas
from evobot.world.arena import Arena

_ROW_HEIGHT = 20  # pixels
_VARIABLES_PER_ROW = 4
_MAX_ROW_COUNT = 4


def get_dashboard_height(world: Arena) -> int:
    """Return the height in pixels of the dashboard of `world`."""
    camera_count = sum(sensor.type == "camera" for sensor in world.robot.sensors)
    return _ROW_HEIGHT * min(camera_count + -(-len(world.variables) // _VARIABLES_PER_ROW), _MAX_ROW_COUNT)


def draw_dashboard(canvas: Canvas, rect: Rect, world: Arena, readings: np.ndarray, values: Mapping[str, float]) -> None:
    """Draw the camera pixels in `readings` and the variables in `values` in `rect`."""
    top = rect.top
    start_index = 0
    for sensor in world.robot.sensors:
        sensor_readings = readings[start_index : start_index + len(sensor.list_inputs())]
        start_index += len(sensor.list_inputs())
        if sensor.type == "camera":
            left = canvas.draw_text("camera", (rect.left + 14, top + 2), 11, MUTED_COLOR).right + 8
            pixels = sensor_readings.reshape(-1, 3)[np.argsort(sensor.directions)[::-1]]  # ordered left to right
            edges = np.linspace(left, rect.right - 14, len(pixels) + 1).round().astype(int)
            for color, pixel_left, pixel_right in zip(
                (255 * pixels).round().astype(int).tolist(), edges, edges[1:], strict=False
            ):
                canvas.draw_box(Rect(pixel_left, top, pixel_right - pixel_left, _ROW_HEIGHT - 4), tuple(color), 0)
            top += _ROW_HEIGHT
    for index, (name, value) in enumerate(values.items()):
        row, column = divmod(index, _VARIABLES_PER_ROW)
        x = rect.left + 14 + column * (rect.width - 28) // _VARIABLES_PER_ROW
        label = canvas.draw_text(name, (x, top + row * _ROW_HEIGHT), 12, MUTED_COLOR)
        text = f"{value:.3g}" if abs(value) < 1000 else f"{value:.0f}"
        canvas.draw_text(text, (label.right + 6, label.top), 12, TEXT_COLOR, bold=True)

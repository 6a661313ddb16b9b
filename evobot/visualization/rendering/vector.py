"""A canvas that records its shapes instead of rasterizing them, for SVG, PDF and the report's player."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from pygame import Rect

from evobot.io.paths import escape_control_characters
from evobot.visualization.rendering.canvas import BACKGROUND_COLOR, TEXT_COLOR, Canvas, Color, Point


class Shape(NamedTuple):
    """One recorded drawing operation."""

    kind: str  # box, oval, polygon, line, halo, text, bold (text), clip or unclip
    color: Color
    size: float  # the stroke width (0 fills), the font size, or the halo strength
    coordinates: Sequence[float]  # left, top, width and height, and a box's radius; or the x and y of each point
    text: str = ""


class VectorCanvas(Canvas):
    """A `Canvas` that appends each drawing operation to `shapes`."""

    def __init__(self, width: int, height: int) -> None:
        self.rect = Rect(0, 0, width, height)
        self.shapes = list[Shape]()
        self.clear()

    def clear(self) -> None:
        self.shapes = []
        self.draw_box(self.rect, BACKGROUND_COLOR)

    @contextlib.contextmanager
    def clip_to(self, rect: Rect) -> Iterator[None]:
        self.shapes.append(Shape("clip", TEXT_COLOR, 0, tuple(rect)))
        yield
        self.shapes.append(Shape("unclip", TEXT_COLOR, 0, ()))

    def draw_box(self, rect: Sequence[float] | Rect, color: Color, radius: float = 0, width: float = 0) -> None:
        self.shapes.append(Shape("box", color, width, (*rect, radius)))

    def draw_oval(self, rect: Sequence[float], color: Color) -> None:
        self.shapes.append(Shape("oval", color, 0, tuple(rect)))

    def draw_circle(self, center: Point, radius: float, color: Color, width: float = 0) -> None:
        self.shapes.append(Shape("oval", color, width, _get_bounding_box(center, max(radius - width / 2, 0))))

    def draw_polygon(self, points: Any, color: Color, outline: Color | None = None) -> None:
        coordinates = np.ravel(points).tolist()
        self.shapes.append(Shape("polygon", color, 0, coordinates))
        if outline:
            self.shapes.append(Shape("polygon", outline, 1.5, coordinates))

    def draw_polygons(self, polygons: np.ndarray, colors: Sequence[Color], outline: Color | None = None) -> None:
        for points, color in zip(polygons, colors, strict=True):
            self.draw_polygon(points, color, outline)

    def draw_circles(self, centers: np.ndarray, radius: float, colors: Sequence[Color], outline: Color) -> None:
        for center, color in zip(centers, colors, strict=True):
            self.draw_circle(center, radius, color)
            self.draw_circle(center, radius, outline, 0.5)

    def draw_line(self, points: Any, color: Color, width: float = 1) -> None:
        if len(points) > 1:
            self.shapes.append(Shape("line", color, width, np.ravel(points).tolist()))

    def draw_halo(self, center: Point, radius: float, color: Color, strength: float) -> None:
        self.shapes.append(Shape("halo", color, strength, _get_bounding_box(center, radius)))

    def draw_text(
        self,
        text: str,
        position: Point,
        size: int = 13,
        color: Color = TEXT_COLOR,
        anchor: str = "topleft",
        bold: bool = False,
        wrap: int = 0,
    ) -> Rect:
        """Record `text` as a single line, ignoring `wrap`, and return its bounding box."""
        rect = Rect((0, 0), self.measure_text(text, size, bold))
        setattr(rect, anchor, (position[0], position[1]))
        self.shapes.append(Shape("bold" if bold else "text", color, size, tuple(rect), escape_control_characters(text)))
        return rect


def _get_bounding_box(center: Point, radius: float) -> tuple[float, ...]:
    return center[0] - radius, center[1] - radius, 2 * radius, 2 * radius

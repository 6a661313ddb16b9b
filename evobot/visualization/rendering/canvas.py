"""An off-screen, anti-aliased drawing surface, the color palette and the world-to-pixel transform."""

import contextlib
import functools
import importlib.util
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pygame
from PIL import Image, ImageColor
from pygame import Rect

from evobot.config import limits
from evobot.errors import validate_integer
from evobot.io.paths import escape_control_characters

Color = tuple[int, int, int]
Point = Sequence[float] | np.ndarray
BACKGROUND_COLOR = (238, 241, 246)
PANEL_COLOR = (255, 255, 255)
FLOOR_COLOR = (252, 251, 247)
BORDER_COLOR = (221, 226, 234)
TEXT_COLOR = (38, 48, 66)
MUTED_COLOR = (112, 124, 143)
BLUE = (43, 108, 196)
ORANGE = (232, 128, 44)
GREEN = (46, 158, 98)
RED = (214, 58, 58)
PURPLE = (132, 92, 200)
YELLOW = (250, 200, 50)
_SUPERSAMPLING = 2  # the ratio of the drawing resolution to the output resolution


def blend_colors(color: Color, background: Color, opacity: float) -> Color:
    """Return `color` blended over `background` with `opacity` from 0 to 1."""
    red, green, blue = (
        round(background_channel + (channel - background_channel) * opacity)
        for channel, background_channel in zip(color, background, strict=True)
    )
    return red, green, blue


def format_hex_color(color: Color) -> str:
    """Return `color` in `#rrggbb` notation."""
    return "#{:02x}{:02x}{:02x}".format(*color)


def get_entity_color(entity: Any, default_color: Color) -> Color:
    """Return the RGB value of `entity.color`, or `default_color` if it is unset."""
    return ImageColor.getrgb(entity.color)[:3] if entity.color else default_color


def get_font_path(bold: bool = False) -> Path:
    """Return the path of matplotlib's copy of DejaVu Sans, which covers most scripts."""
    spec: Any = importlib.util.find_spec("matplotlib")
    file_name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return Path(spec.origin).parent / "mpl-data/fonts/ttf" / file_name


@functools.cache
def _load_font(size: int, bold: bool) -> pygame.font.Font:
    pygame.font.init()
    return pygame.font.Font(get_font_path(bold), size * _SUPERSAMPLING)


@functools.lru_cache(maxsize=1024)
def _render_text(text: str, size: int, color: Color, bold: bool, wrap: int) -> pygame.Surface:
    return _load_font(size, bold).render(
        escape_control_characters(text)[:2000], True, color, None, wrap * _SUPERSAMPLING
    )


@functools.lru_cache(maxsize=32)
def _render_halo(color: Color, radius: int, strength: float) -> pygame.Surface:
    halo = pygame.Surface((96, 96), pygame.SRCALPHA)
    axis = np.linspace(-1, 1, 96)
    halo.fill(color)
    squared_distances = axis**2 + axis[:, None] ** 2
    pygame.surfarray.pixels_alpha(halo)[...] = (
        255 * strength * np.maximum(np.exp(-2 * squared_distances) - np.exp(-2), 0)
    )
    return pygame.transform.smoothscale(halo, (2 * radius, 2 * radius))


class Canvas:
    """A supersampled surface. Coordinates are in pixels of the output image, with y pointing down."""

    def __init__(self, width: int, height: int) -> None:
        self.rect = Rect(
            0,
            0,
            validate_integer("width", width, 16, limits.CANVAS_PIXELS),
            validate_integer("height", height, 16, limits.CANVAS_PIXELS),
        )
        self._surface = pygame.Surface((width * _SUPERSAMPLING, height * _SUPERSAMPLING), depth=32)
        self.clear()

    def clear(self) -> None:
        self._surface.fill(BACKGROUND_COLOR)

    @contextlib.contextmanager
    def clip_to(self, rect: Rect) -> Iterator[None]:
        """Clip all drawing inside the `with` block to `rect`."""
        previous_clip = self._surface.get_clip()
        self._surface.set_clip(previous_clip.clip([value * _SUPERSAMPLING for value in rect]))
        yield
        self._surface.set_clip(previous_clip)

    def draw_box(self, rect: Sequence[float] | Rect, color: Color, radius: float = 0, width: float = 0) -> None:
        pygame.draw.rect(
            self._surface,
            color,
            [round(value * _SUPERSAMPLING) for value in rect],
            round(width * _SUPERSAMPLING),
            round(radius * _SUPERSAMPLING),
        )

    def draw_oval(self, rect: Sequence[float], color: Color) -> None:
        pygame.draw.ellipse(self._surface, color, [round(value * _SUPERSAMPLING) for value in rect])

    def draw_circle(self, center: Point, radius: float, color: Color, width: float = 0) -> None:
        position = center[0] * _SUPERSAMPLING, center[1] * _SUPERSAMPLING
        pygame.draw.circle(
            self._surface, color, position, min(radius * _SUPERSAMPLING, 1e5), round(width * _SUPERSAMPLING)
        )

    def draw_polygon(self, points: Any, color: Color, outline: Color | None = None) -> None:
        scaled_points = np.clip(np.multiply(points, _SUPERSAMPLING), -1e5, 1e5).tolist()
        pygame.draw.polygon(self._surface, color, scaled_points)
        if outline:
            pygame.draw.lines(self._surface, outline, True, scaled_points, round(1.5 * _SUPERSAMPLING))

    def draw_polygons(self, polygons: np.ndarray, colors: Sequence[Color], outline: Color | None = None) -> None:
        """Draw the (n, vertices, 2) `polygons` with thin outlines. This is faster than n calls of `draw_polygon`."""
        for points, color in zip(np.clip(polygons * _SUPERSAMPLING, -1e5, 1e5).tolist(), colors, strict=True):
            pygame.draw.polygon(self._surface, color, points)
            if outline:
                pygame.draw.lines(self._surface, outline, True, points)

    def draw_circles(self, centers: np.ndarray, radius: float, colors: Sequence[Color], outline: Color) -> None:
        """Draw a disc with a thin outline at each of the (n, 2) `centers`."""
        scaled_radius = min(radius * _SUPERSAMPLING, 1e5)
        for center, color in zip((centers * _SUPERSAMPLING).tolist(), colors, strict=True):
            pygame.draw.circle(self._surface, color, center, scaled_radius)
            pygame.draw.circle(self._surface, outline, center, scaled_radius, 1)

    def draw_line(self, points: Any, color: Color, width: float = 1) -> None:
        """Draw a polyline through `points`, with round caps and joins if `width` exceeds 2 pixels."""
        scaled_points = np.multiply(points, _SUPERSAMPLING)
        if len(scaled_points) < 2:
            return
        if width <= 2:
            pygame.draw.lines(
                self._surface, color, False, scaled_points.tolist(), max(1, round(width * _SUPERSAMPLING))
            )
            return
        segments = np.diff(scaled_points, axis=0)
        normal_offsets = (
            segments[:, ::-1] * (1, -1) * (width * _SUPERSAMPLING / 2 - 0.5) / (np.hypot(*segments.T)[:, None] + 1e-9)
        )
        starts = scaled_points[:-1]
        ends = scaled_points[1:]
        quads = np.stack(
            [starts + normal_offsets, ends + normal_offsets, ends - normal_offsets, starts - normal_offsets], axis=1
        )
        for corners in quads.tolist():
            pygame.draw.polygon(self._surface, color, corners)
        for point in scaled_points.tolist():
            pygame.draw.circle(self._surface, color, point, width * _SUPERSAMPLING / 2)

    def draw_halo(self, center: Point, radius: float, color: Color, strength: float) -> None:
        """Draw a radial gradient whose opacity falls to 0 at `radius`."""
        halo = _render_halo(color, int(min(max(radius * _SUPERSAMPLING, 2), 1500)), strength)
        self._surface.blit(halo, halo.get_rect(center=(center[0] * _SUPERSAMPLING, center[1] * _SUPERSAMPLING)))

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
        """Draw `text` and return its bounding box. `anchor` names the `Rect` attribute that is set to `position`."""
        text_surface = _render_text(text, size, color, bold, wrap)
        rect = text_surface.get_rect(**{anchor: (position[0] * _SUPERSAMPLING, position[1] * _SUPERSAMPLING)})
        self._surface.blit(text_surface, rect)
        return Rect([value // _SUPERSAMPLING for value in rect])

    def draw_fitted_text(
        self, text: str, rect: Rect, size: int = 13, color: Color = TEXT_COLOR, bold: bool = False
    ) -> Rect:
        """Draw `text` as one left-aligned line in `rect`, and return its bounding box.

        To fit the width of `rect`, `size` is reduced by up to 3, and then `text` is truncated.
        """
        text = text[:300].replace("\n", " ")
        size = next(
            (
                candidate_size
                for candidate_size in range(size, size - 3, -1)
                if self.measure_text(text, candidate_size, bold)[0] <= rect.width
            ),
            size - 3,
        )
        while len(text) > 1 and (width := self.measure_text(text, size, bold)[0]) > rect.width:
            text = text[: max(min(len(text) * rect.width // width, len(text) - 2), 0)] + "…"
        return self.draw_text(text, rect.midleft, size, color, "midleft", bold)

    @staticmethod
    def measure_text(text: str, size: int = 13, bold: bool = False, wrap: int = 0) -> tuple[int, int]:
        """Return the width and height of `text` in pixels."""
        width, height = _render_text(text, size, TEXT_COLOR, bold, wrap).get_size()
        return width // _SUPERSAMPLING, height // _SUPERSAMPLING

    def copy_area(self, rect: Rect) -> pygame.Surface:
        """Return a copy of the supersampled pixels in `rect`, for `paste_area`."""
        pixels = pygame.Surface((rect.width * _SUPERSAMPLING, rect.height * _SUPERSAMPLING), depth=32)
        pixels.blit(self._surface, (-rect.left * _SUPERSAMPLING, -rect.top * _SUPERSAMPLING))
        return pixels

    def paste_area(self, pixels: pygame.Surface, rect: Rect) -> None:
        """Draw `pixels`, a result of `copy_area`, in `rect`."""
        self._surface.blit(pixels, (rect.left * _SUPERSAMPLING, rect.top * _SUPERSAMPLING))

    def downsample(self) -> pygame.Surface:
        return pygame.transform.smoothscale(self._surface, self.rect.size)

    def to_image(self) -> Image.Image:
        return Image.frombytes("RGB", self.rect.size, pygame.image.tobytes(self.downsample(), "RGB"))

    def encode_png(self) -> bytes:
        file = io.BytesIO()
        self.to_image().save(file, "png")
        return file.getvalue()


@dataclass(frozen=True)
class Camera:
    """The transform from world coordinates, with y pointing up, to canvas pixels."""

    scale: float  # pixels per world unit
    x: float  # (x, y) is the pixel position of the world's origin
    y: float

    @classmethod
    def fit_to_rect(cls, size: Point, rect: Rect, margin: float = 14) -> Camera:
        """Return the camera that centers a world of `size` in `rect`, with at least `margin` pixels on each side."""
        scale = max(min((rect.width - 2 * margin) / size[0], (rect.height - 2 * margin) / size[1]), 1e-4)
        return cls(scale, rect.centerx - scale * size[0] / 2, rect.centery + scale * size[1] / 2)

    def __call__(self, points: Any) -> np.ndarray:
        return np.asarray(points, float)[..., :2] * (self.scale, -self.scale) + (self.x, self.y)

    def to_world(self, pixel: Point) -> np.ndarray:
        return np.array([pixel[0] - self.x, self.y - pixel[1]]) / self.scale

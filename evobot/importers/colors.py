"""Measures the colours of an image: its uniform tones, its illumination, and which pixels match a colour."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor
lazy from scipy import ndimage

from evobot.errors import InputError
from evobot.importers.pixels import Pixels, get_border

type Color = tuple[int, ...]  # red, green and blue, from 0 to 255

_SAMPLE_SIDE = 600  # pixels; tones are measured on a sample that is no larger
_TONE_RADIUS = 16  # the largest difference in any channel within one tone, which allows for JPEG noise
_MAX_TONE_COUNT = 8
_MIN_TONE_FRACTION = 0.01
_MAX_MATCH_RADIUS = 48


class Tone(NamedTuple):
    """A colour that covers an area of an image, rather than only thin lines."""

    color: Color
    luma: int
    mask: np.ndarray  # over the sample that `get_sample_stride` defines
    is_background: bool  # whether it covers most of the image's border

    @property
    def fraction(self) -> float:
        """The fraction of the image that has this tone."""
        return float(self.mask.mean())

    @property
    def hex(self) -> str:
        """The colour in the format of --floor-color. The '#' is omitted, as it starts a comment in a shell."""
        return bytes(self.color).hex()


def get_sample_stride(pixels: Pixels) -> int:
    """Return the row and column stride at which `pixels` is subsampled to measure tones."""
    return -(-max(pixels.luma.shape) // _SAMPLE_SIDE)


def find_tones(pixels: Pixels) -> list[Tone]:
    """Return the opaque tones that each cover at least 1% of the image, the largest first."""
    stride = get_sample_stride(pixels)
    rgb = pixels.rgb[::stride, ::stride]
    luma = pixels.luma[::stride, ::stride]
    bins = (rgb // _TONE_RADIUS) @ np.array([256, 16, 1])
    unassigned = np.ones(luma.shape, bool) if pixels.alpha is None else pixels.alpha[::stride, ::stride] > 127
    tones = []
    for _ in range(_MAX_TONE_COUNT):
        if unassigned.mean() < _MIN_TONE_FRACTION:
            break
        members = unassigned & (bins == np.bincount(bins[unassigned]).argmax())
        color = tuple(np.median(rgb[members], axis=0).astype(int).tolist())
        mask = unassigned & _match_color(rgb, color, _TONE_RADIUS)
        unassigned &= ~mask
        if ndimage.binary_opening(mask, np.ones((3, 3))).mean() >= _MIN_TONE_FRACTION:
            tones.append(Tone(color, int(np.median(luma[members])), mask, bool(get_border(mask).mean() > 0.5)))
    return sorted(tones, key=lambda tone: -tone.fraction)


def parse_colors(text: str) -> list[Color]:
    """Parse `text`, the value of --floor-color, as comma-separated colour names or hexadecimal codes."""
    return [_parse_color(name.strip()) for name in text.split(",")]


def _parse_color(name: str) -> Color:
    for spelling in (name, f"#{name}"):
        with contextlib.suppress(ValueError):
            return ImageColor.getrgb(spelling)[:3]
    raise InputError(f"--floor-color must be comma-separated colours such as white or 5a5a5a, not {name!r}")


def match_colors(pixels: Pixels, colors: Sequence[Color], tones: Sequence[Tone]) -> np.ndarray:
    """Return the mask of the opaque pixels that are near one of `colors`, and nearer to it than to any other tone."""
    other_colors = [tone.color for tone in tones if _compute_distances(colors, tone.color).min() > _TONE_RADIUS]
    mask = np.zeros(pixels.luma.shape, bool)
    for color in colors:
        radius = _compute_distances(other_colors, color).min(initial=2 * _MAX_MATCH_RADIUS) // 2
        mask |= _match_color(pixels.rgb, color, radius)
    if len(colors) > 1:
        # Antialiasing blends two adjacent floor colours into a seam that matches neither.
        is_blend = _match_range(pixels.rgb, np.min(colors, axis=0), np.max(colors, axis=0))
        mask |= is_blend & ndimage.binary_closing(mask, np.ones((3, 3)))
    return mask if pixels.alpha is None else mask & (pixels.alpha > 127)


def _compute_distances(colors: Sequence[Color], color: Color) -> np.ndarray:
    """Return the Chebyshev distance from each of `colors` to `color`."""
    return np.abs(np.array(colors, int).reshape(-1, 3) - color).max(axis=1)


def _match_color(rgb: np.ndarray, color: Color, radius: int) -> np.ndarray:
    return _match_range(rgb, np.subtract(color, radius), np.add(color, radius))


def _match_range(rgb: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    mask = np.ones(rgb.shape[:2], bool)
    for channel in range(3):
        mask &= (rgb[..., channel] >= lower[channel]) & (rgb[..., channel] <= upper[channel])
    return mask


def flatten_illumination(pixels: Pixels) -> Pixels:
    """Return a photographed page in greyscale without its shading, or `pixels` itself if it has no smooth shading.

    A quadratic surface is fitted to the paper, and the luma is divided by it.
    """
    if pixels.alpha is not None:
        return pixels
    side = 64
    sample = np.asarray(Image.fromarray(pixels.luma).resize((side, side), Image.Resampling.NEAREST), float).ravel()
    if np.bincount(sample.astype(int)).max() > sample.size / 2:  # one grey level covers most of an unshaded page
        return pixels
    x, y = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j].reshape(2, -1)
    terms = np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])
    is_paper = np.ones(sample.shape, bool)
    for _ in range(10):
        # The normal equations are 6 x 6, which avoids the start-up cost of multithreaded LAPACK.
        weighted = terms.T * is_paper
        paper = terms @ np.linalg.lstsq(weighted @ terms, weighted @ sample)[0]
        is_paper = sample > paper - 12
    residuals = sample - paper
    is_fitted = np.abs(residuals) < 12
    if is_fitted.mean() < 0.7 or (residuals > 40).mean() > 0.002 or np.ptp(sample[is_fitted]) < 50 or paper.min() < 40:
        return pixels
    gain = Image.fromarray((255 / paper).reshape(side, side).astype(np.float32))
    gain = gain.resize(pixels.luma.shape[::-1], Image.Resampling.BILINEAR)
    return Pixels.from_grey((pixels.luma * np.asarray(gain)).clip(0, 255).astype(np.uint8))

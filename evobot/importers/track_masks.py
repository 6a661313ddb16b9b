"""Proposes the sets of pixels that may be the road in a picture of a race track.

No single segmentation suits every picture, so this module yields several, and `track_selection` compares the roads in
them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from evobot.importers.colors import find_tones, match_colors, parse_colors
from evobot.importers.pixels import Pixels, get_border

_MAX_SIDE = 1400  # pixels; a larger picture is reduced
_BLUR_FRACTION = 0.003  # of the longer side: the radius that averages out a texture
_DUPLICATE_FRACTION = 0.03  # two masks that differ in less of their area have the same roads
_FALLBACK_WEIGHT = 0.85


class RoadMask(NamedTuple):
    """A hypothesis about which pixels are road."""

    mask: np.ndarray
    weight: float  # multiplies the scores of its roads; below 1 for a segmentation with less exact edges


def reduce_picture(pixels: Pixels) -> Pixels:
    """Return `pixels` at no more than the working resolution, with transparent pixels in white."""
    image = Image.fromarray(np.ascontiguousarray(pixels.rgb))
    if pixels.alpha is not None:
        image.putalpha(Image.fromarray(pixels.alpha))
    image.thumbnail((_MAX_SIDE, _MAX_SIDE), Image.Resampling.BOX, reducing_gap=None)
    if pixels.alpha is None:
        return _convert_to_pixels(image, None)
    page = Image.new("RGB", image.size, "white")
    page.paste(image, mask=image)
    return _convert_to_pixels(page, np.asarray(image.getchannel("A")))


def blur_picture(pixels: Pixels) -> Pixels:
    """Return `pixels` without the fine texture of asphalt, grass or compression."""
    blur = ImageFilter.GaussianBlur(max(1.0, _BLUR_FRACTION * max(pixels.luma.shape)))
    return _convert_to_pixels(Image.fromarray(pixels.rgb).filter(blur), pixels.alpha)


def _convert_to_pixels(image: Image.Image, alpha: np.ndarray | None) -> Pixels:
    luma = np.asarray(image.convert("L"))
    return Pixels(luma, luma, alpha, np.asarray(image))


def propose_masks(pixels: Pixels, blurred: Pixels, walls: str | None, floor_color: str | None) -> Iterator[RoadMask]:
    """Yield the distinct hypotheses for `pixels`, or only those that the options `walls` and `floor_color` allow."""
    samples: list[np.ndarray] = []
    for image, weight in ((pixels, 1.0), (blurred, _FALLBACK_WEIGHT)):
        for mask, is_exact in _segment_picture(image, walls, floor_color):
            sample = mask[::3, ::3]
            tolerance = _DUPLICATE_FRACTION * np.count_nonzero(sample)
            if sample.any() and all(np.count_nonzero(sample != other) > tolerance for other in samples):
                samples.append(sample)
                yield RoadMask(mask, weight if is_exact else weight * _FALLBACK_WEIGHT)


def _segment_picture(pixels: Pixels, walls: str | None, floor_color: str | None) -> Iterator[tuple[np.ndarray, bool]]:
    """Yield masks, each with whether it selects a single colour."""
    tones = find_tones(pixels)
    if floor_color is not None:
        yield match_colors(pixels, parse_colors(floor_color), tones), True
        return
    is_light = pixels.luma > _compute_otsu_threshold(pixels.luma)
    if walls is not None:
        yield (is_light if walls == "dark" else ~is_light), True
        return
    is_opaque = np.ones_like(is_light) if pixels.alpha is None else pixels.alpha > 127
    tone_masks = [match_colors(pixels, [tone.color], tones) for tone in tones]
    for mask in (*tone_masks, ~is_opaque):
        yield mask, True
    red, green, blue = np.moveaxis(pixels.rgb, 2, 0)
    chroma = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    is_grey = (chroma <= _compute_otsu_threshold(chroma)) & is_opaque
    is_green = green > np.maximum(red, blue).astype(np.int16) + 8
    foregrounds = [~mask & is_opaque for mask in tone_masks if get_border(mask).mean() > 0.5]
    for mask in (~is_light, is_light, is_grey, is_grey & ~is_light, ~is_green & is_opaque, is_opaque, *foregrounds):
        yield mask, False


def _compute_otsu_threshold(levels: np.ndarray) -> int:
    """Return the level from 0 to 255 that maximizes the variance between the `levels` up to it and those above it."""
    histogram = np.bincount(levels[::2, ::2].ravel(), minlength=256)
    fractions = histogram.cumsum() / histogram.sum()
    moments = (histogram * np.arange(256)).cumsum() / histogram.sum()
    variances = (moments[-1] * fractions - moments) ** 2 / np.maximum(fractions * (1 - fractions), 1e-9)
    return int(np.flatnonzero(variances == variances.max()).mean())

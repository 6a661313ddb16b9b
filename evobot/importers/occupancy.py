"""Classifies the pixels of a ROS map as free, occupied or unknown, as nav2's map server does.

The map server's versions differ. Older ones average red, green and blue, and in trinary mode alpha too. Newer ones
use the luma, and treat any transparency as unknown. This module averages colours, treats transparency as unknown, and
reports each pixel that either version would classify differently.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy import ndimage

from evobot.importers.pixels import Pixels, get_border

_UNKNOWN_OCCUPANCY = 50  # out of 255; that of grey level 205, which mappers write for unobserved space
_MIN_GREY_LEVEL = 12  # occupancy out of 255; a free pixel with less is white


class Occupancy(NamedTuple):
    """Masks of shape (rows, columns), with the top row first. Every pixel that is not free is solid."""

    free: np.ndarray
    known: np.ndarray  # free or occupied
    omissions: list[str]


def classify_by_thresholds(
    pixels: Pixels, negate: bool, free_thresh: float, occupied_thresh: float, is_scale_mode: bool
) -> Occupancy:
    """Classify `pixels` in trinary mode or scale mode, where levels between the thresholds are partially occupied."""

    def compute_occupancy(grey: np.ndarray) -> np.ndarray:
        return grey if negate else 255 - grey

    def is_free(grey: np.ndarray) -> np.ndarray:
        fractions = np.arange(256) / 255
        return ((fractions < free_thresh) & (fractions <= occupied_thresh))[compute_occupancy(grey)]

    is_opaque = np.True_ if pixels.alpha is None else pixels.alpha == 255
    is_observed = compute_occupancy(pixels.mean) != _UNKNOWN_OCCUPANCY
    nominally_free = is_free(pixels.mean) & is_opaque
    free = nominally_free & is_observed
    known = free | ((compute_occupancy(pixels.mean) > int(255 * occupied_thresh)) & is_opaque)
    is_ambiguous = nominally_free != (is_free(pixels.luma) & is_opaque)
    if pixels.alpha is not None and not is_scale_mode:
        with_alpha = (3 * pixels.mean.astype(np.uint16) + pixels.alpha + 2) // 4
        is_ambiguous |= nominally_free != is_free(with_alpha.astype(np.uint8))
    omissions = _describe_pixels(
        nominally_free & ~is_observed,
        "of the grey level for unknown space, which free_thresh classifies as free: made solid",
    )
    omissions += _describe_pixels(
        is_ambiguous & is_observed,
        "with colour or alpha that versions of nav2 classify differently: colours are averaged, "
        "and any transparency is solid",
    )
    if is_scale_mode:
        omissions += _describe_pixels(~known & is_opaque & is_observed, "of partial occupancy: made solid")
    return Occupancy(free, known, omissions)


def find_grey_background(pixels: Pixels, free: np.ndarray, negate: bool, resolution: float) -> np.ndarray | None:
    """Return the mask of a light grey background that the thresholds make free, or None if there is none.

    Some tools, and lossy compression, write unknown space in a lighter grey than 205. That grey reaches the image's
    border, and the mapped floor, of at least a square metre, is white. `resolution` is metres per pixel.
    """
    levels = pixels.mean if negate else 255 - pixels.mean
    border_levels = get_border(levels)
    is_grey = get_border(free) & (border_levels >= _MIN_GREY_LEVEL)
    if is_grey.mean() < 0.25:
        return None
    background = free & (levels > np.median(border_levels[is_grey]) / 2)
    white = ndimage.binary_erosion(free & ~background, iterations=2)
    return background if np.count_nonzero(white) * resolution**2 >= 1 else None


def classify_raw_values(pixels: Pixels, free_thresh: float) -> Occupancy:
    """Classify `pixels` in raw mode, where a grey level is an occupancy percentage, and over 100 is unknown."""
    percent = pixels.mean
    limit = max(1, int(np.ceil(round(100 * free_thresh, 6))))
    omissions = _describe_pixels(
        (percent > 0) & (percent < 100), f"of partial occupancy: solid from {limit}%, and otherwise free"
    )
    omissions += _describe_pixels(
        percent != pixels.luma, "with colour that versions of nav2 classify differently: channels are averaged"
    )
    return Occupancy(percent < limit, percent <= 100, omissions)


def _describe_pixels(mask: np.ndarray, description: str) -> list[str]:
    count = np.count_nonzero(mask)
    noun = "pixel" if count == 1 else "pixels"
    return [f"{count:,} {noun} {description}"] if count else []

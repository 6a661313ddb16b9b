"""The colors of a population's individuals."""

import colorsys
import functools

from evobot.visualization.rendering.canvas import FLOOR_COLOR, GREEN, MUTED_COLOR, Color, blend_colors

LEADER_COLOR = (245, 175, 20)
FAILED_COLOR = blend_colors(MUTED_COLOR, FLOOR_COLOR, 0.3)
SUCCEEDED_COLOR = blend_colors(GREEN, FLOOR_COLOR, 0.55)
OBJECT_OPACITY = 0.3  # of the objects of individuals other than the leader
_TINT_COUNT = 7
_HUE_RANGE = 0.12  # as a fraction of the color circle


@functools.lru_cache(maxsize=32)
def compute_tints(color: Color) -> tuple[Color, ...]:
    """Return lighter variants of `color`, which distinguish overlapping individuals of one team."""
    hue, saturation, value = colorsys.rgb_to_hsv(*(channel / 255 for channel in color))
    tints = []
    for index in range(_TINT_COUNT):
        shifted_hue = (hue + _HUE_RANGE * (index / (_TINT_COUNT - 1) - 0.5)) % 1
        red, green, blue = (round(255 * channel) for channel in colorsys.hsv_to_rgb(shifted_hue, saturation, value))
        tints.append(blend_colors((red, green, blue), FLOOR_COLOR, 0.4 + 0.12 * (index % 3)))
    return tuple(tints)

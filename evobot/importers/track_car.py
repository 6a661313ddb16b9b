"""Chooses the car for an imported or a drawn track: an F1TENTH car, scaled to the road if it does not suit it."""

import math
from typing import Any

from evobot.config.presets import MODELS

_MODEL = "f1tenth"
# The road for which the car is built, in centimetres:
_MEDIAN_WIDTH = 160.0
_MIN_WIDTH = 105.0
_UNSCALED_RANGE = (0.9, 1.7)
_MAX_SPEED = 1000.0


def build_track_car(min_width: float, median_width: float) -> dict[str, Any]:
    """Return the `robot` of a world whose road has the given narrowest and median widths, in centimetres.

    Speed scales with the square root of size, so that the car reaches its grip limit in the same corners.
    """
    scale = min(median_width / _MEDIAN_WIDTH, min_width / _MIN_WIDTH)
    if _UNSCALED_RANGE[0] <= scale <= _UNSCALED_RANGE[1]:
        return {"model": _MODEL}
    settings = MODELS[_MODEL].settings
    speed = min(round(settings["max_speed"] * math.sqrt(scale), -1), _MAX_SPEED)
    return {
        "model": _MODEL,
        "body": {"type": "box", "size": [max(round(side * scale, 1), 1) for side in settings["body"].size]},
        "max_speed": speed,
        "ramp_seconds": round(settings["ramp_seconds"] * speed / settings["max_speed"], 2),
    }

"""Heuristic initial weights for the `mirrored` controller: steer to the longer rays, and slow down before a wall."""

import numpy as np

from evobot.config.mirror_layout import OUTPUT_GAIN, build_mirror_layout
from evobot.world.arena import Arena

_STEERING_GAIN = 2.5
_STEERING_ANGLE = np.radians(35)  # at which a ray has the greatest weight
_SPEED_GAIN = 0.6
_SPEED_ANGLE = np.radians(10)
_SPEED_BIAS = -0.7


def initialize_mirrored(world: Arena, parameters: dict[str, np.ndarray]) -> None:
    """Set the linear term in `parameters`, which are views of a chromosome."""
    angles = build_mirror_layout(world).angles
    rays = np.flatnonzero(~np.isnan(angles))
    angles = (angles[rays] + np.pi) % (2 * np.pi) - np.pi
    steering = angles * np.exp(-((angles / _STEERING_ANGLE) ** 2) / 2)
    speed = np.exp(-((angles / _SPEED_ANGLE) ** 2) / 2)
    direct = parameters["direct.weight"]
    direct[:] = 0
    direct[0, rays] = _SPEED_GAIN / OUTPUT_GAIN * speed / (speed.sum() + 1e-9)
    direct[1, rays] = _STEERING_GAIN / OUTPUT_GAIN * steering / (np.abs(steering).sum() + 1e-9)
    parameters["out.bias"][0] = _SPEED_BIAS / OUTPUT_GAIN

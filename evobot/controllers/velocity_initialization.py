"""Heuristic initial weights for the `velocities` controller, which approach the target and avoid collisions."""

import numpy as np

from evobot.config.controllers import Velocities
from evobot.config.velocity_layout import build_velocity_layout
from evobot.world.arena import Arena

_NOISE_SCALE = 0.2  # of the random output weights
# The weights of a candidate velocity's features:
_TRACK_WEIGHT = -3.0
_URGENCY_SECONDS = 0.65
_CROWDING_WEIGHT = -0.8
_COLLISION_GAIN = 3.0
_COLLISION_PROXIMITY = 0.55
_COLLISION_WEIGHT = -8.0
_WALL_PROXIMITY_WEIGHTS = (-4.2, -3.5, -1.0)
_MOTION_WEIGHTS = (2.0, 1.0, 0.1, 0.4, -0.3, 1.6)  # in the order of `MOTION_FEATURES`


def initialize_velocities(world: Arena, controller: Velocities, parameters: dict[str, np.ndarray]) -> None:
    """Set the weights in `parameters`, which are views of a chromosome. Sooner proximity counts for more."""
    layout = build_velocity_layout(world)
    horizons = np.array(controller.horizons[: layout.track_points.shape[2]])
    urgencies = np.exp(-horizons / _URGENCY_SECONDS)
    wall_weights = _WALL_PROXIMITY_WEIGHTS[: layout.wall_points.shape[2]]
    crowding_weights = _CROWDING_WEIGHT * np.sqrt(horizons)
    parameters["direct.weight"][0] = *(_TRACK_WEIGHT * urgencies), *crowding_weights, *wall_weights, *_MOTION_WEIGHTS
    parameters["out.weight"] *= _NOISE_SCALE
    for unit, urgency in zip(range(len(parameters["context.bias"])), urgencies, strict=False):
        # The unit is active when the proximity at one horizon comes close to a collision.
        parameters["hidden.weight"][unit] = parameters["context.weight"][unit] = 0
        parameters["hidden.weight"][unit, unit] = _COLLISION_GAIN
        parameters["context.bias"][unit] = -_COLLISION_GAIN * _COLLISION_PROXIMITY
        parameters["out.weight"][0, unit] = _COLLISION_WEIGHT * urgency

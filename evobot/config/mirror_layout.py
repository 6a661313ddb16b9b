"""The features of a `mirrored` controller and their mirror image, for the compiled and torch nets.

A distance's feature is (d - d0) / (d + d0) for a distance d, which is about log(d / d0) / 2 but bounded. Any other
input is its own feature. The last two features are the state: the last steering command, and its moving average.

For a car with tyres and a speed sensor, the net's steering is a fraction of the angle at which a steady turn reaches
the grip limit, so the same weights suit every speed.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from evobot.config.entities import GRAVITY

STATE_NAMES = ("last_steer", "mean_steer")
FEATURE_GAIN = 2.0
HIDDEN_GAIN = 0.4  # so that a mutation of every gene has a moderate effect
OUTPUT_GAIN = 0.25
_SPEED_OVERSHOOT = 1.15  # scales the speed's sigmoid before it is clipped, so that the top speed is attainable
SPEED_EPSILON = 1e-4
REFERENCE_LENGTHS = 3.5  # d0, in body lengths
_AVERAGING_SECONDS = 0.15
_ANGLE_TOLERANCE = 1e-6  # degrees


class MirrorLayout(NamedTuple):
    """The constant arrays of a `mirrored` controller.

    Each input x gives the feature (`numerators[0]` + `numerators[1]` x) / (1 + `denominators` x).
    """

    numerators: np.ndarray  # (2, inputs)
    denominators: np.ndarray  # (inputs,)
    mirror_indices: np.ndarray  # (features,): the feature that takes each one's position in the mirror image
    mirror_signs: np.ndarray  # (features,)
    angles: np.ndarray  # (inputs,): each ray's direction in radians, or NaN for another input
    averaging_rate: float  # per step
    speed_range: tuple[float, float]  # the speed is the first + the second x a sigmoid, clipped to [-1, 1]
    mixing: np.ndarray  # (2, 2): the commands from the speed and the steering
    speed_index: int
    braking_scale: float
    steering_limit: tuple[float, float]  # (a, b): the limit is a / (reading² + `SPEED_EPSILON`) + b, at most 1


def find_mirror_indices(inputs: Any) -> list[int | None]:
    """Return the index of each input's mirror image, which is None for a ray with no counterpart on the other side."""

    def is_mirror_image(entry: Any, other: Any) -> bool:
        if not other.ray or (other.offset, other.scale, other.ray.width) != (
            entry.offset,
            entry.scale,
            entry.ray.width,
        ):
            return False
        has_mirrored_angle = abs(math.remainder(other.ray.degrees + entry.ray.degrees, 360)) < _ANGLE_TOLERANCE
        return has_mirrored_angle and other.ray.position == (entry.ray.position[0], -entry.ray.position[1])

    return [
        next((i for i, other in enumerate(inputs) if is_mirror_image(entry, other)), None) if entry.ray else index
        for index, entry in enumerate(inputs)
    ]


def build_mirror_layout(world: Any) -> MirrorLayout:
    """Return the layout for the sensors of `world`, whose rays must be symmetric."""
    inputs = world.inputs
    reference = REFERENCE_LENGTHS * world.robot.extent[0]
    is_car = world.robot.command == "steer"
    numerators = np.tile([[0.0], [FEATURE_GAIN]], len(inputs))
    denominators = np.zeros(len(inputs))
    for index, entry in enumerate(inputs):
        if entry.unit == "cm" and entry.low == 0:
            middle = min(reference, entry.offset + entry.scale / 3)
            numerators[:, index] = (
                np.array([entry.offset - middle, entry.scale]) * FEATURE_GAIN / (entry.offset + middle)
            )
            denominators[index] = entry.scale / (entry.offset + middle)
        elif entry.name == "speed" and is_car:
            numerators[:, index] = -FEATURE_GAIN, 2 * FEATURE_GAIN
    is_lateral = [entry.name in ("turn", "sideways") or entry.name.endswith(("_left", "_sin")) for entry in inputs]
    speed_index = next((index for index, entry in enumerate(inputs) if entry.name == "speed"), None)
    return MirrorLayout(
        numerators=numerators,
        denominators=denominators,
        mirror_indices=np.array([*find_mirror_indices(inputs), *range(len(inputs), len(inputs) + len(STATE_NAMES))]),
        mirror_signs=np.where([*is_lateral, *[True] * len(STATE_NAMES)], -1.0, 1.0),
        angles=np.array([math.radians(entry.ray.degrees) if entry.ray else math.nan for entry in inputs]),
        averaging_rate=1 - math.exp(-world.step_seconds / _AVERAGING_SECONDS),
        speed_range=(0, _SPEED_OVERSHOOT) if is_car else (-_SPEED_OVERSHOOT, 2 * _SPEED_OVERSHOOT),
        mixing=np.array([[1, -1], [1, 1]]) if world.robot.command == "wheels" else np.eye(2),
        speed_index=speed_index or 0,
        braking_scale=1 if speed_index is None else world.controller.braking_scale,
        steering_limit=(0, 1) if speed_index is None else world.controller.steering_limit,
    )


def compute_braking_scale(robot: Any) -> float:
    """Return the default `braking_scale`. Abrupt braking shifts the load, which makes a cornering car oversteer."""
    return round(min(robot.tyres.throttle_gain / robot.tyres.brake_gain, 1), 3) if robot.tyres else 1.0


def compute_steering_limit(robot: Any) -> tuple[float, float]:
    """Return the default `steering_limit`. A steady turn needs wheelbase / radius, plus the understeer angle."""
    if not robot.tyres:
        return 0.0, 1.0
    max_angle = math.radians(robot.max_steer)
    geometric_angle = robot.wheelbase * robot.tyres.grip * GRAVITY / robot.max_speed**2
    understeer_angle = max(1 / robot.tyres.front_stiffness - 1 / robot.tyres.rear_stiffness, 0)
    return float(f"{geometric_angle / max_angle:.3g}"), float(f"{understeer_angle / max_angle:.3g}")

"""Resolves the tyres of a car."""

import math

from evobot.config.presets import MODELS
from evobot.config.robot import Robot
from evobot.issues import IssueCode, WorldError

TYRE_STEP_SECONDS = 0.04  # a car at its grip limit cannot be controlled at 10 Hz
_REFERENCE_WHEELBASE = MODELS["f1tenth"].settings["wheelbase"]
# Of the reference car:
_CENTER_HEIGHT_CM = 7.4
_GYRATION_RADIUS_CM = 11.2245
_STEERING_RATE = 183.346  # degrees per second
_KINEMATIC_KEYS = ("speed_step", "turn_step", "wheel_limit", "noise", "lag", "dead_band", "mismatch")


def resolve_tyres(robot: Robot) -> Robot:
    """Return `robot`, whose wheelbase is resolved, with the defaults of its tyres.

    Raises:
        WorldError: The robot has tyres and is not a car, or has a setting that only a kinematic drive has.
    """
    if robot.tyres is None:
        return robot
    if not robot.wheelbase:
        message = 'apply only to a car; add "command": "steer", or set "tyres": false'
        raise WorldError.from_issue(("robot", "tyres"), IssueCode.CONFLICT, message)
    for key in _KINEMATIC_KEYS:
        if getattr(robot, key):
            message = "does not apply to a car with 'tyres'; set it to 0, or set \"tyres\": false"
            raise WorldError.from_issue(("robot", key), IssueCode.CONFLICT, message)
    scale = robot.wheelbase / _REFERENCE_WHEELBASE
    tyres = robot.tyres.with_defaults(
        center_height=round(_CENTER_HEIGHT_CM * scale, 4),
        gyration_radius=round(_GYRATION_RADIUS_CM * scale, 4),
        steering_rate=round(_STEERING_RATE / math.sqrt(min(scale, 1)), 3),
    )
    return robot.with_values(tyres=tyres)

"""Scales the defaults of a robot's model to a different body or speed."""

from evobot.config.presets import MODELS
from evobot.config.robot import Robot, get_extent

_SPEED_RATIO_WEIGHT = 0.5  # a model's range suffices for up to twice its speed


def scale_model_defaults(robot: Robot) -> Robot:
    """Return `robot` with its default `axle` and `sensor_range`, which are the model's for the model's body and speed.

    `robot` must have a resolved body and the rest of its model's settings.
    """
    model = MODELS[robot.model]
    width_ratio = robot.extent[1] / get_extent(model.settings["body"])[1]
    speed_ratio = robot.max_speed / model.settings["max_speed"]
    range_ratio = max(robot.size_ratio, _SPEED_RATIO_WEIGHT * speed_ratio)
    axle = max(round(model.settings["axle"] * width_ratio, 2), 0.5)
    return robot.with_defaults(sensor_range=round(model.range * range_ratio, 1), axle=axle)

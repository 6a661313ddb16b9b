"""Resolves a robot from its model, and its starts from its count."""

from typing import cast

from evobot.config.base import Untyped
from evobot.config.entities import Starts
from evobot.config.parsing import parse_config
from evobot.config.presets import MODELS, BoxBody, RobotModel
from evobot.config.robot import Robot, get_extent
from evobot.config.sensors import FloorSensor, RangeSensor, Sensor, SpeedSensor
from evobot.config.shapes import Disc
from evobot.issues import IssueCode, WorldError
from evobot.resolve.robot_scaling import scale_model_defaults
from evobot.resolve.tyres import resolve_tyres

_MAX_OFFSET_FRACTION = 0.4  # of the body's length, so that the axle is under the body


def resolve_robot(robot: Robot) -> Robot:
    """Return `robot` with its model's settings. If it lists no sensors, it gets the model's range sensors.

    Raises:
        WorldError: The settings of `robot` contradict each other.
    """
    model = MODELS[robot.model]
    robot = robot.with_defaults(**model.settings, sensors=(RangeSensor(type="range"),))
    if isinstance(robot.body, Untyped):
        robot = robot.model_copy(update={"body": _complete_body(robot.body, model)})
    if robot.half_width < 0.5:
        raise _create_error(
            f"'body' has a width of {2 * robot.half_width:g} cm; the minimum is 1 cm. Lengths are centimetres"
        )
    robot = resolve_tyres(_resolve_steering(scale_model_defaults(robot)))
    if robot.command == "holonomic":
        for key in ("speed_step", "turn_step", "wheel_limit"):
            if key in robot.model_fields_set and getattr(robot, key):
                raise _create_error(f"{key!r} does not apply to a holonomic drive; remove it")
    if robot.gripper:
        gripper = robot.gripper.with_defaults(reach=robot.extent[0] / 2, max_mass=float(robot.mass))
        robot = robot.with_values(gripper=gripper)
    return robot.with_values(
        sensors=tuple(resolved_sensor for sensor in robot.sensors for resolved_sensor in resolve_sensor(sensor, robot))
    )


def _create_error(message: str) -> WorldError:
    return WorldError.from_issue(("robot",), IssueCode.CONFLICT, message)


def _complete_body(body: Untyped, model: RobotModel) -> Disc | BoxBody:
    """Return `body` with any omitted type or size taken from `model`."""
    default = model.settings["body"]
    implied_type = "circle" if "radius" in body.data else "box" if "size" in body.data else default.type
    body_type = body.data.get("type", implied_type)
    defaults = default.model_dump(mode="json", exclude_unset=True) if body_type == default.type else {}
    data = defaults | {"type": body_type} | body.data
    if body_type == "circle":
        return parse_config(Disc, data, ("robot", "body"))
    return parse_config(BoxBody, data, ("robot", "body"))


def _resolve_steering(robot: Robot) -> Robot:
    max_offset = _MAX_OFFSET_FRACTION * robot.extent[0]
    if robot.command == "steer":
        settings = MODELS[robot.model].settings
        ratio = settings["wheelbase"] / get_extent(settings["body"])[0] if "wheelbase" in settings else 0.6
        robot = robot.with_defaults(
            wheelbase=round(ratio * robot.extent[0], 3), max_steer=settings.get("max_steer", 30.0)
        )
        if robot.wheelbase is None or robot.max_steer is None:
            raise _create_error("'wheelbase' and 'max_steer' cannot be null for a car; omit them to use the defaults")
        if isinstance(robot.body, BoxBody) and not robot.tyres:
            robot = robot.with_values(body=robot.body.with_defaults(offset=min(robot.wheelbase / 2, max_offset)))
    elif robot.wheelbase or robot.max_steer:
        raise _create_error("'wheelbase' and 'max_steer' apply only to a car; add \"command\": \"steer\"")
    if abs(robot.offset) > max_offset:
        raise _create_error(f"body.offset is {robot.offset:g}; the axle must be under the body, within {max_offset:g}")
    return robot


def resolve_sensor(sensor: Sensor, robot: Robot) -> list[Sensor]:
    """Return `sensor` with the defaults derived from `robot`. Each ray with its own mount becomes a sensor."""
    if isinstance(sensor, FloorSensor):
        return [sensor.with_defaults(positions=robot.front_positions)]
    if isinstance(sensor, SpeedSensor):
        return [sensor.with_defaults(sideways=robot.command == "holonomic")]
    if not isinstance(sensor, RangeSensor):
        return [sensor.resolve_defaults()]
    model = MODELS[robot.model]
    default_body = model.settings["body"]
    has_default_body = (robot.body.type, robot.extent) == (default_body.type, get_extent(default_body))
    default_offset = model.offset if has_default_body or robot.tyres else max(robot.extent) / 2
    has_own_directions = sensor.fov or sensor.count not in (None, model.rays.get("count"))
    faults = {key: value for key, value in model.sensor_defaults.items() if key != "width" or not has_own_directions}
    return [
        resolved_sensor.with_defaults(
            range=robot.sensor_range, offset=0.0 if any(resolved_sensor.position) else default_offset, **faults
        )
        for resolved_sensor in _resolve_directions(sensor, model, default_offset)
    ]


def _resolve_directions(sensor: RangeSensor, model: RobotModel, default_offset: float) -> list[RangeSensor]:
    """Return the sensors that `sensor` expands to. The directions default to those of `model`."""
    if sensor.angles or (sensor.count and (sensor.fov or sensor.count != model.rays.get("count"))):
        return [sensor]
    if sensor.fov and sensor.fov != model.rays.get("fov"):
        return [sensor.model_copy(update={"count": model.rays.get("count") or len(model.rays["angles"])})]
    if not model.mounts or any(sensor.position):
        return [sensor.model_copy(update={key: model.rays[key] for key in model.rays.keys() - sensor.model_fields_set})]
    scale = default_offset / model.offset
    return [
        sensor.model_copy(update={"angles": (angle,), "position": (round(x * scale, 3), round(y * scale, 3))})
        for angle, (x, y) in zip(model.rays["angles"], model.mounts, strict=True)
    ]


def resolve_starts(starts: Starts, robot_count: int) -> Starts:
    """Return fixed starts as one pose each for a single robot, and as `robot_count` poses each for several.

    A file may give a team's only start without the outer list.

    Raises:
        WorldError: The pose count of a start differs from `robot_count`.
    """
    if not isinstance(starts, tuple):
        return starts
    is_nested = isinstance(starts[0][0], tuple)
    groups = starts if is_nested else [(pose,) for pose in starts] if robot_count == 1 else [starts]
    for index, poses in enumerate(groups):
        if len(poses) != robot_count:
            message = (
                f"has {len(poses)} {'pose' if len(poses) == 1 else 'poses'}, and robot.count is {robot_count}; each "
                "start is a list with one [x, y, heading] for every robot"
            )
            raise WorldError.from_issue(("starts", index) if is_nested else ("starts",), IssueCode.CONFLICT, message)
    return cast(Starts, tuple(poses[0] if robot_count == 1 else poses for poses in groups))

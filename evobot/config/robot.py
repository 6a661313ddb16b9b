"""The schemas of a robot, its gripper and its signals."""

import math
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, SerializerFunctionWrapHandler, model_serializer

from evobot.config import limits
from evobot.config.base import (
    ConfigModel,
    Delay,
    Force,
    Friction,
    JsonObject,
    Length,
    Mass,
    NonNegative,
    Number,
    Speed,
    TurnRate,
    UnitFraction,
    constrain_integer,
    defer_validation,
    derive_default,
)
from evobot.config.presets import MODELS, BoxBody
from evobot.config.python_sensor import PythonSensors, create_python_sensors_field
from evobot.config.randomization import allow_randomization
from evobot.config.sensors import RangeSensor, Sensor
from evobot.config.shapes import Colored, Disc
from evobot.config.tyres import Tyres
from evobot.config.variables import Name

_HeadingError = Annotated[Number, Field(ge=0, le=180)]


class Gripper(ConfigModel):
    """Adds the command `grip`. Above 0 it lifts the nearest object ahead, and otherwise releases it there.

    A carried object cannot be touched or sensed. It is released only into free space.
    """

    reach: Length = derive_default("half of the robot's length")
    """The distance from its front to an object's bounding circle, which must be within 45 degrees of ahead."""
    max_mass: Mass = derive_default("the robot's")
    """The heaviest object that it lifts."""
    of: str | None = None
    """The name of the only objects that it lifts."""


class Signal(Colored):
    """Adds a command, from 0 to 1, that other robots' `neighbours` sensors read.

    With a `color` it is also a lamp: as the command rises, the robot's colour blends to `color`, which cameras detect.
    """

    name: Name
    """The command's name. Signals with the same name are shared between teams."""


def _expand_boolean(value: object) -> object:
    """Convert `true` to an object of defaults and `false` to None."""
    if isinstance(value, bool):
        return {} if value else None
    return value


def _is_partial_body(body: JsonObject) -> bool:
    return "type" not in body or (body["type"] in ("box", "circle") and body.keys().isdisjoint({"size", "radius"}))


def get_extent(body: Disc | BoxBody) -> tuple[float, float]:
    """Return the length and the width of `body` in centimetres."""
    return body.size if isinstance(body, BoxBody) else (2 * body.radius, 2 * body.radius)


class Robot(Colored):
    """A robot with two driven wheels, which a car steers with two more."""

    model: Literal[*MODELS] = "scribbler"  # type: ignore[valid-type]
    """The preset that supplies the defaults."""
    count: Annotated[int, *constrain_integer(1, limits.ROBOTS)] = 1
    """The number of robots. Each runs a copy of the same controller, with its own state."""
    body: Annotated[Disc | BoxBody, Field(discriminator="type"), defer_validation(_is_partial_body)] = derive_default(
        "the model's"
    )
    """`{"type": "circle", "radius": r}` or `{"type": "box", "size": [length, width]}`."""
    command: Literal["twist", "wheels", "steer", "holonomic"] = derive_default('"twist", or the model\'s', "twist")
    """`twist` is forward and turn. `wheels` is left and right, and then `axle` sets the turn rate. `steer` is a car.
    `holonomic` is forward, left and turn."""
    wheelbase: Annotated[Length, Field(ge=0.5)] | None = derive_default("for a car, 60% of its length")
    """The distance between a car's axles. Without `tyres`, its pose is the middle of the rear one."""
    max_steer: Annotated[Number, Field(ge=0.01, le=80)] | None = derive_default("30 for a car")
    """The degrees that a car's front wheels turn at a command of 1."""
    tyres: Annotated[Tyres | None, BeforeValidator(_expand_boolean, json_schema_input_type=Tyres | bool | None)] = (
        derive_default("none, or the model's")
    )
    """For a car, `true` or their settings. Without them it never slips."""
    gripper: Annotated[
        Gripper | None, BeforeValidator(_expand_boolean, json_schema_input_type=Gripper | bool | None)
    ] = None
    """`true`, or its settings."""
    signals: Annotated[tuple[Signal, ...], Field(max_length=limits.SIGNALS)] = Field(
        default=(), exclude_if=lambda signals: not signals
    )
    """The signals that it sends to other robots."""
    brush_width: Length | None = None
    """The diameter of a brush under its centre. The world is then a coverage task."""
    dock: Name | None = None
    """The name of a marking on which a robot with a brush must end its sweep, and which recharges its battery."""
    battery_seconds: Annotated[Number, Field(gt=0, le=limits.SECONDS)] | None = None
    """How long it runs on a full battery. Charging takes no time, and an empty battery ends the episode."""
    max_speed: Annotated[Speed, *allow_randomization(Speed)] = derive_default("the model's")
    """Its speed at a command of 1, in centimetres per second."""
    max_reverse: Annotated[NonNegative, Field(le=1000)] | None = None
    """A lower speed limit for reversing, in centimetres per second. 0 is forwards only."""
    max_turn: Annotated[TurnRate, *allow_randomization(TurnRate)] = derive_default("the model's")
    """Its turn rate at a `twist` command of 1, in degrees per second."""
    ramp_seconds: NonNegative = derive_default("the model's")
    """The time from rest to top speed or turn rate, and back. 0 is instantaneous."""
    speed_step: NonNegative = 0
    """Rounds the target speed to a multiple of this. 0 is off."""
    turn_step: NonNegative = 0
    """Rounds the target turn rate likewise."""
    axle: Annotated[Length, Field(ge=0.5)] = derive_default("the model's, scaled to the body's width")
    """The distance between the wheels."""
    wheel_limit: Length | None = None
    """A speed limit for each wheel. Both are scaled together, which preserves the curvature."""
    mass: Annotated[Mass, *allow_randomization(Mass)] = derive_default("the model's")
    """In kilograms."""
    motor_force: Annotated[Force, *allow_randomization(Force)] = derive_default("the model's")
    """The maximum force with which it pushes an object, in newtons."""
    friction: Annotated[Friction, *allow_randomization(Friction)] = 0.3
    """The friction coefficient of its sides, against walls and objects."""
    side_grip: Annotated[Number, Field(ge=0, le=10)] = derive_default("0; 0.5 in self-play", 0.0)
    """The sideways force with which its wheels resist another robot's push, as a fraction of its weight."""
    noise: UnitFraction = derive_default("0, or the model's", 0.0)
    """The standard deviation of each wheel's speed at each step, as a fraction of that speed."""
    latency: Annotated[Delay, *allow_randomization(Delay)] = derive_default("0, or the model's", 0.0)
    """Seconds from a reading until its command reaches the motors."""
    lag: Annotated[Delay, *allow_randomization(Delay)] = derive_default("0, or the model's", 0.0)
    """The motors' time constant: the seconds in which they make 63% of a change."""
    dead_band: Annotated[UnitFraction, *allow_randomization(UnitFraction)] = derive_default("0, or the model's", 0.0)
    """A wheel command below this fraction of `max_speed` becomes 0."""
    mismatch: Annotated[UnitFraction, *allow_randomization(UnitFraction)] = derive_default("0, or the model's", 0.0)
    """Each wheel loses up to this fraction of its speed, sampled for each episode."""
    pose_noise: Annotated[NonNegative, *allow_randomization(NonNegative)] = derive_default("0, or the model's", 0.0)
    """The standard deviation of the error in its estimates of x and y, in centimetres. It varies over about 2 s."""
    heading_noise: Annotated[_HeadingError, *allow_randomization(_HeadingError)] = derive_default(
        "0, or the model's", 0.0
    )
    """The same for its estimate of its heading, in degrees."""
    odometry_drift: Annotated[UnitFraction, *allow_randomization(UnitFraction)] = 0
    """The largest relative error in its integrated distance and rotation, and in radians of heading per metre."""
    sensor_range: Length = derive_default("the model's, scaled to the body's size or to a much higher speed")
    """The default `range` of its range sensors."""
    sensors: Annotated[tuple[Sensor, ...], Field(min_length=1)] = derive_default("from the world")
    """By default the model's range sensors, and one sensor for each kind of entity in the world."""
    python_sensors: PythonSensors = create_python_sensors_field()
    """The sensors that Python functions compute, whose inputs follow those of `sensors`. `sensors=` sets this."""

    @model_serializer(mode="wrap", return_type=dict)
    def _serialize_optional_keys(self, handler: SerializerFunctionWrapHandler) -> JsonObject:
        """Omit an unset `count`, which would make a group, and keep a null that overrides the model."""
        data = handler(self)
        if not self.has_count:
            data.pop("count", None)
        for key in ("wheel_limit", "tyres"):
            if getattr(self, key) is None and key in MODELS[self.model].settings:
                data[key] = None
        return data

    @property
    def has_count(self) -> bool:
        """Whether `count` is given. Even a count of 1 makes a group, so that a swarm's model can run alone."""
        return "count" in self.model_fields_set

    @property
    def has_explicit_sensors(self) -> bool:
        """Whether the world file sets `sensors`. If not, a stored model that runs in the world supplies its own."""
        return "sensors" in self.model_fields_set

    @property
    def has_faults(self) -> bool:
        """Whether the robot has latency, lag or sensor dropout, which only a recurrent controller compensates for."""
        loses_readings = (sensor.dropout or getattr(sensor, "max_incidence", 90) < 90 for sensor in self.sensors)
        return bool(self.latency or self.lag or any(loses_readings))

    @property
    def has_pose_faults(self) -> bool:
        """Whether the robot's estimate of its pose has an error."""
        return bool(self.pose_noise or self.heading_noise or self.odometry_drift)

    @property
    def extent(self) -> tuple[float, float]:
        """The length and the width of the body in centimetres."""
        return get_extent(self.body)

    @property
    def size_ratio(self) -> float:
        """The longest side of the body over that of its model's body."""
        return max(self.extent) / max(get_extent(MODELS[self.model].settings["body"]))

    @property
    def offset(self) -> float:
        """The distance in centimetres from the pose to the centre of the body."""
        return getattr(self.body, "offset", 0.0)

    @property
    def front(self) -> float:
        """The distance in centimetres from the pose to the front of the body."""
        return self.extent[0] / 2 + self.offset

    @property
    def ray_count(self) -> int:
        """The number of rays in the range sensors that have no `of` filter."""
        return sum(
            len(sensor.directions) for sensor in self.sensors if isinstance(sensor, RangeSensor) and not sensor.of
        )

    @property
    def half_width(self) -> float:
        """Half of the body's smallest dimension, in centimetres."""
        return min(self.extent) / 2

    @property
    def radius(self) -> float:
        """The radius in centimetres that the body sweeps when it rotates about its pose."""
        length, width = self.extent
        return math.hypot(length + 2 * abs(self.offset), width) / 2 if isinstance(self.body, BoxBody) else length / 2

    @property
    def rear_axle_offset(self) -> float:
        """The distance in centimetres from the pose forwards to the rear or only axle."""
        return -self.tyres.front_weight * self.wheelbase if self.tyres and self.wheelbase else 0.0

    @property
    def turning_radius(self) -> float:
        """The radius in centimetres on which a car's pose turns at full lock, or 0 for any other robot."""
        return self.wheelbase / math.tan(math.radians(self.max_steer)) if self.wheelbase and self.max_steer else 0.0

    @property
    def max_turn_rate(self) -> float:
        """The maximum commanded turn rate, in degrees per second."""
        if self.wheelbase and self.max_steer:
            return math.degrees(self.max_speed * math.tan(math.radians(self.max_steer)) / self.wheelbase)
        return math.degrees(2 * self.max_speed / self.axle) if self.command == "wheels" else self.max_turn

    @property
    def front_positions(self) -> tuple[tuple[float, float], ...]:
        """Five evenly spaced positions across the front of the body, from right to left."""
        return tuple((self.front, round(self.extent[1] * i / 4.5, 1)) for i in range(-2, 3))

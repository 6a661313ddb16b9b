"""A robot's sensors, and the controller inputs that each sensor provides."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from evobot.config import limits
from evobot.config.base import (
    Angle,
    Length,
    NonNegative,
    Number,
    Point,
    constrain_integer,
    derive_default,
)
from evobot.config.inputs import Input, Ray, list_bearing_inputs
from evobot.config.planner_sensors import (
    DeliverySensor,
    PathSensor,
    SweepSensor,
)
from evobot.config.randomization import allow_randomization
from evobot.config.sensor_base import BaseSensor, FilteredSensor
from evobot.config.variables import FormulaText, Name

_Incidence = Annotated[Number, Field(ge=1, le=90)]
SOLID_KINDS = ("robot", "wall", "object", "mover", "pedestrian")
TRACK_SPEED_SCALE = 300.0  # the cm/s that a tracker reads as 1
ENTITY_KINDS = (*SOLID_KINDS, "food", "light", "goal", "marking")
# The key of the world that holds what each type of sensor senses.
SENSED_WORLD_KEYS = {
    "goal": "goal",
    "detour": "goal",
    "delivery": "objects",
    "sweep": "brush_width",
    "object": "objects",
    "food": "food",
    "smell": "food",
    "light": "lights",
    "floor": "markings",
    "tracker": "has_traffic",
}


class MultiDirectionSensor(FilteredSensor):
    """A sensor with one reading for each of several directions."""

    default_count: ClassVar[int | None] = 4

    count: Annotated[int, *constrain_integer(1, limits.INPUTS)] | None = None
    """The number of evenly spaced directions, listed from the rear with left positive. One points straight ahead."""
    fov: Annotated[Number, Field(gt=0, le=360)] | None = None
    """Spreads `count` over this many degrees centred ahead instead, both ends included. 360 is the full ring."""
    angles: Annotated[tuple[Angle, ...], Field(min_length=1, max_length=limits.INPUTS)] | None = None
    """Explicit directions in degrees, instead of `count`."""

    @model_validator(mode="after")
    def _validate_exclusive_keys(self) -> Self:
        if self.angles and (self.count or self.fov):
            raise ValueError("set either 'angles', or 'count' with an optional 'fov'")
        return self

    def resolve_defaults(self) -> Self:
        return self if self.angles or self.count else self.model_copy(update={"count": self.default_count})

    @property
    def directions(self) -> tuple[float, ...]:
        """The direction of each reading, in degrees from straight ahead."""
        if self.angles:
            return self.angles
        count = self.count or 1
        if self.fov and self.fov < 360 and count > 1:
            return tuple(self.fov * (i / (count - 1) - 0.5) for i in range(count))
        return tuple(360 * (i - count // 2) / count for i in range(count))

    def create_directional_inputs(self, name: str, meaning: str) -> list[Input]:
        """Return one input for each direction, with its angle appended to `name` and `meaning`."""
        return [
            Input(f"{self.prefix_input_name(name)}{angle:+g}", f"{meaning}, at {angle:g} degrees")
            for angle in self.directions
        ]


class MountedSensor(MultiDirectionSensor):
    """A directional sensor with a position on the robot."""

    position: Point = (0, 0)
    """`[forward, left]` from the robot's centre."""

    @property
    def position_text(self) -> str:
        return "[{:g}, {:g}]".format(*self.position)


class RangeSensor(MountedSensor):
    """Rays that read (distance - `offset`) / `range`, clipped to [0, 1]. They detect every solid entity.

    With no `count` or `angles`, they are those of the robot's model.
    """

    default_count = None

    type: Literal["range"]
    offset: NonNegative = derive_default("the model's")
    """The distance that reads 0. With a `position` the default is 0, and with a `body` half its longest side."""
    range: Length = derive_default("`robot.sensor_range`")
    """The maximum distance beyond `offset`."""
    width: Annotated[Number, Field(ge=0, le=180)] = derive_default("0, or the model's", 0.0)
    """In degrees. Above 0, each reading is the nearest hit within a cone, or a lidar's sector."""
    max_incidence: Annotated[_Incidence, *allow_randomization(_Incidence)] = derive_default("90, or the model's", 90.0)
    """The maximum angle of incidence, in degrees, at which a surface gives an echo."""

    @property
    def selectable_kinds(self) -> tuple[str, ...]:
        return (*SOLID_KINDS, "food")

    def list_inputs(self) -> list[Input]:
        cone = f" in a {self.width:g} degree cone" if self.width else ""
        meaning = f"(cm from {self.position_text}{cone} - {self.offset:g}) / {self.range:g}, clipped to [0, 1]"
        raw_fields = {"blank": 1, "offset": self.offset, "scale": self.range, "unit": "cm"}
        inputs = zip(self.create_directional_inputs("range", meaning), self.directions, strict=True)
        return [entry._replace(**raw_fields, ray=Ray(angle, self.width, self.position)) for entry, angle in inputs]  # type: ignore[arg-type]


class Camera(MountedSensor):
    """One row of pixels: the red, green and blue of the solid or the food that each ray hits, or black for none.

    With the default `count`, `fov` defaults to 90.
    """

    default_count = 9
    inputs_per_reading = 3

    type: Literal["camera"]
    range: Length = 200
    """The maximum distance."""

    def resolve_defaults(self) -> Self:
        camera = super().resolve_defaults()
        return camera.with_defaults(fov=90.0) if camera.count == self.default_count else camera

    @property
    def selectable_kinds(self) -> tuple[str, ...]:
        return (*SOLID_KINDS, "food")

    def list_inputs(self) -> list[Input]:
        meaning = f"from 0 to 1, seen from {self.position_text} out to {self.range:g} cm"
        colors = [self.create_directional_inputs(color, f"{color} {meaning}") for color in ("red", "green", "blue")]
        return [entry for pixel in zip(*colors, strict=True) for entry in pixel]


class Bumper(MultiDirectionSensor):
    """Contact switches around the body. The one whose direction is nearest to a contact reads 1."""

    type: Literal["bumper"]

    @property
    def selectable_kinds(self) -> tuple[str, ...]:
        return SOLID_KINDS

    def list_inputs(self) -> list[Input]:
        return self.create_directional_inputs("bumper", "1 when touched, else 0")


class LightOrSmellSensor(MountedSensor):
    """Light or smell, summed over its sources and capped at 1. A source at angle a to a direction counts cos(a)."""

    type: Literal["light", "smell"]
    directional: bool = True
    """False gives one omnidirectional reading."""

    @property
    def selectable_kinds(self) -> tuple[str, ...]:
        return ("light",) if self.type == "light" else ("food",)

    def list_inputs(self) -> list[Input]:
        meaning = f"{self.type} at {self.position_text}, from 0 to 1"
        return (
            self.create_directional_inputs(self.type, meaning)
            if self.directional
            else [Input(self.prefix_input_name(self.type), meaning)]
        )


class FloorSensor(FilteredSensor):
    """The shade of the marking under each position."""

    type: Literal["floor"]
    positions: Annotated[tuple[Point, ...], Field(min_length=1, max_length=limits.INPUTS)] = derive_default(
        "five across the front"
    )
    """Each is `[forward, left]` from the robot's centre."""

    @property
    def selectable_kinds(self) -> tuple[str, ...]:
        return ("marking",)

    def list_inputs(self) -> list[Input]:
        return [
            Input(f"{self.prefix_input_name('floor')}{y:+g}", f"shade under [{x:g}, {y:g}], from 0 to 1")
            for x, y in self.positions
        ]


class Bearing(FilteredSensor):
    """The direction and distance of the goal, or of the nearest object or food. Walls do not block it.

    With the type `bearing`, the target is the nearest entity that `of` selects.
    """

    inputs_per_reading = 3

    type: Literal["goal", "object", "food", "bearing"]
    range: Length = 200
    """The distance that reads 1."""

    @model_validator(mode="after")
    def _validate_target(self) -> Self:
        if self.type == "bearing" and not self.of:
            raise ValueError("a 'bearing' sensor needs 'of': the name or the kind of its target entities")
        return self

    @property
    def selectable_kinds(self) -> tuple[str, ...]:
        return ENTITY_KINDS if self.type == "bearing" else (self.type,)

    def list_inputs(self) -> list[Input]:
        return list_bearing_inputs(self.of or self.type, self.range)


class Neighbours(FilteredSensor):
    """Range and bearing to the nearest other robots, nearest first, with their signals. Walls do not block it.

    With no robot in range, the distance reads 1 and the rest 0.
    """

    type: Literal["neighbours"]
    count: Annotated[int, *constrain_integer(1, 32)] = 1
    """The number of robots that it reports."""
    mean: bool = False
    """Reports the mean position, heading and signals of all those in range instead."""
    range: Length = derive_default("20 times the robot's radius")
    """The maximum distance from centre to centre, which reads 1."""
    heading: bool = False
    """Whether it also reports each robot's heading."""
    signals: tuple[Name, ...] = derive_default("all of theirs", ())
    """The signals that it reads."""

    @property
    def inputs_per_reading(self) -> int:  # type: ignore[override]
        return len(self.list_inputs()) // self.count

    @model_validator(mode="after")
    def _validate_exclusive_keys(self) -> Self:
        if self.mean and self.count > 1:
            raise ValueError(f"'count' is {self.count}, but must be 1 when 'mean' is true")
        return self

    @property
    def selectable_kinds(self) -> tuple[str, ...]:
        return ("robot",)

    def list_inputs(self) -> list[Input]:
        inputs = []
        target_name = self.of or "robot"
        for rank in range(1, self.count + 1):
            name = f"{target_name}s" if self.mean else f"{target_name}{rank}"
            ordinal = "nearest" if rank == 1 else f"number {rank} nearest"
            target = f"{'mean' if self.mean else ordinal} {target_name} in range"
            inputs += [
                Input(f"{name}_ahead", f"cosine of the bearing to the {target}, or 0", -1),
                Input(f"{name}_left", f"sine of the bearing to the {target}, or 0", -1),
                Input(
                    f"{name}_distance",
                    f"cm to the {target} / {self.range:g}, or 1",
                    blank=1,
                    scale=self.range,
                    unit="cm",
                ),
            ]
            for axis, function in (("cos", "cosine"), ("sin", "sine")) if self.heading else ():
                inputs.append(Input(f"{name}_{axis}", f"{function} of the heading of the {target}, from our own", -1))
            inputs += [Input(f"{name}_{signal}", f"the signal {signal} of the {target}") for signal in self.signals]
        return inputs


class Tracker(FilteredSensor):
    """The positions and velocities of the nearest pedestrians and movers, nearest first, as a people tracker gives.

    Both are along the robot's axes, and velocities are relative to the floor. An empty track reads 0.
    """

    inputs_per_reading = 5

    type: Literal["tracker"]
    count: Annotated[int, *constrain_integer(1, 64)] = 10
    """The number of tracks."""
    range: Length = 500
    """The maximum distance from centre to centre, which reads 1."""
    occlusion: bool = False
    """Whether it loses a track whose centre is behind anything solid."""

    @property
    def selectable_kinds(self) -> tuple[str, ...]:
        return ("mover", "pedestrian")

    def list_inputs(self) -> list[Input]:
        inputs = []
        for rank in range(1, self.count + 1):
            name = self.prefix_input_name(f"track{rank}")
            inputs.append(Input(f"{name}_seen", f"1 if track {rank} exists, else 0"))
            for suffix, scale, unit in (("", self.range, "cm"), ("_speed", TRACK_SPEED_SCALE, "cm/s")):
                inputs += [
                    Input(
                        f"{name}_{axis}{suffix}",
                        f"{axis} {unit} of track {rank} / {scale:g}",
                        -1,
                        scale=scale,
                        unit=unit,
                    )
                    for axis in ("forward", "left")
                ]
        return inputs


class FormulaSensor(BaseSensor):
    """The value of a step's formula, such as a variable. It is not scaled, and NaN reads 0."""

    type: Literal["formula"]
    formula: FormulaText
    """Nets learn best from values of about -1 to 1."""

    def list_inputs(self) -> list[Input]:
        text = " ".join(self.formula.lower().split())
        name = text if text.isascii() and text.isidentifier() else "formula"
        return [Input(name, f"the formula {text!a}", -1e6, 1e6)]


class Detour(BaseSensor):
    """The distance to the goal minus its running minimum, which indicates when to follow a wall.

    The minimum starts at the goal's distance. At each step it rises by `drift`, and is then capped at that distance.
    """

    type: Literal["detour"]
    range: Length = 40
    """The detour that reads 1."""
    drift: NonNegative = 0.5
    """The centimetres per second by which the minimum rises, so that a robot which circles a pillar tries again."""

    def list_inputs(self) -> list[Input]:
        update_rule = f"record = min(record + {self.drift:g} cm/s x step, cm to the goal), from infinity"
        return [
            Input(
                "detour",
                f"(cm to the goal - record) / {self.range:g}, at most 1, where {update_rule}",
                scale=self.range,
                unit="cm",
            )
        ]


class SpeedSensor(BaseSensor):
    """The robot's actual speed and turn rate in the last step, each clipped to [-1, 1].

    With `tyres`, the speed is that along the car's path at the end of the step, as its odometry reports.
    """

    type: Literal["speed"]
    sideways: bool = derive_default("true for a holonomic robot", False)
    """Whether it also reads the speed to the left."""
    turn: bool = Field(default=True, exclude_if=lambda turn: turn)
    """Whether it reads the turn rate."""

    def list_inputs(self) -> list[Input]:
        inputs = [Input("speed", "forward speed / top speed", -1)]
        inputs += [Input("turn", "turn rate to the left / top rate", -1)] if self.turn else []
        return [*inputs, Input("sideways", "speed to the left / top speed", -1)] if self.sideways else inputs


class Compass(BaseSensor):
    """The cosine and the sine of the robot's heading, which is 0 along +x and 90 degrees along +y."""

    type: Literal["compass"]

    def list_inputs(self) -> list[Input]:
        return [Input("compass_cos", "cosine of the heading", -1), Input("compass_sin", "sine of the heading", -1)]


Sensor = Annotated[
    RangeSensor
    | Camera
    | Bumper
    | LightOrSmellSensor
    | FloorSensor
    | Bearing
    | Neighbours
    | Tracker
    | Detour
    | PathSensor
    | DeliverySensor
    | SweepSensor
    | SpeedSensor
    | Compass
    | FormulaSensor,
    Field(discriminator="type"),
]

"""The schemas of an arena's objects, movers, goal, food, lights and starts."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    SerializerFunctionWrapHandler,
    Tag,
    model_serializer,
    model_validator,
)

from evobot.config import limits
from evobot.config.base import (
    Angle,
    ConfigModel,
    Friction,
    Length,
    Mass,
    NonNegative,
    Point,
    Pose,
    UnitFraction,
    constrain_integer,
    derive_default,
    validate_ascending,
)
from evobot.config.layouts import Track
from evobot.config.randomization import allow_randomization
from evobot.config.shapes import Disc, Entity, Polygon, Polyline, Rectangle

GRAVITY = 981.0  # cm/s², for the normal force in floor friction
NEWTON = 100.0  # kg cm/s²


_MoverSpeed = Annotated[NonNegative, Field(le=1000)]


def get_json_type_tag(value: object) -> str:
    """Return the union tag for the JSON type of `value`."""
    if isinstance(value, list | tuple):
        return "a list"
    return "a string" if isinstance(value, str) else "an object"


def _get_starts_tag(value: object) -> str:
    """Return the union tag of `starts`, which distinguishes a list of poses from a list of lists of poses."""
    element = value
    for _ in range(2):
        element = element[0] if isinstance(element, list | tuple) and element else None
    return "a list of lists" if isinstance(element, list | tuple) else get_json_type_tag(value)


class Area(ConfigModel):
    """A random position, sampled for each episode. Set exactly one of the two keys."""

    within: tuple[Point, Point] | None = None
    """Opposite corners of a rectangle to sample from."""
    one_of: Annotated[tuple[Point, ...], Field(min_length=1)] | None = None
    """Points to choose from."""

    @model_validator(mode="after")
    def _validate_exclusive_keys(self) -> Self:
        if (self.within is None) == (self.one_of is None):
            raise ValueError("set exactly one of 'within' and 'one_of'")
        return self


Placement = Annotated[
    Annotated[Point, Tag("a list")] | Annotated[Literal["random"], Tag("a string")] | Annotated[Area, Tag("an object")],
    Discriminator(get_json_type_tag),
]


class PositionedEntity(Entity):
    """An entity with a fixed or random position."""

    center: Placement = "random"
    """`[x, y]`, `"random"`, or an area."""


class CountedEntity(PositionedEntity):
    """An entity that can have several instances."""

    count: Annotated[int, *constrain_integer(1, limits.ENTITIES)] = 1
    """The number of instances. More than one requires a random `center`."""

    @model_validator(mode="after")
    def _validate_count(self) -> Self:
        if self.count > 1 and isinstance(self.center, tuple):
            raise ValueError(f"'count' is {self.count}, so 'center' must be \"random\" or an area, not one point")
        return self


class Pushable(ConfigModel):
    """The physical properties of a dynamic object."""

    mass: Annotated[Mass, *allow_randomization(Mass)] = 0.2
    """In kilograms."""
    friction: Annotated[Friction, *allow_randomization(Friction)] = 0.5
    """Against walls, other objects and the robot. A pair's values multiply; a wall's is 1."""
    floor_friction: Annotated[Friction, *allow_randomization(Friction)] = 0.4
    """The fraction of the object's weight that is needed to slide it. About 0.02 suits a ball."""
    bounce: Annotated[UnitFraction, *allow_randomization(UnitFraction)] = 0
    """The coefficient of restitution: the fraction of its speed that it keeps in a rebound."""
    respawn: bool = Field(default=False, exclude_if=lambda is_enabled: not is_enabled)
    """Whether it returns to its start while its `when` is false, as a ball does that is out of play."""


class BoxObject(Pushable, CountedEntity, Rectangle):
    """A rectangle that the robot can push."""

    angle: Angle = 0
    """Degrees, positive to the left."""


class CircleObject(Pushable, CountedEntity, Disc):
    """A disc that the robot can push."""


class PolygonObject(Pushable, Polygon):
    """A polygon that the robot can push."""


class BaseMover(Entity):
    """A kinematic obstacle that follows a path."""

    path: Polyline
    """The waypoints of its centre. It loops if the last equals the first, and otherwise reverses at each end."""
    speed: Annotated[_MoverSpeed, *allow_randomization(_MoverSpeed)] = 10
    """In centimetres per second."""
    phase: Annotated[
        Annotated[UnitFraction, Tag("a number")] | Annotated[Literal["random"], Tag("a string")],
        Discriminator(lambda value: "a string" if isinstance(value, str) else "a number"),
    ] = "random"
    """The fraction of its round trip at which it starts, from 0 to 1, or `"random"`."""


class BoxMover(BaseMover, Rectangle):
    """A rectangle that follows a path."""

    angle: Angle = 0
    """Its constant orientation, in degrees."""


class CircleMover(BaseMover, Disc):
    """A disc that follows a path."""


class Goal(PositionedEntity):
    """A disc on the floor, reached when the centre of the robot, or of an object, is inside."""

    center: Annotated[
        Annotated[Point, Tag("a list")]
        | Annotated[Literal["random", "swap"], Tag("a string")]
        | Annotated[Area, Tag("an object")],
        Discriminator(get_json_type_tag),
    ] = "random"  # type: ignore[assignment]
    """`[x, y]`, `"random"`, or an area. With `"swap"`, each robot's goal is where another of its team starts."""
    radius: Length = 10
    """In centimetres."""
    min_distance: NonNegative = Field(default=0, exclude_if=lambda distance: not distance)
    """The minimum straight distance of a random position from a single robot's start."""
    for_: Literal["robot", "object"] = Field(default="robot", alias="for")
    """What must reach it. With several objects, any one is sufficient."""
    route: (
        Annotated[
            Annotated[tuple[Placement, ...], Field(min_length=1, max_length=limits.WAYPOINTS), Tag("a list")]
            | Annotated[Literal["track"], Tag("a string")],
            Discriminator(lambda value: "a string" if isinstance(value, str) else "a list"),
        ]
        | None
    ) = derive_default('none; `"track"` in a `track` layout')
    """Waypoints to reach in order, instead of `center`. `"track"` is one lap of a generated or drawn track."""
    loop: bool = Field(default=False, exclude_if=lambda loop: not loop)
    """Whether the route restarts after its last waypoint."""

    @model_validator(mode="after")
    def _validate_exclusive_keys(self) -> Self:
        if self.route and self.has_center:
            raise ValueError("set either 'center' or 'route', not both; a route ends at its last waypoint")
        return self

    @model_serializer(mode="wrap")
    def _omit_unused_center(self, handler: SerializerFunctionWrapHandler) -> Any:
        return {key: value for key, value in handler(self).items() if not (self.route and key == "center")}

    @property
    def has_center(self) -> bool:
        """Whether `center` is given, which selects a single position instead of a route."""
        return "center" in self.model_fields_set

    @property
    def target_placements(self) -> dict[str, Any]:
        """The placement of each target, by its key path in the file."""
        if self.center == "swap":
            return {}
        if self.route == "track":
            return {f"goal.route[{i}]": "random" for i in range(Track.waypoint_count)}
        return {f"goal.route[{i}]": waypoint for i, waypoint in enumerate(self.route or ())} or {"goal": self.center}


class Food(CountedEntity):
    """A non-solid food item, which is removed when eaten."""

    radius: Length = 10
    """It is eaten when the robot's centre comes this near."""
    smell: Length = 40
    """The width s of its smell, which is exp(-d²/2s²) at distance d and passes through walls."""


class Light(CountedEntity):
    """A point light source. It is not solid, and solid entities cast shadows."""

    brightness: Length = 80
    """The width b of its light, which is exp(-d²/2b²) at distance d."""


class RandomStarts(ConfigModel):
    """Collision-free poses, sampled for each generation and shared by its whole population."""

    random: Annotated[int, *constrain_integer(1, limits.STARTS)] = 16
    """The number of starts."""
    within: tuple[Point, Point] | None = None
    """Opposite corners of a rectangle to sample from. By default, the whole world."""
    heading: Annotated[tuple[Angle, Angle], AfterValidator(validate_ascending)] = (-180, 180)
    """The minimum and the maximum heading."""
    ring: Length | None = None
    """Spaces the robots evenly on a circle of this radius, around the centre of the world or of `within`."""
    on_route: bool = Field(default=False, exclude_if=lambda on_route: not on_route)
    """Starts one robot at a random point of the looped `goal.route`, facing along it. A lap then ends there."""


Object = Annotated[BoxObject | CircleObject | PolygonObject, Field(discriminator="type")]
Mover = Annotated[BoxMover | CircleMover, Field(discriminator="type")]
Starts = Annotated[
    Annotated[tuple[Pose, ...], Field(min_length=1, max_length=limits.STARTS), Tag("a list")]
    | Annotated[
        tuple[Annotated[tuple[Pose, ...], Field(min_length=1)], ...],
        Field(max_length=limits.STARTS),
        Tag("a list of lists"),
    ]
    | Annotated[RandomStarts, Tag("an object")],
    Discriminator(_get_starts_tag, custom_error_type="starts", custom_error_message='should be poses or {"random": n}'),
]

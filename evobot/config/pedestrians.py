"""The schema of a group of pedestrians."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from evobot.config import limits
from evobot.config.base import ConfigModel, Length, NonNegative, Number, Point, Speed, constrain_integer, derive_default
from evobot.config.entities import get_json_type_tag
from evobot.config.randomization import RandomizedFloat, allow_randomization, get_value_range
from evobot.config.shapes import Colored

_Radius = Annotated[Number, Field(ge=1, le=500)]


class RingCrossing(ConfigModel):
    """Each pedestrian enters on a ring around the world's centre, and crosses to the opposite point.

    One that arrives is replaced by a new one on the ring. The world must have no walls.
    """

    ring: Length
    """The ring's radius."""
    jitter: NonNegative = 0
    """An entry point is shifted by up to this much in +x and in +y."""
    redirect_seconds: Annotated[Number, Field(gt=0)] | None = None
    """At this interval, each pedestrian gets a new destination on the ring with a probability of one half."""


class Pedestrians(Colored):
    """People who walk to destinations, round walls and through doors, and avoid collisions by ORCA."""

    count: Annotated[int, *constrain_integer(1, limits.PEDESTRIANS)] = 1
    """The number of pedestrians. They start at random positions, away from the robots."""
    radius: Annotated[_Radius, *allow_randomization(_Radius)] = 22
    """In centimetres. With a range, the radii are spread evenly over it."""
    speed: Annotated[Speed, *allow_randomization(Speed)] = derive_default(
        '`{"between": [80, 130]}`', RandomizedFloat(80, 130)
    )
    """The top speed in centimetres per second, sampled for each pedestrian."""
    preferred_speed: Speed | None = None
    """A lower speed at which it walks unless it must evade."""
    destinations: Annotated[
        Annotated[tuple[Point, ...], Field(min_length=2, max_length=limits.DESTINATIONS), Tag("a list")]
        | Annotated[Literal["random"], Tag("a string")]
        | Annotated[RingCrossing, Tag("an object")],
        Discriminator(get_json_type_tag),
    ] = "random"
    """Points between which they walk in random order, `"random"` for anywhere, or a ring to cross."""
    avoid_robot: bool = True
    """Whether they avoid robots. If not, they walk on until they touch one."""
    horizon_seconds: Annotated[Number, Field(ge=0.1, le=60)] = 2
    """How far ahead they avoid collisions."""
    sight: Length = 300
    """The distance from centre to centre within which they avoid another."""
    margin: Annotated[NonNegative, Field(le=500)] = 4
    """Added to both radii when they avoid another, so they pass at twice this distance."""

    @property
    def max_radius(self) -> float:
        return get_value_range(self.radius)[1]

    @property
    def max_speed(self) -> float:
        return get_value_range(self.speed)[1]

    def list_radii(self) -> list[float]:
        """Return the radius of each pedestrian."""
        low, high = get_value_range(self.radius)
        return [low + (high - low) * (index + 0.5) / self.count for index in range(self.count)]

"""The schemas of generated wall layouts."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from evobot.config import limits
from evobot.config.base import (
    ConfigModel,
    Length,
    Point,
    UnitFraction,
    constrain_integer,
    derive_default,
    validate_ascending,
)

Count = Annotated[int, *constrain_integer(0, limits.ENTITIES)]


class Room(ConfigModel):
    """Boxes at random positions and angles, added to `walls`."""

    type: Literal["room"]
    boxes: Annotated[tuple[Count, Count], AfterValidator(validate_ascending)] = (3, 5)
    """The minimum and the maximum number of boxes."""
    sides: Annotated[tuple[Length, Length], AfterValidator(validate_ascending)] = (15, 40)
    """The minimum and the maximum length of a box's side."""


class Maze(ConfigModel):
    """A random maze of thin walls on a grid, added to `walls`."""

    type: Literal["maze"]
    cell: Length = 50
    """The minimum width of a corridor. Cells stretch to fill the world."""
    loops: UnitFraction = 0
    """The fraction of the walls to remove. At 0 there is exactly one path between any two cells."""


class Flat(ConfigModel):
    """Rooms with doors between them and furniture in them, added to `walls`."""

    type: Literal["flat"]
    room: Length = 120
    """The minimum length of a room's side. A room that is twice this long is divided."""
    door: Annotated[tuple[Length, Length], AfterValidator(validate_ascending)] = (50, 80)
    """The minimum and the maximum width of a door."""
    furniture: Annotated[tuple[Count, Count], AfterValidator(validate_ascending)] = (1, 3)
    """The minimum and the maximum number of pieces in a room."""


class Office(ConfigModel):
    """Corridors with furnished rooms along them, added to `walls`."""

    type: Literal["office"]
    room: Annotated[tuple[Length, Length], AfterValidator(validate_ascending)] = (250, 600)
    """The minimum and the maximum length of a room's side."""
    corridor: Annotated[tuple[Length, Length], AfterValidator(validate_ascending)] = (120, 220)
    """The minimum and the maximum width of a corridor."""
    door: Annotated[tuple[Length, Length], AfterValidator(validate_ascending)] = (70, 100)
    """The minimum and the maximum width of a door."""
    furniture: Annotated[tuple[Count, Count], AfterValidator(validate_ascending)] = (1, 4)
    """The minimum and the maximum number of cabinets and tables in a room."""


class Cave(ConfigModel):
    """The BARN challenge's fields of cylinders on a grid, with walled sides and a free path from bottom to top."""

    type: Literal["cave"]
    within: tuple[Point, Point] | None = None
    """Opposite corners of the field. By default, the whole world."""
    cell: Length = 15
    """The grid's spacing, which is also a cylinder's diameter."""
    density: Annotated[tuple[UnitFraction, UnitFraction], AfterValidator(validate_ascending)] = (0.15, 0.3)
    """The minimum and the maximum fraction of cells that are occupied before smoothing."""
    gap: Annotated[int, *constrain_integer(1, 100)] = 5
    """The side, in cells, of a square that can always pass through."""


class Track(ConfigModel):
    """A closed, winding race track between two walls. The robot starts on it, facing along it."""

    waypoint_count: ClassVar[int] = 24

    type: Literal["track"]
    width: Length = 60
    """The distance between its walls."""
    bend: Length = derive_default("3/4 of `width`")
    """The minimum radius of its centre line's bends."""

    @model_validator(mode="after")
    def _validate_bend(self) -> Self:
        if self.bend is not None and self.bend <= self.width / 2:
            raise ValueError(f"'bend' is {self.bend:g}, and must exceed half of 'width' ({self.width:g})")
        return self

    @property
    def waypoint_radius(self) -> float:
        """The default `goal.radius`, with which a robot anywhere across the road passes through each waypoint."""
        return 0.6 * self.width


class Circuit(ConfigModel):
    """A race circuit of straights, hairpins, chicanes and long bends. The robot starts on it, facing along it."""

    waypoint_count: ClassVar[int] = 96

    type: Literal["circuit"]
    width: Annotated[tuple[Length, Length], AfterValidator(validate_ascending)] = (140, 240)
    """The minimum and the maximum of a circuit's mean width. Along a circuit it varies by up to a fifth."""
    bend: Annotated[tuple[Length, Length], AfterValidator(validate_ascending)] = (50, 1000)
    """The minimum and the maximum radius of its centre line's corners. It is at least 30% of the width."""

    @property
    def waypoint_radius(self) -> float:
        """The default `goal.radius`, with which a robot passes through each waypoint even inside a sharp corner."""
        return self.width[1]


Layout = Annotated[Room | Maze | Flat | Office | Cave | Track | Circuit, Field(discriminator="type")]
Layouts = Annotated[
    Annotated[tuple[Layout, ...], Field(min_length=1, max_length=limits.ENTITIES), Tag("a list")]
    | Annotated[Layout, Tag("an object")],
    Discriminator(lambda value: "a list" if isinstance(value, list | tuple) else "an object"),
]


def list_layout_options(layouts: Layouts | None) -> tuple[Layout, ...]:
    """Return a world's `layout`, which may be None, one layout or several, as a tuple."""
    if layouts is None:
        return ()
    return layouts if isinstance(layouts, tuple) else (layouts,)

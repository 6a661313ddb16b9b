"""The four shapes, and the walls and floor markings that are made of them."""

import re
from typing import Annotated, Literal

import shapely
from PIL import ImageColor
from pydantic import AfterValidator, Field

from evobot.config.base import Angle, ConfigModel, Length, Point, Size, UnitFraction
from evobot.config.variables import FormulaText, Name
from evobot.errors import suggest_choice


def _validate_color(text: str) -> str:
    if text not in ImageColor.colormap and not re.fullmatch("#([0-9a-f]{3}){1,2}", text):
        raise ValueError(f"{text!r} is not a CSS colour name or #rrggbb; {suggest_choice(text, ImageColor.colormap)}")
    return text


def _validate_polyline(points: tuple[Point, ...]) -> tuple[Point, ...]:
    if len(set(points)) < 2:
        raise ValueError(f"requires at least 2 distinct points, but has {len(set(points))}")
    return points


def _validate_simple_polygon(points: tuple[Point, ...]) -> tuple[Point, ...]:
    if len(set(points)) < 3:
        raise ValueError(f"needs at least three different points, not {len(set(points))}")
    if not (polygon := shapely.Polygon(points)).is_valid:
        raise ValueError(f"the outline crosses itself or has no area: {shapely.is_valid_reason(polygon)}")
    return points


Color = Annotated[str, AfterValidator(_validate_color)]
# The default colours.
COLORS = {
    "wall": (74, 85, 104),
    "object": (226, 168, 96),
    "mover": (132, 92, 200),
    "food": (224, 72, 72),
    "pedestrian": (20, 160, 170),
}
TEAM_COLORS: tuple[tuple[int, int, int], ...] = (
    (43, 108, 196), (232, 128, 44), (46, 158, 98), (132, 92, 200),
    (213, 63, 140), (20, 160, 170), (151, 110, 40), (90, 103, 216),
)  # fmt: skip
Polyline = Annotated[tuple[Point, ...], AfterValidator(_validate_polyline)]


class Colored(ConfigModel):
    """The base of every object that has a colour."""

    color: Color | None = Field(default=None, exclude_if=lambda color: color is None)
    """A CSS colour name or `#rrggbb`, for rendering and cameras."""


class Entity(Colored):
    """A scene element that can have a name and a presence condition."""

    name: Name | None = None
    """Gives it measures of its own, and lets a sensor select it with `of`. Several entities may share one."""
    when: FormulaText | None = None
    """A formula. The entity is present only while that is not 0."""


def is_color_name(name: object) -> bool:
    """Return whether `name` is one of the CSS colour names."""
    return isinstance(name, str) and name in ImageColor.colormap


def get_entity_rgb(entity: Colored, default: tuple[int, int, int]) -> tuple[int, int, int]:
    """Return the colour of `entity` as RGB from 0 to 255, or `default` if it has none."""
    return ImageColor.getrgb(entity.color)[:3] if entity.color else default


class Disc(ConfigModel):
    """A disc about its own centre."""

    type: Literal["circle"]
    radius: Length
    """In centimetres."""


class Rectangle(ConfigModel):
    """A rectangle about its own centre."""

    type: Literal["box"]
    size: Size
    """Length along the heading, and width."""


class Line(Entity):
    """Joined straight walls with no thickness."""

    type: Literal["line"]
    points: Polyline
    """Two or more `[x, y]`. Repeat the first at the end to close it."""


class Box(Entity, Rectangle):
    """A solid rectangle."""

    center: Point
    """`[x, y]`."""
    angle: Angle = 0
    """Degrees, positive to the left."""


class Circle(Entity, Disc):
    """A solid disc."""

    center: Point
    """`[x, y]`."""


class Polygon(Entity):
    """A solid polygon, which may be concave."""

    type: Literal["polygon"]
    points: Annotated[tuple[Point, ...], AfterValidator(_validate_simple_polygon)]
    """Three or more `[x, y]`, in either direction."""


class BaseMarking(ConfigModel):
    """The base of every floor marking."""

    shade: UnitFraction = 1
    """What a floor sensor reads here. Bare floor reads 0, and where markings overlap the largest counts."""


class LineMarking(BaseMarking, Line):
    """A stripe on the floor."""

    width: Length = 4
    """The width of the stripe."""


class BoxMarking(BaseMarking, Box):
    """A rectangle on the floor."""


class CircleMarking(BaseMarking, Circle):
    """A disc on the floor."""


class PolygonMarking(BaseMarking, Polygon):
    """A polygon on the floor."""


Shape = Line | Box | Circle | Polygon
Wall = Annotated[Shape, Field(discriminator="type")]
Marking = Annotated[LineMarking | BoxMarking | CircleMarking | PolygonMarking, Field(discriminator="type")]

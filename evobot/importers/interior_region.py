"""Selects the interior region of a ROS map or an image. Lengths are centimetres.

A region is a connected area in which the default robot can turn. The interior is the first of these that exists:

1. the region at the point given by --inside;
2. the indoor region at or near the origin of a ROS map's frame, where mapping began, unless it is a minor region;
3. the largest indoor region or, if that is an infield or a hollow block, the track or corridor around it.

If the walls are not a building, the whole floor is classified as indoor. Random starts are sampled in a world's largest
region, so the exterior and any region of about the interior's area or more are made solid. Smaller regions are
unchanged.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import shapely

from evobot.config.base import Point
from evobot.config.robot import Robot
from evobot.errors import InputError
from evobot.importers.footprint import Building, find_building
from evobot.importers.outlines import compute_mean_width, extract_polygons
from evobot.importers.roads import is_curved
from evobot.resolve.robot import resolve_robot

_MAX_POINT_DISTANCE = 100.0  # from its region; the origin is often in a wall or under furniture
_MAX_MINOR_AREA = 20_000.0  # square centimetres; a minor region is under both this and the next limit
_MAX_MINOR_FRACTION = 0.1  # of the largest region's area
_MAX_OTHER_REGION_FRACTION = 0.9  # of the interior's area; under 1, so that rounding cannot change the largest
_MAX_REPORTED_REGIONS = 5
_MIN_REGION_AREA = 1_000.0  # square centimetres for the robot's centre, as in a room about 50 cm square
_MIN_CORRIDOR_WIDTH = 50.0  # a narrower ring with corners is the cavity of a wall that is drawn as two lines

Reason = Literal["option", "origin", "largest", "loop"]
_REASON_DESCRIPTIONS = {
    "option": "the region selected by --inside",
    "origin": "the region nearest the origin of the map's frame",
    "largest": "the largest region inside the map",
    "loop": "the loop around the largest region, which is classified as an infield or hollow block",
}


@dataclass(frozen=True, kw_only=True)
class FloorPlan:
    """A traced map, in centimetres from its bottom left corner."""

    page: shapely.Polygon
    walls: shapely.Geometry
    outline: shapely.Geometry | None  # the lines that may enclose a building; None if no floor can be outdoors
    pixel_size: float
    scale_hint: str  # for error messages: what sets the scale
    hint: str  # for error messages: how to read other pixels as floor
    is_drawing: bool = False  # whether it may have text, dimension lines or a frame
    origin: Point | None = None
    convert_to_source: Callable[[Point], Point] = lambda point: point  # to the coordinates that --inside takes


class Region(NamedTuple):
    """The summary of a region that is reported to the user."""

    point: Point  # far from its walls, in the coordinates that --inside takes
    area: float  # square metres in which the robot's centre can be

    def __str__(self) -> str:
        return "{:,.2f} square metres at {:.10g},{:.10g}".format(self.area, *self.point)


class InteriorSelection(NamedTuple):
    """The selected start region, and the largest of the other indoor regions."""

    region: Region
    reason: Reason
    others: list[Region]
    is_indoors: bool  # whether the region is in a building

    def to_dict(self) -> dict[str, Any]:
        """Return the selection as a JSON-serializable dictionary."""
        return self.region._asdict() | {"reason": self.reason, "others": [other._asdict() for other in self.others]}

    def format_lines(self) -> list[str]:
        """Return the lines of text that describe the selection."""
        lines = [
            f"The robot starts in {_REASON_DESCRIPTIONS[self.reason]}: {self.region}. --inside X,Y selects another"
        ]
        return lines + [f"  Disconnected region: {other}" for other in self.others]


def parse_point(text: str) -> Point:
    """Return the point in `text`, the value of --inside, or raise InputError if it is not "X,Y"."""
    with contextlib.suppress(ValueError):
        x, y = map(float, text.strip("()[] ").split(","))
        if abs(x) + abs(y) < 1e12:  # also False for NaN
            return x, y
    raise InputError(f"--inside must be two numbers separated by a comma, such as 2.5,-1, not {text!r}")


def select_interior(plan: FloorPlan, point: Point | None) -> tuple[shapely.Geometry, InteriorSelection, list[str]]:
    """Return the retained floor, the selection, and a message for each area that was made solid.

    Raises:
        InputError: `point`, the value of --inside, is not on usable floor, or the selected region is too small.
    """
    radius = resolve_robot(Robot()).radius
    floor = plan.page.difference(plan.walls)
    omissions = []
    building = None if plan.outline is None else find_building(plan.outline, plan.page, radius, plan.is_drawing)
    if building is not None:
        outdoors = _find_exterior(plan.page, building.footprint)
        outdoor_floor = floor.intersection(outdoors)
        if point is not None and outdoors.contains(shapely.Point(point)):
            building = None
        elif outdoor_floor.area > radius**2:
            floor = floor.difference(outdoors)
            omissions.append(_describe_exterior(outdoor_floor, building, plan, radius))
    regions = extract_polygons(shapely.buffer(extract_polygons(floor), -radius, quad_segs=4))
    if not len(regions):
        raise InputError(
            f"the free space is too small for a robot, which requires {2 * radius:.3g} cm to turn. "
            f"Check the scale: {plan.scale_hint}. {plan.hint}"
        )
    regions = regions[np.argsort(-shapely.area(regions), kind="stable")]
    reason: Reason
    if point is None:
        index, reason = _select_default_region(regions, plan, radius)
    else:
        index, reason = _find_region_at(point, regions, floor, plan), "option"
    if regions[index].area < _MIN_REGION_AREA:
        raise InputError(
            f"the free space is too small for a robot: {_REASON_DESCRIPTIONS[reason]} has "
            f"{regions[index].area / 10_000:.2g} square metres for the robot's centre, and the minimum is "
            f"{_MIN_REGION_AREA / 10_000:g}. "
            f"Check the scale: {plan.scale_hint}. {plan.hint}"
        )
    selected = regions[index]
    others = np.delete(regions, index)
    is_competing = shapely.area(others) > _MAX_OTHER_REGION_FRACTION * selected.area
    if count := int(is_competing.sum()):
        floor = floor.difference(shapely.multipolygons(others[is_competing]).buffer(radius, quad_segs=4))
        noun = "region" if count == 1 else "regions"
        omissions.append(f"{count} other {noun} of about the start region's area or more: made solid")
    retained = shapely.multipolygons([selected, *others[~is_competing]])
    shapely.prepare(retained)
    rooms = extract_polygons(floor)
    reported = [other for other in others[:_MAX_REPORTED_REGIONS] if not _is_minor_region(other, selected)]
    interior = InteriorSelection(
        _summarize_region(selected, plan),
        reason,
        [_summarize_region(other, plan) for other in reported],
        building is not None,
    )
    return shapely.multipolygons(rooms[shapely.intersects(retained, rooms)]), interior, omissions


def _find_exterior(page: shapely.Polygon, building: shapely.Geometry) -> shapely.Geometry:
    """Return the margin around `building`. A space with no corner of `page` is a room cropped by the page's edge."""
    spaces = extract_polygons(page.difference(building))
    return shapely.multipolygons(spaces[shapely.intersects(spaces, shapely.extract_unique_points(page))])


def _describe_exterior(outdoor_floor: shapely.Geometry, building: Building, plan: FloorPlan, radius: float) -> str:
    """Return the message that the exterior was made solid, with the --inside point that retains it."""
    note = "the floor outside the outer walls, which is now solid, so any gap in them is closed"
    if building.frame is not None:
        note += ". The line around them is interpreted as the drawing's frame"
        outdoor_floor = outdoor_floor.intersection(building.frame)
    regions = extract_polygons(shapely.buffer(extract_polygons(outdoor_floor), -radius, quad_segs=4))
    if not len(regions) or shapely.area(regions).max() < _MIN_REGION_AREA:
        return note
    region = _summarize_region(max(regions, key=shapely.area), plan)
    return "{}. To drive on those {:,.2f} square metres, add --inside {:.10g},{:.10g}".format(
        note, region.area, *region.point
    )


def _find_region_at(point: Point, regions: np.ndarray, floor: shapely.Geometry, plan: FloorPlan) -> int:
    """Return the index of the region at `point`, or of the nearest one that no wall separates from it."""
    target = shapely.Point(point)
    distances = shapely.distance(regions, target)
    nearest = _summarize_region(regions[distances.argmin()], plan)
    if plan.page.intersects(target):
        rooms = extract_polygons(floor)
        rooms = rooms[shapely.intersects(rooms, target)]
        if not len(rooms):
            raise InputError(f"--inside: the point is in a wall; the nearest region is {nearest}. {plan.hint}")
        distances[~shapely.intersects(rooms[0], regions)] = np.inf
        if distances.min() > _MAX_POINT_DISTANCE:
            raise InputError(
                f"--inside: the clearance is too small for the robot to turn; the nearest region is {nearest}"
            )
        return int(distances.argmin())
    raise InputError(
        f"--inside: the point is outside the map; the nearest region is {distances.min():,.0f} cm from that point. "
        "Specify metres in a ROS map's frame, or centimetres from an image's bottom left corner"
    )


def _select_default_region(regions: np.ndarray, plan: FloorPlan, radius: float) -> tuple[int, Reason]:
    """Return the index of the interior in `regions`, which is sorted largest first, and the reason for it."""
    if plan.origin is not None:
        distances = shapely.distance(regions, shapely.Point(plan.origin))
        distances[[_is_minor_region(region, regions[0]) for region in regions]] = np.inf
        if distances.min() <= _MAX_POINT_DISTANCE:
            return int(distances.argmin()), "origin"
    for index, region in enumerate(regions[1:], 1):
        if region.interiors and _encloses_region(region, regions[0], plan, radius):
            return index, "loop"
    return 0, "largest"


def _encloses_region(region: shapely.Polygon, core: shapely.Polygon, plan: FloorPlan, radius: float) -> bool:
    """Return whether `region` is a track or corridor around `core`, rather than a page margin or a wall cavity."""
    if not shapely.Polygon(region.exterior).contains(core):
        return False
    if shapely.distance(region, shapely.extract_unique_points(plan.page)) < 2 * radius:
        return False
    width = compute_mean_width(region) + 2 * radius
    if is_curved(region, max(1.5 * plan.pixel_size, width / 40)) and region.area > 0.1 * core.area:
        return True
    # Closing fills the notches and holes that inner walls and furniture make. A hollow block has none.
    closed_core = core.buffer(4 * radius, join_style="mitre").buffer(-4 * radius, join_style="mitre")
    is_empty_block = not core.interiors and closed_core.area < 1.002 * core.area
    return bool(is_empty_block and width >= _MIN_CORRIDOR_WIDTH)


def _is_minor_region(region: shapely.Polygon, largest: shapely.Polygon) -> bool:
    return region.area < min(_MAX_MINOR_AREA, _MAX_MINOR_FRACTION * largest.area)


def _summarize_region(region: shapely.Polygon, plan: FloorPlan) -> Region:
    center = shapely.maximum_inscribed_circle(region, region.area / region.length / 2).coords[0]
    x, y = plan.convert_to_source(center)
    return Region((round(x, 2) + 0.0, round(y, 2) + 0.0), round(region.area / 10_000, 2))

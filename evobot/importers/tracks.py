"""Converts a picture or a ROS map of a race track to a world with a car, a looped route and starts along it."""

import contextlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from evobot.config.base import Point
from evobot.errors import InputError
from evobot.geometry.centerline import Centerline, compute_centerline
from evobot.importers.outlines import check_world_size, convert_to_walls, extract_polygons
from evobot.importers.pictures import validate_picture_options
from evobot.importers.pixels import Pixels, find_bounding_box, read_pixels
from evobot.importers.ros import read_ros_map
from evobot.importers.track_candidates import find_candidates
from evobot.importers.track_car import build_track_car
from evobot.importers.track_markings import fill_notches
from evobot.importers.track_masks import blur_picture, propose_masks, reduce_picture
from evobot.importers.track_selection import ScoredRoad, SelectedRoad, score_colors, score_shape, select_road

_DEFAULT_ROAD_WIDTH = 160.0  # centimetres
_MIN_ROAD_WIDTH = 5.0  # centimetres
_MAP_MARGIN_PIXELS = 2
_SIMPLIFY_TOLERANCE_PIXELS = 0.5
_SIMPLIFY_TOLERANCE_WIDTHS = 0.015  # the cost of a car's long rays is in proportion to the number of edges


class TrackSummary(NamedTuple):
    """The measurements of an imported track, in centimetres."""

    length: float
    min_width: float
    median_width: float
    max_width: float
    is_clockwise: bool
    is_scale_assumed: bool  # whether the picture was scaled to the default road width

    def to_dict(self) -> dict[str, Any]:
        """Return the value of `track` in the output of --json."""
        return self._asdict()

    def format_lines(self) -> list[str]:
        """Return the lines that the command prints."""
        lines = [
            f"A lap is {self.length / 100:,.1f} m, {'clockwise' if self.is_clockwise else 'anticlockwise'}. "
            f"The road is {self.min_width:,.0f} to {self.max_width:,.0f} cm wide."
        ]
        if self.is_scale_assumed:
            lines.append(f"Scaled to a median road width of {self.median_width:.0f} cm; --width sets another scale.")
        return lines


def convert_track_picture(
    path: Path, width: float | None, point: Point | None, walls: str | None, floor_color: str | None, is_clockwise: bool
) -> tuple[dict[str, Any], list[str], TrackSummary]:
    """Return the world data, omission messages and summary for the picture at `path`. See `import_world`."""
    validate_picture_options(width, walls, None, floor_color)
    original = read_pixels(path, apply_exif_rotation=True)
    pixels = reduce_picture(original)
    row_count, column_count = pixels.luma.shape
    option_scale = (width or original.luma.shape[1]) / column_count  # from working pixels to the units of --inside
    road = select_road(
        _find_picture_roads(pixels, walls, floor_color),
        shapely.box(0, 0, column_count, row_count),
        None if point is None else (point[0] / option_scale, point[1] / option_scale),
        lambda point: f"{point[0] * option_scale:.0f},{point[1] * option_scale:.0f}",
        hint="To name the road's colours, add --floor-color",
    )
    road = _remove_notches(road)
    scale = width / column_count if width else _DEFAULT_ROAD_WIDTH / road.centerline.median_width
    data, summary = _build_world(
        road, np.zeros(2), (column_count, row_count), scale, is_clockwise, "--width is the picture's, in centimetres"
    )
    data = {"description": "A race track, imported from a picture."} | data
    return data, _describe_markings(road) + _describe_islands(road), summary._replace(is_scale_assumed=width is None)


def _find_picture_roads(pixels: Pixels, walls: str | None, floor_color: str | None) -> list[ScoredRoad]:
    blurred = blur_picture(pixels)
    roads = []
    for mask, weight in propose_masks(pixels, blurred, walls, floor_color):
        with contextlib.suppress(InputError):  # a mask with too much detail to trace is a texture
            roads += [
                ScoredRoad(candidate, weight * score_shape(candidate) * score_colors(candidate, pixels))
                for candidate in find_candidates(mask, has_markings=True)
            ]
    return roads


def _find_marks(road: SelectedRoad) -> shapely.Geometry:
    """Return the parts of `road`, away from its edges, that have another colour in the picture."""
    return road.surface.buffer(-0.1 * road.centerline.median_width).difference(road.unpainted_area)


def _remove_notches(road: SelectedRoad) -> SelectedRoad:
    if len(road.surface.interiors) > 1:  # an island narrows the road too, and must remain
        return road
    surface = fill_notches(road.surface, road.centerline, _find_marks(road))
    centerline = compute_centerline(surface) if len(surface.interiors) == 1 else None
    return road._replace(surface=surface, centerline=centerline) if centerline else road


def convert_track_map(
    path: Path, point: Point | None, is_clockwise: bool
) -> tuple[dict[str, Any], list[str], TrackSummary]:
    """Return the world data, omission messages and summary for a ROS map. `point` is metres in the map's frame."""
    source, grid = read_ros_map(path, point)
    rows, columns = find_bounding_box(grid.known)
    free = grid.free[rows, columns]
    offset = np.array([columns.start, len(grid.free) - rows.stop])
    page = shapely.box(*-offset, *(grid.free.shape[::-1] - offset))

    def convert_to_map_frame(pixel: Point | np.ndarray) -> np.ndarray:
        return source.rotation @ (offset + pixel) * source.resolution + source.origin[:2]

    if point is not None:
        point = tuple(source.rotation.T @ np.subtract(point, source.origin[:2]) / source.resolution - offset)
    road = select_road(
        [ScoredRoad(candidate, score_shape(candidate)) for candidate in find_candidates(free, has_markings=False)],
        page,
        point,
        lambda pixel: "{:.2f},{:.2f}".format(*convert_to_map_frame(pixel)),
        hint="Occupied and unknown pixels are walls; check 'negate' and 'free_thresh'",
    )
    corner = np.floor(road.surface.bounds[:2]) - _MAP_MARGIN_PIXELS
    extent = np.ceil(road.surface.bounds[2:]) + _MAP_MARGIN_PIXELS - corner
    data, summary = _build_world(
        road, corner, tuple(extent), 100 * source.resolution, is_clockwise, "'resolution' is in metres per pixel"
    )
    x, y = convert_to_map_frame(corner).tolist()
    header = {
        "description": "A race track, imported from a ROS map.",
        "size": data["size"],
        "map_frame": [round(x, 4), round(y, 4), round(float(np.degrees(source.origin[2])) % 360, 4)],
    }
    return header | data, _describe_islands(road) + grid.omissions + source.list_unused_keys(), summary


def _describe_markings(road: SelectedRoad) -> list[str]:
    has_marks = extract_polygons(_find_marks(road)).size > 0
    return ["marks on the road, such as a start line or lane dashes, which became road"] if has_marks else []


def _describe_islands(road: SelectedRoad) -> list[str]:
    count = len(road.surface.interiors) - 1
    if not count:
        return []
    return [f"the other way round islands in the road, as in a pit lane: {count:,}. The route passes each on one side"]


def _build_world(
    road: SelectedRoad, corner: np.ndarray, extent: Point, scale: float, is_clockwise: bool, scale_hint: str
) -> tuple[dict[str, Any], TrackSummary]:
    """Return the world that covers `extent` pixels from the pixel `corner`, at `scale` centimetres per pixel."""
    size = [round(float(length * scale), 2) for length in extent]
    check_world_size(size, scale_hint)
    centerline = Centerline((road.centerline.points - corner) * scale, road.centerline.widths * scale)
    if is_clockwise:
        centerline = centerline.reverse_direction()
    min_width = float(centerline.widths.min())
    if min_width < _MIN_ROAD_WIDTH:
        raise InputError(
            f"the road narrows to {min_width:.2g} cm, but a car needs {_MIN_ROAD_WIDTH:g} cm. "
            f"Widen it, or correct the scale: {scale_hint}"
        )
    tolerance = max(_SIMPLIFY_TOLERANCE_PIXELS, _SIMPLIFY_TOLERANCE_WIDTHS * road.centerline.median_width)
    surface = shapely.transform(road.surface.simplify(tolerance), lambda xy: (xy - corner) * scale)
    route = [list(waypoint) for waypoint in centerline.select_waypoints()]
    data = {
        "size": size,
        "robot": build_track_car(min_width, centerline.median_width),
        "starts": {"on_route": True},
        "goal": {"route": route, "loop": True, "radius": centerline.waypoint_radius},
        "walls": convert_to_walls(shapely.box(0, 0, *size).difference(surface)),
    }
    summary = TrackSummary(
        length=round(centerline.length, 1),
        min_width=round(min_width, 1),
        median_width=round(centerline.median_width, 1),
        max_width=round(float(centerline.widths.max()), 1),
        is_clockwise=is_clockwise,
        is_scale_assumed=False,
    )
    return data, summary

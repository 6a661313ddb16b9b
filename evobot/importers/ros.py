"""Converts a ROS map: a YAML file, and the occupancy image that it references."""

import os
import re
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal

import numpy as np
import shapely
import yaml
from pydantic import Field, field_validator

from evobot.config.base import Point
from evobot.config.json_text import read_size_limited
from evobot.errors import InputError
from evobot.importers import occupancy
from evobot.importers.external_schema import ExternalSchema
from evobot.importers.interior_region import FloorPlan, InteriorSelection, select_interior
from evobot.importers.outlines import check_world_size, convert_to_walls, trace_mask
from evobot.importers.pixels import Pixels, find_bounding_box, read_pixels

_BORDER_PIXEL_COUNT = 2  # the thickness of the wall around the retained floor
_EXPECTED_FORMAT_MESSAGE = "a ROS map was expected, with lines such as 'image: map.pgm' and 'resolution: 0.05'"
_Metres = Annotated[float, Field(ge=-1e9, le=1e9)]


class RosMap(ExternalSchema):
    """The keys of a map's YAML file."""

    image: str
    resolution: Annotated[float, Field(ge=1e-4, le=100)]
    origin: tuple[_Metres, _Metres, float] = (0, 0, 0)  # x, y and yaw of the image's bottom left corner
    negate: bool = False
    free_thresh: Annotated[float, Field(ge=0, le=1)] = 0.196
    occupied_thresh: Annotated[float, Field(ge=0, le=1)] = 0.65
    mode: Literal["trinary", "scale", "raw"] = "trinary"

    @field_validator("mode", mode="before")
    @classmethod
    def _normalize_mode(cls, mode: object) -> object:
        return mode.strip().lower() if isinstance(mode, str) else mode

    @field_validator("origin", mode="before")
    @classmethod
    def _replace_nan_yaw(cls, origin: object) -> object:
        """Replace a NaN yaw by 0. Old map savers write NaN, in their C library's spelling, for no orientation."""
        if isinstance(origin, list) and len(origin) == 3 and re.match(r"[-+]?\.?nan", str(origin[2]).lower()):
            return [*origin[:2], 0]
        return origin

    @property
    def rotation(self) -> np.ndarray:
        """The rotation matrix from the image's axes to the map frame's axes."""
        cos, sin = np.cos(self.origin[2]), np.sin(self.origin[2])
        return np.array([[cos, -sin], [sin, cos]])


def read_ros_map(path: Path, point: Point | None) -> tuple[RosMap, occupancy.Occupancy]:
    """Return the keys and the occupancy of the map whose YAML file is `path`. `point` is the value of --inside."""
    source = _read_yaml(path)
    pixels = read_pixels(_find_image(path.parent, source.image), apply_exif_rotation=False)
    grid = _classify_pixels(source, pixels, point)
    if not grid.free.any():
        raise InputError("the map has no free space; check 'negate' and 'free_thresh'")
    return source, grid


def convert_ros_map(path: Path, point: Point | None) -> tuple[dict[str, Any], list[str], InteriorSelection]:
    """Return the world data, the omission messages and the start region. `point` is metres in the map's frame."""
    source, grid = read_ros_map(path, point)

    # The unknown margin is cropped first, so that the result does not depend on its size.
    rows, columns = find_bounding_box(grid.known)
    free = grid.free[rows, columns]
    known = grid.known[rows, columns]
    scale = 100 * source.resolution
    scale_hint = f"'resolution' is in metres per pixel, and is {source.resolution:g}"
    # A free or occupied margin is cropped later, so only the smaller of the two extents is a lower bound on the size.
    spans = [mask[find_bounding_box(mask)].shape[::-1] for mask in (free, ~free) if mask.any()]
    check_world_size([scale * length for length in min(spans, key=max)], scale_hint)
    offset = scale * np.array([columns.start, len(grid.free) - rows.stop])

    def convert_to_map_frame(point: Point) -> Point:
        x, y = (source.rotation @ (offset + point) / 100 + source.origin[:2]).tolist()
        return x, y

    def convert_from_map_frame(point: Point) -> Point:
        x, y = (100 * source.rotation.T @ np.subtract(point, source.origin[:2]) - offset).tolist()
        return x, y

    walls = trace_mask(~free, scale)
    # If unknown space reaches the edge, all free space was observed by a mapper, so none of it is a blank margin.
    may_have_margin = known[[0, -1]].all() and known[:, [0, -1]].all()
    plan = FloorPlan(
        page=shapely.box(0, 0, scale * free.shape[1], scale * free.shape[0]),
        walls=walls,
        outline=walls if may_have_margin else None,
        pixel_size=scale,
        scale_hint=scale_hint,
        hint="Occupied and unknown pixels are walls; check 'negate' and 'free_thresh'",
        # An origin at the image's corner gives no information about the interior.
        origin=convert_from_map_frame((0, 0)) if any(source.origin[:2]) else None,
        convert_to_source=convert_to_map_frame,
    )
    floor, interior, omissions = select_interior(plan, None if point is None else convert_from_map_frame(point))

    corner = np.array(floor.bounds[:2]) - _BORDER_PIXEL_COUNT * scale
    size = (floor.bounds[2:] - corner + _BORDER_PIXEL_COUNT * scale).round(2).tolist()
    check_world_size(size, scale_hint)
    solid = shapely.box(0, 0, *size).difference(shapely.transform(floor, lambda points: points - corner))
    omissions += grid.omissions + source.list_unused_keys()
    if yaw := source.origin[2]:
        omissions.append(f"the map's yaw, {yaw:g} radians: the world's axes are the image's")
    x, y = convert_to_map_frame((corner[0], corner[1]))
    frame = [round(x, 4), round(y, 4), round(float(np.degrees(yaw)) % 360, 4)]
    description = f"Imported from a ROS map. The bottom left corner is at ({x:.3f}, {y:.3f}) m in the map's frame."
    return (
        {"description": description, "size": size, "map_frame": frame, "walls": convert_to_walls(solid)},
        omissions,
        interior,
    )


def _classify_pixels(source: RosMap, pixels: Pixels, point: Point | None) -> occupancy.Occupancy:
    """Return the map's occupancy. A light grey background is unknown, unless `point` (--inside) is on it."""
    if source.mode == "raw":
        return occupancy.classify_raw_values(pixels, source.free_thresh)
    grid = occupancy.classify_by_thresholds(
        pixels, source.negate, source.free_thresh, source.occupied_thresh, is_scale_mode=source.mode == "scale"
    )
    background = occupancy.find_grey_background(pixels, grid.free, source.negate, source.resolution)
    if background is None:
        return grid
    if point is not None:
        column, row = source.rotation.T @ np.subtract(point, source.origin[:2]) // source.resolution
        if (
            0 <= row < background.shape[0]
            and 0 <= column < background.shape[1]
            and background[-1 - int(row), int(column)]
        ):
            return grid
    note = (
        f"{np.count_nonzero(background):,} pixels of the background's grey, which free_thresh classifies as free "
        "but which appear to be unknown space: made solid. If they are floor, pass a point on them to --inside"
    )
    return occupancy.Occupancy(grid.free & ~background, grid.known & ~background, [*grid.omissions, note])


def _read_yaml(path: Path) -> RosMap:
    """Parse the map's YAML file at `path`.

    As in ROS, every value is read as a string and then converted, so `5e-2` is a number and `007` can be a file name.
    """
    # PyYAML rejects tabs, the no-break spaces in text that was copied from a web page, and OpenCV's header.
    content = read_size_limited(path).replace(b"\t", b" ").replace(":\u00a0".encode(), b": ").replace(b"%YAML:", b"#")
    try:
        root = yaml.compose(content, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(
            f"{_EXPECTED_FORMAT_MESSAGE}, but the file is not valid YAML: {' '.join(str(error).split())}"
        ) from None
    data: dict[str, Any] = {}
    for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
        name = _get_scalar_text(key).strip().lower()
        if name in data:
            raise InputError(f"line {key.start_mark.line + 1}: {name} is given twice; remove the duplicate key")
        if value.value != "":
            data[name] = (
                [_get_scalar_text(item) for item in value.value]
                if isinstance(value, yaml.SequenceNode)
                else _get_scalar_text(value)
            )
    if missing := [repr(key) for key in ("image", "resolution") if key not in data]:
        raise InputError(f"{_EXPECTED_FORMAT_MESSAGE}, but the file has no {' or '.join(missing)}")
    return RosMap.from_data(data)


def _get_scalar_text(node: yaml.Node) -> str:
    """Return the text of a scalar `node`, or a placeholder for a nested node, which no ROS map key accepts."""
    return node.value if isinstance(node, yaml.ScalarNode) else "a nested value"


def _find_image(directory: Path, name: str) -> Path:
    """Return the path of image `name`, falling back to its base name in `directory`.

    Map savers store the path that they were given, which may no longer exist.
    """
    stored_path = PureWindowsPath(name)  # accepts both path separators
    candidates = (directory / name, directory / stored_path.as_posix(), directory / stored_path.name)
    return next((path for path in candidates if os.path.isfile(path)), candidates[0])  # noqa: PTH113 (never raises)

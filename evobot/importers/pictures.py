"""Converts a floor-plan image to a world."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely
lazy from scipy import ndimage

from evobot.config import limits
from evobot.config.base import Point
from evobot.errors import InputError
from evobot.importers.colors import flatten_illumination
from evobot.importers.door_swings import DoorSwing, find_door_swings
from evobot.importers.interior_region import FloorPlan, InteriorSelection, select_interior
from evobot.importers.labels import find_labels
from evobot.importers.outlines import check_world_size, convert_to_walls, extract_polygons, trace_mask
from evobot.importers.pixels import read_pixels
from evobot.importers.roads import find_road
from evobot.importers.segmentation import segment_by_color, segment_by_luma

_MIN_WALL_AREA = 1.0  # square centimetres
_NOISE_PIXEL_COUNT = 2.5  # a mark under both this and the next limit is scanner noise
_MAX_NOISE_AREA = 20.0  # square centimetres
_ROAD_CANDIDATE_COUNT = 4  # the largest areas of floor, each of which may be a road


def convert_picture(
    path: Path, width: float, point: Point | None, walls: str | None, min_wall: float | None, floor_color: str | None
) -> tuple[dict[str, Any], list[str], InteriorSelection]:
    """Return the world data, omission messages and start region for the image at `path`. See `import_world`."""
    validate_picture_options(width, walls, min_wall, floor_color)
    pixels = read_pixels(path, apply_exif_rotation=True)
    scale = width / pixels.luma.shape[1]
    size = [width, round(len(pixels.luma) * scale, 2)]
    scale_hint = f"--width is in centimetres, so {width:g} is {width / 100:g} m"
    check_world_size(size, scale_hint)
    if floor_color is None:
        wall_mask, notes, hint, is_drawing = segment_by_luma(
            flatten_illumination(pixels), scale, walls, has_point=point is not None
        )
    else:
        wall_mask, notes, hint, is_drawing = segment_by_color(pixels, floor_color)
    page = shapely.box(0, 0, *size)
    solid = outline = _remove_specks(trace_mask(wall_mask, scale), scale, notes)
    if min_wall is None:
        solid = outline = _remove_road_markings(solid, page, scale, notes)
    swings = find_door_swings(outline, scale)
    if swings:
        solid, outline = _remove_door_swings(outline, swings, scale)
    labels = find_labels(solid, scale) if is_drawing and min_wall is None else []
    if labels:
        solid = solid.difference(shapely.union_all(labels))
    if min_wall is not None:
        solid = trace_mask(_remove_thin_lines(wall_mask, min_wall, scale), scale)
        # Windows are thin lines too, but still separate the interior from the exterior.
        outline = shapely.multipolygons(extract_polygons(outline.intersection(solid.convex_hull)))
    plan = FloorPlan(
        page=page, walls=solid, outline=outline, is_drawing=True, pixel_size=scale, scale_hint=scale_hint, hint=hint
    )
    floor, interior, omissions = select_interior(plan, point)
    if min_wall is None:
        labels = [label for label in labels if floor.intersects(label)]
        notes += _describe_removed_symbols(len(swings), labels, scale)
    else:
        notes.append(f"lines thinner than {min_wall:g} cm")
    # Without a building, the other regions are hollow obstacles.
    if interior.is_indoors and interior.others and interior.reason != "loop" and min_wall is None:
        notes.append(
            "access to the disconnected regions, which may be furniture. If they are rooms whose doors are drawn "
            "closed, --min-wall CM omits thin lines"
        )
    data = {"description": "Imported from a picture.", "size": size, "walls": convert_to_walls(page.difference(floor))}
    return data, omissions + notes, interior


def validate_picture_options(
    width: float | None, walls: str | None, min_wall: float | None, floor_color: str | None
) -> None:
    """Raise InputError if an option for an image is out of range, or contradicts another."""
    for option, length in (("--width", width), ("--min-wall", min_wall)):
        if length is not None and not 0 < length <= limits.LENGTH:
            raise InputError(f"{option} must be above 0 and at most {limits.LENGTH:,} centimetres, not {length:g}")
    if walls not in (None, "dark", "light"):
        raise InputError(f"--walls must be 'dark' or 'light', not {walls!r}")
    if walls is not None and floor_color is not None:
        raise InputError("--walls and --floor-color are mutually exclusive; pass only one")


def _remove_specks(solid: shapely.Geometry, scale: float, notes: list[str]) -> shapely.Geometry:
    """Return `solid` without its parts below the minimum area, and append their count to `notes`."""
    strokes = extract_polygons(solid)
    is_fine = scale**2 < _MAX_NOISE_AREA  # in a coarse image, one pixel is an obstacle
    min_area = (
        float(np.clip(_NOISE_PIXEL_COUNT * scale**2, _MIN_WALL_AREA, _MAX_NOISE_AREA)) if is_fine else _MIN_WALL_AREA
    )
    is_speck = shapely.area(strokes) < min_area
    if is_speck.any():
        notes.append(f"specks of under {min_area:.3g} square cm: {is_speck.sum():,}")
    return shapely.multipolygons(strokes[~is_speck]) or shapely.MultiPolygon()


def _remove_road_markings(
    solid: shapely.Geometry, page: shapely.Polygon, scale: float, notes: list[str]
) -> shapely.Geometry:
    """Return `solid` without the start lines and lane markings of a closed road, and append them to `notes`."""
    floors = extract_polygons(page.difference(solid))
    floors = floors[np.argsort(-shapely.area(floors), kind="stable")[:_ROAD_CANDIDATE_COUNT]]
    # Several lines across a road cut it into sections.
    sections = [shapely.multipolygons(floors[shapely.area(floors) > 0.1 * floors[0].area])] if len(floors) > 1 else []
    for candidate in (*sections, *floors):
        road = find_road(candidate, scale)
        if road and road.is_loop and len(road.markings) and road.surface.envelope.area > 0.2 * page.area:
            largest = max(road.markings, key=shapely.area).centroid
            notes.append(
                f"markings on the road, such as a start line, which would block it: {len(road.markings):,}, the "
                f"largest at {largest.x:.0f},{largest.y:.0f}. If they are walls, add --min-wall {scale / 2:.2g}"
            )
            return _remove_specks(solid.difference(road.surface), scale, [])
    return solid


def _remove_door_swings(
    solid: shapely.Geometry, swings: list[DoorSwing], scale: float
) -> tuple[shapely.Geometry, shapely.Geometry]:
    """Return `solid` without `swings`, and the same with each door closed, which outlines the building."""
    symbols, doorways = zip(*swings, strict=True)
    solid = solid.difference(shapely.union_all(symbols).buffer(scale / 1000, join_style="mitre"))
    return solid, shapely.union_all([solid, *shapely.buffer(doorways, scale, cap_style="square")])


def _describe_removed_symbols(swing_count: int, labels: list[shapely.MultiPolygon], scale: float) -> list[str]:
    option = f"add --min-wall {scale / 2:.2g}"
    notes = []
    if swing_count:
        notes.append(f"door swings ({swing_count:,}), which would block doorways. To keep them, {option}")
    if labels:
        largest = max(labels, key=shapely.area).centroid
        notes.append(
            f"text labels ({len(labels):,}), the largest at {largest.x:.0f},{largest.y:.0f} cm. "
            f"If they are obstacles, {option}"
        )
    return notes


def _remove_thin_lines(wall_mask: np.ndarray, min_wall: float, scale: float) -> np.ndarray:
    """Return the morphological opening of `wall_mask` with a square that is `min_wall` centimetres wide."""
    side = int(np.ceil(min(min_wall / scale, max(wall_mask.shape) + 1) - 1e-6))
    opened = ndimage.grey_opening(wall_mask, size=(max(side, 1),) * 2, mode="constant")
    if not opened.any():
        raise InputError(f"--min-wall: no line is {min_wall:g} cm thick; decrease it. A pixel is {scale:.3g} cm")
    return opened

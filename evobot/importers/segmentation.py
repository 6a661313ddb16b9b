"""Classifies the pixels of an image as wall or floor. Lengths are centimetres.

Dark pixels are wall by default. If the image is ambiguous, the import fails with an error that lists the option for
each interpretation.
"""

from typing import NamedTuple

import numpy as np
import shapely
lazy from scipy import ndimage

from evobot.errors import InputError
from evobot.importers.colors import Tone, find_tones, get_sample_stride, match_colors, parse_colors
from evobot.importers.outlines import extract_polygons, trace_mask
from evobot.importers.pixels import Pixels, find_bounding_box, get_border
from evobot.importers.roads import Road, find_road

_MIN_CONTRAST = 24  # grey levels; a smaller range is the noise of a blank page
_THRESHOLD_FRACTION = 0.55  # of the range from darkest to lightest; over 0.5, so that mid grey is dark
_MAX_LINE_WIDTH = 40.0  # light strokes that are wider on average are corridors, not walls
_UNKNOWN_GREY = 205  # the grey level that ROS mappers write for unobserved space
_MIN_ROAD_FRACTION = 0.03  # of the image's area


class Segmentation(NamedTuple):
    """One classification of an image's pixels as wall or floor."""

    wall_mask: np.ndarray
    notes: list[str]  # one message for each heuristic decision, with the option that overrides it
    hint: str  # how to make a wall pixel floor, for error messages
    is_drawing: bool = True  # False for the image of a robot's map, whose noise may resemble text


def segment_by_color(pixels: Pixels, floor_color: str) -> Segmentation:
    """Classify the colours in `floor_color`, the value of --floor-color, as floor, and all others as wall."""
    tones = find_tones(pixels)
    floor_mask = match_colors(pixels, parse_colors(floor_color), tones)
    if not floor_mask.any():
        raise InputError(f"--floor-color: no pixel matches {floor_color}. The main colours are {_format_tones(tones)}")
    return Segmentation(~floor_mask, [], f"The main colours, for --floor-color, are {_format_tones(tones)}")


def segment_by_luma(pixels: Pixels, pixel_size: float, walls: str | None, has_point: bool) -> Segmentation:
    """Classify the dark or the light pixels as wall.

    Args:
        pixels: The image.
        pixel_size: The side of a pixel, in centimetres.
        walls: "dark", "light", or None to detect which.
        has_point: Whether --inside was given. If so, its point determines whether dark or light is floor.

    Raises:
        InputError: The image has no contrast, or `walls` is None and the image is ambiguous.
    """
    tones = find_tones(pixels)
    if walls is None and _is_occupancy_map(tones):
        note = (
            f"the grey {_UNKNOWN_GREY} background (unknown space in ROS): made solid; if it is floor, add --walls dark"
        )
        hint = "If the grey is floor, use --walls dark"
        return Segmentation(pixels.luma <= _UNKNOWN_GREY, [note], hint, is_drawing=False)
    grey = _composite_luma(pixels, 0 if walls == "light" else 255)
    if walls is None and np.ptp(grey) < _MIN_CONTRAST:  # white lines on a transparent page show only against black
        grey = _composite_luma(pixels, 0)
    if np.ptp(grey) < _MIN_CONTRAST:
        raise InputError(
            f"the image's contrast is under {_MIN_CONTRAST} grey levels. Increase it, or specify the floor with "
            f"--floor-color; the main colours are {_format_tones(tones)}"
        )
    stride = get_sample_stride(pixels)
    dark = _find_dark_pixels(grey, tones, stride)
    has_light_walls = walls == "light" or (walls is None and _is_light_on_dark(dark, pixel_size))
    wall_mask = ~dark if has_light_walls else dark
    notes = _describe_extra_tones(tones, wall_mask[::stride, ::stride])
    if walls is None:
        _check_colored_road(tones, wall_mask[::stride, ::stride], stride * pixel_size)
        if has_light_walls:
            notes.append(
                "the dark background, as the light lines are classified as walls; to override, add --walls dark"
            )
        else:
            _check_low_contrast_walls(grey[::stride, ::stride], dark[::stride, ::stride], tones)
            if not has_point:
                _check_dark_road(dark, pixel_size, _format_dark_floor_option(pixels, tones))
                _check_dark_floor(dark[::stride, ::stride])
    if has_light_walls:
        return Segmentation(wall_mask, notes, "If the light areas are the floor, use --walls dark")
    option = _format_dark_floor_option(pixels, tones)
    return Segmentation(wall_mask, notes, f"If the dark areas are the floor, use {option}")


def _is_occupancy_map(tones: list[Tone]) -> bool:
    """Return whether the image has white floor on the grey that ROS mappers write for unknown space."""
    has_unknown_background = any(tone.is_background and tone.color == (_UNKNOWN_GREY,) * 3 for tone in tones)
    return has_unknown_background and any(min(tone.color) >= 250 for tone in tones)


def _composite_luma(pixels: Pixels, background_level: int) -> np.ndarray:
    """Return the luma of `pixels`, alpha-composited over the grey level `background_level`."""
    if pixels.alpha is None:
        return pixels.luma
    alpha = pixels.alpha.astype(np.uint16)
    return ((pixels.luma * alpha + background_level * (255 - alpha)) // 255).astype(np.uint8)


def _find_dark_pixels(grey: np.ndarray, tones: list[Tone], stride: int) -> np.ndarray:
    """Threshold `grey`. A mid tone that fills most of the drawing, between darker lines, is classified as light."""
    darkest = int(grey.min())
    dark = grey < round(darkest + _THRESHOLD_FRACTION * (int(grey.max()) - darkest))
    sample = grey[::stride, ::stride]
    dark_sample = dark[::stride, ::stride]
    fills = [tone for tone in tones if tone.luma >= darkest + _MIN_CONTRAST and dark_sample[tone.mask].mean() > 0.5]
    while fills:
        threshold = round(darkest + _THRESHOLD_FRACTION * (min(tone.luma for tone in fills) - darkest))
        line_area = np.count_nonzero(sample < threshold)
        drawing_area = dark_sample[find_bounding_box(dark_sample)].size
        fills_drawing = sum(np.count_nonzero(tone.mask) for tone in fills) > 0.5 * drawing_area
        surrounds_floor = any(tone.is_background for tone in fills) and np.count_nonzero(~dark_sample) > line_area
        if fills_drawing and not surrounds_floor and line_area > 0.01 * drawing_area:
            return grey < threshold
        fills.remove(min(fills, key=lambda tone: tone.luma))
    return dark


def _is_light_on_dark(dark: np.ndarray, pixel_size: float) -> bool:
    """Return whether the light pixels are sparse thin lines, as in a blueprint, and not the floor."""
    light = ~dark[find_bounding_box(~dark)]
    area = np.count_nonzero(light)
    if area > light.size / 3:
        return False
    perimeter = sum(np.count_nonzero(np.diff(np.pad(light, 1), axis=axis)) for axis in (0, 1))
    return bool(2 * area / perimeter * pixel_size < _MAX_LINE_WIDTH) and _find_main_road(~dark, pixel_size) is None


def _find_main_road(mask: np.ndarray, pixel_size: float) -> Road | None:
    """Return the road that most of `mask` forms, or None if no such road spans much of the image."""
    if mask.mean() < _MIN_ROAD_FRACTION or get_border(mask).mean() > 0.5:
        return None
    parts = extract_polygons(trace_mask(mask, pixel_size))
    areas = shapely.area(parts)
    road = find_road(shapely.multipolygons(parts[areas > 0.2 * areas.max()]), pixel_size)
    if road is None or road.surface.envelope.area < 0.2 * mask.size * pixel_size**2:
        return None
    return road if road.surface.area > (0.5 if road.is_loop else 0.95) * areas.sum() else None


def _check_dark_road(dark: np.ndarray, pixel_size: float, option: str) -> None:
    if road := _find_main_road(dark, pixel_size):
        raise InputError(
            f"a dark band, {road.width:.0f} cm wide, has the shape of a road, but dark pixels are classified as wall. "
            f"Add {option} to drive on the band, or --walls dark if it is a wall"
        )


def _check_colored_road(tones: list[Tone], wall_mask: np.ndarray, pixel_size: float) -> None:
    """Raise InputError if a tone forms a road that the threshold merges with its surroundings."""
    for tone in tones:
        if tone.is_background or tone.fraction < _MIN_ROAD_FRACTION:
            continue
        same_class = wall_mask if wall_mask[tone.mask].mean() > 0.5 else ~wall_mask
        surface = ndimage.binary_opening(tone.mask, np.ones((3, 3)))
        merged = ndimage.binary_propagation(surface & same_class, mask=same_class)
        if merged.sum() > 1.5 * tone.mask.sum() and (road := _find_main_road(surface, pixel_size)):
            raise InputError(
                f"a band of colour {tone.hex}, {road.width:.0f} cm wide, has the shape of a road, but the brightness "
                f"threshold merges it with its surroundings. Add --floor-color {tone.hex} to drive on it, or else "
                "--walls dark"
            )


def _check_dark_floor(dark: np.ndarray) -> None:
    """Raise InputError if the light pixels are separate components on a dark background, as in an inverted plan."""
    areas = np.bincount(ndimage.label(~dark)[0].ravel())[1:]
    areas = areas[areas > 0.002 * dark.size]
    component_count = len(areas)
    if dark.mean() > 0.5 and component_count >= 3 and areas.max() < 0.5 * areas.sum():
        raise InputError(
            f"the light pixels form {component_count:,} separate areas on a dark background, so they may be obstacles. "
            "Add --walls light if they are, or --walls dark if they are floor"
        )


def _check_low_contrast_walls(grey: np.ndarray, dark: np.ndarray, tones: list[Tone]) -> None:
    """Raise InputError if the only dark pixels are small marks, such as text, and the drawing has low contrast."""
    if not tones or dark.mean() > 0.02:
        return
    marks = ndimage.find_objects(ndimage.label(dark, np.ones((3, 3)))[0])
    longest = max((axis.stop - axis.start for mark in marks for axis in mark), default=0)
    pale = (grey < tones[0].luma - _MIN_CONTRAST) & ~ndimage.binary_dilation(dark, iterations=2)
    if longest < 0.2 * max(dark.shape) and pale.sum() > max(dark.sum(), max(dark.shape)):
        raise InputError(
            "the only dark pixels are small marks, and the pale lines would be classified as floor. "
            f"Add --floor-color {tones[0].hex} if the pale lines are walls, or --walls dark if they are not"
        )


def _describe_extra_tones(tones: list[Tone], wall_mask: np.ndarray) -> list[str]:
    """Return a note for the tones that could be wall or floor, with the option that reverses their classification."""
    floors = [tone for tone in tones if wall_mask[tone.mask].mean() < 0.5]
    walls = [tone for tone in tones if wall_mask[tone.mask].mean() >= 0.5]
    notes = []
    if pale_fills := [tone for tone in floors[1:] if not tone.is_background]:
        colors = ",".join(tone.hex for tone in floors if tone is floors[0] or tone.is_background)
        notes.append(
            f"the areas of {_format_tones(pale_fills)}, which became floor; "
            f"if they are obstacles, add --floor-color {colors}"
        )
    if mid_fills := [tone for tone in walls if 64 < tone.luma < 192 and not tone.is_background]:
        colors = ",".join(tone.hex for tone in (*floors, *mid_fills))
        notes.append(
            f"the areas of {_format_tones(mid_fills)}, now solid; if they are floor, add --floor-color {colors}"
        )
    return notes


def _format_dark_floor_option(pixels: Pixels, tones: list[Tone]) -> str:
    """Return the option that makes the dark areas floor. With --walls light, a transparent page would be floor too."""
    if tones and pixels.alpha is not None and pixels.alpha.min() <= 127:
        return f"--floor-color {min(tones, key=lambda tone: tone.luma).hex}"
    return "--walls light"


def _format_tones(tones: list[Tone]) -> str:
    return ", ".join(f"{tone.hex} ({tone.fraction:.0%})" for tone in tones) or "undetermined (no uniform colour)"

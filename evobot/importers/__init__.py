"""Converts third-party files to evobot worlds."""

from pathlib import Path
from typing import NamedTuple

from evobot.config.base import Point
from evobot.errors import InputError, validate_suffix
from evobot.importers.aitk import convert_aitk_world
from evobot.importers.external_schema import validate_converted_world
from evobot.importers.interior_region import InteriorSelection
from evobot.importers.pictures import convert_picture
from evobot.importers.ros import convert_ros_map
from evobot.importers.tracks import TrackSummary, convert_track_map, convert_track_picture
from evobot.io.overwrite_policy import validate_replaceable
from evobot.resolve.world_files import save_world

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp", ".tif", ".tiff", ".pgm", ".pbm", ".ppm")


class ImportReport(NamedTuple):
    """The result of an import, for display to the user."""

    omissions: list[str]  # one message for each feature that could not be converted
    interior: InteriorSelection | None  # the robot's start region; None for an aitk world or a track
    size: Point  # of the world, in centimetres
    track: TrackSummary | None = None


def import_world(
    input_path: Path,
    output_path: Path,
    width: float | None = None,
    force: bool = False,
    *,
    inside: Point | None = None,
    walls: str | None = None,
    min_wall: float | None = None,
    floor_color: str | None = None,
    track: bool = False,
    clockwise: bool = False,
) -> ImportReport:
    """Convert `input_path` to a world that is ready for training, and write it to `output_path`.

    Args:
        input_path: An aitk world, the YAML file of a ROS map, or an image.
        output_path: The JSON file to write.
        width: For an image, its full width in centimetres.
        force: Whether to overwrite `output_path`.
        inside: A point in the start region: metres in a ROS map's frame, or centimetres from an image's bottom left
            corner.
        walls: For an image, "dark" or "light". Detected from the image by default.
        min_wall: For an image, the minimum thickness of a wall in centimetres. Thinner lines are ignored.
        floor_color: For an image, an alternative to `walls`: comma-separated colour names or hexadecimal codes of the
            floor. All other pixels are wall.
        track: Whether the image or ROS map is a race track. The world then has a car, and the road's centre line as a
            looped route. `inside` is on the road or in its infield. `width` is optional: without it, the median road
            width is 160 cm, and `inside` is in pixels.
        clockwise: For a track, whether the lap is clockwise.

    Raises:
        InputError: The file cannot be converted, or an option does not apply to its type.
    """
    suffix = validate_suffix(input_path, (".json", ".yaml", ".yml", *_IMAGE_SUFFIXES))
    validate_suffix(output_path, (".json",))
    validate_replaceable(output_path, force)
    if output_path.exists() and output_path.samefile(input_path):
        raise InputError(f"{output_path}: the output path is the input file; choose a different output path")
    try:
        is_image = suffix in _IMAGE_SUFFIXES
        if width is None and is_image and not track:
            raise InputError("an image requires --width, in centimetres")
        if width is not None and not is_image:
            raise InputError(f"a {suffix} file defines its own size; omit --width")
        if not is_image and (walls, min_wall, floor_color) != (None, None, None):
            raise InputError("--walls, --floor-color and --min-wall apply only to images; omit them")
        _validate_track_options(suffix, track, clockwise, min_wall)
        interior = summary = None
        if track and is_image:
            data, omissions, summary = convert_track_picture(input_path, width, inside, walls, floor_color, clockwise)
        elif track:
            data, omissions, summary = convert_track_map(input_path, inside, clockwise)
        elif width is not None:
            data, omissions, interior = convert_picture(input_path, width, inside, walls, min_wall, floor_color)
        elif suffix != ".json":
            data, omissions, interior = convert_ros_map(input_path, inside)
        elif inside is None:
            data, omissions = convert_aitk_world(input_path)
        else:
            raise InputError("--inside applies only to ROS maps and images; omit it")
        validate_converted_world(data)
    except InputError as error:
        raise InputError(f"{input_path}: {error}") from None
    save_world(output_path, data, link_schema=True)
    return ImportReport(omissions, interior, tuple(data["size"]), summary)


def _validate_track_options(suffix: str, track: bool, clockwise: bool, min_wall: float | None) -> None:
    if clockwise and not track:
        raise InputError("--clockwise applies only with --track; add that, or omit it")
    if track and suffix == ".json":
        raise InputError("--track applies only to ROS maps and images; omit it")
    if track and min_wall is not None:
        raise InputError("--min-wall does not apply with --track, which removes road markings itself; omit it")

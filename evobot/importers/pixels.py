"""Reads an image file into arrays of pixels."""

import warnings
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from PIL import Image, ImageOps

from evobot.config import limits
from evobot.errors import InputError


class Pixels(NamedTuple):
    """Arrays of (rows, columns) from 0 to 255, with the top row first."""

    luma: np.ndarray  # Rec. 601 luma
    mean: np.ndarray  # of red, green and blue
    alpha: np.ndarray | None  # 255 is opaque; None if the file has no transparency
    rgb: np.ndarray  # (rows, columns, 3)

    @classmethod
    def from_grey(cls, grey: np.ndarray) -> Self:
        """Return the pixels of an opaque greyscale image, without copying `grey`."""
        return cls(grey, grey, None, np.broadcast_to(grey[..., None], (*grey.shape, 3)))


def read_pixels(path: Path, apply_exif_rotation: bool) -> Pixels:
    """Return the pixels of the image at `path`, rotated by its EXIF orientation if `apply_exif_rotation`.

    Raises:
        InputError: The file is unreadable, or exceeds the pixel limit.
    """
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as file:
            if file.width * file.height > limits.IMAGE_PIXELS:
                raise ValueError(f"it has {file.width * file.height:,} pixels; the limit is {limits.IMAGE_PIXELS:,}")
            return _extract_channels(ImageOps.exif_transpose(file) if apply_exif_rotation else file)
    except Image.DecompressionBombError:
        raise InputError(f"the image {str(path)!r} exceeds the limit of {limits.IMAGE_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(
            f"cannot read the picture {str(path)!r}: {getattr(error, 'strerror', None) or error}"
        ) from None


def _extract_channels(image: Image.Image) -> Pixels:
    if image.mode.startswith("I"):  # 16 bits, which Pillow would clip rather than scale
        grey = (np.asarray(image) >> 8).astype(np.uint8)
        return Pixels.from_grey(grey)
    if image.mode in ("1", "L") and not image.has_transparency_data:
        grey = np.asarray(image.convert("L"))
        return Pixels.from_grey(grey)
    rgba = image.convert("RGBA")
    rgb = rgba.convert("RGB")
    mean = rgb.convert("L", (1 / 3, 1 / 3, 1 / 3, 0))
    alpha = np.asarray(rgba.getchannel("A")) if image.has_transparency_data else None
    return Pixels(np.asarray(rgba.convert("L")), np.asarray(mean), alpha, np.asarray(rgb))


def get_border(image: np.ndarray) -> np.ndarray:
    """Return the values in the first and last row and column of `image`."""
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def find_bounding_box(mask: np.ndarray) -> tuple[slice, slice]:
    """Return the row and column slices of the bounding box of the set pixels. `mask` must have at least one."""
    rows = np.flatnonzero(mask.any(axis=1))
    columns = np.flatnonzero(mask.any(axis=0))
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)

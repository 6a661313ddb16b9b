"""Decides whether an output path may be overwritten.

Every image and export ends with a checksum trailer: a comment that holds the CRC-32 of the preceding bytes. A file with
a valid trailer is an unmodified output of evobot, so overwriting it loses nothing. Any other file, such as a floor
plan, a hand-written header or a world, is overwritten only with `force`.
"""

import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from evobot.errors import InputError
from evobot.io.paths import replace_file


class _TrailerFormat(NamedTuple):
    """The encoding of a trailing comment in one file format."""

    replaced_byte_count: int  # removed from the end of the original content
    encode_comment: Callable[[bytes], bytes]


def _encode_png_chunk(body: bytes) -> bytes:
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


_ZIP_TRAILER = _TrailerFormat(2, lambda text: struct.pack("<H", len(text)) + text)
_TRAILER_FORMATS = {
    ".png": _TrailerFormat(12, lambda text: _encode_png_chunk(b"tEXtComment\0" + text) + _encode_png_chunk(b"IEND")),
    ".gif": _TrailerFormat(1, lambda text: b"\x21\xfe" + bytes([len(text)]) + text + b"\0;"),
    ".mp4": _TrailerFormat(0, lambda text: struct.pack(">I", 8 + len(text)) + b"free" + text),
    ".svg": _TrailerFormat(0, lambda text: b"<!-- %b -->\n" % text),
    ".html": _TrailerFormat(0, lambda text: b"<!-- %b -->\n" % text),
    ".pdf": _TrailerFormat(0, lambda text: b"%% %b\n%%%%EOF\n" % text),
    ".pt": _ZIP_TRAILER,
    ".pt2": _ZIP_TRAILER,
    ".onnx": _TrailerFormat(0, lambda text: b"\x32" + bytes([len(text)]) + text),  # the model's doc_string
    ".h": _TrailerFormat(0, lambda text: b"/* %b */\n" % text),
    ".py": _TrailerFormat(0, lambda text: b"# %b\n" % text),
    ".js": _TrailerFormat(0, lambda text: b"// %b\n" % text),
    ".json": _TrailerFormat(3, lambda text: b',\n  "seal": "%b"\n}\n' % text),
}


def _build_trailer(body: bytes, trailer_format: _TrailerFormat) -> bytes:
    return trailer_format.encode_comment(b"Made by evobot, CRC-32 %08x" % zlib.crc32(body))


def append_checksum_trailer(content: bytes, suffix: str) -> bytes:
    """Return `content` with a checksum trailer in the file format of `suffix`."""
    trailer_format = _TRAILER_FORMATS[suffix.lower()]
    body = content[: len(content) - trailer_format.replaced_byte_count]
    return body + _build_trailer(body, trailer_format)


def has_valid_checksum_trailer(path: Path) -> bool:
    """Return whether `path` ends with a valid checksum trailer, and so is an unmodified output of evobot."""
    if not (trailer_format := _TRAILER_FORMATS.get(path.suffix.lower())):
        return False
    content = path.read_bytes()
    trailer_length = len(_build_trailer(b"", trailer_format))
    return content[-trailer_length:] == _build_trailer(content[:-trailer_length], trailer_format)


def validate_replaceable(
    path: Path, force: bool, is_generated: Callable[[Path], bool] = has_valid_checksum_trailer
) -> None:
    """Raise InputError, unless `force` is set, if `path` is a non-empty regular file that `is_generated` rejects."""
    if not force and path.is_file() and path.stat().st_size and not is_generated(path):
        raise InputError(
            f"{path}: already exists, and may hold changes of yours; choose another name, or replace it "
            "with --force (in Python, force=True)"
        )


def validate_no_content_conflict(path: Path, content: bytes, force: bool) -> None:
    """Raise InputError, unless `force` is set, if `path` is a file that is neither empty nor equal to `content`.

    This is the policy for models and tables, which cannot be regenerated from other files.
    """
    if not force and path.is_file() and path.read_bytes() not in (b"", content):
        raise InputError(
            f"{path}: already exists, with different content; choose another name, or replace it with --force "
            "(in Python, force=True)"
        )


def write_output(path: Path, content: bytes, force: bool) -> None:
    """Write an image or an export to `path` atomically, with a checksum trailer.

    Raises:
        InputError: `path` is not an unmodified output of evobot, and `force` is not set.
    """
    validate_replaceable(path, force)
    replace_file(path, append_checksum_trailer(content, path.suffix))

"""Generates race tracks: two closed walls either side of a winding centre line."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import Field

from evobot.config.layouts import Track
from evobot.config.shapes import Line, Shape
from evobot.issues import IssueCode, WorldError

_WALL_VERTEX_COUNT = 2 * Track.waypoint_count
_CURVE_POINT_COUNT = 4 * _WALL_VERTEX_COUNT
_HARMONICS = np.arange(2, 6)
_NEXT_INDICES = np.roll(np.arange(_CURVE_POINT_COUNT), -1)
# The cyclic distance between each pair of vertex indices.
_CYCLIC_DISTANCES = np.abs(
    (np.arange(_WALL_VERTEX_COUNT)[:, None] - np.arange(_WALL_VERTEX_COUNT) + Track.waypoint_count) % _WALL_VERTEX_COUNT
    - Track.waypoint_count
)


class TrackWall(Line):
    """One wall of a generated track.

    Attributes:
        centerline: The track's (waypoints, 2) centre line.
    """

    centerline: Any = Field(exclude=True, repr=False)


def make_track_walls(walls: Iterable[np.ndarray], centerline: np.ndarray) -> list[Shape]:
    """Return `walls`, which are closed curves of complex points, as shapes that hold `centerline`."""
    return [
        TrackWall(type="line", points=wall.view(float).reshape(-1, 2).tolist(), centerline=centerline) for wall in walls
    ]


def resample_loop(curve: np.ndarray, count: int) -> np.ndarray:
    """Return `count` evenly spaced points on the closed `curve` of complex points."""
    closed = np.append(curve, curve[0])
    arc_lengths = np.concatenate([[0], np.abs(np.diff(closed)).cumsum()])
    return np.interp(np.arange(count) * arc_lengths[-1] / count, arc_lengths, closed)


def generate_track(settings: Track, size: tuple[float, float], rng: np.random.Generator) -> list[Shape]:
    """Return the two walls of a track whose centre line is an ellipse with random radial harmonics.

    The amplitudes are reduced until every bend has at least the radius `settings.bend`.
    """
    angles = np.linspace(0, 2 * np.pi, _CURVE_POINT_COUNT, endpoint=False)
    half_width = settings.width / 2
    amplitudes = rng.normal(size=len(_HARMONICS)) / _HARMONICS**0.5
    phases = rng.uniform(0, 2 * np.pi, len(_HARMONICS))
    perturbation = amplitudes @ np.cos(np.outer(angles, _HARMONICS) + phases).T
    extent = np.subtract(size, settings.width + 2)
    direction = rng.choice([-1, 1])
    for scales in np.split(0.5 * 0.9 ** np.arange(60), 6) if extent.min() > 0 else ():
        curves = np.exp(scales[:, None] * perturbation) * np.exp(1j * direction * angles)
        curves = _rescale_rows(curves.real, extent[0]) + 1j * _rescale_rows(curves.imag, extent[1])
        steps = curves[:, _NEXT_INDICES] - curves
        turn_angles = np.abs(np.angle(steps[:, _NEXT_INDICES] / steps))
        has_valid_curvature = (turn_angles * settings.bend < np.abs(steps)).all(axis=1)
        for curve, lengths in zip(curves[has_valid_curvature], np.abs(steps[has_valid_curvature]), strict=True):
            centerline = resample_loop(curve, _WALL_VERTEX_COUNT)
            distances = np.abs(centerline[:, None] - centerline)
            is_nonadjacent = _CYCLIC_DISTANCES * lengths.cumsum()[-1] / _WALL_VERTEX_COUNT > 2 * settings.width
            if (distances[is_nonadjacent] > settings.width).all():
                closed = np.concatenate([centerline[-1:], centerline, centerline[:2]])
                heading = closed[2:] - closed[:-2]
                left, right = (
                    closed[1:-1] + (half_width + 1) * (1 + 1j) + side * half_width * heading / abs(heading)
                    for side in (1j, -1j)
                )
                route = (left[:-1:2] + right[:-1:2]) / 2
                return make_track_walls((left, right), route.view(float).reshape(-1, 2))
    raise WorldError.from_issue(
        ("layout",),
        IssueCode.INSUFFICIENT_SPACE,
        f"a track with width={settings.width:g} cm and bend={settings.bend:g} cm does not fit in "
        f"{size[0]:g} x {size[1]:g} cm; increase the shorter side of 'size', or decrease 'width' and 'bend'",
    )


def _rescale_rows(rows: np.ndarray, length: float) -> np.ndarray:
    """Return `rows`, each shifted and scaled to the range from 0 to `length`."""
    low = rows.min(axis=1, keepdims=True)
    return (rows - low) / (rows.max(axis=1, keepdims=True) - low) * length


def sample_track_route(shapes: tuple[Shape, ...], rng: np.random.Generator) -> np.ndarray:
    """Return the centre line of the generated track that ends `shapes`, starting at a random index."""
    assert isinstance(shapes[-1], TrackWall)
    centerline = shapes[-1].centerline
    return np.roll(centerline, rng.integers(len(centerline)), axis=0)

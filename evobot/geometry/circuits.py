"""Generates race circuits: straights, hairpins, chicanes and sweeping bends, between uneven walls.

A random polygon grows by inserting one or two vertices at a time, while its edges stay a road's width apart. Its
corners are rounded, the road's edges are offset from it, and a smooth warp then varies the width and bends the
straights. Points are complex numbers.
"""

import numpy as np
import shapely

from evobot.config.layouts import Circuit
from evobot.config.shapes import Shape
from evobot.geometry.tracks import make_track_walls, resample_loop
from evobot.issues import IssueCode, WorldError

_MAX_ATTEMPTS = 30
_INSERTION_ROUNDS = (5, 14)
_CANDIDATE_COUNT = 12  # in each round
_MIN_CORNER_ANGLE = np.radians(35)  # a sharper corner's inner wall would end far from the centre line
_MIN_BEND_WIDTHS = 0.3  # likewise
_MIN_SEPARATION_WIDTHS = 1.03  # between the centre lines of adjacent sections, so that a hairpin's wall may be thin
_ARC_STEP = np.radians(14)
_MAX_EDGE_WIDTHS = 2.0  # the longest wall segment
_MAX_WARP_SLOPE = 0.08  # for each of the warp's waves
_WARP_WAVE_COUNT = 3
_WALL_NOISE_WIDTHS = 0.012
_MARGIN_WIDTHS = 1.3  # from the polygon to the world's border


def generate_circuit(settings: Circuit, size: tuple[float, float], rng: np.random.Generator) -> list[Shape]:
    """Return the two walls of a random circuit.

    Raises:
        WorldError: No circuit of `settings.width` fits in `size`.
    """
    for _ in range(_MAX_ATTEMPTS):
        width = rng.uniform(*settings.width)
        margin = _MARGIN_WIDTHS * width * (1 + 1j)
        extent = complex(*size) - 2 * margin
        if min(extent.real, extent.imag) < 2 * width:
            continue
        bend = np.maximum(settings.bend, _MIN_BEND_WIDTHS * width)
        centerline = _round_corners(_sample_polygon(extent, width, rng), bend, rng) + margin
        road = shapely.linearrings(_to_coordinates(centerline)).buffer(width / 2, quad_segs=4)
        if not (isinstance(road, shapely.Polygon) and len(road.interiors) == 1):
            continue
        road = road.simplify(_WALL_NOISE_WIDTHS * width).segmentize(_MAX_EDGE_WIDTHS * width)
        curves = [shapely.get_coordinates(ring)[:-1] @ (1, 1j) for ring in shapely.get_rings(road)]
        curves.append(resample_loop(centerline, settings.waypoint_count)[:: rng.choice([-1, 1])])
        *walls, route = _warp_curves(curves, width, rng)
        walls = [wall + rng.normal(0, _WALL_NOISE_WIDTHS * width, (len(wall), 2)) @ (1, 1j) for wall in walls]
        points = _to_coordinates(np.concatenate(walls))
        if (points > 0).all() and (points < size).all():
            return make_track_walls([np.append(wall, wall[0]) for wall in walls], _to_coordinates(route))
    raise WorldError.from_issue(
        ("layout",),
        IssueCode.INSUFFICIENT_SPACE,
        f"a circuit with width={settings.width[1]:g} cm does not fit in {size[0]:g} x {size[1]:g} cm; "
        "increase the shorter side of 'size', or decrease 'width'",
    )


def _to_coordinates(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)


def _sample_polygon(extent: complex, width: float, rng: np.random.Generator) -> np.ndarray:
    """Return the vertices of a simple polygon in the rectangle from 0 to `extent`."""
    corners = np.array([0, 1, 1 + 1j, 1j])
    corners = corners + (0.5 + 0.5j - corners) * rng.uniform(0, 0.7, 4)
    polygon = corners.real * extent.real + 1j * corners.imag * extent.imag
    for _ in range(rng.integers(*_INSERTION_ROUNDS)):
        candidates = _insert_vertices(polygon, width, rng)
        incoming = candidates - np.roll(candidates, 1, axis=1)
        is_valid = np.abs(np.angle(np.roll(incoming, -1, axis=1) / incoming)) < np.pi - _MIN_CORNER_ANGLE
        coordinates = _to_coordinates(candidates)
        is_valid &= ((coordinates >= 0) & (coordinates <= (extent.real, extent.imag))).all(axis=2)
        for index in np.flatnonzero(is_valid.all(axis=1)):
            ring = shapely.linearrings(coordinates[index])
            if ring.is_simple and shapely.minimum_clearance(ring) >= _MIN_SEPARATION_WIDTHS * width:
                polygon = candidates[index]
                break
    return polygon


def _insert_vertices(polygon: np.ndarray, width: float, rng: np.random.Generator) -> np.ndarray:
    """Return candidates for `polygon` with a new corner, chicane or hairpin on one edge."""
    edges = np.roll(polygon, -1) - polygon
    lengths = np.abs(edges)
    index = np.searchsorted(np.cumsum(lengths), rng.uniform(0, lengths.sum()))
    along, depth, gap, slant, side = rng.random((5, _CANDIDATE_COUNT, 1))
    depth = np.copysign(width * 10**depth, side - 0.5)
    gap = _MIN_SEPARATION_WIDTHS * width * 1.01 * 4 ** (gap * gap)
    taper = np.abs(depth) * slant**2
    zero = 0 * depth
    offsets = [
        [1j * depth],
        [-taper - gap / 2 + 0j, gap / 2 + 1j * np.copysign(gap, depth)],
        [zero + 0j, 1j * depth, gap + 1j * depth, gap + taper + 0j],
        [1j * depth, gap + 1j * depth],
        [zero + 0j, 0.3 * taper + 1j * depth, 0.8 * np.abs(depth) + 0j],
    ][rng.choice(5, p=(0.2, 0.15, 0.3, 0.15, 0.2))]
    inserted = polygon[index] + edges[index] * (along + np.hstack(offsets) / lengths[index])
    others = np.broadcast_to(polygon, (_CANDIDATE_COUNT, len(polygon)))
    return np.hstack([others[:, : index + 1], inserted, others[:, index + 1 :]])


def _round_corners(polygon: np.ndarray, bend: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `polygon` with an arc at each corner. Radii are log-uniform in `bend`, but reduced to fit the edges."""
    incoming = polygon - np.roll(polygon, 1)
    lengths = np.abs(incoming)
    turns = np.angle(np.roll(incoming, -1) / incoming)
    tangents = np.tan(np.abs(turns) / 2) + 1e-9
    radii = bend[0] * (bend[1] / bend[0]) ** rng.random(len(polygon))
    setbacks = np.minimum(radii * tangents, 0.49 * np.minimum(lengths, np.roll(lengths, -1)))
    counts = np.ceil(np.abs(turns) / _ARC_STEP).astype(int) + 1
    corner = np.repeat(np.arange(len(polygon)), counts)
    fractions = (np.arange(len(corner)) - (counts.cumsum() - counts)[corner]) / np.maximum(counts - 1, 1)[corner]
    directions = incoming / lengths
    to_centers = 1j * directions * np.sign(turns) * setbacks / tangents
    starts = polygon - directions * setbacks
    return starts[corner] + to_centers[corner] * (1 - np.exp(1j * turns[corner] * fractions))


def _warp_curves(curves: list[np.ndarray], width: float, rng: np.random.Generator) -> list[np.ndarray]:
    """Return `curves` displaced by one smooth, invertible field, which stretches and compresses the road."""
    wave_numbers = 2 * np.pi / (width * rng.uniform(5, 15, _WARP_WAVE_COUNT))
    directions = np.exp(2j * np.pi * rng.random(_WARP_WAVE_COUNT))
    phases = rng.uniform(0, 2 * np.pi, _WARP_WAVE_COUNT)
    amplitudes = directions * _MAX_WARP_SLOPE * rng.random() / wave_numbers
    return [
        curve + np.sin((curve[:, None] * directions.conj()).real * wave_numbers + phases) @ amplitudes
        for curve in curves
    ]

"""Samples many non-overlapping discs in bulk. Sequential placement would take time quadratic in their count."""

import math
from collections.abc import Callable

import numpy as np

PositionFilter = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (rows, (rows, k, 2) points) to a (rows, k) mask
_MAX_ROUNDS = 10
_MAX_PACKING_FRACTION = 0.5  # approximately the area fraction that randomly placed discs can cover


def find_overlapping_discs(discs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index pairs, lower index first, of the (n, 3) x, y, radius `discs` that overlap. Sweeps along x."""
    order = np.argsort(discs[:, 0], kind="stable")
    x, y, radius = discs[order].T
    max_diameter = 2 * discs[:, 2].max(initial=0)
    left = np.arange(len(x))
    pairs = [np.empty((2, 0), np.int64)]
    for offset in range(1, len(x)):
        left = left[left + offset < len(x)]
        left = left[x[left + offset] - x[left] < max_diameter]
        if not len(left):
            break
        right = left + offset
        overlaps = (x[right] - x[left]) ** 2 + (y[right] - y[left]) ** 2 < (radius[left] + radius[right]) ** 2
        pairs.append(np.stack([left[overlaps], right[overlaps]]))
    low, high = np.sort(order[np.concatenate(pairs, axis=1)], axis=0)
    return low, high


def sample_disc_centers(
    rng: np.random.Generator,
    bounds: np.ndarray,
    is_allowed: PositionFilter,
    occupied: np.ndarray,
    count: int,
    radius: float,
) -> np.ndarray:
    """Return (rows, count, 2) uniformly random centres, with NaN in a row that is overcrowded.

    For each row, `bounds` has (left, bottom, right, top) and `occupied` has the (m, 3) existing discs.
    """
    discs = np.full((len(bounds), count, 3), (np.nan, np.nan, radius))
    placed_counts = np.zeros(len(bounds), np.int64)
    has_capacity = count * math.pi * radius**2 < _MAX_PACKING_FRACTION * np.prod(
        bounds[:, 2:] - bounds[:, :2] + 2 * radius, axis=1
    )
    for attempt in range(_MAX_ROUNDS):
        rows = np.flatnonzero(has_capacity & (placed_counts < count))
        if not len(rows):
            break
        candidate_count = min(math.ceil((count - placed_counts[rows].min() + 2) * 1.6**attempt), max(2 * count, 400))
        row_bounds = bounds[rows, None]
        points = row_bounds[..., :2] + rng.random((len(rows), candidate_count, 2)) * (
            row_bounds[..., 2:] - row_bounds[..., :2]
        )
        existing = np.concatenate([occupied[rows], discs[rows]], axis=1)
        fits = filter_overlaps(points, radius, is_allowed(rows, points), existing)
        disc_indices = placed_counts[rows, None] + fits.cumsum(axis=1) - 1
        row, column = np.nonzero(fits & (disc_indices < count))
        discs[rows[row], disc_indices[row, column], :2] = points[row, column]
        placed_counts[rows] = np.minimum(disc_indices[:, -1] + 1, count)
    return discs[..., :2]


def find_free_lattice_sites(
    bounds: np.ndarray, is_allowed: Callable[[np.ndarray], np.ndarray], occupied: np.ndarray, radius: float
) -> np.ndarray:
    """Return the (n, 2) free sites of a hexagonal packing in one row, for densities too high for random sampling."""
    left, bottom, right, top = bounds
    y, x = np.mgrid[bottom + 1e-6 : top : math.sqrt(3) * radius * 1.0001, left + 1e-6 : right : 2 * radius * 1.0001]
    x[1::2] += radius
    points = np.column_stack([x[x < right], y[x < right]])[None]
    return points[filter_overlaps(points, radius, is_allowed(points), occupied[None])]


def filter_overlaps(points: np.ndarray, radius: float, fits: np.ndarray, existing: np.ndarray) -> np.ndarray:
    """Return the mask `fits` without the points whose discs overlap an `existing` disc or an earlier point's disc."""
    discs = np.concatenate([existing, np.dstack([points, np.where(fits, radius, np.nan)])], axis=1)
    valid_indices = np.flatnonzero(~np.isnan(discs).any(axis=2))
    valid_discs = discs.reshape(-1, 3)[valid_indices]
    # Each row is offset along x, so that one sweep covers all the rows.
    row_spacing = np.ptp(valid_discs[:, 0]) + 4 * valid_discs[:, 2].max() if len(valid_discs) else 0
    valid_discs[:, 0] += valid_indices // discs.shape[1] * row_spacing
    low, high = (valid_indices[indices] for indices in find_overlapping_discs(valid_discs))
    is_clear = np.ones(discs.shape[:2], bool)
    is_existing = low % discs.shape[1] < existing.shape[1]
    is_clear.flat[high[is_existing]] = False
    is_clear.flat[high[~is_existing & is_clear.flat[low]]] = False
    return fits & is_clear[:, existing.shape[1] :]

"""Swept intersection tests of a path segment against shapes, which detect overlaps between the segment's endpoints."""

import math

from evobot.sim.collision.distance import SegmentEndpoints, find_closest_point
from evobot.sim.core.data import ArenaState
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import clip
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import maximum, minimum
from evobot.sim.physics.bodies import count_path_segments, get_path_segment

Span = tuple[float, float]  # start and end, as fractions of a segment; empty if start > end


@inlined
def has_passed_within(state: ArenaState, row: int, x: float, y: float, radius: float) -> bool:
    """Return whether the centre of the body in `row` came within `radius` cm of (x, y) during the last step."""
    for index in range(count_path_segments(state, row)):
        ax, ay, bx, by = get_path_segment(state, row, index)
        if (bx - x) ** 2 + (by - y) ** 2 < (radius + abs(bx - ax) + abs(by - ay) + 1e-9) ** 2:
            nearest_x, nearest_y, _ = find_closest_point(bx - x, by - y, ax - x, ay - y)
            if nearest_x * nearest_x + nearest_y * nearest_y <= radius * radius:
                return True
    return False


@compiled
def project_onto_capsule_axis(capsule: Row, segment: SegmentEndpoints) -> Span:
    """Return the span of the axis of `capsule` onto which the portion of `segment` inside the capsule projects."""
    axis_length = capsule.length
    radius = capsule.radius
    cos = capsule.cos
    sin = capsule.sin
    x = segment[0] - capsule.ax
    y = segment[1] - capsule.ay
    dx = segment[2] - segment[0]
    dy = segment[3] - segment[1]
    x, y, dx, dy = x * cos + y * sin, y * cos - x * sin, dx * cos + dy * sin, dy * cos - dx * sin
    if minimum(abs(y), abs(y + dy)) > radius and y * (y + dy) > 0:
        return 1.0, 0.0
    if maximum(abs(y), abs(y + dy)) <= radius and minimum(x, x + dx) >= 0 and maximum(x, x + dx) <= axis_length:
        return minimum(x, x + dx) / axis_length, maximum(
            x, x + dx
        ) / axis_length  # common case: the segment projects onto the axis
    entry_fraction, exit_fraction = intersect_capsule(x, y, dx, dy, axis_length, radius)
    if entry_fraction > exit_fraction:
        return 1.0, 0.0
    a = clip((x + dx * entry_fraction) / axis_length, 0.0, 1.0)
    b = clip((x + dx * exit_fraction) / axis_length, 0.0, 1.0)
    return minimum(a, b), maximum(a, b)


@inlined
def intersect_capsule(x: float, y: float, dx: float, dy: float, axis_length: float, radius: float) -> Span:
    """Return the span of the segment (x, y) to (x + dx, y + dy) in a capsule from (0, 0) to (`axis_length`, 0)."""
    along = _intersect_interval(x, dx, 0.0, axis_length)
    across = _intersect_interval(y, dy, -radius, radius)
    box = maximum(along[0], across[0]), minimum(along[1], across[1])
    entry_fraction = math.inf
    exit_fraction = -math.inf
    for span in (box, intersect_disc(x, y, dx, dy, radius), intersect_disc(x - axis_length, y, dx, dy, radius)):
        if maximum(span[0], 0.0) <= minimum(span[1], 1.0):  # a capsule is convex, so these three spans are contiguous
            entry_fraction = minimum(entry_fraction, maximum(span[0], 0.0))
            exit_fraction = maximum(exit_fraction, minimum(span[1], 1.0))
    return entry_fraction, exit_fraction


@inlined
def clip_to_half_plane(span: Span, start_distance: float, end_distance: float) -> Span:
    """Return the subinterval of `span` in a half-plane, given the endpoints' signed distances (inside is >= 0)."""
    inside = _intersect_interval(start_distance, end_distance - start_distance, 0.0, math.inf)
    return maximum(span[0], inside[0]), minimum(span[1], inside[1])


@inlined
def _intersect_interval(start: float, delta: float, low: float, high: float) -> Span:
    """Return the span of t for which `start + t * delta` is in [`low`, `high`]."""
    if delta == 0:
        return (0.0, 1.0) if low <= start <= high else (1.0, 0.0)
    a, b = (low - start) / delta, (high - start) / delta
    return minimum(a, b), maximum(a, b)


@inlined
def intersect_disc(x: float, y: float, dx: float, dy: float, radius: float) -> Span:
    """Return the span, not clipped to [0, 1], of the line through (x, y) along (dx, dy) in a disc at the origin."""
    a = dx * dx + dy * dy
    b = x * dx + y * dy
    c = x * x + y * y - radius * radius
    if a == 0 or b * b < a * c:
        return (0.0, 1.0) if c <= 0 else (1.0, 0.0)
    root = math.sqrt(b * b - a * c)
    return (-b - root) / a, (-b + root) / a

"""Swept tests of a body's path in the last step against a marking, which detect crossings at any speed."""

from evobot.sim.collision.distance import SegmentEndpoints
from evobot.sim.core.data import ArenaState
from evobot.sim.core.markings import Markings
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import maximum, minimum
from evobot.sim.metrics.sweeps import Span, clip_to_half_plane, intersect_capsule
from evobot.sim.physics.bodies import count_path_segments, get_path_segment

_TOLERANCE = 1e-9  # added to each shape, so that a path which ends exactly on its outline has a positive overlap


@inlined
def compute_path_overlap(markings: Markings, marking_index: int, state: ArenaState, row: int) -> float:
    """Return the fraction of the last step's path of the body in `row` that lies on a marking.

    The result is positive whenever the path intersects the marking. A line marking uses its largest capsule overlap.
    """
    marking = markings.table[marking_index]
    segment_count = count_path_segments(state, row)
    total = 0.0
    for segment_index in range(segment_count):
        segment = get_path_segment(state, row, segment_index)
        overlap = 0.0
        for index in range(marking.first_capsule, marking.end_capsule):
            if _has_bounds_overlap(markings.capsules[index], segment):
                overlap = maximum(overlap, _compute_capsule_overlap(markings.capsules[index], segment))
        for index in range(marking.first_triangle, marking.end_triangle):
            overlap += _compute_triangle_overlap(markings.triangles[index], segment)
        total += minimum(overlap, 1.0)
    return total / segment_count


@inlined
def _has_bounds_overlap(capsule: Row, segment: SegmentEndpoints) -> bool:
    ax, ay, bx, by = segment
    radius = capsule.radius + _TOLERANCE
    return (
        minimum(capsule.ax, capsule.bx) - radius <= maximum(ax, bx)
        and minimum(ax, bx) <= maximum(capsule.ax, capsule.bx) + radius
        and minimum(capsule.ay, capsule.by) - radius <= maximum(ay, by)
        and minimum(ay, by) <= maximum(capsule.ay, capsule.by) + radius
    )


@compiled
def _compute_capsule_overlap(capsule: Row, segment: SegmentEndpoints) -> float:
    axis_length = length(capsule.bx - capsule.ax, capsule.by - capsule.ay)
    cos, sin = (
        ((capsule.bx - capsule.ax) / axis_length, (capsule.by - capsule.ay) / axis_length)
        if axis_length
        else (1.0, 0.0)
    )
    x, y = segment[0] - capsule.ax, segment[1] - capsule.ay
    dx, dy = segment[2] - segment[0], segment[3] - segment[1]
    radius = capsule.radius + _TOLERANCE
    entry_fraction, exit_fraction = intersect_capsule(
        x * cos + y * sin, y * cos - x * sin, dx * cos + dy * sin, dy * cos - dx * sin, axis_length, radius
    )
    return maximum(exit_fraction - entry_fraction, 0.0)


@inlined
def _compute_triangle_overlap(triangle: Row, segment: SegmentEndpoints) -> float:
    span = _clip_to_edge((0.0, 1.0), (triangle.ax, triangle.ay, triangle.bx, triangle.by), segment)
    span = _clip_to_edge(span, (triangle.bx, triangle.by, triangle.cx, triangle.cy), segment)
    span = _clip_to_edge(span, (triangle.cx, triangle.cy, triangle.ax, triangle.ay), segment)
    return maximum(span[1] - span[0], 0.0)


@inlined
def _clip_to_edge(span: Span, edge: SegmentEndpoints, segment: SegmentEndpoints) -> Span:
    """Return the subinterval of `span` in which `segment` is to the left of `edge`."""
    dx, dy = edge[2] - edge[0], edge[3] - edge[1]
    start_distance = dx * (segment[1] - edge[1]) - dy * (segment[0] - edge[0]) + _TOLERANCE
    end_distance = dx * (segment[3] - edge[1]) - dy * (segment[2] - edge[0]) + _TOLERANCE
    if minimum(start_distance, end_distance) >= 0:
        return span
    if maximum(start_distance, end_distance) < 0:
        return 1.0, 0.0
    return clip_to_half_plane(span, start_distance, end_distance)

"""Marking measures: the fraction of time spent on markings, and the fraction of the lines that was followed."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import shapely

from evobot.config.shapes import LineMarking
from evobot.geometry.shape_geometry import make_geometry
from evobot.sim.collision.distance import SegmentEndpoints
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import find_entity_indices
from evobot.sim.core.markings import compute_floor_shade, is_on_marking
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import NativeStruct, make_float_fields, make_record_dtype
from evobot.sim.jit.vector import maximum, minimum
from evobot.sim.metrics.bitsets import clear_bitset, insert_element, make_bitsets
from evobot.sim.metrics.crossings import compute_path_overlap
from evobot.sim.metrics.sweeps import project_onto_capsule_axis
from evobot.sim.physics.bodies import count_path_segments, get_path_segment
from evobot.sim.program import Component
from evobot.world.arena import Arena

_BIN_LENGTH = 5.0  # centimetres; a line is divided into bins, each of which counts as followed as a whole
_MIN_SAMPLE_SPACING = 0.25  # centimetres between two marking samples along a path
# A line segment that starts at (ax, ay). The robot is on it when its centre is within `radius`. The box bounds that.
_LINE_SEGMENT = make_record_dtype(
    **make_float_fields("ax ay cos sin length radius left bottom right top"),
    first_bin="i8",
    bin_count="i8",
    entity="i8",
)


@dataclass(frozen=True)
class MarkingData(NativeStruct):
    """The geometry of the line markings, and each lane's followed bins."""

    markings: np.ndarray  # entity indices of all markings
    line_segments: np.ndarray
    bin_count: int  # over all line segments
    followed: np.ndarray  # each lane's bitset of followed bins
    followed_counts: np.ndarray  # (lanes,): the number of elements in each bitset
    sample_spacing: float  # the width of the thinnest marking
    was_on_marking: np.ndarray  # (lanes,): in the previous step. It only selects which test runs first


def _build_line_segments(world: Arena) -> tuple[np.ndarray, int]:
    """Return a `_LINE_SEGMENT` record for each segment of each line marking, and the total bin count."""
    records = []
    total_bin_count = 0
    for entity, line in zip(find_entity_indices(world, None, "marking"), world.markings, strict=True):
        if not isinstance(line, LineMarking):
            continue
        radius = max(line.width / 2, world.robot.half_width)
        for start, end in itertools.pairwise(line.points):
            segment_length = math.dist(start, end)
            bin_count = math.ceil(segment_length / _BIN_LENGTH)
            if bin_count:
                direction = np.subtract(end, start) / segment_length
                bounds = *np.minimum(start, end) - radius, *np.maximum(start, end) + radius
                records.append(
                    (*start, *direction, segment_length, radius, *bounds, total_bin_count, bin_count, entity)
                )
                total_bin_count += bin_count
    return np.array(records, _LINE_SEGMENT), total_bin_count


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component for the `on_marking` and `followed` measures."""
    line_segments, bin_count = _build_line_segments(world)
    widths = [
        getattr(marking, "width", 0) or 2 * shapely.maximum_inscribed_circle(make_geometry(marking)).length
        for marking in world.markings
    ]
    data = MarkingData(
        markings=find_entity_indices(world, None, "marking"),
        line_segments=line_segments,
        bin_count=bin_count,
        followed=make_bitsets(lane_count, bin_count),
        followed_counts=allocate_aligned(lane_count),
        sample_spacing=max(min(widths) * (1 + 1e-9), _MIN_SAMPLE_SPACING),
        was_on_marking=allocate_aligned(lane_count, np.uint8),
    )
    return Component(data, step=_update_measures, begin=_reset_followed_bins, measures=("on_marking", "followed"))


def _reset_followed_bins(scene: ArenaScene, state: ArenaState, data: MarkingData, lane: int) -> None:
    clear_bitset(data.followed, lane)
    data.followed_counts[lane] = 0


def _update_measures(scene: ArenaScene, state: ArenaState, data: MarkingData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].running:
            fraction = _compute_marking_fraction(scene, state, data, lane)
            data.was_on_marking[lane] = fraction > 0
            state.measures[lane].on_marking += fraction / state.options.steps
            for index in range(count_path_segments(state, state.rows[lane, 0])):
                _mark_followed_bins(state, data, lane, get_path_segment(state, state.rows[lane, 0], index))


@inlined
def _compute_marking_fraction(scene: ArenaScene, state: ArenaState, data: MarkingData, lane: int) -> float:
    """Return the sampled fraction of the last step on markings or, if that is 0, the exact fraction of a crossing."""
    if data.was_on_marking[lane]:
        sampled = _sample_marking_fraction(scene, state, data, lane)
        if sampled:
            return sampled
    body = state.bodies[lane]
    has_overlap = False
    crossed = 0.0
    for entity in data.markings:
        index = entity - scene.entities.first_marking
        if scene.markings.table[index].shade > 0 and not state.absent[state.slots[lane], entity]:
            overlap = compute_path_overlap(scene.markings, index, state, state.rows[lane, 0])
            has_overlap |= overlap > 0
            if overlap > crossed and not is_on_marking(scene.markings, index, body.last_x, body.last_y):
                crossed = overlap
    sampled = _sample_marking_fraction(scene, state, data, lane) if has_overlap else 0.0
    return sampled if sampled else crossed


@inlined
def _sample_marking_fraction(scene: ArenaScene, state: ArenaState, data: MarkingData, lane: int) -> float:
    """Return the fraction of the last step's path that lies on markings.

    The path is sampled at its end point, and before that at intervals no longer than the narrowest marking's width.
    """
    covered = 0.0
    segment_count = count_path_segments(state, state.rows[lane, 0])
    if state.robots[lane].moved <= data.sample_spacing:
        return 1.0 * (
            compute_floor_shade(scene, state, lane, data.markings, state.bodies[lane].x, state.bodies[lane].y) > 0
        )
    for index in range(segment_count):
        ax, ay, bx, by = get_path_segment(state, state.rows[lane, 0], index)
        sample_count = int(length(bx - ax, by - ay) / data.sample_spacing) + 1
        for sample_index in range(sample_count):
            x, y = bx + (ax - bx) * sample_index / sample_count, by + (ay - by) * sample_index / sample_count
            covered += (compute_floor_shade(scene, state, lane, data.markings, x, y) > 0) / sample_count
    return covered / segment_count


@inlined
def _mark_followed_bins(state: ArenaState, data: MarkingData, lane: int, segment: SegmentEndpoints) -> None:
    left, right = minimum(segment[0], segment[2]), maximum(segment[0], segment[2])
    bottom, top = minimum(segment[1], segment[3]), maximum(segment[1], segment[3])
    for index in range(len(data.line_segments)):
        line = data.line_segments[index]
        if not ((line.left <= right) & (left <= line.right) & (line.bottom <= top) & (bottom <= line.top)):
            continue
        start_fraction, end_fraction = project_onto_capsule_axis(line, segment)
        if start_fraction <= end_fraction and not state.absent[state.slots[lane], line.entity]:
            for bin_index in range(
                int(start_fraction * (line.bin_count - 1e-6)), int(end_fraction * (line.bin_count - 1e-6)) + 1
            ):
                data.followed_counts[lane] += insert_element(data.followed, lane, line.first_bin + bin_index)
            state.measures[lane].followed = data.followed_counts[lane] / data.bin_count

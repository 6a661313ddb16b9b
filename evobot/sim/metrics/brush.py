"""The `covered_fraction` measure. A disc of the brush's width sweeps the floor along the path of the robot's centre."""

from dataclasses import dataclass

import numpy as np

from evobot.sim.collision.distance import find_closest_point
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.floors import get_cell_range
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.physics.bodies import count_path_segments, get_path_segment
from evobot.sim.program import Component
from evobot.world.arena import Arena


@dataclass(frozen=True)
class BrushData(NativeStruct):
    """The brush's radius, and the cell counts of each slot. The robots of an episode share one floor."""

    radius: float
    reachable_counts: np.ndarray  # (slots,)
    swept_counts: np.ndarray


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component that sweeps the floor."""
    assert world.brush_width
    data = BrushData(
        world.brush_width / 2, allocate_aligned(lane_count, np.int64), allocate_aligned(lane_count, np.int64)
    )
    return Component(data, _sweep_floor, begin=_reset_floor, measure=_write_measures, measures=("covered_fraction",))


def _reset_floor(scene: ArenaScene, state: ArenaState, brush: BrushData, lane: int) -> None:
    slot = state.slots[lane]
    body = state.bodies[lane]
    if body.index == 0:
        mask = scene.floors.masks[scene.starts[state.episodes[lane].start].floor]
        brush.reachable_counts[slot] = brush.swept_counts[slot] = 0
        for row in range(mask.shape[0]):
            for column in range(mask.shape[1]):
                state.unswept[slot, row, column] = mask[row, column]
                brush.reachable_counts[slot] += mask[row, column]
    _sweep_segment(scene, state, brush, slot, (body.x, body.y, body.x, body.y))


def _sweep_floor(scene: ArenaScene, state: ArenaState, brush: BrushData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].running:
            row = state.rows[lane, 0]
            for index in range(count_path_segments(state, row)):
                _sweep_segment(scene, state, brush, state.slots[lane], get_path_segment(state, row, index))
            _write_measures(scene, state, brush, lane)  # a sweep sensor reads it


@compiled
def _sweep_segment(
    scene: ArenaScene, state: ArenaState, brush: BrushData, slot: int, segment: tuple[float, float, float, float]
) -> None:
    ax, ay, bx, by = segment
    cell_size = scene.floors.cell_size
    unswept = state.unswept[slot]
    radius = brush.radius
    for row in get_cell_range(min(ay, by) - radius, max(ay, by) + radius, cell_size, unswept.shape[0]):
        for column in get_cell_range(min(ax, bx) - radius, max(ax, bx) + radius, cell_size, unswept.shape[1]):
            if unswept[row, column]:
                x = (column + 0.5) * cell_size
                y = (row + 0.5) * cell_size
                dx, dy, _ = find_closest_point(ax - x, ay - y, bx - x, by - y)
                if dx * dx + dy * dy <= radius * radius:
                    unswept[row, column] = 0
                    brush.swept_counts[slot] += 1


@inlined
def _write_measures(scene: ArenaScene, state: ArenaState, brush: BrushData, lane: int) -> None:
    slot = state.slots[lane]
    state.measures[lane].covered_fraction = brush.swept_counts[slot] / max(brush.reachable_counts[slot], 1)

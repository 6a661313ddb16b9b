"""The `spl` measure: success weighted by path length (Anderson and others, 2018)."""

from dataclasses import dataclass

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.native_struct import NativeStruct, make_float_fields, make_record_dtype
from evobot.sim.program import Component
from evobot.world.arena import Arena

_LANE_TOTALS = make_record_dtype(**make_float_fields("driven_length is_final"))


@dataclass(frozen=True)
class SplData(NativeStruct):
    """Each lane's driven length until it first reached the goal."""

    totals: np.ndarray  # (lanes,) of _LANE_TOTALS


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component that writes `spl`. It must run after the component that writes `reached`."""
    return Component(
        SplData(allocate_aligned(lane_count, _LANE_TOTALS)), _update_spl, begin=_reset_totals, measures=("spl",)
    )


def _reset_totals(scene: ArenaScene, state: ArenaState, spl: SplData, lane: int) -> None:
    spl.totals[lane].driven_length = spl.totals[lane].is_final = 0.0


def _update_spl(scene: ArenaScene, state: ArenaState, spl: SplData) -> None:
    for lane in range(len(state.episodes)):
        totals = spl.totals[lane]
        if totals.is_final:
            continue
        robot = state.robots[lane]
        totals.driven_length += robot.moved
        if state.measures[lane].reached:
            totals.is_final = 1.0
            shortest_length = max(robot.shortest_path_length - scene.goal_radius, 0.0)
            efficiency = shortest_length / totals.driven_length if 0 < shortest_length < totals.driven_length else 1.0
            has_collided = robot.touched_wall or robot.touched_mover or robot.touched_robot
            state.measures[lane].spl = 0.0 if has_collided else efficiency

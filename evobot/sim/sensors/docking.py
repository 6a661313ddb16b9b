"""Decides when a sweep sensor leads to the dock: when the floor is swept, or when the battery only just suffices."""

import math
from dataclasses import dataclass

import numpy as np

from evobot.config.planner_sensors import SweepSensor
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import compiled
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.native_struct import NativeStruct, make_float_fields, make_record_dtype
from evobot.sim.metrics.battery import list_docks
from evobot.sim.planning.data import Planner
from evobot.sim.planning.flood import enqueue_neighbours, finish_flood, start_flood
from evobot.sim.planning.guidance import select_start_cell
from evobot.sim.planning.mapping import convert_to_grid
from evobot.sim.queries.nearest import find_nearest_entity
from evobot.world.arena import Arena

# The reserve is the time to drive this multiple of the distance to the dock at top speed, and this many robot radii.
_RESERVE_FACTOR = 3.0
_RESERVE_RADII = 30.0
_LANE_STATE = make_record_dtype(**make_float_fields("x y"), is_returning="i8")


@dataclass(frozen=True)
class DockingData(NativeStruct):
    """The dock of each lane, and the distances to it."""

    docks: np.ndarray  # entity indices
    final_fraction: float
    reserve_per_move: float  # the fraction of the battery that is kept for each cell between the robot and the dock
    min_reserve: float  # or -infinity with no battery
    lanes: np.ndarray  # (lanes,) of _LANE_STATE
    move_counts: np.ndarray  # (lanes, planner cells), or no cells with no dock


def build_docking_data(world: Arena, sensor: SweepSensor, planner: Planner) -> DockingData:
    """Return the docking data for the lanes of `planner`."""
    driving_range = (world.battery_seconds or math.inf) * world.robot.max_speed
    lane_count = len(planner.states)
    return DockingData(
        docks=list_docks(world),
        final_fraction=sensor.final_fraction,
        reserve_per_move=_RESERVE_FACTOR * planner.cell_size / driving_range,
        min_reserve=_RESERVE_RADII * world.robot.radius / driving_range if world.battery_seconds else -math.inf,
        lanes=allocate_aligned(lane_count, _LANE_STATE),
        move_counts=allocate_aligned((lane_count, len(planner.costs) if world.robot.dock else 0), np.int32),
    )


@compiled
def reset_docking(scene: ArenaScene, state: ArenaState, docking: DockingData, planner: Planner, lane: int) -> None:
    """Select the dock that is nearest to the start, and count the moves to it on the freshly reset map."""
    dx, dy = find_nearest_entity(scene, state, lane, docking.docks)
    dock = docking.lanes[lane]
    dock.x = state.bodies[lane].x + dx
    dock.y = state.bodies[lane].y + dy
    dock.is_returning = 0
    if dock.x == math.inf:
        return
    queue_length = start_flood(planner, lane, dock.x, dock.y)
    head = 0
    while head < queue_length:
        queue_length = enqueue_neighbours(planner, lane, planner.visited[head], queue_length)
        head += 1
    for cell in range(len(planner.costs)):
        docking.move_counts[lane, cell] = planner.costs[cell]
    finish_flood(planner, queue_length)


@compiled
def should_return(state: ArenaState, docking: DockingData, planner: Planner, lane: int, x: float, y: float) -> bool:
    """Return whether the robot at (`x`, `y`) must drive to its dock. A return to charge lasts until it is charged."""
    dock = docking.lanes[lane]
    if dock.x == math.inf:
        return False
    column, row = convert_to_grid(planner, x, y)
    move_count = docking.move_counts[lane, select_start_cell(planner, lane, column, row)]
    charge = state.measures[lane].battery
    is_low = charge < docking.min_reserve + docking.reserve_per_move * move_count
    dock.is_returning = charge < 1 and (is_low or dock.is_returning > 0)
    return dock.is_returning > 0 or state.measures[lane].covered_fraction >= docking.final_fraction

"""The settings and the plans of the pedestrians, and the scratch arrays of their step."""

import math
from dataclasses import dataclass

import numpy as np

from evobot.config.pedestrians import Pedestrians, RingCrossing
from evobot.config.randomization import get_value_range
from evobot.geometry.pedestrians import count_destinations
from evobot.sim.crowd.orca import OrcaScratch, make_orca_scratch
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.native_struct import NativeStruct, make_float_fields, make_record_dtype, make_record_table
from evobot.sim.jit.vector import VECTOR_WIDTH
from evobot.world.arena import Arena

AGENT_RADIUS = 4  # the row of `WalkingData.agents` after X, Y, VX and VY
# Rows of `WalkingData.block`. SIGHT applies to other pedestrians, and MARGIN is that of both agents.
SPEED, SIGHT, ROBOT_SIGHT, INVERSE_HORIZON, MARGIN, PREFERRED_VX, PREFERRED_VY, NEW_VX, NEW_VY = range(9)
_WALL_HORIZON_SECONDS = 0.4
_MAX_UNSORTED_COUNT = 3 * VECTOR_WIDTH  # up to this many pedestrians, one cell is faster than a grid
_GROUP = make_record_dtype(
    **make_float_fields("min_speed max_speed preferred_speed inverse_horizon sight margin ring jitter"),
    **dict.fromkeys(("redirect_steps", "avoids_robot", "first_destination", "destination_count"), "i8"),
)
_PLAN = make_record_dtype(
    **make_float_fields("goal_x goal_y speed"),
    min_distance="f8",  # the shortest remaining distance so far
    timeout="f8",  # the seconds left in which to reduce that
    retreat_seconds="f8",  # the seconds left in which it makes way
    destination="i8",  # an index in `scene.destinations`, or -1
)


@dataclass(frozen=True)
class WalkingData(NativeStruct):
    """The data of the pedestrians' component."""

    width: float  # of the world
    height: float
    grid_spacing: float  # of `scene.walking_distances`
    wall_horizon: float
    groups: np.ndarray  # records of _GROUP
    group_indices: np.ndarray  # (pedestrians,)
    plans: np.ndarray  # (slots, pedestrians) of _PLAN
    # Scratch, for one slot. A cell is at least as wide as any pedestrian's sight.
    cell_size: float
    column_count: int
    row_count: int
    cell_indices: np.ndarray  # (pedestrians,)
    cell_ends: np.ndarray  # (cells + 1,)
    cell_ranks: np.ndarray  # (pedestrians,): the position of each among those of its cell
    order: np.ndarray  # (pedestrians,): the pedestrian in each column of `agents`. A column index is a rank
    agents: np.ndarray  # (5, columns): x, y, vx, vy and radius of the pedestrians by cell, and then of the robots
    block: np.ndarray  # (9, 16): the settings and the results of the pedestrians that are moved together
    orca: OrcaScratch


def get_wall_horizon(world: Arena) -> float:
    """Return the seconds for which a pedestrian's velocity stays clear of walls."""
    return max(_WALL_HORIZON_SECONDS, world.step_seconds)


def build_walking_data(world: Arena, slot_count: int) -> WalkingData:
    """Return the pedestrians' data for `slot_count` episodes."""
    counts = [group.count for group in world.pedestrians]
    count = sum(counts)
    destination_counts = [count_destinations(world, group) for group in world.pedestrians]
    groups = [
        _describe_group(world, group)
        | {"first_destination": sum(destination_counts[:index]), "destination_count": destination_counts[index]}
        for index, group in enumerate(world.pedestrians)
    ]
    cell_size = max(*(group.sight for group in world.pedestrians), math.sqrt(math.prod(world.size) / count))
    cell_size = cell_size if count > _MAX_UNSORTED_COUNT else max(world.size)
    column_count, row_count = (math.ceil(side / cell_size) for side in world.size)
    agent_count = count + sum(world.team_sizes)
    return WalkingData(
        *world.size,
        grid_spacing=world.walking_grid_spacing,
        wall_horizon=get_wall_horizon(world),
        groups=make_record_table(_GROUP, groups),
        group_indices=np.repeat(np.arange(len(counts)), counts),
        plans=allocate_aligned((slot_count, count), _PLAN),
        cell_size=cell_size,
        column_count=column_count,
        row_count=row_count,
        cell_indices=allocate_aligned(count, np.int64),
        cell_ends=allocate_aligned(column_count * row_count + 1, np.int64),
        cell_ranks=allocate_aligned(count, np.int64),
        order=allocate_aligned(count, np.int64),
        agents=allocate_aligned((5, (agent_count // VECTOR_WIDTH + 2) * VECTOR_WIDTH), np.float32),
        block=allocate_aligned((NEW_VY + 1, VECTOR_WIDTH), np.float32),
        orca=make_orca_scratch(agent_count),
    )


def _describe_group(world: Arena, group: Pedestrians) -> dict[str, float]:
    fields = {
        "min_speed": get_value_range(group.speed)[0],
        "max_speed": group.max_speed,
        "preferred_speed": group.preferred_speed or math.inf,
        "inverse_horizon": 1 / group.horizon_seconds,
        "sight": group.sight,
        "margin": group.margin,
        "avoids_robot": group.avoid_robot,
    }
    if isinstance(ring := group.destinations, RingCrossing):
        redirect_steps = world.count_steps(ring.redirect_seconds) if ring.redirect_seconds else 0
        fields |= {"ring": ring.ring, "jitter": ring.jitter, "redirect_steps": redirect_steps}
    return fields

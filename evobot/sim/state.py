"""The run-time state that every kind of world has: a batch with one slot per episode and one lane per robot.

Each lane also stores its episode's step counter and flags, so the phases can process eight lanes as one vector. In a
single-robot world, the slot index equals the lane index. Constant data is stored separately, in a scene.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evobot.geometry.walls import Walls
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.lanes import GROUP_SIZE, LaneTable, allocate_aligned, get_lane_group, make_lane_table
from evobot.sim.jit.memory import get_field_at
from evobot.sim.jit.native_struct import NativeStruct, Row, make_float_fields, make_record, make_record_dtype
from evobot.sim.jit.vector import VECTOR_WIDTH
from evobot.world import World
from evobot.world.compiled import cache_per_world

OPTIONS = make_record_dtype(
    steps="f8",  # the maximum episode length in control steps
    full_physics="f8",  # 1 to call Pymunk even when no contact is possible
)
# Flags are 0 or 1, as floats so that they can be read as vectors.
EPISODE = {
    "start": "i8",  # the index into the scene's starts
    "seed": "i8",  # the seed of the episode's noise
    "layout": "f8",  # the index into the scene's layouts
    "step": "f8",  # the number of completed control steps
    "running": "f8",
    "ended": "f8",  # terminated by the world's rules, not by the time limit
    "finished": "f8",  # the robot has arrived or stalled; the episode ends when its whole team has
    "restarting": "f8",  # the rules have requested that the robot return to its start pose
    "changed": "f8",  # the episode has begun or advanced since the sensors were last read
}


@dataclass(frozen=True)
class State(NativeStruct):
    """The mutable data of a batch of lanes. Each kind of world subclasses it with its own tables."""

    options: Row
    members: np.ndarray  # (slots, robots): the lanes of each slot's robots, ordered by team
    team_size: int  # the number of consecutive lanes that the team has in each slot
    episodes: LaneTable
    measures: np.ndarray  # (lanes,) records, with a field for each measure
    registers: LaneTable  # the rule interpreter's, with one row per register and lane; rule measures come first
    readings: np.ndarray  # (lanes, inputs + padding), so that a full vector can be stored at any input
    commands: np.ndarray  # (lanes, outputs)
    poses: np.ndarray  # (slots, bodies, 3): updated only on request, for recording and rendering


@dataclass(frozen=True, eq=False)
class EpisodeBatch:
    """The sampled initial conditions of `count` episodes."""

    scene: Any  # the `NativeStruct` of constants that the phases of this kind of world read
    count: int
    layouts: Sequence[Walls] = ()
    sample: Any = None  # an `ArenaSample`: the initial poses of all entities, for rendering


def make_shared_state_fields(
    lane_count: int, members: np.ndarray, measure_names: Sequence[str], body_count: int
) -> dict[str, Any]:
    """Return the fields of a new `State` that all teams share. `lane_count` must be a multiple of GROUP_SIZE."""
    return {
        "options": make_record(OPTIONS),
        "members": members.astype(np.uint32),
        "episodes": make_lane_table(EPISODE, lane_count),
        "measures": np.zeros(lane_count, make_record_dtype(**make_float_fields(" ".join(measure_names)))),
        "poses": np.zeros((len(members), body_count, 3)),
    }


def make_team_state_fields(
    world: World, lane_count: int, initial_registers: Sequence[float] | np.ndarray = ()
) -> dict[str, Any]:
    """Return the team-specific fields of a new `State`, for the team `world.team_index`."""
    table = make_lane_table(make_float_fields("value"), lane_count * len(initial_registers))
    np.asarray(table)["value"] = np.repeat(initial_registers, lane_count).reshape(-1, GROUP_SIZE)
    return {
        "team_size": world.team_sizes[world.team_index],
        "registers": table,
        "readings": allocate_aligned((lane_count, (len(world.inputs) // VECTOR_WIDTH + 2) * VECTOR_WIDTH), np.float32),
        "commands": np.zeros((lane_count, len(world.outputs)), np.float32),
    }


@inlined
def get_register(state: State, register_index: int, lane: int) -> Row:
    """Return the record of register `register_index` in `lane`, whose field is `value`."""
    return state.registers[register_index * len(state.episodes) + lane]


@inlined
def get_register_group(state: State, register_index: int, first_lane: int) -> Row:
    """Return register `register_index` of GROUP_SIZE lanes from `first_lane`, as a record with a vector `value`."""
    return get_lane_group(state.registers, register_index * len(state.episodes) + first_lane)


@cache_per_world
def get_rule_measures(world: World) -> list[str]:
    """Return the names of the measures that the rules of `world` define, which the first registers hold."""
    return [name for name in world.measures if name not in world.measure_fields]


@cache_per_world
def get_measures_dtype(world: World) -> Any:  # NumPy's stubs give a structured dtype no length
    """Return the record dtype of all measures: the built-in measures, then the rule measures.

    Compiled code stores the two groups separately, because each new record type would require recompilation.
    """
    return np.dtype([(name, "f8") for name in (*world.measure_fields, *get_rule_measures(world))])


@compiled
def compute_team_means(team: State, slot: int, means: np.ndarray) -> None:
    """Write each measure's mean over the robots of `team` in `slot` to `means`, in `get_measures_dtype` order.

    The mean is exact if the measure is equal for all robots.
    """
    first_lane = slot * team.team_size
    built_in_count = team.measures.itemsize // 8
    for index in range(len(means)):
        means[index] = _get_measure(team, first_lane, index, built_in_count)
        total_deviation = 0.0
        for lane in range(first_lane + 1, first_lane + team.team_size):
            value = _get_measure(team, lane, index, built_in_count)
            total_deviation += value - means[index] if value != means[index] else 0.0
        if total_deviation:
            means[index] += total_deviation / team.team_size


@inlined
def _get_measure(team: State, lane: int, index: int, built_in_count: int) -> float:
    return (
        get_field_at(team.measures[lane], index)
        if index < built_in_count
        else get_register(team, index - built_in_count, lane).value
    )

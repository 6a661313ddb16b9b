"""Allocates the state of a batch of arena episodes.

Lanes are ordered by team, and within a team by episode. The physics operates on the state of all lanes. Each team's
other components get a view of only that team's lanes, with separate readings, commands and registers.
"""

import dataclasses
from typing import Any

import numpy as np

from evobot.config import measures
from evobot.config.scene import expand_by_count
from evobot.sim.collision.shapes import Shapes
from evobot.sim.core.crowd_data import make_crowd
from evobot.sim.core.data import ROBOT, ArenaState
from evobot.sim.core.entities import get_entity_entries, get_team_color
from evobot.sim.core.floors import get_floor_shape
from evobot.sim.core.physics_data import BODY, make_multi_robot_data, make_physics, make_ray_scratch
from evobot.sim.jit.lanes import GROUP_SIZE, allocate_aligned, make_lane_table, round_up_to_groups
from evobot.sim.jit.vector import VECTOR_WIDTH
from evobot.sim.rules.bytecode import compile_bytecode, list_shared_values
from evobot.sim.state import make_shared_state_fields, make_team_state_fields
from evobot.world.arena import Arena

_PER_TEAM_FIELDS = ("registers", "readings", "commands", "clearances", "rays", "team_size")


def make_states(world: Arena, shapes: Shapes, slot_count: int) -> tuple[ArenaState, list[ArenaState]]:
    """Return the state of `slot_count` episodes, and the view of each team. With one team, the view is the state."""
    team_sizes = world.team_sizes
    team_count = len(team_sizes)
    passive_count = len(shapes.solids) - shapes.first_object  # the bodies of an episode that are not robots
    entity_count = len(get_entity_entries(world))
    alignment = VECTOR_WIDTH if world.is_multi_robot else GROUP_SIZE  # a controller processes VECTOR_WIDTH lanes
    first_lanes = np.cumsum([0, *(-(-slot_count * size // alignment) * alignment for size in team_sizes)]).tolist()
    lane_count = first_lanes[-1]
    if not world.is_multi_robot:
        slot_count = round_up_to_groups(slot_count)
    members = np.hstack(
        [
            first_lane + np.arange(slot_count * size).reshape(slot_count, size)
            for first_lane, size in zip(first_lanes, team_sizes, strict=False)
        ]
    )
    lane_slots = allocate_aligned(lane_count, np.uint32)
    lane_slots[members] = np.arange(slot_count)[:, None]
    robot_rows = np.repeat(np.arange(lane_count)[:, None], team_count, axis=1)
    passive_rows = lane_count + lane_slots[:, None] * passive_count + np.arange(passive_count)
    bodies = make_lane_table(BODY, lane_count + slot_count * passive_count)
    member_indices = np.divmod(members, GROUP_SIZE)
    np.asarray(bodies)["solid_index"][member_indices] = np.repeat(range(team_count), team_sizes)
    np.asarray(bodies)["index"][member_indices] = np.arange(sum(team_sizes))
    team_colors = [get_team_color(world, team_index) for team_index in range(team_count)]
    lane_colors = np.repeat(team_colors, np.diff(first_lanes), axis=0) / 255

    state = ArenaState(
        **make_shared_state_fields(
            lane_count, members, list(measures.ARENA), shapes.index_shift + shapes.first_door + world.pedestrian_count
        ),
        **_make_per_team_fields(world, lane_count),
        robots=make_lane_table(ROBOT, lane_count),
        bodies=bodies,
        all_bodies=bodies,
        rows=np.hstack([robot_rows, passive_rows]).astype(np.uint32),
        slots=lane_slots,
        eaten=allocate_aligned((slot_count, len(expand_by_count(world.food))), np.uint16),
        unswept=allocate_aligned((slot_count, *get_floor_shape(world)), np.uint8),
        absent=allocate_aligned((slot_count, entity_count), np.uint8),
        condition_failed=allocate_aligned((slot_count, entity_count), np.uint8),
        touched=allocate_aligned((lane_count, entity_count), np.uint8),
        shared=allocate_aligned((slot_count, len(list_shared_values(world)))),
        crowd=make_crowd(world, slot_count),
        physics=make_physics(world, shapes, lane_count, slot_count),
        multi_robot=make_multi_robot_data(world, shapes, slot_count, lane_colors),
    )
    if team_count == 1:
        return state, [state]
    return state, [
        _make_team_state(state, first_lane, _make_per_team_fields(team_view, end_lane - first_lane))
        for team_view, first_lane, end_lane in zip(world.team_views, first_lanes, first_lanes[1:], strict=False)
    ]


def _make_per_team_fields(team_view: Arena, lane_count: int) -> dict[str, Any]:
    """Return new values of `_PER_TEAM_FIELDS` for the team `team_view.team_index`."""
    scratch = {
        "clearances": allocate_aligned((lane_count, VECTOR_WIDTH), np.float32),
        "rays": make_ray_scratch(lane_count),
    }
    return make_team_state_fields(team_view, lane_count, compile_bytecode(team_view).registers) | scratch


def restore_team_views(state: ArenaState, teams: list[ArenaState]) -> tuple[ArenaState, list[ArenaState]]:
    """Return the states of a copied batch, rebuilt so that `teams` share the arrays of `state` again."""
    state = dataclasses.replace(state, all_bodies=state.bodies)
    if len(teams) == 1:
        return state, [state]
    return state, [
        _make_team_state(state, int(team.rows[0, 0]), {name: getattr(team, name) for name in _PER_TEAM_FIELDS})
        for team in teams
    ]


def _make_team_state(state: ArenaState, first_lane: int, team_fields: dict[str, Any]) -> ArenaState:
    """Return a view of one team's lanes of `state`, from `first_lane`, with its own `team_fields`."""
    lanes = slice(first_lane, first_lane + len(team_fields["commands"]))
    groups = slice(lanes.start // GROUP_SIZE, lanes.stop // GROUP_SIZE)
    shared = {name: getattr(state, name)[groups] for name in ("episodes", "robots", "bodies")}
    shared |= {name: getattr(state, name)[lanes] for name in ("measures", "rows", "slots", "touched")}
    physics = dataclasses.replace(state.physics, lanes=state.physics.lanes[groups])
    return dataclasses.replace(state, **shared, **team_fields, physics=physics)

"""The `battery` measure. The charge falls at a constant rate, and is restored at once on the dock."""

import math
from dataclasses import dataclass

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import find_entity_indices
from evobot.sim.core.markings import is_on_marking
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.program import Component
from evobot.world.arena import Arena


@dataclass(frozen=True)
class BatteryData(NativeStruct):
    """The capacity of the battery, and the steps that each lane has left."""

    capacity_steps: int
    docks: np.ndarray  # the entity indices of the markings that charge it
    remaining_steps: np.ndarray  # (lanes,)


def list_docks(world: Arena) -> np.ndarray:
    """Return the entity indices of the markings that `robot.dock` names."""
    return find_entity_indices(world, world.robot.dock, "marking") if world.robot.dock else np.zeros(0, np.int64)


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component that drains and charges the battery, and ends the episode when it is empty."""
    assert world.battery_seconds
    capacity_steps = math.ceil(round(world.battery_seconds / world.step_seconds, 9))
    data = BatteryData(capacity_steps, list_docks(world), allocate_aligned(lane_count, np.int64))
    return Component(data, step=_update_charge, begin=_reset_charge, measures=("battery",))


def _reset_charge(scene: ArenaScene, state: ArenaState, battery: BatteryData, lane: int) -> None:
    battery.remaining_steps[lane] = battery.capacity_steps
    state.measures[lane].battery = 1


def _update_charge(scene: ArenaScene, state: ArenaState, battery: BatteryData) -> None:
    for lane in range(len(state.episodes)):
        if not state.episodes[lane].running:
            continue
        battery.remaining_steps[lane] -= 1
        body = state.bodies[lane]
        for entity in battery.docks:
            is_present = not state.absent[state.slots[lane], entity]
            if is_present and is_on_marking(scene.markings, entity - scene.entities.first_marking, body.x, body.y):
                battery.remaining_steps[lane] = battery.capacity_steps
        state.measures[lane].battery = battery.remaining_steps[lane] / battery.capacity_steps
        if battery.remaining_steps[lane] == 0:
            state.episodes[lane].ended = 1

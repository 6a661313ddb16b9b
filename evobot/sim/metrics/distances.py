"""Distances to entities that may be absent. The distance to an absent entity is the world's diagonal."""

import math
from dataclasses import dataclass

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import CARRIED, find_entity_indices
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.program import Component
from evobot.sim.queries.nearest import find_nearest_entity
from evobot.world.arena import Arena


@inlined
def is_carrying_any(state: ArenaState, lane: int, entities: np.ndarray) -> bool:
    """Return whether the robot in `lane` carries one of `entities` that is not hidden by a `when` condition."""
    cargo = state.robots[lane].cargo
    if cargo and state.absent[state.slots[lane], cargo] == CARRIED:
        for index in range(len(entities)):
            if entities[index] == cargo:
                return True
    return False


@inlined
def compute_nearest_distance(scene: ArenaScene, state: ArenaState, lane: int, entities: np.ndarray) -> float:
    """Return the distance in cm from the robot in `lane` to the nearest of `entities` that is on the floor.

    If none is on the floor, return 0 if the robot carries one, and otherwise `scene.entities.absent_distance`.
    """
    dx, dy = find_nearest_entity(scene, state, lane, entities)
    if abs(dx) < math.inf:
        return length(dx, dy)
    return 0.0 if is_carrying_any(state, lane, entities) else scene.entities.absent_distance


@dataclass(frozen=True)
class LightEntities(NativeStruct):
    """The entity indices of all lights."""

    entities: np.ndarray


def build_light_distance(world: Arena, lane_count: int) -> Component:
    """Return the component that measures the distance to the nearest light."""
    lights = LightEntities(find_entity_indices(world, None, "light"))
    return Component(lights, measure=_measure_light_distance, measures=("light_distance",))


def _measure_light_distance(scene: ArenaScene, state: ArenaState, lights: LightEntities, lane: int) -> None:
    state.measures[lane].light_distance = compute_nearest_distance(scene, state, lane, lights.entities)

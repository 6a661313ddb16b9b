"""Object measures: the total displacement of the objects, and the distance from the robot to the nearest one."""

from dataclasses import dataclass

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import find_entity_indices
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.metrics.distances import compute_nearest_distance
from evobot.sim.physics.bodies import get_body
from evobot.sim.program import Component
from evobot.world.arena import Arena


@dataclass(frozen=True)
class ObjectData(NativeStruct):
    """The entity indices of all objects."""

    entities: np.ndarray


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component for the `object_distance` and `pushed` measures."""
    return Component(
        ObjectData(find_entity_indices(world, None, "object")),
        measure=_write_measures,
        measures=("object_distance", "pushed"),
    )


def _write_measures(scene: ArenaScene, state: ArenaState, objects: ObjectData, lane: int) -> None:
    measures = state.measures[lane]
    measures.object_distance = compute_nearest_distance(scene, state, lane, objects.entities)
    measures.pushed = 0.0
    for entity in range(scene.shapes.first_object, scene.shapes.first_mover):
        body = get_body(state, lane, entity)
        start = scene.poses[state.episodes[lane].start, body.index]
        measures.pushed += length(body.x - start.x, body.y - start.y)

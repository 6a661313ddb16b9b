"""The `light` measure: the light intensity at the robot, averaged over a full episode."""

from dataclasses import dataclass

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import find_entity_indices
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import minimum
from evobot.sim.program import Component
from evobot.sim.queries.sources import compute_visible_intensity
from evobot.world.arena import Arena


@dataclass(frozen=True)
class LightData(NativeStruct):
    """The entity indices of all lights."""

    entities: np.ndarray


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component that accumulates light intensity."""
    return Component(LightData(find_entity_indices(world, None, "light")), step=_accumulate_light, measures=("light",))


def _accumulate_light(scene: ArenaScene, state: ArenaState, lights: LightData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].running:
            body = state.bodies[lane]
            total = 0.0
            for index in range(len(lights.entities)):
                if not state.absent[state.slots[lane], lights.entities[index]]:
                    light = scene.lights[state.episodes[lane].start, index]
                    total += compute_visible_intensity(scene, state, lane, light, body.x, body.y)
            state.measures[lane].light += minimum(total, 1.0) / state.options.steps

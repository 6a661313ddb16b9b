"""The detour sensor: the robot's goal distance minus the running minimum of that distance.

That minimum is the only state of a bug algorithm, which follows a wall until the goal distance falls below it.
"""

import math
from dataclasses import dataclass

from evobot.config.sensors import Detour
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import minimum
from evobot.sim.program import Component
from evobot.world.arena import Arena


@dataclass(frozen=True)
class DetourSensorData(NativeStruct):
    """The settings of a detour sensor."""

    first_input: int
    range: float  # the detour that reads 1
    drift: float  # centimetres per step


def build_component(world: Arena, sensor: Detour, first_input: int, lane_count: int) -> Component:
    """Return the detour sensor component."""
    return Component(DetourSensorData(first_input, sensor.range, sensor.drift * world.step_seconds), step=_read_detour)


def _read_detour(scene: ArenaScene, state: ArenaState, sensor: DetourSensorData) -> None:
    for lane in range(len(state.episodes)):
        body = state.bodies[lane]
        robot = state.robots[lane]
        if state.episodes[lane].changed:
            distance = length(robot.goal_x - body.x - robot.error_x, robot.goal_y - body.y - robot.error_y)
            if distance == math.inf or state.absent[state.slots[lane], scene.entities.goal]:
                robot.best_goal_distance = math.inf
                state.readings[lane, sensor.first_input] = 0
            else:
                robot.best_goal_distance = minimum(robot.best_goal_distance + sensor.drift, distance)
                state.readings[lane, sensor.first_input] = minimum(
                    (distance - robot.best_goal_distance) / sensor.range, 1.0
                )

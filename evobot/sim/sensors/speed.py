"""The speed sensor: the robot's actual speed and turn rate in the last step, as fractions of their maximums."""

import math
from dataclasses import dataclass

from evobot.config.sensors import SpeedSensor
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.maths import clip
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.program import Component
from evobot.world.arena import Arena


@dataclass(frozen=True)
class SpeedSensorData(NativeStruct):
    """The scales of a speed sensor."""

    first_input: int
    max_speed: float  # cm/s
    max_turn: float  # rad/s
    reads_turn: bool
    reads_sideways: bool
    reads_wheel_speed: bool


def build_component(world: Arena, sensor: SpeedSensor, first_input: int, lane_count: int) -> Component:
    """Return the speed sensor component."""
    data = SpeedSensorData(
        first_input=first_input,
        max_speed=world.robot.max_speed,
        max_turn=math.radians(world.robot.max_turn_rate),
        reads_turn=sensor.turn,
        reads_sideways=sensor.sideways,
        reads_wheel_speed=world.tyres is not None,
    )
    return Component(data, step=_read_speed)


def _read_speed(scene: ArenaScene, state: ArenaState, sensor: SpeedSensorData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].changed:
            body = state.bodies[lane]
            speed = ((body.x - body.last_x) * body.cos + (body.y - body.last_y) * body.sin) * (1 / scene.dt)
            if sensor.reads_wheel_speed and not state.robots[lane].touching_wall:
                speed = state.robots[lane].wheel_speed
            state.readings[lane, sensor.first_input] = clip(speed / sensor.max_speed, -1, 1)
            if sensor.reads_turn:
                turn = (body.angle - body.last_angle) * (1 / scene.dt)
                state.readings[lane, sensor.first_input + 1] = clip(turn / sensor.max_turn, -1, 1)
            if sensor.reads_sideways:
                left = ((body.y - body.last_y) * body.cos - (body.x - body.last_x) * body.sin) * (1 / scene.dt)
                state.readings[lane, sensor.first_input + 1 + sensor.reads_turn] = clip(left / sensor.max_speed, -1, 1)

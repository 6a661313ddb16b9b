"""The holonomic drive: forward, left and turn, as with omni or mecanum wheels.

The translation is limited to `max_speed` in any direction, and is in the robot's frame at the start of the step.
"""

import math

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.drives.motors import DriveData, build_drive_data, reset_motors
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.maths import clip, cos_sin, length, sample_gaussian
from evobot.sim.program import Component
from evobot.world.arena import Arena

_FIRST_NOISE_CHANNEL = 8200


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the holonomic drive component."""
    data = build_drive_data(world, lane_count, world.robot.max_turn_rate)
    return Component(data, step=_actuate_motors, begin=reset_motors, restart=reset_motors)


@inlined
def _read_command(state: ArenaState, drive: DriveData, lane: int, index: int) -> float:
    command = state.commands[lane, index]
    is_enabled = state.episodes[lane].step >= drive.wait_steps and not math.isnan(command)
    return clip(float(command), -1.0, 1.0) if is_enabled else 0.0


def _actuate_motors(scene: ArenaScene, state: ArenaState, drive: DriveData) -> None:
    for lane in range(len(state.episodes)):
        motors = drive.motors[lane]
        forward = _read_command(state, drive, lane, 0)
        left = _read_command(state, drive, lane, 1)
        turn = _read_command(state, drive, lane, 2) * drive.max_turn
        scale = drive.max_speed / max(length(forward, left), 1.0)
        forward_change = max(forward * scale, -drive.max_reverse) - motors.speed
        left_change = left * scale - motors.lateral
        fraction = min(drive.speed_ramp / (length(forward_change, left_change) + 1e-12), 1.0)
        motors.speed += fraction * forward_change
        motors.lateral += fraction * left_change
        motors.turn = clip(turn, motors.turn - drive.turn_ramp, motors.turn + drive.turn_ramp)
        robot = state.robots[lane]
        robot.commanded_speed = motors.speed * state.episodes[lane].running
        robot.commanded_lateral = motors.lateral * state.episodes[lane].running
        robot.commanded_turn = motors.turn * state.episodes[lane].running


def finish_commands(scene: ArenaScene, state: ArenaState, drive: DriveData) -> None:
    """Add `drive.noise` to each axis, and express the translation in the frame after the step's rotation."""
    for lane in range(len(state.episodes)):
        episode = state.episodes[lane]
        robot = state.robots[lane]
        if drive.noise:
            step = int(episode.step)
            robot.commanded_speed *= 1 + drive.noise * sample_gaussian(episode.seed, step, _FIRST_NOISE_CHANNEL)
            robot.commanded_lateral *= 1 + drive.noise * sample_gaussian(episode.seed, step, _FIRST_NOISE_CHANNEL + 1)
            robot.commanded_turn *= 1 + drive.noise * sample_gaussian(episode.seed, step, _FIRST_NOISE_CHANNEL + 2)
        cos, sin = cos_sin(robot.commanded_turn * scene.dt)
        forward = robot.commanded_speed
        robot.commanded_speed = cos * forward + sin * robot.commanded_lateral
        robot.commanded_lateral = cos * robot.commanded_lateral - sin * forward

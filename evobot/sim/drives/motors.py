"""Operations common to the drives: command decoding, acceleration limits and wheel noise."""

import math
from dataclasses import dataclass

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import LaneTable, make_lane_table
from evobot.sim.jit.maths import clip, sample_gaussian
from evobot.sim.jit.memory import clear_record
from evobot.sim.jit.native_struct import NativeStruct, Row, make_float_fields
from evobot.sim.jit.vector import Vector, maximum, minimum, where
from evobot.world.arena import Arena

# Random channels that no input uses.
_LEFT_NOISE_CHANNEL = 8190
_RIGHT_NOISE_CHANNEL = 8191
# `speed` and `turn` are the values after the ramp and before the noise.
_MOTOR_FIELDS = make_float_fields("first_command second_command speed lateral turn")


@dataclass(frozen=True)
class DriveData(NativeStruct):
    """A drive's limits and motor state, in cm, radians and seconds. For a car, "turn" is the steering angle."""

    motors: LaneTable
    uses_wheel_commands: bool  # whether the commands are left and right
    wait_steps: float
    max_speed: float
    max_reverse: float  # or infinity
    max_turn: float
    speed_ramp: float  # the maximum speed change per step
    turn_ramp: float
    speed_step: float  # the quantisation step of the target, or 0 for none
    turn_step: float
    speed_steps: float  # max_speed / speed_step
    turn_steps: float
    half_axle: float
    wheelbase: float  # or 0
    wheel_limit: float  # or 0
    noise: float


def build_drive_data(world: Arena, lane_count: int, max_turn: float) -> DriveData:
    """Return the drive data for `world.robot`. `max_turn` is in degrees per second, or degrees for a car."""
    robot = world.robot
    ramp_fraction = world.step_seconds / robot.ramp_seconds if robot.ramp_seconds else math.inf
    return DriveData(
        motors=make_lane_table(_MOTOR_FIELDS, lane_count),
        uses_wheel_commands=robot.command == "wheels",
        wait_steps=round(world.episode.wait / world.step_seconds),
        max_speed=robot.max_speed,
        max_reverse=math.inf if robot.max_reverse is None else robot.max_reverse,
        max_turn=math.radians(max_turn),
        speed_ramp=robot.max_speed * ramp_fraction,
        turn_ramp=math.radians(max_turn) * ramp_fraction,
        speed_step=robot.speed_step,
        turn_step=math.radians(robot.turn_step),
        speed_steps=robot.max_speed / (robot.speed_step or math.inf),
        turn_steps=max_turn / (robot.turn_step or math.inf),
        half_axle=robot.axle / 2,
        wheelbase=robot.wheelbase or 0,
        wheel_limit=robot.wheel_limit or 0,
        noise=robot.noise,
    )


def reset_motors(scene: ArenaScene, state: ArenaState, drive: DriveData, lane: int) -> None:
    """Set the motor state of `lane` to zero."""
    clear_record(drive.motors[lane])


@inlined
def read_commands(state: ArenaState, drive: DriveData) -> None:
    """Copy the two drive commands of every lane to `drive.motors`."""
    for lane in range(len(state.episodes)):
        motors = drive.motors[lane]
        motors.first_command = state.commands[lane, 0]
        motors.second_command = state.commands[lane, 1]


@inlined
def _sanitize_command(value: Vector, is_enabled: Vector) -> Vector:
    return where(is_enabled & (value == value), clip(value, -1.0, 1.0), 0.0)  # NaN stops the motor


@inlined
def compute_motor_targets(drive: DriveData, motors: Row, is_enabled: Vector) -> tuple[Vector, Vector]:
    """Return the target speed and turn for the commands of a lane group. Both are 0 where not `is_enabled`."""
    first_command = _sanitize_command(motors.first_command, is_enabled)
    second_command = _sanitize_command(motors.second_command, is_enabled)
    if drive.uses_wheel_commands:
        first_command, second_command = (first_command + second_command) * 0.5, (second_command - first_command) * 0.5
    speed = (
        np.rint(first_command * drive.speed_steps) * drive.speed_step
        if drive.speed_step
        else first_command * drive.max_speed
    )
    turn = (
        np.rint(second_command * drive.turn_steps) * drive.turn_step
        if drive.turn_step
        else second_command * drive.max_turn
    )
    return maximum(speed, -drive.max_reverse), turn


@inlined
def compute_wheel_limit_scale(drive: DriveData, speed: Vector, turn_rate: Vector) -> Vector:
    """Return the factor, at most 1, that scales the motion to keep the faster wheel within `drive.wheel_limit`."""
    return minimum(drive.wheel_limit / (abs(speed) + abs(turn_rate) * drive.half_axle), 1.0)


@inlined
def ramp_motors(drive: DriveData, motors: Row, speed: Vector, turn: Vector) -> None:
    """Move the motor state towards `speed` and `turn`, by at most the per-step limits."""
    motors.speed = clip(speed, motors.speed - drive.speed_ramp, motors.speed + drive.speed_ramp)
    motors.turn = clip(turn, motors.turn - drive.turn_ramp, motors.turn + drive.turn_ramp)


def add_wheel_noise(scene: ArenaScene, state: ArenaState, drive: DriveData) -> None:
    """Multiply each wheel's commanded speed by 1 plus Gaussian noise with standard deviation `drive.noise`."""
    for lane in range(len(state.episodes)):
        episode = state.episodes[lane]
        robot = state.robots[lane]
        speed = robot.commanded_speed
        turn_speed = robot.commanded_turn * drive.half_axle
        step = int(episode.step)
        left = (speed - turn_speed) * (1 + drive.noise * sample_gaussian(episode.seed, step, _LEFT_NOISE_CHANNEL))
        right = (speed + turn_speed) * (1 + drive.noise * sample_gaussian(episode.seed, step, _RIGHT_NOISE_CHANNEL))
        robot.commanded_speed = (left + right) / 2
        robot.commanded_turn = (right - left) / (2 * drive.half_axle)

"""Motor faults: dead band, latency, first-order lag, and wheel gain mismatch.

The faults apply to each wheel in that order. A step's speed is the exact mean over the step, so the latency need not be
an integer number of steps. A car has one motor, so only latency and lag affect its turning separately.
A holonomic robot has its forward and its lateral axis in place of the two wheels.
"""

import math
from dataclasses import dataclass

import numpy as np

from evobot.config.randomization import get_value_range
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import length, sample_episode_value
from evobot.sim.jit.native_struct import NativeStruct, Row, make_float_fields, make_record_dtype
from evobot.sim.program import Component
from evobot.world.arena import Arena

# Parameters sampled per robot and episode. The latency is in steps, and the dead band in cm/s.
_PARAMETER_NAMES = ("latency", "lag", "dead_band", "left_gain", "right_gain", "speed_gain", "turn_gain")
_LATENCY = 0
_LAG = 1
_DEAD_BAND = 2
_LEFT_GAIN = 3
_RIGHT_GAIN = 4
_SPEED_GAIN = 5
_TURN_GAIN = 6
_WHEEL_STATE = make_record_dtype(**make_float_fields("speed lateral turn decay mean_decay"))


@dataclass(frozen=True)
class MotorFaultData(NativeStruct):
    """The fault parameters and per-lane motor state of a team."""

    half_axle: float
    is_car: bool
    is_holonomic: bool
    turns_with_speed: bool  # whether the maximum turn rate is proportional to `max_speed`
    ranges: np.ndarray  # (parameters, 2): sampling ranges
    values: np.ndarray  # (lanes, parameters): sampled values
    history: np.ndarray  # (lanes, steps, 3): a ring buffer of the commanded speeds, turn rates and lateral speeds
    wheels: np.ndarray  # (lanes,): the velocity at the end of a step, and the lag's final and mean decay factors


def has_motor_faults(world: Arena) -> bool:
    """Return whether the robot has a motor fault, or a randomised `max_speed` or `max_turn`."""
    robot = world.robot
    is_randomized = any(low < high for low, high in (get_value_range(robot.max_speed), get_value_range(robot.max_turn)))
    return bool(robot.latency or robot.lag or robot.dead_band or robot.mismatch or is_randomized)


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component that applies motor faults to the commanded motion."""
    robot = world.robot
    dt = world.step_seconds
    ranges = np.array(
        [
            get_value_range(robot.latency),
            get_value_range(robot.lag),
            get_value_range(robot.dead_band),
            *[get_value_range(robot.mismatch)] * 2,
        ]
    )
    ranges = np.vstack(
        [
            ranges,
            np.divide(get_value_range(robot.max_speed), robot.max_speed),
            np.divide(get_value_range(robot.max_turn), robot.max_turn),
        ]
    )
    ranges[_LATENCY] = (ranges[_LATENCY] / dt).round(9)
    ranges[_DEAD_BAND] = ranges[_DEAD_BAND] * robot.max_speed
    history = allocate_aligned((lane_count, int(ranges[_LATENCY, 1]) + 2, 3))
    faults = MotorFaultData(
        half_axle=robot.axle / 2,
        is_holonomic=robot.command == "holonomic",
        is_car=robot.command == "steer",
        turns_with_speed=robot.command in ("wheels", "steer"),
        ranges=ranges,
        values=allocate_aligned((lane_count, len(_PARAMETER_NAMES))),
        history=history,
        wheels=allocate_aligned(lane_count, _WHEEL_STATE),
    )
    return Component(faults, step=_apply_faults, begin=_sample_faults, restart=_reset_wheels)


def _sample_faults(scene: ArenaScene, state: ArenaState, faults: MotorFaultData, lane: int) -> None:
    values = faults.values[lane]
    seed = state.episodes[lane].seed
    for index in range(len(values)):
        values[index] = sample_episode_value(faults.ranges[index, 0], faults.ranges[index, 1], seed, index)
    mismatch = values[_LEFT_GAIN]
    values[_LEFT_GAIN] = sample_episode_value(1 - mismatch, 1.0, seed, len(values))
    values[_RIGHT_GAIN] = sample_episode_value(1 - mismatch, 1.0, seed, len(values) + 1)
    values[_TURN_GAIN] = values[_SPEED_GAIN] if faults.turns_with_speed else values[_TURN_GAIN]
    wheels = faults.wheels[lane]
    wheels.decay = math.exp(-scene.dt / values[_LAG]) if values[_LAG] else 0.0
    wheels.mean_decay = (1 - wheels.decay) * values[_LAG] / scene.dt
    _reset_wheels(scene, state, faults, lane)


@inlined
def _reset_wheels(scene: ArenaScene, state: ArenaState, faults: MotorFaultData, lane: int) -> None:
    faults.wheels[lane].speed = faults.wheels[lane].lateral = faults.wheels[lane].turn = 0.0
    for step in range(faults.history.shape[1]):
        faults.history[lane, step, 0] = faults.history[lane, step, 1] = faults.history[lane, step, 2] = 0.0


def _apply_faults(scene: ArenaScene, state: ArenaState, faults: MotorFaultData) -> None:
    history_length = faults.history.shape[1]
    for lane in range(len(state.episodes)):
        if not state.episodes[lane].running:
            continue
        robot = state.robots[lane]
        values = faults.values[lane]
        history = faults.history[lane]
        wheels = faults.wheels[lane]
        write_index = int(state.episodes[lane].step) % history_length
        latency_steps = int(values[_LATENCY])
        history[write_index, 0], history[write_index, 1] = _apply_dead_band(faults, robot, values[_DEAD_BAND])
        newer_index = (write_index + history_length - latency_steps) % history_length
        older_index = (write_index + history_length - latency_steps - 1) % history_length
        fraction = values[_LATENCY] - latency_steps
        speed = history[newer_index, 0] + fraction * (history[older_index, 0] - history[newer_index, 0])
        turn = history[newer_index, 1] + fraction * (history[older_index, 1] - history[newer_index, 1])
        errors = wheels.speed - speed, wheels.turn - turn
        wheels.speed = speed + errors[0] * wheels.decay
        wheels.turn = turn + errors[1] * wheels.decay
        speed = (speed + errors[0] * wheels.mean_decay) * values[_SPEED_GAIN]
        turn = (turn + errors[1] * wheels.mean_decay) * values[_TURN_GAIN]
        if faults.is_holonomic:
            is_moving = length(robot.commanded_speed, robot.commanded_lateral) >= values[_DEAD_BAND]
            history[write_index, 2] = robot.commanded_lateral * is_moving
            lateral = history[newer_index, 2] + fraction * (history[older_index, 2] - history[newer_index, 2])
            error = wheels.lateral - lateral
            wheels.lateral = lateral + error * wheels.decay
            robot.commanded_speed = speed * values[_LEFT_GAIN]
            robot.commanded_lateral = (lateral + error * wheels.mean_decay) * values[_SPEED_GAIN] * values[_RIGHT_GAIN]
            robot.commanded_turn = turn
            continue
        right_gain = values[_LEFT_GAIN] if faults.is_car else values[_RIGHT_GAIN]
        left = (speed - turn * faults.half_axle) * values[_LEFT_GAIN]
        right = (speed + turn * faults.half_axle) * right_gain
        robot.commanded_speed = (left + right) / 2
        robot.commanded_turn = (right - left) / (2 * faults.half_axle)


@inlined
def _apply_dead_band(faults: MotorFaultData, robot: Row, threshold: float) -> tuple[float, float]:
    """Return the speed and turn rate after zeroing each wheel that is commanded below `threshold` cm/s."""
    speed = robot.commanded_speed
    turn_speed = robot.commanded_turn * faults.half_axle
    if faults.is_holonomic:
        is_moving = length(speed, robot.commanded_lateral) >= threshold
        return speed * is_moving, robot.commanded_turn * (is_moving or abs(turn_speed) >= threshold)
    if faults.is_car:
        return (speed, robot.commanded_turn) if abs(speed) >= threshold else (0.0, 0.0)
    left = (speed - turn_speed) * (abs(speed - turn_speed) >= threshold)
    right = (speed + turn_speed) * (abs(speed + turn_speed) >= threshold)
    return (left + right) / 2, (right - left) / (2 * faults.half_axle)

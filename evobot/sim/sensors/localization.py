"""Localization faults: the error of the pose from which the goal, detour and path sensors compute their readings.

Odometry drift integrates the robot's motion with three constant errors, sampled for each episode: in the scales of
distance and of rotation, and a curvature. Pose noise is a bounded error on top of that, as from a particle filter: a
first-order Gauss-Markov process in each of x, y and the heading.
"""

import math
from dataclasses import dataclass

import numpy as np

from evobot.config.randomization import get_value_range
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import cos_sin, length, sample_episode_value, sample_gaussian
from evobot.sim.jit.memory import clear_record
from evobot.sim.jit.native_struct import NativeStruct, make_float_fields, make_record_dtype
from evobot.sim.program import Component
from evobot.world.arena import Arena

_CORRELATION_SECONDS = 2.0
_CURVATURE_LENGTH = 100.0  # centimetres over which the heading drifts by up to `odometry_drift` radians
_FIRST_SAMPLE_INDEX = 50  # lower indices belong to the drive
_FIRST_NOISE_CHANNEL = 8170
_LANE_ERRORS = make_record_dtype(
    **make_float_fields("position_deviation heading_deviation distance_error rotation_error curvature"),
    **make_float_fields("drift_x drift_y drift_angle noise_x noise_y noise_angle"),
)


@dataclass(frozen=True)
class LocalizationData(NativeStruct):
    """The fault parameters, and each lane's errors."""

    decay: float  # of the noise, per step
    ranges: np.ndarray  # (3, 2): the sampling ranges of the position noise, the heading noise and the drift
    errors: np.ndarray  # (lanes,) of _LANE_ERRORS


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component that writes each robot's pose error. It must run before the sensors."""
    robot = world.robot
    ranges = np.array(
        [get_value_range(value) for value in (robot.pose_noise, robot.heading_noise, robot.odometry_drift)]
    )
    data = LocalizationData(
        decay=math.exp(-world.step_seconds / _CORRELATION_SECONDS),
        ranges=ranges * [[1.0], [math.radians(1)], [1.0]],
        errors=allocate_aligned(lane_count, _LANE_ERRORS),
    )
    return Component(data, step=_update_errors, begin=_sample_parameters, restart=_reset_drift)


@inlined
def get_estimated_pose(state: ArenaState, lane: int) -> tuple[float, float, float, float]:
    """Return the robot's estimate of its x and y, and of the cosine and sine of its heading."""
    body = state.bodies[lane]
    robot = state.robots[lane]
    cos, sin = cos_sin(body.angle + robot.error_angle) if robot.error_angle else (body.cos, body.sin)
    return body.x + robot.error_x, body.y + robot.error_y, cos, sin


@inlined
def apply_pose_error(state: ArenaState, lane: int, offset: tuple[float, float]) -> tuple[float, float]:
    """Return the world-frame `offset` of a mapped position, as the robot computes it from its estimated pose."""
    robot = state.robots[lane]
    dx = offset[0] - robot.error_x
    dy = offset[1] - robot.error_y
    if not (robot.error_angle and abs(dx) < math.inf):
        return dx, dy
    cos, sin = cos_sin(robot.error_angle)
    return cos * dx + sin * dy, cos * dy - sin * dx


def _sample_parameters(scene: ArenaScene, state: ArenaState, localization: LocalizationData, lane: int) -> None:
    errors = localization.errors[lane]
    ranges = localization.ranges
    seed = state.episodes[lane].seed
    clear_record(errors)
    errors.position_deviation = sample_episode_value(ranges[0, 0], ranges[0, 1], seed, _FIRST_SAMPLE_INDEX)
    errors.heading_deviation = sample_episode_value(ranges[1, 0], ranges[1, 1], seed, _FIRST_SAMPLE_INDEX + 1)
    drift = sample_episode_value(ranges[2, 0], ranges[2, 1], seed, _FIRST_SAMPLE_INDEX + 2)
    errors.distance_error = sample_episode_value(-drift, drift, seed, _FIRST_SAMPLE_INDEX + 3)
    errors.rotation_error = sample_episode_value(-drift, drift, seed, _FIRST_SAMPLE_INDEX + 4)
    errors.curvature = sample_episode_value(-drift, drift, seed, _FIRST_SAMPLE_INDEX + 5) / _CURVATURE_LENGTH


def _reset_drift(scene: ArenaScene, state: ArenaState, localization: LocalizationData, lane: int) -> None:
    errors = localization.errors[lane]
    errors.drift_x = errors.drift_y = errors.drift_angle = 0.0


def _update_errors(scene: ArenaScene, state: ArenaState, localization: LocalizationData) -> None:
    for lane in range(len(state.episodes)):
        episode = state.episodes[lane]
        if not episode.changed:
            continue
        errors = localization.errors[lane]
        if errors.distance_error:
            body = state.bodies[lane]
            dx = body.x - body.last_x
            dy = body.y - body.last_y
            cos, sin = cos_sin(errors.drift_angle)
            errors.drift_x += (1 + errors.distance_error) * (cos * dx - sin * dy) - dx
            errors.drift_y += (1 + errors.distance_error) * (sin * dx + cos * dy) - dy
            errors.drift_angle += errors.rotation_error * (body.angle - body.last_angle)
            errors.drift_angle += errors.curvature * length(dx, dy)
        step = int(episode.step)
        decay = localization.decay if step else 0.0
        gain = math.sqrt(1 - decay * decay)
        errors.noise_x = decay * errors.noise_x + gain * sample_gaussian(episode.seed, step, _FIRST_NOISE_CHANNEL)
        errors.noise_y = decay * errors.noise_y + gain * sample_gaussian(episode.seed, step, _FIRST_NOISE_CHANNEL + 1)
        errors.noise_angle = decay * errors.noise_angle + gain * sample_gaussian(
            episode.seed, step, _FIRST_NOISE_CHANNEL + 2
        )
        robot = state.robots[lane]
        robot.error_x = errors.drift_x + errors.position_deviation * errors.noise_x
        robot.error_y = errors.drift_y + errors.position_deviation * errors.noise_y
        robot.error_angle = errors.drift_angle + errors.heading_deviation * errors.noise_angle

"""The candidate velocities of a `velocities` controller and their features, for the compiled and the torch net.

Each candidate is a command with a predicted trajectory in the robot's frame. Tracked pedestrians and movers are
extrapolated at constant velocity. A candidate's features are, in order:
- for each horizon, the proximity of the nearest track, 2 / (1 + d²), where d is 1 at a contact;
- for each horizon, a soft count of the tracks within `CROWDING_DISTANCE`;
- for three points along it, the proximity of the nearest ray hit, 2 / (1 + d⁴), if the robot has rays;
- those of `MOTION_FEATURES`.

None depends on the order of the tracks, and none on the heading of a holonomic robot with no rays.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from evobot.config.planner_sensors import PathSensor
from evobot.config.sensors import TRACK_SPEED_SCALE, Bearing, RangeSensor, SpeedSensor, Tracker
from evobot.config.shapes import Disc

MOTION_FEATURES = ("progress", "final progress", "sideways", "continuity", "speed", "alignment")
SCORE_GAIN = 3.0  # before the softmax
CROWDING_DISTANCE = 2.2  # in contact distances
CROWDING_GAIN = 0.5
ABSENT_DISTANCE = 1e3  # in contact distances, at which a missing track or ray hit is placed
MISS_READING = 0.97  # a ray that reads more than this may be a miss with noise
_COMMAND_GAIN = 1.1  # since a blend of directions is slower than each
_WALL_SAMPLE_RADII = (0.7, 1.6, 3.0)  # along a trajectory at top speed; no wall fits between two
_WALL_CONTACT_RADII = 1.15
_PROGRESS_SECONDS = 1.0
_TURN_SECONDS = 0.3  # the time constant with which a candidate turns to its direction
_TRAJECTORY_STEP_SECONDS = 0.02
_DEFAULT_TRACK_RADIUS = 25.0
# The direction in degrees and the fraction of top speed of each candidate.
_HOLONOMIC_CANDIDATES = (*((22.5 * i, 1.0) for i in range(16)), *((45.0 * i, 0.5) for i in range(8)), (0.0, 0.0))
_DIFFERENTIAL_CANDIDATES = (
    *((degrees, 1.0) for degrees in (0, 15, -15, 35, -35, 60, -60, 95, -95, 150, -150)),
    *((degrees, 0.45) for degrees in (0, 25, -25, 60, -60)),
    *((degrees, -0.7) for degrees in (0, 40, -40)),
    *((degrees, 0.0) for degrees in (0, 30, -30, 120, -120)),
)


class VelocityLayout(NamedTuple):
    """The constant arrays of a `velocities` controller. Input index `len(world.inputs)` is a constant 0."""

    commands: np.ndarray  # (candidates, outputs)
    facing_gains: np.ndarray  # (outputs,): times the sine of the target's bearing, added to the commands
    velocities: np.ndarray  # (2, candidates): the mean forward and left velocity, as a fraction of top speed
    headings: np.ndarray  # (2, candidates): the unit heading that results; zeros for a holonomic robot
    # For the tracks, in contact distances:
    track_inputs: np.ndarray  # (5, tracks)
    track_points: np.ndarray  # (2, candidates, horizons): each trajectory from rest
    track_gains: np.ndarray  # (3, horizons): the offset per unit of a track's position and velocity, and of own speed
    # For the rays, in their contact distance:
    ray_inputs: np.ndarray  # (rays,)
    ray_hits: np.ndarray  # (4, rays): a hit is at ([0] + [1] x the reading, [2] + [3] x the reading)
    wall_points: np.ndarray  # (2, candidates, samples), with no samples if there are no rays
    wall_drifts: np.ndarray  # (samples,): the offset per unit of own speed
    target_inputs: np.ndarray  # (3,): the cosine and sine of the target's bearing, and its distance
    speed_inputs: np.ndarray  # (2,): forward and left
    context: np.ndarray  # the indices of the target's distance and of the other sensors' inputs

    @property
    def features(self) -> int:
        return 2 * self.track_points.shape[2] + self.wall_points.shape[2] + len(MOTION_FEATURES)


def build_velocity_layout(world: Any) -> VelocityLayout:
    """Return the layout for the sensors and the `velocities` controller of `world`."""
    robot = world.robot
    zero_index = len(world.inputs)
    tracker = None
    tracks: list[int] = []
    target: list[int] = []
    speeds = [zero_index, zero_index]
    context: list[int] = []
    ray_inputs: list[int] = []
    ray_hits = []
    start_index = 0
    for sensor in robot.sensors:
        inputs = list(range(start_index, start_index + len(sensor.list_inputs())))
        start_index += len(inputs)
        if isinstance(sensor, RangeSensor) and not sensor.of:
            ray_inputs += inputs
            ray_hits += [_describe_ray(sensor, math.radians(degrees)) for degrees in sensor.directions]
        elif isinstance(sensor, Tracker) and not tracker:
            tracker, tracks = sensor, inputs
        elif isinstance(sensor, Bearing | PathSensor) and not target:
            target = inputs
        elif isinstance(sensor, SpeedSensor):
            speeds = [inputs[0], inputs[2] if sensor.sideways else zero_index]
        else:
            context += inputs
    context += range(start_index, zero_index)  # the Python sensors' inputs
    target = target or [zero_index] * 3

    horizons = np.array(world.controller.horizons if tracker else ())
    radii = [radius for group in world.pedestrians for radius in group.list_radii()]
    contact_distance = robot.radius + float(np.mean(radii or [_DEFAULT_TRACK_RADIUS]))
    lag = robot.ramp_seconds / 2 + robot.latency + robot.lag + 1e-9
    wall_distance = _WALL_CONTACT_RADII * robot.radius
    wall_seconds = np.array(_WALL_SAMPLE_RADII if ray_inputs else ()) * robot.radius / robot.max_speed + lag / 2
    directions, fractions = np.transpose(
        _HOLONOMIC_CANDIDATES if robot.command == "holonomic" else _DIFFERENTIAL_CANDIDATES
    )
    directions = np.radians(directions)

    def compute_drifts(seconds: np.ndarray) -> np.ndarray:
        """Return the centimetres that a robot at top speed coasts in each of `seconds`."""
        return robot.max_speed * lag * (1 - np.exp(-seconds / lag))

    track_gains = [
        np.full(len(horizons), tracker.range if tracker else 0),
        TRACK_SPEED_SCALE * horizons,
        compute_drifts(horizons),
    ]
    progress = _predict_points(robot, directions, fractions, [_PROGRESS_SECONDS], 1e-9)[..., 0]
    return VelocityLayout(
        commands=_COMMAND_GAIN * _list_commands(robot, directions, fractions, world.step_seconds),
        facing_gains=_get_facing_gains(robot, world.step_seconds),
        velocities=progress / (robot.max_speed * _PROGRESS_SECONDS),
        headings=np.array([np.cos(directions), np.sin(directions)]) * (robot.command != "holonomic"),
        track_inputs=np.array(tracks, int).reshape(-1, 5).T,
        track_points=_predict_points(robot, directions, fractions, horizons, lag) / contact_distance,
        track_gains=np.array(track_gains) / contact_distance,
        ray_inputs=np.array(ray_inputs, int),
        ray_hits=np.reshape(ray_hits, (-1, 4)).T / wall_distance,
        wall_points=_predict_points(robot, directions, fractions, wall_seconds, lag) / wall_distance,
        wall_drifts=compute_drifts(wall_seconds) / wall_distance,
        target_inputs=np.array(target),
        speed_inputs=np.array(speeds),
        context=np.array([target[2], *context]),
    )


def _describe_ray(sensor: RangeSensor, angle: float) -> list[float]:
    cos, sin = math.cos(angle), math.sin(angle)
    x, y = sensor.position
    return [x + sensor.offset * cos, sensor.range * cos, y + sensor.offset * sin, sensor.range * sin]


def _steer_towards(robot: Any, errors: np.ndarray, fractions: np.ndarray, seconds: float) -> tuple[Any, Any]:
    """Return the forward and turn commands of a differential drive whose heading is short by `errors` radians."""
    turn = np.clip(errors / (seconds * math.radians(robot.max_turn_rate)), -1, 1)
    return fractions * np.maximum(np.cos(errors), 0), turn


def _list_commands(robot: Any, directions: np.ndarray, fractions: np.ndarray, step_seconds: float) -> np.ndarray:
    if robot.command == "holonomic":
        return np.column_stack([fractions * np.cos(directions), fractions * np.sin(directions), 0 * fractions])
    turn_seconds = max(_TURN_SECONDS, step_seconds) + robot.ramp_seconds / 2
    forward, turn = _steer_towards(robot, directions, fractions, turn_seconds)
    return np.column_stack([forward - turn, forward + turn] if robot.command == "wheels" else [forward, turn])


def _get_facing_gains(robot: Any, step_seconds: float) -> np.ndarray:
    """Return gains that turn a holonomic robot towards its target, unless it is a disc and need not turn."""
    if robot.command != "holonomic":
        return np.zeros(2)
    turn_seconds = max(_TURN_SECONDS, step_seconds) + robot.ramp_seconds
    return np.array([0, 0, (not isinstance(robot.body, Disc)) / (turn_seconds * math.radians(robot.max_turn))])


def _predict_points(
    robot: Any, directions: np.ndarray, fractions: np.ndarray, seconds: Sequence[float] | np.ndarray, lag: float
) -> np.ndarray:
    """Return the (2, candidates, len(seconds)) positions in cm of a robot that starts at rest, with a motor `lag`."""
    dt = _TRAJECTORY_STEP_SECONDS
    step_counts = np.rint(np.divide(seconds, dt)).astype(int)
    headings = directions.copy() if robot.command == "holonomic" else np.zeros(len(directions))
    speeds = np.zeros(len(directions))
    positions = [np.zeros(len(directions), complex)]
    for _ in range(step_counts.max(initial=0)):
        forward, turn = _steer_towards(robot, directions - headings, fractions, _TURN_SECONDS + lag)
        headings += turn * math.radians(robot.max_turn_rate) * dt
        speeds += (forward * robot.max_speed - speeds) * (1 - math.exp(-dt / lag))
        positions.append(positions[-1] + speeds * dt * np.exp(1j * headings))
    points = np.array(positions)[step_counts].T
    return np.array([points.real, points.imag])

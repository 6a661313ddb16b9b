"""Runs a `.py` export in the F1TENTH benchmark (Evans and others, 2024). It does not import evobot.

The vehicle, the lidar and the protocol are the benchmark's: linear tyres that never saturate, and ten laps from a
standing start on each map. The controller is given only the scan and its speed.
Usage: f1tenth.py CONTROLLER.py MAP_DIRECTORY [--laps 10]

MAP_DIRECTORY has NAME.yaml, its image and NAME_centerline.csv for each map, as in BDEvan5/f1tenth_benchmarks.
"""

import argparse
import math
import runpy
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
import yaml
from PIL import Image
from scipy import ndimage

RACING_LINE_SECONDS = {"aut": 16.79, "esp": 35.92, "gbr": 31.24, "mco": 28.08}  # with a map and the true pose
SEED = 12345
SUBSTEP_SECONDS = 0.01
SUBSTEP_COUNT = 4
STEERING_DELAY_SUBSTEPS = 2
TIME_LIMIT_SECONDS = 250
BEAM_ANGLES = np.linspace(-2.35, 2.35, 1080)
MAX_RANGE = 30.0
RANGE_NOISE = 0.01
CORNERS = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j]).view(float).reshape(4, 2) * (0.29, 0.155) @ (1, 1j)
GRAVITY = 9.81
FRICTION = 1.0489
FRONT_STIFFNESS, REAR_STIFFNESS = 4.718, 5.4562
FRONT_LENGTH, REAR_LENGTH = 0.15875, 0.17145
WHEELBASE = FRONT_LENGTH + REAR_LENGTH
CENTER_HEIGHT = 0.074
MASS, INERTIA = 3.74, 0.04712
MAX_ACCELERATION, POWER_SPEED = 9.51, 7.319
MAX_STEERING, STEERING_RATE = 0.4189, 3.2
KINEMATIC_SPEED = 0.5


class Track(NamedTuple):
    """A map's distance field, and its centre line as complex points relative to the map's origin, in metres."""

    distances: np.ndarray
    resolution: float
    centerline: np.ndarray


class Lap(NamedTuple):
    """The time of one lap, or NaN after a collision, and two estimates of each step's lateral acceleration."""

    seconds: float
    lateral_accelerations: np.ndarray  # (steps, 2): from the tyre forces, and speed x yaw rate


class Car:
    """Althoff's single-track model, with the benchmark's actuators."""

    def __init__(self, position: complex, yaw: float) -> None:
        self.position = position
        self.yaw = yaw
        self.speed = self.steering = self.yaw_rate = self.slip = self.lateral_acceleration = 0.0
        self._steering_commands = [0.0] * STEERING_DELAY_SUBSTEPS

    def advance_substep(self, target_speed: float, target_steering: float) -> None:
        self._steering_commands.append(target_steering)
        steering_error = self._steering_commands.pop(0) - self.steering
        steering_rate = math.copysign(STEERING_RATE, steering_error) if abs(steering_error) > 1e-4 else 0.0
        if abs(self.steering) >= MAX_STEERING and steering_rate * self.steering > 0:
            steering_rate = 0.0
        speed = self.speed
        gain = (4.755 if target_speed > speed else 19.02) * (1 if speed > 0 else 0.2)
        limit = MAX_ACCELERATION * POWER_SPEED / max(speed, POWER_SPEED)
        acceleration = min(max(gain * (target_speed - speed), -MAX_ACCELERATION), limit)
        self.position += SUBSTEP_SECONDS * speed * np.exp(1j * (self.yaw + self.slip))
        if abs(speed) < KINEMATIC_SPEED:
            self.yaw += SUBSTEP_SECONDS * speed * math.tan(self.steering) / WHEELBASE
            turning = acceleration * math.tan(self.steering) + speed * steering_rate / math.cos(self.steering) ** 2
            self.yaw_rate += SUBSTEP_SECONDS * turning / WHEELBASE
        else:
            front_load = (GRAVITY * REAR_LENGTH - acceleration * CENTER_HEIGHT) / WHEELBASE
            front_slip = self.steering - self.slip - FRONT_LENGTH * self.yaw_rate / speed
            rear_slip = REAR_LENGTH * self.yaw_rate / speed - self.slip
            front = FRICTION * FRONT_STIFFNESS * front_load * front_slip
            rear = FRICTION * REAR_STIFFNESS * (GRAVITY - front_load) * rear_slip
            self.lateral_acceleration = front + rear
            self.yaw += SUBSTEP_SECONDS * self.yaw_rate
            self.slip += SUBSTEP_SECONDS * ((front + rear) / speed - self.yaw_rate)
            self.yaw_rate += SUBSTEP_SECONDS * MASS / INERTIA * (FRONT_LENGTH * front - REAR_LENGTH * rear)
        self.speed += SUBSTEP_SECONDS * acceleration
        self.steering += SUBSTEP_SECONDS * steering_rate


def load_track(path: Path) -> Track:
    """Return the track of the ROS map `path`."""
    metadata = yaml.safe_load(path.read_text())
    is_free = np.asarray(Image.open(path.with_name(metadata["image"])).convert("L"))[::-1] > 128
    points = np.loadtxt(path.with_name(f"{path.stem}_centerline.csv"), delimiter=",")[:, :2]
    centerline = (points - metadata["origin"][:2]) @ (1, 1j)
    return Track(ndimage.distance_transform_edt(is_free) * metadata["resolution"], metadata["resolution"], centerline)


@numba.njit
def get_wall_distance(distances: np.ndarray, resolution: float, point: complex) -> float:
    row, column = math.floor(point.imag / resolution), math.floor(point.real / resolution)
    return distances[row, column] if 0 <= row < distances.shape[0] and 0 <= column < distances.shape[1] else 0.0


@numba.njit
def cast_beams(distances: np.ndarray, resolution: float, origin: complex, angles: np.ndarray) -> np.ndarray:
    """Return the range of each beam, by sphere tracing in the distance field."""
    ranges = np.zeros(len(angles))
    for index, direction in enumerate(np.exp(1j * angles)):
        distance = get_wall_distance(distances, resolution, origin)
        while distance > 0 and ranges[index] < MAX_RANGE:
            ranges[index] += distance
            distance = get_wall_distance(distances, resolution, origin + ranges[index] * direction)
    return np.minimum(ranges, MAX_RANGE)


def drive_lap(controller: Any, track: Track, start_fraction: float, rng: np.random.Generator) -> Lap:
    """Drive from `start_fraction` of the centre line, until the car has passed that point again."""
    distances, resolution, centerline = track
    start_index = int(start_fraction * len(centerline))
    centerline = np.roll(centerline, -start_index)
    car = Car(centerline[0], float(np.angle(centerline[1] - centerline[0])))
    controller.reset()
    accelerations = []
    point_index = 0
    command = 0.0, 0.0  # the benchmark's first step has no command, and counts towards the time
    for step in range(1, round(TIME_LIMIT_SECONDS / (SUBSTEP_COUNT * SUBSTEP_SECONDS))):
        for _ in range(SUBSTEP_COUNT):
            car.advance_substep(*command)
        accelerations.append((car.lateral_acceleration, car.speed * car.yaw_rate))
        corners = car.position + CORNERS * np.exp(1j * car.yaw)
        if not all(get_wall_distance(distances, resolution, corner) for corner in corners):
            break
        nearby = centerline.take(range(point_index, point_index + 20), mode="wrap")
        point_index += int(np.abs(nearby - car.position).argmin())
        if point_index >= len(centerline):
            return Lap(step * SUBSTEP_COUNT * SUBSTEP_SECONDS, np.abs(accelerations))
        ranges = cast_beams(distances, resolution, car.position, car.yaw + BEAM_ANGLES)
        ranges += rng.normal(0, RANGE_NOISE, len(ranges))
        scan = ranges.tolist(), BEAM_ANGLES[0], BEAM_ANGLES[1] - BEAM_ANGLES[0]
        command = controller.compute_command(scan=scan, speed=car.speed)
    return Lap(math.nan, np.abs(accelerations))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("controller", help="a .py export")
    parser.add_argument("maps", type=Path, help="the directory of the maps")
    parser.add_argument("--laps", type=int, default=10)
    arguments = parser.parse_args()
    controller = runpy.run_path(arguments.controller)["Controller"]()
    names = sorted(path.name.removesuffix("_centerline.csv") for path in arguments.maps.glob("*_centerline.csv"))
    if not names:
        parser.error(f"{arguments.maps} has no file named NAME_centerline.csv")
    print("| Map | Laps | Mean lap, s | Racing line, s | Lateral acceleration, 99th percentile | Speed x yaw rate |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in names:
        track = load_track(arguments.maps / f"{name}.yaml")
        rng = np.random.default_rng(SEED)
        starts = [0.0, *rng.random(arguments.laps - 1)]
        laps = [drive_lap(controller, track, start, rng) for start in starts]
        times = [lap.seconds for lap in laps if not math.isnan(lap.seconds)]
        lateral, yaw = np.percentile(np.vstack([lap.lateral_accelerations for lap in laps]), 99, axis=0)
        mean = f"{np.mean(times):.2f}" if times else "-"
        reference = RACING_LINE_SECONDS.get(name, "-")
        print(f"| {name} | {len(times)} of {len(laps)} | {mean} | {reference} | {lateral:.1f} | {yaw:.1f} |")


if __name__ == "__main__":
    main()

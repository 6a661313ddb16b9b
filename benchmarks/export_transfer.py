"""Runs a `.py` export in a building, in a simulator that does not use evobot.

The simulator casts 360 beams of 3.5 m through the pixels of a ROS map, and drives a TurtleBot3 Burger with latency,
motor lag, wheel noise, lidar noise and pose noise. Any overlap of its disc with an occupied or unknown pixel fails.
Starts and goals are uniform over the largest region that is at least 5 cm clear of the disc.
"""

import argparse
import collections
import math
import runpy
import time
from pathlib import Path
from typing import Any

import numba
import numpy as np
import yaml
from PIL import Image
from scipy import ndimage, sparse

RADIUS = 0.105  # all units are metres, seconds and radians
HALF_AXLE = 0.08
LIDAR_OFFSET = -0.032
LIDAR_RANGE = 3.5
BEAM_COUNT = 360
STEP_SECONDS = 0.1
GOAL_RADIUS = 0.15
SAMPLING_MARGIN = 0.05
TIMEOUT_SECONDS = 3000
MOVES = ((0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (1, -2), (2, 1), (2, -1))  # rows and columns


class Building:
    """A ROS map. Positions are relative to its bottom left corner, which is at `origin` in the map's frame."""

    def __init__(self, path: Path) -> None:
        header = yaml.safe_load(path.read_text("utf-8"))
        self.resolution = header["resolution"]
        self.origin = np.array(header["origin"][:2])
        darkness = 1 - np.asarray(Image.open(path.parent / header["image"]).convert("L"))[::-1] / 255
        self.is_solid = (1 - darkness if header["negate"] else darkness) >= header["free_thresh"]
        self.is_solid[[0, -1]] = self.is_solid[:, [0, -1]] = True
        distances = (ndimage.distance_transform_edt(~self.is_solid) - 0.5) * self.resolution
        labels, _ = ndimage.label(distances > RADIUS + SAMPLING_MARGIN)
        self.sites = np.argwhere(labels == np.bincount(labels[labels > 0]).argmax())
        self.graph = self._link_pixels(distances > RADIUS)

    def _link_pixels(self, is_free: np.ndarray) -> sparse.csr_array:
        """Return the graph in which each free pixel is linked to the free pixels at MOVES, in either direction."""
        sources = np.flatnonzero(is_free)
        graph = sparse.csr_array((is_free.size, is_free.size))
        for rows, columns in MOVES:
            targets = sources + rows * is_free.shape[1] + columns
            is_linked = is_free.take(targets, mode="clip")
            lengths = np.full(is_linked.sum(), math.hypot(rows, columns) * self.resolution)
            graph += sparse.csr_array((lengths, (sources[is_linked], targets[is_linked])), graph.shape)
        return graph

    def sample_task(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
        """Return a start, a goal, and the length of the shortest 16-connected path to the goal's edge."""
        start, goal = rng.choice(self.sites, 2)
        start_index, goal_index = (row * self.is_solid.shape[1] + column for row, column in (start, goal))
        lengths = sparse.csgraph.dijkstra(self.graph, directed=False, indices=start_index)
        shortest_length = max(lengths[goal_index] - GOAL_RADIUS, 1e-9)
        return (start[::-1] + 0.5) * self.resolution, (goal[::-1] + 0.5) * self.resolution, shortest_length


@numba.njit
def cast_beams(is_solid: np.ndarray, x: float, y: float, yaw: float, max_distance: float) -> np.ndarray:
    """Return each beam's distance to the first solid pixel, or infinity. Lengths are in pixels."""
    distances = np.full(BEAM_COUNT, np.inf)
    for beam in range(BEAM_COUNT):
        dx = math.cos(yaw + beam * math.tau / BEAM_COUNT) + 1e-12
        dy = math.sin(yaw + beam * math.tau / BEAM_COUNT) + 1e-12
        column, row = int(x), int(y)
        distance = 0.0
        while distance < max_distance and not is_solid[row, column]:
            column_exit = (column + (dx > 0) - x) / dx
            row_exit = (row + (dy > 0) - y) / dy
            distance = min(column_exit, row_exit)
            if column_exit < row_exit:
                column += 1 if dx > 0 else -1
            else:
                row += 1 if dy > 0 else -1
        if distance < max_distance:
            distances[beam] = distance
    return distances


@numba.njit
def is_colliding(is_solid: np.ndarray, x: float, y: float, radius: float) -> bool:
    """Return whether a disc overlaps a solid pixel. Lengths are in pixels."""
    for row in range(int(y - radius), int(y + radius) + 1):
        for column in range(int(x - radius), int(x + radius) + 1):
            gap = math.hypot(max(column - x, 0, x - column - 1), max(row - y, 0, y - row - 1))
            if gap < radius and is_solid[row, column]:
                return True
    return False


def run_episode(
    controller: Any, building: Building, rng: np.random.Generator, call_seconds: list[float]
) -> tuple[str, float]:
    """Return an episode's outcome and SPL, and append the duration of each controller call to `call_seconds`."""
    position, goal, shortest_length = building.sample_task(rng)
    scale = 1 / building.resolution
    yaw = rng.uniform(-math.pi, math.pi)
    delayed_commands = collections.deque([(0.0, 0.0)] * rng.integers(1, 3))
    wheel_gains = rng.uniform(0.97, 1, 2)
    wheel_speeds = np.zeros(2)
    pose_error = np.zeros(3)
    speed = yaw_rate = driven_length = 0.0
    controller.reset()
    for _ in range(round(TIMEOUT_SECONDS / STEP_SECONDS)):
        lidar = position + LIDAR_OFFSET * np.array([math.cos(yaw), math.sin(yaw)])
        ranges = cast_beams(building.is_solid, *(lidar * scale), yaw, LIDAR_RANGE * scale) / scale
        ranges += rng.normal(0, 0.01, BEAM_COUNT)
        ranges[rng.random(BEAM_COUNT) < 0.01] = 0
        pose_error = 0.95 * pose_error + math.sqrt(1 - 0.95**2) * rng.normal(0, (0.02, 0.02, math.radians(1)))
        arguments = {
            "scan": (ranges.tolist(), 0.0, math.tau / BEAM_COUNT),
            "pose": np.append(position + building.origin, yaw) + pose_error,
            "goal": goal + building.origin,
        }
        start_time = time.perf_counter()
        delayed_commands.append(controller.compute_command(**arguments, speed=speed, yaw_rate=yaw_rate))
        call_seconds.append(time.perf_counter() - start_time)
        target_speed, target_yaw_rate = delayed_commands.popleft()
        wheel_speeds += 0.7 * (target_speed + np.array([-1, 1]) * HALF_AXLE * target_yaw_rate - wheel_speeds)
        left, right = wheel_speeds * wheel_gains * rng.normal(1, 0.02, 2)
        speed = (left + right) / 2
        yaw_rate = (right - left) / (2 * HALF_AXLE)
        middle_yaw = yaw + yaw_rate * STEP_SECONDS / 2
        position = position + speed * STEP_SECONDS * np.array([math.cos(middle_yaw), math.sin(middle_yaw)])
        yaw += yaw_rate * STEP_SECONDS
        driven_length += abs(speed) * STEP_SECONDS
        if is_colliding(building.is_solid, *(position * scale), RADIUS * scale):
            return "collision", 0.0
        if math.dist(position, goal) < GOAL_RADIUS:
            return "success", shortest_length / max(shortest_length, driven_length)
    return "timeout", 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path, metavar="CONTROLLER.py")
    parser.add_argument("map", type=Path, metavar="MAP.yaml")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    controller = runpy.run_path(str(arguments.export))["Controller"]()
    building = Building(arguments.map)
    rng = np.random.default_rng(arguments.seed)
    call_seconds: list[float] = []
    results = [run_episode(controller, building, rng, call_seconds) for _ in range(arguments.episodes)]
    outcomes, spl_values = zip(*results, strict=True)
    print(f"{dict(collections.Counter(outcomes))}; SPL {np.mean(spl_values):.3f}")
    median, high, maximum = 1000 * np.percentile(call_seconds, [50, 99.9, 100])
    print(f"ms per call: median {median:.2f}, 99.9th percentile {high:.0f}, maximum {maximum:.0f}")


if __name__ == "__main__":
    main()

"""Runs a `.py` export in the CrowdNav benchmark with 20 pedestrians, whom RVO2 moves. It does not import evobot.

The rules are those of Liu and others (2023), with randomised pedestrians. The robot is given only the positions of
those within 5 m, and this script derives their velocities from successive positions. It needs the package `pyrvo`.
Usage: crowdnav.py CONTROLLER.py [--cases 1000] [--seed 0]
"""

import argparse
import collections
import math
import runpy
from typing import Any

import numpy as np
import pyrvo

STEP_SECONDS = 0.25
TIME_LIMIT_SECONDS = 50
ROBOT_RADIUS = 0.3
ROBOT_SPEED = 1.0
SENSOR_RANGE = 5.0
PEDESTRIAN_COUNT = 20
RING_RADIUS = 6 * math.sqrt(2)
RADIUS_PADDING = 0.16
ENTRY_GAP = 0.25
REDIRECT_STEPS = 20


class Crowd:
    """The benchmark's pedestrians, in metres."""

    def __init__(self, rng: np.random.Generator, robot_position: np.ndarray) -> None:
        self._rng = rng
        self._simulator = pyrvo.RVOSimulator()
        self._simulator.set_time_step(STEP_SECONDS)
        self._simulator.set_agent_defaults(10, PEDESTRIAN_COUNT, 5, 5, 1, 1)
        self.positions = np.full((PEDESTRIAN_COUNT, 2), np.inf)
        self.radii = np.zeros(PEDESTRIAN_COUNT)
        self._goals = np.zeros((PEDESTRIAN_COUNT, 2))
        for index in range(PEDESTRIAN_COUNT):
            self._simulator.add_agent((0, 0))
            self._replace_pedestrian(index, robot_position)

    def _sample_ring_point(self) -> np.ndarray:
        angle = self._rng.uniform(0, math.tau)
        return RING_RADIUS * np.array([math.cos(angle), math.sin(angle)])

    def _replace_pedestrian(self, index: int, robot_position: np.ndarray) -> None:
        radius = self._rng.uniform(0.3, 0.5)
        others = np.vstack([self.positions, robot_position])
        min_distances = np.append(self.radii, ROBOT_RADIUS) + radius + ENTRY_GAP
        position = robot_position
        while (np.linalg.norm(others - position, axis=1) < min_distances).any():
            position = self._sample_ring_point() + self._rng.uniform(0, 2, 2)
        self.positions[index] = position
        self.radii[index] = radius
        self._goals[index] = -position
        self._simulator.set_agent_position(index, tuple(position))
        self._simulator.set_agent_velocity(index, (0, 0))
        self._simulator.set_agent_radius(index, radius + RADIUS_PADDING)
        self._simulator.set_agent_max_speed(index, self._rng.uniform(0.5, 1.5))

    def move_pedestrians(self) -> None:
        offsets = self._goals - self.positions
        velocities = offsets / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1)
        for index, velocity in enumerate(velocities.tolist()):
            self._simulator.set_agent_pref_velocity(index, tuple(velocity))
        self._simulator.do_step()
        self.positions = np.array([self._simulator.get_agent_position(i).to_tuple() for i in range(PEDESTRIAN_COUNT)])

    def update_goals(self, step: int, robot_position: np.ndarray) -> None:
        """Redirect half of the pedestrians when that is due, and replace those that have arrived."""
        for index in range(PEDESTRIAN_COUNT):
            if step % REDIRECT_STEPS == 0 and self._rng.random() < 0.5:
                self._goals[index] = self._sample_ring_point()
            if math.dist(self._goals[index], self.positions[index]) < self.radii[index]:
                self._replace_pedestrian(index, robot_position)


def run_case(controller: Any, rng: np.random.Generator) -> tuple[str, float]:
    """Return the outcome and the duration in seconds of one case."""
    position = goal = np.zeros(2)
    while math.dist(position, goal) < 8:
        position, goal = rng.uniform(-6, 6, (2, 2))
    crowd = Crowd(rng, position)
    controller.reset()
    previous: dict[int, np.ndarray] = {}
    for step in range(1, round(TIME_LIMIT_SECONDS / STEP_SECONDS) + 1):
        visible = {
            i: point.copy() for i, point in enumerate(crowd.positions) if math.dist(point, position) <= SENSOR_RANGE
        }
        # A jump of over a metre is a new pedestrian in the place of an old one.
        steps = {i: point - previous.get(i, point) for i, point in visible.items()}
        tracks = [(*visible[i], *(offset / STEP_SECONDS * (math.hypot(*offset) < 1))) for i, offset in steps.items()]
        previous = visible
        forward, left, _ = controller.compute_command(pose=(*position, 0.0), goal=goal, pedestrians=tracks)
        position = position + STEP_SECONDS * np.array([forward, left]) / max(math.hypot(forward, left) / ROBOT_SPEED, 1)
        crowd.move_pedestrians()
        if (np.linalg.norm(crowd.positions - position, axis=1) < crowd.radii + ROBOT_RADIUS).any():
            return "collision", step * STEP_SECONDS
        if math.dist(position, goal) < ROBOT_RADIUS:
            return "success", step * STEP_SECONDS
        crowd.update_goals(step, position)
    return "timeout", TIME_LIMIT_SECONDS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("controller")
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    controller = runpy.run_path(args.controller)["Controller"]()
    results = [run_case(controller, np.random.default_rng((args.seed, case))) for case in range(args.cases)]
    print(dict(collections.Counter(outcome for outcome, _ in results)))
    print(f"Mean time of a success: {np.mean([seconds for outcome, seconds in results if outcome == 'success']):.2f} s")

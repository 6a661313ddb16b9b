"""Runs the aggregation controller of Gauci and others (2014) with Enki's e-pucks, on an open plane.

It prints each episode's final `dispersion` and `cluster` as JSON. Enki does the physics and the wheel noise. Its Python
binding has no line-of-sight sensor, so that is computed here, and this script's speed says nothing about Enki's.
"""

import argparse
import json

import numpy as np
import pyenki

RADIUS_CM = 3.7
MAX_SPEED_CM_PER_SECOND = 12.8
STEP_SECONDS = 0.1
PHYSICS_SUBSTEP_COUNT = 10


def sample_positions(rng, robot_count, side_cm):
    """Return non-overlapping positions in a square, as complex numbers."""
    positions = []
    while len(positions) < robot_count:
        candidate = complex(*rng.uniform(0, side_cm, 2))
        if all(abs(candidate - position) > 2 * RADIUS_CM for position in positions):
            positions.append(candidate)
    return positions


def get_positions(robots):
    return np.array([complex(*robot.pos) for robot in robots])


def detect_robots_ahead(robots):
    """Return, for each robot, whether the ray along its heading intersects another robot."""
    positions = get_positions(robots)
    headings = np.exp(1j * np.array([robot.angle for robot in robots]))
    offsets = (positions - positions[:, None]) / headings[:, None]
    return ((offsets.real > 0) & (np.abs(offsets.imag) <= RADIUS_CM)).any(axis=1)


def run_episode(seed, robot_count, seconds, start_side_cm):
    """Return the robots' final positions."""
    rng = np.random.default_rng(seed)
    world = pyenki.World()
    world.setRandomSeed(seed)
    robots = []
    for position in sample_positions(rng, robot_count, start_side_cm):
        robot = pyenki.EPuck()
        robot.pos = position.real, position.imag
        robot.angle = rng.uniform(-np.pi, np.pi)
        world.addObject(robot)
        robots.append(robot)
    for _ in range(round(seconds / STEP_SECONDS)):
        for robot, has_robot_ahead in zip(robots, detect_robots_ahead(robots), strict=True):
            robot.leftSpeed = MAX_SPEED_CM_PER_SECOND * (1 if has_robot_ahead else -0.7)
            robot.rightSpeed = -MAX_SPEED_CM_PER_SECOND
        world.step(STEP_SECONDS, PHYSICS_SUBSTEP_COUNT)
    return get_positions(robots)


def compute_dispersion(positions):
    return np.sum(np.abs(positions - positions.mean()) ** 2) / (2 * RADIUS_CM) ** 2


def compute_cluster_fraction(positions):
    """Return the fraction of robots in the largest connected component, linking centres within 4 radii."""
    adjacency = np.abs(positions - positions[:, None]) <= 4 * RADIUS_CM
    return np.linalg.matrix_power(adjacency, len(positions)).mean(axis=1).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robot_count", type=int)
    parser.add_argument("seconds", type=float)
    parser.add_argument("episode_count", type=int)
    parser.add_argument("start_side_cm", type=float)
    arguments = parser.parse_args()
    final_positions = [
        run_episode(seed, arguments.robot_count, arguments.seconds, arguments.start_side_cm)
        for seed in range(arguments.episode_count)
    ]
    measures = {
        "dispersion": [compute_dispersion(positions) for positions in final_positions],
        "cluster": [compute_cluster_fraction(positions) for positions in final_positions],
    }
    print(json.dumps(measures))


if __name__ == "__main__":
    main()

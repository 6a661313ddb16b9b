"""Tests exported controllers, trained with and without hardware faults, on MuJoCo robots in unseen rooms."""

import cmath
import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from mujoco_robots import CAR, TURTLEBOT, Robot

import evobot
from evobot.evaluation.robustness import apply_faults
from evobot.sim.builders import sample_episodes

ROOM_COUNT = 200
WORLDS = {"sonar-car": "sonar-car", "turtlebot3": Path(__file__).parents[1] / "examples/turtlebot3.json"}
# By robot and by whether it trained with faults: the range of the fraction of MuJoCo rooms without contact, and the
# range of its score in MuJoCo over its score in evobot. Training without faults must degrade only the car.
EXPECTED_RANGES = {
    ("sonar-car", True): (0.95, 1, 0.9, 1.1),
    ("sonar-car", False): (0.5, 0.94, 0.5, 0.9),
    ("turtlebot3", True): (0.95, 1, 0.9, 1.1),
    ("turtlebot3", False): (0.95, 1, 0.9, 1.1),
}


def run_exploration(robot, exported_module, goal, step_count):
    """Return the number of 10 cm cells that `robot` visits before a collision or the step limit."""
    controller = exported_module["Controller"]()
    mounts = ((0.07 - 0.05j, -45), (0.085, 0), (0.07 + 0.05j, 45))
    while len(robot.path) <= 5 * step_count and not robot.has_collided:
        commands = controller.step_cm([robot.read_sonar(*mount) for mount in mounts])
        robot.drive_wheels(np.multiply(commands, robot.spec.max_speed), 0.1)
    return len({(math.floor(10 * position.real), math.floor(10 * position.imag)) for position in robot.path})


def run_navigation(robot, exported_module, goal, step_count):
    """Return 1 if `robot` reaches `goal` without a collision, otherwise 0. The lidar updates at 5 Hz."""
    controller = exported_module["Controller"]()
    previous_position = robot.path[-1]
    previous_heading = robot.heading
    for step in range(step_count):
        if step % 2 == 0:
            scan = robot.read_lidar()
        if min(abs(goal - position) for position in robot.path[-5:]) <= 0.15 or robot.has_collided:
            return float(not robot.has_collided)
        to_goal = (goal - robot.path[-1]) / robot.heading
        displacement = (robot.path[-1] - previous_position) / robot.heading
        other_readings = [to_goal.real / abs(to_goal), to_goal.imag / abs(to_goal), 100 * abs(to_goal)]
        other_readings += [1000 * displacement.real, 10 * math.degrees(cmath.phase(robot.heading / previous_heading))]
        previous_position = robot.path[-1]
        previous_heading = robot.heading
        robot.drive_wheels(
            np.divide(exported_module["wheels"](controller.step_scan(scan, 0, math.radians(1), other_readings)), 100),
            0.1,
        )
    return 0.0


@pytest.mark.parametrize("is_trained_with_faults", [True, False], ids=["trained with faults", "trained without"])
@pytest.mark.parametrize("name", WORLDS)
def test_champion_scores_within_expected_range_in_mujoco(name, is_trained_with_faults, tmp_path):
    world = evobot.load_world(WORLDS[name])
    model = evobot.evolve(world if is_trained_with_faults else apply_faults(world, {})).model
    evobot.export(model, tmp_path / "controller.py")
    exported_module = runpy.run_path(tmp_path / "controller.py")
    episode_samples = sample_episodes(world, 2027, ROOM_COUNT).sample
    robot_spec, run_task, measure = (
        (TURTLEBOT, run_navigation, "reached") if world.goal else (CAR, run_exploration, "coverage")
    )
    scores = []
    is_contact_free = []
    for room_index in range(ROOM_COUNT):
        boxes = [
            (*np.divide((*box.center, *box.size), 100), box.angle)
            for box in episode_samples.get_walls(room_index).shapes
        ]
        start = episode_samples.robot[room_index, 0] / (100, 100, 1)
        goal = complex(*episode_samples.goal[room_index, 0, :2]) / 100 if world.goal else 0
        robot = Robot(robot_spec, np.divide(world.size, 100), boxes, start, np.random.default_rng(room_index))
        scores.append(run_task(robot, exported_module, goal, world.count_steps(world.episode.seconds)))
        is_contact_free.append(not robot.has_collided)
    evobot_measures = evobot.assess(model, episodes=1000).measures
    print(
        f"in MuJoCo: untouched {np.mean(is_contact_free):.1%}, {measure} {np.mean(scores):.3g}; "
        f"where it trained: untouched {1 - evobot_measures['touched']:.1%}, {measure} {evobot_measures[measure]:.3g}"
    )
    assert evobot_measures["touched"] < 0.05
    min_untouched, max_untouched, min_score_ratio, max_score_ratio = EXPECTED_RANGES[name, is_trained_with_faults]
    assert min_untouched <= np.mean(is_contact_free) <= max_untouched
    assert min_score_ratio <= np.mean(scores) / evobot_measures[measure] <= max_score_ratio

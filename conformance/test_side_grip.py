"""Compares the sideways force at which a parked robot starts to slide, in MuJoCo and in evobot."""

import mujoco
import numpy as np
import pytest
from mujoco_robots import PHYSICS_STEP_SECONDS, TURTLEBOT, Robot

import evobot
from evobot.sim.builders import sample_episodes
from evobot.sim.simulation import Simulation

WEIGHT = 9.81  # newtons, of a robot of 1 kg
SIDE_GRIP = 0.5  # the default in self-play


def measure_mujoco_slide(force):
    """Return the centimetres that a robot slides in 1 s, when `force` newtons act sideways on its axle."""
    robot = Robot(TURTLEBOT, (9, 9), [], (4, 4, 0), np.random.default_rng(0))
    for _ in range(round(1 / PHYSICS_STEP_SECONDS)):
        generalized_force = np.zeros(robot.model.nv)
        point = robot.data.xpos[1] * [1, 1, 0]
        mujoco.mj_applyFT(robot.model, robot.data, np.array([0, force, 0.0]), np.zeros(3), point, 1, generalized_force)
        robot.data.qfrc_applied[:] = generalized_force
        mujoco.mj_step(robot.model, robot.data)
    return 100 * (robot.data.qpos[1] - 4)


def measure_evobot_slide(force, side_grip):
    """Return the same, when the force is that of another robot's motors."""
    robot = {"count": 2, "body": {"type": "circle", "radius": 8}, "mass": 1, "ramp_seconds": 0, "max_speed": 50}
    robot |= {"motor_force": force, "side_grip": side_grip}
    world = evobot.load_world({"size": [200, 100], "robot": robot, "starts": [[[30, 50, 0], [46, 50, 90]]]})
    simulation = Simulation(world, sample_episodes(world, 0, 1), 1, 10)
    simulation.restart_episodes([0])
    for _ in range(10):
        simulation.step([[1, 0], [0, 0]])
    return simulation.get_poses(0)[1, 0] - 46


@pytest.mark.parametrize(("weight_fraction", "is_sliding"), [(0.2, False), (0.4, False), (0.75, True)])
def test_both_slide_only_above_the_grip_limit(weight_fraction, is_sliding):
    force = weight_fraction * WEIGHT
    assert (measure_mujoco_slide(force) > 3) == (measure_evobot_slide(force, SIDE_GRIP) > 3) == is_sliding


def test_robot_without_grip_slides_where_mujocos_holds():
    assert measure_evobot_slide(0.2 * WEIGHT, 0) > 10 * measure_mujoco_slide(0.2 * WEIGHT)

"""Tests the ROS 2 example against a real rclpy, in the interpreter that `ROS_PYTHON` names."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import evobot

DIRECTORY = Path(__file__).parent
EXAMPLES = DIRECTORY.parent / "examples"


@pytest.fixture(scope="module")
def speeds(tmp_path_factory):
    if "ROS_PYTHON" not in os.environ:
        pytest.skip("ROS_PYTHON is not set; set it to an interpreter that can import rclpy")
    directory = tmp_path_factory.mktemp("ros2")
    run = evobot.evolve(EXAMPLES / "turtlebot3.json", changes={"evolution.generations": 0})
    evobot.export(run.model, directory / "controller.py")
    node = (EXAMPLES / "ros2_node.py").copy_into(directory)
    # Discovery is limited to this machine, so that no real robot receives the commands.
    environment = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": "87"}
    command = [os.environ["ROS_PYTHON"], DIRECTORY / "run_ros2_robot.py", node]
    return json.loads(subprocess.check_output(command, env=environment, timeout=180))


def test_node_drives_towards_goal_within_speed_limit(speeds):
    assert 0.05 < max(speeds["driving"]) <= 0.211 + 1e-6


def test_node_stops_on_stale_odometry(speeds):
    assert speeds["stale"][-3:] == [0, 0, 0]


def test_node_stops_robot_on_exit(speeds):
    assert speeds["resumed"][-1] > 0
    assert speeds["exit"][-1] == 0

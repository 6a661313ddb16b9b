"""Tests the sideways grip of a robot's wheels against the DC motor model."""

import pytest
from multi_robot_helpers import PLAIN, create_group_world, run_policy

MAX_SPEED = 20
MOTOR_FORCE = 4


@pytest.mark.parametrize("side_grip", [0, 0.1, 0.3])
def test_sideways_push_speed_follows_from_the_force_balance(side_grip):
    robot = PLAIN | {"side_grip": side_grip, "mass": 1, "motor_force": MOTOR_FORCE, "max_speed": MAX_SPEED}
    _, poses = run_policy(create_group_world([[30, 50, 0], [46.1, 50, 90]], robot), [[1, 0], [0, 0]], 30)
    expected_speed = max(1 - side_grip * 9.81 / MOTOR_FORCE, 0) * MAX_SPEED / 2
    assert (poses[30, 1, 0] - poses[10, 1, 0]) / 2 == pytest.approx(expected_speed, abs=0.2)


def test_grip_above_the_motor_force_holds_the_robot():
    robot = PLAIN | {"side_grip": 0.8, "mass": 1, "motor_force": MOTOR_FORCE, "max_speed": MAX_SPEED}
    _, poses = run_policy(create_group_world([[30, 50, 0], [46.1, 50, 90]], robot), [[1, 0], [0, 0]], 30)
    assert poses[30, 1, 0] - poses[10, 1, 0] < 0.1 * MAX_SPEED  # against MAX_SPEED with no grip


def test_grip_does_not_resist_a_push_along_the_wheels():
    robot = PLAIN | {"side_grip": 0.5, "max_speed": MAX_SPEED}
    _, poses = run_policy(create_group_world([[30, 50, 0], [46.1, 50, 0]], robot), [[1, 0], [0, 0]], 30)
    assert (poses[30, 1, 0] - poses[10, 1, 0]) / 2 == pytest.approx(MAX_SPEED / 2, abs=0.2)

"""Runs the example ROS 2 node against a stationary mock robot, sends SIGINT, and prints the received commands.

Usage: run_ros2_robot.py NODE.py, with a Python that has rclpy. The output is JSON: the forward speeds in m/s that
arrived in each phase.
"""

import json
import math
import signal
import subprocess
import sys
import time

import rclpy
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import LaserScan

rclpy.init()
robot = rclpy.create_node("fake_robot")
scan_publisher = robot.create_publisher(LaserScan, "scan", 1)
odometry_publisher = robot.create_publisher(Odometry, "odom", 1)
speeds = []
robot.create_subscription(TwistStamped, "cmd_vel", lambda message: speeds.append(message.twist.linear.x), 10)
scan = LaserScan(angle_min=0.0, angle_increment=math.radians(1), range_min=0.12, range_max=3.5, ranges=[3.0] * 360)


def run_until(condition, has_odometry=True):
    """Publish sensor messages until `condition()` is true or a 30 s timeout expires. Return the received speeds."""
    speeds.clear()
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        scan_publisher.publish(scan)
        if has_odometry:
            odometry_publisher.publish(Odometry())
        rclpy.spin_once(robot, timeout_sec=0.05)
    return list(speeds)


with subprocess.Popen([sys.executable, sys.argv[1], "2", "0"]) as node:
    try:
        phases = {"driving": run_until(lambda: sum(speed > 0 for speed in speeds) >= 5)}
        phases["stale"] = run_until(lambda: len(speeds) >= 12, has_odometry=False)
        phases["resumed"] = run_until(lambda: sum(speed > 0 for speed in speeds) >= 3)
        node.send_signal(signal.SIGINT)
        drain_deadline = time.monotonic() + 2
        phases["exit"] = run_until(lambda: node.poll() is not None and time.monotonic() > drain_deadline)
    finally:
        node.kill()
print(json.dumps(phases))

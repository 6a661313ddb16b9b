"""Tests the ROS 2 node with a mock of rclpy, and the MicroPython car with mock pins and a simulated clock."""

import contextlib
import json
import math
import operator
import runpy
import signal
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from helpers import ROOT, sample_genes

import evobot
from evobot.controllers.model import Model

ROBOT = json.loads((ROOT / "examples/turtlebot3.json").read_text("utf-8"))["robot"]
WORLD_DATA = {"size": [400, 300], "goal": {}, "robot": ROBOT}
WORLD = evobot.load_world(WORLD_DATA)
SCAN = {"ranges": [0.75] * 360, "angle_min": 0, "angle_increment": math.radians(1), "range_min": 0.12, "range_max": 3.5}


def load_export(model, path):
    evobot.export(model, path)
    return SimpleNamespace(**runpy.run_path(path))


@pytest.fixture(scope="module")
def turtlebot_export(tmp_path_factory):
    model = Model.from_genes(WORLD, sample_genes(WORLD, 1, scale=0.3)[0])
    return load_export(model, tmp_path_factory.mktemp("export") / "controller.py")


class Twist:
    def __init__(self):
        self.linear = SimpleNamespace(x=0.0)
        self.angular = SimpleNamespace(z=0.0)


class TwistStamped:
    def __init__(self):
        self.header = SimpleNamespace(stamp=None)
        self.twist = Twist()


def make_scan(**fields):
    return SimpleNamespace(**SCAN | fields)


def make_odometry(x=1.0):
    """Return odometry for a robot at (`x`, 1) facing +y. For `x` = 1, the goal at (0, 1) is 100 cm to its left."""
    pose = SimpleNamespace(position=SimpleNamespace(x=x, y=1), orientation=SimpleNamespace(w=0.5**0.5, z=0.5**0.5))
    twist = Twist()
    twist.linear.x = WORLD.robot.max_speed / 200
    header = SimpleNamespace(frame_id="odom")
    return SimpleNamespace(header=header, pose=SimpleNamespace(pose=pose), twist=SimpleNamespace(twist=twist))


class MockRos:
    """Delivers one dict of messages, by topic, before each timer call, and then raises a signal."""

    def __init__(self, export, deliveries, stop_signal=signal.SIGINT):
        self.export = export
        self.deliveries = iter(deliveries)
        self.stop_signal = stop_signal
        self.subscriptions = {}
        self.signal_handlers = {}
        self.published = []
        self.timer_callback = None

    def spin_once(self, node, timeout_sec=None):
        messages = next(self.deliveries, None)
        if messages is None:
            self.signal_handlers[self.stop_signal](self.stop_signal, None)
            return
        for topic, message in messages.items():
            self.subscriptions[topic](message)
        self.timer_callback()

    def spin(self, node):
        while True:
            self.spin_once(node)

    def make_node_class(self):
        ros = self

        class Node(SimpleNamespace):
            def __init__(self, name):
                super().__init__(get_clock=mock.MagicMock(), destroy_node=mock.MagicMock())

            def declare_parameter(self, name, default):
                return SimpleNamespace(value=default)

            def create_subscription(self, message_type, topic, callback, qos):
                ros.subscriptions[topic] = callback

            def create_publisher(self, message_type, topic, qos):
                ros.message_type = message_type
                return SimpleNamespace(publish=ros.published.append)

            def create_timer(self, period, callback):
                ros.timer_callback = callback

        return Node

    def run_node(self, distribution="jazzy", arguments=("0", "1"), tf2_ros=None):
        """Run the example as a script. Return the (linear, angular) velocity of each published message."""
        modules = {name: mock.MagicMock() for name in ("rclpy.qos", "rclpy.signals", "nav_msgs.msg", "sensor_msgs.msg")}
        modules["rclpy"] = mock.MagicMock(spin=self.spin, spin_once=self.spin_once)
        modules["rclpy.node"] = SimpleNamespace(Node=self.make_node_class())
        modules["geometry_msgs.msg"] = SimpleNamespace(Twist=Twist, TwistStamped=TwistStamped)
        modules["controller"] = self.export
        modules["tf2_ros"] = tf2_ros
        self.signal_handlers[self.stop_signal] = mock.Mock(side_effect=KeyboardInterrupt)
        with (
            mock.patch.dict(sys.modules, modules),
            mock.patch.dict("os.environ", ROS_DISTRO=distribution),
            mock.patch("sys.argv", ["ros2_node.py", *arguments]),
            mock.patch("signal.signal", self.signal_handlers.__setitem__),
            mock.patch("time.sleep"),
            contextlib.suppress(KeyboardInterrupt),
        ):
            runpy.run_path(ROOT / "examples/ros2_node.py", run_name="__main__")
        return self.get_velocities()

    def get_velocities(self):
        twists = [getattr(message, "twist", message) for message in self.published]
        return [(twist.linear.x, twist.angular.z) for twist in twists]


def make_messages():
    return {"scan": make_scan(), "odom": make_odometry()}


@pytest.mark.parametrize(("distribution", "expected"), [("humble", Twist), ("jazzy", TwistStamped)])
def test_node_publishes_distributions_message_type(turtlebot_export, distribution, expected):
    ros = MockRos(turtlebot_export, [make_messages()])
    ros.run_node(distribution)
    assert {ros.message_type, *map(type, ros.published)} == {expected}


def test_node_publishes_controllers_commands(turtlebot_export):
    """Ranges below `range_min` are discarded."""
    scan = make_scan(ranges=[0.75, 0.05] * 180)
    velocities = MockRos(turtlebot_export, [{"scan": scan, "odom": make_odometry()}]).run_node()
    forward, turn = turtlebot_export.Controller().step([0.5] * 24 + [0, 1, 0.5, 0.5, 0])
    expected = np.array([WORLD.robot.max_speed / 100 * forward, math.radians(WORLD.robot.max_turn) * turn])
    expected *= min(WORLD.robot.wheel_limit / (100 * abs(expected[0]) + 8 * abs(expected[1])), 1)
    assert velocities[0] == pytest.approx(expected, abs=1e-5)


def test_node_applies_wheel_limit():
    world = evobot.load_world(WORLD_DATA | {"controller": {"hidden": [], "output": "linear"}})
    export = load_export(Model.from_genes(world, np.array([0] * 58 + [1, 1])), "controller.py")
    linear, angular = MockRos(export, [make_messages()]).run_node()[0]
    assert 100 * linear + 8 * angular == pytest.approx(world.robot.wheel_limit)


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM])
def test_node_stops_robot_on_exit(turtlebot_export, stop_signal):
    velocities = MockRos(turtlebot_export, [make_messages()], stop_signal).run_node()
    assert velocities[0] != (0, 0)
    assert velocities[-1] == (0, 0)


def test_node_stops_robot_on_error(turtlebot_export):
    ros = MockRos(turtlebot_export, [make_messages(), {"scan": make_scan(ranges=[0.75] * 270)}])
    with pytest.raises(ValueError, match="does not cover"):
        ros.run_node()
    assert ros.get_velocities()[-1] == (0, 0)


@pytest.mark.parametrize("live_topic", ["scan", "odom"])
def test_node_stops_robot_while_topic_is_stale(turtlebot_export, live_topic):
    deliveries = [make_messages(), *[{live_topic: make_messages()[live_topic]}] * 6, make_messages()]
    velocities = MockRos(turtlebot_export, deliveries).run_node()
    assert [velocity != (0, 0) for velocity in velocities[:8]] == [True] * 5 + [False] * 2 + [True]


def test_node_stops_robot_for_nan_pose(turtlebot_export):
    assert MockRos(turtlebot_export, [{"scan": make_scan(), "odom": make_odometry(math.nan)}]).run_node()[0] == (0, 0)


@pytest.mark.parametrize(("path_end_y", "turn_sign"), [(25, 1), (17, -1)])
def test_node_follows_nav2_path_in_map_frame(path_end_y, turn_sign):
    """The odometry frame is at (10, 20) in the map, turned by -90 degrees: the robot is at (11, 19), facing +x."""
    points = [SimpleNamespace(pose=SimpleNamespace(position=SimpleNamespace(x=11, y=y))) for y in (19, path_end_y)]
    plan = SimpleNamespace(header=SimpleNamespace(frame_id="map"), poses=points)
    tf2_ros = mock.MagicMock()
    tf2_ros.Buffer().lookup_transform().transform = SimpleNamespace(
        translation=SimpleNamespace(x=10, y=20), rotation=SimpleNamespace(w=0.5**0.5, z=-(0.5**0.5))
    )
    ros = MockRos(load_export("building", "controller.py"), [make_messages(), make_messages() | {"plan": plan}])
    velocities = ros.run_node(arguments=(), tf2_ros=tf2_ros)
    assert velocities[0] == (0, 0)
    assert turn_sign * velocities[1][1] > 0.5


def test_micropython_car_spaces_its_pings_evenly():
    clock = SimpleNamespace(microseconds=0)
    ping_times = []

    def advance_clock(microseconds):
        clock.microseconds += microseconds

    def measure_echo(pin, level, timeout):
        if len(ping_times) == 9:
            raise KeyboardInterrupt
        ping_times.append(clock.microseconds)
        duration = 1000 * (len(ping_times) + 1)
        advance_clock(duration)
        return duration

    time = SimpleNamespace(
        ticks_us=lambda: clock.microseconds,
        ticks_ms=lambda: clock.microseconds // 1000,
        ticks_add=operator.add,
        ticks_diff=operator.sub,
        sleep_us=advance_clock,
        sleep_ms=lambda milliseconds: advance_clock(1000 * milliseconds),
    )
    modules = {"time": time, "machine": mock.MagicMock(time_pulse_us=measure_echo)}
    modules["controller"] = load_export("sonar-car", "controller.py")
    with mock.patch.dict(sys.modules, modules), pytest.raises(KeyboardInterrupt):
        runpy.run_path(ROOT / "examples/micropython_car.py")
    assert np.diff(ping_times) == pytest.approx([100_000 / 3] * 8, abs=1)

"""Drives a TurtleBot3 under ROS 2, to a goal or along Nav2's path.

    python ros2_node.py X Y    drives to a goal, in metres in the frame that the parameter `frame` names
    python ros2_node.py        follows the path that Nav2's planner publishes on `plan`

First run `evobot export building controller.py`, or `building-unmapped`, in this directory. It needs Humble or later,
and has been run with rclpy 9.1 against a fake robot only. Its parameters, as in `--ros-args -p frame:=map`:

    frame: `odom` by default. With `map`, the pose is corrected by tf, and the planner gets the walls from `map`.
    enable_stamped_cmd_vel: whether cmd_vel is a TwistStamped. As in the robot's own node, true except on Humble.
"""

import cmath
import math
import os
import signal
import sys
import time

import rclpy
from controller import STEP_SECONDS, Controller
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import OccupancyGrid, Odometry, Path
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import LaserScan

GOAL_RADIUS_METRES = 0.15
MESSAGE_TIMEOUT_SECONDS = 0.5  # the robot stops while its last scan or odometry is older than this
STOP_MESSAGE_COUNT = 3


def convert_pose(position, orientation) -> tuple[float, float, float]:
    """Return the (x, y, yaw) of a ROS position and a quaternion about the vertical axis."""
    return position.x, position.y, 2 * math.atan2(orientation.z, orientation.w)


class Driver(Node):
    def __init__(self, goal: tuple[float, float] | None) -> None:
        super().__init__("evobot")
        self.goal = goal
        self.path = None
        self.frame = self.declare_parameter("frame", "odom").value
        self.transforms = None  # the tf buffer, which is created when a frame other than the odometry's is needed
        self.controller = Controller()
        self.messages = {}  # by topic: the last message
        self.age_steps = {"scan": math.inf, "odom": math.inf}  # by topic: the control steps since it arrived
        is_humble = os.environ.get("ROS_DISTRO") == "humble"
        self.is_stamped = self.declare_parameter("enable_stamped_cmd_vel", not is_humble).value
        self.publisher = self.create_publisher(TwistStamped if self.is_stamped else Twist, "cmd_vel", 1)
        self.subscribe_topic(LaserScan, "scan")
        self.subscribe_topic(Odometry, "odom")
        if goal is None:
            self.create_subscription(Path, "plan", self.store_path, 1)
        elif self.frame == "map":
            latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            self.create_subscription(OccupancyGrid, "map", self.store_map, latched)
        self.create_timer(STEP_SECONDS, self.run_step)

    def subscribe_topic(self, message_type: type, topic: str) -> None:
        def store_message(message):
            self.messages[topic] = message
            self.age_steps[topic] = 0

        self.create_subscription(message_type, topic, store_message, qos_profile_sensor_data)

    def store_path(self, message: Path) -> None:
        """Follow `message` from now on. An empty path stops the robot."""
        self.frame = message.header.frame_id
        self.path = [(stamped.pose.position.x, stamped.pose.position.y) for stamped in message.poses]
        self.goal = self.path[-1] if self.path else None

    def store_map(self, message: OccupancyGrid) -> None:
        self.publish_velocity(0.0, 0.0)  # no control step runs while the map is converted
        origin = convert_pose(message.info.origin.position, message.info.origin.orientation)
        self.controller.set_map(message.data, message.info.width, message.info.resolution, origin)

    def run_step(self) -> None:
        for topic in self.age_steps:
            self.age_steps[topic] += 1
        is_fresh = max(self.age_steps.values()) <= math.ceil(MESSAGE_TIMEOUT_SECONDS / STEP_SECONDS)
        is_ready = is_fresh and self.goal is not None
        velocity = self.compute_velocity(self.messages["scan"], self.messages["odom"]) if is_ready else (0.0, 0.0)
        self.publish_velocity(*velocity)

    def compute_velocity(self, scan: LaserScan, odometry: Odometry) -> tuple[float, float]:
        """Return m/s and rad/s, which are 0 at the goal and while the pose is unknown."""
        pose = self.estimate_pose(odometry)
        if pose is None or math.dist(pose[:2], self.goal) <= GOAL_RADIUS_METRES:
            return 0.0, 0.0
        return self.controller.compute_command(
            scan=(scan.ranges, scan.angle_min, scan.angle_increment, scan.range_min, scan.range_max),
            pose=pose,
            goal=self.goal,
            speed=odometry.twist.twist.linear.x,
            yaw_rate=odometry.twist.twist.angular.z,
            path=self.path,
        )

    def estimate_pose(self, odometry: Odometry) -> tuple[float, float, float] | None:
        """Return the pose of `odometry` in `self.frame`, or None if tf has no transform to that frame yet."""
        x, y, yaw = convert_pose(odometry.pose.pose.position, odometry.pose.pose.orientation)
        if self.frame in ("odom", odometry.header.frame_id):
            return x, y, yaw
        if self.transforms is None:
            import tf2_ros

            self.transforms = tf2_ros.Buffer()
            self.transform_listener = tf2_ros.TransformListener(self.transforms, self)
        frames = self.frame, odometry.header.frame_id, rclpy.time.Time()
        if not self.transforms.can_transform(*frames):
            return None
        transform = self.transforms.lookup_transform(*frames).transform
        origin_x, origin_y, origin_yaw = convert_pose(transform.translation, transform.rotation)
        offset = complex(x, y) * cmath.rect(1, origin_yaw)
        return origin_x + offset.real, origin_y + offset.imag, origin_yaw + yaw

    def publish_velocity(self, metres_per_second: float, radians_per_second: float) -> None:
        twist = Twist()
        twist.linear.x = metres_per_second
        twist.angular.z = radians_per_second
        if not self.is_stamped:
            self.publisher.publish(twist)
            return
        message = TwistStamped()
        message.header.stamp = self.get_clock().now().to_msg()
        message.twist = twist
        self.publisher.publish(message)

    def stop_robot(self) -> None:
        """Publish zero velocity several times, so that it is delivered before the process exits."""
        for _ in range(STOP_MESSAGE_COUNT):
            self.publish_velocity(0.0, 0.0)
            time.sleep(0.05)


def main() -> None:
    coordinates = sys.argv[1 : sys.argv.index("--ros-args")] if "--ros-args" in sys.argv else sys.argv[1:]
    if len(coordinates) not in (0, 2):
        sys.exit(__doc__)
    goal = tuple(map(float, coordinates)) or None
    # rclpy's own signal handlers shut the context down, after which the stop could not be published.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    received_signals = []
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda signal_number, frame: received_signals.append(signal_number))
    driver = Driver(goal)
    try:
        while not received_signals:
            rclpy.spin_once(driver, timeout_sec=STEP_SECONDS)
    finally:
        driver.stop_robot()
        driver.destroy_node()
        rclpy.shutdown()


if __name__ == "__main__":
    main()

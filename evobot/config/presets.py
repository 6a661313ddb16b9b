"""The robot models, which supply the defaults of a robot's settings."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from evobot.config.base import Number, derive_default
from evobot.config.randomization import RandomizedFloat
from evobot.config.shapes import Disc, Rectangle
from evobot.config.tyres import Tyres

# In degrees, denser ahead, where a fast car must see far. The 16 side rays come first: they are cast as one vector,
# which stops at the near walls.
RACING_ANGLES = (
    -115, -100, -87, -75, -63.5, -53, -43.5, -35, 35, 43.5, 53, 63.5, 75, 87, 100, 115,
    -27.5, -21, -15.5, -11, -7.5, -4.5, -2, 0, 2, 4.5, 7.5, 11, 15.5, 21, 27.5,
)  # fmt: skip


class BoxBody(Rectangle):
    """A rectangle, which may lie ahead of the robot's pose or behind it."""

    offset: Number = derive_default("0; half of `wheelbase` for a car without `tyres`", 0.0)
    """The distance of its centre ahead of the middle of the driven axle. At most 40% of its length."""


class RobotModel(NamedTuple):
    """The default settings of one robot model and of its range sensors."""

    settings: dict[str, Any]
    rays: dict[str, Any]  # the directions of its range sensors
    offset: float
    range: float
    mounts: tuple[tuple[float, float], ...] = ()  # the origin of each ray, if the rays are not radial
    sensor_defaults: Mapping[str, Any] = MappingProxyType({})  # the cone width and hardware faults of those sensors


def _create_disc(radius: float) -> Disc:
    return Disc.model_construct(type="circle", radius=radius)


# docs/robots.md gives the source of each figure.
MODELS = {
    "scribbler": RobotModel(
        {"body": BoxBody.model_construct(type="box", size=(15.0, 13.34)), "max_speed": 20.0, "max_turn": 162.0,
         "ramp_seconds": 1.0, "axle": 13.34, "mass": 1.0, "motor_force": 4.0},
        {"count": 16}, offset=8.0, range=75.0,
    ),
    "e-puck": RobotModel(
        {"body": _create_disc(3.7), "max_speed": 12.9, "max_turn": 284.0,
         "ramp_seconds": 0.0, "axle": 5.2, "mass": 0.15, "motor_force": 0.6},
        {"angles": (-151, -90, -46, -17, 17, 46, 90, 151)}, offset=3.7, range=4.0,
    ),
    "khepera": RobotModel(
        {"body": _create_disc(2.9), "max_speed": 8.0, "max_turn": 173.0,
         "ramp_seconds": 0.0, "axle": 5.3, "mass": 0.07, "motor_force": 0.3},
        {"angles": (180, -85, -45, 0, 0, 45, 85, 180)}, offset=2.9, range=5.0,
        mounts=((-2.6, -0.9), (1.2, -2.45), (2.1, -1.85), (2.7, -0.75), (2.7, 0.75), (2.1, 1.85), (1.2, 2.45),
                (-2.6, 0.9)),
    ),
    "jackal": RobotModel(  # with the BARN challenge's limits, and some of its lidar's 720 rays
        {"body": BoxBody.model_construct(type="box", size=(45.8, 41.6)), "max_speed": 200.0, "max_turn": 229.0,
         "ramp_seconds": 0.16, "axle": 37.6, "mass": 17.0, "motor_force": 100.0},
        {"count": 48, "fov": 270}, offset=0.0, range=300.0,
    ),
    "sonar-car": RobotModel(  # a hobby kit: two geared motors with no encoders, and three HC-SR04s
        {"body": BoxBody.model_construct(type="box", size=(18.0, 15.0)), "command": "wheels", "max_speed": 45.0,
         "max_turn": 397.0, "ramp_seconds": 0.0, "axle": 13.0, "mass": 0.6, "motor_force": 2.4, "noise": 0.03,
         "latency": RandomizedFloat(0.05, 0.2), "lag": RandomizedFloat(0.05, 0.2),
         "dead_band": RandomizedFloat(0.1, 0.25), "mismatch": 0.1},
        {"angles": (-45, 0, 45)}, offset=9.0, range=150.0, mounts=((7.0, -5.0), (8.5, 0.0), (7.0, 5.0)),
        sensor_defaults={"width": 30.0, "noise": 0.005, "dropout": 0.05, "max_incidence": RandomizedFloat(40, 55)},
    ),
    "turtlebot3": RobotModel(  # the Burger, with its firmware's limits and its lidar read as sectors
        {"body": _create_disc(10.5), "max_speed": 21.1, "max_turn": 151.0, "wheel_limit": 21.1, "ramp_seconds": 0.22,
         "axle": 16.0, "mass": 1.0, "motor_force": 4.0, "noise": 0.02,
         "latency": RandomizedFloat(0.05, 0.3), "lag": RandomizedFloat(0.02, 0.1), "mismatch": 0.03,
         "pose_noise": 2.0, "heading_noise": 1.0},
        {"count": 24, "position": (-3.2, 0.0)}, offset=0.0, range=150.0,
        sensor_defaults={"width": 15.0, "noise": 0.007, "dropout": 0.01},
    ),
    "thymio": RobotModel(
        {"body": BoxBody.model_construct(type="box", size=(11.0, 11.0), offset=2.5), "max_speed": 16.6,
         "max_turn": 202.0, "ramp_seconds": 0.0, "axle": 9.4, "mass": 0.2, "motor_force": 0.8, "noise": 0.027,
         "latency": RandomizedFloat(0.0, 0.1), "lag": RandomizedFloat(0.02, 0.1), "mismatch": 0.05},
        {"angles": (180, -40, -20, 0, 20, 40, 180)}, offset=5.5, range=14.0,
        mounts=((-2.95, -2.95), (6.2, -4.85), (7.5, -2.55), (7.95, 0.0), (7.5, 2.55), (6.2, 4.85), (-2.95, 2.95)),
        sensor_defaults={"noise": 0.02},
    ),
    "f1tenth": RobotModel(  # with the limits of the F1TENTH benchmark, and some of its lidar's 1,080 rays
        {"body": BoxBody.model_construct(type="box", size=(58.0, 31.0)), "command": "steer", "max_speed": 800.0,
         "max_reverse": 0.0, "max_turn": 587.0, "ramp_seconds": 0.8412, "axle": 27.0, "mass": 3.74, "motor_force": 35.0,
         "wheelbase": 33.02, "max_steer": 22.918, "tyres": Tyres()},
        {"angles": RACING_ANGLES}, offset=0.0, range=1500.0, sensor_defaults={"noise": 0.0007},
    ),
}  # fmt: skip

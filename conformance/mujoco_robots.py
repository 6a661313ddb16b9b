"""Two robots in MuJoCo, which shares no physics or sensing with evobot. Lengths are in metres.

Each robot has a free chassis on two wheels with tyres that can slip, and a caster. The motors are velocity servos with
limited torque and command latency. Only the rooms and the exported controller come from evobot.
"""

import collections
import math
from typing import NamedTuple

import mujoco
import numpy as np

PHYSICS_STEP_SECONDS = 0.005
WALL_GROUP_MASK = np.array([1, 0, 0, 0, 0, 0], np.uint8)  # the geom group that rays intersect


class RobotSpec(NamedTuple):
    chassis_geom: str
    mass: float
    wheel_radius: float
    axle_length: float
    caster_offset: float  # distance behind the axle
    max_speed: float
    servo_gain: float  # N m per rad/s of error
    delay_seconds: float
    dead_band: float
    mismatch: float


CAR = RobotSpec(
    chassis_geom='type="box" size="0.09 0.075 0.015"',
    mass=0.55,
    wheel_radius=0.033,
    axle_length=0.13,
    caster_offset=0.07,
    max_speed=0.45,
    servo_gain=0.0035,
    delay_seconds=0.1,
    dead_band=0.18,
    mismatch=0.08,
)
TURTLEBOT = RobotSpec(
    chassis_geom='type="cylinder" size="0.105 0.015"',
    mass=0.95,
    wheel_radius=0.033,
    axle_length=0.16,
    caster_offset=0.08,
    max_speed=0.22,
    servo_gain=0.02,
    delay_seconds=0.06,
    dead_band=0,
    mismatch=0.02,
)


def _build_mjcf(spec, size, boxes, start):
    width, height = size
    wheel_radius = spec.wheel_radius
    border = [(width / 2, y, width, 0.2, 0) for y in (-0.1, height + 0.1)]
    border += [(x, height / 2, 0.2, height, 0) for x in (-0.1, width + 0.1)]
    walls = "".join(
        f'<geom type="box" pos="{x} {y} 0.2" size="{a / 2} {b / 2} 0.2" euler="0 0 {angle}" group="0"/>'
        for x, y, a, b, angle in (*border, *boxes)
    )
    wheels = "".join(
        f'<body pos="0 {y} 0"><joint name="{side}" axis="0 1 0" armature="0.00005"/>'
        f'<geom type="ellipsoid" size="{wheel_radius} 0.008 {wheel_radius}" '
        'mass="0.025" friction="0.8" priority="1"/></body>'
        for side, y in (("left", spec.axle_length / 2), ("right", -spec.axle_length / 2))
    )
    motors = "".join(
        f'<velocity joint="{side}" kv="{spec.servo_gain}" forcerange="-0.1 0.1"/>' for side in ("left", "right")
    )
    return f"""<mujoco><option timestep="{PHYSICS_STEP_SECONDS}" integrator="implicitfast" cone="elliptic"/>
      <default><geom group="1"/></default>
      <worldbody><geom name="floor" type="plane" size="20 20 1"/>{walls}
        <body pos="{start[0]} {start[1]} {wheel_radius}" euler="0 0 {start[2]}"><freejoint/>
          <geom {spec.chassis_geom} pos="0 0 0.01" mass="{0.7 * spec.mass}"/>
          <geom type="sphere" size="0.01" pos="{-spec.caster_offset} 0 {0.01 - wheel_radius}" mass="{0.3 * spec.mass}"
                condim="1" priority="1"/>
          {wheels}</body></worldbody>
      <actuator>{motors}</actuator></mujoco>"""


class Robot:
    def __init__(self, spec, size, boxes, start, rng):
        """Build the model. `boxes` are (x, y, length, width, degrees), and `start` is (x, y, degrees)."""
        self.model = mujoco.MjModel.from_xml_string(_build_mjcf(spec, size, boxes, start))
        self.data = mujoco.MjData(self.model)
        self.spec = spec
        self.rng = rng
        self.has_collided = False
        self.gains = 1 - rng.uniform(0, spec.mismatch, 2)
        self.path = [start[0] + 1j * start[1]]
        self.command_queue = collections.deque([np.zeros(2)] * round(spec.delay_seconds / (4 * PHYSICS_STEP_SECONDS)))
        mujoco.mj_forward(self.model, self.data)

    @property
    def heading(self):
        return complex(*self.data.xmat[1, [0, 3]])

    def drive_wheels(self, wheel_speeds, seconds):
        target_speeds = np.clip(wheel_speeds, -self.spec.max_speed, self.spec.max_speed)
        target_speeds *= np.abs(target_speeds) >= self.spec.dead_band * self.spec.max_speed
        for _ in range(round(seconds / (4 * PHYSICS_STEP_SECONDS))):
            self.command_queue.append(target_speeds)
            self.data.ctrl = self.command_queue.popleft() * self.gains / self.spec.wheel_radius
            for _ in range(4):
                mujoco.mj_step(self.model, self.data)
                if self.data.ncon and self.data.contact.geom.min(axis=1).any():  # the floor is geom 0
                    self.has_collided = True
            self.path.append(complex(*self.data.qpos[:2]))

    def _cast_ray(self, mount_offset, degrees):
        """Return the distance, geom id, hit point and direction of a horizontal ray from `mount_offset`."""
        origin = self.path[-1] + mount_offset * self.heading
        direction = self.heading * np.exp(1j * math.radians(degrees))
        geom_id = np.zeros(1, np.int32)
        ray_origin = np.array([origin.real, origin.imag, 0.1])
        distance = mujoco.mj_ray(
            self.model,
            self.data,
            ray_origin,
            np.array([direction.real, direction.imag, 0]),
            WALL_GROUP_MASK,
            1,
            -1,
            geom_id,
        )
        return distance, geom_id[0], origin + distance * direction, direction

    def read_sonar(self, mount_offset, degrees):
        """Return the range in cm over a fan of rays, or 0 for no echo.

        An angle of incidence above 45 degrees gives no echo, and 5% of readings are dropped.
        """
        echoes = []
        for offset in np.linspace(-15, 15, 13):
            distance, geom_id, point, direction = self._cast_ray(mount_offset, degrees + offset)
            axis = complex(*self.data.geom_xmat[geom_id, [0, 3]])
            local = (point - complex(*self.data.geom_xpos[geom_id, :2])) / axis
            half_size = self.model.geom_size[geom_id]
            normal = axis if abs(abs(local.real) - half_size[0]) < abs(abs(local.imag) - half_size[1]) else axis * 1j
            if 0.02 < distance < 4 and abs((direction / normal).real) > math.cos(math.radians(45)):
                echoes.append(distance)
        return 100 * min(echoes) + self.rng.normal(0, 0.5) if echoes and self.rng.random() > 0.05 else 0

    def read_lidar(self):
        """Return 360 ranges starting at the robot's heading, in the format of the Burger's lidar: 0 means no return."""
        origin = self.path[-1] - 0.032 * self.heading
        directions = self.heading * np.exp(1j * np.radians(np.arange(360)))
        ray_origin = np.array([origin.real, origin.imag, 0.1])
        geom_id = np.zeros(1, np.int32)
        rays = np.column_stack([directions.real, directions.imag, np.zeros(360)])
        ranges = np.array(
            [mujoco.mj_ray(self.model, self.data, ray_origin, ray, WALL_GROUP_MASK, 1, -1, geom_id) for ray in rays]
        )
        is_valid = (ranges > 0.12) & (ranges < 3.5) & (self.rng.random(360) > 0.05)
        return np.where(is_valid, ranges + self.rng.normal(0, 0.01, 360), 0).tolist()

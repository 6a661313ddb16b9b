"""A car, as a bicycle model: its rear axle turns at speed x tan(steering angle) / wheelbase."""

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.drives.motors import (
    DriveData,
    build_drive_data,
    compute_motor_targets,
    compute_wheel_limit_scale,
    ramp_motors,
    read_commands,
    reset_motors,
)
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import GROUP_SIZE, get_lane_group
from evobot.sim.jit.maths import clip, cos_sin
from evobot.sim.jit.vector import Vector, where
from evobot.sim.program import Component
from evobot.world.arena import Arena


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the car steering component."""
    return Component(
        build_drive_data(world, lane_count, world.robot.max_steer or 0),
        step=_actuate_motors,
        begin=reset_motors,
        restart=reset_motors,
    )


@inlined
def _compute_curvature(drive: DriveData, angle: Vector) -> Vector:
    cos, sin = cos_sin(angle)
    return sin / (cos * drive.wheelbase)


def _actuate_motors(scene: ArenaScene, state: ArenaState, drive: DriveData) -> None:
    """Ramp each car's speed and steering angle towards its commands.

    A car in contact turns in proportion to the distance that it actually moved, so it cannot pivot against a wall.
    """
    read_commands(state, drive)
    for first_lane in range(0, len(state.episodes), GROUP_SIZE):
        episodes = get_lane_group(state.episodes, first_lane)
        motors = get_lane_group(drive.motors, first_lane)
        speed, angle = compute_motor_targets(drive, motors, episodes.step >= drive.wait_steps)
        if drive.wheel_limit:
            speed *= compute_wheel_limit_scale(drive, speed, speed * _compute_curvature(drive, angle))
        ramp_motors(drive, motors, speed, angle)
        robots = get_lane_group(state.robots, first_lane)
        speed = motors.speed * episodes.running
        rolling_speed = clip(speed, robots.moved * (-1 / scene.dt), robots.moved * (1 / scene.dt))
        rolling_speed = where(robots.touching_wall + robots.touching_body > 0, rolling_speed, speed)
        robots.commanded_speed = speed
        robots.commanded_turn = rolling_speed * _compute_curvature(drive, motors.turn)

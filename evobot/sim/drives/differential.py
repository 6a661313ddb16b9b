"""The differential drive: two wheels, commanded as forward and turn, or as left and right."""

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
from evobot.sim.jit.lanes import GROUP_SIZE, get_lane_group
from evobot.sim.program import Component
from evobot.world.arena import Arena


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the differential drive component."""
    return Component(
        build_drive_data(world, lane_count, world.robot.max_turn_rate),
        step=_actuate_motors,
        begin=reset_motors,
        restart=reset_motors,
    )


def _actuate_motors(scene: ArenaScene, state: ArenaState, drive: DriveData) -> None:
    """Ramp each robot's motors towards its commands. An idle lane is commanded to zero velocity."""
    read_commands(state, drive)
    for first_lane in range(0, len(state.episodes), GROUP_SIZE):
        episodes = get_lane_group(state.episodes, first_lane)
        motors = get_lane_group(drive.motors, first_lane)
        speed, turn = compute_motor_targets(drive, motors, episodes.step >= drive.wait_steps)
        if drive.wheel_limit:
            scale = compute_wheel_limit_scale(drive, speed, turn)
            speed = speed * scale
            turn = turn * scale
        ramp_motors(drive, motors, speed, turn)
        robots = get_lane_group(state.robots, first_lane)
        robots.commanded_speed = motors.speed * episodes.running
        robots.commanded_turn = motors.turn * episodes.running

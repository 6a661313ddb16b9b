"""Drives, which convert a controller's commands to the commanded speed and turn rate for the physics."""

from evobot.sim.drives import differential, faults, holonomic, motors, single_track, steering
from evobot.sim.program import Component
from evobot.world.arena import Arena

_DRIVE_BUILDERS = {
    "twist": differential.build_component,
    "wheels": differential.build_component,
    "steer": steering.build_component,
    "holonomic": holonomic.build_component,
}


def build_drive_components(world: Arena, lane_count: int) -> list[Component]:
    """Return the drive for `world.robot.command`, followed by any motor fault and noise components.

    The drive sets `commanded_speed` and `commanded_turn` in `state.robots`, and the other components perturb them.
    """
    if world.tyres:  # its faults are part of its dynamics
        return [single_track.build_component(world, lane_count)]
    drive = _DRIVE_BUILDERS[world.robot.command](world, lane_count)
    components = [drive]
    if faults.has_motor_faults(world):
        components.append(faults.build_component(world, lane_count))
    if world.robot.command == "holonomic":
        components.append(Component(drive.data, step=holonomic.finish_commands))
    elif world.robot.noise:
        components.append(Component(drive.data, step=motors.add_wheel_noise))
    return components

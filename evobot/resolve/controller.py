"""Resolves a controller, and the default sensors that depend on it and on the tasks."""

from evobot.config.base import Untyped
from evobot.config.controllers import CONTROLLER_CONFIGS, Controller, Dense, Mirrored, Rays, Velocities
from evobot.config.mirror_layout import compute_braking_scale, compute_steering_limit, find_mirror_indices
from evobot.config.parsing import parse_config
from evobot.config.planner_sensors import PlannerSensor
from evobot.config.presets import RACING_ANGLES
from evobot.config.robot import Robot
from evobot.config.sensors import FormulaSensor, Neighbours, RangeSensor, Sensor, SpeedSensor, Tracker
from evobot.config.settings import Fitness
from evobot.issues import IssueCode, WorldError
from evobot.resolve.formula_sensors import list_formula_sensors
from evobot.resolve.planner_sensor import resolve_planner_sensor
from evobot.resolve.robot import resolve_sensor
from evobot.resolve.selection import select_by_keys
from evobot.tasks.planning import can_select_velocities, choose_path_sensor
from evobot.tasks.race import is_race
from evobot.tasks.registry import find_tasks
from evobot.world.team_view import TeamView

_MIN_RAYS_FOR_RAY_CONTROLLER = 5
_NEIGHBOUR_RANGE_RADII = 20
_MIRRORED_SENSORS = frozenset({"range", "speed", "bearing", "object", "goal", "food", "neighbours", "formula"})
_RACING_RANGE_SECONDS = 2  # at top speed


def select_controller(controller: Controller | Untyped, default_type: str) -> Controller:
    """Return `controller` with a type: its own, else `default_type` unless one of its keys belongs to another."""
    if not isinstance(controller, Untyped):
        return controller
    controller_type = select_by_keys(CONTROLLER_CONFIGS, controller.data.keys(), default_type, fallback="dense")
    data = {"type": controller_type} | controller.data
    return parse_config(CONTROLLER_CONFIGS[controller_type], data, ("controller",))


def resolve_arena_controller(view: TeamView, controller: Controller | Untyped) -> Controller:
    """Return the controller of one team, given the range sensors and hardware faults of its robot."""
    robot = view.robot
    sensor_types = {sensor.type for sensor in robot.sensors}
    has_inputs = not robot.has_explicit_sensors or (
        not sensor_types.isdisjoint({"goal", "path", "food"}) and ("tracker" in sensor_types or not view.has_traffic)
    )
    is_mirrored_race = is_race(view) and robot.ray_count > 1 and sensor_types <= {"range", "speed"}
    is_mirrored_match = view.self_play and _can_mirror_drive(view) and sensor_types <= _MIRRORED_SENSORS
    if (is_mirrored_race or is_mirrored_match) and _has_symmetric_rays(robot):
        default_type = "mirrored"
    elif can_select_velocities(view) and has_inputs:
        default_type = "velocities"
    elif robot.ray_count >= _MIN_RAYS_FOR_RAY_CONTROLLER and all(marking.name for marking in view.markings):
        default_type = "rays"
    else:
        default_type = "gru" if robot.has_faults else "dense"
    controller = select_controller(controller, default_type)
    if isinstance(controller, Dense):
        return controller.with_defaults(hidden=(4,), activation="sigmoid", output="sigmoid")
    if isinstance(controller, Velocities) and (robot.command == "steer" or view.outputs != view.drive_outputs):
        message = "'velocities' commands only a differential or a holonomic drive, with no gripper and no signals"
        raise WorldError.from_issue(("controller", "type"), IssueCode.CONFLICT, message)
    if isinstance(controller, Mirrored) and not (_can_mirror_drive(view) and _has_symmetric_rays(robot)):
        message = "'mirrored' needs rays that are the same on both sides, and no holonomic drive, gripper or signals"
        raise WorldError.from_issue(("controller", "type"), IssueCode.CONFLICT, message)
    if isinstance(controller, Mirrored):
        return controller.with_defaults(
            steering_limit=compute_steering_limit(robot), braking_scale=compute_braking_scale(robot)
        )
    if isinstance(controller, Rays) and not robot.ray_count:
        message = "'rays' needs a range sensor, and the robot has none"
        raise WorldError.from_issue(("controller", "type"), IssueCode.CONFLICT, message)
    return controller


def _can_mirror_drive(view: TeamView) -> bool:
    return view.outputs == view.drive_outputs and view.robot.command != "holonomic"


def _has_symmetric_rays(robot: Robot) -> bool:
    rays = [entry for sensor in robot.sensors if isinstance(sensor, RangeSensor) for entry in sensor.list_inputs()]
    return None not in find_mirror_indices(rays)


def add_default_sensors(view: TeamView, controller: Controller, fitness: Fitness) -> Robot:
    """Return the team's robot with its final sensors: those that it lists, or else those that its world needs."""
    robot = view.robot
    tasks = find_tasks(view)
    sensors = [sensor for task in tasks for sensor in task.get_sensors()]
    sensors[:0] = filter(None, [choose_path_sensor(view)])
    if not isinstance(controller, Velocities):  # another net would have to learn the geometry of each track separately
        sensors = [sensor for sensor in sensors if not isinstance(sensor, Tracker)]
    if not robot.has_explicit_sensors:
        sensors += list_formula_sensors(view, fitness, sensors)
    sensors.sort(key=lambda sensor: isinstance(sensor, FormulaSensor))  # formulas follow the physical sensors
    sensors += _list_neighbour_sensors(view)
    if isinstance(controller, Rays | Velocities | Mirrored) and not any(
        isinstance(sensor, SpeedSensor) for sensor in sensors
    ):
        sensors.append(SpeedSensor(type="speed"))
    if isinstance(controller, Rays):
        sensors += [sensor for task in tasks for sensor in task.get_ray_controller_sensors()]
    resolved = [resolved_sensor for sensor in sensors for resolved_sensor in resolve_sensor(sensor, robot)]
    robot = robot.with_defaults(sensors=(*_choose_range_sensors(view, controller), *resolved))
    return robot.with_values(sensors=tuple(_resolve_in_scene(sensor, view) for sensor in robot.sensors))


def _choose_range_sensors(view: TeamView, controller: Controller) -> list[Sensor]:
    """Return the model's range sensors, adapted to the task. A race car of no particular model gets a long fan."""
    robot = view.robot
    if robot.model == "scribbler" and isinstance(controller, Mirrored) and view.self_play and _is_empty_field(view):
        return []  # bearings locate everything, and more inputs slow the training
    if robot.model == "scribbler" and is_race(view):
        distance = max(robot.sensor_range, _RACING_RANGE_SECONDS * float(robot.max_speed))
        return resolve_sensor(RangeSensor(type="range", angles=RACING_ANGLES, offset=0, range=distance), robot)
    return [_widen_rays(sensor, robot, controller) for sensor in robot.sensors]


def _is_empty_field(view: TeamView) -> bool:
    return not (view.walls or view.layout or view.has_traffic)


def _widen_rays(sensor: Sensor, robot: Robot, controller: Controller) -> Sensor:
    """Return a ring of default rays as adjoining sectors, for a `velocities` controller on a body of the user's own.

    That controller dodges off the planned path, where it would miss the end of a thin wall between two rays.
    """
    is_ring = isinstance(sensor, RangeSensor) and not (sensor.fov or sensor.angles or sensor.width)
    if is_ring and isinstance(controller, Velocities) and robot.size_ratio != 1:
        return sensor.with_values(width=360 / robot.ray_count)
    return sensor


def _resolve_in_scene(sensor: Sensor, view: TeamView) -> Sensor:
    """Return `sensor` with the defaults that depend on the scene."""
    match sensor:
        case Neighbours():
            return _resolve_neighbours(sensor, view)
        case PlannerSensor():
            return resolve_planner_sensor(sensor, view)
    return sensor


def _list_neighbour_sensors(view: TeamView) -> list[Sensor]:
    """Return sensors for the nearest of each other team, and for the nearest and the mean of its own."""
    opponents = ["opponent"] if view.self_play else [name for name in view.team_names if name != view.team]
    sensors: list[Sensor] = [
        Neighbours(type="neighbours", of=name, range=max(view.size), heading=True) for name in opponents
    ]
    if view.robot.count > 1:
        sensors += [
            Neighbours(type="neighbours", of="teammate" if view.self_play else view.team, mean=mean)
            for mean in (False, True)
        ]
    return sensors


def _resolve_neighbours(sensor: Neighbours, view: TeamView) -> Sensor:
    robots = [
        team.robot
        for team in view.all_teams
        if view.aliases.get(sensor.of or "", sensor.of) in (None, "robot", team.name)
    ]
    signals = tuple(dict.fromkeys(signal.name for robot in robots for signal in robot.signals))
    return sensor.with_defaults(range=float(round(_NEIGHBOUR_RANGE_RADII * view.robot.radius)), signals=signals)

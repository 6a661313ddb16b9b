"""Resolves and validates a sensor that runs the planner."""

from evobot.config.planner_sensors import DeliverySensor, PathSensor, PlannerSensor, SweepSensor
from evobot.issues import IssueCode, WorldError
from evobot.tasks.planning import choose_cell_size, get_max_cell_size, has_surround_view, is_building
from evobot.world.team_view import TeamView

_RANGE_RADII = 5
_TRAFFIC_CELL_FRACTION = 0.93  # of the largest cell, since mapping and forgetting moving bodies is costly in small ones
_MIN_CELL_FRACTION = 0.1  # of the largest cell; the cost of marking an obstacle is quadratic in the inverse


def resolve_planner_sensor[S: PlannerSensor](sensor: S, view: TeamView) -> S:
    """Return `sensor` with its defaults.

    Raises:
        WorldError: The robot has no goal or no means to build a map, or `cell` is out of range.
    """
    robot = view.robot
    if isinstance(sensor, DeliverySensor):
        sensor = sensor.with_defaults(method="carry" if robot.gripper else "push")
        if not view.goal_is_for_object or (sensor.method == "carry" and not robot.gripper):
            message = 'a \'delivery\' sensor needs a goal with "for": "object", and robot.gripper to carry'
            raise _create_error(IssueCode.MISSING_ENTITY, message)
    if isinstance(sensor, SweepSensor) and not robot.brush_width:
        raise _create_error(IssueCode.MISSING_ENTITY, "a 'sweep' sensor needs robot.brush_width")
    is_single_trip = isinstance(sensor, PathSensor) and not (sensor.of or view.route)
    sensor = sensor.with_defaults(
        map="built" if is_single_trip and view.layout and is_building(view) and has_surround_view(robot) else "known",
        range=float(round(_RANGE_RADII * robot.radius)),
        cell=round(_TRAFFIC_CELL_FRACTION * get_max_cell_size(robot), 2)
        if view.has_traffic
        else choose_cell_size(robot),
    )
    if isinstance(sensor, PathSensor) and not (view.goal or sensor.of):
        raise _create_error(
            IssueCode.MISSING_ENTITY, "a 'path' sensor needs a 'goal' or an 'of', and the world has none"
        )
    if sensor.map == "built" and not robot.ray_count:
        message = "a 'path' sensor with \"map\": \"built\" needs a range sensor with no 'of', and the robot has none"
        raise _create_error(IssueCode.CONFLICT, message)
    max_cell = get_max_cell_size(robot)
    if not _MIN_CELL_FRACTION * max_cell <= sensor.cell <= max_cell:
        message = (
            f"the 'path' sensor's 'cell' is {sensor.cell:g}; for a robot that is {2 * robot.half_width:g} cm wide, it "
            f"must be from {_MIN_CELL_FRACTION * max_cell:.3g} to {max_cell:.3g}"
        )
        raise _create_error(IssueCode.CONFLICT, message)
    return sensor


def _create_error(code: IssueCode, message: str) -> WorldError:
    return WorldError.from_issue(("robot", "sensors"), code, message)

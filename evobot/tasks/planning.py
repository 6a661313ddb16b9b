"""Decides whether a world's default sensors include the planner, and sizes its map."""

from evobot.config import limits
from evobot.config.planner_sensors import PathSensor, PlannerSensor
from evobot.config.robot import Robot
from evobot.tasks.base import list_names
from evobot.tasks.race import is_race
from evobot.world.planner_limits import is_map_within_limits
from evobot.world.team_view import TeamView

_PREFERRED_CELL_CM = 10.0
_MAX_CELL_WIDTHS = 0.7  # of the robot; with larger cells, a path could cross a thin wall or miss a passable gap
_MIN_BUILDING_DIAMETERS = 25  # of the robot; in a smaller world, a reactive controller finds the goal
_MIN_MAPPING_RAYS = 16
_MIN_MAPPING_LENGTHS = 3  # of the robot, in the range of its rays
_MIN_TOUR_DIAMETERS = 8  # likewise for several stops, or for a target whose bearing is not given


def get_max_cell_size(robot: Robot) -> float:
    """Return the largest side in centimetres of a map cell for `robot`."""
    return round(_MAX_CELL_WIDTHS * 2 * robot.half_width, 2)


def choose_cell_size(robot: Robot) -> float:
    """Return the default side in centimetres of a map cell for `robot`."""
    return round(min(get_max_cell_size(robot), robot.radius, max(_PREFERRED_CELL_CM, robot.half_width / 2)), 2)


def can_plan(view: TeamView) -> bool:
    """Return whether the world is within the limit of the planner's map."""
    return is_map_within_limits(view, choose_cell_size(view.robot))


def needs_delivery_sensor(view: TeamView) -> bool:
    """Return whether one robot must move an object to the goal. Several robots would obstruct each other's poses."""
    return view.goal_is_for_object and not view.is_multi_robot and can_plan(view)


def is_building(view: TeamView, min_diameters: float = _MIN_BUILDING_DIAMETERS) -> bool:
    """Return whether the world has walls to find a way around, and is longer than `min_diameters` of the robot."""
    has_walls = bool(view.walls or view.layout) and not view.is_on_track and not is_race(view)
    return has_walls and max(view.size) > min_diameters * 2 * view.robot.radius


def has_surround_view(robot: Robot) -> bool:
    """Return whether the range sensors of `robot` are dense and long enough to map a room or to follow a wall."""
    return robot.ray_count >= _MIN_MAPPING_RAYS and robot.sensor_range >= _MIN_MAPPING_LENGTHS * max(robot.extent)


def _can_navigate_reactively(view: TeamView) -> bool:
    """Return whether wall following reaches the goal reliably in a small world: for a model's own body, not a car."""
    robot = view.robot
    if can_select_velocities(view):  # that controller does not follow walls
        return False
    return view.is_multi_robot or (has_surround_view(robot) and robot.size_ratio == 1 and robot.command != "steer")


def can_select_velocities(view: TeamView) -> bool:
    """Return whether the `velocities` controller suits the world: one robot only drives to a goal or to food."""
    robot = view.robot
    has_only_drive = view.outputs == view.drive_outputs and robot.command != "steer" and not view.brush_width
    has_one_target = (view.goal is not None) + len(list_names(view.food)) == 1 and not view.goal_is_for_object
    is_needed = view.has_traffic or robot.command == "holonomic"
    return is_needed and has_only_drive and has_one_target and not (view.is_multi_robot or view.markings or view.lights)


def choose_path_sensor(view: TeamView) -> PathSensor | None:
    """Return the default `path` sensor, which leads to all the food before the goal; or None if none is needed."""
    if view.goal_is_for_object or not can_plan(view):
        return None
    is_reactive = _can_navigate_reactively(view)
    has_several_stops = is_building(view, _MIN_TOUR_DIAMETERS if is_reactive else 0)
    food_names = list_names(view.food)
    if len(food_names) == 1 and has_several_stops:
        return PathSensor(type="path", of=food_names[0] or "food")
    if view.goal:
        is_tour = has_several_stops and view.route and len(view.goal.target_placements) <= limits.ROUTED_WAYPOINTS
        is_single_trip = has_several_stops and not (view.route or is_reactive)
        return PathSensor(type="path") if is_tour or is_single_trip or is_building(view) else None
    return PathSensor(type="path", of="light") if view.lights and has_several_stops else None


def has_planner(view: TeamView) -> bool:
    """Return whether the team's robot has a sensor that runs the planner."""
    return any(isinstance(sensor, PlannerSensor) for sensor in view.robot.sensors)

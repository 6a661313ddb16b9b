"""The default length, timeout and step budget of an arena's episodes."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from evobot.config import limits
from evobot.config.layouts import list_layout_options
from evobot.config.planner_sensors import DeliverySensor, PlannerSensor, SweepSensor
from evobot.config.sensors import Camera, RangeSensor
from evobot.config.settings import ArenaEpisode
from evobot.config.shapes import Box, Circle, Line, Shape
from evobot.geometry.layouts import generate_layout
from evobot.tasks.base import scale_to_robot
from evobot.tasks.planning import has_planner, is_building
from evobot.tasks.race import estimate_race_pace, is_race
from evobot.tasks.registry import find_tasks
from evobot.world.team_view import TeamView

_EXPLORATION_SECONDS = 60.0
_DETOUR_FACTOR = 1.5
_RACE_MARGIN = 1.05
_MIN_SECONDS = 20.0
_MAX_SECONDS = 900.0  # unless crossing the world three times takes longer
_MAX_PLANNER_CROSSINGS = 12  # instead of three, since a planner with no map explores dead ends but does not get lost
_SMALL_WORLD_SLOWDOWN = 2  # the robot spends more of its time turning and accelerating
_TYPICAL_PATH_FRACTION = 0.3  # of the sum of the world's sides
_PLANNER_STEP_COST = 3
_TYRE_STEP_COST = 1
_RACE_STEP_COST = 4  # its long rays pass many short walls
_PEDESTRIAN_STEP_COST = 0.15
_TRAFFIC_MAPPING_STEP_COST = 2  # times the square root of the number of moving bodies
_SEARCH_STEP_COST = 2
_PUSHING_STEP_COST = 3
_MANEUVER_STEP_COST = 10
_CAR_SWEEP_FACTOR = 3
_MAPPING_STEP_COST = 3
_SWEEP_STEP_COST = 16  # the robot is in contact with a wall for much of the time
_BUILDING_PLANNER_STEP_COST = 6  # about twice its actual cost, since following a waypoint needs little training
_MIN_TIMEOUT_SECONDS = 10.0
_TIMEOUT_DISTANCE_CM = 200.0


def compute_episode_seconds(view: TeamView, episode: ArenaEpisode) -> float:
    """Return the default episode length: the time to follow every wall, which a robot with no map may need."""
    tasks = find_tasks(view)
    if not any(task.is_objective for task in tasks):
        return _EXPLORATION_SECONDS
    speed = view.robot.max_speed
    task_distance = sum(task.estimate_distance() for task in tasks)
    if is_race(view):  # the car cannot get lost, and a longer episode would only repeat the same lap
        seconds = _RACE_MARGIN * task_distance / estimate_race_pace(view.robot) + episode.wait
        return min(float(math.ceil(seconds)), limits.SECONDS)
    distance = 2 * sum(view.size) + _measure_walls(view) + task_distance
    duration_factor = math.prod(task.get_duration_factor() for task in tasks)
    seconds = _DETOUR_FACTOR * duration_factor * distance / speed
    diagonal = math.hypot(*view.size)
    max_distance = (
        _MAX_PLANNER_CROSSINGS * diagonal + (4 + duration_factor) * task_distance if has_planner(view) else 3 * diagonal
    )
    max_seconds = max(_MAX_SECONDS, max_distance / speed)
    seconds = max(min(seconds, max_seconds), _MIN_SECONDS)
    return min(10.0 * math.ceil(seconds / 10 + episode.wait / 10), limits.SECONDS)


def get_training_seconds(view: TeamView, controller_type: str) -> float | None:
    """Return the default `episode.training_seconds`, which a task may set."""
    return next(filter(None, (task.get_training_seconds(controller_type) for task in find_tasks(view))), None)


def _measure_walls(view: TeamView) -> float:
    """Return the length in centimetres of a path around every wall, in the layout where it is longest."""
    if view.is_on_track and view.route:  # the route already runs along them
        return 0
    rng = np.random.default_rng(0)
    layouts = [generate_layout(layout, view.size, None, rng) for layout in list_layout_options(view.layout)] or [[]]
    return max(
        sum(_measure_perimeter(shape, view.robot.radius) for shape in (*view.walls, *walls)) for walls in layouts
    )


def _measure_perimeter(shape: Shape, robot_radius: float) -> float:
    """Return the length of a path around a wall. Lines and discs adjoin in layouts, so they get no corner arcs."""
    if isinstance(shape, Circle):
        return math.tau * shape.radius
    if isinstance(shape, Box):
        return 2 * sum(shape.size) + math.tau * robot_radius
    points = shape.points + (shape.points[-2::-1] if isinstance(shape, Line) else shape.points[:1])
    return sum(itertools.starmap(math.dist, itertools.pairwise(points)))


def compute_no_progress_timeout(view: TeamView, episode: ArenaEpisode, has_default_reward: bool) -> float:
    """Return the default `episode.patience` in seconds, or 0 where a good controller may need to wait.

    Without it, controllers that drive in circles would use most of the training's steps.
    """
    may_wait = view.variables or view.is_multi_robot or any(task.may_wait for task in find_tasks(view))
    if may_wait or not has_default_reward:
        return 0.0
    return float(
        math.ceil(
            max(_MIN_TIMEOUT_SECONDS, scale_to_robot(view, _TIMEOUT_DISTANCE_CM) / view.robot.max_speed) + episode.wait
        )
    )


def estimate_step_cost(views: Sequence[TeamView]) -> float:
    """Return the cost of one control step of all the teams, where a robot with 16 rays among walls costs 1."""
    scene = views[0]
    if scene.objects:
        overhead = 7 if scene.is_multi_robot else 2  # a group spends more of its time in contact, and in larger islands
    else:
        overhead = 1 if scene.has_traffic or scene.lights or scene.is_multi_robot else 0
    overhead += (_TYRE_STEP_COST if scene.tyres else 0) + (_RACE_STEP_COST if is_race(scene) else 0)
    return _PEDESTRIAN_STEP_COST * scene.pedestrian_count + sum(
        view.robot.count * (max(_count_ray_equivalents(view) / 16, 1) + overhead + _estimate_planner_cost(view))
        for view in views
    )


def _estimate_planner_cost(view: TeamView) -> float:
    if not has_planner(view):
        return 0
    sensor = next(sensor for sensor in view.robot.sensors if isinstance(sensor, PlannerSensor))
    if isinstance(sensor, SweepSensor):
        return _SWEEP_STEP_COST * (_CAR_SWEEP_FACTOR if view.robot.turning_radius else 1)
    # The cells that a search crosses, and that a mapped obstacle updates, grow with the robot's width.
    excess_area = max((view.robot.half_width / sensor.cell) ** 2 - 1, 0)
    cost: float = _BUILDING_PLANNER_STEP_COST if is_building(view) else _PLANNER_STEP_COST
    cost += excess_area * (_MAPPING_STEP_COST if sensor.map == "built" else _SEARCH_STEP_COST)
    cost += _TRAFFIC_MAPPING_STEP_COST * math.sqrt(view.pedestrian_count + len(view.movers))
    cost += _PUSHING_STEP_COST if isinstance(sensor, DeliverySensor) and sensor.method == "push" else 0
    return cost + (_MANEUVER_STEP_COST * (1 + excess_area / 2) if view.robot.turning_radius else 0)


def estimate_planned_steps(view: TeamView, episode: ArenaEpisode) -> int | None:
    """Return the number of control steps in a typical successful episode, or None if that is unpredictable."""
    if not (has_planner(view) or is_race(view)):
        return None
    tasks = find_tasks(view)
    if not any(task.get_end_condition() for task in tasks):  # even a success lasts until the time limit
        return math.ceil(episode.max_training_seconds / episode.step_seconds)
    distance = _TYPICAL_PATH_FRACTION * sum(view.size) + sum(task.estimate_distance() for task in tasks)
    distance *= math.prod(task.get_duration_factor() for task in tasks)
    distance *= 1 if is_building(view) or view.brush_width else _SMALL_WORLD_SLOWDOWN
    return math.ceil(min(distance / view.robot.max_speed, episode.seconds) / episode.step_seconds)


def _count_ray_equivalents(view: TeamView) -> int:
    """Return the number of rays and pixels, in which a cone counts twice."""
    return sum(
        len(sensor.directions) * (2 if isinstance(sensor, RangeSensor) and sensor.width else 1)
        for sensor in view.robot.sensors
        if isinstance(sensor, RangeSensor | Camera)
    )

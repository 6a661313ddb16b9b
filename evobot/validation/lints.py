"""Warnings about world settings that are valid but probably unintended."""

import math
from collections.abc import Iterator

import numpy as np
import shapely

from evobot.config.entities import GRAVITY, NEWTON
from evobot.config.sensors import SENSED_WORLD_KEYS
from evobot.config.teams import prefix_issue_with_team
from evobot.geometry.entities import get_door_analysis, get_permanent_walls
from evobot.geometry.sampling import sample_preview
from evobot.geometry.shape_geometry import make_geometry
from evobot.issues import IssueCode, ValidationIssue, parse_key_path
from evobot.tasks.composition import describe_success, is_default_reward
from evobot.validation.obstacle_feasibility import find_obstacle_warnings
from evobot.validation.travel_time import find_travel_time_warnings
from evobot.world.arena import Arena
from evobot.world.names import build_named_measures
from evobot.world.runner import Runner

_FOOD_SENSOR_TYPES = ("food", "smell", "camera", "formula")
_LATCHED_MEASURES = ("reached", "touched", "touched_wall", "touched_mover", "touched_object", "touched_robot")
_MAX_WARNINGS_PER_CHECK = 5
_MIN_PLAUSIBLE_SPEED = 2.0  # cm/s; a lower max_speed is probably in m/s


def find_warnings(world: Arena | Runner) -> list[ValidationIssue]:
    """Return the distinct warnings about a valid world."""
    if isinstance(world, Runner):
        return [*_find_growth_warnings(world), *find_obstacle_warnings(world)]
    issues = [
        *_find_growth_warnings(world),
        *_find_entity_warnings(world),
        *_find_food_warnings(world),
        *_find_door_warnings(world),
    ]
    for team_index, team_view in enumerate(world.team_views):
        for issue in (
            *_find_robot_warnings(team_view),
            *_find_rule_warnings(team_view),
            *find_travel_time_warnings(team_view),
        ):
            issues.append(prefix_issue_with_team(issue, team_index) if world.teams else issue)
    return list(dict.fromkeys(issues))


def _find_growth_warnings(world: Arena | Runner) -> Iterator[ValidationIssue]:
    max_step_count = world.count_training_steps(world.evolution.generations)
    if max_step_count < world.count_steps(world.episode.max_training_seconds):
        yield (
            ValidationIssue(
                ("episode", "growth"),
                IssueCode.SUSPICIOUS_VALUE,
                f"training episodes grow only to {max_step_count * world.step_seconds:.4g} s of "
                f"{world.episode.max_training_seconds:g} s; increase episode.growth or evolution.generations",
            )
        )


def _find_robot_warnings(world: Arena) -> Iterator[ValidationIssue]:
    robot = world.robot
    if robot.max_speed < _MIN_PLAUSIBLE_SPEED:
        yield ValidationIssue(
            ("robot", "max_speed"),
            IssueCode.SUSPICIOUS_VALUE,
            f"{robot.max_speed:g} is very slow; the unit is centimetres per second",
        )
    if robot.command == "twist" and robot.max_turn <= math.tau:
        yield ValidationIssue(
            ("robot", "max_turn"),
            IssueCode.SUSPICIOUS_VALUE,
            f"{robot.max_turn:g} is very slow; the unit is degrees per second",
        )
    for i, sensor in enumerate(robot.sensors):
        if sensor.type in SENSED_WORLD_KEYS and not getattr(world, SENSED_WORLD_KEYS[sensor.type]):
            yield ValidationIssue(
                ("robot", "sensors", i),
                IssueCode.MISSING_ENTITY,
                f"always reads 0, as the world has no {SENSED_WORLD_KEYS[sensor.type].removeprefix('has_')}",
            )
    has_food_sensor = any(sensor.type in _FOOD_SENSOR_TYPES or getattr(sensor, "of", None) for sensor in robot.sensors)
    if world.food and not (has_food_sensor or robot.python_sensors):
        message = 'no sensor detects food; add {"type": "food"}, or omit robot.sensors to use the defaults'
        yield ValidationIssue(("robot", "sensors"), IssueCode.SUSPICIOUS_VALUE, message)


def _find_entity_warnings(world: Arena) -> Iterator[ValidationIssue]:
    total_motor_force = sum(team.robot.motor_force * team.robot.count for team in world.all_teams)
    for i, entity in enumerate(world.objects):
        if (force := entity.floor_friction * entity.mass * GRAVITY / NEWTON) > total_motor_force:
            yield (
                ValidationIssue(
                    ("objects", i),
                    IssueCode.INFEASIBLE,
                    f"pushing {entity.mass:g} kg requires {force:.3g} N, but robot.motor_force is "
                    f"{total_motor_force:g} N{' in total' if world.is_multi_robot else ''}",
                )
            )
    world_bounds = shapely.box(0, 0, *world.size)
    for key in ("walls", "markings"):
        for i in np.flatnonzero(
            shapely.disjoint(world_bounds, [make_geometry(shape) for shape in getattr(world, key)])
        )[:_MAX_WARNINGS_PER_CHECK]:
            yield ValidationIssue(
                (key, int(i)),
                IssueCode.SUSPICIOUS_VALUE,
                f"is outside the world, which is {world.size[0]:g} x {world.size[1]:g}",
            )


def _find_rule_warnings(world: Arena) -> Iterator[ValidationIssue]:
    rules = world.rules
    is_default = {
        "formula": is_default_reward(world, world.episode, world.fitness.formula),
        "success": describe_success(world, world.episode, world.fitness) is not None,
    }
    for key in ("formula", "success"):
        if rules.steps and is_default[key] and not world.self_play:  # whose formula follows from the success
            yield ValidationIssue(
                ("fitness", key),
                IssueCode.SUSPICIOUS_VALUE,
                f"is the default, which does not use the world's 'variables'; set fitness.{key}",
            )
    if rules.restart_when and len(rules.restart_when.names) == 1:
        queries, _ = build_named_measures(world)
        for name in rules.restart_when.names:
            if name in _LATCHED_MEASURES or (name in queries and queries[name].quantity == "touched"):
                yield (
                    ValidationIssue(
                        ("episode", "restart_when"),
                        IssueCode.SUSPICIOUS_VALUE,
                        f"{name!r} is latched at 1, so the robot would restart at every step; "
                        "use 'touching', or the in_NAME measure of a named area",
                    )
                )
    if world.goal and world.goal.loop and "goal" in world.episode.end_on:
        yield ValidationIssue(
            ("episode", "end_on"),
            IssueCode.SUSPICIOUS_VALUE,
            "contains 'goal', so the episode ends after one lap although goal.loop is true",
        )


def _find_door_warnings(world: Arena) -> Iterator[ValidationIssue]:
    """Yield a warning for each key or goal that doors make unreachable, where sampling could not avoid it."""
    analysis = get_door_analysis(world)
    if analysis is None:
        return
    episode = sample_preview(world)
    goals = episode.goal[:, : 0 if world.has_swap_goal else None]
    poses = np.concatenate([episode.robot, episode.objects, goals, episode.food, episode.lights], axis=1)
    if blockage := analysis.find_blockage(episode.layouts[0], poses[0]):
        for index in (blockage.keys or blockage.blocked)[:_MAX_WARNINGS_PER_CHECK]:
            yield ValidationIssue(
                parse_key_path(analysis.paths[index]),
                IssueCode.UNREACHABLE,
                "is behind a wall whose 'when' cannot become false; move it or the start",
            )


def _find_food_warnings(world: Arena) -> Iterator[ValidationIssue]:
    fixed_food = {i: food for i, food in enumerate(world.food) if isinstance(food.center, tuple)}
    if fixed_food and not world.layout:
        region = get_permanent_walls(world).find_nearest_region(
            sample_preview(world).robot[0, 0], 0.99 * world.robot.half_width
        )
        for i, food in fixed_food.items():
            if region is not None and region.distance(shapely.Point(food.center)) > food.radius:
                yield ValidationIssue(
                    ("food", i), IssueCode.UNREACHABLE, "is unreachable from the robot's start; move it or the walls"
                )

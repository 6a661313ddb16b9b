"""Goal measures. The goal is a disc that the centre of the robot, or of any object, must enter or cross."""

import math
from dataclasses import dataclass

import numpy as np

from evobot.config.scene import expand_by_count
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import HIDDEN
from evobot.sim.core.routes import compute_route_length
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import maximum, minimum
from evobot.sim.metrics.sweeps import has_passed_within
from evobot.sim.physics.bodies import get_body
from evobot.sim.program import Component
from evobot.world.arena import Arena

GOAL_MEASURES = ("reached", "goal_distance", "goal_progress", "route_distance", "route_progress")


@dataclass(frozen=True)
class GoalBodyRange(NativeStruct):
    """The entity index range of the bodies that can reach the goal, and the goal's radius in cm."""

    first_entity: int
    end_entity: int
    radius: float


@dataclass(frozen=True)
class GoalData(NativeStruct):
    """The goal's settings, and each lane's initial distances."""

    bodies: GoalBodyRange
    ends_episode: bool
    initial_distances: np.ndarray  # (lanes, 2): the Euclidean distance and the route distance at the start


def get_goal_bodies(world: Arena) -> GoalBodyRange:
    """Return the bodies that can reach the goal: the objects if the goal is for an object, and otherwise the robot."""
    assert world.goal
    team_count = len(world.team_sizes)
    if world.goal_is_for_object:
        return GoalBodyRange(team_count, team_count + len(expand_by_count(world.objects)), world.goal.radius)
    return GoalBodyRange(0, 1, world.goal.radius)


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component for a goal that is a single disc."""
    data = GoalData(get_goal_bodies(world), "goal" in world.episode.end_on, allocate_aligned((lane_count, 2)))
    return Component(data, step=_detect_arrivals, begin=_reset_goal, measure=_write_measures, measures=GOAL_MEASURES)


@inlined
def set_goal(scene: ArenaScene, state: ArenaState, lane: int, waypoint_index: int) -> None:
    """Set the goal of `lane`, and reset its minimum goal distance. Per-robot goals ignore `waypoint_index`."""
    robot = state.robots[lane]
    goal = scene.goals[
        state.episodes[lane].start, state.bodies[lane].index if scene.has_per_robot_goals else waypoint_index
    ]
    robot.goal_x = goal.x
    robot.goal_y = goal.y
    robot.best_goal_distance = math.inf


@inlined
def _is_hidden(state: ArenaState, lane: int, entity: int) -> bool:
    return state.absent[state.slots[lane], entity] & HIDDEN != 0


@inlined
def compute_goal_distance(scene: ArenaScene, state: ArenaState, bodies: GoalBodyRange, lane: int) -> float:
    """Return the distance from the goal's centre to the nearest of `bodies`; inf if the goal or all are hidden."""
    robot = state.robots[lane]
    distance = math.inf
    for entity in range(bodies.first_entity, bodies.end_entity):
        if not (_is_hidden(state, lane, entity) or _is_hidden(state, lane, scene.entities.goal)):
            body = get_body(state, lane, entity)
            distance = minimum(distance, length(body.x - robot.goal_x, body.y - robot.goal_y))
    return distance


@inlined
def has_reached_goal(scene: ArenaScene, state: ArenaState, bodies: GoalBodyRange, lane: int) -> bool:
    """Return whether one of `bodies` was inside the goal during the last step.

    Both the body and the goal must be present, so a carried object does not count.
    """
    robot = state.robots[lane]
    for entity in range(bodies.first_entity, bodies.end_entity):
        if has_passed_within(state, state.rows[lane, entity], robot.goal_x, robot.goal_y, bodies.radius) and not (
            state.absent[state.slots[lane], entity] or state.absent[state.slots[lane], scene.entities.goal]
        ):
            return True
    return False


@inlined
def compute_route_distance(
    scene: ArenaScene, state: ArenaState, bodies: GoalBodyRange, lane: int, waypoint_index: int
) -> float:
    """Return the shortest path's length from any of `bodies` to the goal, which is waypoint `waypoint_index`."""
    robot = state.robots[lane]
    route_distance = math.inf
    for entity in range(bodies.first_entity, bodies.end_entity):
        if _is_hidden(state, lane, entity):
            continue
        body = get_body(state, lane, entity)
        field_index = scene.starts[state.episodes[lane].start].route + waypoint_index
        euclidean_distance = length(body.x - robot.goal_x, body.y - robot.goal_y)
        path_distance = (
            euclidean_distance
            if euclidean_distance <= bodies.radius
            else compute_route_length(scene.routes, field_index, body.x, body.y)
        )
        route_distance = minimum(route_distance, maximum(path_distance, euclidean_distance))
    return route_distance


def _reset_goal(scene: ArenaScene, state: ArenaState, goal: GoalData, lane: int) -> None:
    set_goal(scene, state, lane, 0)
    distance = compute_goal_distance(scene, state, goal.bodies, lane)
    route_distance = compute_route_distance(scene, state, goal.bodies, lane, 0)
    goal.initial_distances[lane, 0] = distance
    goal.initial_distances[lane, 1] = route_distance if route_distance < math.inf else distance
    state.robots[lane].shortest_path_length = goal.initial_distances[lane, 1]


def _detect_arrivals(scene: ArenaScene, state: ArenaState, goal: GoalData) -> None:
    for lane in range(len(state.episodes)):
        episode = state.episodes[lane]
        if episode.running and has_reached_goal(scene, state, goal.bodies, lane):
            state.measures[lane].reached = 1
        if goal.ends_episode and state.measures[lane].reached:
            episode.finished = 1


def _write_measures(scene: ArenaScene, state: ArenaState, goal: GoalData, lane: int) -> None:
    """Write the goal distance and progress measures of `lane`.

    No route progress is counted where the grid has no route, such as in a gap with minimal clearance.
    """
    measures = state.measures[lane]
    bodies = goal.bodies
    distance = compute_goal_distance(scene, state, bodies, lane)
    if distance == math.inf:
        measures.goal_distance = scene.entities.absent_distance
        measures.route_distance = maximum(scene.entities.absent_distance, goal.initial_distances[lane, 1])
        measures.goal_progress = measures.route_progress = measures.reached
        return
    route_distance = compute_route_distance(scene, state, bodies, lane, 0)
    route_distance = route_distance if route_distance < math.inf else maximum(distance, goal.initial_distances[lane, 1])
    measures.goal_distance = distance
    measures.goal_progress = _compute_progress(goal.initial_distances[lane, 0], distance, bodies.radius)
    measures.route_distance = route_distance
    measures.route_progress = _compute_progress(goal.initial_distances[lane, 1], route_distance, bodies.radius)


@inlined
def _compute_progress(initial_distance: float, distance: float, radius: float) -> float:
    return maximum((initial_distance - distance) / maximum(initial_distance, radius), -1.0)

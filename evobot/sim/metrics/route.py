"""Route goals: waypoints to reach in order, once or in laps. A leg's length is that of its shortest path.

A waypoint is a disc, and one step can reach several in sequence. A small route's discs can overlap, so two more
conditions prevent a nearly stationary body from completing a route whose discs overlap or almost touch:

- A waypoint counts only on its own side of the route, beyond a line across the axis from the farthest other waypoint.
  The lines of two opposite waypoints are a radius apart, or `_MIN_TRAVEL_FRACTION` of their distance if less.
  Such a line does not intersect the disc if the route is more than three radii wide.
- A route that degenerates to a single point has no sides. The body must leave that point before each lap.
"""

import math
from dataclasses import dataclass

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.routes import compute_route_length, has_routes
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import length
from evobot.sim.jit.memory import clear_record
from evobot.sim.jit.native_struct import NativeStruct, Row, make_float_fields, make_record_dtype, make_records
from evobot.sim.jit.vector import maximum, minimum
from evobot.sim.metrics.goal import (
    GOAL_MEASURES,
    GoalBodyRange,
    compute_goal_distance,
    compute_route_distance,
    get_goal_bodies,
    has_reached_goal,
    set_goal,
)
from evobot.sim.metrics.sweeps import clip_to_half_plane, intersect_disc
from evobot.sim.physics.bodies import count_path_segments, get_path_segment
from evobot.sim.program import Component
from evobot.world.arena import Arena

_MIN_TRAVEL_FRACTION = 0.8
_WIDE_ROUTE_RADII = 3
_DEPARTURE_RADII = 2  # the distance from a single-point route at which the next lap begins
_TOLERANCE = 1e-9  # centimetres
_ROUTE_PROGRESS = make_record_dtype(
    first_leg="f8",  # from the start to the first waypoint
    last_leg="f8",  # from the last waypoint back to the first
    # The next waypoint counts where dot(position - its centre, normal) >= -margin. A zero normal allows the whole disc.
    **make_float_fields("normal_x normal_y margin"),
    is_single_point="i8",
    must_depart="i8",
)


@dataclass(frozen=True)
class RouteData(NativeStruct):
    """The route's settings, and each lane's progress."""

    bodies: GoalBodyRange
    loop: bool
    ends_episode: bool
    minimum_width: float  # a narrower route is a single point
    progress: np.ndarray  # (lanes,) of _ROUTE_PROGRESS
    lengths: np.ndarray  # (lanes, waypoints): the route's length from the first waypoint; empty if legs are straight


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component for a goal that is a sequence of waypoints."""
    assert world.goal
    data = RouteData(
        bodies=get_goal_bodies(world),
        loop=world.goal.loop,
        ends_episode="goal" in world.episode.end_on,
        minimum_width=min(world.goal.radius / 2, world.robot.radius),
        progress=make_records(_ROUTE_PROGRESS, lane_count),
        lengths=allocate_aligned((lane_count, len(world.goal.target_placements) if has_routes(world) else 0)),
    )
    return Component(
        data,
        step=_update_route_progress,
        begin=_reset_route,
        measure=_write_measures,
        measures=(*GOAL_MEASURES, "waypoints", "laps"),
    )


def _reset_route(scene: ArenaScene, state: ArenaState, route: RouteData, lane: int) -> None:
    progress = route.progress[lane]
    clear_record(progress)
    points = scene.goals[state.episodes[lane].start]
    extreme_index, _ = _find_farthest_waypoint(points, 0, route.minimum_width)
    _, width = _find_farthest_waypoint(points, extreme_index, route.minimum_width)
    progress.is_single_point = width < route.minimum_width
    _set_waypoint(scene, state, route, lane, 0)
    progress.first_leg = compute_goal_distance(scene, state, route.bodies, lane)
    progress.must_depart = progress.is_single_point and progress.first_leg <= route.bodies.radius
    path_length = compute_route_distance(scene, state, route.bodies, lane, 0)
    progress.first_leg = path_length if path_length < math.inf else progress.first_leg
    progress.last_leg = _measure_leg(scene, state, lane, len(points) - 1, 0)
    for index in range(1, route.lengths.shape[1]):
        route.lengths[lane, index] = route.lengths[lane, index - 1] + _measure_leg(scene, state, lane, index - 1, index)
    route_length = progress.first_leg + _get_length_along(route, points, lane, len(points) - 1)
    state.robots[lane].shortest_path_length = route_length


@compiled
def _measure_leg(scene: ArenaScene, state: ArenaState, lane: int, start_index: int, end_index: int) -> float:
    """Return the length of the shortest path between two waypoints, or their distance if there is no path."""
    start = state.episodes[lane].start
    x, y = scene.goals[start, start_index].x, scene.goals[start, start_index].y
    distance = length(scene.goals[start, end_index].x - x, scene.goals[start, end_index].y - y)
    path_length = compute_route_length(scene.routes, scene.starts[start].route + end_index, x, y)
    return path_length if distance < path_length < math.inf else distance


@inlined
def _get_length_along(route: RouteData, points: np.ndarray, lane: int, index: int) -> float:
    """Return the length of the route from the first waypoint to waypoint `index`."""
    return route.lengths[lane, index] if route.lengths.shape[1] else points[index].along


@inlined
def _find_farthest_waypoint(points: np.ndarray, index: int, limit: float) -> tuple[int, float]:
    """Return the index and distance of the waypoint farthest from `points[index]`. Stop at a distance >= `limit`."""
    farthest_index = index
    largest_distance = 0.0
    for offset in range(len(points)):
        other_index = (index + len(points) // 2 + offset) % len(points)  # the opposite one is usually beyond `limit`
        distance = length(points[other_index].x - points[index].x, points[other_index].y - points[index].y)
        if distance > largest_distance:
            farthest_index = other_index
            largest_distance = distance
            if distance >= limit:
                break
    return farthest_index, largest_distance


@compiled
def _set_waypoint(scene: ArenaScene, state: ArenaState, route: RouteData, lane: int, index: int) -> None:
    """Make waypoint `index` the goal, and compute the half-plane in which it counts."""
    set_goal(scene, state, lane, index)
    progress = route.progress[lane]
    points = scene.goals[state.episodes[lane].start]
    radius = route.bodies.radius
    farthest_index, width = _find_farthest_waypoint(points, index, _WIDE_ROUTE_RADII * radius)
    progress.normal_x = progress.normal_y = progress.margin = 0.0
    if width < _WIDE_ROUTE_RADII * radius and not progress.is_single_point:
        progress.normal_x = (points[index].x - points[farthest_index].x) / width
        progress.normal_y = (points[index].y - points[farthest_index].y) / width
        progress.margin = (width - minimum(radius, _MIN_TRAVEL_FRACTION * width)) / 2 + _TOLERANCE


@inlined
def _is_route_complete(route: RouteData, state: ArenaState, lane: int) -> bool:
    return state.measures[lane].reached > 0 and not route.loop


def _update_route_progress(scene: ArenaScene, state: ArenaState, route: RouteData) -> None:
    for lane in range(len(state.episodes)):
        episode = state.episodes[lane]
        if episode.running and not _is_route_complete(route, state, lane):
            if route.progress[lane].must_depart:
                distance = compute_goal_distance(scene, state, route.bodies, lane)
                route.progress[lane].must_depart = not _DEPARTURE_RADII * route.bodies.radius < distance < math.inf
            elif has_reached_goal(scene, state, route.bodies, lane):
                _count_waypoints(scene, state, route, lane)
        if state.measures[lane].reached and route.ends_episode:
            episode.finished = 1


@compiled
def _count_waypoints(scene: ArenaScene, state: ArenaState, route: RouteData, lane: int) -> None:
    """Count the waypoints that the last step's path reached in order, up to one lap per step."""
    measures = state.measures[lane]
    progress = route.progress[lane]
    point_count = scene.goals.shape[1]
    time = 0.0
    for _ in range(point_count):
        time = _find_arrival_time(state, route.bodies, progress, lane, time)
        if time == math.inf:
            return
        measures.waypoints += 1
        laps, next_index = divmod(int(measures.waypoints), point_count)
        measures.laps = laps
        measures.reached = laps > 0
        if _is_route_complete(route, state, lane):
            return
        _set_waypoint(scene, state, route, lane, next_index)
        if progress.is_single_point and next_index == 0:
            progress.must_depart = 1
            return


@inlined
def _find_arrival_time(state: ArenaState, bodies: GoalBodyRange, progress: Row, lane: int, earliest: float) -> float:
    """Return the first time from `earliest` at which one of `bodies` is at the next waypoint, or inf.

    Times are fractions of the last step's path.
    """
    robot = state.robots[lane]
    arrival = math.inf
    for entity in range(bodies.first_entity, bodies.end_entity):
        if state.absent[state.slots[lane], entity]:
            continue
        row = state.rows[lane, entity]
        segment_count = count_path_segments(state, row)
        for index in range(segment_count):
            ax, ay, bx, by = get_path_segment(state, row, index)
            x, y = ax - robot.goal_x, ay - robot.goal_y
            dx, dy = bx - ax, by - ay
            entry_fraction, exit_fraction = intersect_disc(x, y, dx, dy, bodies.radius + _TOLERANCE)
            start_distance = x * progress.normal_x + y * progress.normal_y + progress.margin
            end_distance = start_distance + dx * progress.normal_x + dy * progress.normal_y
            entry_fraction, exit_fraction = clip_to_half_plane(
                (maximum(entry_fraction, 0.0), minimum(exit_fraction, 1.0)), start_distance, end_distance
            )
            time = maximum((index + entry_fraction) / segment_count, earliest)
            if entry_fraction <= exit_fraction and time <= (index + exit_fraction) / segment_count:
                arrival = minimum(arrival, time)
    return arrival


def _write_measures(scene: ArenaScene, state: ArenaState, route: RouteData, lane: int) -> None:
    """Write the route measures of `lane`. While the goal is hidden, only completed legs count as progress."""
    measures = state.measures[lane]
    points = scene.goals[state.episodes[lane].start]
    first_leg = route.progress[lane].first_leg
    route_length = state.robots[lane].shortest_path_length
    lap_length = _get_length_along(route, points, lane, len(points) - 1) + route.progress[lane].last_leg
    distance = compute_goal_distance(scene, state, route.bodies, lane)
    is_hidden = distance == math.inf
    if _is_route_complete(route, state, lane):
        completed_length = route_length
    elif not is_hidden:
        laps, next_index = divmod(int(measures.waypoints), len(points))
        remaining_length = compute_route_distance(scene, state, route.bodies, lane, next_index)
        if remaining_length == math.inf:  # the body is in a gap with minimal clearance, where no progress is counted
            remaining_length = first_leg
            if measures.waypoints:
                remaining_length = _measure_leg(scene, state, lane, (next_index or len(points)) - 1, next_index)
        completed_length = (
            first_leg + laps * lap_length + _get_length_along(route, points, lane, next_index) - remaining_length
        )
    elif measures.waypoints:
        laps, previous_index = divmod(int(measures.waypoints) - 1, len(points))
        completed_length = first_leg + laps * lap_length + _get_length_along(route, points, lane, previous_index)
    else:
        completed_length = 0.0
    measures.goal_distance = scene.entities.absent_distance if is_hidden else distance
    measures.route_distance = maximum(
        route_length - completed_length, scene.entities.absent_distance if is_hidden else 0.0
    )
    measures.route_progress = maximum(completed_length / maximum(route_length, route.bodies.radius), -1.0)
    measures.goal_progress = measures.route_progress

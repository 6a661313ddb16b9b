"""Lap times.

A robot that starts on its looped route, facing along it, is timed at a start line through its start, when it crosses
that line after reaching every waypoint. Any other lap ends in the step in which it reaches the last waypoint.
"""

import math
from dataclasses import dataclass

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.maths import cos_sin, length
from evobot.sim.jit.memory import clear_record
from evobot.sim.jit.native_struct import NativeStruct, make_float_fields, make_record_dtype, make_records
from evobot.sim.program import Component
from evobot.world.arena import Arena

_LINE_RADII = 1.5  # the start line's extent to each side, in goal radii
_MIN_HEADING_COSINE = 0.5  # between the start heading and the direction of the first waypoint
_TIMER = make_record_dtype(
    **make_float_fields("x y cos sin"),  # the start pose
    has_start_line="i8",
    **make_float_fields("timed_laps lap_start first_lap best_lap"),
)


@dataclass(frozen=True)
class LapTimerData(NativeStruct):
    """Each lane's timer."""

    timers: np.ndarray
    may_have_start_line: bool
    time_limit: float  # the lap time of a robot that has completed no lap


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component that times laps. It must run after the route's component."""
    assert world.goal
    continues_after_lap = world.goal.loop and "goal" not in world.episode.end_on
    data = LapTimerData(
        make_records(_TIMER, lane_count), continues_after_lap and not world.goal_is_for_object, world.episode.seconds
    )
    measures = ("best_lap_seconds", "first_lap_seconds")
    return Component(data, step=_time_laps, begin=_reset_timer, measure=_write_measures, measures=measures)


def _reset_timer(scene: ArenaScene, state: ArenaState, data: LapTimerData, lane: int) -> None:
    timer = data.timers[lane]
    clear_record(timer)
    timer.first_lap = timer.best_lap = math.inf
    start_index = state.episodes[lane].start
    start = scene.poses[start_index, state.bodies[lane].index]
    timer.x = start.x
    timer.y = start.y
    timer.cos, timer.sin = cos_sin(start.angle)
    first = scene.goals[start_index, 0]
    last = scene.goals[start_index, scene.goals.shape[1] - 1]
    first_distance = length(first.x - start.x, first.y - start.y)
    detour = length(last.x - start.x, last.y - start.y) + first_distance - length(first.x - last.x, first.y - last.y)
    first_ahead = (first.x - start.x) * timer.cos + (first.y - start.y) * timer.sin
    is_facing_route = first_ahead >= _MIN_HEADING_COSINE * first_distance
    timer.has_start_line = data.may_have_start_line and is_facing_route and detour <= scene.goal_radius


def _time_laps(scene: ArenaScene, state: ArenaState, data: LapTimerData) -> None:
    for lane in range(len(state.episodes)):
        timer = data.timers[lane]
        if not state.episodes[lane].running or state.measures[lane].laps <= timer.timed_laps:
            continue
        fraction = _find_line_crossing(scene, state, data, lane) if timer.has_start_line else 1.0
        if fraction >= 0:
            now = (state.episodes[lane].step + fraction) * scene.dt
            timer.first_lap = min(timer.first_lap, now)
            timer.best_lap = min(timer.best_lap, now - timer.lap_start)
            timer.lap_start = now
            timer.timed_laps = state.measures[lane].laps


@inlined
def _find_line_crossing(scene: ArenaScene, state: ArenaState, data: LapTimerData, lane: int) -> float:
    """Return the fraction of the last step at which the robot crossed its start line forwards, or -1."""
    timer = data.timers[lane]
    body = state.bodies[lane]
    before = (body.last_x - timer.x) * timer.cos + (body.last_y - timer.y) * timer.sin
    after = (body.x - timer.x) * timer.cos + (body.y - timer.y) * timer.sin
    left = (body.y - timer.y) * timer.cos - (body.x - timer.x) * timer.sin
    return before / (before - after) if before < 0 <= after and abs(left) <= _LINE_RADII * scene.goal_radius else -1.0


def _write_measures(scene: ArenaScene, state: ArenaState, data: LapTimerData, lane: int) -> None:
    timer = data.timers[lane]
    state.measures[lane].first_lap_seconds = timer.first_lap if timer.timed_laps else data.time_limit
    state.measures[lane].best_lap_seconds = timer.best_lap if timer.timed_laps else data.time_limit

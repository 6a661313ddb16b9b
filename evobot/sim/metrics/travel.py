"""Odometry measures: the robot's position, displacement, path length and total rotation."""

import math
from dataclasses import dataclass

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.lanes import GROUP_SIZE, LaneTable, get_lane_group, make_lane_table
from evobot.sim.jit.maths import length
from evobot.sim.jit.memory import clear_record
from evobot.sim.jit.native_struct import NativeStruct, make_float_fields
from evobot.sim.jit.vector import maximum
from evobot.sim.program import Component
from evobot.world.arena import Arena

_MEASURES = ("displacement", "path_length", "reversing", "turning", "seconds", "x", "y")


@dataclass(frozen=True)
class OdometryData(NativeStruct):
    """Per-lane totals of distance, reverse distance and rotation."""

    totals: LaneTable


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component that accumulates odometry."""
    odometer = OdometryData(make_lane_table(make_float_fields("distance backwards angle"), lane_count))
    return Component(
        odometer, step=_accumulate_motion, begin=_reset_totals, measure=_write_measures, measures=_MEASURES
    )


def _reset_totals(scene: ArenaScene, state: ArenaState, odometer: OdometryData, lane: int) -> None:
    clear_record(odometer.totals[lane])


def _accumulate_motion(scene: ArenaScene, state: ArenaState, odometer: OdometryData) -> None:
    """Add the last step's motion to `odometer`. An idle lane has zero displacement, so no mask is needed."""
    for first_lane in range(0, len(state.episodes), GROUP_SIZE):
        totals = get_lane_group(odometer.totals, first_lane)
        robots = get_lane_group(state.robots, first_lane)
        totals.distance += robots.moved
        totals.angle += robots.turned
        bodies = get_lane_group(state.bodies, first_lane)
        forward = (bodies.x - bodies.last_x) * bodies.cos + (bodies.y - bodies.last_y) * bodies.sin
        totals.backwards += maximum(-forward, 0.0)


def _write_measures(scene: ArenaScene, state: ArenaState, odometer: OdometryData, lane: int) -> None:
    episode = state.episodes[lane]
    measures = state.measures[lane]
    body = state.bodies[lane]
    start = scene.poses[episode.start, body.index]
    measures.x = body.x
    measures.y = body.y
    measures.seconds = episode.step / (1 / scene.dt)
    measures.displacement = length(body.x - start.x, body.y - start.y)
    measures.path_length = odometer.totals[lane].distance
    measures.turning = math.degrees(odometer.totals[lane].angle)
    measures.reversing = odometer.totals[lane].backwards

"""Swarm measures: dispersion, the size of the largest cluster, and each robot's nearest-neighbour distance.

Each is a separate component, so a formula that reads one measure per step does not compute the others.
"""

import math
from dataclasses import dataclass

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.physics.robot_grid import find_nearest_robots, find_robots
from evobot.sim.program import NO_DATA, Component, NoData
from evobot.world.arena import Arena

_LINK_DISTANCE_RADII = 4  # robots within this distance belong to the same cluster


@dataclass(frozen=True)
class FloodFillBuffers(NativeStruct):
    """Scratch arrays for the breadth-first cluster search."""

    visited: np.ndarray  # (robots,): 1 for each robot that is already assigned to a cluster
    queue: np.ndarray  # (robots,)


def build_dispersion_measure(world: Arena, lane_count: int) -> Component:
    """Return the component for the `dispersion` measure."""
    return Component(NO_DATA, measure=_measure_dispersion, measures=("dispersion",))


def build_cluster_measure(world: Arena, lane_count: int) -> Component:
    """Return the component for the `cluster` measure."""
    buffers = FloodFillBuffers(
        allocate_aligned(world.robot.count, np.uint8), allocate_aligned(world.robot.count, np.int64)
    )
    return Component(buffers, measure=_measure_largest_cluster, measures=("cluster",))


def build_robot_distance(world: Arena, lane_count: int) -> Component:
    """Return the component for the `robot_distance` measure."""
    return Component(NO_DATA, measure=_measure_robot_distance, measures=("robot_distance",))


def _measure_dispersion(scene: ArenaScene, state: ArenaState, data: NoData, lane: int) -> None:
    """Write `dispersion` for the whole team if `lane` is the team's first lane."""
    if lane % state.team_size:
        return
    team_lanes = range(lane, lane + state.team_size)
    x = 0.0
    y = 0.0
    total = 0.0
    for other_lane in team_lanes:
        x = x + state.bodies[other_lane].x / state.team_size
        y = y + state.bodies[other_lane].y / state.team_size
    for other_lane in team_lanes:
        total += (state.bodies[other_lane].x - x) ** 2 + (state.bodies[other_lane].y - y) ** 2
    for other_lane in team_lanes:
        state.measures[other_lane].dispersion = (
            total / (2 * scene.shapes.solids[state.bodies[lane].solid_index].radius) ** 2
        )


def _measure_largest_cluster(scene: ArenaScene, state: ArenaState, buffers: FloodFillBuffers, lane: int) -> None:
    """Write `cluster` for the whole team if `lane` is its first lane, by a flood fill from each unvisited robot."""
    if lane % state.team_size:
        return
    team_index = state.bodies[lane].solid_index
    max_cluster_size = 0
    link_distance = _LINK_DISTANCE_RADII * scene.shapes.solids[team_index].radius
    for robot_index in range(state.team_size):
        buffers.visited[robot_index] = 0
    for seed_index in range(state.team_size):
        buffers.queue[0] = seed_index
        cluster_size = 1 - int(buffers.visited[seed_index])
        queue_index = 0
        buffers.visited[seed_index] = 1
        while queue_index < cluster_size:
            current_lane = lane + buffers.queue[queue_index]
            queue_index = queue_index + 1
            body = state.bodies[current_lane]
            for row in state.multi_robot.found[
                : find_robots(scene, state, current_lane, (body.x, body.y, link_distance))
            ]:
                other = state.all_bodies[row]
                robot_index = int(row) - int(state.rows[lane, 0])
                is_linked = (
                    other.solid_index == team_index
                    and (other.x - body.x) ** 2 + (other.y - body.y) ** 2 <= link_distance * link_distance
                )
                if is_linked and not buffers.visited[robot_index]:
                    buffers.visited[robot_index] = 1
                    buffers.queue[cluster_size] = robot_index
                    cluster_size = cluster_size + 1
        max_cluster_size = max(max_cluster_size, cluster_size)
    for robot_index in range(state.team_size):
        state.measures[lane + robot_index].cluster = max_cluster_size / state.team_size


def _measure_robot_distance(scene: ArenaScene, state: ArenaState, data: NoData, lane: int) -> None:
    is_found = find_nearest_robots(scene, state, lane, -1, math.inf, 1)
    state.measures[lane].robot_distance = (
        math.sqrt(state.multi_robot.distances[0]) if is_found else scene.entities.absent_distance
    )

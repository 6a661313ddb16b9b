"""The sweep sensor: a waypoint that leads over the floor that the brush has not swept.

The waypoint keeps the edge of the unswept area at the right end of the brush, so the robot follows the walls and then
spirals inwards. Where no such edge is near, the planner leads to the nearest unswept patch.
"""

import math
from dataclasses import dataclass

import numpy as np

from evobot.config.planner_sensors import SweepSensor
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.floors import get_cell_range
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import NativeStruct, make_float_fields, make_record_dtype
from evobot.sim.planning.costs import estimate_obstacle_distance
from evobot.sim.planning.data import Planner
from evobot.sim.planning.flood import enqueue_neighbours, finish_flood, start_flood
from evobot.sim.planning.maneuvers import (
    NO_TARGET,
    compute_steering_waypoint,
    expand_node,
    finish_maneuver_search,
    get_maneuver_waypoint,
    is_maneuver_stale,
    measure_body_clearance,
    start_maneuver_search,
)
from evobot.sim.planning.mapping import convert_to_grid, convert_to_world
from evobot.sim.program import Component
from evobot.sim.sensors.docking import DockingData, build_docking_data, reset_docking, should_return
from evobot.sim.sensors.localization import get_estimated_pose
from evobot.sim.sensors.waypoints import (
    WaypointData,
    build_waypoint_data,
    discard_sensor_path,
    plan_waypoint,
    reset_map,
    write_waypoint,
)
from evobot.world.arena import Arena

# Lengths, as fractions of the brush's width:
_LOOKAHEAD = 0.8
_EDGE_OFFSET = 0.42  # from the path to the edge of the unswept area; the rest of half the brush overlaps swept floor
_WALL_MARGIN = 0.03
_PROBE_ANGLES = np.radians(np.arange(-72, 121, 6))  # from the right to the left
_CAR_LOOKAHEAD_RADII = 0.8  # of the turning circle
_CAR_PROBE_STEERINGS = np.linspace(-1, 1, 13)
_CAR_OVERLAP_HALF_WIDTHS = 0.08  # the discs that cover a car's body extend beyond its sides
_TRANSIT_SEARCH_UPDATES = 8
_NEAR_WALL_FACTOR = 1.7
_MIN_PATCH_FRACTION = 0.25  # of the brush's disc; smaller patches are left until no larger one remains
_TARGET_TIMEOUT_WIDTHS = 4  # a robot that stays within one width for the time to drive this far gets a new target
_LANE_STATE = make_record_dtype(
    **make_float_fields("target_x target_y anchor_x anchor_y anchor_steps"),
    min_patch_cells="i8",
    is_escaping="i8",
    has_maneuver="i8",
)


@dataclass(frozen=True)
class SweepData(NativeStruct):
    """The planner and the per-lane state of a sweep sensor."""

    waypoints: WaypointData
    docking: DockingData
    brush_width: float
    lookahead: float
    wall_distance: float  # the minimum distance from an obstacle to a waypoint
    timeout_steps: float
    probe_directions: np.ndarray  # (n, 2): the cosine and sine of each probe's bearing
    lanes: np.ndarray  # (lanes,) of _LANE_STATE
    visited_targets: np.ndarray  # (lanes, planner cells): 1 for each cell that has been a target


def build_component(world: Arena, sensor: SweepSensor, first_input: int, lane_count: int) -> Component:
    """Return the sweep sensor component. It must run after the range sensors and their noise."""
    assert world.brush_width
    waypoints = build_waypoint_data(world, sensor, first_input, lane_count)
    lookahead = _LOOKAHEAD * world.brush_width
    angles = _PROBE_ANGLES
    if turning_radius := world.robot.turning_radius:  # a car's probes are at the ends of arcs that it can drive
        lookahead = _CAR_LOOKAHEAD_RADII * turning_radius
        angles = _CAR_PROBE_STEERINGS * _CAR_LOOKAHEAD_RADII / 2
    data = SweepData(
        waypoints=waypoints,
        docking=build_docking_data(world, sensor, waypoints.planner),
        brush_width=world.brush_width,
        lookahead=lookahead,
        wall_distance=world.robot.half_width + _WALL_MARGIN * world.brush_width,
        timeout_steps=world.count_steps(_TARGET_TIMEOUT_WIDTHS * world.brush_width / world.robot.max_speed),
        probe_directions=np.column_stack([np.cos(angles), np.sin(angles)]),
        lanes=allocate_aligned(lane_count, _LANE_STATE),
        visited_targets=allocate_aligned((lane_count, len(waypoints.planner.costs)), np.uint8),
    )
    return Component(data, step=_read_waypoint, begin=_reset_sensor, restart=discard_sensor_path)


def _reset_sensor(scene: ArenaScene, state: ArenaState, sensor: SweepData, lane: int) -> None:
    reset_map(scene, state, sensor.waypoints, sensor.waypoints.planner, lane)
    reset_docking(scene, state, sensor.docking, sensor.waypoints.planner, lane)
    disc_cell_count = math.pi * (sensor.brush_width / 2 / scene.floors.cell_size) ** 2
    sensor.lanes[lane].min_patch_cells = math.ceil(_MIN_PATCH_FRACTION * disc_cell_count)
    sensor.lanes[lane].target_x = sensor.lanes[lane].target_y = math.inf
    sensor.lanes[lane].anchor_x = math.inf
    sensor.lanes[lane].anchor_steps = 0
    sensor.lanes[lane].is_escaping = sensor.lanes[lane].has_maneuver = 0
    for cell in range(sensor.visited_targets.shape[1]):
        sensor.visited_targets[lane, cell] = 0


def _read_waypoint(scene: ArenaScene, state: ArenaState, sensor: SweepData) -> None:
    data = sensor.waypoints
    for lane in range(len(state.episodes)):
        if not state.episodes[lane].changed:
            continue
        lane_state = sensor.lanes[lane]
        x, y, cos, sin = get_estimated_pose(state, lane)
        if should_return(state, sensor.docking, data.planner, lane, x, y):
            dock = sensor.docking.lanes[lane]
            write_waypoint(state, data, lane, plan_waypoint(scene, state, data, lane, (dock.x, dock.y)))
            state.readings[lane, data.first_input + 3] = data.planner.states[lane].path_length == 1
            continue
        lane_state.anchor_steps += 1
        is_stalled = lane_state.anchor_steps > sensor.timeout_steps
        if is_stalled or not length(lane_state.anchor_x - x, lane_state.anchor_y - y) < sensor.brush_width:
            lane_state.anchor_x = x
            lane_state.anchor_y = y
            lane_state.anchor_steps = 0
        is_travelling = (
            lane_state.target_x < math.inf
            and not is_stalled
            and 2 * _count_unswept_cells(scene, state, sensor, lane, lane_state.target_x, lane_state.target_y)
            >= lane_state.min_patch_cells
        )
        edge_point = (math.inf, math.inf)
        if not is_travelling:
            lane_state.target_x = lane_state.target_y = math.inf
        if data.planner.turning_radius:
            if not (is_stalled or (is_travelling and lane_state.is_escaping)):
                edge_point = _guide_car(scene, state, sensor, data.planner.nodes, lane, (x, y, cos, sin))
            lane_state.is_escaping = is_stalled or (is_travelling and lane_state.is_escaping > 0)
            if edge_point[0] < math.inf:
                lane_state.target_x = lane_state.target_y = math.inf
        elif not (is_travelling or is_stalled):
            edge_point = _follow_edge(scene, state, sensor, lane, (x, y, cos, sin))
        is_following = edge_point[0] < math.inf
        while not is_following and lane_state.target_x == math.inf and lane_state.min_patch_cells:
            if not _select_target(scene, state, sensor, lane, x, y):
                lane_state.min_patch_cells //= 2
        waypoint = plan_waypoint(scene, state, data, lane, (lane_state.target_x, lane_state.target_y))
        write_waypoint(state, data, lane, edge_point if is_following else waypoint)
        # Avoidance would keep the robot from leaving through a gap by which it followed an edge in.
        is_near_wall = _measure_clearance(data.planner, lane, x, y) < _NEAR_WALL_FACTOR * sensor.wall_distance
        is_on_last_leg = data.planner.states[lane].path_length == 1
        state.readings[lane, data.first_input + 3] = is_following or is_on_last_leg or is_near_wall


@compiled
def _guide_car(
    scene: ArenaScene,
    state: ArenaState,
    sensor: SweepData,
    nodes: np.ndarray | None,
    lane: int,
    pose: tuple[float, float, float, float],
) -> tuple[float, float]:
    """Return a car's waypoint along an edge, or else to the patch that takes the fewest moves; or infinity."""
    if nodes is None:  # not a car, so the rest is not compiled
        return math.inf, math.inf
    planner = sensor.waypoints.planner
    lane_state = sensor.lanes[lane]
    if not (lane_state.has_maneuver and planner.states[lane].gear < 0):
        edge_point = _follow_edge(scene, state, sensor, lane, pose)
        if edge_point[0] < math.inf:
            planner.states[lane].gear = 1
            lane_state.has_maneuver = 0
            return compute_steering_waypoint(
                planner.turning_radius * planner.cell_size, pose, edge_point, sensor.lookahead
            )
    column, row = convert_to_grid(planner, pose[0], pose[1])
    if lane_state.target_x < math.inf:
        is_search_due = planner.states[lane].step_count % (_TRANSIT_SEARCH_UPDATES * planner.update_interval) == 0
    else:
        is_search_due = not lane_state.has_maneuver or is_maneuver_stale(planner, lane, column, row)
    if is_search_due:
        start_maneuver_search(planner, lane, (column, row, pose[2], pose[3]))
        index = expand_node(planner, lane, 0, NO_TARGET, 0.0)
        while index >= 0:
            x, y = convert_to_world(planner, nodes[index].x, nodes[index].y)
            if _count_unswept_cells(scene, state, sensor, lane, x, y) >= lane_state.min_patch_cells:
                break
            index = expand_node(planner, lane, index, NO_TARGET, 0.0)
        lane_state.has_maneuver = index >= 0
        finish_maneuver_search(planner, lane, max(index, 0))
    return get_maneuver_waypoint(planner, lane, pose) if lane_state.has_maneuver else (math.inf, math.inf)


@inlined
def _is_unswept(scene: ArenaScene, state: ArenaState, lane: int, x: float, y: float) -> bool:
    row = math.floor(y / scene.floors.cell_size)
    column = math.floor(x / scene.floors.cell_size)
    is_inside = 0 <= row < state.unswept.shape[1] and 0 <= column < state.unswept.shape[2]
    return is_inside and state.unswept[state.slots[lane], row, column] > 0


@compiled
def _follow_edge(
    scene: ArenaScene, state: ArenaState, sensor: SweepData, lane: int, pose: tuple[float, float, float, float]
) -> tuple[float, float]:
    """Return the point ahead that keeps an edge of the unswept area on the right, or infinity if there is no edge.

    A probe is open if it is free and the right end of the brush would be on unswept floor there. An edge is an open
    probe with a closed one on its right. If all on the right are open, the result is straight ahead.
    """
    x, y, cos, sin = pose
    lookahead = sensor.lookahead
    offset = _EDGE_OFFSET * sensor.brush_width
    planner = sensor.waypoints.planner
    has_closed_probe = False
    for direction in sensor.probe_directions:
        dx = cos * direction[0] - sin * direction[1]
        dy = sin * direction[0] + cos * direction[1]
        probe_x = x + lookahead * dx
        probe_y = y + lookahead * dy
        is_open = (
            _is_unswept(scene, state, lane, probe_x + offset * dy, probe_y - offset * dx)
            and _measure_clearance(planner, lane, probe_x, probe_y) >= sensor.wall_distance
            and _measure_clearance(planner, lane, (x + probe_x) / 2, (y + probe_y) / 2) >= 0.9 * sensor.wall_distance
        )
        if is_open and planner.turning_radius:
            column, row = convert_to_grid(planner, probe_x, probe_y)
            end_pose = column, row, dx * direction[0] - dy * direction[1], dy * direction[0] + dx * direction[1]
            is_open = measure_body_clearance(planner, lane, end_pose) > -_CAR_OVERLAP_HALF_WIDTHS * planner.half_width
        if is_open and (has_closed_probe or direction[1] >= 0):
            patch_cells = _count_unswept_cells(scene, state, sensor, lane, probe_x, probe_y)
            if patch_cells >= sensor.lanes[lane].min_patch_cells:
                return probe_x, probe_y
        has_closed_probe |= not is_open
    return math.inf, math.inf


@inlined
def _measure_clearance(planner: Planner, lane: int, x: float, y: float) -> float:
    column, row = convert_to_grid(planner, x, y)
    return estimate_obstacle_distance(planner, lane, column, row) * planner.cell_size


@compiled
def _count_unswept_cells(scene: ArenaScene, state: ArenaState, sensor: SweepData, lane: int, x: float, y: float) -> int:
    """Return the number of unswept cells under the brush at (`x`, `y`)."""
    cell_size = scene.floors.cell_size
    unswept = state.unswept[state.slots[lane]]
    radius = sensor.brush_width / 2
    count = 0
    for row in get_cell_range(y - radius, y + radius, cell_size, unswept.shape[0]):
        half_chord = math.sqrt(max(radius**2 - ((row + 0.5) * cell_size - y) ** 2, 0.0))
        for column in get_cell_range(x - half_chord, x + half_chord, cell_size, unswept.shape[1]):
            count += unswept[row, column] > 0
    return count


@compiled
def _select_target(scene: ArenaScene, state: ArenaState, sensor: SweepData, lane: int, x: float, y: float) -> bool:
    """Make the nearest new cell with an unswept patch the target, by breadth-first search. Return False if none."""
    planner = sensor.waypoints.planner
    lane_state = sensor.lanes[lane]
    queue_length = start_flood(planner, lane, x, y)
    head = 0
    while head < queue_length and lane_state.target_x == math.inf:
        cell = planner.visited[head]
        head += 1
        row, column = divmod(cell, planner.column_count)
        cell_x, cell_y = convert_to_world(planner, column, row)
        is_new = not sensor.visited_targets[lane, cell]
        if is_new and _count_unswept_cells(scene, state, sensor, lane, cell_x, cell_y) >= lane_state.min_patch_cells:
            sensor.visited_targets[lane, cell] = 1
            lane_state.target_x = cell_x
            lane_state.target_y = cell_y
        queue_length = enqueue_neighbours(planner, lane, cell, queue_length)
    finish_flood(planner, queue_length)
    return lane_state.target_x < math.inf

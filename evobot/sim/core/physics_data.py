"""The physics state of each body and each lane, and the scratch arrays of the physics.

Within a control step a body makes one or more moves, each at a constant rate. Time is counted down:
`remaining_seconds` is the time until the end of the step.
"""

import math
from dataclasses import dataclass

import numpy as np

from evobot.config.randomization import get_value_range
from evobot.sim.collision.shapes import Shapes
from evobot.sim.jit.lanes import LaneTable, allocate_aligned, make_lane_table
from evobot.sim.jit.native_struct import NativeStruct, make_float_fields, make_record_dtype
from evobot.sim.jit.vector import VECTOR_WIDTH
from evobot.world.arena import Arena

# The longest move, as a fraction of the thinnest body's half thickness. Its sum with the maximum penetration, and a
# quarter more for the position correction, is below 1.
MAX_TRAVEL_FRACTION = 0.68
MAX_PAIR_TRAVEL_FRACTION = 0.34  # two moving bodies can approach at twice the speed of one

BODY = {
    "solid_index": "i8",  # the index of its solid and its entity, which the robots of a team share
    "index": "i8",  # its index among the bodies of its episode
    **make_float_fields("x y angle cos sin"),  # the pose at the end of its latest move
    **make_float_fields("vx vy spin"),  # the linear and angular velocity after the last Pymunk solve
    **make_float_fields("fx fy torque"),  # the joint forces of the last solve, which warm-start the next
    # The start of its latest move, and the time at which that move ends:
    **make_float_fields("from_x from_y from_angle from_cos from_sin from_wall_distance from_remaining_seconds"),
    "remaining_seconds": "f8",
    **make_float_fields("rate_x rate_y rate_angle"),  # the velocity plus the position correction for any overlap
    "impacts": "i8",  # the number of its moves in this step that were shortened for excess penetration
    # The body of its last distance query, or -1 if it has moved since, and the result:
    "cached_other": "i8",
    "cached_other_distance": "f8",
    # The initial pose of its path in this step, and the number of corners in that path:
    **make_float_fields("last_x last_y last_angle corners"),
    # The result of the last wall query. If edge i of the cell is near, bit i % 64 of `near_walls` is set.
    "wall_distance": "f8",  # or a lower bound on it
    **dict.fromkeys(("wall_contacts", "cell", "tested_edge_count", "near_walls"), "i8"),
    # A mover is at distance `along` on its path until episode time `along_seconds`, and then continues at its speed.
    **make_float_fields("along along_seconds"),
    "speed_fraction": "f8",  # a mover's speed in this episode, as a fraction of its solid's speed
    "waypoint_index": "i8",  # the waypoint that a mover last passed
    "waiting": "i8",  # 1 if it is stationary in its latest move
    "awake": "i8",  # 1 if it makes its own moves in this step; with several robots, the number of nearby bodies
    "island_mark": "i8",  # its visit state in the island search
}
UNMEASURED = -math.inf  # the `wall_distance` of an object that has never been awake
_LANE = {
    **make_float_fields("next_cos next_sin"),  # of the heading after the robot's commanded turn
    # 1 if the robot may touch a wall in this step, is touching a body, or hit one in its free move:
    "needs_contact_check": "f8",
    **make_float_fields("stuck_speed stuck_lateral stuck_turn"),  # the command with which the robot was stuck
    "steps": "f8",  # the number of steps that the bodies have made
    "awake": "i8",  # the length of the lane's list of awake bodies
    # The object that the robot pushes, the consecutive solves in which it has, and the point count of that contact:
    **dict.fromkeys(("pushed_row", "push_solves", "push_points"), "i8"),
}
# The force at one point of a contact. `key` is Chipmunk's hash of the two features that touch.
POINT_FORCE = make_record_dtype(key="i8", normal="f8", tangent="f8")
_PAIR = make_record_dtype(first="u4", second="u4", distance="f8")  # the rows of two bodies in contact
_ORIGIN = {
    "active": "f8",  # 1 in the lanes whose rays are to be cast
    **make_float_fields("x y"),
    "reach": "f8",  # the length of the rays
    "searched": "f8",  # the radius within which the rays have been tested against robots
    **make_float_fields("cell cell_x cell_y"),  # the wall grid cell, and the origin relative to that cell's centre
    **dict.fromkeys(("next_edge", "end_edge"), "i8"),  # the range of the cell's edges that remain to be tested
}
_ROBOT_GRID = make_record_dtype(**make_float_fields("x y side per_side speed_limit"), columns="i8", rows="i8")
_QUERY_BLOCK = make_record_dtype(lane="i8", first="i8", bits="i8")
_CLUSTER_NODE = make_record_dtype(parent="i8", first_body="i8", next_body="i8", first_pair="i8", vx="f8", vy="f8")
_CLUSTER_PAIR = make_record_dtype(first="u4", second="u4", next="i8", distance="f8", after="f8")
ROBOTS_PER_CELL = 8  # the average, in the robot grid
MAX_PENDING_BLOCKS = 32  # the vectors of robots that grid queries may test before their results are listed
BOUND_ROWS = 5  # per slot, in `Physics.bounds`
_MAX_PATH_CORNERS = 512
_MAX_ROBOT_NEIGHBORS = 24  # only a limited number of bodies fit close around a robot


@dataclass(frozen=True)
class Physics(NativeStruct):
    """The per-lane physics state of a batch, and scratch arrays that the lanes use one at a time."""

    lanes: LaneTable
    awake: np.ndarray  # (lanes, bodies): the rows of each lane's awake bodies
    bounds: np.ndarray  # the bodies' bounding circles, in the layout of `broad_phase.py`
    paths: np.ndarray  # (body rows, corners, 2)
    push_forces: np.ndarray  # (lanes, 2) `POINT_FORCE` records, for `steady_pushing.py`
    # Scratch:
    candidates: np.ndarray  # the solid indices that the broad phase found
    island: np.ndarray  # the rows of the current island's bodies
    pairs: np.ndarray
    probes: LaneTable  # two temporary bodies, for poses within a move
    distances: np.ndarray  # (1, VECTOR_WIDTH), for wall queries


def make_physics(world: Arena, shapes: Shapes, lane_count: int, slot_count: int) -> Physics:
    """Allocate the physics state of a batch with `lane_count` lanes and `slot_count` slots."""
    solid_count = len(shapes.solids)
    max_speed = max(get_value_range(team.robot.max_speed)[1] for team in world.all_teams)
    max_moves = max_speed * world.step_seconds / (MAX_PAIR_TRAVEL_FRACTION * shapes.solids["half_thickness"].min())
    corner_count = min(16 + 2 * math.ceil(max_moves), _MAX_PATH_CORNERS)
    body_row_count = lane_count + slot_count * (solid_count - shapes.first_object)
    bound_columns = math.ceil(solid_count / VECTOR_WIDTH) * VECTOR_WIDTH if solid_count > 1 else 0
    bounds = allocate_aligned((slot_count * BOUND_ROWS, bound_columns), np.float32)
    bounds[...] = np.nan  # so that the padding overlaps nothing
    return Physics(
        lanes=make_lane_table(_LANE, lane_count),
        awake=allocate_aligned((lane_count, solid_count), np.uint32),
        bounds=bounds,
        paths=allocate_aligned((body_row_count, corner_count, 2)),
        push_forces=allocate_aligned((lane_count, 2), POINT_FORCE),
        candidates=allocate_aligned(solid_count, np.uint32),
        island=allocate_aligned(solid_count + shapes.index_shift, np.uint32),
        pairs=allocate_aligned(_compute_max_pair_count(shapes), _PAIR),
        probes=make_lane_table(BODY, 2),
        distances=allocate_aligned((1, VECTOR_WIDTH), np.float32),
    )


def _compute_max_pair_count(shapes: Shapes) -> int:
    """Return an upper bound on the number of contact pairs in one episode."""
    solid_count = len(shapes.solids)
    pair_count = math.comb(solid_count, 2)
    if shapes.index_shift + shapes.first_object > 1:  # more than one robot
        pair_count += _MAX_ROBOT_NEIGHBORS * (solid_count + shapes.index_shift)
    return pair_count


@dataclass(frozen=True)
class MultiRobotData(NativeStruct):
    """The spatial index, the visible outputs and the clustering scratch arrays of a multi-robot batch."""

    # Each slot's robots, as `robot_grid.py` sorts them:
    grids: np.ndarray  # (slots,)
    cell_offsets: np.ndarray  # (slots, cells + 2): each cell's first index in `order` and `sorted_positions`
    order: np.ndarray  # (slots, robots + VECTOR_WIDTH): the robots' rows
    sorted_positions: np.ndarray  # (2 * slots, robots + VECTOR_WIDTH): a row of x and a row of y for each slot
    ranks: np.ndarray  # (rows,): each robot's index in `order`
    # What other robots can sense of the robot in each row:
    signals: np.ndarray  # (rows, signals)
    colors: np.ndarray  # (rows, 3)
    # Scratch:
    cells: np.ndarray
    blocks: np.ndarray
    found: np.ndarray  # the rows of the robots that grid queries found
    query_lanes: np.ndarray  # the lane whose query produced each entry of `found`
    nearest: np.ndarray
    distances: np.ndarray
    moving: np.ndarray  # the rows of the bodies that may be in clusters
    isolated_robots: np.ndarray  # the rows of the robots that can collide only with walls
    roots: np.ndarray  # the root node of each cluster
    nodes: np.ndarray  # indexed by a body's `index`: its links, and its velocity before the last solve
    pairs: np.ndarray
    cluster: np.ndarray  # the rows of the current cluster's bodies


def make_multi_robot_data(world: Arena, shapes: Shapes, slot_count: int, colors: np.ndarray) -> MultiRobotData:
    """Allocate the multi-robot data of a batch. `colors` is the (lanes, 3) RGB of its robots, from 0 to 1."""
    robot_count = sum(world.team_sizes)
    body_count = len(shapes.solids) + shapes.index_shift
    max_result_count = robot_count + VECTOR_WIDTH * MAX_PENDING_BLOCKS + 1
    return MultiRobotData(
        grids=allocate_aligned(slot_count, _ROBOT_GRID),
        cell_offsets=allocate_aligned((slot_count, 2 * robot_count // ROBOTS_PER_CELL + 5), np.uint32),
        order=allocate_aligned((slot_count, robot_count + VECTOR_WIDTH), np.uint32),
        sorted_positions=allocate_aligned((2 * slot_count, robot_count + VECTOR_WIDTH), np.float32),
        ranks=allocate_aligned(len(colors), np.uint32),
        signals=allocate_aligned((len(colors), len(world.signals)), np.float32),
        colors=colors.astype(np.float32),
        cells=allocate_aligned(body_count + 1, np.uint32),
        blocks=allocate_aligned(robot_count + MAX_PENDING_BLOCKS + 4, _QUERY_BLOCK),
        found=allocate_aligned(max_result_count, np.uint32),
        query_lanes=allocate_aligned(max_result_count, np.uint32),
        nearest=allocate_aligned(body_count + 1, np.uint32),
        distances=allocate_aligned(robot_count + 1),
        moving=allocate_aligned(body_count + 1, np.uint32),
        isolated_robots=allocate_aligned(body_count + 1, np.uint32),
        roots=allocate_aligned(body_count + 1, np.uint32),
        nodes=allocate_aligned(body_count, _CLUSTER_NODE),
        pairs=allocate_aligned(_compute_max_pair_count(shapes), _CLUSTER_PAIR),
        cluster=allocate_aligned(body_count + 1, np.uint32),
    )


@dataclass(frozen=True)
class RayScratch(NativeStruct):
    """The scratch arrays for casting one team's rays."""

    origins: LaneTable
    vectors: np.ndarray  # (lanes, 8 * VECTOR_WIDTH), in the layout of `raycast.py`
    waiting: np.ndarray  # (lanes,): a list of the lanes that have untested edges


def make_ray_scratch(lane_count: int) -> RayScratch:
    """Allocate the ray-casting scratch arrays of `lane_count` lanes."""
    vectors = allocate_aligned((lane_count, 8 * VECTOR_WIDTH), np.float32)
    return RayScratch(make_lane_table(_ORIGIN, lane_count), vectors, allocate_aligned(lane_count, np.uint32))

"""The planner's settings, per-lane maps and scratch buffers, and their allocation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from evobot.sim.jit.native_struct import NativeStruct

# A clearance is the squared distance from a cell's centre to the nearest obstacle, scaled so that the inflation
# radius is MAX_CLEARANCE. Squared distances need no square root, and have the finest resolution far from the obstacle.
MAX_CLEARANCE = 255
# A cell of a distance field has its clearance in the high byte, so that the lower of two values is the nearer obstacle.
# The low byte has the direction to that obstacle, in four bits per axis.
CLEARANCE_UNIT = 256
# The values of `Planner.observations`. From FIRST_HIT, a value encodes the position of a range hit within the cell.
UNKNOWN = 0
FREE = 1
FIRST_HIT = 2
HIT_SUBDIVISIONS = 15  # per axis
IMPASSABLE = 255  # the robot stalled in front of this cell, whatever its range sensors read
# The costs of moves between free cells. Their ratio approximates the square root of 2.
STRAIGHT_COST = 12
DIAGONAL_COST = 17
LETHAL_COST = 4000  # of a cell that no path may enter
DIRECTIONS_PER_BEAM = 5
HEADING_COUNT = 16  # of the lattice of a car's search
LATTICE_SIZE = 48
_MAX_NODES = 2000
_BUCKET_COUNT = 1 << 20
_BEAM_FRACTIONS = (-0.5, -0.25, 0.0, 0.25, 0.5)  # of a cone's width, from its axis
_MIN_LETHAL_CELLS = 0.72  # above half a cell's diagonal, so that no move crosses a thin wall
_WALL_TOLERANCE_CELLS = 1.3  # covers a cell's extent, and the errors of the pose and of the reading
_NARROW_HALF_WIDTHS = 2.0
# A cell's cost, as a multiple of a free cell's, is the sum of the following terms.
_UNKNOWN_FACTOR = 1.2  # on a built map, instead of 1: a straight path through unobserved space is seldom free
_PROXIMITY_PENALTY = 2.0  # where the robot would just touch an obstacle; it falls to 0 at the inflation radius
_PROXIMITY_EXPONENT = 5
_CONTACT_PENALTY = 270.0  # it rises quadratically from 0 at the safe distance to this value at the contact distance


class Beam(NamedTuple):
    """One range reading, in the robot's frame. Its distance is `offset + reading * range`."""

    input_index: int
    right_index: int  # the inputs of the adjacent cones, or `input_index` if there is none
    left_index: int
    forward: float
    left: float
    angle: float
    width: float  # of its cone
    offset: float
    range: float
    max_reading: float  # a greater reading may be a miss with noise


class PlannerSettings(NamedTuple):
    """The constants of a planner that do not depend on the extent of its grid."""

    cell_size: float
    half_width: float  # of the robot
    body_length: float
    body_front: float  # the distance from its pose to its front
    body_margin: float  # a car that is nearer to an obstacle has an extra cost
    turning_radius: float  # of a car, or 0
    contact_distance: float  # from an obstacle; a path is nearer only as a last resort
    safe_distance: float  # a path is nearer only to avoid a long detour
    occlusion_penalty: float  # of an unobserved cell beside an obstacle; it falls linearly to 0 at the inflation radius
    inflation_radius: float  # a path that is nearer to an obstacle has an extra cost
    goal_radius: float
    has_known_map: bool
    update_interval: int  # control steps between map updates
    stall_timeout: int  # map updates without motion, after which the gap ahead is marked IMPASSABLE
    beams: Sequence[Beam]
    track_inputs: Sequence[int] = ()  # the first of the five inputs of each of the tracker's tracks
    track_range: float = 0.0  # the distance that a track's position reads as 1
    track_radius: float = 0.0  # of the largest tracked body
    min_track_speed: float = 0.0  # as a reading; a slower body is mapped


class GridExtent(NamedTuple):
    """The position in centimetres of the centre of cell 0, and the dimensions of a grid."""

    origin_x: float
    origin_y: float
    column_count: int
    row_count: int


@dataclass(frozen=True)
class Planner(NativeStruct):
    """The maps and paths of several lanes. Lengths are in cells, except for `origin_x`, `origin_y` and `cell_size`."""

    origin_x: float
    origin_y: float
    column_count: int
    row_count: int
    cell_size: float
    half_width: float
    body_length: float
    body_front: float
    body_margin: float
    turning_radius: float
    safe_distance: float
    inflation_radius: float
    goal_radius: float
    has_known_map: bool
    update_interval: int
    stall_timeout: int
    heuristic_weight: float  # the relative cost of an unobserved cell, so that a search crosses open space directly
    min_clearance: int  # of a cell that is not lethal
    safe_clearance: int
    wall_clearance: int  # a hit in a cell of the static map with at most this clearance is on a known wall
    narrow_clearance: int  # a robot may stall in a cell with at most this clearance
    cell_costs: np.ndarray  # (512,): the cost of a straight move into a cell, by clearance; from 256, of an UNKNOWN one
    beams: np.ndarray  # (beams,) records of `Beam`, with lengths in cells
    beam_cos: np.ndarray  # (beams * DIRECTIONS_PER_BEAM,): directions across each cone, in the robot's frame
    beam_sin: np.ndarray
    track_inputs: np.ndarray
    track_range: float
    track_radius: float
    min_track_speed: float
    states: np.ndarray  # (lanes,) records of `_LANE_STATE`
    distance_fields: np.ndarray  # (lanes, cells), of the static map's walls and the sensed obstacles
    observations: np.ndarray  # (lanes, cells)
    paths: np.ndarray  # (lanes, cells): cell indices, from the goal back to the waypoint
    path_costs: np.ndarray  # (lanes, cells): the cost of each of those cells when it was planned
    # Scratch buffers of a search. The first three are all 0 between searches.
    costs: np.ndarray  # (cells,): 1 + the lowest cost from the start
    parents: np.ndarray  # (cells,): the move into each cell, and whether the cell is closed
    buckets: np.ndarray  # the first queue entry for each priority
    visited: np.ndarray  # (cells,): the cells whose cost is set
    entry_cells: np.ndarray
    entry_links: np.ndarray  # the next entry in the same bucket, or in the list of unused entries
    # Scratch buffers of a car's search:
    nodes: Any  # an array of `_NODE` records, or None if the robot is not a car
    heap: np.ndarray  # the indices of the open nodes
    is_closed: np.ndarray  # for each position, heading and gear of the lattice; all 0 between searches


_LANE_STATE = [
    ("goal_x", "f8"),  # the goal of the current path
    ("goal_y", "f8"),
    ("anchor_x", "f8"),  # the position from which motion is measured, to detect a stall
    ("anchor_y", "f8"),
    ("excluded_x", "f8"),  # a disc in which hits are not mapped, because the robot must drive to that body
    ("excluded_y", "f8"),
    ("excluded_radius", "f8"),
    ("line_cost", "f8"),  # the lowest cost so far of the straight line to the waypoint
    ("repair_cost", "f8"),  # the cost that local repairs have added since the last full search
    ("path_length", "i8"),  # in cells; 0 if there is no path
    ("step_count", "i8"),
    ("anchor_age", "i8"),  # map updates since the anchor was set
    ("obstacle_count", "i8"),  # sensed obstacles on the map
    ("is_map_changed", "i8"),  # whether an obstacle was added since the path was last validated
    ("has_removals", "i8"),  # whether an obstacle was removed since the last full search
    ("search_load", "i8"),  # the cells that recent searches visited
    ("next_search_step", "i8"),  # the earliest step for a full search that the current path does not require
    ("clearing_count", "i8"),  # the recent removals of nearby obstacles after a failed search
    ("clearing_step", "i8"),
    ("approach_offset", "f8"),  # the distance ahead of a car's pose of the point that must reach the goal
    ("approach_cos", "f8"),  # the heading with which it must arrive, or zeros for any
    ("approach_sin", "f8"),
    ("search_x", "f8"),  # the start of a car's last search
    ("search_y", "f8"),
    ("search_step", "i8"),
    ("node_count", "i8"),
    ("heap_size", "i8"),
    ("gear", "i8"),  # of a car: 1 for forward, -1 for reverse, and 0 before the first search
    ("gear_distance", "f8"),  # the planned distance until the gear changes
    ("pursuit_x", "f8"),  # the point to which the car steers
    ("pursuit_y", "f8"),
]
_NODE = [
    *((name, "f8") for name in ("x", "y", "cos", "sin", "clearance", "cost", "priority")),
    *((name, "i8") for name in ("heading", "gear", "steering", "parent", "lattice_index")),
]


def compute_grid_margin(settings: PlannerSettings) -> float:
    """Return the distance in cm that a grid needs around all obstacles and goals, so that its edge affects no path."""
    return settings.inflation_radius + 3 * settings.cell_size


def create_empty_map(extent: GridExtent) -> np.ndarray:
    """Return the (cells,) distance field of a static map without walls. The outermost cells are lethal."""
    field = np.zeros((extent.row_count, extent.column_count), np.uint16)
    field[1:-1, 1:-1] = MAX_CLEARANCE * CLEARANCE_UNIT
    return field.ravel()


def create_planner(settings: PlannerSettings, extent: GridExtent, lane_count: int) -> Planner:
    """Return a planner for `lane_count` lanes. Call `guidance.reset_lane` before the first use of each."""
    cell_size = settings.cell_size
    cell_count = extent.column_count * extent.row_count
    beam_dtype = [(name, "i8" if name.endswith("_index") else "f8") for name in Beam._fields]
    beams = np.array([tuple(beam) for beam in settings.beams], np.dtype(beam_dtype, align=True))
    for name in ("forward", "left", "offset", "range"):
        beams[name] /= cell_size
    angles = (beams["angle"][:, None] + beams["width"][:, None] * _BEAM_FRACTIONS).ravel()
    unknown_factor = 1.0 if settings.has_known_map else _UNKNOWN_FACTOR
    cell_costs = _compute_cell_costs(settings, unknown_factor)
    return Planner(
        *extent,
        cell_size=cell_size,
        half_width=settings.half_width / cell_size,
        body_length=settings.body_length / cell_size,
        body_front=settings.body_front / cell_size,
        body_margin=settings.body_margin / cell_size,
        turning_radius=settings.turning_radius / cell_size,
        safe_distance=settings.safe_distance / cell_size,
        inflation_radius=settings.inflation_radius / cell_size,
        goal_radius=settings.goal_radius / cell_size,
        has_known_map=settings.has_known_map,
        update_interval=settings.update_interval,
        stall_timeout=settings.stall_timeout,
        heuristic_weight=unknown_factor,
        min_clearance=int(np.argmax(cell_costs < LETHAL_COST)),
        safe_clearance=_encode_clearance(settings, settings.safe_distance),
        wall_clearance=_encode_clearance(settings, _WALL_TOLERANCE_CELLS * cell_size),
        narrow_clearance=_encode_clearance(settings, _NARROW_HALF_WIDTHS * settings.half_width),
        cell_costs=cell_costs,
        beams=beams,
        beam_cos=np.cos(angles),
        beam_sin=np.sin(angles),
        track_inputs=np.array(settings.track_inputs, np.int64),
        track_range=settings.track_range / cell_size,
        track_radius=settings.track_radius / cell_size,
        min_track_speed=settings.min_track_speed,
        states=np.zeros(lane_count, np.dtype(_LANE_STATE, align=True)),
        distance_fields=np.zeros((lane_count, cell_count), np.uint16),
        observations=np.zeros((lane_count, cell_count), np.uint8),
        paths=np.zeros((lane_count, cell_count // 2), np.int32),
        path_costs=np.zeros((lane_count, cell_count // 2), np.int16),
        costs=np.zeros(cell_count, np.int32),
        parents=np.zeros(cell_count, np.uint8),
        buckets=np.zeros(min(_BUCKET_COUNT, 256 * cell_count), np.int32),
        visited=np.zeros(cell_count, np.int32),
        entry_cells=np.zeros(2 * cell_count, np.int32),
        entry_links=np.zeros(2 * cell_count, np.int32),
        nodes=np.zeros(_MAX_NODES, np.dtype(_NODE, align=True)) if settings.turning_radius else None,
        heap=np.zeros(_MAX_NODES if settings.turning_radius else 0, np.int64),
        is_closed=np.zeros(2 * HEADING_COUNT * LATTICE_SIZE**2, np.uint8),
    )


def _encode_clearance(settings: PlannerSettings, distance: float) -> int:
    """Return the clearance value of `distance` in cm, which is below that of a cell with no obstacle near it."""
    return min(math.floor(MAX_CLEARANCE * (distance / settings.inflation_radius) ** 2), MAX_CLEARANCE - 1)


def _compute_cell_costs(settings: PlannerSettings, unknown_factor: float) -> np.ndarray:
    """Return the value of `Planner.cell_costs`.

    A cell that is slightly too near an obstacle is expensive but not lethal, as the map has errors.
    """
    half_width = settings.half_width
    safe_distance = settings.safe_distance
    distances = settings.inflation_radius * np.sqrt((np.arange(MAX_CLEARANCE + 1) + 0.5) / (MAX_CLEARANCE + 0.5))
    proximity = (settings.inflation_radius - distances) / (settings.inflation_radius - half_width)
    overlap = np.clip((safe_distance - distances) / (safe_distance - settings.contact_distance), 0, 1)
    penalties = _PROXIMITY_PENALTY * proximity**_PROXIMITY_EXPONENT + _CONTACT_PENALTY * overlap**2
    unknown_penalties = penalties + (0 if settings.has_known_map else settings.occlusion_penalty * proximity)
    costs = np.rint(STRAIGHT_COST * np.array([1 + penalties, unknown_factor + unknown_penalties]))
    lethal_distance = max(_MIN_LETHAL_CELLS * settings.cell_size, half_width - 0.5 * settings.cell_size)
    return np.where(distances < lethal_distance, LETHAL_COST, costs).astype(np.int32).ravel()

"""Encodes the cells of a distance field, and converts them to the costs of a search."""

import math

from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import convert_to_int32
from evobot.sim.planning.data import CLEARANCE_UNIT, MAX_CLEARANCE, UNKNOWN, Planner

# The column and row offsets of each move to an adjacent cell. The diagonal moves are last.
COLUMN_STEPS = (1, 0, -1, 0, 1, -1, -1, 1)
ROW_STEPS = (0, 1, 0, -1, 1, 1, -1, -1)
_DIRECTION_LEVELS = 16
_OPPOSITE_COSINE = -0.3  # two obstacles bound a gap if the cosine between their directions is below this


@inlined
def encode_offset(dx: float, dy: float, inflation_radius: float, safe_distance: float) -> int:
    """Return a cell's value for an obstacle at (`dx`, `dy`). Its direction is accurate up to about `safe_distance`."""
    clearance = convert_to_int32((dx * dx + dy * dy) * (MAX_CLEARANCE / (inflation_radius * inflation_radius)))
    scale = 0.4 * _DIRECTION_LEVELS / safe_distance
    x_level = convert_to_int32(min(max(dx * scale + _DIRECTION_LEVELS / 2, 0.0), _DIRECTION_LEVELS - 1.0))
    y_level = convert_to_int32(min(max(dy * scale + _DIRECTION_LEVELS / 2, 0.0), _DIRECTION_LEVELS - 1.0))
    return convert_to_int32(clearance * CLEARANCE_UNIT + y_level * _DIRECTION_LEVELS + x_level)


@inlined
def _decode_direction(value: int) -> tuple[float, float]:
    """Return a vector of arbitrary length towards the obstacle that `value` encodes."""
    center = (_DIRECTION_LEVELS - 1) / 2
    return value % _DIRECTION_LEVELS - center, value // _DIRECTION_LEVELS % _DIRECTION_LEVELS - center


@inlined
def _decode_offset(planner: Planner, value: int) -> tuple[float, float]:
    """Return the offset in cells to the obstacle that `value` encodes."""
    dx, dy = _decode_direction(value)
    scale = planner.inflation_radius * math.sqrt(
        ((value // CLEARANCE_UNIT) + 0.5) / MAX_CLEARANCE / (dx * dx + dy * dy)
    )
    return dx * scale, dy * scale


@inlined
def estimate_obstacle_distance(planner: Planner, lane: int, x: float, y: float) -> float:
    """Return the distance in cells from (`x`, `y`) to the nearest obstacle, taken as flat within the point's cell."""
    column = int(x + 0.5)
    row = int(y + 0.5)
    dx, dy = _decode_offset(planner, planner.distance_fields[lane][row * planner.column_count + column])
    distance = math.sqrt(dx * dx + dy * dy)
    return distance - ((x - column) * dx + (y - row) * dy) / distance


@inlined
def get_cell_cost(planner: Planner, lane: int, cell: int) -> int:
    """Return the cost of a straight move into `cell`."""
    clearance = planner.distance_fields[lane][cell] // CLEARANCE_UNIT
    if planner.min_clearance <= clearance < planner.safe_clearance:
        clearance = _measure_gap(planner, lane, cell)
    table_offset = MAX_CLEARANCE + 1 if planner.observations[lane][cell] == UNKNOWN else 0
    return planner.cell_costs[clearance + table_offset]


@compiled
def _measure_gap(planner: Planner, lane: int, cell: int) -> int:
    """Return the clearance in the middle of the gap that `cell` is in, or the cell's own if it is in none.

    A gap is between the nearest obstacles of two adjacent cells. The clearances at the cells' centres would leave its
    width uncertain by a whole cell, which is the difference between an easy gap and an impassable one.
    """
    field = planner.distance_fields[lane]
    dx, dy = _decode_direction(field[cell])
    min_squared_width = math.inf
    for move in range(8):
        value = field[cell + ROW_STEPS[move] * planner.column_count + COLUMN_STEPS[move]]
        other_dx, other_dy = _decode_direction(value)
        dot_product = dx * other_dx + dy * other_dy
        if dot_product >= 0 or COLUMN_STEPS[move] * dx + ROW_STEPS[move] * dy >= 0:
            continue
        norm_product = math.sqrt((dx * dx + dy * dy) * (other_dx * other_dx + other_dy * other_dy))
        if dot_product < _OPPOSITE_COSINE * norm_product and value // CLEARANCE_UNIT < MAX_CLEARANCE:
            x, y = _decode_offset(planner, field[cell])
            other_x, other_y = _decode_offset(planner, value)
            squared_width = (COLUMN_STEPS[move] + other_x - x) ** 2 + (ROW_STEPS[move] + other_y - y) ** 2
            min_squared_width = min(min_squared_width, squared_width)
    if min_squared_width == math.inf:
        return field[cell] // CLEARANCE_UNIT
    return min(int(min_squared_width / (4 * planner.inflation_radius**2) * MAX_CLEARANCE), MAX_CLEARANCE)

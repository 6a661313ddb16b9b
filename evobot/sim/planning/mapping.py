"""The occupancy grid: range readings add obstacles to it, and remove those that a beam passes through.

A cell holds at most one sensed obstacle, as a point. The walls of the static map are never removed.
"""

import math

import numpy as np

from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import convert_to_int32
from evobot.sim.planning.costs import encode_offset
from evobot.sim.planning.data import (
    CLEARANCE_UNIT,
    DIRECTIONS_PER_BEAM,
    FIRST_HIT,
    FREE,
    HIT_SUBDIVISIONS,
    IMPASSABLE,
    UNKNOWN,
    Planner,
)

# A ray clears no obstacle that is within these margins of its hit, since that may be the same surface with noise.
_CLEARING_MARGIN_CELLS = 1.0
_CLEARING_MARGIN_FRACTION = 0.03
_CLEARING_HALF_WIDTH_CELLS = 0.25
_TRACK_TOLERANCE_CELLS = 0.5
_MIN_READING_DIFFERENCE = 0.02  # between a cone's two neighbours, below which its hit is mapped on its axis


@inlined
def convert_to_world(planner: Planner, column: float, row: float) -> tuple[float, float]:
    """Return the position in centimetres of a position in cells."""
    return planner.origin_x + column * planner.cell_size, planner.origin_y + row * planner.cell_size


@inlined
def convert_to_grid(planner: Planner, x: float, y: float) -> tuple[float, float]:
    """Return a position in cells, limited to the grid's interior."""
    column = (x - planner.origin_x) / planner.cell_size
    row = (y - planner.origin_y) / planner.cell_size
    return min(max(column, 1.0), planner.column_count - 2.001), min(max(row, 1.0), planner.row_count - 2.001)


@inlined
def locate_cell(planner: Planner, x: float, y: float) -> int:
    """Return the index of the cell that contains (`x`, `y`), which must be inside the grid."""
    return int(y + 0.5) * planner.column_count + int(x + 0.5)


@inlined
def is_inside_grid(planner: Planner, x: float, y: float) -> bool:
    """Return whether (`x`, `y`) is inside the grid's lethal border."""
    return 1 <= x <= planner.column_count - 2 and 1 <= y <= planner.row_count - 2


@inlined
def _get_window(center: float, radius: float, indices: range) -> range:
    """Return those of `indices` that are within `radius` of `center`."""
    return range(max(math.ceil(center - radius), indices.start), min(math.floor(center + radius) + 1, indices.stop))


@compiled
def integrate_readings(
    planner: Planner, lane: int, static_map: np.ndarray, pose: tuple[float, float, float, float], readings: np.ndarray
) -> None:
    """Update the map of `lane` from the controller's `readings`, taken at `pose`: x, y, cosine and sine.

    All beams clear before any adds, so that one beam cannot remove the hit of another.
    """
    x, y, cos, sin = pose
    state = planner.states[lane]
    is_clearing = state.obstacle_count > 0 or not planner.has_known_map
    # Successive updates trace different directions across a cone.
    direction_index = 2 * (state.step_count // planner.update_interval) % DIRECTIONS_PER_BEAM
    for is_adding in range(0 if is_clearing else 1, 2):
        for beam_index in range(len(planner.beams)):
            beam = planner.beams[beam_index]
            reading = readings[beam.input_index]
            if not reading > 0:  # the sensor is occluded or switched off
                continue
            origin = x + cos * beam.forward - sin * beam.left, y + sin * beam.forward + cos * beam.left
            distance = beam.offset + reading * beam.range
            if not is_adding:
                direction = _rotate_direction(planner, beam_index * DIRECTIONS_PER_BEAM + direction_index, cos, sin)
                _clear_ray(planner, lane, static_map, origin, direction, distance)
            elif reading < beam.max_reading:
                _add_hit(planner, lane, static_map, beam_index, (origin[0], origin[1], cos, sin), readings)


@inlined
def _rotate_direction(planner: Planner, index: int, cos: float, sin: float) -> tuple[float, float]:
    """Return beam direction `index` in the map's frame, for a heading with `cos` and `sin`."""
    forward = planner.beam_cos[index]
    left = planner.beam_sin[index]
    return cos * forward - sin * left, sin * forward + cos * left


@inlined
def _clear_ray(
    planner: Planner,
    lane: int,
    static_map: np.ndarray,
    origin: tuple[float, float],
    direction: tuple[float, float],
    distance: float,
) -> None:
    """Mark the cells along a ray as free, up to a margin short of its hit at `distance`.

    An obstacle is removed only if the ray passes close to its point, so that a grazing ray does not erase a wall.
    """
    dx, dy = direction
    observations = planner.observations[lane]
    free_distance = distance * (1 - _CLEARING_MARGIN_FRACTION) - _CLEARING_MARGIN_CELLS
    step_length = 1 / max(abs(dx), abs(dy))
    for index in range(int(free_distance / step_length) + 1):
        x = origin[0] + index * step_length * dx
        y = origin[1] + index * step_length * dy
        if not is_inside_grid(planner, x, y):
            return
        cell = locate_cell(planner, x, y)
        if observations[cell] < FIRST_HIT:
            observations[cell] = FREE
        elif observations[cell] != IMPASSABLE:
            hit_x, hit_y = _decode_hit(planner, cell, observations[cell])
            offset_x = hit_x - origin[0]
            offset_y = hit_y - origin[1]
            if (
                abs(offset_x * dy - offset_y * dx) < _CLEARING_HALF_WIDTH_CELLS
                and offset_x * dx + offset_y * dy < free_distance
            ):
                observations[cell] = FREE
                planner.states[lane].obstacle_count -= 1
                planner.states[lane].has_removals = 1
                _rebuild_distances(planner, lane, static_map, hit_x, hit_y, planner.inflation_radius)


@inlined
def _add_hit(
    planner: Planner,
    lane: int,
    static_map: np.ndarray,
    beam_index: int,
    pose: tuple[float, float, float, float],
    readings: np.ndarray,
) -> None:
    """Add the obstacle that a beam hit, unless a known wall or a moving track accounts for its reading.

    A cone's hit may be anywhere on its arc. It is mapped on the side of the adjacent cone with the lower reading, where
    a wall that crosses both is nearest. `pose` is the beam's origin, and the cosine and sine of the heading.
    """
    beam = planner.beams[beam_index]
    distance = beam.offset + readings[beam.input_index] * beam.range
    origin_x, origin_y, cos, sin = pose
    axis_index = beam_index * DIRECTIONS_PER_BEAM + DIRECTIONS_PER_BEAM // 2
    half_count = DIRECTIONS_PER_BEAM // 2 if beam.width > 0 else 0
    for index in range(axis_index - half_count, axis_index + half_count + 1):
        dx, dy = _rotate_direction(planner, index, cos, sin)
        x = origin_x + distance * dx
        y = origin_y + distance * dy
        if not is_inside_grid(planner, x, y):
            return
        cell = locate_cell(planner, x, y)
        if static_map[cell] // CLEARANCE_UNIT <= planner.wall_clearance:
            return
    difference = readings[beam.right_index] - readings[beam.left_index]
    side = 0 if abs(difference) < _MIN_READING_DIFFERENCE else half_count if difference > 0 else -half_count
    dx, dy = _rotate_direction(planner, axis_index + side, cos, sin)
    x = origin_x + distance * dx
    y = origin_y + distance * dy
    state = planner.states[lane]
    is_excluded = (x - state.excluded_x) ** 2 + (y - state.excluded_y) ** 2 < state.excluded_radius**2
    if is_excluded or not is_inside_grid(planner, x, y):
        return
    forward = beam.forward + distance * planner.beam_cos[axis_index]
    left = beam.left + distance * planner.beam_sin[axis_index]
    if _is_on_moving_track(planner, readings, forward, left, distance * beam.width / 2):
        return
    if planner.observations[lane][locate_cell(planner, x, y)] < FIRST_HIT:
        column_part = int((x + 0.5) % 1 * HIT_SUBDIVISIONS)
        row_part = int((y + 0.5) % 1 * HIT_SUBDIVISIONS)
        add_obstacle(planner, lane, locate_cell(planner, x, y), FIRST_HIT + row_part * HIT_SUBDIVISIONS + column_part)
    elif distance < planner.inflation_radius:  # a near hit is precise, and may be a corner that the stored point misses
        state.is_map_changed = 1
        inflate_point(planner, lane, x, y)


@inlined
def _is_on_moving_track(planner: Planner, readings: np.ndarray, forward: float, left: float, tolerance: float) -> bool:
    """Return whether the point (`forward`, `left`) in the robot's frame is within `tolerance` of a moving body.

    Such a hit would stay on the map after the body has left, and cause a detour.
    """
    radius = planner.track_radius + tolerance + _TRACK_TOLERANCE_CELLS
    for first in planner.track_inputs:
        dx = readings[first + 1] * planner.track_range - forward
        dy = readings[first + 2] * planner.track_range - left
        is_moving = readings[first + 3] ** 2 + readings[first + 4] ** 2 > planner.min_track_speed**2
        if readings[first] > 0.5 and is_moving and dx * dx + dy * dy < radius * radius:
            return True
    return False


@inlined
def _decode_hit(planner: Planner, cell: int, observation: int) -> tuple[float, float]:
    """Return the position of the obstacle that `observation` records in `cell`."""
    row, column = divmod(cell, planner.column_count)
    if observation == IMPASSABLE:
        return float(column), float(row)
    row_part, column_part = divmod(observation - FIRST_HIT, HIT_SUBDIVISIONS)
    return column + (column_part + 0.5) / HIT_SUBDIVISIONS - 0.5, row + (row_part + 0.5) / HIT_SUBDIVISIONS - 0.5


@compiled
def add_obstacle(planner: Planner, lane: int, cell: int, observation: int) -> None:
    """Record the obstacle `observation` in `cell`, and reduce the clearances around it."""
    state = planner.states[lane]
    state.obstacle_count += planner.observations[lane][cell] < FIRST_HIT
    state.is_map_changed = 1
    planner.observations[lane][cell] = observation
    x, y = _decode_hit(planner, cell, observation)
    inflate_point(planner, lane, x, y)


@compiled
def inflate_point(planner: Planner, lane: int, x: float, y: float) -> None:
    """Reduce the clearances of `lane` around an obstacle at (`x`, `y`)."""
    _inflate_in_window(planner, lane, x, y, range(planner.column_count), range(planner.row_count))


@compiled
def _inflate_in_window(planner: Planner, lane: int, x: float, y: float, columns: range, rows: range) -> None:
    """Do as `inflate_point`, but only in `columns` and `rows`."""
    field = planner.distance_fields[lane]
    radius = planner.inflation_radius
    window = _get_window(x, radius, columns)
    first_column = window.start
    for row in _get_window(y, radius, rows):
        cells = field[row * planner.column_count + first_column :]
        for index in range(window.stop - first_column):
            value = encode_offset(x - convert_to_int32(first_column + index), y - row, radius, planner.safe_distance)
            cells[index] = min(convert_to_int32(cells[index]), value)


@compiled
def _rebuild_distances(planner: Planner, lane: int, static_map: np.ndarray, x: float, y: float, radius: float) -> None:
    """Recompute the clearances within `radius` of (`x`, `y`) from `static_map` and the sensed obstacles."""
    field = planner.distance_fields[lane]
    observations = planner.observations[lane]
    columns = _get_window(x, radius, range(planner.column_count))
    rows = _get_window(y, radius, range(planner.row_count))
    for row in rows:
        for column in columns:
            field[row * planner.column_count + column] = static_map[row * planner.column_count + column]
    source_radius = radius + planner.inflation_radius + 0.5
    for row in _get_window(y, source_radius, range(planner.row_count)):
        for column in _get_window(x, source_radius, range(planner.column_count)):
            cell = row * planner.column_count + column
            if observations[cell] >= FIRST_HIT:
                hit_x, hit_y = _decode_hit(planner, cell, observations[cell])
                _inflate_in_window(planner, lane, hit_x, hit_y, columns, rows)


@compiled
def remove_obstacles(planner: Planner, lane: int, static_map: np.ndarray, x: float, y: float, radius: float) -> None:
    """Remove every sensed obstacle in the square that extends `radius` from (`x`, `y`)."""
    observations = planner.observations[lane]
    for row in _get_window(y, radius, range(planner.row_count)):
        for column in _get_window(x, radius, range(planner.column_count)):
            if observations[row * planner.column_count + column] >= FIRST_HIT:
                observations[row * planner.column_count + column] = UNKNOWN
                planner.states[lane].obstacle_count -= 1
    _rebuild_distances(planner, lane, static_map, x, y, radius + planner.inflation_radius + 1)

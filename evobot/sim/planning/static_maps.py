"""Connects the planner to a world: the settings of a `path` sensor, and the map of the permanent walls."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from evobot.config.planner_sensors import PlannerSensor, SweepSensor
from evobot.config.sensors import TRACK_SPEED_SCALE, RangeSensor, Tracker
from evobot.geometry.entities import get_mover_radii
from evobot.geometry.walls import Walls
from evobot.sim.collision.distance import find_closest_point
from evobot.sim.collision.grid_builder import build_edge_array
from evobot.sim.jit.decorators import kernel
from evobot.sim.planning.costs import encode_offset
from evobot.sim.planning.data import (
    Beam,
    GridExtent,
    PlannerSettings,
    compute_grid_margin,
    create_empty_map,
)
from evobot.world.arena import Arena

_MIN_UPDATE_SECONDS = 0.2
_MAX_UPDATE_SECONDS = 0.5
_BUILT_MAP_ERROR_CELLS = 0.13
_CONTACT_HALF_WIDTHS = 1.15
_SAFE_HALF_WIDTHS = 1.4
_SAFE_RADII = 1.07
_INFLATION_HALF_WIDTHS = 4.0
_MIN_INFLATION_RADII = 1.5  # so that a long robot has room to turn
_SWEEP_MARGIN_HALF_WIDTHS = 0.05
_STALL_SECONDS = 4.0  # beyond the time to turn round and to cross the inflation zone
_NOISE_DEVIATIONS = 4
_MIN_TRACK_SPEED = 10.0  # cm/s; a slower body is an obstacle to plan around
_MAX_ADJACENT_WIDTHS = 1.1


def get_planner_settings(world: Arena, sensor: PlannerSensor) -> PlannerSettings:
    """Return the planner settings of `sensor`, which belongs to the robot of `world`."""
    robot = world.robot
    speed = float(robot.max_speed)
    update_interval = world.count_steps(min(max(sensor.cell / speed, _MIN_UPDATE_SECONDS), _MAX_UPDATE_SECONDS))
    inflation_radius = max(_INFLATION_HALF_WIDTHS * robot.half_width, _MIN_INFLATION_RADII * robot.radius)
    stall_seconds = _STALL_SECONDS + 180 / robot.max_turn_rate + 2 * inflation_radius / speed + world.episode.wait
    map_error = 0.0 if sensor.map == "known" else _BUILT_MAP_ERROR_CELLS * sensor.cell
    return PlannerSettings(
        cell_size=sensor.cell,
        half_width=robot.half_width,
        body_length=robot.extent[0],
        body_front=robot.front,
        body_margin=robot.half_width * (_SWEEP_MARGIN_HALF_WIDTHS if isinstance(sensor, SweepSensor) else 1.0),
        turning_radius=robot.turning_radius,
        contact_distance=_CONTACT_HALF_WIDTHS * robot.half_width + map_error,
        safe_distance=max(_SAFE_HALF_WIDTHS * robot.half_width + map_error, _SAFE_RADII * robot.radius),
        occlusion_penalty=sensor.occlusion_penalty,
        inflation_radius=inflation_radius,
        goal_radius=_get_target_radius(world, sensor),
        has_known_map=sensor.map == "known",
        update_interval=update_interval,
        stall_timeout=math.ceil(world.count_steps(stall_seconds) / update_interval),
        beams=_list_beams(world),
        **_get_tracker_settings(world),
    )


def _get_tracker_settings(world: Arena) -> dict[str, Any]:
    """Return the `PlannerSettings` fields that describe the robot's first tracker, if it has one."""
    first_input = 0
    for sensor in world.robot.sensors:
        end_input = first_input + len(sensor.list_inputs())
        if isinstance(sensor, Tracker):
            radii = [*get_mover_radii(world).tolist(), *(group.max_radius for group in world.pedestrians)]
            return {
                "track_inputs": tuple(range(first_input, end_input, sensor.inputs_per_reading)),
                "track_range": sensor.range,
                "track_radius": max(radii, default=0.0),
                "min_track_speed": _MIN_TRACK_SPEED / TRACK_SPEED_SCALE,
            }
        first_input = end_input
    return {}


def _get_target_radius(world: Arena, sensor: PlannerSensor) -> float:
    """Return the distance in cm from a target within which a path may end."""
    if isinstance(sensor, SweepSensor):
        return 0.0
    return min([target.radius for target in (world.goal, *world.food) if target], default=world.robot.radius)


def _list_beams(world: Arena) -> list[Beam]:
    """Return a beam for each reading of the range sensors that detect every solid entity."""
    beams = []
    first_input = 0
    for sensor in world.robot.sensors:
        if isinstance(sensor, RangeSensor) and not sensor.of:
            beams += [
                Beam(
                    first_input + index,
                    first_input + _find_adjacent_cone(sensor, index, -1),
                    first_input + _find_adjacent_cone(sensor, index, 1),
                    *sensor.position,
                    angle=math.radians(degrees),
                    width=math.radians(sensor.width),
                    offset=sensor.offset,
                    range=sensor.range,
                    max_reading=1 - _NOISE_DEVIATIONS * sensor.noise,
                )
                for index, degrees in enumerate(sensor.directions)
            ]
        first_input += len(sensor.list_inputs())
    return beams


def _find_adjacent_cone(sensor: RangeSensor, index: int, side: int) -> int:
    """Return the index of the cone that adjoins cone `index` on the left (`side` 1) or right (-1), or else `index`."""
    directions = sensor.directions
    other_index = (index + side) % len(directions)
    angle = side * (directions[other_index] - directions[index]) % 360
    return other_index if angle <= _MAX_ADJACENT_WIDTHS * sensor.width else index


def get_grid_extent(world: Arena, settings: PlannerSettings) -> GridExtent:
    """Return the grid that covers `world`. Its margin is so wide that a built map reveals nothing of the border."""
    margin_cells = math.ceil(compute_grid_margin(settings) / settings.cell_size)
    column_count, row_count = (math.ceil(side / settings.cell_size) + 2 * margin_cells + 1 for side in world.size)
    origin = -margin_cells * settings.cell_size
    return GridExtent(origin, origin, column_count, row_count)


def build_static_map(settings: PlannerSettings, extent: GridExtent, walls: Walls) -> np.ndarray:
    """Return the (cells,) distance field of `walls`, or of no walls if the planner builds its map."""
    field = create_empty_map(extent)
    if settings.has_known_map:
        origin = (extent.origin_x, extent.origin_y, extent.origin_x, extent.origin_y, 0)
        edges = (build_edge_array(walls) - origin) / settings.cell_size
        grid = field.reshape(extent.row_count, extent.column_count)
        _inflate_edges(
            grid, edges, settings.inflation_radius / settings.cell_size, settings.safe_distance / settings.cell_size
        )
    return field


def list_planner_sensors(world: Arena) -> list[tuple[Arena, PlannerSensor]]:
    """Return every planner sensor of every team with that team's view, in the order of `build_static_maps`."""
    return [
        (view, sensor)
        for view in world.team_views
        for sensor in view.robot.sensors
        if isinstance(sensor, PlannerSensor)
    ]


def build_static_maps(world: Arena, layouts: Sequence[Walls]) -> np.ndarray:
    """Return the (layouts, cells) static maps. A row has those of all the sensors of `list_planner_sensors`."""
    maps = [np.zeros((len(layouts), 0), np.uint16)]
    for view, sensor in list_planner_sensors(world):
        settings = get_planner_settings(view, sensor)
        extent = get_grid_extent(view, settings)
        maps.append(np.array([build_static_map(settings, extent, walls) for walls in layouts]))
    return np.hstack(maps)


@kernel
def _inflate_edges(grid: np.ndarray, edges: np.ndarray, inflation_radius: float, safe_distance: float) -> None:
    """Reduce the distances in `grid` around (n, 5) `edges` of ax, ay, bx, by and radius. Lengths are in cells."""
    for edge in edges:
        ax, ay, bx, by, radius = edge[0], edge[1], edge[2], edge[3], edge[4]
        margin = radius + inflation_radius
        for row in range(max(math.ceil(min(ay, by) - margin), 0), min(int(max(ay, by) + margin) + 1, grid.shape[0])):
            # Only the part of the edge within `margin` of the row is relevant, which matters for a long diagonal.
            low = min(max((row - margin - ay) / (by - ay), 0.0), 1.0) if by != ay else 0.0
            high = min(max((row + margin - ay) / (by - ay), 0.0), 1.0) if by != ay else 1.0
            low_x, high_x = ax + low * (bx - ax), ax + high * (bx - ax)
            first_column = max(math.ceil(min(low_x, high_x) - margin), 0)
            for column in range(first_column, min(int(max(low_x, high_x) + margin) + 1, grid.shape[1])):
                x, y, _ = find_closest_point(ax - column, ay - row, bx - column, by - row)
                scale = max(1 - radius / (math.sqrt(x * x + y * y) + 1e-12), 0.0)
                value = encode_offset(scale * x, scale * y, inflation_radius, safe_distance)
                grid[row, column] = min(grid[row, column], value)

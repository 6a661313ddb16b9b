"""Draws a population in an arena: the leader's episode in full, and the other individuals as plain shapes."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from evobot.config.shapes import Disc
from evobot.geometry.shape_geometry import Solid, compute_vertices
from evobot.sim.core.entities import HIDDEN, get_entity_entries, get_team_color
from evobot.visualization.rendering.arena import OBJECT_COLOR, ArenaPainter
from evobot.visualization.rendering.canvas import FLOOR_COLOR, MUTED_COLOR, Color, blend_colors, get_entity_color
from evobot.visualization.rendering.population import PopulationEpisode
from evobot.visualization.rendering.population_colors import (
    FAILED_COLOR,
    LEADER_COLOR,
    OBJECT_OPACITY,
    SUCCEEDED_COLOR,
    compute_tints,
)

_MIN_RADIUS_PIXELS = 3  # a smaller body is drawn as a dot of this radius
_MIN_RING_RADIUS_PIXELS = 10
_MAX_OBJECT_COUNT = 400  # per frame
_OUTLINE_COLOR = blend_colors(MUTED_COLOR, FLOOR_COLOR, 0.9)


def draw_arena_population(painter: ArenaPainter, population: PopulationEpisode, interpolation: float) -> None:
    """Draw every individual of `population`. The food, doors, movers and pedestrians are those of the leader."""
    poses = population.interpolate_poses(interpolation)
    leader = population.create_leader_view()
    running_slots = np.flatnonzero(population.is_running)
    painter.draw_floor()
    leader.draw_background_layers(painter, interpolation)
    _draw_objects(painter, population, poses, running_slots)
    _draw_robots(painter, population, poses, np.flatnonzero(~population.is_running))
    _draw_robots(painter, population, poses, running_slots)
    world = painter.world
    radius = max(world.robot.radius * painter.camera.scale + 7, _MIN_RING_RADIUS_PIXELS)
    leader_poses = poses[population.leader_slot, leader.robot_index :][: world.robot.count]
    for center in painter.camera(leader_poses).tolist():
        painter.canvas.draw_circle(center, radius, LEADER_COLOR, 3)
    leader.draw_foreground_layers(painter, interpolation)


def _draw_objects(painter: ArenaPainter, population: PopulationEpisode, poses: np.ndarray, slots: np.ndarray) -> None:
    """Draw the objects of `slots` that are at other positions than in the leader's episode."""
    world = painter.world
    absent = cast(Any, population.simulation.batch.state).absent
    objects = [(index, entry.entity) for index, entry in enumerate(get_entity_entries(world)) if entry.kind == "object"]
    max_count = _MAX_OBJECT_COUNT
    for body_index, (entity_index, entity) in enumerate(objects, sum(world.team_sizes)):
        offsets = poses[slots, body_index, :2] - poses[population.leader_slot, body_index, :2]
        is_visible = (np.hypot(*offsets.T) * painter.camera.scale > 1) & ((absent[slots, entity_index] & HIDDEN) == 0)
        object_poses = poses[slots[is_visible][:max_count], body_index]
        max_count -= len(object_poses)
        color = blend_colors(get_entity_color(entity, OBJECT_COLOR), FLOOR_COLOR, OBJECT_OPACITY)
        _draw_solids(painter, cast(Solid, entity), object_poses, [color] * len(object_poses))


def _draw_robots(painter: ArenaPainter, population: PopulationEpisode, poses: np.ndarray, slots: np.ndarray) -> None:
    """Draw the robots of every team in `slots`."""
    start_index = 0
    for team_index, team in enumerate(painter.world.all_teams):
        robot = team.robot
        team_poses = poses[slots, start_index : start_index + robot.count].reshape(-1, 3)
        start_index += robot.count
        colors = _get_slot_colors(painter, population, slots, team_index)
        _draw_solids(painter, robot.body, team_poses, [color for color in colors for _ in range(robot.count)])


def _get_slot_colors(
    painter: ArenaPainter, population: PopulationEpisode, slots: np.ndarray, team_index: int
) -> list[Color]:
    """Return the color of team `team_index` in each of `slots`."""
    tints = compute_tints(get_team_color(painter.world, team_index))
    shows_success = len(painter.world.team_sizes) == 1  # with teams, its color could be mistaken for a team's
    colors = []
    for slot in slots.tolist():
        if shows_success and population.is_successful[slot]:
            colors.append(SUCCEEDED_COLOR)
        else:
            colors.append(FAILED_COLOR if population.is_terminated[slot] else tints[slot % len(tints)])
    return colors


def _draw_solids(painter: ArenaPainter, solid: Solid, poses: np.ndarray, colors: Sequence[Color]) -> None:
    """Draw `solid` at each of the (n, 3) `poses`, with an outline that separates overlapping copies."""
    camera = painter.camera
    if isinstance(solid, Disc):
        radius = solid.radius * camera.scale
    else:
        vertices = np.asarray(compute_vertices(solid))
        radius = np.hypot(*vertices.T).max() * camera.scale
        if radius > _MIN_RADIUS_PIXELS:
            painter.canvas.draw_polygons(camera(_transform_vertices(vertices, poses)), colors, _OUTLINE_COLOR)
            return
    painter.canvas.draw_circles(camera(poses), max(radius, _MIN_RADIUS_PIXELS), colors, _OUTLINE_COLOR)


def _transform_vertices(vertices: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Return the (n, k, 2) world positions of (k, 2) body-frame `vertices` at (n, 3) `poses`."""
    points = (poses[:, :2] @ (1, 1j))[:, None] + np.exp(1j * np.radians(poses[:, 2:])) * (vertices @ (1, 1j))
    return np.stack([points.real, points.imag], axis=-1)

"""Draws an arena: its floor, walls and entities, and the robots with their sensors and trails."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from evobot.config.entities import Goal
from evobot.config.layouts import Track
from evobot.config.sensors import Camera as CameraSensor
from evobot.config.sensors import FloorSensor, RangeSensor
from evobot.config.shapes import COLORS, TEAM_COLORS, Box, Circle, Disc, Line, Shape
from evobot.geometry.sampling import ArenaSample
from evobot.geometry.shape_geometry import Solid, compute_vertices, make_geometry, transform_points
from evobot.sim.core.entities import HIDDEN, get_entity_entries
from evobot.visualization.rendering.canvas import (
    FLOOR_COLOR,
    GREEN,
    ORANGE,
    PANEL_COLOR,
    PURPLE,
    RED,
    TEXT_COLOR,
    YELLOW,
    Camera,
    Canvas,
    Color,
    blend_colors,
    get_entity_color,
)
from evobot.world.arena import Arena

WALL_COLOR = COLORS["wall"]
OBJECT_COLOR = COLORS["object"]
SWEPT_COLOR = blend_colors(GREEN, FLOOR_COLOR, 0.18)
_MAX_NOISE_SIGMAS = 3.5  # the bound on sensor noise, in standard deviations
_MIN_DETAILED_RADIUS_PIXELS = 9  # in a multi-robot world, smaller robots are drawn without wheels


class ArenaPainter:
    """Draws the layers of `world` on `canvas` through `camera`. Poses are (x cm, y cm, heading in degrees)."""

    def __init__(self, canvas: Canvas, camera: Camera, world: Arena) -> None:
        self.canvas = canvas
        self.camera = camera
        self.world = world
        self._clip_rect = canvas.rect.clip(*camera((0, world.size[1])), *np.multiply(world.size, camera.scale) + 1)
        self._absent: np.ndarray | None = None
        self._teams = world.all_teams

    def set_absence_flags(self, absent: np.ndarray) -> None:
        """Hide the entities that `absent`, one lane's row of `state.absent`, flags as hidden.

        Without this call, all conditional entities are drawn, in faded colors.
        """
        self._absent = absent

    def _get_entity_colors(self, kind: str, default_color: Color) -> list[tuple[Any, Color | None]]:
        """Return each entity of `kind` with its color, which is None if the entity is hidden."""
        entity_colors: list[tuple[Any, Color | None]] = []
        for index, (_, entity_kind, entity) in enumerate(get_entity_entries(self.world)[:-1]):
            if entity_kind != kind:
                continue
            color = get_entity_color(entity, blend_colors(default_color, FLOOR_COLOR, getattr(entity, "shade", 1)))
            if entity.when is not None and self._absent is None:
                color = blend_colors(color, FLOOR_COLOR, 0.45)
            is_hidden = self._absent is not None and self._absent[index] & HIDDEN
            entity_colors.append((entity, None if is_hidden else color))
        return entity_colors

    def draw_floor(self, grid_spacing: float = 0) -> None:
        """Draw the floor, its grid, paths and destinations. `grid_spacing` is in cm; 0 derives it from the scale."""
        canvas = self.canvas
        camera = self.camera
        width, height = self.world.size
        canvas.draw_polygon(camera([(0, 0), (width, 0), (width, height), (0, height)]), FLOOR_COLOR)
        grid_spacing = grid_spacing or 10 ** math.ceil(math.log10(14 / camera.scale))
        for x in np.arange(grid_spacing, width, grid_spacing)[:400]:
            canvas.draw_line(camera([(x, 0), (x, height)]), blend_colors(TEXT_COLOR, FLOOR_COLOR, 0.06))
        for y in np.arange(grid_spacing, height, grid_spacing)[:400]:
            canvas.draw_line(camera([(0, y), (width, y)]), blend_colors(TEXT_COLOR, FLOOR_COLOR, 0.06))
        for mover in self.world.movers:
            canvas.draw_line(camera(mover.path), blend_colors(get_entity_color(mover, PURPLE), FLOOR_COLOR, 0.25), 2)
        for group in self.world.pedestrians:
            color = blend_colors(get_entity_color(group, COLORS["pedestrian"]), FLOOR_COLOR, 0.4)
            for point in group.destinations if isinstance(group.destinations, tuple) else ():
                canvas.draw_circle(camera(point), group.max_radius * camera.scale, color, 1.5)

    def draw_static_entities(
        self, sample: ArenaSample, episode_index: int, eaten: np.ndarray | None = None, waypoint_index: int = 0
    ) -> None:
        """Draw the markings, lights, goal and food of one episode. `waypoint_index` is the route's next waypoint."""
        canvas = self.canvas
        scale = self.camera.scale
        with canvas.clip_to(self._clip_rect):
            for marking, color in self._get_entity_colors("marking", (168, 174, 186)):
                if color:
                    self.draw_shape(marking, color, getattr(marking, "width", 0))
                    if marking.name and not isinstance(marking, Line):
                        centroid = self.camera(make_geometry(marking).centroid.coords[0])
                        canvas.draw_text(marking.name, centroid, 11, blend_colors(TEXT_COLOR, color, 0.6), "center")
            for (light, color), position in zip(
                self._get_entity_colors("light", YELLOW), self.camera(sample.lights[episode_index]), strict=True
            ):
                if color:
                    canvas.draw_halo(position, 2 * light.brightness * scale, color, 0.55)
                    canvas.draw_circle(position, 9, PANEL_COLOR)
                    canvas.draw_circle(position, 7, get_entity_color(light, (245, 175, 20)))
        for goal, color in self._get_entity_colors("goal", GREEN):
            points = self.camera(sample.goal[episode_index])
            for goal_points in points[:, None] if self.world.has_swap_goal else [points]:
                if color:
                    self._draw_goal(goal, color, goal_points, waypoint_index)
        self._draw_food(sample.food[episode_index], eaten)

    def _draw_food(self, positions: np.ndarray, eaten: np.ndarray | None) -> None:
        canvas = self.canvas
        scale = self.camera.scale
        foods = zip(self._get_entity_colors("food", COLORS["food"]), self.camera(positions), strict=True)
        for index, ((food, color), position) in enumerate(foods):
            size = max(4, 0.35 * food.radius * scale)
            if not color:
                continue
            if eaten is not None and eaten[index]:
                canvas.draw_circle(position, size + 1, blend_colors(color, FLOOR_COLOR, 0.7), 2)
                continue
            canvas.draw_circle(position, food.radius * scale, blend_colors(color, FLOOR_COLOR, 0.18), 1)
            canvas.draw_circle(position, size, color)
            canvas.draw_oval((position[0], position[1] - 1.35 * size, size, 0.55 * size), GREEN)

    def _draw_goal(self, goal: Goal, color: Color, points: np.ndarray, waypoint_index: int) -> None:
        canvas = self.canvas
        radius = goal.radius * self.camera.scale
        position = points[waypoint_index]
        if goal.route:
            canvas.draw_line(
                [*points, *points[: goal.loop]] if len(points) > 1 else [position, position],
                blend_colors(color, FLOOR_COLOR, 0.3),
                1.5,
            )
        is_track = len(points) >= Track.waypoint_count
        if not is_track:  # a track's waypoint discs are wider than the track
            canvas.draw_circle(position, radius, blend_colors(color, FLOOR_COLOR, 0.2))
            for fraction in (1, 0.55):
                canvas.draw_circle(position, radius * fraction, color, 2)
        for index, point in enumerate(points):
            canvas.draw_circle(point, 5 if goal.route and index == waypoint_index else 2.5, color)
            if goal.route and not is_track:
                canvas.draw_circle(point, radius, blend_colors(color, FLOOR_COLOR, 0.5), 1)
                canvas.draw_text(str(index + 1), point + np.array([6, -16]), 11, color, bold=True)

    def draw_walls(self, shapes: Sequence[Shape]) -> None:
        """Draw the static walls in `shapes`, the doors and the arena's boundary."""
        with self.canvas.clip_to(self._clip_rect):
            for wall, color in self._get_entity_colors("wall", WALL_COLOR):
                if color and wall.when is not None:
                    self.draw_shape(wall, color)
            for shape in shapes:
                self.draw_shape(shape, get_entity_color(shape, WALL_COLOR))
        width, height = self.world.size
        self.canvas.draw_line(self.camera([(0, 0), (width, 0), (width, height), (0, height), (0, 0)]), WALL_COLOR, 3)

    def draw_shape(self, shape: Shape, color: Color, width: float = 0) -> None:
        if isinstance(shape, Line):
            self.canvas.draw_line(
                self.camera(shape.points), color, max(width * self.camera.scale, 3 if self.camera.scale > 1 else 2)
            )
        elif isinstance(shape, Circle):
            self.canvas.draw_circle(self.camera(shape.center), shape.radius * self.camera.scale, color)
        else:
            points = (
                transform_points(compute_vertices(shape), (*shape.center, shape.angle))
                if isinstance(shape, Box)
                else shape.points
            )
            self.canvas.draw_polygon(self.camera(points), color)

    def draw_bodies(self, poses: np.ndarray, faded: bool = False) -> None:
        """Draw the objects, the movers and then the pedestrians at `poses`, of shape (n, 3)."""
        entities = *self._get_entity_colors("object", OBJECT_COLOR), *self._get_entity_colors("mover", PURPLE)
        for (entity, color), pose in zip(entities, poses, strict=False):
            if color:
                opacity = 0.3 if faded else 1
                outline = blend_colors(TEXT_COLOR, color, 0.4)
                self._draw_solid(
                    entity, pose, blend_colors(color, FLOOR_COLOR, opacity), blend_colors(outline, FLOOR_COLOR, opacity)
                )
        if self.world.pedestrians:
            self._draw_pedestrians(poses[len(entities) :], 0.3 if faded else 1)

    def _draw_pedestrians(self, poses: np.ndarray, opacity: float) -> None:
        """Draw each pedestrian as a disc, with a head towards its front."""
        styles = [
            (radius * self.camera.scale, get_entity_color(group, COLORS["pedestrian"]))
            for group in self.world.pedestrians
            for radius in group.list_radii()
        ]
        angles = np.radians(poses[:, 2])
        directions = np.column_stack([np.cos(angles), -np.sin(angles)])
        for (radius, color), center, direction in zip(styles, self.camera(poses), directions, strict=False):
            self.canvas.draw_circle(center, radius, blend_colors(color, FLOOR_COLOR, 0.55 * opacity))
            self.canvas.draw_circle(
                center + 0.4 * radius * direction, radius / 2, blend_colors(color, FLOOR_COLOR, opacity)
            )

    def draw_robots(self, poses: np.ndarray, colors: Sequence[Color] | None = None, faded: bool = False) -> None:
        """Draw the robots of every team at `poses`, of shape (robot_count, 3)."""
        start_index = 0
        for team_index, team_size in enumerate(self.world.team_sizes):
            team_slice = slice(start_index, start_index + team_size)
            self._draw_team(poses[team_slice], colors[team_slice] if colors else [None] * team_size, faded, team_index)
            start_index += team_size

    def draw_robot(self, pose: np.ndarray, color: Color | None = None, faded: bool = False) -> None:
        """Draw one robot of the world's selected team."""
        self._draw_team(np.array([pose], float), [color], faded, self.world.team_index)

    def _draw_team(self, poses: np.ndarray, colors: Sequence[Color | None], faded: bool, team_index: int) -> None:
        """Draw team `team_index` at `poses`. Vertex transforms are batched, because a swarm is drawn every frame."""
        canvas = self.canvas
        robot = self._teams[team_index].robot
        length, width = robot.extent
        default_color = get_entity_color(robot, TEAM_COLORS[team_index])
        positions = (poses[:, :2] @ (1, 1j))[:, None]
        rotations = np.exp(1j * np.radians(poses[:, 2:]))

        def transform_to_pixels(points: Any) -> list[Any]:
            world_points = positions + rotations * (np.array(points) @ (1, 1j))
            return self.camera(np.stack([world_points.real, world_points.imag], axis=-1)).tolist()

        is_small = self.world.is_multi_robot and robot.radius * self.camera.scale < _MIN_DETAILED_RADIUS_PIXELS
        tyre = np.multiply(
            [(-1, -1), (1, -1), (1, 1), (-1, 1)], ((0.12 if robot.wheelbase else 0.2) * length, 0.07 * width)
        )
        axles = {robot.rear_axle_offset, robot.rear_axle_offset + (robot.wheelbase or 0.0)}
        wheels = () if is_small else itertools.product(axles, (-0.38, 0.38))
        tyres = [
            transform_to_pixels(tyre + np.array([axle, lateral_offset * width])) for axle, lateral_offset in wheels
        ]
        finger_offsets = (-0.3 * width, 0.3 * width) if robot.gripper and not is_small else ()
        fingers = [
            transform_to_pixels([(0.9 * robot.front, lateral_offset), (robot.front + 0.2 * length, lateral_offset)])
            for lateral_offset in finger_offsets
        ]
        arrow = np.multiply([(0.36, 0), (-0.1, 0.19), (0, 0), (-0.1, -0.19)], (length, width))
        arrow += np.array([robot.offset, 0])
        heading_markers = transform_to_pixels([(0, 0), (robot.front, 0)] if is_small else arrow)
        outlines = transform_to_pixels([(0, 0)] if isinstance(robot.body, Disc) else compute_vertices(robot.body))
        for index, color in enumerate(colors):
            body_color, wheel_color, outline_color = _compute_robot_colors(color or default_color, faded)
            if isinstance(robot.body, Disc):
                canvas.draw_circle(outlines[index][0], robot.body.radius * self.camera.scale, body_color)
                canvas.draw_circle(outlines[index][0], robot.body.radius * self.camera.scale, outline_color, 1.5)
            else:
                canvas.draw_polygon(outlines[index], body_color, outline_color)
            for points in tyres:
                canvas.draw_polygon(points[index], wheel_color)
            for points in fingers:
                canvas.draw_line(points[index], wheel_color, 2)
            if is_small:
                canvas.draw_line(heading_markers[index], PANEL_COLOR, 1.5)
            else:
                canvas.draw_polygon(heading_markers[index], PANEL_COLOR)

    def draw_sensors(
        self, pose: np.ndarray, sensed_pose: np.ndarray, readings: np.ndarray, is_under_robot: bool
    ) -> None:
        """Draw one layer of a robot's sensor readings.

        Args:
            pose: The displayed pose, which may be interpolated between two control steps.
            sensed_pose: The pose at which `readings` were taken. Ray endpoints are computed from `sensed_pose`.
            readings: The robot's input vector.
            is_under_robot: True for the layer below the robot (range sensors and cameras), and False for the layer
                above it (floor sensors).
        """
        start_index = 0
        for sensor in self.world.robot.sensors:
            end_index = start_index + len(sensor.list_inputs())
            values = readings[start_index:end_index]
            start_index = end_index
            if is_under_robot and isinstance(sensor, RangeSensor):
                if sensor.width:
                    self._draw_sensor_cones(sensor, pose, values)
                else:
                    self._draw_rays(sensor, pose, sensed_pose, values)
            elif is_under_robot and isinstance(sensor, CameraSensor):
                self._draw_camera_pixels(sensor, pose, values)
            elif not is_under_robot and isinstance(sensor, FloorSensor):
                positions = self.camera(transform_points(np.array(sensor.positions), pose))
                for position, value in zip(positions, values, strict=True):
                    self.canvas.draw_circle(position, 3.5, TEXT_COLOR)
                    self.canvas.draw_circle(position, 2.5, blend_colors(ORANGE, PANEL_COLOR, float(value)))

    def _draw_rays(self, sensor: RangeSensor, pose: np.ndarray, sensed_pose: np.ndarray, values: np.ndarray) -> None:
        angles = np.radians(sensor.directions)
        lengths = sensor.offset + values * sensor.range
        ends = sensor.position + np.column_stack([np.cos(angles), np.sin(angles)]) * lengths[:, None]
        origin = self.camera(transform_points(np.array(sensor.position), pose))
        for end, value in zip(self.camera(transform_points(ends, sensed_pose)), values, strict=True):
            self.canvas.draw_line(
                [origin, end], blend_colors(ORANGE, FLOOR_COLOR, 0.22 + 0.7 * (1 - float(value)) ** 2)
            )
            if _is_ray_hit(sensor, value):
                self.canvas.draw_circle(end, 2.5, ORANGE)

    def _draw_camera_pixels(self, sensor: CameraSensor, pose: np.ndarray, values: np.ndarray) -> None:
        angles = np.radians(sensor.directions)
        ends = sensor.position + np.column_stack([np.cos(angles), np.sin(angles)]) * 2 * self.world.robot.radius
        for end, color in zip(self.camera(transform_points(ends, pose)), values.reshape(-1, 3), strict=True):
            if color.max() > _MAX_NOISE_SIGMAS * sensor.noise:
                self.canvas.draw_circle(end, 2, tuple((255 * color).astype(int).tolist()))

    def _draw_sensor_cones(self, sensor: RangeSensor, pose: np.ndarray, values: np.ndarray) -> None:
        """Draw each cone of `sensor` to its measured range, and highlight the arc if the reading is a hit."""
        angle_offsets = np.linspace(-0.5, 0.5, 2 + int(sensor.width / 6)) * sensor.width
        for direction, value in zip(sensor.directions, values.tolist(), strict=True):
            angles = np.radians(direction + angle_offsets)
            arc = np.column_stack([np.cos(angles), np.sin(angles)]) * (sensor.offset + value * sensor.range)
            points = self.camera(transform_points(sensor.position + np.vstack([(0, 0), arc, (0, 0)]), pose))
            with self.canvas.clip_to(self._clip_rect):
                self.canvas.draw_line(points, blend_colors(ORANGE, FLOOR_COLOR, 0.22 + 0.5 * (1 - value) ** 2))
                if _is_ray_hit(sensor, value):
                    self.canvas.draw_line(points[1:-1], ORANGE, 2.5)

    def draw_trail(self, poses: np.ndarray, color: Color, width: float = 2) -> None:
        """Draw the path through `poses`, with a gap wherever the robot was reset to its start."""
        max_step_length = (
            5 * self.world.robot.max_speed * self.world.step_seconds if self.world.episode.restart_when else np.inf
        )
        step_lengths = np.hypot(*np.diff(poses[:, :2], axis=0).T)
        for segment in np.split(poses, 1 + np.flatnonzero(step_lengths > max_step_length)):
            self.canvas.draw_line(self.camera(segment), color, width)

    def draw_contact_marks(self, poses: Sequence[np.ndarray]) -> None:
        for pose in poses:
            self.canvas.draw_circle(self.camera(pose), 3, RED)

    def draw_contact_ring(self, pose: np.ndarray, label: str = "") -> None:
        """Draw a ring, with an optional `label`, around a robot that is in contact."""
        position = self.camera(pose)
        radius = self.world.robot.radius * self.camera.scale + 4
        self.canvas.draw_circle(position, radius, RED, 2)
        if label:
            self.canvas.draw_text(label, position - (0, radius + 2), 12, RED, "midbottom", bold=True)

    def _draw_solid(self, solid: Solid, pose: np.ndarray, color: Color, outline: Color) -> None:
        if isinstance(solid, Disc):
            self.canvas.draw_circle(self.camera(pose), solid.radius * self.camera.scale, color)
            self.canvas.draw_circle(self.camera(pose), solid.radius * self.camera.scale, outline, 1.5)
        else:
            self.canvas.draw_polygon(self.camera(transform_points(compute_vertices(solid), pose)), color, outline)


def _is_ray_hit(sensor: RangeSensor, reading: float) -> bool:
    """Return whether `reading` is a hit. A miss reads 1 minus noise, and a disabled sensor reads 0."""
    return reading < 1 - _MAX_NOISE_SIGMAS * sensor.noise - 1e-6 and (sensor.until is None or reading > 0)


@functools.lru_cache(maxsize=256)
def _compute_robot_colors(color: Color, faded: bool) -> tuple[Color, Color, Color]:
    """Return the colors of a robot's body, wheels and outline."""
    body_color, wheel_color = (
        blend_colors(shade, FLOOR_COLOR, 0.3 if faded else 1) for shade in (color, blend_colors(TEXT_COLOR, color, 0.8))
    )
    return body_color, wheel_color, blend_colors(wheel_color, body_color, 0.5)

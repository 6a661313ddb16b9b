"""Draws a runner world: the scrolling background, the dino and the obstacles."""

import numpy as np
from pygame import Rect

from evobot.config.runner.sensors import RaySensor
from evobot.sim.runner.data import DUCK, JUMP, RUN
from evobot.validation.obstacle_feasibility import compute_jump_trajectories
from evobot.visualization.rendering.canvas import (
    BLUE,
    ORANGE,
    PANEL_COLOR,
    RED,
    TEXT_COLOR,
    Camera,
    Canvas,
    Color,
    blend_colors,
    get_entity_color,
)
from evobot.visualization.rendering.runner import creatures
from evobot.world.runner import Runner

_REFERENCE_SCREEN_WIDTH = 1100  # the screen width at which the scenery's scale is 1
DINO_COLOR = (72, 176, 120)
CACTUS_COLOR = (52, 132, 84)
BIRD_COLOR = (206, 92, 84)
_SKY_COLOR = (176, 216, 244)
_HAZE_COLOR = (253, 240, 218)
_SAND_COLOR = (236, 208, 156)
_HILL_COLOR = (232, 190, 150)
_GROUND_DEPTH = 34  # the visible depth below the ground line


def compute_view_height(world: Runner) -> float:
    """Return the view's height in world pixels, which covers the highest jump and the highest obstacle."""
    dino = world.dino
    scenery_scale = world.spawn.screen / _REFERENCE_SCREEN_WIDTH
    apex = compute_jump_trajectories(dino, world.speed.max, world.timing.whole_pixels)[0].max()
    top = max(apex + dino.height, *(obstacle.top for obstacle in world.obstacles))
    return (min(max(top / scenery_scale, 250) + 16, 700) + _GROUND_DEPTH) * scenery_scale


class RunnerPainter:
    """Draws a side view of `world` in `rect`."""

    def __init__(self, canvas: Canvas, rect: Rect, world: Runner) -> None:
        self.canvas = canvas
        self.rect = rect
        self.world = world
        self._scenery_scale = world.spawn.screen / _REFERENCE_SCREEN_WIDTH
        scale = min(rect.width / world.spawn.screen, rect.height / compute_view_height(world))
        self.camera = Camera(scale, rect.left, rect.bottom - _GROUND_DEPTH * scale * self._scenery_scale)

    def draw_scene(
        self, poses: np.ndarray, is_hit: bool = False, color: Color | None = None, readings: np.ndarray | None = None
    ) -> None:
        """Draw one frame from recorded `poses`: row 0 is the dino, and the other rows are obstacles."""
        distance, y, action = poses[0]
        with self.canvas.clip_to(self.rect):
            self.draw_background(distance)
            for x, width, obstacle_index in poses[1:]:
                self.draw_obstacle(int(obstacle_index), x, width, distance)
            if readings is not None:
                self._draw_rays(y, readings)
            self.draw_dino(self.world.dino.x, y, int(action), distance, is_hit, color)

    def draw_preview(self) -> None:
        """Draw the dino and one obstacle of each type."""
        x = self.world.dino.x + self.world.dino.width + 40
        self.draw_background(0)
        self.draw_dino(self.world.dino.x, 0, RUN, 0)
        for obstacle_index, obstacle in enumerate(self.world.obstacles):
            self.draw_obstacle(obstacle_index, x, obstacle.widths[0])
            x += obstacle.widths[0] + 28 * self._scenery_scale

    def draw_background(self, distance: float) -> None:
        """Draw the sky, hills and ground, scrolled by `distance` world pixels."""
        canvas = self.canvas
        rect = self.rect
        distance = distance / self._scenery_scale
        camera = Camera(self.camera.scale * self._scenery_scale, self.camera.x, self.camera.y)
        for band in range(32):
            top = rect.top + band * (camera.y - rect.top) / 32
            canvas.draw_box(
                (rect.left, top, rect.width, (camera.y - rect.top) / 32 + 1),
                blend_colors(_HAZE_COLOR, _SKY_COLOR, (band / 31) ** 1.5),
            )
        view_width = rect.width / camera.scale
        canvas.draw_circle(camera((0.6 * view_width, 215)), 30 * camera.scale, (255, 244, 200))
        for index, height in enumerate((250, 185, 228, 165)):
            x = (index * 370 - 0.05 * distance) % (view_width + 400) - 200
            for dx, dy, size in ((0, 0, 110), (22, 15, 55), (48, 9, 48)):
                canvas.draw_oval(
                    (*camera((x + dx, height + dy)), size * camera.scale, 30 * camera.scale),
                    blend_colors(PANEL_COLOR, _SKY_COLOR, 0.85),
                )
        x_positions = np.linspace(0, view_width, 70)
        for parallax, height, opacity in ((0.08, 62, 0.4), (0.2, 30, 0.75)):
            phases = (x_positions + parallax * distance) / (2.4 * height + 40)
            ridge = height * (1 + 0.45 * np.sin(phases) + 0.25 * np.sin(2.3 * phases + 1))
            canvas.draw_polygon(
                camera([(0, 0), *zip(x_positions, ridge, strict=True), (view_width, 0)]),
                blend_colors(_HILL_COLOR, _HAZE_COLOR, opacity),
            )
        canvas.draw_box((rect.left, camera.y, rect.width, rect.bottom - camera.y + 1), _SAND_COLOR)
        canvas.draw_line(camera([(0, 0), (view_width, 0)]), blend_colors(TEXT_COLOR, _SAND_COLOR, 0.35), 2)
        for index in range(22):
            x = (index * 173 - distance) % (view_width + 40) - 20
            y = -7 - index * 7 % 22
            canvas.draw_line(
                camera([(x, y), (x + 5 + index % 4 * 4, y)]), blend_colors(TEXT_COLOR, _SAND_COLOR, 0.2), 2
            )

    def draw_obstacle(self, obstacle_index: int, x: float, width: float, distance: float = 0) -> None:
        obstacle = self.world.obstacles[obstacle_index]
        box = self._to_pixel_box(x, obstacle.top, width, obstacle.top - obstacle.bottom)
        if not width or not self.rect.left - box[2] < box[0] < self.rect.right:
            return
        if obstacle.look == "bird":
            creatures.draw_bird(self.canvas, box, get_entity_color(obstacle, BIRD_COLOR), distance / 45 + 1)
        else:
            creatures.draw_cactuses(self.canvas, box, self.camera.y, get_entity_color(obstacle, CACTUS_COLOR))

    def draw_dino(
        self, x: float, y: float, action: int, distance: float, is_hit: bool = False, color: Color | None = None
    ) -> None:
        dino = self.world.dino
        width, height = (dino.duck_width, dino.duck_height) if action == DUCK else (dino.width, dino.height)
        shadow_width = dino.width * (0.8 - min(y, 200) / 500)
        self.canvas.draw_oval(
            self._to_pixel_box(x + (dino.width - shadow_width) / 2, 1, shadow_width, 9 * self._scenery_scale),
            blend_colors(TEXT_COLOR, _SAND_COLOR, 0.18),
        )
        gait_phase = None if action == JUMP else distance / (28 * self._scenery_scale)
        creatures.draw_dino(
            self.canvas,
            self._to_pixel_box(x, y + height, width, height),
            color or get_entity_color(dino, DINO_COLOR),
            gait_phase,
            action == DUCK,
            is_hit,
        )

    def draw_course(
        self, dino_poses: np.ndarray, obstacle_poses: np.ndarray, start_distance: float, is_hit: bool
    ) -> None:
        """Draw a section of a recorded episode from `start_distance`: each obstacle, and the dino's trajectory."""
        x_positions = dino_poses[:, 0] + self.world.dino.x - start_distance
        with self.canvas.clip_to(self.rect):
            self.draw_background(start_distance)
            for step, (x, width, obstacle_index) in _find_obstacle_passes(obstacle_poses, self.world.dino.x):
                self.draw_obstacle(int(obstacle_index), x + dino_poses[step, 0] - start_distance, width)
            center_heights = (
                dino_poses[:, 1]
                + np.where(dino_poses[:, 2] == DUCK, self.world.dino.duck_height, self.world.dino.height) / 2
            )
            self.canvas.draw_line(
                self.camera(np.column_stack([x_positions + self.world.dino.width / 2, center_heights])), BLUE, 2
            )
            for step in (0, -1):
                is_collision = is_hit and step == -1
                color = RED if is_collision else None
                self.draw_dino(x_positions[step], dino_poses[step, 1], int(dino_poses[step, 2]), 0, is_collision, color)

    def _draw_rays(self, y: float, readings: np.ndarray) -> None:
        start_index = 0
        for sensor in self.world.dino.sensors:
            if isinstance(sensor, RaySensor):
                origin = np.add(sensor.position, (self.world.dino.x, y))
                for angle, value in zip(np.radians(sensor.angles), readings[start_index:], strict=False):
                    ends = self.camera(
                        [origin, origin + value * sensor.range * np.array([np.cos(angle), np.sin(angle)])]
                    )
                    self.canvas.draw_line(ends, blend_colors(ORANGE, _HAZE_COLOR, 1 if value < 1 else 0.45))
                    self.canvas.draw_circle(ends[1], 3 * (value < 1), ORANGE)
            start_index += len(sensor.list_inputs())

    def _to_pixel_box(self, left: float, top: float, width: float, height: float) -> tuple[float, float, float, float]:
        x, y = self.camera((left, top))
        return x, y, width * self.camera.scale, height * self.camera.scale


def _find_obstacle_passes(obstacles: np.ndarray, dino_x: float) -> list[tuple[int, np.ndarray]]:
    """Return (step, pose) for each obstacle as it reaches `dino_x`, or at the last step if it is still ahead.

    `obstacles` has shape (steps, slots, 3).
    """
    upcoming_x = np.where((obstacles[..., 0] > dino_x) & (obstacles[..., 1] > 0), obstacles[..., 0], np.inf)
    nearest = upcoming_x.min(axis=1)
    steps = np.flatnonzero(nearest[1:] > nearest[:-1]).tolist()
    remaining = [(len(upcoming_x) - 1, pose) for pose in obstacles[-1] if pose[0] > dino_x]
    return [(step, obstacles[step, upcoming_x[step].argmin()]) for step in steps] + remaining

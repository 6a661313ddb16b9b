"""The runner's sprites: the dino, cactuses and birds. Each sprite fills its collision box."""

import math
from collections.abc import Sequence

import numpy as np

from evobot.visualization.rendering.canvas import PANEL_COLOR, TEXT_COLOR, Canvas, Color, blend_colors

_BELLY_COLOR = (250, 240, 200)
_BEAK_COLOR = (250, 190, 60)
_FLOWER_COLOR = (240, 110, 150)


class _SpritePainter:
    """Draws in `box` with normalized coordinates: x from 0 to 100 rightward, and y from 0 to 100 upward."""

    def __init__(self, canvas: Canvas, box: Sequence[float]) -> None:
        self.canvas = canvas
        self.origin = np.array([box[0], box[1] + box[3]])
        self.scale = np.array([box[2], -box[3]]) / 100

    def to_pixels(self, points: Sequence[Sequence[float]]) -> np.ndarray:
        return self.origin + self.scale * np.array(points)

    def draw_polygon(self, points: Sequence[Sequence[float]], color: Color) -> None:
        self.canvas.draw_polygon(self.to_pixels(points), color)

    def draw_oval(self, left: float, bottom: float, right: float, top: float, color: Color) -> None:
        (x, y), (far_x, far_y) = self.to_pixels([(left, top), (right, bottom)])
        self.canvas.draw_oval((x, y, far_x - x, far_y - y), color)

    def draw_limb(self, points: Sequence[Sequence[float]], width: float, color: Color) -> None:
        self.canvas.draw_line(self.to_pixels(points), color, width * self.scale[0])

    def draw_eye(self, x: float, y: float, size: float, is_closed: bool = False) -> None:
        center = self.to_pixels([(x, y)])[0]
        radius = size * self.scale[0]
        self.canvas.draw_circle(center, radius, PANEL_COLOR)
        for slant in (1, -1) if is_closed else ():
            self.canvas.draw_line(center + 0.7 * radius * np.array([(-1, -slant), (1, slant)]), TEXT_COLOR, 2)
        if not is_closed:
            self.canvas.draw_circle(center + np.array([0.25 * radius * np.sign(x - 50), 0]), 0.55 * radius, TEXT_COLOR)


def draw_dino(
    canvas: Canvas, box: Sequence[float], color: Color, gait_phase: float | None, is_ducking: bool, is_hit: bool
) -> None:
    """Draw the dino in `box`. `gait_phase` is the phase of its legs in radians, or None while it is airborne."""
    sprite = _SpritePainter(canvas, box)
    dark_color = blend_colors(TEXT_COLOR, color, 0.3)
    hip = (38, 36) if is_ducking else (42, 30)
    leg_length = 34 if is_ducking else 26

    def draw_leg(phase: float, leg_color: Color) -> None:
        swing, lift = (
            (-8 + 4 * phase, 14.0)
            if gait_phase is None
            else (13 * math.cos(gait_phase + phase), 11 * max(0, -math.sin(gait_phase + phase)))
        )
        foot = (hip[0] + swing, hip[1] - leg_length + 2 + lift)
        sprite.draw_limb(
            [hip, (hip[0] + 0.5 * swing + 5, (hip[1] + foot[1]) / 2), foot, (foot[0] + 8, foot[1])], 9, leg_color
        )

    draw_leg(math.pi, dark_color)
    spikes = (
        [(16, 68), (28, 79), (41, 83), (54, 79)] if is_ducking else [(12, 46), (23, 53), (34, 61), (44, 71), (49, 84)]
    )
    for x, y in spikes:
        sprite.draw_polygon([(x - 6, y - 7), (x - 5, y + (17 if is_ducking else 11)), (x + 8, y)], _BEAK_COLOR)
    if is_ducking:
        sprite.draw_polygon([(0, 74), (28, 76), (26, 34), (10, 52)], color)
        sprite.draw_oval(14, 24, 70, 86, color)
        sprite.draw_oval(30, 24, 64, 46, _BELLY_COLOR)
        sprite.draw_limb([(56, 60), (70, 64)], 22, color)
        sprite.draw_limb([(72, 68), (86, 64)], 27, color)
        sprite.draw_limb([(60, 38), (68, 28)], 6, dark_color)
        eye_position = (76, 76)
        jaw = [(80, 54), (90, 52), (98, 56)]
    else:
        sprite.draw_polygon([(0, 56), (14, 46), (36, 56), (34, 22), (14, 32)], color)
        sprite.draw_oval(22, 18, 70, 68, color)
        sprite.draw_limb([(52, 52), (61, 78)], 25, color)
        sprite.draw_oval(48, 24, 69, 58, _BELLY_COLOR)
        sprite.draw_limb([(63, 85), (85, 83)], 29, color)
        sprite.draw_limb([(62, 54), (73, 50), (75, 45)], 6, dark_color)
        eye_position = (69, 89)
        jaw = [(72, 78), (85, 75), (97, 77)]
    draw_leg(0, color)
    sprite.draw_limb(jaw, 2, dark_color)
    for x, y in jaw[:2]:
        sprite.draw_polygon([(x + 3, y - 1), (x + 8, y - 1), (x + 5.5, y - (9 if is_ducking else 6))], PANEL_COLOR)
    sprite.draw_eye(*eye_position, 6, is_closed=is_hit)
    sprite.canvas.draw_circle(sprite.to_pixels([(93, eye_position[1] - 2)])[0], 1.4 * sprite.scale[0], dark_color)


def draw_cactuses(canvas: Canvas, box: Sequence[float], ground_y: float, color: Color) -> None:
    """Draw cactuses across the width of `box`, extending to `ground_y` even if `box` ends above `ground_y`."""
    count = max(1, round(box[2] / (0.48 * box[3])))
    for index in range(count):
        sprite = _SpritePainter(canvas, (box[0] + index * box[2] / count, box[1], box[2] / count, ground_y - box[1]))
        left_arm_y, right_arm_y = (36, 50) if index % 2 else (50, 34)
        sprite.draw_limb([(50, left_arm_y), (12, left_arm_y + 3), (12, left_arm_y + 24)], 22, color)
        sprite.draw_limb([(50, right_arm_y), (88, right_arm_y + 3), (88, right_arm_y + 26)], 22, color)
        sprite.draw_limb([(50, 4), (50, 92)], 36, color)
        sprite.draw_limb([(44, 8), (44, 88)], 5, blend_colors(PANEL_COLOR, color, 0.3))
        if index % 2 == 0:
            canvas.draw_circle(sprite.to_pixels([(60, 97)])[0], 9 * sprite.scale[0], _FLOWER_COLOR)


def draw_bird(canvas: Canvas, box: Sequence[float], color: Color, wing_phase: float) -> None:
    """Draw a left-facing bird in `box`. `wing_phase` is in radians."""
    sprite = _SpritePainter(canvas, box)
    dark_color = blend_colors(TEXT_COLOR, color, 0.35)
    wing_tip_y = 50 + 50 * math.sin(wing_phase)
    sprite.draw_polygon([(38, 50), (48, 100 - wing_tip_y), (66, 50)], dark_color)
    sprite.draw_polygon([(72, 52), (100, 66), (94, 48), (100, 34), (72, 40)], dark_color)
    sprite.draw_oval(24, 28, 82, 64, color)
    sprite.draw_oval(30, 28, 66, 44, blend_colors(PANEL_COLOR, color, 0.55))
    sprite.draw_polygon([(0, 52), (18, 64), (18, 48)], _BEAK_COLOR)
    sprite.draw_oval(13, 40, 38, 76, color)
    sprite.draw_polygon(
        [(40, 52), (52, wing_tip_y), (78, 50 + 0.8 * (wing_tip_y - 50)), (68, 48)],
        blend_colors(PANEL_COLOR, color, 0.25),
    )
    sprite.draw_eye(23, 62, 4.5)

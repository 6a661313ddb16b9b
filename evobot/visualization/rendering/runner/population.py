"""Draws a population in a runner: the leader's course, and the other dinos as silhouettes."""

import numpy as np

from evobot.sim.runner.data import DUCK
from evobot.visualization.rendering.canvas import PANEL_COLOR, Color, get_entity_color
from evobot.visualization.rendering.population import PopulationEpisode
from evobot.visualization.rendering.population_colors import FAILED_COLOR, LEADER_COLOR, compute_tints
from evobot.visualization.rendering.runner.painter import DINO_COLOR, RunnerPainter

# Outlines in percent of the dino's box, from its bottom left corner. Both have the same vertex count.
_STANDING_OUTLINE = (
    (0, 56), (14, 46), (34, 58), (46, 72), (50, 94), (60, 100), (92, 97), (100, 84), (94, 70), (72, 68), (70, 40),
    (58, 22), (56, 6), (66, 0), (48, 0), (45, 18), (36, 6), (42, 0), (27, 0), (30, 24), (14, 32),
)  # fmt: skip
_DUCKING_OUTLINE = (
    (0, 74), (22, 76), (34, 86), (52, 86), (62, 78), (72, 92), (92, 88), (100, 66), (94, 42), (72, 44), (64, 36),
    (52, 26), (50, 8), (58, 0), (42, 0), (40, 22), (32, 8), (37, 0), (24, 0), (26, 32), (10, 52),
)  # fmt: skip


def draw_runner_population(painter: RunnerPainter, population: PopulationEpisode) -> None:
    """Draw every individual of `population`. A dino that has collided stays at that distance, and scrolls away."""
    leader_poses = population.poses[population.leader_slot]
    distance, y, action = leader_poses[0]
    dino = painter.world.dino
    with painter.canvas.clip_to(painter.rect):
        painter.draw_background(distance)
        _draw_silhouettes(painter, population, distance)
        for x, width, obstacle_index in leader_poses[1:]:
            painter.draw_obstacle(int(obstacle_index), x, width, distance)
        is_hit = bool(population.is_terminated[population.leader_slot])
        painter.draw_dino(dino.x, y, int(action), distance, is_hit, LEADER_COLOR)


def _draw_silhouettes(painter: RunnerPainter, population: PopulationEpisode, leader_distance: float) -> None:
    """Draw one silhouette for each distinct visible pose, with those of terminated episodes behind the others."""
    dino = painter.world.dino
    tints = compute_tints(get_entity_color(dino, DINO_COLOR))
    standing = np.multiply(_STANDING_OUTLINE, (dino.width, dino.height)) / 100
    ducking = np.multiply(_DUCKING_OUTLINE, (dino.duck_width, dino.duck_height)) / 100
    colors_by_pose: dict[tuple[float, float, bool], Color] = {}
    for slot in np.argsort(~population.is_terminated, kind="stable").tolist():
        distance, y, action = population.poses[slot, 0].tolist()
        x = dino.x + distance - leader_distance
        if x > -max(dino.width, dino.duck_width):
            color = FAILED_COLOR if population.is_terminated[slot] else tints[slot % len(tints)]
            colors_by_pose[x, y, action == DUCK] = color
    outlines = [(ducking if is_ducking else standing) + np.array([x, y]) for x, y, is_ducking in colors_by_pose]
    painter.canvas.draw_polygons(painter.camera(np.array(outlines)), list(colors_by_pose.values()), PANEL_COLOR)

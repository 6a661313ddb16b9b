"""Obstacle sampling, motion and removal.

A course depends only on its seed, so every dino encounters the same obstacles in the same frames.
"""

import numpy as np

from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import sample_uniform
from evobot.sim.jit.native_struct import Row
from evobot.sim.runner.data import RunnerScene

# Random channels of a course.
_VARIANT_CHANNEL = 0
_POSITION_CHANNEL = 1
_JITTER_CHANNEL = 2
_LATE_FRAME_CHANNEL = 3


@inlined
def sample_frame_duration(scene: RunnerScene, seed: int, frame: int) -> float:
    """Return the duration of `frame`, in nominal frames."""
    if scene.jitter == 0 and scene.late == 0:
        return 1.0
    return (
        1
        + scene.jitter * (2 * sample_uniform(seed, frame, _JITTER_CHANNEL) - 1)
        + (sample_uniform(seed, frame, _LATE_FRAME_CHANNEL) < scene.late)
    )


@inlined
def compute_scroll_distance(scene: RunnerScene, speed: float, duration: float) -> float:
    """Return the distance in pixels that an obstacle at `speed` moves in a frame of `duration`."""
    pixels = speed * scene.scroll * duration
    return np.floor(pixels) if scene.whole_pixels else pixels


@inlined
def remove_passed_obstacle(scene: RunnerScene, game: Row, obstacles: np.ndarray) -> bool:
    """Remove the oldest obstacle if it has left the screen, and return whether an obstacle was removed."""
    if game.obstacle_count == 0 or obstacles[0].x >= -scene.variants[obstacles[0].variant].width:
        return False
    game.obstacle_count -= 1
    for index in range(game.obstacle_count):
        obstacles[index].x = obstacles[index + 1].x
        obstacles[index].variant = obstacles[index + 1].variant
    return True


@inlined
def is_spawn_due(scene: RunnerScene, game: Row, obstacles: np.ndarray) -> bool:
    """Return whether the course is empty, or has capacity and the gap after the last obstacle is on screen."""
    if game.obstacle_count == 0 or game.obstacle_count == len(obstacles):
        return game.obstacle_count == 0
    last_obstacle = obstacles[game.obstacle_count - 1]
    return last_obstacle.x + scene.variants[last_obstacle.variant].width + game.gap < scene.screen


@compiled
def spawn_obstacle(scene: RunnerScene, game: Row, obstacles: np.ndarray, seed: int) -> None:
    """Sample the next obstacle of the course, and append it to `obstacles`."""
    obstacle = obstacles[game.obstacle_count]
    uniform_sample = sample_uniform(seed, game.spawn_count, _POSITION_CHANNEL)
    obstacle.variant = _sample_variant(scene, game, sample_uniform(seed, game.spawn_count, _VARIANT_CHANNEL))
    variant = scene.variants[obstacle.variant]
    if scene.min_gap:
        obstacle.x = scene.screen + variant.single_width
        factor = scene.min_gap + (scene.max_gap - scene.min_gap) * uniform_sample
        game.gap = (variant.width * game.speed + variant.gap) * factor
    else:
        obstacle.x = (scene.lead + scene.lead_jitter * uniform_sample) * game.speed
    game.repeats = game.repeats + 1 if variant.name_index == game.last_name else 1
    game.last_name = variant.name_index
    game.obstacle_count = game.obstacle_count + 1
    game.spawn_count = game.spawn_count + 1


@inlined
def _sample_variant(scene: RunnerScene, game: Row, uniform_sample: float) -> int:
    excluded_name = game.last_name if game.repeats >= scene.repeats else -1
    if _compute_total_weight(scene, game.speed, excluded_name) == 0:
        excluded_name = -1
    remaining_weight = uniform_sample * _compute_total_weight(scene, game.speed, excluded_name)
    selected_index = 0
    for index in range(len(scene.variants)):
        weight = _get_variant_weight(scene.variants[index], game.speed, excluded_name)
        if weight > 0:
            selected_index = index
            remaining_weight = remaining_weight - weight
            if remaining_weight < 0:
                break
    return (
        scene.variants[selected_index].single_variant
        if game.speed < scene.variants[selected_index].group_from_speed
        else selected_index
    )


@inlined
def _compute_total_weight(scene: RunnerScene, speed: float, excluded_name: int) -> float:
    total = 0.0
    for index in range(len(scene.variants)):
        total += _get_variant_weight(scene.variants[index], speed, excluded_name)
    return total


@inlined
def _get_variant_weight(variant: Row, speed: float, excluded_name: int) -> float:
    return variant.weight if speed >= variant.from_speed and variant.name_index != excluded_name else 0.0

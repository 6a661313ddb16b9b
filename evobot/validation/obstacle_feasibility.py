"""Determines from the jump trajectories which actions clear an obstacle, and whether the following gap is sufficient.

Distances are from the dino's rear edge to an obstacle's left edge. Frame durations are assumed to be uniform.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evobot.config.runner.entities import Box, Dino, Obstacle
from evobot.issues import IssueCode, ValidationIssue
from evobot.world.runner import Runner

_MAX_JUMP_FRAMES = 10_000


class TakeoffRange(NamedTuple):
    """The range of distances from which one jump trajectory clears an obstacle."""

    min_distance: float
    max_distance: float
    length: float  # the horizontal distance that the jump covers


def find_clearing_actions(world: Runner, obstacle: Obstacle, width: float, speed: float) -> set[str]:
    """Return which of "run", "duck" and an optimally timed "jump" clear `obstacle`, for any frame alignment."""
    boxes = obstacle.get_collision_boxes(width)
    actions = _find_ground_actions(world.dino, boxes)
    if all(_compute_takeoff_ranges(world, boxes, speed, offset) for offset in obstacle.speed_offsets):
        actions.add("jump")
    return actions


def find_obstacle_warnings(world: Runner) -> Iterator[ValidationIssue]:
    """Yield a warning for each obstacle that no action clears, or whose gap can be too short for any policy."""
    obstacles = [(index, obstacle) for index, obstacle in enumerate(world.obstacles) if obstacle.chance]
    infeasible_speeds: dict[int, list[float]] = {}
    short_gaps: dict[int, list[tuple[float, str]]] = {}
    for speed in world.speed.list_levels(max(2, min(50, 400 // len(obstacles)))).tolist():
        active = [(index, obstacle) for index, obstacle in obstacles if speed >= obstacle.from_speed]
        for index, obstacle in active:
            if not all(
                find_clearing_actions(world, obstacle, width, speed) for width in _get_extreme_widths(obstacle, speed)
            ):
                infeasible_speeds.setdefault(index, []).append(speed)
        feasible = [pair for pair in active if pair[0] not in infeasible_speeds]
        for index, next_name in _find_short_gaps(world, feasible, speed):
            short_gaps.setdefault(index, []).append((speed, next_name))
    for index, speeds in sorted(infeasible_speeds.items()):
        yield ValidationIssue(
            ("obstacles", index),
            IssueCode.INFEASIBLE,
            f"no action clears {world.obstacles[index].name!r} at speed {_format_speed_range(speeds)}",
        )
    for index, cases in sorted(short_gaps.items()):
        yield (
            ValidationIssue(
                ("obstacles", index),
                IssueCode.INFEASIBLE,
                f"the gap after {world.obstacles[index].name!r} can be too short to clear the next, "
                f"such as {cases[0][1]!r}, at speed {_format_speed_range([speed for speed, _ in cases])}; "
                "increase its 'gap' or spawn.gap",
            )
        )


def _format_speed_range(speeds: Sequence[float]) -> str:
    return f"{speeds[0]:.4g}" + (f" to {speeds[-1]:.4g}" if len(speeds) > 1 else "")


def _get_extreme_widths(obstacle: Obstacle, speed: float) -> set[float]:
    return {min(obstacle.widths), max(obstacle.widths) * (obstacle.group if speed >= obstacle.group_from_speed else 1)}


def _find_ground_actions(dino: Dino, boxes: Sequence[Box]) -> set[str]:
    bottom = min(box[1] for box in boxes)
    boxes_by_action = {"run": dino.get_collision_boxes(), "duck": dino.get_collision_boxes(ducking=True)}
    return {
        action
        for action, dino_boxes in boxes_by_action.items()
        if max(y + height for _, y, _, height in dino_boxes) <= bottom
    }


def _compute_step_distance(world: Runner, speed: float) -> float:
    pixels = speed * world.speed.scroll
    return math.floor(pixels) if world.timing.whole_pixels else pixels


@functools.lru_cache(maxsize=4)
def compute_jump_trajectories(dino: Dino, speed: float, whole_pixels: bool) -> list[np.ndarray]:
    """Return the height after each airborne frame, for a held jump and for the shortest jump with early release.

    This duplicates the simulator's jump dynamics (sim/runner/dino.py), which validation may not import. A property test
    compares the two.
    """
    trajectories = []
    for cut_height in [math.inf, *([dino.cut.above] if dino.cut else [])]:
        if dino.cut and dino.cut.ceiling is not None:
            cut_height = min(cut_height, dino.cut.ceiling)
        heights = [0.0]
        velocity = dino.jump + dino.jump_gain * speed
        while heights[-1] >= 0 and len(heights) < _MAX_JUMP_FRAMES:
            heights.append(heights[-1] + (math.ceil(velocity - 0.5) if whole_pixels else velocity))
            velocity = min(
                velocity - dino.gravity, dino.cut.speed if dino.cut and heights[-1] > cut_height else math.inf
            )
        trajectories.append(np.array(heights))
    return trajectories


def _compute_takeoff_ranges(world: Runner, boxes: Sequence[Box], speed: float, offset: float) -> list[TakeoffRange]:
    """Return the takeoff range of each trajectory that tolerates a timing error of one frame.

    Every hitbox of the dino must pass over every one of `boxes`.
    """
    dino = world.dino
    spawn = world.spawn
    step_distance = _compute_step_distance(world, speed + offset)
    ranges = []
    dino_x, dino_y, dino_width, _ = np.array(dino.get_collision_boxes()).T[..., None]
    x, y, width, height = np.array(boxes).T
    visible_distance = (spawn.screen if spawn.gap else spawn.lead * speed) - dino.x
    for heights in compute_jump_trajectories(dino, speed, world.timing.whole_pixels):
        is_above = heights >= (y + height - dino_y)[..., None]  # (dino boxes, obstacle boxes, frames)
        is_blocking = ~is_above[..., 0]
        if not is_above.any(axis=2).all():
            continue
        start_frame = is_above.argmax(axis=2)
        end_frame = len(heights) - is_above[..., ::-1].argmax(axis=2)
        min_distance = ((start_frame - 1) * step_distance + dino_x + dino_width - x).max(where=is_blocking, initial=0)
        max_distance = (end_frame * step_distance + dino_x - x - width).min(where=is_blocking, initial=math.inf)
        if max_distance - min_distance >= step_distance - 1e-9 and min_distance <= visible_distance:
            ranges.append(TakeoffRange(min_distance, max_distance, (len(heights) - 1) * step_distance))
    return ranges


class _ObstacleVariant(NamedTuple):
    """One width and speed offset of an obstacle, with the minimum distances required to clear it."""

    obstacle_index: int
    obstacle: Obstacle
    width: float
    offset: float
    takeoff_distance: float  # the distance at which the dino must be on the ground
    recovery_distance: float  # the distance past the obstacle's left edge at which the dino can act again
    is_jumped: bool


def _find_short_gaps(
    world: Runner, obstacles: Sequence[tuple[int, Obstacle]], speed: float
) -> Iterator[tuple[int, str]]:
    """Yield (index, next obstacle's name) for each obstacle whose gap can be too short even for an optimal policy."""
    if not world.spawn.gap or not obstacles:
        return
    variants = [
        _make_variant(world, index, obstacle, width, offset, speed)
        for index, obstacle in obstacles
        for width, offset in itertools.product(
            _get_extreme_widths(obstacle, speed), {min(obstacle.speed_offsets), max(obstacle.speed_offsets)}
        )
    ]
    takeoff_distances, min_widths, is_jumped = np.array(
        [(variant.takeoff_distance, min(variant.obstacle.widths), variant.is_jumped) for variant in variants]
    ).T
    step_distances = np.array([_compute_step_distance(world, speed + variant.offset) for variant in variants])
    reported_indices = set()
    for variant, step_distance in zip(variants, step_distances, strict=True):
        # The obstacle's position when the next one spawns.
        obstacle_x = world.spawn.screen - world.compute_min_gap(variant.obstacle, variant.width, speed) - variant.width
        frame_count = (obstacle_x - world.dino.x + variant.recovery_distance) / step_distance
        # The distance to each possible next obstacle when the dino can act again.
        distances = world.spawn.screen + min_widths - world.dino.x - frame_count * step_distances
        shortfalls = np.where(np.logical_or(variant.is_jumped, is_jumped), takeoff_distances - distances, 0)
        for next_index in np.argsort(-shortfalls)[:4]:
            if shortfalls[next_index] > 0 and variant.obstacle_index not in reported_indices:
                other = variants[next_index]
                separation = distances[next_index] + variant.recovery_distance
                next_boxes = [(x + separation, *rest) for x, *rest in other.obstacle.get_collision_boxes(other.width)]
                combined_boxes = [*variant.obstacle.get_collision_boxes(variant.width), *next_boxes]
                if not _compute_takeoff_ranges(world, combined_boxes, speed, variant.offset):
                    reported_indices.add(variant.obstacle_index)
                    yield variant.obstacle_index, other.obstacle.name


def _make_variant(
    world: Runner, obstacle_index: int, obstacle: Obstacle, width: float, offset: float, speed: float
) -> _ObstacleVariant:
    boxes = obstacle.get_collision_boxes(width)
    if _find_ground_actions(world.dino, boxes):
        return _ObstacleVariant(obstacle_index, obstacle, width, offset, world.dino.width, width, False)
    jumps = _compute_takeoff_ranges(world, boxes, speed, offset)
    takeoff_distance = min((jump.min_distance for jump in jumps), default=0)
    landing_distance = min((jump.length - jump.max_distance for jump in jumps), default=0)
    recovery_distance = width if world.dino.drop else landing_distance
    return _ObstacleVariant(obstacle_index, obstacle, width, offset, takeoff_distance, recovery_distance, True)

"""Samples the random initial conditions of an arena's episodes: layouts, starts and entity positions."""

import itertools
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from evobot.config import limits
from evobot.config.entities import RandomStarts
from evobot.geometry.entities import get_mover_paths, get_permanent_walls, list_placement_items
from evobot.geometry.pedestrians import sample_pedestrians
from evobot.geometry.placement import PlacementAttempt
from evobot.geometry.walls import Walls
from evobot.issues import IssueCode, ValidationIssue, WorldError
from evobot.world.arena import Arena
from evobot.world.compiled import cache_per_world

_BLOCK_SIZE = 64  # episodes that are sampled together, so that an overcrowded world fails early
_MAX_EPISODE_ATTEMPTS = 12


@dataclass(frozen=True)
class ArenaSample:
    """The initial conditions of n episodes. Poses are [x, y, degrees]."""

    layouts: list[Walls]  # which the episodes use cyclically
    robot: np.ndarray  # (n, the robots of every team, 3)
    objects: np.ndarray  # (n, objects, 3)
    goal: np.ndarray  # (n, waypoints or, in a swap, one goal per robot, 3)
    food: np.ndarray  # (n, food, 3)
    lights: np.ndarray  # (n, lights, 3)
    movers: np.ndarray  # (n, movers, 3)
    phases: np.ndarray  # (n, movers): the fraction of its closed path that each has covered
    pedestrians: np.ndarray  # (n, pedestrians, 3)

    def get_body_poses(self, episode_index: int) -> np.ndarray:
        """Return the poses of the objects, the movers and then the pedestrians in one episode."""
        return np.concatenate([poses[episode_index] for poses in (self.objects, self.movers, self.pedestrians)])

    def get_walls(self, episode_index: int) -> Walls:
        return self.layouts[episode_index % len(self.layouts)]


def sample_arena(
    world: Arena,
    rng: np.random.Generator,
    episode_count: int,
    starts: np.ndarray | None = None,
    max_layouts: int | None = None,
) -> ArenaSample:
    """Sample the initial conditions of `episode_count` episodes.

    Every sampled position is clear of walls and other entities and is reachable by the robot, and no key is behind its
    own door. Fixed starts, from the world or from `starts`, are used cyclically.

    Args:
        world: The arena.
        rng: The random number generator.
        episode_count: The number of episodes.
        starts: (m, 3) poses for the first robot of the world's team, or (m, k, 3) for its first k robots.
        max_layouts: If given, only this many layouts are generated, and the episodes use them cyclically.

    Raises:
        WorldError: The world is overcrowded. The issue names the entity that does not fit.
    """
    if episode_count * sum(world.team_sizes) > limits.ROBOT_STARTS:
        raise WorldError.from_issue(
            (),
            IssueCode.LIMIT_EXCEEDED,
            f"{episode_count:,} episodes of {sum(world.team_sizes):,} robots exceed the limit of "
            f"{limits.ROBOT_STARTS:,} robot starts; use fewer episodes or robots",
        )
    poses = _build_fixed_poses(world, episode_count, starts)
    for team, columns in zip(world.all_teams, get_team_slices(world), strict=True):
        if isinstance(team.starts, RandomStarts):
            _sample_headings(world, team.starts, rng, poses[:, columns])
    walls = np.full(episode_count, None if world.layout else get_permanent_walls(world))
    layout_count = min(max_layouts or episode_count, episode_count)
    phases = np.zeros((episode_count, len(world.movers)))
    if world.layout or world.movers or np.isnan(poses).any():
        for start_index in (*range(0, layout_count, _BLOCK_SIZE), *range(layout_count, episode_count, _BLOCK_SIZE)):
            end_index = layout_count if start_index < layout_count else episode_count
            rows = slice(start_index, min(start_index + _BLOCK_SIZE, end_index))
            walls[rows] = walls[np.arange(episode_count)[rows] % layout_count]
            _sample_block(world, rng, poses[rows], walls[rows], phases[rows])
    sample = _assemble_sample(world, list(walls[:layout_count] if world.layout else walls[:1]), poses, phases)
    return (
        replace(sample, pedestrians=sample_pedestrians(world, rng, list(walls), poses)) if world.pedestrians else sample
    )


@cache_per_world
def sample_preview(world: Arena) -> ArenaSample:
    """Return one episode for display in an editor, even if `world` is invalid.

    If sampling fails, the entities with random positions are placed at the centre of the world.
    """
    try:
        return sample_arena(world, np.random.default_rng(0), 1)
    except WorldError:
        poses = _build_fixed_poses(world, 1, None)
        poses[..., :2] = np.where(np.isnan(poses[..., :2]), np.divide(world.size, 2), poses[..., :2])
        return _assemble_sample(world, [get_permanent_walls(world)], poses, np.zeros((1, len(world.movers))))


def _build_fixed_poses(world: Arena, episode_count: int, starts: np.ndarray | None) -> np.ndarray:
    """Return (episode_count, items, 3) poses, with NaN for each position that is to be sampled."""
    item_poses = [
        (*(item.placement if isinstance(item.placement, tuple) else (np.nan, np.nan)), item.angle)
        for item in list_placement_items(world)
    ]
    poses = np.tile(np.array(item_poses, float), (episode_count, 1, 1))
    for team_index, (team, columns) in enumerate(zip(world.all_teams, get_team_slices(world), strict=True)):
        for fixed in (team.starts, starts if team_index == world.team_index else None):
            if isinstance(fixed, tuple | np.ndarray):
                fixed = np.reshape(fixed, (len(fixed), -1, 3))
                poses[:, columns][:, : fixed.shape[1]] = fixed[np.arange(episode_count) % len(fixed)]
    return poses


def get_team_slices(world: Arena) -> list[slice]:
    """Return each team's slice of the robot axis."""
    return [slice(*bounds) for bounds in itertools.pairwise(itertools.accumulate(world.team_sizes, initial=0))]


def _sample_headings(world: Arena, starts: RandomStarts, rng: np.random.Generator, poses: np.ndarray) -> None:
    """Sample in place the headings of a team's unset (n, robots, 3) `poses`, and their positions on `starts.ring`."""
    is_sampled = np.isnan(poses[0, :, 0])
    poses[:, is_sampled, 2] = rng.uniform(*starts.heading, (len(poses), is_sampled.sum()))
    if starts.ring and is_sampled.any():
        directions = np.exp(2j * np.pi * (rng.random((len(poses), 1)) + np.flatnonzero(is_sampled) / len(is_sampled)))
        offsets = starts.ring * np.dstack([directions.real, directions.imag])
        poses[:, is_sampled, :2] = compute_ring_center(world, starts) + offsets


def compute_ring_center(world: Arena, starts: RandomStarts) -> np.ndarray:
    """Return the centre of `starts.within`, or of the world if that is not set."""
    return np.mean(starts.within or [(0, 0), world.size], axis=0)


def _assemble_sample(world: Arena, layouts: list[Walls], poses: np.ndarray, phases: np.ndarray) -> ArenaSample:
    kinds = np.array([item.kind for item in list_placement_items(world)])
    poses_by_kind = {kind: poses[:, kinds == kind] for kind in ("robot", "objects", "goal", "food", "lights")}
    if world.has_swap_goal:
        teams = [poses_by_kind["robot"][:, columns] for columns in get_team_slices(world)]
        poses_by_kind["goal"] = np.concatenate([np.roll(team, team.shape[1] // 2, axis=1) for team in teams], axis=1)
    return ArenaSample(
        layouts,
        movers=get_mover_paths(world).compute_poses(phases),
        phases=phases,
        pedestrians=np.zeros((len(poses), 0, 3)),
        **poses_by_kind,
    )


def _sample_block(
    world: Arena, rng: np.random.Generator, poses: np.ndarray, walls: np.ndarray, phases: np.ndarray
) -> None:
    """Fill `poses`, `walls` and `phases` in place, resampling each episode in which an entity does not fit.

    An episode that its doors make unsolvable is resampled too, except in the last attempt, since fixed positions may
    allow no solvable episode.
    """
    pending = np.arange(len(poses))
    failures: Counter[ValidationIssue] = Counter()
    for remaining_attempts in reversed(range(_MAX_EPISODE_ATTEMPTS if len(poses) > 4 else 4 * _MAX_EPISODE_ATTEMPTS)):
        attempt = PlacementAttempt(world, rng, poses[pending], walls[pending])
        if remaining_attempts:
            attempt.is_valid &= attempt.is_solvable
        completed = pending[attempt.is_valid]
        poses[completed] = attempt.poses[attempt.is_valid]
        walls[completed] = attempt.walls[attempt.is_valid]
        phases[completed] = attempt.phases[attempt.is_valid]

        failures.update(attempt.failures)
        pending = pending[~attempt.is_valid]
        if len(pending) == 0:
            return
    raise WorldError([failures.most_common(1)[0][0]])

"""Selects a world's builder, which creates its scenes, states, components and Pymunk objects, and samples episodes."""

import threading
from concurrent.futures import Future

import numpy as np

from evobot.garbage_collection import pause_garbage_collection
from evobot.sim.arena.builder import ArenaBuilder
from evobot.sim.runner.builder import RunnerBuilder
from evobot.sim.state import EpisodeBatch
from evobot.threads import submit_background_task
from evobot.world import World
from evobot.world.arena import Arena
from evobot.world.compiled import cache_per_world
from evobot.world.runner import Runner


@cache_per_world
def get_builder(world: World) -> ArenaBuilder | RunnerBuilder:
    """Return the cached builder of `world`."""
    match world:
        case Arena():
            return ArenaBuilder(world)
        case Runner():
            return RunnerBuilder(world)


def sample_episodes(
    world: World, seed: int | tuple[int, ...], count: int, starts: np.ndarray | None = None, is_pool: bool = False
) -> EpisodeBatch:
    """Return the initial conditions of `count` episodes, which depend only on the arguments.

    Args:
        world: The world to sample.
        seed: The seed of the random generator.
        count: The number of episodes.
        starts: (n, 3) poses that replace the world's starts.
        is_pool: Whether this is a training pool, whose episodes share layouts and end at the `episode.patience`
            timeout.
    """
    if starts is None:
        fixed_episodes = _get_fixed_episodes(world)
        if fixed_episodes and fixed_episodes.count == count:
            return fixed_episodes
        prefetch = _get_prefetches(world).pop((seed, count, is_pool), None)
        if prefetch and not prefetch.cancel():
            return prefetch.result()
    return _sample_with_lock(world, seed, count, starts, is_pool)


def prefetch_episodes(world: World, seed: tuple[int, ...], count: int, is_pool: bool = False) -> None:
    """Start sampling on a background thread, so that `sample_episodes` with these arguments need not block."""
    if (key := (seed, count, is_pool)) not in _get_prefetches(world):
        _get_prefetches(world)[key] = submit_background_task(_sample_with_lock, world, seed, count, None, is_pool)


@cache_per_world
def has_small_layouts(world: World) -> bool:
    """Return whether a few hundred additional layouts of `world` have a small memory footprint."""
    return get_builder(world).has_small_layouts()


def cancel_prefetches(world: World) -> None:
    """Cancel and discard every pending `prefetch_episodes` result of `world`."""
    while _get_prefetches(world):
        _get_prefetches(world).popitem()[1].cancel()


@cache_per_world
def _get_prefetches(world: World) -> dict[tuple[int | tuple[int, ...], int, bool], Future[EpisodeBatch]]:
    return {}


@cache_per_world
def _get_sampling_lock(world: World) -> threading.RLock:
    """Return the lock for sampling `world`, whose prepared shapely geometries are not thread-safe."""
    return threading.RLock()


def _sample_with_lock(
    world: World, seed: int | tuple[int, ...], count: int, starts: np.ndarray | None, is_pool: bool
) -> EpisodeBatch:
    # Layouts consist of many small acyclic objects, and collection would take a third of the sampling time.
    with _get_sampling_lock(world), pause_garbage_collection():
        return get_builder(world).sample_episodes(np.random.default_rng(seed), count, starts, is_pool)


@cache_per_world
def _get_fixed_episodes(world: World) -> EpisodeBatch | None:
    """Return the episode batch of a deterministic world, or None if `world.is_random`."""
    return (
        None
        if world.is_random
        else get_builder(world).sample_episodes(np.random.default_rng(0), world.start_count, None)
    )

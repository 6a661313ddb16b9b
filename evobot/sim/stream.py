"""An unbounded stream of episodes, in which each lane begins a new episode on request."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from evobot.errors import InputError, validate_integer
from evobot.sim.builders import get_builder, sample_episodes
from evobot.sim.simulation import Simulation
from evobot.sim.state import EpisodeBatch
from evobot.world import World

# A lane's episodes are sampled in batches, which is faster. Each batch is twice the size of the previous one.
_MIN_BATCH_SIZE = 4
_MAX_BATCH_SIZE = 128


class _EpisodeSampler:
    """Samples one lane's episodes, which depend only on that lane's generator."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._is_random = world.is_random
        self._unused_indices: list[int] = []
        self._batch_size = 0

    def select_episode(self, rng: np.random.Generator, is_reseeded: bool, start: int | None) -> None:
        """Set `index`, and in a random world `episode_batch`, to the next episode. `start` selects a fixed start."""
        if not self._is_random:
            self.index = int(rng.integers(self._world.start_count)) if start is None else start
            return
        if is_reseeded or start is not None:
            self._unused_indices = []
            self._batch_size = 0
        if not self._unused_indices:
            self._sample_batch(rng)
        if start is None:
            self.index = self._unused_indices.pop()
        else:
            self.index = start
            self._unused_indices = []

    def _sample_batch(self, rng: np.random.Generator) -> None:
        max_size = _MIN_BATCH_SIZE if get_builder(self._world).has_large_episodes else _MAX_BATCH_SIZE
        self._batch_size = self._world.round_up_episode_count(min(max(2 * self._batch_size, _MIN_BATCH_SIZE), max_size))
        self.episode_batch = sample_episodes(self._world, int(rng.integers(2**63)), self._batch_size)
        self._unused_indices = rng.permutation(self._batch_size)[::-1].tolist()


class EpisodeStream:
    """A simulation of `lane_count` episodes that restart independently.

    In a random world, the simulation's episode batch has one slot per lane, which each restart overwrites.
    """

    def __init__(self, world: World, lane_count: int) -> None:
        self._world = world
        self._samplers = [_EpisodeSampler(world) for _ in range(lane_count)]
        self._is_random = world.is_random
        self._unstarted_lanes = set(range(lane_count))
        episode_batch = sample_episodes(world, 0, 1 if self._is_random else world.start_count)
        if self._is_random:
            episode_batch = get_builder(world).allocate_slots(episode_batch, lane_count)
        self.simulation = Simulation(world, episode_batch, lane_count, world.count_steps(world.episode.seconds))

    def restart_episodes(
        self,
        lanes: Sequence[int],
        generators: Sequence[np.random.Generator],
        reseeded: Sequence[bool] | None = None,
        start: int | None = None,
    ) -> None:
        """Begin a new episode in each of `lanes`.

        Args:
            lanes: The indices of the lanes to restart.
            generators: One generator for every lane of the stream.
            reseeded: For every lane of the stream, whether to discard the episodes that were sampled earlier.
            start: The index of one of the world's fixed starts, or None to sample a start.

        Raises:
            InputError: `start` is not the index of a fixed start.
        """
        if start is not None:
            if not self._world.has_fixed_starts:
                raise InputError(f"start: got {start!r}, but this world has no fixed starts; omit the start option")
            start = validate_integer("start", start, 0, self._world.start_count - 1)
        simulation = self.simulation
        start_indices = np.full(len(self._samplers), -1)
        for lane in lanes:
            sampler = self._samplers[lane]
            sampler.select_episode(generators[lane], reseeded is not None and reseeded[lane], start)
            start_indices[lane] = lane if self._is_random else sampler.index
            if self._is_random:
                simulation.episode_batch = get_builder(self._world).copy_episode(
                    simulation.episode_batch, lane, sampler.episode_batch, sampler.index
                )
        self._unstarted_lanes.difference_update(lanes)
        simulation.restart_episodes(start_indices)

    def step(self, commands: ArrayLike) -> int:
        """Advance the running lanes with `commands`, and return the number of lanes that are still running."""
        if self._unstarted_lanes:
            raise InputError("step() was called before reset(); reset the environment before its first step")
        return self.simulation.step(commands)

    def get_episode_source(self, lane: int) -> tuple[EpisodeBatch, int]:
        """Return the episode batch in which the episode of `lane` was sampled, and its index in that batch."""
        if lane in self._unstarted_lanes:
            raise InputError("render() was called before reset(); reset the environment before it is rendered")
        sampler = self._samplers[lane]
        return sampler.episode_batch if self._is_random else self.simulation.episode_batch, sampler.index

"""The argument of a Python sensor: the fields that every kind of world has.

A field is gathered from the simulator's tables when it is first read, so a function pays only for what it uses.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evobot.errors import InputError, suggest_choice, validate_integer
from evobot.sim.jit.lanes import GROUP_SIZE, LaneTable
from evobot.world import World

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)  # the increment of SplitMix64


@dataclass(frozen=True)
class StateSource:
    """The simulator's data for some robots of one team.

    Attributes:
        world: The team's view of the world.
        scene: The scene of the episode batch.
        team: The team's `State`.
        lanes: The (robots,) lanes of the robots in `team`.
        columns: The column in `team.readings` of each built-in input, by name.
        get_poses: Returns the current (slots, bodies, 3) poses, in the format of `Trajectories.poses`.
    """

    world: World
    scene: Any
    team: Any
    lanes: np.ndarray
    columns: Mapping[str, int]
    get_poses: Callable[[], np.ndarray]

    @cached_property
    def slots(self) -> np.ndarray:
        """The (robots,) slot of each robot."""
        return self.lanes // self.team.team_size

    @cached_property
    def _table_indices(self) -> tuple[np.ndarray, np.ndarray]:
        return np.divmod(self.lanes, GROUP_SIZE)

    def gather_field(self, table: LaneTable, field: str) -> np.ndarray:
        """Return a (robots,) copy of `field` of `table`."""
        return np.asarray(table)[field][self._table_indices]


class BuiltInReadings(Mapping[str, np.ndarray]):
    """The (robots,) readings of each built-in input, by name."""

    def __init__(self, source: StateSource) -> None:
        self._source = source

    def __getitem__(self, name: str) -> np.ndarray:
        source = self._source
        if name not in source.columns:
            hint = suggest_choice(str(name), source.columns)
            raise InputError(f"state.readings[{name!r}]: the robot has no such built-in input; {hint}")
        return source.team.readings[source.lanes, source.columns[name]].astype(float)

    def __contains__(self, name: object) -> bool:
        return name in self._source.columns

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default

    def __iter__(self) -> Iterator[str]:
        return iter(self._source.columns)

    def __len__(self) -> int:
        return len(self._source.columns)


class SensorState:
    """The state of the running episodes, with one row per robot. It is valid only during the sensor's call.

    Every array but `memory` is a copy, so writing to it does not affect the simulation.

    Attributes:
        world: The resolved world.
        memory: The sensor's writable (robots, memory) values, which are zeros when an episode begins.
        readings: The (robots,) readings of each built-in input, by name.
    """

    def __init__(self, source: StateSource, sensor_name: str, memory: np.ndarray) -> None:
        self.world = source.world
        self.memory = memory
        self.readings = BuiltInReadings(source)
        self._source = source
        self._next_channel = zlib.crc32(sensor_name.encode()) << 32

    def __len__(self) -> int:
        return len(self._source.lanes)

    @cached_property
    def step(self) -> np.ndarray:
        """The number of completed control steps, which is 0 when an episode begins."""
        return self._source.gather_field(self._source.team.episodes, "step").astype(np.int64)

    @cached_property
    def seconds(self) -> np.ndarray:
        """The time since the episode began."""
        return self.step * self.world.step_seconds

    def sample_uniform(self, size: int | None = None) -> np.ndarray:
        """Return (robots,) samples from [0, 1), or (robots, `size`).

        A sample depends only on the episode, the robot, the step, the sensor's name and its earlier calls in the step.
        """
        count = 1 if size is None else validate_integer("size", size, 1)
        channels = np.uint64(self._next_channel) + np.arange(count, dtype=np.uint64)
        self._next_channel += count
        episodes = self._source.team.episodes
        seeds = self._source.gather_field(episodes, "seed").astype(np.uint64)
        steps = self._source.gather_field(episodes, "step").astype(np.uint64)
        keys = _mix_bits(_mix_bits(seeds) + steps * _GOLDEN_GAMMA)
        samples = (_mix_bits(keys[:, None] + channels * _GOLDEN_GAMMA) >> np.uint64(11)) * 2.0**-53
        return samples[:, 0] if size is None else samples

    def sample_normal(self, size: int | None = None) -> np.ndarray:
        """Return standard normal samples, with the shape and the reproducibility of `sample_uniform`."""
        radius = np.sqrt(-2 * np.log1p(-self.sample_uniform(size)))
        return radius * np.cos(2 * np.pi * self.sample_uniform(size))


def _mix_bits(values: np.ndarray) -> np.ndarray:
    """Return the SplitMix64 hash of each of the uint64 `values`."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))

"""Post-processing for any sensor: Gaussian noise, dropout, and a cutoff time after which the readings are 0."""

import math
from dataclasses import dataclass

import numpy as np

from evobot.config.randomization import get_value_range
from evobot.config.sensors import Sensor
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.maths import clip, sample_episode_value, sample_gaussian, sample_uniform
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.program import Component
from evobot.world.arena import Arena

_FIRST_DROPOUT_CHANNEL = 4096  # also the first dropout sample index; lower channels are for input noise


@dataclass(frozen=True)
class SensorNoiseData(NativeStruct):
    """The noise, dropout and cutoff settings of one sensor."""

    first_input: int
    standard_deviation: float
    cutoff_step: float  # from this step on, the readings are 0
    dropout_group_size: int
    dropout: np.ndarray  # (2,): the sampling range of the dropout probability
    bounds: np.ndarray  # (inputs, 3): each input's minimum, maximum, and value on dropout


def build_component(world: Arena, sensor: Sensor, first_input: int) -> Component:
    """Return the component that post-processes the readings of `sensor`."""
    cutoff_step = math.inf if sensor.until is None else round(sensor.until / world.step_seconds)
    bounds = np.array([(entry.low, entry.high, entry.blank) for entry in sensor.list_inputs()], float)
    data = SensorNoiseData(
        first_input=first_input,
        standard_deviation=sensor.noise,
        cutoff_step=cutoff_step,
        dropout_group_size=sensor.inputs_per_reading,
        dropout=np.array(get_value_range(sensor.dropout), float),
        bounds=bounds,
    )
    return Component(data, step=_apply_noise)


def _apply_noise(scene: ArenaScene, state: ArenaState, noise: SensorNoiseData) -> None:
    bounds = noise.bounds
    first_input = noise.first_input
    standard_deviation = noise.standard_deviation
    for lane in range(len(state.episodes)):
        episode = state.episodes[lane]
        if not episode.changed:
            continue
        seed, step = episode.seed, int(episode.step)
        readings = state.readings[lane, first_input:]
        if step >= noise.cutoff_step:
            for index in range(len(bounds)):
                readings[index] = 0
            continue
        for index in range(len(bounds) if standard_deviation else 0):
            error = standard_deviation * sample_gaussian(seed, step, first_input + index)
            readings[index] = clip(readings[index] + error, bounds[index, 0], bounds[index, 1])
        first_channel = _FIRST_DROPOUT_CHANNEL + first_input
        dropout = sample_episode_value(noise.dropout[0], noise.dropout[1], seed, first_channel)
        for first_index in range(0, len(bounds) if dropout else 0, noise.dropout_group_size):
            if sample_uniform(seed, step, first_channel + first_index) < dropout:
                for index in range(first_index, min(first_index + noise.dropout_group_size, len(bounds))):
                    readings[index] = bounds[index, 2]

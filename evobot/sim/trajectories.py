"""Records the poses, readings and commands at every step of an episode."""

from dataclasses import dataclass

import numpy as np

from evobot.config import limits
from evobot.errors import InputError
from evobot.sim.builders import get_builder
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.state import State
from evobot.world import World


@dataclass(frozen=True)
class Trajectories(NativeStruct):
    """Recording buffers. After an episode ends, its last row repeats. Buffers with no episodes disable recording."""

    poses: np.ndarray  # (episodes, steps + 1, bodies, 3)
    readings: np.ndarray  # (episodes, steps, inputs)
    commands: np.ndarray  # (episodes, steps, outputs)
    lengths: np.ndarray  # (episodes,): the number of steps in each episode


NOT_RECORDED = Trajectories(
    poses=np.empty((0, 0, 0, 0)),
    readings=np.empty((0, 0, 0), np.float32),
    commands=np.empty((0, 0, 0), np.float32),
    lengths=np.empty(0, np.int64),
)


def allocate_trajectories(world: World, episode_count: int, step_count: int) -> Trajectories:
    """Return recording buffers for `episode_count` episodes of at most `step_count` steps.

    Raises:
        InputError: The buffers would exceed the recording size limit.
    """
    body_count = get_builder(world).bodies
    input_count = len(world.inputs)
    output_count = len(world.outputs)
    value_count = episode_count * step_count * (3 * body_count + input_count + output_count)
    if value_count > limits.RECORDED_NUMBERS:
        raise InputError(
            f"recording {episode_count:,} episodes of {step_count:,} steps requires {value_count:,} values; "
            f"the limit is {limits.RECORDED_NUMBERS:,}. Record fewer or shorter episodes"
        )
    return Trajectories(
        poses=np.empty((episode_count, step_count + 1, body_count, 3)),
        readings=np.empty((episode_count, step_count, input_count), np.float32),
        commands=np.empty((episode_count, step_count, output_count), np.float32),
        lengths=np.zeros(episode_count, np.int64),
    )


@compiled
def record_step(team: State, slot: int, recording: Trajectories, episode_index: int) -> None:
    """Record the poses of `slot`, and the last readings and commands of the team's first robot, at `episode_index`."""
    lane = slot * team.team_size
    step_count = int(team.episodes[lane].step)
    is_running = team.episodes[lane].running
    recording.lengths[episode_index] = step_count
    for step in range(step_count, step_count + 1 if is_running else recording.poses.shape[1]):
        for body_index in range(team.poses.shape[1]):
            target = recording.poses[episode_index, step, body_index]
            pose = team.poses[slot, body_index]
            target[0], target[1], target[2] = pose[0], pose[1], pose[2]
    for step in range(max(step_count - 1, 0), step_count if is_running else recording.readings.shape[1]):
        _copy_values(team.readings[lane], recording.readings[episode_index, step])
        _copy_values(team.commands[lane], recording.commands[episode_index, step])


@inlined
def _copy_values(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(target)):
        target[index] = source[index]

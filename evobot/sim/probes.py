"""Inspects a world without running it: the sensor readings at given poses, and the world as a standalone Space."""

import contextlib

import numpy as np
import pymunk
from numpy.typing import ArrayLike

from evobot.errors import InputError, validate_finite_array, validate_integer
from evobot.issues import format_key_path
from evobot.resolve.loader import WorldSource, load_world
from evobot.sim.builders import get_builder, sample_episodes
from evobot.sim.sensor_binding import Sensors, add_sensors
from evobot.sim.simulation import Simulation
from evobot.world import World
from evobot.world.arena import Arena

_MAX_ROBOTS_PER_BATCH = 1024


def sense(world: WorldSource, poses: ArrayLike, seed: int = 0, *, sensors: Sensors | None = None) -> np.ndarray:
    """Return the sensor readings of an arena's robot at `poses`, with all other entities in their initial state.

    Args:
        world: An arena, in any form that `load_world` accepts.
        poses: (n, 3) rows of [x, y, degrees] for the team's first robot, or (n, robots, 3) for all of its robots.
        seed: The seed of all random values, which are sampled again for each pose.
        sensors: Python sensors, as in `add_sensors`.

    Returns:
        (n, inputs) readings, or (n, robots, inputs) for (n, robots, 3) poses.

    Raises:
        InputError: `world` is a runner, or a pose is invalid or outside the world.
    """
    world = add_sensors(world, sensors)
    if not isinstance(world, Arena):
        raise InputError(
            "world: sense requires an arena, got a runner; use evaluate(..., record=True) for its readings"
        )
    poses = validate_poses("poses", poses, world)
    outside_indices = np.argwhere(((poses[..., :2] < 0) | (poses[..., :2] > world.size)).any(axis=-1))
    if len(outside_indices):
        index = tuple(outside_indices[0].tolist())
        raise InputError(
            f"poses{format_key_path(index)}: {poses[index].tolist()} is outside the world, "
            f"whose size is {list(world.size)}"
        )
    readings = np.empty((len(poses), world.robot.count, len(world.inputs)), np.float32)
    chunk_size = max(_MAX_ROBOTS_PER_BATCH // sum(world.team_sizes), 1)
    for offset in range(0, len(poses), chunk_size):
        chunk = poses[offset : offset + chunk_size]
        episode_batch = sample_episodes(world, (validate_integer("seed", seed), offset), len(chunk), chunk)
        simulation = Simulation(world, episode_batch, len(chunk), steps=1)
        simulation.restart_episodes(np.arange(len(chunk)))
        readings[offset : offset + len(chunk)] = simulation.readings.reshape(len(chunk), *readings.shape[1:])
    return readings if poses.ndim == 3 else readings[:, 0]


def validate_poses(name: str, poses: ArrayLike, world: World) -> np.ndarray:
    """Return `poses` as float64: (n, 3) for the team's first robot, or (n, robots, 3) for all of its robots.

    Raises:
        InputError: `poses` has another shape or a non-finite value. The message refers to `poses` as `name`.
    """
    robot_count = world.team_sizes[world.team_index]
    with contextlib.suppress(ValueError):
        shape = np.shape(poses)
        if len(shape) == 3 and shape[1] == robot_count:
            flat_poses = np.reshape(poses, (-1, shape[2]))
            return validate_finite_array(name, flat_poses, 3, "[x, y, heading]", np.float64).reshape(shape)
    return validate_finite_array(name, poses, 3, "[x, y, heading]", np.float64)


def make_space(world: WorldSource, seed: int = 0) -> pymunk.Space:
    """Return a new, independent `pymunk.Space` with the initial state of the world's first episode.

    In an arena, `list(space.bodies)` is the robots, the objects, the movers and then each robot's motor body. Set the
    velocity and angular velocity of the motor body to drive a robot. Time steps of 0.01 s or less prevent bodies from
    tunnelling into thin walls.
    """
    world = load_world(world)
    return get_builder(world).create_standalone_space(
        sample_episodes(world, validate_integer("seed", seed), world.start_count)
    )

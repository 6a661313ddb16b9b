"""The `evaluate` function, which computes the fitness, measures and trajectories of chromosomes."""

import numbers
import os
from typing import Any

import numpy as np
lazy from torch import nn

from evobot.config import limits
from evobot.controllers.model import Model, open_model
from evobot.errors import InputError, validate_integer
from evobot.evaluation.evaluator import Evaluator, FitnessFunction, Result, create_model_evaluator
from evobot.interrupts import propagate_keyboard_interrupt
from evobot.issues import WorldError
from evobot.resolve.loader import WorldSource, load_world
from evobot.seeds import EVALUATE
from evobot.sim.builders import sample_episodes
from evobot.sim.probes import validate_poses
from evobot.sim.sensor_binding import Sensors, add_sensors
from evobot.validation.geometry import find_start_errors
from evobot.world import World
from evobot.world.arena import Arena

_MODEL_SOURCE_TYPES = Model, str, os.PathLike


@propagate_keyboard_interrupt
def evaluate(
    world: WorldSource,
    chromosomes: Any,
    seed: int = 0,
    threads: int | None = None,
    record: bool = False,
    *,
    controller: nn.Module | None = None,
    sensors: Sensors | None = None,
    fitness: FitnessFunction | None = None,
    starts: Any = None,
    seconds: float | None = None,
    full_physics: bool = False,
) -> Result:
    """Simulate each of `chromosomes` from every start pose in `world`, and return the fitness and measures.

    A chromosome's result does not depend on the thread count, its index or the other chromosomes.

    Args:
        world: A bundled name, a path, a dict or a world.
        chromosomes: A (population, genes) array, one chromosome, or a module, a function or a model to run unchanged.
        seed: The seed for sampling episodes.
        threads: The thread count. Default: one per core.
        record: Whether to record every step.
        controller: A module whose parameters are the genes. Default: the world's network.
        sensors: Python sensors, as in `add_sensors`.
        fitness: A function `fitness(measures)` that replaces the formula. It also receives whichever of `poses`,
            `robots`, `objects`, `readings`, `commands` and `steps` it declares as parameters.
        starts: (n, 3) poses, (n, robots, 3) poses for a whole team, or an episode count.
        seconds: The episode duration. Default: `episode.seconds`.
        full_physics: Whether to call Pymunk even when no contact is possible.
    """
    world = load_world(world)
    if type(chromosomes) is not np.ndarray and (isinstance(chromosomes, _MODEL_SOURCE_TYPES) or callable(chromosomes)):
        model = open_model(chromosomes, controller, world, sensors)
        world = model.adapt_world(world)
        evaluator, chromosomes = create_model_evaluator(model, world, fitness, threads)
    else:
        world = add_sensors(world, sensors)
        evaluator = Evaluator(world, controller, fitness, threads)
    chromosomes = evaluator.validate_chromosomes(chromosomes)
    poses = None if starts is None or isinstance(starts, numbers.Number) else _validate_start_poses(world, starts)
    starts_per_fitness = world.start_count if poses is None else len(poses)
    episode_count = starts_per_fitness if starts is None or poses is not None else starts
    if len(chromosomes) * validate_integer("starts", episode_count, 1, limits.STARTS) > limits.EPISODES:
        raise InputError(
            f"{len(chromosomes):,} chromosomes x {episode_count:,} starts exceeds the limit of "
            f"{limits.EPISODES:,} episodes"
        )
    steps = resolve_step_count(world, seconds)
    episode_batch = sample_episodes(world, (EVALUATE, 0, validate_integer("seed", seed)), episode_count, poses)
    return evaluator.run_chromosomes(
        chromosomes, episode_batch, steps, starts_per_fitness, record=record, full_physics=bool(full_physics)
    )


def resolve_step_count(world: World, seconds: float | None) -> int:
    """Return the number of control steps in `seconds`, or in a full episode if it is None.

    Raises:
        InputError: `seconds` is not positive, or exceeds a limit.
    """
    if seconds is not None and not (isinstance(seconds, numbers.Real) and 0 < float(seconds) <= limits.SECONDS):
        raise InputError(f"seconds: must be greater than 0 and at most {limits.SECONDS:,}, not {seconds!r}")
    step_count = world.count_steps(world.episode.seconds if seconds is None else seconds)
    if seconds is not None and step_count > limits.STEPS:
        raise InputError(f"seconds: {seconds:g} requires {step_count:,} steps; the limit is {limits.STEPS:,}")
    return step_count


def _validate_start_poses(world: World, starts: Any) -> np.ndarray:
    poses = validate_poses("starts", starts, world)
    if isinstance(world, Arena) and (issues := list(find_start_errors(world, poses))):
        raise WorldError(issues)
    return poses

"""The `evolve` function, which creates or resumes a run and trains it, locally or on a cluster."""

import contextlib
import os
from collections.abc import Callable, Mapping
from typing import Any

lazy from torch import nn

from evobot import jupyter
from evobot.algorithms.base import Algorithm, AlgorithmContext
from evobot.algorithms.external import ExternalAlgorithm, Search
from evobot.algorithms.registry import create_algorithm
from evobot.controllers.model import Model
from evobot.errors import InputError, validate_integer
from evobot.evaluation.evaluator import Evaluator, FitnessFunction
from evobot.interrupts import propagate_keyboard_interrupt
from evobot.io.paths import expand_user_path
from evobot.resolve.inheritance import build_resumed_world
from evobot.resolve.loader import WorldSource, load_spec, load_world
from evobot.sim.builders import cancel_prefetches
from evobot.sim.python_sensors.reader import require_sensor_functions
from evobot.sim.sensor_binding import Sensors, bind_sensors, build_sensor_overrides
from evobot.training.checkpoint import EVOLVES_FROZEN, Checkpoint
from evobot.training.code_probe import run_probe
from evobot.training.coevolution import CoevolutionTrainer
from evobot.training.run import Interrupted, Run, RunConfig
from evobot.training.run_directory import CHECKPOINT, RunDirectory, lock_directory, read_checkpoint
from evobot.training.self_play import SelfPlayTrainer, combine_sides
from evobot.training.trainer import Trainer
from evobot.training.warm_start import (
    WarmStart,
    get_controller_overrides,
    get_start_genes,
    load_module_state,
    open_warm_start,
    select_team_start,
)
from evobot.validation.emit import emit_world_warnings
from evobot.world import World
lazy from evobot.controllers.state import copy_module, write_state
lazy from evobot.training.distributed import open_remote_evaluator


@propagate_keyboard_interrupt
def evolve(
    world: WorldSource,
    seed: int | None = None,
    *,
    changes: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    resume: Run | bool | str | os.PathLike[str] | None = None,
    start_from: Any = None,
    controller: nn.Module | None = None,
    sensors: Sensors | None = None,
    fitness: FitnessFunction | None = None,
    search: Search | None = None,
    callback: Callable[[Run], Any] | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
) -> Run:
    """Evolve a controller, and write no images. `evobot.api.evolve` documents the arguments.

    Raises:
        KeyboardInterrupt: On Ctrl-C, after the last completed generation is saved. `run` holds the saved state.
    """
    if controller is not None and not hasattr(controller, "parameters"):
        raise InputError(f"controller: must be a torch module, not {controller!r}, which has no parameters to evolve")
    if search is not None and start_from is not None:
        raise InputError(
            "start_from: cannot be combined with search, which initializes its own population; for "
            "evobot.GA, pass start="
        )
    run_directory = None if out is None else RunDirectory(expand_user_path(out))
    with contextlib.ExitStack() as stack:
        if run_directory:
            stack.enter_context(lock_directory(run_directory.path))
        checkpoint = _find_checkpoint(resume, run_directory)
        if checkpoint and start_from is not None:
            raise InputError(
                "a resumed run continues from its stored population, so it cannot also have a warm start; omit "
                "--from (start_from), or train a new run"
            )
        start = open_warm_start(start_from)
        changes = _merge_overrides(world, changes or {}, checkpoint, has_warm_start=start is not None)
        if sensors is not None:
            changes |= build_sensor_overrides(load_world(world, changes), sensors)
        if controller is None and isinstance(start, Model):
            changes |= get_controller_overrides(start, world, changes)
        if checkpoint:
            resolved_world = build_resumed_world(load_spec(world, changes), checkpoint.world)
        else:
            resolved_world = load_world(world, changes)
        resolved_world = _bind_sensor_functions(resolved_world, world, sensors, start)
        if controller is not None:
            controller = _copy_module(controller, checkpoint, start)
        views = _list_evolving_teams(
            resolved_world,
            {
                "controller": controller,
                "sensors": resolved_world.sensor_functions or None,
                "fitness": fitness,
                "search": search,
            },
        )
        if checkpoint and len(views) != 1 + len(checkpoint.others):
            checkpoint.validate_resumption(resolved_world, seed, checkpoint.custom)  # raises, with the difference
        team_checkpoints = [checkpoint, *checkpoint.others] if checkpoint else [None] * len(views)
        trainers = []
        is_self_play = resolved_world.is_self_play
        for view, team_checkpoint in zip(views, team_checkpoints, strict=True):
            evaluator = Evaluator(view, controller, fitness, threads)
            team_start = select_team_start(start, view, is_subject=view is resolved_world)
            config = _create_run_config(evaluator, seed, changes, run_directory, team_checkpoint, team_start)
            remote = None if scheduler is None else stack.enter_context(open_remote_evaluator(scheduler, evaluator))
            if is_self_play:
                other = Evaluator(view.team_views[1 - view.team_index], threads=threads)
                other_remote = (
                    None if scheduler is None else stack.enter_context(open_remote_evaluator(scheduler, other))
                )
                remote = combine_sides([remote or evaluator.score_population, other_remote or other.score_population])
            trainers.append(Trainer(config, _create_algorithm(config, evaluator, search), evaluator, remote))
            if team_checkpoint:
                trainers[-1].restore_checkpoint(team_checkpoint)
        if run_directory:
            run_directory.prepare_for_run(checkpoint, force)
        emit_world_warnings(resolved_world)
        if is_self_play:
            return _run_training_loop(SelfPlayTrainer(trainers[0], checkpoint), run_directory, callback)
        return _run_training_loop(
            CoevolutionTrainer(trainers, checkpoint) if len(views) > 1 else trainers[0], run_directory, callback
        )


def _run_training_loop(
    trainer: Trainer | CoevolutionTrainer, run_directory: RunDirectory | None, callback: Callable[[Run], Any] | None
) -> Run:
    """Train until the run finishes or `callback` returns True, and return the assessed run.

    `run` is replaced atomically at the end of each generation, so it is consistent after any interruption.
    """
    run = trainer.run
    show_progress = jupyter.create_progress_callback()
    try:
        while not run or run.progress_fraction < 1:
            run = trainer.run = trainer.train_generation()
            if run_directory:
                run_directory.save_if_due(run)
            show_progress(run)
            if callback and callback(run):
                break
        run = trainer.assess_run(run)
        show_progress(run)
    except KeyboardInterrupt:
        if run:
            raise Interrupted(run) from None
        raise
    finally:
        for team_view in run.world.team_views if run else ():
            cancel_prefetches(team_view)
        if run and run_directory:
            run_directory.save_final_state(run)
    return run


def _bind_sensor_functions(
    world: World, source: WorldSource, sensors: Sensors | None, start: WarmStart | None
) -> World:
    """Return `world` with the functions of `sensors`, and those of the `source` from which it was resolved.

    Raises:
        InputError: A Python sensor of `world` has no function, or `world` lacks one that the model `start` has.
    """
    if isinstance(source, World):
        world = world.with_sensor_functions(source.sensor_functions)
    world = bind_sensors(world, sensors)
    require_sensor_functions(world)
    if isinstance(start, Model) and start.world.python_sensors and not world.python_sensors:
        argument = ", ".join(f"{sensor.name!r}: function" for sensor in start.world.python_sensors)
        raise InputError(f"start_from: the model was trained with Python sensors; pass sensors={{{argument}}}")
    return world


def _list_evolving_teams(world: World, custom_arguments: Mapping[str, object]) -> list[World]:
    """Return one view of `world` per evolving team, with the subject team's view first.

    Raises:
        InputError: The subject team has a stored model, or one of `custom_arguments` is set and several teams evolve.
    """
    if world.stored_genes is not None:
        raise InputError(
            f"team: {world.team_name!r} has a stored model, so it cannot be evolved; select a team with no model"
        )
    views = [world, *(view for view in world.team_views if view is not world and view.stored_genes is None)]
    for name, argument in custom_arguments.items():
        if argument is not None and len(views) > 1:
            raise InputError(
                f"{name}: supports only one evolving team, but {len(views)} teams evolve; set 'model' for each of "
                "the others"
            )
    return views[:1] if world.is_self_play else views


def _create_run_config(
    evaluator: Evaluator,
    seed: int | None,
    changes: dict[str, Any],
    run_directory: RunDirectory | None,
    checkpoint: Checkpoint | None,
    start: WarmStart | None,
) -> RunConfig:
    """Return one team's `RunConfig`. Raise InputError if the settings are incompatible with `checkpoint`."""
    if evaluator.gene_count == 0:
        raise InputError("controller: has no parameters to evolve; those with requires_grad=False stay fixed")
    custom: dict[str, Any] = {
        "controller": evaluator.custom.parameter_shapes if evaluator.custom else None,
        "fitness": None if evaluator.fitness is None else getattr(evaluator.fitness, "__name__", "a function"),
    }
    run_seed = 0 if seed is None else validate_integer("seed", seed)
    start_genes = None if start is None else get_start_genes(start, evaluator)
    if checkpoint:
        if EVOLVES_FROZEN in checkpoint.custom:
            custom[EVOLVES_FROZEN] = True
        checkpoint.validate_resumption(evaluator.world, seed, custom)
        run_seed = checkpoint.seed
        start_genes = checkpoint.start
    return RunConfig(
        world=evaluator.world,
        seed=run_seed,
        directory=run_directory.path if run_directory else None,
        start=start_genes,
        changes=changes,
        custom_controller=evaluator.custom,
        fitness_function=evaluator.fitness,
        custom=custom,
        probe=run_probe(evaluator),
        threads=evaluator.threads,
    )


def _create_algorithm(config: RunConfig, evaluator: Evaluator, search: Search | None) -> Algorithm:
    if search is not None:
        return ExternalAlgorithm(search)
    has_custom_module = config.custom_controller is not None
    return create_algorithm(
        AlgorithmContext(config.world, config.seed, evaluator.gene_count, config.start, has_custom_module)
    )


def _merge_overrides(
    world: WorldSource, changes: Mapping[str, Any], checkpoint: Checkpoint | None, has_warm_start: bool
) -> dict[str, Any]:
    """Return `changes` merged over `checkpoint.changes`, which are ignored if `world` is already resolved.

    For a warm start, `episode.growth` defaults to 0, since short episodes would degrade the pretrained policy.
    """
    previous = checkpoint.changes if checkpoint else {}
    merged = {}
    if has_warm_start or (checkpoint and checkpoint.start is not None):
        merged["episode.growth"] = previous.get("episode.growth", 0)
    if not isinstance(world, World):
        merged |= previous
    return merged | dict(changes)


def _find_checkpoint(resume: Any, run_directory: RunDirectory | None) -> Checkpoint | None:
    if resume is None or resume is False:
        return None
    if isinstance(resume, Run):
        return resume.checkpoint
    if resume is not True:
        return read_checkpoint(expand_user_path(resume))
    if not run_directory:
        raise InputError("resume=True requires `out`, the directory of the run to resume")
    return read_checkpoint(run_directory.path) if (run_directory.path / CHECKPOINT).exists() else None


def _copy_module(module: nn.Module, checkpoint: Checkpoint | None, start: WarmStart | None) -> nn.Module:
    """Return a copy of `module` with the buffers and frozen parameters of `checkpoint`, or else of `start`."""
    module = copy_module(module)
    if not checkpoint:
        return load_module_state(module, start)
    if checkpoint.custom.get(EVOLVES_FROZEN):
        module.requires_grad_(True)
    return write_state(module, checkpoint.module) if checkpoint.module else module

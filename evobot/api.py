"""`evobot.evolve`, `film` and `sweep`, which add images to training so that it need not import `visualization`."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
lazy from torch import nn

from evobot.algorithms.external import Search
from evobot.errors import InputError
from evobot.evaluation.evaluator import FitnessFunction
from evobot.interrupts import propagate_keyboard_interrupt
from evobot.io.paths import expand_user_path
from evobot.resolve.loader import WorldSource
from evobot.sim.sensor_binding import Sensors
from evobot.training.evolve import evolve as evolve_without_pictures
from evobot.training.reproduction import reproduce_run
from evobot.training.run import Run
lazy from evobot.training.sweeps.custom_code import validate_custom_choices
lazy from evobot.training.sweeps.directory import CURVES_PNG, report_write_failure
lazy from evobot.training.sweeps.sweep import run_sweep
lazy from evobot.visualization.film.recorder import FilmRecorder
lazy from evobot.visualization.plots.runs import save_run_images
lazy from evobot.visualization.plots.sweeps import Sweep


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
    film: str | os.PathLike[str] | None = None,
) -> Run:
    """Evolve a controller. The same world and seed give the same run.

    Args:
        world: A bundled name, a path, a dict or a world.
        seed: The random seed. Default: 0.
        changes: Overrides of the world's keys, as in `load_world`.
        out: A directory to which the run is saved periodically.
        force: Whether to overwrite a different run in `out`, or a `film` file that evobot did not write.
        resume: A run, a run directory, or True for the checkpoint in `out`, if any. The resumed run retains its seed,
            its `changes`, and the training settings that `world` does not specify.
        start_from: A model, a module or chromosomes for a warm start. Episodes then have full length from generation 0,
            unless `changes` sets `episode.growth`.
        controller: A custom module, as in `evaluate`.
        sensors: Python sensors by name, as in `evaluate`.
        fitness: A custom fitness function, as in `evaluate`.
        search: A newly created object with `ask` and `tell` methods.
        callback: Called with the run after each generation. Returning True stops training.
        threads: The thread count. Default: one per core.
        scheduler: The address of a Dask scheduler whose workers score the population.
        film: A `.gif` or `.mp4` file for a film of the population in a sample of the generations.

    Raises:
        KeyboardInterrupt: On Ctrl-C, after the last completed generation is saved. `run` holds the saved state.
    """
    recorder = None if film is None else FilmRecorder(film, force)

    def handle_generation(run: Run) -> Any:
        if recorder:
            recorder.record_generation(run)
        return callback and callback(run)

    run = evolve_without_pictures(
        world,
        seed,
        changes=changes,
        out=out,
        force=force,
        resume=resume,
        start_from=start_from,
        controller=controller,
        sensors=sensors,
        fitness=fitness,
        search=search,
        callback=handle_generation,
        threads=threads,
        scheduler=scheduler,
    )
    if run.directory:
        save_run_images(run, run.directory)
    if recorder:
        recorder.write_film()
    return run


@propagate_keyboard_interrupt
def film(
    run: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    force: bool = False,
    threads: int | None = None,
    callback: Callable[[Run], object] | None = None,
) -> None:
    """Write a film of a saved run. A run stores no earlier populations, so this repeats its training.

    Args:
        run: A run directory, which is only read.
        out: A `.gif` or `.mp4` file.
        force: Whether to overwrite a file that evobot did not write.
        threads: The thread count. Default: one per core.
        callback: Called with the repeated run after each generation.

    Raises:
        InputError: `out` cannot be written, or training does not reproduce the run's history.
    """
    recorder = FilmRecorder(out, force)

    def handle_generation(repeated_run: Run) -> None:
        recorder.record_generation(repeated_run)
        if callback:
            callback(repeated_run)

    reproduce_run(expand_user_path(run), handle_generation, threads)
    recorder.write_film()


@propagate_keyboard_interrupt
def sweep(
    worlds: WorldSource | Sequence[WorldSource],
    *,
    seeds: int = 10,
    algorithms: Sequence[str] = (),
    vary: Mapping[str, Sequence[Any] | Mapping[str, Any]] | None = None,
    changes: Mapping[str, Any] | None = None,
    equalize: bool = True,
    episodes: int | None = None,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    threads: int | None = None,
    scheduler: str | None = None,
    callback: Callable[[int, int, str], None] = lambda done, total, text: None,
) -> Sweep:
    """Train every combination of worlds, settings and seeds, and compare the settings in each world.

    Args:
        worlds: One world or several.
        seeds: The number of seeds for each combination.
        algorithms: Shorthand for the values of `evolution.algorithm` in `vary`.
        vary: The values to try for each key path, as in `{"evolution.population": [50, 200]}`. For the custom
            arguments of `evolve`, a dict by label, with None for the default: `{"search": {"mine": factory,
            "default": None}}`. A `controller` or a `search` is created by `factory(world, seed)` for each run.
        changes: Overrides that apply to every run.
        equalize: Whether varied algorithms and searches get the same step budget, initialization and sensors, except
            for the keys in `changes` and `vary`.
        episodes: The number of test episodes for every champion. Default: the world's largest `evolution.validation`.
        out: The output directory for the tables, the curves and the champions. Runs stored in `out` are reused, unless
            they have custom code.
        force: Whether to overwrite tables and plots that this sweep did not write.
        threads: The thread count. By default, one for each core.
        scheduler: The Dask scheduler on which to run.
        callback: Called as `callback(done, total, text)` to report progress.

    Raises:
        InputError: Without `force`, `out` has a table or a plot that this sweep did not write, or that was edited.
        OSError: A table or the plot cannot be written. The finished runs are saved.
    """
    if algorithms and "evolution.algorithm" in (vary or {}):
        raise InputError("evolution.algorithm: is varied twice; set either `algorithms` or that key in `vary`")
    values_by_key = {**({"evolution.algorithm": algorithms} if algorithms else {}), **(vary or {})}
    for key, values in values_by_key.items():
        values_by_key[key] = values = values.tolist() if isinstance(values, np.ndarray) else values
        if isinstance(values, Mapping):
            validate_custom_choices(key, values)
        elif isinstance(values, str) or not isinstance(values, Sequence):
            raise InputError(f"vary: {key!r} should have a list of values, not {values!r}")
    with tempfile.TemporaryDirectory() as temporary_directory:
        tables = run_sweep(
            list(worlds) if isinstance(worlds, list | tuple) else [worlds],  # type: ignore[list-item]
            values_by_key,
            seeds,
            Path(temporary_directory) if out is None else expand_user_path(out),
            changes=changes,
            equalize=equalize,
            episodes=episodes,
            force=force,
            threads=threads,
            scheduler=scheduler,
            callback=callback,
        )
    result = Sweep(**vars(tables))
    if out is not None:
        plot_path = expand_user_path(out) / CURVES_PNG
        with report_write_failure(plot_path):
            result.plot(plot_path, force=force)
    return result

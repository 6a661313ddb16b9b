"""Saves the editor's run as a standard run directory, which `eval`, `export` and `train --resume` accept."""

import itertools
from pathlib import Path

from evobot.io.paths import RUNS_DIRECTORY, sanitize_file_name
from evobot.resolve.loader import load_world
from evobot.training.evolve import evolve
from evobot.training.run import Run
from evobot.visualization.plots.runs import save_run_images

EXPORT_SUFFIXES = (".pt2", ".onnx", ".h", ".py", ".js")


def get_default_directory(run: Run) -> Path:
    """Return the run directory that is named after the world of `run`."""
    return RUNS_DIRECTORY / sanitize_file_name(run.world.name)


def is_path_in_use(path: Path) -> bool:
    """Return whether `path` is a file or a non-empty directory."""
    return path.exists() and (not path.is_dir() or any(path.iterdir()))


def find_unused_directory(run: Run) -> Path:
    """Return the default directory with the lowest numeric suffix that is not in use."""
    directories = (Path(f"{get_default_directory(run)}-{index}") for index in itertools.count(2))
    return next(directory for directory in directories if not is_path_in_use(directory))


def finalize_run(run: Run, directory: Path) -> Run:
    """End `run` at its current generation, assess its champion on held-out episodes, and save `run` to `directory`.

    Any run in `directory` is overwritten.
    """
    world = load_world(run.world, {"evolution.generations": run.generation})
    final_run = evolve(world, resume=run, out=directory, force=True)
    save_run_images(final_run, directory)
    return final_run

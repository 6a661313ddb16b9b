"""Repeats the training of a saved run, to recover the populations that its checkpoint does not store."""

from collections.abc import Callable
from pathlib import Path

from evobot.errors import InputError
from evobot.training.evolve import evolve
from evobot.training.run import Run
from evobot.training.run_directory import read_checkpoint

_COMPARED_COLUMNS = ("best", "mean", "evaluations")
_HINT = "train it again with --film (in Python, film=)"


def reproduce_run(directory: Path, callback: Callable[[Run], object], threads: int | None = None) -> None:
    """Train the run in `directory` again from generation 0, and call `callback` after each generation.

    No file is written.

    Raises:
        InputError: The run used custom code, or a generation's scores differ from the stored history.
    """
    checkpoint = read_checkpoint(directory)
    if checkpoint.custom["controller"] or checkpoint.custom["fitness"]:
        raise InputError(f"{directory}: cannot repeat a run with a custom module or fitness function; {_HINT}")
    history = checkpoint.history

    def verify_generation(run: Run) -> bool:
        is_last = run.generation == len(history) - 1
        has_same_scores = all(run.latest_history_row[key] == history[run.generation][key] for key in _COMPARED_COLUMNS)
        if not has_same_scores or (run.progress_fraction >= 1 and not is_last):
            raise InputError(
                f"{directory}: the repeated run differs from the stored history at generation {run.generation}, as "
                f"after a resume with other settings, a custom search, or a change of version or processor; {_HINT}"
            )
        callback(run)
        return is_last

    world = checkpoint.world
    # A warm start would otherwise reset `episode.growth` to 0.
    changes = {} if checkpoint.start is None else {"episode.growth": world.episode.growth}
    evolve(
        world,
        checkpoint.seed,
        changes=changes,
        start_from=checkpoint.start,
        callback=verify_generation,
        threads=threads,
    )

"""Trains every combination of worlds, settings and seeds, and summarizes the runs."""

import contextlib
import itertools
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evobot.config import limits
from evobot.errors import validate_integer
from evobot.resolve.loader import WorldSource
from evobot.training.distributed import connect_cluster
from evobot.training.run_directory import lock_directory
from evobot.training.sweeps.directory import SweepDirectory, Tables
from evobot.training.sweeps.jobs import FinishedRun, Job, create_jobs, run_job, score_champion
from evobot.training.sweeps.results import SweepTables, build_tables, encode_tables, warn_of_skipped_tests
from evobot.training.sweeps.settings import Choices
from evobot.validation.emit import WorldWarning, emit_world_warnings


def run_sweep(
    worlds: Sequence[WorldSource],
    choices: Choices,
    seeds: int,
    out: Path,
    *,
    changes: Mapping[str, Any] | None = None,
    equalize: bool = True,
    episodes: int | None = None,
    force: bool = False,
    threads: int | None = None,
    scheduler: str | None = None,
    callback: Callable[[int, int, str], None] = lambda completed, total, text: None,
) -> SweepTables:
    """Validate every world, train each combination, and write the tables to `out`.

    Runs that are already in `out` are reused, unless they have custom code or `force` is set. `evobot.api.sweep`
    documents the arguments.
    """
    seeds = validate_integer("seeds", seeds, 1)
    test_episodes = None if episodes is None else validate_integer("episodes", episodes, 1, limits.STARTS)
    jobs = create_jobs(worlds, choices, seeds, changes or {}, equalize=equalize, test_episodes=test_episodes)
    emit_world_warnings(*(job.world for job in jobs[::seeds]))
    directory = SweepDirectory(out, force)
    with lock_directory(out), contextlib.ExitStack() as stack:
        # The warnings were emitted above, and are not repeated for each run.
        stack.enter_context(warnings.catch_warnings(action="ignore", category=WorldWarning))
        finished = {} if force else _match_finished_runs(jobs, directory)
        earlier_runs = list(finished.values())
        pending_indices = [index for index in range(len(jobs)) if index not in finished]

        def build_earlier_tables() -> Tables:
            return encode_tables(build_tables(earlier_runs))

        directory.check_no_run_is_dropped([run.directory for run in earlier_runs] + [job.directory for job in jobs])
        directory.check_replaceable(build_earlier_tables)
        job_threads = threads or (1 if scheduler else None)
        tasks = [
            (job.world.to_dict(), job.seed, job.setting.custom_code, job.test_episodes, job_threads)
            for job in (jobs[index] for index in pending_indices)
        ]
        callback(len(finished), len(jobs), f"{len(finished)} finished already" if finished else "")
        results = (
            stack.enter_context(connect_cluster(scheduler)).run_tasks(run_job, tasks)
            if scheduler
            else enumerate(itertools.starmap(run_job, tasks))
        )
        for task, (outcome, model) in results:
            job = jobs[pending_indices[task]]
            directory.save_run(job.directory, model, outcome, has_custom_code=bool(job.setting.custom_code))
            finished[pending_indices[task]] = FinishedRun(job, job.directory, outcome)
            callback(len(finished), len(jobs), f"{job.setting.label}, seed {job.seed}")
        tables = build_tables([_update_score(finished[index], directory, threads) for index in range(len(jobs))])
        directory.check_replaceable(build_earlier_tables)  # a table may have been edited during training
        directory.write_tables(encode_tables(tables))
    warn_of_skipped_tests(tables.not_compared)
    return tables


def _match_finished_runs(jobs: Sequence[Job], directory: SweepDirectory) -> dict[int, FinishedRun]:
    """Return the runs that `directory` already contains, by their index in `jobs`.

    A run with custom code never matches. Neither a hash of its source nor a probe of its outputs detects every change,
    such as one to a data file or to a branch that only a trained controller reaches.
    """
    stored_runs = directory.read_finished_runs()
    finished = {}
    for index, job in enumerate(jobs):
        if not job.setting.custom_code and (outcomes := stored_runs.get((job.fingerprint, job.seed))):
            name = job.directory if job.directory in outcomes else next(iter(outcomes))
            finished[index] = FinishedRun(job, name, outcomes[name])
    return finished


def _update_score(run: FinishedRun, directory: SweepDirectory, threads: int | None) -> FinishedRun:
    """Return `run`, scored again if it was stored with another number of test episodes."""
    if run.outcome["score"]["episodes"] == run.job.test_episodes:
        return run
    model = directory.open_champion(run.directory)
    return replace(run, outcome=score_champion(run.outcome, model, run.job.test_episodes, threads, {}))

"""The runs of a sweep: planning them, training one, and scoring its champion in the test episodes."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evobot.config import limits
from evobot.controllers.model import Model
from evobot.errors import InputError
from evobot.evaluation.assessment import assess
from evobot.evaluation.statistics import Row
from evobot.io.paths import sanitize_file_name
from evobot.resolve.loader import WorldSource, load_world
from evobot.training.evolve import evolve
from evobot.training.sweeps.custom_code import Arguments, create_arguments
from evobot.training.sweeps.directory import compute_fingerprint
from evobot.training.sweeps.equalization import equalize_settings
from evobot.training.sweeps.settings import (
    Choices,
    Setting,
    add_python_sensors,
    compares_searches,
    count_combinations,
    create_settings,
)
from evobot.world import World

SOLVED_RUN_SUCCESS_RATE = 0.9  # a run with no `evolution.target` counts as a success from this episode success rate


@dataclass(frozen=True)
class Job:
    """One run of a sweep.

    Attributes:
        fingerprint: The hash of the world and, with custom code, of the setting's label.
        test_episodes: The number of episodes in which the champion gets its final score.
    """

    setting: Setting
    seed: int
    fingerprint: str
    test_episodes: int

    @property
    def world(self) -> World:
        return self.setting.world

    @property
    def directory(self) -> str:
        """The directory of a new run, relative to the sweep's output directory."""
        label = sanitize_file_name("-".join(str(value) for value in self.setting.columns.values() if value != ""))
        return f"runs/{label}-seed{self.seed}-{self.fingerprint[:10]}"


@dataclass(frozen=True)
class FinishedRun:
    """A job with its outcome, and its directory relative to the sweep's."""

    job: Job
    directory: str
    outcome: Row

    @property
    def training_steps(self) -> int | None:
        """The control steps of training and validation, or None if the run was stored without that count."""
        return self.outcome["history"][-1].get("steps") or None


def create_jobs(
    worlds: Sequence[WorldSource],
    choices: Choices,
    seeds: int,
    changes: Mapping[str, Any],
    *,
    equalize: bool,
    test_episodes: int | None,
) -> list[Job]:
    """Return a job for each world, setting and seed, in that order. Raise InputError if a setting is invalid."""
    count = len(worlds) * count_combinations(choices) * seeds
    if not 0 < count <= limits.SWEEP_RUNS:
        raise InputError(f"a sweep must have from 1 to {limits.SWEEP_RUNS:,} runs, not {count:,}")
    jobs: list[Job] = []
    for source in worlds:
        settings = create_settings(source, choices, changes)
        if equalize and compares_searches(choices):
            settings = equalize_settings(source, settings, changes)
        settings = [add_python_sensors(setting, source) for setting in settings]
        episode_count = test_episodes or max(setting.world.validation_episodes for setting in settings)
        for setting in settings:
            world = setting.world
            if any(job.setting.columns == setting.columns for job in jobs[::seeds]):
                raise InputError(
                    f"the sweep contains {world.name!r} twice with the settings {setting.label!r}; give each world a "
                    "unique name"
                )
            fingerprint = compute_fingerprint(world)
            if setting.custom_code:
                fingerprint = hashlib.sha256(f"{fingerprint} {setting.label}".encode()).hexdigest()
            rounded_count = world.round_up_episode_count(episode_count) if world.is_random else world.start_count
            jobs += [Job(setting, seed, fingerprint, rounded_count) for seed in range(seeds)]
    return jobs


def run_job(
    world_data: dict[str, Any], seed: int, custom_code: Arguments, test_episodes: int, threads: int | None
) -> tuple[Row, Model]:
    """Train one run, and return its outcome and its champion. The arguments can be sent to a Dask worker."""
    world = load_world(world_data)
    arguments = create_arguments(custom_code, world, seed)
    success_rates: list[float] = []
    start_time = time.perf_counter()
    run = evolve(world, seed, threads=threads, callback=lambda run: success_rates.append(run.success), **arguments)
    outcome = {
        "score": run.model.score,
        "success": run.reached_target,
        "history": run.history,
        "wall_seconds": time.perf_counter() - start_time,
    }
    if world.fitness.success is not None:
        outcome["validation_success_rates"] = success_rates
    # The model holds its module, and a search has no part in scoring.
    scoring_arguments = {key: value for key, value in arguments.items() if key not in ("controller", "search")}
    return score_champion(outcome, run.model, test_episodes, threads, scoring_arguments), run.model


def score_champion(outcome: Row, model: Model, test_episodes: int, threads: int | None, arguments: Arguments) -> Row:
    """Return `outcome` with the score of `model` in `test_episodes` episodes, and with the run's `success`."""

    def compute_score(team_model: Model) -> Row:
        return assess(team_model, episodes=test_episodes, threads=threads, **arguments).to_summary()

    score = outcome["score"]
    if score["episodes"] != test_episodes:
        score = score | compute_score(model)
        if "teams" in score:
            score["teams"] = {team: compute_score(model.get_team_model(team)) for team in score["teams"]}
    success = outcome["success"]
    if model.world.evolution.target is None:
        success = None if score["success"] is None else score["success"] >= SOLVED_RUN_SUCCESS_RATE
    return outcome | {"score": score, "success": success}

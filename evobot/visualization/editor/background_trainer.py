"""Background training that switches to the current world after each edit."""

import threading
from typing import Any

import numpy as np

from evobot.config import limits
from evobot.controllers.model import Model
from evobot.errors import InputError
from evobot.issues import IssueCode, ValidationIssue, get_issues
from evobot.resolve.loader import load_world
from evobot.threads import count_threads_with_window
from evobot.training.evolve import evolve
from evobot.training.run import Run
from evobot.visualization.viewer.champion import create_champion_episode
from evobot.world import World

_JOIN_TIMEOUT_SECONDS = 3.0


class BackgroundTrainer:
    """Runs `evolve` on a worker thread, and publishes the run after each generation in `latest`."""

    def __init__(self) -> None:
        self.latest: Run | None = None
        self.issues: list[ValidationIssue] = []  # the errors of the last failed run
        self._is_stopped = False
        self._requested_world: World | None = None
        self._evolved_world: World | None = None  # the world in which `latest` was trained
        self._wake_event = threading.Event()
        self._thread: threading.Thread | None = None

    def request_world(self, world: World | None) -> None:
        """Switch training to `world`, continuing from the current population. None pauses training."""
        if world is not self._requested_world:
            self._requested_world = world
            self.issues = []
            if not self._thread:
                self._thread = threading.Thread(target=self._run_worker, daemon=True)
                self._thread.start()
            self._wake_event.set()

    def stop_thread(self) -> None:
        """Stop the worker after its current generation, so that interpreter shutdown does not interrupt it."""
        self._is_stopped = True
        self._wake_event.set()
        if self._thread:
            self._thread.join(_JOIN_TIMEOUT_SECONDS)

    def get_current_run(self, world: World) -> Run | None:
        """Return `latest` if it was trained in `world`, and otherwise None. Pausing does not clear `latest`."""
        return self.latest if self._evolved_world is world else None

    def is_restart_required(self, world: World) -> bool:
        """Return whether the latest run's parameters are incompatible with the network of `world`."""
        latest = self.latest
        is_new = world is not self._requested_world and world is not self._evolved_world
        return bool(latest and is_new and _get_warm_start(world, latest) is None)

    def discard_run(self) -> None:
        self.latest = self._evolved_world = None

    def _run_worker(self) -> None:
        while self._wake_event.wait() and not self._is_stopped:
            self._wake_event.clear()
            if world := self._requested_world:
                try:
                    self._evolve_world(world)
                except _EvolutionCancelledError:
                    pass
                except InputError as error:
                    self.issues = get_issues(error)
                except Exception as error:  # report the error in the window, and keep the worker running
                    self.issues = [
                        ValidationIssue((), IssueCode.OTHER, f"evolution raised an unexpected exception: {error!r}")
                    ]

    def _evolve_world(self, world: World) -> None:
        def publish_run(run: Run) -> bool:
            if self._evolved_world is not world:
                create_champion_episode(run, 0).step()  # compile on this thread, so that the UI thread does not block
            if self._requested_world is not world or self._is_stopped:
                raise _EvolutionCancelledError
            self.latest = run
            self._evolved_world = world
            return False

        options: dict[str, Any] = {"callback": publish_run, "threads": count_threads_with_window()}
        if run := self.get_current_run(world):
            evolve(run.world, resume=run, **options)
            return
        warm_start = _get_warm_start(world, self.latest) if self.latest else None
        overrides = {
            "evolution.generations": limits.GENERATIONS,
            "evolution.target": None,
            "evolution.stop_early": False,
        }
        evolve(load_world(world, overrides), start_from=warm_start, **options)


class _EvolutionCancelledError(Exception):
    """Aborts a run immediately, skipping the final assessment of its champion."""


def _get_interfaces(world: World) -> list[tuple[object, ...]]:
    """Return the inputs, outputs and controller config of each team."""
    return [(team_view.inputs, team_view.outputs, team_view.controller) for team_view in world.team_views]


def _get_warm_start(world: World, run: Run) -> Model | np.ndarray | None:
    """Return the champions or population of `run` adapted to `world`, or None if the network shapes differ."""
    if run.others:
        return run.model if _get_interfaces(run.world) == _get_interfaces(world) else None
    population = () if run.population is None else run.population[:-1]
    return adapt_chromosomes(np.vstack([run.chromosome, *population]), run.world, world)


def adapt_chromosomes(chromosomes: np.ndarray, old_world: World, new_world: World) -> np.ndarray | None:
    """Return `chromosomes` remapped from the inputs of `old_world` to those of `new_world`.

    New inputs get zero weights. The result is None if the networks differ other than in their inputs.
    """
    if old_world.controller.type != "dense" or new_world.controller.type != "dense":
        return chromosomes if old_world.parameter_shapes == new_world.parameter_shapes else None
    (unit_count, column_count, *_), *later_layers = old_world.controller.list_layers(old_world)
    new_first_layer, *new_later_layers = new_world.controller.list_layers(new_world)
    memory = old_world.memory
    bias = old_world.controller.bias
    if (later_layers, unit_count, bias, memory) != (
        new_later_layers,
        new_first_layer.units,
        new_world.controller.bias,
        new_world.memory,
    ):
        return None
    # The appended column of zeros is the source for each new input.
    padded_weights = np.pad(
        chromosomes[:, : unit_count * column_count].reshape(-1, unit_count, column_count), ((0, 0), (0, 0), (0, 1))
    )
    column_by_name = {entry.name: column for column, entry in enumerate(old_world.inputs)}
    source_columns = [
        *(column_by_name.get(entry.name, column_count) for entry in new_world.inputs),
        *range(column_count - memory, column_count),
    ]
    return np.hstack(
        [
            padded_weights[:, :, source_columns].reshape(len(padded_weights), -1),
            chromosomes[:, unit_count * column_count :],
        ]
    )

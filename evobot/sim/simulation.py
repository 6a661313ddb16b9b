"""Episodes that Python advances one step at a time: for custom modules and sensors, Gymnasium and the windows."""

import functools
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from evobot.errors import InputError
from evobot.sim.batch import Batch
from evobot.sim.jit.decorators import get_specialization, inlined, kernel
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import VECTOR_WIDTH
from evobot.sim.program import Program
from evobot.sim.python_sensors.reader import PythonSensorReader
from evobot.sim.state import EpisodeBatch, State, compute_team_means, get_measures_dtype
from evobot.sim.step import (
    advance_episodes,
    begin_episode,
    get_slot_episode,
    read_sensors,
    run_controller,
    update_measures,
    update_poses,
)
from evobot.sim.trajectories import NOT_RECORDED, Trajectories, record_step
from evobot.world import World


@dataclass(frozen=True)
class _StepContext(NativeStruct):
    """The arguments of a step in one struct, as each argument from Python costs about as much as one lane's step."""

    program: Program
    state: State
    team: State
    recording: Trajectories
    means: np.ndarray


@inlined
def _update_outputs(context: _StepContext, slot: int) -> None:
    """Record the step of `slot` if recording is enabled, and update its row of `context.means`."""
    if len(context.recording.poses):
        update_poses(context.program, slot)
        record_step(context.team, slot, context.recording, slot)
    update_measures(context.program, context.state, slot)
    compute_team_means(context.team, slot, context.means[slot])


@kernel
def _restart_slots(context: _StepContext, start_indices: np.ndarray) -> None:
    for slot in range(len(start_indices)):
        if start_indices[slot] >= 0:
            begin_episode(context.program, context.state, slot, start_indices[slot])
            _update_outputs(context, slot)
    read_sensors(context.program, context.state)


@kernel
def _step_slots(context: _StepContext) -> int:
    advance_episodes(context.program, context.state)
    running_count = 0
    for slot in range(len(context.means)):
        if get_slot_episode(context.state, slot).changed:
            _update_outputs(context, slot)
            running_count += get_slot_episode(context.state, slot).running > 0
    read_sensors(context.program, context.state)
    return running_count


@kernel
def _compute_team_means_kernel(team: State, slot: int, means: np.ndarray) -> None:
    compute_team_means(team, slot, means)


@kernel
def _update_poses_kernel(program: Program, slot: int) -> None:
    update_poses(program, slot)


@kernel
def _update_all_poses_kernel(program: Program, slot_mask: np.ndarray) -> None:
    for slot in range(len(slot_mask)):
        if slot_mask[slot]:
            update_poses(program, slot)


@kernel
def _run_controller_kernel(program: Program) -> None:
    run_controller(program)


class Simulation:
    """Concurrent episodes, observed and controlled as the team `world.team_index`.

    Each other team uses the genes that `world` stores for it, or else the commands written to `get_team_commands`.

    Args:
        world: The world to simulate.
        episode_batch: The starts.
        slot_count: The number of concurrent episodes.
        steps: The maximum episode length in control steps.
        full_physics: Whether to call Pymunk even when no contact is possible.
        recording: The recording buffers.
        chromosome: Genes for the team's built-in controller, which `compute_policy_commands` runs.
        controls_all_teams: Whether every team gets a built-in controller, whose genes `load_genes` must set.

    Attributes:
        readings: One row for each of the team's robots, ordered by slot. Each step overwrites it.
        measures: One record for each slot. Each step overwrites it.
        means: A (slots, measures) float64 view of `measures`.
    """

    def __init__(
        self,
        world: World,
        episode_batch: EpisodeBatch,
        slot_count: int,
        steps: int,
        *,
        full_physics: bool = False,
        recording: Trajectories = NOT_RECORDED,
        chromosome: np.ndarray | None = None,
        controls_all_teams: bool = False,
    ) -> None:
        self.world = world
        self.episode_batch = episode_batch
        self._recording = recording
        self._sensor_readers = [
            PythonSensorReader(team_view, slot_count) for team_view in world.team_views if team_view.python_sensors
        ]
        team_genes: dict[int, ArrayLike | None] = {
            team_index: team_view.stored_genes for team_index, team_view in enumerate(world.team_views)
        }
        team_genes[world.team_index] = chromosome
        controlled_teams = {team_index: genes for team_index, genes in team_genes.items() if genes is not None}
        self.batch = Batch(world, slot_count, team_genes if controls_all_teams else controlled_teams)
        self.batch.set_options(steps, full_physics)
        for team_index, genes in controlled_teams.items():
            for controller in self.batch.controllers[team_index]:
                cast(Any, controller.data).genes[...] = np.reshape(genes, (-1, 1))
        self.controller: Any = None if chromosome is None else self.batch.controllers[world.team_index][0].data
        self.means = np.zeros((slot_count, len(get_measures_dtype(world))))
        self._failed_slots: set[int] = set()  # those whose step an exception interrupted, until they restart
        self._create_views()

    def _create_views(self) -> None:
        self._context: _StepContext | None = None
        self._bound_episode_batch: EpisodeBatch | None = None
        self._bound_step: Any = None  # the step kernel, bound to the context of `_bound_episode_batch`
        self._subject_state = self.batch.subject_state
        self.measures = self.means.view(get_measures_dtype(self.world))[:, 0]
        self.readings = self.get_team_readings(self.world.team_index)
        self._commands = self.get_team_commands(self.world.team_index)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(("_context", "_bound_step"))

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """Restore `attributes` and recreate the views, because a copied view is an independent array."""
        vars(self).update(attributes)
        self._create_views()

    def get_team_readings(self, team_index: int) -> np.ndarray:
        """Return a (robots of all slots, inputs) view of the readings of team `team_index`."""
        state = self.batch.teams[team_index]
        return state.readings[: len(self.means) * state.team_size, : len(self.world.team_views[team_index].inputs)]

    def get_team_commands(self, team_index: int) -> np.ndarray:
        """Return a writable (robots of all slots, outputs) view of the commands of team `team_index`."""
        state = self.batch.teams[team_index]
        return state.commands[: len(self.means) * state.team_size]

    def get_team_measures(self, team_index: int, slot: int) -> np.ndarray:
        """Return the measure record of team `team_index` in `slot`."""
        dtype = get_measures_dtype(self.world.team_views[team_index])
        means = np.empty(len(dtype))
        _compute_team_means_kernel(self.batch.teams[team_index], slot, means)
        return means.view(dtype)[0]

    def load_genes(self, team_index: int, chromosomes: np.ndarray) -> None:
        """Copy row i of `chromosomes` to the controller of each robot of team `team_index` in slot i."""
        genes = np.repeat(chromosomes, self.world.team_sizes[team_index], axis=0)
        controllers = self.batch.controllers[team_index]
        for first_lane, controller in zip(range(0, len(genes), VECTOR_WIDTH), controllers, strict=False):
            block = genes[first_lane : first_lane + VECTOR_WIDTH]
            cast(Any, controller.data).genes[:, : len(block)] = block.T

    def restart_episodes(self, start_indices: ArrayLike) -> None:
        """Begin episode `start_indices[slot]` of `episode_batch` in each slot. A slot with index -1 is unchanged.

        Raises:
            InputError: `start_indices` does not have one index per slot, or an index is out of range.
        """
        start_indices = np.ascontiguousarray(start_indices, np.int64)
        if start_indices.shape != self.measures.shape or start_indices.max() >= self.episode_batch.count:
            raise InputError(
                f"start_indices: expected one index below {self.episode_batch.count} for each of "
                f"{len(self.measures)} slots, got {start_indices}"
            )
        program = self.batch.get_program(self.episode_batch, needs_motion=False)
        _restart_slots(self._get_context(program), start_indices)
        if self._failed_slots:
            self._failed_slots.difference_update(np.flatnonzero(start_indices >= 0).tolist())
        if self._sensor_readers:
            self._read_python_sensors(start_indices >= 0, is_start=True)

    def _read_python_sensors(self, slot_mask: np.ndarray, is_start: bool) -> None:
        """Update the Python sensors' readings in the slots of `slot_mask`, which have just begun or advanced."""

        @functools.cache
        def get_poses() -> np.ndarray:
            _update_all_poses_kernel(self.batch.get_program(self.episode_batch, needs_motion=False), slot_mask)
            return self.batch.state.poses

        try:
            for reader in self._sensor_readers:
                team = self.batch.teams[reader.world.team_index]
                reader.update_readings(self.episode_batch.scene, team, slot_mask, is_start, get_poses)
        except Exception:
            self._failed_slots.update(np.flatnonzero(slot_mask).tolist())
            raise

    def _get_context(self, program: Program) -> _StepContext:
        if not self._context or self._context.program is not program:
            self._context = _StepContext(program, self.batch.state, self._subject_state, self._recording, self.means)
        return self._context

    def compute_policy_commands(self) -> np.ndarray:
        """Return the chromosome's commands for the current readings, which are identical to those in training."""
        _run_controller_kernel(self.batch.get_program(self.episode_batch, needs_motion=False))
        return self._commands.copy()

    def step(self, commands: ArrayLike) -> int:
        """Advance the running episodes with (robots, outputs) `commands`, and return the running episode count.

        An exception in compiled code propagates. Later calls raise RuntimeError until every slot has restarted.
        """
        if self._failed_slots:
            raise RuntimeError("an exception interrupted an earlier step; reset every episode before the next step")
        self._commands[...] = commands
        if self.episode_batch is not self._bound_episode_batch:
            context = self._get_context(self.batch.get_program(self.episode_batch))
            self._bound_episode_batch = self.episode_batch
            self._bound_step = functools.partial(get_specialization(_step_slots, context), context)
        advancing_mask = self.get_episode_field("running") > 0 if self._sensor_readers else None
        try:
            running_count = self._bound_step()
        except Exception:
            self._failed_slots = set(range(len(self.means)))
            raise
        if advancing_mask is not None:
            self._read_python_sensors(advancing_mask, is_start=False)
        return running_count

    def get_episode_field(self, field: str) -> np.ndarray:
        """Return a (slots,) copy of the `EPISODE` field `field`, such as "running" or "step"."""
        state = self._subject_state
        return state.episodes.get_column(field)[: len(self.readings) : state.team_size]

    def get_poses(self, slot: int) -> np.ndarray:
        """Return a copy of the (bodies, 3) poses in `slot`, in the format of `Trajectories.poses`."""
        _update_poses_kernel(self.batch.get_program(self.episode_batch, needs_motion=False), slot)
        return self.batch.state.poses[slot].copy()

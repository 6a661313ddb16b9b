"""A batch: one thread's episodes, with the components that simulate them."""

import dataclasses
import functools
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from evobot.sim.builders import get_builder
from evobot.sim.controllers import build_controller_component
from evobot.sim.jit.lanes import allocate_aligned
from evobot.sim.jit.precompiler import Call
from evobot.sim.jit.vector import VECTOR_WIDTH
from evobot.sim.physics.chipmunk.engine import Engine, EngineOwner
from evobot.sim.program import Component, ComponentGroup, PhaseComponents, Program, link_program
from evobot.sim.state import EpisodeBatch
from evobot.world import World


class Batch:
    """The state and components of `slot_count` concurrent episodes.

    Args:
        world: The world to simulate.
        slot_count: The minimum number of slots.
        controlled_teams: The indices of the teams whose commands come from their built-in controllers.

    Attributes:
        state: The state of all lanes.
        teams: Each team's view of `state`.
        controllers: For each controlled team, one controller component per VECTOR_WIDTH lanes.
        genes: The genes of all controllers. A lane's genes are in column `lane % VECTOR_WIDTH`, from row
            `gene_rows[lane]`.
        rollout_kernel: The rollout kernel's specialization for this batch, cached by `run_rollouts` on first use.
    """

    def __init__(self, world: World, slot_count: int, controlled_teams: Collection[int] = ()) -> None:
        builder: Any = get_builder(world)
        self.world = world
        if controlled_teams and sum(world.team_sizes) == 1:
            slot_count = -(-slot_count // VECTOR_WIDTH) * VECTOR_WIDTH
        self.state, self.teams = builder.create_states(slot_count)
        self.first_lanes = np.cumsum([0, *(len(team.measures) for team in self.teams)]).tolist()
        self._shared_components: PhaseComponents = builder.build_shared_components(len(self.state.members))
        team_views: Sequence[World] = world.team_views
        self._team_components: list[PhaseComponents] = [
            get_builder(team_view).build_team_components(len(team.measures))
            for team_view, team in zip(team_views, self.teams, strict=True)
        ]
        self._build_controllers(controlled_teams)
        self._episode_batch: EpisodeBatch | None = None  # keeps alive the scene whose address `_program` holds
        self._engine: Any = None
        self._program: Any = None
        self._groups: list[ComponentGroup] = []  # keeps alive the other structs whose addresses `_program` holds
        self.rollout_kernel: Callable[..., bool] | None = None
        self._validate_measures()

    def _validate_measures(self) -> None:
        """Raise NotImplementedError if the world has a measure that no component writes."""
        phases = self._team_components[self.world.team_index]
        implemented = {name for phase in phases for component in phase for name in component.measures}
        if missing := set(self.world.measures) - implemented:
            names = ", ".join(sorted(missing))
            raise NotImplementedError(f"no component in sim/metrics lists {names} in its `measures`")

    def _build_controllers(self, controlled_teams: Collection[int]) -> None:
        """Set `controllers`, `genes` and `gene_rows`."""
        blocks = [
            (team_index, first_lane)
            for team_index in controlled_teams
            for first_lane in range(self.first_lanes[team_index], self.first_lanes[team_index + 1], VECTOR_WIDTH)
        ]
        gene_counts = [self.world.team_views[team_index].gene_count for team_index, _ in blocks]
        row_offsets = np.cumsum([0, *gene_counts]).tolist()
        self.genes = allocate_aligned((row_offsets[-1], VECTOR_WIDTH), np.float32)
        self.gene_rows = np.zeros(self.first_lanes[-1], np.int64)
        self.controllers: dict[int, list[Component]] = {team_index: [] for team_index in controlled_teams}
        for (team_index, first_lane), first_row, end_row in zip(blocks, row_offsets, row_offsets[1:], strict=False):
            controller: Any = build_controller_component(self.world.team_views[team_index])
            data = dataclasses.replace(controller.data, genes=self.genes[first_row:end_row])
            self.controllers[team_index].append(controller._replace(data=data))
            self.gene_rows[first_lane : first_lane + VECTOR_WIDTH] = first_row

    def __getstate__(self) -> dict[str, Any]:
        """Return the attributes without the program and the Pymunk objects, which a copy rebuilds.

        The Pymunk objects hold no state between steps.
        """
        unlinked = dict.fromkeys(("_episode_batch", "_engine", "_program", "_groups", "rollout_kernel"))
        cached_names = ("pymunk_owner", "_engines")
        return {name: value for name, value in vars(self).items() if name not in cached_names} | unlinked

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self.state, self.teams = get_builder(self.world).restore_team_views(self.state, self.teams)

    @property
    def subject_state(self) -> Any:
        """The state of the team `world.team_index`."""
        return self.teams[self.world.team_index]

    @property
    def subject_sensors(self) -> Sequence[Component]:
        """The sensor components of the team `world.team_index`."""
        return self._team_components[self.world.team_index].sense

    @functools.cached_property
    def pymunk_owner(self) -> EngineOwner:
        return get_builder(self.world).create_engine_owner()

    @functools.cached_property
    def _engines(self) -> weakref.WeakKeyDictionary[EpisodeBatch, Engine]:
        """The engine of each episode batch, cached because training alternates between a few batches."""
        return weakref.WeakKeyDictionary()

    def set_options(self, max_steps: int, full_physics: bool = False) -> None:
        """Limit episodes to `max_steps`. If `full_physics`, call Pymunk even when no contact is possible."""
        self.state.options[...] = max_steps, full_physics

    def get_program(
        self, episode_batch: EpisodeBatch, needs_motion: bool = True, kernel_calls: Sequence[Call] = ()
    ) -> Program:
        """Return the program that runs the episodes of `episode_batch`, and link it if necessary.

        If `needs_motion` is False, the program may omit the motion component, which avoids Pymunk and compiles less.
        `kernel_calls` are passed to `link_program`.
        """
        if episode_batch is self._episode_batch and (self._engine or not needs_motion):
            return self._program
        is_linked = bool(self._engine)
        if needs_motion or is_linked:
            self._select_engine(episode_batch)
        if is_linked:
            # Only two addresses depend on the episode batch: the scene, and the engine of the last physics component.
            self._program.physics["data"][-1] = self._engine.address
            self._program = dataclasses.replace(self._program, scene=episode_batch.scene.address)
        else:
            builder = get_builder(self.world)
            physics = list(self._shared_components.physics)
            if needs_motion:
                physics.append(builder.build_motion_component(self._engine))
            shared_group = ComponentGroup(self.state, 0, self._shared_components._replace(physics=physics))
            self._groups = [*self._build_team_groups(), shared_group]
            self._program = link_program(episode_batch.scene, self._groups, builder.write_poses, kernel_calls)
        self._episode_batch = episode_batch
        return self._program

    def _select_engine(self, episode_batch: EpisodeBatch) -> None:
        """Set `_engine` to an engine for the layouts of `episode_batch`, unless it already has those layouts."""
        if self._engine and self._episode_batch and self._episode_batch.layouts == episode_batch.layouts:
            return
        if episode_batch not in self._engines:
            self._engines[episode_batch] = self.pymunk_owner.create_engine(episode_batch.layouts)
        self._engine = self._engines[episode_batch]

    def _build_team_groups(self) -> list[ComponentGroup]:
        """Return a group for each team and each controller, whose state has only its own readings and commands."""
        team_fields = zip(self.teams, self.first_lanes, self._team_components, strict=False)
        groups = [ComponentGroup(*fields) for fields in team_fields]
        for team_index, controllers in self.controllers.items():
            state = self.teams[team_index]
            phase = "act" if team_index == self.world.team_index else "opponents"
            for offset, controller in zip(range(0, len(state.commands), VECTOR_WIDTH), controllers, strict=True):
                lanes = slice(offset, offset + VECTOR_WIDTH)
                view = dataclasses.replace(state, readings=state.readings[lanes], commands=state.commands[lanes])
                components = PhaseComponents(**{phase: [controller]})
                groups.append(ComponentGroup(view, self.first_lanes[team_index] + offset, components))
        return groups

    def release_episode_batch(self) -> None:
        """Drop the reference to the last episode batch if it has generated layouts, which can be large."""
        if self._episode_batch and len(self._episode_batch.layouts) > 1:
            self._episode_batch = None

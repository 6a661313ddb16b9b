"""Simulates the individuals of one generation concurrently, each in its own copy of the same episode.

The simulation is separate from training. It reads only `Run.population`, which every algorithm provides, so it cannot
affect a result.
"""

import math
from collections import deque
from typing import Any

import numpy as np

from evobot.config.planner_sensors import PlannerSensor
from evobot.controllers.model import Model
from evobot.controllers.stepping import StepPolicy
from evobot.evaluation.scoring import compute_success_mask, get_scoring_formulas
from evobot.seeds import EVALUATE
from evobot.sim.builders import get_builder, sample_episodes
from evobot.sim.core.floors import get_floor_shape
from evobot.sim.jit.vector import VECTOR_WIDTH
from evobot.sim.simulation import Simulation
from evobot.training.run import Run
from evobot.visualization.rendering.episode import EpisodeView
from evobot.world import World
from evobot.world.arena import Arena

# The limits on all displayed individuals together, which bound the frame time and the memory usage.
_MAX_INDIVIDUALS = 500
_MAX_ROBOTS = 1_200
_MAX_BODIES = 20_000
_MAX_GENES = 2_000_000
_MAX_GRID_CELLS = 64_000_000  # in planners' maps and brushes' floors
_MAX_TRAIL_STEPS = 150
_LEADER_INTERVAL_SECONDS = 0.5  # the minimum time between changes of a running leader, which prevents flicker


def count_displayed_individuals(run: Run) -> int:
    """Return the number of rows of `run.population` that a `PopulationEpisode` simulates."""
    assert run.population is not None
    world = run.world
    gene_count = sum(len(team.chromosome) for team in (run, *run.others))
    max_count = min(
        _MAX_INDIVIDUALS,
        _MAX_ROBOTS // sum(world.team_sizes),
        _MAX_BODIES // get_builder(world).bodies,
        _MAX_GENES // gene_count,
        _MAX_GRID_CELLS // max(_count_grid_cells(world), 1),
    )
    return min(len(run.population), max(max_count, 1))


def select_chromosomes(run: Run, count: int) -> np.ndarray:
    """Return a copy of `count` evenly spaced rows of `run.population`. Rows repeat if it has fewer than `count`."""
    assert run.population is not None
    return run.population[np.arange(count) * len(run.population) // count]


def _count_grid_cells(world: World) -> int:
    """Return the number of map cells and floor cells in the state of one episode."""
    if not isinstance(world, Arena):
        return 0
    return math.prod(get_floor_shape(world)) + sum(
        team.robot.count * math.ceil(math.prod(world.size) / sensor.cell**2)
        for team in world.all_teams
        for sensor in team.robot.sensors
        if isinstance(sensor, PlannerSensor)
    )


class PopulationEpisode:
    """One full-length episode of a generation, with one slot per individual.

    In co-evolution, slot i has individual i of every team. The counts and the leader refer to the team of `run`.

    Args:
        run: A run whose `population` is not None.
        episode_index: The index of a held-out episode.

    Attributes:
        chromosomes: The (slots, genes) individuals of the team of `run`.
        poses: The (slots, bodies, 3) poses of the current step.
        previous_poses: The poses of the previous step.
        step_count: The number of control steps since the start.
        is_running: The (slots,) mask of episodes that have neither terminated nor reached the time limit.
        is_terminated: The (slots,) mask of episodes that the world's rules ended, such as by a collision or a goal.
        is_successful: The (slots,) mask of episodes that are over and satisfy `fitness.success`.
        leader_slot: The running individual with the highest fitness so far, or the best of all once none is running.
    """

    poses: np.ndarray
    previous_poses: np.ndarray
    _trail: deque[np.ndarray]  # the (slots, 3) poses of the team's first robot in recent steps

    def __init__(self, run: Run, episode_index: int) -> None:
        self.run = run
        self.world = world = run.model.world if run.others else run.world  # opponents with genes get controllers
        self.chromosomes = select_chromosomes(run, count_displayed_individuals(run))
        start_count = world.start_count if world.has_fixed_starts else 1
        self._start_index = episode_index % start_count
        self._policy: StepPolicy | None = None
        self._weights_by_slot: dict[int, dict[str, np.ndarray]] = {}
        self.simulation = Simulation(
            world,
            sample_episodes(world, (EVALUATE, episode_index, run.seed), start_count),
            len(self.chromosomes),
            world.count_steps(world.episode.seconds),
            chromosome=None if run.config.custom_controller else run.chromosome,
        )
        for team in run.others if run.config.custom_controller else (run, *run.others):
            self.simulation.load_genes(team.world.team_index, select_chromosomes(team, len(self.chromosomes)))
        self.restart()
        self.step()  # compiles and links the physics on this thread, so that a window's first step does not block
        self.restart()

    def restart(self) -> None:
        """Return every individual to the first step."""
        slot_count = len(self.chromosomes)
        self.simulation.restart_episodes(np.full(slot_count, self._start_index))
        if custom_controller := self.run.config.custom_controller:
            self._policy = custom_controller.create_policy(self.chromosomes, 1)
        self.step_count = 0
        self.is_running = np.ones(slot_count, bool)
        self.is_terminated = np.zeros(slot_count, bool)
        self.is_successful = np.zeros(slot_count, bool)
        self.leader_slot = 0
        self._next_leader_step = 0
        self._reset_poses()

    @property
    def is_over(self) -> bool:
        """Whether no individual is running."""
        return not self.is_running.any()

    @property
    def seconds(self) -> float:
        """The simulated time since the start."""
        return self.step_count * self.world.step_seconds

    @property
    def remaining_count(self) -> int:
        """The number of individuals that have not terminated, including those that reached the time limit."""
        return int(np.count_nonzero(~self.is_terminated))

    def step(self) -> None:
        """Advance every running individual by one control step."""
        if self.is_over:
            return
        self._step_simulation()
        self.previous_poses = self.poses
        self.poses = self.poses.copy()
        for slot in np.flatnonzero(self.is_running).tolist():
            self.poses[slot] = self.simulation.get_poses(slot)
        self._trail.append(self.poses[:, self._robot_index].copy())
        self._update_status()
        if self.is_over:
            self.previous_poses = self.poses

    def skip_to_end(self) -> None:
        """Advance until no individual is running. This is faster than `step`, and leaves no trail."""
        if self.is_over:
            return
        while self._step_simulation():
            pass
        self._reset_poses()
        self._update_status()

    def interpolate_poses(self, interpolation: float) -> np.ndarray:
        """Return the poses between the previous step, at `interpolation` 0, and the current one, at 1."""
        return self.previous_poses + (self.poses - self.previous_poses) * interpolation

    def create_leader_view(self) -> EpisodeView:
        """Return a view of the leader's current step, with its recent trail."""
        simulation = self.simulation
        view = EpisodeView(simulation, self.leader_slot, simulation.episode_batch, self._start_index)
        view.poses = self.poses[self.leader_slot]
        view.previous_poses = self.previous_poses[self.leader_slot]
        view.trail = deque(poses[self.leader_slot] for poses in self._trail)
        return view

    def get_leader_network(self) -> tuple[dict[str, np.ndarray], list[np.ndarray]]:
        """Return the weights and the last activations of the leader's built-in controller."""
        world = self.world
        block_index, lane = divmod(self.leader_slot * world.team_sizes[world.team_index], VECTOR_WIDTH)
        controller: Any = self.simulation.batch.controllers[world.team_index][block_index].data
        if self.leader_slot not in self._weights_by_slot:
            self._weights_by_slot[self.leader_slot] = Model.from_genes(
                world, self.chromosomes[self.leader_slot]
            ).weights
        return self._weights_by_slot[self.leader_slot], controller.get_activations(lane)

    @property
    def _robot_index(self) -> int:
        """The body index of the team's first robot."""
        return sum(self.world.team_sizes[: self.world.team_index])

    def _step_simulation(self) -> int:
        """Advance the simulation by one control step, and return the running episode count."""
        simulation = self.simulation
        self.step_count += 1
        return simulation.step(self._policy(simulation) if self._policy else simulation.compute_policy_commands())

    def _reset_poses(self) -> None:
        self.poses = np.array([self.simulation.get_poses(slot) for slot in range(len(self.chromosomes))])
        self.previous_poses = self.poses
        self._trail = deque([self.poses[:, self._robot_index].copy()], _MAX_TRAIL_STEPS)

    def _update_status(self) -> None:
        """Update the masks and the leader from the simulation."""
        simulation = self.simulation
        was_running = self.is_running
        self.is_running = simulation.get_episode_field("running") > 0
        measures = {name: simulation.measures[name] for name in self.world.measures}
        if (was_running != self.is_running).any():
            self.is_terminated = ~self.is_running & (simulation.get_episode_field("ended") > 0)
            self.is_successful = ~self.is_running & compute_success_mask(self.world, measures)
        if self.step_count >= self._next_leader_step or not self.is_running[self.leader_slot]:
            self._next_leader_step = self.step_count + self.world.count_steps(_LEADER_INTERVAL_SECONDS)
            self._select_leader(get_scoring_formulas(self.world)[0](measures))

    def _select_leader(self, fitness: np.ndarray) -> None:
        """Set `leader_slot` from the (slots,) `fitness`. Ties keep the current leader."""
        fitness = np.where(np.isfinite(fitness), fitness, -np.inf)
        candidates = np.flatnonzero(self.is_running | self.is_over)
        best_slots = candidates[fitness[candidates] == fitness[candidates].max()]
        if self.leader_slot not in best_slots:
            self.leader_slot = int(best_slots[0])

"""Step-by-step episodes under a controller that runs in Python, and the adapter for a controller function."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from evobot.errors import InputError, get_callable_name
from evobot.sim.rollout import get_stored_opponent_genes
from evobot.sim.simulation import Simulation
from evobot.sim.state import EpisodeBatch
from evobot.sim.trajectories import Trajectories
from evobot.world import World

# Returns (robots, outputs) commands for a simulation's current readings. It is stateful, so use it for one simulation.
StepPolicy = Callable[[Simulation], np.ndarray]


def run_episodes(
    world: World,
    episode_batch: EpisodeBatch,
    start_indices: np.ndarray,
    max_steps: int,
    full_physics: bool,
    recording: Trajectories,
    policy: StepPolicy,
) -> np.ndarray:
    """Run the episodes at `start_indices` under `policy`, and return their measures in the shape of `start_indices`."""
    get_stored_opponent_genes(world)  # raises if an opponent has no controller
    simulation = Simulation(
        world, episode_batch, start_indices.size, max_steps, full_physics=full_physics, recording=recording
    )
    simulation.restart_episodes(start_indices.ravel())
    while simulation.step(policy(simulation)):
        pass
    return simulation.measures.reshape(start_indices.shape)


class Readings(np.ndarray):
    """One robot's inputs, which can be indexed by input name as well as by NumPy indices."""

    columns: dict[str, int]

    def __array_finalize__(self, source: Any) -> None:
        self.columns = getattr(source, "columns", {})

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and key not in self.columns:
            raise InputError(
                f"readings[{key!r}]: the robot has no such input. Valid inputs: {', '.join(self.columns):.600}"
            )
        return self.view(np.ndarray)[self.columns[key] if isinstance(key, str) else key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)


class FunctionController:
    """Adapts `function(readings)`, which returns one robot's commands.

    A function with a parameter `memory` also receives a per-robot dict that is empty when an episode starts.
    """

    gene_count = 0

    def __init__(self, function: Callable[..., Any], world: World) -> None:
        self.function = function
        self.world = world
        self._columns = {entry.name: column for column, entry in enumerate(world.inputs)}
        signature = inspect.signature(function)
        self._has_memory = "memory" in signature.parameters
        try:
            signature.bind(None, **({"memory": {}} if self._has_memory else {}))
        except TypeError:
            raise InputError(
                f"{get_callable_name(function)}: must have the signature (readings) or (readings, memory)"
            ) from None

    def create_policy(
        self, chromosomes: np.ndarray, episode_count: int, episode_index: int | None = None
    ) -> StepPolicy:
        """Return a policy that calls the function for each running robot.

        The arguments are unused, and match those of `CustomController.create_policy`.
        """
        memories: dict[int, dict[Any, Any]] = {}
        outputs = self.world.outputs

        def compute_commands(simulation: Simulation) -> np.ndarray:
            rows = simulation.readings.astype(float)
            commands = np.zeros((len(rows), len(outputs)), np.float32)
            running = simulation.get_episode_field("running")
            for robot_index in np.flatnonzero(running.repeat(len(rows) // len(running))).tolist():
                readings = rows[robot_index].view(Readings)
                readings.columns = self._columns
                kwargs = {"memory": memories.setdefault(robot_index, {})} if self._has_memory else {}
                commands[robot_index] = self._validate_commands(self.function(readings, **kwargs), outputs)
            return commands

        return compute_commands

    def _validate_commands(self, commands: Any, outputs: tuple[str, ...]) -> Any:
        """Return `commands`, with an action name converted to one-hot. Raise InputError for NaN or a wrong length."""
        is_discrete = self.world.has_discrete_actions
        if is_discrete and isinstance(commands, str) and commands in outputs:
            return [commands == name for name in outputs]
        try:
            if len(commands) == len(outputs) and all(float(value) == float(value) for value in commands):
                return commands
        except TypeError, ValueError:
            pass
        expected = f"{len(outputs)} numbers ({', '.join(outputs)}){', or one of those names' if is_discrete else ''}"
        raise InputError(f"{get_callable_name(self.function)}: must return {expected}, not {commands!r:.80}")

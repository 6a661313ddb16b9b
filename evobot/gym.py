"""Any world as a Gymnasium environment. Importing this module registers `evobot/World-v0`.

An episode's rewards add up to the fitness formula's value: each is the change in that value over one step.
"""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from evobot.errors import InputError, require_extra, validate_integer

require_extra("gym", "gymnasium")

import gymnasium
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from evobot.evaluation.scoring import get_scalar_fitness_function, get_scoring_formulas
from evobot.names import qualify_name
from evobot.resolve.loader import WorldSource
from evobot.sim.rollout import get_stored_opponent_genes
from evobot.sim.sensor_binding import Sensors, add_sensors
from evobot.sim.stream import EpisodeStream
from evobot.validation.emit import emit_world_warnings
from evobot.world import World
lazy from evobot.visualization.plots.render import render_lane

_ONE_HOT_ACTIONS = np.eye(3, dtype=np.float32)
RENDER_WIDTH = 640
FITNESS_NOT_FINITE = "fitness_not_finite"  # a key of `info`
_RESERVED_INFO_KEYS = (FITNESS_NOT_FINITE, "final_obs", "final_info")


class _WorldEnvMixin:
    """The setup, action validation and rendering that the single and the vector environment share."""

    metadata: dict[str, Any]
    np_random: np.random.Generator

    def _initialize(
        self, world: WorldSource, lane_count: int, render_mode: str | None, sensors: Sensors | None
    ) -> tuple[gymnasium.Space, gymnasium.Space]:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode: should be None or 'rgb_array', not {render_mode!r}")
        self.world = add_sensors(world, sensors)
        self.render_mode = render_mode
        if self.world.team_sizes[self.world.team_index] > 1:
            raise InputError(
                "world: Gymnasium controls one robot, but this team has several; use evobot.pettingzoo.parallel_env"
            )
        get_stored_opponent_genes(self.world)  # raises InputError if an opponent team has no controller
        self.metadata = self.metadata | {"render_fps": get_render_fps(self.world)}
        emit_world_warnings(self.world)
        self._info_keys = get_info_keys(self.world)
        self._stream = EpisodeStream(self.world, lane_count)
        self._formula = get_scoring_formulas(self.world)[0]
        return create_spaces(self.world)

    def _convert_actions(self, actions: Any, shape: tuple[int, ...]) -> Any:
        """Validate `actions` for a batch of `shape`, and return them as commands. Discrete actions become one-hot."""
        if self.world.has_discrete_actions:
            actions = np.asarray(actions)
            if actions.shape != shape or actions.dtype.kind not in "iu" or not 0 <= actions.min() <= actions.max() <= 2:
                raise InputError(
                    f"action: should be 0 (jump), 1 (duck) or 2 (run), in shape {shape}, not {actions!r:.60}"
                )
            return _ONE_HOT_ACTIONS[actions]
        return validate_action("action", actions, shape, self.world)

    def _render_lane(self, lane: int) -> np.ndarray:
        return render_lane(self._stream, lane, RENDER_WIDTH)


class WorldEnv(_WorldEnvMixin, gymnasium.Env):
    """One world as a Gymnasium environment.

    An arena's action is its commands, from -1 to 1. A runner's is 0 to jump, 1 to duck or 2 to run. `sensors`
    adds Python sensors to the observation, as in `add_sensors`.
    """

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 10}  # type: ignore[misc]

    def __init__(
        self, world: WorldSource = "arena", render_mode: str | None = None, sensors: Sensors | None = None
    ) -> None:
        self.observation_space, self.action_space = self._initialize(world, 1, render_mode, sensors)
        self._fitness = 0.0
        # The shape of an action that needs no conversion.
        self._fast_path_shape = None if self.world.has_discrete_actions else self.action_space.shape
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compute_fitness": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """Restore `attributes`, and recreate what cannot be pickled: the array views and the fitness function."""
        vars(self).update(attributes)
        simulation = self._stream.simulation
        self._readings = simulation.readings[0]
        self._means = simulation.means[0]
        self._compute_fitness = get_scalar_fitness_function(self.world)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode. In a world with fixed starts, `options={"start": i}` selects start `i`."""
        super().reset(seed=seed)
        start = (options or {}).get("start")
        self._stream.restart_episodes([0], [self.np_random], [seed is not None], start)
        self._fitness = 0.0
        return self._readings.copy(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Advance one control step.

        At the end of an episode, `info` holds its measures. After a step at which the formula's value is NaN or
        infinite, the reward is 0 and `info["fitness_not_finite"]` is True.

        Raises:
            InputError: `action` has the wrong shape, or is not finite. The episode is unchanged.
        """
        simulation = self._stream.simulation
        previous_fitness = self._fitness
        is_float_array = (
            type(action) is np.ndarray and action.shape == self._fast_path_shape and action.dtype.kind == "f"
        )
        if not (is_float_array and math.isfinite(sum(action.tolist()))):  # much faster than np.isfinite
            action = self._convert_actions(action, ())
        running = self._stream.step(action)
        measures = self._means.tolist()
        info: dict[str, Any] = {}
        if abs(value := self._compute_fitness(measures)) < math.inf:
            self._fitness = value
        else:
            info[FITNESS_NOT_FINITE] = True
        if running:
            return self._readings.copy(), self._fitness - previous_fitness, False, False, info
        terminated = bool(simulation.get_episode_field("ended")[0])
        values = dict(zip(simulation.measures.dtype.names, measures, strict=True))
        info |= {key: values[name] for name, key in self._info_keys.items()}
        return self._readings.copy(), self._fitness - previous_fitness, terminated, not terminated, info

    def render(self) -> Any:
        return self._render_lane(0) if self.render_mode else None


class WorldVectorEnv(_WorldEnvMixin, VectorEnv):
    """A batch of environments that steps in one compiled call. With equal seeds, it matches a SyncVectorEnv.

    Args:
        num_envs: The number of environments.
        world: A bundled name, a path, a dict or a world.
        render_mode: None or "rgb_array".
        max_episode_steps: The number of steps after which an episode is truncated, if the world's own limit is later.
        autoreset_mode: When an environment whose episode has ended is reset, as in Gymnasium's `AutoresetMode`.
        sensors: Python sensors, as in `add_sensors`.
    """

    metadata: ClassVar = WorldEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(
        self,
        num_envs: int = 1,
        world: WorldSource = "arena",
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        sensors: Sensors | None = None,
    ) -> None:
        self.num_envs = validate_integer("num_envs", num_envs, 1, 100_000)
        self.single_observation_space, self.single_action_space = self._initialize(
            world, num_envs, render_mode, sensors
        )
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.autoreset_mode = self.metadata["autoreset_mode"] = AutoresetMode(autoreset_mode)
        unlimited = max_episode_steps in (None, -1)
        self._step_limit = np.inf if unlimited else validate_integer("max_episode_steps", max_episode_steps, 1)
        self._fitness_values = np.zeros(num_envs)
        self._done = np.zeros(num_envs, bool)
        self._generators: list[Any] = [None] * num_envs

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start new episodes. Environment i is seeded with `seed + i`, or with `seed[i]` for a list.

        `options` may have a `start` index, and a boolean `reset_mask` of the environments to reset.
        """
        options = options or {}
        count = self.num_envs
        if isinstance(seed, numbers.Integral):
            super().reset(seed=int(seed))
            seed = range(int(seed), int(seed) + count)
        seeds: Any = [None] * count if seed is None else seed
        if len(seeds) != count:
            raise InputError(
                f"seed: should be one integer, or one for each of the {count} environments, not {len(seeds)}"
            )
        mask = np.asarray(options.get("reset_mask", np.ones(count, bool)))
        if mask.shape != (count,) or mask.dtype != bool or not mask.any():
            raise InputError(f"reset_mask: should be {count} booleans with at least one True, not {mask!r:.60}")
        for lane in np.flatnonzero(mask):
            if seeds[lane] is not None or self._generators[lane] is None:
                self._generators[lane] = np_random(
                    None if seeds[lane] is None else validate_integer("seed", seeds[lane])
                )[0]
        self._restart_lanes(mask, [seed is not None for seed in seeds], options.get("start"))
        return self._stream.simulation.readings.copy(), {}

    def _restart_lanes(self, mask: np.ndarray, reseeded: list[bool] | None = None, start: int | None = None) -> None:
        self._stream.restart_episodes(np.flatnonzero(mask).tolist(), self._generators, reseeded, start)
        self._fitness_values[mask] = 0
        self._done = self._done & ~mask

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Advance one control step. If any episode ends, `info` has each measure NAME, and the done mask as `_NAME`."""
        simulation = self._stream.simulation
        restarted = self._done
        if restarted.any() and self.autoreset_mode == AutoresetMode.DISABLED:
            raise InputError("an episode has ended and autoreset is disabled; call reset(options={'reset_mask': ...})")
        self._stream.step(self._convert_actions(actions, (self.num_envs,)))
        if restarted.any():
            self._restart_lanes(restarted)
        measures = simulation.measures
        values = self._formula({name: measures[name] for name in self._formula.names or ("seconds",)})
        is_not_finite = ~(np.isfinite(values) | restarted)
        values = np.where(is_not_finite | restarted, self._fitness_values, values)
        rewards = values - self._fitness_values
        self._fitness_values = values
        terminated = simulation.get_episode_field("ended") > 0
        truncated = (simulation.get_episode_field("running") == 0) & ~terminated
        if self._step_limit < np.inf:
            truncated |= simulation.get_episode_field("step") >= self._step_limit
        done = self._done = terminated | truncated
        info: dict[str, Any] = {}
        for name, key in self._info_keys.items() if done.any() else ():
            info |= {key: np.where(done, measures[name], 0), f"_{key}": done.copy()}
        if info and self.autoreset_mode == AutoresetMode.SAME_STEP:
            final_observations = np.fromiter(
                (row.copy() if ended else None for row, ended in zip(simulation.readings, done, strict=True)), object
            )
            info |= _make_not_finite_info(is_not_finite & done)
            is_not_finite &= ~done
            info = {
                "final_obs": final_observations,
                "_final_obs": done.copy(),
                "final_info": info,
                "_final_info": done.copy(),
            }
            self._restart_lanes(done)
        info |= _make_not_finite_info(is_not_finite)
        return simulation.readings.copy(), rewards, terminated, truncated, info

    def render(self) -> Any:
        return tuple(self._render_lane(lane) for lane in range(self.num_envs)) if self.render_mode else None


def _make_not_finite_info(mask: np.ndarray) -> dict[str, np.ndarray]:
    """Return a vector environment's `info` entries for the environments in `mask`, whose fitness is not finite."""
    return {FITNESS_NOT_FINITE: mask.copy(), f"_{FITNESS_NOT_FINITE}": mask.copy()} if mask.any() else {}


def validate_action(name: str, action: ArrayLike, batch_shape: tuple[int, ...], world: World) -> np.ndarray:
    """Return an arena's `action` as an array of shape (*batch_shape, outputs).

    Raises:
        InputError: `action` has another shape, or a value that is not a finite number. The message starts with `name`.
    """
    expected_shape = (*batch_shape, len(world.outputs))
    try:
        commands = np.asarray(action, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: must be a numeric array of shape {expected_shape}: {error}") from None
    if commands.shape != expected_shape:
        raise InputError(
            f"{name}: should have shape {expected_shape} ({', '.join(world.outputs)}), not {commands.shape}"
        )
    if not np.isfinite(commands).all():
        index = np.argwhere(~np.isfinite(commands))[0].tolist()
        raise InputError(f"{name}: should be finite, but has {commands[*index]} at index {index}")
    return commands


def get_info_keys(world: World) -> Mapping[str, str]:
    """Return the key in `info` of each measure: its name, or `measure.NAME` if that is reserved."""
    return {name: qualify_name(name, _RESERVED_INFO_KEYS) for name in world.measures}


def get_render_fps(world: World) -> float:
    """Return the frame rate that plays in real time, with one frame per control step. An integral rate is an int."""
    rate = round(1 / world.step_seconds, 6)
    return int(rate) if rate.is_integer() else rate


def create_spaces(world: World) -> tuple[gymnasium.Space, gymnasium.Space]:
    """Return the observation space and the action space of one robot in `world`."""
    low, high = np.array([(entry.low, entry.high) for entry in world.inputs], np.float32).T
    observations = gymnasium.spaces.Box(low, high)
    if world.has_discrete_actions:
        return observations, gymnasium.spaces.Discrete(len(world.outputs))
    return observations, gymnasium.spaces.Box(-1, 1, (len(world.outputs),))


gymnasium.register("evobot/World-v0", "evobot.gym:WorldEnv", vector_entry_point="evobot.gym:WorldVectorEnv")

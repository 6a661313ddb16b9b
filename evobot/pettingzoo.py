"""Any arena as a PettingZoo parallel environment, with an agent for each robot that no stored model drives.

Every agent of a team gets the same reward: the change in that team's fitness formula over the step. Importing this
registers `evobot/World-v0` in PettingZoo's parallel and AEC registries.
"""

import math
from typing import Any

import numpy as np

from evobot.errors import InputError, require_extra, validate_integer

require_extra("pettingzoo", "pettingzoo")

import gymnasium
import pettingzoo

from evobot.config import limits
from evobot.evaluation.scoring import get_scalar_fitness_function
from evobot.gym import (
    FITNESS_NOT_FINITE,
    RENDER_WIDTH,
    create_spaces,
    get_info_keys,
    get_render_fps,
    validate_action,
)
from evobot.resolve.loader import WorldSource
from evobot.sim.sensor_binding import Sensors, add_sensors
from evobot.sim.stream import EpisodeStream
from evobot.validation.emit import emit_world_warnings
from evobot.world.arena import Arena
lazy from evobot.visualization.plots.render import render_lane

ByAgent = dict[str, Any]


class WorldParallelEnv(pettingzoo.ParallelEnv):
    """An arena as a PettingZoo parallel environment. `parallel_env` is an alias of this class.

    Agents are named `robot_0` and so on, or after their team. Their episodes all begin and end together.

    Args:
        world: An arena.
        render_mode: None or "rgb_array".
        max_cycles: The number of steps after which an episode is truncated, if the world's own limit is later.
        sensors: Python sensors for the subject team, as in `add_sensors`.
    """

    metadata = {"name": "evobot_v0", "render_modes": ["rgb_array"], "is_parallelizable": True, "render_fps": 10}  # noqa: RUF012

    def __init__(
        self,
        world: WorldSource = "crossing",
        render_mode: str | None = None,
        max_cycles: int | None = None,
        sensors: Sensors | None = None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode: should be None or 'rgb_array', not {render_mode!r}")
        if not isinstance(loaded := add_sensors(world, sensors), Arena):
            raise InputError("world: PettingZoo's interface requires an arena; for a runner, use evobot.gym")
        self.world = loaded
        self.render_mode = render_mode
        self._stream = EpisodeStream(loaded, 1)
        self._team_views = {
            index: view for index, view in enumerate(loaded.team_views) if view is loaded or view.stored_genes is None
        }
        self._agent_names = {
            index: [f"{view.team or 'robot'}_{i}" for i in range(view.robot.count)]
            for index, view in self._team_views.items()
        }
        self._spaces = {
            name: create_spaces(self._team_views[team]) for team, names in self._agent_names.items() for name in names
        }
        self.possible_agents = list(self._spaces)
        self.agents = list[str]()
        self._fitness_values = dict.fromkeys(self._team_views, 0.0)
        # The first reset creates the generator, so that copies made before then sample different episodes.
        self._rng: np.random.Generator | None = None
        self.max_cycles = None if max_cycles is None else validate_integer("max_cycles", max_cycles, 1)
        self.metadata = self.metadata | {"render_fps": get_render_fps(loaded)}
        self.state_space = self._make_state_space()
        emit_world_warnings(loaded)

    def _make_state_space(self) -> gymnasium.spaces.Box:
        body_count = self._stream.simulation.batch.state.poses.shape[1]
        pose_bounds = np.tile([limits.LENGTH, limits.LENGTH, 1, 1], body_count)
        spaces = [self.observation_space(name) for name in self.possible_agents]
        low = np.concatenate([*(space.low for space in spaces), -pose_bounds], dtype=np.float32)
        high = np.concatenate([*(space.high for space in spaces), pose_bounds], dtype=np.float32)
        return gymnasium.spaces.Box(low, high)

    def state(self) -> np.ndarray:
        """Return the global state, for a centralized critic.

        The state is each `possible_agents` observation, and then x and y in centimetres and the cosine and sine of
        the heading for every robot, object, mover and pedestrian.

        Raises:
            InputError: The environment has not been reset.
        """
        if self._rng is None:
            raise InputError("reset the environment before calling state()")
        x, y, heading = self._stream.simulation.get_poses(0).T
        poses = np.column_stack([x, y, np.cos(np.radians(heading)), np.sin(np.radians(heading))])
        return np.concatenate([*self._get_observations().values(), poses.ravel()], dtype=np.float32)

    def observation_space(self, agent: str) -> Any:
        return self._spaces[agent][0]

    def action_space(self, agent: str) -> Any:
        return self._spaces[agent][1]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        """Start an episode. In a world with fixed starts, `options={"start": i}` selects start `i`."""
        if seed is not None or self._rng is None:
            self._rng = np.random.default_rng(None if seed is None else validate_integer("seed", seed))
        self._stream.restart_episodes([0], [self._rng], [seed is not None], (options or {}).get("start"))
        self.agents = list(self.possible_agents)
        self._fitness_values = dict.fromkeys(self._team_views, 0.0)
        return self._get_observations(), {name: {} for name in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Advance one control step. An agent's `info` is as in `evobot.gym`, with its team's measures.

        Raises:
            InputError: An action is missing, has the wrong shape, or is not finite. The episode is unchanged.
        """
        if not self.agents:
            raise InputError("reset the environment before its first step, and after each episode")
        simulation = self._stream.simulation
        for team, names in self._agent_names.items():
            simulation.get_team_commands(team)[...] = [
                validate_action(f"actions[{name!r}]", actions.get(name, ()), (), self._team_views[team])
                for name in names
            ]
        running = self._stream.step(simulation.get_team_commands(self.world.team_index)) > 0
        if self.max_cycles is not None and simulation.get_episode_field("step")[0] >= self.max_cycles:
            running = False
        rewards: dict[str, float] = {}
        infos: ByAgent = {}
        for team, team_view in self._team_views.items():
            measures = simulation.get_team_measures(team, 0)
            previous_fitness = self._fitness_values[team]
            value = get_scalar_fitness_function(team_view)(measures.tolist())
            info = {} if running else {key: float(measures[name]) for name, key in get_info_keys(team_view).items()}
            if math.isfinite(value):
                self._fitness_values[team] = value
            else:
                info[FITNESS_NOT_FINITE] = True
            rewards |= dict.fromkeys(self._agent_names[team], self._fitness_values[team] - previous_fitness)
            infos |= {name: dict(info) for name in self._agent_names[team]}
        ended = not running and bool(simulation.get_episode_field("ended")[0])
        terminations = dict.fromkeys(self.agents, ended)
        truncations = dict.fromkeys(self.agents, not (running or ended))
        self.agents = self.agents if running else []
        return self._get_observations(), rewards, terminations, truncations, infos

    def render(self) -> Any:
        return render_lane(self._stream, 0, RENDER_WIDTH) if self.render_mode else None

    def _get_observations(self) -> ByAgent:
        readings = {team: self._stream.simulation.get_team_readings(team).copy() for team in self._team_views}
        return {name: readings[team][i] for team, names in self._agent_names.items() for i, name in enumerate(names)}


def make_aec_env(
    world: WorldSource = "crossing",
    render_mode: str | None = None,
    max_cycles: int | None = None,
    sensors: Sensors | None = None,
) -> pettingzoo.AECEnv:
    """Return a `WorldParallelEnv` of `world`, wrapped in PettingZoo's turn-based AEC interface."""
    return pettingzoo.utils.parallel_to_aec(WorldParallelEnv(world, render_mode, max_cycles, sensors))


parallel_env = WorldParallelEnv
if hasattr(pettingzoo, "register"):  # 1.24, which pip selects on Python 3.15, has no registry
    pettingzoo.register("parallel", "evobot/World-v0", "evobot.pettingzoo:WorldParallelEnv")
    pettingzoo.register("aec", "evobot/World-v0", "evobot.pettingzoo:make_aec_env")

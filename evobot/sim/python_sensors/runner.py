"""The argument of a Python sensor in a runner. Units are pixels and frames."""

from functools import cached_property

import numpy as np

from evobot.sim.python_sensors.state import SensorState


class RunnerSensorState(SensorState):
    """The dino and the obstacles of each game."""

    def _gather_game_field(self, field: str) -> np.ndarray:
        return self._source.gather_field(self._source.team.games, field)

    @cached_property
    def x(self) -> np.ndarray:
        """The distance run."""
        return self._gather_game_field("distance")

    @cached_property
    def y(self) -> np.ndarray:
        """The height of the dino's feet above the ground."""
        return self._gather_game_field("y")

    @cached_property
    def speed(self) -> np.ndarray:
        """The game's speed."""
        return self._gather_game_field("speed")

    @cached_property
    def vertical_speed(self) -> np.ndarray:
        """The dino's upward speed."""
        return self._gather_game_field("vertical_speed")

    @cached_property
    def action(self) -> np.ndarray:
        """0 while the dino jumps, 1 while it ducks and 2 while it runs."""
        return self._gather_game_field("action")

    @cached_property
    def obstacles(self) -> np.ndarray:
        """The (robots, capacity, 4) distance from the dino's back, width, bottom and top of each obstacle.

        The oldest obstacle is first, and unused rows are NaN.
        """
        source = self._source
        spawned = source.team.obstacles[source.lanes]
        dimensions = [source.scene.variants[key][spawned["variant"]] for key in ("width", "bottom", "top")]
        obstacles = np.stack([spawned["x"] - source.scene.x, *dimensions], axis=-1)
        obstacles[np.arange(spawned.shape[1]) >= self._gather_game_field("obstacle_count")[:, None]] = np.nan
        return obstacles

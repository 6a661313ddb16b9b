"""A resolved world of kind `runner`."""

import math
from functools import cached_property
from typing import Self

from evobot.config import measures
from evobot.config.inputs import Input, deduplicate_input_names
from evobot.config.python_sensor import PythonSensor
from evobot.config.runner.entities import Obstacle
from evobot.config.runner.game import Game, RunnerConfig
from evobot.world.base import BaseWorld


class Runner(Game, BaseWorld):
    """A dino game with every default resolved. Lengths are in pixels, and speeds in pixels per frame."""

    config_class = RunnerConfig

    @property
    def step_seconds(self) -> float:
        return 1 / self.timing.frames_per_second

    @property
    def max_active_obstacles(self) -> int:
        """An upper bound on the number of obstacles on the course at once."""
        if not self.spawn.gap:
            return 1
        max_width = max(max(row.widths) * row.group for row in self.obstacles)
        min_spacing = min(
            min(row.widths) + self.compute_min_gap(row, min(row.widths), self.speed.start) for row in self.obstacles
        )
        return math.floor((self.spawn.screen + max_width) / min_spacing) + 2

    def compute_min_gap(self, obstacle: Obstacle, width: float, speed: float) -> float:
        """Return the minimum pixels from the right edge of `obstacle` to the screen's edge before the next spawns."""
        return min((self.spawn.gap or (0, 0))[0] * (width * speed + obstacle.gap), self.spawn.screen)

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        built_in_inputs = [entry for sensor in self.dino.sensors for entry in sensor.list_inputs()]
        python_inputs = [entry for sensor in self.python_sensors for entry in sensor.list_inputs()]
        return deduplicate_input_names(built_in_inputs + python_inputs)

    @property
    def python_sensors(self) -> tuple[PythonSensor, ...]:
        return self.dino.python_sensors

    @property
    def python_sensors_key(self) -> str:
        return "dino.python_sensors"

    def with_python_sensors(self, sensors: tuple[PythonSensor, ...]) -> Self:
        return self.replace(dino=self.dino.with_values(python_sensors=sensors))

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("jump", "duck", "run")

    @property
    def measures(self) -> tuple[str, ...]:
        return tuple(measures.RUNNER)

    @property
    def start_count(self) -> int:
        return self.starts.random

    @property
    def is_random(self) -> bool:
        return True

    @property
    def has_discrete_actions(self) -> bool:
        return True

    @property
    def pose_columns(self) -> tuple[str, ...]:
        return ("x", "y", "action")

    @property
    def object_columns(self) -> tuple[str, ...]:
        return ("x", "width", "row")

    @property
    def measure_fields(self) -> tuple[str, ...]:
        return self.measures

    @property
    def reported_measures(self) -> tuple[str, ...]:
        return self.measures

    @property
    def default_plot_measure(self) -> str:
        return "score"

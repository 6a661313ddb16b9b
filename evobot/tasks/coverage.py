"""The coverage task: sweeping the floor with a brush."""

import math

from evobot.config.planner_sensors import REQUIRED_COVERED_FRACTION, SweepSensor
from evobot.config.sensors import Sensor
from evobot.config.settings import ArenaEpisode, TerminationEvent
from evobot.tasks.base import RewardTerm, SuccessCriterion, Task
from evobot.tasks.planning import can_plan

COVERED_CONDITION = f"(covered_fraction >= {REQUIRED_COVERED_FRACTION})"


class CoverageTask(Task):
    """The robot must sweep nearly all the floor that it can reach. Like a vacuum cleaner, it may touch the walls."""

    allows_collisions = True

    def is_present(self) -> bool:
        return self.view.brush_width is not None

    def get_measures(self) -> set[str]:
        return {"covered_fraction"}

    def get_sensors(self) -> list[Sensor]:
        return [SweepSensor(type="sweep")] if can_plan(self.view) else []

    def estimate_distance(self) -> float:
        assert self.view.brush_width
        return math.prod(self.view.size) / self.view.brush_width / self.view.robot.count

    def get_duration_factor(self) -> float:
        return 4 if self.view.robot.turning_radius else 1.5

    def get_reward_terms(self, episode: ArenaEpisode) -> list[RewardTerm]:
        """Return terms that rank a short and quick complete sweep above any incomplete one."""
        ideal_length = self.estimate_distance()
        ideal_seconds = ideal_length / self.view.robot.max_speed
        efficiency = f"2 * exp(-0.4 * path_length / {ideal_length:.0f} - 0.1 * seconds / {ideal_seconds:.3g})"
        return [RewardTerm("covered_fraction", 2), RewardTerm(f"{self.get_end_condition()} * {efficiency}")]

    def get_success(self, episode: ArenaEpisode) -> SuccessCriterion:
        return SuccessCriterion(self.get_end_condition(), f"sweeps {REQUIRED_COVERED_FRACTION:.0%} of the floor")

    def get_end_condition(self) -> str:
        return COVERED_CONDITION

    def get_reward_terminations(self, is_only_objective: bool) -> set[TerminationEvent]:
        return set()

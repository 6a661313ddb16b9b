"""The docking task: ending a sweep on the dock."""

import math

from evobot.config.settings import ArenaEpisode, TerminationEvent
from evobot.tasks.base import RewardTerm, SuccessCriterion, Task
from evobot.tasks.coverage import COVERED_CONDITION


class DockingTask(Task):
    """The robot must end on its dock. The sensor of `CoverageTask` leads there, and also to recharge."""

    may_wait = True  # the trips to the dock add no coverage

    def is_present(self) -> bool:
        return self.view.robot.dock is not None

    def get_measures(self) -> set[str]:
        return {self.get_end_condition()}

    def get_duration_factor(self) -> float:
        return 1.5 if self.view.battery_seconds else 1

    def get_reward_terms(self, episode: ArenaEpisode) -> list[RewardTerm]:
        proximity = f"(1 - distance_{self.view.robot.dock} / {math.hypot(*self.view.size):.0f})"
        return [RewardTerm(f"{COVERED_CONDITION} * ({self.get_end_condition()} + {proximity})", 0.5)]

    def get_success(self, episode: ArenaEpisode) -> SuccessCriterion:
        return SuccessCriterion(self.get_end_condition(), "ends on its dock")

    def get_end_condition(self) -> str:
        return f"in_{self.view.robot.dock}"

    def is_per_robot(self) -> bool:
        return True

    def get_reward_terminations(self, is_only_objective: bool) -> set[TerminationEvent]:
        return set()

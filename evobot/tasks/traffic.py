"""Driving among pedestrians or movers."""

from evobot.config.measures import PERSONAL_SPACE_CM
from evobot.config.sensors import Sensor, Tracker
from evobot.config.settings import ArenaEpisode, TerminationEvent
from evobot.tasks.base import RewardTerm, Task
from evobot.tasks.planning import can_select_velocities


class TrafficTask(Task):
    """The tracker, and a reward for respecting personal space. Another task sets the objective."""

    is_objective = False
    may_wait = True

    def is_present(self) -> bool:
        return self.view.has_traffic

    def get_sensors(self) -> list[Sensor]:
        return [Tracker(type="tracker")] if can_select_velocities(self.view) else []

    def get_duration_factor(self) -> float:
        return 1.5 if self.view.pedestrians else 1

    def get_reward_terms(self, episode: ArenaEpisode) -> list[RewardTerm]:
        if not self.view.pedestrians:
            return []
        return [RewardTerm(f"min(pedestrian_clearance / {PERSONAL_SPACE_CM:g}, 1)", 0.6)]

    def get_reward_terminations(self, is_only_objective: bool) -> set[TerminationEvent]:
        return set()

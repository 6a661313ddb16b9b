"""The light task: reaching a light and remaining near it."""

import math

from evobot.config.sensors import LightOrSmellSensor, Sensor
from evobot.config.settings import ArenaEpisode
from evobot.tasks.base import RewardTerm, SuccessCriterion, Task


class LightTask(Task):
    """The robot must end the episode near a light, unless the world has a goal."""

    may_wait = True

    def is_present(self) -> bool:
        return bool(self.view.lights)

    def get_measures(self) -> set[str]:
        return {"light", "light_distance"}

    def get_sensors(self) -> list[Sensor]:
        return [LightOrSmellSensor(type="light")]

    def get_reward_terms(self, episode: ArenaEpisode) -> list[RewardTerm]:
        return [RewardTerm("light", 2), RewardTerm(f"exp(-light_distance / {2 * self.view.robot.radius:.0f})")]

    def get_success(self, episode: ArenaEpisode) -> SuccessCriterion | None:
        if self.view.goal:
            return None
        max_distance = 1.5 * self.view.robot.radius * math.sqrt(sum(self.view.team_sizes))  # so that a group fits
        return SuccessCriterion(f"(light_distance < {float(f'{max_distance:.2g}'):g})", "ends by a light")

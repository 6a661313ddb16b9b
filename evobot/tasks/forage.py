"""The forage task: collecting every food item."""

import math

from evobot.config.sensors import Bearing, Sensor
from evobot.config.settings import ArenaEpisode, TerminationEvent
from evobot.tasks.base import RewardTerm, SuccessCriterion, Task, get_time_bonus_formula, list_names
from evobot.tasks.planning import choose_path_sensor


class ForageTask(Task):
    """The robot must visit every food item."""

    def is_present(self) -> bool:
        return bool(self.view.food)

    def get_measures(self) -> set[str]:
        return {"eaten", "food_left"}

    def get_sensors(self) -> list[Sensor]:
        if (sensor := choose_path_sensor(self.view)) and sensor.of:
            return []
        return [Bearing(type="food", of=name) for name in list_names(self.view.food)]

    def estimate_distance(self) -> float:
        return 0.7 * math.sqrt(math.prod(self.view.size) * self._count_food())  # a short tour of random points

    def get_reward_terms(self, episode: ArenaEpisode) -> list[RewardTerm]:
        # In a team, `eaten` is the mean for one robot.
        fraction = (
            f"(1 - food_left / {self._count_food()})" if self.view.is_multi_robot else "eaten / (eaten + food_left)"
        )
        return [RewardTerm(fraction, 2), RewardTerm(f"(food_left == 0) * (1 + {get_time_bonus_formula(episode)})")]

    def get_success(self, episode: ArenaEpisode) -> SuccessCriterion:
        return SuccessCriterion("(food_left == 0)", "eats all the food")

    def get_end_condition(self) -> str:
        return "(food_left == 0)"

    def get_reward_terminations(self, is_only_objective: bool) -> set[TerminationEvent]:
        return {"touch", "food"} if is_only_objective else {"touch"}

    def _count_food(self) -> int:
        return sum(food.count for food in self.view.food)

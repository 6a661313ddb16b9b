"""The push task: moving an object to the goal."""

from collections.abc import Collection

from evobot.config.planner_sensors import DeliverySensor
from evobot.config.sensors import Bearing, Sensor
from evobot.config.settings import ArenaEpisode
from evobot.tasks.base import RewardTerm, SteeringPrior, Task, get_time_bonus_formula
from evobot.tasks.planning import has_planner, needs_delivery_sensor


class PushTask(Task):
    """The reward for moving an object, and without a gripper the means to push it. `GoalTask` supplies the success."""

    def is_present(self) -> bool:
        return self.view.goal_is_for_object

    def get_sensors(self) -> list[Sensor]:
        if needs_delivery_sensor(self.view):
            return [DeliverySensor(type="delivery")]
        return [] if self.view.gripper else [Bearing(type="object")]

    def get_duration_factor(self) -> float:
        return 6 if has_planner(self.view) and not self.view.gripper else 2

    def get_reward_terms(self, episode: ArenaEpisode) -> list[RewardTerm]:
        if self.view.route:
            return []
        proximity = f"0.3 * exp(-object_distance / {4 * self.view.robot.radius:.0f})"
        return [RewardTerm(f"where(reached, 3 + {get_time_bonus_formula(episode)}, route_progress + {proximity})")]

    def get_steering_prior(self, target_names: Collection[str]) -> SteeringPrior | None:
        if self.view.gripper or "push" not in target_names:
            return None
        return SteeringPrior({"object": 4.0, "push": -1.8})  # it aims slightly behind the object

"""Reaching the goal. `route` and `push` replace the reward where the goal has waypoints or is for an object."""

import math

from evobot.config.sensors import Bearing, Detour, Sensor
from evobot.config.settings import ArenaEpisode, TerminationEvent
from evobot.tasks.base import RewardTerm, SuccessCriterion, Task, get_time_bonus_formula, scale_to_robot
from evobot.tasks.planning import choose_path_sensor, has_planner, needs_delivery_sensor
from evobot.tasks.race import is_race

_BEARING_RANGE_CM = 200.0  # at least, since a small robot may be in a large room
_DETOUR_RANGE_CM = 40


class GoalTask(Task):
    """The robot, or an object, must reach the goal."""

    def is_present(self) -> bool:
        return self.view.goal is not None

    def get_measures(self) -> set[str]:
        measures = {
            "reached",
            "goal_distance",
            "goal_progress",
            "route_distance",
            "route_progress",
            "spl",
            "waypoints",
            "laps",
        }
        if self.view.goal and self.view.goal.name:
            measures |= {f"in_{self.view.goal.name}", f"distance_{self.view.goal.name}"}
        return measures

    def get_sensors(self) -> list[Sensor]:
        if choose_path_sensor(self.view) or needs_delivery_sensor(self.view) or is_race(self.view):
            return []
        return [Bearing(type="goal", range=max(scale_to_robot(self.view, _BEARING_RANGE_CM), _BEARING_RANGE_CM))]

    def get_ray_controller_sensors(self) -> list[Sensor]:
        can_follow_walls = not self.view.goal_is_for_object and self.view.robot.command != "steer"
        if not can_follow_walls or choose_path_sensor(self.view):
            return []
        return [Detour(type="detour", range=scale_to_robot(self.view, _DETOUR_RANGE_CM))]

    def get_reward_terms(self, episode: ArenaEpisode) -> list[RewardTerm]:
        if self.view.route or self.view.goal_is_for_object:
            return []
        time_bonus = get_time_bonus_formula(episode)
        if self.view.is_multi_robot:  # `reached` is then a fraction of the team
            return [RewardTerm(f"reached * (2 + {time_bonus})"), RewardTerm("route_progress")]
        if has_planner(self.view):  # the time limit is far too generous for the time bonus to matter
            speed_fraction = f"path_length / (seconds * {float(self.view.robot.max_speed):g})"
            return [RewardTerm(f"where(reached, 2.5 + 0.4 * spl * (1 + {speed_fraction}), route_progress)")]
        exploration = f"2 * coverage / (coverage + {math.prod(self.view.size) / 400:.0f})"
        return [RewardTerm(f"where(reached, 3 + 0.3 * {time_bonus}, 0.3 * route_progress + {exploration})")]

    def get_success(self, episode: ArenaEpisode) -> SuccessCriterion:
        if self.view.goal_is_for_object:
            return SuccessCriterion("reached", "gets an object to the goal")
        if self._is_loop():
            return SuccessCriterion("reached", "finishes a lap")
        return SuccessCriterion("reached", "reaches the end of the route" if self.view.route else "reaches the goal")

    def get_end_condition(self) -> str | None:
        return None if self._is_loop() else "(reached >= 1)"

    def is_per_robot(self) -> bool:
        return not self.view.goal_is_for_object

    def get_terminations(self) -> set[TerminationEvent]:
        return set() if self._is_loop() else {"goal"}

    def _is_loop(self) -> bool:
        return self.view.goal is not None and self.view.goal.loop

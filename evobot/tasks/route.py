"""The route task: following the goal's waypoints in order, once or in laps."""

import math

from evobot.config.entities import Goal
from evobot.config.settings import ArenaEpisode
from evobot.tasks.base import RewardTerm, Task, get_time_bonus_formula


class RouteTask(Task):
    """The reward and the length of a route. `GoalTask` supplies the sensor and the success."""

    may_wait = True  # later laps add no coverage

    def is_present(self) -> bool:
        return self.view.route

    def estimate_distance(self) -> float:
        lap_count = 2 if self._goal.loop else 1
        return lap_count * self.estimate_lap_length()

    def get_reward_terms(self, episode: ArenaEpisode) -> list[RewardTerm]:
        if self._goal.loop:
            return [RewardTerm("route_progress", 4)]
        return [RewardTerm("route_progress", 3), RewardTerm(f"reached * (1 + {get_time_bonus_formula(episode)})")]

    @property
    def _goal(self) -> Goal:
        assert self.view.goal
        return self.view.goal

    def estimate_lap_length(self) -> float:
        """Return the lap length in centimetres. A leg with a random end counts as the world's longer side."""
        if self._goal.route == "track":
            return 1.5 * sum(self.view.size)
        points = list(self._goal.target_placements.values())
        return sum(
            math.dist(start, end) if isinstance(start, tuple) and isinstance(end, tuple) else max(self.view.size)
            for start, end in zip(points, points[1:] + points[:1], strict=True)
        )

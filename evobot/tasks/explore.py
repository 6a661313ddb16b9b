"""Maximizing coverage: the task of a world that has no objective."""

import math

from evobot.config.settings import ArenaEpisode, TerminationEvent
from evobot.tasks.base import (
    REVERSING_FRACTION,
    RewardTerm,
    SuccessCriterion,
    Task,
    get_clearance_formula,
    get_collision_formula,
)

_CELL_CM = 10  # of the `coverage` measure


class ExploreTask(Task):
    """The robot must maximize the number of visited cells. The reward is unbounded, so it scales its own penalties."""

    is_objective = False

    def is_present(self) -> bool:
        return True

    def get_measures(self) -> set[str]:
        return {"coverage"}

    def get_reward_terms(self, episode: ArenaEpisode) -> list[RewardTerm]:
        collision = get_collision_formula(self.view)
        if not self.view.robot.has_faults:
            quality = f"1 + 0.3 * {get_clearance_formula(self.view)} - {REVERSING_FRACTION}"
            return [RewardTerm(f"coverage * (1 - {collision}) * ({quality})")]
        # Hardware faults need a wider margin. Without the penalty, a controller would risk collisions for more cells.
        quality = f"0.3 + {get_clearance_formula(self.view, radii=1.2)} - {REVERSING_FRACTION}"
        penalty = round(4 * (self.view.robot.max_speed * episode.seconds / _CELL_CM))
        return [RewardTerm(f"coverage * (1 - {collision}) * ({quality})"), RewardTerm(collision, -penalty)]

    def get_success(self, episode: ArenaEpisode) -> SuccessCriterion:
        """Return a coverage threshold that no repeated circular path can reach."""
        robot = self.view.robot
        path_cells = robot.max_speed * (episode.seconds - episode.wait) / _CELL_CM
        floor_cells = math.prod(max(side - 2 * robot.radius, 0) for side in self.view.size) / _CELL_CM**2
        cell_count = max(round(min(0.4 * path_cells, 0.3 * floor_cells)), 10)
        return SuccessCriterion(f"(coverage >= {cell_count})", f"explores {cell_count} cells")

    def get_reward_terminations(self, is_only_objective: bool) -> set[TerminationEvent]:
        return {"touch"} if self.view.robot.has_faults else set()

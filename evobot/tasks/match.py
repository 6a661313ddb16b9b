"""The match task: in self-play, succeed before the opponent does."""

import math

from evobot.config.settings import ArenaEpisode, TerminationEvent
from evobot.expressions.formula import find_names, prefix_names
from evobot.tasks.base import RewardTerm, Task
from evobot.world.names import build_named_measures

_TRAINING_CROSSINGS = 2.5


class MatchTask(Task):
    """The default reward of self-play, which follows from the teams' `fitness.success`."""

    may_wait = True

    def is_present(self) -> bool:
        return self.view.self_play and self.view.is_match

    def get_reward_terms(self, episode: ArenaEpisode) -> list[RewardTerm]:
        """Return the result, and terms that lead a random net towards a win."""
        view = self.view
        own, other = (view.teams[index].fitness.success or "" for index in (view.team_index, 1 - view.team_index))
        result = f"(({own}) - ({prefix_names(other, 'opponent')}))"
        terms = [RewardTerm(result, 2)]
        size = f"{max(view.size):g}"
        queries, _ = build_named_measures(view)
        balls = [query.name for name, query in queries.items() if query.region and name in find_names(own)]
        if balls and {"own_goal", "opponent_goal"} <= view.aliases.keys():
            progress = f"distance({balls[0]}, own_goal) - distance({balls[0]}, opponent_goal)"
            terms.append(RewardTerm(f"({progress}) / {size}", 0.5))
        elif not balls:  # ground gained in a pushing contest
            terms.append(RewardTerm(f"(opponent.reversing - reversing) / {size}"))
        return [*terms, RewardTerm(f"mean(distance_{balls[0] if balls else 'opponent'}) / {size}", -0.5)]

    def get_training_seconds(self, controller_type: str) -> float:
        """Return a time in which most decided matches end. A longer match is usually a deadlock, which is costly."""
        return math.ceil(_TRAINING_CROSSINGS * math.hypot(*self.view.size) / self.view.robot.max_speed)

    def get_safety_terms(self, episode: ArenaEpisode) -> list[RewardTerm]:
        """Return no penalty for contact, which a match needs."""
        return []

    def get_reward_terminations(self, is_only_objective: bool) -> set[TerminationEvent]:
        return set()

"""The line task: following line markings, or remaining on another marking if there are no lines."""

import itertools
import math

from evobot.config.sensors import Bearing, FloorSensor, Sensor
from evobot.config.settings import ArenaEpisode, TerminationEvent
from evobot.config.shapes import Line
from evobot.tasks.base import RewardTerm, SuccessCriterion, Task, list_names


class LineTask(Task):
    """The robot must drive over every line on the floor. With no lines, it must stay on one of the other markings."""

    may_wait = True

    def is_present(self) -> bool:
        return bool(self.view.markings) and not self.view.brush_width and not self.view.self_play

    def get_measures(self) -> set[str]:
        return {"followed", "on_marking"}

    def get_sensors(self) -> list[Sensor]:
        # A marking with a name is a destination, and the others are sensed only from above.
        return [
            Bearing(type="bearing", of=name)
            if name
            else FloorSensor(type="floor", positions=self.view.robot.front_positions)
            for name in list_names(self.view.markings)
        ]

    def estimate_distance(self) -> float:
        return sum(math.dist(*segment) for line in self._list_lines() for segment in itertools.pairwise(line.points))

    def get_reward_terms(self, episode: ArenaEpisode) -> list[RewardTerm]:
        return [RewardTerm("followed" if self._list_lines() else "on_marking", 2)]

    def get_success(self, episode: ArenaEpisode) -> SuccessCriterion | None:
        if self.view.goal:
            return None
        if self._list_lines():
            return SuccessCriterion("(followed > 0.95)", "follows the line")
        return SuccessCriterion("(on_marking > 0.5)", "stays on a marking")

    def get_reward_terminations(self, is_only_objective: bool) -> set[TerminationEvent]:
        return set()

    def _list_lines(self) -> list[Line]:
        return [marking for marking in self.view.markings if isinstance(marking, Line)]

"""The interface of a task, and the formula fragments that tasks share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from evobot.config.sensors import Sensor
from evobot.config.settings import ArenaEpisode, TerminationEvent
from evobot.config.shapes import Entity
from evobot.world.team_view import TeamView

REVERSING_FRACTION = "reversing / (path_length + 1)"


class RewardTerm(NamedTuple):
    """One summand of a default fitness formula.

    Attributes:
        formula: An expression over an episode's measures. It binds at least as tightly as `*`.
        weight: The coefficient of `formula`, which is negative for a penalty.
    """

    formula: str
    weight: float = 1


class SuccessCriterion(NamedTuple):
    """One factor of a default success formula.

    Attributes:
        formula: An expression that is 1 when the task is done. It binds at least as tightly as `*`.
        description: A description of the successful behaviour, such as "reaches the goal".
    """

    formula: str
    description: str


@dataclass(frozen=True)
class SteeringPrior:
    """Initial weights for a `rays` controller that must approach entities instead of avoiding them.

    Attributes:
        target_weights: The score bonus of a ray that points at each target, by name in `RayLayout.target_names`.
        heading_weight: The score bonus of a ray that points straight ahead.
        grip_bias: The initial bias of the `grip` command, or None to leave it random.
    """

    target_weights: Mapping[str, float]
    heading_weight: float = 0
    grip_bias: float | None = None


class Task(ABC):
    """One task of one team. Only `is_present` must be overridden: by default a task adds nothing.

    Attributes:
        view: The scene and the team. Its robot has only the sensors of its model or those that the file lists.
        is_objective: Whether the task defines an objective. A world with no objective gets `ExploreTask`.
        may_wait: Whether a good controller may gain no coverage for a long time, which disables the no-progress
            timeout in training.
        allows_collisions: Whether an episode with a collision can be a success.
    """

    is_objective: ClassVar[bool] = True
    may_wait: ClassVar[bool] = False
    allows_collisions: ClassVar[bool] = False

    def __init__(self, view: TeamView) -> None:
        self.view = view

    @abstractmethod
    def is_present(self) -> bool:
        """Return whether the world has this task."""

    def get_measures(self) -> set[str]:
        """Return the task's measures. A user's formula that reads one keeps this task's default success."""
        return set()

    def get_sensors(self) -> list[Sensor]:
        """Return the task's default sensors, for a robot whose file lists none."""
        return []

    def get_ray_controller_sensors(self) -> list[Sensor]:
        """Return further sensors that only a `rays` controller can use."""
        return []

    def estimate_distance(self) -> float:
        """Return the distance in centimetres that the task adds to the path length, for the default episode length."""
        return 0

    def get_training_seconds(self, controller_type: str) -> float | None:
        """Return the default `episode.training_seconds`, or None if training needs whole episodes."""
        return None

    def get_duration_factor(self) -> float:
        """Return the ratio of the task's travel time to that of unobstructed driving."""
        return 1

    def get_reward_terms(self, episode: ArenaEpisode) -> list[RewardTerm]:
        """Return the task's terms of the default fitness formula, which should be bounded by about 4."""
        return []

    def get_safety_terms(self, episode: ArenaEpisode) -> list[RewardTerm] | None:
        """Return terms that replace the shared ones for collisions, clearance and reversing, or None to keep those."""
        return None

    def get_success(self, episode: ArenaEpisode) -> SuccessCriterion | None:
        """Return the task's factor of the default success formula."""
        return None

    def get_end_condition(self) -> str | None:
        """Return an expression that is 1 once the task is done for good, or None if the task never ends."""
        return None

    def is_per_robot(self) -> bool:
        """Return whether the end condition is each robot's own, instead of one that a team shares."""
        return False

    def get_terminations(self) -> set[TerminationEvent]:
        """Return the events that end an episode under any fitness formula."""
        return set()

    def get_reward_terminations(self, is_only_objective: bool) -> set[TerminationEvent]:
        """Return the events after which the default reward has nothing left to measure."""
        return {"touch"}

    def get_steering_prior(self, target_names: Collection[str]) -> SteeringPrior | None:
        """Return initial weights to use instead of obstacle avoidance, given the targets that the sensors provide."""
        return None


def get_collision_formula(view: TeamView) -> str:
    """Return an expression that is 1 after a collision. Touching an object is not one."""
    return "max(touched_wall, touched_mover)" if view.objects else "touched"


def get_time_bonus_formula(episode: ArenaEpisode) -> str:
    """Return an expression for the fraction of the episode that was left at its end."""
    return f"max(1 - seconds / {episode.seconds:g}, 0)"


def get_clearance_formula(view: TeamView, radii: float = 0.6) -> str:
    """Return an expression that rises from 0 to 1 as the minimum clearance rises to `radii` x the robot's radius."""
    return f"min(clearance / {radii * view.robot.radius:.2g}, 1)"


def scale_to_robot(view: TeamView, length: float) -> float:
    """Return `length`, which suits the body of the robot's model, scaled to the robot's body."""
    return float(max(round(length * view.robot.size_ratio), 1))


def list_names(entities: Iterable[Entity]) -> list[str | None]:
    """Return the distinct names of `entities`, with None for those that have none."""
    return list(dict.fromkeys(entity.name for entity in entities))

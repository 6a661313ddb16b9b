"""The carry task: lifting objects with a gripper."""

from collections.abc import Collection

from evobot.config.sensors import Bearing, FormulaSensor, Sensor
from evobot.config.settings import TerminationEvent
from evobot.tasks.base import SteeringPrior, Task, list_names
from evobot.tasks.planning import needs_delivery_sensor


class CarryTask(Task):
    """The sensors and initial weights of a gripper. Another task or the user's formula sets the destination."""

    is_objective = False

    def is_present(self) -> bool:
        return self.view.gripper is not None

    def get_sensors(self) -> list[Sensor]:
        if needs_delivery_sensor(self.view):  # which replaces these
            return []
        names = list_names(self.view.objects)
        bearings = [Bearing(type="object", of=name) for name in names]
        loads = [FormulaSensor(type="formula", formula=f"carrying_{name}" if name else "carrying") for name in names]
        return [*bearings, *loads]

    def get_reward_terminations(self, is_only_objective: bool) -> set[TerminationEvent]:
        return set()

    def get_steering_prior(self, target_names: Collection[str]) -> SteeringPrior:
        # The gripper begins closed, or no early controller would ever lift anything.
        if "object" in target_names:
            return SteeringPrior({"object": 1.0}, heading_weight=0.5, grip_bias=1.2)
        return SteeringPrior({}, heading_weight=1.5, grip_bias=1.2)

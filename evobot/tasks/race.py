"""The race task: a car laps a track as fast as it can, by its range sensors and its speed alone."""

import math

from evobot.config.entities import GRAVITY
from evobot.config.randomization import get_value_range
from evobot.config.robot import Robot
from evobot.config.sensors import Sensor, SpeedSensor
from evobot.config.settings import ArenaEpisode
from evobot.geometry.route_starts import is_route_enclosed
from evobot.tasks.base import RewardTerm, Task, get_clearance_formula, get_collision_formula
from evobot.tasks.route import RouteTask
from evobot.world.team_view import TeamView

_TRAINING_LENGTHS = 75  # of the body
_SLIDING_WEIGHT = 0.2
_CORNERING_WEIGHT = 50
_CORNERING_GRIP_FRACTION = 0.9
_CLEARANCE_RADII = 1.2  # the clearance that is rewarded, from the car's pose
# The mean speed of a good lap, as a fraction of the top speed:
_KINEMATIC_PACE = 0.8
_TYRE_PACE = 0.55
_TYPICAL_BEND_LENGTHS = 3  # the radius, in body lengths, at whose grip limit a car with little grip laps


def is_race(view: TeamView) -> bool:
    """Return whether one car starts on a looped route between walls, and has no other objective."""
    has_other_objective = view.food or view.lights or view.goal_is_for_object or view.outputs != view.drive_outputs
    if view.robot.command != "steer" or view.is_multi_robot or has_other_objective or view.brush_width:
        return False
    if not (view.goal and view.goal.loop):
        return False
    if view.is_track:
        return view.goal.route == "track"
    return (view.has_route_starts or view.has_fixed_starts) and is_route_enclosed(view)


def estimate_race_pace(robot: Robot) -> float:
    """Return the mean speed of a good lap, in centimetres per second."""
    if not robot.tyres:
        return _KINEMATIC_PACE * robot.max_speed
    grip = get_value_range(robot.tyres.grip)[0] * GRAVITY
    return min(_TYRE_PACE * robot.max_speed, math.sqrt(grip * _TYPICAL_BEND_LENGTHS * robot.extent[0]))


class RaceTask(Task):
    """A race's sensors and penalties. `GoalTask` supplies the success, and `RouteTask` the reward for progress."""

    is_objective = False

    def is_present(self) -> bool:
        return is_race(self.view)

    def get_sensors(self) -> list[Sensor]:
        return [SpeedSensor(type="speed", turn=False)]

    def get_training_seconds(self, controller_type: str) -> float | None:
        """Return a short limit. In a long episode a crash forfeits so much that the car learns to be slow."""
        if controller_type == "neat":  # which has no hand-set weights, and must first learn to finish a lap
            return None
        return float(math.ceil(_TRAINING_LENGTHS * self.view.robot.extent[0] / estimate_race_pace(self.view.robot)))

    def get_safety_terms(self, episode: ArenaEpisode) -> list[RewardTerm]:
        """Return the penalties. Those of safety scale the progress, as otherwise a random net would learn to park."""
        lap_rate = estimate_race_pace(self.view.robot) / max(RouteTask(self.view).estimate_lap_length(), 1)
        weights = {
            f"route_progress * {get_collision_formula(self.view)}": -2.5,
            f"route_progress * ({get_clearance_formula(self.view, _CLEARANCE_RADII)} - 1)": 1.0,
        }
        if tyres := self.view.tyres:  # a car that corners at its limit has no reserve for a different floor
            cornering = f"abs(speed * turn) / {math.degrees(tyres.grip * GRAVITY):.0f}"
            weights["sliding"] = -_SLIDING_WEIGHT * lap_rate
            weights[f"total(max({cornering} - {_CORNERING_GRIP_FRACTION}, 0))"] = -_CORNERING_WEIGHT * lap_rate
        return [RewardTerm(formula, float(f"{weight:.2g}")) for formula, weight in weights.items()]

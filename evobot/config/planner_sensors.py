"""The sensors that read a planner's waypoint."""

from typing import Annotated, Literal

from pydantic import Field

from evobot.config.base import (
    Length,
    Number,
    UnitFraction,
    derive_default,
)
from evobot.config.inputs import ENGAGED_INPUT, Input, list_bearing_inputs
from evobot.config.sensor_base import BaseSensor, FilteredSensor

REQUIRED_COVERED_FRACTION = 0.95  # for the default success of a coverage task


class PlannerSensor(BaseSensor):
    """A sensor whose first inputs are the direction and distance of a planner's waypoint."""

    map: Literal["known", "built"] = derive_default('"known"; "built" for one trip through a large `layout`')
    """`known` starts each episode from the world's permanent walls, and `built` from an empty map."""
    range: Length = derive_default("5 times the robot's radius")
    """The distance that reads 1."""
    cell: Length = derive_default("the robot's radius up to 10, or a quarter of its width if that is more")
    """The side of a map cell. At most 70% of the robot's width."""
    occlusion_penalty: Annotated[Number, Field(ge=0, le=50)] = 25
    """On a built map, the extra cost of unobserved floor beside an obstacle, where observed floor costs 1. A high value
    suits buildings, whose walls continue out of view. About 3 suits scattered obstacles."""


class PathSensor(PlannerSensor, FilteredSensor):
    """The direction and distance of a waypoint on a planned path to the goal.

    The planner updates its map from the robot's range readings and estimated pose, and replans a blocked path. With
    `of`, the path leads to the nearest such food, light or marking, and to the goal when there is none.
    """

    inputs_per_reading = 3

    type: Literal["path"]

    @property
    def selectable_kinds(self) -> tuple[str, ...]:
        return ("food", "light", "marking")

    def list_inputs(self) -> list[Input]:
        return list_bearing_inputs(self.prefix_input_name("waypoint"), self.range)


class DeliverySensor(PlannerSensor):
    """A planner's waypoint for moving an object to the goal, with two inputs for the stage of that task."""

    inputs_per_reading = 5

    type: Literal["delivery"]
    method: Literal["push", "carry"] = derive_default('"carry" with a gripper, else "push"')
    """`push` leads behind an object and then through it. `carry` leads to an object and then to the goal."""

    def list_inputs(self) -> list[Input]:
        if self.method == "carry":
            stage = Input("over_goal", "1 while a released object would be in the goal, else 0")
        else:
            stage = Input("push_error", "radians from the push direction to the object's bearing while engaged", -1)
        return [*list_bearing_inputs("waypoint", self.range), ENGAGED_INPUT, stage]


class SweepSensor(PlannerSensor):
    """A waypoint that leads over the floor that the robot's brush has not swept: along the walls, and then inwards."""

    inputs_per_reading = 4

    type: Literal["sweep"]
    final_fraction: UnitFraction = REQUIRED_COVERED_FRACTION
    """The `covered_fraction` from which it leads to `robot.dock`. It also leads there before the battery is empty."""

    def list_inputs(self) -> list[Input]:
        return [*list_bearing_inputs("waypoint", self.range), ENGAGED_INPUT]

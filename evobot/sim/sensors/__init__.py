"""The sensors of an arena robot, one per module.

Each module has a `build_component(world, sensor, first_input, lane_count)` that returns a `Component`. Its `step`
writes the sensor's readings, starting at `state.readings[lane, first_input]`, in every lane whose episode has
`changed`. A stateful sensor keeps a lane table of `lane_count` rows in the component's data, and resets a row in
`begin`. This module appends the noise components.
"""

from collections.abc import Callable
from typing import Any

from evobot.config.planner_sensors import DeliverySensor, PlannerSensor
from evobot.config.randomization import get_value_range
from evobot.config.sensors import RangeSensor
from evobot.sim.program import Component
from evobot.sim.sensors import (
    bearing,
    bumper,
    carrying,
    compass,
    cones,
    detour,
    floor,
    formula,
    intensity,
    localization,
    neighbours,
    noise,
    path,
    pushing,
    rangefinder,
    sight,
    speed,
    sweep,
    tracker,
)
from evobot.world.arena import Arena


def _build_range_component(world: Arena, sensor: RangeSensor, first_input: int, lane_count: int) -> Component:
    """Return the fastest implementation that supports `sensor`. Unfiltered rays have by far the lowest cost."""
    is_ray = not sensor.width and get_value_range(sensor.max_incidence)[0] == 90
    if not is_ray:
        return cones.build_component(world, sensor, first_input, lane_count)
    if sensor.of:
        return sight.build_component(world, sensor, first_input, lane_count)
    return rangefinder.build_component(world, sensor, first_input, lane_count)


def _build_delivery_component(world: Arena, sensor: DeliverySensor, first_input: int, lane_count: int) -> Component:
    module = carrying if sensor.method == "carry" else pushing
    return module.build_component(world, sensor, first_input, lane_count)


_SENSOR_BUILDERS: dict[str, Callable[[Arena, Any, int, int], Component]] = {
    "range": _build_range_component,
    "camera": sight.build_component,
    "bumper": bumper.build_component,
    "light": intensity.build_light_sensor,
    "smell": intensity.build_smell_sensor,
    "floor": floor.build_component,
    **dict.fromkeys(("goal", "object", "food", "bearing"), bearing.build_component),
    "neighbours": neighbours.build_component,
    "tracker": tracker.build_component,
    "formula": formula.build_component,
    "detour": detour.build_component,
    "path": path.build_component,
    "delivery": _build_delivery_component,
    "sweep": sweep.build_component,
    "speed": speed.build_component,
    "compass": compass.build_component,
}


def build_sensor_components(world: Arena, lane_count: int) -> list[Component]:
    """Return the components of all the robot's sensors, in input order but with the planner sensors last.

    A planner reads the range sensors' readings, with their noise.
    """
    components = [localization.build_component(world, lane_count)] if world.robot.has_pose_faults else []
    planner_components: list[Component] = []
    first_input = 0
    for sensor in world.robot.sensors:
        if sensor.type not in _SENSOR_BUILDERS:
            raise NotImplementedError(
                f"Sensor type {sensor.type!r} has no builder: add one to {__name__}._SENSOR_BUILDERS."
            )
        group = planner_components if isinstance(sensor, PlannerSensor) else components
        group.append(_SENSOR_BUILDERS[sensor.type](world, sensor, first_input, lane_count))
        if sensor.noise or sensor.dropout or sensor.until is not None:
            group.append(noise.build_component(world, sensor, first_input))
        first_input += len(sensor.list_inputs())
    return components + planner_components

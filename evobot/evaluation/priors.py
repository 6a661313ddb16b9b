"""Lists the information that a controller is given beyond its on-board sensing, so that a result can be judged."""

from evobot.config.planner_sensors import DeliverySensor, PathSensor, SweepSensor
from evobot.config.sensors import Bearing, Detour, Sensor, Tracker
from evobot.world import World
from evobot.world.arena import Arena

_PLANNERS = {"known": "a planner with a map of the walls", "built": "a planner with no prior map"}


def list_given_information(world: World) -> list[str]:
    """Return noun phrases such as "a map of the walls", in sensor order. The list is empty for on-board sensors."""
    python_phrases = [f"the Python sensor {sensor.name}" for sensor in world.python_sensors]
    if not isinstance(world, Arena):
        return python_phrases
    phrases = [phrase for sensor in world.robot.sensors for phrase in _describe_sensor(sensor, world)]
    return list(dict.fromkeys(phrases + python_phrases))


def _describe_sensor(sensor: Sensor, world: Arena) -> list[str]:
    localization = [
        "the goal's position",
        "an estimate of its pose" if world.robot.has_pose_faults else "its exact pose",
    ]
    match sensor:
        case PathSensor(of=str(target)):
            return [_PLANNERS[sensor.map], f"the position of the nearest {target}", *localization[not world.goal :]]
        case PathSensor():
            return [_PLANNERS[sensor.map], *localization]
        case DeliverySensor():
            return [_PLANNERS[sensor.map], "the objects' positions", *localization]
        case SweepSensor():
            return [_PLANNERS[sensor.map], "a map of the unswept floor", localization[1]]
        case Tracker():
            return [f"tracks of the {'pedestrians' if world.pedestrians else 'movers'} within {sensor.range / 100:g} m"]
        case Detour() | Bearing(type="goal"):
            return localization
        case Bearing():
            return [f"the position of the nearest {sensor.of or sensor.type}"]
    return []


def format_given_information(world: World) -> str:
    """Return a sentence that lists `list_given_information(world)`, or "" if that is empty."""
    if not (phrases := list_given_information(world)):
        return ""
    *others, last = phrases
    return f"The controller was given {', '.join(others)}{' and ' if others else ''}{last}."

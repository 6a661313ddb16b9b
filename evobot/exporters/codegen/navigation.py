"""The data behind an export's `compute_command`: the source of each input, and the embedded planner."""

import ast
import base64
import inspect
import math
import textwrap
import zlib
from importlib import resources
from string import Template
from typing import Any

from evobot.config import limits
from evobot.config.planner_sensors import PathSensor
from evobot.config.sensors import Detour, RangeSensor, Sensor, SpeedSensor, Tracker
from evobot.geometry.entities import get_permanent_walls
from evobot.sim.planning import costs, data, guidance, maneuvers, mapping, search
from evobot.sim.planning.static_maps import build_static_map, get_grid_extent, get_planner_settings
from evobot.world import World
from evobot.world.arena import Arena

_SOURCES_BY_SENSOR_TYPE = {
    "goal": ["goal_ahead", "goal_left", "goal_distance"],
    "path": ["waypoint_ahead", "waypoint_left", "waypoint_distance"],
    "detour": ["detour"],
    "compass": ["compass_cos", "compass_sin"],
}
_LINE_LENGTH = 110


def list_input_sources(world: World) -> list[str]:
    """Return the quantity that each input reads: "range", a navigation quantity, or "" if it is neither."""
    if not isinstance(world, Arena):
        return [""] * len(world.inputs)
    sources = [source for sensor in world.robot.sensors for source in _list_sensor_sources(sensor)]
    return sources + [""] * sum(sensor.size for sensor in world.python_sensors)


def _list_sensor_sources(sensor: Sensor) -> list[str]:
    if isinstance(sensor, PathSensor) and sensor.of:
        return [""] * len(sensor.list_inputs())
    if isinstance(sensor, Tracker):
        return [f"track{rank}_{field}" for rank in range(sensor.count) for field in range(5)]
    if isinstance(sensor, SpeedSensor):
        return [entry.name for entry in sensor.list_inputs()]
    is_lidar = isinstance(sensor, RangeSensor) and not sensor.of
    return _SOURCES_BY_SENSOR_TYPE.get(sensor.type, ["range" if is_lidar else ""] * len(sensor.list_inputs()))


def list_required_arguments(world: World) -> list[str]:
    """Return the arguments that `compute_command` needs, or [] if it cannot supply every input."""
    sources = set(list_input_sources(world))
    if "" in sources or not isinstance(world, Arena):
        return []
    measured = {"range"} if world.robot.command == "holonomic" else {"range", "speed", "turn"}
    is_required = {
        "scan": "range" in sources,
        "pose": bool(sources - measured),
        "goal": not sources.isdisjoint({"goal_distance", "detour", "waypoint_distance"}),
        "speed": "speed" in sources & measured,
        "yaw_rate": "turn" in sources & measured,
        "pedestrians": "track0_0" in sources,
    }
    return [name for name in is_required if is_required[name]]


def get_navigation_parameters(world: World) -> dict[str, Any]:
    """Return the constants of `compute_command`, in centimetres, seconds and radians."""
    parameters: dict[str, Any] = {"sources": list_input_sources(world), "arguments": list_required_arguments(world)}
    if not isinstance(world, Arena):
        return parameters
    robot = world.robot
    for sensor in reversed(robot.sensors):
        if isinstance(sensor, Detour):
            parameters["detour_drift"] = sensor.drift * world.step_seconds
        elif isinstance(sensor, PathSensor):
            parameters["waypoint_range"] = sensor.range
        elif isinstance(sensor, Tracker):
            parameters["tracker_range"] = sensor.range
    max_reverse = robot.max_speed if robot.max_reverse is None else robot.max_reverse
    if robot.command == "holonomic":
        parameters["holonomic"] = [float(robot.max_speed), float(max_reverse), math.radians(robot.max_turn)]
    if robot.max_steer:
        parameters["car"] = [float(robot.max_speed), float(max_reverse), math.radians(robot.max_steer)]
    return parameters


def generate_planner_source(world: World) -> str:
    """Return Python source that defines `Navigator`, or "" if the robot of `world` has no path sensor."""
    sensors = world.robot.sensors if isinstance(world, Arena) else ()
    sensor = next((sensor for sensor in sensors if isinstance(sensor, PathSensor) and not sensor.of), None)
    if not (sensor and isinstance(world, Arena)):
        return ""
    settings = get_planner_settings(world, sensor)
    arguments = "".join(f"\n    {name}={value!r}," for name, value in settings._asdict().items() if name != "beams")
    beams = "".join(f"\n        Beam{tuple(beam)!r}," for beam in settings.beams)
    template = Template((resources.files("evobot.exporters.codegen") / "templates/planner.py.txt").read_text("utf-8"))
    return template.substitute(
        modules="\n\n".join(
            _read_module_body(module) for module in (data, costs, mapping, search, maneuvers, guidance)
        ),
        settings=f"PlannerSettings({arguments}\n    beams=[{beams}\n    ],\n)",
        stored_map=_format_stored_map(world, settings),
        max_cells=2 * limits.MAP_CELLS,
    )


def _read_module_body(module: Any) -> str:
    """Return the source of `module` after its imports."""
    source = inspect.getsource(module)
    imports = [node for node in ast.parse(source).body if isinstance(node, ast.Import | ast.ImportFrom)]
    return "\n".join(source.splitlines()[imports[-1].end_lineno :]).strip() + "\n"


def _format_stored_map(world: Arena, settings: data.PlannerSettings) -> str:
    """Return an expression for the known map's frame, extent and distance field, or "None" if it has no fixed walls."""
    if not settings.has_known_map or world.layout:
        return "None"
    extent = get_grid_extent(world, settings)
    field = build_static_map(settings, extent, get_permanent_walls(world))
    lines = textwrap.wrap(base64.b64encode(zlib.compress(field.astype("<u2").tobytes())).decode(), _LINE_LENGTH)
    x, y, degrees = world.map_frame or (0.0, 0.0, 0.0)
    text = "".join(f'\n    "{line}"' for line in lines)
    return f"(\n    {(x, y, math.radians(degrees))!r},\n    {extent!r},{text},\n)"

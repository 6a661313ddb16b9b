"""Migrates world data from older formats to the current one, preserving its meaning."""

import copy
from typing import Any

from evobot.config import limits
from evobot.config.base import FORMAT
from evobot.config.presets import MODELS
from evobot.config.shapes import TEAM_COLORS, is_color_name

_KHEPERA_RAYS_IN_FORMAT_1 = [-158, -68, -43, -13, 13, 43, 68, 158]
_MODEL_SETTINGS_IN_FORMAT_2: dict[str, dict[str, Any]] = {
    "turtlebot3": {"max_speed": 22.0, "max_turn": 163.0, "wheel_limit": 22.0, "pose_noise": 0, "heading_noise": 0},
    "sonar-car": {"latency": {"between": [0.05, 0.15]}},
}
_RAY_COUNTS_IN_FORMAT_2 = {
    "scribbler": 16, "e-puck": 8, "khepera": 8, "jackal": 48, "sonar-car": 3, "turtlebot3": 24, "thymio": 7,
}  # fmt: skip
# A range sensor that specified its model's own count got none of the model's other directional settings.
_FULL_RING_IN_FORMAT_2: dict[str, dict[str, Any]] = {"jackal": {"fov": 360}, "turtlebot3": {"position": [0, 0]}}
_RING_COUNTS_IN_FORMAT_2 = {"camera": 9, "bumper": 4, "light": 4, "smell": 4}


def migrate_world_data(data: dict[str, Any]) -> dict[str, Any]:
    """Return `data` in the current format.

    Data with no `format` is treated as current. Invalid values are passed through for the loader to report.
    """
    version = data.get("format")
    if isinstance(version, bool) or version not in (1, 2):
        return data
    data = copy.deepcopy(data) | {"format": FORMAT}
    if version == 1:
        _upgrade_format_1(data)
    _upgrade_format_2(data)
    return data


def _upgrade_format_1(data: dict[str, Any]) -> None:
    if isinstance(robot := data.get("robot"), dict) and robot.get("model") in ("khepera", "e-puck"):
        _preserve_format_1_rays(data, robot)
    evolution = data.get("evolution")
    if isinstance(evolution, dict) and evolution.get("algorithm") == "cmaes" and evolution.get("population") in (2, 3):
        evolution["population"] = 4  # the population that format 1 actually used


def _upgrade_format_2(data: dict[str, Any]) -> None:
    _preserve_format_2_team_colors(_list_objects(data.get("teams")))
    if data.get("movers"):
        data.setdefault("clear_start_seconds", 0)
    for owner in [data, *_list_objects(data.get("teams"))]:
        if not isinstance(robot := owner.get("robot"), dict):
            continue
        model = str(robot.get("model", "scribbler"))
        if "model" not in owner:  # a stored model supplies the robot
            is_scaled = model in MODELS and not robot.keys().isdisjoint({"body", "max_speed"})
            unscaled = (
                {"axle": MODELS[model].settings["axle"], "sensor_range": MODELS[model].range} if is_scaled else {}
            )
            owner["robot"] = unscaled | copy.deepcopy(_MODEL_SETTINGS_IN_FORMAT_2.get(model, {})) | robot
        for sensor in _list_objects(robot.get("sensors")):
            _preserve_format_2_directions(sensor, model)


def _preserve_format_2_team_colors(teams: list[dict[str, Any]]) -> None:
    """Where a camera may see them, keep the colours that teams named after a colour had by their position."""
    robots = _list_objects([team.get("robot") for team in teams])
    if any(sensor.get("type") == "camera" for robot in robots for sensor in _list_objects(robot.get("sensors"))):
        for team, color in zip(teams, TEAM_COLORS, strict=False):
            if is_color_name(team.get("name")) and isinstance(robot := team.setdefault("robot", {}), dict):
                robot.setdefault("color", "#{:02x}{:02x}{:02x}".format(*color))


def _list_objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _preserve_format_2_directions(sensor: dict[str, Any], model: str) -> None:
    """Set the format 2 directions and widths of `sensor` explicitly, where the format 3 defaults differ."""
    kind = str(sensor.get("type"))
    default_count = _RAY_COUNTS_IN_FORMAT_2.get(model) if kind == "range" else _RING_COUNTS_IN_FORMAT_2.get(kind)
    count: Any = sensor.get("count") or default_count
    if default_count is None or sensor.get("angles") or count not in range(1, limits.INPUTS + 1):
        return
    is_full_circle = sensor.get("fov") == 360 and count > 1
    if kind == "range" and (is_full_circle or (sensor.get("count") and model == "turtlebot3")):
        sensor.setdefault("width", 0)
    if kind == "range" and not sensor.get("fov") and sensor.get("count") == default_count:
        sensor |= _FULL_RING_IN_FORMAT_2.get(model, {}) | sensor
    if is_full_circle:  # both ends were included, so the rear direction was there twice
        sensor.pop("count", None)
        del sensor["fov"]
        sensor["angles"] = [360 * (index / (count - 1) - 0.5) for index in range(int(count))]
    elif kind == "camera" and sensor.get("count") == default_count and not sensor.get("fov"):
        sensor["fov"] = 360


def _preserve_format_1_rays(data: dict[str, Any], robot: dict[str, Any]) -> None:
    """Set the format 1 ray defaults explicitly: 16 rays for each range sensor, and radial rays for the Khepera."""
    if isinstance(sensors := robot.get("sensors"), list):
        for sensor in sensors:
            if isinstance(sensor, dict) and sensor.get("type") == "range" and not sensor.get("angles"):
                sensor["count"] = 16 if sensor.get("count") is None else sensor["count"]
    elif robot["model"] == "khepera":
        goal = data.get("goal")
        presence = {"goal": goal is not None, "object": isinstance(goal, dict) and goal.get("for") == "object"}
        presence |= {
            "food": bool(data.get("food")),
            "light": bool(data.get("lights")),
            "floor": bool(data.get("markings")),
        }
        rays = {"type": "range", "angles": _KHEPERA_RAYS_IN_FORMAT_1}
        robot.setdefault("sensors", [rays, *({"type": kind} for kind, is_present in presence.items() if is_present)])

"""Converts an aitk world. In aitk, y points down and a device's position is (forward, right)."""

import contextlib
import copy
import math
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from PIL import ImageColor
from pydantic import Field

from evobot.config import limits
from evobot.config.base import Coordinate
from evobot.config.json_text import read_json
from evobot.errors import InputError
from evobot.importers.external_schema import ExternalSchema, get_first_error, validate_converted_world
from evobot.importers.outlines import check_world_size
from evobot.resolve.loader import load_world

JsonObject = dict[str, Any]
_FOOD_RADIUS_CM = 20
_DEFAULT_CAMERA_PIXEL_COUNT = 64
_KEYS_BY_DEVICE_KIND = {"rangesensor": {"a", "max", "width"}, "camera": {"width", "fov", "max_range"}}


class _Point(ExternalSchema):
    x: Coordinate = 0
    y: Coordinate = 0


class _Wall(ExternalSchema):
    p1: _Point = Field(default_factory=_Point)
    p2: _Point = Field(default_factory=_Point)
    color: Any = None
    wtype: Literal["box", "line"] = "box"


class _Beacon(_Point):
    cosmetic_keys = ("z",)


class _Bulb(_Point):
    cosmetic_keys = ("name", "z", "class")

    brightness: Coordinate = 50
    color: Any = None


class _Food(_Point):
    standard_deviation: Coordinate = 40
    state: Literal["on", "off"] = "on"


class _Device(ExternalSchema):
    cosmetic_keys = ("name", "visible")

    kind: str = Field("device", alias="class")
    position: tuple[Coordinate, Coordinate] | None = None  # (8, 0) for a range sensor, and otherwise the centre
    a: Coordinate = 0
    max: Coordinate = 20
    width: Coordinate = 1  # a range sensor's degrees, or a camera's pixels
    fov: Coordinate = 30
    max_range: Coordinate = 1000


class _Robot(_Point):
    cosmetic_keys = ("name", "do_trace", "max_trace_length", "height", "image_data")

    a: Coordinate = 0
    color: Any = None
    devices: list[_Device] = Field(default_factory=list)
    body: list[Annotated[list[Any], Field(min_length=3)]] = Field(default_factory=list)
    vx_max: Coordinate = 2
    va_max: Coordinate = 0.9 * math.pi
    vx_ramp: Coordinate = 1
    va_ramp: Coordinate = 1


class _Outline(ExternalSchema):
    points: Annotated[list[tuple[Coordinate, Coordinate]], Field(min_length=3)]


class _World(ExternalSchema):
    cosmetic_keys = ("boundary_wall_color", "boundary_wall_width", "ground_color", "quiet", "scale", "seed", "filename")

    smell_cell_size: Any = None  # the cell size of aitk's smell grid; evobot has no such grid
    width: Coordinate = 500
    height: Coordinate = 250
    boundary_wall: bool = True
    walls: list[_Wall] = Field(default_factory=list)
    bulbs: list[_Bulb] = Field(default_factory=list)
    food: list[_Food] = Field(default_factory=list)
    robots: list[_Robot] = Field(default_factory=list)
    beacon: _Beacon | None = None


def convert_aitk_world(path: Path) -> tuple[JsonObject, list[str]]:
    """Return the world data for the aitk file at `path`, and a message for each omitted feature."""
    source = _read_world(path)
    _check_counts(source)
    omissions = _list_unused_keys(source)

    def convert_point(point: _Point) -> list[float]:
        return [point.x, round(source.height - point.y, 6)]

    data: JsonObject = {"description": "Imported from aitk.", "size": [source.width, source.height]}
    data["walls"] = [
        _convert_wall(convert_point(wall.p1), convert_point(wall.p2), wall)
        for wall in source.walls
        if convert_point(wall.p1) != convert_point(wall.p2)
    ]
    omissions += ["a wall of zero length"] * (len(source.walls) - len(data["walls"]))
    if not source.boundary_wall:
        omissions.append("boundary_wall=false: an arena always has a border wall")
    entities: list[tuple[str, Any]] = [
        ("lights", {"center": convert_point(bulb), "brightness": bulb.brightness, **_convert_color(bulb.color)})
        for bulb in source.bulbs
    ]
    entities += [
        ("food", {"center": convert_point(food), "radius": _FOOD_RADIUS_CM, "smell": food.standard_deviation})
        for food in source.food
        if food.state == "on"
    ]
    omissions += [f"food[{i}], whose state is 'off'" for i, food in enumerate(source.food) if food.state == "off"]
    robots = [_convert_robot(robot, f"robots[{i}]", omissions) for i, robot in enumerate(source.robots)]
    starts = [[*convert_point(robot), round((robot.a + 180) % 360 - 180, 6)] for robot in source.robots]
    data |= _group_robots(robots) if robots else {}
    validate_converted_world(data)
    data = _add_starts(data, robots, starts, omissions) if robots else data
    for key in ("lights", "food"):
        entries = [entry for kind, entry in entities if kind == key]
        data = _add_valid_entries(data, key, entries[: limits.ENTITIES], omissions)
        if len(entries) > limits.ENTITIES:
            omissions.append(f"{key}: {len(entries) - limits.ENTITIES:,} over the limit of {limits.ENTITIES}")
    if source.beacon:
        with_goal = data | {"goal": {"center": convert_point(source.beacon)}}
        try:
            load_world(with_goal)
            data = with_goal
        except InputError as error:
            omissions.append(get_first_error(error))
    return data, omissions


def _add_valid_entries(data: JsonObject, key: str, entries: list[JsonObject], omissions: list[str]) -> JsonObject:
    """Return `data` with the valid `entries` appended to `data[key]`, and report each invalid one in `omissions`.

    Bisection finds the invalid entries, so that a valid list costs one validation.
    """
    if not entries:
        return data
    extended = data | {key: [*data.get(key, []), *entries]}
    try:
        load_world(extended)
    except InputError as error:
        if len(entries) == 1:
            omissions.append(get_first_error(error))
            return data
        middle = len(entries) // 2
        data = _add_valid_entries(data, key, entries[:middle], omissions)
        return _add_valid_entries(data, key, entries[middle:], omissions)
    return extended


def _list_distinct_robots(robots: list[JsonObject]) -> list[JsonObject]:
    """Return the distinct configurations in `robots`, in order of first occurrence."""
    return [robot for i, robot in enumerate(robots) if robot not in robots[:i]]


def _group_robots(robots: list[JsonObject]) -> JsonObject:
    """Return the `robot` or `teams` key for `robots`. Identical robots form one team and share a controller."""
    kinds = [
        kind | ({"count": robots.count(kind)} if robots.count(kind) > 1 else {})
        for kind in _list_distinct_robots(robots)
    ]
    if len(kinds) > limits.TEAMS:
        raise InputError(f"robots: there are {len(kinds):,} different kinds, each a team; the limit is {limits.TEAMS}")
    if len(kinds) == 1:
        return {"robot": kinds[0]}
    return {"teams": [{"name": f"team{i + 1}", "robot": kind} for i, kind in enumerate(kinds)]}


def _add_starts(
    data: JsonObject, robots: list[JsonObject], starts: list[list[float]], omissions: list[str]
) -> JsonObject:
    """Return `data` with each team's `starts`. A team whose starts are invalid keeps random starts."""
    for team_index, kind in enumerate(_list_distinct_robots(robots)):
        poses = [pose for robot, pose in zip(robots, starts, strict=True) if robot == kind]
        candidate = copy.deepcopy(data)
        owner = candidate["teams"][team_index] if "teams" in candidate else candidate
        owner["starts"] = [poses] if len(poses) > 1 else poses
        try:
            load_world(candidate)
            data = candidate
        except InputError as error:
            omissions.append(get_first_error(error))
    return data


def _read_world(path: Path) -> _World:
    data = read_json(path)
    if isinstance(data, dict) and "size" in data:
        raise InputError("has the key 'size', so it is an evobot world already and needs no import")
    if not isinstance(data, dict) or (data and data.keys().isdisjoint([*_World.model_fields, *_World.cosmetic_keys])):
        raise InputError("an aitk world was expected, with keys such as 'width', 'walls' and 'robots'; none was found")
    size = [data.get(key, _World.model_fields[key].default) for key in ("width", "height")]
    if all(isinstance(length, int | float) and length < 1e100 for length in size):
        check_world_size([max(length, 0) for length in size], "'width' and 'height' are read as centimetres")
    return _World.from_data(data)


def _check_counts(world: _World) -> None:
    """Raise InputError if the wall count or robot count of `world` exceeds its limit."""
    for key, count, limit in (("walls", len(world.walls), limits.EDGES), ("robots", len(world.robots), limits.ROBOTS)):
        if count > limit:
            raise InputError(f"{key}: there are {count:,}; the limit is {limit:,}")


def _list_unused_keys(world: _World) -> list[str]:
    """Return a message for each key dropped from `world` and its entities. `_convert_robot` reports robot keys."""
    records: dict[str, ExternalSchema | None] = {"": world, "beacon.": world.beacon}
    for i, wall in enumerate(world.walls):
        records |= {f"walls[{i}].": wall, f"walls[{i}].p1.": wall.p1, f"walls[{i}].p2.": wall.p2}
    records |= {f"bulbs[{i}].": bulb for i, bulb in enumerate(world.bulbs)}
    records |= {f"food[{i}].": food for i, food in enumerate(world.food)}
    return [line for key_prefix, record in records.items() if record for line in record.list_unused_keys(key_prefix)]


def _convert_wall(start: list[float], end: list[float], wall: _Wall) -> JsonObject:
    size = np.abs(np.subtract(start, end)).round(6)
    if wall.wtype == "line" or size.min() < 0.01:
        return {"type": "line", "points": [start, end], **_convert_color(wall.color)}
    return {
        "type": "box",
        "center": (np.add(start, end) / 2).round(6).tolist(),
        "size": size.tolist(),
        **_convert_color(wall.color),
    }


def _convert_color(value: Any) -> JsonObject:
    """Return the `color` key for `value`, or no key if it is unknown or too near white to be visible on the floor."""
    with contextlib.suppress(ValueError, TypeError, AttributeError):
        if min(color := ImageColor.getrgb(value)[:3]) < 240:
            return {"color": "#{:02x}{:02x}{:02x}".format(*(min(channel, 255) for channel in color))}
    return {}


def _convert_robot(robot: _Robot, key: str, omissions: list[str]) -> JsonObject:
    data = {
        "max_speed": round(10 * robot.vx_max, 6),
        "max_turn": round(math.degrees(robot.va_max), 3),
        "ramp_seconds": robot.vx_ramp,
    }
    omissions += robot.list_unused_keys(f"{key}.")
    if robot.va_ramp != robot.vx_ramp:
        omissions.append(f"va_ramp, {robot.va_ramp:g} s: vx_ramp, {robot.vx_ramp:g} s, is used for turning too")
    result: JsonObject = data | _convert_color(robot.color)
    if robot.body and robot.body[0][0] == "polygon":  # in aitk only the first shape collides
        points = np.array(_Outline.from_data({"points": robot.body[0][2]}).points)
        result["body"] = {"type": "box", "size": np.ptp(points, axis=0).round(6).tolist()}
        if np.abs(points.min(axis=0) + points.max(axis=0)).max() > 0.1:
            omissions.append("the offset of the robot's body: it is centred on the axle")
    elif robot.body:
        omissions.append(f"{key}.body, whose first shape is not a polygon: the default Scribbler body is used")
    sensors: list[JsonObject] = []
    for index, device in enumerate(robot.devices):
        device_key = f"{key}.devices[{index}]"
        if not (sensor := _convert_sensor(device)):
            omissions.append(f"{device_key}, a {device.kind}")
            continue
        omissions += device.list_unused_keys(f"{device_key}.") if device.kind != "camera" else []
        unused_keys = device.model_fields_set & {"a", "max", "width", "fov", "max_range"} - _KEYS_BY_DEVICE_KIND.get(
            device.kind, set()
        )
        omissions += [f"{device_key}.{name}, which a {device.kind} does not use" for name in sorted(unused_keys)]
        if device.kind == "camera":
            omissions.append(f"{device_key}'s height and shading: an evobot camera renders one row of unshaded colours")
        if device.kind == "compass" and any(device.position or ()):
            omissions.append(f"{device_key}.position: the goal's bearing is taken from the robot's centre")
        if sensors and "angles" in sensor and sensors[-1] | {"angles": sensor["angles"]} == sensor:
            sensors[-1]["angles"] += sensor["angles"]
        else:
            sensors.append(sensor)
    if not sensors:
        omissions.append("the robot has no supported sensor, so the default ring of range sensors is used")
    return result | ({"sensors": sensors} if sensors else {})


def _convert_sensor(device: _Device) -> JsonObject | None:
    forward, right = device.position or ((8, 0) if device.kind == "rangesensor" else (0, 0))
    forward = round(forward, 4) + 0.0  # adding 0.0 converts -0.0 to 0.0
    left = round(-right, 4) + 0.0
    if device.kind in ("lightsensor", "smellsensor"):
        return {"type": device.kind.removesuffix("sensor"), "position": [forward, left], "directional": False}
    if device.kind == "compass":
        return {"type": "goal"}
    if device.kind == "camera":
        count = round(device.width) if "width" in device.model_fields_set else _DEFAULT_CAMERA_PIXEL_COUNT
        return {
            "type": "camera",
            "count": count,
            "fov": device.fov,
            "range": device.max_range,
            "position": [forward, left],
        }
    if device.kind != "rangesensor":
        return None
    sensor = {"type": "range", "angles": [round((device.a + 180) % 360 - 180, 6)], "range": device.max}
    radius = math.hypot(forward, left)
    angle = math.radians(device.a)
    if not device.width and math.dist((forward, left), (radius * math.cos(angle), radius * math.sin(angle))) < 1e-3:
        # A sensor that points radially outwards can be merged into a ring with others.
        return sensor | {"offset": round(radius, 3)}
    return sensor | {"position": [forward, left], "offset": 0, "width": device.width}

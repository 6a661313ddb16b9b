"""The editor's tools. Each tool converts a drag or a click sequence into a new entry of the world's data."""

import itertools
import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from evobot.visualization.editor.elements import to_json_numbers

Entry = dict[str, Any]


class Tool(NamedTuple):
    """A toolbar entry.

    Attributes:
        label: The button's text.
        shortcut: The key that selects the tool.
        hint: The usage text in the sidebar.
        key: The top-level key of the world's data that receives the new entries.
        create_from_drag: Returns an entry, or None, given the start and end points of a drag.
        create_from_vertices: Returns an entry, or None, given the clicked points and whether the path was closed.
    """

    label: str
    shortcut: str
    hint: str
    key: str = ""
    create_from_drag: Callable[[np.ndarray, np.ndarray], Any] | None = None
    create_from_vertices: Callable[[list[Any], bool], Any] | None = None


def _create_line(start: np.ndarray, end: np.ndarray) -> Entry | None:
    return {"type": "line", "points": to_json_numbers([start, end])} if math.dist(start, end) >= 1 else None


def _create_box(start: np.ndarray, end: np.ndarray) -> Entry:
    size = np.maximum(np.abs(end - start), 2) if math.dist(start, end) >= 2 else (15, 15)
    return {"type": "box", "center": to_json_numbers((start + end) / 2), "size": to_json_numbers(size)}


def _create_circular_region(start: np.ndarray, end: np.ndarray) -> Entry:
    return {
        "center": to_json_numbers(start),
        "radius": round(math.dist(start, end)) if math.dist(start, end) >= 2 else 10,
    }


def _create_disc(start: np.ndarray, end: np.ndarray) -> Entry:
    return {"type": "circle"} | _create_circular_region(start, end)


def _create_door(start: np.ndarray, end: np.ndarray) -> Entry | None:
    line = _create_line(start, end)
    return line | {"when": "seconds % 10 < 5", "color": "sienna"} if line else None


def _create_mover(start: np.ndarray, end: np.ndarray) -> Entry | None:
    return (
        {"type": "circle", "radius": 6, "path": to_json_numbers([start, end])} if math.dist(start, end) >= 1 else None
    )


def _create_pedestrians(points: list[Any], is_closed: bool) -> Entry | None:
    return {"count": len(points), "destinations": points} if len(points) >= 2 else None


def _create_polygon(points: list[Any], is_closed: bool) -> Entry | None:
    return {"type": "polygon", "points": points} if len(points) >= 3 else None


def _create_stripe(points: list[Any], is_closed: bool) -> Entry | None:
    return {"type": "line", "points": [*points, points[0]] if is_closed else points} if len(points) >= 2 else None


def _create_route(points: list[Any], is_closed: bool) -> Entry | None:
    return {"route": points} | ({"loop": True} if is_closed else {}) if len(points) >= 2 else None


def _create_start_pose(start: np.ndarray, end: np.ndarray) -> list[float]:
    """Return the pose at `start` that faces `end`, with the heading rounded to 5 degrees."""
    dx, dy = end - start
    return [*to_json_numbers(start), 5 * round(math.degrees(math.atan2(dy, dx)) / 5)]


SELECT = Tool("Select", "v", "Click an entity to select it. Drag it to move it, or drag a handle to reshape it.")
_VERTEX_HINT = "Click each point, and then press Enter, or click the first again to close it."
_NAME_HINT = "Its name gives it a sensor, and measures such as in_NAME."
TRACK = Tool(
    "Track",
    "i",
    "A race track and a car. Drag round its centre line in one stroke, or click its corners and press Enter.",
)
TOOLS = (
    SELECT,
    Tool("Wall", "w", "Drag to draw a thin wall.", "walls", _create_line),
    Tool("Box", "b", "Drag from corner to corner to draw a solid box.", "walls", _create_box),
    Tool("Circle", "c", "Drag from the centre to draw a solid circle.", "walls", _create_disc),
    Tool("Polygon", "p", f"A solid polygon. {_VERTEX_HINT}", "walls", create_from_vertices=_create_polygon),
    Tool(
        "Door",
        "d",
        "Drag to draw a conditional wall. It is present while its `when` formula is true.",
        "walls",
        _create_door,
    ),
    Tool("Object", "o", "Drag from corner to corner to draw a box that the robot can push.", "objects", _create_box),
    Tool("Ball", "a", "Drag from the centre to draw a disc that the robot can push.", "objects", _create_disc),
    Tool(
        "Shape",
        "u",
        f"A polygon that the robot can push. {_VERTEX_HINT}",
        "objects",
        create_from_vertices=_create_polygon,
    ),
    Tool("Mover", "m", "Drag to draw the path along which an obstacle moves back and forth.", "movers", _create_mover),
    Tool(
        "People",
        "j",
        "Pedestrians. Click each of their destinations, and then press Enter.",
        "pedestrians",
        create_from_vertices=_create_pedestrians,
    ),
    Tool(
        "Start",
        "s",
        "Click to place a start, and drag to aim it. With none, starts are random. In a group, it adds a robot.",
        "starts",
        _create_start_pose,
    ),
    Tool("Goal", "g", "Click to place the goal, and drag to size it.", "goal", _create_circular_region),
    Tool(
        "Route",
        "r",
        f"Waypoints to reach in order. They replace the goal. {_VERTEX_HINT}",
        "goal",
        create_from_vertices=_create_route,
    ),
    TRACK,
    Tool("Food", "f", "Click to place food.", "food", _create_circular_region),
    Tool("Light", "l", "Click to place a light.", "lights", lambda start, end: {"center": to_json_numbers(end)}),
    Tool(
        "Stripe",
        "t",
        f"A line on the floor, to follow. {_VERTEX_HINT}",
        "markings",
        create_from_vertices=_create_stripe,
    ),
    Tool(
        "Zone",
        "z",
        f"Drag from corner to corner to paint a rectangle on the floor. {_NAME_HINT}",
        "markings",
        _create_box,
    ),
    Tool("Spot", "x", f"Drag from the centre to paint a disc on the floor. {_NAME_HINT}", "markings", _create_disc),
)


def generate_unique_name(prefix: str, data: dict[str, Any]) -> str:
    """Return `prefix` plus the lowest positive integer for which the name is not a string or key in `data`."""
    text = json.dumps(data)
    names = (f"{prefix}{index}" for index in itertools.count(1))
    return next(name for name in names if json.dumps(name) not in text)


def add_element(data: dict[str, Any], key: str, entry: Any) -> int:
    """Append `entry` to `data[key]`, and return its index.

    A goal replaces the existing goal, and a start replaces random starts.
    """
    if key == "goal":
        retained_values = {
            name: value for name, value in (data.get(key) or {}).items() if name not in ("center", "route", "loop")
        }
        data[key] = retained_values | entry
        return 0
    if key == "markings" and entry["type"] != "line":
        entry = {"name": generate_unique_name("zone", data)} | entry
    data[key] = [*(data[key] if isinstance(data.get(key), list) else []), entry]
    return len(data[key]) - 1

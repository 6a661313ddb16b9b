"""Selectable elements of an arena's JSON data: their outlines, their handles, and the edits that a drag applies."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely

from evobot.config.shapes import Disc, Rectangle
from evobot.geometry.entities import list_placement_items
from evobot.geometry.sampling import ArenaSample
from evobot.geometry.shape_geometry import compute_vertices, make_footprint, transform_points
from evobot.issues import KeyPath, format_key_path
from evobot.visualization.editor.groups import get_fixed_starts, remove_robot
from evobot.world.arena import Arena

ELEMENT_KEYS = ("markings", "walls", "goal", "food", "lights", "movers", "pedestrians", "objects", "starts")  # by layer
_MIN_SIZE_CM = 1.0
_DEFAULT_RADIUS_CM = 4.0  # for entities that have no radius, such as lights
Handle = int | str | tuple[str, int]  # a vertex index, "turn", "radius" or ("corner", index)


def to_json_numbers(values: Any) -> Any:
    """Return `values` as Python floats or nested lists, rounded to 2 decimals for the world file."""
    return np.round(values, 2).tolist()


def _get_vertices(entry: dict[str, Any]) -> Any:
    """Return the vertices of a line, polygon, mover path or route.

    The result is empty if `entry` has fewer than 2 vertices, or if any vertex is random.
    """
    points = entry.get("path") or entry.get("points") or entry.get("route") or entry.get("destinations") or []
    return points if len(points) > 1 and all(isinstance(point, list) for point in points) else []


class SceneElement(NamedTuple):
    """A reference to one selectable entry of an arena's JSON data."""

    key: str
    entry_index: int = 0
    team_index: int | None = None  # set only for a robot of a multi-robot world, whose key is `starts`

    def __str__(self) -> str:
        if self.team_index is not None:
            return f"robot {self.entry_index}"
        return format_key_path(self.path)

    @property
    def path(self) -> KeyPath:
        """The key path of the entry, valid only for an element without a `team_index`."""
        return (self.key,) if self.key == "goal" else (self.key, self.entry_index)

    def get_entry(self, data: dict[str, Any]) -> Any:
        """Return the referenced entry of `data`, without copying it."""
        if self.team_index is not None:
            return get_fixed_starts(data, self.team_index)[0][self.entry_index]
        return data["goal"] if self.key == "goal" else data[self.key][self.entry_index]

    def get_data_path(self, data: dict[str, Any]) -> tuple[str | int, ...]:
        """Return the key path of the entry in `data`, or of its team's `starts` if `team_index` is set."""
        if self.team_index is not None:
            return ("teams", self.team_index, "starts") if data.get("teams") else ("starts",)
        return (self.key,) if self.key == "goal" else (self.key, self.entry_index)

    def delete_entry(self, data: dict[str, Any]) -> None:
        """Remove the entry from `data`, and remove the containing list if the list becomes empty."""
        if self.team_index is not None:
            return remove_robot(data, self.team_index, self.entry_index)
        if self.key != "goal":
            del data[self.key][self.entry_index]
        if self.key == "goal" or not data[self.key]:
            del data[self.key]


class SceneElements:
    """The selectable elements of an arena. Entities with a random position use their position in `sample`."""

    def __init__(self, data: dict[str, Any], world: Arena, sample: ArenaSample) -> None:
        self.data = data
        self.world = world
        self.sample = sample

    def __iter__(self) -> Iterator[SceneElement]:
        for key in ELEMENT_KEYS:
            entries = self.data.get(key)
            configs = getattr(self.world, key)
            if key == "starts" and self.world.is_group:
                yield from self._iterate_team_robots()
            elif key == "goal" and entries is not None and configs:
                yield SceneElement(key)
            elif isinstance(entries, list) and isinstance(configs, tuple):
                yield from (SceneElement(key, index) for index in range(min(len(entries), len(configs))))

    def _iterate_team_robots(self) -> Iterator[SceneElement]:
        """Yield one element for each pose in the first fixed start of each team."""
        team_count = min(len(self.world.team_sizes), len(self.data.get("teams") or [None]))
        for team_index in range(team_count):
            if starts := get_fixed_starts(self.data, team_index):
                yield from (SceneElement("starts", index, team_index) for index in range(len(starts[0])))

    def find_element_at(self, point: np.ndarray, tolerance: float) -> SceneElement | None:
        """Return the topmost element within `tolerance` cm of `point`, or None."""
        for element in reversed(list(self)):
            if self.compute_outline(element).distance(shapely.Point(point)) <= tolerance:
                return element
        return None

    def compute_outline(self, element: SceneElement) -> shapely.Geometry:
        """Return the geometry of `element` in world coordinates."""
        entry = element.get_entry(self.data)
        config = self._get_config(element)
        if element.key == "starts":
            return make_footprint(self._get_robot(element).body, entry)
        if element.key == "pedestrians":
            centers = [*_get_vertices(entry), *self._get_centers(element)]
            return shapely.MultiPoint(centers).buffer(config.max_radius)
        if points := _get_vertices(entry):
            return shapely.Polygon(points) if entry.get("type") == "polygon" else shapely.LineString(points)
        radius = getattr(config, "radius", _DEFAULT_RADIUS_CM)
        solid = config if isinstance(config, Rectangle) else Disc.model_construct(type="circle", radius=radius)
        return shapely.union_all(
            [make_footprint(solid, (*center, getattr(config, "angle", 0))) for center in self._get_centers(element)]
        )

    def compute_handles(self, element: SceneElement) -> dict[Handle, np.ndarray]:
        """Return the world position of each handle that reshapes `element`."""
        entry = element.get_entry(self.data)
        config = self._get_config(element)
        if element.key == "starts":
            return {"turn": transform_points(np.array([(1.8 * self._get_robot(element).radius, 0)]), entry)[0]}
        if points := _get_vertices(entry):
            return dict(enumerate(np.array(points, float)))
        if element.key == "pedestrians" or not len(centers := self._get_centers(element)):
            return {}
        if isinstance(config, Rectangle):
            pose = (*centers[0], getattr(config, "angle", 0))
            vertices = transform_points(compute_vertices(config), pose)
            handles: dict[Handle, np.ndarray] = {("corner", index): vertex for index, vertex in enumerate(vertices)}
            return handles | {"turn": transform_points(np.array([(config.size[0] / 2 + 8, 0)]), pose)[0]}
        return {"radius": centers[0] + (config.radius, 0)} if hasattr(config, "radius") else {}

    def move_element(self, element: SceneElement, offset: np.ndarray) -> None:
        """Translate `element` by `offset` cm in `data`.

        A single entity with a random position gets a fixed position. A sampling area is translated as a whole.
        """
        entry = element.get_entry(self.data)
        if element.key == "starts":
            entry[:2] = to_json_numbers(entry[:2] + offset)
            return
        if entry.get("route") or element.key == "pedestrians":
            if vertices := _get_vertices(entry):
                vertices[:] = to_json_numbers(vertices + offset)
            return
        container = entry["center"] if isinstance(entry.get("center"), dict) else entry
        for key in ("points", "path", "within", "one_of"):
            if container.get(key):
                container[key] = to_json_numbers(container[key] + offset)
                return
        if len(centers := self._get_centers(element)) == 1:
            entry["center"] = to_json_numbers(centers[0] + offset)

    def reshape_element(self, element: SceneElement, handle: Handle, point: np.ndarray, angle_step: float) -> None:
        """Move `handle` of `element` to `point`. A rotation is rounded to a multiple of `angle_step` degrees."""
        entry = element.get_entry(self.data)
        if isinstance(handle, int):
            vertices = _get_vertices(entry)
            is_closing_vertex = vertices[0] == vertices[-1] and handle in (0, len(vertices) - 1)
            for index in (0, -1) if is_closing_vertex else (handle,):
                vertices[index] = to_json_numbers(point)
            return
        center = np.array(entry[:2]) if element.key == "starts" else self._get_centers(element)[0]
        dx, dy = point - center
        if isinstance(handle, tuple):
            opposite_corner = self.compute_handles(element)["corner", (handle[1] + 2) % 4]
            local_diagonal = transform_points((point - opposite_corner)[None], (0, 0, -entry.get("angle", 0)))[0]
            entry["size"] = to_json_numbers(np.maximum(np.abs(local_diagonal), _MIN_SIZE_CM))
            if isinstance(entry.get("center"), list):
                entry["center"] = to_json_numbers((point + opposite_corner) / 2)
        elif handle == "turn":
            angle = angle_step * round(math.degrees(math.atan2(dy, dx)) / angle_step)
            entry[2 if element.key == "starts" else "angle"] = angle
        else:
            entry["radius"] = to_json_numbers(max(math.hypot(dx, dy), _MIN_SIZE_CM))

    def _get_robot(self, element: SceneElement) -> Any:
        return self.world.all_teams[element.team_index or 0].robot

    def _get_config(self, element: SceneElement) -> Any:
        if element.key == "starts":
            return None
        return self.world.goal if element.key == "goal" else getattr(self.world, element.key)[element.entry_index]

    def _get_centers(self, element: SceneElement) -> np.ndarray:
        """Return the (n, 2) centers of the entities that `element` defines."""
        if element.key == "pedestrians":
            counts = [group.count for group in self.world.pedestrians]
            return np.split(self.sample.pedestrians[0, :, :2], np.cumsum(counts))[element.entry_index]
        if isinstance(center := self._get_config(element).center, tuple):
            return np.array([center])
        if center == "swap":
            return self.sample.goal[0, :, :2]
        mask = [item.key == str(element) for item in list_placement_items(self.world) if item.kind == element.key]
        return getattr(self.sample, element.key)[0, mask, :2]

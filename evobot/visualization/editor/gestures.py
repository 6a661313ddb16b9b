"""Mouse interaction with a document: drawing, selecting, moving, reshaping, panning and zooming."""

import copy
import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pygame

from evobot.geometry.sampling import sample_preview
from evobot.visualization.editor.document import Document
from evobot.visualization.editor.elements import SceneElement, SceneElements, to_json_numbers
from evobot.visualization.editor.groups import add_robot
from evobot.visualization.editor.tools import SELECT, TRACK, Tool, add_element
from evobot.visualization.editor.track_tool import add_track
from evobot.visualization.rendering.canvas import Camera
from evobot.world.arena import Arena

GRID_SPACINGS_CM = (5.0, 10.0, 1.0, 0.0)  # 0 disables snapping
_HIT_TOLERANCE_PIXELS = 8
_DUPLICATE_OFFSET_CM = 20
_CLOSING_FRACTION = 0.1  # of a track's extent; releasing the button this near its first vertex closes it


class Gestures:
    """The active tool, the selection and the camera, and the mouse handlers that update this state or the document."""

    def __init__(self, document: Document, camera: Camera, report_error: Callable[[str], None]) -> None:
        self._report_error = report_error
        self.document = document
        self.camera = camera
        self.tool: Tool = SELECT
        self.grid = GRID_SPACINGS_CM[0]
        self.selected: SceneElement | None = None
        self.vertices: list[np.ndarray] = []  # the vertices of the unfinished path
        self.pointer = np.zeros(2)
        self._drag: Callable[[np.ndarray], None] | None = None  # applies the whole drag to a copy of the pre-drag data
        self._press_position: np.ndarray | None = None  # set while the button that placed a vertex is pressed
        self._data_before_drag: dict[str, Any] = {}

    @property
    def elements(self) -> SceneElements | None:
        world = self.document.world
        return SceneElements(self.document.data, world, sample_preview(world)) if isinstance(world, Arena) else None

    @property
    def is_dragging(self) -> bool:
        return self._drag is not None

    @property
    def dimension_label(self) -> str:
        """The formatted dimensions of the element being drawn or reshaped, or an empty string."""
        pointer = self.snap_to_grid(self.pointer)
        if self.vertices:
            return f"{math.dist(self.vertices[-1], pointer):.4g} cm"
        if not self._drag or self.document.data == self._data_before_drag:
            return ""
        entry = self.selected.get_entry(self.document.data) if self.selected else self.document.data
        if not isinstance(entry, dict):
            return f"{entry[2]:g}°"
        if points := entry.get("path") or entry.get("points"):
            return f"{sum(map(math.dist, points[:-1], points[1:], strict=True)):.4g} cm"
        if self.selected and "radius" in entry:
            return f"radius {entry['radius']:g} cm"
        if "size" in entry and (self.selected or self.tool is SELECT):
            return "{:g} x {:g} cm".format(*entry["size"])
        return ""

    def handle_event(self, event: pygame.Event) -> None:
        if event.type == pygame.MOUSEWHEEL:
            self._zoom_at_pointer(event.y)
        elif event.type == pygame.MOUSEMOTION:
            if any(event.buttons[1:]):
                self.camera = dataclasses.replace(
                    self.camera, x=self.camera.x + event.rel[0], y=self.camera.y + event.rel[1]
                )
            self.pointer = self.camera.to_world(event.pos)
            self._apply_drag()
            self._extend_stroke()
        elif (
            event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT and (elements := self.elements)
        ):
            self.pointer = self.camera.to_world(event.pos)
            self._data_before_drag = copy.deepcopy(self.document.data)
            self._handle_press(elements)
        elif event.type == pygame.MOUSEBUTTONUP and event.button == pygame.BUTTON_LEFT and self._drag:
            self._drag = None
            self.document.commit_changes()
        elif (
            event.type == pygame.MOUSEBUTTONUP
            and event.button == pygame.BUTTON_LEFT
            and self._press_position is not None
        ):
            self._finish_press(self._press_position)
            self._press_position = None

    def _extend_stroke(self) -> None:
        """Append the pointer to a track's centre line while the button is pressed."""
        is_stroke = self.tool is TRACK and self._press_position is not None and self.vertices
        if is_stroke and math.dist(self.vertices[-1], self.pointer) > _HIT_TOLERANCE_PIXELS / self.camera.scale:
            self.vertices.append(self.pointer)

    def _finish_press(self, press_position: np.ndarray) -> None:
        """Handle the release of the button that placed a vertex at `press_position`."""
        if not self.vertices:
            return
        if self.tool is TRACK:
            extent = np.ptp(self.vertices, axis=0).max()
            if math.dist(self.vertices[0], self.pointer) < _CLOSING_FRACTION * extent:
                self.finish_vertices(is_closed=True)
        elif math.dist(press_position, self.pointer) > _HIT_TOLERANCE_PIXELS / self.camera.scale:  # a drag, not a click
            self.vertices.append(self.snap_to_grid(self.pointer))

    def _zoom_at_pointer(self, wheel_steps: int) -> None:
        camera = self.camera
        x, y = camera(self.pointer)
        zoom = min(max(camera.scale * 1.15**wheel_steps, 0.002), 60) / camera.scale
        self.camera = Camera(camera.scale * zoom, x + (camera.x - x) * zoom, y + (camera.y - y) * zoom)

    def snap_to_grid(self, point: np.ndarray) -> np.ndarray:
        return np.round(point / self.grid) * self.grid + 0.0 if self.grid else np.round(point, 1)

    def select_tool(self, tool: Tool) -> None:
        """Activate `tool`, clear the selection, and cancel any drag or unfinished path."""
        if self._drag:
            self.document.revert_changes()
        self.tool = tool
        self.vertices = []
        self._drag = None
        self.selected = None

    def nudge_selection(self, x: int, y: int) -> None:
        """Move the selected element by (`x`, `y`) grid cells, or by (`x`, `y`) cm if snapping is disabled."""
        if self.selected and (elements := self.elements) and self.selected in elements:
            elements.move_element(self.selected, np.array([x, y]) * (self.grid or 1))
            self.document.commit_changes()

    def delete_selection(self) -> None:
        if self.selected and self.selected in (self.elements or ()) and not self._drag:
            self.selected.delete_entry(self.document.data)
            self.selected = None
            self.document.commit_changes()

    def duplicate_selection(self) -> None:
        """Add an offset copy of the selected element, and select the copy. The goal is not duplicated."""
        element = self.selected
        elements = self.elements
        data = self.document.data
        if not (element and elements and element in elements) or element.key == "goal" or self._drag:
            return
        entry = copy.deepcopy(element.get_entry(data))
        if element.team_index is None:
            self.selected = SceneElement(element.key, add_element(data, element.key, entry))
        else:
            self.selected = SceneElement(
                element.key,
                add_robot(data, elements.world, elements.sample, entry, element.team_index),
                element.team_index,
            )
        self.document.refresh_world(check_geometry=False)
        position = entry.get("center", entry.get("points", entry.get("path"))) if isinstance(entry, dict) else entry
        is_random = position in (None, "random")
        if not is_random and (elements := self.elements) and self.selected in elements:
            elements.move_element(self.selected, np.array([_DUPLICATE_OFFSET_CM, 0]))
        self.document.commit_changes()

    def finish_vertices(self, is_closed: bool = False) -> None:
        """Create an element from `vertices`, if the vertex count is sufficient for the active tool."""
        if self.tool is TRACK:
            self._finish_track()
        elif entry := self.tool.create_from_vertices and self.tool.create_from_vertices(
            to_json_numbers(self.vertices), is_closed
        ):
            self.selected = SceneElement(self.tool.key, add_element(self.document.data, self.tool.key, entry))
            self.vertices = []
            self.document.commit_changes()

    def _finish_track(self) -> None:
        world = self.document.world
        if len(self.vertices) < 3 or not isinstance(world, Arena):
            return
        if add_track(self.document.data, np.array(self.vertices), world.size):
            self.document.commit_changes()
        else:
            self._report_error("No track: its centre line crosses itself, or is too close to itself or to the border.")
        self.vertices = []

    def _handle_press(self, elements: SceneElements) -> None:
        origin = self.pointer
        tolerance = _HIT_TOLERANCE_PIXELS / self.camera.scale
        if self.tool is SELECT:
            self._start_selection_drag(elements, origin, tolerance)
        elif self.tool.create_from_drag:
            self._drag = lambda point: self._add_dragged_element(
                elements, self.snap_to_grid(origin), self.snap_to_grid(point)
            )
            self._apply_drag()
        elif self.vertices and np.hypot(*(origin - self.vertices[0])) <= tolerance:
            self.finish_vertices(is_closed=True)
        else:
            self.vertices.append(self.snap_to_grid(origin))
            self._press_position = origin

    def _start_selection_drag(self, elements: SceneElements, origin: np.ndarray, tolerance: float) -> None:
        """Start dragging the target at `origin`: a handle of the selection, the arena's size handle, or an element."""

        def get_current_elements() -> SceneElements:
            return SceneElements(self.document.data, elements.world, elements.sample)

        element = self.selected if self.selected in list(elements) else None
        handles = elements.compute_handles(element) if element else {}
        hit_handles = [handle for handle, position in handles.items() if np.hypot(*(position - origin)) <= tolerance]
        if element and hit_handles:
            handle = hit_handles[0]
            angle_step = 15 if self.grid else 1

            def drag_handle(point: np.ndarray) -> None:
                target = point if handle == "turn" else self.snap_to_grid(point)
                get_current_elements().reshape_element(element, handle, target, angle_step)

            self._drag = drag_handle
        elif np.hypot(*(origin - elements.world.size)) <= tolerance:
            self.selected = None
            self._drag = self._resize_arena
        else:
            self.selected = hit_element = elements.find_element_at(origin, tolerance / 2)
            if hit_element:

                def drag_element(point: np.ndarray) -> None:
                    offset = self.snap_to_grid(point - origin)
                    if offset.any():
                        get_current_elements().move_element(hit_element, offset)

                self._drag = drag_element

    def _resize_arena(self, corner: np.ndarray) -> None:
        self.document.data["size"] = to_json_numbers(np.maximum(self.snap_to_grid(corner), 20))

    def _add_dragged_element(self, elements: SceneElements, start: np.ndarray, end: np.ndarray) -> None:
        entry = self.tool.create_from_drag and self.tool.create_from_drag(start, end)
        if entry and self.tool.key == "starts" and elements.world.is_group:
            robot_index = add_robot(
                self.document.data, elements.world, elements.sample, entry, elements.world.team_index
            )
            self.selected = SceneElement("starts", robot_index, elements.world.team_index)
            return
        self.selected = (
            SceneElement(self.tool.key, add_element(self.document.data, self.tool.key, entry)) if entry else None
        )

    def _apply_drag(self) -> None:
        if self._drag:
            self.document.data = copy.deepcopy(self._data_before_drag)
            self._drag(self.pointer)
            self.document.refresh_world(check_geometry=False)

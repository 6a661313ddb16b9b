"""Draws the editor: the arena with its handles, dimensions and validation issues, the buttons, and the sidebar."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import shapely
from pygame import Rect

from evobot.visualization.editor.background_trainer import BackgroundTrainer
from evobot.visualization.editor.document import Document
from evobot.visualization.editor.elements import SceneElement, SceneElements
from evobot.visualization.editor.gestures import Gestures
from evobot.visualization.editor.properties import NETWORK_TAB, PropertiesPanel
from evobot.visualization.rendering.arena import ArenaPainter
from evobot.visualization.rendering.canvas import (
    BACKGROUND_COLOR,
    BLUE,
    GREEN,
    MUTED_COLOR,
    PANEL_COLOR,
    RED,
    TEXT_COLOR,
    Canvas,
    Color,
    blend_colors,
)
from evobot.visualization.rendering.curve import draw_fitness_curve
from evobot.visualization.rendering.live import LiveEpisodeView
from evobot.visualization.rendering.runner import RunnerPainter
from evobot.visualization.viewer.champion import ChampionPlayback
from evobot.world.arena import Arena


class Button(NamedTuple):
    """A clickable rectangle that invokes `action`."""

    rect: Rect
    label: str
    action: Callable[[], object]
    key: str = ""  # the keyboard shortcut
    is_active: bool = False


class EditorView(Protocol):
    """The members of the editor's window that the drawing functions read."""

    canvas: Canvas
    document: Document
    trainer: BackgroundTrainer
    is_evolving: bool
    gestures: Gestures
    properties: PropertiesPanel
    playback: ChampionPlayback

    @property
    def is_arena(self) -> bool: ...
    @property
    def content_rect(self) -> Rect: ...
    @property
    def viewport(self) -> Rect: ...
    @property
    def sidebar(self) -> tuple[Rect, Rect, Rect]: ...
    def build_buttons(self) -> list[Button]: ...


def draw_viewport(editor: EditorView, live: LiveEpisodeView | None) -> None:
    """Draw the world, the episode `live` unless it is None, and any validation errors."""
    canvas = editor.canvas
    world = editor.document.world
    viewport = editor.viewport
    with canvas.clip_to(viewport):
        if elements := editor.gestures.elements:
            _draw_arena(editor, elements, live is not None)
        elif live:
            live.draw_scene(canvas, viewport)
        elif not isinstance(world, Arena):
            RunnerPainter(canvas, viewport, world).draw_preview()
        title, text = _format_errors(editor)
        if text:
            box = Rect(0, 0, viewport.width - 16, canvas.measure_text(text, 11, wrap=viewport.width - 36)[1] + 34)
            box.midbottom = viewport.centerx, viewport.bottom - 6
            canvas.draw_box(box, blend_colors(RED, PANEL_COLOR, 0.1), 8)
            canvas.draw_text(title, (box.left + 10, box.top + 7), 12, RED, bold=True)
            canvas.draw_text(text, (box.left + 10, box.top + 26), 11, TEXT_COLOR, wrap=box.width - 20)


def _format_errors(editor: EditorView) -> tuple[str, str]:
    """Return the title and the text of the error box. The text is empty if there are no errors."""
    document = editor.document
    if document.disk_error:
        return "The file on disk is invalid", f"{document.disk_error[-300:]}\nThe last valid world is shown."
    issues = document.issues or editor.trainer.issues
    title = "1 error" if len(issues) == 1 else f"{len(issues)} errors"
    if len(issues) > 3:
        title += " (showing the first 3)"
    return title, "\n".join(map(str, issues[:3]))[:400]


def _draw_arena(editor: EditorView, elements: SceneElements, shows_episode: bool) -> None:
    gestures = editor.gestures
    world = elements.world
    sample = elements.sample
    painter = ArenaPainter(editor.canvas, gestures.camera, world)
    painter.draw_floor(gestures.grid if gestures.grid * gestures.camera.scale >= 8 else 0)
    if not shows_episode:
        painter.draw_static_entities(sample, 0)
        painter.draw_walls(sample.get_walls(0).shapes)
        painter.draw_bodies(sample.get_body_poses(0))
    if isinstance(world.starts, tuple) and not world.is_multi_robot:
        for start in world.starts:
            painter.draw_robot(np.array(start), faded=shows_episode)
    elif not shows_episode:
        painter.draw_robots(sample.robot[0], faded=not world.has_fixed_starts)
    if shows_episode and editor.playback.live:
        editor.playback.live.draw_arena(painter, editor.playback.interpolation)
    for element in elements if editor.document.issues else ():
        if element.team_index is None and any(issue.is_within(element.path) for issue in editor.document.issues):
            _draw_outline(editor, elements, element, RED, str(element))
    _draw_selection(editor, elements)


def _draw_selection(editor: EditorView, elements: SceneElements) -> None:
    """Draw the selection's outline, the handles, the unfinished path and the dimension label."""
    gestures = editor.gestures
    handles = [np.array(elements.world.size)]
    if gestures.selected and gestures.selected in elements:
        _draw_outline(editor, elements, gestures.selected, BLUE)
        handles += elements.compute_handles(gestures.selected).values()
    if gestures.vertices:
        editor.canvas.draw_line(gestures.camera([*gestures.vertices, gestures.snap_to_grid(gestures.pointer)]), BLUE, 2)
    for position in gestures.camera([*handles, *gestures.vertices]):
        editor.canvas.draw_circle(position, 6, BLUE)
        editor.canvas.draw_circle(position, 4, PANEL_COLOR)
    if dimension_label := gestures.dimension_label:
        label_position = gestures.camera(gestures.pointer) + np.array([14, -30])
        label = Rect(label_position, Canvas.measure_text(dimension_label, 12)).inflate(12, 6)
        label.clamp_ip(editor.viewport)
        editor.canvas.draw_box(label, TEXT_COLOR, 5)
        editor.canvas.draw_text(dimension_label, label.center, 12, PANEL_COLOR, "center")


def _draw_outline(
    editor: EditorView, elements: SceneElements, element: SceneElement, color: Color, label: str = ""
) -> None:
    camera = editor.gestures.camera
    outline = shapely.make_valid(elements.compute_outline(element)).buffer(4 / camera.scale, quad_segs=4)
    for ring in shapely.get_rings(shapely.get_parts(outline)):
        editor.canvas.draw_line(camera(shapely.get_coordinates(ring)), color, 2)
    if label and not outline.is_empty:
        editor.canvas.draw_text(
            label, camera((outline.centroid.x, outline.bounds[3])), 12, color, "midbottom", bold=True
        )


def draw_buttons(canvas: Canvas, buttons: list[Button]) -> None:
    """Draw `buttons` with their labels and shortcuts."""
    for rect, label, _, key, is_active in buttons:
        canvas.draw_box(rect, (GREEN if key == "e" else BLUE) if is_active else BACKGROUND_COLOR, 6)
        color = PANEL_COLOR if is_active else TEXT_COLOR
        if key:
            canvas.draw_text(label, (rect.left + 9, rect.centery), 12, color, "midleft")
            canvas.draw_text(
                key.title(), (rect.right - 8, rect.centery), 10, PANEL_COLOR if is_active else MUTED_COLOR, "midright"
            )
        else:
            canvas.draw_text(label, rect.center, 12 if rect.width > 50 else 11, color, "center")


def draw_panels(editor: EditorView, live: LiveEpisodeView | None) -> None:
    """Draw the menu, the toolbar and the sidebar. An empty sidebar shows the network of `live`."""
    canvas = editor.canvas
    viewport = editor.viewport
    content_rect = editor.content_rect
    page, hint, curve = editor.sidebar
    canvas.draw_box((0, 0, content_rect.width, viewport.top), PANEL_COLOR)
    for left, right in ((0, viewport.left), (viewport.right, content_rect.right)):
        canvas.draw_box((left, viewport.top, right - left, viewport.height), PANEL_COLOR)
    draw_buttons(canvas, editor.build_buttons())
    if editor.properties.is_empty and live:
        live.draw_network(canvas, page)
    elif editor.properties.is_empty:
        placeholder = (
            "The network is shown here during evolution."
            if editor.properties.tab == NETWORK_TAB
            else "Nothing is selected."
        )
        canvas.draw_text(placeholder, (page.centerx, page.top + 20), 12, MUTED_COLOR, "midtop")
    with canvas.clip_to(hint):
        canvas.draw_box(hint.inflate(0, -8), BACKGROUND_COLOR, 6)
        text = editor.properties.help or (
            editor.gestures.tool.hint if editor.is_arena else "Change the game in this panel."
        )
        canvas.draw_text(
            text, (hint.left + 8, hint.top + 7), 11 if len(text) < 170 else 10, TEXT_COLOR, wrap=hint.width - 16
        )
    if editor.is_evolving and editor.document.issues:
        canvas.draw_text("Evolution is paused until the errors are fixed.", curve.center, 11, RED, "center")
    elif run := editor.trainer.latest:
        draw_fitness_curve(canvas, curve, run, is_stale=not editor.trainer.get_current_run(editor.document.world))
    elif editor.is_evolving:
        canvas.draw_text("Starting. The first compilation takes 10 to 20 s.", curve.center, 11, GREEN, "center")

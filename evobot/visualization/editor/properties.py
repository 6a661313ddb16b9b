"""The editor's properties panel, which displays one page of the form with pygame_gui widgets."""

import html
from typing import Any

import pygame
import pygame_gui
from pygame import Rect
from pygame_gui import elements

from evobot.io.paths import escape_control_characters
from evobot.visualization.editor.document import Document
from evobot.visualization.editor.elements import SceneElement
from evobot.visualization.editor.form import MAX_TEXT_LENGTH, Form, Key, Row
from evobot.visualization.rendering.canvas import (
    BACKGROUND_COLOR,
    BLUE,
    BORDER_COLOR,
    MUTED_COLOR,
    PANEL_COLOR,
    RED,
    TEXT_COLOR,
    Canvas,
    Color,
    blend_colors,
    format_hex_color,
    get_font_path,
)

ELEMENT_TAB = "Thing"
ROBOT_TAB = "Robot"
SENSORS_TAB = "Sensors"
TASK_TAB = "Task"
WORLD_TAB = "World"
NETWORK_TAB = "Net"
TABS = (ELEMENT_TAB, ROBOT_TAB, SENSORS_TAB, TASK_TAB, WORLD_TAB, NETWORK_TAB)
# Sizes are in pixels.
_ROW_HEIGHT = 27
_LABEL_WIDTH = 128
_SCROLLBAR_WIDTH = 22
_FONT_SIZE = 14
_BUTTON_SUFFIXES = {"page": "  >", "choice": "  ▾"}


def _build_theme() -> dict[str, Any]:
    """Return the pygame_gui theme that matches the canvas's colors and font."""

    def format_colors(**colors: Color) -> dict[str, Any]:
        return {"colours": {name: format_hex_color(color) for name, color in colors.items()}}

    font = {"font": {"name": "evobot", "size": _FONT_SIZE, "regular_path": str(get_font_path())}}
    flat_style = {
        "shadow_width": "0",
        "border_width": "1",
        "text_horiz_alignment": "left",
        "text_horiz_alignment_padding": "6",
    }
    text_colors = dict.fromkeys(
        ("normal_text", "hovered_text", "selected_text", "active_text", "text_cursor"), TEXT_COLOR
    )
    highlight_colors = dict.fromkeys(("hovered_bg", "selected_bg", "active_bg"), blend_colors(BLUE, PANEL_COLOR, 0.22))
    border_colors = dict.fromkeys(("normal_border", "hovered_border", "selected_border", "active_border"), BORDER_COLOR)
    return {
        "defaults": format_colors(
            normal_bg=BACKGROUND_COLOR, dark_bg=PANEL_COLOR, **text_colors, **highlight_colors, **border_colors
        ),
        **{
            kind: font | {"misc": flat_style} for kind in ("button", "label", "selection_list", "selection_list.button")
        },
        "text_entry_line": font | {"misc": {"shadow_width": "0", "padding": "5,2"}},
        "text_box": font | format_colors(normal_text=RED) | {"misc": {"shadow_width": "0", "border_width": "0"}},
        "vertical_scroll_bar": {"misc": {"enable_arrow_buttons": "0", "shadow_width": "0"}},
        "#default": format_colors(normal_text=MUTED_COLOR),
        "#invalid": format_colors(normal_border=RED, normal_text=RED),
    }


class PropertiesPanel:
    """The sidebar's widgets, and the navigation between tabs and form pages."""

    def __init__(self, document: Document, screen_size: tuple[int, int]) -> None:
        pygame.font.init()
        self.document = document
        self.manager = pygame_gui.UIManager(screen_size, _build_theme(), False)
        self.tab = ELEMENT_TAB if document.world.kind == "arena" else ROBOT_TAB
        self.selected: SceneElement | None = None
        self.pages: list[Key] = []  # the navigation stack above the tab's root page
        self.choice_row: Row | None = None  # the row whose choices are listed
        self.rejected_input: tuple[Row, str, str] | None = None  # the row, its input text and the error message
        self.widgets: dict[Any, Row] = {}
        self._layout_key: tuple[Any, ...] = ()
        self._rect = Rect(0, 0, 0, 0)
        self._scroll_container: Any = None
        self._is_pressed = False
        self._revert_count = document.revert_count
        self._clicked_field: Any = None  # the field that received focus from the current click

    @property
    def _fields(self) -> list[Any]:
        return [widget for widget in self.widgets if isinstance(widget, elements.UITextEntryLine)]

    @property
    def focused_field(self) -> Any:
        """The text field that has keyboard focus, or None."""
        return next((field for field in self._fields if field.is_focused), None)

    @property
    def is_empty(self) -> bool:
        return not (self.widgets or self.choice_row)

    @property
    def help(self) -> str:
        """The description of the focused or hovered row, or the row's value if the value overflows its field."""
        field = self.focused_field
        row = self.choice_row or self.widgets.get(field or self._find_hovered_widget())
        if not row:
            return ""
        value = field.get_text() if field else row.text or row.default
        if row.kind == "text" and len(value) > 24:
            return value
        return " ".join(row.help.replace("`", "").split())

    def _find_hovered_widget(self) -> object | None:
        x, y = pygame.mouse.get_pos()
        if not self._rect.collidepoint(x, y):
            return None
        return next((widget for widget in self.widgets if widget.rect.top <= y < widget.rect.bottom), None)

    def select_tab(self, tab: str) -> None:
        self.commit_field()
        self.tab = tab
        self.pages = []
        self.choice_row = None
        self.rejected_input = None

    def commit_field(self) -> bool:
        """Apply the text of `focused_field`, if any, and return whether the text was valid."""
        if not (field := self.focused_field):
            return True
        self.manager.set_focus_set(None)
        row = self.widgets[field]
        self.rejected_input = None
        if field.get_text() != _get_initial_text(row):
            return self._apply_input(row, field.get_text())
        field.set_text(escape_control_characters(row.text))
        return True

    def _focus_field(self, field: Any) -> None:
        """Focus `field` and select its text for replacement. An empty field is initialized to the default."""
        self.manager.set_focus_set(field)
        field.set_text(field.get_text() or _get_initial_text(self.widgets[field]))
        field.select_range = [0, len(field.get_text())]
        field.edit_position = len(field.get_text())

    def handle_event(self, event: pygame.Event) -> bool:
        """Process `event`, and return whether the panel consumed it."""
        field = self.focused_field
        if event.type == pygame.KEYDOWN and field:
            self._handle_key(event, field)
            return True
        if event.type in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP) and event.button == pygame.BUTTON_LEFT:
            self._is_pressed = event.type == pygame.MOUSEBUTTONDOWN
            if self._is_pressed and field and not field.rect.collidepoint(event.pos):
                self.commit_field()
        if event.type == pygame_gui.UI_SELECTION_LIST_NEW_SELECTION and self.choice_row:
            row = self.choice_row
            self.choice_row = None
            self._apply_input(row, event.text)
        self.manager.process_events(event)
        if event.type == pygame.MOUSEBUTTONDOWN:
            self._clicked_field = self.focused_field if self.focused_field is not field else None
        elif event.type == pygame.MOUSEBUTTONUP and self._clicked_field:
            self._focus_field(self._clicked_field)
            self._clicked_field = None
        return event.type == pygame.MOUSEWHEEL and self._rect.collidepoint(pygame.mouse.get_pos())

    def _handle_key(self, event: pygame.Event, field: Any) -> None:
        if event.key == pygame.K_ESCAPE:
            field.set_text(_get_initial_text(self.widgets[field]))
        if event.key not in (pygame.K_ESCAPE, pygame.K_RETURN, pygame.K_KP_ENTER, pygame.K_TAB):
            self.manager.process_events(event)
        elif not self.commit_field():
            self.manager.set_focus_set(field)
        elif event.key == pygame.K_TAB:
            fields = self._fields
            step = -1 if event.mod & pygame.KMOD_SHIFT else 1
            self._focus_field(fields[(fields.index(field) + step) % len(fields)])

    def _apply_input(self, row: Row, text: str) -> bool:
        """Apply the input `text` of `row` to the document, and return False if `text` was rejected."""
        document = self.document
        if document.revert_count != self._revert_count:
            return True
        key = Form(document.data, document.world).apply_input(row, text)
        may_break_formulas = row.label in ("name", "") or row.kind == "name"
        if error_message := document.commit_if_valid(may_break_formulas):
            self.rejected_input = row, text, error_message
        elif row.kind in ("add", "name"):
            self.pages.append(key)
        elif row.kind == "remove" and self.pages[-1:] == [key]:
            self.pages.pop()
        return not error_message

    def _activate_row(self, row: Row) -> None:
        self.rejected_input = None
        if row.kind == "page":
            self.pages.append(row.key)
        elif row.kind == "remove" or list(row.choices) == [""]:
            self._apply_input(row, "")
        else:
            self.choice_row = row

    def _navigate_back(self) -> None:
        """Close the open choice list, or the current page if no choice list is open."""
        if not self.choice_row:
            self.pages = self.pages[:-1]
        self.choice_row = None
        self.rejected_input = None

    def _build_current_page(self, form: Form) -> tuple[Key, list[Row]]:
        """Return the key path and the rows of the current page."""
        world = self.document.world
        team_key: Key = ("teams", world.team_index) if self.document.data.get("teams") else ()
        robot_key: Key = (*team_key, "robot") if world.kind == "arena" else ("dino",)
        while self.pages and not form.has_page(self.pages[-1]):
            self.pages.pop()
        if self.tab == TASK_TAB and not self.pages:
            extra_keys = ("goal", "variables") if world.kind == "arena" else ("obstacles", "speed", "spawn", "score")
            rows = [
                row
                for key in ((*team_key, "fitness"), ("episode",))
                for row in form.build_page_rows(key)
                if row.kind != "remove"
            ]
            return (), [row for row in rows if row.label != "description"] + [
                form.build_row((key,)) for key in extra_keys
            ]
        root_keys = {
            ELEMENT_TAB: self.selected and self.selected.get_data_path(self.document.data),
            ROBOT_TAB: robot_key,
            SENSORS_TAB: (*robot_key, "sensors"),
            WORLD_TAB: (),
        }
        key = self.pages[-1] if self.pages else root_keys.get(self.tab)
        return ((), []) if key is None or not form.has_page(key) else (key, form.build_page_rows(key))

    def update_state(self, seconds: float, rect: Rect, selected: SceneElement | None) -> None:
        """Rebuild the page if its content has changed, except while the mouse button is pressed."""
        if self.document.revert_count != self._revert_count:  # the referenced rows may no longer exist
            self.choice_row = None
            self.rejected_input = None
            self._revert_count = self.document.revert_count
        if selected != self.selected:
            self.select_tab(ELEMENT_TAB if selected else self.tab)
            self.selected = selected
        page_key = (self.tab, *self.pages, self.choice_row, self.selected if self.tab == ELEMENT_TAB else None)
        layout_key = (page_key, self.document.revision, self.rejected_input, tuple(rect))
        if layout_key != self._layout_key and not self._is_pressed:
            self._rebuild_widgets(rect, preserve_view=self._layout_key[:1] == layout_key[:1])
            self._layout_key = layout_key
        self.manager.update(seconds)

    def _rebuild_widgets(self, rect: Rect, preserve_view: bool) -> None:
        """Recreate the widgets in `rect`. `preserve_view` restores the scroll position and the focused field's text."""
        scrollbar = self._scroll_container and self._scroll_container.vert_scroll_bar
        field = self.focused_field
        scroll_fraction = scrollbar.start_percentage if scrollbar and preserve_view else 0
        pending_input = (self.widgets[field], field.get_text()) if field and preserve_view else None
        self.manager.clear_and_reset()
        self._rect = rect.copy()
        self.widgets = {}
        self._scroll_container = None
        form = Form(self.document.data, self.document.world)
        key, rows = self._build_current_page(form)
        if self.tab in (ROBOT_TAB, SENSORS_TAB, TASK_TAB) and not self.pages and self.document.data.get("teams"):
            rows.insert(0, form.build_row(("team",)))
        if self.choice_row or self.pages:
            title = _truncate_text(
                "< " + ".".join(map(str, self.choice_row.key if self.choice_row else key)), rect.width
            )
            elements.UIButton(
                Rect(rect.topleft, (rect.width, _ROW_HEIGHT)), title, self.manager, command=self._navigate_back
            )
            rect = Rect(rect.left, rect.top + _ROW_HEIGHT + 3, rect.width, rect.height - _ROW_HEIGHT - 3)
        if self.choice_row:
            elements.UISelectionList(rect, list(self.choice_row.choices), self.manager)
        elif rows:
            self._scroll_container = elements.UIScrollingContainer(
                rect, self.manager, should_grow_automatically=False, allow_scroll_x=False
            )
            top = 0
            for row in rows:
                top = self._add_row_widgets(row, top, rect.width - _SCROLLBAR_WIDTH)
            self._scroll_container.set_scrollable_area_dimensions((rect.width - _SCROLLBAR_WIDTH, top))
            if self._scroll_container.vert_scroll_bar and scroll_fraction:
                self._scroll_container.vert_scroll_bar.set_scroll_from_start_percentage(scroll_fraction)
        for widget in self._fields:
            if pending_input and self.widgets[widget].key == pending_input[0].key:
                widget.set_text(
                    pending_input[1] if pending_input[1] != _get_initial_text(pending_input[0]) else widget.get_text()
                )
                self._focus_field(widget)

    def _add_row_widgets(self, row: Row, top: int, width: int) -> int:
        """Add the widgets of `row` at the y coordinate `top`, and return the y coordinate of the next row."""
        parent_options: dict[str, Any] = {"manager": self.manager, "container": self._scroll_container}
        rejected_input = self.rejected_input if self.rejected_input and self.rejected_input[0][:3] == row[:3] else None
        elements.UILabel(
            Rect(0, top, _LABEL_WIDTH, _ROW_HEIGHT), _truncate_text(row.label, _LABEL_WIDTH), **parent_options
        )
        rect = Rect(_LABEL_WIDTH, top, width - _LABEL_WIDTH, _ROW_HEIGHT - 1)
        style = "#invalid" if rejected_input else None if row.text else "#default"
        if row.kind in ("text", "name"):
            text = escape_control_characters(rejected_input[1] if rejected_input else row.text)
            default = _truncate_text(row.default, rect.width)
            widget: Any = elements.UITextEntryLine(
                rect, **parent_options, object_id=style, initial_text=text, placeholder_text=default
            )
        else:
            text = _truncate_text(row.text or row.default, rect.width - 16) + _BUTTON_SUFFIXES.get(row.kind, "")
            widget = elements.UIButton(
                rect, text, **parent_options, object_id=style, command=lambda: self._activate_row(row)
            )
        self.widgets[widget] = row
        if not rejected_input:
            return top + _ROW_HEIGHT
        message = html.escape(escape_control_characters(rejected_input[2][:400]), quote=False)
        message_box = elements.UITextBox(message, Rect(0, top + _ROW_HEIGHT, width, -1), **parent_options)
        return top + _ROW_HEIGHT + int(message_box.rect.height)


def _get_initial_text(row: Row) -> str:
    """Return the text that the field of `row` contains when it receives focus."""
    return escape_control_characters(row.text or (row.default if row.kind == "text" else ""))[:MAX_TEXT_LENGTH]


def _truncate_text(text: str, width: int) -> str:
    """Return `text` on one line, truncated with an ellipsis to fit a widget of `width` pixels."""
    text = " ".join(escape_control_characters(text[:100]).split())
    while Canvas.measure_text(text, _FONT_SIZE)[0] > width - 16:
        text = f"{text[:-2]}…"
    return text

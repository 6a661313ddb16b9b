"""The window of `evobot edit`: its layout and event dispatch."""

import functools

import pygame
from pygame import Rect

from evobot.visualization.editor import panels
from evobot.visualization.editor.background_trainer import BackgroundTrainer
from evobot.visualization.editor.dialogs import Dialogs, Prompt
from evobot.visualization.editor.document import Document
from evobot.visualization.editor.gestures import GRID_SPACINGS_CM, Gestures
from evobot.visualization.editor.panels import Button
from evobot.visualization.editor.properties import TABS, PropertiesPanel
from evobot.visualization.editor.tools import SELECT, TOOLS
from evobot.visualization.rendering.canvas import Camera, Canvas
from evobot.visualization.viewer.champion import ChampionPlayback
from evobot.visualization.viewer.window import Window
from evobot.world.arena import Arena

# Sizes are in pixels.
_MENU_HEIGHT = 38
_TOOLBAR_WIDTH = 104
_MIN_SIDEBAR_WIDTH = 320
_TAB_HEIGHT = 26
_HINT_HEIGHT = 66
_CURVE_HEIGHT = 104
_ARROW_DIRECTIONS = {pygame.K_LEFT: (-1, 0), pygame.K_RIGHT: (1, 0), pygame.K_UP: (0, 1), pygame.K_DOWN: (0, -1)}
_HELP_TEXT = """\
Pick a tool on the left, or press its letter, and drag or click in the arena, as its hint describes.
With Select, drag an entity to move it and its handles to reshape it. The arrow keys nudge it, Ctrl+D duplicates it \
and Delete removes it. The handle at the top right resizes the arena.

The panel on the right has every setting. Type a value and press Enter. An empty field takes the default, in grey.

E evolves a controller while you draw, and pauses it. After an edit, it continues from the current population. K \
saves the controller as a run, and offers to export it.

The wheel zooms, the right button pans, and Home shows the whole arena. N changes the snap grid.
Ctrl+Z undoes, Ctrl+Y redoes, Ctrl+S saves and Ctrl+Q quits. If you edit the file as text, this window reloads it."""


class Editor(Window):
    """The world editor's window. `name` is a world file or the name of a bundled world."""

    def __init__(self, name: str) -> None:
        self.document = Document(name)
        super().__init__(str(self.document.path), (1200, 680))
        self.gestures = Gestures(self.document, Camera(1, 0, 0), self._set_status)
        self.trainer = BackgroundTrainer()
        self.is_evolving = False
        self.playback = ChampionPlayback(speed=2)
        self.dialogs = Dialogs(self)
        self.properties = PropertiesPanel(self.document, self.canvas.rect.size)
        self.status_message = ""
        self._prompt_rect = Rect(0, 0, 0, 0)
        self.handle_resize()

    def run_event_loop(self) -> None:
        """Run the event loop. After an exception, write any unsaved changes to a recovery file."""
        try:
            super().run_event_loop()
        except Exception as error:
            if self.document.is_modified:
                error.add_note(f"The unsaved world was written to {self.document.write_recovery_file()}")
            raise
        finally:
            self.trainer.stop_thread()

    def run_frame(self) -> None:
        """Run one frame. The first Ctrl-C prompts about unsaved work, like closing the window; a second exits."""
        try:
            super().run_frame()
        except KeyboardInterrupt:
            if self.dialogs.prompt or not (self.document.is_modified or self.dialogs.has_unsaved_controller):
                raise
            self.dialogs.request_quit()

    @property
    def is_arena(self) -> bool:
        return isinstance(self.document.world, Arena)

    @property
    def viewport(self) -> Rect:
        """The rectangle, in pixels, in which the world is drawn."""
        left = _TOOLBAR_WIDTH if self.is_arena else 0
        sidebar_width = max(_MIN_SIDEBAR_WIDTH, self.content_rect.width * 3 // 10)
        return Rect(
            left, _MENU_HEIGHT, self.content_rect.width - left - sidebar_width, self.content_rect.height - _MENU_HEIGHT
        )

    @property
    def sidebar(self) -> tuple[Rect, Rect, Rect]:
        """The areas of the properties page, the hint and the fitness curve."""
        left = self.viewport.right + 6
        width = self.content_rect.right - self.viewport.right - 12
        curve_height = _CURVE_HEIGHT if self.is_evolving or self.trainer.latest else 0
        page = Rect(
            left,
            _MENU_HEIGHT + _TAB_HEIGHT + 4,
            width,
            self.content_rect.height - _MENU_HEIGHT - _TAB_HEIGHT - 4 - _HINT_HEIGHT - curve_height,
        )
        return (
            page,
            Rect(left, page.bottom, width, _HINT_HEIGHT),
            Rect(left, page.bottom + _HINT_HEIGHT, width, curve_height),
        )

    def handle_resize(self) -> None:
        world = self.document.world
        self.gestures.camera = Camera.fit_to_rect(world.size if isinstance(world, Arena) else (1, 1), self.viewport, 24)
        self.properties.manager.set_window_resolution(self.canvas.rect.size)

    def build_buttons(self) -> list[Button]:
        """Return the menu, tab and tool buttons for the current state."""
        return [*self._build_menu_buttons(), *self._build_tab_buttons(), *self._build_tool_buttons()]

    def _build_menu_buttons(self) -> list[Button]:
        gestures = self.gestures
        buttons = []
        x = 8
        for label, action, key, is_active in (
            ("Save", self._save_document, "", False),
            ("Undo", lambda: self._undo_edits(1), "", False),
            ("Redo", lambda: self._undo_edits(-1), "", False),
            ("Duplicate", gestures.duplicate_selection, "", False),
            ("Delete", gestures.delete_selection, "", False),
            (f"Snap {gestures.grid:g}" if gestures.grid else "Snap off", self._cycle_grid_spacing, "n", False),
            ("Pause" if self.is_evolving else "Evolve", self._toggle_evolution, "e", self.is_evolving),
            ("Keep this controller", self.dialogs.request_run_save, "k", False),
            ("Help", self._show_help, "h", False),
        ):
            if not self.is_arena and action in (
                gestures.duplicate_selection,
                gestures.delete_selection,
                self._cycle_grid_spacing,
            ):
                continue
            width = Canvas.measure_text(label, 12)[0] + 20
            if key:  # reserve space for the shortcut, and for a label that changes with the state
                width = max(width, 72) + 16
            buttons.append(Button(Rect(x, 6, width, _MENU_HEIGHT - 12), label, action, key, is_active))
            x += width + 5
        return buttons

    def _build_tab_buttons(self) -> list[Button]:
        buttons = []
        for index, tab in enumerate(TABS):
            rect = Rect(self.viewport.right + 6 + index * 52, _MENU_HEIGHT, 50, _TAB_HEIGHT)
            action = functools.partial(self.properties.select_tab, tab)
            buttons.append(Button(rect, tab, action, is_active=tab == self.properties.tab))
        return buttons

    def _build_tool_buttons(self) -> list[Button]:
        buttons = []
        row_height = min((self.viewport.height - 4) // len(TOOLS), 34)
        for index, tool in enumerate(TOOLS if self.is_arena else ()):
            rect = Rect(8, _MENU_HEIGHT + index * row_height, _TOOLBAR_WIDTH - 16, row_height - 3)
            action = functools.partial(self.gestures.select_tool, tool)
            buttons.append(Button(rect, tool.label, action, tool.shortcut, tool is self.gestures.tool))
        return buttons

    def build_prompt_buttons(self) -> list[Button]:
        """Return the buttons of the open prompt."""
        prompt = self.dialogs.prompt
        labels = {key: label for key, (label, _) in prompt.answers.items()} if prompt else {}
        labels["Esc"] = "Go back" if labels else "Close"
        widths = [Canvas.measure_text(label + key, 12)[0] + 34 for key, label in labels.items()]
        x = self._prompt_rect.centerx - (sum(widths) + 6 * len(widths)) // 2
        buttons = []
        for (key, label), width in zip(labels.items(), widths, strict=True):
            action = functools.partial(self.dialogs.submit_answer, key)
            buttons.append(Button(Rect(x, self._prompt_rect.bottom - 42, width, 28), label, action, key))
            x += width + 6
        return buttons

    def handle_event(self, event: pygame.Event) -> None:
        is_command = event.type == pygame.KEYDOWN and event.mod & (pygame.KMOD_CTRL | pygame.KMOD_META)
        if _is_left_click(event) or event.type == pygame.KEYDOWN:
            self.status_message = ""
        if event.type == pygame.QUIT or (is_command and event.key == pygame.K_q):
            self.properties.commit_field()
            self.dialogs.request_quit()
        elif self.dialogs.prompt and event.type != pygame.MOUSEBUTTONUP:
            self._dispatch_to_buttons(self.build_prompt_buttons(), event)
        elif is_command and event.key == pygame.K_s:
            self._save_document()
        elif self.properties.handle_event(event):
            pass
        elif is_command:
            self._handle_shortcut(event.key, event.mod)
        elif event.type == pygame.KEYDOWN or (
            event.type == pygame.MOUSEBUTTONDOWN and not self.viewport.collidepoint(event.pos)
        ):
            self._dispatch_to_buttons(self.build_buttons(), event)
            self._handle_key(getattr(event, "key", 0))
        else:
            self.gestures.handle_event(event)

    def _dispatch_to_buttons(self, buttons: list[Button], event: pygame.Event) -> None:
        """Invoke the action of the first button whose shortcut or area matches `event`."""
        for button in buttons:
            if event.type == pygame.KEYDOWN:
                is_pressed = bool(button.key) and event.key == (
                    pygame.K_ESCAPE if button.key == "Esc" else ord(button.key)
                )
            else:
                is_pressed = _is_left_click(event) and button.rect.collidepoint(event.pos)
            if is_pressed:
                button.action()
                return

    def _handle_key(self, key: int) -> None:
        gestures = self.gestures
        if key in _ARROW_DIRECTIONS:
            gestures.nudge_selection(*_ARROW_DIRECTIONS[key])
        elif key in (pygame.K_DELETE, pygame.K_BACKSPACE):
            gestures.delete_selection()
        elif key == pygame.K_RETURN:
            gestures.finish_vertices()
        elif key == pygame.K_ESCAPE:
            gestures.select_tool(SELECT)
        elif key == pygame.K_HOME:
            self.handle_resize()
        elif key == pygame.K_F1:
            self._show_help()

    def _handle_shortcut(self, key: int, modifiers: int) -> None:
        if key in (pygame.K_z, pygame.K_y):
            self._undo_edits(-1 if key == pygame.K_y or modifiers & pygame.KMOD_SHIFT else 1)
        elif key == pygame.K_d:
            self.gestures.duplicate_selection()

    def _save_document(self) -> None:
        if self.properties.commit_field() and not self.properties.rejected_input:
            self.dialogs.request_save()
        else:
            self.status_message = "Not saved: a field is invalid. Correct its value, or press Esc in it."

    def _set_status(self, message: str) -> None:
        self.status_message = message

    def _undo_edits(self, step_count: int) -> None:
        self.gestures.select_tool(self.gestures.tool)
        self.document.undo_edits(step_count)

    def _cycle_grid_spacing(self) -> None:
        self.gestures.grid = GRID_SPACINGS_CM[(GRID_SPACINGS_CM.index(self.gestures.grid) + 1) % len(GRID_SPACINGS_CM)]

    def _toggle_evolution(self) -> None:
        self.is_evolving = not self.is_evolving

    def _show_help(self) -> None:
        self.dialogs.prompt = Prompt("Help", _HELP_TEXT, {"h": ("Close", lambda: None)})

    def update_state(self, seconds: float) -> None:
        document = self.document
        if not self.gestures.is_dragging and not self.dialogs.prompt:
            document.resolve_conflict(use_disk_version=False)  # the reload prompt, if any, was dismissed
            if document.poll_file():
                self.status_message = f"Reloaded {document.path.name}"
            elif document.conflicting_data is not None:
                self.dialogs.offer_reload()
            else:
                self._synchronize_trainer()
        self.properties.update_state(seconds, self.sidebar[0], self.gestures.selected)
        if run := self.trainer.get_current_run(document.world):
            self.playback.update_state(run, seconds)

    def _synchronize_trainer(self) -> None:
        """Switch training to the current world, prompting first if an unsaved controller would be discarded."""
        world = self.document.world if self.is_evolving and not self.document.issues else None
        if world and self.trainer.is_restart_required(world):
            self.is_evolving = False
            world = None
            reason = "This edit changes the network's shape, so evolution must restart."
            self.dialogs.offer_run_save(reason, self._restart_evolution)
        self.trainer.request_world(world)

    def _restart_evolution(self) -> None:
        self.trainer.discard_run()
        self._toggle_evolution()

    def draw_frame(self) -> None:
        shows_episode = self.trainer.get_current_run(self.document.world) and not self.gestures.is_dragging
        live = self.playback.live if shows_episode else None
        panels.draw_viewport(self, live)
        panels.draw_panels(self, live)
        keys = {"Ctrl+D": "duplicate", "Wheel": "zoom", "Right drag": "pan", "Home": "fit"} if self.is_arena else {}
        self.draw_footer(keys, self.status_message or self._format_status())
        if prompt := self.dialogs.prompt:
            self._prompt_rect = self.draw_banner(prompt.title, prompt.text, self.content_rect.center, bottom_padding=40)
            panels.draw_buttons(self.canvas, self.build_prompt_buttons())

    def _format_status(self) -> str:
        """Return the pointer's position, the file name and the save state."""
        x, y = self.gestures.snap_to_grid(self.gestures.pointer)
        position = f"{x:g}, {y:g} cm    " if self.is_arena else ""
        status = position + self.document.path.name
        if self.document.is_modified:
            return f"{status} (unsaved)"
        return status if self.document.path.exists() else f"{status} (new file)"

    def draw_overlay(self, screen: pygame.Surface) -> None:
        if not self.dialogs.prompt:
            self.properties.manager.draw_ui(screen)


def _is_left_click(event: pygame.Event) -> bool:
    return event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT

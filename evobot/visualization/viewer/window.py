"""The base class of all windows: display initialization, the event loop, the footer and banners."""

import os

import pygame
from pygame import Rect

from evobot.config import limits
from evobot.errors import InputError
from evobot.io.paths import escape_control_characters
from evobot.visualization.rendering.canvas import BORDER_COLOR, MUTED_COLOR, PANEL_COLOR, TEXT_COLOR, Canvas

FOOTER_HEIGHT = 34  # pixels
MIN_WINDOW_SIZE = 800, 500  # the smallest size at which every layout fits


class Window:
    """A resizable pygame window. Subclasses implement `handle_event`, `update_state` and `draw_frame`."""

    frames_per_second = 60

    def __init__(self, title: str, size: tuple[int, int]) -> None:
        """Open a window of `size` pixels, limited to the desktop's size and at least `MIN_WINDOW_SIZE`.

        Raises:
            InputError: If no display is available.
        """
        try:
            pygame.display.init()
            has_display = "SDL_VIDEODRIVER" in os.environ or pygame.display.get_driver() not in ("dummy", "offscreen")
        except pygame.error:
            has_display = False
        if not has_display:
            pygame.display.quit()
            raise InputError(
                "cannot open a window: no display is available; use `evobot render` to write images or videos instead"
            )
        if pygame.display.get_driver() == "x11":
            # Acceleration loads Mesa's LLVM, after which importing triton, as torch's exporter does, is a segfault.
            os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")
        desktop = pygame.display.get_desktop_sizes()[0] if pygame.display.get_driver() != "dummy" else size
        size = max(min(size[0], desktop[0]), MIN_WINDOW_SIZE[0]), max(min(size[1], desktop[1]), MIN_WINDOW_SIZE[1])
        pygame.display.set_mode(size, pygame.RESIZABLE)
        pygame.display.set_caption(f"evobot: {escape_control_characters(title)}")
        self.canvas = Canvas(*size)
        self.clock = pygame.time.Clock()
        self.is_open = True

    def handle_event(self, event: pygame.Event) -> None:
        """Process one keyboard, mouse or window event."""
        if event.type == pygame.QUIT or (event.type == pygame.KEYDOWN and event.key in (pygame.K_ESCAPE, pygame.K_q)):
            self.is_open = False

    def update_state(self, seconds: float) -> None:
        """Advance the window's state by `seconds` of wall-clock time."""
        raise NotImplementedError

    def draw_frame(self) -> None:
        """Draw the whole frame on `self.canvas`."""
        raise NotImplementedError

    def handle_resize(self) -> None:
        """Update the layout after the canvas has been resized."""

    def draw_overlay(self, screen: pygame.Surface) -> None:
        """Draw directly on `screen`, on top of the canvas."""

    def run_event_loop(self) -> None:
        """Run frames until the window is closed."""
        try:
            while self.is_open:
                self.run_frame()
        finally:
            pygame.display.quit()

    def run_frame(self) -> None:
        """Process pending events, advance the state, and present one frame."""
        for event in pygame.event.get():
            self.handle_event(event)
        self.update_state(min(self.clock.tick(self.frames_per_second) / 1000, 0.1))
        self.present_frame()

    def present_frame(self) -> None:
        """Draw the frame and copy it to the display."""
        screen = pygame.display.get_surface()
        assert screen is not None
        width, height = (min(max(extent, 480), limits.CANVAS_PIXELS) for extent in screen.get_size())
        if (width, height) != self.canvas.rect.size:
            self.canvas = Canvas(width, height)
            self.handle_resize()
        self.canvas.clear()
        self.draw_frame()
        screen.blit(self.canvas.downsample())
        self.draw_overlay(screen)
        pygame.display.flip()

    @property
    def content_rect(self) -> Rect:
        """The window's rectangle in pixels, excluding the footer."""
        return Rect(0, 0, self.canvas.rect.width, self.canvas.rect.height - FOOTER_HEIGHT)

    def draw_footer(self, keys: dict[str, str], status: str = "") -> None:
        """Draw the footer: the shortcuts in `keys` with their descriptions, and `status` on the right."""
        canvas = self.canvas
        x = 14
        y = self.canvas.rect.bottom - FOOTER_HEIGHT // 2
        canvas.draw_box((0, self.content_rect.bottom, canvas.rect.width, FOOTER_HEIGHT), PANEL_COLOR)
        available_width = canvas.rect.width - 28 - min(canvas.measure_text(status, 12)[0], canvas.rect.width // 2)
        required_width = sum(
            canvas.measure_text(key, 11, True)[0] + canvas.measure_text(action, 12)[0] + 34
            for key, action in keys.items()
        )
        font_size, gap = (12, 16) if required_width <= available_width else (11, 7)
        for key, action in keys.items():
            width = canvas.measure_text(key, 11, bold=True)[0] + 12
            if x + width + canvas.measure_text(action, font_size)[0] > available_width:
                break
            canvas.draw_box((x, y - 10, width, 20), BORDER_COLOR, 5)
            canvas.draw_text(key, (x + width / 2, y), 11, TEXT_COLOR, "center", bold=True)
            x = canvas.draw_text(action, (x + width + gap // 2, y), font_size, MUTED_COLOR, "midleft").right + gap
        width = min(canvas.measure_text(status, 12)[0], canvas.rect.right - 14 - x)
        canvas.draw_fitted_text(status, Rect(canvas.rect.right - 14 - width, y - 10, width, 20), 12)

    def draw_banner(self, title: str, text: str, center: tuple[int, int], bottom_padding: int = 0) -> Rect:
        """Draw a message box with `bottom_padding` extra pixels below its text, and return its area."""
        canvas = self.canvas
        title_width, _ = canvas.measure_text(title, 18, bold=True)
        width, height = canvas.measure_text(text, 13, wrap=620)
        box = Rect(0, 0, max(title_width, width, 460 if bottom_padding else 0) + 48, height + 62 + bottom_padding)
        box.center = center
        canvas.draw_box(box.inflate(4, 4), MUTED_COLOR, 12)
        canvas.draw_box(box, PANEL_COLOR, 10)
        canvas.draw_text(title, (box.centerx, box.top + 14), 18, TEXT_COLOR, "midtop", bold=True)
        canvas.draw_text(text, (box.centerx, box.top + 44), 13, TEXT_COLOR, "midtop", wrap=620)
        return box

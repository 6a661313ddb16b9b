"""Rich display in Jupyter notebooks. This module imports nothing from evobot, so any layer may use it."""

import html
import importlib
import sys
import time
from collections.abc import Callable
from typing import Any

_UPDATE_INTERVAL_SECONDS = 0.2
# The function that renders a world, a controller, a run or a result. `evobot/__init__.py` registers it, because this
# layer cannot import `visualization`.
png_renderers: list[Callable[[Any], bytes | None]] = []


class PngReprMixin:
    """A mixin that makes a notebook display the object as a PNG image."""

    def _repr_png_(self) -> bytes | None:
        return png_renderers[0](self)


def create_progress_callback() -> Callable[[Any], None]:
    """Return a callback that displays a run's progress bar in a notebook. Outside a notebook it does nothing."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not hasattr(shell, "kernel"):
        return lambda run: None
    handle = importlib.import_module("IPython.display").display(
        {"text/plain": "Starting..."}, raw=True, display_id=True
    )
    next_update_time = 0.0

    def update_progress(run: Any) -> None:
        nonlocal next_update_time
        if run.assessment or time.monotonic() >= next_update_time:
            next_update_time = time.monotonic() + _UPDATE_INTERVAL_SECONDS
            text = f"{run.world.name}: generation {run.generation}, fitness {run.fitness:.5g}"
            text += f", {run.format_success()}"
            bar = f'<progress value="{run.progress_fraction:.3f}"></progress> {html.escape(text)}'
            handle.update({"text/plain": text, "text/html": bar}, raw=True)

    return update_progress

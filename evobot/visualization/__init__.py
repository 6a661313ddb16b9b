"""Rendering, windows, the editor and plots. No other package imports pygame or matplotlib."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # pygame prints a banner to stdout on import

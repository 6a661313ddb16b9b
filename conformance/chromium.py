"""Launches the Chromium on PATH, for tests of pages that need no network."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright


@contextlib.contextmanager
def launch_chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "Neither 'chromium' nor 'chromium-browser' is on PATH. Install Chromium to run these tests."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])

import sys

import pytest

from evobot.cli import main


def pytest_configure(config):
    """Ignore the short-episode warning, because most tests stop before episodes reach full length."""
    config.addinivalue_line("filterwarnings", "ignore:episode.growth:UserWarning")


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Return a function that runs `evobot` in this process and returns its status, stdout and stderr."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["evobot", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run

"""Pausing the garbage collector does not leak cyclic garbage."""

import gc
import weakref

import pytest

from evobot.garbage_collection import pause_garbage_collection


class Cycle:
    def __init__(self):
        self.reference = self


@pytest.fixture(autouse=True)
def set_default_collection_threshold():
    """The threshold is process-wide, and any earlier test that called `evobot.cli.main` has raised it."""
    previous_thresholds = gc.get_threshold()
    gc.set_threshold(2000)
    yield
    gc.set_threshold(*previous_thresholds)


def test_cycles_created_between_frequent_pauses_are_collected():
    alive = weakref.WeakSet()
    for _ in range(500):
        for _ in range(200):
            alive.add(Cycle())
        with pause_garbage_collection():
            pass
    assert len(alive) < 25_000

"""Suspends the cyclic garbage collector during work that allocates many long-lived objects."""

import contextlib
import gc
import threading
from collections.abc import Iterator

_pause_lock = threading.Lock()


@contextlib.contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Disable the cyclic garbage collector within the context, unless it is already disabled."""
    if not (gc.isenabled() and _pause_lock.acquire(blocking=False)):
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
        _pause_lock.release()


def promote_young_objects() -> None:
    """Move all objects to the oldest generation without traversing them, unless the caller has frozen any.

    Call this function rarely. It resets the collector's counters, so frequent calls prevent every collection.
    """
    if not gc.get_freeze_count():
        gc.freeze()
        gc.unfreeze()

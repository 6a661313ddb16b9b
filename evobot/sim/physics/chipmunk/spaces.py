"""Creates Pymunk Spaces whose lifetime can safely extend to interpreter shutdown."""

import atexit
import weakref

import pymunk
from pymunk._chipmunk_cffi import ffi

_live_spaces = weakref.WeakSet[pymunk.Space]()


def create_space() -> pymunk.Space:
    """Return an empty Space that uses the baseline solver."""
    space = pymunk.Space()
    space.solver_mode = pymunk.SolverMode.BASELINE
    _live_spaces.add(space)
    return space


@atexit.register
def _remove_destructors() -> None:
    """Remove the destructors of the remaining Spaces, whose memory the operating system reclaims at process exit.

    Pymunk's destructor reads globals that interpreter shutdown has already cleared, and then prints a traceback.
    """
    for space in _live_spaces:
        ffi.gc(space._space, None)

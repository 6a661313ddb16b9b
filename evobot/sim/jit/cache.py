"""The optional disk cache of compiled code: a corrupt file or a full disk only causes a recompilation."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from evobot.sim.jit.numba_internals import CompileCache, create_cache
from evobot.sim.jit.subprocesses import start_subprocess_early

# Called before each compilation, which is slow. The library never prints, so the CLI registers a listener here.
compile_listeners: list[Callable[[], None]] = []


@functools.cache
def _compute_source_digest() -> str:
    """Return the SHA-256 digest of every source file in `evobot.sim` and of Numba's bounds-check setting."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join([*map(Path.read_bytes, sources), bytes(bool(numba.config.BOUNDSCHECK))])).hexdigest()


def get_compile_cache(function: Callable[..., Any]) -> CompileCache:
    """Return the cache of `function`, which a change to any source file of the simulator invalidates."""
    return create_cache(function, _compute_source_digest(), _handle_cache_miss)


def _handle_cache_miss() -> None:
    start_subprocess_early()
    for listener in compile_listeners:
        listener()

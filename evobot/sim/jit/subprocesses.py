"""Starts and stops the subprocesses that compile for `precompiler.py`."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from evobot.threads import resolve_thread_count

_SERVER_MODULE = "evobot.sim.jit.precompiler"
_idle_processes: list[Any] = []
_early_start_permits = [True]  # `list.pop` is atomic, so only one thread obtains the permit


def start_subprocess_early() -> None:
    """Start one subprocess, which imports Numba while this process compiles the kernels that build a world.

    Only the first call has an effect. The subprocess exits with this process, if `cancel_early_start` is never called.
    """
    with contextlib.suppress(IndexError, OSError):
        if _early_start_permits.pop() and resolve_thread_count(None) > 1:
            _idle_processes.append(acquire_subprocess())


def cancel_early_start() -> None:
    """Stop the subprocess of `start_subprocess_early` if it is idle, and prevent any later one."""
    _early_start_permits.clear()
    with contextlib.suppress(IndexError):
        stop_subprocess(_idle_processes.pop())


def acquire_subprocess() -> Any:
    """Return a `Popen` that runs `precompiler.serve_jobs`: the idle one, or else a new one."""
    with contextlib.suppress(IndexError):
        return _idle_processes.pop()
    command = [sys.executable, "-P", "-c", f"from {_SERVER_MODULE} import serve_jobs; serve_jobs()"]
    # The subprocess must import this copy of evobot.
    paths = filter(None, [str(Path(__file__).parents[3]), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
    )


def stop_subprocess(process: Any) -> None:
    """Kill `process`, wait for it, and close its pipes."""
    with contextlib.suppress(OSError), process:
        process.kill()

"""Fills the disk cache in several processes. Numba holds a global lock while it compiles, so threads cannot help."""

import contextlib
import importlib
import itertools
import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any, NamedTuple

import numba

from evobot.garbage_collection import pause_garbage_collection, promote_young_objects
from evobot.sim.jit.addresses import is_function_uncached, load_function
from evobot.sim.jit.cache import get_compile_cache
from evobot.sim.jit.numba_internals import load_numba_registries
from evobot.sim.jit.subprocesses import acquire_subprocess, cancel_early_start, stop_subprocess
from evobot.threads import resolve_thread_count

_MAX_PROCESS_COUNT = 4  # with more, the largest function alone determines the time
_BYTECODE_BYTES_PER_PROCESS = 25_000  # about as much as compiles while a subprocess starts


class Call(NamedTuple):
    """A kernel with all its arguments, or a component's function with its structs."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]


class _Job(NamedTuple):
    """The picklable form of a `Call`."""

    module_name: str
    function_name: str
    argument_types: tuple[Any, ...]

    @property
    def function(self) -> Any:
        return getattr(importlib.import_module(self.module_name), self.function_name)

    def is_uncached(self) -> bool:
        if isinstance(self.function, FunctionType):
            return is_function_uncached(self.function, self.argument_types)
        is_loaded = self.argument_types in self.function.overloads
        return not is_loaded and get_compile_cache(self.function.py_func).is_missing(self.argument_types)

    def compile_function(self) -> None:
        if isinstance(self.function, FunctionType):
            load_function(self.function, self.argument_types)
        else:
            self.function.compile(self.argument_types)


def precompile_calls(calls: Sequence[Call]) -> None:
    """Compile the functions of `calls` that are not cached, largest first, in this process and in subprocesses.

    A function that a subprocess fails to compile remains uncached, and is compiled when it is first needed.
    """
    jobs = dict.fromkeys(
        _Job(function.__module__, function.__name__, tuple(map(numba.typeof, arguments)))
        for function, arguments in calls
    )
    queue = _JobQueue([job for job in jobs if job.is_uncached()])
    own_jobs = queue.take_jobs()
    if not (first_job := next(own_jobs, None)):
        cancel_early_start()
        return
    subprocess_count = min(
        resolve_thread_count(None) - 1, _MAX_PROCESS_COUNT - 1, queue.count_bytes() // _BYTECODE_BYTES_PER_PROCESS
    )
    with pause_garbage_collection(), contextlib.ExitStack() as stack:
        for _ in range(subprocess_count):
            with contextlib.suppress(OSError):
                stack.enter_context(_run_subprocess(queue))
        cancel_early_start()
        for job in itertools.chain([first_job], own_jobs):
            job.compile_function()
        promote_young_objects()  # traversing the compiler's objects would take about a second


class _JobQueue:
    """Assigns jobs to processes. Each process compiles a helper once, so it prefers the jobs whose helpers it has."""

    def __init__(self, jobs: Sequence[_Job]) -> None:
        self._callees = {job: _find_callees(job.function) for job in jobs}
        self._assigned: set[FunctionType] = set()  # the functions that any process compiles
        self._lock = threading.Lock()

    def count_bytes(self) -> int:
        """Return the total bytecode size of the remaining jobs."""
        return sum(map(_count_bytecode_bytes, self._callees.values()))

    def take_jobs(self) -> Iterator[_Job]:
        """Remove and yield the jobs of one process, largest first, until none remains."""
        own: set[FunctionType] = set()

        def compute_priority(job: _Job) -> int:
            return _count_bytecode_bytes(self._callees[job] - (self._assigned - own))

        while True:
            with self._lock:
                if not (job := max(self._callees, key=compute_priority, default=None)):
                    return
                own |= self._callees.pop(job)
                self._assigned |= own
            yield job


def _find_callees(entry_point: Any) -> set[FunctionType]:
    """Return the Python function of `entry_point`, and its direct and indirect callees."""
    functions = [getattr(entry_point, "py_func", entry_point)]
    for function in functions:
        values = [function.__globals__.get(name) for name in function.__code__.co_names]
        functions += [value for value in values if isinstance(value, FunctionType) and value not in functions]
    return set(functions)


def _count_bytecode_bytes(functions: set[FunctionType]) -> int:
    """Return the bytecode size of `functions`, which predicts their compile time."""
    return sum(len(function.__code__.co_code) for function in functions)


@contextlib.contextmanager
def _run_subprocess(queue: _JobQueue) -> Iterator[None]:
    """Compile jobs from `queue` in a subprocess. On exit, wait for its last job, unless an exception was raised."""
    process = acquire_subprocess()

    def send_jobs() -> None:
        with contextlib.suppress(OSError, ValueError):  # ValueError: the pipes were closed after an exception
            for job in queue.take_jobs():
                pickle.dump(job, process.stdin)
                process.stdin.flush()
                if not process.stdout.readline():
                    break

    sender = threading.Thread(target=send_jobs, daemon=True)
    try:
        sender.start()
        yield
        sender.join()
    finally:
        stop_subprocess(process)


def serve_jobs() -> None:
    """Compile each pickled job on stdin into the disk cache, and acknowledge it with a line on stdout."""
    cancel_early_start()
    with pause_garbage_collection():
        importlib.import_module("evobot.sim.builders")  # every component, before the first job arrives
        load_numba_registries()
        while True:
            pickle.load(sys.stdin.buffer).compile_function()
            os.write(sys.stdout.fileno(), b"\n")

"""Runs work on several threads, and leaves none running after Ctrl-C or an error."""

import functools
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from evobot.errors import validate_integer

_MAX_THREADS = 1024
_MAX_MAP_THREADS = 4  # more threads would only contend for the GIL


def resolve_thread_count(threads: int | None) -> int:
    """Return `threads` after validation, or for None the number of cores available to this process."""
    if threads is not None:
        return validate_integer("threads", threads, 1, _MAX_THREADS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def count_threads_with_window() -> int:
    """Return the worker thread count while a window is open, which reserves one core for rendering."""
    return max(1, resolve_thread_count(None) - 1)


_thread_local = threading.local()


def _get_thread_pools() -> dict[int, ThreadPoolExecutor]:
    """Return the calling thread's worker pools by process id, because a forked process inherits no threads."""
    return vars(_thread_local).setdefault("pools", defaultdict(lambda: ThreadPoolExecutor(_MAX_THREADS, "evobot")))


def run_parallel[Item](work: Callable[[Item, list[bool]], None], work_items: Sequence[Item]) -> None:
    """Call `work(item, stop_flag)` concurrently for each of `work_items`, the first on the calling thread.

    `work` must return promptly once the list `stop_flag` is not empty, which signals an error or Ctrl-C.
    """
    if len(work_items) == 1:
        return work(work_items[0], [])
    stop_flag: list[bool] = []
    pool = _get_thread_pools()[os.getpid()]
    try:
        futures = [pool.submit(work, item, stop_flag) for item in work_items[1:]]
        work(work_items[0], stop_flag)
        for future in futures:
            future.result()
    except BaseException:
        stop_flag.append(True)
        del _get_thread_pools()[os.getpid()]
        pool.shutdown()  # otherwise a thread that Ctrl-C interrupted while starting would block interpreter exit
        raise


def map_parallel[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return `function(item)` for each of `items` in order, on several threads. `function` should release the GIL."""
    results: list[Any] = [None] * len(items)
    indices = iter(range(len(items)))

    def process_items(worker_index: int, stop_flag: list[bool]) -> None:
        for index in indices:
            if stop_flag:
                return
            results[index] = function(items[index])

    run_parallel(process_items, range(max(min(resolve_thread_count(None), len(items), _MAX_MAP_THREADS), 1)))
    return results


def submit_background_task[Result](function: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Queue `function(*arguments)` on the process's single background thread, and return its future."""
    return _get_background_executor(os.getpid()).submit(function, *arguments)


@functools.cache
def _get_background_executor(process_id: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "evobot-ahead")

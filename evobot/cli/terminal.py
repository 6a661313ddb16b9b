"""Terminal output. Results go to standard output, and progress and status messages to standard error."""

import contextlib
import functools
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TextIO

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from evobot.io.paths import escape_control_characters
lazy from evobot.sim.jit.cache import compile_listeners


def print_result(text: str) -> None:
    """Print `text` to standard output."""
    print(_escape_for_stream(text, sys.stdout))


def print_status(text: str) -> None:
    """Print `text` to standard error."""
    print(_escape_for_stream(text, sys.stderr), file=sys.stderr)


def print_json(data: Any) -> None:
    """Print `data` as one line of JSON. NaN and infinity become null, since JSON cannot represent them."""
    print(json.dumps(json.loads(json.dumps(data, default=str), parse_constant=lambda _: None)))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a table of at least one row, with text left-aligned and numbers right-aligned."""
    rows = list(rows)
    text_rows = [list(header)]
    for row in rows:
        text_rows.append([format_number(cell) if isinstance(cell, float | int) else str(cell) for cell in row])
    alignments = [">" if isinstance(cell, float | int) else "<" for cell in rows[0]]
    widths = [max(map(len, column)) for column in zip(*text_rows, strict=True)]
    for row in text_rows:
        cells = [f"{cell:{alignment}{width}}" for cell, alignment, width in zip(row, alignments, widths, strict=True)]
        print_result("  ".join(cells).rstrip())


def format_number(value: float) -> str:
    """Return `value` with about five significant digits."""
    if math.isfinite(value) and 10_000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    digit_count = 5 if abs(value) >= 100 else 4
    return f"{value:.{digit_count}g}"


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or plural of `noun`, such as "1 episode" or "2,000 episodes"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def register_compilation_notice() -> None:
    """Register a callback that prints one status message when the simulator first compiles."""
    message = "Compiling the simulator components that no earlier command used. This can take 20 s, and is cached."
    compile_listeners[:] = [functools.cache(lambda: print_status(message))]


@contextlib.contextmanager
def show_progress(label: str) -> Iterator[Callable[[float, str], None]]:
    """Show a progress bar, and yield its `update(fraction, text)` function.

    If standard error is not a terminal, one line is printed for each 10% instead.
    """
    console = Console(stderr=True)
    reported_deciles = set()
    columns = label, TaskProgressColumn(), BarColumn(), TimeRemainingColumn(elapsed_when_finished=True)
    with Progress(
        *columns, TextColumn("{task.description}", markup=False), console=console, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1, visible=False)

        def update_progress(fraction: float, text: str) -> None:
            bar.update(task, completed=fraction, description=escape_control_characters(text), visible=True)
            if not console.is_terminal and (decile := int(10 * fraction)) not in reported_deciles:
                reported_deciles.add(decile)
                print_status(text)

        yield update_progress


def _escape_for_stream(text: str, stream: TextIO) -> str:
    encoding = stream.encoding or "utf-8"
    return escape_control_characters(text).encode(encoding, "backslashreplace").decode(encoding)

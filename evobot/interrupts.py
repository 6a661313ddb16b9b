"""Redelivery of a KeyboardInterrupt that Python discards in a finalizer."""

import functools
import signal
import sys
import threading
from collections.abc import Callable

_RESEND_DELAY_SECONDS = 0.01


def propagate_keyboard_interrupt[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Decorate `function`, so that SIGINT is raised again if a finalizer swallows a KeyboardInterrupt during it.

    Python discards exceptions in finalizers, and freeing layouts and bodies runs many finalizers.
    """

    @functools.wraps(function)
    def call_with_hook(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        if threading.current_thread() is not threading.main_thread():
            return function(*arguments, **options)
        previous_hook = sys.unraisablehook
        sys.unraisablehook = lambda unraisable: (
            _resend_interrupt() if unraisable.exc_type is KeyboardInterrupt else previous_hook(unraisable)
        )
        try:
            return function(*arguments, **options)
        finally:
            sys.unraisablehook = previous_hook

    return call_with_hook


def _resend_interrupt() -> None:
    threading.Timer(_RESEND_DELAY_SECONDS, signal.raise_signal, [signal.SIGINT]).start()

"""Decorators for compiled functions.

Compiled code does no allocation or reference counting: Python owns every array, and passes it in a `NativeStruct`.
fastmath is disabled, because it can make a cached kernel and a newly compiled kernel return different results.
"""

from collections.abc import Callable
from typing import Any

import numba

from evobot.sim.jit.cache import get_compile_cache
from evobot.sim.jit.numba_internals import create_kernel
from evobot.sim.jit.numba_pipeline import register_helper


def compiled[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Register `function` as a helper that only compiled code calls."""
    return register_helper(function, force_inline=False)


def inlined[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Register `function` as an always-inlined helper. Intended for short functions and those with vector arguments."""
    return register_helper(function, force_inline=True)


def kernel[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile `function` as an entry point that is callable from Python, releases the GIL and is cached on disk."""
    return create_kernel(function, get_compile_cache(function))


def get_specialization(function: Any, *arguments: Any) -> Callable[..., Any]:
    """Return the overload of the kernel `function` for the types of `arguments`.

    The overload does not check its argument types, which avoids the cost of dispatch in every call.
    """
    return function.compile(tuple(map(numba.typeof, arguments)))

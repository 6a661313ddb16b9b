"""Compiles functions that are called by address: the components of a program, and Pymunk's callbacks."""

import threading
from collections.abc import Callable
from typing import Any

import numba

from evobot.sim.jit.cache import get_compile_cache
from evobot.sim.jit.numba_internals import NativeFunction, compile_native_function

type _FunctionKey = tuple[Callable[..., None], tuple[Any, ...]]  # a function and the Numba types of its structs

_load_lock = threading.Lock()
_loaded_functions: dict[_FunctionKey, NativeFunction] = {}


def _make_signature(function: Callable[..., None], struct_types: tuple[Any, ...]) -> Any:
    """Return the void signature of `function`: `struct_types`, then int64 for each remaining parameter."""
    return numba.void(*struct_types, *(numba.int64,) * (function.__code__.co_argcount - len(struct_types)))


def load_function(function: Callable[..., None], struct_types: tuple[Any, ...]) -> NativeFunction:
    """Return the machine code of `function` for `struct_types`, from memory, from the disk cache or by compiling it."""
    with _load_lock:  # otherwise two threads could each compile it, and only one result would be kept alive
        if (function, struct_types) not in _loaded_functions:
            signature = _make_signature(function, struct_types)
            _loaded_functions[function, struct_types] = compile_native_function(
                function, signature, get_compile_cache(function)
            )
        return _loaded_functions[function, struct_types]


def is_function_uncached(function: Callable[..., None], struct_types: tuple[Any, ...]) -> bool:
    """Return whether `load_function` would compile, and could instead load what another process has compiled."""
    if (function, struct_types) in _loaded_functions:
        return False
    return get_compile_cache(function).is_missing(_make_signature(function, struct_types))


def get_c_address(function: Callable[..., None]) -> int:
    """Return the address at which C can call `function`, whose arguments are integers or addresses.

    C cannot propagate an exception, so `function` must not raise one.
    """
    return load_function(function, ()).c_address


def get_checked_address(function: Callable[..., None], *structs: Any) -> int:
    """Return the address at which `memory.call_checked` can call `function`, compiling or loading it eagerly.

    The leading arguments of `function` have the types of `structs`, and the remaining arguments are integers.
    """
    return load_function(function, tuple(struct._numba_type_ for struct in structs)).checked_address

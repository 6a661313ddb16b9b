"""Wrappers for Numba's private API. Review the `numba_*` modules when the pinned Numba version changes.

The rest of evobot imports only from `numba` and `numba.extending`.
"""

import contextlib
import glob
import pickle
import secrets
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.core.ccallback import CFunc
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate, Signature
from numba.np import arrayobj

from evobot.sim.jit.numba_pipeline import OPTIONS, EntryPointCompiler

__all__ = [
    "AttributeTemplate",
    "CompileCache",
    "NativeFunction",
    "cgutils",
    "compile_native_function",
    "create_cache",
    "create_kernel",
    "emit_array",
    "emit_checked_call",
    "load_item",
    "load_numba_registries",
    "lower_integer_getitem",
    "lower_setitem",
    "lower_tuple_getitem",
    "store_item",
]

lower_integer_getitem = arrayobj.getitem_arraynd_intp
lower_tuple_getitem = arrayobj.getitem_array_tuple
lower_setitem = arrayobj.setitem_array
load_item = arrayobj.load_item
store_item = arrayobj.store_item


class _MissingCache(NullCache):
    """The cache when no directory is writable: every lookup misses."""

    def __init__(self, on_miss: Callable[[], None]) -> None:
        self._on_miss = on_miss

    def is_missing(self, signature: Signature) -> bool:
        """Return False, because another process could not add `signature` to this cache."""
        return False

    def load_overload(self, signature: Signature, context: Any) -> None:
        self._on_miss()


class _CacheFile(IndexDataCacheFile):
    def save(self, key: Any, data: Any) -> None:
        """Write `data` to a new file, and then add `key` to the index.

        Numba writes the index first and reuses names, so termination between the writes would select stale code.
        """
        if not self._load_index():
            for stale in Path(self._cache_path).glob(glob.escape(self._index_name.removesuffix("nbi")) + "*.nbc"):
                stale.unlink(missing_ok=True)
        name = self._data_name(secrets.randbits(32))
        self._save_data(name, data)
        self._save_index(self._load_index() | {key: name})


class _DiskCache(FunctionCache):
    """A cache that is invalidated by `source_digest`, rather than by the timestamp of the function's own file."""

    def __init__(self, function: Callable[..., Any], source_digest: str, on_miss: Callable[[], None]) -> None:
        super().__init__(function)
        self._cache_file = _CacheFile(self._cache_path, self._impl.filename_base, source_digest)
        self._on_miss = on_miss

    def is_missing(self, signature: Signature) -> bool:
        """Return whether the index is readable and has no entry for `signature`."""
        try:
            return self._index_key(signature, cpu_target.target_context.codegen()) not in self._cache_file._load_index()
        except Exception:  # a corrupt index, which `load_overload` resets
            return False

    def load_overload(self, signature: Signature, context: Any) -> Any:
        loaded = None
        try:
            loaded = super().load_overload(signature, context)
        except Exception:  # unpickling a corrupt file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
        if loaded is None:
            self._on_miss()
        return loaded

    def save_overload(self, signature: Signature, compiled: Any) -> None:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(signature, compiled)


type CompileCache = _DiskCache | _MissingCache


def create_cache(function: Callable[..., Any], source_digest: str, on_miss: Callable[[], None]) -> CompileCache:
    """Return the cache of `function`, which calls `on_miss` before each compilation."""
    try:
        return _DiskCache(function, source_digest, on_miss)
    except RuntimeError:  # neither the package's directory nor the user's cache directory is writable
        return _MissingCache(on_miss)


def load_numba_registries() -> None:
    """Import Numba's implementations of Python and NumPy functions, as the first compilation would."""
    cpu_target.target_context.refresh()


def create_kernel[Function: Callable[..., Any]](function: Function, cache: CompileCache) -> Function:
    """Return a dispatcher for `function` that releases the GIL and stores its overloads in `cache`."""
    dispatcher = numba.njit(**OPTIONS, pipeline_class=EntryPointCompiler, nogil=True, no_cfunc_wrapper=True)(function)
    dispatcher._cache = cache
    return dispatcher


class NativeFunction(NamedTuple):
    """The entry points of a compiled function that returns nothing."""

    c_address: int  # C calling convention, which can only print an exception
    checked_address: int  # Numba's calling convention, which returns an error flag; see `emit_checked_call`
    owner: CFunc  # keeps the machine code alive


def compile_native_function(function: Callable[..., None], signature: Signature, cache: CompileCache) -> NativeFunction:
    """Compile `function` for `signature`, or load it from `cache`."""
    callback = CFunc(function, (signature.args, signature.return_type), {}, OPTIONS, EntryPointCompiler)
    callback._cache = cache
    callback.compile()
    checked_address = callback._library.get_pointer_to_function(callback.native_name.removeprefix("cfunc."))
    if not checked_address:
        raise RuntimeError(f"Numba {numba.__version__} exports no entry point for {function.__qualname__}")
    return NativeFunction(callback.address, checked_address, callback)


def emit_checked_call(context: Any, builder: ir.IRBuilder, address: ir.Value, arguments: Sequence[ir.Value]) -> None:
    """Emit a call of a `checked_address` with int64 `arguments`. An exception in the callee is raised in the caller."""
    argument_types = [types.int64] * len(arguments)
    function_type = context.call_conv.get_function_type(types.void, argument_types)
    callee = builder.inttoptr(address, function_type.as_pointer())
    status, _ = context.call_conv.call_function(builder, callee, types.void, argument_types, arguments)
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)


def emit_array(
    context: Any, builder: ir.IRBuilder, array_type: types.Array, address: ir.Value, shape: Sequence[ir.Value]
) -> ir.Value:
    """Emit a C-contiguous array of `array_type` and `shape` that views the memory at `address`, and return it.

    `address` is an integer or a pointer. Unlike Numba's `populate_array`, this uses no stack slot, so it emits less IR.
    """
    model = context.data_model_manager[array_type]
    array = ir.Constant(model.get_value_type(), None)
    pointer_type = array.type.elements[model.get_field_position("data")]
    convert = builder.inttoptr if isinstance(address.type, ir.IntType) else builder.bitcast
    array = model.set(builder, array, convert(address, pointer_type), "data")
    item_count = ir.IntType(64)(1)
    item_size = item_count.type(arrayobj.get_itemsize(context, array_type))
    for axis, length in reversed(list(enumerate(shape))):
        stride = item_size if axis == len(shape) - 1 else builder.mul(item_count, item_size)
        array = builder.insert_value(array, length, [model.get_field_position("shape"), axis])
        array = builder.insert_value(array, stride, [model.get_field_position("strides"), axis])
        item_count = length if axis == len(shape) - 1 else builder.mul(item_count, length)
    return model.set(builder, model.set(builder, array, item_size, "itemsize"), item_count, "nitems")

"""Memoises Numba's resolution of calls and operators, which it otherwise repeats for every occurrence in every pass."""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import types
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature
from numba.cpython.builtins import do_minmax
from numba.extending import lower_builtin

_resolve_call = types.BaseFunction.get_call_type
_get_abi_size = functools.cache(BaseContext.get_abi_sizeof)
_resolved_calls: dict[tuple[Any, ...], tuple[Signature, Any]] = {}  # each call's signature and implementation key


@contextlib.contextmanager
def memoize_type_resolution() -> Iterator[None]:
    """Replace Numba's methods within the context. The caller must hold Numba's compiler lock."""
    original_methods = types.BaseFunction.get_call_type, BaseContext.get_abi_sizeof
    try:
        types.BaseFunction.get_call_type, BaseContext.get_abi_sizeof = _get_call_type, _get_abi_size
        yield
    finally:
        types.BaseFunction.get_call_type, BaseContext.get_abi_sizeof = original_methods


def _get_call_type(function: Any, context: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Signature:
    key = function, tuple(arguments), tuple(dict(keywords).items())
    if key not in _resolved_calls:
        _resolved_calls[key] = _resolve_scalar_builtin(function, context, arguments) or _resolve_with_templates(
            function, context, arguments, keywords
        )
    signature, implementation_key = _resolved_calls[key]
    function._impl_keys[signature.args] = implementation_key
    return signature


def _resolve_with_templates(function: Any, *call: Any) -> tuple[Signature, Any]:
    signature = _resolve_call(function, *call)
    return signature, function.get_impl_key(signature)


def _resolve_scalar_builtin(function: Any, context: Any, arguments: tuple[Any, ...]) -> tuple[Signature, Any] | None:
    """Resolve `min`, `max` or `int` of real numbers, for which Numba would compile a function for each signature."""
    arguments = tuple(map(types.unliteral, arguments))
    if not all(isinstance(argument, types.Integer | types.Float) for argument in arguments):
        return None
    if function.typing_key is int and len(arguments) == 1:
        return (arguments[0] if isinstance(arguments[0], types.Integer) else types.intp)(*arguments), _lower_cast
    if function.typing_key in (min, max) and len(arguments) > 1:
        return context.unify_types(*arguments)(*arguments), _lower_min if function.typing_key is min else _lower_max
    return None


def _register_lowering(lowering: Callable[..., Any]) -> Callable[..., Any]:
    """Register `lowering` as its own implementation key."""
    return lower_builtin(lowering, types.VarArg(types.Number))(lowering)


@_register_lowering
def _lower_cast(context: Any, builder: Any, signature: Signature, values: Any) -> Any:
    return context.cast(builder, values[0], signature.args[0], signature.return_type)


@_register_lowering
def _lower_min(context: Any, builder: Any, signature: Signature, values: Any) -> Any:
    return do_minmax(context, builder, signature.args, values, operator.lt)


@_register_lowering
def _lower_max(context: Any, builder: Any, signature: Signature, values: Any) -> Any:
    return do_minmax(context, builder, signature.args, values, operator.gt)

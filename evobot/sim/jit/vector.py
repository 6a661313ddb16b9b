"""SIMD vectors of 16 float32 or 8 float64 for compiled code, with arithmetic operators. Scalars are broadcast.

LLVM maps them to the processor's SIMD instructions. Each element gets the same operations in the same order, so a
result never depends on the element's index.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from evobot.sim.jit.numba_internals import cgutils

VECTOR_WIDTH = 16  # the element count of a float32 vector
Vector = Any


class VectorType(types.Type):
    """The Numba type of a vector of `width` values of type `element`."""

    def __init__(self, element: Any, width: int) -> None:
        self.element = element
        self.width = width
        super().__init__(f"{element}x{width}")


FLOAT32_VECTOR = VectorType(types.float32, VECTOR_WIDTH)
FLOAT64_VECTOR = VectorType(types.float64, VECTOR_WIDTH // 2)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, value_type: VectorType) -> None:
        super().__init__(
            manager, value_type, ir.VectorType(manager[value_type.element].get_value_type(), value_type.width)
        )


def _emit_broadcast(context: Any, builder: ir.IRBuilder, value: Any, value_type: Any, vector_type: VectorType) -> Any:
    """Return the LLVM `value` broadcast to `vector_type`, or unchanged if it is already a vector."""
    if isinstance(value_type, VectorType):
        return value
    empty = ir.Constant(context.get_value_type(vector_type), ir.Undefined)
    first = builder.insert_element(
        empty, context.cast(builder, value, value_type, vector_type.element), ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), vector_type.width), None))


def _get_common_type(argument_types: Any) -> VectorType:
    """Return the vector type to which the scalars among `argument_types` are broadcast."""
    vectors = [value_type for value_type in argument_types if isinstance(value_type, VectorType)]
    width = vectors[0].width if vectors else VECTOR_WIDTH
    return FLOAT32_VECTOR if width == VECTOR_WIDTH else FLOAT64_VECTOR


def _register_operation(
    function: Any,
    emit_ir: Callable[..., Any],
    *patterns: tuple[Any, ...],
    result: Callable[[Any], Any] = lambda value_type: value_type,
) -> None:
    """Register `function` with Numba for the argument type `patterns`.

    `emit_ir(builder, *values)` generates its code, with scalars already broadcast. `result` maps the common vector type
    to the return type.
    """

    def infer_result_type(*argument_types: Any) -> Any:
        given_types = [value_type for value_type in argument_types if value_type is not None]
        is_match = any(
            len(pattern) == len(given_types) and all(map(isinstance, given_types, pattern, strict=True))
            for pattern in patterns
        )
        return result(_get_common_type(given_types)) if is_match else None

    def lower_call(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit_ir(
            builder,
            *(
                _emit_broadcast(context, builder, value, value_type, _get_common_type(signature.args))
                for value, value_type in pairs
            ),
        )

    type_callable(function)(lambda context: lambda a, b=None, c=None: infer_result_type(a, b, c))
    for pattern in patterns:
        lower_builtin(function, *pattern)(lower_call)


def _define_operation(*pattern: Any, **result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Return a decorator that registers an IR emitter as an operation on arguments of the types in `pattern`."""

    def register_emitter(emit_ir: Callable[..., Any]) -> Callable[..., Any]:
        _register_operation(emit_ir, emit_ir, pattern, **result)
        return emit_ir

    return register_emitter


def _define_scalar_and_vector_operation(emit_ir: Callable[..., Any]) -> Callable[..., Any]:
    """Register `emit_ir` as a binary operation on float64 scalars and on vectors."""

    def lower_call(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return emit_ir(
            builder, *(context.cast(builder, *pair, types.float64) for pair in zip(values, signature.args, strict=True))
        )

    type_callable(emit_ir)(lambda context: lambda a, b: types.float64 if isinstance(a, types.Number) else None)
    lower_builtin(emit_ir, types.Number, types.Number)(lower_call)
    return _define_operation(VectorType, types.Type)(emit_ir)


def _make_intrinsic_emitter(name: str) -> Callable[..., Any]:
    """Return a function that emits a call of the vector intrinsic `llvm.<name>`."""

    def emit_ir(builder: ir.IRBuilder, *values: Any) -> Any:
        value_type = values[0].type
        function = ir.FunctionType(value_type, [value_type] * len(values))
        suffix = f"v{value_type.count}{value_type.element.intrinsic_name}"
        return builder.call(cgutils.get_or_insert_function(builder.module, function, f"llvm.{name}.{suffix}"), values)

    return emit_ir


def emit_store(builder: ir.IRBuilder, vector: Any, pointer: Any, alignment: int) -> None:
    """Emit a store of every element of `vector`.

    Without the fence, LLVM turns a load, a `where` and a store into a masked store, which is slow on AMD's Zen 3.
    """
    builder.store(_make_intrinsic_emitter("arithmetic.fence")(builder, vector), pointer, align=alignment)


def _get_mask_type(value_type: VectorType) -> VectorType:
    return VectorType(types.boolean, value_type.width)


def get_int32_vector_type(vector: Any) -> Any:
    """Return the LLVM type of an int32 vector with as many elements as `vector`."""
    return ir.VectorType(ir.IntType(32), vector.type.count)


_UNARY_PATTERN = (VectorType,)
_BINARY_PATTERNS = ((VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType))
for _name, _emit in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _register_operation(getattr(operator, _name), getattr(ir.IRBuilder, _emit), *_BINARY_PATTERNS)
    _register_operation(getattr(operator, f"i{_name}"), getattr(ir.IRBuilder, _emit), *_BINARY_PATTERNS)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _register_operation(
        getattr(operator, _name),
        lambda builder, a, b, symbol=_symbol: builder.fcmp_ordered(symbol, a, b),
        *_BINARY_PATTERNS,
        result=_get_mask_type,
    )
_register_operation(operator.and_, ir.IRBuilder.and_, _BINARY_PATTERNS[0], result=_get_mask_type)
_register_operation(operator.or_, ir.IRBuilder.or_, _BINARY_PATTERNS[0], result=_get_mask_type)
_register_operation(operator.invert, ir.IRBuilder.not_, _UNARY_PATTERN, result=_get_mask_type)
_register_operation(operator.neg, ir.IRBuilder.fneg, _UNARY_PATTERN)
for _function, _name in {abs: "fabs", np.sqrt: "sqrt", np.rint: "rint", np.floor: "floor"}.items():
    _register_operation(_function, _make_intrinsic_emitter(_name), _UNARY_PATTERN)


@_define_operation(types.Number)
def broadcast(builder: ir.IRBuilder, value: Any) -> Any:
    """Return a float32 vector with the scalar `value` in every element."""
    return value


@_define_operation(VectorType, types.Type, types.Type)
def multiply_add(builder: ir.IRBuilder, a: Any, b: Any, c: Any) -> Any:
    """Return `a * b + c`, as one fused instruction if the processor supports FMA."""
    return _make_intrinsic_emitter("fmuladd")(builder, a, b, c)


@_define_operation(VectorType, types.Type, types.Type)
def where(builder: ir.IRBuilder, mask: Any, a: Any, b: Any) -> Any:
    """Return the elements of `a` where `mask` is true, and those of `b` elsewhere."""
    return builder.select(mask, a, b)


@_define_scalar_and_vector_operation
def maximum(builder: ir.IRBuilder, a: Any, b: Any) -> Any:
    """Return the larger of two scalars or vectors, and `b` where `a` is NaN. One instruction, unlike `max`."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_define_scalar_and_vector_operation
def minimum(builder: ir.IRBuilder, a: Any, b: Any) -> Any:
    """Return the smaller of two scalars or vectors, and `b` where `a` is NaN. One instruction, unlike `min`."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_define_operation(VectorType)
def power_of_two(builder: ir.IRBuilder, a: Any) -> Any:
    """Return `2**a` for a float32 vector `a` of integers from -126 to 127."""
    exponent = builder.add(builder.fptosi(a, get_int32_vector_type(a)), ir.Constant(get_int32_vector_type(a), 127))
    return builder.bitcast(builder.shl(exponent, ir.Constant(get_int32_vector_type(a), 23)), a.type)


@_define_operation(VectorType, result=lambda value_type: types.boolean)
def is_any_true(builder: ir.IRBuilder, mask: Any) -> Any:
    """Return whether any element of `mask` is true."""
    bits = ir.IntType(mask.type.count)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, bits), bits(0))


@_define_operation(VectorType, result=lambda value_type: types.int64)
def pack_mask_bits(builder: ir.IRBuilder, mask: Any) -> Any:
    """Return an integer whose bit i is set if element i of `mask` is true."""
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), ir.IntType(64))


@_define_operation(VectorType, result=lambda value_type: types.int64)
def count_true(builder: ir.IRBuilder, mask: Any) -> Any:
    """Return the number of true elements in `mask`."""
    return builder.ctpop(pack_mask_bits(builder, mask))


@_define_operation(VectorType, result=lambda value_type: value_type.element)
def reduce_minimum(builder: ir.IRBuilder, a: Any) -> Any:
    """Return the smallest element of the vector `a`."""
    return _emit_reduction(builder, minimum, a)


@_define_operation(VectorType, result=lambda value_type: value_type.element)
def reduce_maximum(builder: ir.IRBuilder, a: Any) -> Any:
    """Return the largest element of the vector `a`."""
    return _emit_reduction(builder, maximum, a)


def _emit_reduction(builder: ir.IRBuilder, emit_operation: Callable[..., Any], vector: Any) -> Any:
    """Combine the two halves of `vector` with `emit_operation` until one element remains, and return it."""
    while half := vector.type.count // 2:
        index_type = ir.VectorType(ir.IntType(32), half)
        low, high = (ir.Constant(index_type, list(range(start, start + half))) for start in (0, half))
        vector = emit_operation(builder, *(builder.shuffle_vector(vector, vector, mask) for mask in (low, high)))
    return builder.extract_element(vector, ir.IntType(32)(0))


@intrinsic
def make_index_vector(typing_context: Any) -> Any:
    """Return the float32 vector 0, 1, ..., VECTOR_WIDTH - 1."""
    return FLOAT32_VECTOR(), lambda context, *_: ir.Constant(
        context.get_value_type(FLOAT32_VECTOR), list(map(float, range(VECTOR_WIDTH)))
    )

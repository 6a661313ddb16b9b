"""Intrinsics that Numba lacks: calls and struct access by address, and a few single instructions."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from evobot.sim.jit.numba_internals import cgutils, emit_checked_call


@intrinsic
def call_c_function(typing_context: Any, address: Any, *arguments: Any) -> Any:
    """Call the void C function at `address`. Integer `arguments` are passed as pointers, and floats as doubles.

    The address is run-time data, so the compiled code can be cached and reused by another process.
    """

    def emit_ir(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        cast_values = [
            context.cast(
                builder, value, value_type, types.float64 if isinstance(value_type, types.Float) else types.int64
            )
            for value, value_type in zip(cgutils.unpack_tuple(builder, values[1]), arguments, strict=True)
        ]
        function_type = ir.FunctionType(ir.VoidType(), [value.type for value in cast_values])
        builder.call(builder.inttoptr(values[0], function_type.as_pointer()), cast_values)

    return types.void(address, types.StarArgTuple.from_types(arguments)), emit_ir


@intrinsic
def call_checked(typing_context: Any, address: Any, *arguments: Any) -> Any:
    """Call the function at an `address` from `get_checked_address`, and propagate its exception.

    `arguments` are integers. Pass a `NativeStruct` as its address.
    """

    def emit_ir(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        pairs = zip(cgutils.unpack_tuple(builder, values[1]), arguments, strict=True)
        integers = [context.cast(builder, value, value_type, types.int64) for value, value_type in pairs]
        emit_checked_call(context, builder, values[0], integers)

    return types.void(address, types.StarArgTuple.from_types(arguments)), emit_ir


@intrinsic
def get_struct_at(typing_context: Any, struct: Any, address: Any) -> Any:
    """Return the record of dtype `struct` at `address`."""

    def emit_ir(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[1], context.get_value_type(struct.dtype))

    return struct.dtype(struct, types.int64), emit_ir


@intrinsic
def get_field_at(typing_context: Any, row: Any, index: Any) -> Any:
    """Return field `index` of the record `row`, all of whose fields must be float64."""

    def emit_ir(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return builder.load(builder.gep(builder.bitcast(values[0], ir.DoubleType().as_pointer()), [values[1]]))

    return types.float64(row, types.int64), emit_ir


@intrinsic
def count_trailing_zeros(typing_context: Any, bits: Any) -> Any:
    """Return the index of the lowest set bit of `bits`, which must not be 0."""
    return types.int64(types.int64), lambda context, builder, _, values: builder.cttz(values[0], cgutils.true_bit)


@intrinsic
def fetch_and_increment(typing_context: Any, counter: Any) -> Any:
    """Add 1 to `counter[0]` atomically, and return its previous value."""

    def emit_ir(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        data = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", data, ir.IntType(64)(1), "monotonic")

    return types.int64(counter), emit_ir


@intrinsic
def clear_record(typing_context: Any, row: Any) -> Any:
    """Set every field of the record `row` to 0."""

    def emit_ir(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        for name, value_type in row.members:
            builder.store(
                context.get_data_type(value_type)(0),
                cgutils.get_record_member(builder, values[0], row.offset(name), context.get_data_type(value_type)),
            )

    return types.void(row), emit_ir

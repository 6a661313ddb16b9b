"""Loads and stores float32 vectors in the rows of 2D arrays."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from evobot.sim.jit.numba_internals import cgutils
from evobot.sim.jit.vector import FLOAT32_VECTOR, VECTOR_WIDTH, emit_store, get_int32_vector_type


def _emit_element_pointer(
    context: Any, builder: ir.IRBuilder, signature: Any, values: Any, row_offset: int = 0, column_offset: int = 0
) -> Any:
    """Emit a pointer to `array[row + row_offset, column + column_offset]`, with a bounds check if enabled."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    row, column = (context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2))
    indices = [builder.add(row, row.type(row_offset)), builder.add(column, column.type(column_offset))]
    return cgutils.get_item_pointer(
        context, builder, signature.args[0], array, indices, False, context.enable_boundscheck
    )


def _emit_vector_pointer(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
    """Emit a pointer to the vector at `array[row, column]`. Bounds checks cover its first and last elements."""
    _emit_element_pointer(context, builder, signature, values, column_offset=VECTOR_WIDTH - 1)
    return builder.bitcast(
        _emit_element_pointer(context, builder, signature, values), context.get_value_type(FLOAT32_VECTOR).as_pointer()
    )


@intrinsic
def load_vector(typing_context: Any, array: Any, row: Any, column: Any) -> Any:
    """Return the float32 vector `array[row, column : column + VECTOR_WIDTH]`."""

    def emit_ir(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return builder.load(_emit_vector_pointer(context, builder, signature, values), align=4)

    return FLOAT32_VECTOR(array, row, column), emit_ir


@intrinsic
def store_vector(typing_context: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write `vector` to `array[row, column : column + VECTOR_WIDTH]`."""

    def emit_ir(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        emit_store(builder, values[3], _emit_vector_pointer(context, builder, signature, values), 4)

    return types.void(array, row, column, vector), emit_ir


@intrinsic
def transpose_block(typing_context: Any, source: Any, row: Any, column: Any, target: Any) -> Any:
    """Set `target[column : column + 8, :VECTOR_WIDTH]` from those columns of `source`. `row` must be 0."""

    def emit_ir(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        vector_type = ir.VectorType(ir.FloatType(), 8)

        def shuffle_vectors(a: Any, b: Any, order: list[int]) -> Any:
            return builder.shuffle_vector(a, b, ir.Constant(get_int32_vector_type(a), order))

        target_access = types.void(target, column, row), [values[3], values[2], values[1]]
        for first_row in (0, 8):
            _emit_element_pointer(context, builder, signature, values, first_row + 7, 7)
            rows = [
                builder.load(
                    builder.bitcast(
                        _emit_element_pointer(context, builder, signature, values, first_row + i),
                        vector_type.as_pointer(),
                    ),
                    align=4,
                )
                for i in range(8)
            ]
            for block_size in (1, 2, 4):  # swap the off-diagonal blocks of this size
                for i in (i for i in range(8) if not i & block_size):
                    low_indices = [8 + j - block_size if j & block_size else j for j in range(8)]
                    rows[i], rows[i + block_size] = [
                        shuffle_vectors(rows[i], rows[i + block_size], [j + shift for j in low_indices])
                        for shift in (0, block_size)
                    ]
            for i, vector in enumerate(rows):
                builder.store(
                    vector,
                    builder.bitcast(
                        _emit_element_pointer(context, builder, *target_access, i, first_row), vector_type.as_pointer()
                    ),
                    align=4,
                )

    return types.void(source, row, column, target), emit_ir

"""The Numba type of a `NativeStruct`'s arrays, which has no wraparound for negative indices.

Wraparound adds three instructions to every signed index, and the physics is mostly indexing.
"""

import itertools
import operator
from typing import Any

from numba import types
from numba.extending import lower_builtin, models, register_model

from evobot.sim.jit.numba_internals import (
    emit_array,
    load_item,
    lower_integer_getitem,
    lower_setitem,
    lower_tuple_getitem,
    store_item,
)


class ForwardArray(types.Array):
    """An array type whose 64-bit indices are treated as unsigned."""

    def copy(self, **changes: Any) -> ForwardArray:
        """Return a `ForwardArray` with `changes`, so that rows and slices keep this type."""
        base_type = super().copy(**changes)
        return ForwardArray(base_type.dtype, base_type.ndim, base_type.layout, readonly=not base_type.mutable)


register_model(ForwardArray)(models.ArrayModel)


def _get_unsigned_type(index: Any) -> Any:
    """Return the unsigned equivalent of the type `index`, which has the same bit representation."""
    if isinstance(index, types.BaseTuple):
        return types.BaseTuple.from_types([_get_unsigned_type(element) for element in index])
    return types.uint64 if isinstance(index, types.Integer) and index.bitwidth == 64 else index


def _emit_integer_indexing(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Emit a read or write of an element, or a view of a row, with less IR than the default lowering."""
    array_type, index_type = signature.args[:2]
    indices = [(values[1], index_type)]
    if isinstance(index_type, types.BaseTuple):
        indices = [(builder.extract_value(values[1], axis), element) for axis, element in enumerate(index_type)]
    model = context.data_model_manager[array_type]
    shape_field = model.get_field_position("shape")
    shape = [builder.extract_value(values[0], [shape_field, axis]) for axis in range(1, array_type.ndim)]
    offset, *inner_indices = (context.cast(builder, *index, types.int64) for index in indices)
    for length, index in itertools.zip_longest(shape, inner_indices):
        offset = builder.mul(offset, length)
        offset = offset if index is None else builder.add(offset, index)
    pointer = builder.gep(model.get(builder, values[0], "data"), [offset])
    if len(indices) < array_type.ndim:
        return emit_array(context, builder, signature.return_type, pointer, shape[len(inner_indices) :])
    if len(values) == 2:
        return load_item(context, builder, array_type, pointer)
    store_item(
        context, builder, array_type, context.cast(builder, values[2], signature.args[2], array_type.dtype), pointer
    )
    return context.get_dummy_value()


def _is_integer_indexing(array: types.Array, index: Any, *stored_types: Any) -> bool:
    """Return whether `_emit_integer_indexing` supports these argument types."""
    indices = list(index) if isinstance(index, types.BaseTuple) else [index]
    is_row_store = bool(stored_types) and len(indices) < array.ndim
    return array.layout == "C" and not is_row_store and all(isinstance(element, types.Integer) for element in indices)


def _register_lowering(operation: Any, default_lowering: Any, *argument_types: Any) -> None:
    """Implement `operation` on a `ForwardArray` as `default_lowering` with unsigned indices."""

    @lower_builtin(operation, ForwardArray, *argument_types)
    def lower_indexing(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not context.enable_boundscheck and _is_integer_indexing(*signature.args):
            return _emit_integer_indexing(context, builder, signature, values)
        array, index, *rest = signature.args
        unsigned = _get_unsigned_type(index)
        if isinstance(index, types.BaseTuple):
            elements = [builder.extract_value(values[1], i) for i in range(len(index))]
            values = [values[0], context.make_tuple(builder, unsigned, elements), *values[2:]]
        return default_lowering(context, builder, signature.return_type(array, unsigned, *rest), values)


_register_lowering(operator.getitem, lower_integer_getitem, types.Integer)
_register_lowering(operator.getitem, lower_tuple_getitem, types.BaseTuple)
_register_lowering(operator.setitem, lower_setitem, types.Any, types.Any)

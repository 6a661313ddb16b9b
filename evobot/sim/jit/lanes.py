"""Tables with one record per lane, which compiled code accesses one lane or one group of eight lanes at a time.

    table[lane].x += 1                          one lane, as scalars
    get_lane_group(table, first_lane).x += 1    the lanes from `first_lane`, a multiple of GROUP_SIZE, as vectors

One field of a group's eight lanes fills one cache line. Fields are float64, or int64 if never read as vectors.
"""

import operator
from typing import TYPE_CHECKING, Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)
from numpy.typing import DTypeLike

from evobot.sim.jit.numba_internals import AttributeTemplate, cgutils
from evobot.sim.jit.vector import FLOAT64_VECTOR, emit_store

GROUP_SIZE = FLOAT64_VECTOR.width
_WORD_BYTES = 8
_CACHE_LINE_BYTES = 64


class LaneTable(np.ndarray):
    """An array with one element per group, in which each field holds GROUP_SIZE values."""

    if TYPE_CHECKING:

        def __getitem__(self, index: Any) -> Any: ...

    def get_column(self, field: str) -> np.ndarray:
        """Return a (lanes,) copy of `field`."""
        return np.asarray(self)[field].flatten()


def allocate_aligned(shape: int | tuple[int, ...], dtype: DTypeLike = float) -> np.ndarray:
    """Return a zero-filled array that is aligned to a cache line, and shares no line with other data.

    Use it for any array that a step writes. A line that two threads use for different data slows both.
    """
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 2 * _CACHE_LINE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE_BYTES :][:size].view(dtype).reshape(shape)


def round_up_to_groups(lane_count: int) -> int:
    """Return `lane_count` rounded up to a multiple of GROUP_SIZE. The extra lanes stay idle."""
    return -(-lane_count // GROUP_SIZE) * GROUP_SIZE


def make_lane_table(fields: dict[str, str], lane_count: int) -> LaneTable:
    """Return a zero-filled table of `fields` for `lane_count` lanes, rounded up to a multiple of GROUP_SIZE."""
    dtype = np.dtype([(name, field_type, GROUP_SIZE) for name, field_type in fields.items()], align=True)
    return allocate_aligned((round_up_to_groups(lane_count) // GROUP_SIZE,), dtype).view(LaneTable)


class LaneTableType(types.Type):
    """The Numba type of a `LaneTable`. `row` is the strided record type of one lane."""

    ndim = 1

    def __init__(self, dtype: np.dtype) -> None:
        names = dtype.names or ()
        layout: Any = {"names": names, "formats": [dtype[name].base for name in names], "itemsize": dtype.itemsize}
        layout["offsets"] = range(0, dtype.itemsize, GROUP_SIZE * _WORD_BYTES)
        self.row = numba.from_dtype(np.dtype(layout, align=True))
        super().__init__("LaneTable")

    @property
    def key(self) -> Any:
        return self.row


class _GroupType(types.Type):
    def __init__(self, row: Any) -> None:
        self.row = row
        super().__init__("Group")

    @property
    def key(self) -> Any:
        return self.row


@register_model(LaneTableType)
class _TableModel(models.StructModel):
    def __init__(self, manager: Any, numba_type: LaneTableType) -> None:
        super().__init__(manager, numba_type, [("address", types.int64), ("groups", types.int64)])


register_model(_GroupType)(models.OpaqueModel)


def _emit_lane_pointer(context: Any, builder: ir.IRBuilder, numba_type: LaneTableType, table: Any, lane: Any) -> Any:
    """Emit a pointer to the first field of `lane`."""
    address, groups = cgutils.unpack_tuple(builder, table, 2)
    group, lane_in_group = builder.udiv(lane, lane.type(GROUP_SIZE)), builder.urem(lane, lane.type(GROUP_SIZE))
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, group, groups)
    offset = builder.add(
        builder.mul(group, lane.type(numba_type.row.size)), builder.mul(lane_in_group, lane.type(_WORD_BYTES))
    )
    return builder.gep(builder.inttoptr(address, cgutils.voidptr_t), [offset])


type_callable(operator.getitem)(
    lambda context: lambda table, index: table.row if isinstance(table, LaneTableType) else None
)
type_callable(len)(lambda context: lambda table: types.int64 if isinstance(table, LaneTableType) else None)


@lower_builtin(operator.getitem, LaneTableType, types.Integer)
def _lower_table_getitem(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
    table, lane = signature.args[0], context.cast(builder, values[1], signature.args[1], types.int64)
    return builder.bitcast(
        _emit_lane_pointer(context, builder, table, values[0], lane), context.get_value_type(table.row)
    )


@lower_builtin(len, LaneTableType)
def _lower_table_len(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
    return builder.mul(builder.extract_value(values[0], 1), ir.IntType(64)(GROUP_SIZE))


@intrinsic
def get_lane_group(typing_context: Any, table: Any, first_lane: Any) -> Any:
    """Return the records of the GROUP_SIZE lanes from `first_lane`, as one record whose fields are vectors."""

    def emit_ir(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return _emit_lane_pointer(context, builder, table, values[0], values[1])

    return _GroupType(table.row)(table, types.int64), emit_ir


@infer_getattr
class _GroupAttributes(AttributeTemplate):
    key = _GroupType

    def generic_resolve(self, numba_type: _GroupType, name: str) -> Any:
        return FLOAT64_VECTOR if numba_type.row.typeof(name) == types.float64 else None


def _emit_field_pointer(context: Any, builder: ir.IRBuilder, numba_type: _GroupType, pointer: Any, name: str) -> Any:
    address = builder.gep(pointer, [ir.IntType(64)(numba_type.row.offset(name))])
    return builder.bitcast(address, context.get_value_type(FLOAT64_VECTOR).as_pointer())


@lower_getattr_generic(_GroupType)
def _lower_group_getattr(context: Any, builder: ir.IRBuilder, numba_type: _GroupType, pointer: Any, name: str) -> Any:
    return builder.load(_emit_field_pointer(context, builder, numba_type, pointer, name), align=_WORD_BYTES)


@lower_setattr_generic(_GroupType)
def _lower_group_setattr(context: Any, builder: ir.IRBuilder, signature: Any, values: Any, name: str) -> None:
    pointer = _emit_field_pointer(context, builder, signature.args[0], values[0], name)
    emit_store(builder, values[1], pointer, _WORD_BYTES)

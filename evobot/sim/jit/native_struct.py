"""Native structs: named arrays and scalars that compiled code receives as one pointer.

Numba copies a named tuple of arrays, about a hundred words, into every call. The copy slows execution and, even more,
compilation. A `NativeStruct` is instead a table of scalars, addresses and shapes that Python fills once.
"""

import functools
import struct
from array import array as stdlib_array
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox

from evobot.sim.jit.indexing import ForwardArray
from evobot.sim.jit.lanes import LaneTable, LaneTableType, allocate_aligned
from evobot.sim.jit.numba_internals import AttributeTemplate, cgutils, emit_array

Row = Any  # one element of an array of records; compiled code reads and writes its fields as attributes
_WORD = ir.IntType(64)
_SCALAR_TYPES = {float: types.float64, int: types.int64, bool: types.int64}


def make_float_fields(names: str) -> dict[str, str]:
    """Return a float64 field specification for each of the space-separated `names`."""
    return dict.fromkeys(names.split(), "f8")


def make_record_dtype(**fields: Any) -> np.dtype:
    """Return the structured dtype of `fields`, with C alignment."""
    return np.dtype(list(fields.items()), align=True)


def make_record(dtype: np.dtype, **values: Any) -> np.ndarray:
    """Return a 0-d record, with 0 in the fields not in `values`. In a `NativeStruct`, it compiles to a `Row`."""
    return make_records(dtype, (), **values)


def make_records(dtype: np.dtype, shape: int | tuple[int, ...], **columns: Any) -> np.ndarray:
    """Return a record array of `shape`, with 0 in the fields not in `columns`."""
    array = allocate_aligned(shape, dtype)
    for name, column in columns.items():
        array[name] = column
    return array


def make_record_table(dtype: np.dtype, entries: list[dict[str, Any]]) -> np.ndarray:
    """Return one record for each dict in `entries`, with 0 in omitted fields. An unknown field raises ValueError."""
    names = {name for entry in entries for name in entry}
    return make_records(dtype, len(entries), **{name: [entry.get(name, 0) for entry in entries] for name in names})


class NativeStruct:
    """Base class of frozen dataclasses that compiled code can read.

    A field is a C-contiguous array, another `NativeStruct`, None, or a scalar annotated `float`, `int` or `bool`.
    Compiled code may modify the elements of the arrays, but never the scalars.
    """

    address: int
    _numba_type_: NativeStructType

    def __post_init__(self: Any) -> None:
        words: list[int] = []
        layout: list[tuple[Any, ...]] = []
        for name, field in self.__dataclass_fields__.items():
            value = getattr(self, name)
            if field.type in _SCALAR_TYPES:
                words += struct.unpack("q", struct.pack("d", value)) if field.type is float else (int(value),)
                layout.append((name, _SCALAR_TYPES[field.type]))
            elif value is None:
                words.append(0)
                layout.append((name, types.none))
            elif isinstance(value, NativeStruct):
                words.append(value.address)
                layout.append((name, value._numba_type_))
            elif value.flags.c_contiguous:
                words += value.ctypes.data, *value.shape
                layout.append((name, value.dtype, value.ndim, isinstance(value, LaneTable)))
            else:
                raise ValueError(
                    f"{type(self).__name__}.{name} must be a C-contiguous array; its strides are {value.strides}"
                )
        table = stdlib_array("q", words)
        numba_type = _get_struct_type(type(self).__name__, tuple(layout))
        self.__dict__.update(_table=table, address=table.buffer_info()[0], _numba_type_=numba_type)

    def __reduce__(self: Any) -> tuple[Any, ...]:
        """Pickle the field values only, so that a copy has its own arrays and its own address table."""
        return _rebuild_struct, (type(self), [getattr(self, name) for name in self.__dataclass_fields__])


def _rebuild_struct(struct_class: type, values: list[Any]) -> NativeStruct:
    """Return a `struct_class` of `values`, with each array copied to aligned memory."""

    def copy_aligned(array: np.ndarray) -> np.ndarray:
        copy = allocate_aligned(array.shape, array.dtype).view(type(array))
        copy[...] = array
        return copy

    return struct_class(*(copy_aligned(value) if isinstance(value, np.ndarray) else value for value in values))


class NativeStructType(types.Type):
    """The Numba type of a `NativeStruct`, identified by its class name and (name, type) `members`."""

    def __init__(self, name: str, members: tuple[tuple[str, Any], ...]) -> None:
        self.members = members
        super().__init__(name)

    @property
    def key(self) -> Any:
        return self.name, self.members

    def __hash__(self) -> int:
        """Hash only the name, because hashing every member's type would exceed the run time of a small job."""
        return hash(self.name)


@functools.cache
def _get_struct_type(name: str, layout: tuple[tuple[Any, ...], ...]) -> NativeStructType:
    def get_member_type(element_type: Any, dimensions: int | None = None, is_lane_table: bool = False) -> Any:
        if dimensions is None:
            return element_type
        if is_lane_table:
            return LaneTableType(element_type)
        return (
            ForwardArray(numba.from_dtype(element_type), dimensions, "C")
            if dimensions
            else numba.from_dtype(element_type)
        )

    return NativeStructType(name, tuple((entry[0], get_member_type(*entry[1:])) for entry in layout))


@register_model(NativeStructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: NativeStructType) -> None:
        super().__init__(manager, numba_type, _WORD.as_pointer())


@unbox(NativeStructType)
def _unbox_struct(numba_type: NativeStructType, instance: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(instance, "address")
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), _WORD.as_pointer())
    c.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _StructAttributes(AttributeTemplate):
    key = NativeStructType

    def generic_resolve(self, numba_type: NativeStructType, name: str) -> Any:
        return dict(numba_type.members).get(name)


@lower_getattr_generic(NativeStructType)
def _lower_struct_getattr(
    context: Any, builder: ir.IRBuilder, numba_type: NativeStructType, pointer: Any, name: str
) -> Any:
    names, members = zip(*numba_type.members, strict=True)
    member = members[names.index(name)]
    first_word = sum(1 + getattr(earlier, "ndim", 0) for earlier in members[: names.index(name)])

    def load_word(offset: int) -> Any:
        value = builder.load(builder.gep(pointer, [_WORD(first_word + offset)]))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if member is types.none:
        return context.get_dummy_value()
    if isinstance(member, LaneTableType):
        return cgutils.make_anonymous_struct(builder, [load_word(0), load_word(1)])
    if isinstance(member, types.Number):
        return builder.bitcast(load_word(0), context.get_value_type(member))
    if not isinstance(member, types.Array):
        return builder.inttoptr(load_word(0), context.get_value_type(member))
    shape = [load_word(1 + axis) for axis in range(member.ndim)]
    return emit_array(context, builder, member, load_word(0), shape)

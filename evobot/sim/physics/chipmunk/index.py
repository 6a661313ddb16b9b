"""A Chipmunk spatial index that performs no search: it iterates over explicit lists of shapes and pairs."""

import numpy as np

from evobot.sim.jit.addresses import get_c_address
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.memory import call_c_function, get_struct_at
from evobot.sim.jit.native_struct import Row, make_record_dtype
from evobot.sim.physics.chipmunk import structs
from evobot.sim.physics.chipmunk.structs import ARRAY, POINTER
from evobot.sim.physics.chipmunk.warm_start import load_contact_forces

# The last four fields are for `warm_start.py`. `forces` is the address of `point_count` forces, or 0 for none.
INDEX = make_record_dtype(
    methods="i8", shapes="i8", pairs="i8", forces="i8", point_count="i8", warm_iterations="i8", approach_speed="f8"
)


@inlined
def get_array_item(array: Row, index: int) -> int:
    """Return the address at `index` of the cpArray `array`."""
    return get_struct_at(POINTER, array.items + 8 * index).address


def _iterate_shapes(index_address: int, callback: int, data: int) -> None:
    """Call `callback` with each listed shape and `data`."""
    shapes = get_struct_at(ARRAY, get_struct_at(INDEX, index_address).shapes)
    for item_index in range(shapes.count):
        call_c_function(callback, get_array_item(shapes, item_index), data)


def _iterate_pairs(index_address: int, callback: int, space: int) -> None:
    """Call the collision `callback` with each listed pair of shapes, and then apply any warm start."""
    pairs = get_struct_at(ARRAY, get_struct_at(INDEX, index_address).pairs)
    for item_index in range(pairs.count // 2):
        call_c_function(
            callback, get_array_item(pairs, 2 * item_index), get_array_item(pairs, 2 * item_index + 1), 0, space
        )
    if get_struct_at(INDEX, index_address).forces:
        load_contact_forces(space, get_struct_at(INDEX, index_address))


def create_index_methods() -> np.ndarray:
    """Return the method table of a spatial index. The caller must keep it alive for the lifetime of the index."""
    methods = np.zeros(structs.INDEX_METHOD_COUNT, np.int64)
    methods[structs.EACH_SHAPE_METHOD] = get_c_address(_iterate_shapes)
    methods[structs.EACH_PAIR_METHOD] = get_c_address(_iterate_pairs)
    return methods

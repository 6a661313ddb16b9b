"""The Pymunk Space, bodies and shapes of one thread, exposed to compiled code as addresses."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pymunk
from pymunk._chipmunk_cffi import ffi, lib

from evobot.geometry.walls import Walls
from evobot.sim.jit.native_struct import NativeStruct, Row, make_record, make_record_dtype, make_record_table
from evobot.sim.physics.chipmunk import structs
from evobot.sim.physics.chipmunk.index import INDEX, create_index_methods
from evobot.sim.physics.chipmunk.structs import get_pointer_address
from evobot.sim.physics.chipmunk.wall_shapes import WallShapes, create_wall_shapes

_C_FUNCTION_NAMES = {
    "step": "cpSpaceStep",
    "push": "cpArrayPush",
    "set_mass": "cpBodySetMass",
    "set_moment": "cpBodySetMoment",
    "set_force": "cpConstraintSetMaxForce",
    "set_friction": "cpShapeSetFriction",
    "set_elasticity": "cpShapeSetElasticity",
}
_CALLS = make_record_dtype(**dict.fromkeys((*_C_FUNCTION_NAMES, "space", "index"), "i8"))
_HANDLE = make_record_dtype(body="i8", first_shape="u4", end_shape="u4", pivot="i8", gear="i8", pin="i8", anchor="i8")


@dataclass(frozen=True)
class RigidBody:
    """A Pymunk body with its shapes, and optional pivot, gear and pin joints to the floor or to its motor anchor."""

    body: pymunk.Body
    shapes: Sequence[pymunk.Shape] = ()
    joints: Sequence[pymunk.Constraint] = ()


@dataclass(frozen=True)
class Engine(NativeStruct):
    """The addresses of one thread's Pymunk objects, valid for the lifetime of the `EngineOwner` and the layouts."""

    calls: Row
    space: Row
    index: Row
    handles: np.ndarray  # One per RigidBody. `anchor` is the index of the body that its joints attach to, or -1.
    shapes: np.ndarray  # Shape addresses of the rigid bodies.
    walls: np.ndarray  # Shape addresses of the edges of all layouts, concatenated.
    wall_offsets: np.ndarray  # Start index of each layout in `walls`.

    def __reduce__(self) -> NoReturn:
        raise TypeError("Engine cannot be copied or pickled: it holds the addresses of one thread's Pymunk objects.")


class EngineOwner:
    """Owner of one thread's Pymunk objects: an empty Space, bodies outside any Space, and wall shapes.

    Wall shapes copy the material of `wall_template`.
    """

    def __init__(
        self, space: pymunk.Space, rigid_bodies: Sequence[RigidBody], wall_template: pymunk.Shape | None = None
    ) -> None:
        structs.check_layout()
        # Discard a contact in the first step in which it is absent.
        lib.cpSpaceSetCollisionPersistence(space._space, 1)
        self._space = space
        self._rigid_bodies = rigid_bodies
        self._wall_template = wall_template
        self._walls = weakref.WeakKeyDictionary[Walls, WallShapes]()  # Each entry has the lifetime of its layout.
        self._lists = [ffi.gc(lib.cpArrayNew(0), lib.cpArrayFree) for _ in range(2)]
        self._methods = create_index_methods()
        handles = []
        shapes = list[int]()
        body_indices = {rigid_body.body: body_index for body_index, rigid_body in enumerate(rigid_bodies)}
        for rigid_body in rigid_bodies:
            joints = {
                name: get_pointer_address(joint._constraint)
                for name, joint in zip(("pivot", "gear", "pin"), rigid_body.joints, strict=False)
            }
            handle = {"body": get_pointer_address(rigid_body.body._body), "first_shape": len(shapes)}
            shapes += [get_pointer_address(shape._shape) for shape in rigid_body.shapes]
            anchor = body_indices.get(rigid_body.joints[0].a, -1) if rigid_body.joints else -1
            handles.append(handle | joints | {"anchor": anchor, "end_shape": len(shapes)})
        shape_list, pair_list = map(get_pointer_address, self._lists)
        index = make_record(INDEX, methods=self._methods.ctypes.data, shapes=shape_list, pairs=pair_list)
        functions = {key: get_pointer_address(ffi.addressof(lib, name)) for key, name in _C_FUNCTION_NAMES.items()}
        self._engine_fields = {
            "calls": make_record(_CALLS, **functions, space=get_pointer_address(space._space), index=index.ctypes.data),
            "space": structs.view_struct(structs.SPACE, space._space),
            "index": index,
            "handles": make_record_table(_HANDLE, handles),
            "shapes": np.array(shapes, np.int64),
        }

    def __reduce__(self) -> NoReturn:
        raise TypeError("EngineOwner cannot be copied or pickled: it holds the addresses of its Pymunk objects.")

    def create_engine(self, layouts: Sequence[Walls]) -> Engine:
        """Return an `Engine` with the walls of `layouts`, valid for the lifetime of `layouts` and of this owner."""
        if new_layouts := [layout for layout in dict.fromkeys(layouts) if layout not in self._walls]:
            shapes = create_wall_shapes(self._space.static_body, new_layouts, self._wall_template)
            self._walls.update(zip(new_layouts, shapes, strict=True))
        address_arrays = [np.empty(0, np.int64), *(self._walls[layout].addresses for layout in layouts)]
        wall_offsets = np.cumsum([len(addresses) for addresses in address_arrays])
        return Engine(**self._engine_fields, walls=np.concatenate(address_arrays), wall_offsets=wall_offsets)

"""The fields of Chipmunk's C structs that compiled code accesses, and a check of their offsets."""

import functools
from typing import Any

import numpy as np
import pymunk
from pymunk._chipmunk_cffi import ffi, lib

from evobot.sim.physics.chipmunk.spaces import create_space

_SUPPORTED_PYMUNK_VERSION = "7.5.0"


def _create_struct_dtype(**fields: tuple[str, int]) -> np.dtype:
    """Return a dtype for a subset of the fields of a struct, each given as (type, byte offset)."""
    return np.dtype(fields)  # type: ignore[call-overload]


def _define_double_fields(start_offset: int, names: str) -> dict[str, tuple[str, int]]:
    """Return consecutive float64 fields from `start_offset`, one for each of the space-separated `names`."""
    return {name: ("f8", start_offset + 8 * index) for index, name in enumerate(names.split())}


ARRAY = _create_struct_dtype(count=("i4", 0), items=("i8", 8))  # cpArray, a dynamic array of pointers.
POINTER = _create_struct_dtype(address=("i8", 0))
BODY = _create_struct_dtype(
    **_define_double_fields(64, "x y vx vy"),
    **_define_double_fields(120, "spin"),
    **_define_double_fields(
        136, "cos sin negative_sin transform_cos origin_x origin_y"
    ),  # The transform of the body's shapes.
    **_define_double_fields(192, "bias_x bias_y bias_spin"),  # The overlap correction velocity, which adds no momentum.
)
SPACE = _create_struct_dtype(
    iterations=("i4", 0), slop=("f8", 48), stamp=("u4", 80), last_dt=("f8", 88), bodies=("i8", 96), index=("i8", 144),
    joints=("i8", 152), contacts=("i8", 160), static_body=("i8", 288),
)  # fmt: skip
# cpArbiter and cpContact.
CONTACT = _create_struct_dtype(
    elasticity=("f8", 0), **_define_double_fields(16, "surface_vx surface_vy"), body=("i8", 56), other=("i8", 64),
    points=("i4", 104), point_array=("i8", 112), **_define_double_fields(120, "normal_x normal_y"), state=("i4", 176),
)  # fmt: skip
CONTACT_POINT = _create_struct_dtype(**_define_double_fields(56, "normal_impulse tangent_impulse"), key=("i8", 88))
PIVOT = _create_struct_dtype(**_define_double_fields(200, "impulse_x impulse_y"))
PIN = _create_struct_dtype(**_define_double_fields(200, "impulse"))
GEAR = _create_struct_dtype(**_define_double_fields(144, "impulse"))
# The last fields of the two kinds of wall shape. `bounds` is the left, bottom, right and top of the bounding box.
SEGMENT = _create_struct_dtype(
    bounds=("4f8", 64), local=("(3,2)f8", 192), world=("(3,2)f8", 240), tangents=("(2,2)f8", 296)
)  # `local` and `world` are the two endpoints and the normal.
CIRCLE = _create_struct_dtype(bounds=("4f8", 64), local=("2f8", 192), world=("2f8", 208), radius=("f8", 224))
# A spatial index starts with the address of its method table. A step calls only these two methods.
INDEX_METHOD_COUNT = 11
EACH_SHAPE_METHOD = 2
EACH_PAIR_METHOD = 8


def get_pointer_address(pointer: object) -> int:
    """Return the CFFI `pointer` as an integer address."""
    return int(ffi.cast("intptr_t", pointer))


def view_struct(struct: np.dtype, pointer: object) -> Any:
    """Return a record of dtype `struct` that shares the memory at `pointer`, a CFFI pointer or an address."""
    return np.ndarray((), struct, ffi.buffer(ffi.cast("char *", pointer), struct.itemsize))


@functools.cache
def check_layout() -> None:
    """Verify the struct layouts of the installed Pymunk, before any struct is written.

    Raises:
        RuntimeError: The Pymunk version or a field offset differs from the definitions in this module.
    """
    if pymunk.version != _SUPPORTED_PYMUNK_VERSION or not (_is_layout_consistent() and _are_shapes_consistent()):
        raise RuntimeError(
            f"Unsupported Pymunk version or struct layout (found version {pymunk.version}); "
            f"install pymunk {_SUPPORTED_PYMUNK_VERSION}."
        )


def _are_shapes_consistent() -> bool:
    """Return whether `SEGMENT` and `CIRCLE` match shapes that the public API has made."""
    body = pymunk.Body(body_type=pymunk.Body.STATIC)
    body.position = (10, 20)
    segment = pymunk.Segment(body, (1, 2), (4, 6), 0)
    segment.set_neighbors((0, 9), (7, 5))
    circle = pymunk.Circle(body, 3, (1, 2))
    expected = [
        *(segment.cache_bb(), [1, 2, 4, 6, 0.8, -0.6], [11, 22, 14, 26, 0.8, -0.6], [-1, 7, 3, -1]),
        *(circle.cache_bb(), [1, 2], [11, 22], [3]),
    ]
    actual = [*view_struct(SEGMENT, segment._shape).item(), *view_struct(CIRCLE, circle._shape).item()]
    return all(np.allclose(np.ravel(value), np.array(other)) for value, other in zip(actual, expected, strict=True))


def _is_layout_consistent() -> bool:
    """Return whether the struct fields match the public API after one step of a jointed disc against a wall.

    The step uses a standard Space. No pointer is dereferenced until the scalar fields match.
    """
    space = create_space()
    body = pymunk.Body(1, 1)
    floor = space.static_body
    body.position = (1, 2)
    body.angle = 3
    body.velocity = (4, 5)
    body.angular_velocity = 6
    pivot = pymunk.PivotJoint(floor, body, (1, 2))
    gear = pymunk.GearJoint(floor, body, 0, 1)
    pin = pymunk.PinJoint(floor, body, (3, 1))
    pin.max_force = 9
    pivot.max_force = 7
    gear.max_force = 8
    space.add(body, pymunk.Circle(body, 2), pymunk.Circle(floor, 2), pivot, gear, pin)
    space.step(0.01)
    body_struct = view_struct(BODY, body._body)
    space_struct = view_struct(SPACE, space._space)
    x, y = body.position
    cos, sin = body.rotation_vector
    expected = [x, y, *body.velocity, body.angular_velocity, cos, sin, -sin, cos, x, y]
    if (
        list(body_struct.item()[: len(expected)]) != expected
        or space_struct[["iterations", "slop", "stamp", "last_dt"]].item()
        != (space.iterations, space.collision_slop, 1, 0.01)
        # `static_body` follows the other fields, so it also verifies their total size.
        or space_struct["static_body"] != get_pointer_address(lib.cpSpaceGetStaticBody(space._space))
        or not np.isclose(np.hypot(*view_struct(PIVOT, pivot._constraint).item()), pivot.impulse)
        or abs(view_struct(GEAR, gear._constraint)["impulse"]) != gear.impulse
        or abs(view_struct(PIN, pin._constraint)["impulse"]) != pin.impulse
        or [view_struct(ARRAY, int(space_struct[name]))["count"] for name in ("bodies", "joints", "contacts")]
        != [1, 3, 1]
    ):
        return False
    expected_position = (
        body_struct["x"] + body_struct["vx"] + body_struct["bias_x"],
        body_struct["y"] + body_struct["vy"] + body_struct["bias_y"],
    )
    lib.cpBodyUpdatePosition(body._body, 1)
    names = "e", "surface_vr.x", "surface_vr.y", "body_a", "body_b", "count", "contacts", "n.x", "n.y", "state"
    offsets = [ffi.offsetof("cpArbiter", *name.split(".")) for name in names]
    offsets += [ffi.offsetof("struct cpContact", name) for name in ("jnAcc", "jtAcc", "hash")]
    return np.allclose(expected_position, body.position) and offsets == [
        field[1] for struct in (CONTACT, CONTACT_POINT) for field in (struct.fields or {}).values()
    ]

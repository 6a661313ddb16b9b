"""One Pymunk step from compiled code: set the body poses, list the candidate shape pairs, step, and read the bodies.

The Space is empty between steps, so any number of episodes can share it. It retains the contacts of the last step, but
without contact points, so that no impulse carries over to another episode. Their wall shapes may be freed in the
meantime, because Chipmunk only compares those addresses. Only pointers and doubles are passed, because Windows uses a
different calling convention for a vector passed by value.
"""

from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.memory import call_c_function, get_struct_at
from evobot.sim.jit.native_struct import Row
from evobot.sim.physics.chipmunk.engine import Engine
from evobot.sim.physics.chipmunk.index import get_array_item
from evobot.sim.physics.chipmunk.structs import ARRAY, BODY, CONTACT, GEAR, PIN, PIVOT


@inlined
def get_pymunk_body(engine: Engine, index: int) -> Row:
    """Return the Chipmunk struct of the body at `index`."""
    return get_struct_at(BODY, engine.handles[index].body)


@inlined
def set_body_pose(engine: Engine, index: int, x: float, y: float, cos: float, sin: float) -> Row:
    """Set the pose of the body at `index`, and return its struct so that the caller can set the velocity."""
    body = get_pymunk_body(engine, index)
    body.x = x
    body.y = y
    body.origin_x = x
    body.origin_y = y
    body.cos = cos
    body.sin = sin
    body.negative_sin = -sin
    body.transform_cos = cos
    body.bias_x = body.bias_y = body.bias_spin = 0.0
    return body


@inlined
def add_shape(engine: Engine, shape: int) -> None:
    """Add `shape` to the next step, which updates it to the pose of its body.

    Every shape of a pair must be added once, unless it is a wall.
    """
    call_c_function(engine.calls.push, engine.index.shapes, shape)


@inlined
def add_pair(engine: Engine, shape: int, other: int) -> None:
    """Add `shape` and `other` to the collision tests of the next step. Contacts are solved in pair order."""
    call_c_function(engine.calls.push, engine.index.pairs, shape)
    call_c_function(engine.calls.push, engine.index.pairs, other)


@inlined
def add_joints(engine: Engine, index: int, fx: float, fy: float, torque: float, dt: float) -> None:
    """Add the joints of the body at `index` to the next step, warm-started with `fx`, `fy` and `torque`."""
    handle = engine.handles[index]
    pivot = get_struct_at(PIVOT, handle.pivot)
    gear = get_struct_at(GEAR, handle.gear)
    pivot.impulse_x = fx * dt
    pivot.impulse_y = fy * dt
    gear.impulse = torque * dt
    call_c_function(engine.calls.push, engine.space.joints, handle.pivot)
    call_c_function(engine.calls.push, engine.space.joints, handle.gear)


@inlined
def add_pin_joint(engine: Engine, index: int, max_force: float) -> None:
    """Add the pin joint of the body at `index` to the next step, with no warm start."""
    pin = engine.handles[index].pin
    get_struct_at(PIN, pin).impulse = 0.0
    call_c_function(engine.calls.set_force, pin, max_force)
    call_c_function(engine.calls.push, engine.space.joints, pin)


@inlined
def get_joint_forces(engine: Engine, index: int, dt: float) -> tuple[float, float, float]:
    """Return the force (x, y) and the torque that the joints of the body at `index` exerted in the last step."""
    pivot = get_struct_at(PIVOT, engine.handles[index].pivot)
    gear = get_struct_at(GEAR, engine.handles[index].gear)
    return pivot.impulse_x / dt, pivot.impulse_y / dt, gear.impulse / dt


@compiled
def step_space(engine: Engine, dt: float, iterations: int) -> None:
    """Detect the contacts of the added shapes, and solve the contacts and joints. Body positions do not change."""
    space = engine.space
    original_index = space.index
    space.index = engine.calls.index
    space.iterations = iterations
    space.last_dt = dt  # Pymunk scales the joint impulses by dt / last_dt.
    call_c_function(engine.calls.step, engine.calls.space, dt)
    space.index = original_index
    for array in (space.joints, engine.index.shapes, engine.index.pairs):
        get_struct_at(ARRAY, array).count = 0
    contacts = get_struct_at(ARRAY, space.contacts)
    for contact_index in range(contacts.count):
        # Otherwise the next step would warm-start from these impulses.
        get_struct_at(CONTACT, get_array_item(contacts, contact_index)).points = 0


@inlined
def has_contact(engine: Engine, index: int) -> bool:
    """Return whether the last step detected a contact on the body at `index`."""
    contacts = get_struct_at(ARRAY, engine.space.contacts)
    body = engine.handles[index].body
    found = False
    for contact_index in range(contacts.count):
        contact = get_struct_at(CONTACT, get_array_item(contacts, contact_index))
        found |= contact.body == body or contact.other == body
    return found

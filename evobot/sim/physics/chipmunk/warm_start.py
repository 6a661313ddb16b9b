"""Carries the forces of one contact from a Pymunk step to a later one.

Chipmunk's own warm start would pass impulses between the episodes that share a Space. The forces are therefore stored
per lane, and are written to the contact between collision detection and the solve.
"""

from evobot.sim.core.physics_data import POINT_FORCE
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.memory import get_struct_at
from evobot.sim.jit.native_struct import Row
from evobot.sim.physics.chipmunk.structs import ARRAY, CONTACT, CONTACT_POINT, POINTER, SPACE

_PERSISTENT_STATE = 1  # CP_ARBITER_STATE_NORMAL. Chipmunk does not warm-start a contact in its first step.
_POINT_BYTES = CONTACT_POINT.itemsize
_FORCE_BYTES = POINT_FORCE.itemsize


@inlined
def _get_only_contact(space: Row) -> int:
    """Return the address of the contact of `space`, or 0 unless it has exactly one."""
    contacts = get_struct_at(ARRAY, space.contacts)
    return get_struct_at(POINTER, contacts.items).address if contacts.count == 1 else 0


@inlined
def load_contact_forces(space_address: int, request: Row) -> None:
    """Warm-start the only contact of a Space from the `INDEX` record `request`, and save the contact's point count.

    If the contact still has the same points, the solver is limited to `request.warm_iterations`. The bodies of an
    inelastic contact may keep approaching at `request.approach_speed`.
    """
    space = get_struct_at(SPACE, space_address)
    address = _get_only_contact(space)
    stored_count, request.point_count = request.point_count, 0
    if not address:
        return
    contact = get_struct_at(CONTACT, address)
    contact.state = _PERSISTENT_STATE
    if not contact.elasticity:
        contact.surface_vx = request.approach_speed * contact.normal_x
        contact.surface_vy = request.approach_speed * contact.normal_y
    request.point_count = contact.points
    match_count = 0
    for point_index in range(contact.points):
        point = get_struct_at(CONTACT_POINT, contact.point_array + point_index * _POINT_BYTES)
        for force_index in range(stored_count):
            force = get_struct_at(POINT_FORCE, request.forces + force_index * _FORCE_BYTES)
            if force.key == point.key:
                point.normal_impulse = force.normal * space.last_dt
                point.tangent_impulse = force.tangent * space.last_dt
                match_count += 1
    if match_count == contact.points == stored_count:
        space.iterations = min(space.iterations, request.warm_iterations)


@inlined
def store_contact_forces(space: Row, request: Row) -> None:
    """Write the solved forces of the contact that `load_contact_forces` found to the address `request.forces`."""
    for index in range(request.point_count):
        contact = get_struct_at(CONTACT, _get_only_contact(space))
        point = get_struct_at(CONTACT_POINT, contact.point_array + index * _POINT_BYTES)
        force = get_struct_at(POINT_FORCE, request.forces + index * _FORCE_BYTES)
        force.key = point.key
        force.normal = point.normal_impulse / space.last_dt
        force.tangent = point.tangent_impulse / space.last_dt

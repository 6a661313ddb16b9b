"""Deactivation and reactivation of bodies. An inactive body has no bounding circle, so all queries exclude it."""

from evobot.sim.collision.distance import TOUCH_TOLERANCE, compute_separation
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.native_struct import Row
from evobot.sim.physics.bodies import get_body, is_mover
from evobot.sim.physics.broad_phase import clear_bounding_circle, find_bodies, set_bounding_circle, update_mover
from evobot.sim.physics.robot_grid import find_robots


@inlined
def deactivate_body(state: ArenaState, lane: int, body: Row) -> None:
    """Remove `body` from the broad phase, and zero its velocity and joint forces."""
    body.vx = body.vy = body.spin = body.fx = body.fy = body.torque = 0.0
    body.cached_other = -1
    clear_bounding_circle(state, lane, body.solid_index)


@compiled
def try_activate_body(scene: ArenaScene, state: ArenaState, lane: int, body: Row) -> bool:
    """Activate `body` at its current pose unless it overlaps another body, and return whether it was activated."""
    layout = state.episodes[lane].layout
    shapes = scene.shapes
    if is_mover(scene, body):
        update_mover(scene, state, lane, body.solid_index)
    # The robot is tested directly, because its bounding circle may be stale.
    if compute_separation(scene.grid, shapes, layout, body, state.bodies[lane]) < -TOUCH_TOLERANCE:
        return False
    circle = body.x, body.y, shapes.solids[body.solid_index].radius
    if state.members.shape[1] > 1:
        for row in state.multi_robot.found[: find_robots(scene, state, lane, circle)]:
            if compute_separation(scene.grid, shapes, layout, body, state.all_bodies[row]) < -TOUCH_TOLERANCE:
                return False
    for solid_index in state.physics.candidates[: find_bodies(scene, state, lane, circle, shapes.first_object, 0.0)]:
        other = get_body(state, lane, solid_index)
        can_collide = not (is_mover(scene, body) and is_mover(scene, other))
        if can_collide and compute_separation(scene.grid, shapes, layout, body, other) < -TOUCH_TOLERANCE:
            return False
    body.last_x = body.x
    body.last_y = body.y
    body.corners = 0
    set_bounding_circle(scene, state, lane, body)
    return True

"""The warm start of a single robot that pushes one object and touches nothing else.

That contact changes slowly, so a solve that starts from its last forces needs few iterations, and one move can last a
whole control step. The forces are stored per lane, and are discarded as soon as the robot makes any other move.

Pymunk has a contact only while two shapes overlap, and a rotating object drifts out of a shallow overlap within one
move. It would then slide freely and be hit again. The two bodies are therefore allowed to settle at a deeper overlap.
"""

import numpy as np

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import inlined
from evobot.sim.physics.bodies import is_object
from evobot.sim.physics.chipmunk.engine import Engine
from evobot.sim.physics.chipmunk.warm_start import store_contact_forces
from evobot.sim.physics.contact_solver import MAX_LIGHT_LOAD_FRACTION
from evobot.sim.physics.space import COLLISION_SLOP

_WARM_ITERATIONS = 8  # With 6, the largest errors against small time steps are a fifth larger.
_MIN_STEADY_SOLVES = 2  # The forces of the first solve include the impact.
_DEPTH_FRACTION = 0.3  # of the penetration that both bodies allow
MAX_STEADY_MOVE_SECONDS = 0.1


@inlined
def find_pushed_row(scene: ArenaScene, state: ArenaState, lane: int, island: np.ndarray) -> int:
    """Return the object's row if `island` is the robot of `lane` and a light object, clear of walls, or else -1."""
    if len(island) != 2 or min(island[0], island[1]) != lane:
        return -1
    row = int(max(island[0], island[1]))
    body = state.bodies[row]
    is_light = scene.shapes.solids[body.solid_index].load_fraction < MAX_LIGHT_LOAD_FRACTION
    is_clear = body.wall_contacts + state.bodies[lane].wall_contacts == 0
    return row if is_object(scene, body) and is_light and is_clear else -1


@inlined
def is_push_steady(state: ArenaState, lane: int, pushed_row: int) -> bool:
    """Return whether the robot of `lane` has kept the object in `pushed_row` moving in its last solves."""
    lane_state = state.physics.lanes[lane]
    return lane_state.pushed_row == pushed_row and lane_state.push_solves >= _MIN_STEADY_SOLVES


@inlined
def request_warm_start(scene: ArenaScene, state: ArenaState, engine: Engine, lane: int, pushed_row: int) -> None:
    """Make the next solve start from the stored forces, if the push is steady, and report its contact."""
    is_steady = is_push_steady(state, lane, pushed_row)
    engine.index.forces = state.physics.push_forces[lane].ctypes.data
    engine.index.point_count = state.physics.lanes[lane].push_points * is_steady
    engine.index.warm_iterations = _WARM_ITERATIONS
    solids = scene.shapes.solids
    depth = _DEPTH_FRACTION * min(
        solids[0].max_penetration, solids[state.bodies[pushed_row].solid_index].max_penetration
    )
    engine.index.approach_speed = max(depth + state.physics.pairs[0].distance, 0.0) / MAX_STEADY_MOVE_SECONDS
    engine.space.slop = depth + COLLISION_SLOP


@inlined
def discard_push(state: ArenaState, lane: int) -> None:
    """Discard the stored forces of `lane`, whose robot makes a move that is not a push."""
    state.physics.lanes[lane].push_solves = 0


@inlined
def record_push(state: ArenaState, engine: Engine, lane: int, pushed_row: int) -> None:
    """Store the contact forces of the solve that followed `request_warm_start`."""
    lane_state = state.physics.lanes[lane]
    body = state.bodies[pushed_row]
    store_contact_forces(engine.space, engine.index)
    engine.index.forces = 0
    engine.space.slop = COLLISION_SLOP
    is_pushing = engine.index.point_count > 0 and (body.vx != 0 or body.vy != 0)
    lane_state.push_solves = (lane_state.push_solves * (lane_state.pushed_row == pushed_row) + 1) * is_pushing
    lane_state.pushed_row = pushed_row
    lane_state.push_points = engine.index.point_count

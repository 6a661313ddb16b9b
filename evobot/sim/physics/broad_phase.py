"""Broad phase for bodies: finds the bodies of an episode that may overlap a circle.

Each body has a bounding circle, and 16 circles are tested at a time. The circle of a mover grows at the mover's speed,
and its position is updated only when a query overlaps that circle. A distant mover therefore has almost no cost.
"""

import math

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.physics_data import BOUND_ROWS
from evobot.sim.jit.arrays import load_vector
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.memory import count_trailing_zeros
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import VECTOR_WIDTH, pack_mask_bits
from evobot.sim.physics.bodies import compute_mover_position, get_body

# Rows of `Physics.bounds` for one slot, with one column per body. The radius grows by _GROWTH per step after _STEP.
_X, _Y, _RADIUS, _GROWTH, _STEP = range(BOUND_ROWS)
_MARGIN = 0.1  # cm, well above the float32 rounding error.


@inlined
def set_bounding_circle(scene: ArenaScene, state: ArenaState, lane: int, body: Row, travel: float = 0.0) -> None:
    """Set the bounding circle of `body`, which is within `travel` cm of its stored position."""
    bounds = state.physics.bounds
    row = state.slots[lane] * BOUND_ROWS
    solid = scene.shapes.solids[body.solid_index]
    bounds[row + _X, body.solid_index] = body.x
    bounds[row + _Y, body.solid_index] = body.y
    bounds[row + _RADIUS, body.solid_index] = solid.radius + travel + _MARGIN
    bounds[row + _GROWTH, body.solid_index] = solid.speed * scene.dt
    bounds[row + _STEP, body.solid_index] = state.physics.lanes[lane].steps


@inlined
def clear_bounding_circle(state: ArenaState, lane: int, solid_index: int) -> None:
    """Exclude the body with `solid_index` from queries until `set_bounding_circle` is called for it."""
    state.physics.bounds[state.slots[lane] * BOUND_ROWS + _RADIUS, solid_index] = math.nan


@inlined
def update_mover(scene: ArenaScene, state: ArenaState, lane: int, solid_index: int) -> None:
    """Update the position of the mover with `solid_index` to the current step, if it is stale."""
    steps = state.physics.lanes[lane].steps
    bounds = state.physics.bounds
    row = state.slots[lane] * BOUND_ROWS
    if bounds[row + _STEP, solid_index] < steps:
        mover = get_body(state, lane, solid_index)
        mover.x, mover.y = compute_mover_position(scene.shapes, mover, steps * scene.dt)
        bounds[row + _X, solid_index] = mover.x
        bounds[row + _Y, solid_index] = mover.y
        bounds[row + _STEP, solid_index] = steps


@inlined
def find_bodies(
    scene: ArenaScene,
    state: ArenaState,
    lane: int,
    circle: tuple[float, float, float],
    start_index: int,
    lookahead_steps: float,
) -> int:
    """Write the solid indices of the bodies that may overlap `circle` to `state.physics.candidates`.

    `circle` is (x, y, radius). Solids before `start_index` are skipped. `lookahead_steps` is 0 to query the current
    time, or 1 to query the whole of the next step.

    Returns:
        The number of candidates.
    """
    bounds = state.physics.bounds
    row = state.slots[lane] * BOUND_ROWS
    count = 0
    x, y, radius = circle
    steps = state.physics.lanes[lane].steps + lookahead_steps
    for block in range(start_index // VECTOR_WIDTH * VECTOR_WIDTH, bounds.shape[1], VECTOR_WIDTH):
        dx, dy = load_vector(bounds, row + _X, block) - x, load_vector(bounds, row + _Y, block) - y
        growth = load_vector(bounds, row + _GROWTH, block) * (steps - load_vector(bounds, row + _STEP, block))
        max_distance = load_vector(bounds, row + _RADIUS, block) + growth + radius
        hit_mask = pack_mask_bits(dx * dx + dy * dy < max_distance * max_distance) & -1 << max(start_index - block, 0)
        while hit_mask:
            solid_index = block + count_trailing_zeros(hit_mask)
            hit_mask &= hit_mask - 1
            state.physics.candidates[count] = solid_index
            count += solid_index < scene.shapes.first_mover or _is_mover_near(
                scene, state, lane, solid_index, circle, lookahead_steps
            )
    return count


@inlined
def _is_mover_near(
    scene: ArenaScene,
    state: ArenaState,
    lane: int,
    solid_index: int,
    circle: tuple[float, float, float],
    lookahead_steps: float,
) -> bool:
    """Update the mover with `solid_index`, and return whether it may overlap `circle`."""
    update_mover(scene, state, lane, solid_index)
    bounds = state.physics.bounds
    row = state.slots[lane] * BOUND_ROWS
    max_distance = bounds[row + _RADIUS, solid_index] + bounds[row + _GROWTH, solid_index] * lookahead_steps + circle[2]
    return (bounds[row + _X, solid_index] - circle[0]) ** 2 + (
        bounds[row + _Y, solid_index] - circle[1]
    ) ** 2 < max_distance * max_distance

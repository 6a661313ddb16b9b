"""The pedestrians' step, which runs before the robots move.

Pedestrians are not Pymunk bodies, and exert no force. One that touches a robot goes no further into it, and the robot
cannot drive further into the pedestrian.
"""

import math

from evobot.sim.core.crowd_data import MOTION_ROWS, RADIUS, VX, VY, X, Y
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.crowd.data import (
    AGENT_RADIUS,
    INVERSE_HORIZON,
    MARGIN,
    NEW_VX,
    NEW_VY,
    PREFERRED_VX,
    PREFERRED_VY,
    ROBOT_SIGHT,
    SIGHT,
    SPEED,
    WalkingData,
    build_walking_data,
)
from evobot.sim.crowd.destinations import begin_trip, compute_preferred_velocity, update_ring_crossing
from evobot.sim.crowd.linear_program import NEVER_VIOLATED, store_plane
from evobot.sim.crowd.obstacles import store_obstacle_planes
from evobot.sim.crowd.orca import compute_half_plane, solve_orca
from evobot.sim.jit.arrays import load_vector, store_vector
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import VECTOR_WIDTH, broadcast, is_any_true, make_index_vector, where
from evobot.sim.program import Component
from evobot.world.arena import Arena

_RECIPROCAL_FRACTION = 0.5


def build_component(world: Arena, slot_count: int) -> Component:
    """Return the component that moves the pedestrians. It operates on the state of all lanes."""
    return Component(build_walking_data(world, slot_count), step=_move_pedestrians, begin=_place_pedestrians)


def _place_pedestrians(scene: ArenaScene, state: ArenaState, data: WalkingData, lane: int) -> None:
    if state.bodies[lane].index:
        return
    slot = state.slots[lane]
    motion = state.crowd.motion
    row = slot * MOTION_ROWS
    for index in range(state.crowd.count):
        start = scene.pedestrians[state.episodes[lane].start, index]
        motion[row + X, index] = start.x
        motion[row + Y, index] = start.y
        motion[row + VX, index] = motion[row + VY, index] = 0
        begin_trip(scene, state, data, slot, index)


def _move_pedestrians(scene: ArenaScene, state: ArenaState, data: WalkingData) -> None:
    for slot in range(len(state.members)):
        if not state.episodes[state.members[slot, 0]].running:
            continue
        for index in range(state.crowd.count):
            if data.groups[data.group_indices[index]].ring:
                update_ring_crossing(scene, state, data, slot, index)
        _sort_agents(scene, state, data, slot)
        for first_rank in range(0, state.crowd.count, VECTOR_WIDTH):
            _move_block(scene, state, data, slot, first_rank)
        for lane in state.members[slot]:
            _block_robot(state.robots[lane], state.bodies[lane])


@inlined
def _block_robot(robot: Row, body: Row) -> None:
    """Cancel a commanded translation towards the pedestrian that the robot touches."""
    vx = robot.commanded_speed * body.cos - robot.commanded_lateral * body.sin
    vy = robot.commanded_speed * body.sin + robot.commanded_lateral * body.cos
    if robot.touching_pedestrian and vx * robot.pedestrian_dx + vy * robot.pedestrian_dy > 0:
        robot.commanded_speed = robot.commanded_lateral = 0.0


@compiled
def _sort_agents(scene: ArenaScene, state: ArenaState, data: WalkingData, slot: int) -> None:
    """Copy the pedestrians to `data.agents` in the order of their cells, by counting sort, and then the robots."""
    motion = state.crowd.motion
    row = slot * MOTION_ROWS
    ends = data.cell_ends
    for cell in range(len(ends)):
        ends[cell] = 0
    for index in range(state.crowd.count):
        column = min(max(int(motion[row + X, index] / data.cell_size), 0), data.column_count - 1)
        cell_row = min(max(int(motion[row + Y, index] / data.cell_size), 0), data.row_count - 1)
        data.cell_indices[index] = cell_row * data.column_count + column
        data.cell_ranks[index] = ends[data.cell_indices[index] + 1]
        ends[data.cell_indices[index] + 1] += 1
    for cell in range(1, len(ends)):
        ends[cell] += ends[cell - 1]
    for index in range(state.crowd.count):
        rank = data.cell_ranks[index] + ends[data.cell_indices[index]]
        data.order[rank] = index
        for field in range(AGENT_RADIUS):
            data.agents[field, rank] = motion[row + field, index]
        data.agents[AGENT_RADIUS, rank] = state.crowd.constants[RADIUS, index]
    for member in range(state.members.shape[1]):
        body = state.bodies[state.members[slot, member]]
        rank = state.crowd.count + member
        data.agents[X, rank] = body.x
        data.agents[Y, rank] = body.y
        data.agents[VX, rank] = (body.x - body.last_x) / scene.dt
        data.agents[VY, rank] = (body.y - body.last_y) / scene.dt
        data.agents[AGENT_RADIUS, rank] = scene.shapes.solids[body.solid_index].radius


@inlined
def _move_block(scene: ArenaScene, state: ArenaState, data: WalkingData, slot: int, first_rank: int) -> None:
    """Select the velocities of up to 16 pedestrians from `first_rank`, and move them."""
    indices = data.order[first_rank : first_rank + VECTOR_WIDTH]
    block = data.block
    store_vector(block, SPEED, 0, broadcast(math.nan))
    store_vector(block, SIGHT, 0, broadcast(0))
    store_vector(block, ROBOT_SIGHT, 0, broadcast(0))
    hard_count = 0
    for column in range(len(indices)):
        index = indices[column]
        group = data.groups[data.group_indices[index]]
        block[SPEED, column] = data.plans[slot, index].speed
        block[SIGHT, column] = group.sight
        block[ROBOT_SIGHT, column] = group.sight * group.avoids_robot
        block[INVERSE_HORIZON, column] = group.inverse_horizon
        block[MARGIN, column] = 2 * group.margin
        preferred = compute_preferred_velocity(scene, state, data, slot, index)
        block[PREFERRED_VX, column], block[PREFERRED_VY, column] = preferred
    for column in range(len(indices)):
        hard_count = store_obstacle_planes(scene, state, data, slot, first_rank + column, hard_count)
    cells = data.cell_indices[indices[0]], data.cell_indices[indices[len(indices) - 1]]
    neighbour_count = _store_neighbour_planes(scene, state, data, first_rank, cells)
    preferred = load_vector(block, PREFERRED_VX, 0), load_vector(block, PREFERRED_VY, 0)
    vx, vy = solve_orca(data.orca, hard_count, neighbour_count, load_vector(block, SPEED, 0), preferred)
    store_vector(block, NEW_VX, 0, vx)
    store_vector(block, NEW_VY, 0, vy)
    motion = state.crowd.motion
    row = slot * MOTION_ROWS
    for column in range(len(indices)):
        index = indices[column]
        motion[row + VX, index] = block[NEW_VX, column]
        motion[row + VY, index] = block[NEW_VY, column]
        motion[row + X, index] += block[NEW_VX, column] * scene.dt
        motion[row + Y, index] += block[NEW_VY, column] * scene.dt


@inlined
def _store_neighbour_planes(
    scene: ArenaScene, state: ArenaState, data: WalkingData, first_rank: int, cells: tuple[int, int]
) -> int:
    """Store the half-plane of each agent that a pedestrian of the block can see, and return their count.

    `cells` is the cell of the block's first pedestrian and that of its last.
    """
    agents = data.agents
    velocity = load_vector(agents, VX, first_rank), load_vector(agents, VY, first_rank)
    radius = load_vector(agents, AGENT_RADIUS, first_rank) + load_vector(data.block, MARGIN, 0)
    cell_count = len(data.cell_ends) - 1
    count = end_rank = 0
    for row_offset in range(-1, 3):  # three rows of cells, and then the robots
        if row_offset < 2:
            shift = row_offset * data.column_count
            start_rank = max(data.cell_ends[min(max(cells[0] + shift - 1, 0), cell_count)], end_rank)
            end_rank = data.cell_ends[min(max(cells[1] + shift + 2, 0), cell_count)]
            sight, responsibility = load_vector(data.block, SIGHT, 0), _RECIPROCAL_FRACTION
        else:
            start_rank, end_rank = state.crowd.count, state.crowd.count + state.members.shape[1]
            sight, responsibility = load_vector(data.block, ROBOT_SIGHT, 0), 1.0  # a robot may not reciprocate
        settings = load_vector(data.block, INVERSE_HORIZON, 0), 1 / scene.dt, responsibility
        for rank in range(start_rank, end_rank):
            dx = agents[X, rank] - load_vector(agents, X, first_rank)
            dy = agents[Y, rank] - load_vector(agents, Y, first_rank)
            is_neighbour = (dx * dx + dy * dy < sight * sight) & ~(make_index_vector() == rank - first_rank)
            if is_any_true(is_neighbour):
                motion = dx, dy, velocity[0] - agents[VX, rank], velocity[1] - agents[VY, rank]
                nx, ny, offset = compute_half_plane(motion, radius + agents[AGENT_RADIUS, rank], velocity, settings)
                store_plane(data.orca.neighbour_planes, count, (nx, ny, where(is_neighbour, offset, NEVER_VIOLATED)))
                count += 1
    return count

"""The half-planes that keep a pedestrian out of walls, objects, movers, doors and the robots that touched one.

A segment lies wholly beyond the line through its nearest point that faces the pedestrian. A velocity that does not
reach that line within the horizon therefore cannot touch the segment. Standing still is always permitted.
"""

from evobot.sim.collision.distance import SegmentEndpoints, find_closest_point, transform_edge_to_world
from evobot.sim.collision.wall_grid import DISTANCE, RADIUS, get_edge_endpoints, get_edge_range, locate_cell
from evobot.sim.core.crowd_data import X, Y
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.crowd.data import AGENT_RADIUS, SPEED, WalkingData
from evobot.sim.crowd.linear_program import NEVER_VIOLATED, store_plane
from evobot.sim.crowd.orca import MAX_HARD_PLANES
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.maths import length
from evobot.sim.jit.vector import VECTOR_WIDTH, broadcast
from evobot.sim.physics.bodies import get_body
from evobot.sim.physics.broad_phase import find_bodies

_WALL_GAP = 0.1  # cm, above the rounding error of a position


@inlined
def store_obstacle_planes(
    scene: ArenaScene, state: ArenaState, data: WalkingData, slot: int, rank: int, block_plane_count: int
) -> int:
    """Write the half-planes of the pedestrian `rank` to its element of `data.orca.planes`.

    Returns:
        The largest half-plane count of any pedestrian in the block, which so far was `block_plane_count`.
    """
    lane = state.members[slot, 0]
    column = rank % VECTOR_WIDTH
    x, y, radius = float(data.agents[X, rank]), float(data.agents[Y, rank]), float(data.agents[AGENT_RADIUS, rank])
    speed = data.block[SPEED, column]
    reach = radius + speed * data.wall_horizon
    cell, cell_x, cell_y = locate_cell(scene.grid, state.episodes[lane].layout, x, y)
    first_edge, end_edge = get_edge_range(scene.grid, cell)
    counts = 0, block_plane_count
    for index in range(first_edge, end_edge):
        if scene.grid.edges[DISTANCE, index] - abs(cell_x) - abs(cell_y) > reach:
            break
        endpoints = get_edge_endpoints(scene.grid, index, cell_x, cell_y)
        counts = _append_edge_plane(data, column, counts, endpoints, radius + scene.grid.edges[RADIUS, index])
    shapes = scene.shapes
    if len(shapes.solids) > shapes.first_object:
        body_count = find_bodies(scene, state, lane, (x, y, reach), shapes.first_object, 0.0)
        for solid_index in state.physics.candidates[:body_count]:
            for index in range(shapes.solids[solid_index].first_edge, shapes.solids[solid_index].end_edge):
                edge = shapes.outlines[index]
                body_endpoints = transform_edge_to_world(get_body(state, lane, solid_index), edge, x, y)
                counts = _append_edge_plane(data, column, counts, body_endpoints, radius + edge.radius)
    for robot_lane in state.members[slot]:
        if state.robots[robot_lane].touched_pedestrian:
            body = state.bodies[robot_lane]
            center = body.x - x, body.y - y, body.x - x, body.y - y
            counts = _append_edge_plane(
                data, column, counts, center, radius + shapes.solids[body.solid_index].half_thickness
            )
    return counts[1]


@inlined
def _append_edge_plane(
    data: WalkingData, column: int, counts: tuple[int, int], endpoints: SegmentEndpoints, radius: float
) -> tuple[int, int]:
    """Append the half-plane that stays `radius` from a segment, if the block's pedestrian `column` can reach it.

    `counts` is the half-plane count of that pedestrian and that of the block. Return their new values.
    """
    count, block_count = counts
    x, y, _ = find_closest_point(endpoints[0], endpoints[1], endpoints[2], endpoints[3])
    distance = length(x, y) + 1e-9
    max_approach_speed = max(distance - radius - _WALL_GAP, 0.0) / data.wall_horizon
    if max_approach_speed >= data.block[SPEED, column] or count == MAX_HARD_PLANES:
        return counts
    planes = data.orca.planes
    if count == block_count:
        store_plane(planes, count, (broadcast(0), broadcast(0), broadcast(NEVER_VIOLATED)))
    planes[0, count * VECTOR_WIDTH + column] = -x / distance
    planes[1, count * VECTOR_WIDTH + column] = -y / distance
    planes[2, count * VECTOR_WIDTH + column] = -max_approach_speed
    return count + 1, max(count + 1, block_count)

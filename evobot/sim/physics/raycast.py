"""Ray casting against the walls and bodies of an arena, with one vector of 16 rays per lane.

Each pass over the lanes performs one short operation, so that the CPU can overlap the work of consecutive lanes.
"""

import numpy as np

from evobot.sim.collision.distance import SegmentEndpoints, transform_edge_to_world
from evobot.sim.collision.intersections import (
    intersect_circle,
    intersect_prepared_segment,
    intersect_segment,
    prepare_segments,
)
from evobot.sim.collision.shapes import Shapes
from evobot.sim.collision.wall_grid import (
    DISTANCE,
    RADIUS,
    WallGrid,
    get_edge_endpoints,
    get_edge_range,
    load_edge_endpoints,
    locate_cell,
)
from evobot.sim.core.crowd_data import ENTITY, MOTION_ROWS, X, Y
from evobot.sim.core.crowd_data import RADIUS as CROWD_RADIUS
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.physics_data import MAX_PENDING_BLOCKS
from evobot.sim.jit.arrays import load_vector, store_vector
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import length
from evobot.sim.jit.memory import count_trailing_zeros
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import (
    VECTOR_WIDTH,
    Vector,
    broadcast,
    is_any_true,
    minimum,
    pack_mask_bits,
    reduce_minimum,
    where,
)
from evobot.sim.physics.bodies import get_body
from evobot.sim.physics.broad_phase import find_bodies
from evobot.sim.physics.robot_grid import collect_found_robots, compute_next_search_radius, query_robot_blocks

# Offsets of the vectors in a lane's row of `state.rays.vectors`: the ray directions, the inverse hit distances, the row
# of the robot that each ray hit (or -1), and 16 prepared segments.
DX, DY, INVERSE_DISTANCE, ROBOT_HIT, _EDGE_X, _EDGE_Y, _MIDDLE_X, _MIDDLE_Y = range(0, 8 * VECTOR_WIDTH, VECTOR_WIDTH)


@inlined
def set_ray_origin(scene: ArenaScene, origin: Row, layout: Vector, x: Vector, y: Vector, ray_length: float) -> None:
    """Set the position (`x`, `y`) and `ray_length` of `origin`, which is one lane or a group of lanes."""
    origin.x = x
    origin.y = y
    origin.reach = x * 0 + ray_length
    origin.cell, origin.cell_x, origin.cell_y = locate_cell(scene.grid, layout, x, y)


@compiled
def cast_rays(scene: ArenaScene, state: ArenaState, first_lane: int, end_lane: int) -> None:
    """Cast the rays of each lane in [`first_lane`, `end_lane`) whose origin is `active`.

    The `INVERSE_DISTANCE` of each ray is increased to 1 / the distance to the first solid that it hits.
    """
    origins = state.rays.origins
    vectors = state.rays.vectors
    pending_lanes = state.rays.waiting
    pending_count = 0
    for lane in range(first_lane, end_lane):
        origin = origins[lane]
        start, end = get_edge_range(scene.grid, origin.cell * origin.active)  # The cell of an inactive origin is stale.
        is_pending = (origin.active > 0) & (start < end)
        origin.next_edge = start
        origin.end_edge = end
        # Branchless append: the entry is retained only if the count increases. A branch here is often mispredicted.
        pending_lanes[pending_count] = lane
        pending_count += is_pending
    while pending_count:
        for lane in pending_lanes[:pending_count]:
            _prepare_walls(scene.grid, vectors, lane, origins[lane])
        unfinished_count = 0
        for lane in pending_lanes[:pending_count]:
            _intersect_walls(scene.grid, vectors, lane, origins[lane])
            pending_lanes[unfinished_count] = lane
            unfinished_count += origins[lane].next_edge < origins[lane].end_edge
        pending_count = unfinished_count
    if len(scene.shapes.solids) > 1:
        for lane in range(first_lane, end_lane):
            if origins[lane].active:
                _intersect_bodies(scene, state, lane)
    if state.crowd.count:
        for lane in range(first_lane, end_lane):
            if origins[lane].active:
                inverse_distance = load_vector(vectors, lane, INVERSE_DISTANCE)
                store_vector(vectors, lane, INVERSE_DISTANCE, intersect_pedestrians(state, lane, inverse_distance)[0])
    if state.members.shape[1] > 1:
        _intersect_robots(scene, state, first_lane, end_lane)


@compiled
def has_line_of_sight(
    scene: ArenaScene, state: ArenaState, lane: int, x: float, y: float, dx: float, dy: float
) -> bool:
    """Return whether no solid lies between (`x`, `y`) and (`x` + `dx`, `y` + `dy`).

    A line longer than the range of the wall grid is cast in sections.
    """
    origin = state.rays.origins[lane]
    vectors = state.rays.vectors
    distance = length(dx, dy) + 1e-9
    section_count = int(distance / (0.99 * scene.grid.reach)) + 1
    origin.active = 1
    store_vector(vectors, lane, DX, broadcast(dx * np.float32(1 / distance)))
    store_vector(vectors, lane, DY, broadcast(dy * np.float32(1 / distance)))
    for section in range(section_count):
        overlap = (
            1.0 if section == section_count - 1 else 1.01
        )  # The overlap detects a wall on the boundary of two sections.
        inverse_distance = np.float32(section_count / (distance * overlap))
        set_ray_origin(
            scene,
            origin,
            state.episodes[lane].layout,
            x + dx * section / section_count,
            y + dy * section / section_count,
            distance * overlap / section_count,
        )
        store_vector(vectors, lane, INVERSE_DISTANCE, broadcast(inverse_distance))
        cast_rays(scene, state, lane, lane + 1)
        if vectors[lane, INVERSE_DISTANCE] > inverse_distance:
            return False
    return True


@inlined
def is_sensor_occluded(scene: ArenaScene, state: ArenaState, lane: int, x: float, y: float) -> bool:
    """Return whether a solid lies between the robot's centre and a sensor at (`x`, `y`).

    Without this test, an occluded sensor would detect the entities behind the solid.
    """
    robot = state.bodies[lane]
    dx, dy = x - robot.x, y - robot.y
    # Obstacle-free radius around the centre.
    clearance = robot.wall_distance + 0.99 * scene.shapes.solids[robot.solid_index].half_thickness
    is_only_body = len(scene.shapes.solids) + scene.shapes.index_shift + state.crowd.count == 1
    if not (dx or dy) or (is_only_body and clearance > length(dx, dy)):
        return False
    return not has_line_of_sight(scene, state, lane, robot.x, robot.y, dx, dy)


@inlined
def _prepare_walls(grid: WallGrid, vectors: np.ndarray, lane: int, origin: Row) -> None:
    """Store the next 16 wall edges of `origin` in `vectors`, as prepared segments."""
    ax, ay, bx, by = load_edge_endpoints(grid, origin.next_edge, origin.cell_x, origin.cell_y)
    # A circle has zero length, so it is never hit as a segment.
    edge_x, edge_y, middle_x, middle_y = prepare_segments(ax, ay, bx, by)
    store_vector(vectors, lane, _EDGE_X, edge_x)
    store_vector(vectors, lane, _EDGE_Y, edge_y)
    store_vector(vectors, lane, _MIDDLE_X, middle_x)
    store_vector(vectors, lane, _MIDDLE_Y, middle_y)


@inlined
def _intersect_walls(grid: WallGrid, vectors: np.ndarray, lane: int, origin: Row) -> None:
    """Intersect the rays of `lane` with the 16 prepared edges, and advance `origin.next_edge`."""
    dx = load_vector(vectors, lane, DX)
    dy = load_vector(vectors, lane, DY)
    inverse_distance = load_vector(vectors, lane, INVERSE_DISTANCE)
    start = origin.next_edge
    count = min(origin.end_edge - origin.next_edge, VECTOR_WIDTH)
    row = vectors[lane]
    for i in range(count):
        inverse_distance = intersect_prepared_segment(
            inverse_distance, dx, dy, (row[_EDGE_X + i], row[_EDGE_Y + i], row[_MIDDLE_X + i], row[_MIDDLE_Y + i])
        )
    if grid.has_circles:
        for index in range(start, start + count):
            if grid.edges[RADIUS, index]:
                x, y, _, _ = get_edge_endpoints(grid, index, origin.cell_x, origin.cell_y)
                inverse_distance = intersect_circle(inverse_distance, dx, dy, x, y, grid.edges[RADIUS, index])
    store_vector(vectors, lane, INVERSE_DISTANCE, inverse_distance)
    origin.next_edge = start + count
    if origin.next_edge < origin.end_edge:
        min_remaining_distance = grid.edges[DISTANCE, start + count] - abs(origin.cell_x) - abs(origin.cell_y)
        # Stop if every ray has a hit nearer than the remaining edges.
        origin.end_edge = origin.end_edge if is_any_true(inverse_distance * min_remaining_distance < 1) else 0


@inlined
def _intersect_bodies(scene: ArenaScene, state: ArenaState, lane: int) -> None:
    """Intersect the rays of `lane` with the objects, movers and doors in range."""
    vectors = state.rays.vectors
    shapes = scene.shapes
    x = state.rays.origins[lane].x
    y = state.rays.origins[lane].y
    dx = load_vector(vectors, lane, DX)
    dy = load_vector(vectors, lane, DY)
    inverse_distance = load_vector(vectors, lane, INVERSE_DISTANCE)
    count = find_bodies(scene, state, lane, (x, y, 1.01 / reduce_minimum(inverse_distance)), shapes.first_object, 0.0)
    for solid_index in state.physics.candidates[:count]:
        inverse_distance = _intersect_body(inverse_distance, dx, dy, shapes, get_body(state, lane, solid_index), x, y)
    store_vector(vectors, lane, INVERSE_DISTANCE, inverse_distance)


@inlined
def intersect_pedestrians(state: ArenaState, lane: int, inverse_distance: Vector) -> tuple[Vector, Vector]:
    """Return `inverse_distance`, updated for the rays of `lane` that hit a pedestrian; and its entity, or else -1."""
    crowd = state.crowd
    row = state.slots[lane] * MOTION_ROWS
    origin = state.rays.origins[lane]
    dx = load_vector(state.rays.vectors, lane, DX)
    dy = load_vector(state.rays.vectors, lane, DY)
    reach = 1.01 / reduce_minimum(inverse_distance)
    entity = broadcast(-1)
    for first in range(0, crowd.count, VECTOR_WIDTH):
        offsets_x = load_vector(crowd.motion, row + X, first) - origin.x
        offsets_y = load_vector(crowd.motion, row + Y, first) - origin.y
        mask = pack_mask_bits(length(offsets_x, offsets_y) < load_vector(crowd.constants, CROWD_RADIUS, first) + reach)
        while mask:
            index = first + count_trailing_zeros(mask)
            mask &= mask - 1
            x = crowd.motion[row + X, index] - origin.x
            y = crowd.motion[row + Y, index] - origin.y
            nearer = intersect_circle(inverse_distance, dx, dy, x, y, crowd.constants[CROWD_RADIUS, index])
            entity = where(nearer > inverse_distance, crowd.constants[ENTITY, index], entity)
            inverse_distance = nearer
    return inverse_distance, entity


@compiled
def _intersect_robots(scene: ArenaScene, state: ArenaState, first_lane: int, end_lane: int) -> None:
    """Intersect the rays of the lanes in [`first_lane`, `end_lane`) with the other robots.

    In a dense group most rays end at a nearby robot, so the search radius grows only while some ray exceeds it.
    """
    origins = state.rays.origins
    vectors = state.rays.vectors
    is_unfinished = True
    for lane in range(first_lane, end_lane):
        origins[lane].searched = 0.0 if origins[lane].active else np.inf
        store_vector(vectors, lane, ROBOT_HIT, broadcast(-1))
    while is_unfinished:
        block_count = 0
        is_unfinished = False
        for lane in range(first_lane, end_lane):
            origin = origins[lane]
            max_ray_length = (
                1.01 / reduce_minimum(load_vector(vectors, lane, INVERSE_DISTANCE)) if origin.searched else origin.reach
            )
            if origin.searched < max_ray_length:
                radius = minimum(compute_next_search_radius(state, lane, origin.searched), max_ray_length)
                block_count = query_robot_blocks(scene, state, lane, (origin.x, origin.y, radius), False, block_count)
                origin.searched = radius
                is_unfinished = is_unfinished | (radius < max_ray_length)
            if block_count >= MAX_PENDING_BLOCKS or lane == end_lane - 1:
                _intersect_candidate_robots(scene, state, collect_found_robots(state, block_count))
                block_count = 0


@inlined
def _intersect_candidate_robots(scene: ArenaScene, state: ArenaState, candidate_count: int) -> None:
    """Intersect the first `candidate_count` robots in `state.multi_robot.found` with the rays of the querying lanes."""
    vectors = state.rays.vectors
    for index in range(candidate_count):
        lane = state.multi_robot.query_lanes[index]
        row = state.multi_robot.found[index]
        dx = load_vector(vectors, lane, DX)
        dy = load_vector(vectors, lane, DY)
        inverse_distance = load_vector(vectors, lane, INVERSE_DISTANCE)
        body = state.all_bodies[row]
        x = state.rays.origins[lane].x
        y = state.rays.origins[lane].y
        solid = scene.shapes.solids[body.solid_index]
        if solid.rotation_radius:
            new_inverse_distance = _intersect_body(inverse_distance, dx, dy, scene.shapes, body, x, y)
        else:
            new_inverse_distance = intersect_circle(inverse_distance, dx, dy, body.x - x, body.y - y, solid.radius)
        store_vector(
            vectors,
            lane,
            ROBOT_HIT,
            where(new_inverse_distance > inverse_distance, row, load_vector(vectors, lane, ROBOT_HIT)),
        )
        store_vector(vectors, lane, INVERSE_DISTANCE, new_inverse_distance)


@inlined
def _intersect_body(
    inverse_distance: Vector, dx: Vector, dy: Vector, shapes: Shapes, body: Row, x: float, y: float
) -> Vector:
    """Return the result of `intersect_outline`, with an early exit if no ray reaches the bounding circle."""
    longitudinal = dx * (body.x - x) + dy * (body.y - y)
    lateral = dx * (body.y - y) - dy * (body.x - x)
    bounding_radius = 1.01 * shapes.solids[body.solid_index].radius
    if not is_any_true(
        (abs(lateral) < bounding_radius)
        & (longitudinal > -bounding_radius)
        & (inverse_distance * (longitudinal - bounding_radius) < 1)
    ):
        return inverse_distance  # No ray reaches the bounding circle.
    return intersect_outline(inverse_distance, dx, dy, shapes, body, x, y)


@inlined
def intersect_outline(
    inverse_distance: Vector, dx: Vector, dy: Vector, shapes: Shapes, body: Row, x: float, y: float
) -> Vector:
    """Return `inverse_distance`, updated for the rays from (`x`, `y`) that hit the outline of `body`."""
    for index in range(shapes.solids[body.solid_index].first_edge, shapes.solids[body.solid_index].end_edge):
        edge = shapes.outlines[index]
        inverse_distance = intersect_edge(
            inverse_distance, dx, dy, transform_edge_to_world(body, edge, x, y), edge.radius
        )
    return inverse_distance


@inlined
def intersect_edge(
    inverse_distance: Vector, dx: Vector, dy: Vector, endpoints: SegmentEndpoints, radius: float
) -> Vector:
    """Return `inverse_distance`, updated for the rays that hit a segment, or a circle if `radius` is nonzero.

    `endpoints` is relative to the ray origin.
    """
    if radius:
        return intersect_circle(inverse_distance, dx, dy, endpoints[0], endpoints[1], radius)
    return intersect_segment(inverse_distance, dx, dy, endpoints)

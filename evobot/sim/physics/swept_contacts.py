"""Swept contact tests: detect an overlap with a wall or a body during a move whose endpoints are overlap-free."""

from evobot.sim.collision.distance import SWEEP_TOLERANCE, compute_separation, find_closest_point, update_wall_distance
from evobot.sim.collision.wall_grid import DISTANCE, RADIUS, get_edge_endpoints, get_edge_range, locate_cell
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import maximum, minimum
from evobot.sim.physics.bodies import compute_max_point_speed, extrapolate_pose, set_body_angle


@compiled
def detect_swept_wall_contact(scene: ArenaScene, state: ArenaState, lane: int, body: Row) -> bool:
    """Return whether `body` overlapped a wall during its last move.

    Uses conservative advancement: each tested pose follows the previous one by the wall distance at that pose.
    """
    speed = compute_max_point_speed(scene.shapes, body)
    probe = state.physics.probes[0]
    distance = body.from_wall_distance
    advanced = 0.0
    travel = speed * (body.from_remaining_seconds - body.remaining_seconds)
    # The clearance at the end of the move excludes a contact beyond this travel.
    unchecked_travel = travel - body.wall_distance
    if distance + SWEEP_TOLERANCE >= unchecked_travel or _is_clear_of_wall_lines(scene, state, lane, body, travel):
        return False
    probe.solid_index = body.solid_index
    while True:
        advanced += maximum(distance, 0.0) + SWEEP_TOLERANCE
        if not advanced < unchecked_travel:
            return False
        extrapolate_pose(probe, body, advanced / speed)
        update_wall_distance(scene.grid, scene.shapes, state.physics.distances, state.episodes[lane].layout, probe)
        distance = probe.wall_distance
        if distance < 0:
            return True


@inlined
def _is_clear_of_wall_lines(scene: ArenaScene, state: ArenaState, lane: int, body: Row, travel: float) -> bool:
    """Return whether `body` is clear of the line of every nearby wall at both endpoints of its move.

    The test is a fast sufficient condition for the absence of a contact when a body moves parallel to a wall.
    """
    grid = scene.grid
    solid = scene.shapes.solids[body.solid_index]
    rotation = body.angle - body.from_angle
    cell, x, y = locate_cell(grid, state.episodes[lane].layout, body.x, body.y)
    start, end = get_edge_range(grid, cell)
    max_distance = solid.radius + travel
    # Maximum deviation of the arc of a vertex from its chord.
    margin = solid.rotation_radius * rotation * rotation / 8 if solid.rotation_radius else solid.radius
    for index in range(start, end):
        if grid.edges[DISTANCE, index] - abs(x) - abs(y) >= max_distance:
            break
        ax, ay, bx, by = get_edge_endpoints(grid, index, x, y)
        closest_x, closest_y, _ = find_closest_point(ax, ay, bx, by)
        if closest_x * closest_x + closest_y * closest_y >= (grid.edges[RADIUS, index] + max_distance) ** 2:
            continue
        # This and the following values are distances from the line, multiplied by the edge length.
        area = ax * by - ay * bx
        normal_x, normal_y = (ay - by, bx - ax) if area > 0 else (by - ay, ax - bx)
        end_clearance = abs(area) + _compute_min_projection(scene, solid, normal_x, normal_y, body.cos, body.sin)
        start_clearance = abs(area) + normal_x * (body.from_x - body.x) + normal_y * (body.from_y - body.y)
        start_clearance += _compute_min_projection(scene, solid, normal_x, normal_y, body.from_cos, body.from_sin)
        # Always true for a circular wall, which has no line.
        if minimum(end_clearance, start_clearance) <= length(normal_x, normal_y) * margin:
            return False
    return travel < solid.lookahead


@inlined
def _compute_min_projection(
    scene: ArenaScene, solid: Row, normal_x: float, normal_y: float, cos: float, sin: float
) -> float:
    """Return the minimum projection onto the normal of the vertices of the rotated `solid`, relative to its centre."""
    local_x = normal_x * cos + normal_y * sin
    local_y = normal_y * cos - normal_x * sin
    min_projection = 0.0
    for index in range(solid.first_edge, solid.end_edge):
        edge = scene.shapes.outlines[index]
        min_projection = minimum(local_x * edge.ax + local_y * edge.ay, min_projection)
    return min_projection


@inlined
def detect_swept_pair_contact(scene: ArenaScene, state: ArenaState, lane: int, pair: Row) -> bool:
    """Return whether the bodies of a cluster's `pair` overlapped during their last common move."""
    body_a = state.bodies[pair.first]
    body_b = state.bodies[pair.second]
    solid_a = scene.shapes.solids[body_a.solid_index]
    solid_b = scene.shapes.solids[body_b.solid_index]
    start_x, start_y = body_b.from_x - body_a.from_x, body_b.from_y - body_a.from_y
    end_x, end_y = body_b.x - body_a.x, body_b.y - body_a.y
    x, y, fraction = find_closest_point(start_x, start_y, end_x, end_y)
    if length(x, y) >= solid_a.radius + solid_b.radius:
        return False
    if solid_a.rotation_radius + solid_b.rotation_radius == 0:  # Two discs, for which the bounding circles are exact.
        return fraction > 0
    travel = length(end_x - start_x, end_y - start_y)
    travel += abs(body_a.angle - body_a.from_angle) * solid_a.rotation_radius
    travel += abs(body_b.angle - body_b.from_angle) * solid_b.rotation_radius
    return _search_pair_overlap(scene, state, lane, pair, travel)


@compiled
def _search_pair_overlap(scene: ArenaScene, state: ArenaState, lane: int, pair: Row, travel: float) -> bool:
    """Return whether conservative advancement finds an overlap of `pair` during its last move.

    `travel` is an upper bound in cm on the displacement of any point of one body relative to the other.
    """
    probe_a = state.physics.probes[0]
    probe_b = state.physics.probes[1]
    distance = pair.distance
    advanced = 0.0
    while True:
        advanced += maximum(distance, 0.0) + SWEEP_TOLERANCE
        if not advanced < travel - pair.after:
            return False
        _interpolate_pose(probe_a, state.bodies[pair.first], advanced / travel)
        _interpolate_pose(probe_b, state.bodies[pair.second], advanced / travel)
        distance = compute_separation(scene.grid, scene.shapes, state.episodes[lane].layout, probe_a, probe_b)
        if distance < 0:
            return True


@inlined
def _interpolate_pose(probe: Row, body: Row, fraction: float) -> None:
    """Set `probe` to the pose of `body` at `fraction` of its last move."""
    probe.solid_index = body.solid_index
    probe.index = body.index
    probe.wall_distance = minimum(body.from_wall_distance, body.wall_distance)
    probe.x = body.from_x + fraction * (body.x - body.from_x)
    probe.y = body.from_y + fraction * (body.y - body.from_y)
    set_body_angle(probe, body.from_angle + fraction * (body.angle - body.from_angle))

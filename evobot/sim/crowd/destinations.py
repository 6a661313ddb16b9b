"""A pedestrian's preferred velocity: down the distance grid of its destination, or straight there with no walls.

ORCA alone deadlocks where two pedestrians meet in a door. So one that makes no progress retreats to its right for a
random time, as in a network's random back-off, and sometimes chooses another destination.
"""

import math

from evobot.sim.core.crowd_data import MOTION_ROWS, RADIUS, VX, VY, X, Y
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.distance_grids import compute_descent
from evobot.sim.crowd.data import WalkingData
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.maths import length, sample_uniform
from evobot.sim.jit.native_struct import Row

_FIRST_CHANNEL = 1 << 16  # of the random numbers; lower ones are for sensors and motors
_CHANNELS_PER_PEDESTRIAN = 64
_SPEED, _CHOICE, _GOAL_X, _GOAL_Y, _TIMEOUT, _RETREAT, _REDIRECT, _FIRST_ENTRY = range(8)
_ENTRY_ATTEMPTS = 16
_ARRIVAL_RADII = 3.0
_TIMEOUT_RADII = 6.0  # the time to walk from 1 to 2 times this far, without progress, is a jam
_GIVE_UP_PROBABILITY = 0.25
_RETREAT_COS = -0.6  # of the angle from the route to a retreat
_RETREAT_SIN = -0.8


@inlined
def _sample_fraction(episode: Row, index: int, channel: int) -> float:
    return sample_uniform(episode.seed, int(episode.step), _FIRST_CHANNEL + index * _CHANNELS_PER_PEDESTRIAN + channel)


@compiled
def begin_trip(scene: ArenaScene, state: ArenaState, data: WalkingData, slot: int, index: int) -> None:
    """Sample the speed and the first destination of pedestrian `index`, which has just appeared."""
    episode = state.episodes[state.members[slot, 0]]
    group = data.groups[data.group_indices[index]]
    plan = data.plans[slot, index]
    plan.speed = group.min_speed + (group.max_speed - group.min_speed) * _sample_fraction(episode, index, _SPEED)
    plan.destination = -1
    plan.retreat_seconds = 0.0
    if group.ring:
        plan.goal_x = data.width - state.crowd.motion[slot * MOTION_ROWS + X, index]
        plan.goal_y = data.height - state.crowd.motion[slot * MOTION_ROWS + Y, index]
    else:
        _choose_destination(scene, state, data, slot, index)


@compiled
def _choose_destination(scene: ArenaScene, state: ArenaState, data: WalkingData, slot: int, index: int) -> None:
    episode = state.episodes[state.members[slot, 0]]
    group = data.groups[data.group_indices[index]]
    plan = data.plans[slot, index]
    plan.min_distance = math.inf
    if group.destination_count:
        has_previous = plan.destination >= 0
        choice = int(_sample_fraction(episode, index, _CHOICE) * (group.destination_count - has_previous))
        choice += group.first_destination
        plan.destination = choice + (has_previous and choice >= plan.destination)
        plan.goal_x = scene.destinations[int(episode.layout), plan.destination, 0]
        plan.goal_y = scene.destinations[int(episode.layout), plan.destination, 1]
    else:
        plan.goal_x = data.width * _sample_fraction(episode, index, _GOAL_X)
        plan.goal_y = data.height * _sample_fraction(episode, index, _GOAL_Y)


@inlined
def compute_preferred_velocity(
    scene: ArenaScene, state: ArenaState, data: WalkingData, slot: int, index: int
) -> tuple[float, float]:
    """Advance the plan of pedestrian `index` by one step, and return the velocity that it would take if alone."""
    episode = state.episodes[state.members[slot, 0]]
    group = data.groups[data.group_indices[index]]
    plan = data.plans[slot, index]
    x = state.crowd.motion[slot * MOTION_ROWS + X, index]
    y = state.crowd.motion[slot * MOTION_ROWS + Y, index]
    speed = min(plan.speed, group.preferred_speed)
    distance = length(plan.goal_x - x, plan.goal_y - y) + 1e-9
    dx = (plan.goal_x - x) / distance
    dy = (plan.goal_y - y) / distance
    if group.ring:
        speed = min(speed, distance)  # it slows in the last second
        return speed * dx, speed * dy
    if scene.walking_distances.shape[1]:
        grid = scene.walking_distances[int(episode.layout), plan.destination]
        distance, dx, dy = compute_descent(grid, data.grid_spacing, x, y)
    radius = state.crowd.constants[RADIUS, index]
    jam_seconds = _TIMEOUT_RADII * radius / speed
    plan.timeout -= scene.dt
    if plan.retreat_seconds > 0:
        plan.retreat_seconds -= scene.dt
        return speed * (_RETREAT_COS * dx - _RETREAT_SIN * dy), speed * (_RETREAT_SIN * dx + _RETREAT_COS * dy)
    if not _ARRIVAL_RADII * radius < distance < math.inf:
        _choose_destination(scene, state, data, slot, index)
    elif distance < plan.min_distance - radius:
        plan.min_distance = distance
        plan.timeout = jam_seconds * (1 + _sample_fraction(episode, index, _TIMEOUT))
    elif plan.timeout < 0:
        plan.min_distance = math.inf
        plan.retreat_seconds = 2 * jam_seconds * _sample_fraction(episode, index, _RETREAT)
        if _sample_fraction(episode, index, _REDIRECT) < _GIVE_UP_PROBABILITY:
            _choose_destination(scene, state, data, slot, index)
    return speed * dx, speed * dy


@inlined
def update_ring_crossing(scene: ArenaScene, state: ArenaState, data: WalkingData, slot: int, index: int) -> None:
    """Redirect pedestrian `index` of a ring when that is due, and replace it if it has arrived."""
    episode = state.episodes[state.members[slot, 0]]
    group = data.groups[data.group_indices[index]]
    plan = data.plans[slot, index]
    is_due = group.redirect_steps > 0 and episode.step > 0 and int(episode.step) % group.redirect_steps == 0
    if is_due and _sample_fraction(episode, index, _REDIRECT) < 0.5:
        angle = math.tau * _sample_fraction(episode, index, _CHOICE)
        plan.goal_x = data.width / 2 + group.ring * math.cos(angle)
        plan.goal_y = data.height / 2 + group.ring * math.sin(angle)
    dx = plan.goal_x - state.crowd.motion[slot * MOTION_ROWS + X, index]
    dy = plan.goal_y - state.crowd.motion[slot * MOTION_ROWS + Y, index]
    if dx * dx + dy * dy < state.crowd.constants[RADIUS, index] ** 2:
        _replace_on_ring(scene, state, data, slot, index)


@compiled
def _replace_on_ring(scene: ArenaScene, state: ArenaState, data: WalkingData, slot: int, index: int) -> None:
    """Move pedestrian `index` to a free entry point, at rest. If none is found, it waits for the next step."""
    episode = state.episodes[state.members[slot, 0]]
    group = data.groups[data.group_indices[index]]
    motion = state.crowd.motion
    row = slot * MOTION_ROWS
    clearance = state.crowd.constants[RADIUS, index] + 2 * group.margin
    for channel in range(_FIRST_ENTRY, _FIRST_ENTRY + 3 * _ENTRY_ATTEMPTS, 3):
        angle = math.tau * _sample_fraction(episode, index, channel)
        x = data.width / 2 + group.ring * math.cos(angle) + group.jitter * _sample_fraction(episode, index, channel + 1)
        y = (
            data.height / 2
            + group.ring * math.sin(angle)
            + group.jitter * _sample_fraction(episode, index, channel + 2)
        )
        is_free = True
        for other in range(state.crowd.count):
            distance = length(motion[row + X, other] - x, motion[row + Y, other] - y)
            is_free &= distance > clearance + state.crowd.constants[RADIUS, other]
        for lane in state.members[slot]:
            distance = length(state.bodies[lane].x - x, state.bodies[lane].y - y)
            is_free &= distance > clearance + scene.shapes.robot_radius
        if is_free:
            motion[row + X, index] = x
            motion[row + Y, index] = y
            motion[row + VX, index] = motion[row + VY, index] = 0
            begin_trip(scene, state, data, slot, index)
            return

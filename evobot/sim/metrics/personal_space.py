"""Contacts with pedestrians, and the measures of personal space."""

import math
from dataclasses import dataclass

from evobot.config.measures import PERSONAL_SPACE_CM
from evobot.config.shapes import Disc
from evobot.sim.core.crowd_data import ENTITY, MOTION_ROWS, RADIUS, VX, VY, X, Y
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.arrays import load_vector
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.maths import clip, length
from evobot.sim.jit.memory import count_trailing_zeros
from evobot.sim.jit.native_struct import NativeStruct, Row
from evobot.sim.jit.vector import VECTOR_WIDTH, Vector, maximum, minimum, pack_mask_bits, reduce_minimum
from evobot.sim.program import Component
from evobot.world.arena import Arena

_MEASURES = ("touched_pedestrian", "pedestrian_clearance", "intrusion")


@dataclass(frozen=True)
class PersonalSpaceData(NativeStruct):
    """The robot's body, as a rounded box: a disc has sides of 0, and a box a radius of 0."""

    offset: float
    half_length: float
    half_width: float
    radius: float
    personal_space: float


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component that measures the gaps to pedestrians. It must run before the `contact` component."""
    robot = world.robot
    length_cm, width_cm, radius = (0, 0, robot.radius) if isinstance(robot.body, Disc) else (*robot.extent, 0)
    data = PersonalSpaceData(robot.offset, length_cm / 2, width_cm / 2, radius, PERSONAL_SPACE_CM)
    return Component(data, step=_update_measures, begin=_reset_measures, measures=_MEASURES)


def _reset_measures(scene: ArenaScene, state: ArenaState, data: PersonalSpaceData, lane: int) -> None:
    state.measures[lane].pedestrian_clearance = scene.entities.absent_distance


@inlined
def _measure_distance(data: PersonalSpaceData, body: Row, dx: Vector, dy: Vector) -> Vector:
    """Return the distance from the robot's body to the points at the offsets (`dx`, `dy`) from its pose."""
    forward = maximum(abs(dx * body.cos + dy * body.sin - data.offset) - data.half_length, 0.0)
    left = maximum(abs(dy * body.cos - dx * body.sin) - data.half_width, 0.0)
    return length(forward, left) - data.radius


def _update_measures(scene: ArenaScene, state: ArenaState, data: PersonalSpaceData) -> None:
    crowd = state.crowd
    for lane in range(len(state.episodes)):
        if not state.episodes[lane].running:
            continue
        body = state.bodies[lane]
        robot = state.robots[lane]
        row = state.slots[lane] * MOTION_ROWS
        min_gap = math.inf
        nearest = 0
        robot.touching_pedestrian = 0
        for first in range(0, crowd.count, VECTOR_WIDTH):
            dx = load_vector(crowd.motion, row + X, first) - body.x
            dy = load_vector(crowd.motion, row + Y, first) - body.y
            step_x = load_vector(crowd.motion, row + VX, first) * scene.dt - (body.x - body.last_x)
            step_y = load_vector(crowd.motion, row + VY, first) * scene.dt - (body.y - body.last_y)
            # The fraction of the step since the closest approach, so that a fast graze is a contact too.
            rewind = clip((dx * step_x + dy * step_y) / (step_x * step_x + step_y * step_y + 1e-9), 0.0, 1.0)
            radii = load_vector(crowd.constants, RADIUS, first)
            final_gaps = _measure_distance(data, body, dx, dy) - radii
            gaps = minimum(
                _measure_distance(data, body, dx - rewind * step_x, dy - rewind * step_y) - radii, final_gaps
            )
            robot.touching_pedestrian = max(robot.touching_pedestrian, reduce_minimum(final_gaps) < 0)
            if reduce_minimum(gaps) < min_gap:
                min_gap = reduce_minimum(gaps)
                nearest = first + count_trailing_zeros(pack_mask_bits(gaps == reduce_minimum(gaps)))
        robot.pedestrian_dx = crowd.motion[row + X, nearest] - body.x
        robot.pedestrian_dy = crowd.motion[row + Y, nearest] - body.y
        measures = state.measures[lane]
        if min_gap < 0:
            robot.touched_mover = robot.touched_pedestrian = measures.touched_pedestrian = 1
            state.touched[lane, int(crowd.constants[ENTITY, nearest])] = 1
        measures.pedestrian_clearance = min(measures.pedestrian_clearance, max(min_gap, 0.0))
        is_intruding = min_gap < data.personal_space
        measures.intrusion += (is_intruding - measures.intrusion) / (state.episodes[lane].step + 1)

"""Contact detection for named walls. The physics reports wall contacts without identifying the wall."""

from dataclasses import dataclass

import numpy as np

from evobot.sim.collision.distance import SWEEP_TOLERANCE, compute_edge_distance
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.core.entities import get_entity_entries
from evobot.sim.jit.decorators import compiled
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.physics.bodies import count_path_segments, get_path_segment, set_body_angle
from evobot.sim.program import Component
from evobot.world.arena import Arena

_SAMPLE_SPACING = 0.1  # centimetres between the poses sampled along a step's path


@dataclass(frozen=True)
class NamedWallData(NativeStruct):
    """The entity indices of the named, unconditional walls."""

    entities: np.ndarray


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the component that records which named walls each robot has touched."""
    is_named = [
        bool(entry.kind == "wall" and entry.entity.name and entry.entity.when is None)
        for entry in get_entity_entries(world)
    ]
    return Component(NamedWallData(np.flatnonzero(is_named)), step=_record_wall_contacts)


def _record_wall_contacts(scene: ArenaScene, state: ArenaState, walls: NamedWallData) -> None:
    for lane in range(len(state.episodes)):
        robot = state.robots[lane]
        max_displacement = (
            robot.moved + robot.turned * scene.shapes.solids[state.bodies[lane].solid_index].rotation_radius
        )
        if (
            state.episodes[lane].running
            and robot.touched_wall
            and state.bodies[lane].wall_distance <= max_displacement + SWEEP_TOLERANCE
        ):
            for wall_index in walls.entities:
                if not state.touched[lane, wall_index]:
                    state.touched[lane, wall_index] = _has_touched_wall(
                        scene, state, lane, wall_index, max_displacement
                    )


@compiled
def _has_touched_wall(
    scene: ArenaScene, state: ArenaState, lane: int, wall_index: int, max_displacement: float
) -> bool:
    """Return whether the robot came within the contact tolerance of wall `wall_index` during the last step."""
    body = state.bodies[lane]
    probe = state.physics.probes[0]
    solid = scene.shapes.solids[state.bodies[lane].solid_index]
    entity = scene.entities.table[wall_index]
    segment_count = count_path_segments(state, state.rows[lane, 0])
    for index in range(entity.first_edge, entity.end_edge):
        edge = scene.entities.segments[index]
        endpoints = edge.ax - body.x, edge.ay - body.y, edge.bx - body.x, edge.by - body.y
        if (
            compute_edge_distance(scene.shapes, solid, body, endpoints, edge.radius)
            > max_displacement + SWEEP_TOLERANCE
        ):
            continue
        for segment_index in range(segment_count):
            ax, ay, bx, by = get_path_segment(state, state.rows[lane, 0], segment_index)
            sample_count = int((length(bx - ax, by - ay) + max_displacement / segment_count) / _SAMPLE_SPACING) + 1
            for sample_index in range(1, sample_count + 1):
                fraction = sample_index / sample_count
                x, y = ax + (bx - ax) * fraction, ay + (by - ay) * fraction
                set_body_angle(
                    probe, body.last_angle + (body.angle - body.last_angle) * (segment_index + fraction) / segment_count
                )
                endpoints = edge.ax - x, edge.ay - y, edge.bx - x, edge.by - y
                if compute_edge_distance(scene.shapes, solid, probe, endpoints, edge.radius) < SWEEP_TOLERANCE:
                    return True
    return False

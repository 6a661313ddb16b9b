"""Array representation of the shapes of an arena's bodies.

Solids are indexed in the order teams, objects, movers, doors.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from evobot.config.entities import GRAVITY, NEWTON, BoxMover, CircleMover, Pushable
from evobot.config.randomization import get_value_range
from evobot.config.scene import expand_by_count
from evobot.config.shapes import Disc
from evobot.geometry.entities import list_door_solids
from evobot.geometry.shape_geometry import (
    compute_bounding_radius,
    compute_closed_path,
    compute_half_thickness,
    compute_vertices,
    decompose_into_convex_polygons,
)
from evobot.sim.collision.inertia import compute_friction_arm, compute_moment
from evobot.sim.jit.native_struct import NativeStruct, make_float_fields, make_record_dtype, make_record_table
from evobot.world.arena import Arena

_LOOKAHEAD = 30.0  # cm
# The penetration limit is the smaller of a depth in cm and a fraction of the half thickness.
_MAX_PENETRATION = 0.4
_MAX_PENETRATION_FRACTION = 0.12
# The constant properties of a body. Its edges, pieces and waypoints are index ranges of the other arrays.
SOLID = make_record_dtype(
    radius="f8",  # Radius of the bounding circle.
    rotation_radius="f8",  # Maximum outline displacement per radian of rotation: 0 for a disc, otherwise `radius`.
    half_thickness="f8",  # Radius of the largest disc that fits in the thinnest convex piece.
    max_penetration="f8",  # Maximum overlap at the end of a move.
    lookahead="f8",  # Range of the wall search beyond the bounding circle.
    load_fraction="f8",  # Objects: sliding friction over motor force, with a friction coefficient of at least 0.4.
    half_axle="f8",  # Robots only.
    side_force="f8",  # Robots: the grip of the wheels beyond the motor force.
    side_impulse="f8",  # Robots: the impulse that stands for that grip where velocities are set, not driven by forces.
    slip_speed="f8",  # Robots: the speed error at which the motor force uses up all of the grip.
    unit_moment="f8",  # Moment of inertia per kilogram.
    torque_arm="f8",  # Ratio of torque to force, of the motors or of floor friction.
    speed="f8",  # Movers: the maximum speed.
    path_length="f8",
    **dict.fromkeys(("first_edge", "end_edge", "first_piece", "end_piece", "first_waypoint"), "u4"),
)
# Property indices of `Shapes.materials`. FORCE is the motor force of a robot, or the floor friction force per kilogram
# of an object.
MASS, FRICTION, ELASTICITY, FORCE, SPEED_FRACTION = range(5)
# A segment, or a circle centred on a if `radius` is positive.
_EDGE = make_record_dtype(ax="f4", ay="f4", bx="f4", by="f4", radius="f4")
_PIECE = make_record_dtype(first_face="u4", end_face="u4")  # A convex piece of a body. A disc has none.
_FACE = make_record_dtype(**make_float_fields("x y next_x next_y normal_x normal_y"))
_WAYPOINT = make_record_dtype(
    **make_float_fields("x y path_distance cos sin")
)  # `cos` and `sin` give the direction to the next waypoint.


@dataclass(frozen=True)
class Shapes(NativeStruct):
    """The collision geometry of all solids. Outlines and faces are in the body frame."""

    first_object: int
    first_mover: int
    first_door: int
    index_shift: int  # Offset from `body.number` to `body.index`, for all bodies except robots.
    robot_radius: float  # Maximum over the teams.
    robot_rotation_radius: float  # Maximum over the teams.
    robot_half_thickness: float  # Minimum over the teams.
    solids: np.ndarray
    outlines: np.ndarray
    pieces: np.ndarray
    faces: np.ndarray
    waypoints: np.ndarray
    materials: np.ndarray  # (solids, 5, 2): the ranges that `materials.py` samples. Empty if no property is randomized.


def build_shapes(world: Arena, sensor_ranges: list[float]) -> Shapes:
    """Return the collision geometry of the bodies in `world`.

    `sensor_ranges` holds, for each team, the distance in cm from the robot's centre within which its sensors already
    require the grid to list walls.
    """
    solids, outlines, pieces, faces, waypoints = (list[dict[str, float]]() for _ in range(5))
    robots = [team.robot for team in world.all_teams]
    min_motor_force = min(robot.motor_force for robot in robots)
    entities = [*(robot.body for robot in robots), *expand_by_count(world.objects), *world.movers]
    half_thicknesses: dict[Any, float] = {entity: compute_half_thickness(entity) for entity in set(entities)}
    doors = list_door_solids(world)
    for solid_index, entity in enumerate([*entities, *(piece for piece, _ in doors)]):
        is_door = solid_index >= len(entities)
        # A door may be thin, like any wall, so the thickness of the bodies that hit it limits the moves.
        solid_half_thickness = max(half_thicknesses.values()) if is_door else half_thicknesses[entity]
        solid = {
            "radius": compute_bounding_radius(entity),
            "half_thickness": solid_half_thickness,
            "lookahead": _LOOKAHEAD,
        }
        solid["max_penetration"] = min(_MAX_PENETRATION, _MAX_PENETRATION_FRACTION * solid_half_thickness)
        solid |= {"first_edge": len(outlines), "first_piece": len(pieces), "first_waypoint": len(waypoints)}
        if solid_index < len(robots):
            robot = robots[solid_index]
            grip_ratio = robot.side_grip * robot.mass * GRAVITY / (robot.motor_force * NEWTON)
            solid["side_force"] = max(grip_ratio - 1, 0) * robot.motor_force * NEWTON
            solid["slip_speed"] = grip_ratio * robot.max_speed
            solid["side_impulse"] = robot.mass * solid["slip_speed"]
        if isinstance(entity, Disc):
            outlines.append({"radius": entity.radius})
        else:
            solid["rotation_radius"] = solid["radius"]
            outlines += [
                {"ax": a[0], "ay": a[1], "bx": b[0], "by": b[1]}
                for a, b in _list_polygon_edges(compute_vertices(entity))
            ]
            for piece in decompose_into_convex_polygons(entity):
                pieces.append({"first_face": len(faces), "end_face": len(faces) + len(piece)})
                faces += [_build_face(a, b) for a, b in _list_polygon_edges(piece)]
        if solid_index < len(entities) - len(world.movers):
            solid["unit_moment"] = compute_moment(entity, 1.0)
        if isinstance(entity, Pushable):
            solid["torque_arm"] = compute_friction_arm(entity)
            solid["load_fraction"] = (
                max(entity.floor_friction, 0.4) * entity.mass * GRAVITY / (min_motor_force * NEWTON)
            )
        if isinstance(entity, BoxMover | CircleMover):
            waypoints += _build_waypoints(entity)
            solid |= {"speed": get_value_range(entity.speed)[1], "path_length": waypoints[-1]["path_distance"]}
        if is_door:
            x, y, _ = doors[solid_index - len(entities)][1]
            waypoints += [{"x": x, "y": y, "path_distance": path_distance} for path_distance in (0, 1)]
            solid["path_length"] = 1
        solids.append(solid | {"end_edge": len(outlines), "end_piece": len(pieces)})
    robot_solids = solids[: len(robots)]
    for solid, robot, sensor_range in zip(robot_solids, robots, sensor_ranges, strict=True):
        solid |= {
            "half_axle": robot.axle / 2,
            "torque_arm": robot.axle / 2,
            "lookahead": max(_LOOKAHEAD, sensor_range - solid["radius"]),
        }
    return Shapes(
        first_object=len(robots),
        first_mover=len(entities) - len(world.movers),
        first_door=len(entities),
        index_shift=sum(world.team_sizes) - len(robots),
        robot_radius=max(solid["radius"] for solid in robot_solids),
        robot_rotation_radius=max(solid.get("rotation_radius", 0) for solid in robot_solids),
        robot_half_thickness=min(solid["half_thickness"] for solid in robot_solids),
        solids=make_record_table(SOLID, solids),
        outlines=make_record_table(_EDGE, outlines),
        pieces=make_record_table(_PIECE, pieces),
        faces=make_record_table(_FACE, faces),
        waypoints=make_record_table(_WAYPOINT, waypoints),
        materials=_build_material_ranges(world, len(doors)),
    )


def _build_material_ranges(world: Arena, door_count: int) -> np.ndarray:
    """Return the (solids, 5, 2) material ranges, or an empty array if no property is randomized."""
    robots = [team.robot for team in world.all_teams]
    fixed = (1, 1)
    ranges = [
        [
            get_value_range(robot.mass),
            get_value_range(robot.friction),
            fixed,
            np.multiply(get_value_range(robot.motor_force), NEWTON),
            fixed,
        ]
        for robot in robots
    ]
    for entity in expand_by_count(world.objects):
        friction_force = np.multiply(get_value_range(entity.floor_friction), GRAVITY)
        ranges.append(
            [
                get_value_range(entity.mass),
                get_value_range(entity.friction),
                get_value_range(entity.bounce),
                friction_force,
                fixed,
            ]
        )
    ranges += [
        [fixed] * 4 + [np.divide(get_value_range(mover.speed), get_value_range(mover.speed)[1] or 1)]
        for mover in world.movers
    ]
    range_table = np.array(ranges + [[fixed] * 5] * door_count, float)
    return range_table if np.ptp(range_table, axis=2).any() else range_table[:0]


def _build_waypoints(mover: BoxMover | CircleMover) -> list[dict[str, float]]:
    """Return the `_WAYPOINT` fields of each point on the round trip of `mover`."""
    points = compute_closed_path(mover)
    deltas = np.diff(points, axis=0, append=np.add(points[-1:], (0, 0, 1)))
    directions = deltas[:, :2] / deltas[:, 2:]
    return [dict(zip(_WAYPOINT.names or (), row, strict=True)) for row in np.hstack([points, directions])]


def _list_polygon_edges(points: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the pairs of consecutive vertices of the closed polygon `points`."""
    return list(zip(points, np.roll(points, -1, axis=0), strict=True))


def _build_face(a: np.ndarray, b: np.ndarray) -> dict[str, float]:
    """Return the `_FACE` fields of the polygon edge from `a` to `b`."""
    dx, dy = (b - a) / math.dist(a, b)
    return {"x": a[0], "y": a[1], "next_x": b[0], "next_y": b[1], "normal_x": dy, "normal_y": -dx}

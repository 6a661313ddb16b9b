"""Routes, laps, tracks, steering and the gripper, compared with analytic values."""

import math

import numpy as np
import pytest
import shapely
from helpers import build_commands, run_commands
from rule_helpers import AHEAD, BACK, ROOM, create_sensor_world, get_final_measures, record_readings

import evobot
from evobot.geometry.sampling import sample_arena

ROUTE = {"route": [[90, 50], [70, 50]], "radius": 5}
CAR = {"command": "steer", "wheelbase": 10, "max_steer": 45, "ramp_seconds": 0}
GRIPPING = {"robot": ROOM["robot"] | {"gripper": {"reach": 4}, "sensors": [{"type": "object"}]}}
CUP = {"type": "circle", "radius": 3, "center": [70, 50], "name": "cup"}


def test_waypoints_count_only_in_order():
    first = get_final_measures({"goal": ROUTE}, (AHEAD, 15))
    assert [first[name] for name in ("waypoints", "goal_distance", "route_distance")] == [0, 10, 30]
    assert first["route_progress"] == 0.5
    last = get_final_measures({"goal": ROUTE}, (AHEAD, 18), (BACK, 20))
    assert [last[name] for name in ("waypoints", "reached", "seconds", "route_progress")] == [2, 1, 2.4, 1]


def test_goal_sensor_points_to_next_waypoint():
    seen = record_readings({"goal": ROUTE} | create_sensor_world({"type": "goal", "range": 100}), (AHEAD, 19))
    assert seen[17:] == pytest.approx(np.array([[1, 0, 0.06], [-1, 0, 0.16]]))


def test_looped_route_counts_laps():
    measures = get_final_measures({"goal": ROUTE | {"loop": True}}, (AHEAD, 18), *[(BACK, 6), (AHEAD, 6)] * 2)
    assert (measures["waypoints"], measures["laps"]) == (5, 2)


def test_generated_track_is_closed_with_configured_width():
    world = evobot.load_world("race")
    assert evobot.load_world(world.to_dict()).to_dict() == world.to_dict()
    sampled, variants = sample_arena(world, np.random.default_rng(0), 30), set()
    for walls, robot, route in zip(sampled.layouts, sampled.robot[:, 0], sampled.goal[..., :2], strict=True):
        one, other = (shapely.LineString(shape.points) for shape in walls.shapes)
        assert one.is_ring and other.is_ring and 58 < one.distance(other) <= 70
        assert shapely.box(0, 0, 900, 700).contains(one.union(other)) and (route[-1] == robot[:2]).all()
        assert shapely.distance(one, shapely.points(route)) == pytest.approx(35, abs=6)
        assert math.cos(math.atan2(*(route[0] - robot[:2])[::-1]) - math.radians(robot[2])) > 0.7
        variants.add(shapely.LinearRing(route).is_ccw)
    assert len(variants) == 2


@pytest.mark.parametrize(("speed", "steer", "radius"), [(1, 1, 10), (0.5, -2 / 3, -10 * math.sqrt(3)), (-1, 1, 10)])
def test_car_turn_center_lies_on_rear_axle_line(speed, steer, radius):
    _, recording = run_commands(
        {"size": [200, 200], "starts": [[100, 100, 0]], "robot": CAR}, build_commands(((speed, steer), 60))
    )
    poses = recording.poses[0, :, 0]
    assert poses[-1, 2] == pytest.approx(math.degrees(120 * speed / radius))
    center = np.linalg.lstsq(2 * np.diff(poses[:, :2], axis=0), np.diff((poses[:, :2] ** 2).sum(axis=1)), rcond=None)[0]
    assert np.hypot(*(poses[:, :2] - center).T) == pytest.approx(abs(radius), rel=0.01)


def test_stationary_or_blocked_car_does_not_rotate():
    world = ROOM | {"robot": CAR, "starts": [[170, 50, 0]], "episode": {"end_on": []}}
    _, recording = run_commands(world, build_commands(((0, 1), 5), ((1, 0), 15), ((1, 1), 20)))
    assert recording.poses[0, 5, 0].tolist() == [170, 50, 0]
    assert recording.poses[0, 20, 0] == pytest.approx([200 - 7.5 - 5, 50, 0], abs=0.05)  # its nose is 12.5 cm ahead
    assert abs(recording.poses[0, -1, 0, 2]) < 2


def test_gripper_lifts_carries_and_releases_object():
    world = GRIPPING | {
        "objects": [CUP],
        "markings": [{"type": "circle", "center": [95, 50], "radius": 12, "name": "bin"}],
    }
    assert [get_final_measures(world, ((1, 0, 1), steps))["carrying"] for steps in (2, 3)] == [
        0,
        1,
    ]  # the gap is 5 cm, then 3
    carried = get_final_measures(world, ((1, 0, 1), 20))
    assert [carried[name] for name in ("carrying_cup", "cup_in_bin", "touched", "x")] == [1, 0, 0, 90]
    simulation, recording = run_commands(ROOM | world, build_commands(((1, 0, 1), 20), ((0, 0, -1), 2)))
    assert recording.poses[0, -1, 1, :2] == pytest.approx([90 + 8 + 0.5 + 3, 50])
    assert (simulation.measures["cup_in_bin"], simulation.measures["carrying"]) == (1, 0)
    assert not recording.readings[0, 10].any() and recording.readings[0, -1, 0] == 1


@pytest.mark.parametrize(
    "overrides",
    [
        {"objects": [CUP | {"center": [63, 50], "mass": 2}]},
        {"objects": [CUP | {"center": [37, 50]}]},
        {"objects": [CUP | {"center": [63, 50]}], "walls": [{"type": "line", "points": [[59, 30], [59, 70]]}]},
    ],
)
def test_gripper_ignores_heavy_rear_and_occluded_objects(overrides):
    assert get_final_measures(GRIPPING | {"objects": [CUP | {"center": [63, 50]}]}, ((0, 0, 1), 1))["carrying"] == 1
    assert get_final_measures(GRIPPING | overrides, ((0, 0, 1), 1))["carrying"] == 0


@pytest.mark.parametrize(
    "obstacle",
    [
        {"walls": [{"type": "line", "points": [[98.2, 30], [98.2, 70]]}]},
        {"walls": [{"type": "line", "points": [[102, 30], [102, 70]]}]},
        {"objects": [CUP, CUP | {"center": [103, 54]}]},
    ],
)
def test_gripper_releases_only_into_free_space(obstacle):
    world, phases = GRIPPING | {"objects": [CUP]} | obstacle, [((1, 0, 1), 20), ((0, 0, -1), 2)]
    assert (
        get_final_measures(world, *phases)["carrying"],
        get_final_measures(world, *phases, ((-1, 0, -1), 5))["carrying"],
    ) == (1, 0)

"""Swept measures detect every event on a path at any speed. Expected values come from shapely and geometry."""

import math

import numpy as np
import pytest
import shapely
from helpers import DISC, build_commands, create_geometry, run_commands, sample_commands

SPEEDS = [20, 100, 330, 1000]
NO_END = {"seconds": 100, "end_on": []}


def create_fast_world(speed, **more):
    return {"max_speed": speed, "ramp_seconds": 0, **more}


@pytest.mark.parametrize("speed", SPEEDS)
def test_driving_along_line_produces_full_followed_fraction(speed):
    line = {"type": "line", "points": [[50, 50], [1049, 50]], "width": 2}
    stripe = {"type": "line", "points": [[1100, 0], [1100, 100]], "width": 2}
    world = {"size": [1400, 100], "starts": [[40, 50, 0]], "robot": create_fast_world(speed), "episode": NO_END}
    commands = build_commands(([1, 0], math.ceil(11_000 / speed)))
    assert run_commands(world | {"markings": [line]}, commands)[0].measures["followed"] == 1
    measures = run_commands(world | {"markings": [stripe]}, commands)[0].measures
    assert 1 < measures["on_marking"] * measures["seconds"] * speed < 4.1  # 2 cm, which one or two samples hit


@pytest.mark.parametrize("speed", SPEEDS)
def test_goal_food_coverage_and_line_measures_match_swept_path(speed):
    rng, side = np.random.default_rng(speed), 14 * speed
    food, goal = rng.uniform(0.3, 0.7, (200, 2)) * side, (side / 2 + speed / 2, side / 2)
    ends = np.array([[0.45 * side, 0.3 * side], [0.55 * side, 0.7 * side]])
    data = {"size": [side, side], "starts": [[side / 2 + 0.3, side / 2 + 0.1, 7]], "episode": NO_END}
    data |= {
        "food": [{"center": position, "radius": speed / 20} for position in food],
        "robot": create_fast_world(speed, body=DISC),
    }
    data |= {"goal": {"center": goal, "radius": speed / 50}, "markings": [{"type": "line", "points": ends}]}
    commands = sample_commands(rng, 60, 48) * (1, 0.3)
    simulation, recording = run_commands(data, commands)
    pieces, axis = math.ceil(math.dist(*ends) / 5), shapely.LineString(ends)
    for measures, poses in zip(simulation.measures, recording.poses[:, :, 0, :2], strict=True):
        path = shapely.LineString(poses)
        points = shapely.get_coordinates(path.segmentize(0.01)) if path.length else poses
        beside = points[shapely.contains_xy(axis.buffer(8, quad_segs=64), *points.T)]
        fractions = np.clip((beside - ends[0]) @ (ends[1] - ends[0]) / axis.length**2, 0, 1 - 1e-9)
        assert measures["eaten"] == (shapely.distance(path, shapely.points(food)) <= speed / 20).sum()
        assert measures["reached"] == (path.distance(shapely.Point(goal)) <= speed / 50)
        assert 0 <= measures["coverage"] - len(np.unique(points // 10 @ (1, 1e6))) <= 3  # points can skip a corner
        assert measures["followed"] * pieces == pytest.approx(len(np.unique(fractions * pieces // 1)), abs=1)
    assert not simulation.measures["touched"].any() and simulation.measures["reached"].any()


def test_food_is_tested_against_deflected_path():
    data = {"size": [300, 100], "starts": [[20, 28, -45]], "robot": create_fast_world(1000, body=DISC, friction=0)}
    data |= {"food": [{"center": [40, 9], "radius": 2}, {"center": [55, 18], "radius": 2}], "episode": NO_END}
    simulation, recording = run_commands(data, build_commands(([1, 0], 1)))
    assert recording.poses[0, 1, 0, :2] == pytest.approx([20 + 100 / 2**0.5, 8], abs=0.5)
    assert simulation.batch.state.eaten[0].tolist() == [1, 0]


@pytest.mark.parametrize("speed", SPEEDS[:3])
def test_ball_crossing_small_goal_sets_reached(speed):
    ball = {"type": "circle", "radius": 3, "center": [60, 50], "mass": 0.01, "floor_friction": 0.001, "bounce": 1}
    data = {"size": [3000, 100], "objects": [ball], "goal": {"center": [200, 50], "radius": 0.5, "for": "object"}}
    data |= {
        "starts": [[20 + i, 50, 0] for i in range(20)],
        "robot": create_fast_world(speed, body=DISC),
        "episode": NO_END,
    }
    simulation, recording = run_commands(
        data, build_commands(([1, 0], 400 // speed + 1), ([0, 0], 900 // speed + 3)) * 20
    )
    assert (recording.poses[:, -1, 1, 0] > 201).all() and simulation.measures["reached"].all()


@pytest.mark.parametrize("speed", SPEEDS)
@pytest.mark.parametrize("body", [DISC, {"type": "box", "size": [12, 12]}])
@pytest.mark.parametrize("kind", ["wall", "object", "mover"])
def test_grazing_contact_is_detected_and_near_miss_is_not(speed, body, kind):
    post = {"type": "circle", "radius": 0.5}
    entities = {
        "wall": {"walls": [post | {"center": [150, 150]}]},
        "object": {"objects": [post | {"center": [150, 150]}]},
        "mover": {"movers": [post | {"path": [[150, 150], [150, 150.0001]]}]},
    }[kind]
    rng = np.random.default_rng(0)
    overlaps, reach = np.tile([0.03, -0.03], 16), create_geometry(body, (0, 0, 0)).bounds[3] + 0.5
    starts = np.column_stack([rng.uniform(100, 130, 32), 150 - reach + overlaps, np.zeros(32)])
    data = {
        "size": [400, 300],
        "starts": starts,
        "robot": create_fast_world(speed, body=body),
        "episode": NO_END,
    } | entities
    measures = run_commands(data, build_commands(([1, 0], 700 // speed + 1)) * 32)[0].measures
    assert (measures[f"touched_{kind}"] == (overlaps > 0)).all() and (measures["touched"] == (overlaps > 0)).all()


def test_fast_mover_does_not_tunnel_through_robot():
    mover = {"type": "circle", "radius": 1, "path": [[10, 50], [990, 50]], "speed": 1000, "phase": 0}
    data = {"size": [1000, 100], "starts": [[200 + 7 * i, 50, 90] for i in range(16)], "movers": [mover]}
    simulation, _ = run_commands(
        data | {"robot": {"model": "khepera"}, "episode": NO_END}, build_commands(([0, 0], 4)) * 16
    )
    assert simulation.measures["touched_mover"].all()

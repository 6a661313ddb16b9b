"""Hardware faults, sensor cones, sampled parameters and the control period, compared with analytic values."""

import json
import math
import pickle

import numpy as np
import pytest
import shapely
from helpers import (
    DISC,
    SHORT_RUN_OVERRIDES,
    build_commands,
    create_geometry,
    create_wall_geometry,
    run_commands,
    sample_genes,
    sample_walls,
)

import evobot
from evobot import InputError

ROBOT = {"body": DISC, "ramp_seconds": 0, "command": "wheels", "max_speed": 20, "axle": 10}
OPEN = {"size": [2000, 2000], "starts": [[1000, 1000, 0]], "episode": {"end_on": []}}


def simulate_path(commands, step=0.1, episodes=1, more=None, **robot):
    """Return the (episodes, steps + 1, bodies, 3) poses, including the initial pose."""
    data = OPEN | {"robot": ROBOT | robot, "episode": {"end_on": [], "step_seconds": step}} | (more or {})
    return run_commands(data, np.repeat(commands, episodes, axis=0))[1].poses - (1000, 1000, 0)


@pytest.mark.parametrize("step", [0.02, 0.1, 0.25])
@pytest.mark.parametrize("command", ["wheels", "steer"])
@pytest.mark.parametrize(
    ("issues", "distance"),
    [
        ({}, 40),
        ({"latency": 0.3}, 34),
        ({"latency": 0.13}, 37.4),
        ({"lag": 0.5}, 20 * (2 - 0.5 * (1 - math.exp(-4)))),
        ({"lag": 0.5, "latency": 0.5}, 20 * (1.5 - 0.5 * (1 - math.exp(-3)))),
    ],
)
def test_latency_and_lag_match_closed_form_at_any_step_size(step, command, issues, distance):
    ahead = [1, 1] if command == "wheels" else [1, 0]
    assert simulate_path(build_commands((ahead, round(2 / step))), step, command=command, **issues)[
        0, -1, 0, 0
    ] == pytest.approx(distance)


def test_dead_band_applies_to_each_wheel_independently():
    assert not simulate_path(build_commands(([0.29, -0.29], 10)), dead_band=0.3).any()
    assert simulate_path(build_commands(([0.31, 0.31], 10)), dead_band=0.3)[0, -1, 0, 0] == pytest.approx(6.2)
    assert simulate_path(build_commands(([0.2, 0.5], 10)), dead_band=0.3)[0, -1, 0, 2] == pytest.approx(
        math.degrees(10 / 10)
    )


def test_wheel_mismatch_is_constant_within_episode():
    poses = simulate_path(build_commands(([1, 1], 2)), episodes=2000, mismatch=0.2)[:, :, 0]
    speeds, rims = np.hypot(*np.diff(poses[..., :2], axis=1).T) / 2, np.radians(np.diff(poses[..., 2]).T) * 5 / 2
    left, right = speeds - rims, speeds + rims
    assert left[0] == pytest.approx(left[1]) and abs(np.corrcoef(left[0], right[0])[0, 1]) < 0.06
    for gains in (left[0], right[0]):
        assert np.quantile(gains, [0, 0.25, 0.5, 1]) == pytest.approx([0.8, 0.85, 0.9, 1], abs=0.008)


@pytest.mark.parametrize(
    ("robot", "low", "high"),
    [({"max_speed": {"between": [10, 30]}}, 10, 30), ({"latency": {"between": [0.2, 0.7]}}, 6, 16)],
)
def test_robot_parameter_is_sampled_per_episode(robot, low, high):
    distances = simulate_path(build_commands(([1, 1], 10)), episodes=1000, **robot)[:, -1, 0, 0]
    assert np.quantile(distances, [0, 0.5, 1]) == pytest.approx([low, (low + high) / 2, high], abs=0.8)


@pytest.mark.parametrize(
    ("box", "robot", "fraction"),
    [
        ({"mass": {"between": [0.5, 1.5]}}, {}, 4 / 3.924 - 0.5),
        ({"mass": 1, "floor_friction": {"between": [0.2, 1.2]}}, {}, 4 / 9.81 - 0.2),
        ({"mass": 1}, {"motor_force": {"between": [3, 5]}}, (5 - 3.924) / 2),
    ],
)
def test_sampled_mass_and_force_determine_box_motion(box, robot, fraction):
    box = {"type": "box", "size": [20, 40], "center": [1018, 1000]} | box
    moved = (
        simulate_path(build_commands(([1, 1], 30)), episodes=600, more={"objects": [box]}, **robot)[:, -1, 1, 0] > 19
    )
    assert moved.mean() == pytest.approx(fraction, abs=0.06)


def test_sampled_friction_and_mover_speed_match_fixed_values():
    wall = {"walls": [{"type": "line", "points": [[990, 1030], [1030, 990]]}]}
    slid = [
        simulate_path(build_commands(([1, 1], 10)), more=wall, friction=f)[0, -1, 0]
        for f in (0.1, {"between": [0.1, 0.100001]}, 0.9)
    ]
    assert slid[1] == pytest.approx(slid[0], abs=1e-3) and slid[2] != pytest.approx(slid[0], abs=0.1)
    mover = {
        "type": "circle",
        "radius": 5,
        "path": [[100, 100], [900, 100]],
        "speed": {"between": [10, 30]},
        "phase": 0,
    }
    removed = simulate_path(build_commands(([0, 0], 10)), episodes=500, more={"movers": [mover]})[:, -1, 1, 0] + 900
    assert np.quantile(removed, [0, 0.5, 1]) == pytest.approx([10, 20, 30], abs=1)


def test_dropout_produces_blank_reading():
    sensors = [{"type": "range", "angles": [0, 90], "range": 200, "dropout": 0.2}, {"type": "goal", "dropout": 0.5}]
    data = {"size": [100, 100], "goal": {"center": [80, 80]}, "robot": {"sensors": sensors}}
    readings = evobot.sense(data, [[50, 50, 0]] * 4000)
    assert np.unique(readings[:, :2].round(4)).tolist() == pytest.approx([0.21, 1])
    assert (readings[:, :2] == 1).mean(axis=0) == pytest.approx(0.2, abs=0.02)
    assert (readings[:, :2] == 1).all(axis=1).mean() == pytest.approx(0.04, abs=0.01)
    assert set((readings[:, 2:] == 0).sum(axis=1)) == {0, 3} and (readings[:, 2] == 0).mean() == pytest.approx(
        0.5, abs=0.03
    )


def create_sonar_world(headings, entities, **settings):
    sensor = {"type": "range", "angles": [0], "offset": 0, "range": 200} | settings
    data = {"size": [1000, 1000], "robot": {"sensors": [sensor]}, "starts": [[50, 50, 0]]} | entities
    return 200 * evobot.sense(data, [[500, 500, heading] for heading in headings])[:, 0]


@pytest.mark.parametrize("kind", ["walls", "objects"])
@pytest.mark.parametrize("post", [{"type": "circle", "radius": 1}, {"type": "box", "size": [2, 2]}])
def test_cone_detects_2_cm_post_at_every_angle(kind, post):
    entities = {kind: [post | {"center": [600, 500]}]}
    assert create_sonar_world(np.linspace(-15, 15, 301), entities, width=30) == pytest.approx(99, abs=0.01)
    assert (create_sonar_world([-15.7, 15.7, 180], entities, width=30) == 200).all()


def test_surface_beyond_max_incidence_produces_no_echo_and_occludes():
    wall = {
        "walls": [
            {"type": "line", "points": [[550, 0], [550, 1000]]},
            {"type": "circle", "center": [600, 600], "radius": 9},
        ]
    }
    expected = [50, 50 / math.cos(math.radians(39)), 200, 200]
    assert create_sonar_world([0, 39, 41, 45], wall, max_incidence=40) == pytest.approx(expected, abs=0.02)
    assert create_sonar_world([10, 54, 56, -56], wall, max_incidence=40, width=30) == pytest.approx(expected, abs=0.02)
    wall["walls"].append({"type": "circle", "center": [520, 600], "radius": 2})
    assert create_sonar_world([70], wall, max_incidence=40, width=30) == pytest.approx(
        math.hypot(20, 100) - 2, abs=0.02
    )


def test_filtered_cone_detects_partially_occluded_target():
    entities = {"food": [{"center": [600, 500], "radius": 4}, {"center": [640, 530], "radius": 4}]}
    assert create_sonar_world([0], entities, width=40, of="food") == pytest.approx(98, abs=0.01)
    entities["walls"] = [{"type": "circle", "center": [550, 500], "radius": 5}]
    assert create_sonar_world([0], entities, width=40, of="food") == pytest.approx(math.hypot(140, 30) - 2, abs=0.01)


@pytest.mark.parametrize(("count", "width"), [(7, 5), (7, 30), (7, 100), (7, 180), (1, 30), (17, 170), (41, 9)])
def test_cones_match_shapely_in_random_worlds(count, width):
    rng = np.random.default_rng(width)
    sensor = {"type": "range", "count": count, "width": width, "offset": 0, "range": 120}
    data = {
        "size": [300, 300],
        "walls": sample_walls(rng, (300, 300), 25),
        "robot": {"model": "e-puck", "sensors": [sensor]},
    }
    walls = shapely.union_all(create_wall_geometry(data).geoms)
    poses = [
        pose for pose in rng.uniform(0, 300, (60, 3)) if walls.distance(create_geometry(DISC | {"radius": 1}, pose)) > 0
    ]
    for (x, y, heading), readings in zip(poses, evobot.sense(data, poses), strict=True):
        for direction, reading in zip(360 * (np.arange(count) - count // 2) / count, readings, strict=True):
            turns = np.radians(heading + direction + np.linspace(-width, width, 9) / 2)
            wedge = shapely.Polygon([(x, y), *(x, y) + 500 * np.column_stack([np.cos(turns), np.sin(turns)])])
            assert 120 * reading == pytest.approx(
                min(walls.intersection(wedge).distance(shapely.Point(x, y)), 120), abs=0.15
            )


@pytest.mark.parametrize("model", ["sonar-car", "turtlebot3", "thymio"])
def test_preset_hardware_faults_survive_serialization(model):
    world = evobot.load_world({"size": [300, 200], "robot": {"model": model, "mass": {"between": [0.5, 1]}}})
    data = world.to_dict()
    assert data["robot"]["lag"].keys() == {"between"} and world.is_random
    genes = sample_genes(world, 5)
    expected = evobot.evaluate(world, genes, threads=1, seconds=5).measures["x"]
    for duplicate in (data, pickle.loads(pickle.dumps(world))):
        assert (evobot.evaluate(duplicate, genes[::-1], threads=2, seconds=5).measures["x"] == expected[::-1]).all()


def test_eval_faults_reports_each_hardware_fault(cli):
    status, output, _ = cli("eval", "explore", "--faults", "--episodes", 16, "--seconds", 10, "--json")
    rows = {(row["fault"], row["strength"]): row["fitness"] for row in json.loads(output)["faults"]}
    assert status == 0 and rows["none", None] == rows["as the world has them", None] > rows["latency", 0.4]
    assert "sensors.max_incidence" in cli("eval", "sonar-car", "--faults", "--episodes", 2)[1]
    assert "is a runner" in cli("eval", "dino", "--faults")[2]


def test_different_control_step_emits_warning(cli):
    assert "trained with a control step of 0.1 s" in cli("eval", "arena", "--set", "episode.step_seconds=0.05")[2]
    run = evobot.evolve("arena", changes=SHORT_RUN_OVERRIDES | {"episode.step_seconds": 0.05})
    assert evobot.evaluate(run.world, run.model, record=True).poses.shape[2] == 41


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"episode.step_seconds": 2}, "step_seconds: 2 is too long for this robot, .* at most 1.11"),
        ({"episode.step_seconds": 0.001, "episode.seconds": 9000}, "produces 9,000,000 steps"),
        ({"robot.latency": 70}, "robot.latency: 70 s is no shorter than the episode, 60 s"),
        ({"robot.lag": {"between": [0.3, 0.1]}}, r"robot.lag: 'between' must be \[minimum, maximum\]"),
        ({"robot.mismatch": {"between": [0, 2]}}, "robot.mismatch: should be less than or equal to 1, not 2"),
        ({"robot.mass": {"betwen": [1, 2]}}, "robot.mass: should be a number, or a range"),
        ({"episode.step_seconds": {"between": [0.1, 0.2]}}, "episode.step_seconds: should be a number"),
    ],
)
def test_invalid_hardware_fault_setting_raises_error(overrides, message):
    with pytest.raises(InputError, match=message):
        evobot.load_world({"size": [200, 100]}, overrides)


def test_malformed_hardware_fault_error_includes_hint():
    with pytest.raises(evobot.InputError, match=r'a range such as {"between"'):
        evobot.load_world("sonar-car", {"robot.latency": [0.1, 0.2]})


def test_override_of_default_sensor_changes_only_that_sensor():
    sensors = evobot.load_world("sonar-car", {"robot.sensors.0.dropout": 0.1}).robot.sensors
    assert [sensor.dropout for sensor in sensors] == [0.1, 0.05, 0.05]

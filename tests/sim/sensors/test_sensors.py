"""The drive, the sensors and the measures, compared with analytic values."""

import math
import re

import numpy as np
import pytest
from helpers import DISC, WORLDS, build_commands, load_world_with_opponents, run_commands, sample_genes

import evobot

ROOM = {"size": [200, 200], "starts": [[50, 100, 0]], "episode": {"seconds": 100, "end_on": []}}


def read_sensors(sensor, pose=(50, 100, 0), **entities):
    return evobot.sense(ROOM | entities | {"robot": {"sensors": [sensor]}}, pose)[0].tolist()


def simulate_final_pose(command, steps=10, /, **robot):
    return run_commands(ROOM | {"robot": robot}, build_commands((command, steps)))[1].poses[0, -1, 0].tolist()


def test_drive_commands_produce_expected_pose():
    assert simulate_final_pose([1, 0], 30) == pytest.approx([101, 100, 0])
    assert simulate_final_pose([7, 0], 30) == simulate_final_pose([1, 0], 30)
    assert simulate_final_pose([np.nan, np.nan]) == [50, 100, 0]
    assert simulate_final_pose([0, 1], ramp_seconds=0) == pytest.approx([50, 100, 162])
    assert simulate_final_pose([0.33, 0], ramp_seconds=0, speed_step=5) == pytest.approx([55, 100, 0])
    assert simulate_final_pose([-1, 1], ramp_seconds=0, command="wheels", axle=10) == pytest.approx(
        [50, 100, math.degrees(4)]
    )
    assert simulate_final_pose([1, 1], ramp_seconds=0, command="wheels") == pytest.approx([70, 100, 0])
    fraction = 20 / (20 + math.radians(162) * 6.67)
    assert simulate_final_pose([1, 1], ramp_seconds=0, wheel_limit=20)[2] == pytest.approx(162 * fraction)
    assert simulate_final_pose([1, 0], model="e-puck")[0] == pytest.approx(62.9)
    turned = np.radians(16.2 * np.arange(1, 301))
    assert simulate_final_pose([1, 1], 300, ramp_seconds=0) == pytest.approx(
        [50 + 2 * np.cos(turned).sum(), 100 + 2 * np.sin(turned).sum(), 4860], abs=1e-8
    )


@pytest.mark.parametrize(
    ("ring", "names"),
    [
        ({"count": 4}, "range-180 range-90 range+0 range+90"),
        ({"count": 3}, "range-120 range+0 range+120"),
        ({"count": 3, "fov": 90}, "range-45 range+0 range+45"),
        ({"angles": [10, 10]}, "range+10 range+10#2"),
    ],
)
def test_input_names_are_unique(ring, names):
    assert [
        entry.name for entry in evobot.load_world(ROOM | {"robot": {"sensors": [{"type": "range", **ring}]}}).inputs
    ] == names.split()


def test_sensor_positions_and_cones_produce_expected_readings():
    ray = {"type": "range", "angles": [90], "range": 200}
    assert read_sensors(ray | {"position": [3, 5]}) == pytest.approx([95 / 200])
    assert read_sensors(ray | {"position": [3, 5]}, (50, 100, 90)) == pytest.approx([45 / 200])
    assert read_sensors(ray | {"offset": 0, "angles": [120], "width": 60}) == pytest.approx(
        [50 / math.cos(math.radians(30)) / 200]
    )


def test_light_attenuates_sums_and_is_occluded():
    bulb, sensor_origin = {"center": [110, 100], "brightness": 40}, {"type": "light", "directional": False}
    expected = math.exp(-(60**2) / (2 * 40**2))
    assert read_sensors(sensor_origin, lights=[bulb]) == pytest.approx([expected])
    assert read_sensors(sensor_origin, lights=[bulb] * 2) == pytest.approx([2 * expected])
    assert read_sensors(sensor_origin, lights=[bulb] * 5) == [1]
    assert read_sensors({"type": "light", "angles": [0, 60, 180]}, lights=[bulb]) == pytest.approx(
        [expected, expected / 2, 0]
    )
    assert read_sensors(sensor_origin, lights=[bulb], walls=[{"type": "circle", "center": [80, 100], "radius": 2}]) == [
        0
    ]
    assert read_sensors(
        sensor_origin, lights=[bulb], objects=[{"type": "box", "center": [80, 100], "size": [5, 5]}]
    ) == [0]
    assert read_sensors(
        sensor_origin, lights=[bulb], walls=[{"type": "circle", "center": [120, 100], "radius": 2}]
    ) == pytest.approx([expected])


def test_food_is_sensed_until_eaten():
    food = [{"center": [80, 100], "smell": 30}, {"center": [50, 180], "smell": 1}]
    sensors = [{"type": "smell", "directional": False}, {"type": "food", "range": 100}]
    simulation, recording = run_commands(
        ROOM | {"food": food, "robot": {"sensors": sensors, "ramp_seconds": 0}}, build_commands(([1, 0], 30))
    )
    assert recording.readings[0, 0] == pytest.approx([math.exp(-0.5), 1, 0, 0.3])
    assert simulation.readings[0] == pytest.approx([0, -0.6, 0.8, 1])
    assert simulation.measures[["eaten", "food_left"]].item() == (1, 1)


def test_bearing_floor_and_speed_sensors_produce_expected_readings():
    assert read_sensors({"type": "goal", "range": 100}, (50, 100, 90), goal={"center": [80, 140]}) == pytest.approx(
        [0.8, -0.6, 0.5]
    )
    boxes = [{"type": "box", "size": [5, 5], "center": center} for center in ([150, 100], [50, 60])]
    assert read_sensors({"type": "object"}, objects=boxes) == pytest.approx([0, -1, 0.2])
    markings = [
        {"type": "line", "points": [[0, 110], [200, 110]], "width": 4, "shade": 0.5},
        {"type": "circle", "center": [60, 110], "radius": 3},
        {"type": "polygon", "points": [[40, 80], [70, 80], [70, 95], [55, 85], [40, 95]], "shade": 0.25},
    ]
    positions = [[0, 8.1], [0, 7.9], [10, 10], [5, -18], [5, -12]]
    assert read_sensors({"type": "floor", "positions": positions}, markings=markings) == [0.5, 0, 1, 0.25, 0]
    simulation, _ = run_commands(ROOM | {"robot": {"sensors": [{"type": "speed"}]}}, build_commands(([-1, 0.2], 4)))
    assert simulation.readings[0] == pytest.approx([-0.4, 0.2])


@pytest.mark.parametrize(
    ("command", "pressed"), [([-1, 0], [1, 0, 0, 0]), ([1, 0], [0, 0, 1, 0]), ([0, 0], [0, 0, 0, 0])]
)
def test_bumper_facing_contact_is_activated(command, pressed):
    box = {"type": "box", "size": [10, 30], "center": [80, 100]}
    simulation, _ = run_commands(
        ROOM | {"objects": [box], "robot": {"body": DISC, "sensors": [{"type": "bumper"}]}},
        build_commands((command, 40)),
    )
    assert simulation.readings[0].tolist() == pressed


def test_sensor_timeout_can_precede_motor_start():
    data = ROOM | {
        "goal": {"center": [90, 100]},
        "robot": {"sensors": [{"type": "goal", "until": 0.5}]},
        "episode": {"wait": 1},
    }
    _, recording = run_commands(data, build_commands(([1, 0], 12)))
    assert recording.readings[0, :, 0].tolist() == [1] * 5 + [0] * 7
    assert recording.poses[0, 10:, 0, 0] == pytest.approx([50, 50.2, 50.6])


def test_noise_has_configured_deviation_and_is_seeded():
    data = ROOM | {
        "robot": {"noise": 0.1, "ramp_seconds": 0, "sensors": [{"type": "range", "angles": [180, 180], "noise": 0.05}]}
    }
    recordings = [run_commands(data, build_commands(([1, 0], 1)) * 4000, seed=seed)[1] for seed in (0, 0, 1)]
    readings, moves = recordings[0].readings[:, 0], np.hypot(*np.diff(recordings[0].poses[:, :, 0, :2], axis=1)[:, 0].T)
    assert (readings.mean(), readings.std()) == pytest.approx((42 / 75, 0.05), abs=0.002)
    assert abs(np.corrcoef(readings.T)[0, 1]) < 0.06
    assert (moves.mean(), moves.std()) == pytest.approx((2, 2 * 0.1 / 2**0.5), abs=0.01)
    assert (recordings[0].poses == recordings[1].poses).all() and (recordings[0].poses != recordings[2].poses).any()


def test_straight_path_produces_expected_measures():
    entities = {
        "starts": [[51, 105, 0]],
        "goal": {"center": [100, 105], "radius": 4},
        "lights": [{"center": [111, 135], "brightness": 50}],
        "markings": [{"type": "line", "points": [[70, 105], [150, 105]], "width": 2}],
        "objects": [{"type": "circle", "radius": 3, "center": [111, 65]}],
    }
    simulation, _ = run_commands(
        ROOM | entities | {"robot": {"ramp_seconds": 0}}, build_commands(([1, 0], 30), ([0, 0.5], 10))
    )
    xs = np.minimum(51 + 2 * np.arange(1, 41), 111)
    expected = {
        "displacement": 60,
        "path_length": 60,
        "turning": 81,
        "seconds": 4,
        "x": 111,
        "y": 105,
        "coverage": 7,
        "touched": 0,
        "reached": 1,
        "goal_distance": 11,
        "goal_progress": 38 / 49,
        "object_distance": 40,
        "pushed": 0,
        "light_distance": 30,
        "light": np.exp(-((xs - 111) ** 2 + 900) / 5000).mean(),
        "on_marking": np.mean(xs >= 69),
        "followed": 9 / 16,
    }
    assert {name: simulation.measures[name].item() for name in expected} == pytest.approx(expected)


def test_clearance_equals_minimum_ray_distance():
    simulation, _ = run_commands(ROOM | {"robot": {"ramp_seconds": 0}}, build_commands(([-1, 0], 10), ([1, 0], 10)))
    assert simulation.measures["clearance"].item() == pytest.approx(50 - 20 - 8)


def test_episode_terminates_on_contact_or_goal():
    box = {"type": "box", "size": [10, 10], "center": [80, 100]}
    data = ROOM | {"objects": [box], "goal": {"center": [120, 100], "for": "object"}, "robot": {"ramp_seconds": 0}}
    touch, goal = (
        run_commands(data | {"episode": {"end_on": [end]}}, build_commands(([1, 0], 60)))[0].measures[0]
        for end in ("touch", "goal")
    )
    assert (touch["seconds"], touch["touched_object"], touch["touched_wall"], touch["reached"]) == (0.9, 1, 0, 0)
    assert (
        goal["reached"] == 1
        and 30 <= goal["pushed"] < 32.1
        and goal["goal_distance"] == pytest.approx(40 - goal["pushed"], abs=0.01)
    )


@pytest.mark.parametrize("name", [name for name in WORLDS if name != "maze-medium"])
def test_no_input_of_bundled_world_is_constant(name):
    world = load_world_with_opponents(
        name, {"episode.seconds": 80 if name == "dino-chrome" else 12}
    )  # birds spawn late
    driver = evobot.load_model(name) if world.kind == "runner" else sample_genes(world, 30)
    readings = evobot.evaluate(world, driver, record=True, starts=8).readings
    constant_names = [
        entry.name for entry, span in zip(world.inputs, np.ptp(readings, axis=(0, 1, 2)), strict=True) if not span
    ]
    # A tracker has spare tracks, and a holonomic disc does not turn, and `out` changes only as a sumo match ends.
    allowed = r"track(1_seen|(?!1_)\d+_.*)" + {"crowd": "|turn", "sumo": "|formula"}.get(name, "")
    assert [input_name for input_name in constant_names if not re.fullmatch(allowed, input_name)] == []


@pytest.mark.parametrize("start", [[100, 75], [100, 75.001], [100, 86]])
def test_goal_progress_is_bounded_from_any_start(start):
    data = {"size": [200, 150], "starts": [[*start, 0]], "goal": {"center": [100, 75]}, "episode": {"end_on": []}}
    assert run_commands(data, build_commands(([1, 0], 40)))[0].measures["goal_progress"] == -1


@pytest.mark.parametrize("end_on", [["goal"], []])
def test_reaching_goal_is_rewarded_at_any_episode_length(end_on):
    world = {
        "size": [3000, 100],
        "starts": [[20, 50, 0]],
        "goal": {"center": [1400, 50]},
        "episode": {"end_on": end_on},
    }
    world["controller"] = {"hidden": [], "output": "linear"}
    straight = np.eye(40)[38]  # only the bias of `forward`
    near, target_position = (evobot.evaluate(world, straight, seconds=seconds) for seconds in (68, 140))
    assert (near.measures["reached"], target_position.measures["reached"]) == (
        0,
        1,
    ) and 0.5 < near.fitness < 3 < target_position.fitness


def test_range_sensor_defaults_to_model_directions():
    def create_sensors(model, **settings):
        robot = {"model": model, "sensors": [{"type": "range", "noise": 0.02, **settings}]}
        return evobot.load_world(ROOM | {"robot": robot}).robot.sensors

    assert [(*ray.directions, ray.noise) for ray in create_sensors("khepera")] == [
        (angle, 0.02) for angle in (180, -85, -45, 0, 0, 45, 85, 180)
    ]
    assert create_sensors("e-puck")[0].directions[4:] == (17, 46, 90, 151)
    assert [len(create_sensors(model, fov=90)[0].directions) for model in ("scribbler", "e-puck")] == [16, 8]
    slanted = 2.9 * math.sqrt(2) / 5  # from 2.1 cm ahead of the centre, to a wall that is 5 cm ahead of it
    assert evobot.sense(ROOM | {"robot": {"model": "khepera"}}, [195, 100, 0])[0, :8] == pytest.approx(
        [1, 1, slanted, 2.3 / 5, 2.3 / 5, slanted, 1, 1]
    )


@pytest.mark.parametrize("wall", [130, 400, 447.5, 850, 990])
def test_distant_light_is_occluded_by_any_intervening_wall(wall):
    sensor_origin, line = {"type": "light", "directional": False}, {"type": "line", "points": [[wall, 90], [wall, 110]]}
    entities = {"size": [1000, 200], "lights": [{"center": [950, 100], "brightness": 900}], "walls": [line]}
    assert read_sensors(sensor_origin, **entities) == pytest.approx([math.exp(-0.5) * (wall > 950)])


@pytest.mark.parametrize("entities", [{"lights": [{}]}, {"robot": {"sensors": [{"type": "range", "range": 1000}]}}])
def test_wall_grid_size_is_bounded_for_any_sensor_range(entities):
    world = evobot.load_world({"size": [1000, 1000], "layout": {"type": "maze"}} | entities)
    scene = evobot.evaluate(world, sample_genes(world, 1), seconds=0.1, starts=4).episode_batch.scene
    assert 256 * scene.grid.edges.nbytes / 4 < 200e6  # the most layouts that a run holds at a time


@pytest.mark.parametrize(
    ("heading", "expected"), [(0, [1, 0]), (90, [0, 1]), (180, [-1, 0]), (-30, [0.75**0.5, -0.5]), (450, [0, 1])]
)
def test_compass_reads_heading(heading, expected):
    assert read_sensors({"type": "compass"}, (50, 100, heading)) == pytest.approx(expected, abs=1e-6)


def test_compass_tracks_rotation():
    robot = {"ramp_seconds": 0, "sensors": [{"type": "speed"}, {"type": "compass"}]}
    simulation, _ = run_commands(
        ROOM | {"robot": robot}, build_commands(([0, 120 / 162], 10))
    )  # 120 degrees in a second
    assert simulation.readings[0, 2:] == pytest.approx([-0.5, 0.75**0.5])


def test_compass_noise_is_clipped_to_minus_one():
    def read_noisy(heading):
        data = ROOM | {"starts": [[50, 100, heading]], "robot": {"sensors": [{"type": "compass", "noise": 0.05}]}}
        return run_commands(data, build_commands(([0, 0], 1)) * 4000)[1].readings[:, 0]

    slanted, west = read_noisy(225), read_noisy(180)
    assert slanted.mean(axis=0) == pytest.approx([-(0.5**0.5)] * 2, abs=0.003)
    assert slanted.std(axis=0) == pytest.approx([0.05] * 2, abs=0.003)
    assert west[:, 0].min() == -1
    assert west[:, 0].mean() == pytest.approx(-1 + 0.05 / math.sqrt(math.tau), abs=0.002)  # half a Gaussian


@pytest.mark.parametrize(
    ("start", "phases", "expected"),
    [
        ([50, 100, 0], [([1, 0], 10)], 0),
        ([50, 100, 0], [([0, 1], 10)], 0),
        ([50, 100, 0], [([-1, 0], 10), ([1, 0], 15), ([-0.5, 0], 5)], 25),
        ([100, 100, 135], [([-1, 0], 10)], 20),
        ([100, 100, 0], [([-1, 1], 30)], 60),
        ([20, 100, 0], [([-1, 0], 30)], 12),  # until the disc meets the wall
    ],
)
def test_reversing_accumulates_backward_distance(start, phases, expected):
    data = ROOM | {"starts": [start], "robot": {"body": DISC, "ramp_seconds": 0}}
    assert run_commands(data, build_commands(*phases))[0].measures["reversing"].item() == pytest.approx(
        expected, abs=0.2
    )


def test_reversing_resets_between_episodes():
    simulation, _ = run_commands(
        ROOM | {"robot": {"ramp_seconds": 0}}, build_commands(([-1, 0], 5)) + build_commands(([1, 0], 5))
    )
    assert simulation.measures["reversing"] == pytest.approx([10, 0])
    simulation.restart_episodes(np.arange(2))
    simulation.step(np.array([[1.0, 0], [-1, 0]]))
    assert simulation.measures["reversing"] == pytest.approx([0, 2])

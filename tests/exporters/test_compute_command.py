"""Tests `compute_command` and its C and JavaScript counterparts against recorded episodes of the simulator."""

import json
import math
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import shapely
from helpers import require_gcc
from planner_helpers import LIDAR, make_untrained_model, make_wall, make_world

import evobot

TRAP = make_wall((150, 40), (330, 40), (330, 300), (150, 300))
GOAL = (5.03, 1.02)
EMPTY_SCAN = ([math.inf] * 48, -math.pi, math.tau / 48)


def make_model(*sensors, **keys):
    world = make_world([TRAP], start=(251.3, 172.1, 0), goal=(503, 102), **keys)
    world["robot"]["sensors"] = [LIDAR, *sensors, {"type": "speed"}]
    return make_untrained_model(world)


def export_controller(model, **options):
    evobot.export(model, "controller.py", **options)
    return runpy.run_path("controller.py")["Controller"]()


def record_calls(model, offset=(0, 0)):
    """Return the arguments of each step's call, with positions shifted by `offset`, and the simulator's velocities."""
    result = evobot.assess(model).replay(0)
    step_count = result.steps.item()
    calls = [
        {
            "scan": ((2 * readings[:48].astype(float)).tolist(), -math.pi, math.tau / 48),
            "pose": (x / 100 + offset[0], y / 100 + offset[1], math.radians(degrees)),
            "goal": (GOAL[0] + offset[0], GOAL[1] + offset[1]),
            "speed": 0.2 * float(readings[-2]),
            "yaw_rate": math.radians(162) * float(readings[-1]),
        }
        for (x, y, degrees), readings in zip(
            result.poses[0, 0, :step_count].tolist(), result.readings[0, 0], strict=False
        )
    ]
    return calls, result.commands[0, 0, :step_count] * (0.2, math.radians(162))


@pytest.fixture(scope="module")
def reactive_model():
    return make_model({"type": "goal"}, {"type": "detour"}, {"type": "compass"}, episode={"seconds": 30})


@pytest.fixture(scope="module")
def known_map_model():
    return make_model({"type": "path", "map": "known"})


def test_detour_commands_match_simulator_after_reset(reactive_model):
    controller = export_controller(reactive_model)
    calls, expected = record_calls(reactive_model)
    for _ in range(2):
        assert np.allclose([controller.compute_command(**call) for call in calls], expected, atol=1e-3)
        controller.reset()


def test_known_map_commands_match_simulator(known_map_model):
    controller = export_controller(known_map_model)
    calls, expected = record_calls(known_map_model)
    assert np.allclose([controller.compute_command(**call) for call in calls], expected, atol=1e-3)


def test_built_map_commands_match_simulator_at_any_origin():
    model = make_model({"type": "path", "map": "built"})
    controller = export_controller(model)
    calls, expected = record_calls(model, offset=(-5000, 300))
    assert np.allclose([controller.compute_command(**call) for call in calls[:100]], expected[:100], atol=1e-3)


def test_built_map_is_retained_when_grid_grows():
    model = make_model({"type": "path", "map": "built"})
    controller = export_controller(model)
    call = record_calls(model)[0][0]
    for _ in range(2):
        controller.compute_command(**call)
    blind_call = call | {"scan": EMPTY_SCAN, "goal": (80, 1.72), "speed": 0, "yaw_rate": 0}
    remembered_turn = controller.compute_command(**blind_call)[1]
    controller.reset()
    assert abs(remembered_turn) > 1 > abs(controller.compute_command(**blind_call)[1])


def compute_turn(controller, **arguments):
    """Return the yaw rate for a robot at rest in open space at (1, 1), with a goal 4 m ahead."""
    defaults = {"scan": EMPTY_SCAN, "pose": (1, 1, 0), "goal": (5, 1), "speed": 0, "yaw_rate": 0}
    return controller.compute_command(**defaults | arguments)[1]


@pytest.mark.parametrize(("points", "sign"), [([(200, 0), (200, 300)], 1), ([(200, 40), (200, 400)], -1)])
def test_export_embeds_map_of_given_world_in_map_frame(known_map_model, points, sign):
    world = {"size": [600, 400], "walls": [make_wall(*points)], "goal": {}, "map_frame": [10, 20, 90]}
    controller = export_controller(known_map_model, world=world | {"robot": {"body": {"type": "circle", "radius": 10}}})
    assert sign * compute_turn(controller, pose=(9, 21, math.pi / 2), goal=(9, 25)) > 1


@pytest.mark.parametrize(("rows", "sign"), [(slice(0, 50), 1), (slice(30, 80), -1)])
def test_set_map_replaces_walls(known_map_model, rows, sign):
    controller = export_controller(known_map_model)
    occupancy = np.zeros((80, 120), int)
    occupancy[rows, 60] = 100
    controller.set_map(occupancy.ravel().tolist(), 120, 0.05, (-1, -1, 0))
    controller.reset()
    assert sign * compute_turn(controller) > 1


def test_external_path_replaces_planning(known_map_model):
    controller = export_controller(known_map_model)
    assert compute_turn(controller, path=[(1, 1), (1, 0), (5, 0)], goal=None) < -1
    assert compute_turn(controller, path=np.array([(1, 1), (1, 2), (5, 2)])) > 1


def test_self_crossing_path_is_followed_in_order(known_map_model):
    controller = export_controller(known_map_model)
    path = [(0, 0), (2, 0), (2, 1), (1, 1), (1, -2)]
    turns = [compute_turn(controller, path=path, pose=(x, -0.02, 0)) for x in np.arange(0, 1.3, 0.1)]
    assert max(map(abs, turns)) < 1


@pytest.mark.parametrize("name", ["scan", "pose", "goal", "speed", "yaw_rate"])
def test_missing_argument_error_names_it(known_map_model, name):
    with pytest.raises(TypeError, match=f"'{name}'"):
        compute_turn(export_controller(known_map_model), **{name: None})


def test_invalid_positions_stop_robot_or_raise(known_map_model):
    controller = export_controller(known_map_model)
    assert controller.compute_command(scan=EMPTY_SCAN, pose=(math.nan, 0, 0), goal=GOAL, speed=0, yaw_rate=0) == (0, 0)
    with pytest.raises(ValueError, match="Positions are in metres"):
        compute_turn(controller, goal=(5000, 1000))


def test_unused_arguments_are_ignored():
    controller = export_controller("arena")
    assert controller.compute_command(scan=EMPTY_SCAN) == controller.compute_command(
        scan=EMPTY_SCAN, pedestrians=[], goal=GOAL
    )


def test_unsupported_input_error_names_it():
    with pytest.raises(TypeError, match="food_ahead"):
        export_controller(make_model({"type": "food"}, food=[{"center": [50, 50]}])).compute_command(scan=EMPTY_SCAN)


def test_car_command_is_speed_and_steering_angle():
    model = make_model({"type": "goal"}, robot={"command": "steer", "max_steer": 25})
    controller = export_controller(model)
    _, steering_angle = controller.compute_command(scan=EMPTY_SCAN, pose=(1, 1, 0), goal=(1, 3), speed=0, yaw_rate=0)
    assert math.radians(10) < steering_angle <= math.radians(25)


def test_javascript_commands_match_simulator(reactive_model):
    if not shutil.which("node"):
        pytest.skip("needs Node.js")
    evobot.export(reactive_model, "controller.js")
    calls, expected = record_calls(reactive_model)
    script = """
        const controller = new (require("./controller.js").Controller)();
        const calls = JSON.parse(require("fs").readFileSync(0));
        console.log(JSON.stringify(calls.map((call) => controller.computeCommand({...call, yawRate: call.yaw_rate}))));
    """
    output = subprocess.check_output(["node", "-e", script], input=json.dumps(calls), text=True)
    assert np.allclose(json.loads(output), expected, atol=1e-3)


def test_c_navigation_values_match_simulator(tmp_path):
    """The waypoint is set to the goal, so both bearings must equal the simulator's goal readings."""
    require_gcc()
    model = make_model(
        {"type": "path", "range": 1000},
        {"type": "goal", "range": 1000},
        {"type": "detour"},
        {"type": "compass"},
        name="test",
    )
    evobot.export(model, "test.h")
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "test.h"
        int main(void) {
            evobot_test_navigation n = {0};
            float values[EVOBOT_TEST_INPUTS] = {0}, readings[EVOBOT_TEST_INPUTS];
            while (scanf("%f%f%f%f%f%f%f", &n.x, &n.y, &n.yaw, &n.goal_x, &n.goal_y, &n.speed, &n.yaw_rate) == 7) {
                n.waypoint_x = n.goal_x;
                n.waypoint_y = n.goal_y;
                evobot_test_read_navigation(&n, values);
                evobot_test_scale(values, readings);
                for (int i = 48; i < EVOBOT_TEST_INPUTS; i++) printf("%g ", readings[i]);
            }
        }
    """)
    subprocess.run(
        ["gcc", "-std=c99", "-Wall", "-Werror", "-I.", tmp_path / "main.c", "-o", tmp_path / "main"], check=True
    )
    calls, _ = record_calls(model)
    rows = (" ".join(map(str, (*call["pose"], *call["goal"], call["speed"], call["yaw_rate"]))) for call in calls)
    output = subprocess.check_output([tmp_path / "main"], input="\n".join(rows), text=True)
    expected = evobot.assess(model).replay(0).readings[0, 0, : len(calls), [51, 52, 53, *range(51, 59)]].T
    assert expected[:, 6].max() > 0.5
    assert np.allclose(np.array(output.split(), float).reshape(expected.shape), expected, atol=2e-4)


def test_exported_car_leaves_trap_in_independent_bicycle_model():
    car = {"body": {"type": "box", "size": [30, 18]}, "command": "steer"}
    controller = export_controller(make_model({"type": "path"}, robot=car))
    x, y, yaw = 3.0, 1.7, 0.0
    path = []
    while math.dist((x, y), GOAL) > 0.1 and len(path) < 1000:
        speed, steering = controller.compute_command(scan=EMPTY_SCAN, pose=(x, y, yaw), goal=GOAL, speed=0, yaw_rate=0)
        yaw += 0.1 * speed * math.tan(steering) / 0.18
        x += 0.1 * speed * math.cos(yaw)
        y += 0.1 * speed * math.sin(yaw)
        path.append((100 * x, 100 * y))
    assert len(path) < 1000
    assert shapely.LineString(path).distance(shapely.LineString(TRAP["points"])) > 9


@pytest.mark.parametrize("name", ["building", "crowd", "f1tenth"])
def test_header_lists_exactly_the_required_arguments(name):
    evobot.export(name, "controller.py")
    listed = re.search("compute_command instead, with (.*)\\.", Path("controller.py").read_text())[1].split(", ")
    values = {"scan": ([2.0] * 360, -math.pi, math.radians(1)), "pose": (1, 1, 0), "goal": (2, 2), "pedestrians": []}
    arguments = {key: values.get(key, 0.1) for key in listed}
    controller = runpy.run_path("controller.py")["Controller"]()
    assert all(map(math.isfinite, controller.compute_command(**arguments)))
    for key in listed:
        with pytest.raises(TypeError, match=f"'{key}'.*{', '.join(listed)}"):
            controller.compute_command(**arguments | {key: None})

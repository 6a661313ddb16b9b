"""Tests the `velocities` controller: its compiled, torch and exported forms agree, and ignore the order of tracks."""

import math
import runpy

import numpy as np
import pytest
import torch
from c_programs import run_header
from helpers import require_gcc
from planner_helpers import make_untrained_model

import evobot
from evobot.controllers.model import Model

PLAZA = {"size": [900, 700], "pedestrians": [{"count": 12}], "goal": {"radius": 25, "min_distance": 400}}
ROBOT = {"body": {"radius": 20}, "max_speed": 80}


def make_model(command):
    model = make_untrained_model(PLAZA | {"robot": ROBOT | {"command": command}, "episode": {"seconds": 20}})
    noise = np.random.default_rng(0).normal(0, 0.2, model.world.gene_count)
    return Model.from_genes(model.world, model.chromosome + noise)


@pytest.mark.parametrize("command", ["twist", "wheels", "holonomic"])
def test_torch_module_matches_compiled_net_in_any_track_order(command):
    model = make_model(command)
    result = evobot.assess(model, episodes=1).replay(0)
    readings = result.readings[0, 0].copy()
    first = next(index for index, entry in enumerate(model.world.inputs) if entry.name == "track1_seen")
    readings[:, first : first + 50] = readings[:, first : first + 50].reshape(-1, 10, 5)[:, ::-1].reshape(-1, 50)
    assert model.world.controller.type == "velocities"
    assert np.allclose(model.build_module()(torch.tensor(readings)).detach(), result.commands[0, 0], atol=1e-3)


@pytest.mark.parametrize("command", ["twist", "holonomic"])
def test_compute_command_matches_simulator(command):
    model = make_model(command)
    evobot.export(model, "controller.py")
    controller = runpy.run_path("controller.py")["Controller"]()
    result = evobot.assess(model, episodes=1).replay(0)
    positions = result.objects[0, 0, ..., :2] / 100
    tracks = np.dstack([positions, np.diff(positions, axis=0, prepend=positions[:1]) / 0.1])
    goal = result.episode_batch.sample.goal[result.start_index_offset, 0, :2] / 100
    ray = model.world.robot.sensors[0]
    limits = (0.8, 0.8, math.radians(162)) if command == "holonomic" else (0.8, math.radians(162))
    for step in range(min(result.steps.item(), 40)):
        x, y, degrees = result.poses[0, 0, step]
        readings = result.readings[0, 0, step].astype(float)
        velocity = controller.compute_command(
            scan=((ray.offset + ray.range * readings[:16]) / 100, -math.pi, math.tau / 16),
            pose=(x / 100, y / 100, math.radians(degrees)),
            goal=goal,
            speed=0.8 * readings[-2],
            yaw_rate=limits[-1] * readings[-1],
            pedestrians=[*tracks[step], (math.nan, 0, 0, 0)],
        )
        expected = result.commands[0, 0, step].astype(float)
        if command == "holonomic":
            expected[:2] /= max(math.hypot(*expected[:2]), 1)
        assert np.allclose(velocity, expected * limits, atol=2e-3)


def test_c_header_matches_compiled_net():
    require_gcc()
    model = make_model("twist")
    result = evobot.assess(model, episodes=1).replay(0)
    evobot.export(model, "model.h")
    assert np.allclose(run_header("evobot_world", result.readings[0, 0]), result.commands[0, 0], atol=1e-3)


def test_missing_pedestrians_error_names_argument():
    evobot.export("crowd", "controller.py")
    with pytest.raises(TypeError, match="'pedestrians'"):
        runpy.run_path("controller.py")["Controller"]().compute_command(pose=(0, 0, 0), goal=(5, 0))


def test_car_error_names_cause():
    with pytest.raises(evobot.InputError, match="only a differential or a holonomic drive"):
        evobot.load_world(PLAZA | {"robot": {"command": "steer"}, "controller": {"type": "velocities"}})


def test_holonomic_robot_with_gripper_carries_object():
    world = {
        "size": [300, 200],
        "objects": [{"type": "circle", "radius": 4, "center": [80, 150]}],
        "starts": [[150, 50, 0]],
    }
    world |= {
        "goal": {"center": [250, 150], "radius": 20, "for": "object"},
        "robot": {"command": "holonomic", "gripper": True},
    }
    model = make_untrained_model(world)
    result = evobot.assess(model).replay(0)
    assert result.measures["reached"].item() == 1
    assert np.allclose(
        model.build_module()(torch.tensor(result.readings[0, 0])).detach(), result.commands[0, 0], atol=1e-3
    )


@pytest.mark.parametrize(("pedestrian_speed", "is_mapped"), [(0.0, True), (1.0, False)])
def test_exported_planner_maps_only_standing_pedestrians(pedestrian_speed, is_mapped):
    walls = [{"type": "box", "center": [450, 600], "size": [300, 50]}]
    evobot.export(make_untrained_model(PLAZA | {"robot": ROBOT, "walls": walls}), "controller.py")
    controller = runpy.run_path("controller.py")["Controller"]()
    ranges = np.full(360, math.inf)
    ranges[180] = 1.28  # the surface of a pedestrian 1.5 m ahead
    controller.compute_command(
        scan=(ranges, -math.pi, math.tau / 360),
        pose=(2, 3, 0),
        goal=(7, 3),
        speed=0,
        yaw_rate=0,
        pedestrians=[(3.5, 3, 0, pedestrian_speed)],
    )
    assert (controller._navigator._planner.states[0].obstacle_count > 0) == is_mapped

"""Tests the `mirrored` controller: it is symmetric, and its compiled, torch and exported forms agree."""

import runpy

import numpy as np
import pytest
import torch
from c_programs import run_header
from planner_helpers import make_untrained_model

import evobot
from evobot.controllers.model import Model


@pytest.fixture(scope="module")
def model():
    model = make_untrained_model("f1tenth")
    return Model.from_genes(
        model.world, model.chromosome + np.random.default_rng(0).normal(0, 0.1, model.world.gene_count)
    )


@pytest.fixture(scope="module")
def episode(model):
    result = evobot.assess(model, episodes=1, seconds=3).replay(0)
    return result.readings[0, 0, : result.steps.item()], result.commands[0, 0, : result.steps.item()]


def run_module(module, readings):
    state = torch.zeros(1, module.state_size)
    commands = []
    for row in torch.tensor(readings.copy()):
        command, state = module(row[None], state)
        commands.append(command[0].detach().numpy())
    return np.array(commands)


def test_torch_module_matches_compiled_net(model, episode):
    assert run_module(model.build_module(), episode[0]) == pytest.approx(episode[1], abs=1e-4)


def test_mirrored_readings_give_same_speed_and_opposite_steering(model, episode):
    angles = model.world.robot.sensors[0].angles
    readings = episode[0][:, [*(angles.index(-angle) for angle in angles), -1]]
    assert run_module(model.build_module(), readings) == pytest.approx(episode[1] * (1, -1), abs=1e-4)


def test_c_header_matches_compiled_net(model, episode):
    evobot.export(model, "model.h")
    assert run_header("evobot_f1tenth", episode[0].astype("f4"), has_state=True)[:, :2] == pytest.approx(
        episode[1], abs=1e-4
    )


def test_compute_command_needs_only_scan_and_speed(model, episode):
    evobot.export(model, "racer.py")
    controller = runpy.run_path("racer.py")["Controller"]()
    angles = model.world.robot.sensors[0].angles
    beam_degrees = np.arange(-135, 135.1, 0.5)
    for readings, commands in zip(*episode, strict=True):
        ranges = np.interp(beam_degrees, np.sort(angles), 15.0 * readings[np.argsort(angles)])
        actual = controller.compute_command(scan=(ranges, np.radians(-135), np.radians(0.5)), speed=8.0 * readings[-1])
        assert actual == pytest.approx(commands * (8, 0.4), abs=2e-3)


def test_asymmetric_rays_are_rejected():
    overrides = {"robot.sensors": [{"type": "range", "angles": [-30, 0, 45]}], "controller.type": "mirrored"}
    with pytest.raises(evobot.InputError, match="the same on both sides"):
        evobot.load_world("f1tenth", overrides)

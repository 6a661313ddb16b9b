"""The `rays` controller: the compiled net, the torch module and the exports agree."""

import numpy as np
import pytest
import torch
from c_programs import approximate_commands, run_header
from helpers import sample_genes, sample_world

import evobot
from evobot.config.ray_layout import build_ray_layout
from evobot.controllers.model import Model, open_model


def create_ray_world(seed):
    data = sample_world(seed) | {"controller": {"type": "rays", "units": 3 + seed, "neighbours": seed}}
    data["goal"] = {"for": "object"} if data["objects"] else {}
    return evobot.load_world(data | {"name": "rays"})


def record_episode(world):
    genes = sample_genes(world, 1, scale=0.3)[0]
    result = evobot.evaluate(world, genes, record=True, seconds=3)
    return genes, result.readings[0, 0], result.commands[0, 0]


@pytest.mark.parametrize("seed", range(8))
def test_torch_matches_compiled_ray_controller(seed):
    world = create_ray_world(seed)
    genes, readings, commands = record_episode(world)
    module = evobot.unflatten(evobot.make_controller(world), genes)
    assert module(torch.tensor(readings)).detach().numpy() == approximate_commands(commands)
    assert open_model(module).is_compiled


@pytest.mark.parametrize("seed", [0, 5])
def test_c_header_matches_compiled_ray_controller(seed):
    world = create_ray_world(seed)
    genes, readings, commands = record_episode(world)
    evobot.export(Model.from_genes(world, genes), "model.h")
    assert run_header("evobot_rays", readings) == approximate_commands(commands)


def test_gene_count_is_independent_of_ray_count():
    def create_genes(count):
        return evobot.load_world(
            {"size": [99, 99], "robot": {"sensors": [{"type": "range", "count": count}]}}
        ).gene_count

    features = 9 + 3
    assert create_genes(5) == create_genes(360) == 12 * features + 12 + 12 + 3 * 12 + 3 + features + 2


def test_goal_direction_weight_steers_to_goal():
    world = evobot.load_world(
        {"size": [300, 300], "starts": [[150, 150, 0], [150, 150, 170]], "goal": {"center": [90, 220]}}
    )
    genes = np.zeros(world.gene_count)
    genes[world.gene_slices["direct.weight"]][9 + 3] = 5  # the cosine of the angle from the ray to the goal
    assert evobot.evaluate(world, genes).measures["reached"].all()


@pytest.mark.parametrize("count", [16, 64])
def test_window_and_reflexes_are_independent_of_ray_count(count):
    sensors = [{"type": "range", "count": count}]
    world = evobot.load_world({"size": [300, 300], "starts": [[280, 150, 0]], "robot": {"sensors": sensors}})
    assert np.degrees(build_ray_layout(world).window_angles) == pytest.approx(np.arange(-4, 5) * 22.5)
    genes = np.zeros(world.gene_count)
    genes[world.gene_slices["reflex.weight"]] = 1
    angles = np.radians([-67.5, -45, -22.5, 0, 22.5, 45, 67.5])  # those of 16 that meet the wall 20 cm ahead
    gaps = 20 / np.cos(angles) - np.minimum(7.5 / np.cos(angles), 6.67 / np.abs(np.sin(angles + 1e-9)))
    brake = 8 * (np.exp(-3 * gaps / 15) * np.cos(angles) ** 2).sum()
    commands = evobot.evaluate(world, genes, record=True, seconds=0.1).commands[0, 0, 0]
    assert commands == pytest.approx(np.tanh([-brake, -2 / count]), abs=0.02)  # the rear ray steers to the right

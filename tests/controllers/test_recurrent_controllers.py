"""Recurrent controllers, compared with analytic values, with torch and with every export."""

import math

import numpy as np
import pytest
import torch
from c_programs import approximate_commands, run_header
from helpers import sample_genes
from onnx.reference import ReferenceEvaluator

import evobot
from evobot.controllers.model import Model, open_model

CONTROLLERS = {
    "ctrnn": {"type": "ctrnn", "units": 5, "input_center": 0.5},
    "gru": {"type": "gru", "units": 3, "input_scale": 2},
    "outputs": {"hidden": [], "recurrent": True},
    "rays": {"type": "rays"},
}


def record_episode(kind):
    objects = [{"type": "circle", "radius": 3, "count": 3}]
    data = {"name": "net", "size": [99, 99], "objects": objects, "robot": {"gripper": True, "command": "steer"}}
    world = evobot.load_world(data | {"controller": CONTROLLERS[kind], "episode": {"end_on": []}})
    genes = sample_genes(world, 1, scale=0.4)[0]
    result = evobot.evaluate(world, genes, record=True, seconds=3)
    return Model.from_genes(world, genes), result.readings[0, -1], result.commands[0, -1]


def unroll_module(step, readings, size):
    state, commands = torch.zeros(1, size), []
    for row in torch.tensor(readings):
        command, state = step(row[None], state) if size else (step(row[None]), state)
        commands.append(np.asarray(command[0].detach()))
    return np.array(commands)


@pytest.mark.parametrize("kind", CONTROLLERS)
def test_torch_and_exports_match_compiled_recurrent_net(kind):
    model, readings, commands = record_episode(kind)
    size = model.world.memory
    assert (
        unroll_module(model.build_module(), readings, size) == approximate_commands(commands)
        and open_model(model.build_module()).is_compiled
    )
    for suffix in ("h", "pt", "pt2", "onnx"):
        evobot.export(model, f"model.{suffix}")
    session = ReferenceEvaluator("model.onnx")

    def run_onnx(*arguments):
        results = session.run(None, dict(zip(("readings", "state"), map(np.asarray, arguments), strict=False)))
        return list(map(torch.tensor, results)) if size else torch.tensor(results[0])

    assert unroll_module(torch.export.load("model.pt2").module(), readings, size) == approximate_commands(commands)
    assert unroll_module(run_onnx, readings, size) == approximate_commands(commands)
    assert run_header("evobot_net", readings, size > 0) == approximate_commands(commands)
    assert sum(tensor.numel() for tensor in torch.load("model.pt").values()) >= model.world.gene_count


def test_gru_matches_torch_gru_cell():
    model, readings, commands = record_episode("gru")
    cell, weights = torch.nn.GRUCell(readings.shape[1], 3), {k: torch.tensor(v) for k, v in model.weights.items()}
    names = {"ih": "input", "hh": "hidden"}
    cell.load_state_dict({f"{p}_{a}": weights[f"{b}.{p}"] for a, b in names.items() for p in ("weight", "bias")})

    def step(row, state):
        state = cell(row / 2, state)
        return torch.tanh(state @ weights["out.weight"].T + weights["out.bias"]), state

    assert unroll_module(step, readings, 3) == approximate_commands(commands)


def test_ctrnn_unit_decays_with_its_time_constant():
    world = {"size": [999, 999], "starts": [[500, 500, 0]], "controller": {"type": "ctrnn", "units": 1}}
    world = evobot.load_world(world)
    genes = np.zeros(world.gene_count)
    for name, value in {"time": math.log(4) / 2, "input.bias": 1, "out.weight": 1}.items():  # tau is 5 steps
        genes[world.gene_slices[name]] = value
    commands = evobot.evaluate(world, genes, record=True, seconds=1).commands[0, 0, :, 0]
    assert commands == approximate_commands(np.tanh(np.tanh(1 - 0.8 ** np.arange(1, 11))))

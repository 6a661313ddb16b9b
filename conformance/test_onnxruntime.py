"""Tests that ONNX exports match torch in onnxruntime, which `make conformance` installs for Python 3.14."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

import evobot
from evobot.controllers.model import open_model
from evobot.io.paths import list_bundled_files

DIRECTORY = Path(__file__).parent
PYTHON = DIRECTORY.parent / ".venv/onnxruntime" / ("Scripts" if os.name == "nt" else "bin") / "python"
MODELS = [name for name in list_bundled_files("models", ".safetensors") if name != "chase"] + [
    "chase/predator",
    "chase/prey",
]


def run_onnxruntime(name, readings, directory):
    np.save(directory / "readings.npy", readings)
    evobot.export(name, directory / "model.onnx")
    command = [PYTHON, DIRECTORY / "run_onnxruntime.py", "model.onnx", "readings.npy", "commands.npy"]
    subprocess.run(command, cwd=directory, check=True)
    return np.load(directory / "commands.npy")


@pytest.mark.parametrize("name", MODELS)
def test_onnxruntime_commands_match_torch(name, tmp_path):
    result = evobot.evaluate(open_model(name).world, evobot.load_model(name), starts=1, seconds=12, record=True)
    step_count = result.steps[0, 0]
    expected = result.commands[0, 0, :step_count]
    tolerance = max(1e-4, 1e-6 * float(np.abs(expected).max()))
    assert run_onnxruntime(name, result.readings[0, 0, :step_count], tmp_path) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("name", ["navigate", "dino"])
def test_onnxruntime_matches_torch_on_invalid_readings(name, tmp_path):
    shape = (12, len(open_model(name).world.inputs))
    readings = np.random.default_rng(0).choice(np.float32([np.nan, np.inf, -np.inf, 7, -7, 0.25, 0.5, 0.75]), shape)
    expected = evobot.load_model(name)(torch.tensor(readings)).detach().numpy()
    assert run_onnxruntime(name, readings, tmp_path) == pytest.approx(expected, abs=1e-4, rel=1e-4)

"""A process that has used evobot exits without output from the libraries' finalizers."""

import subprocess
import sys

import pytest
from helpers import run_cli_process


@pytest.mark.parametrize("world", ["push", "dino"])
def test_space_alive_at_exit_produces_no_output(world):
    source = f"import os, evobot; os.retained_space = evobot.make_space({world!r})"  # `os` is finalized after Pymunk
    process = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, check=True)
    assert process.stderr == ""


def test_export_command_prints_only_its_model_path_to_stderr():
    process = run_cli_process("export", "arena", "arena.pt2", check=True)
    assert [line.split(":")[0] for line in process.stderr.splitlines()] == ["Model"]

"""Compiles an exported header, and runs the executable on sensor readings."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import require_gcc

MAIN = """
#include <stdio.h>
#include "model.h"
int main(void) {
    float readings[@_INPUTS], commands[@_OUTPUTS] STATE_ARRAY;
    while (fread(readings, sizeof readings, 1, stdin) == 1) {
        $_step(readings, commands STATE_ARGUMENT);
        fwrite(commands, sizeof commands, 1, stdout);
    }
    return 0;
}
"""
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wconversion", "-Wdouble-promotion"]


def run_header(prefix, readings, has_state=False, flags=()):
    require_gcc()
    source = MAIN.replace("STATE_ARRAY", ", state[@_STATE] = {0}" * has_state).replace(
        "STATE_ARGUMENT", ", state" * has_state
    )
    Path("main.c").write_text(source.replace("@", prefix.upper()).replace("$", prefix))
    subprocess.run(["gcc", "-std=c99", *STRICT, *flags, "main.c", "-o", "main"], check=True)
    subprocess.run(["g++", "-std=c++11", *STRICT, "-x", "c++", "-fsyntax-only", "main.c"], check=True)
    output = subprocess.run(["./main"], input=readings.tobytes(), capture_output=True, check=True, timeout=60).stdout
    return np.frombuffer(output, "f4").reshape(len(readings), -1)


def approximate_commands(commands):
    """Return `pytest.approx(commands)` with tolerance 1e-4, or float32 precision for a runner's large raw outputs."""
    return pytest.approx(commands, abs=max(1e-4, 1e-6 * float(np.abs(commands).max())))

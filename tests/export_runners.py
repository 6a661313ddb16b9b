"""Runs each export format on a sequence of readings, as its documentation specifies."""

import json
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from c_programs import STRICT, run_header
from helpers import require_gcc
from onnx.reference import ReferenceEvaluator
from torch import nn

import evobot

SCRIPT_SUFFIXES = [".h", ".py", ".js"]


def unroll_module(module, readings, state_size):
    """Return the (steps, outputs) commands of a torch-style callable, starting from a zero state."""
    with torch.no_grad():
        if not state_size:
            return np.asarray(module(torch.tensor(readings)))
        state = torch.zeros(1, state_size)
        commands = []
        for row in torch.tensor(readings):
            command, state = module(row[None], state)
            commands.append(np.asarray(command[0]))
    return np.array(commands)


def evaluate_javascript(expression):
    """Return the value of `expression` in Node.js, with `Controller` taken from model.js."""
    if not shutil.which("node"):
        pytest.skip("needs Node.js")
    source = f"const {{ Controller }} = require('./model.js'); console.log(JSON.stringify({expression}))"
    return json.loads(subprocess.run(["node"], input=source, text=True, capture_output=True, check=True).stdout)


def get_header_prefix():
    return re.search(r"void (\w+)_step\(", Path("model.h").read_text("utf-8"))[1]


def run_c_statements(statements, values):
    """Compile model.h with `statements`, which update `float *data`. Return `data`, initialized to `values`."""
    require_gcc()
    Path("main.c").write_text(f"""#include <stdio.h>
        #include "model.h"
        int main(void) {{
            float data[{len(values)}];
            if (fread(data, sizeof data, 1, stdin) != 1) return 1;
            {statements.replace("PREFIX", get_header_prefix())}
            return fwrite(data, sizeof data, 1, stdout) != 1;
        }}""")
    subprocess.run(["gcc", "-std=c99", *STRICT, "main.c", "-o", "main"], check=True)
    return np.frombuffer(subprocess.check_output(["./main"], input=np.array(values, "f4").tobytes()), "f4")


def _load_onnx():
    session = ReferenceEvaluator("model.onnx")

    def run_step(*arguments):
        with np.errstate(all="ignore"):
            results = session.run(None, dict(zip(("readings", "state"), map(np.asarray, arguments), strict=False)))
        return results if len(arguments) > 1 else results[0]

    return run_step


def _load_state_dict(model, manifest):
    net = eval(manifest["sequential"], {"nn": nn}) if "sequential" in manifest else model.build_module()
    net.load_state_dict(torch.load("model.pt"))

    def run_step(readings, state=None):
        readings = eval(manifest["readings"], {"readings": readings})
        if state is None:
            return eval(manifest["commands"], {"output": net(readings)})
        if "sequential" in manifest:
            state = net[:2](torch.cat([readings, state], dim=-1))
            output = net[2:](state)
        else:
            output, state = net(readings, state)
        return eval(manifest["commands"], {"output": output}), eval(manifest["next_state"], {"state": state})

    return run_step


def run_export(model, suffix, readings):
    """Export `model` as model.SUFFIX, and return its (steps, outputs) commands for (steps, inputs) `readings`."""
    manifest = json.loads(evobot.export(model, f"model{suffix}").read_text("utf-8"))
    state_size = manifest["state_size"]
    match suffix:
        case ".h":
            return run_header(get_header_prefix(), readings, state_size > 0)
        case ".py":
            controller = runpy.run_path("model.py")["Controller"]()
            return np.array([controller.step(row) for row in readings])
        case ".js":
            rows = json.dumps(readings.tolist())
            return np.array(evaluate_javascript(f"((c) => {rows}.map((row) => c.step(row)))(new Controller())"), float)
        case ".pt2":
            return unroll_module(torch.export.load("model.pt2").module(), readings, state_size)
        case ".onnx":
            return unroll_module(_load_onnx(), readings, state_size)
        case ".pt":
            return unroll_module(_load_state_dict(model, manifest), readings, state_size)
    raise ValueError(f"unknown suffix {suffix!r}")

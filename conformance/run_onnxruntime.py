"""Runs an ONNX export in onnxruntime, in an environment that has neither evobot nor torch.

Usage: run_onnxruntime.py MODEL.onnx READINGS.npy COMMANDS.npy
"""

import json
import sys

import numpy as np
import onnxruntime

model_path, readings_path, commands_path = sys.argv[1:]
session = onnxruntime.InferenceSession(model_path)
readings = np.load(readings_path)
state_size = json.loads(session.get_modelmeta().custom_metadata_map["evobot"])["state_size"]
if state_size:
    state = np.zeros((1, state_size), np.float32)
    commands = []
    for row in readings:
        command, state = session.run(None, {"readings": row[None], "state": state})
        commands.append(command[0])
else:
    (commands,) = session.run(None, {"readings": readings})
np.save(commands_path, commands)

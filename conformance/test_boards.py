"""Tests that exports match torch in Node.js, in MicroPython, and in the Arduino sketch on a simulated Uno."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import evobot
from evobot.controllers.model import open_model
from evobot.exporters.codegen.navigation import list_input_sources
from evobot.io.paths import list_bundled_files

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"
ARDUINO_DIRECTORY = Path("/usr/share/arduino/hardware/arduino/avr")
MODELS = [name for name in list_bundled_files("models", ".safetensors") if name != "chase"] + [
    "chase/predator",
    "chase/prey",
]
INTERPRETER_COMMANDS = {
    ".js": ("node", "-e", "const c = new (require('./controller.js').Controller)();"
            "console.log(JSON.stringify(require('./readings.json').map((row) => c.step(row))))"),
    ".py": ("micropython", "-c", "import controller, json, sys; c = controller.Controller();"
            "json.dump([c.step(row) for row in json.load(open('readings.json'))], sys.stdout)"),
}  # fmt: skip
SONAR_RANGES_CM = [
    (60, 140, 25),
    (58, 0, 22),
    (20, 35, 0),
    (0, 12, 90),
    (0, 0, 0),
    (100, 100, 100),
]  # cm, or 0 for no echo


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_process(*command_line):
    process = subprocess.run(list(map(str, command_line)), capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stderr
    return process.stdout


def compute_expected_commands(centimetres):
    """Return the commands of the `sonar-car` torch module for a sequence of sonar ranges, where 0 means no echo."""
    module = evobot.load_model("sonar-car")
    commands = []
    state = torch.zeros(1, module.state_size)
    for row in np.where(np.greater(centimetres, 0), np.minimum(np.divide(centimetres, 150), 1), 1):
        command, state = module(torch.tensor(row[None], dtype=torch.float32), state)
        commands.append(command[0].tolist())
    return np.array(commands)


@pytest.mark.parametrize("name", MODELS)
def test_script_export_commands_match_torch(name):
    result = evobot.evaluate(open_model(name).world, evobot.load_model(name), starts=1, seconds=6, record=True)
    readings, commands = (array[0, 0, : result.steps[0, 0]] for array in (result.readings, result.commands))
    Path("readings.json").write_text(json.dumps(readings.tolist()))
    for suffix, command_line in INTERPRETER_COMMANDS.items():
        if suffix == ".py" and "waypoint_ahead" in list_input_sources(open_model(name).world):  # which needs NumPy
            command_line = (sys.executable, *command_line[1:])
        evobot.export(name, f"controller{suffix}")
        assert np.array(json.loads(run_process(*command_line))) == pytest.approx(
            commands, abs=max(1e-4, 1e-6 * float(abs(commands).max()))
        )


@pytest.mark.parametrize("name", ["navigate", "sonar-car", "remember", "dino", "dino-bot"])
def test_micropython_matches_torch_on_invalid_readings(name):
    module = evobot.load_model(name)
    shape = (12, len(open_model(name).world.inputs))
    readings = np.random.default_rng(0).choice([np.nan, np.inf, -np.inf, 7, -7, 0.25, 0.5, 0.75], shape)
    state = torch.zeros(1, getattr(module, "state_size", 0))
    expected = []
    for row in torch.tensor(readings[:, None], dtype=torch.float32):
        commands, state = module(row, state) if state.numel() else (module(row), state)
        expected.append(commands[0].tolist())
    Path("readings.json").write_text(json.dumps(readings.astype(str).tolist()))  # `step` converts each to a float
    evobot.export(name, "controller.py")
    assert np.array(json.loads(run_process(*INTERPRETER_COMMANDS[".py"]))) == pytest.approx(
        np.array(expected), abs=1e-4, rel=1e-4
    )


def test_step_scan_matches_between_node_and_micropython():
    evobot.export("navigate", "controller.js")
    evobot.export("navigate", "controller.py")
    scan = np.random.default_rng(0).uniform(-0.5, 3, 720).clip(0).round(3).tolist()
    other_readings = [0.5] * sum(entry.ray is None for entry in open_model("navigate").world.inputs)
    arguments = f"{scan}, 3.1416, -0.008727, {other_readings}"
    node_output = run_process(
        "node", "-p", f"JSON.stringify(new (require('./controller.js').Controller)().stepScan({arguments}))"
    )
    micropython_output = run_process(
        "micropython", "-c", f"import controller; print(controller.Controller().step_scan({arguments}))"
    )
    assert json.loads(node_output) == pytest.approx(json.loads(micropython_output), abs=1e-5)


def test_micropython_example_duty_cycles_match_torch():
    evobot.export("sonar-car", "controller.py")
    shutil.copy(EXAMPLES_DIRECTORY / "micropython_car.py", "car.py")
    source = f"""if True:
        import sys
        echoes = iter([round(58 * cm) or -1 for row in {SONAR_RANGES_CM} for cm in row])
        class Pin:
            IN = OUT = 0
            def __init__(self, *arguments): pass
            on = off = lambda self: None
        class PWM:
            def __init__(self, pin, freq): pass
            duty_u16 = lambda self, duty: print(duty)
        class machine: pass
        machine.Pin, machine.PWM, machine.time_pulse_us = Pin, PWM, lambda *arguments: next(echoes)
        sys.modules["machine"] = machine
        try:
            import car
        except StopIteration:
            pass
    """
    duty_cycles = np.array(run_process("micropython", "-c", source).split(), float).reshape(-1, 2, 2) / 65535
    assert duty_cycles[..., 0] - duty_cycles[..., 1] == pytest.approx(
        np.vstack([compute_expected_commands(SONAR_RANGES_CM), [0, 0]]), abs=1e-4
    )


def test_arduino_sketch_commands_match_torch_on_simulated_uno():
    """Build the unmodified sketch against the Arduino core, with `pulseIn` stubbed to return fixed echo durations."""
    evobot.export("sonar-car", "controller.h")
    shutil.copy(EXAMPLES_DIRECTORY / "sonar_car/sonar_car.ino", "sketch.cpp")
    Path("echoes.cpp").write_text(f"""
        #include <Arduino.h>
        #include <avr/sleep.h>
        const unsigned echoes[] = {{{", ".join(str(58 * cm) for row in SONAR_RANGES_CM for cm in row)}}};
        unsigned long pulseIn(uint8_t, uint8_t, unsigned long timeout) {{
            static unsigned next = 0;
            static unsigned long last_ping = 0, shortest = -1UL, longest = 0;
            unsigned long now = micros();
            if (next > 0) {{
                shortest = min(shortest, now - last_ping);
                longest = max(longest, now - last_ping);
            }}
            last_ping = now;
            if (next == {3 * len(SONAR_RANGES_CM)}) {{
                Serial.print(shortest); Serial.print(' '); Serial.println(longest); Serial.flush(); cli(); sleep_mode();
            }}
            delayMicroseconds(echoes[next] ? echoes[next] : timeout);
            return echoes[next++];
        }}""")
    core = ARDUINO_DIRECTORY / "cores/arduino"
    flags = [
        "-mmcu=atmega328p",
        "-DF_CPU=16000000L",
        "-DDECIMAL_DIG=9",
        "-Os",
        "-ffunction-sections",
        "-fdata-sections",
    ]
    flags += [f"-I{core}", f"-I{ARDUINO_DIRECTORY / 'variants/standard'}"]
    run_process("avr-gcc", *flags, "-c", *(path for path in core.glob("*.c") if "pulse" not in path.name))
    sources = [core / f"{name}.cpp" for name in ("main", "HardwareSerial", "HardwareSerial0", "Print", "abi")]
    run_process(
        "avr-g++",
        *flags,
        "-std=gnu++11",
        "-include",
        "Arduino.h",
        "-Wl,--gc-sections",
        "-o",
        "car.elf",
        "sketch.cpp",
        "echoes.cpp",
        *sources,
        *Path().glob("*.o"),
    )
    flash, data, bss = map(int, run_process("avr-size", "car.elf").split()[6:9])
    process = subprocess.run(
        ["simavr", "-m", "atmega328p", "-f", "16000000", "car.elf"], capture_output=True, text=True, timeout=60
    )
    lines = [re.findall(r"-?\d+\.?\d*", re.sub(r"\x1b\[\d+m", "", line)) for line in process.stderr.splitlines()]
    rows = np.array([line for line in lines if len(line) == 5], float)
    intervals_us = [float(value) for value in [line for line in lines if line][-1]]
    print(f"{flash + data} bytes of flash and {data + bss} of static RAM; pings were {intervals_us} microseconds apart")
    assert rows[:, :3] == pytest.approx(np.array(SONAR_RANGES_CM), abs=1e-3)
    assert rows[:, 3:] == pytest.approx(compute_expected_commands(SONAR_RANGES_CM), abs=1e-4)
    assert intervals_us == pytest.approx([100_000 / 3] * 2, abs=300), "expected 3 evenly spaced pings per 0.1 s step"

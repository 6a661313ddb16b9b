"""Every export, and every built-in module, agrees with the simulator on NaN, infinite and out-of-range values."""

import functools

import numpy as np
import pytest
import torch
from c_programs import approximate_commands, run_header
from export_runners import SCRIPT_SUFFIXES, get_header_prefix, run_export, unroll_module
from helpers import sample_genes
from torch import nn

import evobot
from evobot.controllers.model import Model, open_model

SUFFIXES = [".pt2", ".pt", ".onnx", *SCRIPT_SUFFIXES]
SENSORS = [{"type": "range", "count": 5, "dropout": 0.2}, {"type": "bumper", "count": 2}, {"type": "speed"}]
ARENA = {"size": [150, 120], "robot": {"sensors": SENSORS}, "episode": {"seconds": 3, "end_on": []}}
BUILT_IN_CONTROLLERS = {
    "dense": {"hidden": [3], "input_center": 0.5},
    "recurrent dense": {"hidden": [3], "recurrent": True},
    "rays": {"type": "rays"},
    "ctrnn": {"type": "ctrnn", "units": 3},
    "gru": {"type": "gru", "units": 3},
}


class Accumulator(nn.Module):
    """A module whose commands exceed [-1, 1], and whose state retains a NaN or an infinity."""

    state_size = 2

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(9, 2)

    def forward(self, readings, state):
        state = 0.5 * state + self.linear(readings)
        return 2 * state, state


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.gain = nn.Parameter(torch.ones(1))

    def forward(self, readings):
        return self.function(self.gain * readings)


class NanState(nn.Module):
    """A module whose state is NaN after any step whose first reading is 1."""

    state_size = 2

    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(2))

    def forward(self, readings, state):
        return 0.1 * state + 0.2, state + self.gain * (0.999 - readings[:, :1]).sqrt()


def record_episode(model):
    """Return the simulator's readings, and its commands as the drive clips them."""
    source = model.chromosome if model.is_compiled else model.build_module()
    result = evobot.evaluate(model.world, source, starts=1, seconds=3, record=True)
    step_count = result.steps[0, 0]
    commands = result.commands[0, 0, :step_count]
    if model.world.kind == "arena":
        commands = np.nan_to_num(commands).clip(-1, 1)
    return result.readings[0, 0, :step_count], commands


def corrupt_readings(world, readings):
    """Replace `blank` readings by NaN in every fourth step, and `low` and `high` readings by out-of-range values."""
    low, high, blank = np.array([(entry.low, entry.high, entry.blank) for entry in world.inputs], "f4").T
    step_indices = np.arange(len(readings))[:, None]
    excess = np.array([np.inf, 0.5, 1e30], "f4")[step_indices % 3]
    corrupted = np.where(readings == high, high + excess, np.where(readings == low, low - excess, readings))
    return np.where((readings == blank) & (step_indices % 4 == 1), np.float32("nan"), corrupted)


@functools.cache
def make_case(kind):
    """Return a model, invalid readings, and the simulator's commands for the equivalent valid readings."""
    if kind == "bot":
        model = open_model("dino-bot")
        readings = np.tile(np.float32([310, 250, 340, 190, 20]), (16, 1))
        readings[np.arange(15), np.arange(15) % 5] = np.repeat([np.nan, np.inf, -np.inf], 5)
        low, high, blank = np.array([(entry.low, entry.high, entry.blank) for entry in model.world.inputs], "f4").T
        valid_readings = np.where(np.isnan(readings), blank, readings).clip(low, high)
        return model, readings, unroll_module(model.build_module(), valid_readings, 0)  # the simulator runs this module
    if kind == "runner":
        model = open_model("dino-chrome")
    elif kind == "custom":
        module = evobot.unflatten(Accumulator(), np.random.default_rng(1).normal(0, 0.3, 20))
        model = Model.from_module(evobot.load_world(ARENA), module)
    else:
        world = evobot.load_world(ARENA | {"controller": BUILT_IN_CONTROLLERS[kind]})
        model = Model.from_genes(world, sample_genes(world, 1, scale=0.5)[0])
    readings, commands = record_episode(model)
    return model, corrupt_readings(model.world, readings), commands


KINDS = [*BUILT_IN_CONTROLLERS, "runner", "bot", "custom"]


@pytest.mark.parametrize(
    ("kind", "suffix"), [(kind, suffix) for kind in KINDS for suffix in SUFFIXES if (kind, suffix) != ("bot", ".pt")]
)
def test_export_matches_simulator_on_invalid_readings(kind, suffix):
    model, readings, expected = make_case(kind)
    assert {"nan", "inf", "-inf"} <= set(map(str, readings.ravel()))
    assert run_export(model, suffix, readings) == approximate_commands(expected)


def test_header_handles_invalid_readings_with_fast_math():
    model, readings, expected = make_case("gru")
    evobot.export(model, "model.h")
    assert run_header(get_header_prefix(), readings, has_state=True, flags=["-Ofast"]) == approximate_commands(expected)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "custom"])
def test_built_in_module_matches_simulator_on_invalid_readings(kind):
    model, readings, expected = make_case(kind)
    module = evobot.load_model(model)
    assert unroll_module(module, readings, getattr(module, "state_size", 0)) == approximate_commands(expected)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_commands_are_clipped_and_nan_commands_are_zero(suffix):
    model = Model.from_module(evobot.load_world(ARENA), Function(lambda x: 4.2 * x[:, 7:].relu().sqrt() / x[:, 7:]))
    readings = np.zeros((2, 9), "f4")
    readings[:, 7:] = [[1, 0], [-1, 0.25]]
    assert run_export(model, suffix, readings).tolist() == [[1, 0], [0, 1]]


def test_bare_linear_layer_is_clipped():
    module = evobot.unflatten(nn.Linear(16, 2), [0] * 32 + [4.2, -4.2])
    model = Model.from_module(evobot.load_world("arena"), module)
    assert run_export(model, ".py", np.zeros((1, 16), "f4")).tolist() == [[1, -1]]


@pytest.mark.parametrize("suffix", [".pt", *SCRIPT_SUFFIXES])
def test_nan_state_is_reset_as_in_simulator(suffix):
    model = Model.from_module(evobot.load_world(ARENA), NanState())
    readings, simulated = record_episode(model)
    expected, state = [], 0.0
    for reading in readings[:, 0]:
        expected.append([min(0.1 * state + 0.2, 1)] * 2)
        state = 0.0 if reading > 0.999 else state + (0.999 - reading) ** 0.5
    assert 1 in readings[:-1, 0]
    assert simulated == approximate_commands(np.array(expected))
    assert run_export(model, suffix, readings) == approximate_commands(np.array(expected))


@pytest.mark.parametrize("suffix", [".h", ".py"])
def test_diverging_state_is_reset_as_in_simulator(suffix):
    """The state is 1, 1e8, 1e16, 1e24 and 1e32, which exceeds the state limit, and then the sequence repeats."""
    controller = {"hidden": [1], "recurrent": True, "activation": "relu", "output": "linear"}
    world = evobot.load_world(ARENA | {"controller": controller})
    model = Model.from_genes(world, np.array([0] * 9 + [1e8, 1, 0.5, -1e-24, 0, 0.5]))
    readings, simulated = record_episode(model)
    expected = np.tile([[0.5, 0.5], [1, 0.5], [1, 0.5], [1, -0.5], [1, -1]], (6, 1))
    assert simulated == approximate_commands(expected)
    assert run_export(model, suffix, readings) == approximate_commands(expected)


@pytest.mark.parametrize("suffix", [".pt", ".py"])
def test_runner_runs_when_command_is_nan(suffix):
    """The commands select ducking if the NaN is ignored."""
    module = Function(lambda x: torch.cat([(-1 - x[:, 4:]).sqrt(), x[:, 4:] * 0 + 2, x[:, 4:] * 0], -1))
    model = Model.from_module(evobot.load_world("dino"), module)
    readings, _ = record_episode(model)
    assert (readings[:, 0] == readings[0, 0]).all()
    assert readings[0, 0] < 350  # the top of a ducking dino
    assert run_export(model, suffix, readings[:1]).tolist() == [[0, 0, 1]]


def compute_extreme_values(x):
    """Return one value for each case. All are in [-1, 1] or NaN, so that clipping masks no mismatch."""
    first, second = x[:, :1], x[:, 1:2]

    def normalize(a, b):
        return a / (a + b)

    cases = [
        normalize((-60 - first).exp(), (-60 - second).exp()),
        normalize((80 + first).exp(), (80 + second).exp()),
        normalize((-100 - first).exp(), (-100 - second).exp()),  # subnormal
        normalize((-110 - first).exp(), (-110 - second).exp()),  # 0 / 0
        normalize((90 + first).exp(), (90 + second).exp()),  # inf / inf
        normalize((-60 - first).sigmoid(), (-60 - second).sigmoid()),
        1e7 * (1e-7 * first).tanh(),
        1e20 * (1e-20 * first * 1e-20).sqrt(),
        (first - 2).sqrt() + 0.5,
        (first - 2).sqrt().relu() + 0.5,
        (first / (0 * first)).sqrt().tanh(),
        (-first / (0 * first)).exp() + 0.5,
        first.clamp(0.9, 0.1),
        torch.where(first > 2, first, -torch.inf) * 0 + 0.5,
        torch.where(first > 2, first, torch.nan) + 0.5,
    ]
    return torch.cat(cases, -1)


@pytest.mark.parametrize("suffix", SCRIPT_SUFFIXES)
def test_math_functions_match_torch_over_float32_range(suffix):
    """A one-hot vector in the readings selects the case."""

    def select_case(x):
        cases = compute_extreme_values(x[:, 15:])
        return torch.where(x[:, :15] > 0, cases, 0.0).sum(-1, True) + 0 * x[:, :2]

    world = evobot.load_world(ARENA, {"robot.sensors": [{"type": "range", "count": 17}]})
    readings = np.hstack([np.eye(15), np.tile([0.3, 0.8], (15, 1))]).astype("f4")
    expected = select_case(torch.tensor(readings)).nan_to_num(0).numpy()
    assert expected[0, 0] == pytest.approx(1 / (1 + np.exp(-0.5)), abs=1e-5)
    assert run_export(Model.from_module(world, Function(select_case)), suffix, readings) == approximate_commands(
        expected
    )

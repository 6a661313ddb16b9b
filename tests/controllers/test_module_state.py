"""A custom module's complete state is saved and restored, and the caller's module is never modified."""

import copy
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import DATA, SHORT_RUN_OVERRIDES
from torch import nn

import evobot
from evobot import InputError

SHORT = SHORT_RUN_OVERRIDES | {"episode.growth": 0, "evolution.generations": 2}
READINGS = torch.rand(9, 16, generator=torch.Generator().manual_seed(0))
KEEPERS = {
    "buffer": lambda module, values: module.register_buffer("projection", values),
    "buffer that is not persistent": lambda module, values: module.register_buffer("projection", values, False),
    "frozen parameter": lambda module, values: setattr(module, "projection", nn.Parameter(values, False)),
    "attribute": lambda module, values: setattr(module, "projection", values),
    "numpy": lambda module, values: setattr(module, "projection", values.numpy()),
    "list": lambda module, values: setattr(module, "projection", list(values)),
}


class Projected(nn.Module):
    def __init__(self, keeper="buffer"):
        super().__init__()
        KEEPERS[keeper](self, torch.randn(16, 12))
        self.middle, self.out = nn.Linear(12, 4).requires_grad_(False), nn.Linear(4, 2)

    def forward(self, readings):
        kept = self.projection
        projection = torch.stack(kept) if isinstance(kept, list) else torch.as_tensor(kept)
        return self.out(self.middle(readings @ projection).tanh()).tanh()


@pytest.mark.parametrize("checkpoint_writer", KEEPERS)
def test_module_arrays_survive_save_resume_and_warm_start(checkpoint_writer):
    module = Projected(checkpoint_writer)
    first = evobot.evolve("arena", controller=module, changes=SHORT, out="run")
    assert len(first.chromosome) == 10 and torch.equal(first.champion.middle.weight, module.middle.weight)
    assert torch.equal(
        evobot.load_model("run", controller=Projected(checkpoint_writer))(READINGS), first.champion(READINGS)
    )
    for source in ("run", first.champion):
        initial = evobot.evolve(
            first.world, controller=Projected(checkpoint_writer), start_from=source, callback=lambda run: True
        )
        assert initial.fitness >= first.fitness and torch.equal(initial.champion.middle.bias, module.middle.bias)
    longer = SHORT | {"evolution.generations": 4}
    resumed = evobot.evolve("arena", controller=Projected(checkpoint_writer), changes=longer, out="run", resume=True)
    assert resumed.history == evobot.evolve("arena", controller=module, changes=longer).history
    assert (
        evobot.assess("run", controller=Projected(checkpoint_writer)).fitness
        == resumed.fitness
        == resumed.latest_history_row["champion"]
    )


def test_format_1_run_preserves_buffers_and_evolved_parameters():
    shutil.copytree(DATA / "format-1/custom", "run")
    assert evobot.assess("run", controller=Projected()).fitness == pytest.approx(202.8, rel=0.02)
    for last in (4, 5):
        overrides = {"evolution.generations": last}
        run = evobot.evolve("arena", controller=Projected(), changes=overrides, out="run", resume=True)
        assert len(run.chromosome) == 62 and run.fitness > 198


def test_module_without_trainable_parameters_raises_error():
    with pytest.raises(InputError, match="requires_grad=False"):
        evobot.evolve("arena", controller=nn.Linear(16, 2).requires_grad_(False))


def test_input_module_is_not_modified():
    run, actual = evobot.evolve("arena", controller=Projected(), changes=SHORT, out="run"), Projected()
    before = copy.deepcopy(actual.state_dict())
    assert evobot.assess("run", controller=actual).fitness == run.fitness
    assert evobot.evaluate(run.world, "run", controller=actual).fitness[0] == run.fitness
    evobot.export("run", "run.pt", controller=actual)
    evobot.evolve("arena", controller=actual, changes=SHORT, resume="run")
    for suffix in ("png", "gif"):
        images = [
            evobot.render(run.world, f"a.{suffix}", model, controller=controller, seconds=0.5, width=200).content
            for model, controller in (("run", actual), (run.model, None), (run.champion, None), (actual, None))
        ]
        assert images[0] == images[1] == images[2] != images[3]
    assert actual.training and all(torch.equal(before[name], value) for name, value in actual.state_dict().items())


class SharedLayerModule(nn.Module):
    def __init__(self):
        super().__init__()
        shared, tied = nn.Linear(16, 16), nn.Linear(16, 16)
        tied.weight = shared.weight
        self.layers = nn.Sequential(shared, nn.Tanh(), shared, nn.Tanh(), tied, nn.Linear(16, 2))

    def forward(self, readings):
        self.last = self.layers(readings)  # write-only, so it is not recurrent state
        return self.last.tanh()


def test_shared_layer_is_evolved_once_and_saved():
    module = SharedLayerModule()
    module(READINGS)
    run = evobot.evolve("arena", controller=module, changes=SHORT, out="run")
    loaded = evobot.load_model("run", controller=SharedLayerModule())
    result = evobot.evaluate(run.world, loaded, record=True)
    assert len(run.chromosome) == 272 + 16 + 34 and result.fitness[0] == run.fitness
    expected = loaded(torch.tensor(result.readings[0, 0])).detach().numpy()
    assert result.commands[0, 0] == pytest.approx(expected, abs=1e-3)
    assert torch.equal(pickle.loads(pickle.dumps(run)).champion(READINGS), loaded(READINGS))


class AttributeStateModule(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.linear, self.step, self.h, self.seen = nn.Linear(16, 2), step, 0, []
        self.register_buffer("total", torch.zeros(1))

    def forward(self, readings):
        return self.step(self, self.linear(readings))


def apply_leaky_state(module, out):
    module.h = 0.5 * module.h + out
    return module.h


def apply_delay(module, out):
    out, module.h = out + module.h, out
    return out


def count_calls(module, out):
    module.h += 1
    return out * (module.h > 50)


def store_output(module, out):
    module.seen.append(out)
    return module.seen[max(0, len(module.seen) - 20)]


def add_in_place(module, out):
    module.total += 1
    return out


@pytest.mark.parametrize("step", [apply_leaky_state, apply_delay, count_calls, store_output, add_in_place])
def test_attribute_state_in_module_raises_error(step):
    with pytest.raises(InputError, match=r"retains state.*state_size"):
        evobot.evaluate("arena", np.zeros(34), controller=AttributeStateModule(step))


def test_stochastic_module_is_accepted():
    noisy = AttributeStateModule(lambda module, out: out + torch.randn_like(out))
    assert evobot.evaluate("arena", np.zeros(34), controller=noisy).measures["path_length"].all()


@pytest.mark.parametrize(
    "edit",
    [
        lambda module: module.layers.__setitem__(1, nn.ReLU()),
        lambda module: module.layers.__setitem__(2, nn.Sequential(nn.Linear(4, 9), nn.Linear(9, 2))),
        lambda module: module.scale.mul_(3),
        lambda module: module.layers[2].register_forward_hook(lambda layer, given, result: -result),
        lambda module: module.layers[2].bias.data.add_(2),
    ],
)
def test_modified_built_in_module_is_scored_and_exported(edit):
    module = evobot.load_model("arena")
    edit(module)
    expected = evobot.evaluate("arena", evobot.flatten(module), controller=module).fitness[0]
    assert evobot.assess(module).fitness == pytest.approx(expected, rel=1e-3) != evobot.assess("arena").fitness
    evobot.export(module, "edited.pt2")
    assert torch.allclose(torch.export.load("edited.pt2").module()(READINGS), module(READINGS), atol=1e-5)


def test_frozen_built_in_module_matches_its_model():
    assert evobot.assess(evobot.load_model("arena").requires_grad_(False)).fitness == evobot.assess("arena").fitness


@pytest.mark.filterwarnings("error")
def test_assess_without_python_fitness_emits_warning():
    def compute_max_x(measures):
        return measures["x"]

    run = evobot.evolve("arena", changes=SHORT, fitness=compute_max_x, out="run")
    assert evobot.assess("run", fitness=compute_max_x).fitness == run.fitness
    for model in (Path("run"), run.model, run.champion):
        with pytest.warns(UserWarning, match="trained for the Python function compute_max_x"):
            evobot.assess(model)

"""Compiled networks compared with torch; custom modules and fitness functions."""

import numpy as np
import pytest
import torch
from helpers import SHORT_RUN_OVERRIDES, sample_genes
from torch import nn

import evobot
from evobot import InputError

CONTROLLERS = [
    {},
    {"hidden": [], "output": "linear"},
    {"hidden": [20, 7, 3], "activation": "relu", "output": "tanh", "bias": False},
    {"hidden": [6, 3], "activation": "tanh", "recurrent": True, "input_center": 0.5, "input_scale": 0.25},
]


def replay(module, readings):
    """Return the commands for (episodes, steps, inputs) readings."""
    readings, commands = torch.tensor(readings), []
    with torch.no_grad():
        if not hasattr(module, "state_size"):
            return module(readings).numpy()
        state = torch.zeros(len(readings), module.state_size)
        for step in readings.unbind(1):
            command, state = module(step, state)
            commands.append(command)
    return torch.stack(commands, 1).numpy()


@pytest.mark.parametrize("controller", CONTROLLERS)
@pytest.mark.parametrize("rays", [16, 5, 43])
def test_compiled_net_matches_torch(controller, rays):
    world = evobot.load_world(
        "notebook", {"controller": controller, "robot.sensors": [{"type": "range", "count": rays}]}
    )
    chromosomes = sample_genes(world, 20, scale=0.4)
    result = evobot.evaluate(world, chromosomes, record=True)
    for genes, readings, commands in zip(chromosomes, result.readings, result.commands, strict=True):
        assert np.abs(replay(evobot.unflatten(evobot.make_controller(world), genes), readings) - commands).max() < 1e-5


def test_chromosome_follows_parameter_order():
    module = evobot.unflatten(evobot.make_controller("arena"), np.arange(78))
    assert [tuple(p.shape) for p in module.parameters()] == [(4, 16), (4,), (2, 4), (2,)]
    assert (module.layers[0].weight[1, 2], module.layers[2].bias[0]) == (18, 76)
    assert evobot.flatten(module).tolist() == list(range(78))


def test_large_genes_produce_finite_measures():
    world = evobot.load_world("arena", {"controller": CONTROLLERS[2] | {"output": "linear"}})
    assert np.isfinite(evobot.evaluate(world, sample_genes(world, 50, scale=1e30), record=True).poses).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"chromosomes": np.zeros((3, 77))}, r"chromosomes: each row should have 78 numbers.*\(3, 77\)"),
        ({"chromosomes": [[0] * 77 + [np.nan]]}, r"chromosomes\[0\]\[77\]: should be finite"),
        ({"chromosomes": [[0] * 78, [0]]}, "chromosomes: should be rows"),
        ({"starts": [[50, 50, 0], [1, 1, 0]]}, r"starts\[1\].*not inside"),
        ({"starts": 0}, "starts"),
        ({"seconds": -1}, "seconds"),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
        ({"seconds": 100_000, "record": True, "starts": 99}, "Record fewer or shorter"),
        ({"fitness": lambda measures: 1.0}, r"fitness: must return shape \(population, starts\)"),
        ({"fitness": lambda measures, pose: 1.0}, "did you mean 'poses'"),
        ({"controller": nn.Linear(15, 2)}, "cannot accept this world's 16 inputs"),
        ({"controller": nn.Linear(16, 3)}, r"must return shape \(7, 2\) \(outputs: forward, turn\), not \(7, 3\)"),
    ],
)
def test_invalid_evaluate_argument_raises_error(arguments, message):
    with pytest.raises(InputError, match=message):
        evobot.evaluate("arena", **{"chromosomes": np.zeros(78)} | arguments)


def test_evaluate_accepts_single_or_empty_population_and_custom_starts():
    assert evobot.evaluate("arena", np.zeros((0, 78))).fitness.shape == (0,)
    result = evobot.evaluate("arena", [0] * 76 + [-40, 0], starts=[[20, 20, 0], [20, 20, 90]], seconds=1)
    assert result.fitness == pytest.approx([22]) and result.measures["y"][0] == pytest.approx([20, 31])


class DenseNetCopy(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(16, 4), nn.Linear(4, 2)

    def forward(self, readings):
        return 1 - 2 * self.second(self.first(readings).sigmoid()).sigmoid()


class Branching(DenseNetCopy):
    def forward(self, readings):
        return super().forward(readings) if readings.sum().item() >= 0 else readings[:, :2]


class StatefulModule(nn.Module):
    state_size = 6

    def __init__(self):
        super().__init__()
        self.cell, self.norm, self.out = nn.LSTMCell(16, 3), nn.LayerNorm(3), nn.Linear(3, 2)

    def forward(self, readings, state):
        hidden, cell = self.cell(readings, state.chunk(2, dim=-1))
        return self.out(self.norm(hidden) + hidden).tanh(), torch.cat([hidden, cell], dim=-1)


@pytest.mark.parametrize(("module", "count"), [(DenseNetCopy, 500), (Branching, 20)])
def test_custom_module_matches_built_in_scores(module, count):
    chromosomes = sample_genes("arena", count)
    custom, built_in = (
        evobot.evaluate("arena", chromosomes, controller=controller).fitness for controller in (module(), None)
    )
    assert np.mean(np.isclose(custom, built_in, rtol=1e-3)) >= 0.99


def test_recurrent_net_matches_torch():
    world = evobot.load_world("notebook", {"controller": CONTROLLERS[3], "robot.speed_step": 0, "robot.turn_step": 0})
    chromosomes = sample_genes(world, 30, scale=0.3)
    custom, built_in = (
        evobot.evaluate(world, chromosomes, controller=c).fitness for c in (evobot.make_controller(world), None)
    )
    assert custom == pytest.approx(built_in, rel=1e-3)


def test_stateful_module_trains_saves_loads_and_exports():
    module = StatefulModule()
    before, overrides = (
        evobot.flatten(module),
        SHORT_RUN_OVERRIDES | {"evolution.population": 12, "evolution.generations": 3, "episode.growth": 0},
    )
    run = evobot.evolve("arena", controller=module, changes=overrides, out="run")
    assert (evobot.flatten(module) == before).all()
    assert evobot.evaluate(run.world, run.chromosome, controller=module).fitness.item() == pytest.approx(run.fitness)
    with pytest.raises(InputError, match=r"only the weights of a custom StatefulModule module.*controller="):
        evobot.load_model("run")
    with pytest.raises(InputError, match="shapes do not match"):
        evobot.load_model("run", controller=DenseNetCopy())
    loaded = evobot.load_model("run", controller=StatefulModule())
    result = evobot.evaluate(run.world, loaded, record=True)
    assert result.fitness[0] == pytest.approx(run.fitness, rel=1e-4)
    evobot.export("run", "run.pt2", controller=StatefulModule())
    commands, _ = torch.export.load("run.pt2").module()(torch.tensor(result.readings[0, :, 0]), torch.zeros(5, 6))
    assert commands.detach().numpy() == pytest.approx(result.commands[0, :, 0], abs=1e-5)


def test_fitness_function_receives_requested_trajectories():
    def compute_max_x(measures, poses, steps):
        assert (steps == np.round(measures["seconds"] * 10)).all()
        return poses[..., 0].max(axis=-1)

    chromosomes = sample_genes("arena", 9)
    expected = evobot.evaluate("arena", chromosomes, record=True).poses[..., 0].max(axis=-1).sum(axis=1)
    assert evobot.evaluate("arena", chromosomes, fitness=compute_max_x).fitness == pytest.approx(expected)
    run = evobot.evolve(
        "arena",
        changes=SHORT_RUN_OVERRIDES | {"episode.growth": 0},
        fitness=lambda measures: -measures["path_length"].max(axis=1),
    )
    assert -3 < run.fitness <= 0


@pytest.mark.parametrize("starts", [1, 5, 16])
def test_custom_module_score_is_independent_of_population(starts):
    module = nn.Sequential(nn.Linear(16, 7), nn.LayerNorm(7), nn.Sigmoid(), nn.Linear(7, 2), nn.Tanh())
    world, rng = (
        evobot.load_world({"size": [120, 100], "episode": {"seconds": 3}, "controller": {"type": "dense"}}),
        np.random.default_rng(0),
    )
    genes = rng.normal(size=(150, len(evobot.flatten(module))))

    def record_paths(rows):
        return evobot.evaluate(world, genes[rows], controller=module, starts=starts).measures["path_length"]

    complete = record_paths(np.arange(150))
    for size in (1, 2, 3, 17, 101):
        rows = rng.permutation(150)[:size]
        assert (record_paths(rows) == complete[rows]).all()


def test_model_and_built_in_module_are_interchangeable():
    run = evobot.evolve("notebook")
    assert evobot.assess(run.champion).fitness == run.fitness == evobot.evaluate("notebook", run.model).fitness[0]
    assert evobot.evaluate("notebook", run.champion).fitness[0] == pytest.approx(run.fitness, rel=1e-3)
    for model in (run.champion, run.model):
        with pytest.raises(InputError, match="trained with different sensors"):
            evobot.evaluate("arena", model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fitness": lambda poses: poses}, "first parameter is always the measures"),
        ({"fitness": lambda: 0}, "first parameter is always the measures"),
        ({"search": evobot.GA}, r"as in GA\(\.\.\.\), and not the class"),
    ],
)
def test_invalid_evolve_argument_raises_error(options, message):
    with pytest.raises(InputError, match=message):
        evobot.evolve("notebook", **options)

"""Seeded property tests that compare each duplicate implementation of a computation with the primary one.

Validation may not import the simulator, and formulas are evaluated in three contexts, so the implementations
cannot share code.
"""

import numpy as np
import pytest
from helpers import run_commands, sample_commands

import evobot
from evobot.expressions.formula import OPERATIONS, Formula, Scope
from evobot.geometry.entities import get_permanent_walls
from evobot.validation.obstacle_feasibility import compute_jump_trajectories
from evobot.validation.travel_time import compute_route_lower_bounds

JUMP, _, RUN = np.eye(3)
TEMPLATES = [
    *(f"{{}} {operator} {{}}" for operator in ("+", "-", "*", "/", "**", "<", "<=", "==", "!=", "and", "or")),
    *(f"{function}({{}})" for function in ("abs", "sqrt", "floor", "exp", "log", "sin", "cos", "-", "not")),
    "min({}, {})",
    "max({}, {})",
    "where({}, {}, {})",
    "clip({}, {}, {})",
]
SCOPE = Scope(("x", "y"))


def sample_operand(rng, depth):
    if depth == 0:
        return f"({rng.choice(['x', 'y', 'x - y', '0', '0.5', '2', '-3'])})"
    return f"({rng.choice(TEMPLATES).format(*(sample_operand(rng, rng.integers(depth)) for _ in range(3)))})"


def sample_formulas(rng):
    """Return two formulas for each template, with random operands."""
    texts = [template.format(*(sample_operand(rng, rng.integers(3)) for _ in range(3))) for template in TEMPLATES * 2]
    return [Formula(text, SCOPE) for text in texts]


def test_templates_use_every_operation():
    formulas = [Formula(template.format("x", "y", "x"), SCOPE) for template in TEMPLATES]
    assert {formula.tree[0] for formula in formulas} == OPERATIONS.keys()


@pytest.mark.parametrize("seed", range(4))
def test_scalar_formulas_match_numpy(seed):
    rng = np.random.default_rng(seed)
    samples = [0.0, -0.0, np.inf, -np.inf, np.nan, *rng.normal(0, 10, 4).tolist()]
    pairs = [(x, y) for x in samples for y in samples]
    values = dict(zip("xy", np.transpose(pairs), strict=True))
    for formula in sample_formulas(rng):
        actual = list(map(formula.compile_scalar_function(("x", "y")), pairs))
        np.testing.assert_allclose(actual, formula(values), rtol=1e-12, err_msg=formula.text)


@pytest.mark.parametrize("seed", range(2))
def test_bytecode_formulas_match_numpy(seed):
    rng = np.random.default_rng(seed)
    formulas = sample_formulas(rng)
    sensors = [{"type": "formula", "formula": formula.text} for formula in formulas]
    world = {"size": [200, 100], "robot": {"sensors": sensors}, "episode": {"end_on": []}}
    _, recording = run_commands(world, sample_commands(rng, 3, 20))
    values = {"x": recording.poses[:, :-1, 0, 0], "y": recording.poses[:, :-1, 0, 1]}
    for index, formula in enumerate(formulas):
        expected = np.clip(np.nan_to_num(formula(values)), -1e6, 1e6)  # as a formula sensor limits its reading
        np.testing.assert_allclose(recording.readings[..., index], expected, 1e-5, 1e-6, err_msg=formula.text)


@pytest.mark.parametrize("scale", [1, 3], ids=["small", "large"])
@pytest.mark.parametrize("seed", range(3))
def test_travel_time_bound_is_just_below_simulated_route(seed, scale):
    rng = np.random.default_rng(seed)
    first_end, second_end = rng.uniform(180, 250, 2)
    partitions = scale * np.array([[[130, 0], [130, first_end]], [[270, 300], [270, 300 - second_end]]])
    starts = scale * rng.uniform([20, 20], [110, 280], (8, 2))
    goal = scale * rng.uniform([300, 30], [370, 270])
    data = {
        "size": [400 * scale, 300 * scale],
        "walls": [{"type": "line", "points": points} for points in partitions],
        "robot": {"body": {"type": "circle", "radius": 10}},
        "starts": np.pad(starts, ((0, 0), (0, 1))),
        "goal": {"center": goal},
    }
    world = evobot.load_world(data)
    simulation, _ = run_commands(world, np.zeros((len(starts), 1, 2)))
    bounds = compute_route_lower_bounds(get_permanent_walls(world), world.robot.half_width / 2, starts, goal)
    ratios = bounds / simulation.measures["route_distance"]
    assert ratios.max() <= 1
    assert ratios.min() > 0.85  # the bound loses 8% for its eight directions, and uses half the clearance


@pytest.mark.parametrize("whole_pixels", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_jump_arcs_match_simulated_flight(seed, whole_pixels):
    rng = np.random.default_rng(seed)
    speed = rng.uniform(5, 30)
    cut = {"speed": rng.uniform(2, 8), "above": rng.uniform(20, 60), "ceiling": 90 if seed % 2 else None}
    dino = {"jump": rng.uniform(20, 35), "jump_gain": rng.uniform(0, 0.2), "gravity": rng.uniform(2, 4), "cut": cut}
    data = {
        "kind": "runner",
        "dino": dino,
        "speed": {"start": speed, "gain": 0},
        "timing": {"whole_pixels": whole_pixels},
        "obstacles": [{"name": "cloud", "widths": [10], "bottom": 900, "top": 910}],
    }
    world = evobot.load_world(data)
    held_arc, shortest_arc = compute_jump_trajectories(world.dino, speed, whole_pixels)
    commands = np.tile(JUMP, (2, len(held_arc), 1))
    commands[1, np.argmax(held_arc > cut["above"]) :] = RUN
    heights = run_commands(world, commands)[1].poses[:, :, 0, 1]
    for episode, arc in enumerate([held_arc, shortest_arc]):
        np.testing.assert_allclose(heights[episode, : len(arc)], np.maximum(arc, 0), atol=1e-3)

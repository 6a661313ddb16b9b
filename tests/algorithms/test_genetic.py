"""The GA's operators have their expected statistics."""

import numpy as np
import pytest

import evobot
from evobot import InputError
from evobot.algorithms import operators
from evobot.config.algorithms import Crossover, Genes, Mutation, Selection


def compute_fractions(fitness, **selection):
    picks = operators.select_parents(Selection(**selection), np.random.default_rng(0), np.array(fitness, float), 40_000)
    return pytest.approx(np.bincount(picks, minlength=len(fitness)) / 40_000, abs=0.01)


def test_selection_matches_expected_distribution():
    assert compute_fractions([1, 3, 0, 4], type="roulette") == [1 / 8, 3 / 8, 0, 1 / 2]
    assert compute_fractions([-5, -4, -2, -np.inf], type="roulette") == [0, 1 / 4, 3 / 4, 0]
    assert compute_fractions([0, 0, -np.inf], type="roulette") == [1 / 2, 1 / 2, 0]
    assert compute_fractions([-np.inf, -np.inf], type="roulette") == [1 / 2, 1 / 2]
    assert compute_fractions([1e308, 1e308, -1e308], type="roulette") == [1 / 2, 1 / 2, 0]
    assert compute_fractions([1, 9, 5, 7], type="top", size=2) == [0, 1 / 2, 0, 1 / 2]
    assert compute_fractions([1, 2, 3, 4], type="tournament", size=2) == [1 / 16, 3 / 16, 5 / 16, 7 / 16]


def test_crossover_combines_parent_genes():
    first_parents, second_parents, rng = np.zeros((4000, 10), "f4"), np.ones((4000, 10), "f4"), np.random.default_rng(0)
    children = operators.apply_crossover(Crossover(type="one-point", rate=0.6), rng, first_parents, second_parents)
    assert (np.diff(children) >= 0).all() and not children[:, 0].any()
    assert np.bincount(children.sum(axis=1).astype(int)) / 4000 == pytest.approx([0.4] + [0.6 / 9] * 9, abs=0.02)
    assert operators.apply_crossover(Crossover(type="uniform", rate=1), rng, first_parents, second_parents).mean(
        axis=0
    ) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("kind", "mean", "deviation"), [("gaussian", 10, 0.5), ("uniform", 10, 0.5 / 3**0.5), ("redraw", 0, 2 / 3**0.5)]
)
def test_mutation_matches_rate_and_scale(kind, mean, deviation):
    children = np.full((1000, 100), 10, "f4")
    mutated = operators.apply_mutation(
        Mutation(type=kind, rate=0.3), Genes(type="uniform", scale=2), np.random.default_rng(0), children
    )
    changed = mutated[mutated != children]
    assert (len(changed) / children.size, changed.mean(), changed.std()) == pytest.approx(
        (0.3, mean, deviation), abs=0.02
    )


def breed_second_generation(settings, **functions):
    """Return the offspring of a generation in which chromosome i has genes 100 + i and fitness i."""
    ga = evobot.GA(evobot.load_world("arena", {"evolution": {"population": 30} | settings}), **functions)
    ga.tell(np.tile(100 + np.arange(30.0)[:, None], 78), np.arange(30.0))
    assert (ga.ask() == ga.ask()).all()
    return ga.ask()


def test_elites_are_preserved_and_newcomers_are_sampled():
    population = breed_second_generation({"elites": 0.1, "newcomers": 0.2, "mutation": {"rate": 1}})
    assert (population[:3].T == [129, 128, 127]).all() and (population[3:24] % 1 != 0).any(axis=1).all()
    assert (population[:24] > 90).all() and (population[24:] < 10).all()


def test_islands_are_isolated_and_weakest_restarts():
    population = breed_second_generation({"islands": 3, "restart": 1, "mutation": {"rate": 0}})
    assert (
        (population[:10] < 10).all()
        and set(population[10:20].flat) <= set(range(110, 120))
        and (population[20:] >= 120).all()
    )


def test_custom_operators_replace_defaults():
    own = {
        "genes": lambda rng, shape: np.full(shape, -1),
        "selection": lambda rng, fitness, count: np.full(count, fitness.argmin()),
        "crossover": lambda rng, first_parents, second_parents: first_parents + second_parents,
        "mutation": lambda rng, children: children + 1,
    }
    assert breed_second_generation({"elites": 0, "newcomers": 0.1}, **own)[:, 0].tolist() == [201] * 27 + [-1] * 3
    with pytest.raises(InputError, match=r"mutation: must return an array of shape \(29, 78\), not \(\)"):
        breed_second_generation({}, mutation=lambda rng, children: None)

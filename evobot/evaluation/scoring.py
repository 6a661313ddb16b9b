"""Computes success and fitness from the measures of episodes, with a world's formulas."""

from collections.abc import Callable, Sequence

import numpy as np

from evobot.expressions.formula import Formula
from evobot.sim.state import get_measures_dtype
from evobot.world import World
from evobot.world.compiled import cache_per_world


@cache_per_world
def _get_success_formula(world: World) -> Formula:
    return Formula(world.fitness.success or "0", world.scope, is_success=True)


def compute_success_mask(world: World, measures: dict[str, np.ndarray]) -> np.ndarray:
    """Return whether each episode satisfies `fitness.success`, or all False if the world has none."""
    return _get_success_formula(world).is_met(measures)


def compute_success_rate(world: World, measures: dict[str, np.ndarray]) -> np.ndarray:
    """Return the fraction of successes along the last axis, or NaN in a world with no `fitness.success`."""
    rate = compute_success_mask(world, measures).mean(axis=-1)
    return np.full_like(rate, np.nan) if world.fitness.success is None else rate


@cache_per_world
def get_scoring_formulas(world: World) -> list[Formula]:
    """Return the fitness formula, followed by the behaviour formulas."""
    return [Formula(text, world.scope) for text in (world.fitness.formula, *world.evolution.behaviour)]


@cache_per_world
def get_scalar_fitness_function(world: World) -> Callable[[Sequence[float]], float]:
    """Return the fitness formula as a function of one episode's measures, in the field order of their dtype."""
    return get_scoring_formulas(world)[0].compile_scalar_function(get_measures_dtype(world).names)


def aggregate_scores(world: World, scores: np.ndarray, start_count: int) -> np.ndarray:
    """Return the (population,) fitness of (population, episodes) `scores`, according to `fitness.combine`.

    The result is scaled to `start_count` episodes. Additional episodes only reduce its variance.
    """
    if scores.shape[1] == start_count == 1:
        return scores[:, 0].copy()
    with np.errstate(all="ignore"):
        if world.fitness.combine == "min":
            round_count = max(1, scores.shape[1] // start_count)
            return scores[:, : round_count * start_count].reshape(len(scores), round_count, -1).min(axis=2).mean(axis=1)
        return scores.sum(axis=1) / (scores.shape[1] / (start_count if world.fitness.combine == "sum" else 1))

"""Tests that the evolution strategy restarts after a plateau with no success."""

import numpy as np
import pytest

import evobot
from evobot.algorithms.base import AlgorithmContext, GenerationFeedback
from evobot.algorithms.evolution_strategy import EvolutionStrategy

WORLD = evobot.load_world({"size": [200, 200], "goal": {}, "evolution": {"population": 4}})


def create_strategy():
    return EvolutionStrategy(AlgorithmContext(WORLD, 0, WORLD.gene_count, None, False))


def run_plateau(strategy, success, generation_count):
    """Run generations with constant fitness, which leaves the mean unchanged."""
    for _ in range(generation_count):
        strategy.tell(strategy.ask(), np.zeros(4), np.zeros((4, 0)))
        strategy.update_schedule(GenerationFeedback(1.0, 0.5, success))


@pytest.mark.parametrize(("success", "expected"), [(0.0, True), (0.6, False), (np.nan, False)])
def test_plateau_restarts_only_failing_run(success, expected):
    strategy = create_strategy()
    initial_mean = strategy.state_dict()["mean"]
    run_plateau(strategy, success, 160)
    assert (strategy.state_dict()["mean"] != initial_mean).any() == expected


def test_run_that_never_succeeds_finishes():
    strategy = create_strategy()
    run_plateau(strategy, 0.0, 1400)
    assert strategy.get_progress() == 1


def test_restarted_run_resumes_exactly():
    strategy, resumed = create_strategy(), create_strategy()
    run_plateau(strategy, 0.0, 160)
    resumed.load_state_dict(strategy.state_dict())
    for algorithm in (strategy, resumed):
        algorithm.tell(algorithm.ask(), np.arange(4.0), np.zeros((4, 0)))
    assert np.array_equal(strategy.ask(), resumed.ask())

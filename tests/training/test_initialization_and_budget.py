"""Tests `evolution.initialization` and `evolution.max_steps` with each algorithm."""

import numpy as np
import pytest

import evobot

WORLD = {"size": [200, 200], "goal": {}, "episode": {"seconds": 2, "growth": 0, "end_on": [], "patience": 0}}
ALGORITHMS = ["es", "ga", "cmaes", "novelty", "map-elites"]


def run_search(**evolution):
    return evobot.evolve(WORLD | {"evolution": {"population": 40, "validation": 4, "episodes": 16} | evolution})


@pytest.mark.parametrize(("initialization", "expected_weight"), [("heuristic", 1), ("random", 0)])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_first_generation_is_centred_on_requested_weights(algorithm, initialization, expected_weight):
    run = run_search(algorithm=algorithm, initialization=initialization, generations=0)
    reflex_weights = run.population[:, run.world.gene_slices["reflex.weight"]]
    assert reflex_weights.mean() == pytest.approx(0.5 * expected_weight, abs=0.24)


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "neat"])
def test_run_stops_in_generation_that_reaches_max_steps(algorithm):
    steps = np.array([row["steps"] for row in run_search(algorithm=algorithm, max_steps=50_000).history])
    assert steps[-2] < 50_000 <= steps[-1]
    assert np.diff(steps).min() >= 40 * 16 * 20

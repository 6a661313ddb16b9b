"""Every algorithm checkpoints its state, and resumes from the checkpoint with identical results."""

import numpy as np
import pytest
import safetensors.numpy

import evobot
from evobot.algorithms.base import AlgorithmContext, GenerationFeedback
from evobot.algorithms.external import ExternalAlgorithm, restore_algorithm
from evobot.algorithms.registry import ALGORITHMS, create_algorithm
from evobot.config.algorithms import ALGORITHM_CONFIGS


def create_test_algorithm(name, gene_count):
    world = evobot.load_world({"size": [100, 100], "evolution": {"algorithm": name, "population": 12, "cells": 3}})
    return create_algorithm(AlgorithmContext(world, 1, gene_count, has_custom_module=name != "neat"))


def run_generations(algorithm, generation_count):
    """Return the last generation of a search for the origin, in which the first two genes are the behaviour."""
    for _ in range(generation_count):
        chromosomes = np.asarray(algorithm.ask(), np.float32)
        fitness = -np.square(chromosomes, dtype=float).sum(axis=1)
        algorithm.tell(chromosomes, fitness, 50 + 50 * np.tanh(chromosomes[:, :2], dtype=float))
        algorithm.update_schedule(GenerationFeedback(1e5, float(fitness.max()), 0.5))
    return chromosomes


def serialize_state(state):
    return safetensors.numpy.save({key: np.asarray(array, order="C") for key, array in state.items()})


def test_every_config_has_algorithm():
    assert ALGORITHMS.keys() == ALGORITHM_CONFIGS.keys()


@pytest.mark.parametrize(("gene_count", "generation_count"), [(3, 130), (120, 7)])
@pytest.mark.parametrize("name", ALGORITHMS)
def test_restored_algorithm_continues_exactly(name, gene_count, generation_count):
    original = create_test_algorithm(name, gene_count)
    run_generations(original, generation_count)
    state = original.state_dict()
    expected = run_generations(original, generation_count)  # after `state_dict`, which this must not modify
    restored = create_test_algorithm(name, gene_count)
    restore_algorithm(restored, safetensors.numpy.load(serialize_state(state)))
    assert np.array_equal(run_generations(restored, generation_count), expected)


@pytest.mark.parametrize("name", [name for name in ALGORITHMS if name != "neat"])  # its genomes and species grow
def test_state_size_does_not_grow_with_evaluations(name):
    algorithm = create_test_algorithm(name, 4)
    run_generations(algorithm, 100)
    size = len(serialize_state(algorithm.state_dict()))
    run_generations(algorithm, 400)
    assert len(serialize_state(algorithm.state_dict())) < 1.2 * size


@pytest.mark.parametrize("name", ["cmaes", "novelty", "map-elites"])
def test_score_log_of_format_2_restores_state(name):
    class Wrapper:
        def __init__(self):
            self.algorithm = create_test_algorithm(name, 3)

        def ask(self):
            return self.algorithm.ask()

        def tell(self, chromosomes, fitness, behaviours):
            self.algorithm.tell(chromosomes, fitness, behaviours)

    logged = ExternalAlgorithm(Wrapper())
    run_generations(logged, 9)
    restored = create_test_algorithm(name, 3)
    restore_algorithm(restored, logged.state_dict())
    assert np.array_equal(run_generations(restored, 2), run_generations(logged, 2))


def test_run_is_unchanged_by_later_generations():
    snapshots = []

    def record_call(run):
        snapshots.append((run, run.archive["fitness"].copy()))

    overrides = {"evolution.algorithm": "map-elites", "evolution.generations": 6, "evolution.population": 20}
    evobot.evolve("arena", changes=overrides, callback=record_call)
    first, expected = snapshots[0]
    assert np.array_equal(first.archive["fitness"], expected)
    assert len(first.history) == 1

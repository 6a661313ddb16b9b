"""The novelty search and MAP-Elites archives match those of pyribs."""

import numpy as np
import pytest
from ribs.archives import GridArchive, ProximityArchive

import evobot
from evobot.algorithms.base import AlgorithmContext
from evobot.algorithms.map_elites import MapElites
from evobot.algorithms.novelty import NoveltySearch


def sample_generations(genes, dimensions):
    """Sample generations with ties, behaviours on cell boundaries and out of range, and non-finite fitness."""
    rng = np.random.default_rng(dimensions)
    for size in (3, 40, 40, 40, 200, 40):
        fitness = np.where(rng.random(size) < 0.1, -np.inf, rng.integers(-3, 4, size))
        yield rng.normal(size=(size, genes)).astype("f4"), fitness, rng.normal(0.5, 0.4, (size, dimensions)).round(2)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
@pytest.mark.parametrize("kind", [NoveltySearch, MapElites])
def test_archive_matches_pyribs(kind, dimensions):
    ranges = [[0, 1]] * dimensions
    settings = {"behaviour": ["x"] * dimensions, "behaviour_ranges": ranges, "cells": 5, "novelty_threshold": 0.17}
    world = evobot.load_world({"size": [100, 100], "evolution": settings})
    actual, reference = (
        kind(AlgorithmContext(world, 0, world.gene_count)),
        GridArchive(solution_dim=world.gene_count, dims=[5] * dimensions, ranges=ranges),
    )
    if kind is NoveltySearch:
        reference = ProximityArchive(
            solution_dim=world.gene_count, measure_dim=dimensions, k_neighbors=15, novelty_threshold=0.17
        )
    for chromosomes, fitness, behaviours in sample_generations(world.gene_count, dimensions):
        actual.tell(chromosomes, fitness, behaviours)
        added = reference.add(chromosomes, np.maximum(fitness, -99), behaviours)
        retained, expected = actual.get_archive(), reference.data()
        assert np.array_equal(retained["chromosomes"], expected["solution"])
        assert np.array_equal(np.maximum(retained["fitness"], -99), expected["objective"])
        assert np.array_equal(retained["behaviours"], expected["measures"])
        assert np.array_equal(actual.state_dict()["fitness"], added["novelty"] if kind is NoveltySearch else fitness)

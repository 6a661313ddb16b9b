"""The vectorized ORCA solver matches an exhaustive search over velocities."""

import math

import numba
import numpy as np
import pytest

from evobot.sim.crowd.orca import make_orca_scratch, solve_orca
from evobot.sim.jit.arrays import load_vector, store_vector
from evobot.sim.jit.numba_pipeline import OPTIONS, EntryPointCompiler
from evobot.sim.jit.vector import VECTOR_WIDTH, broadcast

SPEED = 100.0
NEIGHBOUR_COUNT = 9
CANDIDATES = SPEED * np.mgrid[-1:1:301j, -1:1:301j].reshape(2, -1).T
CANDIDATES = CANDIDATES[np.hypot(*CANDIDATES.T) <= SPEED]


@numba.njit(**OPTIONS, pipeline_class=EntryPointCompiler)
def solve_in_place(scratch, hard_count, velocities):
    preferred = load_vector(velocities, 0, 0), load_vector(velocities, 1, 0)
    vx, vy = solve_orca(scratch, hard_count, NEIGHBOUR_COUNT, broadcast(SPEED), preferred)
    store_vector(velocities, 0, 0, vx)
    store_vector(velocities, 1, 0, vy)


def sample_planes(rng, count, max_offset):
    angles = rng.uniform(0, math.tau, (count, VECTOR_WIDTH))
    return np.array([np.cos(angles), np.sin(angles), SPEED * rng.uniform(-0.8, max_offset, angles.shape)])


def compute_worst_violations(planes, points):
    return (planes[2] - points @ planes[:2]).max(axis=-1, initial=-np.inf)


@pytest.mark.parametrize("hard_count", [0, 3])
@pytest.mark.parametrize("max_offset", [-0.1, 0.3, 1.5], ids=["feasible", "mixed", "infeasible"])
def test_velocities_match_exhaustive_search(hard_count, max_offset):
    rng = np.random.default_rng(hard_count)
    hard, soft = sample_planes(rng, hard_count, -0.1), sample_planes(rng, NEIGHBOUR_COUNT, max_offset)
    preferred = rng.normal(0, SPEED, (2, VECTOR_WIDTH))
    scratch = make_orca_scratch(NEIGHBOUR_COUNT)
    scratch.planes[:, : hard[0].size] = hard.reshape(3, -1)
    scratch.neighbour_planes[:, : soft[0].size] = soft.reshape(3, -1)
    velocities = preferred.astype(np.float32)
    solve_in_place(scratch, hard_count, velocities)
    for column, (velocity, target) in enumerate(zip(velocities.T, preferred.T, strict=True)):
        assert math.hypot(*velocity) < SPEED + 0.01 and compute_worst_violations(hard[..., column], velocity) < 0.01
        permitted = CANDIDATES[compute_worst_violations(hard[..., column], CANDIDATES) <= 0]
        violations = compute_worst_violations(soft[..., column], permitted)
        assert compute_worst_violations(soft[..., column], velocity) < max(violations.min(), 0) + 0.01
        if violations.min() <= 0:
            assert math.dist(velocity, target) < np.hypot(*(permitted[violations <= 0] - target).T).min() + 0.01

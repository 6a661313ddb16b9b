"""Compares the grid search, run as plain Python, with SciPy's Dijkstra search."""

import itertools

import numpy as np
import pytest
from scipy import sparse

from evobot.sim.planning.data import LETHAL_COST, GridExtent, PlannerSettings, create_empty_map, create_planner
from evobot.sim.planning.search import NO_COST_LIMIT, search_path

SIDE = 24
SETTINGS = PlannerSettings(
    cell_size=10,
    half_width=10,
    body_length=20,
    body_front=10,
    body_margin=10,
    turning_radius=0,
    contact_distance=11,
    safe_distance=13,
    occlusion_penalty=0,
    inflation_radius=40,
    goal_radius=10,
    has_known_map=True,
    update_interval=1,
    stall_timeout=10,
    beams=[],
)


def compute_reference_costs(cell_costs, start):
    graph = sparse.lil_array((SIDE**2, SIDE**2))
    for row, column, row_step, column_step in itertools.product(*[range(1, SIDE - 1)] * 2, *[(-1, 0, 1)] * 2):
        target = (row + row_step) * SIDE + column + column_step
        if (row_step or column_step) and cell_costs[target] < LETHAL_COST:
            graph[row * SIDE + column, target] = cell_costs[target] * (17 if row_step and column_step else 12) // 12
    return sparse.csgraph.dijkstra(graph, indices=start)


@pytest.mark.parametrize("seed", range(4))
def test_search_cost_equals_dijkstra(seed):
    rng = np.random.default_rng(seed)
    extent = GridExtent(0, 0, SIDE, SIDE)
    planner = create_planner(SETTINGS, extent, 1)
    clearances = np.minimum(create_empty_map(extent), rng.choice([0, 0, 0, 30, 60, 255], SIDE**2) << 8) >> 8
    object.__setattr__(planner, "distance_fields", [(clearances << 8).tolist()])
    object.__setattr__(planner, "states", planner.states.view(np.recarray))
    object.__setattr__(planner, "parents", planner.parents.tolist())
    start, *ends = rng.choice(np.flatnonzero(clearances), 12).tolist()
    expected = compute_reference_costs(planner.cell_costs[clearances], start)[ends]
    actual = [search_path(planner, 0, start, end, 0, NO_COST_LIMIT)[0] for end in ends]
    assert actual == np.where(np.isfinite(expected), expected, -1).tolist()

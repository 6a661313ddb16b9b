"""The Scribbler compared with reference values measured in aitk, and the notebook's experiment."""

import json

import numpy as np
import pytest
from helpers import DATA

import evobot


def load_cases(name):
    return json.loads((DATA / name).read_text("utf-8"))["cases"]


@pytest.mark.parametrize("case", load_cases("scribbler-readings.json"))
def test_readings_match_aitk(case):
    assert np.abs(evobot.sense(case["world"], case["poses"]) - case["readings"]).max() < 1e-4


@pytest.mark.parametrize("case", load_cases("scribbler-episodes.json"))
def test_end_poses_match_aitk(case):
    ends = evobot.evaluate({"controller": {"type": "dense"}} | case["world"], case["chromosomes"], record=True).poses[
        :, :, -1
    ]
    key = next(key for key in case if key not in ("world", "chromosomes"))
    errors = np.array(
        [
            actual - reference
            for row, expected in zip(ends, case[key], strict=True)
            for actual, reference in zip(row, expected, strict=True)
            if reference
        ]
    )
    assert np.mean(np.hypot(errors[:, 0], errors[:, 1]) < 0.01) >= 0.97
    assert np.mean(np.abs((errors[:, 2] + 180) % 360 - 180) < 0.05) >= 0.97


def test_notebook_world_fitness_matches_aitk():
    assert 170 < np.mean([evobot.evolve("notebook", seed).fitness for seed in range(10)]) < 220


def test_arena_fitness_approaches_upper_bound():
    assert 245 < evobot.evolve("arena", seed=3).fitness < 254.9

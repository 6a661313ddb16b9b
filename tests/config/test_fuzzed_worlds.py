import contextlib
import json

import numpy as np
from fuzzing import fuzz_worlds, list_key_paths, load_seed_worlds

from evobot import InputError
from evobot.config.schema import build_world_schema
from evobot.expressions.formula import Formula, Scope


def test_mutated_worlds_run_or_raise_input_error():
    assert 30 < fuzz_worlds(400) < 370


def test_fuzzer_covers_every_key():
    covered_keys = {key for text in load_seed_worlds() for _, key in list_key_paths(json.loads(text))}
    assert {key for record in build_world_schema()["$defs"].values() for key in record["properties"]} <= covered_keys


def test_random_formulas_evaluate_or_raise_input_error():
    rng, values, accepted = np.random.default_rng(0), {"a": np.array([0.0, -2.0, 1e300])}, 0
    words = [
        *["a", "1", "0", "2.5", "1e400"] * 3,
        *"+-*/<,().[]'",
        "**",
        "==",
        "min(",
        "where(",
        "log(",
        "not",
        "if",
        "True",
        "None",
        "é",
    ]
    for _ in range(8000):
        with contextlib.suppress(InputError):
            result = Formula(" ".join(rng.choice(words, rng.integers(1, 8))), Scope(list(values)), ("here",))(values)
            assert result.shape == (3,) and result.dtype == float
            accepted += 1
    assert accepted > 300

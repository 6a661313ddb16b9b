"""Mutates worlds, formulas and third-party files. Each mutated input must give a result or raise InputError.

The test suite runs a few hundred cases. For a larger count: python tests/fuzzing.py 10000
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from helpers import DATA, ROOT, WORLDS, load_world_with_opponents, sample_world

import evobot
from evobot.validation.lints import find_warnings

MATCH = {
    "size": [120, 90],
    "self_play": True,
    "robot": {"side_grip": 0.4},
    "markings": [{"type": "circle", "center": [20, 45], "radius": 9, "name": "net"}],
    "objects": [{"type": "circle", "radius": 3, "name": "ball", "when": "ball.x < 110", "respawn": True}],
    "fitness": {"success": "distance(ball, home) < 9 and not opponent.touched"},
    "teams": [{"name": name, "aliases": {"home": "net"}} for name in ("red", "blue")],
}
RARE = {"size": [90, 90], "map_frame": [1, 2, 3], "robot": {"wheel_limit": 15}, "episode": {"restart_when": "x > 50"}}
ODD = [
    0,
    -1,
    1,
    2,
    0.01,
    0.5,
    1e-9,
    1e-320,
    199,
    3600,
    99_999,
    1e5,
    -1e5,
    1e308,
    10**30,
    float("nan"),
    float("inf"),
    None,
    True,
    "",
    "random",
    "box",
    "x" * 5000,
    "\ud800",
    "\0",
    [],
    [[]],
    [1, 1],
    [[0, 0], [0, 0]],
    {},
    {"type": "range"},
    {"random": 3},
]


def list_key_paths(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        yield data, key
        yield from list_key_paths(value)


def mutate_world(rng, original):
    """Return JSON bytes with a few mutated values, and occasionally mutated bytes."""
    data = json.loads(original)
    for _ in range(rng.integers(1, 4)):
        if not (locations := list(list_key_paths(data))):
            break
        (parent, key), (source_value, other) = (locations[i] for i in rng.integers(len(locations), size=2))
        choice = rng.random()
        if choice < 0.45 and isinstance(parent[key], int | float) and abs(parent[key]) < 1e20:
            parent[key] *= rng.choice([0, -1, 1e-3, 0.1, 0.5, 2, 10, 100]).item()
        elif choice < 0.55:
            del parent[key]
        else:
            parent[key] = json.loads(json.dumps(source_value[other] if choice < 0.65 else ODD[rng.integers(len(ODD))]))
    return corrupt_value(rng, json.dumps(data).encode()) if rng.random() < 0.15 else json.dumps(data).encode()


def corrupt_value(rng, content):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(len(content) + 1)
        content[at : at + rng.choice([0, 1, 1, 30])] = rng.bytes(rng.integers(3))
    return bytes(content)


def load_seed_worlds():
    """Return the seed worlds, both unresolved and resolved. Together they contain every key."""
    sources = (
        *map(load_world_with_opponents, WORLDS),
        *map(sample_world, range(6)),
        *DATA.glob("format-2/*/world.json"),
        RARE,
        MATCH,
        {"size": [100, 100], "evolution": {"algorithm": "neat", "max_steps": 1000}},
        {"size": [90, 90], "robot": {"python_sensors": [{"name": "wind", "size": 2}]}},
        {
            "size": [400, 400],
            "walls": [{"type": "box", "center": [200, 200], "size": [220, 220]}],
            "goal": {"route": "track", "loop": True},
            "robot": {"command": "steer"},
        },
        {
            "size": [200, 200],
            "markings": [{"type": "circle", "center": [50, 50], "radius": 15, "name": "charger"}],
            "clear_start_seconds": 1,
            "robot": {"brush_width": 15, "dock": "charger", "battery_seconds": 60},
        },
        {"size": [200, 200], "objects": [{"type": "circle", "radius": 5}], "goal": {"for": "object"}},
    )
    return [(ROOT / f"worlds/{name}.json").read_text("utf-8") for name in WORLDS] + [
        json.dumps(evobot.load_world(source).to_dict()) for source in sources
    ]


def fuzz_worlds(count, seed=0):
    """Load `count` mutated worlds, simulate the valid ones, and return the number of valid worlds."""
    rng, accepted, originals = np.random.default_rng(seed), 0, load_seed_worlds()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "mutant.json"
        for _ in range(count):
            path.write_bytes(content := mutate_world(rng, originals[rng.integers(len(originals))]))
            try:
                with contextlib.suppress(evobot.InputError):
                    world = evobot.load_world(path)
                    find_warnings(world)
                    result = evobot.evaluate(
                        world, rng.standard_normal((2, world.gene_count)), starts=2, seconds=2, record=True
                    )
                    assert np.isfinite(result.poses).all() and np.isfinite(result.readings).all()
                    accepted += 1
            except BaseException as error:
                error.add_note(repr(content))
                raise
    return accepted


if __name__ == "__main__":
    total = int(sys.argv[1])
    print(f"{fuzz_worlds(total, seed=1)} of {total} were valid and ran; the rest were refused with a message")

"""Prints a hash of every trajectory and measure in each bundled world, and in the tests' random worlds.

Run this script on one machine before and after a behaviour-preserving change, and compare the two outputs. A new
measure changes every `measures` hash.
"""

import hashlib
import sys
from pathlib import Path

import numpy as np

import evobot
from evobot.controllers.model import open_model
from evobot.io.paths import list_bundled_files
from evobot.world import World

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers import sample_genes, sample_world


def hash_episodes(world: World, chromosomes: np.ndarray) -> str:
    """Evaluate `chromosomes` in `world`, and return SHA-256 prefixes of the poses, signals and measures."""
    result = evobot.evaluate(world, chromosomes, seed=1, record=True, seconds=min(world.episode.seconds, 30))
    array_groups = {"poses": [result.poses, result.objects], "signals": [result.readings, result.commands]}
    array_groups["measures"] = [result.measures[name] for name in sorted(result.measures)]
    # Adding 0 normalizes -0.0 to 0.0.
    digests = {
        name: hashlib.sha256(b"".join((array + 0).tobytes() for array in arrays))
        for name, arrays in array_groups.items()
    }
    return "  ".join(f"{name} {digest.hexdigest()[:12]}" for name, digest in digests.items())


if __name__ == "__main__":
    for name in list_bundled_files("worlds", ".json"):
        model = open_model(list_bundled_files("models", ".safetensors")[name])
        print(f"{name:14}", hash_episodes(model.world, np.vstack([model.chromosome, sample_genes(model.world, 40)])))
    for seed in range(12):
        world = evobot.load_world(sample_world(seed))
        print(f"random {seed:<7}", hash_episodes(world, sample_genes(world, 20, seed, scale=3)))

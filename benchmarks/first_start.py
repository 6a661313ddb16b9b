"""Measures the seconds from `evobot train WORLD` to its first episode, with an empty compilation cache.

Usage: first_start.py [WORLD...]
"""

import os
import subprocess
import sys
import tempfile
import time

from workloads import print_table

from evobot.io.paths import list_bundled_files

_TRAIN_UNTIL_FIRST_EPISODE = """
import os
from evobot import cli
from evobot.sim import rollout
rollout.run_parallel = lambda work, items: os._exit(0)
cli.main()
"""


def measure_first_start(name: str) -> float:
    with tempfile.TemporaryDirectory() as directory:
        start_time = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", _TRAIN_UNTIL_FIRST_EPISODE, "train", name],
            cwd=directory,
            env=os.environ | {"NUMBA_CACHE_DIR": directory},
            check=True,
            capture_output=True,
        )
        return time.perf_counter() - start_time


if __name__ == "__main__":
    names = sys.argv[1:] or list_bundled_files("worlds", ".json")
    print_table("The first start", "World | Seconds", ((f"`{name}`", measure_first_start(name)) for name in names))

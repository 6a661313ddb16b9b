"""Kills training at random times and resumes it, then measures the exit latency after SIGINT.

Usage: crashes.py KILL_COUNT
"""

import contextlib
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from workloads import TableRow, print_table, run_evobot

# By label: the world name, the overrides and the generation count.
TRAINING_CASES = {
    "the GA": ("light", ["evolution.algorithm=ga", "evolution.population=100"], 25),
    "`es`, in generated rooms": ("explore", ["episode.seconds=40"], 300),
    "`es` with a CTRNN": ("t-maze", ["controller.type=ctrnn"], 400),
    "co-evolution": ("chase", ["episode.seconds=3"], 400),
}


def spawn_evobot(*arguments: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-m", "evobot", *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def read_output_files(run_directory: str) -> list[bytes]:
    return [Path(run_directory, name).read_bytes() for name in ("champion.safetensors", "history.csv")]


def measure_crash_recovery(label: str, kill_count: int) -> TableRow:
    """Kill and resume `kill_count` runs, and return a table row that compares them with an uninterrupted run."""
    world, overrides, generations = TRAINING_CASES[label]
    base_arguments = [
        "train",
        world,
        *(argument for override in overrides for argument in ("--set", override)),
        "--set",
    ]
    train_arguments = [*base_arguments, f"evolution.generations={generations}"]
    start_time = time.perf_counter()
    run_evobot(*train_arguments, "--out", f"{world}-whole")
    run_seconds = time.perf_counter() - start_time
    rng = np.random.default_rng(0)
    identical_count = 0
    checkpoint_count = 0
    for kill_index in range(kill_count):
        run_directory = f"{world}{kill_index}"
        with spawn_evobot(*train_arguments, "--out", run_directory) as process:
            time.sleep(rng.uniform(0.3, 0.9) * run_seconds)
            process.kill()
        checkpoint_count += Path(run_directory, "checkpoint.safetensors").exists()
        run_evobot(*train_arguments, "--out", run_directory, "--resume")
        identical_count += read_output_files(run_directory) == read_output_files(f"{world}-whole")
    sizes = [measure_checkpoint_bytes(f"{world}-whole")]
    run_evobot(*base_arguments, f"evolution.generations={4 * generations}", "--out", f"{world}-whole", "--resume")
    return (
        label,
        f"{identical_count} of {kill_count}",
        checkpoint_count,
        *(size / 1000 for size in (*sizes, measure_checkpoint_bytes(f"{world}-whole"))),
    )


def measure_checkpoint_bytes(run_directory: str) -> int:
    """Return the size of the checkpoint's arrays, excluding the history, which grows by one row per generation."""
    arrays = load_file(Path(run_directory, "checkpoint.safetensors"))
    return sum(array.nbytes for name, array in arrays.items() if "history." not in name)


def main(kill_count: int) -> None:
    rng = np.random.default_rng(0)
    header = "Search | Ended as the unbroken run | Had saved | Checkpoint, kB | After four times as long"
    print_table("Killed and resumed", header, (measure_crash_recovery(label, kill_count) for label in TRAINING_CASES))
    for name in ("arena", "explore", "push", "dino"):
        with spawn_evobot("train", name) as process:
            while not Path(f"runs/{name}/history.csv").exists():
                time.sleep(0.05)
            time.sleep(rng.uniform(0.5, 1.5))
            start_time = time.perf_counter()
            process.send_signal(signal.SIGINT)
        print(
            f"{name}: Ctrl-C ended it in {time.perf_counter() - start_time:.2f} s.",
            run_evobot("eval", name).splitlines()[0],
        )


if __name__ == "__main__":
    # A shell's background job ignores SIGINT, and child processes would inherit that disposition.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as temporary_directory, contextlib.chdir(temporary_directory):
        main(int(sys.argv[1]))

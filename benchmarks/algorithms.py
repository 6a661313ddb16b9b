"""Compares the six algorithms in four worlds, at equal budgets of simulated steps. It takes about 25 minutes."""

import statistics
from collections.abc import Iterator

from workloads import TableRow, print_table

import evobot

ALGORITHMS = ("es", "ga", "cmaes", "neat", "novelty", "map-elites")
SEED_COUNT = 10
# Each world's budget of steps, and the column of `runs.csv` to report.
WORLDS = {
    "arena": (1e7, "fitness"),
    "dino": (2e7, "success_rate"),
    "maze-hard": (1e7, "success"),
    "race": (1e7, "success_rate"),
}


def format_results(column: str, values: list[float]) -> str:
    """Return the count of successful runs, or the median and the range of a score."""
    if column == "success":
        return f"{sum(values)} of {len(values)} runs"
    template = "{:.0%}" if column == "success_rate" else "{:.0f}"
    median, low, high = map(template.format, (statistics.median(values), min(values), max(values)))
    return f"{median} ({low}-{high})"


def run_sweeps() -> Iterator[TableRow]:
    for name, (step_count, column) in WORLDS.items():
        changes = {"evolution.max_steps": step_count, "evolution.initialization": "random"}
        runs = evobot.sweep(name, algorithms=ALGORITHMS, seeds=SEED_COUNT, changes=changes).runs
        cells = (
            format_results(column, [run[column] for run in runs if run["evolution.algorithm"] == algorithm])
            for algorithm in ALGORITHMS
        )
        yield f"`{name}`", f"{step_count / 1e6:g} M", *cells


if __name__ == "__main__":
    print_table("Algorithms at equal budgets", " | ".join(["World", "Steps", *ALGORITHMS]), run_sweeps())

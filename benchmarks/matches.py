"""Trains `sumo` and `soccer` with the defaults, and plays each champion against opponents from outside its run.

`python benchmarks/matches.py [WORLD ...]` prints the table in docs/matches.md.
"""

import runpy
import sys
import time
from pathlib import Path

import evobot

RULES = runpy.run_path(str(Path(__file__).parents[1] / "examples/match_rules.py"))
SEEDS = (0, 1, 2)
EPISODE_COUNT = 400
EARLY_GENERATION = 50


def train_champions(world, seed):
    """Return the wall time, and the champions of generation 0, of `EARLY_GENERATION` and of the whole run."""
    models = []
    start = time.perf_counter()
    run = evobot.evolve(
        world, seed, callback=lambda run: models.append(run.model) if run.generation in (0, EARLY_GENERATION) else None
    )
    return time.perf_counter() - start, *models, run.model


def format_result(world, champion, opponents):
    """Return the percentages of wins and losses of `champion`, averaged over `opponents`."""
    rows = [
        evobot.tournament(world, {"a": champion, "b": other}, episodes=EPISODE_COUNT).matches[0] for other in opponents
    ]
    return " / ".join(f"{100 * sum(row[key] for row in rows) / len(rows):.0f}" for key in ("win_rate", "loss_rate"))


def main():
    print("| World | Seed | Training, s | Motionless | Its first generation | The rule | Other seeds' generation 50 |")
    print("| --- " * 7 + "|")
    for name in sys.argv[1:] or ("sumo", "soccer"):
        world = evobot.load_world(name)
        evobot.evolve(world, changes={"evolution.generations": 0})  # compiles
        runs = {seed: train_champions(world, seed) for seed in SEEDS}
        rule = RULES["chase_ball" if world.objects else "charge"]
        for seed, (seconds, first, _, champion) in runs.items():
            early_champions = [run[2] for other_seed, run in runs.items() if other_seed != seed]
            opponent_lists = ([RULES["stand_still"]], [first], [rule], early_champions)
            results = " | ".join(format_result(world, champion, opponents) for opponents in opponent_lists)
            print(f"| `{world.name}` | {seed} | {seconds:.0f} | {results} |", flush=True)


if __name__ == "__main__":
    main()

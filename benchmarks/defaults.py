"""Trains worlds that specify only their contents, with default settings, and assesses each in 1,000 unseen episodes.

Defaults are tuned on `tuning`, `jobs`, `further-jobs` and `crowds`. The other sets are for measurement only.
A world with a brush, whose episodes are long, is assessed in 100.
Usage: defaults.py SET|NAME... [--seeds N] [KEY.PATH=VALUE...]
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np

import evobot
from evobot.evaluation.assessment import Assessment
from evobot.evaluation.outcomes import compute_failure_fractions
from evobot.training.run import Run

WorldData = dict[str, Any]
EARLY_CUTOFF_SECONDS = 10
RANDOM_GOAL = {"center": "random", "radius": 15}


def read_job_worlds(name: str) -> dict[str, WorldData]:
    return json.loads((Path(__file__).parent / "job_worlds" / f"{name}.json").read_text("utf-8"))


def make_line_walls(*paths: list[float]) -> list[WorldData]:
    return [{"type": "line", "points": np.reshape(path, (-1, 2)).tolist()} for path in paths]


def make_box_walls(*rows: list[float]) -> list[WorldData]:
    return [{"type": "box", "center": row[:2], "size": row[2:]} for row in rows]


def sample_circle_walls(size: tuple[int, int], count: int, seed: int) -> list[WorldData]:
    rng = np.random.default_rng(seed)
    circles = zip((rng.random((count, 2)) * size).round().tolist(), rng.integers(5, 18, count).tolist(), strict=True)
    return [{"type": "circle", "center": center, "radius": radius} for center, radius in circles]


def make_goal_world(width: int, height: int, goal: list[float] | None = None, **contents: Any) -> WorldData:
    return {"size": [width, height], "goal": RANDOM_GOAL | ({"center": goal} if goal else {}), **contents}


FOUR_ROOM_WALLS = make_line_walls(
    [200, 0, 200, 50],
    [200, 100, 200, 200],
    [200, 250, 200, 300],
    [0, 150, 70, 150],
    [120, 150, 280, 150],
    [330, 150, 400, 150],
)
HALL_WALLS = make_line_walls(
    [0, 90, 50, 90],
    [100, 90, 220, 90],
    [270, 90, 390, 90],
    [440, 90, 500, 90],
    [165, 90, 165, 300],
    [335, 90, 335, 300],
)
TWO_TRAP_WALLS = make_line_walls([60, 60, 150, 60, 150, 190, 60, 190], [340, 60, 250, 60, 250, 190, 340, 190])
CLUTTERED_LAYOUT = {"type": "room", "boxes": [6, 8]}
WORLD_SETS = {
    "tuning": {
        "crowded": make_goal_world(200, 150, layout=CLUTTERED_LAYOUT),
        "four-rooms": make_goal_world(400, 300, walls=FOUR_ROOM_WALLS),
        "maze": make_goal_world(200, 200, layout={"type": "maze"}),
        "hall": make_goal_world(500, 300, [420, 250], walls=HALL_WALLS),
        "trap": make_goal_world(300, 200, [260, 100], walls=make_line_walls([120, 40, 200, 40, 200, 160, 120, 160])),
        "flats": make_goal_world(400, 300, layout={"type": "flat"}),
        "pillars": make_goal_world(400, 300, walls=sample_circle_walls((400, 300), 25, 0)),
        "zigzag": make_goal_world(
            300, 200, [270, 30], walls=make_line_walls([75, 0, 75, 140], [150, 60, 150, 200], [225, 0, 225, 140])
        ),
        "big-flats": make_goal_world(600, 400, layout={"type": "flat"}),
        "empty": make_goal_world(200, 200),
    },
    "aside": {
        "spiral": make_goal_world(
            300, 300, [150, 150], walls=make_line_walls([60, 0, 60, 240, 240, 240, 240, 60, 120, 60, 120, 180])
        ),
        "two-traps": make_goal_world(400, 250, walls=TWO_TRAP_WALLS),
        "wide-maze": make_goal_world(300, 200, layout={"type": "maze"}),
        "maze-corner": make_goal_world(250, 250, [225, 225], layout={"type": "maze"}),
        "forest": make_goal_world(600, 400, walls=sample_circle_walls((600, 400), 60, 1)),
        "shelves": make_goal_world(500, 300, walls=make_box_walls(*([x, 150, 25, 190] for x in range(80, 500, 85)))),
        "flat-corner": make_goal_world(500, 350, [450, 300], layout={"type": "flat"}),
        "big-clutter": make_goal_world(400, 400, layout={"type": "room", "boxes": [12, 18], "sides": [20, 60]}),
        "comb": make_goal_world(400, 200, walls=make_line_walls(*([x, 0, x, 130] for x in (80, 160, 240, 320)))),
        "one-door": make_goal_world(
            600, 400, [550, 50], walls=make_line_walls([300, 0, 300, 320], [300, 370, 300, 400])
        ),
    },
    "jobs": read_job_worlds("tuning"),
    "further-jobs": read_job_worlds("further"),
    "held-out-jobs": read_job_worlds("held_out"),
    "crowds": read_job_worlds("crowds"),
    "held-out-crowds": read_job_worlds("held_out_crowds"),
    "tasks": {
        "food": {"size": [250, 200], "layout": {"type": "room"}, "food": [{"center": "random", "count": 5}]},
        "light": {"size": [250, 200], "layout": {"type": "room"}, "lights": [{"center": "random"}]},
        "push": {
            "size": [250, 200],
            "walls": make_box_walls([60, 60, 25, 25], [190, 140, 25, 25]),
            "objects": [{"type": "box", "size": [14, 14], "center": {"within": [[90, 60], [160, 140]]}}],
            "goal": {"center": {"within": [[50, 50], [200, 150]]}, "radius": 15, "for": "object"},
        },
    },
}


def train_and_assess(data: WorldData, seed: int, overrides: dict[str, Any]) -> tuple[Assessment, Assessment, float]:
    """Return the assessments of the final champion and of the one at `EARLY_CUTOFF_SECONDS`, and the training time."""
    start_time = time.perf_counter()
    early_run = None

    def record_early_run(run: Run) -> None:
        nonlocal early_run
        if time.perf_counter() - start_time <= EARLY_CUTOFF_SECONDS or early_run is None:
            early_run = run

    run = evobot.evolve(data, seed=seed, changes=overrides, callback=record_early_run)
    seconds = time.perf_counter() - start_time
    episode_count = 100 if run.world.brush_width else 1000
    result = evobot.assess(run.model, episodes=episode_count)
    is_same_champion = (early_run.chromosome == run.chromosome).all()
    early_result = result if is_same_champion else evobot.assess(early_run.model, episodes=episode_count)
    return result, early_result, seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("terms", nargs="+", help="set names, world names and KEY.PATH=VALUE overrides")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    overrides = {term.split("=")[0]: json.loads(term.split("=")[1]) for term in args.terms if "=" in term}
    print("| World | Success, % | After 10 s | Seconds | Most failures |\n| --- | --- | --- | --- | --- |")
    success_rates = []
    selected_worlds = [
        (name, data)
        for set_name, worlds in WORLD_SETS.items()
        for name, data in worlds.items()
        if set_name in args.terms or name in args.terms
    ]
    for name, data in selected_worlds:
        results, early, seconds = zip(
            *(train_and_assess(data, seed, overrides) for seed in range(args.seeds)), strict=True
        )
        success_rates += [result.success for result in results]
        worst_run_failures = compute_failure_fractions(min(results, key=lambda result: result.success))
        rates, early_rates = (
            ", ".join(f"{100 * result.success:.1f}" for result in assessments) for assessments in (results, early)
        )
        times = ", ".join(f"{duration:.0f}" for duration in seconds)
        print(f"| {name} | {rates} | {early_rates} | {times} | {next(iter(worst_run_failures), '')} |", flush=True)
    print(f"\nMean success: {np.mean(success_rates):.1%}. Worst run: {min(success_rates):.1%}")

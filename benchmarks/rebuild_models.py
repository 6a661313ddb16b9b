"""Trains the bundled model of every bundled world, or of those named, and rewrites the table in models/README.md."""

import dataclasses
import sys
from pathlib import Path

import evobot
from evobot.controllers.model import Model, open_model
from evobot.io.paths import list_bundled_files
from evobot.io.serialization import BOT_MODULE

MODELS_DIRECTORY = Path(__file__).parents[1] / "models"
MAZE_NAMES = ("maze-medium", "maze-hard")
REPORTED_MEASURES = (
    "alive",
    "reached",
    "food_left",
    "followed",
    "covered_fraction",
    "light_distance",
    "coverage",
    "touched",
)
README_HEADER = """\
# Shipped models

Every bundled world has a champion under the same name, as in `evobot eval dino` or `evobot.load_model("dino")`.
A run of yours in `runs/` with that name comes first. `make models` rebuilds them all, and this page.

A score is from episodes that neither trained nor picked the champion. Where nothing in the world is random there are
no such episodes, and it is from the world's own starts. `evobot eval NAME` measures a row again. Training on another
kind of processor, or with another version of evobot or its libraries, may give other champions.

The maze champions were trained on with the evolution strategy, and are scored, with 10% noise in each wheel, 0.02 in
each reading, and starts that are up to 4 cm and 20 degrees out.

| Model | Command | Seed | Success | Fitness | Episodes | Mean measures |
| --- | --- | --- | --- | --- | --- | --- |
"""


def train_robust_maze_model(name: str) -> Model:
    """Train the maze `name`, then fine-tune its champion with noise and randomized starts.

    The initial search stops at the first chromosome that reaches the goal, which fails under a 1 cm perturbation.
    """
    initial_run = evobot.evolve(name, seed=0)
    x, y, _ = initial_run.world.starts[0]
    overrides = {
        "starts": {"within": [[x - 4, y - 4], [x + 4, y + 4]], "heading": [-20, 20]},
        "robot.noise": 0.1,
        "robot.sensors.0.noise": 0.02,
        "fitness.formula": "route_progress + reached * (2 - 0.3 * seconds / 40) - 0.1 * touched",
        "evolution": {"algorithm": "es", "generations": 200, "budget": 6e7, "episodes": 8},
    }
    return evobot.evolve(name, seed=0, changes=overrides, start_from=initial_run.model).model


def build_model(name: str) -> Model:
    if name in MAZE_NAMES:
        return train_robust_maze_model(name)
    if name != BOT_MODULE:
        return evobot.evolve(name, seed=0).model
    bot = Model(evobot.load_world("dino"), {}, BOT_MODULE)
    return dataclasses.replace(bot, score=evobot.assess(bot).to_summary())


def format_model_row(name: str) -> str:
    model = open_model(MODELS_DIRECTORY / f"{name}.safetensors")
    score = model.score
    measure_names = [
        key
        for key in REPORTED_MEASURES
        if key in score["measures"] and (key != "coverage" or key in model.world.fitness.formula)
    ]
    measures = ", ".join(f"{key} {score['measures'][key]:.3g}" for key in measure_names)
    command = "if-else rules, in `dino`" if name == BOT_MODULE else f"`evobot train {name}`"
    command += ", then with noise" if name in MAZE_NAMES else ""
    episodes = f"{score['episodes']} {'unseen' if score['unseen'] else 'fixed'}"
    scores = f"{score['success']:.1%} | {score['fitness']:.5g}"
    return f"| `{name}` | {command} | {model.seed} | {scores} | {episodes} | {measures} |\n"


if __name__ == "__main__":
    for name in sys.argv[1:] or [*list_bundled_files("worlds", ".json"), BOT_MODULE]:
        build_model(name).save(MODELS_DIRECTORY / f"{name}.safetensors", force=True)
        print(format_model_row(name), end="", flush=True)
    (MODELS_DIRECTORY / "README.md").write_text(
        README_HEADER + "".join(map(format_model_row, list_bundled_files("models", ".safetensors"))),
        "utf-8",
        newline="\n",
    )

"""Scores models with random starts and goals in each map of a directory: a ROS map, or a world that has been imported.

The maps are not part of evobot. docs/navigation.md gives the source of each map that it reports.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from workloads import print_table, run_evobot

import evobot
from evobot.controllers.model import open_model

GOAL = {"center": "random", "radius": 15}


def read_map(map_path: Path) -> dict[str, Any]:
    """Return the world data of a ROS map or a world file."""
    if map_path.suffix == ".json":
        return json.loads(map_path.read_text("utf-8"))
    with tempfile.TemporaryDirectory() as directory:
        run_evobot("import", map_path, Path(directory, "world.json"))
        return read_map(Path(directory, "world.json"))


def score_map(map_path: Path, model_names: list[str], episode_count: int) -> list[str]:
    """Return a table row: the map's name, its size in metres, and each model's success rate and SPL."""
    data = read_map(map_path)
    row = [f"`{map_path.name}`", " x ".join(f"{side / 100:.0f}" for side in data["size"])]
    for model in map(open_model, model_names):
        world = data | {"goal": GOAL, "robot": {"model": model.world.to_dict()["robot"]["model"]}}
        assessment = evobot.assess(model, world, episodes=episode_count)
        row += [f"{assessment.success:.1%}", f"{assessment.measures['spl']:.3f}"]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIRECTORY", help="has ROS maps or worlds")
    parser.add_argument("--model", nargs="+", default=["building", "building-unmapped"])
    parser.add_argument("--episodes", type=int, default=500)
    arguments = parser.parse_args()
    map_paths = sorted(path for path in arguments.directory.iterdir() if path.suffixes in ([".yaml"], [".json"]))
    if not map_paths:
        parser.error(f"{arguments.directory} has no .yaml or .json files")
    header = " | ".join(["Map | Size, m", *(f"`{name}`: untouched | SPL" for name in arguments.model)])
    print_table("Real maps", header, (score_map(path, arguments.model, arguments.episodes) for path in map_paths))


if __name__ == "__main__":
    main()

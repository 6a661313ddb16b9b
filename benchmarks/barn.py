"""Scores a model in the 300 public worlds of the BARN challenge, with the challenge's metric.

The worlds are not part of evobot. DIRECTORY is `jackal_helper/worlds/BARN` in a copy of Daffan/the-barn-challenge: it
has `world_N.world` and `path_files/path_N.npy`. Do not train or select a model on these worlds.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import evobot
from evobot.controllers.model import Model, open_model

# The challenge's rules. Positions are metres in its Gazebo frame.
START_POSITION = np.array([-2.25, 3.0])
GOAL_POSITION = np.array([-2.25, 13.0])
GOAL_RADIUS_CM = 100
CYLINDER_RADIUS_CM = 7.5
PATH_GRID_ORIGIN = np.array([-4.575, 5.075])
PATH_GRID_SPACING = 0.15
MAX_SPEED_METRES_PER_SECOND = 2.0
TIMEOUT_SECONDS = 100
TEST_WORLD_STRIDE = 6  # the challenge's test.sh runs worlds 0, 6, 12, ...

# The far end of the field is open, so the arena has 2 m of floor on each side of the 4.5 m field.
ARENA_ORIGIN = np.array([-6.5, 0.0])
ARENA_SIZE_CM = [850, 1500]


@dataclass(frozen=True)
class Course:
    """One BARN world: its (n, 2) cylinder centres and the length of its reference path, in metres."""

    cylinder_centers: np.ndarray
    reference_path_length: float


def load_course(directory: Path, index: int) -> Course:
    """Read `world_{index}.world` and its reference path from `directory`."""
    models = ElementTree.parse(directory / f"world_{index}.world").iterfind("world/model")
    poses = [model.findtext("pose") for model in models if model.find("link/collision/geometry/cylinder") is not None]
    cylinder_centers = np.loadtxt(poses, usecols=(0, 1), ndmin=2)
    waypoints = PATH_GRID_ORIGIN + PATH_GRID_SPACING * np.load(directory / "path_files" / f"path_{index}.npy")
    segments = np.diff([START_POSITION, *waypoints, GOAL_POSITION], axis=0)
    return Course(cylinder_centers, float(np.linalg.norm(segments, axis=1).sum()))


def convert_to_arena(position: np.ndarray) -> list[float]:
    """Convert metres in the Gazebo frame to centimetres in the arena."""
    return (100 * (position - ARENA_ORIGIN)).round(4).tolist()


def compute_score(is_success: bool, seconds: float, reference_path_length: float) -> float:
    """Return the challenge's metric, from 0 to 0.5, for a run of `seconds` on a reference path in metres."""
    optimal_seconds = reference_path_length / MAX_SPEED_METRES_PER_SECOND
    return float(is_success * optimal_seconds / np.clip(seconds, 2 * optimal_seconds, 8 * optimal_seconds))


def run_course(model: Model, course: Course) -> tuple[bool, float]:
    """Return whether `model`, with its own robot, reached the goal without contact, and its score."""
    model_data = model.world.to_dict()
    world = {
        "size": ARENA_SIZE_CM,
        "walls": [
            {"type": "circle", "center": convert_to_arena(center), "radius": CYLINDER_RADIUS_CM}
            for center in course.cylinder_centers
        ],
        "starts": [[*convert_to_arena(START_POSITION), 90]],
        "goal": {"center": convert_to_arena(GOAL_POSITION), "radius": GOAL_RADIUS_CM},
        "robot": model_data["robot"],
        "controller": model_data["controller"],
        "episode": {"seconds": TIMEOUT_SECONDS, "step_seconds": model.world.step_seconds, "end_on": ["touch", "goal"]},
    }
    measures = evobot.evaluate(world, model).measures
    is_success = bool(measures["reached"].item() and not measures["touched"].item())
    return is_success, compute_score(is_success, measures["seconds"].item(), course.reference_path_length)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIRECTORY")
    parser.add_argument("--model", default="barn", help="a model whose robot is within the challenge's limits")
    arguments = parser.parse_args()
    indices = sorted(int(path.stem.removeprefix("world_")) for path in arguments.directory.glob("world_*.world"))
    if not indices:
        parser.error(f"{arguments.directory} has no world_N.world files")
    model = open_model(arguments.model)
    results = {index: run_course(model, load_course(arguments.directory, index)) for index in indices}
    test_indices = [index for index in indices if index % TEST_WORLD_STRIDE == 0]
    for label, selected_indices in (("All", indices), ("Every sixth", test_indices)):
        success_rate, mean_score = np.mean([results[index] for index in selected_indices], axis=0)
        print(f"{label}, {len(selected_indices)} worlds: success {success_rate:.1%}, score {mean_score:.4f} of 0.5")


if __name__ == "__main__":
    main()

"""Runs the aggregation controller of Gauci and others (2014) in Enki and in evobot, beside the bundled champion.

Enki runs under the system Python, and needs Debian's python3-enki2 and python3-numpy.
"""

import argparse
import json
import subprocess
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from workloads import PEERS_DIRECTORY, print_table

import evobot

GAUCI_GENES = [-0.85, 0, 0.15, -1]  # wheel speeds of (-0.7, -1) with no robot ahead, and otherwise (1, -1)
START_AREA_PER_ROBOT_CM2 = 1000
ARENA_SIDE_CM = 3000  # large enough to approximate an unbounded plane


class Experiment(NamedTuple):
    robot_count: int
    seconds: int
    episode_count: int

    @property
    def start_side_cm(self) -> float:
        return (START_AREA_PER_ROBOT_CM2 * self.robot_count) ** 0.5


EXPERIMENTS = Experiment(10, 180, 50), Experiment(40, 150, 10), Experiment(100, 600, 2)


def run_in_enki(experiment: Experiment, python: str) -> dict[str, list[float]]:
    """Return each episode's `dispersion` and `cluster` in Enki, which the interpreter `python` imports."""
    arguments = map(str, (*experiment, experiment.start_side_cm))
    return json.loads(subprocess.check_output([python, PEERS_DIRECTORY / "run_enki.py", *arguments]))


def run_in_evobot(experiment: Experiment, controller: str | list[float]) -> dict[str, np.ndarray]:
    """Return each episode's measures for `controller`, which is a model's name or a chromosome."""
    low = (ARENA_SIDE_CM - experiment.start_side_cm) / 2
    high = low + experiment.start_side_cm
    overrides = {
        "size": [ARENA_SIDE_CM, ARENA_SIDE_CM],
        "robot.count": experiment.robot_count,
        "episode.seconds": experiment.seconds,
        "starts": {"random": experiment.episode_count, "within": [[low, low], [high, high]]},
    }
    return evobot.evaluate(evobot.load_world("aggregate", overrides), controller).measures


def format_measures(measures: Mapping[str, ArrayLike]) -> str:
    return f"{np.median(measures['dispersion']):,.0f}; {np.mean(measures['cluster']):.2f}"


def measure_row(experiment: Experiment, python: str) -> tuple[int | str, ...]:
    return (
        *experiment,
        format_measures(run_in_enki(experiment, python)),
        format_measures(run_in_evobot(experiment, GAUCI_GENES)),
        format_measures(run_in_evobot(experiment, "aggregate")),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default="/usr/bin/python3", help="an interpreter that has pyenki and numpy")
    python = parser.parse_args().python
    header = "Robots | Seconds | Episodes | Gauci's, in Enki | Gauci's, here | The bundled champion"
    print_table("Aggregation", header, (measure_row(experiment, python) for experiment in EXPERIMENTS))


if __name__ == "__main__":
    main()

"""Start poses of multi-robot teams in an arena's JSON data. The editor displays each team's first start."""

from typing import Any

import numpy as np

from evobot.geometry.sampling import ArenaSample, get_team_slices
from evobot.world.arena import Arena

Data = dict[str, Any]


def _get_team_data(data: Data, team_index: int) -> Data:
    return data["teams"][team_index] if data.get("teams") else data


def get_fixed_starts(data: Data, team_index: int) -> list[list[list[float]]]:
    """Return the fixed starts of team `team_index`, each as a list of poses, or an empty list for random starts.

    Every layout that the file format allows is normalized. The poses are references into `data`.
    """
    starts = _get_team_data(data, team_index).get("starts")
    if not (isinstance(starts, list) and starts and isinstance(starts[0], list) and starts[0]):
        return []
    if isinstance(starts[0][0], list):
        return starts
    return (
        [starts]
        if _get_team_data(data, team_index).get("robot", {}).get("count", 1) > 1
        else [[pose] for pose in starts]
    )


def add_robot(data: Data, world: Arena, sample: ArenaSample, pose: list[float], team_index: int) -> int:
    """Add a robot at `pose` to team `team_index`, and return the robot's index.

    Random starts are replaced by fixed starts at their poses in `sample`.
    """
    starts = get_fixed_starts(data, team_index) or [
        np.round(sample.robot[0, get_team_slices(world)[team_index]], 1).tolist()
    ]
    _set_starts(data, team_index, [[*poses, pose] for poses in starts])
    return len(starts[0])


def remove_robot(data: Data, team_index: int, robot_index: int) -> None:
    """Remove robot `robot_index` from team `team_index`. The team's last robot is retained, with random starts."""
    starts = get_fixed_starts(data, team_index)
    if len(starts[0]) > 1:
        _set_starts(data, team_index, [poses[:robot_index] + poses[robot_index + 1 :] for poses in starts])
    else:
        del _get_team_data(data, team_index)["starts"]


def _set_starts(data: Data, team_index: int, starts: list[list[list[float]]]) -> None:
    team_data = _get_team_data(data, team_index)
    team_data["starts"] = starts
    team_data["robot"] = team_data.get("robot", {}) | {"count": len(starts[0])}

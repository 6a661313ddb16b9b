"""The limits on the size of a `path` sensor's map."""

import math

from evobot.config import limits
from evobot.config.planner_sensors import PlannerSensor
from evobot.issues import IssueCode, WorldError
from evobot.world.team_view import TeamView


def _count_map_cells(view: TeamView, cell_size: float) -> int:
    return math.prod(math.ceil(side / cell_size) for side in view.size)


def is_map_within_limits(view: TeamView, cell_size: float) -> bool:
    """Return whether every robot of `view` can have a map with cells of `cell_size` cm."""
    return _count_map_cells(view, cell_size) <= min(limits.MAP_CELLS, limits.ROBOT_MAP_CELLS // sum(view.team_sizes))


def validate_map_sizes(view: TeamView) -> None:
    """Raise WorldError if the map of one of the robot's resolved `path` sensors exceeds the limits."""
    for sensor in view.robot.sensors:
        if isinstance(sensor, PlannerSensor) and not is_map_within_limits(view, sensor.cell):
            message = (
                f"the planner's map of {view.size[0] / 100:g} x {view.size[1] / 100:g} m has "
                f"{_count_map_cells(view, sensor.cell):,} cells of {sensor.cell:g} cm; the limit is "
                f"{limits.MAP_CELLS:,}, and {limits.ROBOT_MAP_CELLS:,} for all robots together. Decrease 'size', or "
                "increase the sensor's 'cell'"
            )
            raise WorldError.from_issue(("robot", "sensors"), IssueCode.LIMIT_EXCEEDED, message)

"""The list of tasks."""

from evobot.tasks.base import Task
from evobot.tasks.carry import CarryTask
from evobot.tasks.coverage import CoverageTask
from evobot.tasks.docking import DockingTask
from evobot.tasks.explore import ExploreTask
from evobot.tasks.forage import ForageTask
from evobot.tasks.goal import GoalTask
from evobot.tasks.light import LightTask
from evobot.tasks.line import LineTask
from evobot.tasks.match import MatchTask
from evobot.tasks.push import PushTask
from evobot.tasks.race import RaceTask
from evobot.tasks.route import RouteTask
from evobot.tasks.traffic import TrafficTask
from evobot.world.team_view import TeamView

# The default sensors and reward terms are in this order.
TASKS: tuple[type[Task], ...] = (
    GoalTask,
    RouteTask,
    RaceTask,
    PushTask,
    CarryTask,
    ForageTask,
    LightTask,
    LineTask,
    CoverageTask,
    DockingTask,
    TrafficTask,
    MatchTask,
)


def find_tasks(view: TeamView) -> list[Task]:
    """Return the tasks of one team. If none is an objective, they include exploration."""
    tasks = [task for task_class in TASKS if (task := task_class(view)).is_present()]
    return tasks if any(task.is_objective for task in tasks) else [*tasks, ExploreTask(view)]

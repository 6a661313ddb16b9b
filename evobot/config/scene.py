"""The content of an arena that all its teams share."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field

from evobot.config import limits
from evobot.config.base import Angle, ConfigModel, Number, Size
from evobot.config.entities import Food, Goal, Light, Mover, Object
from evobot.config.layouts import Circuit, Layouts, Track, list_layout_options
from evobot.config.pedestrians import Pedestrians
from evobot.config.shapes import Marking, Wall
from evobot.config.variables import Name, Variable


def expand_by_count[Item](entities: Iterable[Item]) -> list[Item]:
    """Return `entities` with each one repeated `count` times, or once if it has no `count`."""
    return [entity for entity in entities for _ in range(getattr(entity, "count", 1))]


class Scene(ConfigModel):
    """The walls and entities of an arena. A key that is added here is in both the file and the resolved world."""

    kind: Literal["arena"] = "arena"
    """The kind of world."""
    size: Size
    """`[width, height]`. The border is walled."""
    map_frame: tuple[Number, Number, Angle] | None = None
    """Where the origin is in a ROS map's frame: x and y in metres, and the degrees that +x is turned. For exports."""
    walls: Annotated[tuple[Wall, ...], Field(max_length=limits.EDGES)] = ()
    """Shapes that never move."""
    layout: Layouts | None = None
    """More walls, generated for each episode. From a list, each episode samples one."""
    objects: tuple[Object, ...] = ()
    """Shapes that the robot can push."""
    movers: tuple[Mover, ...] = ()
    """Obstacles that follow a path. They push the robot and objects, wait rather than crush, and ignore walls."""
    clear_start_seconds: Annotated[Number, Field(ge=0, le=60)] = Field(
        default=2, exclude_if=lambda seconds: seconds == 2
    )
    """Where there is room, starts and phases are sampled so that no mover crosses a start within this time."""
    pedestrians: Annotated[tuple[Pedestrians, ...], Field(max_length=limits.TEAMS)] = Field(
        default=(), exclude_if=lambda groups: not groups
    )
    """Groups of people who walk to destinations and avoid collisions."""
    goal: Goal | None = None
    """A position to reach."""
    food: tuple[Food, ...] = ()
    """Items to eat."""
    lights: tuple[Light, ...] = ()
    """Light sources."""
    markings: Annotated[tuple[Marking, ...], Field(max_length=limits.ENTITIES)] = ()
    """Shapes painted on the floor."""
    variables: Annotated[dict[Name, Variable], Field(max_length=limits.VARIABLES)] = Field(
        default_factory=dict, exclude_if=lambda variables: not variables
    )
    """State variables, by name. After each move they are updated in this order."""
    self_play: bool = Field(default=False, exclude_if=lambda is_enabled: not is_enabled)
    """Whether the two `teams` share one population and one champion. The world's `robot`, `controller` and `fitness`
    then apply to both."""

    @property
    def has_swap_goal(self) -> bool:
        return self.goal is not None and self.goal.center == "swap"

    @property
    def pedestrian_count(self) -> int:
        return sum(group.count for group in self.pedestrians)

    @property
    def has_traffic(self) -> bool:
        """Whether anything other than a robot moves by itself."""
        return bool(self.pedestrians or self.movers)

    @property
    def walking_grid_spacing(self) -> float:
        """The spacing in centimetres of the pedestrians' distance grids, at which no wall fits between two points."""
        return 0.7 * min((group.max_radius for group in self.pedestrians), default=1)

    @property
    def route(self) -> bool:
        return bool(self.goal and self.goal.route)

    @property
    def is_track(self) -> bool:
        return any(isinstance(layout, Track | Circuit) for layout in list_layout_options(self.layout))

    @property
    def goal_placements(self) -> dict[str, Any]:
        """The placement of each of the goal's targets, by its key path. A generated track has its own number."""
        track = next(iter(list_layout_options(self.layout)), None)
        if self.goal and self.goal.route == "track" and isinstance(track, Track | Circuit):
            return {f"goal.route[{index}]": "random" for index in range(track.waypoint_count)}
        return self.goal.target_placements if self.goal else {}

    @property
    def doors(self) -> list[Wall]:
        """The walls that have a `when` condition."""
        return [wall for wall in self.walls if wall.when is not None]

    @property
    def permanent_walls(self) -> list[Wall]:
        return [wall for wall in self.walls if wall.when is None]

    @property
    def goal_is_for_object(self) -> bool:
        return self.goal is not None and self.goal.for_ == "object"

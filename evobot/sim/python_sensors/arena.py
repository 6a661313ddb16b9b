"""The argument of a Python sensor in an arena. Units are centimetres, degrees and seconds."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from evobot.errors import InputError, suggest_choice
from evobot.sim.core.crowd_data import ENTITY
from evobot.sim.core.entities import get_entity_entries
from evobot.sim.python_sensors.state import SensorState
from evobot.world.arena import Arena
from evobot.world.compiled import cache_per_world

_POSITIONED_KINDS = ("robot", "object", "mover", "pedestrian", "food", "light", "goal")


class ArenaSensorState(SensorState):
    """The true poses of an arena's robots and entities, without the errors of localization."""

    world: Arena

    def _gather_body_field(self, field: str) -> np.ndarray:
        return self._source.gather_field(self._source.team.bodies, field)

    def _compute_rate(self, field: str) -> np.ndarray:
        """Return the change per second of the body's `field` over the last step."""
        return (self._gather_body_field(field) - self._gather_body_field(f"last_{field}")) / self.world.step_seconds

    @cached_property
    def x(self) -> np.ndarray:
        """The x coordinate of the robot."""
        return self._gather_body_field("x")

    @cached_property
    def y(self) -> np.ndarray:
        """The y coordinate of the robot."""
        return self._gather_body_field("y")

    @cached_property
    def heading(self) -> np.ndarray:
        """The degrees from +x towards +y, which are not wrapped."""
        return np.degrees(self._gather_body_field("angle"))

    @cached_property
    def speed(self) -> np.ndarray:
        """The forward speed over the last step."""
        return self._rotate_to_robot_frame(self._compute_rate("x"), self._compute_rate("y"))[0]

    @cached_property
    def sideways(self) -> np.ndarray:
        """The speed to the left over the last step."""
        return self._rotate_to_robot_frame(self._compute_rate("x"), self._compute_rate("y"))[1]

    @cached_property
    def turn(self) -> np.ndarray:
        """The turn rate to the left over the last step."""
        return np.degrees(self._compute_rate("angle"))

    @cached_property
    def goal(self) -> np.ndarray:
        """The (robots, 2) position of the goal or of a route's next waypoint, or NaN while there is none."""
        source = self._source
        position = np.column_stack([source.gather_field(source.team.robots, key) for key in ("goal_x", "goal_y")])
        position[~np.isfinite(position)] = np.nan
        if self.world.goal:
            position[source.team.absent[source.slots, source.scene.entities.goal] > 0] = np.nan
        return position

    def get_positions(self, of: str) -> np.ndarray:
        """Return the (robots, entities, 2) positions of the entities that have the name or the kind `of`.

        The position is NaN for an entity that is eaten, carried or hidden by its `when`, and for the robot itself.

        Raises:
            InputError: `of` is neither a kind with a position, nor the name of an entity of such a kind.
        """
        selections = _get_entity_selections(self.world)
        if of not in selections:
            raise InputError(
                f"state.get_positions({of!r}): no such kind or name; {suggest_choice(str(of), selections)}"
            )
        blocks = [self._gather_positions(kind, entities) for kind, entities in selections[of].items()]
        return np.concatenate([np.empty((len(self), 0, 2)), *blocks], axis=1)

    def _gather_positions(self, kind: str, entities: np.ndarray) -> np.ndarray:
        """Return the (robots, n, 2) positions of `entities`, which are entity indices of the kind `kind`."""
        if kind == "goal":
            return self.goal[:, None]
        source = self._source
        slots = source.slots[:, None]
        if kind in ("food", "light"):
            is_food = kind == "food"
            table = source.scene.food if is_food else source.scene.lights
            columns = entities - (source.scene.entities.first_food if is_food else source.scene.entities.first_light)
            starts = source.gather_field(source.team.episodes, "start")[:, None]
            positions = np.stack([table[key][starts, columns] for key in ("x", "y")], axis=-1)
            if is_food:
                positions[source.team.eaten[slots, columns] > 0] = np.nan
        else:
            pose_entities = self._list_pose_entities()
            bodies = np.flatnonzero(np.isin(pose_entities, entities))
            entities = pose_entities[bodies]
            positions = source.get_poses()[slots, bodies, :2]
            positions[self._gather_body_field("index")[:, None] == bodies] = np.nan
        positions[source.team.absent[slots, entities] > 0] = np.nan
        return positions

    def _list_pose_entities(self) -> np.ndarray:
        """Return the entity index of each row of a slot's poses: the robots, objects, movers and pedestrians."""
        shapes = self._source.scene.shapes
        crowd = self._source.team.crowd
        robots = np.repeat(np.arange(len(self.world.team_sizes)), self.world.team_sizes)
        pedestrians = crowd.constants[ENTITY, : crowd.count].astype(np.int64)
        return np.concatenate([robots, np.arange(shapes.first_object, shapes.first_door), pedestrians])

    def compute_offsets(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances of `points` ahead of each robot, and to its left.

        Args:
            points: One [x, y] for all robots, or an array of shape (robots, 2) or (robots, n, 2).

        Returns:
            Two arrays of shape (robots,), or (robots, n).

        Raises:
            InputError: `points` has another shape.
        """
        points = np.asarray(points, float)
        if points.shape[-1:] != (2,) or points.ndim > 3 or (points.ndim > 1 and len(points) != len(self)):
            raise InputError(
                f"state.compute_offsets: points must have shape (2,), ({len(self)}, 2) or ({len(self)}, n, 2), "
                f"not {points.shape}"
            )
        dx = points[..., 0].T - self._gather_body_field("x")
        dy = points[..., 1].T - self._gather_body_field("y")
        ahead, left = self._rotate_to_robot_frame(dx, dy)
        return ahead.T, left.T

    def _rotate_to_robot_frame(self, dx: np.ndarray, dy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the forward and left components of vectors whose last axis is the robots."""
        cos = self._gather_body_field("cos")
        sin = self._gather_body_field("sin")
        return dx * cos + dy * sin, dy * cos - dx * sin


@cache_per_world
def _get_entity_selections(world: Arena) -> dict[str, dict[str, np.ndarray]]:
    """Return the entity indices that each kind or name selects, grouped by kind."""
    selections: dict[str, dict[str, list[int]]] = {kind: {} for kind in _POSITIONED_KINDS}
    for index, entry in enumerate(get_entity_entries(world)):
        if entry.kind in _POSITIONED_KINDS:
            for selector in {entry.kind, entry.entity.name or entry.kind}:
                selections.setdefault(selector, {}).setdefault(entry.kind, []).append(index)
    return {
        selector: {kind: np.array(indices) for kind, indices in groups.items()}
        for selector, groups in selections.items()
    }

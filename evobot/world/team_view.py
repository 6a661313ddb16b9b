"""A scene from the point of view of one team: all that tasks, sensors and names depend on."""

from functools import cached_property

from evobot.config import measures
from evobot.config.entities import Starts
from evobot.config.inputs import Input, deduplicate_input_names
from evobot.config.randomization import RandomizedFloat, iterate_field_values
from evobot.config.robot import Gripper, Robot
from evobot.config.scene import Scene
from evobot.config.teams import Team
from evobot.config.tyres import Tyres
from evobot.config.variables import ValueDistribution

_FLOOR_CELLS_PER_BRUSH = 10
_COMMANDS = {
    "twist": ("forward", "turn"),
    "wheels": ("left", "right"),
    "steer": ("speed", "steer"),
    "holonomic": ("forward", "left", "turn"),
}


class TeamView(Scene):
    """A scene with its robots, of which one team's are the subject.

    Attributes:
        robot: The robot of the subject team.
        starts: The starts of the subject team.
        teams: Every team, or none in a world that lists no teams.
        team: The name of the subject team, or None in such a world.
    """

    robot: Robot
    starts: Starts
    teams: tuple[Team, ...]
    team: str | None

    @cached_property
    def all_teams(self) -> tuple[Team, ...]:
        """The value of `teams`, or one unnamed team of all robots if `teams` is empty."""
        return self.teams or (Team.model_construct(name=None, robot=self.robot, starts=self.starts),)

    @property
    def team_names(self) -> list[str]:
        return [team.name for team in self.teams]

    @property
    def team_name(self) -> str:
        return self.team or ""

    @cached_property
    def aliases(self) -> dict[str, str]:
        """The team's own names for entities. With two teams, `opponent` is the other, unless that name is in use."""
        if not self.teams:
            return {}
        aliases = dict(self.teams[self.team_index].aliases)
        entities = (
            *self.teams,
            *self.walls,
            *self.objects,
            *self.movers,
            *self.food,
            *self.lights,
            *self.markings,
            self.goal,
        )
        if len(self.teams) == 2 and not any(entity and entity.name == "opponent" for entity in entities):
            aliases.setdefault("opponent", self.team_names[1 - self.team_index])
        return {"teammate": self.team_name} | aliases if self.self_play and self.robot.count > 1 else aliases

    @property
    def is_match(self) -> bool:
        """Whether there are two teams that can each succeed, so that an episode is won, drawn or lost."""
        return len(self.teams) == 2 and all(team.fitness.success for team in self.teams)

    @property
    def has_generated_layouts(self) -> bool:
        return self.layout is not None

    @property
    def team_index(self) -> int:
        return self.team_names.index(self.team) if self.team else 0

    @property
    def stored_genes(self) -> tuple[float, ...] | None:
        return self.teams[self.team_index].genes if self.teams else None

    @property
    def team_sizes(self) -> list[int]:
        return [team.robot.count for team in self.teams] or [self.robot.count]

    @property
    def is_multi_robot(self) -> bool:
        """Whether the scene has more than one robot."""
        return sum(self.team_sizes) > 1

    @property
    def is_group(self) -> bool:
        """Whether group sensors and measures apply, as with an explicit `count` of 1, so that a swarm can shrink."""
        return bool(self.teams) or self.robot.has_count

    @property
    def signals(self) -> list[str]:
        """The names of all the teams' signals."""
        return list(dict.fromkeys(signal.name for team in self.all_teams for signal in team.robot.signals))

    @property
    def gripper(self) -> Gripper | None:
        return self.robot.gripper

    @property
    def tyres(self) -> Tyres | None:
        return self.robot.tyres

    @property
    def has_route_starts(self) -> bool:
        """Whether the robot starts at a random point of its route, which each episode rotates to begin there."""
        return getattr(self.starts, "on_route", False)

    @property
    def is_on_track(self) -> bool:
        """Whether the robot starts on a generated track or on its route, so that it need not find a way."""
        return self.is_track or self.has_route_starts

    @property
    def brush_width(self) -> float | None:
        return self.robot.brush_width

    @property
    def battery_seconds(self) -> float | None:
        return self.robot.battery_seconds

    @property
    def floor_cell_size(self) -> float:
        """The side in centimetres of the cells in which the brush's sweeping is recorded."""
        return (self.brush_width or 0) / _FLOOR_CELLS_PER_BRUSH

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        speed_scales = {
            "speed": (float(self.robot.max_speed), "cm/s"),
            "sideways": (float(self.robot.max_speed), "cm/s"),
            "turn": (float(self.robot.max_turn_rate), "degrees/s"),
        }
        built_in_inputs = [
            entry._replace(scale=speed_scales[entry.name][0], unit=speed_scales[entry.name][1])
            if sensor.type == "speed"
            else entry
            for sensor in self.robot.sensors
            for entry in sensor.list_inputs()
        ]
        python_inputs = [entry for sensor in self.robot.python_sensors for entry in sensor.list_inputs()]
        return deduplicate_input_names(built_in_inputs + python_inputs)

    @property
    def drive_outputs(self) -> tuple[str, ...]:
        return _COMMANDS[self.robot.command]

    @property
    def outputs(self) -> tuple[str, ...]:
        gripper_commands = ("grip",) if self.gripper else ()
        return (*self.drive_outputs, *gripper_commands, *(signal.name for signal in self.robot.signals))

    @property
    def built_in_measures(self) -> tuple[str, ...]:
        return tuple(
            name
            for name, entry in measures.ARENA.items()
            if (not entry.requirement or getattr(self, entry.requirement)) and name not in self.variables
        )

    @cached_property
    def start_count(self) -> int:
        starts = [team.starts for team in self.teams] or [self.starts]
        return max(len(team_starts) if isinstance(team_starts, tuple) else team_starts.random for team_starts in starts)

    @property
    def has_fixed_starts(self) -> bool:
        return all(isinstance(team.starts, tuple) for team in self.all_teams)

    @cached_property
    def is_random(self) -> bool:
        placements = [getattr(entity, "center", ()) for entity in (*self.objects, *self.food, *self.lights)]
        placements += self.goal.target_placements.values() if self.goal else ()
        return bool(
            self.layout
            or self.pedestrians
            or not self.has_fixed_starts
            or sum(team.genes is None for team in self.teams) > 1  # opponents are then sampled from an archive
            or any(not isinstance(placement, tuple) for placement in placements)
            or any(isinstance(variable.start, ValueDistribution) for variable in self.variables.values())
            or any(mover.phase == "random" for mover in self.movers)
            or self._has_random_numbers()
        )

    def _has_random_numbers(self) -> bool:
        """Return whether a robot has noise or random hardware faults, or any value is randomized."""
        robots = [team.robot for team in self.all_teams]
        return (
            any(robot.noise or robot.mismatch or robot.has_pose_faults for robot in robots)
            or any(sensor.noise or sensor.dropout for robot in robots for sensor in robot.sensors)
            or any(
                isinstance(value, RandomizedFloat)
                for config in (*robots, *self.objects, *self.movers)
                for value in iterate_field_values(config)
            )
        )

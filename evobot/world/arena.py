"""A resolved world of kind `arena`."""

from functools import cached_property
from typing import Self

from evobot.config.arena import ArenaConfig
from evobot.config.base import JsonObject
from evobot.config.measures import ARENA
from evobot.config.python_sensor import PythonSensor
from evobot.config.sensor_base import FilteredSensor
from evobot.config.sensors import SENSED_WORLD_KEYS
from evobot.config.settings import ArenaEpisode
from evobot.config.teams import TEAM_KEYS
from evobot.errors import InputError, suggest_choice
from evobot.expressions.formula import Formula, Scope
from evobot.issues import WorldError
from evobot.world.base import BaseWorld
from evobot.world.planner_limits import validate_map_sizes
from evobot.world.references import TeamValue
from evobot.world.rules import Rules, add_team_values, compile_rules
from evobot.world.team_view import TeamView


class Arena(TeamView, BaseWorld):
    """An arena with every default resolved. Its `robot`, `starts`, `controller` and `fitness` are those of `team`."""

    config_class = ArenaConfig

    episode: ArenaEpisode

    def to_dict(self) -> JsonObject:
        return {key: value for key, value in super().to_dict().items() if not (self.teams and key in TEAM_KEYS)}

    def get_team_view(self, name: str | None) -> Self:
        if not self.teams:
            return super().get_team_view(name)
        if name not in self.team_names:
            hint = suggest_choice(str(name), self.team_names)
            raise InputError(f"team: the world {self.name!r} has no team named {name!r}; {hint}")
        team = self.teams[self.team_names.index(name)]
        return self.replace(team=name, **{key: getattr(team, key) for key in TEAM_KEYS})

    def replace_team(self, name: str | None, **settings: object) -> Self:
        if not self.teams:
            return super().replace_team(name, **settings)
        teams = tuple(team.model_copy(update=settings) if team.name == name else team for team in self.teams)
        return self.replace(teams=teams).get_team_view(self.team)

    @cached_property
    def team_views(self) -> tuple[Self, ...]:
        return tuple(self if name == self.team else self.get_team_view(name) for name in self.team_names) or (self,)

    @cached_property
    def rules(self) -> Rules:
        """The parsed formulas that run in each step."""
        if not self.is_match:
            return self._own_rules
        opponent = self.team_views[1 - self.team_index]  # a loss is found from the values that its success reads
        return add_team_values(self._own_rules, opponent, Formula(opponent.fitness.success or "0", opponent.scope))

    @cached_property
    def _own_rules(self) -> Rules:
        return compile_rules(self, self.episode, self.episode_formulas)

    @property
    def step_seconds(self) -> float:
        return self.episode.step_seconds

    @property
    def python_sensors(self) -> tuple[PythonSensor, ...]:
        return self.robot.python_sensors

    @property
    def python_sensors_key(self) -> str:
        return f"teams.{self.team_index}.robot.python_sensors" if self.teams else "robot.python_sensors"

    def with_python_sensors(self, sensors: tuple[PythonSensor, ...]) -> Self:
        return self.replace_team(self.team, robot=self.robot.with_values(python_sensors=sensors))

    @cached_property
    def measures(self) -> tuple[str, ...]:
        return (*self.built_in_measures, *self.rules.measures)

    @property
    def scope(self) -> Scope:
        return self._own_rules.scope

    @property
    def has_discrete_actions(self) -> bool:
        return False

    @property
    def pose_columns(self) -> tuple[str, ...]:
        return ("x", "y", "heading")

    @property
    def object_columns(self) -> tuple[str, ...]:
        return self.pose_columns

    @property
    def measure_fields(self) -> tuple[str, ...]:
        return tuple(f"{name} (replaced)" if name in self.variables else name for name in ARENA)

    @property
    def reported_measures(self) -> tuple[str, ...]:
        entities = {"touched_object": self.objects, "touched_mover": self.has_traffic}
        omitted = {name for name, present in entities.items() if not present}
        omitted.add("invalid")  # the outcome reports it
        names = [name for name in self.measures if name not in omitted]
        return tuple(sorted(names, key=lambda name: name in ARENA and not ARENA[name].requirement))

    @property
    def default_plot_measure(self) -> str:
        return "displacement"

    @property
    def is_self_play(self) -> bool:
        return self.self_play and all(team.genes is None for team in self.teams)

    @property
    def variable_names(self) -> tuple[str, ...]:
        return tuple(self.variables)

    @property
    def has_color_sensors(self) -> bool:
        return any(sensor.type == "camera" for team in self.all_teams for sensor in team.robot.sensors)

    @property
    def referenced_names(self) -> set[str]:
        return {name for team_view in self.team_views for name in _find_referenced_names(team_view)}

    def inherit_sensors(self, source: BaseWorld) -> Self:
        """Use the sensors of `source` if this world lists none, and has the same robot model and what they sense."""
        if not isinstance(source, Arena):
            return self
        robot, sensors = self.robot, source.robot.sensors
        lacks_entities = any(
            sensor.type in SENSED_WORLD_KEYS and not getattr(self, SENSED_WORLD_KEYS[sensor.type]) for sensor in sensors
        )
        lacks_entities |= not self.goal and any(sensor.type == "path" and not sensor.of for sensor in sensors)
        lacks_entities |= not self.goal_is_for_object and any(sensor.type == "delivery" for sensor in sensors)
        if (
            robot.has_explicit_sensors
            or robot.model != source.robot.model
            or lacks_entities
            or sensors == robot.sensors
        ):
            return self
        adapted = self.replace_team(self.team, robot=robot.with_values(sensors=sensors))
        try:
            compile_rules(adapted, adapted.episode, adapted.episode_formulas)
        except WorldError:  # they use names that this world lacks
            return self
        validate_map_sizes(adapted)
        return adapted


def _find_referenced_names(team_view: Arena) -> set[str]:
    """Return the entity names on which one team's formulas, sensors and gripper depend."""
    rules = team_view.rules
    episode_formulas = [Formula(text, rules.scope, key) for key, text in team_view.episode_formulas.items()]
    measures = {measure for formula in (*rules.formulas, *episode_formulas) for measure in formula.names}
    measures |= {
        target.name
        for view in team_view.team_views
        for target in view.rules.references.values()
        if isinstance(target, TeamValue)
    }
    queries = [query for measure, query in rules.queries.items() if measure in measures]
    selectors = [sensor.of for sensor in team_view.robot.sensors if isinstance(sensor, FilteredSensor)]
    if team_view.gripper:
        selectors.append(team_view.gripper.of)
    names = {query.name for query in queries} | {query.region for query in queries} | set(filter(None, selectors))
    names |= {name for target in rules.references.values() if not isinstance(target, TeamValue) for name in target}
    return names | set(team_view.aliases.values())

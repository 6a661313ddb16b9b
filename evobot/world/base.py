"""The interface of a resolved world, through which shared code handles every kind of world.

A fact that differs between kinds is an abstract member of `BaseWorld`, so a kind that omits it cannot be instantiated.
The members for teams default to those of a world with one robot.
"""

import itertools
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar, Self

from pydantic import Field

from evobot import jupyter
from evobot.config.base import ConfigModel, JsonObject
from evobot.config.controllers import Controller
from evobot.config.differences import ConfigDifference, find_differences
from evobot.config.inputs import Input
from evobot.config.measures import MISSING_MEASURE_HINTS
from evobot.config.python_sensor import PythonSensor
from evobot.config.settings import Episode, Fitness
from evobot.config.spec import WorldSpec
from evobot.config.world import WorldConfig
from evobot.errors import InputError
from evobot.expressions.formula import Scope
from evobot.issues import KeyPath
from evobot.world.compiled import CompiledWorld
from evobot.world.training_config import TrainingConfig

_FIRST_KEYS = ("format", "kind", "name", "description")
_LAST_KEYS = ("episode", "fitness", "controller", "evolution")


class BaseWorld(ConfigModel, jupyter.PngReprMixin):
    """An immutable world with every default resolved. Obtain one from `load_world`, not from the constructor.

    Attributes:
        spec: The unresolved specification, to which overrides apply. It is None in a model file from before format 3.
        sensor_functions: The functions of the Python sensors, by name. Files and comparisons omit them.
    """

    config_class: ClassVar[type[WorldConfig]]

    name: str
    episode: Episode
    fitness: Fitness
    controller: Controller
    evolution: TrainingConfig
    spec: WorldSpec | None
    sensor_functions: Mapping[str, Callable[[Any], Any]] = Field(default_factory=dict)

    @cached_property
    def compiled(self) -> CompiledWorld:
        """The data that geometry and the simulator derive from this world."""
        return CompiledWorld()

    def replace(self, **changes: Any) -> Self:
        """Return a copy with other resolved values, which are not validated. It shares no derived data."""
        return self.model_construct(**(self._get_fields() | changes))

    def to_dict(self) -> JsonObject:
        """Return the world as JSON data with every default that applies, which is itself a valid world file."""
        config = self.config_class.model_construct(**self._get_fields())
        data = config.model_dump(mode="json", exclude_none=True, exclude={"evolution"})
        data["evolution"] = self.evolution.to_dict()
        keys = [*_FIRST_KEYS, *(key for key in data if key not in _LAST_KEYS), *_LAST_KEYS]
        return {key: data[key] for key in keys if key in data}

    def _get_fields(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in type(self).model_fields}

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, BaseWorld) and self.to_dict() == other.to_dict())

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return [(key, value) for key, value in self._get_fields().items() if key not in ("spec", "sensor_functions")]

    def __reduce__(self) -> tuple[Callable[[], Self], tuple[()]]:
        return partial(_construct_world, type(self), self._get_fields()), ()

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return self

    @property
    @abstractmethod
    def step_seconds(self) -> float:
        """The duration of one control step, in seconds."""

    @property
    @abstractmethod
    def inputs(self) -> tuple[Input, ...]:
        """The controller's inputs, in order."""

    @property
    @abstractmethod
    def python_sensors(self) -> tuple[PythonSensor, ...]:
        """The subject team's Python sensors, which provide the last of `inputs`."""

    @property
    @abstractmethod
    def python_sensors_key(self) -> str:
        """The key path that overrides `python_sensors`."""

    @abstractmethod
    def with_python_sensors(self, sensors: tuple[PythonSensor, ...]) -> Self:
        """Return a copy with other `python_sensors`. No default is resolved again."""

    @property
    def has_python_sensors(self) -> bool:
        """Whether any team has a Python sensor."""
        return any(team_view.python_sensors for team_view in self.team_views)

    def with_sensor_functions(self, functions: Mapping[str, Callable[[Any], Any]]) -> Self:
        """Return this world with `functions` merged over its `sensor_functions`."""
        merged = {**self.sensor_functions, **functions}
        return self if merged == self.sensor_functions else self.replace(sensor_functions=merged)

    @property
    @abstractmethod
    def outputs(self) -> tuple[str, ...]:
        """The names of the controller's commands, in order."""

    @property
    @abstractmethod
    def measures(self) -> tuple[str, ...]:
        """The measures that an episode in this world has."""

    @property
    @abstractmethod
    def start_count(self) -> int:
        """The number of starts that are aggregated into one fitness value."""

    @property
    @abstractmethod
    def is_random(self) -> bool:
        """Whether an episode depends on the seed."""

    @property
    @abstractmethod
    def has_discrete_actions(self) -> bool:
        """Whether the largest output selects one action. Otherwise each output is a command in [-1, 1]."""

    @property
    @abstractmethod
    def pose_columns(self) -> tuple[str, ...]:
        """The names of the three numbers in a robot's recorded pose."""

    @property
    @abstractmethod
    def object_columns(self) -> tuple[str, ...]:
        """The names of the three numbers in an object's recorded pose."""

    @property
    @abstractmethod
    def measure_fields(self) -> tuple[str, ...]:
        """The fields of the simulator's record of built-in measures, which depend only on the kind of world."""

    @property
    @abstractmethod
    def reported_measures(self) -> tuple[str, ...]:
        """The measures that a summary lists, with those of the world's task first."""

    @property
    @abstractmethod
    def default_plot_measure(self) -> str:
        """The measure by which `evobot compare` plots episodes by default."""

    @property
    def scope(self) -> Scope:
        """The names that the formulas over whole episodes may use."""
        return Scope(self.measures, hints=MISSING_MEASURE_HINTS)

    @property
    def episode_formulas(self) -> dict[KeyPath, str]:
        """The text of each formula over whole episodes, by key path."""
        formulas: dict[KeyPath, str] = {("fitness", "formula"): self.fitness.formula}
        if self.fitness.success is not None:
            formulas["fitness", "success"] = self.fitness.success
        for index, text in enumerate(self.evolution.behaviour):
            formulas["evolution", "behaviour", index] = text
        return formulas

    @property
    def team_views(self) -> Sequence[Self]:
        """One view of the world for each team, with that team as the subject."""
        return (self,)

    @property
    def team_name(self) -> str:
        """The name of the subject team, or "" in a world with no teams."""
        return ""

    @property
    def team_names(self) -> list[str]:
        """The team names, which are empty in a world that lists no teams."""
        return []

    @property
    def is_multi_robot(self) -> bool:
        """Whether the world has more than one robot."""
        return sum(self.team_sizes) > 1

    @property
    def is_self_play(self) -> bool:
        """Whether training evolves one controller for both teams."""
        return False

    @property
    def variable_names(self) -> tuple[str, ...]:
        """The names of the world's variables, in update order."""
        return ()

    @property
    def has_color_sensors(self) -> bool:
        """Whether a colour can affect any robot's readings."""
        return False

    @property
    def referenced_names(self) -> set[str]:
        """The entity names on which any team's formulas, sensors or gripper depend."""
        return set()

    def get_team_view(self, name: str | None) -> Self:
        """Return the same world with the team `name` as its subject.

        Raises:
            InputError: The world has no such team.
        """
        raise InputError(f"team: the world {self.name!r} has no team named {name!r}; it has no teams")

    def replace_team(self, name: str | None, **settings: object) -> Self:
        """Return a copy in which the team `name` has other resolved settings, which are not validated.

        In a world with no teams, they replace the world's own.
        """
        return self.replace(**settings)

    def inherit_sensors(self, source: BaseWorld) -> Self:
        """Return this world with the sensors of a model's world `source`, or unchanged if it keeps its own."""
        return self

    @property
    def has_generated_layouts(self) -> bool:
        """Whether walls are generated for each episode, which makes sampling episodes slow."""
        return False

    @property
    def team_index(self) -> int:
        """The index of the subject team in `team_views`."""
        return 0

    @property
    def stored_genes(self) -> tuple[float, ...] | None:
        """The subject team's fixed chromosome, or None if the team is evolved."""
        return None

    @property
    def team_sizes(self) -> list[int]:
        """The robot count of each team."""
        return [1]

    @property
    def memory(self) -> int:
        """The number of values in the controller's recurrent state."""
        return self.controller.get_state_size(self)

    @property
    def has_fixed_starts(self) -> bool:
        return False

    @property
    def validation_episodes(self) -> int:
        """The number of episodes that select a champion. An equal number of others give its reported score."""
        return self.round_up_episode_count(self.evolution.validation) if self.is_random else self.start_count

    @property
    def parameter_shapes(self) -> dict[str, tuple[int, ...]]:
        """The layout of the controller, which the compiled net, the torch module and the model files all follow."""
        return self.controller.get_parameter_shapes(self)

    @property
    def gene_slices(self) -> dict[str, slice]:
        """The slice of a chromosome that holds each parameter, by name."""
        shapes = self.parameter_shapes
        bounds = itertools.pairwise(itertools.accumulate(map(math.prod, shapes.values()), initial=0))
        return {name: slice(*pair) for name, pair in zip(shapes, bounds, strict=True)}

    @cached_property
    def gene_count(self) -> int:
        """The length of a chromosome: the number of the controller's parameters."""
        return sum(map(math.prod, self.parameter_shapes.values()))

    @property
    def interface(self) -> JsonObject:
        """The meaning of each input, in order, and the names of the outputs: all that a controller relies on."""
        return {f"input {entry.name}": entry.meaning for entry in self.inputs} | {"outputs": ", ".join(self.outputs)}

    def find_interface_differences(self, expected: JsonObject) -> list[ConfigDifference]:
        """Return the differences between the interface `expected`, for which a controller was trained, and this one."""
        actual = self.interface
        return find_differences(expected, actual) or find_differences(list(expected), list(actual), ("input order",))

    def count_steps(self, seconds: float) -> int:
        """Return the number of control steps in `seconds`, rounded, and at least 1."""
        return max(1, round(seconds / self.step_seconds))

    def round_up_episode_count(self, episodes: int) -> int:
        """Return `episodes`, rounded up to a multiple of `start_count` if the starts are fixed."""
        return self.start_count * math.ceil(episodes / self.start_count) if self.has_fixed_starts else episodes

    def count_training_steps(self, generation: int) -> int:
        """Return the number of control steps in a training episode of `generation`."""
        seconds = self.episode.max_training_seconds
        growth = self.episode.growth
        return self.count_steps(min(seconds, growth * generation) if growth else seconds)


def _construct_world[W: BaseWorld](world_class: type[W], fields: dict[str, Any]) -> W:
    return world_class.model_construct(**fields)

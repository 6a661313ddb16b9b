"""The settings that both kinds of world share: episode, fitness and evolution."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, create_model, model_serializer, model_validator

from evobot.config import limits
from evobot.config.algorithms import ALGORITHM_CONFIGS
from evobot.config.base import ConfigModel, JsonObject, NonNegative, Number, constrain_integer, derive_default
from evobot.config.variables import FormulaText

TerminationEvent = Literal["stall", "touch", "goal", "food"]


class Episode(ConfigModel):
    """One run of one controller from one start."""

    seconds: Annotated[Number, Field(gt=0, le=limits.SECONDS)] = derive_default("from the world; 240 in a runner")
    """Its full length."""
    growth: NonNegative = derive_default("full length by generation 10; 0 with `es`, `novelty` and `map-elites`")
    """In training, generation g lasts `growth` x g seconds, from one step up to `seconds`. 0 disables this."""
    training_seconds: Annotated[Number, Field(gt=0, le=limits.SECONDS)] | None = derive_default(
        "none; in a race, the time for 75 car lengths"
    )
    """A shorter limit for training episodes. Those that select and score the champion have the full length."""

    @property
    def max_training_seconds(self) -> float:
        """The length of a training episode once it has stopped growing."""
        return min(self.seconds, self.training_seconds or self.seconds)


class ArenaEpisode(Episode):
    """One run of one controller from one start."""

    step_seconds: Annotated[Number, Field(ge=0.001, le=10)] = derive_default("0.1; 0.04 with `tyres`", 0.1)
    """The control step: the time from one command to the next."""
    end_on: tuple[TerminationEvent, ...] = derive_default("from the world")
    """The events that end it early. `food` is eating the last piece."""
    end_when: FormulaText | None = None
    """A formula. The episode also ends after any step in which that is not 0."""
    restart_when: FormulaText | None = None
    """A formula. After a step in which it is not 0, the robot returns to its start, at rest. Other state is kept."""
    stall_seconds: Annotated[Number, Field(gt=0, le=limits.SECONDS)] = 0.5
    """A robot has stalled when it is commanded to move and contact holds it almost still for this long."""
    patience: NonNegative = derive_default("from the world")
    """In training with `es`, an episode ends after this many seconds without new `coverage`. 0 disables this."""
    wait: NonNegative = 0
    """The motors are off for this many seconds at the start, while the sensors and the controller run."""


class Fitness(ConfigModel):
    """The objective that evolution maximises."""

    formula: FormulaText = derive_default("from the world")
    """Arithmetic over the measures of one episode, and the `total` and `mean` of formulas over its steps."""
    success: FormulaText | None = derive_default("from the world; none if your `formula` rewards none of its tasks")
    """A formula that is at least 1 when an episode completed the task. The rate is reported, and is not optimised."""
    combine: Literal["mean", "sum", "min"] = "mean"
    """How the scores of the starts are aggregated."""

    @model_serializer(mode="wrap", return_type=dict)
    def _serialize_missing_success(self, handler: SerializerFunctionWrapHandler) -> JsonObject:
        """Keep `success: null`, which differs from omitting the key."""
        return handler(self) | {"success": self.success}


class SharedEvolutionKeys(ConfigModel):
    """The keys of `evolution` that apply to every algorithm."""

    algorithm: Literal[*ALGORITHM_CONFIGS] = derive_default(  # type: ignore[valid-type]
        '"ga" for one robot with a dense net, else "es"; but a key that it lacks selects the first that has it'
    )
    """The optimization algorithm. `map-elites` and `novelty` keep an archive of different behaviours."""
    population: Annotated[int, *constrain_integer(2, limits.POPULATION)] = derive_default(
        "200; 128 with `es`, 150 with `neat`"
    )
    """Chromosomes in a generation."""
    generations: Annotated[int, *constrain_integer(0, limits.GENERATIONS)] = derive_default(
        "200; 5,000 with `es`, 1,000 with `neat`"
    )
    """The number of the last generation, counting from 0."""
    max_steps: Annotated[Number, Field(ge=1, le=1e15)] | None = None
    """The run stops after this many control steps of training and validation, and by default at no generation."""
    initialization: Literal["heuristic", "random"] = derive_default('"heuristic" with `es`, if there are such weights')
    """Whether the search starts from hand-set weights. `dense`, `neat` and custom modules have none."""
    target: Number | None = None
    """The run stops early once a chromosome scores this much in full-length episodes."""
    episodes: Annotated[int, *constrain_integer(1, limits.STARTS)] = derive_default(
        "one for each start; 1 to 8 with `es`"
    )
    """Episodes for each chromosome. Fixed starts in a world with anything random are repeated to make 16 or more."""
    validation: Annotated[int, *constrain_integer(1, limits.STARTS)] = derive_default("128; 512 with `es`")
    """In a world with anything random, the episodes that select the champion. As many more give the reported score."""
    behaviour: Annotated[tuple[FormulaText, ...], Field(max_length=8)] = derive_default('["x", "y"] with an archive')
    """Formulas for a chromosome's behaviour descriptor, each averaged over its episodes."""
    behaviour_ranges: tuple[tuple[Number, Number], ...] = derive_default("the world's size; else from generation 0")
    """The `[minimum, maximum]` of each behaviour."""

    @model_validator(mode="after")
    def _validate_ranges(self) -> Self:
        if any(low >= high for low, high in self.behaviour_ranges or ()):
            raise ValueError("each of 'behaviour_ranges' must be [minimum, maximum], with the first below the second")
        return self


_ALGORITHM_FIELDS: dict[str, Any] = {
    key: (field.annotation, field)
    for config in ALGORITHM_CONFIGS.values()
    for key, field in config.model_fields.items()
}
_AllEvolutionKeys: Any = create_model("AllEvolutionKeys", __base__=SharedEvolutionKeys, **_ALGORITHM_FIELDS)


class Evolution(_AllEvolutionKeys):
    """The optimization of the controller's parameters. Each algorithm ignores the keys of the others."""

"""The resolved `evolution` section of a world."""

from dataclasses import dataclass, field

from evobot.config.algorithms import ALGORITHM_CONFIGS, AlgorithmConfig, RunSize
from evobot.config.base import JsonObject
from evobot.config.settings import Evolution


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """The settings that every algorithm shares, which `SharedEvolutionKeys` describes, and those of the selected one.

    Attributes:
        options: The selected algorithm's own settings.
        step_budget: The budget of a run, in control steps.
        explicit: The unresolved section, which may also have keys of other algorithms.
    """

    options: AlgorithmConfig
    population: int
    generations: int
    max_steps: float | None
    initialization: str
    target: float | None
    episodes: int
    validation: int
    behaviour: tuple[str, ...]
    behaviour_ranges: tuple[tuple[float, float], ...]
    step_budget: float
    explicit: Evolution = field(repr=False, compare=False)

    @property
    def algorithm(self) -> str:
        """The name of the selected algorithm."""
        return self.options.name

    @property
    def resumable_keys(self) -> set[str]:
        """The algorithm keys that may change when a run is resumed: those that its algorithm allows, or ignores."""
        keys = {key for config_class in ALGORITHM_CONFIGS.values() for key in config_class.model_fields}
        return (keys - type(self.options).model_fields.keys()) | set(self.options.resumable_keys)

    def get_options[Config: AlgorithmConfig](self, config_class: type[Config]) -> Config:
        """Return the settings that an algorithm has in this world, whether or not it is the selected one."""
        if isinstance(self.options, config_class):
            return self.options
        return resolve_options(
            config_class, self.explicit, RunSize(self.population, self.generations, self.step_budget)
        )

    def to_dict(self) -> JsonObject:
        """Return the section as JSON data: the keys that apply to the algorithm, and any others that were explicit."""
        data: JsonObject = {
            "algorithm": self.algorithm,
            "population": self.population,
            "generations": self.generations,
            "episodes": self.episodes,
            "validation": self.validation,
            "initialization": self.initialization,
        }
        if self.options.has_archive or self.behaviour:
            data["behaviour"] = list(self.behaviour)
            data["behaviour_ranges"] = list(map(list, self.behaviour_ranges))
        data |= self.options.to_dict()
        explicit = self.explicit.model_dump(mode="json", include=self.explicit.model_fields_set, exclude_none=True)
        return data | {key: value for key, value in explicit.items() if key not in data}


def resolve_options[Config: AlgorithmConfig](config_class: type[Config], explicit: Evolution, size: RunSize) -> Config:
    """Return the settings of one algorithm, from the keys of `explicit` that it has and from its defaults."""
    keys = explicit.model_fields_set & config_class.model_fields.keys()
    return config_class.model_construct(**{key: getattr(explicit, key) for key in keys}).resolve_defaults(size)

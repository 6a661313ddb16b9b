"""The settings of each optimization algorithm.

All of them share the flat `evolution` section of a world file. To add an algorithm, subclass `AlgorithmConfig` and
list the class in `ALGORITHM_CONFIGS`: its fields become keys of that section.
"""

from typing import Annotated, ClassVar, Literal, NamedTuple, Self

from pydantic import Field

from evobot.config import limits
from evobot.config.base import ConfigModel, Number, Scale, UnitFraction, constrain_integer, derive_default
from evobot.issues import IssueCode, WorldError


class RunSize(NamedTuple):
    """The resolved settings from which an algorithm's defaults are derived."""

    population: int
    generations: int
    step_budget: float
    is_self_play: bool = False


class AlgorithmConfig(ConfigModel):
    """The settings of one algorithm. The class variables select the shared defaults in the resolver.

    Attributes:
        name: The value of `evolution.algorithm` that selects it.
        validation_interval: The generations between validations, in a world with anything random.
        samples_episodes: Whether each chromosome gets a few episodes of its own, instead of all the starts.
        grows_episodes: Whether training episodes grow with the generation by default.
        starts_from_heuristic: Whether `evolution.initialization` is `heuristic` by default.
        has_archive: Whether it keeps an archive of behaviours, and so requires `evolution.behaviour`.
        resumable_keys: The keys of `evolution` that may change when a run is resumed.
    """

    name: ClassVar[str]
    default_population: ClassVar[int] = 200
    default_generations: ClassVar[int] = 200
    default_validation: ClassVar[int] = 128
    validation_interval: ClassVar[int] = 1
    samples_episodes: ClassVar[bool] = False
    grows_episodes: ClassVar[bool] = True
    starts_from_heuristic: ClassVar[bool] = False
    has_archive: ClassVar[bool] = False
    resumable_keys: ClassVar[tuple[str, ...]] = ()

    def resolve_defaults(self, size: RunSize) -> Self:
        """Return a copy in which every `derived` field has a value.

        Raises:
            WorldError: The settings contradict each other or `size`.
        """
        return self

    def count_archive_cells(self, behaviour_count: int) -> int:
        """Return the archive's capacity in chromosomes, or 0 if it has no fixed capacity."""
        return 0


def _create_conflict(message: str) -> WorldError:
    return WorldError.from_issue(("evolution",), IssueCode.CONFLICT, message)


class Genes(ConfigModel):
    """The distribution from which new genes are sampled."""

    type: Literal["normal", "uniform"] = "normal"
    """The distribution, centred on 0."""
    scale: Scale = 1
    """The standard deviation, or half the width."""


class Selection(ConfigModel):
    """The parent selection operator."""

    type: Literal["tournament", "roulette", "top"] = "tournament"
    """The best of `size` random chromosomes; in proportion to fitness; or any of the best `size`."""
    size: Annotated[int, *constrain_integer(1, 1000)] = 4
    """See `type`."""


class Crossover(ConfigModel):
    """The crossover operator, which combines two parents."""

    type: Literal["uniform", "one-point"] = "uniform"
    """Each gene from either parent, or the head of one and the tail of the other."""
    rate: UnitFraction = 0.5
    """The fraction of children with two parents. The rest copy one."""


class Mutation(ConfigModel):
    """The mutation operator."""

    type: Literal["gaussian", "uniform", "redraw"] = "gaussian"
    """Add normal noise, add uniform noise, or resample the gene."""
    rate: UnitFraction = 0.2
    """The probability that each gene changes."""
    scale: Scale = 0.5
    """The noise's standard deviation, or half its width."""


class EvolutionStrategyConfig(AlgorithmConfig):
    """The evolution strategy."""

    name = "es"
    default_population = 128
    default_generations = 5000
    default_validation = 512
    validation_interval = 10
    samples_episodes = True
    starts_from_heuristic = True
    grows_episodes = False
    resumable_keys = ("stop_early",)

    stop_early: bool = derive_default("true, unless `generations` differs from its default")
    """Whether `es` stops once its learning rate has fully decayed: on a fitness plateau, or after `budget`."""
    budget: Annotated[Number, Field(ge=1, le=1e15)] = derive_default("1e8; less where a step is slow")
    """The control steps over which the learning rate of `es` falls to a tenth."""
    plateau_decay: bool = Field(default=True, exclude_if=lambda is_enabled: is_enabled)
    """Whether a fitness plateau skips a third of `budget`. Disable it where small, slow gains matter."""
    sigma: Scale = derive_default("0.16; 0.3 in self-play", 0.16)
    """The initial standard deviation of the exploration noise of `es`. It halves over `budget`."""
    learning_rate: Scale = derive_default("0.07; 0.15 in self-play", 0.07)
    """The initial step size of Adam in `es`."""

    def resolve_defaults(self, size: RunSize) -> Self:
        if size.population % 2:
            raise _create_conflict(
                f"'population' must be even, not {size.population}, because `es` samples antithetic pairs"
            )
        config = self.with_defaults(sigma=0.3, learning_rate=0.15) if size.is_self_play else self
        return config.with_defaults(stop_early=size.generations == self.default_generations, budget=size.step_budget)


class SamplingConfig(AlgorithmConfig):
    """The distributions of new chromosomes and of mutations."""

    genes: Genes = Field(default_factory=Genes)
    mutation: Mutation = Field(default_factory=Mutation)


class BreedingConfig(SamplingConfig):
    """The settings of an algorithm that uses crossover."""

    crossover: Crossover = Field(default_factory=Crossover)


class GeneticConfig(BreedingConfig):
    """The genetic algorithm."""

    name = "ga"
    resumable_keys: ClassVar[tuple[str, ...]] = (
        "population", "episodes", "genes", "selection", "crossover", "mutation", "elites", "newcomers", "islands",
        "restart",
    )  # fmt: skip
    max_default_islands: ClassVar[int] = 4

    selection: Selection = Field(default_factory=Selection)
    elites: UnitFraction = 0.04
    """The fraction of each island that survives unchanged, rounded down."""
    newcomers: UnitFraction = 0
    """The fraction of each island that is resampled in every generation, rounded down."""
    islands: Annotated[int, *constrain_integer(1, 1000)] = derive_default(
        "with `ga`, one for every 50 chromosomes and at most 4; else 1"
    )
    """Isolated subpopulations, which prevent convergence to a single local optimum."""
    restart: Annotated[int, *constrain_integer(0, limits.GENERATIONS)] = 25
    """The interval in generations at which the weakest island is reinitialized. 0 disables this."""

    def resolve_defaults(self, size: RunSize) -> Self:
        config = self.with_defaults(islands=min(self.max_default_islands, max(1, size.population // 50)))
        if size.population < 2 * config.islands:
            raise _create_conflict(
                f"population {size.population} is too small for {config.islands} islands; the minimum is 2 per island"
            )
        if config.elites + config.newcomers > 1:
            raise _create_conflict(
                f"'elites' ({config.elites:g}) and 'newcomers' ({config.newcomers:g}) are fractions of the "
                "population, and add up to more than 1"
            )
        return config


class CmaEsConfig(SamplingConfig):
    """CMA-ES. Its first step size is `genes.scale`, or `mutation.scale` in a warm start."""

    name = "cmaes"

    def resolve_defaults(self, size: RunSize) -> Self:
        if size.population < 4:
            raise _create_conflict(f"CMA-ES needs a population of at least 4, not {size.population}")
        return self


class ArchiveConfig(AlgorithmConfig):
    """The resolution of an archive of behaviours."""

    grows_episodes = False
    has_archive = True

    cells: Annotated[int, *constrain_integer(1, 1000)] = 20
    """The number of MAP-Elites cells along each behaviour's range."""


class NoveltyConfig(ArchiveConfig, GeneticConfig):
    """Novelty search."""

    name = "novelty"
    resumable_keys = ()
    max_default_islands = 1

    novelty_threshold: Annotated[Number, Field(gt=0, le=1)] = derive_default("1 / `cells`")
    """The mean distance to its neighbours at which a behaviour is archived. Each range is normalized to 1."""

    def resolve_defaults(self, size: RunSize) -> Self:
        return super().resolve_defaults(size).with_defaults(novelty_threshold=1 / self.cells)


class MapElitesConfig(ArchiveConfig, BreedingConfig):
    """MAP-Elites."""

    name = "map-elites"

    def count_archive_cells(self, behaviour_count: int) -> int:
        return self.cells**behaviour_count


class NeatConfig(AlgorithmConfig):
    """NEAT, which evolves a net's topology with its weights."""

    name = "neat"
    default_population = 150
    default_generations = 1000
    validation_interval = 5  # since a validation costs as much as a generation
    samples_episodes = True

    species: Annotated[int, *constrain_integer(1, 1000)] = derive_default("one for every 15 genomes, and at most 10")
    """The number of species towards which `neat` adjusts its compatibility threshold."""
    add_node: UnitFraction = 0.04
    """The probability that a child gets a new node, which splits a link."""
    add_link: UnitFraction = 0.3
    """The probability that a child gets a new link."""
    weight_sigma: Scale = 0.5
    """The median standard deviation of a weight's mutation. Each child has its own, within a factor of four."""
    survival: Annotated[Number, Field(gt=0, le=1)] = 0.2
    """The best fraction of a species, from which its parents are chosen."""
    stagnation: Annotated[int, *constrain_integer(1, limits.GENERATIONS)] = 20
    """A species dies after this many generations with no new best fitness, unless it is one of the best two."""

    def resolve_defaults(self, size: RunSize) -> Self:
        return self.with_defaults(species=min(max(1, size.population // 15), 10))


# Where a world's keys suit several algorithms and not its default one, the first of them is selected.
ALGORITHM_CONFIGS: dict[str, type[AlgorithmConfig]] = {
    config.name: config
    for config in (EvolutionStrategyConfig, GeneticConfig, CmaEsConfig, MapElitesConfig, NoveltyConfig, NeatConfig)
}

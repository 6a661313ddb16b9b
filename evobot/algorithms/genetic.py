"""The genetic algorithm."""

import functools
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.random import Generator
lazy from torch import nn

from evobot.algorithms import operators
from evobot.algorithms.base import Algorithm, AlgorithmContext
from evobot.config.algorithms import GeneticConfig
from evobot.errors import InputError, validate_integer
from evobot.io.serialization import Arrays
from evobot.resolve.loader import WorldSource, load_world
from evobot.seeds import BREEDING
lazy from evobot.controllers.modules import flatten

type Operator = Callable[..., Any]


class GA(Algorithm):
    """A genetic algorithm with an ask-and-tell interface, configured by the world's `evolution`.

    Any operator can be replaced by a function, which should sample only from `rng`, a NumPy Generator.

    Args:
        world: A bundled name, a path, a dict or a world.
        seed: The seed of all random sampling.
        genes: `genes(rng, shape)` returns new chromosomes.
        selection: `selection(rng, fitness, count)` returns the indices of `count` parents.
        crossover: `crossover(rng, first_parents, second_parents)` returns the children.
        mutation: `mutation(rng, children)` returns the mutated children.
        controller: The custom module to evolve, if any.
        start: The (n, genes) chromosomes of a warm start.
    """

    def __init__(
        self,
        world: WorldSource,
        seed: int = 0,
        *,
        genes: Operator | None = None,
        selection: Operator | None = None,
        crossover: Operator | None = None,
        mutation: Operator | None = None,
        controller: nn.Module | None = None,
        start: np.ndarray | None = None,
    ) -> None:
        world = load_world(world)
        self.seed = validate_integer("seed", seed)
        self.gene_count = world.gene_count if controller is None else len(flatten(controller))
        self.population_size = world.evolution.population
        self._config = config = world.evolution.get_options(GeneticConfig)
        self._start = start
        context = AlgorithmContext(world, seed, self.gene_count, has_custom_module=controller is not None)
        is_heuristic = genes is None and world.evolution.explicit.initialization == "heuristic"
        self._heuristic_genes = context.create_heuristic_genes() if is_heuristic else None
        self._genes = genes or functools.partial(operators.sample_genes, config.genes)
        self._selection = selection or functools.partial(operators.select_parents, config.selection)
        self._crossover = crossover or functools.partial(operators.apply_crossover, config.crossover)
        self._mutation = mutation or functools.partial(operators.apply_mutation, config.mutation, config.genes)
        # Each generation is seeded separately, so these three attributes are the complete state.
        self._generation = 0
        self._population = np.empty((0, self.gene_count), np.float32)
        self._fitness = np.empty(0)

    @classmethod
    def from_context(cls, context: AlgorithmContext) -> Self:
        """Return a GA with the operators configured in `context.world`."""
        algorithm = cls(context.world, context.seed, start=context.start)
        algorithm.gene_count = context.gene_count
        algorithm._heuristic_genes = context.create_heuristic_genes()
        return algorithm

    def ask(self) -> np.ndarray:
        """Return the next generation, as (population, genes). Repeated calls before `tell` return equal arrays."""
        rng = self.create_generator()
        if self._generation == 0:
            return self._create_first_generation(rng)
        island_count = self._config.islands
        populations = np.array_split(self._population, island_count)
        fitnesses = np.array_split(self._fitness, island_count)
        sizes = map(len, np.array_split(np.empty(self.population_size), island_count))
        restarted_index = self._find_island_to_restart(fitnesses)
        islands = [
            self._sample_chromosomes(rng, size)
            if index == restarted_index or not len(population)
            else self._breed_island(rng, population, fitness, size)
            for index, (population, fitness, size) in enumerate(zip(populations, fitnesses, sizes, strict=True))
        ]
        return np.concatenate(islands)

    def tell(self, chromosomes: np.ndarray, fitness: np.ndarray, behaviours: np.ndarray | None = None) -> None:
        """Record a generation's fitness. Higher is better, and a non-finite value ranks last."""
        fitness = np.where(np.isfinite(fitness), fitness, -np.inf)
        if fitness.shape != (len(chromosomes),):
            raise InputError(f"fitness: must have shape ({len(chromosomes)},), not {fitness.shape}")
        self._generation += 1
        self._population = np.array(chromosomes, np.float32)
        self._fitness = fitness

    def state_dict(self) -> Arrays:
        return {"told": np.array(self._generation), "population": self._population, "fitness": self._fitness}

    def load_state_dict(self, state: Arrays) -> None:
        self._generation = int(state["told"])
        self._population = state["population"]
        self._fitness = state["fitness"]

    def create_generator(self) -> Generator:
        """Return the random generator of the next generation."""
        return np.random.default_rng((BREEDING, self._generation, self.seed))

    def breed_children(self, rng: Generator, first_parents: np.ndarray, second_parents: np.ndarray) -> np.ndarray:
        """Return one child per pair of (n, genes) `first_parents` and `second_parents`, by crossover and mutation."""
        children = _validate_shape(
            "crossover", self._crossover(rng, first_parents, second_parents), first_parents.shape
        )
        return _validate_shape("mutation", self._mutation(rng, children), first_parents.shape)

    def _find_island_to_restart(self, fitnesses: list[np.ndarray]) -> int | None:
        interval = self._config.restart
        if len(fitnesses) == 1 or not interval or self._generation % interval:
            return None
        return int(np.argmin([fitness.max(initial=-np.inf) for fitness in fitnesses]))

    def _sample_chromosomes(self, rng: Generator, count: int) -> np.ndarray:
        shape = count, self.gene_count
        if self._heuristic_genes is not None:
            return _validate_shape("mutation", self._mutation(rng, np.tile(self._heuristic_genes, (count, 1))), shape)
        return _validate_shape("genes", self._genes(rng, shape), shape)

    def _create_first_generation(self, rng: Generator) -> np.ndarray:
        if self._start is None:
            return self._sample_chromosomes(rng, self.population_size)
        start_count = len(self._start)
        parents = self._start[np.arange(self.population_size) % start_count]
        return np.concatenate([parents[:start_count], self.breed_children(rng, parents, parents)[start_count:]])

    def _breed_island(self, rng: Generator, population: np.ndarray, fitness: np.ndarray, size: int) -> np.ndarray:
        elite_count = math.floor(self._config.elites * size + 1e-9)
        newcomer_count = math.floor(self._config.newcomers * size + 1e-9)
        elites = population[operators.argsort_descending(fitness)[:elite_count]]
        count = size - len(elites) - newcomer_count
        parents = np.asarray(self._selection(rng, fitness, 2 * count))
        if parents.shape != (2 * count,) or parents.dtype.kind not in "iu" or (count and parents.max() >= len(fitness)):
            raise InputError(
                f"selection: must return {2 * count} integer indices below {len(fitness)}, not {parents!r:.80}"
            )
        groups = [elites, self.breed_children(rng, population[parents[:count]], population[parents[count:]])]
        if newcomer_count:
            groups.append(self._sample_chromosomes(rng, newcomer_count))
        return np.concatenate(groups)


def _validate_shape(operator_name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    if np.shape(value) != shape:
        raise InputError(f"{operator_name}: must return an array of shape {shape}, not {np.shape(value)}")
    return np.asarray(value, np.float32)

"""NEAT's generation loop: selection within species, crossover, mutation and speciation."""

import numpy as np

from evobot.algorithms.base import Algorithm, AlgorithmContext, Candidates, GenerationFeedback
from evobot.algorithms.growing_array import GrowingArray
from evobot.algorithms.neat import mutation, phenotype
from evobot.algorithms.neat.genomes import Genomes, cross_genomes
from evobot.algorithms.neat.innovations import Innovations
from evobot.algorithms.neat.species import Species, allocate_offspring, assign_species, create_first_species
from evobot.config.algorithms import NeatConfig
from evobot.errors import InputError
from evobot.io.serialization import Arrays
from evobot.seeds import BREEDING

SPECIES_HISTORY = "species_history"  # the key of the state's rows of generation, species identifier and size
_CROSSOVER_RATE = 0.75
_MIN_ELITE_SPECIES_SIZE = 3  # the offspring with which a species keeps its best genome unchanged
_PRUNING_INTERVAL = 10  # generations
_INITIAL_OUTPUT_SIGMA = 2.5  # of an output node's weighted sum, if each input is 1


class Neat(Algorithm):
    """NEAT. With the default `generations`, it also stops once it has used the world's step budget."""

    def __init__(self, context: AlgorithmContext) -> None:
        """Create the first generation. Raise InputError for a custom module, whose topology is fixed."""
        if context.has_custom_module:
            raise InputError("controller: `neat` evolves a net of its own, so it cannot train a custom module")
        self._world = world = context.world
        self._config = world.evolution.get_options(NeatConfig)
        self._seed = context.seed
        self._generation = 0
        self._step_count = 0.0
        self._species_history = GrowingArray()
        self._innovations = Innovations(len(world.inputs), len(world.outputs))
        self._genomes = self._create_first_generation(context.start)
        self._species = create_first_species(self._genomes, self._link_count)

    @property
    def _link_count(self) -> int:
        return len(self._innovations.sources)

    def ask(self) -> np.ndarray:
        return phenotype.build_chromosomes(self._world, self._genomes, self._innovations)

    def tell(self, chromosomes: np.ndarray, fitness: np.ndarray, behaviours: np.ndarray) -> None:
        species = self._species
        sizes = np.bincount(species.members)
        self._species_history.extend(
            np.column_stack([np.full_like(sizes, self._generation), species.identifiers, sizes])
        )
        self._generation += 1
        order = np.lexsort((self._genomes.link_counts, -fitness, species.members))  # each species, best first
        first_indices = sizes.cumsum() - sizes
        leaders = order[first_indices]
        is_improved = fitness[leaders] > species.best_fitness
        species = species._replace(
            best_fitness=np.maximum(species.best_fitness, fitness[leaders]),
            stagnant_generations=np.where(is_improved, 0, species.stagnant_generations + 1),
        )
        counts = allocate_offspring(species, fitness, len(fitness), self._config.stagnation)
        surviving = np.flatnonzero(counts)
        representatives = self._genomes.select_rows(leaders[surviving])
        self._genomes = self._breed_children(order, sizes, counts)
        self._species = assign_species(
            species.keep_species(surviving), representatives, self._genomes, self._link_count, self._config.species
        )
        if self._generation % _PRUNING_INTERVAL == 0:
            link_numbers, node_numbers = self._innovations.remove_unused(self._genomes.links)
            self._genomes = self._genomes._replace(
                links=link_numbers[self._genomes.links], nodes=node_numbers[self._genomes.nodes]
            )

    def _breed_children(self, order: np.ndarray, sizes: np.ndarray, counts: np.ndarray) -> Genomes:
        """Return `counts` children of each species. `order` lists the `sizes` members of each, best first."""
        rng = self._create_generator()
        config = self._config
        child_species = np.repeat(np.arange(len(counts)), counts)
        parent_counts = np.ceil(config.survival * sizes).astype(int)[child_species]
        ranks = np.sort(rng.integers(parent_counts, size=(2, len(child_species))), axis=0)
        is_elite = np.zeros(len(child_species), bool)
        is_elite[(counts.cumsum() - counts)[counts >= _MIN_ELITE_SPECIES_SIZE]] = True
        ranks[:, is_elite] = 0
        ranks[1] = np.where(rng.random(len(child_species)) < _CROSSOVER_RATE, ranks[1], ranks[0])
        parents, mates = order[(sizes.cumsum() - sizes)[child_species] + ranks]
        children = cross_genomes(self._genomes, parents, mates, self._link_count, rng)
        rows = np.flatnonzero(~is_elite)
        mutation.mutate_weights(children, rows, config.weight_sigma, rng)
        mutation.add_nodes(children, rows[rng.random(len(rows)) < config.add_node], self._innovations, rng)
        linking_rows = rows[rng.random(len(rows)) < config.add_link]
        mutation.add_links(children, linking_rows, self._innovations, self._world.memory > 0, rng)
        return children

    def _create_generator(self) -> np.random.Generator:
        return np.random.default_rng((BREEDING, self._generation, self._seed))

    def _create_first_generation(self, start: np.ndarray | None) -> Genomes:
        """Return minimal genomes with random weights, or else the first of `start` and its mutants."""
        world = self._world
        rng = self._create_generator()
        population = world.evolution.population
        if start is None:
            fan_in = len(world.inputs) + 1
            weights = rng.normal(0, _INITIAL_OUTPUT_SIGMA / fan_in**0.5, (population, fan_in * len(world.outputs)))
            return phenotype.create_minimal_genomes(world, self._innovations, weights)
        genomes = phenotype.extract_genome(world, self._innovations, start[0]).select_rows(np.zeros(population, int))
        mutation.mutate_weights(genomes, np.arange(1, population), self._config.weight_sigma, rng)
        return genomes

    def get_candidates(
        self, chromosomes: np.ndarray, fitness: np.ndarray, generation: int, is_final: bool
    ) -> Candidates:
        is_due = generation % self._config.validation_interval == 0 or is_final
        if is_due or not self._world.is_random:
            return super().get_candidates(chromosomes, fitness, generation, is_final)
        return Candidates(chromosomes[:0])

    def update_schedule(self, feedback: GenerationFeedback) -> None:
        self._step_count += feedback.step_count

    def get_progress(self) -> float:
        training = self._world.evolution
        has_default_length = training.generations == self._config.default_generations
        return min(self._step_count / training.step_budget, 1.0) if has_default_length else 0.0

    def state_dict(self) -> Arrays:
        state = {"generation": np.array(self._generation), "step_count": np.array(self._step_count)}
        state[SPECIES_HISTORY] = self._species_history.get_view()
        return state | self._innovations.state_dict() | self._genomes._asdict() | self._species._asdict()

    def load_state_dict(self, state: Arrays) -> None:
        self._generation = int(state["generation"])
        self._step_count = float(state["step_count"])
        self._species_history.extend(state[SPECIES_HISTORY])
        self._innovations.load_state_dict(state)
        self._genomes = Genomes(*(state[name] for name in Genomes._fields))
        self._species = Species(*(state[name] for name in Species._fields))

"""The registry of algorithms."""

from collections.abc import Callable

from evobot.algorithms.base import Algorithm, AlgorithmContext
from evobot.algorithms.cma_es import CmaEs
from evobot.algorithms.evolution_strategy import EvolutionStrategy
from evobot.algorithms.genetic import GA
from evobot.algorithms.map_elites import MapElites
from evobot.algorithms.neat.algorithm import Neat
from evobot.algorithms.novelty import NoveltySearch

# By the `name` of their classes in `config/algorithms.py`.
ALGORITHMS: dict[str, Callable[[AlgorithmContext], Algorithm]] = {
    "es": EvolutionStrategy,
    "ga": GA.from_context,
    "cmaes": CmaEs,
    "map-elites": MapElites,
    "novelty": NoveltySearch,
    "neat": Neat,
}


def create_algorithm(context: AlgorithmContext) -> Algorithm:
    """Return the algorithm that `evolution.algorithm` names."""
    name = context.world.evolution.algorithm
    if name not in ALGORITHMS:
        raise NotImplementedError(f"algorithm {name!r} is not registered; add it to {__name__}.ALGORITHMS")
    return ALGORITHMS[name](context)

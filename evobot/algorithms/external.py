"""Adapts a user-defined ask-and-tell object, and restores algorithms from a log of their scores."""

import inspect
import zlib
from typing import Any, Protocol

import numpy as np

from evobot.algorithms.base import Algorithm
from evobot.algorithms.growing_array import GrowingArray
from evobot.errors import InputError
from evobot.io.serialization import Arrays

_LOG_KEYS = frozenset({"checksums", "sizes", "scores"})


class Search(Protocol):
    """The `search` argument of `evolve`."""

    def ask(self) -> Any:
        """Return (n, genes) chromosomes to score."""

    def tell(self, chromosomes: np.ndarray, fitness: np.ndarray, /) -> Any:
        """Record the fitness of the chromosomes from `ask`. Behaviours are passed if `behaviours` is a parameter."""


class ExternalAlgorithm(Algorithm):
    """An adapter for a user's `search` object.

    If the object's own class defines `state_dict` and `load_state_dict`, they are used for checkpoints. Inherited
    methods would omit the state of a subclass. Otherwise the state is a log of scores, which `load_state_dict` replays.
    """

    def __init__(self, search: Search) -> None:
        """Wrap `search`. Raise InputError unless `search` is an instance with `ask` and `tell` methods."""
        if not (callable(getattr(search, "ask", None)) and callable(getattr(search, "tell", None))):
            raise InputError(f"search: must have the methods ask() and tell(chromosomes, fitness), but got {search!r}")
        if isinstance(search, type):
            raise InputError(f"search: must be an instance, as in {search.__name__}(...), and not the class")
        self._search: Any = search
        self._takes_behaviours = "behaviours" in inspect.signature(search.tell).parameters
        self._has_state_dict = vars(type(search)).keys() >= {"state_dict", "load_state_dict"}
        self._log = {key: GrowingArray() for key in _LOG_KEYS}

    def ask(self) -> np.ndarray:
        return self._search.ask()

    def tell(self, chromosomes: np.ndarray, fitness: np.ndarray, behaviours: np.ndarray) -> None:
        if not self._has_state_dict:
            self._log["checksums"].extend(np.array([zlib.crc32(chromosomes.tobytes())]))
            self._log["sizes"].extend(np.array([len(fitness)]))
            self._log["scores"].extend(np.column_stack([fitness, behaviours]))
        options = {"behaviours": behaviours} if self._takes_behaviours else {}
        self._search.tell(chromosomes.copy(), fitness.copy(), **options)

    def state_dict(self) -> Arrays:
        if self._has_state_dict:
            return {key: np.array(value) for key, value in self._search.state_dict().items()}
        return {key: array.get_view() for key, array in self._log.items()}

    def load_state_dict(self, state: Arrays) -> None:
        if self._has_state_dict:
            self._search.load_state_dict(state)
        else:
            _replay_log(self, state)


def restore_algorithm(algorithm: Algorithm, state: Arrays) -> None:
    """Restore a newly created `algorithm` from the `state` in a checkpoint.

    Before format 3, CMA-ES, novelty search and MAP-Elites also stored a log of their scores instead of their state.

    Raises:
        InputError: The state is from another algorithm, or from one with other settings.
    """
    try:
        if state.keys() == _LOG_KEYS:
            _replay_log(algorithm, state)
        else:
            algorithm.load_state_dict(state)
    except KeyError as error:
        raise InputError(
            f"cannot resume: the checkpoint has no {error} array, so it was written by a different algorithm "
            f"than {type(algorithm).__name__}; use the original algorithm"
        ) from None


def _replay_log(algorithm: Algorithm, log: Arrays) -> None:
    generations = np.split(log["scores"], log["sizes"].cumsum()[:-1])
    for generation, (checksum, scores) in enumerate(zip(log["checksums"], generations, strict=True)):
        chromosomes = np.ascontiguousarray(algorithm.ask(), np.float32)
        if zlib.crc32(chromosomes.tobytes()) != checksum:
            raise InputError(
                f"cannot resume: search.ask() returned different chromosomes for generation {generation} than in "
                "the original run. Pass a new search instance with the same seed and settings, on the same "
                "platform"
            )
        algorithm.tell(chromosomes, scores[:, 0].copy(), scores[:, 1:])

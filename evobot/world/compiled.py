"""The data that is derived from a world, which that world owns and frees."""

import functools
from collections.abc import Callable
from typing import Any, Protocol


class CompiledWorld:
    """The wall geometry, bytecode, scenes and other data of one world, each computed on first use."""

    def __init__(self) -> None:
        self.values: dict[Callable[..., object], Any] = {}  # by the function that computes each


class HasCompiledData(Protocol):
    """A resolved world."""

    @property
    def compiled(self) -> CompiledWorld: ...


def cache_per_world[W: HasCompiledData, Result](function: Callable[[W], Result]) -> Callable[[W], Result]:
    """Decorate a function of one world, so that its result is kept in `world.compiled`.

    Two threads may both compute a missing result. They then both return the one that was stored first.
    """

    @functools.wraps(function)
    def get_result(world: W) -> Result:
        values = world.compiled.values
        return values[function] if function in values else values.setdefault(function, function(world))

    return get_result

"""The Python objects that a sweep can vary, each of which becomes a keyword argument of `evolve`."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from evobot.errors import InputError, suggest_choice
from evobot.sim.sensor_binding import bind_sensors
from evobot.world import World
lazy from evobot.controllers.modules import flatten

type Arguments = dict[str, Any]  # by the name of a parameter of `evolve`


def _create_controller(value: Any, world: World, seed: int, arguments: Arguments) -> object:
    """Return `value` if it is a module, of which `evolve` trains a copy, and otherwise `value(world, seed)`."""
    return value if hasattr(value, "parameters") else _call_factory("controller", value, world, seed, {})


def _create_search(factory: Any, world: World, seed: int, arguments: Arguments) -> object:
    """Return `factory(world, seed)`, which also gets `gene_count` and `controller` if it has those parameters."""
    controller = arguments.get("controller")
    gene_count = world.gene_count if controller is None else len(flatten(controller))
    return _call_factory("search", factory, world, seed, {"gene_count": gene_count, "controller": controller})


def _pass_unchanged(value: object, world: World, seed: int, arguments: Arguments) -> object:
    return value


# In order of creation: each function receives the arguments that precede its own.
ARGUMENT_BUILDERS: dict[str, Callable[[Any, World, int, Arguments], object]] = {
    "sensors": _pass_unchanged,
    "controller": _create_controller,
    "fitness": _pass_unchanged,
    "search": _create_search,
}


def validate_custom_choices(key: str, choices: Mapping[Any, Any]) -> None:
    """Raise InputError unless `choices` maps labels to values that the argument `key` can be created from."""
    if key not in ARGUMENT_BUILDERS:
        raise InputError(
            f"vary: {key!r} should have a list of values; a dict of labels is only for custom code: "
            f"{suggest_choice(key, ARGUMENT_BUILDERS)}"
        )
    for label, value in choices.items():
        if not isinstance(label, str) or not label:
            raise InputError(f"vary: each label of {key!r} must be a non-empty string, not {label!r}")
        if key != "sensors" and not (value is None or callable(value)):
            expected = "a fitness function" if key == "fitness" else "a function of (world, seed) that creates one"
            raise InputError(f"vary: {key} {label!r} must be {expected}, or None for the default, not {value!r}")


def create_arguments(custom_code: Arguments, world: World, seed: int) -> Arguments:
    """Return the keyword arguments of `evolve` for one run. Each factory in `custom_code` is called once."""
    world = bind_sensors(world, custom_code.get("sensors"))
    arguments: Arguments = {}
    for key, build_argument in ARGUMENT_BUILDERS.items():
        if key in custom_code:
            arguments[key] = build_argument(custom_code[key], world, seed, arguments)
    return arguments


def _call_factory(key: str, factory: Callable[..., object], world: World, seed: int, offered: Arguments) -> object:
    """Call `factory` with `world`, `seed` and those of the `offered` keyword arguments that it declares."""
    signature = inspect.signature(factory)
    options = {name: value for name, value in offered.items() if name in signature.parameters}
    try:
        signature.bind(world, seed, **options)
    except TypeError as error:
        raise InputError(f"vary: a {key} factory must take (world, seed), but takes {signature}: {error}") from None
    if (result := factory(world, seed, **options)) is None:
        raise InputError(f"vary: the {key} factory {factory!r} returned None instead of a {key}")
    return result

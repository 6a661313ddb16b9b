"""Selects a controller or an algorithm by the keys that a world gives for it."""

from collections.abc import Mapping, Set

from pydantic import BaseModel


def select_by_keys(configs: Mapping[str, type[BaseModel]], keys: Set[str], default: str, fallback: str) -> str:
    """Return the name of a config class that has all of `keys`.

    Writing any of the selected class's own keys keeps it selected.

    Args:
        configs: The classes by name. Of several that have the keys, the first is selected.
        keys: The keys that the world gives.
        default: The name to select whenever its class has the keys.
        fallback: The name to select if no class has them all.
    """
    return next((name for name in (default, *configs) if configs[name].model_fields.keys() >= keys), fallback)

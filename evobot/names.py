"""Prevents collisions between user-defined names and evobot's own column names and keys."""

from collections.abc import Container


def qualify_name(name: str, reserved_names: Container[str], namespace: str = "measure") -> str:
    """Return `name`, or `NAMESPACE.NAME` if it is one of `reserved_names`.

    A name in a world cannot contain a dot, so the qualified name is never equal to another user-defined name.
    """
    return f"{namespace}.{name}" if name in reserved_names else name

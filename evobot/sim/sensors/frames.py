"""Transforms between the world frame and a robot's frame, in which x is forward and y is left."""

from collections.abc import Sequence

import numpy as np

from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import Row
from evobot.sim.jit.vector import Vector


def compute_unit_vectors(degrees: Sequence[float] | np.ndarray) -> np.ndarray:
    """Return the forward and left components of n angles in `degrees`, as a (2, n) float32 array."""
    return np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], np.float32)


@inlined
def transform_to_world(body: Row, forward: float, left: float) -> tuple[Vector, Vector]:
    """Return the world position of the point (`forward`, `left`) on `body`, which is one row or a lane group."""
    return body.x + body.cos * forward - body.sin * left, body.y + body.sin * forward + body.cos * left


@inlined
def compute_local_direction(body: Row, dx: float, dy: float) -> tuple[float, float]:
    """Return the world-frame vector (dx, dy) as a (forward, left) unit vector in the frame of `body`."""
    inverse_length = 1 / (length(dx, dy) + 1e-12)
    return (body.cos * dx + body.sin * dy) * inverse_length, (body.cos * dy - body.sin * dx) * inverse_length

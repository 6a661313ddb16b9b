"""Mass properties of solids."""

import math

import pymunk

from evobot.config.entities import Pushable
from evobot.config.shapes import Disc
from evobot.geometry.shape_geometry import Solid, compute_vertices


def compute_moment(solid: Solid, mass: float) -> float:
    """Return the moment of inertia of `solid` with the given `mass`, in kg cm^2."""
    if isinstance(solid, Disc):
        return pymunk.moment_for_circle(mass, 0, solid.radius)
    return pymunk.moment_for_poly(mass, compute_vertices(solid).tolist())


def compute_friction_arm(entity: Pushable) -> float:
    """Return the lever arm of floor friction on `entity` in cm: its mean distance from its centre, exact for a disc."""
    return math.sqrt(8 / 9 * compute_moment(entity, entity.mass) / entity.mass)  # type: ignore[arg-type]

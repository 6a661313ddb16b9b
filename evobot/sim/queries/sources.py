"""The intensity of one light or odour source at a point."""

import math

from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import compiled, inlined
from evobot.sim.jit.native_struct import Row
from evobot.sim.physics.raycast import has_line_of_sight

CUTOFF_WIDTHS = 6  # beyond this many source widths, the intensity is below float32 precision and is set to 0


@inlined
def compute_intensity(source: Row, x: float, y: float) -> float:
    """Return the unoccluded intensity at (x, y): a Gaussian of the distance, which is 1 at `source`."""
    widths_squared = ((source.x - x) ** 2 + (source.y - y) ** 2) / source.width**2
    return math.exp(-widths_squared / 2) if widths_squared < CUTOFF_WIDTHS**2 else 0.0


@compiled
def compute_visible_intensity(scene: ArenaScene, state: ArenaState, lane: int, light: Row, x: float, y: float) -> float:
    """Return the intensity of `light` at (x, y), or 0 if any solid other than the robot of `lane` occludes it."""
    intensity = compute_intensity(light, x, y)
    return intensity if intensity and has_line_of_sight(scene, state, lane, x, y, light.x - x, light.y - y) else 0.0

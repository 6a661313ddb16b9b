"""Compiled forward passes of the built-in controllers, vectorised over 16 lanes with separate genes.

A controller's data has `genes` of shape (genes, lanes), which the caller writes before a lane's episode begins.
"""

from collections.abc import Callable
from typing import Any

from evobot.sim.controllers import dense, graph, mirrored, rays, recurrent, velocities
from evobot.sim.program import Component
from evobot.world import World

_CONTROLLER_BUILDERS: dict[str, Callable[[Any], Component]] = {
    "dense": dense.build_component,
    "rays": rays.build_component,
    "velocities": velocities.build_component,
    "mirrored": mirrored.build_component,
    "neat": graph.build_component,
    "ctrnn": recurrent.build_component,
    "gru": recurrent.build_component,
}


def build_controller_component(world: World) -> Component:
    """Return the component that computes commands from readings, for the controller type of `world`."""
    return _CONTROLLER_BUILDERS[world.controller.type](world)

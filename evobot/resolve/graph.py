"""Resolves the `neat` controller, which replaces a world's own when the algorithm is NEAT."""

from evobot.config.controllers import Controller, Dense, Graph, Recurrent, ScaledInputConfig
from evobot.config.mirror_layout import REFERENCE_LENGTHS
from evobot.config.robot import Robot
from evobot.config.sensors import RangeSensor
from evobot.config.settings import Evolution
from evobot.issues import IssueCode, WorldError
from evobot.resolve.training import select_algorithm

_DEFAULT_HIDDEN_NODES = 22
_RACE_SCALE_RATIO = 2.5


def scale_race_inputs(controller: Controller, robot: Robot) -> Controller:
    """Return a `neat` controller with defaults that centre a race car's rays, which mostly read near 0."""
    ranges = [sensor.range for sensor in robot.sensors if isinstance(sensor, RangeSensor)]
    if not (isinstance(controller, Graph) and ranges):
        return controller
    center = round(min(REFERENCE_LENGTHS * robot.extent[0] / max(ranges), 0.4), 3)
    return controller.with_defaults(input_center=center, input_scale=round(_RACE_SCALE_RATIO * center, 3))


def resolve_graph(controller: Controller, output_count: int, evolution: Evolution | None) -> Controller:
    """Return `controller`, or the resolved `neat` controller if it is one or `evolution` selects NEAT.

    A replaced controller passes on its input scaling, and whether it has memory. `evolution` is None for a team that
    is not evolved.
    """
    if not isinstance(controller, Graph):
        if evolution is None or select_algorithm(evolution, "es") != "neat":
            return controller
        keys = ScaledInputConfig.model_fields if isinstance(controller, ScaledInputConfig) else ()
        has_memory = isinstance(controller, Recurrent) or (isinstance(controller, Dense) and controller.recurrent)
        controller = Graph(type="neat", recurrent=has_memory, **{key: getattr(controller, key) for key in keys})
    controller = controller.with_defaults(nodes=output_count + _DEFAULT_HIDDEN_NODES)
    if controller.nodes < output_count and evolution and evolution.algorithm in (None, "neat"):
        message = f"is {controller.nodes}, but each of the {output_count} commands needs a node"
        raise WorldError.from_issue(("controller", "nodes"), IssueCode.CONFLICT, message)
    return controller

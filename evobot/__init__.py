"""Design a 2D robot world in JSON, evolve a controller for it, and export a torch model."""

from evobot import jupyter
lazy from evobot.algorithms.genetic import GA
lazy from evobot.api import evolve, film, sweep
lazy from evobot.controllers.model import load_model
lazy from evobot.controllers.modules import flatten, make_controller, unflatten
lazy from evobot.errors import InputError
lazy from evobot.evaluation.assessment import assess
lazy from evobot.evaluation.evaluate import evaluate
lazy from evobot.evaluation.round_robin import tournament
lazy from evobot.exporters.export import export
lazy from evobot.resolve.loader import load_world
lazy from evobot.sim.probes import make_space, sense
lazy from evobot.sim.sensor_binding import Sensor, add_sensors
lazy from evobot.visualization.plots.render import render
lazy from evobot.visualization.plots.runs import render_notebook_png
lazy from evobot.visualization.report.page import report
lazy from evobot.visualization.viewer.viewer import watch

__all__ = [
    "GA", "InputError", "Sensor", "add_sensors", "assess", "evaluate", "evolve", "export", "film", "flatten",
    "load_model", "load_world", "make_controller", "make_space", "render", "report", "sense", "sweep", "tournament",
    "unflatten", "watch",
]  # fmt: skip

jupyter.png_renderers.append(
    lambda value: render_notebook_png(value)
)  # the lambda defers the import of `visualization`

"""Helper functions that the export tests share."""

import evobot
from evobot.controllers.model import open_model


def record_episode(name):
    """Return the readings and the torch module's commands for the first steps of one episode of model `name`."""
    module = evobot.load_model(name)
    result = evobot.evaluate(open_model(name).world, module, starts=1, seconds=12, record=True)
    return result.readings[0, 0, : result.steps[0, 0]], result.commands[0, 0, : result.steps[0, 0]]

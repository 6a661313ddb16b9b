"""Resolved worlds: immutable, with every default resolved. `evobot.resolve` creates them."""

from evobot.world.arena import Arena
from evobot.world.runner import Runner

World = Arena | Runner

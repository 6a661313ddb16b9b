"""Draws a runner world."""

from evobot.visualization.rendering.runner.painter import BIRD_COLOR, CACTUS_COLOR, DINO_COLOR, RunnerPainter
from evobot.visualization.rendering.runner.renderer import RunnerRenderer

__all__ = ["BIRD_COLOR", "CACTUS_COLOR", "DINO_COLOR", "RunnerPainter", "RunnerRenderer"]

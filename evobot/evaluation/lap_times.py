"""Summarizes the lap times of an assessment."""

import numpy as np

from evobot.world import World
from evobot.world.arena import Arena


def format_lap_times(world: World, values: dict[str, np.ndarray]) -> str:
    """Return a sentence with the median lap times in the (episodes,) `values`, or "" if no lap of a loop was timed."""
    is_loop = isinstance(world, Arena) and world.goal and world.goal.loop and not world.is_multi_robot
    if not is_loop or {"best_lap_seconds", "first_lap_seconds"} & set(world.variable_names):
        return ""
    is_timed = values["best_lap_seconds"] < world.episode.seconds
    if not is_timed.any():
        return ""
    best, first = (values[name][is_timed] for name in ("best_lap_seconds", "first_lap_seconds"))
    text = f"Its median best lap is {np.median(best):.2f} s, and its median first lap {np.median(first):.2f} s"
    return f"{text}, on tracks of different lengths." if world.has_generated_layouts else f"{text}."

"""Describes what the failed episodes of a task had in common, as the evidence for a poor result's cause."""

import numpy as np

from evobot.world import World
from evobot.world.arena import Arena

_MIN_FRACTION = 0.5  # of the failed episodes


def find_common_failures(world: World, values: dict[str, np.ndarray], failed: np.ndarray) -> dict[str, float]:
    """Return the fraction of all episodes that failed with each frequent predicate, in descending order.

    Args:
        world: The world that the episodes ran in.
        values: Each measure, with shape (episodes,).
        failed: Whether each episode failed.
    """
    masks = _evaluate_predicates(world, values) if isinstance(world, Arena) else {}
    fractions = {predicate: float(np.mean(mask & failed)) for predicate, mask in masks.items()}
    min_fraction = _MIN_FRACTION * failed.mean()
    frequent = [(predicate, fraction) for predicate, fraction in fractions.items() if fraction >= min_fraction]
    return dict(sorted(frequent, key=lambda item: -item[1]))


def _evaluate_predicates(world: Arena, values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    masks = {"barely moved": values["path_length"] < 2 * world.robot.radius}
    if world.gripper:
        masks["ended while still carrying"] = values["carrying"] > 0
    if world.gripper or world.goal_is_for_object:
        masks["never touched the object"] = (values["touched_object"] == 0) & (values["pushed"] == 0)
    if world.goal_is_for_object:
        masks["left the object farther from the goal"] = values["route_progress"] < 0
    if world.route:
        masks["never reached the first waypoint"] = values["waypoints"] == 0
    if world.food:
        masks["ate no food"] = values["eaten"] == 0
    return masks

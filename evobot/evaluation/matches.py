"""Wins, draws and losses in a world with two teams. A win is one team's success without the other's."""

import numpy as np

from evobot.evaluation.scoring import compute_success_mask
from evobot.world import World
from evobot.world.arena import Arena

type Measures = dict[str, np.ndarray]


def compute_match_points(world: World, values: Measures) -> np.ndarray | None:
    """Return 1, 0 or -1 for each episode that the world's team won, drew or lost; or None if it is not a match."""
    if not (isinstance(world, Arena) and world.is_match):
        return None
    opponent = world.team_views[1 - world.team_index]
    prefix = f"{opponent.team}."
    opponent_values = {name.removeprefix(prefix): array for name, array in values.items() if name.startswith(prefix)}
    opponent_success = compute_success_mask(opponent, {"seconds": values["seconds"]} | opponent_values)
    return compute_success_mask(world, values).astype(int) - opponent_success


def compute_match_rates(world: World, values: Measures) -> dict[str, float]:
    """Return `win_rate`, `draw_rate` and `loss_rate`, or {} if the world is not a match."""
    if (points := compute_match_points(world, values)) is None:
        return {}
    return {
        name: float(np.mean(points == value)) for name, value in (("win_rate", 1), ("draw_rate", 0), ("loss_rate", -1))
    }

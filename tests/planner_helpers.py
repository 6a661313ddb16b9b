"""Worlds and drivers for the tests of the `path` sensor."""

import numpy as np

import evobot
from evobot.controllers.initialization import apply_heuristic_initialization, sample_initial_genes
from evobot.controllers.model import Model

DISC_ROBOT = {"body": {"type": "circle", "radius": 10}, "ramp_seconds": 0}
LIDAR = {"type": "range", "count": 48, "offset": 0, "range": 200}


def make_wall(*points, **keys):
    return {"type": "line", "points": points, **keys}


def make_world(walls, map_kind="known", start=(100, 100, 0), goal=(500, 100), robot=None, **keys):
    """Return a 600 x 400 world whose last three inputs are those of a `path` sensor."""
    sensors = [LIDAR, {"type": "path", "map": map_kind, "range": 1000}]
    return {
        "size": [600, 400],
        "walls": walls,
        "starts": [start],
        "goal": {"center": goal},
        "robot": DISC_ROBOT | {"sensors": sensors} | (robot or {}),
        "episode": {"seconds": 200},
    } | keys


def make_untrained_model(world):
    """Return a model with the heuristic initial weights, which follow waypoints."""
    world = evobot.load_world(world)
    return Model.from_genes(world, apply_heuristic_initialization(world, sample_initial_genes(world.gene_count, 0)))


def follow_waypoint(readings):
    """Return commands that turn towards the waypoint and then drive to it, with no obstacle avoidance."""
    angle = np.arctan2(readings[-2], readings[-3])
    return float(abs(angle) < 0.3), np.clip(2 * angle, -1, 1)


def drive_episode(world):
    """Return the recorded result of one episode of the untrained model."""
    return evobot.assess(make_untrained_model(world), episodes=1).replay(0)

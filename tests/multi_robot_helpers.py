"""Worlds and helper functions for the multi-robot tests."""

import numpy as np
from helpers import DISC

import evobot
from evobot.sim.builders import sample_episodes
from evobot.sim.simulation import Simulation

PLAIN = {"body": DISC, "ramp_seconds": 0, "friction": 0}


def create_group_world(starts, robot=PLAIN, size=(200, 100), **more):
    return {"size": size, "robot": robot | {"count": len(starts)}, "starts": [starts], "episode": {"end_on": []}} | more


def run_policy(data, policy, steps):
    """Run one episode under `policy(poses)`. Return the simulation and the (steps + 1, bodies, 3) poses."""
    world = evobot.load_world(data)
    simulation = Simulation(world, sample_episodes(world, 0, 1), 1, steps)
    simulation.restart_episodes([0])
    poses = [simulation.get_poses(0)]
    for _ in range(steps):
        simulation.step(policy(poses[-1]) if callable(policy) else policy)
        poses.append(simulation.get_poses(0))
    return simulation, np.array(poses)

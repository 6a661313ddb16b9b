"""Tests the pedestrians' velocities against RVO2, the reference implementation of ORCA."""

import numpy as np
import pyrvo
import pytest

import evobot

STEP_SECONDS = 0.25
CENTER = 1200


@pytest.mark.parametrize(("count", "ring"), [(20, 850), (52, 900)])
def test_each_step_matches_rvo2(count, ring):
    """The middle of the ring is so dense that many steps have no permitted velocity."""
    group = {"count": count, "radius": {"between": [15, 25]}, "speed": 120, "preferred_speed": 100, "sight": 500}
    group |= {"destinations": {"ring": ring, "jitter": 200}, "avoid_robot": False, "horizon_seconds": 5, "margin": 16}
    episode = {"seconds": 12, "step_seconds": STEP_SECONDS, "end_on": []}
    world = evobot.load_world(
        {"size": [2 * CENTER] * 2, "pedestrians": [group], "starts": [[30, 30, 0]], "episode": episode | {"wait": 12}}
    )
    positions = evobot.evaluate(world, np.zeros((1, world.gene_count)), record=True).objects[0, 0, ..., :2]
    velocities = np.diff(positions, axis=0, prepend=positions[:1]) / STEP_SECONDS
    simulator = pyrvo.RVOSimulator()
    simulator.set_time_step(STEP_SECONDS)
    simulator.set_agent_defaults(5, count, 5, 5, 1, 1.2)
    for radius in world.pedestrians[0].list_radii():
        simulator.set_agent_radius(simulator.add_agent((0, 0)), (radius + 16) / 100)
    errors = []
    for step in range(len(positions) - 1):
        offsets = 2 * CENTER - positions[0] - positions[step]
        preferred = offsets / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 100)
        for index in range(count):
            simulator.set_agent_position(index, tuple((positions[step, index] - CENTER) / 100))
            simulator.set_agent_velocity(index, tuple(velocities[step, index] / 100))
            simulator.set_agent_pref_velocity(index, tuple(preferred[index]))
        simulator.do_step()
        expected = 100 * np.array([simulator.get_agent_velocity(index).to_tuple() for index in range(count)])
        errors.append(np.linalg.norm(expected - velocities[step + 1], axis=1))
    print("Median, 99th percentile and maximum error in cm/s:", np.quantile(errors, (0.5, 0.99, 1)))
    assert np.quantile(errors, 0.99) < 0.1

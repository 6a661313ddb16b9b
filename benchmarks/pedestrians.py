"""Times a pedestrian's step in evobot and in RVO2, side by side on one core. It needs the package `pyrvo`.

The room is empty, with one pedestrian for each 4 square metres. evobot's time is its whole step, robot included.
RVO2's is only that of `do_step`, from the same positions, with the velocities that evobot's pedestrians then took.
"""

import math
import time

import numpy as np
import pyrvo

import evobot
from evobot.evaluation.evaluator import Evaluator
from evobot.sim.builders import sample_episodes

STEP_COUNT = 200
AREA_PER_PEDESTRIAN = 40_000
RVO2_NEIGHBOUR_COUNT = 10  # the value in RVO2's examples; evobot avoids everyone in sight


def measure_microseconds(count: int) -> tuple[float, float]:
    """Return the microseconds per pedestrian and step of evobot and of RVO2, as the best of five runs."""
    robot = {"sensors": [{"type": "speed"}]}
    size = [math.sqrt(count * AREA_PER_PEDESTRIAN)] * 2
    world = evobot.load_world(
        {"size": size, "pedestrians": [{"count": count}], "robot": robot, "episode": {"end_on": []}}
    )
    evaluator = Evaluator(world, threads=1)
    genes = np.zeros((1, world.gene_count), np.float32)
    batch = sample_episodes(world, 0, 16)
    recording = evaluator.run_chromosomes(genes, batch, STEP_COUNT, 1, record=True, single_start=0)
    positions = recording.objects[0, 0, ..., :2]
    group = world.pedestrians[0]
    own_seconds = []
    peer_seconds = []
    for _ in range(5):
        start = time.perf_counter()
        evaluator.run_chromosomes(genes, batch, STEP_COUNT, 1)
        own_seconds.append((time.perf_counter() - start) / batch.count)
        simulator = pyrvo.RVOSimulator()
        simulator.set_time_step(world.step_seconds)
        radius = group.radius + group.margin
        simulator.set_agent_defaults(
            group.sight, RVO2_NEIGHBOUR_COUNT, group.horizon_seconds, 1, radius, group.max_speed
        )
        for position in positions[0].tolist():
            simulator.add_agent(tuple(position))
        peer_seconds.append(0.0)
        for step in range(STEP_COUNT):
            velocities = (positions[step + 1] - positions[step]) / world.step_seconds
            for index, (position, velocity) in enumerate(
                zip(positions[step].tolist(), velocities.tolist(), strict=True)
            ):
                simulator.set_agent_position(index, tuple(position))
                simulator.set_agent_pref_velocity(index, tuple(velocity))
            start = time.perf_counter()
            simulator.do_step()
            peer_seconds[-1] += time.perf_counter() - start
    return tuple(1e6 * min(seconds) / (STEP_COUNT * count) for seconds in (own_seconds, peer_seconds))


if __name__ == "__main__":
    print("| Pedestrians | evobot, µs each | RVO2, µs each |\n| --- | --- | --- |")
    for pedestrian_count in (20, 200, 2000):
        own, peer = measure_microseconds(pedestrian_count)
        print(f"| {pedestrian_count:,} | {own:.2f} | {peer:.2f} |", flush=True)

"""Times Kheperax on a benchmark world: run_kheperax.py WORLD.json POPULATION [--gpu].

The whole population's rollout is one compiled call, which was Kheperax's fastest configuration. After compilation,
each line on standard input starts one timed run, whose result is printed as one line of JSON.
"""

import json
import os
import sys
import time
from itertools import pairwise
from pathlib import Path
from unittest import mock

IS_GPU = "--gpu" in sys.argv
DEVICE_COUNT = 1 if IS_GPU else len(os.sched_getaffinity(0))
os.environ["JAX_PLATFORMS"] = "cuda" if IS_GPU else "cpu"
os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={DEVICE_COUNT}"

import jax

if IS_GPU:  # a current JAX, for which QDax 0.4 is too old. The simulator does not use QDax
    jax.tree_leaves = jax.tree.leaves
    jax.config.update("jax_default_matmul_precision", "float32")
    for module in (
        "",
        ".custom_types",
        ".core.neuroevolution.buffers.buffer",
        ".core.neuroevolution.networks.networks",
    ):
        sys.modules[f"qdax{module}"] = mock.MagicMock()

import jax.numpy as jnp
import numpy as np
from kheperax.simu.geoms import Pos, Segment
from kheperax.simu.maze import Maze
from kheperax.simu.posture import Posture
from kheperax.tasks.config import KheperaxConfig
from kheperax.tasks.main import KheperaxTask

world = json.loads(Path(sys.argv[1]).read_text("utf-8"))
population = int(sys.argv[2])
side_cm = world["size"][0]  # Kheperax works in a unit square
robot = world["robot"]
sensor = robot["sensors"][0]
x, y, heading = world["starts"][0]

config = KheperaxConfig.get_default()
lines = [[Pos(px / side_cm, py / side_cm) for px, py in wall["points"]] for wall in world["walls"]]
segments = [Segment(a, b) for line in lines for a, b in pairwise(line)]
if segments:
    config.maze = Maze.create(segments)
else:  # Maze.create rejects an empty list
    border = Maze.make_border_walls()
    config.maze = Maze(inside_walls=jax.tree_util.tree_map(lambda a: a[:0], border), border_walls=border)
config.action_scale = robot["max_speed"] * 0.1 / side_cm
config.robot = config.robot.replace(
    posture=Posture(x / side_cm, y / side_cm, np.radians(heading)),
    radius=robot["body"]["radius"] / side_cm,
    laser_ranges=sensor["range"] / side_cm,
    laser_angles=jnp.radians(-180 + 22.5 * jnp.arange(16)),
)
task = KheperaxTask(config)


def run_episode(genes):
    def run_step(state, _):
        readings = state.obs[:16] * side_cm / sensor["range"]
        hidden = jax.nn.sigmoid(genes[:64].reshape(4, 16) @ readings + genes[64:68])
        output = jax.nn.sigmoid(genes[68:76].reshape(2, 4) @ hidden + genes[76:])
        return task.step(state, 1 - 2 * output), None

    step_count = round(world["episode"]["seconds"] * 10)
    state, _ = jax.lax.scan(run_step, task.reset(jax.random.PRNGKey(0)), None, step_count)
    return side_cm * task.get_xy_pos(state.robot)


chromosomes = np.random.default_rng(0).standard_normal((population, 78)).astype("float32")
shards = jnp.asarray(chromosomes).reshape(DEVICE_COUNT, -1, 78)
rollout = jax.pmap(jax.vmap(run_episode)).lower(shards).compile()
for _ in sys.stdin:
    start_time = time.perf_counter()
    final_positions = np.asarray(rollout(shards)).reshape(-1, 2)
    seconds = time.perf_counter() - start_time
    print(
        json.dumps({"seconds": seconds, "displacement": np.hypot(*(final_positions - (x, y)).T).tolist()}), flush=True
    )

"""Helper functions that test modules share. Their geometry is independent of evobot's."""

import math
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely
from shapely import affinity

import evobot
from evobot.controllers.model import open_model
from evobot.sim.builders import sample_episodes
from evobot.sim.simulation import Simulation
from evobot.sim.trajectories import allocate_trajectories

ROOT = Path(__file__).parents[1]
DATA = Path(__file__).parent / "data"
WORLDS = sorted(path.stem for path in (ROOT / "worlds").glob("*.json"))
DISC = {"type": "circle", "radius": 8}
SHORT_RUN_OVERRIDES = {
    "evolution.population": 24,
    "evolution.generations": 5,
    "evolution.validation": 8,
    "episode.seconds": 2,
}
SHORT_RUN_ARGUMENTS = [part for key, value in SHORT_RUN_OVERRIDES.items() for part in ("--set", f"{key}={value}")]


def require_gcc():
    if not (shutil.which("gcc") and shutil.which("g++")):
        pytest.skip("needs gcc and g++")


def sample_genes(world, count, seed=0, scale=1.0):
    return scale * np.random.default_rng(seed).standard_normal((count, evobot.load_world(world).gene_count), "f4")


def run_commands(world, commands, full_physics=False, seed=0):
    """Run (episodes, steps, outputs) commands, cycling the starts. Return the simulation and its recording."""
    world, commands = evobot.load_world(world), np.asarray(commands, float)
    count, steps = commands.shape[:2]
    recording = allocate_trajectories(world, count, steps)
    simulation = Simulation(
        world, sample_episodes(world, seed, count), count, steps, full_physics=full_physics, recording=recording
    )
    simulation.restart_episodes(np.arange(count))
    for step in range(steps):
        simulation.step(commands[:, step])
    return simulation, recording


def build_commands(*phases):
    """Return one episode's commands from (command, steps) pairs."""
    return [[command for command, steps in phases for _ in range(steps)]]


def sample_commands(rng, episodes, steps):
    """Sample piecewise constant commands: saturated, uniform in range, or near zero."""
    commands = rng.uniform(-1, 1, (episodes, steps // 12 + 1, 2))
    commands[0::3] = np.sign(commands[0::3]) * (rng.random(commands[0::3].shape) < (1, 0.4))
    commands[1::6] *= (0.1, 0.02)
    commands[: episodes // 2, :, 0] = np.abs(commands[: episodes // 2, :, 0])
    return np.repeat(commands, 12, axis=1)[:, :steps]


def create_geometry(shape, pose=None):
    """Return a shape's shapely geometry, at its own position or at the pose [x, y, degrees]."""
    if shape["type"] == "line":
        return shapely.LineString(shape["points"])
    if shape["type"] == "polygon":
        figure = shapely.Polygon(shape["points"])
        if pose is None:
            return figure
        figure = affinity.translate(figure, -figure.centroid.x, -figure.centroid.y)
    elif shape["type"] == "circle":
        figure = shapely.Point(0, 0).buffer(shape["radius"], quad_segs=32)
    else:
        figure = shapely.box(*np.multiply(shape["size"], -0.5), *np.multiply(shape["size"], 0.5))
    x, y, angle = (*shape["center"], shape.get("angle", 0)) if pose is None else pose
    return affinity.translate(affinity.rotate(figure, angle, (0, 0)), x, y)


def create_wall_geometry(data):
    return shapely.GeometryCollection(
        [shapely.box(0, 0, *data["size"]).exterior, *map(create_geometry, data.get("walls", []))]
    )


def sample_walls(rng, size, count):
    """Sample lines, boxes, circles and concave polygons."""
    walls = []
    for kind in rng.choice(["line", "box", "circle", "polygon"], count):
        center = rng.uniform(0, size)
        turns = np.sort(rng.uniform(0, 1, 6)) + np.arange(6)
        star = center + rng.uniform(4, 25, (6, 1)) * np.column_stack(
            [np.cos(turns * math.tau / 7), np.sin(turns * math.tau / 7)]
        )
        walls.append(
            {"type": str(kind)}
            | {
                "line": {"points": (center + rng.uniform(-40, 40, (3, 2))).tolist()},
                "box": {
                    "center": center.tolist(),
                    "size": rng.uniform(1, 40, 2).tolist(),
                    "angle": rng.uniform(0, 180),
                },
                "circle": {"center": center.tolist(), "radius": rng.uniform(0.5, 15)},
                "polygon": {"points": star.tolist()},
            }[kind]
        )
    return walls


def sample_world(seed):
    """Sample a valid arena that contains several entity kinds."""
    rng = np.random.default_rng(seed)
    size = rng.uniform(160, 260, 2)
    bodies = [{"model": "scribbler"}, {"body": DISC}, {"model": "e-puck"}, {"body": {"type": "box", "size": [24, 6]}}]
    robot = bodies[seed % 4] | {"max_speed": rng.choice([20.0, 20.0, 120.0]), "ramp_seconds": rng.choice([0.0, 1.0])}
    robot |= {
        "friction": rng.choice([0, 0.3, 2]),
        "command": rng.choice(["twist", "wheels"]),
        "noise": 0.1 * (seed % 3 == 0),
    }
    robot["sensors"] = [
        {"type": "range", "count": rng.integers(1, 40), "noise": 0.05 * (seed % 5 == 0)},
        {"type": "range", "angles": [0, 30], "position": [9, 2], "width": 20},
        *({"type": kind} for kind in ("bumper", "light", "smell", "floor", "goal", "object", "food", "speed")),
        {"type": "compass"},
    ]
    objects = [
        {"type": "box", "size": rng.uniform(3, 25, 2).tolist(), "mass": 10 ** rng.uniform(-2, 1), "count": 2},
        {"type": "circle", "radius": rng.uniform(2, 9), "floor_friction": 0.02, "bounce": 0.8, "count": 2},
    ]
    movers = [
        {"type": "circle", "radius": 9, "path": rng.uniform(0, size, (3, 2)).tolist(), "speed": rng.uniform(5, 40)}
    ]
    return {
        "size": size.tolist(),
        "walls": sample_walls(rng, size, 6),
        "objects": objects[: seed % 3],
        "movers": movers[: seed // 2 % 2],
        "goal": {},
        "food": [{"count": 3}],
        "lights": [{}],
        "markings": sample_walls(rng, size, 3),
        "robot": robot,
        "starts": {"random": 4},
        "episode": {"seconds": 12, "end_on": []},
        "controller": {"hidden": [5], "recurrent": seed % 2 == 0},
    }


def run_cli_process(*arguments, cwd=None, **options):
    """Run `evobot` in a subprocess."""
    return subprocess.run(
        [sys.executable, "-m", "evobot", *map(str, arguments)], cwd=cwd, capture_output=True, text=True, **options
    )


def run_python_process(source, *arguments, **options):
    """Run Python source in a subprocess, and return its stdout."""
    done = subprocess.run(
        [sys.executable, "-c", source, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def load_world_with_opponents(name, changes=None):
    """Load a bundled world in which every other team uses its bundled model."""
    world = evobot.load_world(name, changes)
    return open_model(name).adapt_world(world) if len(world.team_views) > 1 else world


def get_champion_name(name):
    """Return the name of the bundled model of world `name`, or of its first team's model."""
    return f"{name}/{team}" if (team := getattr(open_model(name).world, "team", None)) else name

"""Measures a model's robustness to each hardware fault, at several strengths."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from evobot.controllers.model import Model
from evobot.errors import InputError
from evobot.evaluation.assessment import Assessment, assess
from evobot.resolve.loader import load_world
from evobot.world import World
from evobot.world.arena import Arena

# By key under `robot`: the fault-free value, then the strengths to test. Sensor faults apply to every range sensor.
_FAULT_STRENGTHS: dict[str, tuple[float, ...]] = {
    "latency": (0, 0.1, 0.2, 0.4),
    "lag": (0, 0.1, 0.2, 0.4),
    "dead_band": (0, 0.1, 0.2, 0.4),
    "mismatch": (0, 0.05, 0.1, 0.2),
    "noise": (0, 0.05, 0.1, 0.2),
    "pose_noise": (0, 2, 5, 10),
    "heading_noise": (0, 1, 3, 10),
    "odometry_drift": (0, 0.003, 0.01, 0.03),
    "sensors.noise": (0, 0.01, 0.03, 0.1),
    "sensors.dropout": (0, 0.05, 0.1, 0.3),
    "sensors.max_incidence": (90, 60, 45, 30),
}


class RobustnessResult(NamedTuple):
    """A model's assessment under one fault. `strength` is None for the two baselines."""

    fault: str
    strength: float | None
    result: Assessment


def apply_faults(world: Arena, faults: dict[str, float]) -> World:
    """Return a copy of `world` in which the subject team's robot has only `faults`, given as strengths by key."""
    robot_path = f"teams.{world.team_index}.robot" if world.teams else "robot"
    sensor_paths = [f"sensors.{index}" for index, sensor in enumerate(world.robot.sensors) if sensor.type == "range"]
    overrides = {}
    for key, (fault_free_value, *_) in _FAULT_STRENGTHS.items():
        key_paths = [key.replace("sensors", path) for path in sensor_paths] if "." in key else [key]
        for key_path in key_paths:
            overrides[f"{robot_path}.{key_path}"] = faults.get(key, fault_free_value)
    # Overriding the resolved values leaves the fitness formula unchanged.
    return load_world(world.to_dict(), overrides)


def evaluate_robustness(model: Model, world: World, **options: Any) -> Iterator[RobustnessResult]:
    """Yield results for the unchanged world, for no faults, and for each fault alone, all on the same episodes."""
    world = model.adapt_world(world)
    if not isinstance(world, Arena):
        raise InputError(f"--faults requires an arena world, but {world.name!r} is a runner")
    options["episodes"] = options.get("episodes") or max(world.validation_episodes, 128)
    yield RobustnessResult("as the world has them", None, assess(model, world, **options))
    yield RobustnessResult("none", None, assess(model, apply_faults(world, {}), **options))
    for key, (_, *strengths) in _FAULT_STRENGTHS.items():
        for strength in strengths:
            is_possible = key != "latency" or strength < world.episode.seconds
            if is_possible and (world.robot.ray_count or "." not in key):
                yield RobustnessResult(key, strength, assess(model, apply_faults(world, {key: strength}), **options))

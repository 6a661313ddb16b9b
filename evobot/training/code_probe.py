"""Detects that a user's torch module, sensor or fitness function has changed since a checkpoint was written.

A checkpoint stores no code, only a probe: the outputs of that code for fixed inputs. Comparing outputs accepts
a refactoring, and detects a changed global or closure variable, neither of which a hash of the source would do.
"""

import math

import numpy as np
lazy import torch

from evobot.errors import InputError
from evobot.evaluation.evaluator import EvaluationSpec, Evaluator
from evobot.io.serialization import Arrays
from evobot.seeds import VALIDATION
from evobot.sim.builders import sample_episodes
from evobot.sim.simulation import Simulation
from evobot.world import World
lazy from evobot.controllers.modules import create_example_arguments

_CHROMOSOME_COUNT = 8
_EPISODE_COUNT = 4
_READING_COUNT = 16
_STEP_COUNT = 3  # so that a recurrent module's state affects its commands
_SENSOR_STEP_COUNT = 50
_SENSOR_TOLERANCE = 1e-5
_GENE_SCALE = 0.3  # small enough not to saturate the activations
_MODULE_TOLERANCE = 1e-4  # float32 results differ between processors and torch versions
_FITNESS_TOLERANCE = 1e-6
_TRAJECTORY_TOLERANCE = 0.01  # of a score, where rounding may have changed the trajectories
_NOISE_FACTOR = 5  # code that samples random numbers has changed if it deviates by this many times its own noise


def run_probe(evaluator: Evaluator) -> Arrays:
    """Return the outputs of the custom module, sensors and fitness function for fixed inputs, or {} if none exists.

    The keys are `commands` for a module, and `scores` with the `measures` that produced them for a function. Python
    sensors add the keys of `_probe_sensors`.
    """
    probe = _probe_sensors(evaluator.world) if evaluator.world.python_sensors else {}
    if not evaluator.custom and evaluator.fitness is None:
        return probe
    rng = np.random.default_rng(0)
    chromosomes = _GENE_SCALE * rng.standard_normal((_CHROMOSOME_COUNT, evaluator.gene_count), np.float32)
    if evaluator.custom:
        probe["commands"] = _compute_commands(evaluator, chromosomes[0], rng)
    if evaluator.fitness is not None:
        world = evaluator.world
        spec = EvaluationSpec(
            (VALIDATION, 1, 0), world.round_up_episode_count(_EPISODE_COUNT), world.count_steps(world.episode.seconds)
        )
        result = evaluator.run_chromosomes(
            chromosomes, evaluator.get_episode_batch(spec), spec.steps, world.start_count
        )
        probe["scores"] = result.fitness if result.scores is None else result.scores
        probe["measures"] = np.stack([result.measures[name] for name in ("seconds", world.default_plot_measure)])
    return probe


def check_code_unchanged(
    evaluator: Evaluator, stored: Arrays, current: Arrays, old_score: float, new_score: float
) -> None:
    """Verify that the evaluator's module, sensors and fitness function are those of the run that is resumed.

    Args:
        evaluator: The evaluator of the resumed run.
        stored: The checkpoint's probe. It is empty in older files, for which only the champion's score is checked.
        current: The result of `run_probe(evaluator)`.
        old_score: The champion's validation fitness in the checkpoint.
        new_score: The champion's validation fitness with `evaluator`.

    Raises:
        InputError: The module or a function returns different results than in the original run.
    """
    if not current:
        return
    repeated = run_probe(evaluator)
    is_deterministic = all(np.array_equal(current[key], repeated[key], equal_nan=True) for key in current)

    def has_changed(key: str, tolerance: float) -> bool:
        noise = _compute_deviation(current[key], repeated[key])
        return key in stored and _compute_deviation(stored[key], current[key]) > tolerance + _NOISE_FACTOR * noise

    if "commands" in current and has_changed("commands", _MODULE_TOLERANCE):
        raise _create_resume_error("the controller module returns different commands for the same genes and readings")
    for sensor in evaluator.world.python_sensors:
        if not has_changed("sensor_poses", _SENSOR_TOLERANCE) and has_changed(
            f"sensor.{sensor.name}", _SENSOR_TOLERANCE
        ):
            raise _create_resume_error(f"the sensor {sensor.name!r} returns different readings for the same states")
    # Different measures mean that the simulator has changed, so the function received different inputs.
    has_same_inputs = "measures" in current and "measures" in stored and not has_changed("measures", 0)
    if has_same_inputs and has_changed("scores", _FITNESS_TOLERANCE):
        raise _create_resume_error("the fitness function returns different scores for the same episodes")
    tolerance = _FITNESS_TOLERANCE if has_same_inputs and not evaluator.custom else _TRAJECTORY_TOLERANCE
    if is_deterministic and not math.isclose(old_score, new_score, rel_tol=tolerance, abs_tol=1e-9):
        suspects = "the controller module or the fitness function"
        if evaluator.world.python_sensors:
            suspects = f"a Python sensor, {suspects}"
        raise _create_resume_error(
            f"{suspects} has changed: the champion scored {old_score:.7g}, and now scores {new_score:.7g}"
        )


def _probe_sensors(world: World) -> Arrays:
    """Return each Python sensor's readings under fixed commands as `sensor.NAME`, and the final `sensor_poses`.

    Different poses mean that the simulator has changed, so the sensors received different states.
    """
    episode_batch = sample_episodes(world, (VALIDATION, 1, 0), _EPISODE_COUNT)
    simulation = Simulation(world, episode_batch, _EPISODE_COUNT, _SENSOR_STEP_COUNT)
    simulation.restart_episodes(np.arange(_EPISODE_COUNT))
    commands = np.random.default_rng(0).uniform(-1, 1, (len(simulation.readings), len(world.outputs)))
    readings = []
    for _ in range(_SENSOR_STEP_COUNT):
        readings.append(simulation.readings[:: world.team_sizes[world.team_index]].copy())
        simulation.step(commands)
    probe: Arrays = {"sensor_poses": np.stack([simulation.get_poses(slot) for slot in range(_EPISODE_COUNT)])}
    first_column = len(world.inputs) - sum(sensor.size for sensor in world.python_sensors)
    for sensor in world.python_sensors:
        probe[f"sensor.{sensor.name}"] = np.stack(readings)[..., first_column : first_column + sensor.size].copy()
        first_column += sensor.size
    return probe


def _compute_commands(evaluator: Evaluator, chromosome: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the module's (steps, readings, outputs) commands for random readings within the inputs' ranges."""
    inputs = evaluator.world.inputs
    low, high = np.nan_to_num([(entry.low, entry.high) for entry in inputs], posinf=1, neginf=-1).T
    module = evaluator.custom.instantiate_module(chromosome)
    _, *state = create_example_arguments(module, len(inputs), _READING_COUNT)
    commands = []
    with torch.no_grad():
        for readings in rng.uniform(low, high, (_STEP_COUNT, _READING_COUNT, len(inputs))):
            output = module(torch.tensor(readings, dtype=torch.float32), *state)
            step_commands, *state = output if state else (output,)
            commands.append(step_commands.double().numpy(force=True))
    return np.stack(commands)


def _compute_deviation(first: np.ndarray, second: np.ndarray) -> float:
    """Return the maximum absolute difference divided by the maximum magnitude of `first` and `second`.

    The result is infinite if the shapes or the indices of the non-finite values differ.
    """
    is_finite = np.isfinite(first)
    if first.shape != second.shape or (is_finite != np.isfinite(second)).any():
        return math.inf
    values = np.stack([first[is_finite], second[is_finite]])
    return float(np.ptp(values, axis=0).max() / np.abs(values).max()) if values.any() else 0.0


def _create_resume_error(reason: str) -> InputError:
    return InputError(
        f"cannot resume: {reason}, which invalidates the checkpoint's scores. To continue from the "
        "champion, train a new run with start_from"
    )

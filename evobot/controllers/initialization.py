"""Heuristic initial weights for the built-in controllers.

From random weights, `rays` converges on steering at the goal, and rarely learns to follow a wall out of a dead end.
The heuristic weights implement a basic wall follower. None of the weights is frozen during evolution.
"""

import math
from typing import NamedTuple

import numpy as np

from evobot.config.controllers import Mirrored, Rays, Velocities
from evobot.config.ray_layout import FORWARD_GAIN, RayLayout, build_ray_layout
from evobot.config.robot import Robot
from evobot.controllers.mirrored_initialization import initialize_mirrored
from evobot.controllers.velocity_initialization import initialize_velocities
from evobot.seeds import BREEDING
from evobot.tasks.base import SteeringPrior
from evobot.tasks.composition import find_rewarded_measures
from evobot.tasks.registry import find_tasks
from evobot.world import Arena, World

type Parameters = dict[str, np.ndarray]  # views of a chromosome, by their names in the torch module


class _NavigationWeights(NamedTuple):
    """The weights of three features in a ray's score, the strengths of the reflexes, and a scale for the rest."""

    obstacle: float  # the obstacle proximity along the ray
    heading: float  # the cosine of its angle to the heading
    target: float  # its alignment with a waypoint, food or a light
    braking: float
    swerving: float
    noise_scale: float = 0.2  # of the random output weights
    engaged_forward: float = 0.0  # changes the speed while `engaged`


_REACTIVE_WEIGHTS = _NavigationWeights(-9.6, 1.0, 1.0, braking=0.5, swerving=0.5, noise_scale=1.0)
# A planner's waypoint already avoids obstacles, and strong avoidance would block the narrow gaps on its path.
_GUIDED_WEIGHTS = _NavigationWeights(-5.3, 1.1, 3.1, braking=0.75, swerving=0.08, engaged_forward=-0.25)
_SWEEP_WEIGHTS = _NavigationWeights(-4.8, 1.7, 2.4, braking=0.5, swerving=0.03)
_GUIDED_CAR_WEIGHTS = _NavigationWeights(-0.7, 0.0, 4.5, braking=0.03, swerving=0.0, engaged_forward=0.1)
_INITIAL_SIGMA = 0.1
# The weight of each feature in a ray's score:
_WALL_WEIGHT = 9.0  # the obstacle proximity to its right
_VISIBLE_GOAL_WEIGHT = 3.0  # its alignment with a visible goal
_HIDDEN_GOAL_WEIGHT = 1.5  # its alignment with an occluded goal
_ENGAGED_WEIGHT = 6.0  # a third of the weight of its alignment with a waypoint at an object
_ARRIVAL_DISTANCE_WEIGHT = 4
_SAFE_RESPONSE_RADII = 3.0
_GRIP_BIAS = 2.5
_PLANNER_TARGETS = frozenset({"path", "delivery", "sweep"})
_NEUTRAL_TARGETS = frozenset({"red", "green", "blue", "neighbours"})  # a task may need to approach or to avoid these


def sample_initial_genes(gene_count: int, seed: int) -> np.ndarray:
    """Return `gene_count` genes, sampled from a zero-mean normal with standard deviation `_INITIAL_SIGMA`."""
    return np.random.default_rng((BREEDING, 2**40, seed)).normal(0, _INITIAL_SIGMA, gene_count)


def apply_heuristic_initialization(world: World, chromosome: np.ndarray) -> np.ndarray:
    """Return a copy of the near-zero random `chromosome`, with the heuristic weights for `world.controller`."""
    genes = chromosome.copy()
    shapes = world.parameter_shapes
    parameters = {name: genes[gene_slice].reshape(shapes[name]) for name, gene_slice in world.gene_slices.items()}
    if isinstance(world, Arena) and isinstance(world.controller, Rays):
        _initialize_rays(world, parameters)
    elif isinstance(world, Arena) and isinstance(world.controller, Velocities):
        initialize_velocities(world, world.controller, parameters)
    elif isinstance(world, Arena) and isinstance(world.controller, Mirrored):
        initialize_mirrored(world, parameters)
    elif world.controller.type == "ctrnn":
        _initialize_ctrnn(world.memory, parameters)
    elif world.controller.type == "gru":
        _initialize_gru(world.memory, parameters)
    return genes


def _initialize_ctrnn(unit_count: int, parameters: Parameters) -> None:
    """Distribute the time constants from about 1 to 100 steps. Short time constants alone would retain no cue."""
    parameters["time"][:] = np.linspace(-1, 2, unit_count)
    parameters["hidden.weight"] += np.diag(np.linspace(0, 1, unit_count))


def _initialize_gru(unit_count: int, parameters: Parameters) -> None:
    """Distribute the update gates' biases to give time constants from about 1 to 100 steps."""
    parameters["input.bias"][unit_count : 2 * unit_count] = np.linspace(-2, 4, unit_count)


def _initialize_rays(world: Arena, parameters: Parameters) -> None:
    layout = build_ray_layout(world)
    parameters["direct.weight"][:] = 0
    priors = (task.get_steering_prior(layout.target_names) for task in find_tasks(world))
    if len(layout.reflex_gates):
        _initialize_navigation(world, layout, parameters)
        _initialize_engagement(world, layout, parameters)
    elif prior := next(filter(None, priors), None):
        _apply_steering_prior(prior, layout, parameters)
    elif "pushed" not in find_rewarded_measures(world, world.fitness.formula):  # avoidance prevents pushing
        _initialize_navigation(world, layout, parameters)
    if not _PLANNER_TARGETS.isdisjoint(layout.target_names):
        _initialize_speed_limit(world.robot, layout, parameters)
    if "path" in layout.target_names and not any(task.get_end_condition() for task in find_tasks(world)):
        _initialize_arrival(world, layout, parameters)


def _get_heading_feature(layout: RayLayout) -> int:
    """Return the index of the feature that is the cosine of a ray's angle to the heading."""
    return len(layout.window_angles) + 1


def _get_target_feature(layout: RayLayout, target_name: str) -> int:
    """Return the index of the cosine of a ray's angle to a target. The visibility feature is at index + 2."""
    return len(layout.window_angles) + 3 + 3 * layout.target_names.index(target_name)


def _apply_steering_prior(prior: SteeringPrior, layout: RayLayout, parameters: Parameters) -> None:
    direct = parameters["direct.weight"][0]
    direct[_get_heading_feature(layout)] = prior.heading_weight
    for name, weight in prior.target_weights.items():
        direct[_get_target_feature(layout, name)] = weight
    if prior.grip_bias is not None:
        parameters["extra.bias"][0] = prior.grip_bias


def _select_weights(world: Arena, layout: RayLayout) -> _NavigationWeights:
    if _PLANNER_TARGETS.isdisjoint(layout.target_names):
        return _REACTIVE_WEIGHTS
    if world.robot.command == "steer":
        return _GUIDED_CAR_WEIGHTS
    return _SWEEP_WEIGHTS if "sweep" in layout.target_names else _GUIDED_WEIGHTS


def _initialize_speed_limit(robot: Robot, layout: RayLayout, parameters: Parameters) -> None:
    """Set weights that slow a robot whose motors respond too late for its top speed. Uses hidden units 1 and 2."""
    response_distance = robot.max_speed * (robot.ramp_seconds + robot.latency + robot.lag)
    safe_distance = robot.turning_radius or _SAFE_RESPONSE_RADII * robot.radius
    if safe_distance >= math.tanh(FORWARD_GAIN) * response_distance or len(parameters["ray.weight"]) < 3:
        return
    slowdown = FORWARD_GAIN - math.atanh(safe_distance / response_distance)
    for weights in (parameters["reflex.weight"][0], parameters["out.weight"][1]):  # which would now stop the robot
        weights *= 1 - slowdown / FORWARD_GAIN
    _set_slowdown_units(layout, 1, slowdown, parameters)


def _initialize_arrival(world: Arena, layout: RayLayout, parameters: Parameters) -> None:
    """Set weights that stop the robot on its last waypoint. Uses hidden units 3 and 4."""
    names = _list_context_names(world, layout)
    distance_index = next(index for index, name in enumerate(names) if name.endswith("waypoint_distance"))
    if len(parameters["ray.weight"]) >= 5:
        remaining_gain = FORWARD_GAIN + parameters["out.weight"][1, 1]
        _set_slowdown_units(layout, 3, remaining_gain, parameters)
        parameters["context.weight"][3:5, distance_index] = -_ARRIVAL_DISTANCE_WEIGHT


def _set_slowdown_units(layout: RayLayout, first_unit: int, slowdown: float, parameters: Parameters) -> None:
    """Make two hidden units subtract `slowdown` x the cosine of each ray's angle from its forward command."""
    for unit, sign in ((first_unit, 1), (first_unit + 1, -1)):
        parameters["ray.weight"][unit] = parameters["context.weight"][unit] = parameters["context.bias"][unit] = 0
        parameters["ray.weight"][unit, _get_heading_feature(layout)] = sign
        parameters["out.weight"][:, unit] = 0, -sign * slowdown, 0


def _initialize_navigation(world: Arena, layout: RayLayout, parameters: Parameters) -> None:
    """Set weights that avoid obstacles, keep the heading, and approach the first target."""
    planner_names = [name for name in layout.target_names if name in _PLANNER_TARGETS]
    weights = _select_weights(world, layout)
    direct = parameters["direct.weight"][0]
    direct[: len(layout.window_angles)] = weights.obstacle * _compute_gaussian_weights(layout.window_angles, 0, 28)
    direct[_get_heading_feature(layout)] = weights.heading
    parameters["reflex.weight"][:, 0] = weights.braking, weights.swerving
    parameters["out.weight"] *= weights.noise_scale
    parameters["out.bias"] *= weights.noise_scale
    context_names = _list_context_names(world, layout)
    if planner_names:
        direct[_get_target_feature(layout, planner_names[0])] = weights.target
    elif "detour" in context_names and "goal" in layout.target_names and len(parameters["ray.weight"]) >= 2:
        _initialize_wall_following(layout, context_names.index("detour"), parameters)
    elif targets := [name for name in layout.target_names if name not in _NEUTRAL_TARGETS]:
        direct[_get_target_feature(layout, targets[0])] = weights.target


def _list_context_names(world: Arena, layout: RayLayout) -> list[str]:
    return [world.inputs[index].name for index in layout.context if index < len(world.inputs)]


def _initialize_engagement(world: Arena, layout: RayLayout, parameters: Parameters) -> None:
    """Set weights that override obstacle avoidance while `engaged`, and that grip except `over_goal`. Uses 1 unit."""
    context_names = _list_context_names(world, layout)
    # Unit 0 is the alignment of the ray with the waypoint, less the obstacle term. It is active only while engaged.
    parameters["ray.weight"][0] = 0
    parameters["ray.weight"][
        0, _get_target_feature(layout, "delivery" if "delivery" in layout.target_names else "sweep")
    ] = 3
    window = slice(len(layout.window_angles))
    parameters["ray.weight"][0, window] = -parameters["direct.weight"][0, window] / _ENGAGED_WEIGHT
    parameters["context.weight"][0] = 0
    parameters["context.weight"][0, context_names.index("engaged")] = 5
    parameters["context.bias"][0] = -5
    parameters["out.weight"][:, 0] = _ENGAGED_WEIGHT, _select_weights(world, layout).engaged_forward, 0
    if "over_goal" in context_names:
        parameters["extra.weight"][0] = 0
        parameters["extra.weight"][0, len(parameters["ray.weight"]) + context_names.index("over_goal")] = (
            -2 * _GRIP_BIAS
        )
        parameters["extra.bias"][0] = _GRIP_BIAS


def _initialize_wall_following(layout: RayLayout, detour_index: int, parameters: Parameters) -> None:
    """Set weights that follow a right-hand wall on a detour, and otherwise approach the goal. Uses 2 hidden units."""
    wall_weights = _WALL_WEIGHT * _compute_gaussian_weights(layout.window_angles, -90, 19)
    parameters["direct.weight"][0, : len(wall_weights)] += wall_weights
    hidden = parameters["ray.weight"]
    goal_index = _get_target_feature(layout, "goal")
    hidden[:2] = 0
    parameters["context.weight"][:2] = 0
    # Unit 0 is active if the ray points at a visible goal.
    hidden[0, [goal_index, goal_index + 2]] = 2
    parameters["context.bias"][0] = -3
    # Unit 1 is active if the ray points at the goal, except during a detour.
    hidden[1, goal_index] = 1
    parameters["context.bias"][1] = 1
    parameters["context.weight"][1, detour_index] = -2
    parameters["out.weight"][0, :2] = _VISIBLE_GOAL_WEIGHT, _HIDDEN_GOAL_WEIGHT


def _compute_gaussian_weights(angles: np.ndarray, center_degrees: float, width_degrees: float) -> np.ndarray:
    """Return weights for `angles`, in radians, that sum to 1, or less if no angle is near `center_degrees`."""
    weights = np.exp(-(((angles - math.radians(center_degrees)) / math.radians(width_degrees)) ** 2) / 2)
    return weights / max(weights.sum(), 1)

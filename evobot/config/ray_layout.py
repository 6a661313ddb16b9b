"""The mapping from a robot's inputs to the per-ray features of a `rays` controller, for the compiled and torch nets.

A ray's features are, in order:
- the proximity of its own and its neighbours' hits, which is exp(-distance from the body / about one body length);
- its own reading, and the cosine and sine of its angle to the heading;
- for each target: the cosine and sine of the angle from the ray to it, and whether it is nearer than what the ray hits.

A target is something whose direction the sensors give: the goal, an object, food, light, a smell, a neighbour, or one
of a camera's colours. All the inputs but the rays and the pixels are also the context, which is the same at every ray.

Whichever rays the net chooses, two reflexes then act on the commands: braking for what is close ahead or behind, and
swerving from what is close on one side. Each has one gene, its strength. They are off while a planner sensor reads
`engaged`, as the robot must then drive into an object or along a wall.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from evobot.config.inputs import ENGAGED_INPUT
from evobot.config.planner_sensors import PlannerSensor
from evobot.config.sensors import Bearing, Camera, LightOrSmellSensor, Neighbours, RangeSensor
from evobot.config.shapes import Disc

SCORE_GAIN = 3.0  # before the softmax
# The gains of the base commands that head along a ray. The net's outputs are added to those commands.
FORWARD_GAIN = 2.0
TURN_GAIN = 2.0
# The reflex gains for each ray in a ring of 16.
_BRAKING_GAIN = 8.0
_SWERVING_GAIN = 14.0
_PIXEL_OFFSET_CM = 20.0  # the offset that a pixel adds to its colour's target
DIRECTION_EPSILON = 1e-4  # keeps the direction of an absent target at 0


class RayLayout(NamedTuple):
    """The constant arrays of a `rays` controller. Rays are sorted by angle. Index `len(inputs)` is a constant 1."""

    inputs: np.ndarray  # (rays,): the input index of each ray
    length: np.ndarray  # (2, rays): the hit distance in centimetres is [0] + [1] x the reading
    exponent: np.ndarray  # (2, rays): likewise, the logarithm of the proximity
    cos: np.ndarray  # (rays,)
    sin: np.ndarray
    steer: np.ndarray  # (rays,): the turn that heads along it, from -1 to 1
    window: np.ndarray  # (rays, 2 x neighbours + 1): the ray indices that each ray reads; the ray count means none
    window_angles: np.ndarray  # (2 x neighbours + 1,): their approximate angles from the middle ray, in radians
    reflexes: np.ndarray  # (2, rays): the weights with which cubed proximity reduces the forward and turn commands
    reflex_gates: np.ndarray  # the indices of the inputs that switch the reflexes off at 1
    factors: np.ndarray  # (2, terms): a term is the product of two inputs
    targets: np.ndarray  # (2, targets, terms): the forward and left offset of each target, as weights of the terms
    target_names: list[str]  # a sensor's type, a colour, or "push" for the vector from the object to the goal
    context: np.ndarray  # the indices of the other inputs
    softness: float  # centimetres over which "nearer" goes from 0 to 1

    @property
    def features(self) -> int:
        return self.window.shape[1] + 3 + 3 * self.targets.shape[1]


def build_ray_layout(world: Any) -> RayLayout:
    """Return the layout for the sensors and the `rays` controller of `world`."""
    robot = world.robot
    constant_index = len(world.inputs)
    rays = []
    context: list[int] = []
    start_index = 0
    terms: list[tuple[int, int]] = [(constant_index, constant_index)]
    targets: list[dict[int, tuple[float, float]]] = []
    names: list[str] = []
    for sensor in robot.sensors:
        inputs = range(start_index, start_index + len(sensor.list_inputs()))
        start_index = inputs.stop
        if isinstance(sensor, RangeSensor) and not sensor.of:
            rays += [((angle + 180) % 360 - 180, i, sensor) for angle, i in zip(sensor.directions, inputs, strict=True)]
            continue
        if isinstance(sensor, Camera):
            targets += _build_color_targets(sensor, len(terms))
            terms += [(i, constant_index) for i in inputs]
            names += ["red", "green", "blue"]
            continue
        context += inputs
        if isinstance(sensor, Bearing | Neighbours | PlannerSensor):
            targets.append({len(terms): (sensor.range, 0), len(terms) + 1: (0, sensor.range)})
            terms += [(inputs[0], inputs[2]), (inputs[1], inputs[2])]
        elif isinstance(sensor, LightOrSmellSensor) and sensor.directional:
            directions = np.radians(sensor.directions)
            targets.append({len(terms) + i: (100 * math.cos(a), 100 * math.sin(a)) for i, a in enumerate(directions)})
            terms += [(i, constant_index) for i in inputs]
        names += [sensor.type] * (len(targets) - len(names))
    context += range(start_index, constant_index)  # the Python sensors' inputs
    if world.goal_is_for_object and {"goal", "object"} <= set(names):
        goal = targets[names.index("goal")]
        object_target = targets[names.index("object")]
        targets.append(goal | {term: (-x, -y) for term, (x, y) in object_target.items()})
        names.append("push")
    weights = np.array([[target.get(term, (0, 0)) for term in range(len(terms))] for target in targets])
    rays.sort(key=lambda ray: ray[:2])
    angles = np.radians([angle for angle, _, _ in rays])
    length = np.array([(sensor.offset, sensor.range) for _, _, sensor in rays]).T
    exit_distances = [
        _compute_exit_distance(robot.body, sensor.position, angle)
        for angle, (_, _, sensor) in zip(angles, rays, strict=True)
    ]
    ray_spacing = max(float(np.ptp(angles)) / max(len(angles) - 1, 1), 1e-3)
    neighbours = world.controller.neighbours
    spread = math.radians(world.controller.spread)
    stride = max(spread / max(neighbours, 1) / ray_spacing, 1)
    offsets = np.rint(np.arange(-neighbours, neighbours + 1) * stride).astype(int)
    cos = np.cos(angles)
    sin = np.sin(angles)
    reflex_scale = min(ray_spacing / (math.tau / 16), 2)
    # Such a car reverses to a waypoint behind it, where another robot turns round.
    is_guided_car = robot.command == "steer" and any(isinstance(sensor, PlannerSensor) for sensor in robot.sensors)
    return RayLayout(
        inputs=np.array([i for _, i, _ in rays]),
        length=length,
        exponent=-(length - [exit_distances, np.zeros(len(rays))]) / np.minimum(max(robot.extent), length[1] / 3),
        cos=cos,
        sin=sin,
        steer=sin if is_guided_car else np.sin(np.clip(angles, -math.pi / 2, math.pi / 2)),
        window=_build_neighbour_windows(angles, offsets),
        window_angles=offsets * ray_spacing,
        reflexes=reflex_scale * np.array([_BRAKING_GAIN * cos * abs(cos), _SWERVING_GAIN * sin * np.maximum(cos, 0)]),
        reflex_gates=np.array([index for index, entry in enumerate(world.inputs) if entry == ENGAGED_INPUT], int),
        factors=np.array(terms).T,
        targets=weights.reshape(len(targets), len(terms), 2).transpose(2, 0, 1),
        target_names=names,
        context=np.array(context or [constant_index]),
        softness=robot.radius,
    )


def _build_color_targets(camera: Camera, start_index: int) -> list[dict[int, tuple[float, float]]]:
    """Return the red, green and blue targets, as offsets by term index.

    Each pixel contributes in proportion to the excess of that channel over the other two, so grey contributes nothing.
    """
    offsets = np.kron(np.exp(1j * np.radians(camera.directions)), _PIXEL_OFFSET_CM * (1.5 * np.eye(3) - 0.5))
    return [{start_index + i: (offset.real, offset.imag) for i, offset in enumerate(row)} for row in offsets]


def _compute_exit_distance(body: Any, position: tuple[float, float], angle: float) -> float:
    """Return the distance in centimetres at which a ray from `position` at `angle` radians exits `body`."""
    x, y = position
    dx, dy = math.cos(angle), math.sin(angle)
    if isinstance(body, Disc):
        return max(math.sqrt(max(body.radius**2 - (x * dy - y * dx) ** 2, 0)) - x * dx - y * dy, 0)
    x -= body.offset
    exit_distances = [
        (math.copysign(side / 2, direction) - origin) / direction
        for side, origin, direction in zip(body.size, (x, y), (dx, dy), strict=True)
        if direction
    ]
    return max(min(exit_distances), 0)


def _build_neighbour_windows(angles: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the neighbour indices of each ray. They wrap around unless the rear gap is much wider than any other."""
    count = len(angles)
    window = np.arange(count)[:, None] + offsets
    is_ring = math.tau - np.ptp(angles) <= 1.5 * np.diff(angles).max(initial=0)
    return window % count if is_ring else np.where((window >= 0) & (window < count), window, count)

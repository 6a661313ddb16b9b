"""A car with tyre slip: Althoff's single-track model with load transfer, limited by each axle's friction circle.

Below the limit, an axle's lateral force is grip x load x stiffness x slip angle. Above it, the longitudinal and lateral
demands are scaled to the circle together, and the slip beyond the saturation angle turns the force into drag. At low
speed and in reverse, where slip angles are undefined, the car is kinematic.
"""

import math
from dataclasses import dataclass

import numpy as np

from evobot.config.entities import GRAVITY
from evobot.config.randomization import get_value_range
from evobot.sim.core.data import ArenaScene, ArenaState
from evobot.sim.jit.decorators import inlined
from evobot.sim.jit.lanes import GROUP_SIZE, LaneTable, allocate_aligned, get_lane_group, make_lane_table
from evobot.sim.jit.maths import clip, cos_sin, length, sample_episode_value
from evobot.sim.jit.memory import clear_record
from evobot.sim.jit.native_struct import NativeStruct, Row, make_float_fields
from evobot.sim.jit.vector import Vector, maximum, minimum, where
from evobot.sim.program import Component
from evobot.world.arena import Arena

_MAX_SUBSTEP_SECONDS = 0.01
_MIN_LOAD_FRACTION = 0.02  # on an axle, however hard the car accelerates
_FIELDS = make_float_fields(
    "grip max_speed latency kinematic_speed "  # constant in an episode; `grip` is an acceleration
    "speed slip yaw_rate steering "  # `slip` is the angle from the heading to the velocity
    "target_speed target_steering "
    "dx dy angle "  # the motion so far in this step, in the frame of its start
    "sliding_substeps"
)


@dataclass(frozen=True)
class SingleTrackData(NativeStruct):
    """A car's parameters in centimetres, radians and seconds, and the state of each lane."""

    cars: LaneTable
    commands: np.ndarray  # (lanes, steps, 2): a ring buffer
    ranges: np.ndarray  # (3, 2): the sampling ranges of the grip, the top speed and the latency
    substep_count: int
    wait_steps: float
    front_length: float  # from the centre of mass to the front axle
    rear_length: float
    front_stiffness: float
    rear_stiffness: float
    load_transfer: float  # the fraction of the weight that moves rearwards, per unit of acceleration
    inverse_inertia: float  # per unit of mass
    damping: float  # the greatest decay rate of slip or yaw, x the speed, over the grip
    max_acceleration: float
    power_speed: float
    throttle_gain: float
    brake_gain: float
    max_reverse: float
    max_steering: float
    steering_rate: float
    steering_delay: float


def build_component(world: Arena, lane_count: int) -> Component:
    """Return the drive of a car with tyres."""
    robot = world.robot
    tyres = robot.tyres
    assert tyres
    assert robot.wheelbase
    assert robot.max_steer
    rear_length = tyres.front_weight * robot.wheelbase
    front_length = robot.wheelbase - rear_length
    ranges = np.array([get_value_range(value) for value in (tyres.grip, robot.max_speed, robot.latency)], float)
    ranges[0] *= GRAVITY
    axle_stiffnesses = np.array([tyres.front_weight, 1 - tyres.front_weight]) * (
        tyres.front_stiffness,
        tyres.rear_stiffness,
    )
    yaw_damping = axle_stiffnesses @ np.square([front_length, rear_length]) / tyres.gyration_radius**2
    history_length = math.ceil((ranges[2, 1] + tyres.steering_delay) / world.step_seconds) + 2
    data = SingleTrackData(
        cars=make_lane_table(_FIELDS, lane_count),
        commands=allocate_aligned((lane_count, history_length, 2)),
        ranges=ranges,
        substep_count=math.ceil(round(world.step_seconds / _MAX_SUBSTEP_SECONDS, 9)),
        wait_steps=round(world.episode.wait / world.step_seconds),
        front_length=front_length,
        rear_length=rear_length,
        front_stiffness=tyres.front_stiffness,
        rear_stiffness=tyres.rear_stiffness,
        load_transfer=tyres.center_height / (robot.wheelbase * GRAVITY),
        inverse_inertia=tyres.gyration_radius**-2,
        damping=max(yaw_damping, axle_stiffnesses.sum()),
        max_acceleration=robot.max_speed / robot.ramp_seconds if robot.ramp_seconds else ranges[0, 1],
        power_speed=tyres.power_fraction * robot.max_speed,
        throttle_gain=tyres.throttle_gain,
        brake_gain=tyres.brake_gain,
        max_reverse=math.inf if robot.max_reverse is None else robot.max_reverse,
        max_steering=math.radians(robot.max_steer),
        steering_rate=math.radians(tyres.steering_rate),
        steering_delay=tyres.steering_delay,
    )
    return Component(
        data, step=_advance_cars, begin=_sample_car, restart=_stop_car, measure=_write_measures, measures=("sliding",)
    )


def _sample_car(scene: ArenaScene, state: ArenaState, data: SingleTrackData, lane: int) -> None:
    car = data.cars[lane]
    clear_record(car)
    seed = state.episodes[lane].seed
    car.grip = sample_episode_value(data.ranges[0, 0], data.ranges[0, 1], seed, 0)
    car.max_speed = sample_episode_value(data.ranges[1, 0], data.ranges[1, 1], seed, 1)
    car.latency = sample_episode_value(data.ranges[2, 0], data.ranges[2, 1], seed, 2)
    car.kinematic_speed = data.damping * car.grip * scene.dt / (2 * data.substep_count)  # Euler's stability limit
    _stop_car(scene, state, data, lane)


@inlined
def _stop_car(scene: ArenaScene, state: ArenaState, data: SingleTrackData, lane: int) -> None:
    car = data.cars[lane]
    car.speed = car.slip = car.yaw_rate = car.steering = 0.0
    state.robots[lane].wheel_speed = 0.0
    for index in range(data.commands.shape[1]):
        data.commands[lane, index, 0] = data.commands[lane, index, 1] = 0.0


def _advance_cars(scene: ArenaScene, state: ArenaState, data: SingleTrackData) -> None:
    """Integrate each car over the control step, and command the physics to make the resulting move."""
    for lane in range(len(state.episodes)):
        _begin_step(scene, state, data, lane)
    substep_seconds = scene.dt / data.substep_count
    for substep in range(data.substep_count):
        for lane in range(len(state.episodes)):
            car = data.cars[lane]
            age = car.latency - (substep + 0.5) * substep_seconds
            speed = _get_past_command(scene, state, data, lane, 0, age) * car.max_speed
            car.target_speed = max(speed, -data.max_reverse)
            car.target_steering = _get_past_command(scene, state, data, lane, 1, age + data.steering_delay)
        for first_lane in range(0, len(state.episodes), GROUP_SIZE):
            running = get_lane_group(state.episodes, first_lane).running
            _integrate_substep(data, get_lane_group(data.cars, first_lane), running, substep_seconds)
    for first_lane in range(0, len(state.episodes), GROUP_SIZE):
        cars = get_lane_group(data.cars, first_lane)
        robots = get_lane_group(state.robots, first_lane)
        is_running = get_lane_group(state.episodes, first_lane).running > 0
        cos, sin = cos_sin(cars.angle)  # the physics rotates first, and then translates in the new frame
        robots.commanded_speed = where(is_running, (cos * cars.dx + sin * cars.dy) * (1 / scene.dt), 0.0)
        robots.commanded_lateral = where(is_running, (cos * cars.dy - sin * cars.dx) * (1 / scene.dt), 0.0)
        robots.commanded_turn = where(is_running, cars.angle * (1 / scene.dt), 0.0)
        robots.wheel_speed = cars.speed


@inlined
def _begin_step(scene: ArenaScene, state: ArenaState, data: SingleTrackData, lane: int) -> None:
    """Store the commands of `lane`. After a contact, reduce the car's velocity to its actual motion."""
    episode = state.episodes[lane]
    for index in range(2):
        command = float(state.commands[lane, index])
        is_enabled = episode.step >= data.wait_steps and not math.isnan(command)
        row = int(episode.step) % data.commands.shape[1]
        data.commands[lane, row, index] = clip(command, -1.0, 1.0) if is_enabled else 0.0
    car = data.cars[lane]
    robot = state.robots[lane]
    if robot.touching_wall + robot.touching_body > 0:
        body = state.bodies[lane]
        forward = ((body.x - body.last_x) * body.cos + (body.y - body.last_y) * body.sin) / scene.dt
        car.speed = clip(car.speed, min(forward, 0.0), max(forward, 0.0))
        car.yaw_rate = (body.angle - body.last_angle) / scene.dt
        car.slip = 0.0
    car.dx = car.dy = car.angle = 0.0


@inlined
def _get_past_command(
    scene: ArenaScene, state: ArenaState, data: SingleTrackData, lane: int, index: int, age: float
) -> float:
    """Return the command `index` that was current `age` seconds before the start of this step."""
    history_length = data.commands.shape[1]
    row = int(state.episodes[lane].step) + history_length - math.ceil(age * (1 / scene.dt))
    return data.commands[lane, np.uint32(row) % np.uint32(history_length), index]


@inlined
def _compute_axle_force(
    grip: Vector, acceleration: Vector, slip_angle: Vector, stiffness: float
) -> tuple[Vector, Vector, Vector]:
    """Return an axle's longitudinal and lateral force per unit of load, and its demand as a fraction of `grip`."""
    lateral = grip * stiffness * slip_angle
    longitudinal = acceleration - abs(lateral) * maximum(abs(slip_angle) - 1 / stiffness, 0.0)
    demand = length(longitudinal, lateral) / grip
    scale = 1 / maximum(demand, 1.0)
    return longitudinal * scale, lateral * scale, demand


@inlined
def _integrate_substep(data: SingleTrackData, cars: Row, running: Vector, seconds: float) -> None:
    """Advance a lane group by one Euler step."""
    speed = cars.speed
    error = cars.target_speed - speed
    is_braking = error * speed < 0
    limit = data.max_acceleration * where(is_braking, 1.0, data.power_speed / maximum(abs(speed), data.power_speed))
    limit = minimum(limit, cars.grip)
    acceleration = clip(where(is_braking, error * data.brake_gain, error * data.throttle_gain), -limit, limit)
    wheelbase = data.front_length + data.rear_length
    front_load = clip(
        data.rear_length / wheelbase - acceleration * data.load_transfer, _MIN_LOAD_FRACTION, 1 - _MIN_LOAD_FRACTION
    )
    rear_load = 1 - front_load
    inverse_speed = 1 / maximum(speed, cars.kinematic_speed)
    curvature = cars.yaw_rate * inverse_speed
    front_x, front_y, front_demand = _compute_axle_force(
        cars.grip, acceleration, cars.steering - cars.slip - data.front_length * curvature, data.front_stiffness
    )
    rear_x, rear_y, rear_demand = _compute_axle_force(
        cars.grip, acceleration, data.rear_length * curvature - cars.slip, data.rear_stiffness
    )
    front_force = front_load * front_y
    rear_force = rear_load * rear_y

    cos, sin = cos_sin(cars.angle + cars.slip)
    cars.dx += speed * cos * seconds
    cars.dy += speed * sin * seconds
    cars.angle += cars.yaw_rate * seconds
    is_dynamic = speed >= cars.kinematic_speed
    cars.sliding_substeps += where(is_dynamic & (maximum(front_demand, rear_demand) > 1), running, 0.0)
    speed += where(is_dynamic, front_load * front_x + rear_load * rear_x, acceleration) * seconds
    cars.speed = speed
    max_change = data.steering_rate * seconds
    cars.steering += clip(cars.target_steering * data.max_steering - cars.steering, -max_change, max_change)
    cos, sin = cos_sin(cars.steering)
    max_curvature = cars.grip / (speed * speed + 1e-9)
    rolling_curvature = clip(sin / (cos * wheelbase), -max_curvature, max_curvature)
    slip = cars.slip + ((front_force + rear_force) * inverse_speed - cars.yaw_rate) * seconds
    torque = data.front_length * front_force - data.rear_length * rear_force
    cars.slip = where(is_dynamic, slip, data.rear_length * rolling_curvature)
    cars.yaw_rate = where(
        is_dynamic, cars.yaw_rate + torque * (data.inverse_inertia * seconds), speed * rolling_curvature
    )


def _write_measures(scene: ArenaScene, state: ArenaState, data: SingleTrackData, lane: int) -> None:
    state.measures[lane].sliding = data.cars[lane].sliding_substeps * scene.dt / data.substep_count

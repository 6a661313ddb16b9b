"""A runner's sensors: the original game's five inputs, the obstacle ahead, rays, and the speed."""

from dataclasses import dataclass

import numpy as np

from evobot.config.runner.sensors import GROUND_Y, AheadSensor, GameSensor, GameSpeedSensor, RaySensor
from evobot.sim.collision.intersections import intersect_segment
from evobot.sim.jit.arrays import load_vector, store_vector
from evobot.sim.jit.maths import length
from evobot.sim.jit.native_struct import NativeStruct
from evobot.sim.jit.vector import VECTOR_WIDTH, broadcast, minimum
from evobot.sim.program import Component
from evobot.sim.runner.data import RunnerScene, RunnerState, get_dino_height
from evobot.sim.sensors.frames import compute_unit_vectors
from evobot.world.runner import Runner


@dataclass(frozen=True)
class GameSensorData(NativeStruct):
    """The settings of a game or speed sensor."""

    first_input: int
    ground_y: float  # the game's inputs measure y downwards from the top of the screen


@dataclass(frozen=True)
class AheadSensorData(NativeStruct):
    """The settings of the sensor for the next obstacle."""

    first_input: int
    range: float


@dataclass(frozen=True)
class RaySensorData(NativeStruct):
    """The ray geometry of a runner's ray sensor."""

    first_input: int
    ray_count: int
    x: float
    y: float
    range: float
    directions: np.ndarray  # (2, rays + padding)


def build_sensor_components(world: Runner) -> list[Component]:
    """Return the components of all the dino's sensors, in input order."""
    components = []
    first_input = 0
    for sensor in world.dino.sensors:
        if isinstance(sensor, RaySensor):
            directions = compute_unit_vectors([*sensor.angles, *[0] * VECTOR_WIDTH])
            data = RaySensorData(first_input, len(sensor.angles), *sensor.position, sensor.range, directions)
            components.append(Component(data, step=_read_rays))
        elif isinstance(sensor, AheadSensor):
            components.append(Component(AheadSensorData(first_input, sensor.range), step=_read_next_obstacle))
        else:
            step = {GameSensor: _read_game_inputs, GameSpeedSensor: _read_speed}[type(sensor)]
            components.append(Component(GameSensorData(first_input, GROUND_Y), step=step))
        first_input += len(sensor.list_inputs())
    return components


def _read_game_inputs(scene: RunnerScene, state: RunnerState, sensor: GameSensorData) -> None:
    """Write the original game's five inputs. The default obstacle has zero size and is at the screen's edge."""
    readings = state.readings
    first_input = np.uint32(sensor.first_input)
    for lane in range(len(state.episodes)):
        if state.episodes[lane].changed:
            game = state.games[lane]
            x = scene.screen
            width = 0.0
            top = 0.0
            if game.obstacle_count:
                variant = scene.variants[state.obstacles[lane, 0].variant]
                x = state.obstacles[lane, 0].x
                width = variant.width
                top = variant.top
            head_y = game.y + get_dino_height(scene, game)
            readings[lane, first_input] = sensor.ground_y - head_y
            readings[lane, first_input + 1] = x
            readings[lane, first_input + 2] = sensor.ground_y - top
            readings[lane, first_input + 3] = length(x + width / 2 - scene.x, top - head_y)
            readings[lane, first_input + 4] = game.speed


def _read_next_obstacle(scene: RunnerScene, state: RunnerState, sensor: AheadSensorData) -> None:
    readings = state.readings
    first_input = np.uint32(sensor.first_input)
    for lane in range(len(state.episodes)):
        if state.episodes[lane].changed:
            game = state.games[lane]
            nearest_distance = np.inf
            width = 0.0
            bottom = 0.0
            offset = 0.0
            for index in range(game.obstacle_count):
                obstacle = state.obstacles[lane, index]
                variant = scene.variants[obstacle.variant]
                distance = obstacle.x - scene.x
                if -variant.width < distance < nearest_distance:
                    nearest_distance = distance
                    width = variant.width
                    bottom = variant.bottom
                    offset = variant.offset
            readings[lane, first_input] = minimum(nearest_distance, sensor.range)
            readings[lane, first_input + 1] = width
            readings[lane, first_input + 2] = bottom
            readings[lane, first_input + 3] = game.speed + offset
            readings[lane, first_input + 4] = game.y


def _read_speed(scene: RunnerScene, state: RunnerState, sensor: GameSensorData) -> None:
    for lane in range(len(state.episodes)):
        if state.episodes[lane].changed:
            state.readings[lane, sensor.first_input] = state.games[lane].speed


def _read_rays(scene: RunnerScene, state: RunnerState, sensor: RaySensorData) -> None:
    for lane in range(len(state.episodes)):
        if not state.episodes[lane].changed:
            continue
        game = state.games[lane]
        for first_ray in range(0, sensor.ray_count, VECTOR_WIDTH):
            inverse_distance = broadcast(0.999 / sensor.range)
            dx, dy = load_vector(sensor.directions, 0, first_ray), load_vector(sensor.directions, 1, first_ray)
            for index in range(game.obstacle_count):
                obstacle = state.obstacles[lane, index]
                variant = scene.variants[obstacle.variant]
                left = obstacle.x - scene.x - sensor.x
                right = left + variant.width
                bottom = variant.bottom - game.y - sensor.y
                top = variant.top - game.y - sensor.y
                if left <= 0 <= right and bottom <= 0 <= top:
                    inverse_distance = broadcast(1e9)
                if left < sensor.range:
                    edge_x = left if left > 0 else right
                    edge_y = bottom if bottom > 0 else top  # the edges facing the sensor
                    inverse_distance = intersect_segment(inverse_distance, dx, dy, (edge_x, bottom, edge_x, top))
                    inverse_distance = intersect_segment(inverse_distance, dx, dy, (left, edge_y, right, edge_y))
            store_vector(
                state.readings, lane, sensor.first_input + first_ray, minimum((1 / sensor.range) / inverse_distance, 1)
            )

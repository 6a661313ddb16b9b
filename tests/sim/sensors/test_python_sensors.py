import copy
import pickle

import gymnasium
import numpy as np
import pytest
from helpers import DISC, load_world_with_opponents, sample_genes

import evobot
import evobot.gym
from evobot import InputError, Sensor
from evobot.pettingzoo import parallel_env

RAYS = {"type": "range"}


def sense_compass(state):
    return np.column_stack([np.cos(np.radians(state.heading)), np.sin(np.radians(state.heading))])


def sense_goal(state):
    ahead, left = state.compute_offsets(state.goal)
    distance = np.hypot(ahead, left)
    return np.column_stack([ahead / distance, left / distance, np.minimum(distance / 100, 1)])


def count_calls(state):
    state.memory += 1
    return state.memory


def create_world(*sensors, **keys):
    return evobot.load_world(
        {"size": [200, 200], "robot": {"sensors": [RAYS, *sensors]}, "episode": {"seconds": 3}} | keys
    )


def record_episodes(world, function, **options):
    """Return the result of three chromosomes, and the readings of the Python sensor `function`."""
    world = evobot.add_sensors(world, {"custom": function})
    result = evobot.evaluate(world, sample_genes(world, 3), record=True, starts=2, **options)
    return result, result.readings[..., -world.python_sensors[0].size :]


def select_steps(result, array):
    """Return the rows of the recorded `array` at which a command was computed."""
    step_count = result.readings.shape[2]
    return array[:, :, :step_count][np.arange(step_count) < result.steps[..., None]]


@pytest.mark.parametrize("controller", ["dense", "gru", "rays"])
def test_python_compass_matches_built_in_fitness(controller):
    built_in = create_world({"type": "compass"}, controller={"type": controller})
    world = create_world(controller={"type": controller})
    genes = sample_genes(built_in, 19, scale=0.5)
    expected = evobot.evaluate(built_in, genes, starts=3).scores
    actual = evobot.evaluate(world, genes, starts=3, sensors={"compass": sense_compass}).scores
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def test_python_goal_bearing_matches_built_in_readings():
    result, readings = record_episodes(create_world({"type": "goal", "range": 100}, goal={}), sense_goal)
    np.testing.assert_allclose(readings, result.readings[..., -6:-3], atol=1e-5)


def test_speed_and_turn_match_built_in_readings():
    world = create_world({"type": "speed"})
    scale = [float(world.robot.max_speed), float(world.robot.max_turn_rate)]
    result, readings = record_episodes(world, lambda state: np.column_stack([state.speed, state.turn]) / scale)
    np.testing.assert_allclose(readings.clip(-1, 1), result.readings[..., -4:-2], atol=1e-5)


def test_built_in_readings_are_available_by_name():
    result, readings = record_episodes(create_world({"type": "compass"}), lambda state: state.readings["compass_sin"])
    np.testing.assert_array_equal(readings[..., 0], result.readings[..., -2])


@pytest.mark.parametrize(
    ("kind", "entities"),
    [
        ("food", {"food": [{"count": 6, "radius": 25}]}),
        ("light", {"lights": [{"count": 2}]}),
        ("object", {"objects": [DISC | {"count": 2}]}),
    ],
)
def test_nearest_position_matches_built_in_bearing(kind, entities):
    def sense_distance(state):
        return np.fmin.reduce(np.hypot(*state.compute_offsets(state.get_positions(kind))), axis=1, initial=500) / 500

    world = create_world({"type": "bearing", "of": kind, "range": 500}, **entities)
    result, readings = record_episodes(world, sense_distance)
    np.testing.assert_allclose(readings[..., 0], result.readings[..., -2], atol=1e-5)


@pytest.mark.parametrize(("name", "kind"), [("traffic", "mover"), ("crowd", "pedestrian")])
def test_moving_entity_positions_match_recorded_poses(name, kind):
    result, readings = record_episodes(name, lambda state: state.get_positions(kind)[:, -1], seconds=1)
    np.testing.assert_allclose(select_steps(result, readings), select_steps(result, result.objects)[:, -1, :2], 1e-5)


def test_robot_positions_exclude_the_robot_itself():
    sensors = {"others": lambda state: np.nan_to_num(state.get_positions("robot")[..., 0], nan=-1)}
    world = {"size": [200, 200], "robot": {"count": 2}}
    readings = evobot.sense(world, [[[30, 40, 0], [120, 60, 0]]], sensors=sensors)
    assert readings[0, :, -2:].tolist() == [[-1, 120], [30, -1]]


def test_team_positions_match_recorded_poses():
    world = load_world_with_opponents("chase")
    opponent_index = 1 - world.team_index
    opponent = world.team_names[opponent_index]
    result, readings = record_episodes(world, lambda state: state.get_positions(opponent)[:, 0], seconds=1)
    expected = select_steps(result, result.robots)[:, sum(world.team_sizes[:opponent_index]), :2]
    np.testing.assert_allclose(select_steps(result, readings), expected, 1e-5)


def test_runner_state_matches_built_in_sensor():
    def sense_ahead(state):
        distance, width = state.obstacles[..., 0], state.obstacles[..., 1]
        return np.column_stack([np.where(distance > -width, distance, 400).min(axis=1).clip(max=400), state.y])

    world = evobot.load_world("dino-chrome", {"dino.sensors": [{"type": "ahead"}]})
    result, readings = record_episodes(world, sense_ahead, seconds=10)
    np.testing.assert_allclose(readings, result.readings[..., [0, 4]], atol=1e-3)


def test_memory_counts_one_call_per_step():
    result, readings = record_episodes(create_world(), Sensor(count_calls, memory=1))
    assert select_steps(result, readings).ravel().tolist() == [
        step + 1 for count in result.steps.ravel() for step in range(count)
    ]


def test_readings_are_clipped_to_the_range():
    readings = evobot.sense("arena", [[20, 50, 0], [80, 50, 0]], sensors={"x": Sensor(lambda state: state.x, high=50)})
    assert readings[:, -1].tolist() == [20, 50]


def test_normal_noise_has_unit_covariance():
    readings = evobot.sense("arena", [[50, 50, 0]] * 3000, sensors={"noise": lambda state: state.sample_normal(2)})
    np.testing.assert_allclose(np.cov(readings[:, -2:].T), np.eye(2), atol=0.1)


def test_fitness_is_independent_of_population_order_and_threads():
    sensor = Sensor(lambda state: count_calls(state) / 30 + state.sample_normal(1), memory=1)
    world = evobot.add_sensors(create_world(controller={"type": "gru"}), {"noisy": sensor})
    genes = sample_genes(world, 21)
    expected = evobot.evaluate(world, genes, threads=1).fitness
    np.testing.assert_array_equal(evobot.evaluate(world, genes[::-1], threads=2).fitness[::-1], expected)
    np.testing.assert_array_equal(evobot.evaluate(world, genes[5]).fitness, expected[5:6])


@pytest.mark.parametrize(
    ("sensors", "message"),
    [
        (sense_compass, "must map names to functions"),
        ({"bad": 3}, r"signature \(state\)"),
        ({"bad name": sense_compass}, "bad name"),
        ({"bad": lambda state: None}, "must return an array of real numbers"),
        ({"bad": lambda state: 1.0}, "must return shape"),
        ({"bad": lambda state: [state.x, state.y]}, "column_stack"),
        ({"bad": Sensor(sense_compass, 3)}, r"must return shape \(1, 3\)"),
        ({"bad": Sensor(sense_compass, low=1, high=0)}, "must be less than"),
        ({"bad": lambda state: state.goal}, "column 0 is nan at step 0"),
        ({"bad": lambda state: state.readings["rang+0"]}, "no such built-in input"),
        ({"bad": lambda state: state.get_positions("fod")}, "food"),
    ],
)
def test_invalid_sensor_raises_input_error(sensors, message):
    with pytest.raises(InputError, match=message):
        evobot.sense("arena", [[50, 50, 0]], sensors=sensors)


def test_overrides_keep_the_functions():
    world = evobot.load_world(evobot.add_sensors("arena", {"compass": sense_compass}), {"episode.seconds": 1})
    assert evobot.sense(world, [[50, 50, 0]])[0, -2:].tolist() == [1, 0]


def test_vector_environment_clears_only_the_memory_of_restarted_episodes():
    sensors = {"calls": Sensor(count_calls, memory=1)}
    envs = gymnasium.make_vec("evobot/World-v0", num_envs=2, world="arena", sensors=sensors)
    envs.reset(seed=0)
    envs.step(np.zeros((2, 2)))
    readings, _ = envs.reset(options={"reset_mask": np.array([True, False])})
    assert readings[:, -1].tolist() == [1, 2]


@pytest.mark.parametrize("copy_env", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copied_environment_keeps_the_memory(copy_env):
    env = evobot.gym.WorldEnv("arena", sensors={"calls": Sensor(count_calls, memory=1)})
    env.reset(seed=0)
    env.step(np.zeros(2))
    assert copy_env(env).step(np.zeros(2))[0][-1] == 3


def test_pettingzoo_agents_read_their_own_rows():
    env = parallel_env("crossing", sensors={"x": lambda state: state.x})
    readings, _ = env.reset(seed=0)
    expected = env.state()[-4 * len(readings) :: 4]
    np.testing.assert_allclose([row[-1] for row in readings.values()], expected, 1e-6)

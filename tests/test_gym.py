"""Worlds as Gymnasium environments."""

import copy
import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import WORLDS, load_world_with_opponents, run_python_process, sample_genes

import evobot
import evobot.gym
from evobot import InputError
from evobot.config.shapes import TEAM_COLORS
from evobot.expressions.formula import Formula
from evobot.sim.builders import get_builder


def evaluate_formula(world, measures):
    return Formula(world.fitness.formula, world.scope, "formula")(
        {name: np.array(measures[name]) for name in world.measures}
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", sorted({*WORLDS} - {"aggregate", "crossing", "haul"}))  # those are for PettingZoo
def test_check_env_passes_and_rewards_sum_to_formula(name):
    env = gymnasium.make("evobot/World-v0", world=load_world_with_opponents(name))
    check_env(env.unwrapped)
    env.action_space.seed(0)
    for episode in range(6):
        env.reset(seed=0 if episode == 0 else None)
        total, done = 0, False
        while not done:
            readings, reward, terminated, truncated, info = env.step(env.action_space.sample())
            total, done = total + reward, terminated or truncated
        assert readings in env.observation_space and total == pytest.approx(evaluate_formula(env.unwrapped.world, info))


def test_episode_matches_evaluate():
    result = evobot.evaluate("arena", sample_genes("arena", 12, scale=2), record=True)
    env = gymnasium.make("evobot/World-v0", world="arena", render_mode="rgb_array")
    for row in range(12):
        readings, steps = env.reset(options={"start": 3})[0], result.steps[row, 3]
        for step in range(steps):
            assert (readings == result.readings[row, 3, step]).all()
            readings, _, terminated, truncated, info = env.step(result.commands[row, 3, step])
        assert (terminated, truncated) == (info["stalled"] == 1, info["stalled"] == 0)
        assert info == {name: values[row, 3] for name, values in result.measures.items()}
    image = env.render()
    assert image.shape == (640, 640, 3)
    robot_pixels = np.argwhere((image == TEAM_COLORS[0]).all(axis=2))[:, ::-1]
    robot_position = (np.median(robot_pixels, axis=0) - 320) * (1, -1) / 6.2 + 50  # 620 pixels show 100 cm
    assert robot_position == pytest.approx((info["x"], info["y"]), abs=5)


@pytest.mark.parametrize("name", ["arena", "explore", "dino"])
def test_vector_env_resets_copies_independently(name):
    def run_episode():
        envs = gymnasium.make_vec("evobot/World-v0", 10, world=evobot.load_world(name, {"episode.seconds": 6}))
        envs.action_space.seed(0)
        first_indices, totals, done, episodes = list(envs.reset(seed=1)[0]), np.zeros(10), np.zeros(10, bool), 0
        for step in range(400):
            actions = actions if step % 9 else envs.action_space.sample()  # noqa: F821
            readings, rewards, terminated, truncated, info = envs.step(actions)
            assert readings in envs.observation_space and not (
                rewards[done].any() or terminated[done].any() or truncated[done].any()
            )
            first_indices += list(readings[done])
            totals, done = totals + rewards, terminated | truncated
            if done.any():
                assert (info["_seconds"] == done).all() and totals[done] == pytest.approx(
                    evaluate_formula(envs.world, info)[done]
                )
                totals[done], episodes = 0, episodes + done.sum()
        assert episodes > 25
        return np.array(first_indices)

    first_indices = run_episode()
    assert (run_episode() == first_indices).all()
    assert name == "dino" or len(np.unique(first_indices, axis=0)) == (5 if name == "arena" else len(first_indices))


def test_invalid_action_raises_error():
    for name, action in (("arena", [1, 0, 0]), ("dino", 3), ("dino", 0.5)):
        env = evobot.gym.WorldEnv(name)
        env.reset()
        with pytest.raises(InputError, match="action: should"):
            env.step(action)


SMALL_MAZES = {"size": [200, 150], "layout": {"type": "room", "boxes": [0, 9]}, "goal": {}, "episode": {"seconds": 4}}
SMALL_MAZES |= {"objects": [{"type": "box", "size": [20, 20]}], "robot": {"max_speed": 60, "noise": 0.1}}


def run_episode(env, steps):
    """Return the environment's outputs for seeded, piecewise constant actions."""
    env.action_space.seed(0)
    trace = []
    for step in range(steps):
        action = action if step % 9 else env.action_space.sample()  # noqa: F821
        *results, _ = env.step(action)
        trace += [np.ravel(part) for part in results]
        if isinstance(env, gymnasium.Env) and any(results[2:]):
            trace.append(env.reset()[0])
    return np.concatenate(trace)


@pytest.mark.parametrize("world", ["arena", "line", "dino", SMALL_MAZES])
@pytest.mark.parametrize("autoreset_mode", ["NextStep", "SameStep"])
def test_vector_env_matches_sync_vector_env(world, autoreset_mode):
    def record_trace(envs):
        parts = [
            envs.reset(seed=[7, 7, 1, 9, 4])[0],
            run_episode(envs, 130),
            envs.reset(seed=3)[0],
            run_episode(envs, 10),
        ]
        options = {"reset_mask": np.arange(5) % 2 == 0} | ({"start": 2} if world in ("arena", "line") else {})
        parts += [envs.reset(seed=[None, 5, 6, None, 8], options=options)[0], run_episode(envs, 60)]
        return np.concatenate([part.ravel() for part in parts])

    same = {"id": "evobot/World-v0", "num_envs": 5, "world": world, "max_episode_steps": 25}
    actual = gymnasium.make_vec(**same, autoreset_mode=autoreset_mode)
    reference = gymnasium.make_vec(**same, vectorization_mode="sync", vector_kwargs={"autoreset_mode": autoreset_mode})
    assert (record_trace(actual) == record_trace(reference)).all()


@pytest.mark.parametrize("world", ["arena", "dino", SMALL_MAZES])
@pytest.mark.parametrize("make", [gymnasium.make, lambda name, world: gymnasium.make_vec(name, 3, world=world)])
def test_copied_environment_continues_independently(world, make):
    env = make("evobot/World-v0", world=world)
    env.reset(seed=0)
    run_episode(env, 17)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    first, second, original = (run_episode(one, 150) for one in (*copies, env))
    assert (first == original).all() and (second == original).all()


def test_environment_and_result_unpickle_in_another_process():
    env, result = evobot.gym.WorldEnv(SMALL_MAZES), evobot.evaluate("push", "push", record=True, starts=2)
    env.reset(seed=0)
    env.step([1, 0])
    Path("both").write_bytes(pickle.dumps((env, result)))
    source = "import pickle; env, result = pickle.load(open('both', 'rb')); "
    source += "print(sum(env.step([1, 0])[1] for _ in range(39)), result.episode_batch.scene.poses['x'].sum())"
    expected = sum(env.step([1, 0])[1] for _ in range(39)), result.episode_batch.scene.poses["x"].sum()
    assert tuple(map(float, run_python_process(source).split())) == expected


def test_pickling_pymunk_engine_raises_error():
    owner = get_builder(evobot.load_world("arena")).create_engine_owner()
    for entity in (owner, owner.create_engine([])):
        with pytest.raises(TypeError, match="cannot be copied"):
            copy.deepcopy(entity)

"""Gymnasium's and PettingZoo's interfaces: invalid numbers, copies, the global state and the registry."""

import math
import pickle

import gymnasium
import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test

import evobot
from evobot import InputError
from evobot.gym import WorldEnv, WorldVectorEnv
from evobot.pettingzoo import parallel_env

ROOM = {"size": [200, 150], "starts": [[50, 60, 90]], "episode": {"seconds": 0.3}}
NAN_AT_STEP_2 = ROOM | {"fitness": {"formula": "where(abs(seconds - 0.2) < 0.01, 0 / 0, 10 * seconds)"}}
FLAG = "fitness_not_finite"


@pytest.mark.parametrize("value", [math.nan, math.inf])
@pytest.mark.parametrize(
    ("make_env", "make_action"),
    [
        (WorldEnv, lambda value: np.array([1, value], np.float32)),
        (WorldEnv, lambda value: [1, value]),
        (lambda world: WorldVectorEnv(2, world), lambda value: np.array([[0, 0], [1, value]])),
        (parallel_env, lambda value: {"robot_0": [1, value]}),
    ],
)
def test_non_finite_action_raises_error(make_env, make_action, value):
    env = make_env(ROOM)
    env.reset(seed=0)
    with pytest.raises(InputError, match=f"should be finite, but has {value}"):
        env.step(make_action(value))


def test_gymnasium_flags_non_finite_fitness():
    env = WorldEnv(NAN_AT_STEP_2)
    env.reset(seed=0)
    steps = [env.step([0, 0]) for _ in range(3)]
    assert [step[4].get(FLAG, False) for step in steps] == [False, True, False]
    assert [step[1] for step in steps] == pytest.approx([1, 0, 2])


def test_pettingzoo_flags_non_finite_fitness():
    env = parallel_env(NAN_AT_STEP_2)
    env.reset(seed=0)
    assert [env.step({"robot_0": [0, 0]})[4]["robot_0"].get(FLAG, False) for _ in range(3)] == [False, True, False]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_vector_env_flags_match_sync_vector_env(mode):
    def record_flags(envs):
        envs.reset(seed=0)
        infos = [envs.step(np.zeros((2, 2)))[4] for _ in range(5)]
        return [[list(part.get(FLAG, [])) for part in (info, info.get("final_info", {}))] for info in infos]

    options = {"id": "evobot/World-v0", "num_envs": 2, "world": ROOM | {"fitness": {"formula": "log(0.15 - seconds)"}}}
    flags = record_flags(gymnasium.make_vec(**options, autoreset_mode=mode))
    sync_envs = gymnasium.make_vec(**options, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode})
    assert flags[1][0] == [True, True]
    assert flags == record_flags(sync_envs)


def test_variable_name_does_not_collide_with_info_flag():
    env = WorldEnv(ROOM | {"variables": {FLAG: {"start": 4}}})
    env.reset(seed=0)
    info = [env.step([0, 0]) for _ in range(3)][-1][4]
    assert FLAG not in info
    assert info[f"measure.{FLAG}"] == 4


def test_unseeded_parallel_env_copies_sample_different_episodes():
    content = pickle.dumps(parallel_env("chase"))
    observations = [pickle.loads(content).reset()[0]["prey_0"].tobytes() for _ in range(4)]
    assert len(set(observations)) == 4


@pytest.mark.parametrize("make_env", [WorldEnv, parallel_env])
@pytest.mark.parametrize(("step_seconds", "expected_fps"), [(0.05, 20), (0.8, 1.25)])
def test_render_fps_matches_step_rate(make_env, step_seconds, expected_fps):
    env = make_env(ROOM | {"episode": {"seconds": 8, "step_seconds": step_seconds}})
    assert env.metadata["render_fps"] == expected_fps


def test_state_contains_all_observations_and_poses():
    env = parallel_env(ROOM | {"objects": [{"type": "circle", "radius": 5, "center": [150, 40]}]})
    observation = env.reset(seed=0)[0]["robot_0"]
    assert env.state() == pytest.approx([*observation, 50, 60, 0, 1, 150, 40, 1, 0], abs=1e-6)
    assert env.state() in env.state_space


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="needs PettingZoo 1.27 or later")
def test_registry_creates_parallel_env_with_step_limit():
    env = pettingzoo.make("parallel", "evobot/World-v0", world=ROOM, max_cycles=2)
    env.reset(seed=0)
    assert [env.step({"robot_0": [0, 0]})[3]["robot_0"] for _ in range(2)] == [False, True]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="needs PettingZoo 1.27 or later")
def test_registry_creates_aec_env():
    api_test(pettingzoo.make("aec", "evobot/World-v0", world="chase"), num_cycles=10)


@pytest.mark.parametrize(
    "use_world",
    [
        WorldEnv,
        lambda world: WorldVectorEnv(2, world),
        parallel_env,
        evobot.evolve,
        lambda world: evobot.sweep(world, seeds=2),
    ],
)
def test_python_api_emits_world_warning_once(use_world):
    world = ROOM | {"robot": {"max_speed": 0.5}, "evolution": {"generations": 1, "population": 4}}
    with pytest.warns(UserWarning) as records:
        use_world(world)
    assert [str(record.message) for record in records] == [
        "robot.max_speed: 0.5 is very slow; the unit is centimetres per second"
    ]


@pytest.mark.parametrize("command", ["train", "sweep"])
def test_cli_prints_world_warnings_once(command, cli):
    arguments = ("notebook", "--set", "robot.max_speed=0.5", "--set", "evolution.generations=1")

    def get_warning_lines(command):
        return [line for line in cli(command, *arguments)[2].splitlines() if line.startswith("warning:")]

    expected_lines = get_warning_lines("check")
    assert len(expected_lines) == 1
    assert get_warning_lines(command) == expected_lines

"""Multi-robot sensors, measures, terminations and start poses."""

import math

import numpy as np
import pytest
import shapely
import torch
from helpers import DISC, SHORT_RUN_OVERRIDES, create_geometry, sample_genes
from multi_robot_helpers import PLAIN, create_group_world, run_policy
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform

import evobot
from evobot import InputError


def create_sensor_world(*sensors, **more):
    return PLAIN | {"sensors": list(sensors)} | more


def test_rays_bumpers_and_cameras_sense_other_robots():
    ray = {"type": "range", "angles": [0], "offset": 0, "range": 200}
    sensors = ray, ray | {"of": "robot"}, {"type": "bumper", "angles": [0, 180]}, {"type": "camera", "angles": [0]}
    data = create_group_world(
        [[30, 50, 0], [100, 50, 180], [115.99, 50, 0]], create_sensor_world(*sensors, color="#ff8000")
    )
    readings = evobot.sense(data, data["starts"])[0]
    assert readings[0] == pytest.approx([0.31, 0.31, 0, 0, 1, 128 / 255, 0], abs=1e-4)
    assert readings[1] == pytest.approx([0.31, 0.31, 0, 1, 1, 128 / 255, 0], abs=1e-4)
    assert readings[2, :4] == pytest.approx([0.42, 1, 0, 1], abs=1e-3)


@pytest.mark.parametrize("count", [2, 17, 300])
def test_group_readings_and_measures_match_brute_force(count):
    rays = {"type": "range", "count": 5, "offset": 0, "range": 2000, "of": "robot"}
    near = {"type": "neighbours", "count": 3, "range": 150, "heading": True}
    robot = create_sensor_world(rays, near, near | {"count": 1, "mean": True}, count=count)
    world = evobot.load_world({"size": [700, 500], "robot": robot, "starts": {"random": 1}})
    result = evobot.evaluate(world, np.zeros(world.gene_count), seconds=0.1, record=True)
    poses = result.robots[0, 0, -1]
    readings, positions = evobot.sense(world, poses[None])[0], poses[:, 0] + 1j * poses[:, 1]
    facing = np.exp(1j * np.radians(poses[:, 2]))
    for own in range(count):
        seen, headings = (
            np.delete((positions - positions[own]) / facing[own], own),
            np.delete(facing / facing[own], own),
        )
        along = seen / np.exp(1j * np.radians([-144, -72, 0, 72, 144]))[:, None]
        hits = np.where((abs(along.imag) < 8) & (along.real > 0), along.real - np.sqrt(abs(64 - along.imag**2)), 2000)
        assert readings[own, :5] == pytest.approx(hits.min(axis=1) / 2000, abs=2e-4)
        order = np.argsort(abs(seen))[: (abs(seen) <= 150).sum()]
        for block, some in zip(
            readings[own, 5:].reshape(4, 5), [order[:1], order[1:2], order[2:3], order], strict=True
        ):
            at, route_variant = (seen[some].mean(), headings[some].mean()) if len(some) else (0, 0)
            expected = (
                [at.real / abs(at), at.imag / abs(at), abs(at) / 150, route_variant.real, route_variant.imag]
                if at
                else [0, 0, 1, 0, 0]
            )
            assert block == pytest.approx(expected, abs=1e-4)
    distances = squareform(pdist(poses[:, :2]))
    assert result.measures["dispersion"].item() == pytest.approx((abs(positions - positions.mean()) ** 2).sum() / 16**2)
    assert result.measures["cluster"].item() == np.bincount(connected_components(distances <= 32)[1]).max() / count
    assert result.measures["robot_distance"].item() == pytest.approx(np.sort(distances)[:, 1].mean())


def test_signal_is_sensed_in_next_step():
    sensors = {"type": "neighbours"}, {"type": "camera", "angles": [0]}
    robot = create_sensor_world(*sensors, color="black", signals=[{"name": "call", "color": "lime"}, {"name": "hum"}])
    data = create_group_world([[30, 50, 0], [100, 50, 180]], robot)
    assert [entry.name for entry in evobot.load_world(data).inputs][3:5] == ["robot1_call", "robot1_hum"]
    assert not evobot.sense(data, data["starts"])[..., 3:].any()
    simulation, _ = run_policy(data, [[0, 0, 0.25, -1], [0, 0, 3, 0.5]], 1)
    assert simulation.readings[:, 3:].tolist() == [[1, 0.5, 0, 1, 0], [0.25, 0, 0, 0.25, 0]]


def test_team_measures_are_means_and_food_is_eaten_once():
    food = [{"center": [100, 50], "radius": 20, "name": "apple"}, {"center": [10, 90]}]
    simulation, _ = run_policy(
        create_group_world([[70, 50, 0], [130, 50, 180], [20, 20, 0]], food=food), [[1, 0], [1, 0], [0, 0]], 8
    )
    found = simulation.measures[["path_length", "eaten", "eaten_apple", "food_left", "seconds"]][0].item()
    assert found == pytest.approx([32 / 3, 1 / 3, 1 / 3, 1, 0.8]) and found[-1] == 0.8


@pytest.mark.parametrize(
    ("episode", "seconds"),
    [
        ({"end_on": ["goal"]}, 3),
        ({"end_on": ["touch"]}, 4.7),
        ({"end_when": "x > 61"}, 0.6),
        ({"end_on": ["stall"]}, 7.2),
    ],
)
def test_episode_terminates_for_all_robots_together(episode, seconds):
    """The goal and a stall require every robot. A touch and `end_when` require only one."""
    data = create_group_world([[50, 30, 0], [10, 70, 0]], goal={"center": [110, 50], "radius": 45.5}, size=(151, 100))
    assert run_policy(data | {"episode": {"end_on": []} | episode}, [1, 0], 100)[0].measures["seconds"][
        0
    ] == pytest.approx(seconds, abs=0.11)


def test_any_robot_opens_door_and_variables_are_per_robot():
    data = create_group_world([[30, 20, 0], [30, 80, 0]], variables={"pressed": {"step": "pressed or in_switch"}})
    data["markings"] = [{"type": "circle", "center": [50, 20], "radius": 5, "name": "switch"}]
    data["walls"] = [{"type": "line", "points": [[100, 0], [100, 100]], "when": "not pressed"}]
    for presses, x in ((1, 150), (0, 92)):
        simulation, poses = run_policy(data, [[presses, 0], [1, 0]], 60)
        assert poses[-1, 1, 0] == pytest.approx(x, abs=0.1) and simulation.measures["pressed"][0] == presses / 2


def test_only_one_robot_lifts_object():
    cup = {"type": "circle", "radius": 3, "center": [100, 50], "name": "cup"}
    data = create_group_world([[86, 50, 0], [114, 50, 180]], PLAIN | {"gripper": True}, objects=[cup])
    simulation, poses = run_policy(data, [-1, 0, 1], 10)
    assert simulation.measures[["carrying", "carrying_cup"]][0].item() == (0.5, 0.5)
    assert poses[-1, 2, 0] == pytest.approx(poses[-1, 0, 0] + 4)


def test_noise_is_per_robot_and_sampled_values_are_per_episode():
    data = create_group_world(
        [[30, 20, 0], [30, 80, 0]], create_sensor_world({"type": "formula", "formula": "cue"}, noise=0.2)
    )
    simulation, poses = run_policy(data | {"variables": {"cue": {"start": {"between": [1, 2]}}}}, [1, 0], 20)
    assert poses[-1, 0, 0] != poses[-1, 1, 0] and simulation.readings[0] == simulation.readings[1] > 1


def test_swap_goal_is_opposite_start():
    world = evobot.load_world("crossing")
    result = evobot.evaluate(world, np.zeros(world.gene_count), seconds=0.1, record=True)
    assert np.hypot(*(result.robots[0, :, 0, :, :2] - 140).T) == pytest.approx(100)
    assert result.measures["goal_distance"] == pytest.approx(200, abs=1)


@pytest.mark.parametrize("controller", [{"type": "rays"}, {"type": "gru"}, {"hidden": [3], "recurrent": True}])
def test_torch_module_has_per_robot_state(controller):
    robot = {"count": 19, "body": DISC, "signals": [{"name": "call"}]}
    world = evobot.load_world({"size": [500, 500], "robot": robot, "controller": controller, "starts": {"random": 2}})
    genes = sample_genes(world, 2, scale=0.3)

    class Wrapped(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.net = evobot.make_controller(world)
            if world.memory:
                self.state_size = world.memory

        def forward(self, *arguments):
            return self.net(*arguments)

    actual, reference = (evobot.evaluate(world, genes, record=True, seconds=1, controller=c) for c in (None, Wrapped()))
    assert actual.robots.shape == (2, 2, 11, 19, 3) and (actual.poses == actual.robots[..., 0, :]).all()
    assert actual.robots == pytest.approx(reference.robots, abs=0.02)


@pytest.mark.parametrize(("count", "side"), [(30, 300), (130, 110), (2000, 900)])
def test_dense_random_starts_do_not_overlap(count, side):
    wall = {"type": "box", "center": [50, 50], "size": [20, 20]}
    data = {"size": [side, side], "walls": [wall], "robot": {"model": "e-puck", "count": count}}
    world = evobot.load_world(data | {"objects": [{"type": "circle", "radius": 5}], "starts": {"random": 2}})
    result = evobot.evaluate(world, np.zeros(world.gene_count), seconds=0.1, record=True)
    for positions, ball in zip(result.robots[0, :, 0, :, :2], result.objects[0, :, 0, 0, :2], strict=True):
        assert pdist(positions).min() > 7.4 and np.hypot(*(positions - ball).T).min() > 8.7
        assert shapely.distance(create_geometry(wall), shapely.points(positions)).min() > 3.7
        assert 3.7 < positions.min() < positions.max() < side - 3.7
        assert positions.mean(axis=0) == pytest.approx([side / 2] * 2, abs=side / math.sqrt(count))


def test_swarm_champion_runs_with_different_count(cli):
    assert evobot.assess("haul", evobot.load_world("haul", {"robot.count": 1}), episodes=20).measures["pushed"] < 2
    status, output, _ = cli("eval", "crossing", "--set", "robot.count=4", "--episodes", 10)
    assert status == 0 and "Reaches the goal untouched in" in output


def test_swarm_run_resumes_exactly():
    complete = evobot.evolve("crossing", changes=SHORT_RUN_OVERRIDES, threads=1)
    evobot.evolve("crossing", changes=SHORT_RUN_OVERRIDES, out="run", callback=lambda run: run.generation == 2)
    resumed = evobot.evolve("crossing", out="run", resume=True)
    assert resumed.history == complete.history and (resumed.chromosome == complete.chromosome).all()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"robot.count": 2000}, r"starts: 2,000 robots do not fit; the capacity is \d\d\."),
        ({"robot.count": 2001}, "robot.count: should be less than or equal to 2000"),
        (
            {"starts": [[[20, 20, 0], [30, 20, 0]]]},
            r"starts\[0\]\[1\]: the robot at \[30, 20\] overlaps that of starts\[0\]\[0\]",
        ),
        ({"starts": [[[20, 20, 0], [1, 60, 0]]]}, r"starts\[0\]\[1\]: the robot at \[1, 60\] is not inside"),
        ({"starts": [[20, 20, 0]]}, "starts: has 1 pose, and robot.count is 2"),
        ({"starts": [[[20, 20, 0], [60, 20, 0]], [[20, 20, 0]]]}, r"starts\[1\]: has 1 pose"),
        ({"starts.ring": 5}, "starts.ring: 2 robots do not fit on radius [0-9.]+; it must be at least 11"),
        ({"starts.ring": 45}, "starts.ring: a robot on the ring is not inside"),
        ({"robot.signals": [{"name": "turn"}]}, r"signals\[0\].name: 'turn' is already a command"),
        ({"robot.sensors": [{"type": "neighbours", "signals": ["call"]}]}, "no robot has the signal 'call'"),
        ({"robot": {}, "fitness.formula": "cluster"}, "needs an arena with 'robot.count'"),
        ({"robot": {}, "goal.center": "swap"}, "and a robot.count of 2 or more"),
    ],
)
def test_invalid_group_setting_raises_error(overrides, message):
    with pytest.raises(InputError, match=message):
        evobot.load_world({"size": [200, 100], "robot": {"count": 2}}, overrides)

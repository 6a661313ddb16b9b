"""Multi-robot physics: contacts, congestion, cooperative pushing and determinism."""

import copy

import numpy as np
import pytest
import shapely
from helpers import create_geometry, create_wall_geometry, sample_genes, sample_world
from multi_robot_helpers import PLAIN, create_group_world, run_policy
from scipy.spatial.distance import pdist

import evobot


def steer_towards(point, count):
    def compute_commands(poses):
        offsets = point - poses[:count, :2]
        error = (np.degrees(np.arctan2(offsets[:, 1], offsets[:, 0])) - poses[:count, 2] + 180) % 360 - 180
        return np.column_stack([np.ones(count), np.clip(error / 30, -1, 1)])

    return compute_commands


@pytest.mark.parametrize("robot", [PLAIN, {"ramp_seconds": 0}, {"model": "e-puck"}, PLAIN | {"max_speed": 300}])
@pytest.mark.parametrize("order", [1, -1])
def test_head_on_collision_stops_equal_robots(robot, order):
    data = create_group_world([[60, 50, 0], [141, 50, 180]][::order], robot)
    simulation, poses = run_policy(data, [1, 0], 60)
    half = evobot.load_world(data).robot.front
    assert np.sort(poses[-1, :, 0]) == pytest.approx([100.5 - half, 100.5 + half], abs=0.05)
    assert poses[-1, :, 1] == pytest.approx(50, abs=0.05)
    assert simulation.measures[["touched_robot", "touched", "touching", "touched_wall"]][0].item() == (1, 1, 1, 0)


def test_robot_pushes_idle_robot_at_half_speed():
    _, poses = run_policy(create_group_world([[30, 50, 0], [46, 50, 0]]), [[1, 0], [0, 0]], 50)
    assert poses[-1, :, 0] - poses[0, :, 0] == pytest.approx([50, 50], abs=0.5)


@pytest.mark.parametrize(("offset", "touched"), [(15.9, 1), (16.1, 0)])
def test_grazing_contact_between_steps_is_detected(offset, touched):
    data = create_group_world([[45, 40, 0], [150, 40 + offset, 180]], PLAIN | {"max_speed": 50})
    assert run_policy(data, [1, 0], 20)[0].measures["touched_robot"][0] == touched


def test_non_colliding_robots_match_single_robot_motion():
    starts, commands = [[30, 20, 10], [170, 80, 150]], [[1, 0.05], [1, 0]]
    walls = [{"type": "line", "points": [[100, 0], [100, 100]]}]
    combined = run_policy(create_group_world(starts, {}, walls=walls), commands, 80)[1]
    for index in (0, 1):
        single = run_policy(create_group_world([starts[index]], {}, walls=walls), commands[index], 80)[1]
        assert combined[:, index] == pytest.approx(single[:, 0], abs=1e-6)


@pytest.mark.parametrize("robot", [{"model": "e-puck"}, {"model": "e-puck", "max_speed": 100}])
@pytest.mark.parametrize("point", [(60, 70), (0, 0), (130, 70)])
def test_hundred_congested_robots_do_not_overlap_or_escape(robot, point):
    """In the last case, the target `point` is behind a thin wall."""
    walls = [{"type": "line", "points": [[120, 0], [120, 140]]}]
    starts = {"within": [[0, 0], [120, 140]]}
    data = {"size": [140, 140], "walls": walls, "robot": robot | {"count": 100}, "starts": starts}
    _, poses = run_policy(data, steer_towards(np.array(point), 100), 200)
    assert min(pdist(step[:, :2]).min() for step in poses) > 0.9 * 7.4
    assert (poses[..., :2] > 3.2).all() and (poses[..., :2] < (116.8, 136.8)).all()
    assert np.sort(pdist(poses[-1, :, :2]))[150] < 7.5, "it is a jam"


def test_congested_box_robots_do_not_overlap():
    _, poses = run_policy({"size": [260, 260], "robot": {"count": 100}}, steer_towards(np.array([0, 130]), 100), 200)
    for step in poses[::5]:
        cores = [create_geometry({"type": "box", "size": [15 - 1.33, 13.34 - 1.33]}, pose) for pose in step]
        assert shapely.STRtree(cores).query(cores, "intersects").shape[1] == 100
        assert shapely.contains(shapely.box(0, 0, 260, 260), cores).all()


@pytest.mark.parametrize(("count", "moves"), [(1, False), (2, False), (3, True)])
@pytest.mark.parametrize("in_line", [False, True])
def test_robot_forces_sum_against_heavy_box(count, moves, in_line):
    """Floor friction is 2.6 kg x 9.81 x 0.4 = 10.2 N, and each robot exerts 4 N."""
    sides = [[50, 50 + 17 * (i - (count - 1) / 2), 0] for i in range(count)]
    starts = [[50 - 17 * i, 50, 0] for i in range(count)] if in_line else sides
    box = {"type": "box", "size": [40, 60], "center": [80, 50], "mass": 2.6}
    _, poses = run_policy(create_group_world(starts, {"ramp_seconds": 0}, objects=[box]), [1, 0], 60)
    assert (poses[-1, -1, 0] > 130) if moves else (poses[-1, -1, 0] < 81)


def test_mover_pushes_robot_and_stops_when_blocked():
    mover = {"type": "circle", "radius": 10, "path": [[100, 50], [200, 50]], "speed": 20, "phase": 0}
    simulation, poses = run_policy(create_group_world([[130, 50, 0], [20, 20, 0]], movers=[mover]), [0, 0], 70)
    assert poses[-1, [0, 2], 0] == pytest.approx([192, 174], abs=0.9)
    assert simulation.measures["touched_mover"][0] == 0.5


@pytest.mark.parametrize("seed", range(8))
def test_random_groups_avoid_penetration_for_any_threads_and_order(seed):
    data = sample_world(seed)
    data["robot"] |= {"count": 3 + 3 * seed % 17, "signals": [{"name": "call", "color": "red"}]}
    data["robot"]["sensors"] += [{"type": "neighbours", "count": 2}, {"type": "camera"}]
    world = evobot.load_world(data | {"size": [300, 300], "starts": {"random": 3}})
    genes = sample_genes(world, 5, seed, 2)
    one = evobot.evaluate(world, genes, threads=1, record=True)
    other = evobot.evaluate(world, genes[:0:-1], threads=3)
    for name, values in one.measures.items():
        assert (values[:0:-1] == other.measures[name]).all(), name
    body, walls = world.robot.body.model_dump(), create_wall_geometry(data | {"size": [300, 300]})
    for poses in one.robots[:, :, ::15].reshape(-1, world.robot.count, 3):
        cores = shapely.buffer([create_geometry(body, pose) for pose in poses], -0.45)
        assert not shapely.intersects(walls, cores).any()
        assert shapely.STRtree(cores).query(cores, "intersects").shape[1] == len(cores)


def test_copied_simulation_continues_independently():
    original, _ = run_policy(create_group_world([[60, 50, 0], [141, 50, 180]]), [1, 0], 1)
    original.batch.set_options(100)
    original.restart_episodes([0])
    duplicate = copy.deepcopy(original)
    for simulation in (duplicate, original):
        for _ in range(30):
            simulation.step([1, 0])
    assert (duplicate.get_poses(0) == original.get_poses(0)).all() and (duplicate.readings == original.readings).all()
    assert duplicate.measures["touched_robot"][0] == 1


@pytest.mark.parametrize(("count", "seconds", "enki"), [(10, 180, 22), (40, 150, 241)])
def test_gauci_aggregation_matches_enki(count, seconds, enki):
    """The wheel commands are (-0.7, -1) with no robot ahead, else (1, -1). `enki` is Enki's median dispersion."""
    half = (1000 * count) ** 0.5 / 2
    starts = {"random": 400 // count, "within": [[1500 - half] * 2, [1500 + half] * 2]}
    overrides = {"size": [3000, 3000], "robot.count": count, "episode.seconds": seconds, "starts": starts}
    world = evobot.load_world("aggregate", overrides)
    measures = evobot.evaluate(world, [-0.85, 0, 0.15, -1]).measures
    assert np.median(measures["dispersion"]) == pytest.approx(enki, rel=0.2)
    assert measures["cluster"].mean() > 0.95

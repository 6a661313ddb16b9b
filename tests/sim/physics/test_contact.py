"""Contact: no body tunnels through a wall, and pushed bodies move as in a reference Pymunk simulation."""

import math

import numpy as np
import pytest
import shapely
from contact_helpers import NO_END, ROOM, TRAPS
from helpers import (
    DISC,
    build_commands,
    create_geometry,
    create_wall_geometry,
    run_commands,
    sample_commands,
    sample_genes,
    sample_world,
)

import evobot


def assert_stays_out_of_walls(data, poses, shape):
    """Assert that no (episodes, steps, 3) pose of the shape penetrates a wall by 1 cm or tunnels through one."""
    walls, core = create_wall_geometry(data), create_geometry(shape, (0, 0, 0))
    core = shapely.get_coordinates(
        core.buffer(-min(1, 0.4 * shapely.maximum_inscribed_circle(core).length), quad_segs=2).simplify(0.02)
    )
    cos, sin = np.cos(np.radians(poses[..., 2:])), np.sin(np.radians(poses[..., 2:]))
    rings = np.stack(
        [poses[..., :1] + cos * core[:, 0] - sin * core[:, 1], poses[..., 1:2] + sin * core[:, 0] + cos * core[:, 1]],
        axis=-1,
    )
    shapely.prepare(walls)
    assert not shapely.intersects(walls, shapely.polygons(rings)).any()
    if (
        np.hypot(*np.diff(poses[..., :2], axis=1).T).max()
        < shapely.maximum_inscribed_circle(shapely.Polygon(core)).length * 2
    ):
        assert not shapely.intersects(walls, shapely.linestrings(poses[..., :2])).any()


@pytest.mark.parametrize(
    "robot",
    [{}, {"body": DISC, "ramp_seconds": 0}, {"model": "khepera"}, {"friction": 0}, {"friction": 5, "ramp_seconds": 0}],
)
def test_robot_does_not_penetrate_thin_walls_or_corners(robot):
    data = {"size": [100, 100], "walls": TRAPS, "robot": robot, "episode": NO_END}
    simulation, recording = run_commands(data, sample_commands(np.random.default_rng(1), 96, 240))
    assert simulation.measures["touched"].mean() > 0.5
    assert_stays_out_of_walls(data, recording.poses[:, :, 0], simulation.world.to_dict()["robot"]["body"])


@pytest.mark.parametrize("body", [DISC, {"type": "box", "size": [15, 3]}, {"type": "circle", "radius": 0.5}])
def test_fast_robot_does_not_tunnel_through_wall(body):
    robot = {"body": body, "max_speed": 1000, "max_turn": 3600, "ramp_seconds": 0}
    data = ROOM | {"walls": [{"type": "line", "points": [[70, 0], [70, 100]]}], "robot": robot}
    _, recording = run_commands(data, sample_commands(np.random.default_rng(2), 24, 60))
    assert 60 < recording.poses[..., 0].max() < 70
    assert_stays_out_of_walls(data, recording.poses[:, :, 0], body)


@pytest.mark.parametrize("seed", range(12))
def test_random_worlds_satisfy_penetration_invariants(seed):
    data = sample_world(seed)
    world = evobot.load_world(data)
    chromosomes = sample_genes(world, 12, seed, scale=3)
    result = evobot.evaluate(world, chromosomes, seed, record=True)
    assert all(np.isfinite(values).all() for values in (*result.measures.values(), result.readings, result.fitness))
    assert (result.readings >= [entry.low for entry in world.inputs]).all() and (result.readings <= 1).all()
    assert_stays_out_of_walls(data, result.poses.reshape(-1, 121, 3), world.to_dict()["robot"]["body"])
    for index, shape in enumerate(shape for shape in data["objects"] for _ in range(2)):
        assert_stays_out_of_walls(data, result.objects[:, :, :, index].reshape(-1, 121, 3), shape)
    order = np.random.default_rng(seed).permutation(12)
    shuffled = evobot.evaluate(world, chromosomes[order], seed, threads=1)
    assert all((shuffled.measures[name] == values[order]).all() for name, values in result.measures.items())


@pytest.mark.parametrize("mass", [0.001, 0.2, 50])
@pytest.mark.parametrize(
    "shape",
    [
        {"type": "box", "size": [4, 12], "center": [45, 50]},
        {"type": "circle", "radius": 3, "center": [45, 51]},
        {"type": "polygon", "points": [[42, 44], [54, 44], [54, 47], [45, 47], [45, 58], [42, 58]]},
    ],
)
def test_compressed_bodies_do_not_cross_walls(shape, mass):
    data = ROOM | {"starts": [[25, 50, 0]], "walls": [{"type": "line", "points": [[65, 0], [65, 100]]}]}
    data |= {"objects": [shape | {"mass": mass}], "robot": {"motor_force": 10_000, "mass": 20}}
    commands = np.stack(np.broadcast_arrays(1.0, np.linspace(-0.05, 0.05, 8)[:, None], np.zeros(60))[:2], axis=-1)
    _, recording = run_commands(data, commands)
    assert 52 < recording.poses[:, :, 1, 0].max() < 65
    assert_stays_out_of_walls(data, recording.poses[:, :, 1], shape)


@pytest.mark.parametrize("robot", [{}, {"body": DISC}])
def test_mover_pushes_robot_and_stops_when_blocked(robot):
    mover = {"type": "box", "size": [10, 24], "path": [[20, 50], [120, 50]], "speed": 20, "phase": 0}
    data = ROOM | {"movers": [mover], "starts": [[50, 50, 90]], "robot": robot}
    simulation, recording = run_commands(data, build_commands(([0, 0], 60), ([1, 0], 30)))
    robots, movers = recording.poses[0, :, 0], recording.poses[0, :, 1]
    half = simulation.world.robot.half_width
    assert robots[60, 0] == pytest.approx(100 - half, abs=0.5)
    assert movers[60, 0] == pytest.approx(95 - 2 * half, abs=1)
    assert robots[-1, 1] > 80 and movers[:, 0].max() > 100  # the robot drives out, and the mover goes on
    assert (simulation.measures["touched_mover"], simulation.measures["touched_object"]) == (1, 0)


@pytest.mark.parametrize("robot", [{}, {"body": DISC}])
def test_robot_can_reverse_out_of_any_contact(robot):
    data = {
        "size": [100, 100],
        "walls": TRAPS[:1],
        "starts": {"random": 64, "within": [[15, 40], [30, 50]], "heading": [-25, 25]},
    }
    _, recording = run_commands(
        data | {"robot": robot, "episode": NO_END}, build_commands(([1, 0], 60), ([-1, 0], 25)) * 64
    )
    assert (
        np.hypot(*(recording.poses[:, -1, 0, :2] - recording.poses[:, 60, 0, :2]).T).min() > 2
    )  # some then meet the other side


def test_stall_detection_excludes_sliding_and_pushing():
    def get_termination(heading, command, **more):
        data = {"size": [100, 400], "starts": [[80, 30, heading]], "robot": {"body": DISC, "friction": 0}, **more}
        measures = run_commands(data, build_commands((command, 60)))[0].measures[0]
        return measures["touching"], measures["stalled"], measures["seconds"]

    assert get_termination(0, [1, 0]) == (1, 1, 1.6)  # 11 cm in the first second, the last centimetre, then 0.5 s held
    assert get_termination(0, [1, 0], episode={"stall_seconds": 2}) == (1, 1, 3.1)
    assert get_termination(60, [1, 0]) == (1, 0, 6)
    assert get_termination(0, [0, 0]) == (0, 0, 6)
    assert get_termination(90, [1, 0], objects=[{"type": "box", "size": [10, 10], "center": [80, 50]}]) == (1, 0, 6)
    assert get_termination(90, [1, 0], objects=[{"type": "box", "size": [10, 10], "center": [80, 50], "mass": 2}])[
        :2
    ] == (1, 1)


@pytest.mark.parametrize("body", [DISC, {"type": "box", "size": [16, 10]}])
@pytest.mark.parametrize(
    "entities", [{}, {"objects": [{"type": "box", "size": [10, 30], "center": [75, 50], "mass": 9}]}]
)
def test_zero_distance_counts_as_contact(body, entities):
    robot = {"body": body, "ramp_seconds": 0, "sensors": [{"type": "bumper", "angles": [0]}]}
    simulation, _ = run_commands(ROOM | entities | {"robot": robot}, build_commands(([1, 0], 30)))
    assert simulation.measures[["touched", "touching", "stalled"]].item() == (1, 1, 1) and simulation.readings == 1


def test_box_slides_across_wall_segment_joints():
    joints = [{"type": "line", "points": [[x, 20], [x + 7, 20], [x + 7, 5]]} for x in range(0, 290, 7)]
    data = {
        "size": [300, 100],
        "walls": joints,
        "starts": {"random": 32, "within": [[15, 32], [30, 34]], "heading": [-12, -5]},
    }
    simulation, _ = run_commands(data, build_commands(([1, -0.03], 100)) * 32)
    assert simulation.measures["touched"].all()
    assert simulation.measures["x"].min() > 170


@pytest.mark.parametrize("pieces", [40, 300, 2000])
@pytest.mark.parametrize("body", [DISC, {"type": "box", "size": [10, 10]}])
def test_segmented_wall_matches_smooth_curve(pieces, body):
    """Without friction, a robot heading along +x inside a ring slides along the wall to the ring's farthest point."""
    turns = np.linspace(0, 2 * np.pi, pieces, endpoint=False)
    ring = (50 + 14 * np.column_stack([np.cos(turns), np.sin(turns)])).tolist()
    data = ROOM | {"walls": [{"type": "line", "points": ring + ring[:1]}], "starts": [[50, 54, 0]]}
    _, recording = run_commands(data | {"robot": {"body": body, "friction": 0}}, build_commands(([1, 0], 40)))
    x, y, heading = recording.poses[0, -1, 0] - (50, 50, 0)
    reach = 14 - DISC["radius"] if body is DISC else math.sqrt(14**2 - 5**2) - 5
    assert math.hypot(x, y) == pytest.approx(reach, abs=0.15 if body is DISC else 0.6)  # a corner can penetrate
    assert math.degrees(math.atan2(y, x)) == pytest.approx(heading, abs=6)


@pytest.mark.parametrize("name", ["notebook", "maze-hard", "push", "traffic"])
def test_free_motion_shortcut_matches_full_physics(name):
    world = evobot.load_world(name, {"episode.seconds": 15, "episode.end_on": []})
    chromosomes = sample_genes(world, 600 // world.start_count)
    skipped, full = (evobot.evaluate(world, chromosomes, full_physics=flag).measures for flag in (False, True))
    assert skipped["touched"].mean() > 0.2
    assert np.mean(np.hypot(skipped["x"] - full["x"], skipped["y"] - full["y"]) < 0.01) >= 0.99

"""The compiled ray caster, compared with Pymunk's queries and with analytic geometry."""

import numpy as np
import pymunk
import pytest
import shapely
from helpers import DISC, build_commands, create_wall_geometry, run_commands, sample_genes, sample_walls

import evobot
from evobot.sim.collision import occlusion


def query_pymunk_distance(space, x, y, degrees, reach):
    end = pymunk.Vec2d(x, y) + pymunk.Vec2d(reach, 0).rotated_degrees(degrees)
    hits = [
        hit for hit in space.segment_query((x, y), end, 0, pymunk.ShapeFilter()) if hit.shape.body is space.static_body
    ]
    return min((hit.alpha for hit in hits), default=1) * reach


@pytest.mark.parametrize(
    ("seed", "size", "walls", "reach"),
    [(0, 200, 8, 75), (1, 200, 14, 300), (2, 1500, 400, 200), (3, 60_000, 30, 20_000)],
)
def test_rays_match_pymunk_segment_query(seed, size, walls, reach):
    rng = np.random.default_rng(seed)
    sensor = {"type": "range", "count": 37, "offset": 0, "range": reach}
    data = {"size": [size, size], "walls": sample_walls(rng, (size, size), walls), "robot": {"sensors": [sensor]}}
    poses = rng.uniform(0, (size, size, 360), (60, 3))
    poses = poses[~shapely.intersects(create_wall_geometry(data), shapely.points(poses[:, :2]))]
    space, angles = evobot.make_space(data), 360 * (np.arange(37) - 18) / 37
    expected = [
        [query_pymunk_distance(space, x, y, heading + angle, reach) / reach for angle in angles]
        for x, y, heading in poses
    ]
    assert np.abs(evobot.sense(data, poses) - expected).max() < 1e-4


@pytest.mark.parametrize("seed", range(4))
def test_occlusion_culling_preserves_readings_exactly(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    data = {"size": [200, 200], "walls": sample_walls(rng, (200, 200), 20), "episode": {"end_on": []}}
    poses, chromosomes = rng.uniform(0, (200, 200, 360), (5000, 3)), sample_genes(data, 20)

    def evaluate_variant():
        world = evobot.load_world(data)
        result = evobot.evaluate(world, chromosomes, record=True)
        return result.episode_batch.scene.grid.edges.size, evobot.sense(world, poses).tobytes(), result.poses.tobytes()

    fewer, *culled = evaluate_variant()
    monkeypatch.setattr(occlusion, "_MAX_OCCLUSION_TESTS", 0)
    extra_arguments, *complete = evaluate_variant()
    assert fewer < 0.9 * extra_arguments and culled == complete


def test_rays_do_not_pass_through_corners():
    rng = np.random.default_rng(0)
    corners = np.array([(60, 50), (145.3, 61.7), (151.1, 140.9), (100, 120), (47.7, 133.3)])
    world = {"size": [200, 200], "walls": [{"type": "line", "points": [*corners, corners[0]]}]}
    world["robot"] = {"sensors": [{"type": "range", "angles": [0], "offset": 0, "range": 400}]}
    sensor_origins, targets = rng.uniform((85, 75), (115, 100), (4000, 2)), corners[rng.integers(5, size=4000)]
    poses = np.column_stack([sensor_origins, np.degrees(np.arctan2(*(targets - sensor_origins).T[::-1]))])
    assert np.abs(400 * evobot.sense(world, poses)[:, 0] - np.hypot(*(targets - sensor_origins).T)).max() < 0.01


@pytest.mark.parametrize(
    ("wall", "heading", "distance"),
    [([(50, 20), (80, 20)], 0, 80), ([(50, 50), (80, 80)], 45, 80 * 2**0.5), ([(50, 20.5), (80, 20.5)], 0, 80)],
)
def test_ray_parallel_to_wall_is_not_blocked(wall, heading, distance):
    world = {"size": [100, 100], "walls": [{"type": "line", "points": wall}]}
    world["robot"] = {"sensors": [{"type": "range", "angles": [0], "offset": 0, "range": 200}]}
    assert 200 * evobot.sense(world, [20, 20, heading]).item() == pytest.approx(distance, abs=1e-3)


@pytest.mark.parametrize("sensor", [{}, {"position": [8, 0]}, {"position": [12, 0], "width": 30}])
@pytest.mark.parametrize("body", [{}, {"body": DISC}])
def test_sensor_protruding_through_wall_reads_zero(sensor, body):
    world = {"size": [200, 100], "walls": [{"type": "line", "points": [[60, 0], [60, 100]]}], "starts": [[30, 50, 0]]}
    world["robot"] = body | {"sensors": [{"type": "range", "angles": [0], **sensor}]}
    simulation, recording = run_commands(world, build_commands(([1, 0], 30)))
    assert recording.readings[0, 0, 0] > 0.2
    assert simulation.readings.item() == 0


def test_rays_use_current_body_poses():
    world = {
        "size": [200, 100],
        "starts": [[20, 50, 0]],
        "robot": {"sensors": [{"type": "range", "angles": [0], "offset": 0, "range": 200}]},
    }
    mover = {"type": "box", "size": [10, 30], "path": [[150, 50], [90, 50]], "speed": 20, "phase": 0}
    _, recording = run_commands(world | {"movers": [mover]}, build_commands(([0, 0], 60)))
    assert 200 * recording.readings[0, :, 0] == pytest.approx(65 + np.abs(60 - 2 * np.arange(60)), abs=1e-3)
    ball = {"type": "circle", "radius": 5, "center": [50, 50], "floor_friction": 0.005}
    _, recording = run_commands(world | {"objects": [ball]}, build_commands(([1, 0], 15), ([0, 0], 30)))
    apart = recording.poses[0, :-1, 1, 0] - recording.poses[0, :-1, 0, 0]
    assert apart[-1] > 25
    assert 200 * recording.readings[0, :, 0] == pytest.approx(apart - 5, abs=1e-3)

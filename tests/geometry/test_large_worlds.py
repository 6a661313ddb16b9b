"""Large worlds give correct results, with memory that depends on their contents and not on their area."""

import tracemalloc

import numpy as np
import pytest
import shapely
from helpers import create_wall_geometry, sample_genes, sample_walls
from scipy.sparse import csgraph

import evobot
from evobot.geometry.sampling import sample_arena
from evobot.gym import WorldEnv

ROBOT = {"body": {"type": "circle", "radius": 10}}


def make_one_wall_map(side):
    wall = {"type": "line", "points": [[side / 2, 0], [side / 2, side / 2]]}
    return {"size": [side, side], "walls": [wall], "goal": {}, "robot": ROBOT}


def evaluate_stationary(data, **options):
    world = evobot.load_world(data)
    return evobot.evaluate(world, np.zeros((1, world.gene_count)), seconds=0.1, **options)


def measure_peak_megabytes(function):
    """Return the peak memory that Python and NumPy allocate in a second call of `function`, after JIT warm-up."""
    function()
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def compute_shortest_routes(free_space, starts, goals):
    """Return the route length from each start to its goal, on the complete visibility graph of a polygon."""
    points = np.vstack([starts, goals, shapely.get_coordinates(free_space)])
    low, high = np.triu_indices(len(points), 1)
    lines = shapely.linestrings(np.stack([points[low], points[high]], axis=1))
    allowed = free_space.buffer(0.01, join_style="mitre")
    shapely.prepare(allowed)
    graph = np.zeros((len(points), len(points)))
    graph[low, high] = shapely.length(lines) * shapely.contains(allowed, lines)
    indices = np.arange(len(starts))
    return csgraph.dijkstra(graph, directed=False, indices=indices)[indices, len(starts) + indices]


def test_memory_of_random_goals_does_not_depend_on_area():
    data = make_one_wall_map(10_000)
    data["robot"] = data.get("robot", {}) | {"sensors": [{"type": "range"}, {"type": "goal"}]}  # a planner has a grid
    assert measure_peak_megabytes(lambda: evaluate_stationary(data, starts=32)) < 20


def measure_route_across_wall(gap_width, wall_end):
    """Return the route distance across a wall of the largest world. The wall has a gap at y = 1,000."""
    ends = [[0, 1_000 - gap_width / 2], [1_000 + gap_width / 2, wall_end]]
    data = {
        "size": [100_000, 100_000],
        "walls": [{"type": "line", "points": [[50_000, y] for y in pair]} for pair in ends],
        "robot": ROBOT,
        "starts": [[47_000, 5_000, 0]],
        "goal": {"center": [53_000, 5_000]},
    }
    return evaluate_stationary(data).measures["route_distance"].item()


def test_route_passes_narrow_door_in_largest_world():
    assert measure_route_across_wall(gap_width=30, wall_end=100_000) == pytest.approx(2 * 5_000, rel=0.005)


def test_route_avoids_gap_narrower_than_robot():
    expected = 2 * (3_000**2 + 7_200**2) ** 0.5
    assert measure_route_across_wall(gap_width=16, wall_end=12_200) == pytest.approx(expected, rel=0.005)


def test_route_distances_match_complete_visibility_graph():
    rng = np.random.default_rng(1)
    centers, offsets = rng.uniform(0, 5_000, (50, 2)), rng.uniform(-600, 600, (50, 2))
    lines = np.stack([centers - offsets, centers + offsets], axis=1)
    walls = [{"type": "line", "points": points} for points in lines]
    result = evaluate_stationary({"size": [5_000, 5_000], "walls": walls, "goal": {}, "robot": ROBOT}, starts=60)
    obstacles = shapely.multilinestrings(lines).buffer(10, quad_segs=2)
    episodes = result.episode_batch.sample
    expected = compute_shortest_routes(
        shapely.box(10, 10, 4_990, 4_990) - obstacles, episodes.robot[:, 0, :2], episodes.goal[:, 0, :2]
    )
    assert result.measures["route_distance"][0] == pytest.approx(expected, rel=0.03)


@pytest.mark.filterwarnings("ignore:episode.seconds")
def test_gymnasium_computes_route_per_large_layout():
    layout = {"type": "room", "boxes": [1, 8], "sides": [1_000, 2_000]}
    world = {"size": [6_000, 6_000], "layout": layout, "goal": {}, "robot": ROBOT, "episode": {"seconds": 0.1}}
    environment = WorldEnv(world)
    for seed in range(8):
        environment.reset(seed=seed)
        info = environment.step(np.zeros(2, np.float32))[-1]
        episode_batch, index = environment._stream.get_episode_source(0)
        walls = create_wall_geometry(
            world | {"walls": [shape.model_dump() for shape in episode_batch.sample.get_walls(index).shapes]}
        )
        expected = compute_shortest_routes(
            shapely.box(10, 10, 5_990, 5_990) - walls.buffer(10, quad_segs=2),
            episode_batch.sample.robot[index, :, :2],
            episode_batch.sample.goal[index, :, :2],
        )
        assert info["route_distance"] == pytest.approx(expected.item(), rel=0.03)


def test_large_maze_peak_memory_is_bounded():
    data = {"size": [1_500, 1_500], "layout": {"type": "maze"}, "lights": [{}]}
    assert measure_peak_megabytes(lambda: evaluate_stationary(data, starts=8)) < 15


def test_merged_walls_of_large_maze_cover_exactly_its_lines():
    data = {"size": [1_000, 750], "layout": {"type": "maze", "loops": 0.1}}
    layout = sample_arena(evobot.load_world(data), np.random.default_rng(0), 1).layouts[0]
    expected = shapely.multilinestrings([shape.points for shape in layout.shapes])
    assert shapely.MultiLineString(layout.chains[1:]).equals(expected)


@pytest.mark.parametrize("loops", [0, 0.3])
@pytest.mark.parametrize("wall_count", [0, 5])
def test_free_space_of_large_maze_matches_buffered_walls(loops, wall_count):
    size, rng = (1_000, 730), np.random.default_rng(0)
    fixed = [wall for wall in sample_walls(rng, size, 3 * wall_count) if wall["type"] != "line"]
    data = {"size": size, "layout": {"type": "maze", "loops": loops}, "walls": fixed}
    layout = sample_arena(evobot.load_world(data), rng, 1).layouts[0]
    walls = create_wall_geometry(data | {"walls": [shape.model_dump() for shape in layout.shapes]})
    expected = shapely.box(8, 8, 992, 722) - walls.buffer(8, quad_segs=4)
    assert shapely.union_all(layout.get_regions(8)).symmetric_difference(expected).area < 1e-3 * expected.area


def test_checking_many_boxes_never_buffers_them_as_one_collection(monkeypatch):
    """The time that GEOS takes to buffer a collection is quadratic in its disjoint parts."""
    part_counts, buffer = [], shapely.buffer

    def record_buffer(geometry, *arguments, **options):
        part_counts.append(np.max(shapely.get_num_geometries(geometry)))
        return buffer(geometry, *arguments, **options)

    monkeypatch.setattr(shapely, "buffer", record_buffer)
    centers = np.mgrid[50:3_000:100, 50:3_000:100].reshape(2, -1).T
    evobot.load_world(
        {"size": [3_000, 3_000], "walls": [{"type": "box", "center": c, "size": [20, 20]} for c in centers]}
    )
    assert max(part_counts) <= 200


def test_route_of_864_points_is_measured_along_its_length():
    route = [[100 + 30 * index, 100] for index in range(1, 865)]
    data = {"size": [30_000, 200], "starts": [[100, 100, 0]], "goal": {"route": route}}
    assert evaluate_stationary(data).measures["route_distance"].item() == pytest.approx(864 * 30)


def test_coverage_in_largest_world_is_reset_between_episodes():
    world = evobot.load_world({"size": [100_000, 100_000], "starts": [[99_000, 99_000, 45]]})
    chromosomes = np.repeat(sample_genes(world, 1, scale=3), 40, axis=0)
    coverage = evobot.evaluate(world, chromosomes, seconds=20, threads=1).measures["coverage"]
    assert coverage.min() == coverage.max() > 1

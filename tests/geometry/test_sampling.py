"""Every sampled position is clear of walls and of other entities, and is reachable."""

import itertools

import numpy as np
import pytest
import shapely
from helpers import create_geometry, create_wall_geometry, sample_walls

import evobot
from evobot import InputError
from evobot.geometry.sampling import sample_arena

BODY, BOX = {"type": "box", "size": [15, 13.34]}, {"type": "box", "size": [20, 8], "angle": 30}
ENTITIES = {"objects": [BOX | {"count": 2}], "goal": {}, "food": [{"count": 2}], "lights": [{}]}


def sample_placements(data, count):
    return sample_arena(evobot.load_world(data), np.random.default_rng(0), count)


def test_sampled_placements_do_not_overlap():
    data = {"size": [220, 180], "walls": sample_walls(np.random.default_rng(3), (220, 180), 8), **ENTITIES}
    result, walls = sample_placements(data, 1000), create_wall_geometry(data)
    for robot, objects, goal in zip(result.robot[:, 0], result.objects, result.goal[:, 0], strict=True):
        solids = [
            create_geometry(BODY, robot),
            *(create_geometry(BOX, pose) for pose in objects),
            shapely.Point(goal[:2]).buffer(9.99),
        ]
        assert not any(a.intersects(b) for a, b in itertools.combinations([walls, *solids], 2))
    assert np.ptp(result.robot[:, 0], axis=0) == pytest.approx([200, 160, 360], abs=15)


def test_sampling_avoids_unreachable_regions():
    closet = {"type": "line", "points": [[0, 80], [80, 80], [80, 10]]}  # its door is 10 cm wide
    result = sample_placements({"size": [200, 200], "walls": [closet], **ENTITIES}, 300)
    positions = np.concatenate([result.robot, result.objects, result.goal, result.food, result.lights], axis=1)
    assert not (positions[..., :2] < 80).all(axis=-1).any()
    inside = sample_placements({"size": [200, 200], "walls": [closet], "starts": [[20, 20, 0]], "goal": {}}, 50)
    assert (inside.goal[..., :2] < 80).all()


@pytest.mark.parametrize("layout", [{"type": "room", "boxes": [6, 9]}, {"type": "maze", "cell": 40}])
@pytest.mark.parametrize("fixed", [{}, {"starts": [[38, 20, 0]], "goal": {"center": [180, 140]}}])
def test_generated_layouts_differ_and_keep_goal_reachable(layout, fixed):
    data = {"size": [200, 160], "layout": layout, "goal": {}} | fixed
    result = sample_placements(data, 30)
    assert len({walls.shapes for walls in result.layouts}) == 30
    for walls, robot, goal in zip(result.layouts, result.robot[:, 0], result.goal[:, 0], strict=True):
        solid = create_wall_geometry(data | {"walls": [shape.model_dump() for shape in walls.shapes]})
        free = shapely.get_parts(shapely.box(0, 0, 200, 160).difference(solid.buffer(9.5)))
        assert any(part.contains(shapely.MultiPoint([robot[:2], goal[:2]])) for part in free)


def test_loopless_maze_is_spanning_tree():
    assert {
        len(walls.shapes) for walls in sample_placements({"size": [250, 200], "layout": {"type": "maze"}}, 5).layouts
    } == {4 * 3}


def test_positions_are_sampled_from_area_or_choices():
    data = {"size": [200, 200], "starts": {"within": [[60, 20], [30, 40]], "heading": [80, 100]}}
    result = sample_placements(data | {"goal": {"center": {"one_of": [[20, 150], [180, 150]]}}}, 200)
    assert (result.robot >= (30, 20, 80)).all() and (result.robot <= (60, 40, 100)).all()
    assert set(result.goal[:, 0, 0]) == {20, 180}


def test_mover_does_not_overlap_robot_start():
    mover = {"type": "circle", "radius": 10, "path": [[20, 50], [180, 50]]}
    for starts in ([[100, 50, 0]], {"random": 4}):
        result = sample_placements({"size": [200, 100], "movers": [mover], "starts": starts}, 300)
        assert np.hypot(*(result.movers - result.robot)[:, 0, :2].T).min() > 20


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"size": [100, 100], "food": [{"count": 150}]}, r"food\[0\]: does not fit"),
        ({"size": [100, 100], "objects": [{"type": "box", "size": [90, 90]}]}, r"objects\[0\]: does not fit"),
        ({"size": [9000, 9000], "layout": {"type": "maze"}}, "layout.cell: 50 cm produces 32,400 maze cells"),
        ({"size": [18, 100]}, "starts: the world has no free region"),
        (
            {
                "size": [100, 100],
                "starts": [[20, 50, 0]],
                "goal": {"center": [80, 50]},
                "walls": [{"type": "line", "points": [[50, 13], [50, 100]]}],
            },
            r"goal: cannot be reached by the robot from starts\[0\]",
        ),
    ],
)
def test_infeasible_placement_raises_error(data, message):
    with pytest.raises(InputError, match=message):
        evobot.load_world(data)


def test_minimum_width_gap_is_accepted():
    data = {"size": [100, 100], "starts": [[20, 50, 0]], "goal": {"center": [80, 50]}}
    assert evobot.load_world(data | {"walls": [{"type": "line", "points": [[50, 14], [50, 100]]}]}).goal


def test_start_and_goal_are_uniform_among_pairs_at_minimum_distance():
    result = evobot.evaluate("crowd", evobot.load_model("crowd"), starts=2000, seconds=0.25)
    sample = result.episode_batch.sample
    distances = np.linalg.norm(sample.goal[:, 0, :2] - sample.robot[:, 0, :2], axis=1)
    pairs = np.linalg.norm(np.diff(np.random.default_rng(0).uniform(0, 1200, (2, 50_000, 2)), axis=0), axis=-1)
    assert distances.min() >= 800
    assert distances.mean() == pytest.approx(pairs[pairs >= 800].mean(), abs=10)

"""Named entities: their measures, the sensors' `of` filter and the camera, compared with analytic values."""

import numpy as np
import pytest
import shapely
from helpers import create_geometry, sample_walls
from rule_helpers import AHEAD, DOCK, ROOM, STILL, create_sensor_world, get_final_measures, record_readings

import evobot

BALL = {"type": "circle", "radius": 5}
FOOD = [{"center": [70, 50], "name": "apple", "color": "lime"}, {"center": [50, 90], "name": "Poison"}]


def read_sensors(world, *sensors):
    return record_readings(world | create_sensor_world(*sensors), (STILL, 1))[0]


def test_named_entity_provides_measures_for_its_kind():
    world = {
        "food": [*FOOD, {"center": [150, 50], "name": "apple"}],
        "markings": [DOCK | {"shade": 0}, {"type": "box", "center": [120, 20], "size": [60, 30], "name": "bin"}],
        "objects": [BALL | {"center": [x, 20], "name": "ball"} for x in (70, 100, 130)],
        "walls": [{"type": "line", "points": [[0, 80], [30, 80], [90, 80]], "name": "fence", "when": 0}],
        "lights": [{"center": [74, 90], "name": "lamp"}],
        "goal": {"center": [77, 54], "name": "home"},
        "episode": {"end_on": []},
    }
    expected = {
        "eaten_apple": 1, "eaten_poison": 0, "distance_apple": 76, "in_dock": 1, "in_bin": 0, "distance_dock": 4,
        "ball_in_bin": 2, "ball_in_dock": 0, "touched_ball": 0, "distance_ball": np.hypot(4, 30), "distance_lamp": 40,
        "in_home": 1, "distance_home": 5, "distance_fence": np.hypot(200, 100),
    }  # fmt: skip
    measures = get_final_measures(world, (AHEAD, 12))
    assert {name: measures[name] for name in expected} == pytest.approx(expected)


def test_touched_measure_is_set_only_for_contacted_entity():
    world = {
        "objects": [BALL | {"center": [66, 58], "name": "first"}, BALL | {"center": [90, 42], "name": "second"}],
        "walls": [
            {"type": "box", "center": [130, 50], "size": [10, 20], "name": "post"},
            {"type": "line", "points": [[100, 58.5], [120, 58.5]], "name": "rail"},
        ],
    }
    names = [f"touched_{name}" for name in ("first", "second", "post", "rail")]
    assert [[get_final_measures(world, (AHEAD, steps))[name] for name in names] for steps in (10, 25, 40)] == [
        [1, 0, 0, 0],
        [1, 1, 0, 0],
        [1, 1, 1, 0],
    ]


def test_entity_names_do_not_affect_trajectory():
    wall = {"type": "box", "center": [90, 50], "size": [10, 60], "angle": 30}
    plain, named = (get_final_measures({"walls": [wall | name]}, (AHEAD, 40)) for name in ({}, {"name": "post"}))
    assert plain.items() <= named.items() and named["touched_post"] == 1


def test_filtered_ray_is_occluded_by_other_entity():
    world = {
        "objects": [BALL | {"center": [80, 50], "name": "ball"}, BALL | {"center": [50, 80], "name": "ball"}],
        "walls": [{"type": "line", "points": [[40, 65], [60, 65]], "name": "screen"}],
        "food": [{"center": [50, 20], "name": "apple"}],
    }
    rays = {"type": "range", "angles": [0, 90, 180, -90], "offset": 0, "range": 100}
    seen = read_sensors(world, *(rays | {"of": of} for of in ("ball", "object", "screen", "wall", "apple"))).reshape(
        -1, 4
    )
    expected = [[0.25, 1, 1, 1], [0.25, 1, 1, 1], [1, 0.15, 1, 1], [1, 0.15, 0.5, 0.5], [1, 1, 1, 0.25]]
    assert seen == pytest.approx(np.array(expected), abs=1e-5)


def test_sensors_filter_by_entity_name():
    world = {
        "food": FOOD,
        "lights": [{"center": [50, 10], "name": "lamp", "brightness": 40}, {"center": [90, 50]}],
        "markings": [DOCK | {"shade": 0.4}, DOCK | {"name": "mat", "shade": 0.9}],
    }
    assert read_sensors(
        world,
        {"type": "food", "of": "poison"},
        {"type": "bearing", "of": "dock", "range": 40},
        {"type": "smell", "of": "poison", "directional": False},
        {"type": "light", "of": "lamp", "directional": False},
        {"type": "floor", "of": "dock", "positions": [[20, 0]]},
    ) == pytest.approx([0, 1, 0.2, 1, 0, 0.5, np.exp(-0.5), np.exp(-0.5), 0.4])


@pytest.mark.parametrize(("of", "contact_readings"), [("post", 1), ("wall", 1), ("rail", 0), ("ball", 0)])
def test_filtered_bumper_detects_only_selected_entity(of, contact_readings):
    walls = [BALL | {"center": [70, 50], "name": "post"}, BALL | {"center": [20, 20], "name": "rail"}]
    world = {"walls": walls, "objects": [BALL | {"center": [150, 50], "name": "ball"}]}
    assert (
        record_readings(world | create_sensor_world({"type": "bumper", "count": 1, "of": of}), (AHEAD, 7))[-1, 0]
        == contact_readings
    )


def test_camera_reads_entity_color_or_black():
    world = {
        "food": FOOD[:1],
        "objects": [BALL | {"center": [50, 80], "color": "#ff8000"}],
        "walls": [{"type": "box", "center": [50, 20], "size": [10, 10], "color": "blue"}],
    }
    camera = {"type": "camera", "angles": [-90, 0, 90, 180, 15], "range": 60}
    expected = [[0, 0, 255], [0, 255, 0], [255, 128, 0], [74, 85, 104], [0, 0, 0]]
    assert read_sensors(world, camera).reshape(-1, 3) * 255 == pytest.approx(np.array(expected))
    names = [entry.name for entry in evobot.load_world(ROOM | create_sensor_world(camera)).inputs]
    assert names[:4] == ["red-90", "green-90", "blue-90", "red+0"]


@pytest.mark.parametrize("seed", range(4))
def test_camera_hit_matches_shapely(seed):
    rng = np.random.default_rng(seed)
    walls = [wall | {"color": f"#{10 * i + 10:02x}0000"} for i, wall in enumerate(sample_walls(rng, (300, 300), 12))]
    figures = np.array([create_geometry(wall) for wall in walls])
    poses = rng.uniform((70, 70, -180), (230, 230, 180), (20, 3))
    poses = poses[~shapely.dwithin(shapely.union_all(figures), shapely.points(poses[:, :2]), 1)]
    world = {"size": [300, 300], "walls": walls, "robot": {"sensors": [{"type": "camera", "count": 37, "range": 65}]}}
    reds, expected = evobot.sense(world, poses)[:, ::3].ravel() * 255, []
    for x, y, heading in poses:
        for angle in np.radians(heading + 360 * (np.arange(37) - 18) / 37):
            ray = shapely.LineString([(x, y), (x + 65 * np.cos(angle), y + 65 * np.sin(angle))])
            distances = np.nan_to_num(shapely.distance(shapely.intersection(figures, ray), shapely.Point(x, y)), nan=99)
            expected.append(10 * distances.argmin() + 10 if distances.min() < 99 else 0)
    assert np.count_nonzero(expected) > 50 and (np.rint(reds) == expected).mean() > 0.995

"""Tests how pedestrians walk, how the robot senses them, and the measures of contact and personal space."""

import numpy as np
import pytest
import shapely
from planner_helpers import make_untrained_model, make_wall
from scipy.spatial.distance import pdist

import evobot

DOOR_WALLS = [make_wall((400, 0), (400, 210)), make_wall((400, 290), (400, 500))]
ROBOT = {"body": {"type": "circle", "radius": 20}, "max_speed": 100, "ramp_seconds": 0}
STRAIGHT_NET = {"type": "dense", "hidden": [], "output": "linear"}


def run_episodes(world, forward=0.0, seconds=20):
    """Return the recorded episodes of a robot with a constant forward command."""
    defaults = {"size": [800, 500], "robot": ROBOT, "controller": STRAIGHT_NET, "fitness": {"formula": "seconds"}}
    world = evobot.load_world(defaults | {"episode": {"seconds": seconds, "end_on": []}} | world)
    genes = np.zeros((1, world.gene_count))
    genes[0, -2] = forward
    return evobot.evaluate(world, genes, record=True)


def run_lane(forward=0.0, **group):
    """Return episodes in which one pedestrian walks to and fro along a corridor with the robot in its middle."""
    pedestrians = [{"speed": 100, "destinations": [[30, 35], [770, 35]], "avoid_robot": False} | group]
    return run_episodes({"size": [800, 70], "pedestrians": pedestrians, "starts": [[400, 35, 0]] * 8}, forward)


@pytest.fixture(scope="module")
def door_paths():
    destinations = [[80, 80], [80, 420], [720, 80], [720, 420]]
    world = {
        "walls": DOOR_WALLS,
        "pedestrians": [{"count": 12, "destinations": destinations}],
        "starts": [[25, 250, 0]] * 4,
    }
    return run_episodes(world, seconds=300).objects[0, ..., :2]


def test_pedestrians_keep_their_radius_from_walls(door_paths):
    walls = shapely.MultiLineString(
        [*(wall["points"] for wall in DOOR_WALLS), shapely.box(0, 0, 800, 500).exterior.coords]
    )
    paths = shapely.linestrings(door_paths.transpose(0, 2, 1, 3).reshape(-1, door_paths.shape[1], 2))
    assert shapely.distance(paths, walls).min() > 21.8


def test_every_pedestrian_keeps_passing_busy_door(door_paths):
    assert np.count_nonzero(np.diff(door_paths[..., 0] > 400, axis=1), axis=1).min() >= 3


def test_pedestrians_hardly_overlap_in_busy_door(door_paths):
    assert np.quantile([pdist(frame).min() for frame in door_paths[0]], 0.01) > 40


def test_pedestrians_keep_to_their_top_speed(door_paths):
    assert np.linalg.norm(np.diff(door_paths, axis=1), axis=-1).max() < 13.01


def test_pedestrians_avoid_stationary_robot_by_default():
    world = {"pedestrians": [{"count": 6}], "starts": [[400, 250, 0]] * 8}
    assert not run_episodes(world, seconds=60).measures["touched"].any()


def test_blind_pedestrian_touches_stationary_robot_which_is_not_at_fault():
    measures = run_lane().measures
    assert measures["touched_pedestrian"].all()
    assert measures["touched"].all()
    assert not measures["at_fault"].any()


def test_robot_that_drives_into_pedestrian_is_at_fault_and_cannot_pass():
    result = run_lane(forward=1, speed=1)
    is_ahead = result.objects[0, :, 0, 0, 0] > 400
    assert is_ahead.any()
    assert np.array_equal(result.measures["at_fault"][0], is_ahead)
    assert (result.objects[0, is_ahead, -1, 0, 0] - result.poses[0, is_ahead, -1, 0]).min() > 30


def test_personal_space_measures_match_recorded_gaps():
    result = run_episodes({"pedestrians": [{"count": 6}], "starts": [[400, 250, 0]] * 4})
    gaps = np.linalg.norm(result.objects[0, ..., :2] - (400, 250), axis=-1).min(axis=2) - 42
    assert np.allclose(result.measures["pedestrian_clearance"][0], gaps.min(axis=1), atol=0.5)
    assert np.allclose(result.measures["intrusion"][0], (gaps[:, 1:] < 45).mean(axis=1), atol=0.03)


def test_pedestrians_start_a_second_and_a_half_from_robot():
    result = run_episodes({"pedestrians": [{"count": 10, "speed": 100}]}, seconds=1)
    assert np.linalg.norm(result.objects[0, :, 0, :, :2] - result.poses[0, :, :1, :2], axis=-1).min() >= 192


@pytest.mark.parametrize("starts", [{"random": 200}, [[400, 250, 0]] * 200])
def test_no_mover_crosses_start_within_two_seconds(starts):
    movers = [{"type": "circle", "radius": 22, "path": [[30, 250], [770, 250]], "speed": 100}]
    assert not run_episodes({"movers": movers, "starts": starts}, seconds=1.7).measures["touched"].any()


def sense_pedestrians(*sensors, **world):
    """Return the readings, and the pedestrians' offsets in the frame of a robot that faces +y."""
    robot = ROBOT | {"sensors": list(sensors)}
    world = {"pedestrians": [{"count": 5, "color": "red"}], "starts": [[380, 250, 90]], "robot": robot} | world
    result = run_episodes(world)
    offsets = result.objects[0, 0, :-1, :, :2] - (380, 250)
    return result.readings[0, 0], np.stack([offsets[..., 1], -offsets[..., 0]], axis=-1)


def test_tracker_reads_nearest_positions_and_velocities():
    readings, offsets = sense_pedestrians({"type": "tracker", "count": 3, "range": 1000})
    order = np.linalg.norm(offsets, axis=-1).argsort(axis=1)[:, :3, None]
    velocities = np.diff(offsets, axis=0, prepend=offsets[:1]) / 0.1
    tracks = readings.reshape(-1, 3, 5)
    assert np.allclose(1000 * tracks[..., 1:3], np.take_along_axis(offsets, order, axis=1), atol=0.01)
    assert np.allclose(300 * tracks[..., 3:], np.take_along_axis(velocities, order, axis=1), atol=0.01)


def test_tracker_with_occlusion_loses_pedestrians_behind_wall():
    walls = [make_wall((410, 0), (410, 400))]
    readings, _ = sense_pedestrians({"type": "tracker", "range": 1000, "occlusion": True}, walls=walls)
    tracks = readings.reshape(-1, 5)
    is_behind_wall = (1000 * tracks[:, 2] < -60) & (1000 * tracks[:, 1] < 100)
    assert 0 < tracks[:, 0].mean() < 0.5
    assert not is_behind_wall.any()


def test_tracker_reads_mover_velocity():
    movers = [{"type": "circle", "radius": 10, "path": [[100, 400], [700, 400]], "speed": 30, "phase": 0}]
    readings, _ = sense_pedestrians({"type": "tracker", "of": "mover", "count": 1}, movers=movers)
    assert np.allclose(readings[10], [1, 150 / 500, 250 / 500, 0, -0.1], atol=1e-4)


@pytest.mark.parametrize("width", [0, 0.01])
def test_ray_and_camera_detect_pedestrian_ahead(width):
    ray = {"type": "range", "angles": [0], "offset": 0, "range": 240, "width": width}
    readings, offsets = sense_pedestrians(ray, {"type": "camera", "angles": [0], "range": 240})
    with np.errstate(invalid="ignore"):
        hits = offsets[..., 0] - np.sqrt(22**2 - offsets[..., 1] ** 2)
    expected = np.where(hits > 0, hits, 240).min(axis=1).clip(max=240)
    assert expected.min() < 200
    assert np.allclose(240 * readings[:, 0], expected, atol=0.5)
    assert np.array_equal(readings[:, 1], expected < 240)


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ({"count": 400}, "400 pedestrians with a radius of 22 cm do not fit"),
        ({"destinations": [[50, 50], [400, 100]]}, r"destinations\[1\]: \[400.*is in a wall"),
        ({"destinations": {"ring": 100}}, "needs a world with no 'walls'"),
        ({"radius": 0.3}, "radius"),
    ],
)
def test_invalid_group_error_names_cause(group, message):
    with pytest.raises(evobot.InputError, match=message):
        evobot.load_world({"size": [800, 500], "walls": DOOR_WALLS, "pedestrians": [group]})


def test_pedestrians_stay_out_of_closed_door_and_objects():
    door = make_wall((400, 210), (400, 290), when="seconds >= 0")
    objects = [{"type": "circle", "radius": 30, "center": [300, 250]}]
    world = {
        "walls": [*DOOR_WALLS, door],
        "objects": objects,
        "pedestrians": [{"count": 8}],
        "starts": [[25, 25, 0]] * 4,
    }
    paths = run_episodes(world, seconds=60).objects[0, :, :, 1:, :2]
    assert np.abs(paths[..., 0] - 400).min() > 5
    assert np.linalg.norm(paths - (300, 250), axis=-1).min() > 51


@pytest.mark.parametrize("robot", [{}, {"count": 3}])
def test_results_in_generated_layouts_do_not_depend_on_thread_count(robot):
    world = {"size": [900, 700], "layout": {"type": "flat", "room": 280, "door": [90, 120]}, "goal": {}}
    world |= {"pedestrians": [{"count": 50, "radius": 12}, {"count": 2}], "robot": robot, "episode": {"seconds": 60}}
    model = make_untrained_model(world)
    first, second = (evobot.assess(model, episodes=32, seconds=10, threads=threads).values for threads in (1, 2))
    assert np.ptp(first["pedestrian_clearance"]) > 0
    assert np.array_equal(first["pedestrian_clearance"], second["pedestrian_clearance"])

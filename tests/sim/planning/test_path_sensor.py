"""Tests the `path` sensor through whole episodes, with controllers that only follow waypoints and avoid obstacles."""

import copy
import math

import numpy as np
import pytest
from planner_helpers import (
    DISC_ROBOT,
    LIDAR,
    drive_episode,
    follow_waypoint,
    make_untrained_model,
    make_wall,
    make_world,
)

import evobot
from evobot.gym import WorldEnv

DIVIDER = make_wall((300, 0), (300, 300))
# A wall at x = 300 with a door at y = 60 to 140, on the straight line to the goal, and a gap above y = 320.
TWO_PASSAGES = [make_wall((300, 0), (300, 60)), make_wall((300, 140), (300, 320))]
DOOR_POINTS = (300, 60), (300, 140)
OFFICE = {"size": [900, 700], "layout": {"type": "office"}, "goal": {"radius": 15}}


def get_crossing_height(result):
    """Return the y coordinate at which the robot first crosses x = 300."""
    poses = result.poses[0, 0]
    return poses[np.argmax(poses[:, 0] > 300), 1]


def is_successful(result):
    return result.measures["reached"].item() == 1 and result.measures["touched"].item() == 0


def test_visible_goal_is_the_waypoint():
    readings = evobot.sense(make_world([]), [[200, 200, 90]])[0, -3:]
    distance = math.hypot(300, 100)
    assert readings == pytest.approx([-100 / distance, -300 / distance, distance / 1000], abs=1e-6)


def test_known_map_leads_around_wall_beyond_sensor_range():
    ahead, left, _ = evobot.sense(make_world([DIVIDER]), [[50, 100, 0]])[0, -3:]
    tangent_angle = math.atan2(200, 250) + math.asin(10 / math.hypot(200, 250))
    assert tangent_angle < math.atan2(left, ahead) < tangent_angle + 0.15


def test_built_map_ignores_walls_that_were_not_sensed():
    world = make_world([DIVIDER], "built")
    assert evobot.sense(world, [[50, 100, 0]])[0, -3:] == pytest.approx([1, 0, 0.45], abs=1e-6)


def test_built_map_does_not_reveal_world_size():
    """The robot cannot sense that the divider ends at the border, so the border's distance has no effect."""
    readings = [
        evobot.sense(
            make_world(
                [make_wall((300, 0), (300, height))],
                "built",
                size=[600, height + 100],
                start=(200, 300, 0),
                goal=(500, 320),
            ),
            [[200, 300, 0]],
        )
        for height in (520, 900)
    ]
    assert np.array_equal(*readings)


@pytest.mark.parametrize("map_kind", ["known", "built"])
def test_robot_escapes_concave_obstacle(map_kind):
    trap = make_wall((150, 40), (330, 40), (330, 300), (150, 300))
    assert is_successful(drive_episode(make_world([trap], map_kind, start=(250, 170, 0))))


def test_known_path_is_near_shortest():
    shortest_length = 2 * math.hypot(200, 200) + 10 * math.pi / 2 - 10
    assert drive_episode(make_world([DIVIDER])).measures["path_length"].item() < 1.1 * shortest_length


@pytest.mark.parametrize("map_kind", ["known", "built"])
@pytest.mark.parametrize(
    "blockage",
    [
        {"walls": [*TWO_PASSAGES, make_wall(*DOOR_POINTS, when="1")]},
        {"walls": [*TWO_PASSAGES, make_wall(*DOOR_POINTS, when="seconds > 4")]},
        {"objects": [{"type": "box", "size": [30, 70], "center": [300, 100]}]},
    ],
    ids=["closed door", "closing door", "object"],
)
def test_robot_replans_around_blocked_door(map_kind, blockage):
    result = drive_episode(make_world(TWO_PASSAGES, map_kind) | blockage)
    assert is_successful(result)
    assert get_crossing_height(result) > 320


@pytest.mark.parametrize("map_kind", ["known", "built"])
def test_robot_returns_to_door_that_opened(map_kind):
    result = drive_episode(
        make_world([*TWO_PASSAGES, make_wall(*DOOR_POINTS, when="seconds < 3")], map_kind, start=(200, 100, 0))
    )
    assert is_successful(result)
    assert 60 < get_crossing_height(result) < 140


@pytest.mark.parametrize("map_kind", ["known", "built"])
def test_robot_passes_only_door_after_it_opens(map_kind):
    walls = [
        make_wall((300, 0), (300, 60)),
        make_wall((300, 140), (300, 400)),
        make_wall(*DOOR_POINTS, when="seconds < 60"),
    ]
    world = make_world(walls, map_kind, episode={"seconds": 300})
    world["robot"]["sensors"][1]["range"] = 50
    assert evobot.assess(make_untrained_model(world)).success == 1


def test_sensor_order_does_not_change_readings():
    world = make_world([DIVIDER], "built")
    reordered = copy.deepcopy(world)
    reordered["robot"]["sensors"].reverse()
    assert np.array_equal(evobot.sense(world, [[200, 100, 0]])[0, -3:], evobot.sense(reordered, [[200, 100, 0]])[0, :3])


def test_hidden_goal_reads_zero():
    world = make_world([DIVIDER])
    world["goal"]["when"] = "seconds > 5"
    assert evobot.sense(world, [[100, 100, 0]])[0, -3:].tolist() == [0, 0, 0]


def test_route_stops_are_visited_around_walls():
    world = make_world([DIVIDER])
    world["goal"] = {"route": [[500, 100], [100, 50]]}
    result = drive_episode(world)
    assert is_successful(result)
    assert result.measures["spl"].item() > 0.88


@pytest.mark.parametrize("map_kind", ["known", "built"])
def test_results_are_independent_of_thread_count(map_kind):
    sensors = [{"type": "range"}, {"type": "path", "map": map_kind}]
    model = make_untrained_model(OFFICE | {"robot": {"model": "turtlebot3", "sensors": sensors}})
    single, multiple = (evobot.assess(model, episodes=40, threads=count) for count in (1, 3))
    assert np.array_equal(single.values["path_length"], multiple.values["path_length"])
    assert single.replay(39).measures["path_length"].item() == single.values["path_length"][39]
    assert single.success > 0.9


def test_each_team_plans_on_its_own_map():
    def make_team(name, map_kind, start, cell):
        sensors = [LIDAR, {"type": "path", "map": map_kind, "cell": cell, "range": 1000}]
        return {"name": name, "robot": DISC_ROBOT | {"sensors": sensors}, "starts": [start]}

    teams = [make_team("first", "built", (50, 350, 0), 7), make_team("second", "known", (50, 100, 0), 10)]
    world = {"size": [600, 400], "walls": [DIVIDER], "goal": {"center": [500, 100]}, "teams": teams, "team": "second"}
    expected = evobot.sense(make_world([DIVIDER]), [[50, 100, 0]])[0, -3:]
    assert np.array_equal(evobot.sense(world, [[50, 100, 0]])[0, -3:], expected)


def test_gymnasium_episodes_use_map_of_their_layout():
    world = OFFICE | {"robot": DISC_ROBOT | {"sensors": [LIDAR, {"type": "path", "map": "known"}]}}
    environment = WorldEnv(world)
    for seed in range(3):
        observation, _ = environment.reset(seed=seed)
        is_done = False
        while not is_done:
            observation, _, is_terminated, is_truncated, info = environment.step(follow_waypoint(observation))
            is_done = is_terminated or is_truncated
        assert info["spl"] > 0.8


@pytest.mark.parametrize(("speed", "has_tracker", "is_mapped"), [(30, True, False), (3, True, True), (30, False, True)])
def test_only_moving_tracked_bodies_are_omitted_from_map(speed, has_tracker, is_mapped):
    mover = {"type": "circle", "radius": 20, "path": [[200, 200], [200, 360]], "speed": speed, "phase": 0}
    sensors = [LIDAR, *[{"type": "tracker"}] * has_tracker, {"type": "path", "map": "known", "range": 1000}]
    world = make_world([], start=(100, 200, 0), goal=(500, 200), robot={"sensors": sensors}, movers=[mover])
    readings = evobot.evaluate(world, lambda readings: (0, 0), seconds=0.5, record=True).readings[0, 0]
    assert (np.abs(readings[:, -2]).max() > 0.1) == is_mapped  # the sine of the waypoint's bearing

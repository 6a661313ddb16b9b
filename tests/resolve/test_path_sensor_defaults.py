"""Tests when a world gets the planner, how its settings are validated, and how results report it."""

import pytest
from planner_helpers import make_untrained_model, make_wall

import evobot
from evobot.evaluation.outcomes import format_summary

WALLS = [make_wall((100, 0), (100, 100))]


def describe_sensors(world):
    return [getattr(sensor, "map", sensor.type) for sensor in evobot.load_world({"goal": {}} | world).robot.sensors]


@pytest.mark.parametrize(
    ("world", "expected"),
    [
        ({"size": [2000, 1000], "walls": WALLS}, ["range", "known", "speed"]),
        ({"size": [2000, 1000], "layout": {"type": "office"}}, ["range", "built", "speed"]),
        ({"size": [400, 300], "walls": WALLS}, ["range", "goal", "speed", "detour"]),
        ({"size": [2000, 1000]}, ["range", "goal", "speed", "detour"]),
        ({"size": [30000, 30000], "walls": WALLS}, ["range", "goal", "speed", "detour"]),
    ],
    ids=["building", "generated", "room", "open", "beyond limit"],
)
def test_default_sensors_include_planner_in_buildings(world, expected):
    assert describe_sensors(world) == expected


@pytest.mark.parametrize(
    ("world", "sensors", "message"),
    [
        (
            {"size": [25000, 20000]},
            [{"type": "path", "cell": 9}],
            r"250 x 200 m has 6,175,494 cells.*limit is 4,000,000",
        ),
        ({"goal": None}, [{"type": "path"}], "needs a 'goal'"),
        ({}, [{"type": "path", "map": "built"}], "needs a range sensor"),
        ({}, [{"type": "path", "cell": 30}], "'cell' is 30.*to 9.34"),
    ],
)
def test_invalid_path_sensor_error_names_cause(world, sensors, message):
    with pytest.raises(evobot.InputError, match=message):
        evobot.load_world({"size": [500, 500], "goal": {}, "robot": {"sensors": sensors}} | world)


def test_inherited_path_sensor_is_refused_beyond_map_limit():
    with pytest.raises(evobot.InputError, match="limit is 4,000,000"):
        evobot.assess("building", {"size": [30000, 30000], "goal": {}, "robot": {"model": "turtlebot3"}})


def test_result_states_given_information():
    result = evobot.assess(make_untrained_model({"size": [600, 300], "walls": WALLS, "goal": {}}), episodes=1)
    assert result.to_summary()["given"] == [
        "a planner with a map of the walls",
        "the goal's position",
        "its exact pose",
    ]
    assert "given a planner with a map of the walls, the goal's position and its exact pose." in format_summary(result)


@pytest.mark.parametrize(
    "job",
    [
        {"robot": {"brush_width": 15}},
        {"objects": [{"type": "circle", "radius": 4}], "goal": {"for": "object"}},
        {"food": [{"count": 3}]},
        {"goal": {"route": ["random"] * 2}},
        {"goal": {}, "robot": {"model": "e-puck"}},
    ],
)
def test_job_in_generated_layout_gets_known_map(job):
    world = evobot.load_world({"size": [600, 400], "layout": {"type": "flat"}} | job)
    assert [sensor.map for sensor in world.robot.sensors if hasattr(sensor, "map")] == ["known"]


@pytest.mark.parametrize("robot", [{"command": "steer"}, {"model": "e-puck"}, {"body": {"radius": 15}}])
def test_robot_that_cannot_follow_walls_gets_planner_in_small_room(robot):
    world = evobot.load_world({"size": [150, 150], "layout": {"type": "room"}, "goal": {}, "robot": robot})
    assert "path" in [sensor.type for sensor in world.robot.sensors]

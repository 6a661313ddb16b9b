"""The changes in format 3, and the migration of format 2 files."""

import json
from pathlib import Path

import pytest

import evobot

ROOM = {"size": [200, 150]}


def load_sensor(sensor, **keys):
    return evobot.load_world(ROOM | {"robot": {"sensors": [sensor]}} | keys).robot.sensors[0]


@pytest.mark.parametrize("sensor_type", ["range", "camera", "bumper", "light"])
def test_full_circle_has_distinct_directions(sensor_type):
    assert load_sensor({"type": sensor_type, "count": 4, "fov": 360}).directions == (-180, -90, 0, 90)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("sensor", [{"type": "range", "count": 4, "fov": 360}, {"type": "bumper", "fov": 360}])
def test_older_full_circle_keeps_its_directions(sensor, version):
    assert load_sensor(sensor, format=version).directions == pytest.approx((-180, -60, 60, 180))


def test_format_2_camera_with_count_keeps_full_fov():
    assert load_sensor({"type": "camera", "count": 9}, format=2).directions == pytest.approx(range(-160, 161, 40))


@pytest.mark.parametrize(("version", "expected"), [({}, (21.1, 151, 21.1)), ({"format": 2}, (22, 163, 22))])
def test_turtlebot3_limits_depend_on_format(version, expected):
    robot = evobot.load_world(ROOM | {"robot": {"model": "turtlebot3"}} | version).robot
    assert (robot.max_speed, robot.max_turn, robot.wheel_limit) == expected


def test_run_of_format_2_resumes_from_file_with_no_format():
    world = ROOM | {"robot": {"model": "turtlebot3", "sensors": [{"type": "range", "count": 4, "fov": 360}]}}
    world |= {"episode": {"seconds": 1}, "evolution": {"generations": 1, "population": 4, "validation": 4}}
    Path("room.json").write_text(json.dumps(world | {"format": 2}))
    evobot.evolve("room.json", out="run")
    Path("room.json").write_text(json.dumps(world))
    run = evobot.evolve("room.json", out="run", resume=True, changes={"evolution.generations": 2})
    assert run.world.robot.max_speed == 22

"""Tests lap times, starts on a route, and the defaults of a race, on a circular track."""

import math

import numpy as np
import pytest

import evobot
from evobot.evaluation.outcomes import format_summary
from evobot.geometry.sampling import sample_arena

RADIUS = 200
CAR = {"command": "steer", "wheelbase": 10, "max_steer": 30, "max_speed": 100, "ramp_seconds": 0}


def make_circle(radius, count):
    angles = np.arange(1, count + 1) * math.tau / count
    return (300 + radius * np.column_stack([np.cos(angles), np.sin(angles)])).tolist()


def make_world(**keys):
    walls = [{"type": "line", "points": [*ring, ring[0]]} for ring in (make_circle(r, 60) for r in (160, 240))]
    goal = {"route": make_circle(RADIUS, 24), "loop": True, "radius": 48}
    return {"size": [600, 600], "walls": walls, "goal": goal, "robot": CAR, "starts": [[500, 300, 90]]} | keys


def follow_circle(readings):
    return 1, math.degrees(math.atan(10 / RADIUS)) / 30


def test_lap_is_timed_at_start_line_between_steps():
    measures = evobot.evaluate(make_world(), follow_circle).measures
    assert measures["first_lap_seconds"].item() == pytest.approx(math.tau * RADIUS / 100, abs=0.003)
    assert measures["best_lap_seconds"].item() == pytest.approx(math.tau * RADIUS / 100, abs=0.003)


def test_standing_start_slows_only_first_lap():
    measures = evobot.evaluate(make_world(episode={"wait": 2}), follow_circle).measures
    assert (measures["first_lap_seconds"] - measures["best_lap_seconds"]).item() == pytest.approx(2, abs=0.01)


def test_lap_time_without_lap_is_time_limit():
    assert evobot.evaluate(make_world(episode={"seconds": 9}), follow_circle).measures["best_lap_seconds"].item() == 9


def test_open_route_is_timed_at_last_waypoint():
    world = make_world()
    world["goal"]["loop"] = False
    measures = evobot.evaluate(world, follow_circle).measures
    assert measures["best_lap_seconds"].item() == pytest.approx((math.tau * RADIUS - 48) / 100, abs=0.1)


def test_summary_reports_lap_times():
    assert "best lap is 12.57 s" in format_summary(evobot.assess(follow_circle, make_world()))


def test_route_starts_cover_track_and_face_next_waypoint():
    sample = sample_arena(evobot.load_world(make_world(starts={"on_route": True})), np.random.default_rng(0), 200)
    positions = (sample.robot[:, 0, :2] - 300) @ (1, 1j)
    to_waypoints = (sample.goal[:, 0, :2] - 300) @ (1, 1j) - positions
    assert np.abs(positions) == pytest.approx(RADIUS, abs=2)
    assert np.histogram(np.angle(positions), 8, (-math.pi, math.pi))[0].min() > 12
    assert np.degrees(np.angle(to_waypoints)) == pytest.approx(sample.robot[:, 0, 2])
    assert (np.angle(to_waypoints / positions) > 0).all()


def test_route_starts_avoid_obstacle_on_route():
    world = make_world(starts={"on_route": True})
    world["walls"].append({"type": "circle", "center": [498, 326], "radius": 12})
    sample = sample_arena(evobot.load_world(world), np.random.default_rng(0), 500)
    assert np.hypot(*(sample.robot[:, 0, :2] - (498, 326)).T).min() > 12


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"goal": {"center": [500, 300]}}, "needs a 'goal.route'"), ({"robot": {"count": 2}}, "one robot")],
)
def test_route_starts_reject_unsuitable_world(keys, message):
    with pytest.raises(evobot.InputError, match=message):
        evobot.load_world(make_world(starts={"on_route": True}, **keys))


def test_car_between_walls_races_without_goal_sensor():
    world = evobot.load_world(make_world())
    assert world.controller.type == "mirrored"
    assert [sensor.type for sensor in world.robot.sensors] == ["range", "speed"]


def test_car_on_open_floor_keeps_goal_sensor():
    assert "goal" in [sensor.type for sensor in evobot.load_world(make_world(walls=[])).robot.sensors]


def test_training_episodes_are_shorter_than_scored_ones():
    overrides = {"evolution.generations": 1, "episode.seconds": 20, "episode.training_seconds": 3}
    run = evobot.evolve(make_world(), changes=overrides)
    assert [row["episode_seconds"] for row in run.history] == [3, 3]
    assert run.assessment.seconds == 20

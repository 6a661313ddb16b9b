"""Sampling never places a key behind its own door. Doors cross the room at x = 100, 200 and so on."""

import numpy as np
import pytest

import evobot
from evobot.geometry.sampling import sample_arena
from evobot.validation.lints import find_warnings

LEFT_START = {"starts": [[30, 50, 0]]}
KEY = {"name": "key", "radius": 5}


def sample_episodes(conditions, count=100, **world):
    return sample_arena(create_world(conditions, **world), np.random.default_rng(0), count)


def create_world(conditions, **world):
    doors = [
        {"type": "line", "points": [[100 * number, 0], [100 * number, 100]], "when": condition}
        for number, condition in enumerate(conditions, 1)
    ]
    return evobot.load_world({"size": [100 * len(doors) + 100, 100], "walls": doors} | world)


def get_rooms(poses):
    return (poses[..., 0] // 100).astype(int)


@pytest.mark.parametrize(
    ("condition", "variables"),
    [
        ("not eaten_key", {}),
        ("eaten < 1", {}),
        ("food_left", {}),
        ("distance_key > 3 and not eaten_key", {}),
        ("not is_open", {"has_key": {"step": "has_key or eaten_key"}, "is_open": {"step": "has_key"}}),
        ("timer <= 0", {"timer": {"step": "where(eaten_key, 10, timer - dt)"}}),
    ],
)
def test_random_key_is_reachable_from_start(condition, variables):
    episodes = sample_episodes([condition], food=[KEY], variables=variables, **LEFT_START)
    assert (get_rooms(episodes.food) == 0).all()


def test_trigger_object_is_reachable_from_random_start():
    episodes = sample_episodes(["not touched_key"], objects=[KEY | {"type": "circle"}])
    assert (get_rooms(episodes.objects) == get_rooms(episodes.robot)).all()


def test_fixed_switch_is_reachable_from_random_start():
    switch = {"type": "circle", "center": [250, 50], "radius": 10, "name": "switch"}
    episodes = sample_episodes(["not in_switch"] * 2, markings=[switch])
    assert (get_rooms(episodes.robot) == 2).all()


def test_chained_keys_are_reachable_in_order():
    keys = [KEY | {"name": f"key{index}"} for index in range(8)]
    episodes = sample_episodes([f"not eaten_key{index}" for index in range(8)], 30, food=keys, **LEFT_START)
    rooms = get_rooms(episodes.food)
    assert (rooms <= np.arange(8)).all()
    assert rooms[:, -1].max() > 3


def test_one_reachable_alternative_key_suffices():
    episodes = sample_episodes(["not eaten_key"], food=[KEY | {"count": 2}], **LEFT_START)
    assert set(get_rooms(episodes.food).sum(axis=1)) == {0, 1}


def test_random_goal_avoids_permanently_closed_door():
    assert (get_rooms(sample_episodes(["seconds >= 0"], goal={}, **LEFT_START).goal) == 0).all()


@pytest.mark.parametrize("condition", ["eaten_key", "seconds < 5 and not eaten_key"])
def test_timed_door_does_not_constrain_key_position(condition):
    assert set(get_rooms(sample_episodes([condition], food=[KEY], **LEFT_START).food).ravel()) == {0, 1}


def test_key_is_reachable_in_generated_layouts():
    episodes = sample_episodes(["not eaten_key"], 16, food=[KEY], layout={"type": "room"})
    assert (get_rooms(episodes.food) == get_rooms(episodes.robot)).all()


@pytest.mark.parametrize(
    ("center", "expected"), [("random", 0), ([150, 50], 1), ({"within": [[120, 20], [180, 80]]}, 1)]
)
def test_warning_is_limited_to_unreachable_key(center, expected):
    world = create_world(["not eaten_key"], food=[KEY | {"center": center}], **LEFT_START)
    assert sum(warning.path == ("food", 0) for warning in find_warnings(world)) == expected

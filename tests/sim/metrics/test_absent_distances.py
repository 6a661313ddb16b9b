"""The distance to a hidden or eaten entity equals the length of the world's diagonal."""

import math

import pytest
from helpers import DISC, build_commands, run_commands

ROOM = {"size": [200, 150], "starts": [[50, 75, 0]], "robot": {"body": DISC, "ramp_seconds": 0}}
DIAGONAL = math.hypot(200, 150)
HIDDEN = {"center": [70, 75], "name": "thing", "when": "seconds > 100"}
HIDDEN_DISC = HIDDEN | {"type": "circle", "radius": 3}
CUP = {"type": "circle", "radius": 3, "center": [70, 75], "name": "cup"}


def run_forward(world, command=(1, 0)):
    """Return the measures after the robot has driven to [70, 75]."""
    return run_commands(ROOM | world, build_commands((command, 10)))[0].measures[0]


@pytest.mark.parametrize(
    ("world", "measure"),
    [
        ({"markings": [HIDDEN_DISC]}, "distance_thing"),
        ({"walls": [HIDDEN_DISC]}, "distance_thing"),
        ({"food": [{"center": [70, 75], "name": "thing"}]}, "distance_thing"),
        ({"objects": [HIDDEN_DISC]}, "object_distance"),
        ({"lights": [HIDDEN]}, "light_distance"),
        ({"goal": HIDDEN}, "goal_distance"),
        ({"goal": HIDDEN}, "route_distance"),
        ({"goal": {"route": [[70, 75], [150, 75]], "when": 0}}, "goal_distance"),
        ({"goal": {"route": [[70, 75], [150, 75]], "when": 0}}, "route_distance"),
        ({"goal": {"center": [72, 75], "for": "object"}, "objects": [HIDDEN_DISC]}, "goal_distance"),
    ],
)
def test_distance_to_absent_entity_equals_world_diagonal(world, measure):
    assert run_forward(world)[measure] == pytest.approx(DIAGONAL)


@pytest.mark.parametrize("goal", [HIDDEN, {"route": [[70, 75], [150, 75]], "when": 0}])
@pytest.mark.parametrize("measure", ["goal_progress", "route_progress"])
def test_absent_goal_produces_zero_progress(goal, measure):
    assert run_forward({"goal": goal})[measure] == 0


def test_distance_condition_is_false_for_absent_entity():
    world = {"markings": [HIDDEN_DISC], "episode": {"end_when": "distance_thing < 5"}}
    assert run_forward(world)["seconds"] == 1


def test_carried_object_has_zero_distance():
    measures = run_forward({"objects": [CUP], "robot": ROOM["robot"] | {"gripper": True}}, (1, 0, 1))
    assert (measures["carrying"], measures["distance_cup"]) == (1, 0)
